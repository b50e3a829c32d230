package binlog

import (
	"context"
	"fmt"
	"slices"

	gtids "github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// Resume is Connect for a position that may be older than a change of the source's GTIDs. If MySQL no longer has gtid_mode=ON,
// the batches end at file positions. A domain that MariaDB has deleted leaves their positions.
func Resume(ctx context.Context, s *source.Source, config Config) (_ *Reader, err error) {
	config.Source = s.Endpoint
	switch from := config.From; {
	case from.Server != s.Info.Identity:
	case from.Mode == position.GTID && s.Mode() == position.File:
		if config.UntilGTIDs != "" {
			return nil, fault.New(fault.UntilRefused, "--until is a GTID set, and the source no longer has gtid_mode=ON", "give a time, or file:offset")
		}
		config.From, err = s.WithoutGTIDs(ctx, from)
	case from.Mode == position.MariaDBGTID:
		config.domains, err = findDeletedDomains(ctx, s, from)
	}
	if err != nil {
		return nil, err
	}
	return Connect(ctx, config)
}

// domainWatch notices the domains that MariaDB has deleted, by the list of GTIDs with which each file begins.
type domainWatch struct {
	// listed holds the domains of the last list, and those that are known to be deleted.
	listed []uint32
	// byOffset is set if the server must not be told the GTIDs. In a domain that it has deleted and used again, it would skip the
	// new transactions up to the old number, or refuse.
	byOffset bool
}

func findDeletedDomains(ctx context.Context, s *source.Source, from position.Position) (w domainWatch, err error) {
	deleted, reused, err := s.DeletedDomains(ctx, from)
	if len(deleted) == 0 || err != nil {
		return w, err
	}
	if reused {
		if w.byOffset, err = s.IsAtOffset(ctx, from, deleted); !w.byOffset && err == nil {
			err = fault.New(fault.SourceChanged, fmt.Sprintf("the source has deleted a domain of %s and used it again, and no offset of its binlog is known to be that position", from),
				"run `replicatord refresh --all --in-place`")
		}
	}
	w.listed = deleted
	return w, err
}

// byOffset reports whether the source is told a file and an offset, and no GTIDs.
func (c *Config) byOffset() bool { return c.From.Mode == position.File || c.domains.byOffset }

// followDomains reads the list of GTIDs at the start of a MariaDB file. A domain that the list has lost leaves the position.
func (d *decoder) followDomains(e logevent.Event) error {
	list, ok := e.GTIDList()
	if !ok {
		return d.unreadable("its list of GTIDs is malformed")
	}
	listed := make([]uint32, len(list))
	for i, g := range list {
		listed[i] = g.Domain
	}
	if err := d.open(); err != nil {
		return err
	}
	for _, domain := range d.config.domains.listed {
		if !slices.Contains(listed, domain) && d.at.Mode == position.MariaDBGTID {
			d.pending.gtids = append(d.pending.gtids, deletionOf(domain))
		}
	}
	d.config.domains.listed = listed
	return d.offerBoundary()
}

func (s *mariaDBSet) delete(domain uint32) {
	s.position = slices.DeleteFunc(s.position, func(g gtids.MariaDB) bool { return g.Domain == domain })
}

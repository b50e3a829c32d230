package intake

import (
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/pkg/position"
)

// seam watches how a new MariaDB generation joins the last. A server that was made from a backup accepts any older position, and
// begins with its first file. Only the numbers of its first transactions show that something is missing.
type seam struct {
	// unmet holds the GTIDs at which the earlier generations end, until the new one has come to them.
	unmet gtid.List
}

func newSeam(reached position.Position, o store.Origin) seam {
	if reached.Mode != position.MariaDBGTID {
		return seam{}
	}
	ends, _ := gtid.ParsePosition(reached.GTIDs)
	applied, _ := gtid.ParseList(o.Applied)
	return seam{unmet: slices.DeleteFunc(ends, func(end gtid.MariaDB) bool { return slices.Contains(applied, end) })}
}

// revealsGap takes the generation's next event.
func (s *seam) revealsGap(checksumming logevent.Checksumming, raw []byte) bool {
	if len(s.unmet) == 0 {
		return false
	}
	e := logevent.Event{Header: logevent.ReadHeader(raw), Body: checksumming.Body(raw)}
	if e.Kind == logevent.GTIDList {
		before, _ := e.GTIDList()
		s.unmet = slices.DeleteFunc(s.unmet, before.Reaches)
	}
	if e.Kind != logevent.MariaDBGTID {
		return false
	}
	begin, _ := e.Begin()
	next := begin.ID.MariaDB()
	end, awaited := s.unmet.InDomain(next.Domain)
	if !awaited || next.Origin != end.Origin || next.Sequence < end.Sequence {
		return false
	}
	s.unmet = slices.DeleteFunc(s.unmet, func(other gtid.MariaDB) bool { return other == end })
	return next.Sequence > end.Sequence+1
}

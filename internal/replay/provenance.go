package replay

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/position"
)

// provenanceAfter returns the checkpoint's provenance at the end of a batch that ends a transaction.
func (r *Replayer) provenanceAfter(end position.Position) position.Provenance {
	p, hints := r.Transaction.Checkpoint.Position.Provenance, r.Reader.stream.Hints()
	applied := hints.WithRows
	if r.statementApplied {
		applied, r.statementApplied = hints.Read, false
	}
	if end.Mode == position.File || !p.Known {
		return position.Provenance{}
	}
	p.Applied = raised(p.Applied, applied)
	if end.Mode == position.MariaDBGTID {
		p.Read = withinDomains(raised(p.Read, hints.Read), end)
		p.Applied = withinDomains(p.Applied, end)
	}
	switch {
	case !readsTables(r.Tables):
	case end.Mode == position.MariaDBGTID:
		p.Copied = p.Read
	default:
		set, _ := gtid.ParseSet(end.GTIDs)
		p.Copied = set.Latest().String()
	}
	return p
}

// readsTables reports whether a copy or a repair is due. The rows that it reads may show any transaction so far,
// also one that replay has passed over.
func readsTables(tables *tableset.Set) bool {
	return slices.ContainsFunc(tables.Unsettled(), (*tableset.Table).BeingCopied) ||
		slices.ContainsFunc(tables.Doubts.Live(), func(t *tableset.Table) bool { return t.Plan.Doubt.CoversRows() })
}

func raised(list string, to gtid.Latest) string {
	if len(to) == 0 {
		return list
	}
	latest := gtid.ParseLatest(list)
	for _, id := range to {
		latest = latest.With(id)
	}
	return latest.String()
}

// withinDomains removes the GTIDs of the domains that a MariaDB position has lost.
func withinDomains(list string, p position.Position) string {
	all, _ := gtid.ParseList(list)
	domains, _ := gtid.ParsePosition(p.GTIDs)
	return slices.DeleteFunc(all, func(g gtid.MariaDB) bool {
		_, found := domains.InDomain(g.Domain)
		return !found
	}).Latest().String()
}

// Rebase moves the checkpoint to where a new source continues it, or fails if that source lacks what was applied. Unless
// the GTIDs that it returns are "", all tables must be put in doubt before the next commit. See source.Rebased.
func (r *Reader) Rebase(ctx context.Context) (unknown string, err error) {
	rebased, err := r.Source.Rebase(ctx, r.Checkpoint.Position)
	if err == nil {
		r.Checkpoint.restate(rebased.Position)
	}
	return rebased.Unknown, err
}

// canAdoptGTIDs reports whether the checkpoint is a file position that only transactions with GTIDs follow. That
// holds from the start of the file that was the last when the source was seen with gtid_mode=ON.
func (r *Reader) canAdoptGTIDs() bool {
	at := r.Checkpoint.Position
	return at.Mode == position.File && r.opened.Mode == position.GTID && at.Passed(source.StartOf(r.opened.Server, r.opened.File))
}

// completePosition gives the checkpoint its GTIDs, if the source has got them, and its provenance.
func (r *Reader) completePosition(ctx context.Context) (err error) {
	at := r.Checkpoint.Position
	if r.canAdoptGTIDs() {
		if at, err = r.Source.WithGTIDs(ctx, at); err != nil {
			return err
		}
		r.OffsetChecked = true
		r.Tables.Log.Info("the source has GTIDs now, and the position goes by them")
	}
	if at.Mode != position.File && !at.Provenance.Known {
		if at.Provenance, err = r.Source.Provenance(ctx, at); err != nil {
			return err
		}
	}
	if at.Mode != position.File {
		at.Provenance.Instance = r.Tables.Servers.Source.Instance
	}
	r.Checkpoint.restate(at)
	return nil
}

// restate puts another form of the same place in the binlog in the position's place.
func (c *Checkpoint) restate(p position.Position) {
	c.changed, c.Position = c.changed || p != c.Position, p
}

package until

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
)

// remainingGTIDs returns the GTID set of --until, as a reader that starts at the checkpoint
// must be told it. It also reports whether the checkpoint lies past the point.
//
// MariaDB's sequence numbers order only the transactions of one server id, so a reader knows that it has passed a GTID
// only by meeting that id. A GTID that precedes the checkpoint is therefore replaced by the checkpoint's own in that domain.
func (t *Tracker) remainingGTIDs(ctx context.Context) (gtids string, past bool, err error) {
	point, at := *t.Goal.Point, t.Checkpoint.Position
	past = point.Before(at, t.Checkpoint.Time)
	if point.Position.Mode != position.MariaDBGTID {
		return point.Position.GTIDs, past, nil
	}
	wanted, _ := gtid.ParsePosition(point.Position.GTIDs)
	reached, _ := gtid.ParsePosition(at.GTIDs)
	replaced := false
	for i, g := range wanted {
		held, err := t.sourceHolds(ctx, g)
		if err != nil {
			return "", false, err
		}
		last, found := reached.InDomain(g.Domain)
		if !held || !found || last.Server == g.Server {
			continue
		}
		follows, err := t.followsCheckpoint(ctx, g)
		if err != nil {
			return "", false, err
		}
		if !follows {
			wanted[i], replaced = last, true
		}
	}
	return wanted.String(), past || replaced && reached.ReachesAll(wanted), nil
}

// sourceHolds reports whether the source has logged a GTID. It fails for one
// that seems never to come, since the pipeline would run on for ever.
func (t *Tracker) sourceHolds(ctx context.Context, g gtid.MariaDB) (bool, error) {
	head, err := t.Source.End(ctx)
	if err != nil {
		return false, err
	}
	held, err := t.Source.Holds(ctx, position.Position{Mode: position.MariaDBGTID, GTIDs: g.String()})
	if held || err != nil {
		return held, err
	}
	lasts, _ := gtid.ParsePosition(head.GTIDs)
	if last, found := lasts.InDomain(g.Domain); found && last.Sequence >= g.Sequence {
		return false, Refused(fmt.Sprintf("the source has no transaction %s, and is already at %s", g, last),
			"check the server id in that GTID; if the source is a replica, let it receive the transaction first")
	}
	return false, nil
}

// followsCheckpoint searches the binlog after the checkpoint for a GTID.
func (t *Tracker) followsCheckpoint(ctx context.Context, g gtid.MariaDB) (follows bool, err error) {
	head, err := t.Source.End(ctx)
	if err != nil {
		return false, err
	}
	c := t.Binlog.Statements(t.Checkpoint.Position, head)
	c.UntilGTIDs = g.String()
	err = t.Binlog.Scan(ctx, c, func(b *change.Batch, _ *translate.DDL) error {
		end, _ := gtid.ParsePosition(b.End.GTIDs)
		follows = slices.Contains(end, g)
		return nil
	})
	return follows, err
}

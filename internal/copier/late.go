package copier

import (
	"context"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/copyplan"
)

// addLateRows widens the first window of an incremental load by the rows below the watermark that the target lacks.
//
// A row takes its cursor value before it commits, so it can appear below a watermark that is already stored. An
// account with only SELECT cannot see which transactions are open, and a replica does not know. Comparing the two
// tables needs neither, and keeps no state: what this load misses or fails to write, the next one finds.
func (p *Preparer) addLateRows(ctx context.Context, plan *copyplan.Plan) error {
	t := plan.Table
	mapping, bounds := t.Plan.Mapping, t.Copy.Window.Bounds
	if !mapping.Mode.Incremental() || t.Copy.Window.Backfill {
		return nil
	}
	cursor, err := p.Source.Cursor(ctx, t.Copy.Seen, mapping.Cursor, mapping.Where)
	if err != nil {
		return err
	}
	where, onlyNulls := cursor.Unread(bounds)
	if where == "" {
		return nil
	}
	size, err := p.Source.Size(ctx, t.Source)
	if err != nil {
		return err
	}
	subset := checksum.NewSubset(plan.Projection, where, mapping.Cursor, plan.Existing, p.Tables.Servers)
	subset.Sparse = onlyNulls
	scanner := checksum.Throttled(ctx, p.Throttle, max(1, int(size.Bytes/max(1, size.Rows))))
	if err := p.Source.FindMissing(ctx, scanner, subset, bounds.Late.Add); err != nil || bounds.Late.Rows == 0 {
		return err
	}
	p.Log.Info("reading rows below the watermark that the target lacks", t.LogField(), zap.Int("rows", bounds.Late.Rows))
	return copyplan.Cover(ctx, &t.Copy.Window, cursor, bounds)
}

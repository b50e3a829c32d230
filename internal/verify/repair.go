package verify

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/change"
)

// repair gives wrong rows the source's values, and commits them.
func (r *Rechecker) repair(ctx context.Context, scan *tableScan, ids []checksum.ID) error {
	if len(ids) > 0 {
		r.Hook.At("before-repair")
	}
	var rows change.Chunk
	for round := 0; len(ids) > 0 && round < maxRounds; round++ {
		found, err := r.recheck(ctx, scan, ids, func() error { return scan.rows.Read(ctx, ids, &rows) })
		switch {
		case err != nil:
			return err
		case found == nil:
			continue
		case !rows.Final && len(ids) == 1 && !scan.rows.ByKey(): // The row has more copies than fit in memory.
			return nil
		case !rows.Final && len(ids) > 1:
			if err := r.repair(ctx, scan, ids[:len(ids)/2]); err != nil {
				return err // The second half would commit what this one has left unfinished.
			}
			return r.repair(ctx, scan, ids[len(ids)/2:])
		case len(found.wrong) < len(ids): // Only a new recheck counts as proof, even after our own write.
			scan.result.Repaired += int64(len(ids) - len(found.wrong) - len(found.undecided))
			ids, scan.unrepaired = found.wrong, append(scan.unrepaired, found.undecided...)
			continue
		}
		if err := r.rewrite(ctx, scan, found, &rows); err != nil {
			return err
		}
		if err := r.Writer.Transaction.Commit(ctx, target.Update{}); err != nil {
			return err
		}
		r.count(scan.table, tablestate.Repairs{Rows: int64(len(found.wrong))})
	}
	return nil
}

// count adds to a table's repairs.
func (r *Rechecker) count(t *tableset.Table, more tablestate.Repairs) {
	t.Do(tablestate.RowsRepaired(more))
	r.Tables.SaveSoon(t)
	r.Writer.Transaction.Meter.Repaired(more.Count, more.Rows)
}

// rewrite updates the rows that have a key in place, so that the target's own columns keep their values.
func (r *Rechecker) rewrite(ctx context.Context, scan *tableScan, found *verdicts, rows *change.Chunk) error {
	tx := r.Writer.Transaction
	binding, err := tx.Binder.Idempotent(ctx, scan.table)
	if err != nil {
		return err
	}
	b, now := &change.Batch{}, tx.Checkpoint.Present(r.Source.Now())
	for _, row := range rows.Rows {
		c := change.Change{Table: scan.definition, After: row, Commit: now}
		if scan.definition.Keyed() {
			c.Before = row
		}
		b.Changes = append(b.Changes, c)
	}
	surplus := slices.DeleteFunc(slices.Clone(found.wrong), func(id checksum.ID) bool { return scan.rows.ByKey() && found.source[id] != "" })
	tx.NoteWritten(scan.table)
	return scan.rows.Replace(ctx, surplus, now, func() error {
		return r.Writer.Deliver(ctx, b, replay.Route{Bindings: replay.Bindings{scan.definition: {binding}}})
	})
}

package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// delete queues the statements, and then the check of how many rows the keys matched.
func (w *Writer) delete(ctx context.Context, t *Target, rows []change.Row, mayBeGone int) error {
	deleted, logged := 0, len(rows)
	for len(rows) > 0 {
		w.sql = append(w.sql[:0], "DELETE FROM "+t.name.SQL()+" WHERE "...)
		keys := len(w.sql)
		if rows = w.appendKeys(t, rows); t.confinement != "" {
			w.sql = append(slices.Insert(w.sql, keys, '('), ")"+t.confinement...)
		}
		if err := w.queue(ctx, t, w.sql, nil, func(n int) { deleted += n }); err != nil {
			return err
		}
	}
	w.then(t, func() error { return t.checkDeleted(deleted, logged, mayBeGone) })
	return nil
}

// isCascadeChild reports whether a cascade can change the table's rows.
func (t *Target) isCascadeChild() bool {
	return slices.ContainsFunc(t.source.ForeignKeys, schema.ForeignKey.Cascades)
}

// checkDeleted compares the number of rows that were deleted with the number that the source logged. A cascade may
// have deleted up to mayBeGone of them already.
func (t *Target) checkDeleted(deleted, logged, mayBeGone int) error {
	mayMiss := !t.Exact || t.Idempotent || t.MissesCascades
	if deleted > logged || deleted < logged-mayBeGone && !mayMiss {
		return drift(fmt.Sprintf("the target did not have exactly the rows that the source deleted (deleted: %d; found: %d)", logged, deleted))
	}
	return nil
}

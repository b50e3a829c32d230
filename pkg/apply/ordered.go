package apply

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// triggersCascade reports whether a change deletes or updates a key that a cascading foreign key refers to. An update
// counts even if it changes only a letter's case.
func (w *Writer) triggersCascade(t *Target, c *change.Change) bool {
	if c.Before == nil {
		return false
	}
	for _, k := range t.Children {
		if c.After == nil && k.OnDelete != "" {
			return true
		}
		if c.After == nil || k.OnUpdate == "" {
			continue
		}
		w.cells, w.others = c.Before.Cells(w.cells), c.After.Cells(w.others)
		if slices.ContainsFunc(k.ParentColumns, func(name string) bool {
			i := t.source.Column(name)
			return i < 0 || !sameCell(w.cells[i], w.others[i])
		}) {
			return true
		}
	}
	return false
}

// writeOne deletes or updates one row in place. With cascades set, the target's
// own foreign keys repeat what the source's did.
func (w *Writer) writeOne(ctx context.Context, t *Target, c *change.Change, cascades bool) error {
	where, err := w.identify(ctx, t, c.Before)
	if err != nil {
		return err
	}
	if cascades && t.Idempotent {
		if err := w.insertMissingParent(ctx, t, c.Before, where); err != nil {
			return err
		}
	}
	if t.Idempotent && !t.collides && c.After != nil && t.source.Keyed() {
		if err := w.evictStaleRows(ctx, t, c); err != nil {
			return err
		}
	}
	var expected func() int
	if c.After == nil {
		w.sql = append(w.sql[:0], "DELETE FROM "+t.name.SQL()+where+" LIMIT 1"...)
	} else {
		warnings, err := w.updateRow(ctx, t, c.After, where)
		if err != nil {
			return err
		}
		expected = func() int { return warnings }
	}
	mayBeGone := 0
	if c.MayBeGone || cascades && t.isCascadeChild() { // a cycle of cascades may lead back to this table
		mayBeGone = 1
	}
	if w.countDecides(t) {
		return w.queueOne(ctx, t, cascades, expected, func(found int) error {
			switch {
			case c.After == nil:
				return t.checkDeleted(found, 1, mayBeGone)
			case found == 0:
				return errNoRowToUpdate()
			}
			return nil
		})
	}
	affected := 0
	unexplained, err := w.holdingWarnings(ctx, func() error {
		return w.withForeignKeyChecks(cascades, func() error {
			return w.queue(ctx, t, w.sql, expected, func(n int) { affected = n })
		})
	})
	if err == nil {
		err = w.confirm(ctx, t, []change.Row{c.After}, unexplained)
	}
	switch {
	case err != nil:
		return err
	case c.After == nil:
		return t.checkDeleted(affected, 1, mayBeGone)
	case affected == 0: // or the row had these values already
		if affected, err = w.count(ctx, t, where); err != nil {
			return err
		}
	}
	if affected == 0 && t.Idempotent {
		return w.upsert(ctx, t, replace, []change.Row{c.After}, 0)
	}
	if affected == 0 {
		return errNoRowToUpdate()
	}
	return w.checkGenerated(ctx, t, []change.Row{c.After})
}

func errNoRowToUpdate() error { return drift("the source updated a row that the target does not have") }

// countDecides reports whether the counts of a single change's statement only ever pass or fail it. Then no statement depends
// on them, and the next change need not wait for them.
func (w *Writer) countDecides(t *Target) bool {
	return w.outcome != nil && !t.Idempotent && !t.evaluates()
}

// queueOne queues the statement that has been composed, and then the check of how many rows it has found.
func (w *Writer) queueOne(ctx context.Context, t *Target, cascades bool, expected func() int, check func(found int) error) error {
	found := 0
	err := w.withForeignKeyChecks(cascades, func() error {
		return w.queue(ctx, t, w.sql, expected, func(n int) { found = n })
	})
	w.then(t, func() error { return check(found) })
	return err
}

// evictStaleRows deletes the other rows that hold a unique value which an update writes, as an upsert would. They are stale, or the source would have refused it.
func (w *Writer) evictStaleRows(ctx context.Context, t *Target, c *change.Change) error {
	before, after := c.Before.Cells(nil), c.After.Cells(nil)
	for _, index := range t.source.Indexes {
		if !index.Unique || slices.ContainsFunc(index.Parts, func(p schema.Part) bool { return p.Column < 0 || after[p.Column] == nil }) ||
			!slices.ContainsFunc(index.Parts, func(p schema.Part) bool { return !sameCell(before[p.Column], after[p.Column]) }) {
			continue
		}
		w.sql = append(w.sql[:0], "DELETE FROM "+t.name.SQL()+" WHERE "...)
		w.appendMatch(t, index.Parts, []change.Row{c.After})
		w.sql = append(w.sql, " AND NOT ("...)
		w.appendMatch(t, t.source.Key.Parts, []change.Row{c.Before})
		if err := w.queue(ctx, t, append(w.sql, ')'), nil, func(int) {}); err != nil {
			return err
		}
	}
	return nil
}

// insertMissingParent inserts a parent row that the target lacks, so that the cascade still reaches its children. The
// change then overwrites or deletes that row, so only its keys matter.
func (w *Writer) insertMissingParent(ctx context.Context, t *Target, parent change.Row, where string) error {
	found, err := w.count(ctx, t, where)
	if err != nil || found > 0 {
		return err
	}
	if _, err = w.insertRow(ctx, t, "INSERT IGNORE", parent); err == nil {
		_, err = w.exec(ctx, t, string(w.sql), nil)
	}
	return err
}

// count is how many rows a WHERE clause finds, once all that is queued has run.
func (w *Writer) count(ctx context.Context, t *Target, where string) (found int, err error) {
	if err := w.flush(ctx); err != nil {
		return 0, err
	}
	err = w.conn.QueryRowContext(ctx, "SELECT COUNT(*) FROM "+t.name.SQL()+where).Scan(&found)
	return found, server.ExplainData(err)
}

// withForeignKeyChecks calls queue. If needed is set, the statements that queue adds run with foreign key checks on.
func (w *Writer) withForeignKeyChecks(needed bool, queue func() error) error {
	if needed {
		w.wantsChecks = checksOn
		defer func() { w.wantsChecks = checksOff }()
	}
	return queue()
}

// identify returns the WHERE clause that finds a row.
func (w *Writer) identify(ctx context.Context, t *Target, row change.Row) (string, error) {
	if t.source.Keyed() {
		w.sql = w.sql[:0]
		w.appendMatch(t, t.source.Key.Parts, []change.Row{row})
		return " WHERE " + string(w.sql) + t.confinement, nil
	}
	wanted := []copies{{row: row}}
	err := w.fingerprint(ctx, t, wanted)
	return t.whereAmong(w.server.MariaDB, wanted), err
}

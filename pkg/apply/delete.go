package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/cell"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	keysPerList = 1000
	// The server tests each row against every term, so the cost is square.
	termsPerMatch = 200
)

// delete queues the statements, and then the check of how many rows the keys matched.
func (w *Writer) delete(ctx context.Context, t *Target, rows []change.Row) error {
	deleted, logged := 0, len(rows)
	for len(rows) > 0 {
		w.sql = append(w.sql[:0], "DELETE FROM "+t.name.SQL()+" WHERE "...)
		if key := t.source.Key.Parts; len(key) == 1 && key[0].Prefix == 0 && listable(t.source.Columns[key[0].Column].Kind) {
			rows = w.appendList(&t.source.Columns[key[0].Column], key[0].Column, rows)
		} else {
			rows = w.appendMatch(t, key, rows)
		}
		if err := w.queue(ctx, t, w.sql, nil, func(n int) { deleted += n }); err != nil {
			return err
		}
	}
	w.then(t, func() error { return t.checkDeleted(deleted, logged) })
	return nil
}

func (t *Target) checkDeleted(deleted, logged int) error {
	// A statement on parent and child logs a child that the cascade has already taken.
	mayMiss := !t.Exact || t.Loose || slices.ContainsFunc(t.source.ForeignKeys, schema.ForeignKey.Cascades)
	if deleted > logged || deleted < logged && !mayMiss {
		return drift(fmt.Sprintf("the source deleted %d rows, and %d match them here", logged, deleted))
	}
	return nil
}

// listable reports whether IN compares this kind just as = does.
func listable(kind schema.Kind) bool {
	return kind == schema.Integer || kind == schema.Text || kind == schema.Bytes
}

// appendList takes keys for one statement, and returns the rows that are left.
func (w *Writer) appendList(c *schema.Column, index int, rows []change.Row) []change.Row {
	w.sql = append(w.sql, cell.Operand(c)+" IN ("...)
	for n := 0; len(rows) > 0 && n < keysPerList && len(w.sql) < w.statementBytes()/2; n++ {
		w.cells = rows[0].Cells(w.cells)
		w.sql = append(cell.AppendLiteral(w.sql, c, w.cells[index]), ',')
		rows = rows[1:]
	}
	w.sql[len(w.sql)-1] = ')'
	return rows
}

// appendMatch is appendList for any columns: a=1 AND b=2 OR a=3 AND b=4.
func (w *Writer) appendMatch(t *Target, parts []schema.Part, rows []change.Row) []change.Row {
	joint := ""
	for n := 0; len(rows) > 0 && n < termsPerMatch && len(w.sql) < w.statementBytes()/2; n++ {
		w.cells = rows[0].Cells(w.cells)
		for _, p := range parts {
			w.sql = cell.AppendEqual(append(w.sql, joint...), &t.source.Columns[p.Column], p, w.cells[p.Column], true)
			joint = " AND "
		}
		rows, joint = rows[1:], " OR "
	}
	return rows
}

package apply

import (
	"context"

	"github.com/replicatord/replicatord/internal/cell"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	keysPerList = 1000
	// The server tests each row against every term, so the cost is square.
	termsPerMatch = 200
)

// delete returns how many rows the keys matched.
func (w *Writer) delete(ctx context.Context, t *Target, rows []change.Row) (deleted int, err error) {
	for len(rows) > 0 {
		w.sql = append(w.sql[:0], "DELETE FROM "+t.name.SQL()+" WHERE "...)
		if key := t.source.Key.Parts; len(key) == 1 && key[0].Prefix == 0 && listable(t.source.Columns[key[0].Column].Kind) {
			rows = w.appendList(&t.source.Columns[key[0].Column], key[0].Column, rows)
		} else {
			rows = w.appendMatch(t, key, rows)
		}
		n, err := w.exec(ctx, t, string(w.sql), nil)
		if err != nil {
			return 0, err
		}
		deleted += n
	}
	return deleted, nil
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

package apply

import (
	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	keysPerList = 1000
	// The server tests each row against every term, so the cost is quadratic.
	termsPerMatch = 200
)

// composer builds one statement at a time.
type composer struct {
	maxPacket int
	sql       []byte
	cells     [][]byte
}

// statementBytes is the size at which a statement is sent.
func (w *composer) statementBytes() int { return min(1<<20, w.maxPacket/2) }

// appendKeys appends a condition for the first rows' keys, and returns the rows that are left.
func (w *composer) appendKeys(t *Target, rows []change.Row) []change.Row {
	key := t.source.Key.Parts
	if first := &t.source.Columns[key[0].Column]; len(key) == 1 && key[0].Prefix == 0 && listable(first.Kind) {
		return w.appendList(first, key[0].Column, rows)
	}
	return w.appendMatch(t, key, rows)
}

// listable reports whether IN compares this kind just as = does.
func listable(kind schema.Kind) bool {
	return kind == schema.Integer || kind == schema.Text || kind == schema.Bytes
}

// appendList takes keys for one statement, and returns the rows that are left.
func (w *composer) appendList(c *schema.Column, index int, rows []change.Row) []change.Row {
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
func (w *composer) appendMatch(t *Target, parts []schema.Part, rows []change.Row) []change.Row {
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

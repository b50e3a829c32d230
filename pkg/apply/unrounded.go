package apply

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A FLOAT(M,D) or DOUBLE(M,D) column can hold a value with more digits than it declares, but rounds
// any literal without a warning. MySQL copies a value unrounded from another column of the same
// kind. So such a row gets a statement to itself, which takes those values from a derived table.

const unroundedTable = "`unrounded values`"

func unroundedColumn(c *column) string { return "`unrounded value " + strconv.Itoa(c.index) + "`" }

// assignable returns the number to assign so that the column stores this value.
// It returns false if no number survives the target's rounding as that value.
func (c *column) assignable(value []byte) ([]byte, bool) {
	if c.digits == nil || value == nil {
		return value, true
	}
	number := c.digits.Assignable(value)
	return number, number != nil
}

// unrounded reports whether a row, split into cells, has a value that cannot be assigned.
func (t *Target) unrounded(cells [][]byte) bool {
	return t.rounds && slices.ContainsFunc(t.written, func(c column) bool {
		_, ok := c.assignable(cells[c.index])
		return !ok
	})
}

func (w *Writer) isUnrounded(t *Target, row change.Row) bool {
	if !t.rounds {
		return false
	}
	w.cells = row.Cells(w.cells)
	return t.unrounded(w.cells)
}

// unroundedSource is the derived table for a row, or "" if the row needs none.
func (w *Writer) unroundedSource(t *Target, row change.Row) (string, error) {
	if !t.rounds {
		return "", nil
	}
	var list []byte
	w.cells = row.Cells(w.cells)
	for i := range t.written {
		c := &t.written[i]
		value := w.cells[c.index]
		if _, ok := c.assignable(value); ok {
			continue
		}
		literal := string(cell.AppendDouble(nil, value))
		switch {
		case string(value) == "-0" && w.server.MariaDB: // it stores that as 0 in every column
		case w.server.MariaDB || c.single && !w.server.MySQL(80017):
			return "", errUnrounded(c, w.server.Info)
		case c.single:
			literal = "CAST(" + literal + " AS FLOAT)"
		}
		list = append(list, literal+" "+unroundedColumn(c)+","...)
	}
	if len(list) == 0 {
		return "", nil
	}
	return "(SELECT " + string(list[:len(list)-1]) + ") " + unroundedTable, nil
}

func errUnrounded(c *column, target server.Info) error {
	plain := "DOUBLE"
	if c.Kind == schema.Float {
		plain = "FLOAT"
	}
	return fault.New(fault.Unsupported, fmt.Sprintf("column %s holds a value with more digits than %s declares, and %s would round it", c.Name, c.Type, target),
		fmt.Sprintf("on the source, round the values (UPDATE … SET %[1]s=%[1]s*1) or make the column a plain %[2]s; then run `replicatord refresh` on the table",
			server.Ident(c.Name), plain))
}

// insertRow builds the statement that writes one row, and returns how many warnings it must cause.
func (w *Writer) insertRow(ctx context.Context, t *Target, head string, row change.Row) (warnings int, err error) {
	source, err := w.unroundedSource(t, row)
	if err != nil {
		return 0, err
	}
	start, end := "VALUES (", ")"
	if source != "" {
		start, end = "SELECT ", " FROM "+source
	}
	w.sql = append(w.sql[:0], head+t.intoSQL+start...)
	warnings, err = w.appendRow(ctx, t, row, w.stages(row), false)
	w.sql = append(w.sql, end...)
	return warnings, err
}

// updateRow is insertRow for an update of the row that a WHERE clause finds.
func (w *Writer) updateRow(ctx context.Context, t *Target, row change.Row, where string) (warnings int, err error) {
	source, err := w.unroundedSource(t, row)
	if err != nil {
		return 0, err
	}
	tables, limit := t.name.SQL(), " LIMIT 1"
	if source != "" { // an UPDATE of two tables takes no LIMIT
		tables, limit = tables+", "+source, ""
	}
	if source != "" && !t.source.Keyed() {
		copies, err := w.count(ctx, t, where)
		if err != nil {
			return 0, err
		}
		if copies > 1 {
			return 0, fault.New(fault.Unsupported, "one of several equal rows gets a float with more digits than its column declares, which no UPDATE can repeat",
				"run `replicatord refresh` on the table, and give it a primary key")
		}
	}
	w.sql = append(w.sql[:0], "UPDATE "+tables+" SET "...)
	warnings, err = w.appendRow(ctx, t, row, w.stages(row), true)
	w.sql = append(w.sql, where+limit...)
	return warnings, err
}

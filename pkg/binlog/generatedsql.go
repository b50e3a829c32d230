package binlog

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// generatedColumns writes the SQL that asks MariaDB for a table's stored generated columns.
type generatedColumns struct {
	table *schema.Table
	// These are indexes into the table's columns, in ascending order. computed has the stored columns and the virtual
	// ones that they use, and inputs has the plain columns that those use.
	stored, computed, inputs []int
	// indexed is set if a stored column is in an index, so that a before image needs its value too.
	indexed bool
}

// generatedColumnsOf returns nil for a table that has no stored generated column.
func generatedColumnsOf(t *schema.Table) *generatedColumns {
	g := &generatedColumns{table: t}
	used := func(c schema.Column) bool {
		return slices.ContainsFunc(g.computed, func(i int) bool { return computedFrom(t.Columns[i], c) })
	}
	for i, c := range slices.Backward(t.Columns) { // a generated column can use only those generated before it
		if c.Generation == schema.Stored {
			g.stored = slices.Insert(g.stored, 0, i)
		}
		if c.Generation == schema.Stored || c.Generation == schema.Virtual && used(c) {
			g.computed = slices.Insert(g.computed, 0, i)
		}
	}
	if len(g.stored) == 0 {
		return nil
	}
	for i, c := range t.Columns {
		if c.Generation == schema.Written && used(c) {
			g.inputs = append(g.inputs, i)
		}
	}
	for _, index := range t.Indexes {
		g.indexed = g.indexed || slices.ContainsFunc(index.Parts, func(p schema.Part) bool { return slices.Contains(g.stored, p.Column) })
	}
	return g
}

// computedFrom reports whether a generated column's expression names another column.
func computedFrom(generated, input schema.Column) bool {
	return strings.Contains(strings.ToLower(generated.Expression), strings.ToLower(server.Ident(input.Name)))
}

// TimeZoneDependentColumns returns the indexes of the stored generated columns whose values
// may depend on the writer's time zone: those that are, or are computed from, a TIMESTAMP.
func TimeZoneDependentColumns(t *schema.Table) (stored []int) {
	var dependent []schema.Column
	for _, c := range t.Columns {
		if c.Kind == schema.Timestamp {
			dependent = append(dependent, c)
		}
	}
	for i, c := range t.Columns { // a generated column can use only those generated before it
		if c.Kind != schema.Timestamp && !slices.ContainsFunc(dependent, func(input schema.Column) bool { return computedFrom(c, input) }) {
			continue
		}
		dependent = append(dependent, c)
		if c.Generation == schema.Stored {
			stored = append(stored, i)
		}
	}
	return stored
}

// definedAs reports whether another definition has the same key columns, generated columns and inputs.
func (g *generatedColumns) definedAs(columns []schema.Column) bool {
	needed := slices.Concat(g.computed, g.inputs)
	for _, part := range g.table.Key.Parts {
		needed = append(needed, part.Column)
	}
	return !slices.ContainsFunc(needed, func(i int) bool {
		ours := g.table.Columns[i]
		return !slices.ContainsFunc(columns, func(c schema.Column) bool {
			return c.Name == ours.Name && c.Type == ours.Type && c.Collation == ours.Collation && c.Expression == ours.Expression
		})
	})
}

func (g *generatedColumns) selectList() string {
	return server.List(g.stored, func(i int) string {
		c := g.table.Columns[i]
		if c.Kind == schema.Text || c.Kind == schema.JSON { // else it would be converted to the session's character set
			return "CAST(" + server.Ident(c.Name) + " AS BINARY)"
		}
		return cell.Selected(c)
	})
}

// lookupSQL selects, for each image whose key and inputs the table holds, its index and the stored columns.
func (g *generatedColumns) lookupSQL(images []*change.Row) string {
	var query []byte
	var cells [][]byte
	from := g.selectList() + " FROM " + g.table.Name.SQL() + " WHERE TRUE"
	for n, image := range images {
		if n > 0 {
			query = append(query, " UNION ALL "...)
		}
		query = fmt.Appendf(query, "SELECT %d, %s", n, from)
		cells = image.Cells(cells)
		for _, part := range g.table.Key.Parts {
			query = cell.AppendEqual(append(query, " AND "...), &g.table.Columns[part.Column], part, cells[part.Column], true)
		}
		for _, i := range g.inputs {
			c := &g.table.Columns[i]
			query = append(query, " AND "...)
			if isString(c) && cells[i] != nil { // a hash is short, and tells apart what a collation does not
				query = fmt.Appendf(query, "SHA2(%s,256)='%x'", cell.Selected(*c), sha256.Sum256(cells[i]))
			} else {
				query = cell.AppendEqual(query, c, schema.Part{}, cells[i], true)
			}
		}
	}
	return string(query)
}

func isString(c *schema.Column) bool {
	return c.Kind >= schema.Text && c.Kind != schema.Enum && c.Kind != schema.Set
}

// evaluationSQL is a block that selects the stored columns of the first images, up to about a size.
// Each column is a local variable of its own name and type, so the expressions
// run unchanged, and their results are rounded and cut as a column's are.
func (g *generatedColumns) evaluationSQL(images []*change.Row, size int) (block string, taken int) {
	text := []byte("BEGIN NOT ATOMIC ")
	for _, i := range slices.Concat(g.inputs, g.computed) {
		c := &g.table.Columns[i]
		columnType := strings.TrimSuffix(c.Type, " /*M!100301 COMPRESSED*/")
		if c.Collation != "" {
			columnType += " CHARACTER SET " + server.Ident(c.Charset) + " COLLATE " + server.Ident(c.Collation)
		}
		text = append(text, "DECLARE "+server.Ident(c.Name)+" "+columnType+"; "...)
	}
	compute := server.List(g.computed, func(i int) string {
		return server.Ident(g.table.Columns[i].Name) + "=(" + g.table.Columns[i].Expression + ")"
	}) + "; SELECT " + g.selectList() + "; "
	var cells [][]byte
	for ; taken < len(images) && (taken == 0 || len(text)+2*len(*images[taken]) < size); taken++ {
		text = append(text, "SET "...)
		cells = images[taken].Cells(cells)
		for _, i := range g.inputs {
			c := &g.table.Columns[i]
			text = append(text, server.Ident(c.Name)+"="...)
			if isString(c) && cells[i] != nil {
				text = cell.AppendBinary(text, cells[i])
			} else {
				text = cell.AppendLiteral(text, c, cells[i])
			}
			text = append(text, ", "...)
		}
		text = append(text, compute...)
	}
	return string(text) + "END", taken
}

// completed is an image with these values in its stored columns.
func (g *generatedColumns) completed(arena *change.Arena, image change.Row, values []sql.RawBytes) change.Row {
	row := arena.Tail()
	for i, value := range image.Cells(nil) {
		if at := slices.Index(g.stored, i); at >= 0 {
			value = values[at]
			// Rows without a key are matched by their bytes, so a float must be spelled as the decoder spells it.
			if kind := g.table.Columns[i].Kind; value != nil && (kind == schema.Float || kind == schema.Double) {
				float, _ := strconv.ParseFloat(string(value), 64)
				value = strconv.AppendFloat(nil, float, 'g', -1, 64)
			}
		}
		row = row.Append(value)
	}
	return arena.Keep(row)
}

package snapshot

import (
	"bytes"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/jsondoc"
	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A SELECT shows JSON only as text, and JSON_TYPE tells one path at a time. So a
// second pass asks for the types that the text does not show. Neighbouring
// rows mostly have the same paths, and share a query.
//
// A row that changed between the passes may get no answer or a stale one. That
// is harmless: the binlog brings its new image.

const (
	// Rows that share a query are each asked for all of its paths. So a query may have at most sparePaths more paths
	// than its widest row needs.
	sparePaths    = 32
	pathsPerQuery = 1000
)

// typeQuery holds the JSON paths whose types must be asked for, for consecutive rows of one column.
type typeQuery struct {
	column int
	paths  []string
	index  map[string]int
	rows   []int
	widest int
}

func (q *typeQuery) add(path []byte) {
	if _, known := q.index[string(path)]; !known {
		q.index[string(path)] = len(q.paths)
		q.paths = append(q.paths, string(path))
	}
}

func isDocument(c schema.Column) bool { return c.Kind == schema.JSON && c.Generation != schema.Virtual }

func (r *Reader) typeDocuments(chunk *change.Chunk, after change.Row) error {
	for i, c := range chunk.Table.Columns {
		if isDocument(c) {
			if err := r.typeColumn(chunk, after, i); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reader) typeColumn(chunk *change.Chunk, after change.Row, column int) error {
	q := typeQuery{column: column, index: map[string]int{}}
	for i, row := range chunk.Rows {
		r.cells = row.Cells(r.cells)
		doc := r.cells[column]
		own, fresh := 0, 0
		jsondoc.Doubts(doc, func(path []byte) {
			if _, known := q.index[string(path)]; !known {
				fresh++
			}
			own++
		})
		if own == 0 {
			continue
		}
		if len(q.paths)+fresh > max(own, q.widest)+sparePaths {
			if err := r.queryTypes(chunk, after, &q); err != nil {
				return err
			}
			q, fresh = typeQuery{column: column, index: map[string]int{}}, own
		}
		if q.rows, q.widest = append(q.rows, i), max(q.widest, own); fresh == 0 {
			continue
		}
		jsondoc.Doubts(doc, q.add)
	}
	return r.queryTypes(chunk, after, &q)
}

// A type is stored as its place in this list, counted from 1.
var jsonTypes = []string{"INTEGER", "UNSIGNED INTEGER", "DOUBLE", "DECIMAL", "DATE", "TIME", "DATETIME", "TIMESTAMP", "BLOB", "BIT", "OPAQUE"}

// queryTypes runs a typeQuery, and marks the documents of its rows with the answers.
func (r *Reader) queryTypes(chunk *change.Chunk, after change.Row, q *typeQuery) error {
	if len(q.rows) == 0 {
		return nil
	}
	t := chunk.Table
	span := keyrange.Query{Table: t, Where: r.where, After: after, UpTo: r.key(t, chunk.Rows[q.rows[len(q.rows)-1]])}
	if first := q.rows[0]; first > 0 {
		span.After = r.key(t, chunk.Rows[first-1])
	}
	answers := make(map[string][]byte, len(q.rows))
	for _, i := range q.rows {
		answers[string(r.key(t, chunk.Rows[i]))] = make([]byte, len(q.paths))
	}
	for start := 0; start < len(q.paths); start += pathsPerQuery {
		types := typesSQL(t.Columns[q.column], q.paths[start:min(start+pathsPerQuery, len(q.paths))])
		err := r.each(span.Select(types+", "+keyrange.KeyList(t)), 1+len(t.Key.Parts), func(row change.Row) {
			list, key := row.Next()
			if answer := answers[string(key)]; answer != nil {
				readTypes(answer[start:], list)
			}
		})
		if err != nil {
			return err
		}
	}
	for _, i := range q.rows {
		chunk.Rows[i] = r.retype(chunk, chunk.Rows[i], q, answers[string(r.key(t, chunk.Rows[i]))])
	}
	return nil
}

// typesSQL lists the types at these paths.
func typesSQL(c schema.Column, paths []string) string {
	return "CONCAT_WS(','," + server.List(paths, func(path string) string {
		return "IFNULL(JSON_TYPE(" + extract(server.Ident(c.Name), path) + "),'')"
	}) + ")"
}

func readTypes(answer, list []byte) {
	for i, name := range strings.Split(string(list), ",") {
		answer[i] = byte(slices.Index(jsonTypes, name) + 1)
	}
}

// extract is JSON_EXTRACT. MySQL 5.7 refuses the empty key in a path, so that is
// taken as the object's first member, which it always is.
func extract(document, path string) string {
	before, after, empty := strings.Cut(path, `.""`)
	if empty {
		return extract(extract(document, before+".*"), "$[0]"+after)
	}
	return "JSON_EXTRACT(" + document + "," + server.String(path) + ")"
}

func (r *Reader) retype(chunk *change.Chunk, row change.Row, q *typeQuery, answer []byte) change.Row {
	r.cells = row.Cells(r.cells)
	var types []byte
	jsondoc.Doubts(r.cells[q.column], func(path []byte) {
		var kind byte
		if at, asked := q.index[string(path)]; asked {
			kind = answer[at]
		}
		types = append(types, kind)
	})
	out := chunk.Arena.Tail()
	for i, value := range r.cells {
		if i != q.column || value == nil {
			out = out.Append(value)
			continue
		}
		var mark int
		out, mark = cell.Open(out)
		out = jsondoc.AppendPrinted(out, value, func() (name string) {
			if types[0] > 0 {
				name = jsonTypes[types[0]-1]
			}
			types = types[1:]
			return name
		})
		out = cell.Close(out, mark)
	}
	if bytes.Equal(out, row) {
		return row
	}
	return chunk.Arena.Keep(out)
}

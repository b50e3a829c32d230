package apply

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/internal/jsondoc"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// loadClause is the statement after the file's name. The binary character set
// keeps every string's bytes.
func (t *Target) loadClause() string {
	var fields, assignments []string
	for _, c := range t.written {
		name, variable := server.Ident(c.Name), fmt.Sprintf("@c%d", c.index)
		switch {
		case c.Kind == schema.Enum || c.Kind == schema.Set || c.Kind == schema.Bit:
			// As text, a number would be matched against labels, or stored as its digits.
			assignments = append(assignments, name+"=CAST("+variable+" AS UNSIGNED)")
		case c.document:
			assignments = append(assignments, name+"=CONVERT("+variable+" USING utf8mb4)")
		case c.Kind == schema.Packed:
			assignments = append(assignments, name+"=CAST("+variable+" AS BINARY)")
		default:
			variable = name
		}
		fields = append(fields, variable)
	}
	clause := " REPLACE INTO TABLE " + t.name.SQL() + " CHARACTER SET binary (" + strings.Join(fields, ",") + ")"
	if len(assignments) > 0 {
		clause += " SET " + strings.Join(assignments, ",")
	}
	return clause
}

// load returns the affected rows.
func (w *Writer) load(ctx context.Context, t *Target, rows []change.Row) (int, error) {
	file := &loadFile{w: w, t: t, rows: rows}
	// The driver's handlers are global, and a server may ask for any of them by name.
	name := rand.Text()
	mysql.RegisterReaderHandler(name, func() io.Reader { return file })
	defer mysql.DeregisterReaderHandler(name)
	return w.exec(ctx, t, "LOAD DATA LOCAL INFILE 'Reader::"+name+"'"+t.loadSQL, func() int { return file.warnings })
}

// loadFile encodes rows as the driver reads them, so the server is at work
// from the first and the file is never whole in memory.
type loadFile struct {
	w        *Writer
	t        *Target
	rows     []change.Row
	pending  []byte
	warnings int
}

func (f *loadFile) Read(p []byte) (int, error) {
	if len(f.pending) == 0 {
		if len(f.rows) == 0 {
			return 0, io.EOF
		}
		text := f.w.sql[:0]
		for len(f.rows) > 0 && len(text) < loadBytes {
			text = f.appendLine(text, f.rows[0])
			f.rows = f.rows[1:]
		}
		f.w.sql, f.pending = text, text
	}
	n := copy(p, f.pending)
	f.pending = f.pending[n:]
	return n, nil
}

func (f *loadFile) appendLine(text []byte, row change.Row) []byte {
	w := f.w
	w.cells = row.Cells(w.cells)
	for i := range f.t.written {
		c := &f.t.written[i]
		switch value := w.cells[c.index]; {
		case value == nil:
			text = append(text, `\N`...)
		case c.Kind == schema.JSON && !c.document:
			w.text = jsondoc.AppendText(w.text[:0], value)
			text = appendEscaped(text, w.text)
		case c.Kind < schema.Text:
			text = append(text, c.fit(value)...)
		default:
			if c.warns(value) {
				f.warnings++
			}
			text = appendEscaped(text, value)
		}
		text = append(text, '\t')
	}
	text[len(text)-1] = '\n'
	return text
}

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n'}

func appendEscaped(text, value []byte) []byte {
	start := 0
	for i, b := range value {
		if e := escapes[b]; e != 0 {
			text = append(append(text, value[start:i]...), '\\', e)
			start = i + 1
		}
	}
	return append(text, value[start:]...)
}

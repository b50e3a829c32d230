package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/jsondoc"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// LOAD DATA costs one more round trip. That pays off only for a run with at least loadRows rows, or with a row above
// loadBytes. In a batch of many tables it takes manyLoadRows, since their plain statements share one round trip.
const loadRows, manyLoadRows, loadBytes = 32, 2000, 64 << 10

// A buffer that one large row grew past this size is freed.
const keptBytes = 4 << 20

// writeMode says what happens when a written row has the unique values of an existing one.
type writeMode uint8

const (
	// replace deletes the existing row.
	replace writeMode = iota
	// insert fails.
	insert
	// update changes the existing row, which must keep its unique values. It is for tables with a second unique index
	// or with cascading children, where REPLACE would delete and insert in every index.
	update
)

// upsert writes rows. Replaced is how many of them are expected to replace an existing row.
func (w *Writer) upsert(ctx context.Context, t *Target, v writeMode, rows []change.Row, replaced int) error {
	if len(rows) == 0 {
		return nil
	}
	evicted := new(0)
	if err := w.putCheckingWarnings(ctx, t, v, rows, evicted); err != nil {
		return err
	}
	w.then(t, func() error {
		switch {
		case !t.Exact || *evicted <= replaced:
			return nil
		case t.collides:
			return t.errCollision(*evicted)
		case t.Idempotent:
			return nil
		case t.DeclaredKey:
			return fault.New(fault.TargetDrift, fmt.Sprintf("the target already has a row with the same declared key (rows: %d)", *evicted-replaced),
				"if the source has duplicates in the columns under `key`, remove them or change that setting, and run `replicatord refresh` on the table; "+
					"otherwise stop whatever else writes to the table, and run `replicatord verify --repair` on it")
		}
		return drift(fmt.Sprintf("the target already has a row that the source has just inserted (rows: %d)", *evicted-replaced))
	})
	return nil
}

// put queues rows. Once they are written, it adds to evicted the number of existing rows that they replaced.
func (w *Writer) put(ctx context.Context, t *Target, v writeMode, rows []change.Row, evicted *int) error {
	if err := w.checkNoNullCounter(t, rows); err != nil {
		return err
	}
	loadable, built := w.partition(t, rows)
	loads, builds, loaded, stated := len(loadable), len(built), 0, 0
	if loads > 0 {
		if err := w.load(ctx, t, v, loadable, func(n int) { loaded = n }); err != nil {
			return err
		}
	}
	if err := w.queueValues(ctx, t, v, built, func(n int) { stated += n }); err != nil {
		return err
	}
	w.then(t, func() error {
		if loaded < loads || stated < builds {
			return rejected(fmt.Sprintf("the server took %d of %d rows", loaded+stated, loads+builds))
		}
		*evicted += loaded + stated - loads - builds
		return nil
	})
	return w.checkGenerated(ctx, t, rows)
}

// checkNoNullCounter fails for a NULL in a column that is AUTO_INCREMENT on the target, which would put a number in its place
// without a warning.
func (w *Writer) checkNoNullCounter(t *Target, rows []change.Row) error {
	if t.counter < 0 || !t.source.Columns[t.counter].Nullable {
		return nil
	}
	for _, row := range rows {
		if w.cells = row.Cells(w.cells); w.cells[t.counter] == nil {
			return fault.New(fault.WriteRejected, "column "+t.source.Columns[t.counter].Name+" holds NULL, and is AUTO_INCREMENT on the target",
				"remove AUTO_INCREMENT from the target's column with ALTER TABLE … MODIFY")
		}
	}
	return nil
}

// partition splits rows into those that go by LOAD DATA and those that need an SQL statement.
func (w *Writer) partition(t *Target, rows []change.Row) (loadable, built []change.Row) {
	if !w.localInfile || len(rows) < w.loadRows && !slices.ContainsFunc(rows, func(r change.Row) bool { return len(r) > loadBytes }) {
		return nil, rows
	}
	if !t.rounds && !slices.ContainsFunc(t.written, func(c column) bool { return c.document }) {
		return rows, nil
	}
	for _, row := range rows {
		w.cells = row.Cells(w.cells)
		if t.unrounded(w.cells) || slices.ContainsFunc(t.written, func(c column) bool { return c.document && !jsondoc.Plain(w.cells[c.index]) }) {
			built = append(built, row)
		} else {
			loadable = append(loadable, row)
		}
	}
	if len(built) > 0 && (t.Append || t.ordered()) {
		return nil, rows
	}
	return loadable, built
}

// queueValues queues multi-row INSERT or REPLACE statements.
func (w *Writer) queueValues(ctx context.Context, t *Target, v writeMode, rows []change.Row, done func(affected int)) error {
	head, tail := "INSERT", ""
	switch v {
	case replace:
		head = "REPLACE"
	case update:
		tail = t.updateClause(w.server.Info)
	case insert:
	}
	for len(rows) > 0 {
		if w.isUnrounded(t, rows[0]) { // never so for an update
			warnings, err := w.insertRow(ctx, t, head, rows[0])
			if err == nil {
				err = w.queue(ctx, t, w.sql, func() int { return warnings }, done)
			}
			if err != nil {
				return err
			}
			rows = rows[1:]
			continue
		}
		w.sql = append(append(append(w.sql[:0], head...), t.intoSQL...), "VALUES "...)
		warnings, values, due := 0, len(w.sql), len(rows)
		for taken := 0; len(rows) > 0 && len(w.sql) < w.statementBytes(); taken++ {
			// Escaping can double a row's size. A staged row needs the user variables to itself.
			staged := w.stages(rows[0])
			if taken > 0 && (staged || w.isUnrounded(t, rows[0])) {
				break
			}
			start := len(w.sql)
			w.sql = append(w.sql, '(')
			n, err := w.appendRow(ctx, t, rows[0], staged, false)
			w.sql = append(w.sql, "),"...)
			if err != nil {
				return err
			}
			if len(w.sql)+len(tail) >= w.maxPacket*3/4 && taken > 0 {
				w.sql = w.sql[:start]
				break
			}
			warnings, rows = warnings+n, rows[1:]
			if staged {
				break
			}
		}
		w.sql = append(w.sql[:len(w.sql)-1], tail...)
		if t.expressions == computedNotNull && due-len(rows) == 1 { // Of all statements, only VALUES with one row makes that NULL an error.
			w.sql = slices.Replace(w.sql[:len(w.sql)-1], values-len("VALUES "), values+len("("), []byte("SELECT ")...)
		}
		if err := w.queue(ctx, t, w.sql, func() int { return warnings }, done); err != nil {
			return err
		}
	}
	if cap(w.sql) > keptBytes {
		w.sql = nil
	}
	return nil
}

func (t *Target) updateClause(info server.Info) string {
	alias, name := "", server.Ident(t.name.Table+" anew")
	value := func(column string) string { return "VALUES(" + column + ")" }
	if info.MySQL(80020) { // which warns of that form
		alias, value = " AS "+name, func(column string) string { return name + "." + column }
	}
	return alias + " ON DUPLICATE KEY UPDATE " + server.List(t.written, func(c column) string {
		return server.Ident(c.Name) + "=" + cell.Copied(c.Column, value(server.Ident(c.Name)))
	})
}

// stagingBytes is the size of a row above which its large values are sent ahead of their statement. Escaping must not take the
// statement past max_allowed_packet, and on its way a statement is in memory several times.
func (w *Writer) stagingBytes() int { return min(w.maxPacket/4, 8<<20) }

func (w *Writer) stages(row change.Row) bool { return len(row) > w.stagingBytes() }

// appendRow appends a row's values, as assignments if named is set, and returns
// how many warnings they must cause.
func (w *Writer) appendRow(ctx context.Context, t *Target, row change.Row, staged, named bool) (warnings int, err error) {
	if staged { // a queued statement may still need the variables
		if err := w.flush(ctx); err != nil {
			return 0, err
		}
	}
	w.cells = row.Cells(w.cells)
	for i := range t.written {
		c := &t.written[i]
		value := w.cells[c.index]
		if c.warns(value) {
			warnings++
		}
		if i > 0 {
			w.sql = append(w.sql, ',')
		}
		if named {
			w.sql = append(w.sql, server.Ident(c.Name)+"="...)
		}
		if err := w.appendValue(ctx, c, value, staged && len(value) > w.stagingBytes()/len(t.written)); err != nil {
			return 0, fault.At("column "+c.Name, err)
		}
	}
	return warnings, nil
}

func (w *Writer) appendValue(ctx context.Context, c *column, value []byte, staged bool) (err error) {
	switch {
	case value == nil || c.Kind < schema.Text || c.Kind == schema.Enum || c.Kind == schema.Set:
		if number, ok := c.assignable(value); ok {
			w.sql = cell.AppendLiteral(w.sql, c.Column, number)
		} else {
			w.sql = append(w.sql, unroundedColumn(c)...)
		}
		return nil
	case c.document && c.Kind == schema.JSON && !jsondoc.Plain(value):
		w.sql, err = jsondoc.AppendSQL(w.sql, value, w.server)
		return err
	case c.Kind == schema.JSON && !c.document:
		w.text = jsondoc.AppendText(w.text[:0], value)
		value = w.text
	}
	if c.document {
		w.sql = append(w.sql, "CONVERT("...)
	}
	if staged {
		err = w.stage(ctx, c, value)
	} else {
		w.sql = cell.AppendBinary(w.sql, value)
	}
	if c.document {
		w.sql = append(w.sql, " USING utf8mb4)"...)
	}
	return err
}

// stage sends a large value in pieces and appends the variable that holds it,
// so that each value, not the escaped row, has to fit max_allowed_packet.
func (w *Writer) stage(ctx context.Context, c *column, value []byte) error {
	if len(value) > w.maxPacket {
		return fault.New(fault.RowTooLarge, fmt.Sprintf("a value of %d bytes exceeds max_allowed_packet of %d", len(value), w.maxPacket),
			"raise max_allowed_packet on the target, or set local_infile=ON there")
	}
	variable := fmt.Sprintf("@c%d", c.index)
	w.sql = append(w.sql, variable...)
	// The pieces are joined once, since adding each to the value would copy that every time.
	var statement []byte
	pieces, emptied := "_binary''", ""
	for i, piece := range slices.Collect(slices.Chunk(value, min(1<<20, w.maxPacket/2-256))) {
		name := fmt.Sprintf("@piece%d", i)
		statement = cell.AppendBinary(append(statement[:0], "SET "+name+"="...), piece)
		if _, err := w.conn.ExecContext(ctx, string(statement)); err != nil {
			return server.ExplainData(err)
		}
		pieces, emptied = pieces+","+name, emptied+","+name+"=NULL"
	}
	if _, err := w.conn.ExecContext(ctx, "SET "+variable+"=CONCAT("+pieces+")"+emptied); err != nil {
		return server.ExplainData(err)
	}
	// CONCAT gives NULL for a result that is too long, with only a warning.
	size, err := server.Value[int64](ctx, w.conn, "SELECT LENGTH("+variable+")")
	if err == nil && size != int64(len(value)) {
		return fault.New(fault.RowTooLarge, fmt.Sprintf("the server kept %d of a value's %d bytes", size, len(value)),
			"raise max_allowed_packet on the target")
	}
	return err
}

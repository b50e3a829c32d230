package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/cell"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/jsondoc"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// LOAD DATA costs one more round trip, which a run below both sizes does not repay.
const (
	loadRows  = 32
	loadBytes = 64 << 10
)

// statementBytes is the size at which a statement is sent.
func (w *Writer) statementBytes() int { return min(1<<20, w.maxPacket/2) }

// upsert returns how many other rows made way.
func (w *Writer) upsert(ctx context.Context, t *Target, rows []change.Row) (evicted int, err error) {
	if !t.computes || len(rows) <= 1 {
		return w.put(ctx, t, rows)
	}
	// Expressions may warn for every row. Then fewer rows go at once, so that each warning can be judged.
	if _, err := w.conn.ExecContext(ctx, "SAVEPOINT upsert"); err != nil {
		return 0, server.Explain(err)
	}
	if evicted, err = w.put(ctx, t, rows); !errors.Is(err, errUnlisted) {
		return evicted, err
	}
	if _, err := w.conn.ExecContext(ctx, "ROLLBACK TO upsert"); err != nil {
		return 0, server.Explain(err)
	}
	evicted = 0
	for part := range slices.Chunk(rows, (len(rows)+15)/16) {
		n, err := w.upsert(ctx, t, part)
		if err != nil {
			return 0, err
		}
		evicted += n
	}
	return evicted, nil
}

func (w *Writer) put(ctx context.Context, t *Target, rows []change.Row) (evicted int, err error) {
	loadable, built := w.partition(t, rows)
	var loaded, stated int
	if len(loadable) > 0 {
		if loaded, err = w.load(ctx, t, loadable); err != nil {
			return 0, err
		}
	}
	if stated, err = w.replace(ctx, t, built); err != nil {
		return 0, err
	}
	if loaded < len(loadable) || stated < len(built) {
		return 0, rejected(fmt.Sprintf("the server took %d of %d rows", loaded+stated, len(rows)))
	}
	return loaded + stated - len(rows), w.checkGenerated(ctx, t, rows)
}

// partition sets apart the rows that go by statement.
func (w *Writer) partition(t *Target, rows []change.Row) (loadable, built []change.Row) {
	if !w.localInfile || len(rows) < loadRows && !slices.ContainsFunc(rows, func(r change.Row) bool { return len(r) > loadBytes }) {
		return nil, rows
	}
	if !slices.ContainsFunc(t.written, func(c column) bool { return c.document }) {
		return rows, nil
	}
	for _, row := range rows {
		w.cells = row.Cells(w.cells)
		if slices.ContainsFunc(t.written, func(c column) bool { return c.document && !jsondoc.Plain(w.cells[c.index]) }) {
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

// replace writes multi-row statements, and returns the affected rows.
func (w *Writer) replace(ctx context.Context, t *Target, rows []change.Row) (affected int, err error) {
	for len(rows) > 0 {
		w.sql = append(w.sql[:0], t.replaceSQL...)
		warnings := 0
		for taken := 0; len(rows) > 0 && len(w.sql) < w.statementBytes(); taken++ {
			// Escaping can double a row, and a staged one needs the variables to itself.
			staged := w.stages(rows[0])
			if staged && taken > 0 {
				break
			}
			start := len(w.sql)
			w.sql = append(w.sql, '(')
			n, err := w.appendRow(ctx, t, rows[0], staged, false)
			w.sql = append(w.sql, "),"...)
			if err != nil {
				return 0, err
			}
			if len(w.sql) >= w.maxPacket && taken > 0 {
				w.sql = w.sql[:start]
				break
			}
			warnings, rows = warnings+n, rows[1:]
			if staged {
				break
			}
		}
		n, err := w.exec(ctx, t, string(w.sql[:len(w.sql)-1]), func() int { return warnings })
		if err != nil {
			return 0, err
		}
		affected += n
	}
	if cap(w.sql) > 4<<20 {
		w.sql = nil
	}
	return affected, nil
}

func (w *Writer) stages(row change.Row) bool { return 4*len(row) > w.maxPacket }

// appendRow appends a row's values, as assignments if named is set, and returns
// how many warnings they must cause.
func (w *Writer) appendRow(ctx context.Context, t *Target, row change.Row, staged, named bool) (warnings int, err error) {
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
		if err := w.appendValue(ctx, c, value, staged && len(value) > w.maxPacket/(4*len(t.written))); err != nil {
			return 0, fault.At("column "+c.Name, err)
		}
	}
	return warnings, nil
}

func (w *Writer) appendValue(ctx context.Context, c *column, value []byte, staged bool) (err error) {
	switch {
	case value == nil || c.Kind < schema.Text || c.Kind == schema.Enum || c.Kind == schema.Set:
		w.sql = cell.AppendLiteral(w.sql, c.Column, c.fit(value))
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
	before := "_binary''"
	for piece := range slices.Chunk(value, min(8<<20, w.maxPacket/2-256)) {
		statement := cell.AppendBinary(fmt.Appendf(nil, "SET %s=CONCAT(%s,", variable, before), piece)
		if _, err := w.conn.ExecContext(ctx, string(append(statement, ')'))); err != nil {
			return server.ExplainData(err)
		}
		before = variable
	}
	// CONCAT gives NULL for a result that is too long, with only a warning.
	size, err := server.Value[int64](ctx, w.conn, "SELECT LENGTH("+variable+")")
	if err == nil && size != int64(len(value)) {
		return fault.New(fault.RowTooLarge, fmt.Sprintf("the server kept %d of a value's %d bytes", size, len(value)),
			"raise max_allowed_packet on the target")
	}
	return err
}

package binlog

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/jsondoc"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The flags of a rows event.
const (
	statementEndFlag       = 1 << 0
	noForeignKeyChecksFlag = 1 << 1
	cascadesLoggedFlag     = 1 << 4 // MySQL 9.6's USE_SQL_FOREIGN_KEY_F
)

// rowsForm is what an event's type says about its rows.
type rowsForm struct {
	before, after                  bool
	extra, compressed, partialJSON bool
}

func formOf(kind logevent.Kind) rowsForm {
	var f rowsForm
	first := logevent.WriteRowsV1 // each family runs write, update, delete
	switch {
	case kind == logevent.PartialUpdateRows:
		return rowsForm{before: true, after: true, extra: true, partialJSON: true}
	case kind >= logevent.CompressedWriteRowsV2:
		first, f.compressed, f.extra = logevent.CompressedWriteRowsV2, true, true
	case kind >= logevent.CompressedWriteRowsV1:
		first, f.compressed = logevent.CompressedWriteRowsV1, true
	case kind >= logevent.WriteRowsV2:
		first, f.extra = logevent.WriteRowsV2, true
	}
	f.before, f.after = kind != first, kind != first+2
	return f
}

func (d *decoder) rows(e logevent.Event) error {
	form := formOf(e.Kind)
	in := logevent.Fields{Rest: e.Body}
	m, flags := d.maps[in.Uint(6)], in.Uint(2)
	if form.extra {
		in.Bytes(in.Uint(2) - 2)
	}
	count := in.Length()
	if in.Short || m == nil && count > 0 {
		return cell.ErrMalformed
	}
	common := change.Change{Commit: d.txn.commit}
	common.Cascades = flags&noForeignKeyChecksFlag == 0 && (d.source.MariaDB || flags&cascadesLoggedFlag == 0)
	common.MayBeGone = m != nil && !form.after && d.txn.deletes.note(m)
	if flags&statementEndFlag != 0 {
		d.txn.deletes = statementDeletes{}
	}
	if m == nil {
		return nil
	}
	d.noteRowsOf(m.name)
	err := m.err
	if err == nil && m.guard != nil && common.Cascades && form.before {
		if err := d.guardCascades(m, form, count, in); err != nil {
			return err
		}
	}
	if err == nil && m.table == nil {
		return nil
	}
	if err == nil {
		common.Table = m.table
		err = d.decodeRows(m, form, count, &in, common)
	}
	if err == nil {
		return d.spillIfFull()
	}
	if errors.Is(err, cell.ErrMalformed) {
		err = mismatch("its rows cannot be read with its definition")
	}
	return &TableError{Table: m.name, Err: fault.At(fmt.Sprintf("%s at %s", m.name, d.place()), err)}
}

// decodeRows adds a change for each row of an event. Common holds the fields that those changes share, which are all
// but the images.
func (d *decoder) decodeRows(m *tableMap, form rowsForm, count uint64, in *logevent.Fields, common change.Change) (err error) {
	if count != uint64(len(m.columns)) {
		return cell.ErrMalformed
	}
	var beforeColumns, afterColumns loggedColumns
	if form.before {
		beforeColumns, err = d.loggedColumns(m, in)
	}
	if form.after && err == nil {
		afterColumns, err = d.loggedColumns(m, in)
	}
	if err != nil {
		return err
	}
	if form.compressed {
		if in.Rest, err = inflate(in.Rest); err != nil {
			return err
		}
	}
	p := d.pending
	before, after := &d.images[0], &d.images[1]
	for len(in.Rest) > 0 {
		c := common
		if form.before {
			if c.Before, err = m.read(&p.Arena, in, beforeColumns, before, m.table.Keyed() && !d.config.Details, nil, nil); err != nil {
				return err
			}
		}
		if form.after {
			var partial []byte
			if form.partialJSON && in.Length()&1 != 0 {
				partial = in.Bytes((jsonColumns(m.columns) + 7) / 8)
			}
			if c.After, err = m.read(&p.Arena, in, afterColumns, after, false, partial, *before); err != nil {
				return err
			}
		}
		if c.Before != nil || c.After != nil {
			if len(p.Changes) == cap(p.Changes) { // append would copy a large list five times over
				p.Changes = slices.Grow(p.Changes, min(len(p.Changes), d.config.BatchBytes/512))
			}
			p.Changes = append(p.Changes, c)
		}
	}
	clear(*before) // they point into the event
	clear(*after)
	return nil
}

// loggedColumns says which columns the images of an event hold.
type loggedColumns struct {
	// bitmap is nil if they hold all.
	bitmap []byte
	count  int
}

// loggedColumns reads an event's bitmap of columns. Only MariaDB's generated and hidden columns may be absent.
func (d *decoder) loggedColumns(m *tableMap, in *logevent.Fields) (loggedColumns, error) {
	logged := loggedColumns{bitmap: in.Bytes(uint64(len(m.columns)+7) / 8)}
	if in.Short {
		return logged, cell.ErrMalformed
	}
	for i, b := range logged.bitmap {
		if last := len(m.columns) - 8*i; last < 8 {
			b &= 1<<last - 1
		}
		logged.count += bits.OnesCount8(b)
	}
	if logged.count == len(m.columns) {
		return loggedColumns{count: logged.count}, nil
	}
	for i := range m.columns {
		def := m.columns[i].def
		switch {
		case bit(logged.bitmap, i):
		case !d.source.MariaDB || logged.count == 0 || def != nil && def.Generation == schema.Written || m.table.Versioned && i == m.rowEnd:
			return logged, fault.New(fault.BinlogRowImage, "a change lacks a full row image",
				"set binlog_row_image=FULL for that writer, then run `replicatord refresh --in-place` on the table")
		case def != nil && def.Generation == schema.Stored:
			d.pending.lacksGenerated = new(d.at)
		}
	}
	return logged, nil
}

func jsonColumns(columns []column) (n uint64) {
	for i := range columns {
		if columns[i].kind == schema.JSON {
			n++
		}
	}
	return n
}

// isCurrentRow reports whether the period of a system-versioned row is still open. It then ends at the largest
// TIMESTAMP, or at the largest transaction id.
func isCurrentRow(end []byte) bool {
	return len(end) >= 4 && cell.BigEndian(end[:4])|1<<31 == math.MaxUint32
}

// read decodes one row image. It returns nil for a historical row of a system-versioned table.
//
// It leaves each value in stored as the event holds it. The JSON columns that the bitmap partial marks hold only a
// difference, which is applied to those values of the before image.
func (m *tableMap) read(arena *change.Arena, in *logevent.Fields, logged loggedColumns, stored *[][]byte, indexedOnly bool, partial []byte, before [][]byte) (change.Row, error) {
	nulls := in.Bytes(uint64(logged.count+7) / 8)
	if in.Short {
		return nil, cell.ErrMalformed
	}
	row, values, documents := arena.Tail(), (*stored)[:0], 0
	nullBit := 0 // only the logged columns have one
	for i := range m.columns {
		c := &m.columns[i]
		var value []byte
		if logged.bitmap == nil || bit(logged.bitmap, i) {
			if !bit(nulls, nullBit) {
				if value = in.Bytes(c.fixed + in.Uint(c.prefix)); in.Short {
					return nil, cell.ErrMalformed
				}
			}
			nullBit++
		}
		values = append(values, value)
		differs := false
		if c.kind == schema.JSON {
			differs = partial != nil && bit(partial, documents)
			documents++
		}
		var err error
		switch {
		case c.def == nil:
		case value == nil || indexedOnly && !c.indexed || c.def.Generation == schema.Virtual:
			row = row.Append(nil)
		case differs:
			var mark int
			row, mark = cell.Open(row)
			row, err = jsondoc.AppendPatched(row, before[i], value)
			row = cell.Close(row, mark)
		default:
			row, err = c.append(row, value)
		}
		if err != nil {
			return nil, err
		}
	}
	*stored = values
	if m.table.Versioned && !isCurrentRow(values[m.rowEnd]) {
		return nil, nil
	}
	return arena.Keep(row), nil
}

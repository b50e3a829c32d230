package binlog

import (
	"bytes"
	"fmt"
	"slices"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Table ids are never reused while a server runs, so the cache needs a limit.
const maxTableMaps = 16 << 10

// Column types that go-mysql has no name for.
const (
	typedArrayType        = 20
	compressedBlobType    = 140
	compressedVarcharType = 141
)

// tableMap describes the layout of one table's rows in events.
type tableMap struct {
	body []byte // to recognise a repeat
	name schema.Name
	// table is nil when the rows are skipped.
	table   *schema.Table
	columns []column
	// rowEnd is the column that tells a versioned table's history from its current rows.
	rowEnd int
	// err is reported only when a row arrives, because a statement also maps tables that it does not change.
	err error
	// guard is nil unless the table's unlogged cascades are watched. If they are, layout describes its columns as far
	// as the event alone tells.
	guard  CascadeGuard
	layout []column
}

// column is how one value is stored.
type column struct {
	kind schema.Kind
	// A value has a fixed size, or a length of prefix bytes before it.
	fixed, prefix uint64
	// size and scale correspond to those of schema.Column. They are -1 where the event does not tell them.
	size, scale     int64
	old, compressed bool
	// def is nil for a column that the server hides.
	def     *schema.Column
	indexed bool
}

func (d *decoder) tableMap(e logevent.Event) error {
	in := logevent.Fields{Rest: e.Body}
	id := in.Uint(6)
	in.Bytes(2)
	if m := d.maps[id]; m != nil && bytes.Equal(m.body, in.Rest) {
		return nil
	}
	m := &tableMap{body: bytes.Clone(in.Rest)}
	m.name.Database = string(in.Counted())
	in.Bytes(1)
	m.name.Table = string(in.Counted())
	in.Bytes(1)
	types := in.Bytes(in.Length())
	metadata := logevent.Fields{Rest: in.Bytes(in.Length())}
	if in.Short || len(types) == 0 { // rows without columns would take no bytes, and so never end
		return cell.ErrMalformed
	}
	d.maps[id] = m
	invariant.Assert(!d.buffer.statementOut.Load(), "no definition is asked for while the caller holds a Statement")
	if d.config.Guard != nil {
		if m.guard = d.config.Guard(m.name); m.guard != nil {
			m.layout = readLayout(types, metadata)
		}
	}
	if m.table, m.err = d.config.Table(m.name); m.table != nil {
		m.err = m.bind(types, &metadata)
	}
	return nil
}

// bind checks the logged layout against the definition. With minimal metadata
// the event has no names, so this is all that shows a change that was not logged.
func (m *tableMap) bind(types []byte, metadata *logevent.Fields) error {
	t := m.table
	if extra := len(types) - len(t.Columns); extra < 0 || extra > hiddenColumns(t) {
		return mismatch(fmt.Sprintf("its rows have %d columns, its definition %d", len(types), len(t.Columns)))
	}
	m.columns = make([]column, len(types))
	for i, wireType := range types {
		c := readColumn(wireType, metadata)
		if c.kind == 0 || metadata.Short {
			return mismatch(fmt.Sprintf("column %d has the unknown type %d", i+1, wireType))
		}
		if i < len(t.Columns) && !c.bind(&t.Columns[i]) {
			return mismatch(fmt.Sprintf("its rows do not hold column %s as %s", t.Columns[i].Name, t.Columns[i].Base))
		}
		m.columns[i] = c
	}
	for _, index := range t.Indexes {
		for _, part := range index.Parts {
			if part.Column >= 0 && index.Type != "FULLTEXT" {
				m.columns[part.Column].indexed = true
			}
		}
	}
	if g := generatedColumnsOf(t); g != nil && g.indexed { // its value may have to be worked out from them
		for _, i := range g.inputs {
			m.columns[i].indexed = true
		}
	}
	if !t.Versioned {
		return nil
	}
	if m.rowEnd = slices.IndexFunc(t.Columns, func(c schema.Column) bool { return c.Expression == schema.RowEnd }); m.rowEnd < 0 {
		m.rowEnd = len(t.Columns) + 1 // hidden, after the row's start
	}
	if m.rowEnd >= len(m.columns) || m.columns[m.rowEnd].fixed < 4 {
		return mismatch("its rows lack the end of their period")
	}
	return nil
}

func mismatch(what string) error {
	return fault.New(fault.DefinitionMismatch, what, "the table was altered without a binlog entry, or its backup is newer than the start; run `replicatord refresh` on it")
}

// hiddenColumns is the most that a server adds to a row, for its indexes and history.
func hiddenColumns(t *schema.Table) (n int) {
	if t.Versioned {
		n += 2
	}
	for _, index := range t.Indexes {
		if index.Type == "HASH" {
			n++
		}
		for _, part := range index.Parts {
			if part.Column < 0 {
				n++
			}
		}
	}
	return n
}

func readColumn(wireType byte, metadata *logevent.Fields) column {
	c := column{size: -1, scale: -1}
	switch wireType {
	case gomysql.MYSQL_TYPE_TINY:
		c.kind, c.fixed = schema.Integer, 1
	case gomysql.MYSQL_TYPE_SHORT:
		c.kind, c.fixed = schema.Integer, 2
	case gomysql.MYSQL_TYPE_INT24:
		c.kind, c.fixed = schema.Integer, 3
	case gomysql.MYSQL_TYPE_LONG:
		c.kind, c.fixed = schema.Integer, 4
	case gomysql.MYSQL_TYPE_LONGLONG:
		c.kind, c.fixed = schema.Integer, 8
	case gomysql.MYSQL_TYPE_FLOAT:
		metadata.Bytes(1)
		c.kind, c.fixed = schema.Float, 4
	case gomysql.MYSQL_TYPE_DOUBLE:
		metadata.Bytes(1)
		c.kind, c.fixed = schema.Double, 8
	case gomysql.MYSQL_TYPE_NEWDECIMAL:
		c.size, c.scale = int64(metadata.Uint(1)), int64(metadata.Uint(1))
		if c.fixed = uint64(cell.DecimalSize(int(c.size), int(c.scale))); c.fixed > 0 {
			c.kind = schema.Decimal
		}
	case gomysql.MYSQL_TYPE_BIT:
		c.size = int64(metadata.Uint(1) + 8*metadata.Uint(1))
		c.kind, c.fixed = schema.Bit, uint64(c.size+7)/8
	case gomysql.MYSQL_TYPE_YEAR:
		c.kind, c.fixed = schema.Year, 1
	default:
		if !c.readTemporal(wireType, metadata) {
			c.readString(wireType, metadata)
		}
	}
	return c
}

func (c *column) readTemporal(wireType byte, metadata *logevent.Fields) bool {
	switch wireType {
	case gomysql.MYSQL_TYPE_DATE, gomysql.MYSQL_TYPE_NEWDATE:
		c.kind, c.fixed = schema.Date, 3
		return true
	case gomysql.MYSQL_TYPE_TIME, gomysql.MYSQL_TYPE_TIME2:
		c.kind, c.fixed = schema.Time, 3
	case gomysql.MYSQL_TYPE_TIMESTAMP, gomysql.MYSQL_TYPE_TIMESTAMP2:
		c.kind, c.fixed = schema.Timestamp, 4
	case gomysql.MYSQL_TYPE_DATETIME, gomysql.MYSQL_TYPE_DATETIME2:
		c.kind, c.fixed = schema.DateTime, 5
	default:
		return false
	}
	if c.old = wireType < gomysql.MYSQL_TYPE_TIMESTAMP2; !c.old {
		c.scale = int64(metadata.Uint(1))
		c.fixed += uint64(c.scale+1) / 2
	}
	return true
}

func (c *column) readString(wireType byte, metadata *logevent.Fields) {
	c.compressed = wireType == compressedBlobType || wireType == compressedVarcharType
	switch wireType {
	case gomysql.MYSQL_TYPE_VARCHAR, compressedVarcharType:
		c.kind, c.size = schema.Bytes, int64(metadata.Uint(2))
	case gomysql.MYSQL_TYPE_STRING:
		// The first byte is the real type, with two more bits of length folded in.
		realType, low := metadata.Uint(1), metadata.Uint(1)
		switch byte(realType) {
		case gomysql.MYSQL_TYPE_ENUM:
			c.kind, c.fixed = schema.Enum, min(low, 2)
			return
		case gomysql.MYSQL_TYPE_SET:
			c.kind, c.fixed = schema.Set, min(low, 8)
			return
		}
		c.kind, c.size = schema.Bytes, int64((realType&0x30^0x30)<<4|low)
	case gomysql.MYSQL_TYPE_BLOB, compressedBlobType, gomysql.MYSQL_TYPE_VECTOR:
		c.kind, c.prefix = schema.Bytes, min(metadata.Uint(1), 4)
		return
	case gomysql.MYSQL_TYPE_GEOMETRY:
		c.kind, c.prefix = schema.Geometry, min(metadata.Uint(1), 4)
		return
	case gomysql.MYSQL_TYPE_JSON:
		c.kind, c.prefix = schema.JSON, min(metadata.Uint(1), 4)
		return
	case typedArrayType: // behind a multi-valued index
		if element := byte(metadata.Uint(1)); element == gomysql.MYSQL_TYPE_VARCHAR {
			metadata.Bytes(3)
		} else if element != typedArrayType {
			readColumn(element, metadata)
		}
		c.kind, c.prefix = schema.Bytes, 4
		return
	}
	c.prefix = 1
	if c.size > 255 {
		c.prefix = 2
	}
}

// bind reports whether the logged form of a column fits its definition. It also takes from the definition what the
// event does not tell.
func (c *column) bind(def *schema.Column) bool {
	c.def = def
	switch {
	case c.kind == schema.Bytes && def.Kind == schema.Packed:
		return c.size > 0
	case c.kind == schema.Bytes && def.Base == "vector": // MySQL logs it as a BLOB, and MariaDB as a VARBINARY
		return true
	case c.kind == schema.Bytes:
		sized := def.Base == "char" || def.Base == "varchar" || def.Base == "binary" || def.Base == "varbinary"
		return (def.Kind == schema.Text || def.Kind == schema.Bytes) && sized == (c.size >= 0) &&
			(!sized || c.compressed || c.size == def.Size)
	case c.kind != def.Kind || def.Scale > 6 && c.kind >= schema.Time:
		return false
	case c.kind == schema.Integer:
		return def.Base == map[uint64]string{1: "tinyint", 2: "smallint", 3: "mediumint", 4: "int", 8: "bigint"}[c.fixed]
	case c.old: // its width follows from the scale, which only the definition has
		c.scale = int64(def.Scale)
		c.fixed = uint64(map[schema.Kind][7]byte{
			schema.Time: {3, 4, 4, 5, 5, 5, 6}, schema.Timestamp: {4, 5, 5, 6, 6, 7, 7}, schema.DateTime: {8, 6, 6, 7, 7, 7, 8},
		}[c.kind][def.Scale])
	}
	return (c.size < 0 || c.size == def.Size) && (c.scale < 0 || c.scale == int64(def.Scale))
}

// Package checksum finds the rows in which two tables may differ, by checksums that
// the servers compute.
//
// Callers can rely on this:
//   - It only reads.
//   - The tables need not hold still, so what it finds are candidates: only the
//     stream's position can tell a wrong row from one in flight.
//   - A row's checksum is 64 bits of the SHA-256 of its values.
//   - Of a row, only the key and the masked columns leave the source, and no error holds those.
//   - The target is sent no value of a masked column.
package checksum

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// Side is one of the two servers.
type Side int

// The sides.
const (
	Source Side = iota
	Target
)

func (s Side) String() string { return [...]string{Source: "source", Target: "target"}[s] }

// ID names a row: by the cells of its key or, where ranges of that mean
// different rows on the two servers or there is none, by its checksum.
type ID string

// Marks tell how the rows with some IDs are: a row's checksum or, where the ID is
// that checksum, how many copies there are. An ID that has no row is absent.
type Marks map[ID]string

// Table is one table on both servers.
type Table struct {
	// Projection says which of the source's columns are compared, and Copy is the target's table.
	Projection *transform.Projection
	Copy       *schema.Table
	// ByKey is set when IDs are keys.
	ByKey bool

	sides [2]side
	// masking is nil unless the source's checksums are completed here.
	masking *masking
}

// selection is some of one server's rows.
type selection struct {
	keyrange.Query
	// keeps, unless it is nil, narrows the query by checksums that the server does not know.
	keeps func(checksum uint64) bool
}

func (s selection) has(checksum uint64) bool { return s.keeps == nil || s.keeps(checksum) }

// side is the table on one server. Both have the source's columns, each under that server's name.
type side struct {
	table *schema.Table
	where string
	// digits is a row's checksum, as 16 hexadecimal digits.
	digits string
}

// checksumBytes is how much of a row's SHA-256 is compared.
const checksumBytes = 8

// number is a row's checksum in the form that can be summed up, and bytes in the shortest form.
func (s side) number() string { return "CAST(CONV(" + s.digits + ",16,10) AS UNSIGNED)" }
func (s side) bytes() string  { return "UNHEX(" + s.digits + ")" }

// NewTable pairs the source's rows that a projection takes with their copy.
func NewTable(p *transform.Projection, target *schema.Table, servers translate.Servers, source collation.Source) *Table {
	t := withoutMasked(p, p.SourceCondition(), target, servers)
	if p.HasMasks() {
		t.mask(source)
	}
	return t
}

// withoutMasked pairs a source's rows that meet a condition, unless that is "", with their copy. It compares no masked column.
func withoutMasked(p *transform.Projection, where string, target *schema.Table, servers translate.Servers) *Table {
	source := p.Source
	copied := *source
	copied.Name, copied.Columns = target.Name, slices.Clone(source.Columns)
	if p.Table != source || !slices.ContainsFunc(target.Indexes, func(i schema.Index) bool { return i.Name == source.Key.Name && i.Unique }) ||
		len(target.Columns) != len(source.Columns) {
		copied.Key.Name = ""
	}
	paddings := make([]string, len(source.Columns))
	for at, i := range p.SourceColumns {
		theirs := target.Columns[target.Column(p.Table.Columns[at].Name)]
		copied.Columns[i].Name, copied.Columns[i].Nullable = p.Table.Columns[at].Name, theirs.Nullable
		paddings[i] = cell.Padding(source.Columns[i], theirs)
	}
	clearColumns := slices.DeleteFunc(slices.Clone(p.SourceColumns), func(i int) bool { return p.MaskerOf(i) != nil })
	newSide := func(t *schema.Table, where string, paddings []string) side {
		return side{table: t, where: cmp.Or(where, "TRUE"), digits: rowChecksum(t, clearColumns, paddings, servers)}
	}
	sortsAlike := !slices.ContainsFunc(source.Key.Parts, func(p schema.Part) bool {
		return source.Columns[p.Column].Kind == schema.Packed && !servers.SameSeries() || paddings[p.Column] != ""
	})
	return &Table{
		Projection: p, Copy: target,
		ByKey: snapshot.Pageable(source) && sortsAlike && !apply.Recollates(p.Table, target) && !p.HasMaskedKey(),
		sides: [2]side{newSide(source, where, paddings), newSide(&copied, p.PresentRowsCondition(""), make([]string, len(paddings)))},
	}
}

// query narrows a query to one server's rows.
func (t *Table) query(on Side, q keyrange.Query) keyrange.Query {
	q.Table, q.Where = t.sides[on].table, "("+t.sides[on].where+"\n) AND ("+cmp.Or(q.Where, "TRUE")+")"
	return q
}

// rowChecksum hashes some columns of a row. A short string goes in after its length, and any other as a hash of its own. So no
// value can pass for its neighbour or for NULL, and nothing outgrows a packet. MySQL 9.6 has no other hash than SHA2.
func rowChecksum(t *schema.Table, picks []int, paddings []string, servers translate.Servers) string {
	values := []string{"''"}
	for _, i := range picks {
		c := t.Columns[i]
		value := cell.Selected(c)
		mayBeNull, short := c.Nullable || c.Generation != schema.Written, ""
		switch {
		case c.Generation == schema.Virtual:
			continue
		case c.Kind == schema.Float || c.Kind == schema.Double:
			value = cell.Bits(value, servers.Target.MariaDB || servers.Source.MariaDB)
		case c.Kind == schema.JSON && isOld(servers.Source) != isOld(servers.Target) && !servers.Target.MariaDB:
			value = "SHA2(" + evenJSON(value) + ",256)"
		case c.Kind == schema.Geometry || c.Base == "vector":
			value = "SHA2(CAST(" + value + " AS BINARY),256)"
		case c.Kind == schema.Packed || slices.Contains([]string{"char", "varchar", "binary", "varbinary"}, c.Base):
			value, short = "LENGTH("+value+")", ",CAST("+value+" AS BINARY)"
		case c.Kind == schema.Text || c.Kind == schema.Bytes || c.Kind == schema.JSON:
			value = "SHA2(" + value + ",256)"
		}
		if mayBeNull || paddings[i] != "" { // CONCAT keeps IFNULL from choosing a type that rounds.
			value = "IFNULL(CONCAT(" + value + ",'" + paddings[i] + "'),'N')"
		}
		values = append(values, value+short)
	}
	return digitsOf(values)
}

func digitsOf(values []string) string {
	return fmt.Sprintf("LEFT(SHA2(CONCAT_WS(',',%s),256),%d)", strings.Join(values, ","), 2*checksumBytes)
}

func isOld(i server.Info) bool { return !i.MariaDB && !i.MySQL(80000) }

// evenJSON hides how MySQL 5.7 prints the same document: 2.0 as 2, and binary
// strings with another type number and raw line breaks.
func evenJSON(document string) string {
	document = "CONCAT(" + document + ",',')"
	for _, pair := range [][2]string{{".0,", ","}, {".0]", "]"}, {".0}", "}"}, {":type253:", ":type15:"}, {"\n", `\n`}} {
		document = "REPLACE(" + document + "," + server.List(pair[:], server.String) + ")"
	}
	return document
}

// FindsSourceRows reports whether the source can be asked for the rows with some IDs, as a repair must.
func (t *Table) FindsSourceRows() bool { return t.ByKey || t.masking == nil }

// Where is the condition, on one server, for the rows with these IDs. On the source it needs FindsSourceRows.
func (t *Table) Where(on Side, ids []ID) string { return t.query(on, t.among(on, ids)).Where }

func (t *Table) among(on Side, ids []ID) keyrange.Query {
	invariant.Assert(on == Target || t.FindsSourceRows(), "the source is not asked for a checksum that it cannot compute")
	s := t.sides[on]
	first := func(id ID) []byte {
		value, _ := change.Row(id).Next()
		return value
	}
	if !t.ByKey { // Not as numbers: MariaDB searches a list that has signed and unsigned ones from end to end, for each row.
		return keyrange.Query{Where: s.digits + " IN (" + server.List(ids, func(id ID) string { return server.String(string(first(id))) }) + ")"}
	}
	if t.listable() {
		c := &s.table.Columns[s.table.Key.Parts[0].Column]
		return keyrange.Query{Where: cell.Operand(c) + " IN (" + server.List(ids, func(id ID) string { return string(cell.AppendLiteral(nil, c, first(id))) }) + ")"}
	}
	table, terms := s.table, make([]string, len(ids))
	for n, id := range ids {
		var equals []string
		for i, value := range change.Row(id).Cells(nil) {
			part := table.Key.Parts[i]
			equals = append(equals, string(cell.AppendEqual(nil, &table.Columns[part.Column], part, value, false)))
		}
		terms[n] = strings.Join(equals, " AND ")
	}
	return keyrange.Query{Where: strings.Join(terms, " OR ")}
}

// Describe is a condition that finds a row, for people to read. It holds row content.
func (t *Table) Describe(id ID) string {
	cells := change.Row(id).Cells(nil)
	if !t.ByKey {
		return t.sides[Target].digits + "=" + server.String(string(cells[0]))
	}
	table, terms := t.sides[Target].table, make([]string, len(cells))
	for i, value := range cells {
		c := &table.Columns[table.Key.Parts[i].Column]
		literal := string(cell.AppendLiteral(nil, c, value))
		if c.Kind == schema.Text || c.Kind == schema.Bytes || c.Kind == schema.Packed {
			literal = server.Hex(value)
			if text := string(value); readable(c, text) {
				literal = server.String(text)
			}
		}
		terms[i] = server.Ident(c.Name) + "=" + literal
	}
	return strings.Join(terms, " AND ")
}

// readable reports whether a column's bytes, written as a string in UTF-8, stand for that very value.
func readable(c *schema.Column, text string) bool {
	switch {
	case c.Kind == schema.Packed || !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return false
	case c.Kind == schema.Bytes || strings.HasPrefix(c.Charset, "utf8"):
		return true
	}
	wide := c.Charset == "ucs2" || strings.HasPrefix(c.Charset, "utf")
	return !wide && !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// Look returns the marks of these IDs.
func (t *Table) Look(ctx context.Context, session Session, on Side, ids []ID) (Marks, error) {
	if on == Target || t.FindsSourceRows() {
		return t.marks(ctx, session, on, selection{Query: t.among(on, ids)})
	}
	wanted := map[ID]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	return t.marks(ctx, session, on, selection{keeps: func(checksum uint64) bool { return wanted[idOf(checksum)] }})
}

func (t *Table) marks(ctx context.Context, session Session, on Side, rows selection) (Marks, error) {
	if t.maskingOn(on) != nil {
		return t.maskedMarks(ctx, session, rows)
	}
	s, q := t.sides[on], t.query(on, rows.Query)
	query, columns := append(q.Select("COUNT(*), "+s.digits), " GROUP BY 2"...), 2
	if t.ByKey {
		query, columns = q.Select(s.bytes()+", "+keyList(s.table)), 1+len(s.table.Key.Parts)
	}
	marks := Marks{}
	return marks, session.Select(ctx, s.table, query, columns, func(row change.Row) {
		mark, id := row.Next()
		marks[ID(id)] = string(mark)
	})
}

// IDOf returns the ID of a whole row of the source's table, which must be ByKey.
func (t *Table) IDOf(row change.Row) ID {
	var id change.Row
	cells := row.Cells(nil)
	for _, part := range t.Projection.Source.Key.Parts {
		id = id.Append(cells[part.Column])
	}
	return ID(id)
}

// MaxIDs is how many IDs one statement should name.
func (t *Table) MaxIDs() int {
	const statementBytes = 1 << 20
	switch {
	case !t.ByKey: // Each statement reads the whole table.
		return 40_000
	case t.listable():
		return min(8000, statementBytes/(2*t.keyBytes()+16))
	}
	return min(200, statementBytes/(2*t.keyBytes())) // A server tests each row against every term.
}

// listable reports whether the key is one column that IN compares just as = does.
func (t *Table) listable() bool {
	source := t.Projection.Source
	parts := source.Key.Parts
	return len(parts) == 1 && parts[0].Prefix == 0 && slices.Contains([]schema.Kind{schema.Integer, schema.Text, schema.Bytes}, source.Columns[parts[0].Column].Kind)
}

// keyBytes is the greatest size of a key's cells.
func (t *Table) keyBytes() (size int) {
	const longestIndexed = 3072
	source := t.Projection.Source
	for _, part := range source.Key.Parts {
		size += 1 + int(min(max(source.Columns[part.Column].Size, 8), longestIndexed))
	}
	return size
}

// keyList keeps strings from being converted for the client.
func keyList(t *schema.Table) string {
	return server.List(t.Key.Parts, func(p schema.Part) string {
		c := t.Columns[p.Column]
		if c.Kind == schema.Text {
			return "CAST(" + cell.Selected(c) + " AS BINARY)"
		}
		return cell.Selected(c)
	})
}

// Package checksum finds the rows in which two tables may differ, by checksums that
// the servers compute.
//
// Callers can rely on this:
//   - It only reads.
//   - The tables need not hold still, so what it finds are candidates: only the
//     stream's position can tell a wrong row from one in flight.
//   - Of a row, only the key leaves its server, and no error holds that.
package checksum

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/encoding/keyrange"
	"github.com/replicatord/replicatord/internal/server"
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

// ID names a row: by the cells of its key or, where ranges of that mean
// different rows on the two servers or there is none, by digests of all its values.
type ID string

// Marks tell how the rows with some IDs are: a row's checksum or, where the ID is
// all of its values, how many copies there are. An ID that has no row is absent.
type Marks map[ID]string

// Table is one table on both servers.
type Table struct {
	// ByKey is set when IDs are keys.
	ByKey bool

	sides [2]side
}

// side is the table on one server. Both have the source's columns, each under that server's name.
type side struct {
	table            *schema.Table
	where            string
	checksum, digest string
}

// NewTable pairs a source's rows that meet a condition, unless that is "", with their copy.
func NewTable(p *transform.Projection, where string, target *schema.Table, servers translate.Servers) *Table {
	source := p.Source
	copied := *source
	copied.Name, copied.Columns = target.Name, slices.Clone(source.Columns)
	if p.Table != source || !slices.ContainsFunc(target.Indexes, func(i schema.Index) bool { return i.Name == source.Key.Name && i.Unique }) ||
		len(target.Columns) != len(source.Columns) {
		copied.Key.Name = ""
	}
	paddings := make([]string, len(source.Columns))
	for at, i := range p.SourceColumns {
		copied.Columns[i].Name = p.Table.Columns[at].Name
		paddings[i] = cell.Padding(source.Columns[i], target.Columns[target.Column(copied.Columns[i].Name)])
	}
	newSide := func(t *schema.Table, where string, paddings []string) side {
		// A CRC is linear, so two rows that swap values would often keep their sum. That of its digits is not.
		return side{t, cmp.Or(where, "TRUE"), "CRC32(" + hash("CRC32(%s)", t, p.SourceColumns, paddings, servers) + ")", hash("SHA2(%s,256)", t, p.SourceColumns, paddings, servers)}
	}
	sortsAlike := !slices.ContainsFunc(source.Key.Parts, func(p schema.Part) bool {
		return source.Columns[p.Column].Kind == schema.Packed && !servers.SameSeries() || paddings[p.Column] != ""
	})
	return &Table{
		ByKey: snapshot.Pageable(source) && sortsAlike && !apply.Recollates(p.Table, target),
		sides: [2]side{newSide(source, where, paddings), newSide(&copied, p.ShardCondition(""), make([]string, len(paddings)))},
	}
}

// query narrows a query to one server's rows.
func (t *Table) query(on Side, q keyrange.Query) keyrange.Query {
	q.Table, q.Where = t.sides[on].table, "("+t.sides[on].where+"\n) AND ("+cmp.Or(q.Where, "TRUE")+")"
	return q
}

// hash applies a function to each string, and then to all values in a row. So no
// value can pass for its neighbour or for NULL, and nothing outgrows a packet.
func hash(function string, t *schema.Table, picks []int, paddings []string, servers translate.Servers) string {
	values := []string{"''"}
	for _, i := range picks {
		c := t.Columns[i]
		value := cell.Selected(c)
		switch {
		case c.Generation == schema.Virtual:
			continue
		case c.Kind == schema.Float || c.Kind == schema.Double:
			value = cell.Bits(value, servers.Target.MariaDB || servers.Source.MariaDB)
		case c.Kind == schema.JSON && isOld(servers.Source) != isOld(servers.Target) && !servers.Target.MariaDB:
			value = fmt.Sprintf(function, evenJSON(value))
		case c.Kind == schema.Geometry || c.Base == "vector":
			value = fmt.Sprintf(function, "CAST("+value+" AS BINARY)")
		case c.Kind == schema.Text || c.Kind == schema.Bytes || c.Kind == schema.JSON || c.Kind == schema.Packed:
			value = fmt.Sprintf(function, value)
		}
		// CONCAT keeps IFNULL from choosing a type that rounds.
		values = append(values, "IFNULL(CONCAT("+value+",'"+paddings[i]+"'),'N')")
	}
	return fmt.Sprintf(function, "CONCAT_WS(',',"+strings.Join(values, ",")+")")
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

// Where is the condition, on one server, for the rows with these IDs.
func (t *Table) Where(on Side, ids []ID) string { return t.query(on, t.among(on, ids)).Where }

func (t *Table) among(on Side, ids []ID) keyrange.Query {
	s := t.sides[on]
	if !t.ByKey {
		sums := server.List(ids, func(id ID) string { return string(change.Row(id).Cells(nil)[0]) })
		digests := server.List(ids, func(id ID) string { return server.String(string(change.Row(id).Cells(nil)[1])) })
		return keyrange.Query{Where: s.checksum + " IN (" + sums + ") AND " + s.digest + " IN (" + digests + ")"} // the cheaper one first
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
		return t.sides[Target].checksum + "=" + string(cells[0])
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
func (t *Table) Look(ctx context.Context, conn *server.Conn, side Side, ids []ID) (Marks, error) {
	return t.list(ctx, conn, side, t.among(side, ids), "")
}

func (t *Table) list(ctx context.Context, conn *server.Conn, on Side, q keyrange.Query, suffix string) (Marks, error) {
	s, q := t.sides[on], t.query(on, q)
	query := string(q.Select("COUNT(*), "+s.checksum+", "+s.digest)) + " GROUP BY 2, 3"
	if t.ByKey {
		query = string(q.Select(s.checksum + ", " + keyList(q.Table)))
	}
	marks := Marks{}
	return marks, server.Rows(ctx, conn.Conn, query+suffix, 2, func(cells []sql.RawBytes) { marks[idOf(cells[1:])] = string(cells[0]) })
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

func idOf(cells []sql.RawBytes) ID {
	var row change.Row
	for _, c := range cells {
		row = row.Append(c)
	}
	return ID(row)
}

// Package keyrange writes the queries that read a table by ranges of its key. It is pure.
//
// Invariant: the bounds agree with Ordered, whatever the collation or direction. So where one
// range's UpTo is the next one's After, every row lies in exactly one of them.
package keyrange

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// KeyList selects the cells of a table's key.
func KeyList(t *schema.Table) string {
	return server.List(t.Key.Parts, func(p schema.Part) string { return cell.Selected(t.Columns[p.Column]) })
}

// Query selects the keys above After and not above UpTo; nil is no bound.
type Query struct {
	Table       *schema.Table
	After, UpTo change.Row
	// Where, unless it is "", is a condition that the rows must meet too.
	Where string
	// AnyIndex lets the server use the index that suits Where.
	AnyIndex bool
}

// Ordered selects a list in the order of the key.
func (q Query) Ordered(list string) []byte {
	order := server.List(q.Table.Key.Parts, func(p schema.Part) string {
		name := cell.Prefixed(p, "t."+server.Ident(q.Table.Columns[p.Column].Name))
		if p.Descending {
			return name + " DESC"
		}
		return name
	})
	return append(q.Select(list), " ORDER BY "+order...)
}

// Select selects a list in any order.
func (q Query) Select(list string) []byte {
	t := q.Table
	from := t.Name.SQL()
	if t.Query != "" {
		from = "(" + t.Query + "\n)" // it may end in a comment
	}
	sql := []byte("SELECT " + list + " FROM " + from + " t")
	if forcible(t.Key) && !q.AnyIndex {
		sql = append(sql, " FORCE INDEX ("+server.Ident(t.Key.Name)+")"...)
	}
	sql = append(sql, " WHERE ("+cmp.Or(q.Where, "TRUE")+"\n)"...)
	if q.After != nil {
		sql = appendBound(append(sql, " AND "...), t, t.Key.Parts, q.After, true)
	}
	if q.UpTo != nil {
		sql = appendBound(append(sql, " AND "...), t, t.Key.Parts, q.UpTo, false)
	}
	return sql
}

// forcible reports whether a query may name a key. A unique one on whole columns
// stands in for the primary key, and so cannot be hidden. MariaDB can ignore one on a prefix.
func forcible(key schema.Index) bool {
	return key.Name == "PRIMARY" || key.Name != "" && !slices.ContainsFunc(key.Parts, func(p schema.Part) bool { return p.Prefix > 0 })
}

// appendBound writes (a > 1 OR a = 1 AND (b > 2)). Servers use no index for
// the shorter (a, b) > (1, 2).
func appendBound(sql []byte, t *schema.Table, parts []schema.Part, key change.Row, lower bool) []byte {
	c, part := &t.Columns[parts[0].Column], parts[0]
	value, rest := key.Next()
	// A collation may order whole values unlike their prefixes, and a range of
	// whole values then misses rows in the index. So compare what the index holds.
	operand, literal := cell.Prefixed(part, cell.OperandFor(c, value)), cell.Prefixed(part, string(cell.AppendLiteral(nil, c, value)))
	switch greater := lower != part.Descending; {
	case c.Kind == schema.Enum:
		sql = appendOrdinals(append(sql, '('), c, value, greater)
	case greater:
		sql = append(sql, "("+operand+">"+literal...)
	default:
		sql = append(sql, "("+operand+"<"+literal...)
	}
	if len(parts) > 1 || !lower {
		sql = cell.AppendEqual(append(sql, " OR "...), c, part, value, false)
	}
	if len(parts) > 1 {
		sql = appendBound(append(sql, " AND "...), t, parts[1:], rest, lower)
	}
	return append(sql, ')')
}

// appendOrdinals lists the labels beyond a value: an index on an ENUM serves only equality.
func appendOrdinals(sql []byte, c *schema.Column, value []byte, greater bool) []byte {
	ordinal, _ := strconv.ParseInt(string(value), 10, 64)
	first, last := int64(0), ordinal-1
	if greater {
		first, last = ordinal+1, c.Size
	}
	if first > last {
		return append(sql, "FALSE"...)
	}
	sql = append(sql, cell.Operand(c)+" IN ("...)
	for n := first; n <= last; n++ {
		sql = append(strconv.AppendInt(sql, n, 10), ',')
	}
	sql[len(sql)-1] = ')'
	return sql
}

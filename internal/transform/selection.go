package transform

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// KeysPerStatement is how many keys suit the condition of one Selection.
const KeysPerStatement = 500

// Value is a cell of the source, or what a mask has made of one.
type Value struct {
	Cell []byte
	Mask mask.Mask
}

// Selection finds a destination's present rows by their values in some of the source's columns, and writes the statements that
// change them. That is how a cascade is repeated where no foreign key does it.
type Selection struct {
	projection *Projection
	table      schema.Name
	where      string
	// holds is the definition of the table's rows.
	holds *schema.Table
}

// CanFindRowsBy reports whether the destination's present rows can be found by some of the source's columns.
func (p *Projection) CanFindRowsBy(columns []string) bool {
	if len(columns) == 0 || p.mapping.Mode == CDCAppend && !p.Table.Keyed() { // Nothing says which of a history's equal rows a change was for.
		return false
	}
	return !slices.ContainsFunc(columns, func(column string) bool {
		m := p.mapping.MaskOf(column)
		return p.TargetColumn(column) == "" || m != mask.Clear && !m.Keyed()
	})
}

// With narrows all present rows to those that have one of some tuples of values, which the projection's masks have been applied to.
func (s Selection) With(columns []string, tuples [][]Value) Selection {
	p, terms := s.projection, make([]string, len(tuples))
	for n, tuple := range tuples {
		equals := make([]string, len(columns))
		for i, column := range columns {
			equals[i] = server.Ident(p.TargetColumn(column)) + "=" + s.literal(column, tuple[i])
		}
		if terms[n] = strings.Join(equals, " AND "); len(columns) == 1 {
			terms[n] = s.literal(columns[0], tuple[0])
		}
	}
	if s.where = "(" + strings.Join(terms, " OR ") + ")"; len(columns) == 1 {
		s.where = server.Ident(p.TargetColumn(columns[0])) + " IN (" + strings.Join(terms, ",") + ")"
	}
	return s
}

func (s Selection) literal(column string, v Value) string {
	p := s.projection
	return string(cell.AppendLiteral(nil, &p.Table.Columns[p.Table.Column(p.TargetColumn(column))], v.Cell))
}

// from returns the FROM and WHERE clauses of a query for the rows.
//
// A history's row is a present one if it follows the last marker, is no delete, and no later row has its key or has changed that.
func (s Selection) from() string {
	p, table := s.projection, s.table.SQL()
	from := " FROM " + table + " h WHERE " + s.where + " AND " + p.PresentRowsCondition("")
	if s.holds != p.AppendTable {
		return from
	}
	var sameKey, changedKey []string
	for _, i := range p.oldColumns {
		name := p.TargetColumn(p.Source.Columns[i].Name)
		sameKey = append(sameKey, "n."+server.Ident(name)+"=h."+server.Ident(name))
		changedKey = append(changedKey, "n."+server.Ident(ShortenName(OldPrefix+name))+"=h."+server.Ident(name))
	}
	sequence, ofShard := server.Ident(sequenceColumn), " FROM "+table+" n WHERE "+p.PresentRowsCondition("n.")
	noLater := func(terms []string) string {
		return " AND NOT EXISTS (SELECT 1" + ofShard + " AND n." + sequence + ">h." + sequence + " AND " + strings.Join(terms, " AND ") + ")"
	}
	firstKey := server.Ident(p.TargetColumn(p.Source.Columns[p.oldColumns[0]].Name))
	lastMarker := "(SELECT IFNULL(MAX(n." + sequence + "+0),0)" + ofShard + " AND n." + firstKey + " IS NULL)" // With +0, no server looks for it by the primary key.
	return from + " AND " + server.Ident(opColumn) + "<>" + server.String(opDelete) + " AND " + sequence + ">" + lastMarker + noLater(sameKey) + noLater(changedKey)
}

// ValuesSQL returns the query for the distinct values that the rows have in some of the source's columns.
func (s Selection) ValuesSQL(columns []string) string {
	return s.selectDistinct(columns) + s.from()
}

// WrittenValuesSQL is ValuesSQL for all of the table's rows, past ones too. An index on the columns is enough for it.
func (s Selection) WrittenValuesSQL(columns []string) string {
	return s.selectDistinct(columns) + " FROM " + s.table.SQL()
}

func (s Selection) selectDistinct(columns []string) string {
	p := s.projection
	return "SELECT DISTINCT " + server.List(columns, func(column string) string {
		c := p.Table.Columns[p.Table.Column(p.TargetColumn(column))]
		if c.Generation = schema.Written; c.Kind == schema.Text { // The target's column, and the client, may have other character sets.
			return "CAST(CONVERT(" + server.Ident(c.Name) + " USING " + c.Charset + ") AS BINARY)"
		}
		return cell.Selected(c)
	})
}

// Remove returns the statement that follows the source's deletion of the rows.
func (s Selection) Remove(at *change.Commit) RowStatement {
	switch p := s.projection; s.holds {
	case p.AppendTable:
		return s.record(opDelete, nil, at)
	case p.ArchiveTable:
		return keepingValues(p.RemoveRowsSQL(s.table, at) + " AND " + s.where)
	default:
		return RowStatement{SQL: "DELETE FROM " + s.table.SQL() + " WHERE " + p.PresentRowsCondition("") + " AND " + s.where}
	}
}

// Update returns the statement that gives the rows other values in some of the source's columns.
func (s Selection) Update(columns []string, values []Value, at *change.Commit) RowStatement {
	p, assigned := s.projection, map[string]string{}
	assignments := p.stamping(at)
	for i, column := range columns {
		name := p.TargetColumn(column)
		assigned[name] = s.literal(column, values[i])
		assignments = append(assignments, server.Ident(name)+"="+assigned[name])
	}
	if s.holds == p.AppendTable {
		return s.record(opUpdate, assigned, at)
	}
	return keepingValues("UPDATE " + s.table.SQL() + " SET " + strings.Join(assignments, ", ") + " WHERE " + p.PresentRowsCondition("") + " AND " + s.where)
}

// record returns the statement that adds a change of each row to a history.
func (s Selection) record(op string, assigned map[string]string, at *change.Commit) RowStatement {
	p := s.projection
	names, values := historyFields(op, at)
	for _, c := range p.Table.Columns {
		names, values = append(names, c.Name), append(values, cmp.Or(assigned[c.Name], cell.Copied(&c, server.Ident(c.Name))))
	}
	for _, i := range p.oldColumns {
		if c := &p.Table.Columns[slices.Index(p.SourceColumns, i)]; op == opUpdate {
			names, values = append(names, ShortenName(OldPrefix+c.Name)), append(values, cell.Copied(c, server.Ident(c.Name)))
		}
	}
	return keepingValues(fmt.Sprintf("INSERT INTO %s (%s) SELECT %s%s ORDER BY %s",
		s.table.SQL(), server.List(names, server.Ident), strings.Join(values, ", "), s.from(), server.Ident(sequenceColumn)))
}

// OrphansSQL returns a query that finds a row of the selection whose parent is not among another selection's.
func (s Selection) OrphansSQL(k schema.ForeignKey, parents Selection) string {
	var known, joins []string
	for i, column := range k.Columns {
		name := server.Ident(s.projection.TargetColumn(column))
		known = append(known, fmt.Sprintf("%s c%d", name, i))
		s.where += " AND " + name + " IS NOT NULL"
		joins = append(joins, fmt.Sprintf("%s=children.c%d", server.Ident(parents.projection.TargetColumn(k.ParentColumns[i])), i))
	}
	parents.where = strings.Join(joins, " AND ")
	return "SELECT 1 FROM (SELECT " + strings.Join(known, ", ") + s.from() + ") children WHERE NOT EXISTS (SELECT 1" + parents.from() + ") LIMIT 1"
}

// AllRows returns the present rows of a table. That holds rows of a definition, which is the projection's Table or its Final.
func (p *Projection) AllRows(table schema.Name, holds *schema.Table) Selection {
	return Selection{projection: p, table: table, holds: holds, where: "TRUE"}
}

// PresentRowsCondition returns the SQL condition that selects the target's rows which stand for the source's present ones: this shard's,
// and none that is archived or is another tenant's. It is TRUE for a plain mirror. The prefix is put before the columns that the
// mapping adds.
func (p *Projection) PresentRowsCondition(prefix string) string {
	if p.mapping.Archives() {
		return p.writtenCondition(prefix) + " AND " + prefix + server.Ident(ArchiveColumn) + "=0"
	}
	return p.writtenCondition(prefix)
}

// writtenCondition is PresentRowsCondition with the archived rows.
func (p *Projection) writtenCondition(prefix string) string {
	terms := []string{cmp.Or(p.Confinement(), "TRUE")}
	for i, value := range p.constants[:p.shardColumns] {
		terms = append(terms, prefix+server.Ident(p.Table.Columns[len(p.SourceColumns)+i].Name)+"="+server.String(value))
	}
	return strings.Join(terms, " AND ")
}

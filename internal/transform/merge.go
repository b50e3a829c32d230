package transform

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// MarkerSQL returns the statement that adds a marker row to a history.
func (p *Projection) MarkerSQL(to schema.Name, marker string, commit *change.Commit) string {
	names, values := historyFields(marker, commit)
	for i, value := range p.constants {
		names = append(names, p.Table.Columns[len(p.SourceColumns)+i].Name)
		values = append(values, server.String(value))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", to.SQL(), server.List(names, server.Ident), strings.Join(values, ", "))
}

func historyFields(op string, commit *change.Commit) (names, values []string) {
	return []string{opColumn, timeColumn, positionColumn},
		[]string{server.String(op), server.String(commit.Time.UTC().Format(timeWithMicros)), server.String(commit.ID)}
}

// RemoveRowsSQL returns the statement that follows the source's deletion of all rows at a commit: it deletes those that
// PresentRowsCondition selects, or archives them. It ends with that condition, so a caller may narrow it.
func (p *Projection) RemoveRowsSQL(from schema.Name, at *change.Commit) string {
	if p.mapping.Archives() {
		return "UPDATE " + from.SQL() + " SET " + p.archiving(at) + " WHERE " + p.PresentRowsCondition("")
	}
	return "DELETE FROM " + from.SQL() + " WHERE " + p.PresentRowsCondition("")
}

// sameSourceCondition is the condition for the rows that any pipeline has merged from a table with this shard's name.
func (p *Projection) sameSourceCondition() string {
	return fmt.Sprintf("%s=%s AND %s=%s", server.Ident(databaseColumn), server.String(p.Source.Name.Database), server.Ident(tableColumn), server.String(p.Source.Name.Table))
}

// WritersSQL returns the query for the pipelines that have merged rows from a source table with this shard's name.
func (p *Projection) WritersSQL(merged schema.Name) string {
	return "SELECT DISTINCT " + server.Ident(pipelineColumn) + " FROM " + merged.SQL() + " WHERE " + p.sameSourceCondition() + " ORDER BY 1"
}

// TakeOverSQL returns the statement that assigns to this pipeline the rows that another one has merged from that table.
func (p *Projection) TakeOverSQL(merged *schema.Table, pipeline string) string {
	column := server.Ident(pipelineColumn)
	assignments := append([]string{column + "=" + server.String(p.constants[0])}, keepingTimestamps(merged)...)
	return fmt.Sprintf("UPDATE %s SET %s WHERE %s=%s AND %s", merged.Name.SQL(), strings.Join(assignments, ", "), column, server.String(pipeline), p.sameSourceCondition())
}

// keepingTimestamps returns the assignments that keep an UPDATE from setting a table's ON UPDATE columns.
func keepingTimestamps(t *schema.Table) (assignments []string) {
	create, _ := ddl.ParseCreate(t.Create)
	for _, item := range create.Items {
		if item.Kind == ddl.ColumnItem && ddl.Find(item.Tokens(), "ON", "UPDATE") >= 0 {
			assignments = append(assignments, server.Ident(item.Name)+"="+server.Ident(item.Name))
		}
	}
	return assignments
}

// MergePlan moves the rows of a staging table into a target table that also holds other data. It runs in one transaction.
type MergePlan struct {
	// Collision is a query that finds staged keys which are equal under the target's collation. It is "" if there can be none.
	Collision  string
	Statements []RowStatement
	// Duplicates, unless it is nil, gives further statements to run after Statements.
	Duplicates *Duplicates
}

// RowStatement is a statement that inserts, updates or deletes rows.
type RowStatement struct {
	SQL string
	// ExpectedWarningsSQL is a query, to be run first, for the number of warnings that the statement must cause: one for each ENUM
	// error value that it copies. It is "" if there can be none.
	ExpectedWarningsSQL string
	// IgnoresWarnings is set if the statement may cause any number of them, and none can mean that a value has changed.
	IgnoresWarnings bool
	// OnDuplicate, unless it is nil, runs if the statement meets a duplicate key. The statement is then tried again.
	OnDuplicate *Replacement
}

// keepingValues returns a statement that only moves rows or values within one table, so that no warning can mean a changed value.
func keepingValues(sql string) RowStatement { return RowStatement{SQL: sql, IgnoresWarnings: true} }

// copiesUnconverted reports whether each value of a stage goes into a column of its own type.
func copiesUnconverted(stage, target *schema.Table) bool {
	return !slices.ContainsFunc(stage.Columns, func(c schema.Column) bool {
		at := target.Column(c.Name)
		if at < 0 || target.Columns[at].Generation != schema.Written {
			return false
		}
		theirs := target.Columns[at]
		return theirs.Type != c.Type || theirs.Charset != c.Charset || c.Nullable && !theirs.Nullable
	})
}

// Merge plans the merge of a stage into the target. If keeps is set, target rows that the stage lacks stay. OwnColumns is set
// if the columns that only the target has may hold a DBA's values, and are not just those of other shards. The commit gives its time
// to a history's copied rows, and to those that an archive finds deleted.
func (p *Projection) Merge(stage, target *schema.Table, keeps, ownColumns bool, commit *change.Commit) (m MergePlan) {
	var names, values, assignments, keys, joins, errorValues []string
	for _, c := range p.Table.Columns {
		if target.Columns[target.Column(c.Name)].Generation != schema.Written {
			continue
		}
		name := server.Ident(c.Name)
		value := cell.Copied(&c, "s."+name)
		names, values, assignments = append(names, c.Name), append(values, value), append(assignments, "t."+name+"="+value)
		if c.Kind == schema.Enum {
			errorValues = append(errorValues, "("+value+"<=>0)")
		}
	}
	for _, part := range p.Table.Key.Parts {
		name := p.Table.Columns[part.Column].Name
		key, recollated := comparedAs(target.Columns[target.Column(name)], stage.Columns[stage.Column(name)])
		if recollated {
			m.Collision = "SELECT 1 FROM " + stage.Name.SQL() + " s GROUP BY "
		}
		keys = append(keys, key)
		joins = append(joins, "t."+server.Ident(name)+"="+key)
	}
	if p.AppendTable != nil {
		m.Collision = ""
	} else if m.Collision != "" {
		m.Collision += strings.Join(keys, ", ") + " HAVING COUNT(*)>1 LIMIT 1"
	}
	t, s, on := target.Name.SQL(), stage.Name.SQL(), strings.Join(joins, " AND ")
	harmless := target.Evaluates() && copiesUnconverted(stage, target)
	statement := func(sql, from string) RowStatement {
		if len(errorValues) == 0 || harmless {
			return RowStatement{SQL: sql, IgnoresWarnings: harmless}
		}
		return RowStatement{SQL: sql, ExpectedWarningsSQL: "SELECT SUM(" + strings.Join(errorValues, "+") + ") FROM " + from}
	}
	insertFrom := func(from string) RowStatement {
		return statement(fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", t, server.List(names, server.Ident), strings.Join(values, ", "), from), from)
	}
	insert := func(where string) RowStatement { return insertFrom(s + " s" + where) }
	absent := func() string { return " WHERE NOT EXISTS (SELECT 1 FROM " + t + " t WHERE " + on + ")" }
	switch mode := p.mapping.Mode; {
	case mode == CDCAppend:
		moreNames, moreValues := historyFields(opCopy, commit)
		names = append(names, moreNames...)
		values = append(values, moreValues...)
		m.Statements = []RowStatement{insert("")}
	case mode == IncrementalAppend:
		cursor := server.Ident(p.TargetColumn(p.mapping.Cursor))
		on += " AND t." + cursor + "<=>s." + cursor
		m.Statements = []RowStatement{insert(absent())}
	case mode == FullAppend:
		m.Statements = []RowStatement{insert("")}
	case p.mapping.Confined, // An update by key could meet another tenant's row, which an insert is refused for.
		!keeps && !p.mapping.Archives() && (on == "" && !ownColumns || !slices.ContainsFunc(target.Columns, func(c schema.Column) bool { return p.Table.Column(c.Name) < 0 })):
		m.Statements = []RowStatement{{SQL: p.RemoveRowsSQL(target.Name, commit)}, insert("")}
	case !keeps && on == "":
		m.Statements, m.Duplicates = p.mergeWithoutKey(stage, target, commit, insertFrom)
	default: // update in place, so that the columns which only the target has keep their values
		if !keeps {
			for i := range joins { // not every server's DELETE takes an alias
				joins[i] = t + strings.TrimPrefix(joins[i], "t")
			}
			m.Statements = []RowStatement{keepingValues(fmt.Sprintf("%s AND NOT EXISTS (SELECT 1 FROM %s s WHERE %s)", p.RemoveRowsSQL(target.Name, commit), s, strings.Join(joins, " AND ")))}
		}
		joined := fmt.Sprintf("%s s JOIN %s t ON %s", s, t, on)
		update := statement("UPDATE "+joined+" SET "+strings.Join(assignments, ", "), joined)
		update.OnDuplicate = p.replacement(stage, target, joined)
		m.Statements = append(m.Statements, update, insert(absent()))
	}
	if p.mapping.Deletes == MarkDeletes {
		m.Statements = append(m.Statements, p.markUnmarked(target))
	}
	return m
}

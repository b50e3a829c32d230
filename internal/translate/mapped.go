package translate

import (
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A statement cannot be replayed on a table that is not a plain mirror of the source's. Such a table is altered by the
// difference between its projections before and after the statement.

// MappedChange is a change from one projection to another, and the target table that must follow it.
type MappedChange struct {
	// Before is nil if nothing is known of the table's past.
	Before, After *transform.Projection
	Target        *schema.Table
	Inactive      []string
	// Statement is what caused the change. If it is nil, columns are matched by name.
	Statement *DDL
	// UserDefined is set for a table that a DBA made, whose columns may be narrower than the source's.
	UserDefined bool
}

// AlterPlan is what the target must do to follow a MappedChange.
type AlterPlan struct {
	Statements []string
	Inactive   []string
	// Table is the target table with the columns that the plan adds. Only Extend sets it.
	Table *schema.Table
	// RecopyReason says why the rows must be copied again. It is "" if they need not be.
	RecopyReason string
	// ConvertsKey is set if the statements convert the keys of archived rows. They must then run under StrictSession.
	ConvertsKey bool
}

// StrictSession is for a statement that must fail before it changes a value.
const StrictSession = "sql_mode='" + server.SQLMode + ",STRICT_ALL_TABLES'"

// previousName returns the name that a column of After's final table had in Before's, or "" if the column is new.
func (x MappedChange) previousName(name string) string {
	if x.Before == nil {
		return name
	}
	if plain, old := strings.CutPrefix(name, transform.OldPrefix); old && x.After.Table.Column(name) < 0 && x.After.Table.Column(plain) >= 0 {
		name = transform.ShortenName(transform.OldPrefix + x.previousName(plain))
	} else if at := x.After.Table.Column(name); x.Statement != nil && at >= 0 && at < len(x.After.SourceColumns) {
		source, renamed := x.After.Source.Columns[x.After.SourceColumns[at]].Name, x.Statement.RenamedColumns()
		name = x.Before.TargetColumn(source)
		if renamed[strings.ToLower(source)] != "" || x.Statement.DropsColumn(source) {
			name = ""
		}
		for from, to := range renamed {
			if server.SameName(to, source) {
				name = x.Before.TargetColumn(from)
			}
		}
	}
	if x.Before.Final().Column(name) < 0 {
		return ""
	}
	return name
}

// NotDerivable returns the reason why the source's rows may have got values that no ALTER TABLE on the target can give them. It
// returns "" if there is none.
func (x MappedChange) NotDerivable() string {
	now, _ := ddl.ParseCreate(x.After.Source.Create)
	for at, i := range x.After.SourceColumns {
		c, isNew := x.After.Source.Columns[i], x.previousName(x.After.Table.Columns[at].Name) == ""
		filled, old := defaultText(now.Column(c.Name)), x.Before.Source.Column(c.Name)
		switch {
		case x.After.MaskerOf(i) != nil:
			if !x.masksAlike(at) {
				return "the masked values of column " + c.Name + " are new, or may have changed"
			}
		case c.Generation == schema.Stored && (isNew || old < 0 || x.Before.Source.Columns[old].Expression != c.Expression || x.Statement.ChangesTypes()):
			return "the source computes column " + c.Name
		case !isNew || c.Generation == schema.Virtual:
		case strings.ContainsAny(filled, "(`") && filled[0] != '\'' && !strings.HasPrefix(strings.ToUpper(filled), "CURRENT_TIMESTAMP"):
			return "the default of column " + c.Name + " is an expression"
		case !x.Statement.Adds(c.Name) || slices.ContainsFunc(slices.Collect(maps.Values(x.Statement.RenamedColumns())), func(to string) bool { return server.SameName(to, c.Name) }):
			return "column " + c.Name + " was left out until now"
		}
	}
	return ""
}

// masksAlike reports whether a masked column of After's table has the values that it had in Before's.
func (x MappedChange) masksAlike(at int) bool {
	before := x.Before.Table.Column(x.previousName(x.After.Table.Columns[at].Name))
	if before < 0 {
		return false
	}
	was, now := x.Before.Source.Columns[x.Before.SourceColumns[before]], x.After.Source.Columns[x.After.SourceColumns[at]]
	return x.Before.MaskOf(was.Name) == x.After.MaskOf(now.Name) && ComparesAlike(was, now) && (now.Generation == schema.Written || !x.Statement.ChangesTypes())
}

// ComparesAlike reports whether an ALTER TABLE that gives a column another definition leaves its cells, and their order, as they are.
func ComparesAlike(was, now schema.Column) bool {
	return was.Kind == now.Kind && was.Scale == now.Scale && server.Collation(was.Collation) == server.Collation(now.Collation) && was.Expression == now.Expression &&
		holdsAllValues(now, was) && (now.Nullable || !was.Nullable) && (was.Base != "binary" || was.Type == now.Type) && (was.AutoIncrement || !now.AutoIncrement)
}

// droppedColumns lists the target's columns that Before had and that After has under no name.
func (x MappedChange) droppedColumns() (columns []schema.Column) {
	if x.Before == nil {
		return nil
	}
	origins := map[string]bool{}
	for _, c := range x.After.Final().Columns {
		origins[strings.ToLower(x.previousName(c.Name))] = true
	}
	for _, c := range x.Before.Final().Columns {
		if at := x.Target.Column(c.Name); at >= 0 && !origins[strings.ToLower(c.Name)] {
			columns = append(columns, x.Target.Columns[at])
		}
	}
	return columns
}

// renamesAway reports whether the column that had a name before the change has another one after it.
func (x MappedChange) renamesAway(name string) bool {
	return slices.ContainsFunc(x.After.Final().Columns, func(c schema.Column) bool {
		return !server.SameName(c.Name, name) && server.SameName(x.previousName(c.Name), name)
	})
}

func (x MappedChange) hasIndex(name string) bool {
	return slices.ContainsFunc(x.Target.Indexes, func(i schema.Index) bool { return i.Name == name })
}

func alterSQL(name schema.Name, runs ...[]string) (statements []string) {
	for _, clauses := range runs {
		if len(clauses) > 0 {
			statements = append(statements, "ALTER TABLE "+name.SQL()+" "+strings.Join(clauses, ", "))
		}
	}
	return statements
}

// Alter plans a change for a table that holds one source table's rows and nothing else. A plan with a RecopyReason has no
// statements, since the new copy will have the new definition.
func (tr Translator) Alter(x MappedChange) (AlterPlan, error) {
	definition, err := tr.Translate(x.After.Table)
	if err != nil {
		return AlterPlan{}, err
	}
	was, now, inactive := comparableItems(x.Before.Table), comparableItems(x.After.Table), slices.Clone(x.Inactive)
	var clauses []string
	for _, c := range x.droppedColumns() {
		if tr.Rules.Policy(x.After.Source.Name) != filter.Keep || c.Generation == schema.Virtual {
			clauses = append(clauses, "DROP COLUMN "+server.Ident(c.Name))
		} else {
			clauses = append(clauses, "MODIFY "+inactiveSQL(c, c.Name))
			inactive = append(inactive, c.Name)
		}
	}
	for _, item := range slices.Concat(was, now) {
		if item.Kind > ddl.IndexItem && item.Kind != ddl.OtherItem && (!slices.Contains(was, item) || !slices.Contains(now, item)) {
			return AlterPlan{Inactive: inactive, RecopyReason: "its constraints have changed"}, nil
		}
	}
	for _, item := range was {
		if item.Kind == ddl.IndexItem && !slices.Contains(now, item) && x.hasIndex(item.Name) {
			clauses = append(clauses, "DROP INDEX "+server.Ident(item.Name))
		}
	}
	place, after := " FIRST", tr.Servers.WithTargetColumns(x.After.Table)
	for _, item := range spellCollations(definition.Create, after, x.Target.Collation).Items {
		line := now[slices.IndexFunc(now, func(line ddl.Item) bool { return line.Kind == item.Kind && line.Name == item.Name })]
		switch origin := x.previousName(item.Name); {
		case item.Kind == ddl.IndexItem && !slices.Contains(was, line):
			clauses = append(clauses, "ADD "+item.SQL)
		case item.Kind != ddl.ColumnItem:
			continue
		case slices.ContainsFunc(inactive, func(name string) bool { return server.SameName(name, item.Name) }):
			return AlterPlan{Inactive: inactive, RecopyReason: "a column takes the name of one that is kept"}, nil
		case origin == "":
			clauses = append(clauses, "ADD "+item.SQL+place)
		case origin != item.Name || !slices.Contains(was, line):
			clauses = append(clauses, "CHANGE "+server.Ident(origin)+" "+item.SQL)
		}
		place = " AFTER " + server.Ident(item.Name)
	}
	if tr.Servers.exposes(x.After.Table, x.Target) {
		clauses = append(clauses, tr.Servers.encryptClause())
	}
	if len(clauses) > 0 {
		clauses = append(tr.Servers.rekey(x.Target, x.After.Table), clauses...)
	}
	return AlterPlan{Statements: alterSQL(x.Target.Name, clauses), Inactive: inactive}, nil
}

package route

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A statement cannot be replayed on a table that is not the source's mirror. The
// difference between the projections before and after it is applied in its place.

// Reshaping is a change of a projection, and the table that must follow it.
type Reshaping struct {
	// Was is nil if nothing is known of the table's past.
	Was, Now *Projection
	Target   *schema.Table
	Inactive []string
	// Statement is nil if columns with one name are one column.
	Statement *DDL
	// Tailored is set for a table that a DBA made, whose columns may be narrower than the source's.
	Tailored bool
}

// Reshaped is what a Reshaping takes.
type Reshaped struct {
	Statements []string
	Inactive   []string
	// Table is Extend's target with the columns that it adds.
	Table *schema.Table
	// Why says that the rows must be copied again, unless it is "".
	Why string
}

func (d DDL) drops(column string) bool {
	return slices.ContainsFunc(d.Clauses, func(clause []ddl.Token) bool {
		name := slices.DeleteFunc(slices.Clone(clause), func(t ddl.Token) bool { return t.Is("COLUMN", "IF", "EXISTS", "RESTRICT", "CASCADE") })
		return len(name) == 2 && name[0].Is("DROP") && strings.EqualFold(name[1].Text, column)
	})
}

// MovesRows reports whether an ALTER TABLE may remove rows.
func (d DDL) MovesRows() bool {
	return d.Clause("TRUNCATE", "PARTITION") != nil || d.Clause("DROP", "PARTITION") != nil || d.Tokens[1].Is("IGNORE") || d.Tokens[2].Is("IGNORE")
}

// origin is the column of Was's final table that one of Now's goes on from; "" if it is new.
func (x Reshaping) origin(name string) string {
	if x.Was == nil {
		return name
	}
	if plain, old := strings.CutPrefix(name, oldPrefix); old && x.Now.Table.Column(name) < 0 && x.Now.Table.Column(plain) >= 0 {
		name = Shortened(oldPrefix + x.origin(plain))
	} else if at := x.Now.Table.Column(name); x.Statement != nil && at >= 0 && at < len(x.Now.Picks) {
		source, renamed := x.Now.Source.Columns[x.Now.Picks[at]].Name, x.Statement.RenamedColumns()
		if name = x.Was.Name(source); renamed[strings.ToLower(source)] != "" || x.Statement.drops(source) {
			name = ""
		}
		for from, to := range renamed {
			if strings.EqualFold(to, source) {
				name = x.Was.Name(from)
			}
		}
	}
	if x.Was.Final().Column(name) < 0 {
		return ""
	}
	return name
}

// gone lists the target's columns that Was had and Now does not go on from.
func (x Reshaping) gone() (columns []schema.Column) {
	if x.Was == nil {
		return nil
	}
	origins := map[string]bool{}
	for _, c := range x.Now.Final().Columns {
		origins[strings.ToLower(x.origin(c.Name))] = true
	}
	for _, c := range x.Was.Final().Columns {
		if at := x.Target.Column(c.Name); at >= 0 && !origins[strings.ToLower(c.Name)] {
			columns = append(columns, x.Target.Columns[at])
		}
	}
	return columns
}

func (x Reshaping) hasIndex(name string) bool {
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

// Alter is for a table that holds one source table's rows and nothing else. Where
// it says why, it has no statements: the new copy will have the new definition.
func (r Rules) Alter(x Reshaping) (Reshaped, error) {
	shape, err := r.Shape(x.Now.Table)
	if err != nil {
		return Reshaped{}, err
	}
	was, now, inactive := outline(x.Was.Table), outline(x.Now.Table), slices.Clone(x.Inactive)
	var clauses []string
	for _, c := range x.gone() {
		if r.Policy(x.Now.Source.Name) != Keep || c.Generation == schema.Virtual {
			clauses = append(clauses, "DROP COLUMN "+server.Ident(c.Name))
		} else {
			clauses, inactive = append(clauses, "MODIFY "+InactiveSQL(c, c.Name)), append(inactive, c.Name)
		}
	}
	for _, item := range slices.Concat(was, now) {
		if item.Kind > ddl.IndexItem && item.Kind != ddl.OtherItem && (!slices.Contains(was, item) || !slices.Contains(now, item)) {
			return Reshaped{Inactive: inactive, Why: "its constraints have changed"}, nil
		}
	}
	for _, item := range was {
		if item.Kind == ddl.IndexItem && !slices.Contains(now, item) && x.hasIndex(item.Name) {
			clauses = append(clauses, "DROP INDEX "+server.Ident(item.Name))
		}
	}
	place := " FIRST"
	for _, item := range shape.Items {
		line := now[slices.IndexFunc(now, func(line ddl.Item) bool { return line.Kind == item.Kind && line.Name == item.Name })]
		switch origin := x.origin(item.Name); {
		case item.Kind == ddl.IndexItem && !slices.Contains(was, line):
			clauses = append(clauses, "ADD "+item.SQL)
		case item.Kind != ddl.ColumnItem:
			continue
		case slices.ContainsFunc(inactive, func(name string) bool { return strings.EqualFold(name, item.Name) }):
			return Reshaped{Inactive: inactive, Why: "a column takes the name of one that is kept"}, nil
		case origin == "":
			clauses = append(clauses, "ADD "+item.SQL+place)
		case origin != item.Name || !slices.Contains(was, line):
			clauses = append(clauses, "CHANGE "+server.Ident(origin)+" "+item.SQL)
		}
		place = " AFTER " + server.Ident(item.Name)
	}
	return Reshaped{Statements: alterSQL(x.Target.Name, clauses), Inactive: inactive}, nil
}

// extension is Extend at work.
type extension struct {
	Reshaping
	Reshaped
	rules                Rules
	final, table, theirs ddl.Create
	// first runs before then.
	first, then, differences []string
}

// Extend is for a table that holds more: other shards, a history, or a DBA's
// columns. It adds and widens, and never takes a value away. It fails if the
// table would still not take the rows.
func (r Rules) Extend(x Reshaping) (Reshaped, error) {
	final, err := r.Shape(x.Now.Final())
	if err != nil {
		return Reshaped{}, err
	}
	table, err := r.Shape(x.Now.Table)
	if err != nil {
		return Reshaped{}, err
	}
	e := &extension{Reshaping: x, Reshaped: Reshaped{Inactive: slices.Clone(x.Inactive)}, rules: r, final: final.Create, table: table.Create}
	e.Table = new(*x.Target)
	if e.theirs, _ = ddl.ParseCreate(x.Target.Create); x.Target.Engine != "InnoDB" {
		e.differences = append(e.differences, "its engine is "+x.Target.Engine+", not InnoDB")
	}
	for _, c := range x.Now.Final().Columns {
		e.column(c)
	}
	gone := x.gone()
	for _, c := range x.Target.Columns {
		item := columnItem(e.theirs, c.Name)
		needsValue := !c.Nullable && !c.AutoIncrement && c.Generation == schema.Written && ddl.Find(item.Tokens(), "DEFAULT") < 0
		isGone := slices.ContainsFunc(gone, func(g schema.Column) bool { return g.Name == c.Name })
		switch {
		case x.Now.Final().Column(c.Name) >= 0 || e.moved(c.Name):
		case isGone || x.Now.view.Merge && needsValue:
			if e.Reshaped.Inactive = append(e.Reshaped.Inactive, c.Name); needsValue {
				e.first = append(e.first, "MODIFY "+nullable(item))
			}
		case needsValue:
			e.differences = append(e.differences, "its own column "+c.Name+" has no default")
		}
	}
	e.indexes()
	e.Statements = alterSQL(x.Target.Name, e.first, e.then)
	return e.Reshaped, mismatch(x.Now.Source, x.Target, e.differences)
}

// moved reports whether a column of the target gets another name.
func (e *extension) moved(name string) bool {
	return slices.ContainsFunc(e.first, func(clause string) bool { return strings.HasPrefix(clause, "CHANGE "+server.Ident(name)+" ") })
}

func nullable(item ddl.Item) string {
	tokens := item.Tokens()
	if at := ddl.Find(tokens, "NOT", "NULL"); at >= 0 {
		return ddl.Rewrite(item.SQL, []ddl.Edit{ddl.Span(tokens[at:at+1], "")})
	}
	return item.SQL
}

// add gives the rows that are there the value that the source's got, and then lets later ones go without.
func (e *extension) add(c schema.Column) {
	item := columnItem(e.final, c.Name)
	filled := cmp.Or(columnItem(e.table, c.Name), item)
	if plain, old := strings.CutPrefix(c.Name, oldPrefix); old && e.Now.Table.Column(plain) >= 0 && e.Was != nil && e.origin(plain) != "" {
		e.Why = "its key has changed"
	} else if source := columnItem(e.table, plain); old && source.Name != "" {
		filled.SQL = server.Ident(c.Name) + strings.TrimPrefix(source.SQL, server.Ident(plain))
	}
	if e.Now.view.Merge && ddl.Find(item.Tokens(), "DEFAULT") < 0 && e.Now.Table.Column(c.Name) < len(e.Now.Picks) {
		item.SQL = nullable(item)
	}
	create, _ := ddl.ParseCreate(e.Table.Create)
	create.Items, c.Nullable = append(create.Items, item), ddl.Find(item.Tokens(), "NOT", "NULL") < 0
	e.Table.Columns, e.Table.Create = append(slices.Clip(e.Table.Columns), e.rules.Mapped(c)), create.SQL(e.Table.Name.SQL())
	if e.first = append(e.first, "ADD "+filled.SQL); filled.SQL != item.SQL && defaultText(filled) != "NULL" {
		e.then = append(e.then, "MODIFY "+item.SQL)
	}
}

func defaultText(item ddl.Item) string {
	tokens := item.Tokens()
	if value := defaultOf(tokens); len(value) > 1 {
		return item.SQL[value[1].Start:value[len(value)-1].End]
	}
	if ddl.Find(tokens, "NOT", "NULL") >= 0 {
		return ""
	}
	return "NULL"
}

// setAside frees a column's name and keeps its values.
func (e *extension) setAside(theirs schema.Column) {
	aside := Aside(theirs.Name, "inactive", func(name string) bool { return e.Target.Column(name) >= 0 || e.Now.Final().Column(name) >= 0 })
	e.first, e.Reshaped.Inactive = append(e.first, "CHANGE "+server.Ident(theirs.Name)+" "+InactiveSQL(theirs, aside)), append(e.Reshaped.Inactive, aside)
}

func (e *extension) column(c schema.Column) {
	origin, alone := e.origin(c.Name), !e.Now.view.Merge
	at := e.Target.Column(c.Name)
	if origin != "" && !strings.EqualFold(origin, c.Name) {
		if alone && at < 0 {
			at = e.Target.Column(origin)
		} else {
			e.Why = "column " + c.Name + " had another name"
		}
	}
	returns := slices.Contains(e.Reshaped.Inactive, c.Name)
	e.Reshaped.Inactive = slices.DeleteFunc(e.Reshaped.Inactive, func(name string) bool { return name == c.Name })
	if at < 0 {
		e.add(c)
		return
	}
	theirs, ours, item := e.Target.Columns[at], e.rules.Mapped(c), columnItem(e.final, c.Name)
	changed := false
	if origin != "" && e.Was != nil {
		was := e.rules.Mapped(e.Was.Final().Columns[e.Was.Final().Column(origin)])
		if changed = describe(was) != describe(ours); !holds(ours, was) || was.Nullable && !ours.Nullable {
			e.Why = "the values of column " + c.Name + " may have changed"
		}
	}
	fits := holds(theirs, ours) || e.Tailored && !changed && warnsOfLoss(theirs, ours)
	takesNull := theirs.Nullable || !ours.Nullable || e.Tailored && !changed && theirs.Kind != schema.Timestamp && !theirs.AutoIncrement
	switch filled := defaultText(cmp.Or(columnItem(e.table, c.Name), item)); {
	case e.Now.Log != nil && alone && e.Was != nil && (origin == "" && returns || !fits && !holds(ours, theirs)):
		e.setAside(theirs)
		e.add(c)
	case theirs.Generation != ours.Generation && (theirs.Generation != schema.Written || ours.Generation == schema.Virtual),
		(!fits || !takesNull) && (!changed || !fits && !holds(ours, theirs)):
		e.differences = append(e.differences, fmt.Sprintf("column %s is %s, not %s", c.Name, describe(theirs), describe(ours)))
	case !fits && theirs.Nullable:
		e.first = append(e.first, "CHANGE "+server.Ident(theirs.Name)+" "+nullable(item))
	case !fits:
		e.first = append(e.first, "CHANGE "+server.Ident(theirs.Name)+" "+item.SQL)
	case !takesNull || !strings.EqualFold(theirs.Name, c.Name):
		kept := columnItem(e.theirs, theirs.Name)
		if kept.SQL = server.Ident(c.Name) + strings.TrimPrefix(kept.SQL, server.Ident(theirs.Name)); !takesNull {
			kept.SQL = nullable(kept)
		}
		e.first = append(e.first, "CHANGE "+server.Ident(theirs.Name)+" "+kept.SQL)
	case origin == "" && (returns || alone || filled == "" || filled != defaultText(columnItem(e.theirs, c.Name)) || strings.ContainsAny(filled, "(_")):
		e.Why = "column " + c.Name + " was on the target before, with other values" // another shard's default need not be this one's
	}
}

func (e *extension) indexes() {
	final := e.Now.Final()
	// Of the columns as they are named afterwards.
	has := func(t *schema.Table, index schema.Index, in *schema.Table) bool {
		wanted := strings.Split(strings.Trim(uniqueKeys(t, index)[0], "()"), ", ")
		return slices.ContainsFunc(uniqueKeys(in, in.Indexes...), func(key string) bool {
			parts := strings.Split(strings.Trim(key, "()"), ", ")
			return len(parts) == len(wanted) && !slices.ContainsFunc(wanted, func(part string) bool {
				return !slices.Contains(parts, part) && (in != e.Target || !slices.Contains(parts, strings.ToLower(e.origin(part))))
			})
		})
	}
	if e.Was != nil {
		for _, index := range e.Was.Final().Indexes {
			renamed := slices.ContainsFunc(index.Parts, func(p schema.Part) bool { return p.Column >= 0 && e.moved(e.Was.Final().Columns[p.Column].Name) })
			if index.Unique && !renamed && e.hasIndex(index.Name) && !has(e.Was.Final(), index, final) && has(e.Was.Final(), index, e.Target) {
				e.first = append(e.first, "DROP INDEX "+server.Ident(index.Name))
			}
		}
		for _, item := range e.final.Items {
			isNew := !slices.ContainsFunc(e.Was.Final().Indexes, func(i schema.Index) bool { return i.Name == item.Name })
			if item.Kind == ddl.IndexItem && isNew && !e.hasIndex(item.Name) && item.Name != final.Key.Name {
				e.first = append(e.first, "ADD "+item.SQL)
			}
		}
	}
	if !final.Keyed() || has(final, final.Key, e.Target) {
		return
	}
	key := final.Key
	if key.Name = "PRIMARY"; e.hasIndex(key.Name) && !slices.Contains(e.first, "DROP INDEX `PRIMARY`") {
		name := "ux_" + e.Target.Name.Table
		for _, part := range key.Parts {
			name += "_" + final.Columns[part.Column].Name
		}
		key.Name = Shortened(name)
	}
	e.first = append(e.first, "ADD "+indexSQL(final, key))
}

// Takes fails unless a table that holds more can take a projection's rows as it is.
func (r Rules) Takes(p *Projection, target *schema.Table, tailored bool) error {
	needed, err := r.Extend(Reshaping{Now: p, Target: target, Tailored: tailored})
	if err != nil || len(needed.Statements) == 0 {
		return err
	}
	return mismatch(p.Source, target, []string{"it needs " + needed.Statements[0]})
}

// Agree fails unless two shards have one type for each column that both have.
func Agree(a, b *Projection, target schema.Name) error {
	var differences []string
	for _, c := range a.Table.Columns {
		if at := b.Table.Column(c.Name); at >= 0 && typeOf(c) != typeOf(b.Table.Columns[at]) {
			differences = append(differences, fmt.Sprintf("column %s is %s in the one and %s in the other", c.Name, typeOf(c), typeOf(b.Table.Columns[at])))
		}
	}
	if len(differences) == 0 {
		return nil
	}
	return fault.New(fault.TargetMismatch, fmt.Sprintf("%s and %s, shards of %s, disagree: %s", a.Source.Name, b.Source.Name, target, strings.Join(differences, "; ")),
		"alter the shards to agree, or leave that column out")
}

// Made is the definition that a shape will have on the target.
func (r Rules) Made(t *schema.Table, shape Shape, name schema.Name) *schema.Table {
	made := r.MappedTable(t)
	made.Name, made.Engine, made.Create = name, "InnoDB", shape.SQL(name.SQL())
	return made
}

// Adds fails unless the table's policy admits the columns that a DBA's table lacks.
func (r Rules) Adds(p *Projection, target *schema.Table) error {
	var refused []string
	policy := r.Policy(p.Source.Name)
	for _, c := range p.Final().Columns {
		if target.Column(c.Name) < 0 && (policy == Strict || policy == NullableAdd && !c.Nullable) {
			refused = append(refused, fmt.Sprintf("it lacks column %s, which schema_changes: %s does not add", c.Name, policy))
		}
	}
	return mismatch(p.Source, target, refused)
}

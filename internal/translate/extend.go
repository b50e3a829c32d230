package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// extension is the state of one call of Extend.
type extension struct {
	MappedChange
	AlterPlan
	servers              Servers
	final, table, theirs ddl.Create
	// The clauses in first make one ALTER TABLE, and those in then a second one. Differences are what neither can fix.
	first, then, differences []string
	// names maps the target's columns to their new names. Fills are the assignments that give this shard's rows their values.
	names map[string]string
	fills []string
}

// Extend plans a change for a table that holds more than the source's rows: other shards, a history, or a DBA's columns. It
// adds and widens columns, and never removes a value. It fails if the table would still not accept the rows.
func (tr Translator) Extend(x MappedChange) (AlterPlan, error) {
	final, err := tr.Translate(x.After.Final())
	if err != nil {
		return AlterPlan{}, err
	}
	table, err := tr.Translate(x.After.Table)
	if err != nil {
		return AlterPlan{}, err
	}
	e := &extension{MappedChange: x, AlterPlan: AlterPlan{Inactive: slices.Clone(x.Inactive)}, servers: tr.Servers, names: map[string]string{}}
	e.final = spellCollations(final.Create, tr.Servers.WithTargetColumns(x.After.Final()), x.Target.Collation)
	e.table = spellCollations(table.Create, tr.Servers.WithTargetColumns(x.After.Table), x.Target.Collation)
	e.Table = new(*x.Target)
	e.theirs, _ = ddl.ParseCreate(x.Target.Create)
	e.differences = tr.Servers.unwritable(x.Target)
	if x.Target.Engine != "InnoDB" {
		e.differences = append(e.differences, "its engine is "+x.Target.Engine+", not InnoDB")
	}
	if err := e.checkArchiveKey(); err != nil {
		return AlterPlan{}, err
	}
	for _, c := range x.After.Final().Columns {
		e.column(c)
	}
	gone := x.droppedColumns()
	for _, c := range x.Target.Columns {
		item := e.theirs.Column(c.Name)
		needsValue := needsValue(c, item)
		isGone := slices.ContainsFunc(gone, func(g schema.Column) bool { return g.Name == c.Name })
		switch {
		case x.After.Final().Column(c.Name) >= 0 || e.names[strings.ToLower(c.Name)] != "":
		case isGone || x.After.IsShard() && needsValue:
			if !slices.Contains(e.AlterPlan.Inactive, c.Name) {
				e.AlterPlan.Inactive = append(e.AlterPlan.Inactive, c.Name)
			}
			if needsValue {
				e.first = append(e.first, "MODIFY "+item.NullableSQL())
			}
		case needsValue:
			e.differences = append(e.differences, "its own column "+c.Name+" has no default")
		}
	}
	e.indexes()
	e.keepAddedKey()
	if err := e.encrypt(); err != nil {
		return AlterPlan{}, err
	}
	e.Statements = alterSQL(x.Target.Name, e.first, e.then)
	if len(e.fills) > 0 {
		for _, c := range x.Target.Columns {
			if name := server.Ident(cmp.Or(e.names[strings.ToLower(c.Name)], c.Name)); ddl.Find(e.theirs.Column(c.Name).Tokens(), "ON", "UPDATE") >= 0 {
				e.fills = slices.Insert(e.fills, 0, name+"="+name) // otherwise ON UPDATE would change it
			}
		}
		e.Statements = append(e.Statements, "UPDATE "+x.Target.Name.SQL()+" SET "+strings.Join(e.fills, ", ")+" WHERE "+x.After.PresentRowsCondition(""))
	}
	if x.After.ArchiveTable != nil {
		return e.AlterPlan, mismatchWith(x.After.Source, x.Target, append(e.differences, e.uniqueAmongArchived()...), "alter it to match; or "+beginNewArchive)
	}
	return e.AlterPlan, keptMismatch(x.After.Source, x.Target, e.differences)
}

// needsValue reports whether a row cannot be inserted without a value for this column.
func needsValue(c schema.Column, item ddl.Item) bool {
	return !c.Nullable && !c.AutoIncrement && c.Generation == schema.Written && ddl.Find(item.Tokens(), "DEFAULT") < 0
}

// OwnColumns names the columns that a DBA may have added to a target's table. Those are the ones that the source lacks, and that
// need no value when a row is inserted.
func OwnColumns(p *transform.Projection, target *schema.Table) []string {
	create, _ := ddl.ParseCreate(target.Create)
	var names []string
	for _, c := range target.Columns {
		if p.Final().Column(c.Name) < 0 && p.Source.Column(c.Name) < 0 && !needsValue(c, create.Column(c.Name)) {
			names = append(names, c.Name)
		}
	}
	return names
}

// keepAddedKey sees to it that the table has the key that the target demands, after clauses that may drop or add a key.
func (e *extension) keepAddedKey() {
	if len(e.first) == 0 || e.Target.AddedKey == nil && !hasPrimaryKey(e.Target) {
		return
	}
	after := *e.After.Final()
	after.Indexes, after.Create = e.Table.Indexes, e.Table.Create
	e.first = append(e.servers.rekey(e.Target, &after), e.first...)
}

// encrypt encrypts the table if the source's is encrypted. It never decrypts one, since other rows may need it.
func (e *extension) encrypt() error {
	if !e.servers.exposes(e.After.Source, e.Target) {
		return nil
	}
	e.first = append(e.first, e.servers.encryptClause())
	e.Table.Create = ddl.WithEncryption(e.Table.Create, ddl.Encrypted, e.servers.Target.MariaDB)
	return e.servers.checkCanEncrypt(e.After.Source)
}

func (e *extension) change(from, to, definition string) {
	e.first, e.names[strings.ToLower(from)] = append(e.first, "CHANGE "+server.Ident(from)+" "+definition), strings.ToLower(to)
}

// add adds a column in up to two steps. The first gives the existing rows the value that the source's rows got. The second
// relaxes the definition, so that later rows need no value.
func (e *extension) add(c schema.Column) {
	item := e.final.Column(c.Name)
	filled := cmp.Or(e.table.Column(c.Name), item)
	if plain, old := strings.CutPrefix(c.Name, transform.OldPrefix); old && e.After.Table.Column(plain) >= 0 && e.Before != nil && e.previousName(plain) != "" {
		e.RecopyReason = "its key has changed"
	} else if source := e.table.Column(plain); old && source.Name != "" {
		filled.SQL = server.Ident(c.Name) + strings.TrimPrefix(source.SQL, server.Ident(plain))
	}
	if e.After.IsShard() && ddl.Find(item.Tokens(), "DEFAULT") < 0 && e.After.Table.Column(c.Name) < len(e.After.SourceColumns) &&
		!slices.ContainsFunc(e.After.Table.Key.Parts, func(p schema.Part) bool { return e.After.Table.Columns[p.Column].Name == c.Name }) {
		item.SQL = item.NullableSQL()
	}
	create, _ := ddl.ParseCreate(e.Table.Create)
	create.Items = append(create.Items, item)
	c.Nullable = ddl.Find(item.Tokens(), "NOT", "NULL") < 0
	e.Table.Columns, e.Table.Create = append(slices.Clip(e.Table.Columns), e.servers.TargetColumn(c)), create.SQL(e.Table.Name.SQL())
	e.first = append(e.first, "ADD "+filled.SQL)
	if filled.SQL != item.SQL && defaultText(filled) != "NULL" {
		e.then = append(e.then, "MODIFY "+item.SQL)
	}
}

func defaultText(item ddl.Item) string {
	tokens := item.Tokens()
	if value := ddl.DefaultClause(tokens); len(value) > 1 {
		return item.SQL[value[1].Start:value[len(value)-1].End]
	}
	if ddl.Find(tokens, "NOT", "NULL") >= 0 {
		return ""
	}
	return "NULL"
}

// renameInactive frees a column's name and keeps its values.
func (e *extension) renameInactive(theirs schema.Column) {
	inactive := transform.FreeName(theirs.Name, "inactive", func(name string) bool { return e.Target.Column(name) >= 0 || e.After.Final().Column(name) >= 0 })
	e.change(theirs.Name, inactive, inactiveSQL(theirs, inactive))
	e.AlterPlan.Inactive = append(e.AlterPlan.Inactive, inactive)
}

func (e *extension) column(c schema.Column) {
	origin, at := e.previousName(c.Name), e.Target.Column(c.Name)
	isNamed := func(name string) bool { return server.SameName(name, c.Name) }
	renamed, keepsHistory := origin != "" && !isNamed(origin), e.After.Final() != e.After.Table && !e.After.IsShard() && e.Before != nil
	if (origin == "" || renamed) && keepsHistory && e.renamesAway(c.Name) { // The same statement frees the name.
		at = -1
	}
	// The name is reused if the target's column holds the values of an earlier source column that had this name.
	reused := at >= 0 && (origin == "" || renamed) && (slices.ContainsFunc(e.AlterPlan.Inactive, isNamed) ||
		slices.ContainsFunc(e.droppedColumns(), func(old schema.Column) bool { return isNamed(old.Name) }))
	e.AlterPlan.Inactive = slices.DeleteFunc(e.AlterPlan.Inactive, isNamed)
	if reused && keepsHistory {
		e.renameInactive(e.Target.Columns[at])
		at = -1
	}
	if renamed && !e.After.IsShard() && at < 0 {
		at = e.Target.Column(origin)
	} else if renamed {
		e.RecopyReason = "column " + c.Name + " had another name"
	}
	if at < 0 {
		e.add(c)
		return
	}
	theirs, ours, changed := e.Target.Columns[at], e.servers.TargetColumn(c), false
	if origin == "" {
		e.adopt(c, theirs, reused)
	} else if e.Before != nil {
		was := e.servers.TargetColumn(e.Before.Final().Columns[e.Before.Final().Column(origin)])
		changed = describe(was) != describe(ours)
		if !holdsAllValues(ours, was) || e.replacesNulls(origin, c.Name) {
			e.RecopyReason = "the values of column " + c.Name + " may have changed"
		}
	}
	switch {
	case !keepsHistory || holdsAllValues(theirs, ours) || holdsAllValues(ours, theirs):
		e.reconcileColumn(theirs, ours, changed)
	case slices.Contains(archiveKey(e.After), c.Name): // An integer's sign has changed, or a text's character set.
		e.ConvertsKey = true
		e.change(theirs.Name, c.Name, e.final.Column(c.Name).SQL)
	default:
		e.renameInactive(theirs)
		e.add(c)
	}
}

// replacesNulls reports whether the source may have replaced a column's NULLs with values. It looks at Table and not at Final,
// because in a history every column is nullable.
func (e *extension) replacesNulls(origin, name string) bool {
	was, now := e.Before.Table.Column(origin), e.After.Table.Column(name)
	if e.Statement == nil || was < 0 || now < 0 || !e.Before.Table.Columns[was].Nullable || e.After.Table.Columns[now].Nullable {
		return false
	}
	return !e.Statement.refusesNulls(e.After.Table.Columns[now], e.After.Source.Engine)
}

// adopt handles a new source column whose name the target already has.
func (e *extension) adopt(c, theirs schema.Column, reused bool) {
	alike := c.Kind == theirs.Kind // a FLOAT's default is a different number in a DOUBLE
	switch filled := defaultText(e.table.Column(c.Name)); {
	case e.Statement == nil: // the rows are about to be copied anyway
	case e.After.IsShard() && e.After.AppendTable == nil && alike && filled != "" && (filled[0] == '\'' || !strings.ContainsAny(filled, "(_")):
		e.fills = append(e.fills, server.Ident(c.Name)+"="+filled)
	case e.UserDefined && e.After.AppendTable == nil && !reused:
		e.differences = append(e.differences, "its own column "+c.Name+" would be overwritten by the source's new one")
	default:
		e.RecopyReason = "column " + c.Name + " was on the target before, with other values"
	}
}

// reconcileColumn alters a target column (theirs) so that it has the name and accepts the values of the source's (ours). It
// widens a column only if the source has changed it.
func (e *extension) reconcileColumn(theirs, ours schema.Column, changed bool) {
	lenient := e.UserDefined && !changed
	fits := holdsAllValues(theirs, ours) || lenient && warnsOfLoss(theirs, ours)
	takesNull := theirs.Nullable || !ours.Nullable || lenient && theirs.Kind != schema.Timestamp && !theirs.AutoIncrement
	if theirs.Generation != ours.Generation && (theirs.Generation != schema.Written || ours.Generation == schema.Virtual) ||
		!changed && (!fits || !takesNull) || !fits && !holdsAllValues(ours, theirs) {
		e.differences = append(e.differences, fmt.Sprintf("column %s is %s, not %s", ours.Name, describe(theirs), describe(ours)))
		return
	}
	item := e.final.Column(ours.Name)
	if fits {
		item = e.theirs.Column(theirs.Name)
		item.SQL = server.Ident(ours.Name) + strings.TrimPrefix(item.SQL, server.Ident(theirs.Name))
	}
	if theirs.Nullable || !takesNull {
		item.SQL = item.NullableSQL()
	}
	if !fits || !takesNull || !server.SameName(theirs.Name, ours.Name) {
		e.change(theirs.Name, ours.Name, item.SQL)
	}
}

// keyOf describes a unique index by its parts after the renames, whatever their order. It returns "" for any other index.
func keyOf(t *schema.Table, index schema.Index, renames map[string]string) string {
	var parts []string
	for _, p := range index.Parts {
		if !index.Unique || p.Column < 0 {
			return ""
		}
		name := strings.ToLower(t.Columns[p.Column].Name)
		parts = append(parts, fmt.Sprint(server.Ident(cmp.Or(renames[name], name)), p.Prefix))
	}
	slices.Sort(parts)
	return strings.Join(parts, ",")
}

func hasKey(t *schema.Table, key string, renames map[string]string) bool {
	return key != "" && slices.ContainsFunc(t.Indexes, func(index schema.Index) bool { return keyOf(t, index, renames) == key })
}

func (e *extension) indexes() {
	final := e.After.Final()
	e.Table.Indexes = slices.Clone(e.Table.Indexes)
	named := func(name string) bool {
		return slices.ContainsFunc(e.Table.Indexes, func(i schema.Index) bool { return i.Name == name })
	}
	if e.Before != nil {
		e.Table.Indexes = slices.DeleteFunc(e.Table.Indexes, func(index schema.Index) bool {
			key := keyOf(e.Table, index, e.names)
			outdated := hasKey(e.Before.Final(), key, e.names) && !hasKey(final, key, nil)
			if outdated {
				e.first = append(e.first, "DROP INDEX "+server.Ident(index.Name))
			}
			return outdated
		})
		for _, index := range final.Indexes {
			isNew := !slices.ContainsFunc(e.Before.Final().Indexes, func(i schema.Index) bool { return i.Name == index.Name })
			if isNew && !named(index.Name) && index.Name != final.Key.Name && !transform.IsFunctional(index) {
				index.Unique = false // the source enforces uniqueness, and another shard may not have it
				e.addIndex(index)
			}
		}
	}
	if !final.Keyed() || hasKey(e.Table, keyOf(final, final.Key, nil), e.names) {
		return
	}
	key := final.Key
	key.Name = "PRIMARY"
	if named(key.Name) {
		name := "ux_" + e.Target.Name.Table
		for _, part := range key.Parts {
			name += "_" + final.Columns[part.Column].Name
		}
		key.Name = transform.ShortenName(name)
	}
	e.addIndex(key)
}

func (e *extension) addIndex(index schema.Index) {
	final := e.After.Final()
	e.first = append(e.first, "ADD "+transform.IndexSQL(final, index))
	index.Parts = slices.Clone(index.Parts)
	for i, part := range index.Parts {
		index.Parts[i].Column = e.Table.Column(final.Columns[part.Column].Name)
	}
	e.Table.Indexes = append(e.Table.Indexes, index)
}

// CheckAcceptsRows fails unless a table of the kind that Extend is for accepts a projection's rows without being altered.
func (tr Translator) CheckAcceptsRows(p *transform.Projection, target *schema.Table, userDefined bool) error {
	needed, err := tr.Extend(MappedChange{After: p, Target: target, UserDefined: userDefined})
	if err != nil || len(needed.Statements) == 0 {
		return err
	}
	return keptMismatch(p.Source, target, []string{"it needs " + needed.Statements[0]})
}

// CheckShardTypes fails unless each column that two shards share has the same type in both.
func CheckShardTypes(a, b *transform.Projection, target schema.Name) error {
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

// TargetTable returns the table that the target will have once a Definition has been created under this name.
func (sv Servers) TargetTable(t *schema.Table, definition Definition, name schema.Name) *schema.Table {
	made := sv.WithTargetColumns(t)
	made.Name, made.Engine, made.Create, made.AddedKey = name, "InnoDB", definition.Create.SQL(name.SQL()), definition.addedKey
	return made
}

// CheckMissingColumns fails if a table that a DBA made lacks columns which its policy does not allow to be added.
func (tr Translator) CheckMissingColumns(p *transform.Projection, target *schema.Table) error {
	var refused []string
	policy := tr.Rules.Policy(p.Source.Name)
	for _, c := range p.Final().Columns {
		if target.Column(c.Name) < 0 && (policy == filter.Strict || policy == filter.NullableAdd && !c.Nullable) {
			refused = append(refused, fmt.Sprintf("it lacks column %s, which schema_changes: %s does not add", c.Name, policy))
		}
	}
	return keptMismatch(p.Source, target, refused)
}

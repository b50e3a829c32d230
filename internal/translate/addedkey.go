package translate

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A target that demands a primary key gets one added to each table that lacks it. The key repeats the table's unique key if
// there is one, and is otherwise on an invisible AUTO_INCREMENT column. Either way it refuses no row that the source has.
// Definitions are read from the target without it, so only this file and schema.Table.WithoutAddedKey know of it.

// generatedKeyColumn is the column of the key that MySQL adds under sql_generate_invisible_primary_key.
const generatedKeyColumn = "my_row_id"

var rowID = server.Ident(schema.RowIDColumn)

// The row id of a scratch table needs no counter, and so can stand beside a column that has one.
const countedRowID, uncountedRowID = "AUTO_INCREMENT", "DEFAULT 0"

func hasPrimaryKey(t *schema.Table) bool { return hasIndexNamed(t, "PRIMARY") }

// clustered reports whether InnoDB has a key by which to order a table's rows.
func clustered(t *schema.Table) bool {
	return hasPrimaryKey(t) || t.Keyed() && !slices.ContainsFunc(t.Key.Parts, func(p schema.Part) bool { return p.Prefix > 0 })
}

// lacksKey reports whether a table falls short of what the target demands.
func (sv Servers) lacksKey(t *schema.Table) bool {
	return sv.Demands.Keys == PrimaryKey && !hasPrimaryKey(t) || sv.Demands.Keys == UniqueKey && !clustered(t)
}

// keyToAdd returns the parts of the primary key that a table needs on the target. It returns nil if it needs none, or can have none.
func (sv Servers) keyToAdd(t *schema.Table) []string {
	switch {
	case !sv.lacksKey(t):
		return nil
	case t.Keyed():
		return keyParts(t)
	case sv.whyNoRowID(t) != "":
		return nil
	}
	return rowIDParts(t)
}

func keyParts(t *schema.Table) (parts []string) {
	for _, p := range t.Key.Parts {
		parts = append(parts, schema.KeyPartSQL(t.Columns[p.Column].Name, p.Prefix))
	}
	return parts
}

// rowIDParts follows the row id with the columns that choose a row's partition, since every unique key must have those.
func rowIDParts(t *schema.Table) []string {
	parts := []string{rowID}
	for _, c := range partitionColumns(t) {
		parts = append(parts, server.Ident(c.Name))
	}
	return parts
}

func partitionColumns(t *schema.Table) (columns []schema.Column) {
	tokens := ddl.Tokens(partitioning(t), ddl.Dialect{MariaDB: true})
	if list := ddl.Find(tokens, "(", "PARTITION"); list >= 0 {
		tokens = tokens[:list]
	}
	depth := 0
	for i, token := range tokens {
		switch at := t.Column(token.Text); {
		case token.Is("("):
			depth++
		case token.Is(")"):
			depth--
		case depth == 0 || at < 0 || !token.IsName() || i+1 < len(tokens) && tokens[i+1].Is("("):
		case !slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Name == t.Columns[at].Name }):
			columns = append(columns, t.Columns[at])
		}
	}
	return columns
}

// whyNoRowID says why a table cannot get a key on an invisible column, or returns "".
func (sv Servers) whyNoRowID(t *schema.Table) string {
	if !sv.HasInvisibleColumns() {
		return sv.Target.String() + " has no invisible columns with which to add one"
	}
	for _, c := range partitionColumns(t) {
		if c.Nullable || c.Generation == schema.Virtual {
			return "none can be added, since it is partitioned by the nullable or virtual column " + c.Name
		}
	}
	return ""
}

// HasInvisibleColumns reports whether the target has them.
func (sv Servers) HasInvisibleColumns() bool { return sv.Target.MariaDB || sv.Target.MySQL(80023) }

// keyItems defines an added key, and its column if it has one. The key may be nil.
func keyItems(parts []string, counter string) (items []ddl.Item) {
	if parts == nil {
		return nil
	}
	if parts[0] == rowID {
		items = append(items, ddl.Item{Kind: ddl.ColumnItem, Name: schema.RowIDColumn, SQL: rowID + " bigint unsigned NOT NULL " + counter + " INVISIBLE"})
	}
	return append(items, ddl.Item{Kind: ddl.IndexItem, Name: "PRIMARY",
		SQL: "PRIMARY KEY (" + strings.Join(parts, ",") + ") COMMENT " + server.String(schema.AddedKeyComment)})
}

// replaceKey returns the clauses of an ALTER TABLE that replace one added key with another. Either may be nil.
func replaceKey(old, next []string, counter string) (clauses []string) {
	if old != nil {
		clauses = append(clauses, "DROP PRIMARY KEY")
	}
	if slices.Contains(old, rowID) {
		clauses = append(clauses, "DROP COLUMN "+rowID)
	}
	for _, item := range keyItems(next, counter) {
		clauses = append(clauses, "ADD "+item.SQL)
	}
	return clauses
}

// rekey returns the clauses that keep a target table's added key in step as the table becomes after. A key that still holds
// is kept, since replacing it rebuilds the table.
func (sv Servers) rekey(existing, after *schema.Table) []string {
	old := existing.AddedKey
	if old != nil && !hasPrimaryKey(after) && (slices.Equal(old, rowIDParts(after)) || slices.Equal(old, keyParts(after))) {
		return nil
	}
	return replaceKey(old, sv.keyToAdd(after), countedRowID)
}

// withClauses puts clauses first in an ALTER TABLE of this table.
func withClauses(sql string, on schema.Name, clauses []string) string {
	if len(clauses) == 0 {
		return sql
	}
	return strings.Replace(sql, on.SQL(), on.SQL()+" "+strings.Join(clauses, ", ")+",", 1)
}

// KeyVariants returns the forms in which to try a statement, which SQL has written for the scratch table, until the target takes one.
// Whether the table has a primary key afterwards is not known yet, so one form leaves it with no added key, and the next gives it one.
func (d DDL) KeyVariants(sql string, scratch schema.Name, before *schema.Table) []string {
	if d.Servers.Demands.Keys == NoKey || !d.TakesClauses() {
		return []string{sql}
	}
	old := d.Servers.keyToAdd(before)
	return []string{withClauses(sql, scratch, replaceKey(old, nil, "")), withClauses(sql, scratch, replaceKey(old, rowIDParts(before), uncountedRowID))}
}

// WithKey completes a statement that SQL has written for a target table, so that the table has the key that the target demands
// before and after it. It returns why not, if that cannot be done.
func (d DDL) WithKey(sql string, existing, after *schema.Table) (_, obstacle string) {
	clauses := d.Servers.rekey(existing, after)
	if len(clauses) > 0 && !d.TakesClauses() || d.Servers.lacksKey(after) && d.Servers.keyToAdd(after) == nil {
		return "", "the target demands a primary key"
	}
	return withClauses(sql, existing.Name, clauses), ""
}

// keepsCounter reports whether a column is AUTO_INCREMENT on the target too. It need not be, since every row brings its own value.
//   - MyISAM counts a column that is not the first of any index separately for each key prefix, and InnoDB refuses it.
//   - An INSERT cannot store NULL in such a column, though an UPDATE can.
//   - A table has one counter, and an added key may need it.
func (sv Servers) keepsCounter(t *schema.Table, column int) bool {
	c := t.Columns[column]
	return c.AutoIncrement && !c.Nullable && !slices.Contains(sv.keyToAdd(t), rowID) &&
		slices.ContainsFunc(t.Indexes, func(i schema.Index) bool { return len(i.Parts) > 0 && i.Parts[0].Column == column })
}

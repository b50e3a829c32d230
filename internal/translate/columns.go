package translate

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// DefinedColumns is the NameSet of the columns that the statement creates, adds or redefines.
func (d DDL) DefinedColumns() []string {
	var names []string
	for _, tokens := range d.ColumnDefinitions() {
		names = append(names, tokens[0].Text)
	}
	return transform.NameSet(names)
}

// WithoutDefaults returns the statement's text without the defaults and comments of withheld columns. A default reveals data,
// because it is the value of every row that existed before the column did. The text would expose it, because it runs on a
// scratch table of the target and is stored there. The constants in their check constraints go too, and so does the partitioning.
// Before is the table that the statement alters, or nil.
func (d DDL) WithoutDefaults(withheld func(column string) bool, before *schema.Table) string {
	defined := d.DefinedColumns()
	edits := slices.Concat(d.withoutPartitioning(), d.withoutCheckedValues(func(name string) bool {
		return (slices.Contains(defined, strings.ToLower(name)) || before != nil && before.Column(name) >= 0) && withheld(name)
	}))
	for _, tokens := range d.ColumnDefinitions() {
		if !withheld(tokens[0].Text) {
			continue
		}
		if value := ddl.RevealingDefault(tokens[1:]); value != nil && tokens[1].Is("TIMESTAMP") {
			edits = append(edits, ddl.Span(value, "DEFAULT '2001-01-01 12:00:00'")) // with no default, the server could give it one that the target refuses
		} else if value != nil {
			edits = append(edits, ddl.Span(value, ""))
		}
		if at := 1 + ddl.Find(tokens[1:], "COMMENT"); at > 1 && at+1 < len(tokens) && tokens[at+1].Kind == ddl.String {
			edits = append(edits, ddl.Span(tokens[at:at+2], ""))
		}
	}
	for _, clause := range d.Clauses {
		if at := ddl.Find(clause, "SET", "DEFAULT"); at >= 2 && clause[0].Is("ALTER") && withheld(clause[at-1].Text) {
			edits = append(edits, ddl.Span(clause[at:], "DROP DEFAULT"))
		}
	}
	return ddl.Rewrite(d.Text, edits)
}

// withoutCheckedValues replaces each check constraint that has a withheld column and a constant. The new one still names that
// column, so that no destination gets it.
func (d DDL) withoutCheckedValues(isWithheldColumn func(name string) bool) (edits []ddl.Edit) {
	isConstant := func(t ddl.Token) bool {
		return t.Kind == ddl.String || t.Kind == ddl.Word && t.Text[0] >= '0' && t.Text[0] <= '9'
	}
	for at, token := range d.Tokens {
		if !token.Is("CHECK") || at+1 == len(d.Tokens) || !d.Tokens[at+1].Is("(") {
			continue
		}
		expression := d.Tokens[at+1 : ddl.Group(d.Tokens, at+1)]
		column := slices.IndexFunc(expression, func(t ddl.Token) bool { return t.IsName() && isWithheldColumn(t.Text) })
		if column >= 0 && slices.ContainsFunc(expression, isConstant) {
			edits = append(edits, ddl.Span(expression, "("+server.Ident(expression[column].Text)+" IS NOT NULL)"))
		}
	}
	return edits
}

// withoutPartitioning removes the partitioning, whose bounds may list a withheld column's values. No destination that withholds a
// column is partitioned. A statement that has nothing else is left as it is, since it is never sent: see ChangesOnlyPartitions.
func (d DDL) withoutPartitioning() []ddl.Edit {
	at := max(ddl.Find(d.Tokens, "PARTITION", "BY"), ddl.Find(d.Tokens, "REMOVE", "PARTITIONING"))
	if at < 0 || d.ChangesOnlyPartitions() {
		return nil
	}
	clause, kept := d.Tokens[at:], ""
	if ddl.EncryptionOf(ddl.Options(clause)) == ddl.Encrypted { // One of MariaDB's partitions makes the table count as encrypted.
		kept = "ENCRYPTED=YES"
	}
	return []ddl.Edit{ddl.Span(clause, kept)}
}

// WithoutDefaults is DDL.WithoutDefaults for a definition.
func WithoutDefaults(t *schema.Table, withheld func(column string) bool) *schema.Table {
	d := DDL{Statement: ddl.Parse(t.Create, ddl.Dialect{MariaDB: true}), Text: t.Create}
	create := d.WithoutDefaults(withheld, nil)
	if create == t.Create {
		return t
	}
	redacted := *t
	redacted.Create = create
	return &redacted
}

package translate

import (
	"slices"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// notColumns are the keywords that begin an index, a constraint or a partition. Unless quoted, they are not column names.
var notColumns = []string{"CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK", "PARTITION"}

// columnDefinitions returns the tokens of each column that a CREATE TABLE or ALTER TABLE defines, starting with its name.
func (d DDL) columnDefinitions() (definitions [][]ddl.Token) {
	if open := ddl.Find(d.Tokens, "("); d.Kind == ddl.CreateTable && d.Like == nil && open >= 0 {
		definitions = listed(d.Tokens[open:])
	}
	for _, clause := range d.Clauses {
		if d.Kind != ddl.AlterTable || len(clause) == 0 || !clause[0].Is("ADD", "MODIFY", "CHANGE") {
			continue
		}
		rest := clause[1:]
		for len(rest) > 0 && rest[0].Is("COLUMN", "IF", "NOT", "EXISTS") {
			rest = rest[1:]
		}
		switch {
		case len(rest) == 0:
		case rest[0].Is("("):
			definitions = append(definitions, listed(rest)...)
		case clause[0].Is("CHANGE"):
			definitions = append(definitions, rest[1:])
		default:
			definitions = append(definitions, rest)
		}
	}
	return slices.DeleteFunc(definitions, func(tokens []ddl.Token) bool {
		return len(tokens) < 2 || !tokens[0].IsName() || tokens[0].Is(notColumns...)
	})
}

// listed splits the parenthesized list with which the tokens begin.
func listed(tokens []ddl.Token) (items [][]ddl.Token) {
	rest := tokens[1:max(1, ddl.Group(tokens, 0)-1)]
	for comma := ddl.Find(rest, ","); comma >= 0; comma = ddl.Find(rest, ",") {
		items = append(items, rest[:comma])
		rest = rest[comma+1:]
	}
	return append(items, rest)
}

// DefinedColumns is the NameSet of the columns that the statement creates, adds or redefines.
func (d DDL) DefinedColumns() []string {
	var names []string
	for _, tokens := range d.columnDefinitions() {
		names = append(names, tokens[0].Text)
	}
	return transform.NameSet(names)
}

// WithoutDefaults returns the statement's text without the defaults and comments of withheld columns. A default reveals data,
// because it is the value of every row that existed before the column did. The text would expose it, because it runs on a
// scratch table of the target and is stored there.
func (d DDL) WithoutDefaults(withheld func(column string) bool) string {
	var edits []ddl.Edit
	for _, tokens := range d.columnDefinitions() {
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

// WithoutDefaults is DDL.WithoutDefaults for a definition.
func WithoutDefaults(t *schema.Table, withheld func(column string) bool) *schema.Table {
	d := DDL{Statement: ddl.Parse(t.Create, ddl.Dialect{MariaDB: true}), Text: t.Create}
	create := d.WithoutDefaults(withheld)
	if create == t.Create {
		return t
	}
	redacted := *t
	redacted.Create = create
	return &redacted
}

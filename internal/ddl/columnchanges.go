package ddl

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/server"
)

// This file tells which columns a statement defines, renames and drops.

// notColumns are the keywords that begin an index, a constraint or a partition. Unless quoted, they are not column names.
var notColumns = []string{"CONSTRAINT", "PRIMARY", "UNIQUE", "KEY", "INDEX", "FULLTEXT", "SPATIAL", "FOREIGN", "CHECK", "PARTITION"}

// ColumnDefinitions returns the tokens of each column that a CREATE TABLE or ALTER TABLE defines, starting with its name.
func (s *Statement) ColumnDefinitions() (definitions [][]Token) {
	if open := Find(s.Tokens, "("); s.Kind == CreateTable && s.Like == nil && open >= 0 {
		definitions = listed(s.Tokens[open:])
	}
	for _, clause := range s.Clauses {
		if s.Kind != AlterTable || len(clause) == 0 || !clause[0].Is("ADD", "MODIFY", "CHANGE") {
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
	return slices.DeleteFunc(definitions, func(tokens []Token) bool {
		return len(tokens) < 2 || !tokens[0].IsName() || tokens[0].Is(notColumns...)
	})
}

// listed splits the parenthesized list with which the tokens begin.
func listed(tokens []Token) (items [][]Token) {
	rest := tokens[1:max(1, Group(tokens, 0)-1)]
	for comma := Find(rest, ","); comma >= 0; comma = Find(rest, ",") {
		items = append(items, rest[:comma])
		rest = rest[comma+1:]
	}
	return append(items, rest)
}

// DefinitionOf returns the tokens with which the statement defines a column, or nil.
func (s *Statement) DefinitionOf(name string) []Token {
	for _, column := range s.ColumnDefinitions() {
		if server.SameName(column[0].Text, name) {
			return column
		}
	}
	return nil
}

// DefinesType reports whether the statement gives some column one of these types.
func (s *Statement) DefinesType(types ...string) bool {
	return slices.ContainsFunc(s.ColumnDefinitions(), func(column []Token) bool { return column[1].Is(types...) })
}

// DefinesStoredColumn reports whether the statement defines a stored generated column.
func (s *Statement) DefinesStoredColumn() bool {
	return slices.ContainsFunc(s.ColumnDefinitions(), func(column []Token) bool {
		at := Find(column, "AS", "(")
		return at > 0 && slices.ContainsFunc(column[Group(column, at+1):], func(t Token) bool { return t.Is("STORED", "PERSISTENT") })
	})
}

// ChangesTypes reports whether an ALTER TABLE redefines or converts a column.
func (s *Statement) ChangesTypes() bool {
	return s.Clause("MODIFY") != nil || s.Clause("CHANGE") != nil || s.Clause("CONVERT") != nil
}

// addedColumns returns the tokens of each column that an ALTER TABLE adds, starting with its name.
func (s *Statement) addedColumns() [][]Token {
	additions := *s
	additions.Clauses = slices.DeleteFunc(slices.Clone(s.Clauses), func(clause []Token) bool { return !AddsColumn(clause) })
	return additions.ColumnDefinitions()
}

// Adds reports whether the statement adds a column of this name.
func (s *Statement) Adds(name string) bool {
	return slices.ContainsFunc(s.addedColumns(), func(column []Token) bool { return server.SameName(column[0].Text, name) })
}

// AddsCounter reports whether an added column is an auto-increment one.
func (s *Statement) AddsCounter() bool {
	return slices.ContainsFunc(s.addedColumns(), func(column []Token) bool {
		return slices.ContainsFunc(column[1:], func(t Token) bool { return t.Is("AUTO_INCREMENT", "SERIAL") })
	})
}

// AddsColumn reports whether a clause of ALTER TABLE adds a column, or a list of them.
func AddsColumn(clause []Token) bool {
	return len(clause) > 1 && clause[0].Is("ADD") && !clause[1].Is(notColumns...)
}

// RenamedColumns maps old column names, in lower case, to new ones.
func (s *Statement) RenamedColumns() map[string]string {
	renamed := map[string]string{}
	for _, clause := range s.Clauses {
		if Find(clause, "CHANGE") != 0 && Find(clause, "RENAME", "COLUMN") != 0 {
			continue
		}
		names := Without(clause[1:], "COLUMN", "IF", "EXISTS", "TO")
		if len(names) >= 2 {
			renamed[strings.ToLower(names[0].Text)] = names[1].Text
		}
	}
	return renamed
}

// RenamesColumns reports whether a column gets another name.
func (s *Statement) RenamesColumns() bool {
	for from, to := range s.RenamedColumns() {
		if !server.SameName(from, to) {
			return true
		}
	}
	return false
}

// DroppedColumn returns the column that a clause drops, or "".
func DroppedColumn(clause []Token) string {
	words := Without(clause, "COLUMN", "IF", "EXISTS", "RESTRICT", "CASCADE")
	if len(words) != 2 || !words[0].Is("DROP") {
		return ""
	}
	return words[1].Text
}

// DropsColumn reports whether an ALTER TABLE drops this column.
func (s *Statement) DropsColumn(column string) bool {
	return slices.ContainsFunc(s.Clauses, func(clause []Token) bool { return server.SameName(DroppedColumn(clause), column) })
}

package ddl

import (
	"slices"
	"strings"
)

// This file tells what the clauses and options of a statement do.

// Clause returns the first clause of an ALTER TABLE that starts with these words.
func (s *Statement) Clause(words ...string) []Token {
	for _, clause := range s.Clauses {
		if Find(clause, words...) == 0 {
			return clause
		}
	}
	return nil
}

// TakesClauses reports whether other clauses may precede the statement's own.
func (s *Statement) TakesClauses() bool {
	return s.Kind == AlterTable && s.Tokens[0].Is("ALTER") && len(s.Clauses) > 0 && len(s.Clauses[0]) > 0 &&
		!slices.ContainsFunc(s.Clauses[0][:min(2, len(s.Clauses[0]))], func(t Token) bool { return t.Is("PARTITION", "PARTITIONING") })
}

// OptionRuns returns the runs of tokens that can hold table options. They exclude the column definitions, so a column that is
// called "engine" cannot be mistaken for an option.
func (s *Statement) OptionRuns() (parts [][]Token) {
	if open := Find(s.Tokens, "("); s.Kind == CreateTable && s.Like == nil && open >= 0 {
		return [][]Token{s.Tokens[Group(s.Tokens, open):]}
	}
	for _, clause := range s.Clauses {
		if len(clause) > 0 && !clause[0].Is("ADD", "MODIFY", "CHANGE", "DROP", "ALTER", "RENAME", "ORDER", "EXCHANGE") {
			parts = append(parts, clause)
		}
	}
	return parts
}

// Engine is the engine that the statement names, or fallback.
func (s *Statement) Engine(fallback string) string {
	for _, part := range s.OptionRuns() {
		if at := Find(part, "ENGINE"); at >= 0 && at+1 < len(part) {
			if at++; part[at].Is("=") && at+1 < len(part) {
				at++
			}
			for _, known := range []string{"InnoDB", "MyISAM", "Aria", "MEMORY"} {
				if strings.EqualFold(part[at].Text, known) {
					return known
				}
			}
			return "other"
		}
	}
	return fallback
}

// StatedEncryption returns what the statement's own options say of encryption.
func (s *Statement) StatedEncryption() Encryption {
	return EncryptionOf(Options(slices.Concat(s.OptionRuns()...)))
}

// DatabaseDefaults returns the character set and collation that CREATE or ALTER DATABASE names, in lower case.
func (s *Statement) DatabaseDefaults() (charset, collation string) {
	tokens := Without(s.Clauses[0], "=")
	for i := 1; i < len(tokens); i++ {
		if tokens[i-1].Is("CHARSET", "SET") {
			charset = strings.ToLower(tokens[i].Text)
		} else if tokens[i-1].Is("COLLATE") {
			collation = strings.ToLower(tokens[i].Text)
		}
	}
	return charset, collation
}

// HasIgnore reports whether the statement is ALTER IGNORE TABLE, which deletes the rows that a new unique key would refuse.
func (s *Statement) HasIgnore() bool { return s.Tokens[1].Is("IGNORE") || s.Tokens[2].Is("IGNORE") }

// ChangesOnlyPartitions reports whether an ALTER TABLE leaves the columns, indexes and constraints as they are, and changes partitions.
func (s *Statement) ChangesOnlyPartitions() bool {
	clauses := slices.DeleteFunc(slices.Clone(s.Clauses), func(clause []Token) bool { return len(clause) == 0 || clause[0].Is("ALGORITHM", "LOCK") })
	return s.Kind == AlterTable && len(clauses) > 0 &&
		slices.ContainsFunc(clauses[0][:min(2, len(clauses[0]))], func(t Token) bool { return t.Is("PARTITION", "PARTITIONING") })
}

// EmptiesPartition reports whether an ALTER TABLE may remove a partition's rows. Reorganizing LIST partitions counts, because
// it deletes the rows whose values are in none of the new lists.
func (s *Statement) EmptiesPartition() bool {
	return s.Clause("TRUNCATE", "PARTITION") != nil || s.Clause("DROP", "PARTITION") != nil ||
		s.Clause("REORGANIZE", "PARTITION") != nil && s.Has("IN")
}

// MayRemoveRows reports whether an ALTER TABLE may remove rows.
func (s *Statement) MayRemoveRows() bool { return s.EmptiesPartition() || s.HasIgnore() }

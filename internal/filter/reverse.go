package filter

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Reversed returns the rules that bring the target's tables back to the source, but for some, or for a database if a name has no table.
// They undo new names of databases, tables and columns, and confine a filtered table to its rows. They know no other setting, so
// whoever uses them must check that each table comes back as it was.
func (r Rules) Reversed(leftOut []schema.Name) Rules {
	back := Rules{
		SourceDatabase: cmp.Or(r.TargetDatabase, r.SourceDatabase), StateDatabase: r.StateDatabase, DefaultPolicy: r.DefaultPolicy,
		Default: TableSettings{Ordered: r.Default.Ordered}, AcceptOrphans: r.AcceptOrphans,
	}
	if r.TargetDatabase != "" {
		back.TargetDatabase = r.SourceDatabase
	}
	var moves []databaseMove
	for _, p := range r.Tables {
		for _, move := range r.movesOf(p) {
			if entry, ok := reversedEntry(p, move); ok {
				back.Tables, moves = append(back.Tables, entry), append(moves, move)
			}
		}
	}
	// A table that the source's exclusions would match must not come into being there.
	for _, p := range r.Exclude {
		for _, move := range moves {
			switch {
			case len(move.from) > 1:
				back.Exclude = appendPattern(back.Exclude, p.database, p.table)
			case p.database.matches(move.from[0], true):
				back.Exclude = appendPattern(back.Exclude, move.to, p.table)
			}
		}
	}
	for _, name := range leftOut {
		table := glob{name.Table}
		if name.Table == "" {
			table = glob{"", ""}
		}
		back.Exclude = append(back.Exclude, optionalPattern(glob{name.Database}, table))
	}
	return back.Indexed()
}

// databaseMove takes the databases that one glob matches to those of another.
type databaseMove struct {
	from, to glob
	// byURL is set if no entry needs to say so.
	byURL bool
}

// movesOf returns where an entry's databases go. It has none for a `to` that adds text to whichever database a star matches.
func (r Rules) movesOf(p Pattern) (moves []databaseMove) {
	to := ""
	if p.Settings != nil {
		to = p.Settings.ToDatabase
	}
	database, literal := p.Database()
	renamed := to == "" && r.TargetDatabase != "" && p.database.matches(r.SourceDatabase, false)
	if renamed {
		moves = append(moves, databaseMove{from: glob{r.SourceDatabase}, to: glob{r.TargetDatabase}, byURL: true})
	}
	switch {
	case literal && renamed:
	case to == "" || to == "*" && !literal:
		moves = append(moves, databaseMove{from: p.database, to: p.database, byURL: to == ""})
	case literal:
		moves = append(moves, databaseMove{from: p.database, to: glob{strings.ReplaceAll(to, "*", database)}})
	}
	return moves
}

func reversedEntry(p Pattern, move databaseMove) (_ Pattern, ok bool) {
	entry := optionalPattern(move.to, p.table)
	if entry.Policy = p.Policy; p.Settings == nil {
		return entry, true
	}
	settings := &TableSettings{Ordered: p.Settings.Ordered, AcceptOrphans: p.Settings.AcceptOrphans, Mapping: transform.Mapping{Rename: reversedNames(p.Settings.Rename)}}
	if settings.Where, settings.Confined = p.Settings.Where, p.Settings.Filters(); settings.Confined { // Other tenants use the table too.
		entry.Policy = Strict
	}
	if to := p.Settings.ToTable; to != "" && to != "*" {
		if p.HasTableWildcard() {
			return entry, false
		}
		policy := entry.Policy
		entry = optionalPattern(move.to, glob{strings.ReplaceAll(to, "*", p.table[0])})
		entry.Policy, settings.ToTable = policy, p.table[0]
	}
	switch {
	case move.byURL:
	case len(move.from) > 1:
		settings.ToDatabase = "*"
	default:
		settings.ToDatabase = move.from[0]
	}
	entry.Settings = settings
	return entry, true
}

func reversedNames(rename map[string]string) (back map[string]string) {
	for from, to := range rename {
		if back == nil {
			back = map[string]string{}
		}
		back[strings.ToLower(to)] = from
	}
	return back
}

// optionalPattern is for rules that no person has written, and so no one could correct if a table is gone.
func optionalPattern(database, table glob) Pattern {
	p := Pattern{database: database, table: table, Optional: true}
	p.text = p.Canonical()
	return p
}

func appendPattern(patterns []Pattern, database, table glob) []Pattern {
	p := optionalPattern(database, table)
	if slices.ContainsFunc(patterns, func(other Pattern) bool { return other.text == p.text }) {
		return patterns
	}
	return append(patterns, p)
}

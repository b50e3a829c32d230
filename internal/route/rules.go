// Package route decides which tables are copied, where they go, and in what
// shape. It is pure.
package route

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Rules choose and map tables.
type Rules struct {
	Tables, Exclude []Pattern
	// The tables of SourceDatabase go to TargetDatabase, where both are set.
	SourceDatabase, TargetDatabase string
	StateDatabase                  string
	DefaultPolicy                  Policy
	// AcceptOrphans allows a table whose cascading parent is not chosen.
	AcceptOrphans bool

	// The rest is filled in once the servers have answered.
	Source, Target server.Info
	// LogsCascades is set when the source logs the children that a cascade changes.
	LogsCascades bool
	// TargetCollations maps each of the target's collations, as server.Collation
	// spells it, to the target's own spelling.
	TargetCollations map[string]string
}

// Name is how the source stores a name that a statement spells.
func (r Rules) Name(database, table string) schema.Name {
	return schema.Name{Database: folded(database, r.Source.FoldsNames), Table: folded(table, r.Source.FoldsNames)}
}

// Chooses reports whether a source table is copied.
func (r Rules) Chooses(n schema.Name) bool {
	return slices.ContainsFunc(r.Tables, func(p Pattern) bool { return r.reaches(p, n.Database) && p.Matches(n, r.Source.FoldsNames) }) &&
		!slices.ContainsFunc(r.Exclude, func(p Pattern) bool { return p.Matches(n, r.Source.FoldsNames) })
}

// Reaches reports whether a database can hold chosen tables.
func (r Rules) Reaches(database string) bool {
	return slices.ContainsFunc(r.Tables, func(p Pattern) bool { return r.reaches(p, database) })
}

// A star never stands for a system database, and nothing for a state database.
func (r Rules) reaches(p Pattern, database string) bool {
	return p.database.matches(database, r.Source.FoldsNames) && database != folded(r.StateDatabase, r.Source.FoldsNames) &&
		(len(p.database) == 1 || !server.SystemDatabase(database))
}

// Database is where the tables of a source database go.
func (r Rules) Database(source string) string {
	if r.TargetDatabase != "" && source == folded(r.SourceDatabase, r.Source.FoldsNames) {
		source = r.TargetDatabase
	}
	return folded(source, r.Target.FoldsNames)
}

// Destination is where a source table goes.
func (r Rules) Destination(n schema.Name) schema.Name {
	return schema.Name{Database: r.Database(n.Database), Table: folded(n.Table, r.Target.FoldsNames)}
}

// Unmatched fails for a pattern that finds nothing, unless it names a whole
// database that exists.
func (r Rules) Unmatched(databases []string, tables []schema.Name) error {
	for _, p := range r.Tables {
		whole := slices.Equal(p.table, glob{"", ""}) && slices.ContainsFunc(databases, func(d string) bool { return r.reaches(p, d) })
		if !whole && !slices.ContainsFunc(tables, func(n schema.Name) bool { return p.Matches(n, r.Source.FoldsNames) }) {
			return fault.New(fault.TableNotFound, fmt.Sprintf("no table on the source matches %s", p),
				"correct the name and its letter case, or grant the source account SELECT on it")
		}
	}
	return nil
}

// Conflicts fails if the tables cannot all go where the rules send them.
func (r Rules) Conflicts(tables []schema.Name, sameServer bool) error {
	taken := map[schema.Name]schema.Name{}
	for _, n := range tables {
		to := r.Destination(n)
		if other, ok := taken[to]; ok && other != n {
			return fault.New(fault.TableClaimed, fmt.Sprintf("%s and %s would both go to %s", other, n, to), "exclude one of them")
		}
		taken[to] = n
		if sameServer && r.Chooses(to) {
			return fault.New(fault.SameTables, fmt.Sprintf("source and target are one server, and %s would be written to the source table %s", n, to),
				"use another server, or name a database in the source URL and another in the target URL")
		}
		if server.SystemDatabase(to.Database) || to.Database == folded(r.StateDatabase, r.Target.FoldsNames) {
			return fault.New(fault.TableClaimed, fmt.Sprintf("%s would go to %s, which is not a database for copies", n, to.Database),
				"name another database in the target URL")
		}
	}
	return nil
}

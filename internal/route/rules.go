// Package route decides which tables are copied, where they go, and in what
// shape. It is pure.
package route

import (
	"errors"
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

// Unmatched returns the patterns that find nothing, and do not name a whole database that exists.
func (r Rules) Unmatched(databases []string, tables []schema.Name) []Pattern {
	return slices.DeleteFunc(slices.Clone(r.Tables), func(p Pattern) bool {
		return slices.Equal(p.table, glob{"", ""}) && slices.ContainsFunc(databases, func(d string) bool { return r.reaches(p, d) }) ||
			slices.ContainsFunc(tables, func(n schema.Name) bool { return p.Matches(n, r.Source.FoldsNames) })
	})
}

// Conflicts fails for each table that cannot go where the rules send it.
func (r Rules) Conflicts(tables []schema.Name, sameServer bool) error {
	taken, all := map[schema.Name]schema.Name{}, false
	var errs []error
	for _, n := range tables {
		to := r.Destination(n)
		switch other, ok := taken[to]; {
		case ok && other != n:
			errs = append(errs, fault.About(n, fault.New(fault.TableClaimed, fmt.Sprintf("%s and %s would both go to %s", other, n, to), "exclude one of them")))
		case all: // one such error speaks for all
		case sameServer && r.Chooses(to):
			all, errs = true, append(errs, fault.New(fault.SameTables, fmt.Sprintf("source and target are one server, and %s would be written to the source table %s", n, to),
				"use another server, or name a database in the source URL and another in the target URL"))
		case server.SystemDatabase(to.Database) || to.Database == folded(r.StateDatabase, r.Target.FoldsNames):
			all, errs = true, append(errs, fault.New(fault.TableClaimed, fmt.Sprintf("%s would go to %s, which is not a database for copies", n, to.Database),
				"name another database in the target URL"))
		}
		taken[to] = n
	}
	return errors.Join(errs...)
}

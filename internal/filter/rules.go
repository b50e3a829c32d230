package filter

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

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
	// Default is the mapping of a bare pattern.
	Default TableSettings
	// AcceptOrphans allows a table whose cascading parent is not chosen.
	AcceptOrphans bool

	// The rest is filled in once the servers have answered.

	// SourceFoldsNames and TargetFoldsNames are set for a server that stores table names in lower case.
	SourceFoldsNames, TargetFoldsNames bool
	// LogsCascades is set when the source logs the children that its own statements' cascades change. That
	// only guides planning: SawUnloggedCascade is set once an event has shown that others are not logged.
	LogsCascades, SawUnloggedCascade bool
}

// SourceName is how the source stores a name that a statement spells.
func (r Rules) SourceName(database, table string) schema.Name {
	return schema.Name{Database: folded(database, r.SourceFoldsNames), Table: folded(table, r.SourceFoldsNames)}
}

// CoversDatabase reports whether a database can hold chosen tables.
func (r Rules) CoversDatabase(database string) bool {
	return slices.ContainsFunc(r.Tables, func(p Pattern) bool { return r.patternCovers(p, database) })
}

// A star never stands for a system database, and nothing for a state database.
func (r Rules) patternCovers(p Pattern, database string) bool {
	return p.database.matches(database, r.SourceFoldsNames) && database != folded(r.StateDatabase, r.SourceFoldsNames) &&
		(len(p.database) == 1 || !server.SystemDatabase(database))
}

// TargetDatabaseOf is where the tables of a source database go.
func (r Rules) TargetDatabaseOf(source string) string {
	if r.TargetDatabase != "" && source == folded(r.SourceDatabase, r.SourceFoldsNames) {
		source = r.TargetDatabase
	}
	return folded(source, r.TargetFoldsNames)
}

// Unmatched returns the patterns that find nothing, are not optional, and do not name a whole database that exists.
func (r Rules) Unmatched(databases []string, tables []schema.Name) []Pattern {
	return slices.DeleteFunc(slices.Clone(r.Tables), func(p Pattern) bool {
		return p.Optional || p.wholeDatabase() && slices.ContainsFunc(databases, func(d string) bool { return r.patternCovers(p, d) }) ||
			slices.ContainsFunc(tables, func(n schema.Name) bool { return p.Matches(n, r.SourceFoldsNames) })
	})
}

// CheckConflicts fails for each table that cannot go where the rules send it.
func (r Rules) CheckConflicts(tables []schema.Name, sameServer bool) error {
	type claim struct {
		by schema.Name
		Destination
	}
	taken := map[schema.Name]claim{}
	var errs []error
	for _, n := range tables {
		for _, o := range r.Destinations(n) {
			to := o.Target
			switch other, ok := taken[to]; {
			case ok && other.by != n && (!o.Merge || !other.Merge || o.Mode != other.Mode):
				errs = append(errs, fault.About(n, fault.New(fault.TableClaimed, fmt.Sprintf("%s and %s would both go to %s", other.by, n, to),
					"exclude or rename one of them; or, if they are shards, give both merge: true and one mode")))
			case utf8.RuneCountInString(to.Database) > 64 || utf8.RuneCountInString(to.Table) > 64:
				errs = append(errs, fault.About(n, fault.New(fault.Unsupported, fmt.Sprintf("%s would go to %s, and a name has at most 64 characters", n, to), "give it a shorter `to`")))
			case sameServer && r.Chooses(to): // one such error speaks for all
				return fault.New(fault.SameTables, fmt.Sprintf("source and target are one server, and %s would be written to the source table %s", n, to),
					"use another server, or name a database in the source URL and another in the target URL")
			case server.SystemDatabase(to.Database) || to.Database == folded(r.StateDatabase, r.TargetFoldsNames):
				return fault.New(fault.TableClaimed, fmt.Sprintf("%s would go to %s, which is not a database for copies", n, to.Database),
					"name another database in the target URL")
			}
			taken[to] = claim{n, o}
		}
	}
	return errors.Join(errs...)
}

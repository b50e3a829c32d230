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

// Rules say which source tables are replicated, and where each of them goes.
type Rules struct {
	Tables, Exclude []Pattern
	// The tables of SourceDatabase go to TargetDatabase, where both are set.
	SourceDatabase, TargetDatabase string
	StateDatabase                  string
	DefaultPolicy                  Policy
	// Default holds the settings of a bare pattern.
	Default TableSettings
	// AcceptOrphans lets every table do without the cascades that no foreign key on the target repeats.
	AcceptOrphans bool

	// The remaining fields are filled in once the servers have answered.

	// Loads is set for `load`, in which a where is only a part of a query, and withholds nothing.
	Loads bool
	// SourceFoldsNames and TargetFoldsNames are set for a server that stores table names in lower case.
	SourceFoldsNames, TargetFoldsNames bool
	// LogsCascades is set if the source logs the child rows that its own statements change by a cascade. That only guides planning,
	// since the binlog may hold events whose cascades were not logged. SawUnloggedCascade is set once one is seen.
	LogsCascades, SawUnloggedCascade bool

	// These are nil unless Indexed has made them.
	tablesIndex, excludeIndex *patternIndex
}

// SourceName returns a name from a statement in the letter case in which the source stores it.
func (r Rules) SourceName(database, table string) schema.Name {
	return schema.Name{Database: folded(database, r.SourceFoldsNames), Table: folded(table, r.SourceFoldsNames)}
}

// CoversDatabase reports whether a database can hold chosen tables.
func (r Rules) CoversDatabase(database string) bool {
	return slices.ContainsFunc(r.entriesByDatabase(), func(p Pattern) bool { return r.patternCovers(p, database) })
}

// patternCovers reports whether a pattern can match tables of a database. A star never matches a system database, and no
// pattern matches the state database.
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

// Unmatched returns the patterns that match no table. It leaves out optional ones, and database.* if that database exists.
func (r Rules) Unmatched(databases []string, tables []schema.Name) []Pattern {
	matched := map[string]bool{} // by text, which is enough to tell the patterns of one list apart
	for _, database := range databases {
		for _, p := range r.entriesFor(schema.Name{Database: database}) {
			matched[p.text] = matched[p.text] || p.wholeDatabase() && r.patternCovers(p, database)
		}
	}
	for _, n := range tables {
		for _, p := range r.entriesFor(n) {
			matched[p.text] = matched[p.text] || p.Matches(n, r.SourceFoldsNames)
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Tables), func(p Pattern) bool { return p.Optional || matched[p.text] })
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
		for _, d := range r.Destinations(n) {
			to := d.Target
			switch other, ok := taken[to]; {
			case ok && other.by != n && (!d.Merge || !other.Merge || d.Mode != other.Mode):
				errs = append(errs, fault.About(n, fault.New(fault.TableClaimed, fmt.Sprintf("%s and %s would both go to %s", other.by, n, to),
					"exclude or rename one of them; or, if they are shards, give both merge: true and one mode")))
			case utf8.RuneCountInString(to.Database) > 64 || utf8.RuneCountInString(to.Table) > 64:
				errs = append(errs, fault.About(n, fault.New(fault.Unsupported, fmt.Sprintf("%s would go to %s, and a name has at most 64 characters", n, to), "give it a shorter `to`")))
			case sameServer && r.Chooses(to): // one error is enough, since the other tables have the same cause
				return fault.New(fault.SameTables, fmt.Sprintf("source and target are one server, and %s would be written to the source table %s", n, to),
					"use another server, or name a database in the source URL and another in the target URL")
			case server.SystemDatabase(to.Database) || to.Database == folded(r.StateDatabase, r.TargetFoldsNames):
				return fault.New(fault.TableClaimed, fmt.Sprintf("%s would go to %s, which is not a database for copies", n, to.Database),
					"name another database in the target URL")
			}
			taken[to] = claim{n, d}
		}
	}
	return errors.Join(errs...)
}

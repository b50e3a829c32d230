package objects

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Scope says which objects belong to a pipeline, and what becomes of the tables that they use. Any goroutine may use it.
type Scope struct {
	objectstate.Choice
	Rules   filter.Rules
	Servers translate.Servers
	// Own holds the user names of replicatord's accounts.
	Own []string
	// ForDBA is set if someone else runs the steps, so that the privileges of our account do not matter.
	ForDBA bool
	// Table describes a table of the source, and CreateDatabase writes the statement for a database that the target lacks.
	Table          func(schema.Name) Table
	CreateDatabase func(database, like string) string
}

// Table is how a source table stands on the target.
type Table struct {
	// Target is zero unless some table of the target mirrors it.
	Target schema.Name
	Live   bool
	// Columns are the source's, in lower case. Absent lists those that the target's table lacks or calls otherwise.
	Columns, Absent []string
}

// NewScope returns the scope of a session whose target has been described. With asIfLive, a table counts as live once it has a definition.
func NewScope(c *config.Config, tables *tableset.Set, asIfLive bool) Scope {
	s := Scope{Choice: c.Objects, Rules: *tables.Rules, Servers: tables.Servers}
	for _, e := range slices.Concat(c.Sources, c.Relays, []server.Endpoint{c.Target}) {
		s.Own = append(s.Own, e.User)
	}
	return s.withTables(tables, asIfLive)
}

// withTables returns the scope for the tables as they stand now. It keeps nothing that the session goes on to change.
func (s Scope) withTables(tables *tableset.Set, asIfLive bool) Scope {
	type record struct {
		definition *schema.Table
		mapping    transform.ResolvedMapping
		live       bool
	}
	records := map[schema.Name]record{}
	for t := range tables.Each {
		if definition := cmp.Or(t.Definition, t.Copy.Seen); definition != nil && !t.Plan.Mapping.Secondary {
			records[t.Source] = record{definition: definition, mapping: t.Plan.Mapping, live: t.Live() || asIfLive && !t.Stopped()}
		}
	}
	s.CreateDatabase = (&tableset.Set{Servers: tables.Servers, Collations: maps.Clone(tables.Collations)}).CreateDatabaseSQL
	s.Table = func(name schema.Name) (table Table) {
		if d, mirrored := s.Rules.Primary(name); mirrored {
			table.Target = d.Target
		}
		r, known := records[name]
		if !known {
			return table
		}
		table.Live, table.Columns = r.live, transform.ColumnNames(r.definition)
		for _, column := range table.Columns {
			if r.mapping.Withholds(column) || r.mapping.Rename[column] != "" || r.mapping.Rename[r.mapping.Aliases[column]] != "" {
				table.Absent = append(table.Absent, column)
			}
		}
		return table
	}
	return s
}

// everyTable stands in a name for all the tables of a database, since just the patterns that match them all match it.
const everyTable = "*"

func (s *Scope) choosesDatabase(database string) bool {
	return s.Rules.CoversDatabase(database) && !server.SystemDatabase(database) && !s.Rules.Excludes(schema.Name{Database: database, Table: everyTable})
}

// targetDatabase is the database of the target that a source database's objects go to.
func (s *Scope) targetDatabase(database string) string {
	return s.Rules.TargetName(schema.Name{Database: database, Table: everyTable}).Database
}

// onTarget returns the target's name for an object.
func (s *Scope) onTarget(id objectstate.ID) objectstate.ID {
	if id.Type != objectstate.Account {
		id.Database = s.targetDatabase(id.Database)
	}
	return id
}

// leavesAlone reports whether an object is excluded, is the new primary's own on the way back, or is an account of a server's or of ours.
func (s *Scope) leavesAlone(id objectstate.ID) bool {
	if slices.Contains(s.Unpaired, id) {
		return true
	}
	if id.Type != objectstate.Account {
		return !s.choosesDatabase(id.Database) || s.Rules.Excludes(schema.Name{Database: id.Database, Table: id.Name})
	}
	return isBuiltInAccount(id) || slices.Contains(s.Own, id.Name) || slices.ContainsFunc(s.ExcludedAccounts, func(pattern string) bool {
		user, host := pattern, "*"
		if at := strings.LastIndex(pattern, "@"); at >= 0 {
			user, host = pattern[:at], strings.ToLower(pattern[at+1:])
		}
		return matchesStars(user, id.Name) && matchesStars(host, id.Host)
	})
}

// chooses reports whether an object is the pipeline's. A trigger goes with its table.
func (s *Scope) chooses(o *object) bool {
	return s.Has(o.id.Type.Kind()) && !s.leavesAlone(o.id) && (o.table == "" || s.Rules.Chooses(schema.Name{Database: o.id.Database, Table: o.table}))
}

func matchesStars(pattern, text string) bool {
	matched, _ := regexp.MatchString("(?s)^"+strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")+"$", text) // All else is quoted.
	return matched
}

// ReadSource reads the objects of some kinds in the chosen databases.
func (s *Scope) ReadSource(ctx context.Context, source Opener, kinds []objectstate.Kind) (*Catalog, error) {
	return read(ctx, source, Source, kinds, func(existing []string) []string {
		return slices.DeleteFunc(existing, func(database string) bool { return !s.choosesDatabase(database) })
	})
}

// ReadTarget reads the objects of some kinds in the databases that the source's go to, or have gone to.
func (s *Scope) ReadTarget(ctx context.Context, target Opener, kinds []objectstate.Kind, source *Catalog, entries []objectstate.Entry) (*Catalog, error) {
	var databases []string
	for _, database := range source.databases {
		databases = append(databases, s.targetDatabase(database))
	}
	for _, e := range entries {
		if e.Ours && e.Target.Database != "" {
			databases = append(databases, e.Target.Database)
		}
	}
	slices.Sort(databases)
	return read(ctx, target, Target, kinds, func([]string) []string { return slices.Compact(databases) })
}

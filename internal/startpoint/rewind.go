package startpoint

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Changes is what the binlog after the start does to the chosen tables. The source no longer shows those as they were then.
type Changes struct {
	tables map[schema.Name]tableChange
	// dropped holds the databases that existed at the start and were dropped, and made those that did not exist.
	dropped, made map[string]bool
	// moves holds, for each name in a statement that moves rows between names, the other names in it. They need not be chosen.
	moves map[schema.Name][]schema.Name
}

type tableChange struct {
	// isNew is set if the first statement about the name gives it to a table.
	isNew bool
	// what describes that first statement.
	what string
}

func newChanges() Changes {
	return Changes{tables: map[schema.Name]tableChange{}, dropped: map[string]bool{}, made: map[string]bool{}, moves: map[schema.Name][]schema.Name{}}
}

// Touches reports whether a table may have had another definition at the start, or none.
func (c Changes) Touches(name schema.Name) bool {
	_, named := c.tables[name]
	return named || c.dropped[name.Database]
}

func (c Changes) note(d *translate.DDL) {
	creates := d.Verb == "CREATE" && d.Kind != ddl.AlterTable && !d.Replace
	switch database := d.Rules.SourceName(d.Name, "").Database; {
	case d.Kind == ddl.Truncate, d.Logged.Writes && d.Verb != "CREATE", creates && d.Conditional:
		return
	case d.Kind == ddl.CreateDatabase && creates:
		c.made[database] = true
	case (d.Kind == ddl.CreateDatabase || d.Kind == ddl.DropDatabase) && d.Rules.CoversDatabase(database) && !c.made[database]:
		c.dropped[database] = true
	}
	renames := d.Kind == ddl.RenameTable || d.RenameTo != nil
	refs := d.Changed()
	for i, ref := range refs {
		name := d.Table(ref)
		if i%2 == 1 && (renames || d.Other != nil) { // Such a statement lists its names in pairs.
			from := d.Table(refs[i-1])
			c.moves[from], c.moves[name] = append(c.moves[from], name), append(c.moves[name], from)
		}
		if _, named := c.tables[name]; !named && d.Rules.Chooses(name) {
			c.tables[name] = tableChange{isNew: creates || renames && i%2 == 1, what: fmt.Sprintf("the %s at %s", d.Verb, d.Logged.At)}
		}
	}
}

// otherNames lists the names to or from which a table's rows may have moved.
func (c Changes) otherNames(name schema.Name) []schema.Name {
	names, seen := []schema.Name{name}, map[schema.Name]bool{name: true}
	for i := 0; i < len(names); i++ {
		for _, other := range c.moves[names[i]] {
			if !seen[other] {
				names, seen[other] = append(names, other), true
			}
		}
	}
	return names[1:]
}

// Target is what a Rewinder asks the target.
type Target interface {
	// Definition returns nil if there is no such table.
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	// Values returns the first column of a query's rows.
	Values(ctx context.Context, query string) ([]string, error)
}

// Rewinder takes the records of a first start back to the point of the `start` setting.
//
// The target was restored from a backup of that point, so its tables have the definitions that the source's had then. Replay checks
// each event's layout against such a definition. Once it has repeated the DDL, it compares the table with the source's. That takes in
// the rows, since a newer backup ends with the right definition too if the DDL only moves columns or swaps tables.
type Rewinder struct {
	Target Target
	Tables *tableset.Set
	// TakesOver is set if the configuration lets a copy take over a target table that has rows.
	TakesOver bool
}

// Rewind is given the records of the tables as the source has them now, and returns those to start with. A table that it leaves out
// is created or renamed by replay, or else is copied once replay has reached the present.
func (r Rewinder) Rewind(ctx context.Context, changes Changes, present []*tableset.Table) ([]*tableset.Table, error) {
	if err := r.addDropped(ctx, changes); err != nil {
		return nil, err
	}
	tables := slices.DeleteFunc(slices.Clone(present), func(t *tableset.Table) bool { return changes.Touches(t.Source) })
	for _, name := range slices.SortedFunc(maps.Keys(changes.tables), schema.Name.Compare) {
		change, records := changes.tables[name], r.Tables.Of(name)
		gone := len(records) == 0
		if gone {
			records = r.Tables.Unrecorded(name)
		}
		for _, t := range records {
			if change.isNew || !gone && !slices.Contains(present, t) || t.Plan.Mapping.Accumulates() {
				continue
			}
			existing, err := r.Target.Definition(ctx, t.Target)
			if err != nil {
				return nil, err
			}
			if existing == nil {
				continue
			}
			switch obstacle := r.obstacle(t, existing, changes); {
			case obstacle == "":
				t.Copy.Seen, t.Copy.Rewound = asOnSource(existing, t.Source), true
				r.Tables.Track(t)
				tables = append(tables, t)
			case !gone && !r.TakesOver:
				return nil, refused(fmt.Sprintf("%s changes %s after the start, and %s on the target does not show its definition before that: %s", change.what, name, t.Target, obstacle),
					"drop that table on the target or set on_existing: sync, so that it alone is made equal to the source's; or name a later start")
			}
		}
	}
	r.Tables.Link()
	return tables, nil
}

// addDropped adds the tables that the target has of the dropped databases, so that replay drops them there too.
func (r Rewinder) addDropped(ctx context.Context, changes Changes) error {
	rules := r.Tables.Rules
	for database := range changes.dropped {
		names, err := r.Target.Values(ctx, "SELECT table_name FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema="+
			server.String(rules.TargetDatabaseOf(database)))
		if err != nil {
			return err
		}
		for _, table := range names {
			if name := rules.SourceName(database, table); rules.Chooses(name) {
				changes.tables[name] = tableChange{what: "a DROP DATABASE"}
			}
		}
	}
	return nil
}

// obstacle says why a target table's definition cannot stand for the source's, or returns "".
func (r Rewinder) obstacle(t *tableset.Table, existing *schema.Table, changes Changes) string {
	switch servers := r.Tables.Servers; {
	case !t.Verbatim() || len(r.Tables.Rules.Destinations(t.Source)) > 1 || r.Tables.WithholdsOf(t.Source):
		return "the configuration gives it another shape"
	case t.Target.Table != t.Source.Table && len(existing.ForeignKeys) > 0:
		return "its foreign keys go by other names"
	case servers.Source.MariaDB != servers.Target.MariaDB:
		return "one server is MySQL and the other MariaDB"
	case slices.ContainsFunc(changes.otherNames(t.Source), r.withholds):
		return "its rows may be withheld under their later name"
	}
	return ""
}

func (r Rewinder) withholds(name schema.Name) bool {
	return r.Tables.Rules.Excludes(name) || r.Tables.WithholdsOf(name) || slices.ContainsFunc(r.Tables.Of(name), (*tableset.Table).HeldBack)
}

// asOnSource returns a target table's definition under the source's names.
func asOnSource(existing *schema.Table, name schema.Name) *schema.Table {
	t := *existing
	t.Name, t.ForeignKeys = name, slices.Clone(t.ForeignKeys)
	for i := range t.ForeignKeys {
		if parent := &t.ForeignKeys[i].Parent; parent.Database == existing.Name.Database {
			parent.Database = name.Database
		}
	}
	if create, ok := ddl.ParseCreate(t.Create); ok && name.Table != existing.Name.Table {
		t.Create = create.SQL(server.Ident(name.Table))
	}
	return &t
}

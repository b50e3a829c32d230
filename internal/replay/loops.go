package replay

import (
	"fmt"
	"maps"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/lineage"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// loopDetector holds what the markers of other pipelines have told of the changes that have yet to commit here.
type loopDetector struct {
	// visited holds the tables that those changes have been in, and changed the source tables that they are for.
	visited lineage.Set
	changed map[schema.Name]bool
	// names gives the chosen source tables for their tokens, as of a revision of the set.
	names    map[lineage.Token][]schema.Name
	revision int
}

// follow notes the tables that a batch's changes have been in. It fails if a change would be written back to one of them.
func (d *loopDetector) follow(tables *tableset.Set, markers []string) error {
	if len(markers) > 0 && (d.names == nil || d.revision != tables.Revision()) {
		d.revision, d.names = tables.Revision(), map[lineage.Token][]schema.Name{}
		for t := range tables.Each {
			if token := lineage.Table(t.Source); !slices.Contains(d.names[token], t.Source) {
				d.names[token] = append(d.names[token], t.Source)
			}
		}
	}
	for _, text := range markers {
		marker, concerned := lineage.Parse(text), false
		for token := range marker.Written {
			for _, name := range d.names[token] {
				if err := refuseLoop(tables, name, marker); err != nil {
					return err
				}
				if d.changed == nil {
					d.changed, d.visited = map[schema.Name]bool{}, lineage.Set{}
				}
				d.changed[name], concerned = true, true
			}
		}
		if concerned {
			maps.Copy(d.visited, marker.Visited)
		}
	}
	return nil
}

func refuseLoop(tables *tableset.Set, name schema.Name, marker lineage.Marker) error {
	for _, t := range tables.Of(name) {
		if marker.Visited[lineage.Place(tables.Servers.Target.Instance, t.Target)] {
			return fault.About(name, fault.New(fault.ReplicationLoop,
				fmt.Sprintf("another pipeline has written %s on the source with changes that came from %s on the target, so the pipelines form a loop", name, t.Target),
				"stop this pipeline; or, to go in this direction again, stop the other and run `replicatord refresh --all --in-place`"))
		}
	}
	return nil
}

// forgetCommitted forgets the markers of changes that are being committed, except for tables whose copy may still bring those
// changes. If they were kept for longer, a chain of pipelines that is later reversed would look like a loop.
func (d *loopDetector) forgetCommitted(tables *tableset.Set) {
	maps.DeleteFunc(d.changed, func(name schema.Name, _ bool) bool {
		return !slices.ContainsFunc(tables.Of(name), (*tableset.Table).BeingCopied)
	})
	if len(d.changed) == 0 {
		d.changed, d.visited = nil, nil
	}
}

// Writes describes a transaction that writes these tables. It changes nothing, so the workers of a copy may call it.
func (t *Transaction) Writes(tables ...*tableset.Table) (w target.Writes) {
	marker, inherits := lineage.Marker{Written: lineage.Set{}, Visited: lineage.Set{}}, false
	for _, table := range tables {
		marker.Written[lineage.Table(table.Target)] = true
		marker.Visited[lineage.Place(t.Tables.Servers.Source.Instance, table.Source)] = true
		marker.Visited[lineage.Place(t.Tables.Servers.Target.Instance, table.Target)] = true
		inherits = inherits || t.loops.changed[table.Source]
		w.Tables = append(w.Tables, table.Target)
		w.AllowTriggers = w.AllowTriggers || table.AllowsTriggers()
	}
	if len(tables) > 0 {
		marker.Written[lineage.Writer(t.Tables.Rules.StateDatabase, t.Tables.Names.Pipeline)] = true
	}
	if inherits {
		maps.Copy(marker.Visited, t.loops.visited)
	}
	if len(tables) == 1 {
		w.Source = new(tables[0].Source)
	}
	slices.SortFunc(w.Tables, schema.Name.Compare)
	w.Marker = marker.String()
	return w
}

// takeWrites describes the open transaction before its commit. Altered lists the tables on which DDL runs after that.
func (t *Transaction) takeWrites(altered []*tableset.Table) target.Writes {
	w := t.Writes(slices.Concat(altered, t.written.tables)...)
	// The rows of a history during its copy, and those that stand for a TRUNCATE or a DROP, are not among the written.
	w.AllowTriggers = w.AllowTriggers || len(t.written.tables) == 0 && t.Tables.Rules.AllowsTriggers() ||
		slices.ContainsFunc(t.Tables.Unsettled(), func(table *tableset.Table) bool { return table.AllowsTriggers() && table.CapturesDuringCopy() })
	if w.Marker != "" {
		t.loops.forgetCommitted(t.Tables)
	}
	return w
}

package tableset

import (
	"cmp"
	"maps"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Groups are the sets of tables that unlogged cascades join.
type Groups struct {
	Links filter.ForeignKeyGraph
	// members holds the primary records of each group, by its number.
	members map[int][]*Table
}

// Link finds the groups. It goes by each table's definition, or if it has none, by the one last read from the source or last
// live.
func (s *Set) Link() {
	outlines := make([]*schema.Table, 0, len(s.sources))
	var filtered []schema.Name
	for _, name := range s.sources {
		t := s.Primary(name)
		if t == nil {
			continue
		}
		if t.Plan.Mapping.Filters() {
			filtered = append(filtered, name)
		}
		outline := schema.Table{Name: name}
		if known := cmp.Or(t.Definition, t.Copy.Seen, t.Plan.Previous); known != nil {
			outline.Columns, outline.Indexes, outline.ForeignKeys = known.Columns, known.Indexes, known.ForeignKeys
			if mapping := t.Plan.Mapping; mapping.HidesColumns() { // The target has no foreign key on a masked column.
				outline.ForeignKeys = slices.DeleteFunc(slices.Clone(known.ForeignKeys), func(k schema.ForeignKey) bool {
					return slices.ContainsFunc(k.Columns, func(column string) bool { return mapping.MaskOf(column).Rewrites() })
				})
			}
		}
		outlines = append(outlines, &outline)
	}
	s.Groups = Groups{Links: s.Rules.ForeignKeyGraph(outlines, filtered...), members: map[int][]*Table{}}
	for _, name := range slices.SortedFunc(maps.Keys(s.Groups.Links.Group), schema.Name.Compare) {
		n := s.Groups.Links.Group[name]
		s.Groups.members[n] = append(s.Groups.members[n], s.Primary(name))
	}
}

// Number returns that of a table's group, or 0 if it is in none.
func (g *Groups) Number(t *Table) int {
	if t.Plan.Mapping.Secondary {
		return 0
	}
	return g.Links.Group[t.Source]
}

// Of returns the tables that must be copied together with this one, and itself. The caller must not change the list.
func (g *Groups) Of(t *Table) []*Table {
	if n := g.Number(t); n != 0 {
		return g.members[n]
	}
	return []*Table{t}
}

// Whole returns those of the tables whose group is among them in full.
func (g *Groups) Whole(tables []*Table) []*Table {
	present := map[int]int{}
	for _, t := range tables {
		present[g.Number(t)]++
	}
	return slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return present[g.Number(t)] < len(g.Of(t)) })
}

// Regroup finds the groups again, and restarts each whose members are not in step.
func (c *SchemaChange) Regroup() {
	c.set.Link()
	groups := c.set.Groups.members
	for _, n := range slices.Sorted(maps.Keys(groups)) {
		members := groups[n]
		if All(members, (*Table).Live) || All(members, func(t *Table) bool { return t.Plan.Method == tablestate.ByReadView }) {
			continue
		}
		stops, cause := c.groupStops(members)
		for _, t := range members {
			if t.Definition != nil {
				c.Recopy(t, "a cascade joins it to a table that is not live")
			}
			switch {
			case t.Stopped() == stops:
				continue
			case stops:
				t.Do(tablestate.GroupStopped{Cause: cause})
			default:
				t.Do(tablestate.Released)
			}
			c.Save(t)
		}
		invariant.Assert(!slices.ContainsFunc(members, (*Table).Live), "tableset 2: the members of a group are all live, or none is")
	}
}

// groupStops reports whether a group that must be copied again waits for `refresh`, and the error of a member that is quarantined.
func (c *SchemaChange) groupStops(members []*Table) (stops bool, cause *fault.Error) {
	if slices.ContainsFunc(members, func(t *Table) bool { return t.Plan.Accepted }) {
		return false, nil
	}
	for _, t := range members {
		cause = cmp.Or(cause, t.Plan.Quarantine)
		stops = stops || cause != nil || c.set.Ask && (t.Live() || t.Stopped())
	}
	return stops, cause
}

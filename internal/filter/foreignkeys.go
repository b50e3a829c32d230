package filter

import (
	"slices"

	"github.com/replicatord/replicatord/pkg/schema"
)

// ForeignKeyGraph describes how foreign keys join a set of tables.
type ForeignKeyGraph struct {
	// References holds the foreign keys that point at each table.
	References map[schema.Name][]schema.ForeignKey
	// Cascades holds those of the References whose effects on the children the source may not log.
	Cascades map[schema.Name][]schema.ForeignKey
	// Group gives a number, from 1, to each set of tables that foreign keys connect and that has a key in Cascades. The target
	// repeats a cascade with foreign_key_checks on, so every table that it consults must be as the source had it.
	Group map[schema.Name]int
	// Strict holds the groups whose cascades must keep their place among the other changes.
	Strict map[int]bool
	// Filtered holds the tables that foreign keys connect to a filtered one. A check of their keys would miss the rows that are left
	// out, so they are in no group, and their keys are not among the Cascades.
	Filtered map[schema.Name]bool
}

// ForeignKeyGraph builds the graph of these tables, of which some are filtered.
func (r Rules) ForeignKeyGraph(tables []*schema.Table, filtered ...schema.Name) ForeignKeyGraph {
	g := ForeignKeyGraph{
		References: map[schema.Name][]schema.ForeignKey{}, Cascades: map[schema.Name][]schema.ForeignKey{},
		Group: map[schema.Name]int{}, Strict: map[int]bool{}, Filtered: map[schema.Name]bool{},
	}
	neighbours, present := map[schema.Name][]schema.Name{}, map[schema.Name]bool{}
	for _, t := range tables {
		present[t.Name] = true
	}
	for _, t := range tables {
		for _, k := range t.ForeignKeys {
			g.References[k.Parent] = append(g.References[k.Parent], k)
			if k.Cascades() && r.RepeatsCascades() {
				g.Cascades[k.Parent] = append(g.Cascades[k.Parent], k)
			}
			if present[k.Parent] {
				neighbours[t.Name], neighbours[k.Parent] = append(neighbours[t.Name], k.Parent), append(neighbours[k.Parent], t.Name)
			}
		}
	}
	for queue := slices.Clone(filtered); len(queue) > 0; queue = queue[1:] {
		if !g.Filtered[queue[0]] {
			g.Filtered[queue[0]], queue = true, append(queue, neighbours[queue[0]]...)
			delete(g.Cascades, queue[0])
		}
	}
	for i, t := range tables {
		if len(g.Cascades[t.Name]) == 0 {
			continue
		}
		for queue := []schema.Name{t.Name}; len(queue) > 0; queue = queue[1:] {
			if g.Group[queue[0]] == 0 {
				g.Group[queue[0]] = i + 1
				queue = append(queue, neighbours[queue[0]]...)
			}
		}
	}
	for _, t := range tables {
		if !g.postponable(t) {
			g.Strict[g.Group[t.Name]] = true
		}
	}
	return g
}

// postponable reports whether a table's cascades may run later than the changes around them. That needs two things: every
// cascade from the table follows a unique key, and no column that ON DELETE SET NULL clears is part of another foreign key, on
// either side.
func (g ForeignKeyGraph) postponable(t *schema.Table) bool {
	among := func(names []string, column int) bool {
		return slices.ContainsFunc(names, func(name string) bool { return t.Column(name) == column })
	}
	for _, k := range g.Cascades[t.Name] {
		if !slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
			return index.Unique && !slices.ContainsFunc(index.Parts, func(p schema.Part) bool { return p.Column < 0 || !among(k.ParentColumns, p.Column) })
		}) {
			return false
		}
	}
	for _, k := range t.ForeignKeys {
		for _, name := range k.Columns {
			nulled := t.Column(name)
			if k.OnDelete == "SET NULL" && (slices.ContainsFunc(g.References[t.Name], func(other schema.ForeignKey) bool { return among(other.ParentColumns, nulled) }) ||
				slices.ContainsFunc(t.ForeignKeys, func(other schema.ForeignKey) bool { return other.Name != k.Name && among(other.Columns, nulled) })) {
				return false
			}
		}
	}
	return true
}

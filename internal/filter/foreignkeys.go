package filter

import (
	"slices"

	"github.com/replicatord/replicatord/pkg/schema"
)

// ForeignKeyGraph is how foreign keys join tables.
type ForeignKeyGraph struct {
	// References holds the foreign keys that point at each table.
	References map[schema.Name][]schema.ForeignKey
	// Cascades holds those of them whose effects the source may not log.
	Cascades map[schema.Name][]schema.ForeignKey
	// Group numbers, from 1, the sets of tables that hold such a key and are
	// joined by any key. A cascade is repeated with checks on, so every table
	// that it consults must be as the source had it.
	Group map[schema.Name]int
	// Strict holds the groups whose cascades must keep their place among the other changes.
	Strict map[int]bool
}

// ForeignKeyGraph finds the links among these tables.
func (r Rules) ForeignKeyGraph(tables []*schema.Table) ForeignKeyGraph {
	l := ForeignKeyGraph{References: map[schema.Name][]schema.ForeignKey{}, Cascades: map[schema.Name][]schema.ForeignKey{}, Group: map[schema.Name]int{}, Strict: map[int]bool{}}
	neighbours, present := map[schema.Name][]schema.Name{}, map[schema.Name]bool{}
	for _, t := range tables {
		present[t.Name] = true
	}
	for _, t := range tables {
		for _, k := range t.ForeignKeys {
			l.References[k.Parent] = append(l.References[k.Parent], k)
			if k.Cascades() && r.RepeatsCascades() {
				l.Cascades[k.Parent] = append(l.Cascades[k.Parent], k)
			}
			if present[k.Parent] {
				neighbours[t.Name], neighbours[k.Parent] = append(neighbours[t.Name], k.Parent), append(neighbours[k.Parent], t.Name)
			}
		}
	}
	for i, t := range tables {
		if len(l.Cascades[t.Name]) == 0 {
			continue
		}
		for queue := []schema.Name{t.Name}; len(queue) > 0; queue = queue[1:] {
			if l.Group[queue[0]] == 0 {
				l.Group[queue[0]] = i + 1
				queue = append(queue, neighbours[queue[0]]...)
			}
		}
	}
	for _, t := range tables {
		if !l.postponable(t) {
			l.Strict[l.Group[t.Name]] = true
		}
	}
	return l
}

// postponable reports whether every cascade from a table follows a unique key,
// and no other foreign key has a column of the table's that one sets to NULL.
func (l ForeignKeyGraph) postponable(t *schema.Table) bool {
	among := func(names []string, column int) bool {
		return slices.ContainsFunc(names, func(name string) bool { return t.Column(name) == column })
	}
	for _, k := range l.Cascades[t.Name] {
		if !slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
			return index.Unique && !slices.ContainsFunc(index.Parts, func(p schema.Part) bool { return p.Column < 0 || !among(k.ParentColumns, p.Column) })
		}) {
			return false
		}
	}
	for _, k := range t.ForeignKeys {
		for _, name := range k.Columns {
			nulled := t.Column(name)
			if k.OnDelete == "SET NULL" && (slices.ContainsFunc(l.References[t.Name], func(other schema.ForeignKey) bool { return among(other.ParentColumns, nulled) }) ||
				slices.ContainsFunc(t.ForeignKeys, func(other schema.ForeignKey) bool { return other.Name != k.Name && among(other.Columns, nulled) })) {
				return false
			}
		}
	}
	return true
}

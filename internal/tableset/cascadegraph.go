package tableset

import (
	"maps"
	"slices"

	"github.com/replicatord/replicatord/pkg/schema"
)

// CascadeGraph holds the cascading foreign keys among the tables whose definitions are known. It never changes. The zero value has none.
//
// A cascade is explicit where the target's own foreign keys do not repeat it, and package cascade must. A pipeline without any has an
// empty graph.
type CascadeGraph struct {
	// below holds the foreign keys that refer to each table, and definitions the tables at both ends of those.
	below       map[schema.Name][]*CascadeEdge
	definitions map[schema.Name]*schema.Table
	// reached holds the tables whose rows an explicit cascade changes or reads.
	reached map[schema.Name]bool
}

// CascadeEdge is one cascading foreign key.
type CascadeEdge struct {
	Key   schema.ForeignKey
	Child *schema.Table
	// Explicit is set if it leads to a destination that takes an explicit cascade, at once or by way of other keys.
	Explicit bool
}

// Repetition is how a destination gets the cascades of one foreign key.
type Repetition uint8

// The repetitions.
const (
	// NotRepeated is for a user who accepts orphans.
	NotRepeated Repetition = iota
	ByForeignKey
	Explicitly
)

// Repetition returns how the table gets the cascades of one of its source's foreign keys. It must have a RowDefinition.
func (t *Table) Repetition(k schema.ForeignKey) Repetition {
	p, err := t.Project(t.RowDefinition())
	switch hasKey := err == nil && t.set.Rules.CanRepeatCascade(p, k); {
	case hasKey && !t.set.Groups.Links.Filtered[t.Source]:
		return ByForeignKey
	case hasKey || !t.AcceptsOrphans():
		return Explicitly
	}
	return NotRepeated
}

// LinkCascades makes the graph of the records' definitions, and of some ancestors that have no record with one.
func (s *Set) LinkCascades(ancestors map[schema.Name]*schema.Table) {
	g := CascadeGraph{below: map[schema.Name][]*CascadeEdge{}, definitions: map[schema.Name]*schema.Table{}, reached: map[schema.Name]bool{}}
	maps.Copy(g.definitions, ancestors)
	for _, name := range s.sources {
		if definition := s.DefinitionOf(name); definition != nil {
			g.definitions[name] = definition
		}
	}
	above := map[schema.Name][]*CascadeEdge{}
	var explicit []*CascadeEdge
	for _, name := range slices.SortedFunc(maps.Keys(g.definitions), schema.Name.Compare) {
		for _, k := range g.definitions[name].ForeignKeys {
			if !k.Cascades() {
				continue
			}
			edge := &CascadeEdge{Key: k, Child: g.definitions[name]}
			g.below[k.Parent], above[name] = append(g.below[k.Parent], edge), append(above[name], edge)
			if slices.ContainsFunc(s.chosen[name], func(t *Table) bool { return t.RowDefinition() != nil && t.Repetition(k) == Explicitly }) {
				explicit = append(explicit, edge)
			}
		}
	}
	if s.Cascades = (CascadeGraph{}); len(explicit) == 0 {
		return
	}
	for queue := explicit; len(queue) > 0; queue = queue[1:] {
		if edge := queue[0]; !edge.Explicit {
			edge.Explicit, queue = true, append(queue, above[edge.Key.Parent]...)
			for _, reached := range g.Downwards(edge) {
				g.reached[reached.Child.Name] = true
			}
		}
	}
	s.Cascades = g
}

// Empty reports whether no cascade is explicit.
func (g CascadeGraph) Empty() bool { return g.below == nil }

// Below returns the foreign keys that refer to a table.
func (g CascadeGraph) Below(parent schema.Name) []*CascadeEdge { return g.below[parent] }

// Definition returns that of a table at either end of a foreign key, or nil.
func (g CascadeGraph) Definition(name schema.Name) *schema.Table { return g.definitions[name] }

// Reaches reports whether an explicit cascade may change or read a table's rows.
func (g CascadeGraph) Reaches(name schema.Name) bool { return g.reached[name] }

// Downwards returns some foreign keys, and all that their cascades can pass on through. It has each of them once.
func (g CascadeGraph) Downwards(first ...*CascadeEdge) (edges []*CascadeEdge) {
	for queue := slices.Clone(first); len(queue) > 0; queue = queue[1:] {
		if edge := queue[0]; !slices.Contains(edges, edge) {
			edges, queue = append(edges, edge), append(queue, g.below[edge.Child.Name]...)
		}
	}
	return edges
}

// WithAncestors returns the definitions of some tables, and of those from which an explicit cascade can come down to them. A reader
// that is to bring the tables their changes must decode all these.
func (g CascadeGraph) WithAncestors(tables []*Table) []*schema.Table {
	definitions := Definitions(tables)
	for i := 0; i < len(definitions); i++ {
		for _, k := range definitions[i].ForeignKeys {
			if parent := g.definitions[k.Parent]; parent != nil && k.Cascades() && g.reached[definitions[i].Name] && !slices.Contains(definitions, parent) {
				definitions = append(definitions, parent)
			}
		}
	}
	return definitions
}

package cascade

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A filtered key source lacks some of the rows that a cascade goes through. That does no harm while the target has none of their
// children, which is so if each child on the target has its parent there.

// findOrphans fills orphaned for the keys that a cascade can reach by way of a filtered table. Nothing of that cascade has been written yet.
func (r *Repeater) findOrphans(ctx context.Context, first []*tableset.CascadeEdge) error {
	var belowFilters []*tableset.CascadeEdge
	for _, edge := range r.Graph.Downwards(first...) {
		destinations, err := r.Destinations(ctx, edge.Child)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(destinations, func(b *tableset.Binding) bool { return b.Projection.Filter != nil }) {
			belowFilters = append(belowFilters, r.Graph.Below(edge.Child.Name)...)
		}
	}
	r.orphaned = map[*tableset.CascadeEdge]bool{}
	for _, edge := range r.Graph.Downwards(belowFilters...) {
		found, err := r.mayHaveOrphans(ctx, edge)
		if err != nil {
			return err
		}
		r.orphaned[edge] = found
	}
	return nil
}

// mayHaveOrphans reports whether the target may lack the parent of a row that it has of a foreign key's child.
func (r *Repeater) mayHaveOrphans(ctx context.Context, edge *tableset.CascadeEdge) (bool, error) {
	k := edge.Key
	children, err := r.Destinations(ctx, edge.Child)
	if err != nil || len(children) == 0 {
		return false, err
	}
	parents, err := r.Destinations(ctx, r.Graph.Definition(k.Parent))
	parent := bestKeySource(parents, k.ParentColumns)
	if parent == nil {
		return true, err
	}
	for _, child := range children {
		if child.Of.Repetition(k) == tableset.NotRepeated {
			continue
		}
		maskedAlike := slices.EqualFunc(k.Columns, k.ParentColumns, func(a, b string) bool { return child.Projection.MaskOf(a) == parent.Projection.MaskOf(b) })
		if !maskedAlike || !child.Projection.CanFindRowsBy(k.Columns) {
			return true, nil
		}
		if found, err := r.searchOrphans(ctx, k, child, parent); found || err != nil {
			return true, err
		}
	}
	return false, nil
}

// searchOrphans looks at all of a destination's rows once, and afterwards only at those whose keys have been written since.
func (r *Repeater) searchOrphans(ctx context.Context, k schema.ForeignKey, child, parent *tableset.Binding) (found bool, err error) {
	searched := []transform.Selection{child.Rows()}
	if last := r.Scans.takeParentage(k, child, parent); last != nil {
		searched = nil
		for some := range slices.Chunk(last.written, transform.KeysPerStatement) {
			searched = append(searched, child.Rows().With(k.Columns, some))
		}
	}
	for i := 0; i < len(searched) && !found && err == nil; i++ {
		err = r.Target.Select(ctx, searched[i].OrphansSQL(k, parent.Rows()), 1, func(change.Row) { found = true })
	}
	if err == nil && !found {
		r.Scans.noteParentage(k, child, parent)
	}
	return found, err
}

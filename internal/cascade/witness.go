package cascade

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
)

// step is an effect of which the foreign key's action has yet to be applied.
type step struct {
	effect
	action string
}

// passOn returns what an effect sets off in the child's own children.
func (r *Repeater) passOn(ctx context.Context, e effect, takers []*tableset.Binding) (steps []step, _ error) {
	k := e.edge.Key
	native := e.native && slices.ContainsFunc(takers, func(b *tableset.Binding) bool { return b.Of.Repetition(k) == tableset.ByForeignKey })
	for _, edge := range r.Graph.Below(e.edge.Child.Name) {
		// places holds the index in our key of each column that the next one refers to, or -1.
		places := make([]int, len(edge.Key.ParentColumns))
		for i, column := range edge.Key.ParentColumns {
			places[i] = slices.IndexFunc(k.Columns, func(own string) bool { return server.SameName(own, column) })
		}
		action := edge.Key.OnDelete
		if e.new != nil {
			action = edge.Key.OnUpdate
		}
		if action == "" || native && !edge.Explicit || e.new != nil && slices.Max(places) < 0 {
			continue
		}
		keys, known, err := r.childKeys(ctx, e, takers, edge, places)
		if err == nil && !known {
			err = r.giveUp(ctx, edge, native, fmt.Sprintf("a cascade from %s was not logged, and the rows of %s that it went through are not known", k.Parent, e.edge.Child.Name))
		}
		if err != nil {
			return nil, err
		}
		next := step{effect{edge: edge, old: keys, native: native, depth: e.depth + 1, at: e.at}, action}
		if e.new == nil {
			steps = append(steps, next)
			continue
		}
		for _, key := range keys {
			next.old, next.new = [][]transform.Value{key}, withValues(key, places, e.new)
			if !slices.EqualFunc(key, next.new, sameValue) {
				steps = append(steps, next)
			}
		}
	}
	return steps, nil
}

// withValues returns a key in which each column that has a place takes the value at that place.
func withValues(key []transform.Value, places []int, values []transform.Value) []transform.Value {
	key = slices.Clone(key)
	for i, place := range places {
		if place >= 0 {
			key[i] = values[place]
		}
	}
	return key
}

// childKeys returns the values that a further foreign key refers to, in the rows that an effect changes.
func (r *Repeater) childKeys(ctx context.Context, e effect, takers []*tableset.Binding, further *tableset.CascadeEdge, places []int) (keys [][]transform.Value, known bool, _ error) {
	if !slices.Contains(places, -1) { // It refers to the very columns that the cascade has come by.
		for _, key := range e.old {
			keys = append(keys, withValues(make([]transform.Value, len(places)), places, key))
		}
		return keys, true, nil
	}
	by, wanted := e.edge.Key.Columns, further.Key.ParentColumns
	witness := bestWitness(takers, slices.Concat(by, wanted))
	if witness == nil {
		return nil, false, nil
	}
	p := witness.Projection
	sought, found, err := r.masked(ctx, p, by, e.old)
	if !found || err != nil {
		return nil, false, err
	}
	for some := range slices.Chunk(sought, keysPerStatement) {
		rows, err := r.Target.Select(ctx, p.Select(witness.Writer.Name(), witness.Writer.Source(), by, some).ValuesSQL(wanted, maxWitnessed+1), len(wanted))
		if err != nil || len(keys)+len(rows) > maxWitnessed {
			return nil, false, err
		}
		for _, row := range rows {
			key := make([]transform.Value, len(wanted))
			for i, cell := range row.Cells(nil) {
				key[i] = transform.Value{Cell: cell, Mask: p.MaskOf(wanted[i])}
			}
			keys = append(keys, key)
		}
	}
	if p.Filter != nil {
		r.noteUnwitnessed(further)
	}
	return keys, true, nil
}

// bestWitness returns a destination that shows which of a table's rows have which values in some columns, or nil.
func bestWitness(takers []*tableset.Binding, columns []string) *tableset.Binding {
	fit := slices.DeleteFunc(slices.Clone(takers), func(b *tableset.Binding) bool { return !b.IsExact() || !b.Projection.CanFindRowsBy(columns) })
	if len(fit) == 0 {
		return nil
	}
	drawbacks := func(b *tableset.Binding) (weight int) {
		for i, has := range []bool{b.Writer.Append, b.Projection.HasMasks(), b.Projection.Filter != nil} {
			if has {
				weight |= 1 << i
			}
		}
		return weight
	}
	return slices.MinFunc(fit, func(a, b *tableset.Binding) int { return drawbacks(a) - drawbacks(b) })
}

// giveUp reports each destination that a cascade through a foreign key can reach, but for those that the target's own keys see to.
func (r *Repeater) giveUp(ctx context.Context, first *tableset.CascadeEdge, native bool, why string) error {
	edges := r.Graph.Downwards(first)
	for _, edge := range edges {
		takers, err := r.Takers(ctx, edge.Child)
		for i := 0; i < len(takers) && err == nil; i++ {
			if how := takers[i].Of.Repetition(edge.Key); how == tableset.Explicitly || how == tableset.ByForeignKey && (!native || edge != first) {
				err = r.Unknown(takers[i], why)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Repeater) noteUnwitnessed(first *tableset.CascadeEdge) {
	for _, edge := range r.Graph.Downwards(first) {
		if !slices.Contains(r.unwitnessed, edge) {
			r.unwitnessed = append(r.unwitnessed, edge)
		}
	}
}

// Finish looks for the rows that a filtered witness may have missed. Call it once the batch is written.
func (r *Repeater) Finish(ctx context.Context) error {
	for _, edge := range r.unwitnessed {
		whole, err := r.haveTheirParents(ctx, edge)
		if err == nil && !whole {
			err = r.giveUp(ctx, edge, false, fmt.Sprintf("a cascade that was not logged may have gone through rows of %s that its filter leaves out", edge.Key.Parent))
		}
		if err != nil {
			return err
		}
	}
	r.unwitnessed = nil
	return nil
}

// haveTheirParents reports whether the target has the parent of each row that it has of a foreign key's child.
func (r *Repeater) haveTheirParents(ctx context.Context, edge *tableset.CascadeEdge) (bool, error) {
	k := edge.Key
	children, err := r.Takers(ctx, edge.Child)
	if err != nil || len(children) == 0 {
		return true, err
	}
	parents, err := r.Takers(ctx, r.Graph.Definition(k.Parent))
	parent := bestWitness(parents, k.ParentColumns)
	if parent == nil {
		return false, err
	}
	all := func(b *tableset.Binding) transform.Selection {
		return b.Projection.SelectAll(b.Writer.Name(), b.Writer.Source())
	}
	for _, child := range children {
		if child.Of.Repetition(k) == tableset.NotRepeated {
			continue
		}
		maskedAlike := slices.EqualFunc(k.Columns, k.ParentColumns, func(a, b string) bool { return child.Projection.MaskOf(a) == parent.Projection.MaskOf(b) })
		if !maskedAlike || !child.Projection.CanFindRowsBy(k.Columns) {
			return false, nil
		}
		if orphans, err := r.Target.Select(ctx, all(child).OrphansSQL(k, all(parent)), 1); len(orphans) > 0 || err != nil {
			return false, err
		}
	}
	return true, nil
}

package cascade

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
)

// step is an effect of which the foreign key's action has yet to be applied.
type step struct {
	effect
	action string
}

// passOn returns what an effect sets off in the child's own children.
func (r *Repeater) passOn(ctx context.Context, e effect, destinations []*tableset.Binding) (steps []step, _ error) {
	k := e.edge.Key
	native := e.native && slices.ContainsFunc(destinations, func(b *tableset.Binding) bool { return b.Of.Repetition(k) == tableset.ByForeignKey })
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
		keys, known, err := r.childKeys(ctx, e, destinations, edge, places)
		if err == nil && !known {
			err = r.giveUp(ctx, edge, native, fmt.Sprintf("a cascade from %s was not logged, and the rows of %s that it went through are not known", k.Parent, e.edge.Child.Name))
		}
		if err != nil {
			return nil, err
		}
		next := step{effect{edge: edge, old: keys, native: native, withheld: e.withheld && !slices.Contains(places, -1), depth: e.depth + 1, at: e.at}, action}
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
func (r *Repeater) childKeys(ctx context.Context, e effect, destinations []*tableset.Binding, further *tableset.CascadeEdge, places []int) (keys [][]transform.Value, known bool, _ error) {
	if !slices.Contains(places, -1) { // It refers to the very columns that the cascade has come by.
		for _, key := range e.old {
			keys = append(keys, withValues(make([]transform.Value, len(places)), places, key))
		}
		return keys, true, nil
	}
	by, wanted := e.edge.Key.Columns, further.Key.ParentColumns
	keySource := bestKeySource(destinations, slices.Concat(by, wanted))
	if keySource == nil || keySource.Projection.Filter != nil && slices.ContainsFunc(r.Graph.Downwards(further), func(edge *tableset.CascadeEdge) bool { return r.orphaned[edge] }) {
		return nil, false, nil
	}
	p := keySource.Projection
	sought, found, err := r.masked(ctx, p, by, e.old)
	if found && err == nil {
		sought, err = r.sendable(ctx, e, keySource, sought)
	}
	if !found || err != nil {
		return nil, false, err
	}
	for some := range slices.Chunk(sought, transform.KeysPerStatement) {
		query := fmt.Sprint(keySource.Rows().With(by, some).ValuesSQL(wanted), " LIMIT ", maxKeys+1)
		err := r.Target.Select(ctx, query, len(wanted), func(row change.Row) { keys = append(keys, valuesOf(p, wanted, row.Cells(nil))) })
		if err != nil || len(keys) > maxKeys {
			return nil, false, err
		}
	}
	return keys, true, nil
}

// valuesOf returns the cells that a destination has for some of the source's columns.
func valuesOf(p *transform.Projection, columns []string, cells [][]byte) (key []transform.Value) {
	for i, cell := range cells {
		key = append(key, transform.Value{Cell: cell, Mask: p.MaskOf(columns[i])})
	}
	return key
}

// bestKeySource returns a destination that shows which of a table's rows have which values in some columns, or nil.
func bestKeySource(destinations []*tableset.Binding, columns []string) *tableset.Binding {
	fit := slices.DeleteFunc(slices.Clone(destinations), func(b *tableset.Binding) bool { return !b.IsExact() || !b.Projection.CanFindRowsBy(columns) })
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
	for _, edge := range r.Graph.Downwards(first) {
		destinations, err := r.Destinations(ctx, edge.Child)
		for i := 0; i < len(destinations) && err == nil; i++ {
			if how := destinations[i].Of.Repetition(edge.Key); how == tableset.Explicitly || how == tableset.ByForeignKey && (!native || edge != first) {
				err = r.Unknown(destinations[i], why)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

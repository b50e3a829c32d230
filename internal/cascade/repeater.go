package cascade

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// maxDepth is how far InnoDB lets a cascade go. Only rows that refer to each other in a circle lead a Repeater further.
	maxDepth = 15
	// maxKeys bounds the keys that are in memory for one level.
	maxKeys = 100_000
)

// Target is the leader's open transaction.
type Target interface {
	// Write runs statements that change rows, or move them between tables of the target.
	Write(ctx context.Context, moves ...transform.RowStatement) error
	// Select calls visit with each of a query's rows. No error holds any of its values.
	Select(ctx context.Context, query string, columns int, visit func(change.Row)) error
}

// Repeater repeats the cascades of one batch. Of the changes before each, those to the tables that the graph Reaches must have been written.
type Repeater struct {
	Graph  tableset.CascadeGraph
	Target Target
	Source collation.Source
	// Destinations returns the bindings through which a source table takes the batch's changes.
	Destinations func(ctx context.Context, definition *schema.Table) ([]*tableset.Binding, error)
	// Unknown is told of each destination that a cascade may have changed in a way that cannot be known.
	Unknown func(b *tableset.Binding, why string) error

	Scans *ScanCache

	projector transform.Projector
	// orphaned holds the foreign keys of which the target may have a child without its parent, as of the start of a Repeat.
	orphaned map[*tableset.CascadeEdge]bool
}

// effect is what a cascade does through one foreign key. Its values are in the order of that key's columns.
type effect struct {
	edge *tableset.CascadeEdge
	// old holds the keys whose children are changed. They get the values in new, or are deleted if that is nil.
	old [][]transform.Value
	new []transform.Value
	// native is set if the target's own foreign keys carry the cascade as far as the parent.
	native bool
	// withheld is set if the target may not see the keys, unless it has them already.
	withheld bool
	depth    int
	at       *change.Commit
}

// Starts returns the foreign keys through which a change sets off an explicit cascade.
func Starts(g tableset.CascadeGraph, c *change.Change) (edges []*tableset.CascadeEdge) {
	if !c.Cascades || c.Before == nil {
		return nil
	}
	for _, edge := range g.Below(c.Table.Name) {
		k := edge.Key
		if edge.Explicit && (c.After == nil && k.OnDelete != "" ||
			c.After != nil && k.OnUpdate != "" && !slices.EqualFunc(keyOf(c.Table, c.Before, k), keyOf(c.Table, c.After, k), sameValue)) {
			edges = append(edges, edge)
		}
	}
	return edges
}

// keyOf returns the values of a parent's row that a foreign key refers to. It is nil if the definition lacks a column, which a
// server allows while foreign key checks are off.
func keyOf(parent *schema.Table, row change.Row, k schema.ForeignKey) (key []transform.Value) {
	cells := row.Cells(nil)
	for _, column := range k.ParentColumns {
		at := parent.Column(column)
		if at < 0 {
			return nil
		}
		key = append(key, transform.Value{Cell: cells[at]})
	}
	return key
}

func sameValue(a, b transform.Value) bool {
	return bytes.Equal(a.Cell, b.Cell) && isNull(a) == isNull(b)
}
func isNull(v transform.Value) bool { return v.Cell == nil }

// Repeat follows changes of one table, each of which Starts a cascade: one update, or deletes that may share statements.
// Withheld is set if the keys of those rows must not reach the target.
func (r *Repeater) Repeat(ctx context.Context, changes []*change.Change, withheld bool) error {
	first := changes[0]
	edges := Starts(r.Graph, first)
	if err := r.findOrphans(ctx, edges); err != nil {
		return err
	}
	for _, edge := range edges {
		e := effect{edge: edge, native: true, withheld: withheld, at: first.Commit}
		for _, c := range changes {
			e.old = append(e.old, keyOf(c.Table, c.Before, edge.Key))
		}
		action := edge.Key.OnDelete
		if first.After != nil {
			action, e.new = edge.Key.OnUpdate, keyOf(first.Table, first.After, edge.Key)
		}
		if err := r.follow(ctx, e, action); err != nil {
			return err
		}
	}
	return nil
}

// follow carries out a foreign key's action, and all that follows from it.
func (r *Repeater) follow(ctx context.Context, e effect, action string) error {
	k := e.edge.Key
	if action == "SET NULL" {
		e.new = make([]transform.Value, len(k.Columns))
	}
	e.old = slices.DeleteFunc(e.old, func(key []transform.Value) bool { return key == nil || slices.ContainsFunc(key, isNull) })
	if len(e.old) == 0 || e.depth > maxDepth {
		return nil
	}
	destinations, err := r.Destinations(ctx, e.edge.Child)
	if err != nil {
		return err
	}
	next, err := r.passOn(ctx, e, destinations) // It must see the rows as they are before this effect.
	for i := 0; i < len(destinations) && err == nil; i++ {
		if how := destinations[i].Of.Repetition(k); how == tableset.Explicitly || how == tableset.ByForeignKey && !e.native {
			err = fault.About(e.edge.Child.Name, r.write(ctx, e, destinations[i]))
		}
	}
	for i := 0; i < len(next) && err == nil; i++ {
		err = r.follow(ctx, next[i].effect, next[i].action)
	}
	return err
}

// write carries an effect out on one destination.
func (r *Repeater) write(ctx context.Context, e effect, b *tableset.Binding) error {
	k, p := e.edge.Key, b.Projection
	why := fmt.Sprintf("a cascade from %s was not logged, and ", k.Parent)
	setsKey := e.new != nil && !slices.ContainsFunc(e.new, isNull)
	if setsKey && !b.Writer.Exact && !b.Captures() { // A chunk may show a later moment, at which other rows have the old key.
		return r.Unknown(b, why+"changed a key during its copy")
	}
	keys, found, err := r.masked(ctx, p, k.Columns, append(slices.Clip(e.old), e.new))
	if err != nil {
		return err
	}
	if !found {
		return r.Unknown(b, why+"its rows cannot be found by that key")
	}
	values := keys[len(e.old)]
	if keys, err = r.sendable(ctx, e, b, keys[:len(e.old)]); err != nil {
		return err
	}
	if values != nil && p.Filter != nil && slices.ContainsFunc(k.Columns, func(column string) bool { return slices.Contains(p.Filter.Columns, p.Source.Column(column)) }) {
		switch moved, err := r.moveAcrossFilter(ctx, p, e); {
		case err != nil:
			return err
		case moved == mayEnter:
			return r.Unknown(b, why+"may have moved rows into or out of its filter")
		case moved == leaves:
			values = nil
			r.Scans.Forget() // The children of those rows stay.
		}
	}
	if values != nil && len(keys) > 0 {
		r.Scans.noteKey(b, k.Columns, values)
	}
	for some := range slices.Chunk(keys, transform.KeysPerStatement) {
		rows := b.Rows().With(k.Columns, some)
		statement := rows.Remove
		if values != nil {
			statement = func(at *change.Commit) transform.RowStatement { return rows.Update(k.Columns, values, at) }
		}
		if err := r.Target.Write(ctx, statement(cmp.Or(e.at, &change.Commit{}))); err != nil {
			return err
		}
	}
	return nil
}

// rowWith returns a row of a definition that has the clear ones among some values, and is NULL otherwise.
func rowWith(t *schema.Table, columns []string, values []transform.Value) (row change.Row) {
	cells := make([][]byte, len(t.Columns))
	for i, value := range values {
		if value.Mask == mask.Clear {
			cells[t.Column(columns[i])] = value.Cell
		}
	}
	for _, cell := range cells {
		row = row.Append(cell)
	}
	return row
}

// prepare asks the source what a projection must know of some keys.
func (r *Repeater) prepare(ctx context.Context, p *transform.Projection, columns []string, keys [][]transform.Value) error {
	if !p.NeedsPreparing() {
		return nil
	}
	return r.projector.Prepare(ctx, r.Source, func(yield func(*transform.Projection, change.Row) bool) {
		for i := 0; i < len(keys) && yield(p, rowWith(p.Source, columns, keys[i])); i++ { //nolint:revive // yield does the work
		}
	})
}

// masked returns some keys as a destination holds them. It returns false if the destination cannot be searched for them.
func (r *Repeater) masked(ctx context.Context, p *transform.Projection, columns []string, keys [][]transform.Value) (held [][]transform.Value, found bool, _ error) {
	if !p.CanFindRowsBy(columns) {
		return nil, false, nil
	}
	if err := r.prepare(ctx, p, columns, keys); err != nil {
		return nil, false, err
	}
	for _, key := range keys {
		key = slices.Clone(key)
		for i, value := range key {
			at := p.Source.Column(columns[i])
			if wanted := p.MaskOf(columns[i]); value.Mask == mask.Clear {
				key[i] = transform.Value{Cell: bytes.Clone(r.projector.Masked(p, at, value.Cell)), Mask: wanted}
			} else if value.Mask != wanted {
				return nil, false, nil
			}
		}
		held = append(held, key)
	}
	return held, true, r.projector.CheckPrepared()
}

// move is what new values of a foreign key mean for a filter that reads them.
type move uint8

const (
	stays move = iota
	leaves
	// mayEnter also stands for a move that the key alone does not decide.
	mayEnter
)

func (r *Repeater) moveAcrossFilter(ctx context.Context, p *transform.Projection, e effect) (move, error) {
	columns, keys := e.edge.Key.Columns, append(slices.Clip(e.old), e.new)
	isInKey := func(at int) bool {
		i := slices.IndexFunc(columns, func(column string) bool { return p.Source.Column(column) == at })
		return i >= 0 && e.old[0][i].Mask == mask.Clear && e.new[i].Mask == mask.Clear
	}
	if slices.ContainsFunc(p.Filter.Columns, func(at int) bool { return !isInKey(at) }) {
		return mayEnter, nil
	}
	if err := r.prepare(ctx, p, columns, keys); err != nil {
		return mayEnter, err
	}
	isOutside := func(key []transform.Value) bool { return !r.projector.Admits(p, rowWith(p.Source, columns, key)) }
	moved := stays
	if isOutside(e.new) {
		moved = leaves
	} else if slices.ContainsFunc(e.old, isOutside) {
		moved = mayEnter
	}
	return moved, r.projector.CheckPrepared()
}

package replay

import (
	"context"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/cascade"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The rows of a prepared XA transaction are stored on the target, so they must hold nothing that is withheld. A table with a filter
// or a mask has its rows stored once per destination, already filtered and masked for it. They are stored under the table's name, the
// destination's and a digest of those settings, so that no later settings take them for their own.

// screenedSeparator divides those three. No table's name can hold it.
const screenedSeparator = "\x00"

// screenedName returns the name for a record's rows. The projection is nil for the part of the name that no setting changes.
func (x *XA) screenedName(t *tableset.Table, p *transform.Projection) schema.Name {
	name := schema.Name{Database: t.Source.Database, Table: t.Source.Table + screenedSeparator + t.Target.SQL() + screenedSeparator}
	if p != nil {
		name.Table += p.ScreeningDigest(x.Tables.MaskKey)
	}
	return name
}

// sourceOfStored returns the source table whose rows are stored under a name.
func sourceOfStored(name schema.Name) schema.Name {
	name.Table, _, _ = strings.Cut(name.Table, screenedSeparator)
	return name
}

// storedForm says how the rows of one table are stored.
type storedForm struct {
	projections []*transform.Projection
	// screenedAs has a definition for each of the projections, if any has a filter or a mask. Only its name counts.
	screenedAs []*schema.Table
	// whole is set if the rows are stored as they are.
	whole bool
}

func (x *XA) storedFormOf(definition *schema.Table) (form storedForm, err error) {
	for _, t := range x.Tables.Of(definition.Name) {
		p, err := t.Project(definition)
		if err != nil && t.RowDefinition() != nil {
			return form, err
		}
		if err == nil {
			form.projections, form.screenedAs = append(form.projections, p), append(form.screenedAs, &schema.Table{Name: x.screenedName(t, p)})
		}
	}
	if !slices.ContainsFunc(form.projections, (*transform.Projection).Screens) {
		form.screenedAs = nil
	}
	form.whole = form.screenedAs == nil && !x.Tables.WithholdsOf(definition.Name) && x.Tables.DefinitionOf(definition.Name) != nil
	return form, nil
}

// screen returns a batch as it may be stored. It also returns the tables that miss a cascade, because what sets that off is not stored.
func (x *XA) screen(ctx context.Context, b *change.Batch) (stored *change.Batch, missing []*tableset.Table, err error) {
	forms, bindings := map[*schema.Table]storedForm{}, Bindings{}
	for _, c := range b.Changes {
		if _, known := forms[c.Table]; known {
			continue
		}
		if forms[c.Table], err = x.storedFormOf(c.Table); err != nil {
			return nil, nil, err
		}
		for _, p := range forms[c.Table].projections {
			bindings[c.Table] = append(bindings[c.Table], &tableset.Binding{Projection: p})
		}
	}
	if err := x.Rows.prepare(ctx, b, bindings); err != nil {
		return nil, nil, err
	}
	stored, savepoints := &change.Batch{}, b.Savepoints
	projector := &x.Rows.projector
	projector.Arena = &stored.Arena
	for i, c := range b.Changes {
		savepoints = transform.CarrySavepoints(stored, savepoints, i)
		form := forms[c.Table]
		if !form.whole {
			missing = x.addReached(missing, &c)
		}
		switch {
		case form.whole:
			stored.Changes = append(stored.Changes, c)
		case form.screenedAs == nil && len(form.projections) > 0:
			c.Before, c.After = projector.BlankUnused(c.Before, form.projections), projector.BlankUnused(c.After, form.projections)
			stored.Changes = append(stored.Changes, c)
		}
		for n, as := range form.screenedAs {
			p := form.projections[n]
			if own, remains := projector.Filtered(p, c); remains {
				own.Table, own.Before, own.After = as, projector.Screen(p, own.Before), projector.Screen(p, own.After)
				stored.Changes = append(stored.Changes, own)
			}
		}
	}
	transform.CarrySavepoints(stored, savepoints, len(b.Changes))
	return stored, missing, projector.CheckPrepared()
}

// addReached adds the tables that a change's explicit cascades can reach.
func (x *XA) addReached(tables []*tableset.Table, c *change.Change) []*tableset.Table {
	for _, first := range cascade.Starts(x.Tables.Cascades, c) {
		for _, t := range reachedThrough(x.Tables, first) {
			if !slices.Contains(tables, t) {
				tables = append(tables, t)
			}
		}
	}
	return tables
}

// reachedThrough returns the tables that get the cascades of a foreign key, or those that follow from it.
func reachedThrough(tables *tableset.Set, first *tableset.CascadeEdge) (reached []*tableset.Table) {
	for _, edge := range tables.Cascades.Downwards(first) {
		for _, t := range tables.Of(edge.Child.Name) {
			if t.RowDefinition() != nil && t.Repetition(edge.Key) != tableset.NotRepeated {
				reached = append(reached, t)
			}
		}
	}
	return reached
}

// storedDefinition returns the definition with which the rows that are stored under a name are written, or nil if none takes them.
// Screened rows get one of their own, by which the RowWriter knows their destination.
func (x *XA) storedDefinition(name schema.Name) *schema.Table {
	source := sourceOfStored(name)
	if source == name {
		return x.Tables.DefinitionOf(name)
	}
	for _, t := range x.Tables.Of(source) {
		if !strings.HasPrefix(name.Table, x.screenedName(t, nil).Table) || t.RowDefinition() == nil {
			continue
		}
		if p, err := t.Project(t.RowDefinition()); err != nil || x.screenedName(t, p) != name {
			x.Tables.Doubts.Raise(t, tableset.RowsInDoubt(doubt.XACommit, "an XA transaction has committed that was stored under another filter or mask"))
			return nil
		}
		for definition, taker := range x.Rows.screened {
			if taker == t {
				return definition
			}
		}
		definition := new(*t.RowDefinition())
		x.Rows.screened[definition] = t
		return definition
	}
	return nil
}

package replay

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/cascade"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Route says where the changes of one batch go.
type Route struct {
	Bindings Bindings
	// Bind adds the bindings of a table that only a cascade changes. If it is nil, Bindings has all there are.
	Bind func(ctx context.Context, definition *schema.Table) error
	// Unknown is as for a cascade.Repeater.
	Unknown func(b *tableset.Binding, why string) error
}

func (r Route) destinations(ctx context.Context, definition *schema.Table) (_ []*tableset.Binding, err error) {
	if _, bound := r.Bindings[definition]; !bound && r.Bind != nil {
		err = r.Bind(ctx, definition)
	}
	return r.Bindings[definition], err
}

// Deliver writes each change of a batch through the bindings of its table. A change takes the shape
// of its destinations here, unless it is written early (earlywrite.go); a copy's rows take theirs in package copier.
func (w *RowWriter) Deliver(ctx context.Context, b *change.Batch, route Route) error {
	tables, target := w.Transaction.Tables, w.Transaction.Target
	if w.onlyPlainMirrors() {
		return target.Apply(ctx, b, func(definition *schema.Table) (*apply.Target, error) {
			if to := route.Bindings[definition]; len(to) > 0 {
				return to[0].Writer, nil
			}
			return nil, nil
		})
	}
	w.projected.Reset()
	w.Transaction.scans.BeginBatch()
	w.projector.Arena = &w.projected.Arena
	d := &delivery{
		RowWriter: w, batch: b, route: route, writers: map[*schema.Table]*apply.Target{},
		cascades: cascade.Repeater{Graph: tables.Cascades, Target: target, Source: w.Source, Destinations: route.destinations, Unknown: route.Unknown, Scans: &w.Transaction.scans},
	}
	return d.run(ctx)
}

// onlyPlainMirrors reports whether every table takes the source's rows as they are.
func (w *RowWriter) onlyPlainMirrors() bool {
	tables := w.Transaction.Tables
	return !tables.Rules.HasMappings() && !tables.Ledger.HidesColumns() && tables.Cascades.Empty()
}

// delivery is the work on one batch. Changes collect in the RowWriter's projected batch, so that they can be written in runs.
// An explicit cascade is a statement of its own, and so cuts those runs short where it must meet their rows.
type delivery struct {
	*RowWriter
	batch    *change.Batch
	route    Route
	writers  map[*schema.Table]*apply.Target
	cascades cascade.Repeater

	// waiting holds the changes of parents whose cascades run at the next flush, before the collected rows are written.
	waiting []*change.Change
	// withheld is set if the keys of those parents must not reach the target.
	withheld bool
	// blocksCascades is set if something has been collected that the next cascade must come after.
	blocksCascades bool
}

func (d *delivery) run(ctx context.Context) error {
	if err := d.prepare(ctx, d.batch, d.route.Bindings); err != nil {
		return err
	}
	savepoints := d.batch.Savepoints
	for i := range d.batch.Changes {
		if len(savepoints) > 0 && savepoints[0].Before == i {
			savepoints, d.blocksCascades = transform.CarrySavepoints(&d.projected, savepoints, i), true
		}
		if err := d.take(ctx, &d.batch.Changes[i]); err != nil {
			return err
		}
	}
	transform.CarrySavepoints(&d.projected, savepoints, len(d.batch.Changes))
	return d.flush(ctx)
}

// prepare asks the source what the filters and masks of some destinations must know of a batch.
func (w *RowWriter) prepare(ctx context.Context, b *change.Batch, bindings Bindings) error {
	asking := map[*schema.Table][]*transform.Projection{}
	for definition, takers := range bindings {
		for _, to := range takers {
			if to.Projection.NeedsPreparing() {
				asking[definition] = append(asking[definition], to.Projection)
			}
		}
	}
	if len(asking) == 0 {
		return nil
	}
	return w.projector.Prepare(ctx, w.Source, func(yield func(*transform.Projection, change.Row) bool) {
		for i := range b.Changes {
			for _, p := range asking[b.Changes[i].Table] {
				if c := &b.Changes[i]; !yield(p, c.Before) || !yield(p, c.After) {
					return
				}
			}
		}
	})
}

func (d *delivery) take(ctx context.Context, c *change.Change) error {
	if graph := d.cascades.Graph; !graph.Empty() {
		if err := d.awaitCascade(ctx, c); err != nil {
			return err
		}
		d.blocksCascades = d.blocksCascades || graph.Reaches(c.Table.Name)
	}
	for _, to := range d.route.Bindings[c.Table] {
		p := to.Projection
		projected, remains := d.projector.Filtered(p, *c)
		switch holds := to.Writer.Source(); {
		case !remains:
			continue
		case holds == p.Table:
			projected = d.projector.Change(p, projected)
		case c.MayBeGone && c.Cascades && p.CanFindRowsBy(p.KeyColumns()):
			if err := d.removeIfPresent(ctx, to, c); err != nil {
				return err
			}
			continue
		case holds == p.AppendTable:
			projected = d.projector.HistoryRow(p, projected)
		default:
			projected = d.projector.ArchiveChange(p, projected)
		}
		d.projected.Changes = append(d.projected.Changes, projected)
		d.writers[projected.Table] = to.Writer
	}
	if d.projected.Arena.Size() > d.BatchBytes/2 || len(d.projected.Changes) > len(d.batch.Changes) { // Each flush means fewer changes that collapse.
		return d.flush(ctx)
	}
	return nil
}

// awaitCascade notes a change that sets off an explicit cascade. Deletes from one table share their statements, if their commits
// need not be told apart.
func (d *delivery) awaitCascade(ctx context.Context, c *change.Change) error {
	edges := cascade.Starts(d.cascades.Graph, c)
	if d.screened[c.Table] != nil || len(edges) == 0 {
		return nil
	}
	if len(d.waiting) > 0 {
		first := d.waiting[0]
		d.blocksCascades = d.blocksCascades || first.Table != c.Table || first.Commit != c.Commit || first.After != nil || c.After != nil
	}
	if d.blocksCascades {
		if err := d.flush(ctx); err != nil {
			return err
		}
	}
	d.waiting, d.withheld = append(d.waiting, c), d.withheld || d.withholdsKeys(c, edges)
	return nil
}

// withholdsKeys reports whether no destination may see the keys by which a change sets off some cascades.
func (d *delivery) withholdsKeys(c *change.Change, edges []*tableset.CascadeEdge) bool {
	tables, name := d.Transaction.Tables, c.Table.Name
	if !tables.Has(name) {
		return tables.Rules.Excludes(name) || tables.Ledger.MayHoldWithheldData(*tables.Rules, name, nil)
	}
	if !tables.WithholdsOf(name) {
		return slices.ContainsFunc(tables.Of(name), (*tableset.Table).HeldBack)
	}
	return !slices.ContainsFunc(d.route.Bindings[c.Table], func(to *tableset.Binding) bool {
		p := to.Projection
		hides := func(edge *tableset.CascadeEdge) bool {
			return slices.ContainsFunc(edge.Key.ParentColumns, func(column string) bool { return p.MaskOf(column) != mask.Clear })
		}
		return !slices.ContainsFunc(edges, hides) && d.projector.Admits(p, c.Before) && (c.After == nil || d.projector.Admits(p, c.After))
	})
}

// removeIfPresent follows a delete whose row a cascade of the same statement may have taken already. A history or an archive would
// otherwise have that row twice.
func (d *delivery) removeIfPresent(ctx context.Context, to *tableset.Binding, c *change.Change) error {
	p := to.Projection
	key := d.projector.KeyOf(p, c.Before)
	if err := d.flush(ctx); err != nil {
		return err
	}
	rows := to.Rows().With(p.KeyColumns(), [][]transform.Value{key})
	return fault.About(c.Table.Name, d.Transaction.Target.Write(ctx, rows.Remove(c.Commit)))
}

// flush writes all that has been collected.
func (d *delivery) flush(ctx context.Context) error {
	defer d.projected.Reset()
	if err := d.projector.CheckPrepared(); err != nil {
		return err
	}
	if len(d.waiting) > 0 {
		if err := d.cascades.Repeat(ctx, d.waiting, d.withheld); err != nil {
			return err
		}
	}
	d.waiting, d.withheld, d.blocksCascades = d.waiting[:0], false, false
	d.cascades.Scans.NoteWritten(&d.projected)
	if err := d.archiveReplaced(ctx); err != nil {
		return err
	}
	return d.Transaction.Target.Apply(ctx, &d.projected, func(as *schema.Table) (*apply.Target, error) { return d.writers[as], nil })
}

// archiveReplaced is for an archive whose source may have lost rows without logging them, as by a dropped partition or an unknown
// cascade. Only its next copy or comparison tells which. Until then a key that is inserted again shows that its present row is one of
// them, and that must not be overwritten.
func (d *delivery) archiveReplaced(ctx context.Context) error {
	for definition, takers := range d.route.Bindings {
		for _, to := range takers {
			p, plan := to.Projection, &to.Of.Plan
			if to.Writer.Source() != p.ArchiveTable || !p.Table.Keyed() || plan.RowsLostAt.IsZero() {
				continue
			}
			for keys := range slices.Chunk(p.InsertedKeys(d.projected.Changes), transform.KeysPerStatement) {
				at := &change.Commit{Time: plan.RowsLostAt}
				if err := d.Transaction.Target.Write(ctx, to.Rows().With(p.KeyColumns(), keys).Remove(at)); err != nil {
					return fault.About(definition.Name, err)
				}
			}
		}
	}
	return nil
}

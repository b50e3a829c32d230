package copyplan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// LoadBounds is which cursor values one run of `load` reads. It outlives the run's retries.
type LoadBounds struct {
	// From and To bound the cursor for a backfill, which leaves the watermark alone.
	From, To string
	// ends holds each incremental table's upper bound, by slot. It is read once, so that the load ends.
	ends map[schema.Name]string
}

// Backfill reports whether the user has given a bound.
func (b *LoadBounds) Backfill() bool { return b.From != "" || b.To != "" }

func (b *LoadBounds) end(ctx context.Context, slot schema.Name, cursor *source.Cursor) (end string, err error) {
	if end, fixed := b.ends[slot]; fixed {
		return end, nil
	}
	if end, err = cursor.Highest(ctx, b.To); err != nil {
		return "", err
	}
	if b.ends == nil {
		b.ends = map[schema.Name]string{}
	}
	b.ends[slot] = end
	return end, nil
}

// Cover makes a window the first one within some bounds.
func Cover(ctx context.Context, w *tableset.Window, cursor *source.Cursor, bounds source.Bounds) error {
	span, err := cursor.Span(ctx, bounds)
	w.Bounds, w.Where, w.Next = bounds, span.Where, span.Next
	if !w.Backfill {
		w.Watermark = span.Watermark
	}
	return err
}

// chooseWindow decides which of a table's rows a load reads next.
func (p *Planner) chooseWindow(ctx context.Context, plan *Plan) error {
	t, seen, mapping := plan.Table, plan.Table.Copy.Seen, plan.Table.Plan.Mapping
	// Chunks of different moments could hold one unique value twice, and no replay would fix that.
	uniques := slices.DeleteFunc(slices.Clone(seen.Indexes), func(i schema.Index) bool { return !i.Unique })
	if mapping.Mode.Incremental() || len(uniques) > 1 && mapping.Mode == "" {
		plan.Record.Method = tablestate.ByReadView
	}
	t.Copy.Window = tableset.Window{Where: mapping.Where}
	if !mapping.Mode.Incremental() {
		return nil
	}
	if seen.Column(mapping.Cursor) < 0 || plan.Projection.TargetColumn(mapping.Cursor) == "" {
		return fault.New(fault.MappingRefused, fmt.Sprintf("%s has no column %s, or leaves it out", t.Source, mapping.Cursor), "correct cursor")
	}
	if err := p.checkWatermark(ctx, plan); err != nil {
		return err
	}
	cursor, err := p.Source.Cursor(ctx, seen, mapping.Cursor, mapping.Where)
	if err != nil {
		return err
	}
	bounds := cmp.Or(p.Load, &LoadBounds{})
	end, err := bounds.end(ctx, t.Slot(), cursor)
	if err != nil {
		return err
	}
	t.Copy.Window.Backfill = bounds.Backfill()
	return Cover(ctx, &t.Copy.Window, cursor, source.Bounds{
		Watermark: plan.Record.Load.Watermark, Lookback: t.Destination.Lookback, Size: t.Destination.Window, Start: bounds.From, Next: plan.Record.Load.NextWindow, End: end,
	})
}

// checkWatermark forgets a watermark below which the target may lack rows or values. Reading rows again is harmless.
func (p *Planner) checkWatermark(ctx context.Context, plan *Plan) error {
	t, load, ours, identity := plan.Table, &plan.Record.Load, plan.Projection.Table, p.Tables.Servers.Source.Identity
	why := ""
	switch was := p.Tables.Past().PreviousTable(plan.Record); {
	case load.Watermark+load.NextWindow == "":
	case plan.Existing == nil:
		why = "the target's table is gone"
	case was != nil && !translate.SameColumns(was, ours):
		why = "its columns have changed"
	case slices.ContainsFunc(ours.Columns, func(c schema.Column) bool { return plan.Existing.Column(c.Name) < 0 }):
		why = "the target's table lacks a column"
	case load.Server != identity:
		why = "the source is another server"
	case load.NextWindow == "":
		if err := p.Target.CheckUnused(ctx, t.Target, plan.Projection.PresentRowsCondition("")); err == nil {
			why = "the target's table is empty"
		} else if !fault.Is(err, fault.TargetNotEmpty) {
			return err
		}
	}
	load.Server = identity
	if why != "" {
		p.Tables.Log.Warn("reading all rows again", t.LogField(), zap.String("why", why))
		load.Watermark, load.NextWindow = "", ""
	}
	return nil
}

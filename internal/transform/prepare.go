package transform

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/pkg/change"
)

// This file gets the answers that filters and masks need from the source.

// NeedsPreparing reports whether Prepare must see the projection's rows before they are filtered or projected.
func (p *Projection) NeedsPreparing() bool {
	return p.lacksKey || p.Filter != nil && p.Filter.AsksSource || slices.ContainsFunc(p.maskers, func(m *mask.Masker) bool { return m != nil && m.AsksSource() })
}

// Prepare asks the source what filters and masks must know of a batch's rows, all at once. A row may be nil.
func (w *Projector) Prepare(ctx context.Context, source collation.Source, rows iter.Seq2[*Projection, change.Row]) error {
	return settle(ctx, source, &w.answers, rows, func(p *Projection, row change.Row) {
		if w.cells = row.Cells(w.cells); row != nil && p.Filter != nil && p.Filter.AsksSource {
			p.Filter.Passes(w.cells, &w.answers)
		}
		for i := 0; row != nil && i < len(p.maskers); i++ {
			w.askAbout(p, i, w.cells[i])
		}
	})
}

// PrepareCells is Prepare for cells that are only to be Masked. Each comes with the index of its column.
func (w *Projector) PrepareCells(ctx context.Context, source collation.Source, p *Projection, cells iter.Seq2[int, []byte]) error {
	once := func(yield func(*Projection, iter.Seq2[int, []byte]) bool) { yield(p, cells) }
	return settle(ctx, source, &w.answers, once, func(p *Projection, cells iter.Seq2[int, []byte]) {
		for column, cell := range cells {
			w.askAbout(p, column, cell)
		}
	})
}

func (w *Projector) askAbout(p *Projection, column int, cell []byte) {
	if masker := p.MaskerOf(column); masker != nil {
		masker.Ask(cell, &w.answers, &w.scratch)
	}
}

// settle gets the answers that look needs for each of some items of projections.
func settle[T change.Row | iter.Seq2[int, []byte]](ctx context.Context, source collation.Source, answers *collation.Answers, items iter.Seq2[*Projection, T], look func(*Projection, T)) (err error) {
	settleOnly := func(only *Projection) error {
		return answers.Settle(ctx, source, func() {
			for p, item := range items {
				if p.lacksKey {
					err = p.refuse("has a column with a keyed mask, and there is no key", "set mask_key or mask_key_file")
					return
				}
				if only == nil || p == only {
					look(p, item)
				}
			}
		})
	}
	settling := settleOnly(nil)
	if !errors.Is(settling, collation.ErrInvalidText) {
		return cmp.Or(err, settling)
	}
	tried := map[*Projection]bool{}
	for p := range items { // Find the table that has the value.
		if !tried[p] && errors.Is(settleOnly(p), collation.ErrInvalidText) {
			return fault.About(p.Source.Name, fault.New(fault.WriteRejected, "a column that is filtered or hashed holds text that is invalid in its character set",
				"correct the values on the source, and run `replicatord refresh` on the table"))
		}
		tried[p] = true
	}
	return settling
}

// CheckPrepared fails if a row since the last Prepare has lacked an answer. Nothing that was made of those rows may be written then.
func (w *Projector) CheckPrepared() error {
	if w.answers.Complete() {
		return nil
	}
	return fault.New(fault.Internal, "a row was filtered or masked without the source's answer", "report this as a bug")
}

// PrepareRows is Prepare for the rows of a copy, which the source has filtered.
func (w *Projector) PrepareRows(ctx context.Context, source collation.Source, p *Projection, rows []change.Row) error {
	if !p.HasMasks() || !p.NeedsPreparing() {
		return nil
	}
	return w.PrepareCells(ctx, source, p, func(yield func(int, []byte) bool) {
		for _, row := range rows {
			w.cells = row.Cells(w.cells)
			for column, cell := range w.cells {
				if !yield(column, cell) {
					return
				}
			}
		}
	})
}

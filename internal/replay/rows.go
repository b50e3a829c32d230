package replay

import (
	"context"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Feed says which reader a batch comes from, and so which tables take it. That is the main reader, or the second reader that
// catches a read view up.
type Feed struct {
	// view is nil for the main reader.
	view *tableset.ReadView
	// xaPart counts the stored batches of the XA transaction that is being read, and xaCommit is that of its last row.
	xaPart   int
	xaCommit *change.Commit
}

// ViewFeed returns the feed for the tables of a read view.
func ViewFeed(view *tableset.ReadView) *Feed { return &Feed{view: view} }

// takes reports whether a table gets its changes from this feed.
func (f *Feed) takes(t *tableset.Table) bool {
	if f.view != nil {
		return f.view.Has(t)
	}
	return t.HasRows() && t.Plan.Method == tablestate.ByChunks
}

// Bindings holds where the changes of each source table go.
type Bindings map[*schema.Table][]*tableset.Binding

// RowWriter writes the rows of batches into the open transaction.
type RowWriter struct {
	Transaction *Transaction
	Sequences   *Sequences
	BatchBytes  int

	// projected is the memory in which changes become those of their destinations.
	projected change.Batch
}

// write puts a batch's changes into the tables that take them from a feed.
func (w *RowWriter) write(ctx context.Context, f *Feed, b *change.Batch) error {
	if len(b.Changes) == 0 && len(b.Savepoints) == 0 {
		return nil
	}
	tx := w.Transaction
	tx.noteWrite(b.Open)
	defer tx.Meter.Batch(b.Size())()
	if err := w.Sequences.precede(ctx, b); err != nil {
		return err
	}
	bindings, err := w.bind(ctx, f, b)
	if err != nil {
		return err
	}
	if err := w.Deliver(ctx, b, bindings); err != nil {
		return err
	}
	tx.count(b, bindings)
	return nil
}

// bind finds where a batch's changes go. That is decided now and not when the
// batch was decoded, because a table's state may have changed in between.
func (w *RowWriter) bind(ctx context.Context, f *Feed, b *change.Batch) (Bindings, error) {
	tx, bindings := w.Transaction, Bindings{}
	var takers, histories []*tableset.Table
	for i := range b.Changes {
		definition := b.Changes[i].Table
		if _, known := bindings[definition]; known {
			continue
		}
		bindings[definition] = nil
		for _, t := range tx.Tables.Of(definition.Name) {
			if t.Definition == definition && f.takes(t) {
				takers = append(takers, t)
			}
			if f.view == nil && t.CapturesDuringCopy() && !t.Live() && t.RowDefinition() == definition {
				histories = append(histories, t)
			}
		}
	}
	if err := tx.Binder.bindMirrors(ctx, takers); err != nil {
		return nil, err
	}
	for _, t := range takers {
		if err := tx.Binder.Bind(ctx, t); err != nil {
			return nil, err
		}
		tx.NoteWritten(t)
		bindings[t.Definition] = append(bindings[t.Definition], tx.Binder.withCascades(t, t.Binding))
	}
	for _, t := range histories {
		if t.HistoryBinding == nil {
			var err error
			if t.HistoryBinding, err = tx.Binder.InspectTarget(ctx, t); err != nil {
				return nil, fault.About(t.Source, err)
			}
		}
		bindings[t.RowDefinition()] = append(bindings[t.RowDefinition()], t.HistoryBinding)
	}
	return bindings, nil
}

// Deliver writes each change of a batch through the bindings of its table. This is the one place
// where a change takes the shape of its destinations; a copy's rows take theirs in package copier.
func (w *RowWriter) Deliver(ctx context.Context, b *change.Batch, bindings Bindings) error {
	tx := w.Transaction
	if !tx.Tables.Rules.HasMappings() && !tx.Tables.Ledger.HidesColumns() { // Every table is a plain mirror, so the rows go as they are.
		return tx.Target.Apply(ctx, b, func(definition *schema.Table) (*apply.Target, error) {
			if to := bindings[definition]; len(to) > 0 {
				return to[0].Writer, nil
			}
			return nil, nil
		})
	}
	out, writers := &w.projected, map[*schema.Table]*apply.Target{}
	flush := func() error {
		defer out.Reset()
		return tx.Target.Apply(ctx, out, func(as *schema.Table) (*apply.Target, error) { return writers[as], nil })
	}
	out.Reset()
	projector, savepoints := transform.Projector{Arena: &out.Arena}, b.Savepoints
	for i, c := range b.Changes {
		savepoints = transform.CarrySavepoints(out, savepoints, i)
		for _, to := range bindings[c.Table] {
			var projected change.Change
			if to.Writer.Append {
				projected = projector.HistoryRow(to.Projection, c)
			} else {
				projected = projector.Change(to.Projection, c)
			}
			out.Changes = append(out.Changes, projected)
			writers[projected.Table] = to.Writer
		}
		if out.Size() > w.BatchBytes/2 {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	transform.CarrySavepoints(out, savepoints, len(b.Changes))
	return flush()
}

// count notes the changes of the tables that have taken them.
func (t *Transaction) count(b *change.Batch, bindings Bindings) {
	if t.counts == nil {
		t.counts = map[*schema.Table]*metrics.Changes{}
	}
	for definition, to := range bindings {
		if len(to) > 0 && t.counts[definition] == nil {
			t.counts[definition] = &metrics.Changes{}
		}
	}
	for i := range b.Changes {
		switch c, n := &b.Changes[i], t.counts[b.Changes[i].Table]; {
		case n == nil:
		case c.Before == nil:
			n.Inserts++
		case c.After == nil:
			n.Deletes++
		default:
			n.Updates++
		}
	}
}

// Present returns a made-up commit at the checkpoint. It gives a time and a position to rows that come from no source
// transaction, such as those of a copy.
func (c *Checkpoint) Present(now time.Time) *change.Commit {
	return &change.Commit{Time: now, ID: fmt.Sprintf("%s:%d", c.Position.File, c.Position.Offset)}
}

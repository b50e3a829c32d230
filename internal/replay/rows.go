package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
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
	Source      collation.Source
	BatchBytes  int

	// projected is the memory in which changes become those of their destinations.
	projected change.Batch
	projector transform.Projector
	// screened gives the one record that takes the changes with a definition, while the rows of an XA transaction are written.
	screened map[*schema.Table]*tableset.Table
	// early is what has been written of the main reader's present batch before its turn, or nil.
	early *earlyWrite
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
	bindings := Bindings{}
	if err := w.bind(ctx, f, b, bindings, definitionsIn(b)...); err != nil {
		return err
	}
	unwritten := bindings
	if w.early.handOver(bindings) {
		var err error
		if unwritten, err = w.early.writeLater(ctx, tx.Target, bindings); err != nil {
			return err
		}
	}
	bindChild := func(ctx context.Context, child *schema.Table) error { return w.bind(ctx, f, b, unwritten, child) }
	if err := w.Deliver(ctx, b, Route{Bindings: unwritten, Bind: bindChild, Unknown: w.doubtCascade}); err != nil {
		return err
	}
	tx.count(b, bindings)
	return nil
}

// definitionsIn returns those of a batch's changes, each once.
func definitionsIn(b *change.Batch) (definitions []*schema.Table) {
	known := map[*schema.Table]bool{}
	for i := range b.Changes {
		if definition := b.Changes[i].Table; !known[definition] {
			known[definition], definitions = true, append(definitions, definition)
		}
	}
	return definitions
}

// bind finds where the changes of some tables go. That is decided now and not when the
// batch was decoded, because a table's state may have changed in between.
func (w *RowWriter) bind(ctx context.Context, f *Feed, b *change.Batch, bindings Bindings, definitions ...*schema.Table) error {
	tx := w.Transaction
	var takers []*tableset.Table
	for _, definition := range definitions {
		takers = append(takers, slices.DeleteFunc(w.recordsOf(definition), func(t *tableset.Table) bool { return !f.takes(t) })...)
	}
	for _, t := range takers {
		if !t.Live() {
			tx.Tables.Chunks().BeforeWrite(t.Slot(), w.plainChanges(b, t))
		}
	}
	if err := tx.Binder.bindMirrors(ctx, takers); err != nil {
		return err
	}
	for _, definition := range definitions {
		bindings[definition] = nil
		for _, t := range w.recordsOf(definition) {
			own, err := w.bindingsOf(ctx, f, t)
			if err != nil {
				return err
			}
			for _, to := range own {
				if w.screened[definition] != nil {
					to = new(*to)
					to.Projection = to.Projection.ForScreenedRows()
				}
				bindings[definition] = append(bindings[definition], to)
			}
		}
	}
	return nil
}

// plainChanges returns a batch's changes if they have the source's keys, will all stand, and are all that it writes to a table.
func (w *RowWriter) plainChanges(b *change.Batch, t *tableset.Table) []change.Change {
	if b.Open || len(b.Savepoints) > 0 || w.screened != nil || w.Transaction.Tables.Cascades.Reaches(t.Source) {
		return nil
	}
	return b.Changes
}

// recordsOf returns the records whose changes have a definition.
func (w *RowWriter) recordsOf(definition *schema.Table) []*tableset.Table {
	if t := w.screened[definition]; t != nil {
		return []*tableset.Table{t}
	}
	return slices.DeleteFunc(w.Transaction.Tables.Of(definition.Name), func(t *tableset.Table) bool { return t.RowDefinition() != definition })
}

// bindingsOf returns those through which a record takes the changes of a feed: one for its table or its copy, and one more for a
// history or an archive that is being copied again.
func (w *RowWriter) bindingsOf(ctx context.Context, f *Feed, t *tableset.Table) (bindings []*tableset.Binding, err error) {
	tx := w.Transaction
	if f.takes(t) {
		if err := tx.Binder.Bind(ctx, t); err != nil {
			return nil, err
		}
		tx.NoteWritten(t)
		bindings = append(bindings, tx.Binder.withCascades(t, t.Binding))
	}
	if f.view != nil || !t.CapturesDuringCopy() || t.Live() {
		return bindings, nil
	}
	if t.CaptureBinding == nil {
		if t.CaptureBinding, err = tx.Binder.InspectTarget(ctx, t); err != nil {
			return nil, fault.About(t.Source, err)
		}
	}
	return append(bindings, t.CaptureBinding), nil
}

// doubtCascade puts a table in doubt in the middle of a batch, whose other changes must expect any row too.
func (w *RowWriter) doubtCascade(b *tableset.Binding, why string) error {
	w.Transaction.Tables.Doubts.Raise(b.Of, tableset.RowsInDoubt(doubt.UnknownCascade, why))
	b.Writer.Idempotent = true
	return nil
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

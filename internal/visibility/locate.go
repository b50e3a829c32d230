package visibility

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// A view is opened again for up to this long, in the hope of one that needs no probing.
	reopeningTime = 50 * time.Millisecond
	// The scan for uncertain transactions starts at the checkpoint, if that is within this many bytes of the end of the binlog.
	nearHeadBytes = 4 << 20
	// A count proves nothing if equal rows are committing at both the view and its reference view. So now
	// and then the reference opens over a second later, when a column that counts seconds has another value.
	longReferenceGap = 1100 * time.Millisecond
)

// Locate tries for about a round to begin a view of InnoDB tables at a known position. It returns that position, or nil.
// It takes no lock and waits for no writer. All that was replayed must be visible, and the result is not before the checkpoint.
// Failures counts the calls before this one that have found none.
func (p *Prover) Locate(ctx context.Context, view View, tables []*tableset.Table, failures int) (*position.Position, error) {
	// The first try does without a reference view, and so without a table scan.
	found, err := p.tryView(ctx, view, nil, tables, 0)
	if found != nil || err != nil {
		return found, err
	}
	var reference View
	if slices.ContainsFunc(p.Tables.Cascades.WithAncestors(tables), func(t *schema.Table) bool { return !t.Keyed() }) {
		if reference, err = p.Source.OpenView(ctx, ""); err != nil {
			return nil, err
		}
		defer reference.Close()
	}
	var gap time.Duration
	if failures%3 == 2 {
		gap = longReferenceGap
	}
	for deadline := time.Now().Add(schedule.Round); found == nil && err == nil && time.Now().Before(deadline); {
		found, err = p.tryView(ctx, view, reference, tables, gap)
	}
	return found, err
}

// tryView begins the view anew, and after a gap the reference view, unless that is nil.
func (p *Prover) tryView(ctx context.Context, view, reference View, tables []*tableset.Table, gap time.Duration) (*position.Position, error) {
	start, listXA, err := p.visibleMark(ctx)
	if start == nil {
		return nil, err
	}
	w := newWindow(p.Tables.Cascades.WithAncestors(tables), *start)
	if w.view, err = beginBetweenMarks(view, listXA); err != nil || !w.view.After.Passed(*start) {
		return nil, err
	}
	if w.view.Exact() {
		return new(stream.FileOf(w.view.After)), nil
	}
	w.reference = w.view
	if reference != nil {
		// What was committing should be in the reference view. Its own marks will tell whether it is.
		time.Sleep(gap)
		if _, err := p.Source.HeadVisible(ctx, w.view.After); err != nil {
			return nil, err
		}
		if w.reference, err = beginBetweenMarks(reference, listXA); err != nil {
			return nil, err
		}
	}
	if err := p.readWindow(ctx, w, tables); err != nil {
		p.Log.Debug("the binlog around a read view was not read to its end", tables[0].LogField(), zap.Error(err))
		return nil, fault.OnlyTransient(err) // Replay will meet the same event, and knows what to do about it.
	}
	found, err := w.locate(view, reference)
	p.Log.Debug("probed a read view", tables[0].LogField(), zap.Int("uncertain_transactions", w.candidates()), zap.Bool("located", found != nil))
	if found != nil && w.candidates() > 0 {
		p.Hook.At("view-located-by-rows")
	}
	return found, err
}

// visibleMark returns a recent position before which every transaction is visible, or nil.
// ListXA is set if the server commits XA transactions late, and the account may run XA RECOVER.
func (p *Prover) visibleMark(ctx context.Context) (mark *position.Position, listXA bool, err error) {
	head, err := p.Source.Head(ctx)
	var prepared []string
	if err == nil && p.Profile.XACommitsLate() {
		prepared, listXA, err = p.Source.PreparedXA(ctx)
	}
	if err != nil {
		return nil, false, err
	}
	replayed := p.Checkpoint.Position
	near := head.File == replayed.File && head.Offset <= replayed.Offset+nearHeadBytes
	if !near {
		if prepared, err = p.awaitXA(ctx, prepared); err != nil {
			return nil, false, err
		}
	}
	// Only the binlog tells whether an XA transaction that stays listed has logged its commit.
	if near || len(prepared) > 0 {
		return new(stream.FileOf(replayed)), listXA, nil
	}
	seen, err := p.Source.HeadVisible(ctx, head)
	if seen != source.Visible && err == nil && !p.Profile.Info.MariaDB {
		seen, err = p.visibleByCount(ctx, head)
	}
	if seen != source.Visible || err != nil {
		return nil, false, err
	}
	return new(stream.FileOf(head)), listXA, nil
}

func beginBetweenMarks(view View, listXA bool) (source.Bracket, error) {
	for deadline := time.Now().Add(reopeningTime); ; time.Sleep(time.Millisecond) {
		b, err := view.BeginBetweenMarks(listXA)
		if err != nil || b.Exact() || time.Now().After(deadline) {
			return b, err
		}
	}
}

// readWindow shows the window each transaction from its start to the reference view's last mark.
func (p *Prover) readWindow(ctx context.Context, w *window, tables []*tableset.Table) error {
	c := p.Binlog.Range(w.last, w.reference.After, p.Binlog.Only(p.Tables.Cascades.WithAncestors(tables)))
	c.Limit, c.Details = stream.OneByOne, true
	// An XA transaction's name may have been used again between the checkpoint and a later start.
	namesAreKnown := p.Checkpoint.Position.Passed(w.start)
	return p.Binlog.Scan(ctx, c, func(b *change.Batch, d *translate.DDL) error {
		w.addRows(b)
		if d != nil && (d.Kind == ddl.XACommit || d.Kind == ddl.XARollback) {
			w.addOutcome(d.Name, d.Kind == ddl.XACommit, p.Profile.XACommitsLate(), !namesAreKnown || p.XA.MayHaveWritten(d.Name, tables))
		}
		return w.endBatch(b)
	})
}

package pipeline

import (
	"context"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

const (
	// A view is opened again for up to this long, in the hope of one that needs no probing.
	reopeningTime = 50 * time.Millisecond
	// The scan for uncertain transactions starts at the position, if that is within this many bytes of the head.
	nearHeadBytes = 4 << 20
	// A count proves nothing if equal rows are committing at both the view and its reference view. So now
	// and then the reference opens over a second later, when a column that counts seconds has another value.
	longReferenceGap = 1100 * time.Millisecond
)

// locateView tries for about a round to begin a view of InnoDB tables at a known position. It returns that position, or nil.
// It takes no lock and waits for no writer. The session's position must be visible, and the result is not before it.
// Failures counts the calls before this one that have found none.
func (s *session) locateView(ctx context.Context, view *snapshot.View, tables []*table, failures int) (*position.Position, error) {
	// The first try does without a reference view, and so without a scan.
	moment, err := s.tryView(ctx, view, nil, tables, 0)
	if moment != nil || err != nil {
		return moment, err
	}
	var reference *snapshot.View
	if slices.ContainsFunc(tables, func(t *table) bool { return !t.Definition.Keyed() }) {
		if reference, err = s.watchedView(ctx, ""); err != nil {
			return nil, err
		}
		defer reference.Close()
	}
	var gap time.Duration
	if failures%3 == 2 {
		gap = longReferenceGap
	}
	for deadline := time.Now().Add(roundLength); moment == nil && err == nil && time.Now().Before(deadline); {
		moment, err = s.tryView(ctx, view, reference, tables, gap)
	}
	return moment, err
}

// tryView begins the view anew, and the reference view after a gap unless that is nil.
func (s *session) tryView(ctx context.Context, view, reference *snapshot.View, tables []*table, gap time.Duration) (*position.Position, error) {
	start, listXA, err := s.visibleMark(ctx)
	if start == nil {
		return nil, err
	}
	w := newViewWindow(tables, *start)
	if w.view, err = s.beginBracketed(view, listXA); err != nil || !w.view.After.Passed(*start) {
		return nil, err
	}
	if w.view.Exact() {
		return filePosition(w.view.After), nil
	}
	if w.reference = w.view; reference != nil {
		// What was committing should be in the reference view. Its own marks will tell whether it is.
		time.Sleep(gap)
		if _, err := s.source.HeadVisible(ctx, w.view.After); err != nil {
			return nil, err
		}
		if w.reference, err = s.beginBracketed(reference, listXA); err != nil {
			return nil, err
		}
	}
	if err := s.readWindow(ctx, w, tables); err != nil {
		s.Log.Debug("the binlog around a read view was not read to its end", tables[0].field(), zap.Error(err))
		return nil, onlyTransient(err) // replay will meet the same event, and knows what to do about it
	}
	moment, err := w.locate(view, reference)
	s.Log.Debug("probed a read view", tables[0].field(), zap.Int("uncertain_transactions", w.candidates()), zap.Bool("located", moment != nil))
	if moment != nil && w.candidates() > 0 {
		s.hook("view-located-by-rows")
	}
	return moment, err
}

func filePosition(p position.Position) *position.Position {
	return &position.Position{Mode: position.File, Server: p.Server, File: p.File, Offset: p.Offset}
}

// watchedView connects a view that may be held for long.
func (s *session) watchedView(ctx context.Context, where string) (*snapshot.View, error) {
	view, err := snapshot.NewReader(ctx, s.source.Endpoint, s.source.Info.Identity).NewView(where)
	if err != nil {
		return nil, err
	}
	if err := view.Watch(); err != nil {
		view.Close()
		return nil, err
	}
	return view, nil
}

// visibleMark returns a recent position before which every transaction is visible, or nil.
// ListXA is set if the server commits XA transactions late, and the account may run XA RECOVER.
func (s *session) visibleMark(ctx context.Context) (mark *position.Position, listXA bool, err error) {
	head, err := s.source.Head(ctx)
	var prepared []string
	if err == nil && s.source.XACommitsLate() {
		prepared, listXA, err = s.source.PreparedXA(ctx)
	}
	if err != nil {
		return nil, false, err
	}
	near := head.File == s.position.File && head.Offset <= s.position.Offset+nearHeadBytes
	if !near {
		if prepared, err = s.awaitXA(ctx, prepared); err != nil {
			return nil, false, err
		}
	}
	// Only the binlog tells whether an XA transaction that stays listed has logged its commit.
	if near || len(prepared) > 0 {
		return filePosition(s.position), listXA, nil
	}
	seen, err := s.source.HeadVisible(ctx, head)
	if seen != source.Visible && err == nil && !s.source.Info.MariaDB {
		seen, err = s.visibleByCount(ctx, head)
	}
	if seen != source.Visible || err != nil {
		return nil, false, err
	}
	return filePosition(head), listXA, nil
}

func (s *session) beginBracketed(view *snapshot.View, listXA bool) (source.Bracket, error) {
	for deadline := time.Now().Add(reopeningTime); ; time.Sleep(time.Millisecond) {
		b, err := s.source.BeginView(view.Batch, listXA)
		if err != nil || b.Exact() || time.Now().After(deadline) {
			return b, err
		}
	}
}

// readWindow shows the window each transaction from its start to the reference view's last mark.
func (s *session) readWindow(ctx context.Context, w *viewWindow, tables []*table) error {
	config := s.rangeConfig(w.last, w.reference.After, s.only(tables))
	config.Limit, config.Details = binlog.BatchLimit{Transactions: math.MaxInt, MaxPerBatch: 1}, true
	return s.scan(ctx, config, func(b *change.Batch, d *route.DDL) error {
		w.addRows(b)
		if d != nil && (d.Kind == ddl.XACommit || d.Kind == ddl.XARollback) {
			w.addOutcome(d.Name, d.Kind == ddl.XACommit, s.source.XACommitsLate(), s.mayHaveWritten(d.Name, tables, w.start))
		}
		return w.endBatch(b)
	})
}

// mayHaveWritten reports whether an XA transaction that was prepared before a scan's start can have changed these tables.
func (s *session) mayHaveWritten(xid string, tables []*table, start position.Position) bool {
	p := s.prepared[xid]
	if p == nil || !s.position.Passed(start) { // its name may have been used again since the position
		return true
	}
	return slices.ContainsFunc(tables, func(t *table) bool { return p.tables[t.Source] || slices.Contains(t.Plan.Missed, xid) })
}

func definitions(tables []*table) []*schema.Table {
	list := make([]*schema.Table, len(tables))
	for i, t := range tables {
		list[i] = t.Definition
	}
	return list
}

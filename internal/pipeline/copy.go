package pipeline

import (
	"context"
	"errors"
	"math"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/metrics"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// roundLength is about how stale live tables get while others are copied.
const roundLength = time.Second

// copier holds the workers for as long as some table needs them.
type copier struct {
	workers []*worker
	// spareView is connected and holds nothing. It saves each further table that needs a view several logins.
	spareView *snapshot.View
}

type worker struct {
	reader        *snapshot.Reader
	loader        *target.Loader
	chunk, shaped change.Chunk
}

func (c *copier) close() {
	if c == nil {
		return
	}
	if c.spareView != nil {
		c.spareView.Close()
	}
	for _, w := range c.workers {
		w.reader.Close()
		w.loader.Close()
	}
}

func (s *session) hire(ctx context.Context) {
	s.copier = &copier{}
	for n := range s.Config.CopyWorkers {
		reader := snapshot.NewReader(ctx, s.source.Endpoint, s.source.Info.Identity)
		s.copier.workers = append(s.copier.workers, &worker{reader: reader, loader: s.leader.Loader(n)})
	}
}

// copyable reports whether a table has chunks to read. It first gives the XA
// transactions whose rows it missed a moment to end, since each would restart it.
func (s *session) copyable(t *table) bool {
	return t.Definition != nil && !t.live() && !t.Copied && (len(t.Plan.Missed) == 0 || time.Since(s.planned) > 2*roundLength)
}

// lanes returns the tables that can be read now.
func (s *session) lanes() (lanes []*lane) {
	reading := s.view.reading()
	for _, t := range s.unsettled {
		if t == reading || !t.Plan.View && s.copyable(t) {
			lanes = append(lanes, &lane{table: t, next: t.Cursor})
		}
	}
	return lanes
}

// copyRound copies chunks for a short while. Replay waits meanwhile.
func (s *session) copyRound(ctx context.Context) error {
	if !slices.ContainsFunc(s.unsettled, s.copyable) {
		s.copier.close()
		s.copier = nil
		return nil
	}
	if !s.hasPassed(s.opened) || !s.throttle.Open() {
		return nil
	}
	// A view that is open needs no proof, and each proof holds up replay for a moment.
	seen := source.Visible
	if len(s.awaitingView()) > 0 || slices.ContainsFunc(s.lanes(), func(l *lane) bool { return !l.table.Plan.View }) {
		var err error
		if seen, err = s.visible(ctx); seen != source.Visible {
			s.hook("not-visible")
		}
		if seen == source.Visible && err == nil {
			err = s.openView(ctx)
		}
		if err != nil || seen == source.NotYet {
			return err
		}
	}
	lanes := s.lanes()
	if len(lanes) == 0 {
		return nil
	}
	if s.copier == nil {
		s.hire(ctx)
	}
	r := newRound(lanes, time.Now().Add(roundLength), s.throttle)
	var workers sync.WaitGroup
	for _, w := range s.copier.workers {
		workers.Go(func() {
			for l := r.claim(); l != nil; l = r.claim() {
				s.copyChunk(ctx, r, l, w, seen == source.AskRows)
			}
		})
	}
	workers.Wait()
	s.lookahead.closeStream()
	for _, l := range lanes {
		if l.err != nil && (l.table.Definition != nil || fault.From(l.err).Code.Transient()) {
			if err := s.chunkFailed(ctx, l); err != nil {
				return fault.About(l.table.Source, err)
			}
		}
	}
	s.hook("after-round")
	return nil
}

func (s *session) copyChunk(ctx context.Context, r *round, l *lane, w *worker, await bool) {
	t := l.table
	s.hook("before-chunk")
	if err := s.readChunk(ctx, l, w, await); err != nil {
		r.failed(l, err, true)
		return
	}
	s.throttle.Spend(len(w.chunk.Rows), w.chunk.Size())
	to, number := t.bound.writer, r.pass(l, &w.chunk)
	s.hook("chunk-read")
	defer s.Meter.Hold(w.chunk.Size())()
	if err := s.confirmRead(ctx, t); err != nil {
		r.failed(l, err, false)
		return
	}
	rows := &w.chunk
	if p := t.bound.projection; p.Table != p.Source {
		rows = &w.shaped
		rows.Reset()
		projector, now := route.Projector{Arena: &rows.Arena}, s.present()
		for _, row := range w.chunk.Rows {
			rows.Rows = append(rows.Rows, projector.Row(p, row, now))
		}
	}
	err := w.loader.Load(ctx, t.Slot(), to, rows, s.writes(t), func() target.Progress { return r.progress(l, number) })
	if err != nil {
		r.failed(l, err, false)
		return
	}
	r.committed(l, number, len(w.chunk.Rows))
	s.Meter.Rows(t.Source.String(), metrics.Changes{Copies: len(w.chunk.Rows)})
}

// readChunk runs while the worker has the lane to itself.
func (s *session) readChunk(ctx context.Context, l *lane, w *worker, await bool) error {
	t := l.table
	rows, size := s.throttle.Portion(math.MaxInt32, s.Config.ChunkBytes)
	if t.bound == nil {
		conn, err := w.loader.Conn(ctx)
		if err != nil {
			return err
		}
		if err := s.bind(ctx, conn, t); err != nil {
			return err
		}
	}
	if t.Plan.View {
		return s.view.view.Read(t.Definition, min(size, rows*typicalRowBytes/4), &w.chunk)
	}
	if t.chunkRows == 0 {
		t.chunkRows = 1 + size/(16*typicalRowBytes)
	}
	// The limit in bytes is for rows that are suddenly larger than those before.
	err := w.reader.Read(snapshot.Range{Table: t.Definition, After: l.next, Rows: min(rows, t.chunkRows), Bytes: 2 * size, Where: t.lens().Where, Await: await}, &w.chunk)
	if rows := len(w.chunk.Rows); err == nil && rows > 0 {
		t.chunkRows = max(1, min(rows*size/w.chunk.Size(), 16*t.chunkRows))
	}
	return err
}

// chunkFailed returns nil if the copy can go on.
func (s *session) chunkFailed(ctx context.Context, l *lane) error {
	t := l.table
	switch {
	case errors.Is(l.err, errOvertaken):
		return s.recopyNow(ctx, t, "DDL on the source has overtaken its copy")
	case !l.unread || !server.Contended(l.err):
		return s.readFailed(ctx, l.err, t)
	case t.Plan.View:
		return s.recopyNow(ctx, t, "DDL or a table lock on the source stood in the way of its read view")
	}
	s.Log.Info("waiting for a transaction on the source", t.field())
	return nil
}

// readFailed gets past a failure that came from DDL which replay has yet to reach.
func (s *session) readFailed(ctx context.Context, failure error, tables ...*table) error {
	if code := fault.From(failure).Code; code.Transient() || code == fault.Paused || ctx.Err() != nil || s.source.Unlogged {
		return failure
	}
	for _, t := range tables {
		now, err := s.source.Definition(ctx, t.Source)
		changed := server.Absent(err) || server.Absent(failure) || server.Number(failure) == server.ErrDefinitionChanged ||
			err == nil && (!reflect.DeepEqual(now.Columns, t.Definition.Columns) || !reflect.DeepEqual(now.Indexes, t.Definition.Indexes))
		// It may have been changed back since, so only a failure that repeats is taken as final.
		if n := server.Number(failure); changed || (n == server.ErrNoSuchColumn || n == server.ErrNoSuchKey) && !t.retried {
			t.retried = !changed
			s.Log.Debug("a read failed", t.field(), zap.Error(failure))
			return s.recopyNow(ctx, t, "its definition changed during the copy")
		}
	}
	return failure
}

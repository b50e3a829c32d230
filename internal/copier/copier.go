package copier

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/throttle"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// ChunkReader reads ranges of keys on a connection of its own. *snapshot.Reader is the real one.
type ChunkReader interface {
	Read(span snapshot.Range, chunk *change.Chunk) error
	Close()
}

// Source is what a Copier asks the source.
type Source interface {
	collation.Source
	// ChunkReader returns one that connects when it is first used.
	ChunkReader(ctx context.Context) ChunkReader
	Now() time.Time
}

// Copier copies chunks.
type Copier struct {
	Source      Source
	Tables      *tableset.Set
	Transaction *replay.Transaction
	Prover      *visibility.Prover
	Views       *ViewCopier
	Lookahead   *withhold.Lookahead
	Failures    *ReadFailures
	Throttle    *throttle.Throttle
	Config      *config.Config
	Meter       *metrics.Meter
	Log         *zap.Logger
	Hook        testhook.Hook

	workers []*worker
	// largeRowTurn is held by the one worker that may have a large row.
	largeRowTurn sync.Mutex
}

type worker struct {
	reader ChunkReader
	writer replay.ChunkWriter
	// chunk holds the source's rows, and projected the same in the target's shape.
	chunk, projected change.Chunk
	projector        transform.Projector
	// turn is the Copier's largeRowTurn while this worker holds it.
	turn *sync.Mutex
}

// HasWorkers reports whether workers hold connections. They keep them for as long as some table has rows to read.
func (c *Copier) HasWorkers() bool { return c.workers != nil }

// ReleaseWorkers closes those connections.
func (c *Copier) ReleaseWorkers() {
	c.Views.closeSpare()
	for _, w := range c.workers {
		w.reader.Close()
		w.writer.Close()
	}
	c.workers = nil
}

// CopyRound copies chunks of these tables for about a second. Replay rests meanwhile.
func (c *Copier) CopyRound(ctx context.Context, tables []*tableset.Table) error {
	// A view that is open needs no proof, and each proof holds up replay for a moment.
	seen := source.Visible
	if slices.ContainsFunc(tables, func(t *tableset.Table) bool { return t.Plan.Method == tablestate.ByChunks }) {
		var err error
		if seen, err = c.Prover.Replayed(ctx); seen != source.Visible {
			c.Hook.At("not-visible")
		}
		if err != nil || seen == source.NotYet {
			return err
		}
	}
	for n := len(c.workers); n < c.Config.CopyWorkers; n++ {
		c.workers = append(c.workers, &worker{reader: c.Source.ChunkReader(ctx), writer: c.Transaction.ChunkWriter(n)})
	}
	deadline := time.Now().Add(schedule.Round)
	r := newRound(tables, func() bool { return time.Now().Before(deadline) && c.Throttle.Open() })
	err := c.Transaction.WhileResting(func() {
		var running sync.WaitGroup
		for _, w := range c.workers {
			running.Go(func() {
				for t := r.claim(); t != nil; t = r.claim() {
					c.copyChunk(ctx, r, t, w, seen)
				}
			})
		}
		running.Wait()
	})
	c.Lookahead.Pause()
	if err != nil {
		return err
	}
	return c.endRound(ctx, r)
}

func (c *Copier) endRound(ctx context.Context, r *round) error {
	for _, read := range r.reads {
		if event, changed := read.progress(); changed {
			read.table.Do(event)
		}
	}
	for _, read := range r.reads {
		// The error of a table that another's failure has restarted no longer matters, unless it is the session's.
		if read.err != nil && (read.table.Definition != nil || fault.IsTransient(read.err)) {
			if err := c.handleChunkError(ctx, read); err != nil {
				return fault.About(read.table.Source, err)
			}
		}
	}
	c.Views.EndIfRead()
	c.Hook.At("after-round")
	return nil
}

func (c *Copier) copyChunk(ctx context.Context, r *round, read *tableRead, w *worker, seen source.Visibility) {
	t := read.table
	c.Hook.At("before-chunk")
	defer w.endTurn()
	if err := c.readChunk(ctx, read, w, seen); err != nil {
		r.failed(read, err, true)
		return
	}
	c.Throttle.Spend(len(w.chunk.Rows), w.chunk.Size())
	binding, number := t.Binding, r.release(read, &w.chunk)
	c.Hook.At("chunk-read")
	defer c.Meter.Hold(w.chunk.Size())()
	err := c.Lookahead.Confirm(ctx, t, c.Transaction.Checkpoint.Position)
	var rows *change.Chunk
	if err == nil {
		rows, err = c.project(ctx, w, binding.Projection)
	}
	if err == nil {
		progress := func() target.ChunkProgress { return r.progressWith(read, number) }
		err = w.writer.Load(ctx, t.Slot(), binding.Writer, rows, c.Transaction.Writes(t), progress)
	}
	if err != nil {
		r.failed(read, err, false)
		return
	}
	r.committed(read, number, len(w.chunk.Rows))
	c.Meter.Rows(t.Source.String(), metrics.Changes{Copies: len(w.chunk.Rows)})
}

// project returns a worker's chunk in the shape of its destination. This is the one place where a copy's rows take that shape.
func (c *Copier) project(ctx context.Context, w *worker, p *transform.Projection) (*change.Chunk, error) {
	if p.Table == p.Source {
		return &w.chunk, nil
	}
	w.projected.Reset()
	projector, now := &w.projector, c.Transaction.Checkpoint.Present(c.Source.Now())
	projector.Arena = &w.projected.Arena
	if err := projector.PrepareRows(ctx, c.Source, p, w.chunk.Rows); err != nil {
		return nil, err
	}
	for _, row := range w.chunk.Rows {
		w.projected.Rows = append(w.projected.Rows, projector.Row(p, row, now))
	}
	return &w.projected, projector.CheckPrepared()
}

// readChunk runs while the worker has the table to itself.
func (c *Copier) readChunk(ctx context.Context, read *tableRead, w *worker, seen source.Visibility) error {
	invariant.Assert(seen != source.NotYet, "copier 1: a chunk is read only when all that was replayed is visible")
	t, notes := read.table, &read.table.Copy
	binder := replay.Binder{Catalog: w.writer, Tables: c.Tables}
	if err := binder.Bind(ctx, t); err != nil {
		return err
	}
	maxRows, size := c.Throttle.Portion(math.MaxInt32, c.Config.ChunkBytes)
	if t.Plan.Method == tablestate.ByReadView {
		err := c.Views.open.view.Read(t.Definition, min(size, maxRows*copyplan.TypicalRowBytes/4), &w.chunk)
		if w.chunk.Size() > c.largeRowBytes() { // A view cannot read a row twice, so it waits afterwards, and reads no more meanwhile.
			w.awaitTurn(&c.largeRowTurn)
		}
		return t.Binding.Projection.ExplainFilter(err)
	}
	if notes.ChunkRows == 0 {
		notes.ChunkRows = 1 + size/(16*copyplan.TypicalRowBytes)
	}
	err := c.readRange(w, read, snapshot.Range{
		Table: t.Definition, After: read.next, Where: t.Binding.Projection.SourceCondition(), Await: seen == source.AskRows,
		Rows: min(maxRows, notes.ChunkRows), Bytes: 2 * size, // The limit in bytes is for rows that are suddenly larger than those before.
	})
	if rows := len(w.chunk.Rows); err == nil && rows > 0 {
		notes.ChunkRows = max(1, min(rows*size/w.chunk.Size(), 16*notes.ChunkRows))
	}
	return t.Binding.Projection.ExplainFilter(err)
}

// handleChunkError returns nil if the copy can go on, or has been restarted.
func (c *Copier) handleChunkError(ctx context.Context, read *tableRead) error {
	t := read.table
	if !read.errWhileReading && !errors.Is(read.err, withhold.ErrOvertaken) { // A write that fails may cost its connection.
		c.ReleaseWorkers()
	}
	switch {
	case errors.Is(read.err, withhold.ErrOvertaken):
		return c.Failures.Overtaken(ctx, t)
	case !read.errWhileReading || !server.Contended(read.err):
		return c.Failures.RecopyIfRedefined(ctx, read.err, t)
	case t.Plan.Method == tablestate.ByReadView:
		return c.Failures.recopy(ctx, t, "DDL or a table lock on the source stood in the way of its read view")
	}
	c.Log.Info("waiting for a transaction on the source", t.LogField())
	return nil
}

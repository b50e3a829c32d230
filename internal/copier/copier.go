package copier

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/throttle"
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

	// Go runs a function in a goroutine that the session waits for at its end.
	Go func(func())

	workers []*worker
	// largeRows is held by the one worker that may have a large row.
	largeRows sync.Mutex
	// round is nil while none runs, and stopAborting detaches it from the session's context.
	round        *round
	stopAborting func() bool
	// finished counts the tables that the last round has read to their ends.
	finished int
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

// Round tells how far the present round is.
func (c *Copier) Round() schedule.ChunkRound {
	if c.round == nil {
		return schedule.NoRound
	}
	return c.round.status()
}

// BeginRound has the workers copy chunks of some of these tables for about a second, beside replay.
func (c *Copier) BeginRound(ctx context.Context, tables []*tableset.Table) error {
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
	reads := c.chooseTables(ctx, tables, seen)
	if err := c.markCopying(ctx, reads); err != nil {
		return err
	}
	for n := len(c.workers); n < c.Config.CopyWorkers; n++ {
		c.workers = append(c.workers, &worker{reader: c.Source.ChunkReader(ctx), writer: c.Transaction.ChunkWriter(n)})
	}
	deadline := time.Now().Add(schedule.Round)
	r := newRound(reads, len(c.workers), func() bool { return time.Now().Before(deadline) && c.Throttle.Open() })
	if err := c.Transaction.BeginRound(r); err != nil {
		return err
	}
	c.round, c.stopAborting = r, context.AfterFunc(ctx, r.abort)
	for _, w := range c.workers {
		c.Go(func() {
			for t := r.claim(); t != nil; t = r.claim() {
				c.copyChunk(ctx, r, t, w)
			}
		})
	}
	if c.Tables.SnapshotOnly { // There is no replay to go on with.
		return c.ServeRound(ctx)
	}
	return nil
}

// chooseTables takes the first tables, as many as a round may get through, and binds them.
func (c *Copier) chooseTables(ctx context.Context, tables []*tableset.Table, seen source.Visibility) (reads []*tableRead) {
	start, wanted := time.Now(), max(c.Config.CopyWorkers, 2*c.finished)
	chunkBytes := c.Config.ChunkBytes
	if time.Since(c.Transaction.ReplayedRowsAt()) < schedule.Round { // Replay's commits queue behind those of chunks, in the target's binlog.
		chunkBytes /= 4
	}
	for _, t := range tables {
		// An open view is a burden on the source, so its table never waits.
		if t.Plan.Method == tablestate.ByChunks && len(reads) > 0 && (len(reads) >= wanted || time.Since(start) > schedule.Round/10) {
			continue
		}
		read := &tableRead{table: t, next: t.Progress.Cursor, chunkRows: t.Copy.ChunkRows}
		read.job = chunkJob{slot: t.Slot(), definition: t.Definition, seen: seen, chunkBytes: chunkBytes, checkpoint: *c.Transaction.Checkpoint, startedAt: start}
		reads = append(reads, read)
		if read.err = c.Transaction.Binder.Bind(ctx, t); read.err != nil {
			read.state, read.withdrawn, read.errWhileReading = ended, true, true
			continue
		}
		job := &read.job
		job.projection, job.writer, job.writes = t.Binding.Projection, new(*t.Binding.Writer), c.Transaction.Writes(t)
		if t.Plan.Method == tablestate.ByReadView {
			job.view = c.Views.View()
		}
		if c.Lookahead.MustConfirm(t) {
			job.confirm = func() error { return c.Lookahead.Confirm(ctx, t, c.Transaction.Checkpoint.Position) }
		}
	}
	return reads
}

// markCopying commits each planned table's change to the copying state before its first chunk is written. From then on replay
// writes the table's changes, also in a later session. Without this, replay could store the table as planned after the reply
// to a committed chunk was lost, and a table that is copied from a read view would then get that chunk's rows twice.
func (c *Copier) markCopying(ctx context.Context, reads []*tableRead) error {
	var begun []*tablestate.Table
	for _, read := range reads {
		if t := read.table; read.err == nil && t.State() == tablestate.Planned && !c.Tables.SnapshotOnly {
			t.Do(tablestate.ChunksCommitted{})
			begun = append(begun, &t.Table)
		}
	}
	if len(begun) == 0 {
		return nil
	}
	return c.Transaction.Commit(ctx, target.Update{Tables: begun})
}

// ServeRound does what the workers wait for. Once all have ended, it brings the records up to date and acts on the errors.
func (c *Copier) ServeRound(ctx context.Context) error {
	r := c.round
	if !r.serve(c.Tables.SnapshotOnly) {
		return nil
	}
	c.stopAborting()
	c.Lookahead.Pause()
	c.finished = 0
	for _, read := range r.reads {
		r.Withdraw(read.job.slot)
		if read.table.Copied() {
			c.finished++
		}
	}
	c.round, c.Tables.Round = nil, nil
	for _, read := range r.reads {
		// The error of a table that has been restarted or redefined since no longer matters, unless it is the session's.
		current := read.table.Definition == read.job.definition && c.Tables.Tracks(read.table)
		if read.err != nil && (current || fault.IsTransient(read.err) && !server.Contended(read.err)) {
			if err := c.handleChunkError(ctx, read); err != nil {
				return fault.About(read.table.Source, err)
			}
		}
	}
	c.Views.EndIfRead()
	c.Hook.At("after-round")
	return nil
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

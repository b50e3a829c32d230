package copier

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// chunkJob is all that the workers know of a table, as it was when the round began. They must not look at its record, or at the
// session's parts, since the leader's loop goes on changing those.
type chunkJob struct {
	slot       schema.Name
	definition *schema.Table
	projection *transform.Projection
	writer     *apply.Target
	writes     target.Writes
	// view is nil for a copy by chunks, and seen is then the result of the round's proof.
	view visibility.View
	seen source.Visibility
	// confirm, unless it is nil, must pass each chunk before that is written. It runs in the leader's loop.
	confirm    func() error
	chunkBytes int
	// checkpoint is what the rows get as their position, where they have metadata.
	checkpoint replay.Checkpoint
	startedAt  time.Time
}

type worker struct {
	reader ChunkReader
	writer replay.ChunkWriter
	// chunk holds the source's rows, and projected the same in the target's shape.
	chunk, projected change.Chunk
	projector        transform.Projector
	// largeRows is the Copier's lock of that name, while this worker holds it.
	largeRows *sync.Mutex
}

var errUnwanted = errors.New("the table has left the round")

func (c *Copier) copyChunk(ctx context.Context, r *round, read *tableRead, w *worker) {
	c.Hook.At("before-chunk")
	defer w.unlockLargeRows()
	if err := c.readChunk(read, w); err != nil {
		r.failed(read, read.job.projection.ExplainFilter(err), true)
		return
	}
	c.Throttle.Spend(len(w.chunk.Rows), w.chunk.Size())
	number := r.release(read, &w.chunk)
	c.Hook.At("chunk-read")
	defer c.Meter.Hold(w.chunk.Size())()
	switch err := c.writeChunk(ctx, r, read, w, number); {
	case errors.Is(err, errUnwanted):
		r.failed(read, nil, false)
	case err != nil:
		r.failed(read, err, false)
	default:
		c.Meter.Rows(read.job.definition.Name.String(), metrics.Changes{Copies: len(w.chunk.Rows)})
	}
}

// readChunk runs while the worker has the table to itself.
func (c *Copier) readChunk(read *tableRead, w *worker) error {
	job := &read.job
	invariant.Assert(job.seen != source.NotYet, "copier 1: a chunk is read only when all that was replayed before its round is visible")
	maxRows, size := c.Throttle.Portion(math.MaxInt32, job.chunkBytes)
	if job.view != nil {
		err := job.view.Read(job.definition, min(size, maxRows*copyplan.TypicalRowBytes/4), &w.chunk)
		if w.chunk.Size() > c.largeRowBytes() { // A view cannot read a row twice, so it waits afterwards, and reads no more meanwhile.
			w.lockLargeRows(&c.largeRows)
		}
		return err
	}
	if read.chunkRows == 0 {
		read.chunkRows = 1 + size/(16*copyplan.TypicalRowBytes)
	}
	err := c.readRange(w, read, snapshot.Range{
		Table: job.definition, After: read.next, Where: job.projection.SourceCondition(), Await: job.seen == source.AskRows,
		Rows: min(maxRows, read.chunkRows), Bytes: 2 * size, // The limit in bytes is for rows that are suddenly larger than those before.
	})
	if rows := len(w.chunk.Rows); err == nil && rows > 0 {
		read.chunkRows = max(1, min(rows*size/w.chunk.Size(), 16*read.chunkRows))
	}
	return err
}

func (c *Copier) writeChunk(ctx context.Context, r *round, read *tableRead, w *worker, number int) error {
	job := &read.job
	if job.confirm != nil {
		if err := r.callInLoop(read, job.confirm); err != nil {
			return err
		}
	}
	if !r.beginWrite(read, w.largeRows != nil && job.view == nil) {
		return errUnwanted
	}
	read.gate.dropReplayed(job.definition, &w.chunk)
	rows, err := c.project(ctx, w, job)
	if err == nil {
		err = w.writer.Load(ctx, job.slot, job.writer, rows, job.writes, func() target.ChunkProgress { return r.progressWith(read, number) })
	}
	r.endWrite(read, number, len(w.chunk.Rows), err == nil)
	return err
}

// project returns a worker's chunk in the shape of its destination. This is the one place where a copy's rows take that shape.
func (c *Copier) project(ctx context.Context, w *worker, job *chunkJob) (*change.Chunk, error) {
	p := job.projection
	if p.Table == p.Source {
		return &w.chunk, nil
	}
	w.projected.Reset()
	projector, now := &w.projector, job.checkpoint.Present(c.Source.Now())
	projector.Arena = &w.projected.Arena
	if err := projector.PrepareRows(ctx, c.Source, p, w.chunk.Rows); err != nil {
		return nil, err
	}
	for _, row := range w.chunk.Rows {
		w.projected.Rows = append(w.projected.Rows, projector.Row(p, row, now))
	}
	return &w.projected, projector.CheckPrepared()
}

package repair

import (
	"context"
	"maps"
	"time"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
)

// manyDifferences are written without waiting for more. Fewer wait for up to a round, since each turn costs round trips and a commit.
const manyDifferences = 32_000

// scan is the repair of one table, from its cursor to its end. Its goroutine may touch the table's record, and the
// session's parts other than the throttle, only in a turn.
type scan struct {
	*Repairer
	table    *tableset.Table
	compared Table
	writer   *apply.Target
	writes   target.Writes
	// now is the time that the written rows get, where they have metadata.
	now      *change.Commit
	rowBytes int

	// differing are the rows that wait to be written, and onSource tells how the scan saw them there.
	differing []checksum.ID
	onSource  checksum.Marks
	// progress is what has been compared and written since storedAt. Written counts the rows of the whole scan.
	progress tablestate.ChunksCommitted
	storedAt time.Time
	written  int64
	// found counts from the table's first row, and takes those before the stored cursor for equal. MayCopy is set until a survey is made.
	found   tally
	mayCopy bool

	turns  chan func(context.Context) error
	resume chan struct{}
	// err is set before ended is closed.
	ended chan struct{}
	err   error
}

func (r *Repairer) newScan(t *tableset.Table, b *tableset.Binding, view visibility.View, rowBytes int) *scan {
	return &scan{
		Repairer: r, table: t, compared: Table{Table: checksum.NewTable(b.Projection, b.Definition, r.Tables.Servers, r.Source), View: view},
		writer: b.Writer, writes: r.Transaction.Writes(t), now: r.Transaction.Checkpoint.Present(r.Source.Now()), rowBytes: rowBytes,
		onSource: checksum.Marks{}, progress: tablestate.ChunksCommitted{Cursor: t.Progress.Cursor}, storedAt: time.Now(),
		found: tally{compared: t.Progress.Rows}, mayCopy: r.copyIsAsGood(t, b),
		turns: make(chan func(context.Context) error), resume: make(chan struct{}, 1), ended: make(chan struct{}),
	}
}

func (s *scan) run(ctx context.Context) {
	defer close(s.ended)
	scanner := checksum.Throttled(ctx, s.Throttle, s.rowBytes)
	scanner.After, scanner.FailsIfTooMany = s.progress.Cursor, true
	scanner.Differs = func(ids []checksum.ID, onSource checksum.Marks) error {
		s.differing = append(s.differing, ids...)
		s.found.differing += int64(len(ids))
		maps.Copy(s.onSource, onSource)
		return nil
	}
	throttled := scanner.Compared
	scanner.Compared = func(r checksum.Range) error {
		if err := s.noteCompared(ctx, r); err != nil {
			return err
		}
		return throttled(r)
	}
	s.err = s.workers[0].Scan(s.compared, scanner)
}

// noteCompared writes the rows that differ and stores the cursor, if that is due after a range.
func (s *scan) noteCompared(ctx context.Context, r checksum.Range) (err error) {
	s.progress.Rows += int64(r.Rows)
	s.progress.Cursor = r.End
	s.found.compared += int64(r.Rows)
	if err := s.survey(ctx, r.End); err != nil {
		return err
	}
	if r.End != nil && len(s.differing) < manyDifferences && time.Since(s.storedAt) < schedule.Round {
		return nil
	}
	count := int64(len(s.differing))
	if s.compared.View != nil {
		err = s.writeFromView(ctx)
	} else {
		err = s.writeInTurns(ctx)
	}
	if err != nil {
		return err
	}
	clear(s.onSource)
	s.progress.Repaired += count
	s.written += count
	if r.End == nil {
		return nil
	}
	return s.inTurn(ctx, func(ctx context.Context) error {
		s.Hook.At("repair-progress")
		return s.commit(ctx, s.table, s.takeProgress(false))
	})
}

func (s *scan) takeProgress(final bool) tablestate.ChunksCommitted {
	invariant.Assert(len(s.differing) == 0, "repair 2: the cursor never passes a row that has yet to be written")
	progress := s.progress
	progress.Final = final
	s.progress, s.storedAt = tablestate.ChunksCommitted{Cursor: progress.Cursor}, time.Now()
	return progress
}

// inTurn has the leader's loop do some work between two source transactions, and waits for that. If the work fails, the loop ends ctx.
func (s *scan) inTurn(ctx context.Context, work func(context.Context) error) error {
	select {
	case s.turns <- work:
	case <-ctx.Done():
	}
	select {
	case <-s.resume:
		return nil
	case <-ctx.Done():
		return server.Explain(ctx.Err())
	}
}

// batchRows is how many rows are read and written at once.
func (s *scan) batchRows() int {
	rows, bytes := s.Throttle.Portion(s.compared.MaxIDs(), s.Config.ChunkBytes)
	return max(1, min(rows, bytes/max(s.rowBytes, copyplan.TypicalRowBytes)))
}

// worker is a Worker with its memory.
type worker struct {
	Worker
	// chunk holds the source's rows, and batch the same as changes of the target's table.
	chunk     change.Chunk
	batch     change.Batch
	projector transform.Projector
}

// write commits the rows that a worker has read, after deleting some others. A row with a key is written as an update, so
// that the target's own columns keep their values.
func (s *scan) write(ctx context.Context, w *worker, surplus []checksum.ID) error {
	s.Throttle.Spend(len(w.chunk.Rows), w.chunk.Size())
	defer s.Meter.Hold(w.chunk.Size())()
	w.batch.Reset()
	p, projector := s.compared.Projection, &w.projector
	projector.Arena = &w.batch.Arena
	if err := projector.PrepareRows(ctx, s.Source, p, w.chunk.Rows); err != nil {
		return err
	}
	for _, row := range w.chunk.Rows {
		c := change.Change{Table: p.Table, After: projector.Row(p, row, s.now), Commit: s.now}
		if s.compared.ByKey {
			c.Before = c.After
		}
		w.batch.Changes = append(w.batch.Changes, c)
	}
	if err := projector.CheckPrepared(); err != nil {
		return err
	}
	s.Hook.At("before-patch")
	return w.Write(s.compared, Patch{Surplus: surplus, To: s.writer, Rows: &w.batch, Writes: s.writes})
}

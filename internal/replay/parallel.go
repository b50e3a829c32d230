package replay

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/pkg/change"
)

const (
	// peekWait is how often replay looks whether a writer has become free, while it waits for the next batch.
	peekWait = 5 * time.Millisecond
	// briefPeekWait is for a commit that could go ahead. Only a batch that is full already is worth holding that up for.
	briefPeekWait = 250 * time.Microsecond
	// A batch is large from this part of the largest on, which is 512 KiB by default. Writing that takes several milliseconds.
	largeBatchDivisor = 96
	// A batch begins early only with at least this share of its changes.
	leastEarlyShare = 0.25
	// pauseAfterRefusal leaves the target's last connections to others.
	pauseAfterRefusal = 10 * time.Minute
	// writerLinger keeps the connections from one backlog to the next.
	writerLinger = time.Second
)

// Parallel has consecutive batches written at once. Each begins on a connection of its own with the rows that depend on no
// earlier batch. In its turn that connection becomes the Transaction's, and the batch goes on as any other does: it passes the
// guards, gets the rest of its rows, and commits with its checkpoint. Whatever goes wrong before that, its early rows are rolled
// back and the whole batch is written in its turn.
type Parallel struct {
	Rows     *RowWriter
	Reader   *Reader
	Recovery *Recovery
	// MaxWriters is the limit of the configuration and the account.
	MaxWriters int
	// Filtered is set if the source has a binlog filter.
	Filtered bool
	Log      *zap.Logger

	// queue holds the batch whose turn it is, and those after it that the reader has shown.
	queue []*earlyWrite
	// idle holds the writers that have no batch, and made counts all.
	idle   []EarlyWriter
	made   int
	usedAt time.Time
	// refusedAt is when the target last had no connection to spare.
	refusedAt time.Time
}

// isLarge reports whether a batch takes long enough to write for another to be worth beginning.
func (p *Parallel) isLarge(b *change.Batch) bool {
	return b.Size() >= p.Rows.BatchBytes/largeBatchDivisor
}

func (p *Parallel) writers() int {
	if p.Recovery.bisect.Transactions > 0 || time.Since(p.refusedAt) < pauseAfterRefusal {
		return 1
	}
	return p.Recovery.writers.Count(p.MaxWriters)
}

// SealBytes is the size at which batches end. The larger they are, the more changes collapse, and the more rows share a page. So
// the batches of all writers, and the one that is filling, share the memory of two that one writer would take. Rows that take
// another shape for their destinations are in memory twice.
func (p *Parallel) SealBytes() int {
	largest, writers := p.Rows.BatchBytes, p.writers()
	switch {
	case writers == 1:
		return largest
	case p.Rows.onlyPlainMirrors():
		return 2 * largest / (writers + 1)
	}
	return largest / (writers + 1)
}

// prepare comes before replay waits for a batch.
func (p *Parallel) prepare() {
	p.Rows.Transaction.Meter.ApplyWorkers(p.writers())
	p.Reader.stream.SealAt(p.SealBytes())
	if p.made > 0 && len(p.queue) == 0 && time.Since(p.usedAt) > writerLinger {
		p.Close()
	}
}

// replay has apply write and commit a batch, once as much of it as can be has been written early. Until the deadline, later batches
// begin meanwhile.
func (p *Parallel) replay(ctx context.Context, b *change.Batch, inside bool, deadline time.Time, apply func(*earlyWrite) error) error {
	start, size, large := time.Now(), b.Size(), p.isLarge(b)
	if len(p.queue) == 0 && large && !inside && p.writers() > 1 {
		p.begin(ctx, b)
	}
	var err error
	alone := len(p.queue) == 0
	if alone {
		err = apply(nil)
	} else {
		err = p.takeTurn(ctx, b, deadline, apply)
	}
	if large && err == nil && (alone || p.writers() > 1) { // The batches that a setback has met are no part of the pause after it.
		p.Recovery.writers.NoteBatch(size, time.Since(start), p.MaxWriters)
	}
	return err
}

func (p *Parallel) takeTurn(ctx context.Context, b *change.Batch, deadline time.Time, apply func(*earlyWrite) error) error {
	first := p.queue[0]
	invariant.Assert(first.batch == b, "replay 5: batches that are written at once commit in source order")
	first.isFirst.Store(true)
	p.awaitEarlyRows(ctx, first, deadline)
	err := apply(first)
	p.queue, p.usedAt = slices.Delete(p.queue, 0, 1), time.Now()
	if first.failure != nil {
		p.noteFailure(first.failure)
	}
	p.release(first, err == nil && first.handedOver)
	switch {
	case err == nil && first.handedOver && first.overlaps:
		p.Recovery.writers.NoteOverlap()
	case err != nil && !errors.Is(err, ErrReload):
		p.setBack(err)
		if len(p.queue) > 0 && server.Contended(err) { // most likely with a later batch
			return ErrReload
		}
	}
	return err
}

// awaitEarlyRows returns once the first batch's are written. Until the deadline it gives later batches to the writers that become free.
func (p *Parallel) awaitEarlyRows(ctx context.Context, first *earlyWrite, deadline time.Time) {
	for {
		p.Rows.Transaction.Tables.Chunks().Serve()
		wait, written := peekWait, first.isWritten()
		if written {
			wait = briefPeekWait
		}
		var next *change.Batch
		if p.mayBeginAnother() && time.Now().Before(deadline) {
			next = p.Reader.stream.Peek(wait)
		} else {
			first.awaitWritten(wait)
		}
		if next != nil {
			p.begin(ctx, next)
		} else if written {
			return
		}
	}
}

// noteFailure is given why a batch's early rows have been rolled back.
func (p *Parallel) noteFailure(failure error) {
	p.setBack(failure)
	switch f := fault.From(failure); {
	case server.TooManyConnections(failure):
		if time.Since(p.refusedAt) >= pauseAfterRefusal {
			p.Log.Warn("one writer takes the backlog for a while, since the target has refused another connection",
				zap.String("cause", f.Message), zap.String("remedy", "allow more connections, or lower apply_workers"))
		}
		p.refusedAt = time.Now()
	case !errors.Is(failure, errMayBlock) && f.Code.Transient(): // Any other error comes again in the batch's turn.
		p.Log.Warn("a batch could not begin beside others, and was written in its turn", logfield.Fault(f)...)
	}
}

// mayBeginAnother allows one more batch than there are writers, so that one which is written before its turn leaves none idle.
func (p *Parallel) mayBeginAnother() bool {
	projected, writing := 0, 0
	for _, e := range p.queue {
		projected += e.early.Arena.Size()
		if !e.isWritten() {
			writing++
		}
	}
	writers, last := p.writers(), p.queue[len(p.queue)-1]
	hasFreeWriter := writers > 1 && writing < writers && len(p.queue) < min(writers+1, p.MaxWriters)
	return hasFreeWriter && projected <= p.Rows.BatchBytes/2 && last.writer != nil && p.isLarge(last.batch)
}

var errFewIndependent = errors.New("most of a batch's changes must wait for their turn")

// begin adds a batch to the queue, and has a writer begin with it if that is worthwhile.
func (p *Parallel) begin(ctx context.Context, b *change.Batch) {
	e := &earlyWrite{batch: b, overlaps: len(p.queue) > 0}
	tables := p.Rows.Transaction.Tables
	// Admitting tables may run DDL in the commit of any batch.
	plain := !b.Open && b.Statement == nil && b.XA == "" && len(b.Savepoints) == 0 && len(b.Changes) > 0 &&
		b.End.Server == tables.Servers.Source.Identity && (tables.New.Admitted || len(tables.New.Names) == 0)
	if plain && (p.Rows.onlyPlainMirrors() || b.Size() <= p.Rows.BatchBytes/2) {
		err := e.plan(ctx, p.Rows, p.queue, p.Filtered)
		if err == nil && e.share < leastEarlyShare {
			err = errFewIndependent
		}
		if err == nil {
			e.start(ctx, p.takeWriter(), p.Rows.Transaction.Meter)
		} else if p.isLarge(b) {
			p.setBack(err)
		}
	}
	p.queue = append(p.queue, e)
}

func (p *Parallel) setBack(cause error) {
	p.Recovery.writers.NoteSetback()
	p.Log.Debug("one writer takes the next batches", zap.String("why", fault.From(cause).Message))
}

func (p *Parallel) takeWriter() EarlyWriter {
	if last := len(p.idle) - 1; last >= 0 {
		writer := p.idle[last]
		p.idle = p.idle[:last]
		return writer
	}
	p.made++
	return p.Rows.Transaction.Target.EarlyWriter(p.made - 1)
}

// release takes a batch's writer back. Unless its transaction has committed, that is rolled back.
func (p *Parallel) release(e *earlyWrite, committed bool) {
	if e.writer == nil {
		return
	}
	e.stop()
	if !committed {
		e.writer.Close()
	}
	p.idle = append(p.idle, e.writer)
}

// hasBegunMore reports whether batches after the last committed one are in the queue.
func (p *Parallel) hasBegunMore() bool { return len(p.queue) > 0 }

// abandon rolls back all that has been written early.
func (p *Parallel) abandon() {
	for _, e := range p.queue {
		p.release(e, false)
	}
	p.queue = nil
}

// Close disconnects the writers.
func (p *Parallel) Close() {
	p.abandon()
	for _, writer := range p.idle {
		writer.Close()
	}
	p.idle, p.made = nil, 0
}

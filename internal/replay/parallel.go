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
	// MaxWriters is the configuration's limit.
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
}

// isLarge reports whether a batch takes long enough to write for another to be worth beginning.
func (p *Parallel) isLarge(b *change.Batch) bool { return b.Size() >= p.Rows.BatchBytes/96 }

func (p *Parallel) writers() int {
	if p.Recovery.bisect.Transactions > 0 {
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
	if len(p.queue) == 0 {
		err = apply(nil)
	} else {
		err = p.takeTurn(ctx, b, deadline, apply)
	}
	if large && err == nil {
		p.Recovery.writers.NoteBatch(size, time.Since(start), p.MaxWriters)
	}
	return err
}

func (p *Parallel) takeTurn(ctx context.Context, b *change.Batch, deadline time.Time, apply func(*earlyWrite) error) error {
	first := p.queue[0]
	invariant.Assert(first.batch == b, "replay 5: batches that are written at once commit in source order")
	p.beginLater(ctx, deadline)
	if failure := first.await(); failure != nil {
		p.setBack(failure)
		if f := fault.From(failure); !errors.Is(failure, errMayBlock) && f.Code.Transient() && ctx.Err() == nil { // Any other comes again in its turn.
			p.Log.Warn("a batch could not begin beside others, and is written in its turn", logfield.Fault(f)...)
		}
	}
	err := apply(first)
	p.queue, p.usedAt = slices.Delete(p.queue, 0, 1), time.Now()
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

// beginLater gives the next batches to writers as those become free, until the first batch's early rows are written.
func (p *Parallel) beginLater(ctx context.Context, deadline time.Time) {
	for first := p.queue[0]; p.mayBeginAnother() && time.Now().Before(deadline); {
		wait, written := peekWait, first.isWritten()
		if written { // Only a batch that is full already is worth holding up the commit for.
			wait /= 20
		}
		busy := len(slices.DeleteFunc(slices.Clone(p.queue), (*earlyWrite).isWritten))
		if busy >= p.writers() && written {
			return
		}
		if busy >= p.writers() {
			first.awaitWritten(wait)
		} else if next := p.Reader.stream.Peek(wait); next != nil {
			p.begin(ctx, next)
		} else if written {
			return
		}
	}
}

// mayBeginAnother allows one more batch than there are writers, so that one which is written before its turn leaves none idle.
func (p *Parallel) mayBeginAnother() bool {
	projected := 0
	for _, e := range p.queue {
		projected += e.early.Arena.Size()
	}
	last := p.queue[len(p.queue)-1]
	return p.writers() > 1 && len(p.queue) < min(p.writers()+1, p.MaxWriters) && projected <= p.Rows.BatchBytes/2 && last.writer != nil && p.isLarge(last.batch)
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
		if err == nil && 4*e.share < 1 {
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

package binlog

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
)

// pendingBatch is a batch on its way to the caller, with the GTIDs that it adds. Only the caller's goroutine adds them
// to the set, so the set is printed once per batch and not once per transaction.
type pendingBatch struct {
	change.Batch
	gtids []gtid
	hints Hints
	// deliverable is set once the batch holds a whole transaction or a new position.
	deliverable bool
	// lacksGenerated is the place of the last event that left out a stored generated column, or nil.
	lacksGenerated *position.Position

	// total counts the transactions from the start to the end of this batch, and withCaller is set while the
	// caller holds it. Both serve only assertions.
	total      int
	withCaller bool
}

const gtidSize = 56

func (p *pendingBatch) size() int { return p.Size() + len(p.gtids)*gtidSize + p.hints.size }

// batchBuffer passes two batches between the decoder and the caller, and one more for each that the caller has peeked at.
//
// After each transaction the decoder puts its batch into ready. Before the next transaction it takes that batch back,
// unless the caller has taken it. So a batch holds one transaction while the caller is idle, and grows while the
// caller is busy, without a timer.
type batchBuffer struct {
	ctx   context.Context
	ready chan *pendingBatch
	free  chan *pendingBatch
	// sealed is set when the decoder must not take back the batch in ready, and filled then gets a value.
	sealed bool
	filled chan struct{}
	// puts counts how often the decoder has offered a batch.
	puts atomic.Int64
	// sealBytes is the size at which the caller wants batches to be sealed.
	sealBytes atomic.Int64
	// out counts the batches that are in ready or with the caller. Released gets a value when the caller gives one back.
	out      atomic.Int32
	released chan struct{}
	// statementOut is set from when a batch with a Statement is put until the caller releases it.
	statementOut atomic.Bool

	// batches counts all. It belongs to the caller.
	batches    int
	batchBytes int
}

// mostBatches is more than any caller peeks at.
const mostBatches = 64

func newBatchBuffer(ctx context.Context, batchBytes int) *batchBuffer {
	b := &batchBuffer{
		ctx: ctx, ready: make(chan *pendingBatch, 1), free: make(chan *pendingBatch, mostBatches),
		filled: make(chan struct{}, 1), released: make(chan struct{}, 1), batchBytes: batchBytes,
	}
	b.sealBytes.Store(int64(batchBytes))
	b.grow(0)
	return b
}

// grow leaves the decoder a batch to fill while the caller holds one, and has peeked at some more.
func (b *batchBuffer) grow(peeked int) {
	for ; b.batches < min(2+peeked, mostBatches); b.batches++ {
		b.free <- new(pendingBatch)
	}
}

func (b *batchBuffer) isFull(p *pendingBatch) bool {
	return p.size() >= min(b.batchBytes, int(b.sealBytes.Load()))
}

func (b *batchBuffer) take() (*pendingBatch, error) {
	if !b.sealed {
		select {
		case p := <-b.ready:
			b.out.Add(-1)
			return p, nil
		default:
		}
	}
	select {
	case p := <-b.free:
		p.Reset()
		p.gtids, p.hints, p.deliverable, p.lacksGenerated = p.gtids[:0], Hints{}, false, nil
		return p, nil
	case <-b.ctx.Done():
		return nil, server.Explain(b.ctx.Err())
	}
}

func (b *batchBuffer) put(p *pendingBatch, seal bool) error {
	b.sealed = seal
	if p.Statement != nil {
		b.statementOut.Store(true)
	}
	b.out.Add(1)
	b.puts.Add(1)
	if seal {
		signal(b.filled)
	}
	select {
	case b.ready <- p:
		return nil
	case <-b.ctx.Done():
		return server.Explain(b.ctx.Err())
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// receive gives the caller the next batch. It returns nil if there is none in time, and false too if no more will come.
func (b *batchBuffer) receive(wait time.Duration) (_ *pendingBatch, more bool) {
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	select {
	case <-timeout.C:
		return nil, true
	case p := <-b.ready:
		if p == nil {
			return nil, false
		}
		select {
		case <-b.filled:
		default:
		}
		p.withCaller = true
		return p, true
	}
}

// release gives a batch that the caller has finished with back to the decoder. A batch keeps its memory, so one that was added
// for peeking is dropped once the caller no longer peeks, or if all together could outgrow three full ones.
func (b *batchBuffer) release(p *pendingBatch, peeked int) {
	p.withCaller = false
	if p.Statement != nil {
		b.statementOut.Store(false)
	}
	if b.batches > 2 && peeked == 0 || b.batches > 3 && b.batches*p.size() > 3*b.batchBytes {
		b.batches--
	} else {
		b.free <- p
	}
	b.out.Add(-1)
	signal(b.released)
}

// drain waits until the caller has released every batch that was put.
func (b *batchBuffer) drain() error {
	for b.out.Load() > 0 {
		select {
		case <-b.released:
		case <-b.ctx.Done():
			return server.Explain(b.ctx.Err())
		}
	}
	return nil
}

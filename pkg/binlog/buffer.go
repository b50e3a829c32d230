package binlog

import (
	"context"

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
}

const gtidSize = 48

func (p *pendingBatch) size() int { return p.Size() + len(p.gtids)*gtidSize + p.hints.size }

// doubleBuffer passes two batches between the decoder and the caller.
//
// After each transaction the decoder puts its batch into ready. Before the next transaction it takes that batch back,
// unless the caller has taken it. So a batch holds one transaction while the caller is idle, and grows while the
// caller is busy, without a timer.
type doubleBuffer struct {
	ctx   context.Context
	ready chan *pendingBatch
	free  chan *pendingBatch
	// sealed is set when the decoder must not take back the batch in ready.
	sealed bool
}

func newDoubleBuffer(ctx context.Context) *doubleBuffer {
	b := &doubleBuffer{ctx: ctx, ready: make(chan *pendingBatch, 1), free: make(chan *pendingBatch, 2)}
	b.free <- new(pendingBatch)
	b.free <- new(pendingBatch)
	return b
}

func (b *doubleBuffer) take() (*pendingBatch, error) {
	if !b.sealed {
		select {
		case p := <-b.ready:
			return p, nil
		default:
		}
	}
	return b.takeFree()
}

func (b *doubleBuffer) takeFree() (*pendingBatch, error) {
	select {
	case p := <-b.free:
		p.Reset()
		p.gtids, p.hints, p.deliverable, p.lacksGenerated = p.gtids[:0], Hints{}, false, nil
		return p, nil
	case <-b.ctx.Done():
		return nil, server.Explain(b.ctx.Err())
	}
}

func (b *doubleBuffer) put(p *pendingBatch, seal bool) error {
	b.sealed = seal
	select {
	case b.ready <- p:
		return nil
	case <-b.ctx.Done():
		return server.Explain(b.ctx.Err())
	}
}

// drain waits until the caller has released every batch that was put.
func (b *doubleBuffer) drain() error {
	first, err := b.takeFree()
	if err != nil {
		return err
	}
	second, err := b.takeFree()
	if err != nil {
		return err
	}
	b.free <- first
	b.free <- second
	return nil
}

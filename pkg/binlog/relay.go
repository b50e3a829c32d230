package binlog

import (
	"context"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
)

// parcel is a batch with the GTIDs that it adds. Only the consumer sums them
// up, so a set is printed once a batch and not once a transaction.
type parcel struct {
	change.Batch
	gtids []gtid
	hints Hints
	// whole is set once the parcel has something to deliver.
	whole bool
	// lacksGenerated is the place of the last event that left out a stored generated column, or nil.
	lacksGenerated *position.Position
}

const gtidSize = 48

func (p *parcel) size() int { return p.Size() + len(p.gtids)*gtidSize + p.hints.size }

// relay passes two parcels between the decoder and the consumer.
//
// After each transaction the decoder puts its parcel on the shelf, and before
// the next it takes it back if it is still there. So a batch is one transaction
// when the consumer is idle and grows while it is busy, with no timer.
type relay struct {
	ctx   context.Context
	shelf chan *parcel
	free  chan *parcel
	// sealed is set when what is on the shelf must not be taken back.
	sealed bool
}

func newRelay(ctx context.Context) *relay {
	r := &relay{ctx: ctx, shelf: make(chan *parcel, 1), free: make(chan *parcel, 2)}
	r.free <- new(parcel)
	r.free <- new(parcel)
	return r
}

func (r *relay) take() (*parcel, error) {
	if !r.sealed {
		select {
		case p := <-r.shelf:
			return p, nil
		default:
		}
	}
	return r.takeFree()
}

func (r *relay) takeFree() (*parcel, error) {
	select {
	case p := <-r.free:
		p.Reset()
		p.gtids, p.hints, p.whole, p.lacksGenerated = p.gtids[:0], Hints{}, false, nil
		return p, nil
	case <-r.ctx.Done():
		return nil, server.Explain(r.ctx.Err())
	}
}

func (r *relay) put(p *parcel, seal bool) error {
	r.sealed = seal
	select {
	case r.shelf <- p:
		return nil
	case <-r.ctx.Done():
		return server.Explain(r.ctx.Err())
	}
}

// drain waits until the consumer has finished with all that was put.
func (r *relay) drain() error {
	first, err := r.takeFree()
	if err != nil {
		return err
	}
	second, err := r.takeFree()
	if err != nil {
		return err
	}
	r.free <- first
	r.free <- second
	return nil
}

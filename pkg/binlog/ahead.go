package binlog

import (
	"time"

	"github.com/replicatord/replicatord/pkg/change"
)

// SealAt ends each batch from now on with the transaction that takes it to a size, which is at most Config.BatchBytes. Unlike
// that limit, it never splits a transaction.
func (r *Reader) SealAt(bytes int) { r.buffer.sealBytes.Store(int64(bytes)) }

// Peek shows the batch after the last one that was returned or shown, which NextWithin will return in its turn. It lets that
// batch fill for as long as wait, and returns nil if there is none after as long again. A batch whose rows are not complete
// before its turn is not shown, and neither is any after it.
//
// Its End lacks the GTIDs until it is returned. Each batch that is shown takes memory of its own.
func (r *Reader) Peek(wait time.Duration) *change.Batch {
	select {
	case <-r.buffer.filled:
	case <-time.After(wait):
	}
	if n := len(r.ahead); n > 0 && r.ahead[n-1].lacksGenerated != nil {
		return nil
	}
	p, _ := r.buffer.receive(wait)
	if p == nil {
		return nil
	}
	r.ahead = append(r.ahead, p)
	r.buffer.grow(len(r.ahead))
	if p.lacksGenerated != nil {
		return nil
	}
	return &p.Batch
}

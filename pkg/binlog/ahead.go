package binlog

import (
	"time"

	"github.com/replicatord/replicatord/pkg/change"
)

// SealAt ends each batch from now on with the transaction that takes it to a size, which is at most Config.BatchBytes. Unlike
// that limit, it never splits a transaction.
func (r *Reader) SealAt(bytes int) { r.buffer.sealBytes.Store(int64(bytes)) }

// Peek shows the batch after the last one that was returned or shown, which NextWithin will return in its turn. It waits for
// that batch to be sealed. If that takes longer than wait, it returns nil, unless no transaction has joined the batch meanwhile.
// A batch whose rows are not complete before its turn is not shown, and neither is any after it.
//
// Its End lacks the GTIDs until it is returned. All batches together take no more memory than three full ones.
func (r *Reader) Peek(wait time.Duration) *change.Batch {
	puts := r.buffer.puts.Load()
	select {
	case <-r.buffer.filled:
	case <-time.After(wait):
		if r.buffer.puts.Load() != puts {
			return nil
		}
	}
	if n := len(r.ahead); n > 0 && r.ahead[n-1].lacksGenerated != nil {
		return nil
	}
	p, _ := r.buffer.receive(wait)
	if p == nil {
		return nil
	}
	r.ahead = append(r.ahead, p)
	r.makeRoom()
	if p.lacksGenerated != nil {
		return nil
	}
	return &p.Batch
}

// makeRoom gives the decoder a batch to fill, unless those that the caller has are too large for that.
func (r *Reader) makeRoom() {
	bytes := 0
	for _, p := range append([]*pendingBatch{r.held}, r.ahead...) {
		if p != nil {
			bytes += p.size()
		}
	}
	if bytes <= 2*r.buffer.batchBytes {
		r.buffer.grow(len(r.ahead))
	}
}

package binlog

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Config says what to read.
type Config struct {
	// URL names the source for Open: mysql://user[:password]@host[:port], with the TLS options of replicatord's
	// configuration.
	URL string
	// Source names the source for Connect.
	Source server.Endpoint
	// Upstream is the server whose binlog Source keeps, if Source is a relay. It is asked for values that the binlog leaves out.
	Upstream server.Endpoint
	// From is the position after which reading starts.
	From position.Position
	// Seek says that the file and offset of From came from a Reader of this same server. MySQL then need not search
	// the file for a GTID set.
	Seek bool
	// Until is a file position at which the Reader ends with ErrUntil. With nil it reads on.
	Until *position.Position
	// The Reader also ends with ErrUntil instead of delivering a transaction that comes after all of UntilGTIDs, or
	// that committed after UntilTime. Each applies only if it is set.
	UntilGTIDs string
	UntilTime  time.Time
	// Hold, if set, returns how much longer a transaction with this commit time must wait. It is called repeatedly,
	// from another goroutine.
	Hold func(committed time.Time) time.Duration
	// Limit makes the first batches small.
	Limit BatchLimit
	// PassWrites delivers a write that was logged in statement format as a Statement. Otherwise that is an error.
	// It also delivers CREATE SEQUENCE, and each statement about a view, routine, trigger, event, account, role or grant. Those
	// about accounts may hold the hash of a password.
	PassWrites bool
	// Table returns a table's definition at this point of the binlog, or nil to skip its rows. It is called from
	// another goroutine. After a batch with a Statement it is not called until the caller asks for the next batch, so
	// its answers may change in between.
	Table func(schema.Name) (*schema.Table, error)
	// Guard, if set, returns the guard for a table's unlogged cascades, or nil if it needs none. It is called under
	// the same rules as Table.
	Guard func(schema.Name) CascadeGuard
	// ComputesGenerated, if set, reports whether the caller can do without a table's stored generated columns where
	// the source did not log them. It is called on the caller's goroutine, for the batch that is about to be returned.
	ComputesGenerated func(*schema.Table) bool
	// Unmarked, if set, fills Hints.Unmarked.
	Unmarked *UnmarkedWatch
	// Details gives each change its Commit, and a Before with every column.
	Details bool
	// BatchBytes is the size at which a batch is full. A batch can exceed it by an eighth, plus one event. Open takes
	// 0 for 16 MiB.
	BatchBytes int
	// SealBytes, unless it is 0, is as for Reader.SealAt from the first batch on.
	SealBytes int

	// sawRollback is set in a Reader that reads ahead for another. It gets the name in each ROLLBACK TO.
	sawRollback func(name string)
	domains     domainWatch
	// verbatim asks for every event of the files, also those that no replay needs.
	verbatim bool
}

// BatchLimit delivers the first Transactions transactions in batches of at most MaxPerBatch. The last of them ends
// its batch. The zero value sets no limit.
type BatchLimit struct{ Transactions, MaxPerBatch int }

// TableError is a failure that concerns the rows of one table only.
type TableError struct {
	Table schema.Name
	Err   error
}

func (e *TableError) Error() string { return e.Err.Error() }
func (e *TableError) Unwrap() error { return e.Err }

// ErrUnknownMember is in a TableError when a row uses an ENUM or SET member that is listed in schema.Column.Unsure. Now
// that a row has that member, reading the definition again gives its exact text.
var ErrUnknownMember = errors.New("a row uses an ENUM or SET member whose exact text the server had not shown")

// ErrUntil says that everything before the configured end has been delivered.
var ErrUntil = errors.New("the reader has reached its end")

// Reader reads one source. Its methods are for one goroutine.
type Reader struct {
	start  position.Position
	gtids  gtidSet
	buffer *batchBuffer
	held   *pendingBatch
	// ahead holds the batches after held that Peek has taken.
	ahead  []*pendingBatch
	filler generatedFiller
	// delivered counts the transactions that were returned. decoded is the decoder's count, and is set with err.
	delivered, decoded int
	// fillErr is why the generated columns of the held batch could not be filled in. That batch was not delivered, so
	// no later one may be.
	fillErr error
	// lifecycle belongs to the decoder, and may be read once done is closed.
	lifecycle *lifecycle
	cancel    context.CancelFunc
	done      chan struct{}
	err       error // set before the decoder closes the buffer
}

// Connect starts to read Config.Source, and returns once the source has accepted the position. Unlike Open, it
// checks neither the source's settings nor its history. The Reader ends with ctx.
func Connect(ctx context.Context, config Config) (*Reader, error) {
	gtids, err := parseGTIDs(config.From)
	if err != nil {
		return nil, err
	}
	end, err := newGTIDEnd(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	r := &Reader{gtids: gtids, buffer: newBatchBuffer(ctx, config.BatchBytes), cancel: cancel, done: make(chan struct{})}
	r.SealAt(cmp.Or(config.SealBytes, config.BatchBytes))
	r.filler = generatedFiller{ctx: ctx, config: config}
	dump, err := startDump(ctx, config, gtids)
	if err != nil {
		cancel()
		return nil, err
	}
	d := newDecoder(config, dump.wire.Info, r.buffer)
	if config.sawRollback == nil {
		d.findRollbacks = func(start position.Position) *rollbackNames { return findRollbacks(ctx, config, start) }
	}
	for d.end = end; err == nil && !d.described; {
		err = dump.feed(d)
	}
	if err != nil {
		cancel()
		return nil, err
	}
	r.start, r.lifecycle = config.From, &d.lifecycle
	if r.start.File == d.at.File {
		r.start.Fingerprint.Created = d.at.Fingerprint.Created
	}
	go func() {
		defer close(r.done)
		for r.err == nil {
			if config.Until != nil && !d.txn.active && !d.resuming && d.at.Passed(*config.Until) {
				r.err = ErrUntil
			} else {
				r.err = dump.feed(d)
			}
		}
		r.decoded = d.decoded
		d.close()
	}()
	return r, nil
}

// Start returns Config.From, with the creation time of its file added to the fingerprint.
func (r *Reader) Start() position.Position { return r.start }

// Next waits for a batch, which may have no changes. The batch is valid until the next call.
func (r *Reader) Next() (*change.Batch, error) {
	for {
		if b, err := r.NextWithin(time.Minute); b != nil || err != nil {
			return b, err
		}
	}
}

// NextWithin returns every whole transaction that is ready, or nil if there is none
// within wait. The batch is valid until the next call.
func (r *Reader) NextWithin(wait time.Duration) (*change.Batch, error) {
	if r.fillErr != nil {
		return nil, r.fillErr
	}
	if r.held != nil {
		r.buffer.release(r.held, len(r.ahead))
		r.held = nil
	}
	more := true
	if len(r.ahead) > 0 {
		r.held = r.ahead[0]
		r.ahead = slices.Delete(r.ahead, 0, 1)
		r.makeRoom()
	} else if r.held, more = r.buffer.receive(wait); r.held == nil && more {
		return nil, nil
	}
	if !more {
		invariant.Assert(r.delivered == r.decoded || r.buffer.ctx.Err() != nil, "whole transactions before an error are delivered before it")
		return nil, r.err
	}
	r.delivered += r.held.Transactions
	invariant.Assert(r.delivered == r.held.total, "batches hold every transaction once, in order")
	if r.held.lacksGenerated != nil {
		if r.fillErr = r.filler.fill(&r.held.Batch, &r.held.hints, *r.held.lacksGenerated); r.fillErr != nil {
			return nil, r.fillErr
		}
	}
	r.gtids.addBatch(r.held)
	return &r.held.Batch, nil
}

// Close disconnects.
func (r *Reader) Close() {
	r.cancel()
	<-r.done
	r.filler.close()
}

package binlog

import (
	"context"
	"errors"
	"time"

	"github.com/replicatord/replicatord/internal/server"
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
	// From is the position after which reading starts.
	From   position.Position
	// Seek vouches that From's file and offset are of this server, as a Reader
	// gave them. MySQL then need not search the file for a GTID set.
	Seek bool
	// Until is a file position at which Next returns ErrUntil; nil is none.
	Until *position.Position
	// ErrUntil also comes in place of a transaction that follows all of
	// UntilGTIDs, or committed after UntilTime, where they are set.
	UntilGTIDs string
	UntilTime  time.Time
	// Hold says how much longer a transaction that committed then must wait; nil
	// is never. It is asked again and again, from another goroutine.
	Hold func(committed time.Time) time.Duration
	// Limit makes the first batches small.
	Limit BatchLimit
	// PassWrites delivers a write that was logged as a Statement, and does not fail.
	PassWrites bool
	// Table returns a table's definition at this point of the binlog, or nil to
	// pass over its rows. It is called from another goroutine.
	Table func(schema.Name) (*schema.Table, error)
	// Guard, if set, returns the guard of a table's unlogged cascades, or nil. It is called as Table is.
	Guard func(schema.Name) CascadeGuard
	// ComputesGenerated reports whether the caller can do without a table's stored generated columns
	// where the source did not log them; nil is never. Next calls it, for the batch that it returns.
	ComputesGenerated func(*schema.Table) bool
	// Details gives each change its Commit, and a Before with every column.
	Details bool
	// BatchBytes is the size at which a batch is full. A batch can exceed it by
	// an eighth, plus one event.
	BatchBytes int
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

// ErrNewLabel is in a TableError when a row uses a label of schema.Column.Unsure.
// Reading the definition again reveals the label.
var ErrNewLabel = errors.New("a row uses an ENUM or SET label that the server had not revealed")

// ErrUntil says that all before the configured end has been delivered.
var ErrUntil = errors.New("the reader has reached its end")

// Reader reads one source. Its methods are for one goroutine.
type Reader struct {
	start  position.Position
	gtids  gtidSet
	relay  *relay
	held   *parcel
	filler generatedFiller
	// unfilled is why the held batch could not be delivered. No later one may follow then.
	unfilled error
	// lifecycle is the decoder's, and may be read once done is closed.
	lifecycle *lifecycle
	cancel    context.CancelFunc
	done      chan struct{}
	err       error // set before the relay's shelf closes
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
	r := &Reader{gtids: gtids, relay: newRelay(ctx), cancel: cancel, done: make(chan struct{})}
	r.filler = generatedFiller{ctx: ctx, config: config}
	dump, err := startDump(ctx, config, gtids)
	if err != nil {
		cancel()
		return nil, err
	}
	d := newDecoder(config, dump.wire.Info, r.relay)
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
		d.close()
	}()
	return r, nil
}

// Start is Config.From with the fingerprint of its file.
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
	if r.unfilled != nil {
		return nil, r.unfilled
	}
	if r.held != nil {
		r.relay.free <- r.held
		r.held = nil
	}
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	select {
	case <-timeout.C:
		return nil, nil
	case r.held = <-r.relay.shelf:
	}
	if r.held == nil {
		return nil, r.err
	}
	if r.held.lacksGenerated != nil {
		if r.unfilled = r.filler.fill(&r.held.Batch, &r.held.hints, *r.held.lacksGenerated); r.unfilled != nil {
			return nil, r.unfilled
		}
	}
	for _, id := range r.held.gtids {
		r.gtids.add(id)
	}
	r.held.End.GTIDs = r.gtids.String()
	return &r.held.Batch, nil
}

// Close disconnects.
func (r *Reader) Close() {
	r.cancel()
	<-r.done
	r.filler.close()
}

package simulator

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
)

// binlogReader delivers the source's transactions as a binlog.Reader does: in batches of any size, a statement or an
// XA transaction by itself, and a transaction now and then in two parts. Like the real one it decodes one batch ahead.
type binlogReader struct {
	*connection
	ctx    context.Context
	server *sourceServer
	config binlog.Config
	// next counts the transactions that have been decoded, and part the changes of the one after those.
	next, part int
	// ahead is the batch that has been decoded already, and failure what comes after it.
	ahead   *change.Batch
	failure error
	// peeked holds the batches before ahead that have been shown, and not delivered.
	peeked []peekedBatch
	// aheadHints go with ahead, and hints with the last batch that was delivered.
	aheadHints, hints binlog.Hints
	// spokeAt is when the last batch was delivered. An idle source sends a heartbeat.
	spokeAt time.Time
	// relay is nil for a reader of the source.
	relay *relayServer
}

func (s *sourceConn) OpenBinlog(ctx context.Context, c binlog.Config) (stream.Reader, error) {
	return ask(ctx, s.connection, opRead, "dump", func() (stream.Reader, error) {
		n, err := s.server.locate(c.From)
		if err = cmp.Or(err, s.server.checkNotPurged(n)); err != nil {
			return nil, err
		}
		s.process.world.checkNotGoneBack(s.server, c.From)
		return &binlogReader{connection: s.sibling(), ctx: ctx, server: s.server, config: c, next: n}, nil
	})
}

func (r *binlogReader) Hints() binlog.Hints { return r.hints }

func (r *binlogReader) Delivered(string) bool { return false }

func (r *binlogReader) SealAt(int) {}

type peekedBatch struct {
	batch *change.Batch
	hints binlog.Hints
}

func (r *binlogReader) Peek(wait time.Duration) *change.Batch {
	b, _ := ask(r.ctx, r.connection, opBatch, "peek", func() (*change.Batch, error) {
		r.decodeAhead()
		b := r.ahead
		if b != nil {
			r.peeked = append(r.peeked, peekedBatch{b, r.aheadHints})
			r.ahead, r.aheadHints = nil, binlog.Hints{}
		}
		return b, nil
	})
	if b == nil {
		time.Sleep(wait)
	}
	return b
}

func (r *binlogReader) NextWithin(wait time.Duration) (*change.Batch, error) {
	const heartbeatPeriod, longestPoll = time.Second, 200 * time.Millisecond
	b, err := ask(r.ctx, r.connection, opBatch, "", func() (*change.Batch, error) {
		if len(r.peeked) > 0 {
			first := r.peeked[0]
			r.peeked, r.hints, r.spokeAt = r.peeked[1:], first.hints, time.Now()
			return first.batch, nil
		}
		r.decodeAhead()
		b := r.ahead
		r.ahead, r.hints, r.aheadHints = nil, r.aheadHints, binlog.Hints{}
		switch {
		case b == nil && r.failure != nil:
			return nil, r.failure
		case b == nil && r.relay != nil && r.relay.newest() != r.server:
			return nil, errConnectionLost
		case b == nil && time.Since(r.spokeAt) < heartbeatPeriod:
			return nil, nil
		case b == nil:
			b = &change.Batch{End: r.server.after(r.next)}
			if r.relay != nil {
				r.hints.Staleness = r.relay.staleness()
			}
			if r.config.Until == nil {
				r.process.heard = &heartbeat{end: b.End, at: time.Now()}
			}
		case b.Statement == nil: // The real reader waits at a statement until the next call.
			r.decodeAhead()
		}
		r.spokeAt = time.Now()
		return b, nil
	})
	if b == nil && err == nil {
		// Waking early changes nothing. A busy replay polls every 2 ms, which would only slow the simulation.
		time.Sleep(min(max(wait, 10*time.Millisecond), longestPoll))
	}
	return b, err
}

// decodeAhead fills ahead with whatever is ready, unless it holds a batch already.
func (r *binlogReader) decodeAhead() {
	if r.ahead != nil || r.failure != nil {
		return
	}
	b, size := &change.Batch{}, 1+r.process.pick(4, "batch")
	if limit := &r.config.Limit; limit.Transactions > 0 {
		size = min(size, limit.MaxPerBatch)
	}
	for b.Transactions < size && !b.Open && b.Statement == nil && b.XA == "" {
		if r.failure = r.checkMayGoOn(); r.failure != nil || r.next == len(r.server.log) {
			break
		}
		t := r.server.log[r.next]
		if b.Transactions > 0 && (t.statement != "" || t.prepares != "") {
			break
		}
		if r.failure = r.decode(b, t); r.failure != nil {
			break
		}
	}
	if b.Transactions > 0 || b.Open {
		b.End = r.server.after(r.next)
		r.ahead = b
		r.config.Limit.Transactions -= b.Transactions
	}
}

func (r *binlogReader) checkMayGoOn() error {
	if until := r.config.Until; until != nil && r.server.after(r.next).Passed(*until) {
		return binlog.ErrUntil
	}
	return r.server.checkNotPurged(r.next)
}

// decode adds a transaction to a batch, or the first part of it.
func (r *binlogReader) decode(b *change.Batch, t *transaction) error {
	end := len(t.changes)
	if r.part == 0 && end > 1 && b.Transactions == 0 && r.process.pick(3, "split") == 0 {
		end /= 2
	}
	commit := &change.Commit{Time: t.loggedAt, ID: uuid(t.origin) + ":" + strconv.Itoa(t.originSequence)}
	changes, err := r.decodeRows(t.changes[r.part:end], commit, t.prepares != "")
	if err != nil {
		return err
	}
	b.Changes = append(b.Changes, changes...)
	if t.statement != "" {
		b.Statement = &change.Statement{
			SQL: t.statement, Database: sourceDatabase, At: fmt.Sprint("transaction ", t.number), Time: t.loggedAt, Commit: commit,
			Session: change.Session{ForeignKeyChecks: true},
		}
	}
	if t.prepares != "" {
		b.XA, b.Prepared = xaName(t.prepares), end == len(t.changes)
		for _, c := range t.changes {
			r.aheadHints.XATables = append(r.aheadHints.XATables, c.table)
		}
	}
	if end < len(t.changes) {
		b.Open, r.part = true, end
		return nil
	}
	r.next, r.part = r.next+1, 0
	b.Transactions, b.Time = b.Transactions+1, t.loggedAt
	return nil
}

func xaName(xid string) string { return ddl.Parse("XA COMMIT "+xid, ddl.Dialect{}).Name }

// decodeRows goes by the places of the columns, and notices only a definition that has another number of them.
func (r *binlogReader) decodeRows(logged []rowChange, commit *change.Commit, xa bool) (changes []change.Change, _ error) {
	for _, c := range logged {
		definition, err := r.config.Table(c.table)
		if definition != nil && len(definition.Columns) != len(c.layout.columns) {
			err = fault.New(fault.DefinitionMismatch, "the binlog's rows have another number of columns", "run `replicatord refresh`")
		}
		if err != nil {
			return nil, &binlog.TableError{Table: c.table, Err: err}
		}
		if c.after == nil && r.config.Guard != nil {
			if guard := r.config.Guard(c.table); guard != nil {
				if err := guard(binlog.ParentChange{Deletes: true, XA: xa}); err != nil {
					return nil, err
				}
			}
		}
		if definition != nil {
			changes = append(changes, change.Change{Table: definition, Before: c.before.encode(), After: c.after.encode(), Cascades: true, Commit: commit})
		}
	}
	return changes, nil
}

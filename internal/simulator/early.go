package simulator

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// earlyWriter writes a part of a batch before its turn. Like the real one, it connects again after it was closed.
type earlyWriter struct {
	leader *writer
	conn   *connection
	// written holds the changes of its open transaction.
	written []routedChange
}

type routedChange struct {
	to *apply.Target
	change.Change
}

func (w *writer) MostWriters() int { return target.MaxEarlyWriters }

func (w *writer) EarlyWriter(int) replay.EarlyWriter { return &earlyWriter{leader: w} }

func (e *earlyWriter) Write(ctx context.Context, b *change.Batch, router apply.Router) error {
	w := e.leader
	e.conn = w.sibling()
	return e.conn.call(ctx, opApply, "early"+string(b.Changes[0].Before)+string(b.Changes[0].After), func() error {
		if err := w.checkFence(); err != nil {
			return err
		}
		tables := maps.Clone(w.server.tables) // It sees only what has committed.
		for _, c := range b.Changes {
			to, _ := router(c.Table)
			w.process.world.checkNotSecret(to.Name(), c.Before, c.After)
			w.checkNotWrittenEarly(to.Name(), c)
			if err := tables.writeRow(to, c); err != nil {
				return err
			}
		}
		for _, c := range b.Changes {
			to, _ := router(c.Table)
			e.written = append(e.written, routedChange{to, c})
		}
		w.early = append(w.early, e)
		return nil
	})
}

func (e *earlyWriter) MayBlock(ctx context.Context) (bool, error) {
	return ask(ctx, e.conn, opRead, "lock waits"+string(e.written[0].Before)+string(e.written[0].After), func() (bool, error) { return e.leader.awaitsLock, nil })
}

func (e *earlyWriter) HandOver() bool {
	w := e.leader
	if w.open != nil {
		return false
	}
	if !e.conn.alive() && len(e.written) > 0 || errors.Is(w.checkFence(), errLeaseLost) { // A new leader has ended the transaction.
		w.Close()
	}
	w.begin()
	for _, c := range e.written {
		upsert := *c.to
		upsert.Exact = false
		_ = w.open.tables.writeRow(&upsert, c.Change) // Its metadata lock has kept the table as it was.
	}
	e.Close()
	return true
}

func (e *earlyWriter) Close() {
	e.written = nil
	e.leader.early = slices.DeleteFunc(e.leader.early, func(other *earlyWriter) bool { return other == e })
}

// checkNotWrittenEarly is for a change that another transaction makes. A server would let whichever comes first have the row, and
// so could not keep the source's order.
func (w *writer) checkNotWrittenEarly(table schema.Name, c change.Change) {
	for _, e := range w.early {
		if slices.ContainsFunc(e.written, func(other routedChange) bool { return other.to.Name() == table && sharesKey(c, other.Change) }) {
			w.process.world.violate("whole transactions, in order", "two open transactions write one row of %s", table)
		}
	}
}

func sharesKey(a, b change.Change) bool {
	for _, ours := range []change.Row{a.Before, a.After} {
		for _, theirs := range []change.Row{b.Before, b.After} {
			if ours != nil && theirs != nil && decodeRow(ours)[0] == decodeRow(theirs)[0] {
				return true
			}
		}
	}
	return false
}

// meetGapLock now and then has the batch whose turn it is wait for a lock of a later one, until that rolls back.
func (w *writer) meetGapLock() error {
	if len(w.early) == 0 || w.process.pick(6, "gap lock") > 0 {
		return nil
	}
	holder := w.early[0]
	w.awaitsLock = true
	defer func() { w.awaitsLock = false }()
	for start := time.Now(); slices.Contains(w.early, holder); time.Sleep(7 * time.Millisecond) {
		if time.Since(start) <= w.process.config.LeaseTimeout {
			continue
		}
		if w.process.thawAt.Before(start) && w.alive() {
			w.process.world.violate("progress", "a batch has waited for a later one until its lock wait timed out")
		}
		return serverError(server.ErrDeadlock, "Lock wait timeout exceeded")
	}
	return nil
}

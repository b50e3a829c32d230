package target

import (
	"context"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
)

// EarlyWriter writes a part of a batch before its turn, on a connection of its own. It cannot commit: it hands its transaction
// over to the leader, which writes the rest and the checkpoint.
type EarlyWriter struct{ sideSession }

// MostWriters returns how many batches may be written at once. That leaves most of an account's connections to a copy, the
// standbys and the commands.
func (l *Leader) MostWriters() int {
	if l.connectionLimit == 0 {
		return MaxEarlyWriters
	}
	return max(1, l.connectionLimit/4)
}

// EarlyWriter returns the nth, which connects when it is first used.
func (l *Leader) EarlyWriter(n int) *EarlyWriter {
	return &EarlyWriter{sideSession{leader: l, slot: firstEarlySlot + n}}
}

// Write opens a transaction, and writes a batch into it.
func (w *EarlyWriter) Write(ctx context.Context, b *change.Batch, router apply.Router) error {
	w.mu.Lock() // KeepAlive may not have noticed yet that the last transaction has ended.
	defer w.mu.Unlock()
	if !w.connected() {
		// What the transaction reads in its turn must include the commits before that, which a snapshot would lack.
		if err := w.connect(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"); err != nil {
			return err
		}
	}
	defer w.leader.early.add(w.writer.Ahead())()
	w.Hook.At(fmt.Sprint("before-early-write-", w.slot-firstEarlySlot))
	defer w.Hook.At("after-early-write")
	return w.apply(ctx, b, router)
}

// MayBlock reports whether some session waits for a lock, which may be one of this transaction's: any session for a row, or one of
// this account's for a table. Who waits for whom is shown only to an account with more privileges. Each call also keeps the connection alive.
func (w *EarlyWriter) MayBlock(ctx context.Context) (waits bool, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	script := w.Script()
	script.Ask("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'", func(r server.Result) error {
		waits = r.Int(1) > 0
		return nil
	})
	script.Ask("SHOW PROCESSLIST", func(r server.Result) error {
		for _, session := range r.Records() {
			state := session["State"]
			waits = waits || strings.HasPrefix(state, "Waiting for") && (strings.HasSuffix(state, " lock") || strings.HasSuffix(state, " flush"))
		}
		return nil
	})
	err = script.Run(ctx)
	return waits, at(err)
}

// HandOver makes the transaction the leader's open one, until that commits or rolls back. It fails if the leader has one.
func (w *EarlyWriter) HandOver() bool {
	if w.leader.current.Load().open {
		return false
	}
	w.leader.current.Store(&w.rowSession)
	return true
}

// Close disconnects, which rolls the transaction back. The writer can be used again.
func (w *EarlyWriter) Close() {
	w.leader.current.CompareAndSwap(&w.rowSession, &w.leader.own)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sideSession.Close()
}

package target

import (
	"context"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
)

// rowSession is a session that writes rows, in transactions that can commit only while we lead.
type rowSession struct {
	// mu lets KeepAlive share the connection.
	mu sync.Mutex
	session
	writer   *apply.Writer
	triggers triggerWatch
	// open is set from when a transaction has passed the fence until it ends.
	open bool
	used time.Time
}

// start prepares a new connection. It runs a script of the caller's on the way.
func (r *rowSession) start(ctx context.Context, slot int, script *server.Script) (err error) {
	if r.writer, err = apply.NewSessionWriter(ctx, r.Conn); err != nil {
		return err
	}
	script.Exec(r.occupySQL(slot))
	r.triggers.start(script, r.Info)
	r.open, r.used = false, time.Now()
	return script.Run(ctx)
}

// pingIfRested does nothing to a connection that is in use.
func (r *rowSession) pingIfRested(ctx context.Context, interval time.Duration) error {
	if !r.mu.TryLock() {
		return nil
	}
	defer r.mu.Unlock()
	if r.Store == nil || time.Since(r.used) < interval {
		return nil
	}
	return r.Exec(ctx, "DO 0")
}

// write runs work in the open transaction. The work must call addFence on its first script before it adds anything else. That opens
// a transaction if need be, and has the server stop unless this instance leads. So the fence costs no round trip of its own.
func (r *rowSession) write(ctx context.Context, work func(addFence func(*server.Script)) error) error {
	var refusal error
	err := work(func(script *server.Script) {
		if r.open {
			return
		}
		script.Exec("BEGIN")
		script.Try(r.enforceFenceSQL(), func(_ server.Result, err error) error {
			r.open, refusal = err == nil, err
			return err
		})
		r.triggers.begin(script)
	})
	if !r.open {
		r.triggers.sensor.reset()
	}
	switch {
	case refusal == nil:
		return err
	case server.Number(refusal) == server.ErrOutOfRange:
		return at(r.explainFence(ctx))
	}
	return at(refusal)
}

// script is write for statements that hold no rows.
func (r *rowSession) script(ctx context.Context, add func(*server.Script)) error {
	return r.write(ctx, func(addFence func(*server.Script)) error {
		script := r.Script()
		addFence(script)
		add(script)
		return at(script.Run(ctx))
	})
}

// begin opens a transaction, unless one is open, for statements that may write rows.
func (r *rowSession) begin(ctx context.Context) error {
	r.triggers.asked = false
	return r.script(ctx, func(*server.Script) {})
}

// apply writes a batch into the open transaction. What a commit must ask of the tables shares its last round trip.
func (r *rowSession) apply(ctx context.Context, b *change.Batch, router apply.Router) error {
	r.triggers.asked = false
	return r.write(ctx, func(addFence func(*server.Script)) error {
		return r.writer.ApplyWithin(ctx, apply.Frame{Before: addFence, After: r.triggers.ask}, b, router)
	})
}

// commit ends the transaction after the statements of a script, unless a trigger has fired. The triggerWatch must have been asked.
func (r *rowSession) commit(ctx context.Context, script *server.Script, writes Writes, hook string) error {
	invariant.Assert(r.open && r.triggers.asked, "target 1: every transaction that commits has read the lease's token")
	if err := r.triggers.check(writes); err != nil {
		return at(err)
	}
	if writes.Marker != "" { // It goes last, because a server logs a savepoint only after a write.
		script.Exec("SAVEPOINT " + server.Ident(writes.Marker))
	}
	r.Hook.At("before-" + hook)
	script.Exec("COMMIT")
	if err := r.explainCommit(ctx, script.Run(ctx)); err != nil {
		return err
	}
	r.open = false
	r.writer.Forget()
	return nil
}

func (r *rowSession) rollback(ctx context.Context) error {
	r.open = false
	r.writer.Forget()
	r.triggers.sensor.reset()
	return at(r.Exec(ctx, "ROLLBACK"))
}

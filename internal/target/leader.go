package target

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/encoding/lineage"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
)

// Leader writes under one token. After any error
// it is spent: close its Store and load the state again, which also settles
// whether a COMMIT without a reply took effect.
type Leader struct {
	// TookOver is set if another instance led before.
	TookOver bool

	// own is the Store's connection. Current is that of the open transaction: own, unless an EarlyWriter has handed its over.
	own     rowSession
	current atomic.Pointer[rowSession]
	// session is own's, for its token and its settings.
	session *session
	spare   spareDDLSession
	early   readAheads
	// connectionLimit is that of the account, or 0.
	connectionLimit int
	// serial counts the commits of the pipeline's row; 0 while there is none. It
	// shows a backup that was restored under a leader, with that leader's token.
	serial       atomic.Int64
	lockPatience *lockPatience
}

// Lead fences off every earlier leader, and makes the Store this one's writer.
// The Member must hold the lease. Load the state to go on from after this returns.
// A leader that will not replay has no settings to store, and may write during a pause.
func (m *Member) Lead(ctx context.Context, s *Store, settings map[string]string) (*Leader, error) {
	l := &Leader{lockPatience: &m.lockPatience, early: readAheads{added: make(chan struct{}, 1)}}
	l.own.session = session{Store: s, token: rand.Text(), member: m.lock(), despitePause: settings == nil}
	l.session = &l.own.session
	l.current.Store(&l.own)
	return l, at(l.takeOver(ctx, m, settings))
}

func (l *Leader) takeOver(ctx context.Context, m *Member, settings map[string]string) error {
	s := l.session
	err := s.ensureFormat(ctx)
	if err != nil {
		return err
	}
	var both errgroup.Group // on two connections
	both.Go(func() (err error) {
		l.TookOver, err = m.install(s.token, settings)
		return err
	})
	err = l.own.start(ctx, writerSlot, s.Script())
	if err = cmp.Or(both.Wait(), err); err != nil {
		return err
	}
	script := s.Script()
	script.Exec(s.limitSQL(s.LeaseTimeout))
	script.Ask(s.serialSQL(), func(r server.Result) error {
		l.serial.Store(r.Int(0))
		return nil
	})
	script.Ask("SELECT @@max_user_connections", func(r server.Result) error {
		l.connectionLimit = max(0, int(r.Int(0)))
		return nil
	})
	script.Ask(s.cutoverSQL(), func(r server.Result) error {
		var record cutoverstate.Record
		err := decode(r.Text(0), &record)
		if record.Last != nil {
			l.session.ddlTag = lineage.Tag
		}
		return err
	})
	return script.Run(ctx)
}

func (c Config) serialSQL() string { return "SELECT serial FROM " + c.table(pipelinesTable) + c.mine() }

// CheckNotReplaced rolls back, and fails if the pipeline's row is not as this leader has last committed it.
func (l *Leader) CheckNotReplaced(ctx context.Context) error {
	if err := l.Rollback(ctx); err != nil {
		return err
	}
	return l.Use(func(s *Store) error {
		serial, err := server.Value[int64](ctx, s.Conn.Conn, s.serialSQL())
		if err == nil && serial != l.serial.Load() {
			err = errReplaced()
		}
		return at(err)
	})
}

// Use lends the connection, which is inside the open transaction if there is one.
func (l *Leader) Use(work func(*Store) error) error {
	return l.withSession(func(r *rowSession) error { return work(r.Store) })
}

// withSession lends the session that holds the open transaction, which may be an early writer's.
func (l *Leader) withSession(work func(*rowSession) error) error {
	r := l.current.Load()
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() { r.used = time.Now() }()
	return work(r)
}

// inTransaction is Use, and opens a transaction first if need be.
func (l *Leader) inTransaction(ctx context.Context, work func(*Store) error) error {
	return l.withSession(func(r *rowSession) error {
		if err := r.begin(ctx); err != nil {
			return err
		}
		return work(r.Store)
	})
}

// KeepAlive stops the server from taking a leader that waits for a frozen one.
// It returns when the connection fails or ctx ends.
func (l *Leader) KeepAlive(ctx context.Context) error {
	interval := l.session.LeaseTimeout.Truncate(time.Second) / 4 // the server's timeouts are whole seconds
	tick := time.NewTicker(interval)
	defer tick.Stop()
	defer l.spare.close()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		l.spare.closeIfRested(interval)
		for _, r := range []*rowSession{&l.own, l.current.Load()} {
			if err := r.pingIfRested(ctx, interval); err != nil && r == &l.own { // An early writer's failure shows in its commit.
				return at(err)
			}
		}
	}
}

// Apply writes a batch into the open transaction, which it opens if need be.
func (l *Leader) Apply(ctx context.Context, b *change.Batch, router apply.Router) error {
	return l.withSession(func(r *rowSession) error {
		defer r.Hook.At("batch-written")
		return r.apply(ctx, b, router)
	})
}

// Rollback undoes the open transaction, if there is one.
func (l *Leader) Rollback(ctx context.Context) error {
	defer l.current.Store(&l.own)
	return l.withSession(func(r *rowSession) error { return r.rollback(ctx) })
}

func (l *Leader) change(ctx context.Context, statements ...string) error {
	return l.inTransaction(ctx, func(s *Store) error { return at(s.Exec(ctx, statements...)) })
}

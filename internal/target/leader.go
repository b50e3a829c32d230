package target

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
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

	// mu lets KeepAlive share the connection.
	mu       sync.Mutex
	session  session
	writer   *apply.Writer
	triggers triggerWatch
	open     bool // a transaction is open
	used     time.Time
	// serial counts the commits of the pipeline's row; 0 while there is none. It
	// shows a backup that was restored under a leader, with that leader's token.
	serial       atomic.Int64
	lockPatience *lockPatience
}

// Lead fences off every earlier leader, and makes the Store this one's writer.
// The Member must hold the lease. Load the state to go on from after this returns.
// A leader that will not replay has no settings to store, and may write during a pause.
func (m *Member) Lead(ctx context.Context, s *Store, settings map[string]string) (*Leader, error) {
	l := &Leader{session: session{Store: s, token: rand.Text(), member: m.lock(), despitePause: settings == nil}, lockPatience: &m.lockPatience}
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
	l.writer, err = apply.NewSessionWriter(ctx, s.Conn)
	if err = cmp.Or(both.Wait(), err); err != nil {
		return err
	}
	script := s.Script()
	script.Exec(s.limitSQL(s.LeaseTimeout), s.occupySQL(writerSlot))
	script.Ask(s.serialSQL(), func(r server.Result) error {
		l.serial.Store(r.Int(0))
		l.used = time.Now()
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
func (l *Leader) Use(use func(*Store) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer func() { l.used = time.Now() }()
	return use(l.session.Store)
}

// KeepAlive stops the server from taking a leader that waits for a frozen one.
// It returns when the connection fails or ctx ends.
func (l *Leader) KeepAlive(ctx context.Context) error {
	interval := l.session.LeaseTimeout.Truncate(time.Second) / 4 // the server's timeouts are whole seconds
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
		}
		if !l.mu.TryLock() {
			continue
		}
		var err error
		if time.Since(l.used) >= interval {
			err = l.session.Exec(ctx, "DO 0")
		}
		l.mu.Unlock()
		if err != nil {
			return at(err)
		}
	}
}

func (l *Leader) begin(ctx context.Context) error {
	if l.open {
		return nil
	}
	l.open = true
	l.writer.Forget()
	script := l.session.begin()
	l.triggers.begin(script, l.session.Info)
	return at(script.Run(ctx))
}

// Apply writes a batch into the open transaction, which it opens if need be.
func (l *Leader) Apply(ctx context.Context, b *change.Batch, router apply.Router) error {
	return l.Use(func(s *Store) error {
		if err := l.begin(ctx); err != nil {
			return err
		}
		defer s.Hook.At("batch-written")
		return l.writer.ApplyTo(ctx, b, router)
	})
}

// Rollback undoes the open transaction, if there is one.
func (l *Leader) Rollback(ctx context.Context) error {
	return l.Use(func(s *Store) error {
		l.open, l.triggers = false, triggerWatch{}
		return at(s.Exec(ctx, "ROLLBACK"))
	})
}

func (l *Leader) change(ctx context.Context, statements ...string) error {
	return l.Use(func(s *Store) error {
		if err := l.begin(ctx); err != nil {
			return err
		}
		return at(s.Exec(ctx, statements...))
	})
}

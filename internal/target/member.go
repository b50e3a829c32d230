package target

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// Member is an instance's place in a pipeline: the connection that holds the
// lease, or waits for it. It runs no long statement, so the server drops it one
// lease timeout after a freeze whatever the writers were doing.
type Member struct {
	// mu lets the keep-alive share the connection.
	mu      sync.Mutex
	store   *Store
	id      string
	holds   bool
	note    Instance
	reading Reading
	// lockPatience is here because it must outlast an attempt. Only Leader.Define uses it.
	lockPatience lockPatience

	ctx  context.Context
	end  context.CancelCauseFunc
	done chan struct{}
}

// An instance is alive while its lock is held.
const instanceLock = "CONCAT('replicatord ', id)"

func (m *Member) lock() string { return server.String("replicatord " + m.id) }

// InstanceName is this process's, as status lists it.
func InstanceName() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s:%d", host, os.Getpid())
}

// Join connects.
func Join(ctx context.Context, c Config) (*Member, error) {
	store, err := Open(ctx, c)
	if err != nil {
		return nil, err
	}
	m := &Member{store: store, id: rand.Text(), note: Instance{Name: InstanceName()}, done: make(chan struct{})}
	// No one else can know this lock's name. SharesServerWith would notice if it were not held.
	if err := store.Exec(ctx, store.limitSQL(time.Second)+"; DO GET_LOCK("+m.lock()+", 1)"); err != nil {
		store.Close()
		return nil, at(err)
	}
	m.ctx, m.end = context.WithCancelCause(ctx)
	go m.keepAlive()
	return m, nil
}

// Context ends, with the cause, when the connection fails.
func (m *Member) Context() context.Context { return m.ctx }

// Close gives up the lease, if it is held.
func (m *Member) Close() {
	m.end(nil)
	<-m.done
}

func (m *Member) keepAlive() {
	defer close(m.done)
	// A last sign of life that still arrives adds this much to a takeover.
	tick := time.NewTicker(min(m.store.LeaseTimeout/4, 500*time.Millisecond))
	defer tick.Stop()
	for m.ctx.Err() == nil {
		select {
		case <-m.ctx.Done():
		case <-tick.C:
			_ = m.use(func(s *Store) error { return s.Exec(m.ctx, "DO 0") })
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.store.Close()
}

// use lends the connection. Any error ends the Member, and so frees its locks.
func (m *Member) use(use func(*Store) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	err := at(use(m.store))
	if err != nil {
		m.end(err)
	}
	return err
}

// SharesServerWith fails unless another session is on the same server, which after a failover it may not be.
func (m *Member) SharesServerWith(other *Store) error {
	free, err := server.Value[bool](m.ctx, other.Conn.Conn, "SELECT IS_FREE_LOCK("+m.lock()+")")
	if free {
		err = fault.New(fault.LeaseLost, "the server at this address does not know this instance's session", "it joins again by itself")
		m.end(at(err))
	}
	return at(err)
}

// Acquire waits this many seconds for the lease, and reports whether it is held.
func (m *Member) Acquire(seconds int) (bool, error) {
	err := m.use(func(s *Store) error { return m.acquire(s, seconds) })
	return m.holds, err
}

func (m *Member) acquire(s *Store, seconds int) (err error) {
	if !m.holds {
		m.holds, err = server.Value[bool](m.ctx, s.Conn.Conn, fmt.Sprintf("SELECT GET_LOCK(%s, %d)", s.lock("leader"), seconds))
	}
	return err
}

// install stores a new token, and reports whether the last was another instance's.
func (m *Member) install(token string, settings map[string]string) (taken bool, err error) {
	set := fmt.Sprintf("token=%s, holder=%s", server.String(token), server.String(m.note.Name))
	if settings != nil {
		set += ", conduct=" + encode(&settings)
	}
	err = m.use(func(s *Store) error {
		m.note.Error, m.reading = nil, Reading{}
		var gone []server.Record
		err := s.depose(m.ctx, func(last string) error {
			taken = last != "" && last != m.note.Name
			script := s.Script()
			script.Exec(fmt.Sprintf("INSERT INTO %s SET pipeline=%s, paused=FALSE, %s ON DUPLICATE KEY UPDATE %[3]s", s.table(leasesTable), server.String(s.Pipeline), set), s.releaseDDL())
			m.askGone(script, &gone)
			return script.Run(m.ctx)
		})
		if err != nil {
			return err
		}
		return m.replace(s, gone)
	})
	return taken, err
}

// Announce lists the instance for status, as sound. The state tables must exist.
func (m *Member) Announce(headroom *uint64, reading Reading) error {
	m.note.Error, m.note.Headroom, m.reading = nil, headroom, reading
	return m.use(m.list)
}

// Measured notes the headroom for the next Report.
func (m *Member) Measured(headroom *uint64) { m.note.Headroom = headroom }

func (m *Member) list(s *Store) error {
	var gone []server.Record
	script := s.Script()
	m.askGone(script, &gone)
	if err := script.Run(m.ctx); err != nil {
		return unlessLocked(err)
	}
	return m.replace(s, gone)
}

func (m *Member) askGone(script *server.Script, gone *[]server.Record) {
	script.Ask("SELECT id FROM "+m.store.table(instancesTable)+m.store.mine()+" AND IS_FREE_LOCK("+instanceLock+")", func(r server.Result) error {
		*gone = r.Records()
		return nil
	})
}

// replace writes this instance's row, and deletes those of others that are gone.
func (m *Member) replace(s *Store, gone []server.Record) error {
	headroom, script := "NULL", s.Script()
	if m.note.Headroom != nil {
		headroom = strconv.FormatUint(*m.note.Headroom, 10)
	}
	if len(gone) > 0 {
		script.Exec("DELETE FROM " + s.table(instancesTable) + s.mine() + " AND id IN (" + server.List(gone, func(r server.Record) string { return server.String(r["id"]) }) + ")")
	}
	script.Exec(fmt.Sprintf("REPLACE INTO %s VALUES (%s, %s, %s)", s.table(instancesTable),
		server.List([]string{s.Pipeline, m.id, m.note.Name}, server.String), encode(conditionOf(m.note.Error, m.reading)), headroom))
	return unlessLocked(script.Run(m.ctx))
}

// unlessLocked drops the errors of a write for status alone that met another session's locks.
func unlessLocked(err error) error {
	if server.Contended(err) {
		return nil
	}
	return err
}

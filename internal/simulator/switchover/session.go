package switchover

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/fence"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// The statements of a handover.
const (
	disableEvent  = "disable the event"
	enableEvent   = "enable the event"
	createTrigger = "create the trigger"
	dropTrigger   = "drop the trigger"
	// spoil is refused by every server.
	spoil = "spoil"
)

var table = schema.Name{Database: "shop", Table: "orders"}

// tableOf gives each write a table of its own, so that a breach tells which writes have been found.
func tableOf(write int) schema.Name {
	return schema.Name{Database: table.Database, Table: strconv.Itoa(write)}
}

// session is a cutover.Session.
type session struct{ *connection }

func (s *session) Identity() string { return s.server.name }
func (s *session) Now() time.Time   { return time.Now() }

func (s *session) Run(ctx context.Context, statements []cutoverstate.Statement, _ time.Duration) error {
	for _, statement := range statements {
		sql := string(statement.SQL)
		err := s.call(ctx, sql, func() error {
			switch {
			case sql == spoil, sql == createTrigger && s.server.trigger:
				return fault.New(fault.ServerError, "the server refuses to "+sql, "")
			case sql == createTrigger, sql == dropTrigger:
				s.server.trigger = sql == createTrigger
			default:
				s.server.event = sql == enableEvent
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Counters(ctx context.Context, _ []string) (map[schema.Name]uint64, error) {
	return ask(ctx, s.connection, "read the counters", func() map[schema.Name]uint64 { return map[schema.Name]uint64{table: s.server.counter} })
}

func (s *session) Head(ctx context.Context) (position.Position, error) {
	return ask(ctx, s.connection, "read the position", s.server.head)
}

func (s *session) Probe(ctx context.Context, at position.Position) (position.Position, error) {
	return at, s.do(ctx, "probe", func() {})
}

func (s *session) Search(ctx context.Context, from position.Position, _ func(context.Context) error) (cutoverstate.Breach, position.Position, error) {
	var breach cutoverstate.Breach
	end, err := ask(ctx, s.connection, "search", func() position.Position {
		s.server.proven = s.server.record.Phase == cutoverstate.Fencing
		if from.Server != s.server.name {
			breach.Unsearched = true
			return s.server.head()
		}
		for _, e := range s.server.binlog[from.Offset:] {
			if !e.replicated {
				breach.Tables = append(breach.Tables, tableOf(e.rows[0].write))
			}
		}
		return s.server.head()
	})
	if err != nil {
		return cutoverstate.Breach{}, from, err
	}
	return breach, end, nil
}

func (s *session) Cutover(ctx context.Context) (cutoverstate.Record, error) {
	return ask(ctx, s.connection, "read the record", func() cutoverstate.Record { return s.server.record })
}

// amendWith replaces the record if it is still as it was read, and then does some work in the same transaction.
func (s *session) amendWith(ctx context.Context, amend func(*cutoverstate.Record) error, work func()) error {
	for {
		var version int
		record, err := ask(ctx, s.connection, "read the record to amend it", func() cutoverstate.Record {
			version = s.server.version
			return s.server.record
		})
		if err == nil {
			err = amend(&record)
		}
		if err != nil {
			return err
		}
		stored, err := ask(ctx, s.connection, "store the record", func() bool {
			if version != s.server.version {
				return false
			}
			s.process.world.store(s.server, record)
			work()
			return true
		})
		if stored || err != nil {
			return err
		}
	}
}

func (s *session) AmendCutover(ctx context.Context, amend func(*cutoverstate.Record) error) error {
	return s.amendWith(ctx, amend, func() {})
}

func (s *session) AmendEnding(ctx context.Context, amend func(*cutoverstate.Record) error) error {
	return s.amendWith(ctx, amend, func() {
		if s.server.record.Ended() {
			s.server.token++
		}
	})
}

func (s *session) Unstage(ctx context.Context, id string) error {
	return s.AmendCutover(ctx, func(r *cutoverstate.Record) error { return r.Withdraw(id, nil) })
}

func (s *session) BecomeReplica(ctx context.Context, done cutoverstate.Switch, start position.Position) error {
	return s.amendWith(ctx, func(r *cutoverstate.Record) error { return r.BecomeReplica(done) }, func() {
		s.server.token++
		s.server.applied = int(start.Offset)
	})
}

func (s *session) LockSwitch(ctx context.Context) error {
	return s.do(ctx, "take the lock", func() {
		if !s.server.take(target.SwitchLock, s.connection) {
			s.server.end(s.server.locks[target.SwitchLock])
			s.server.take(target.SwitchLock, s.connection)
		}
	})
}

func (s *session) TryLock(ctx context.Context, name target.NamedLock) (bool, error) {
	return ask(ctx, s.connection, "take "+string(name), func() bool { return s.server.take(name, s.connection) })
}

func (s *session) ReleaseLock(ctx context.Context, name target.NamedLock) error {
	return s.do(ctx, "leave "+string(name), func() { s.server.release(name, s.connection) })
}

func (s *session) LockHeld(ctx context.Context, name target.NamedLock) (bool, error) {
	return ask(ctx, s.connection, "look at "+string(name), func() bool { return s.server.locks[name] != nil })
}

func (s *session) LimitIdleTime(ctx context.Context, idle time.Duration) error {
	return s.do(ctx, "limit the idle time", func() { s.idleLimit = idle.Truncate(time.Second) })
}

func (s *session) ReadOnly(ctx context.Context) (bool, error) {
	return ask(ctx, s.connection, "read read_only", func() bool { return s.server.readOnly })
}

func (s *session) Fence(ctx context.Context, persists bool) error {
	return s.do(ctx, "set read_only=ON", func() { s.server.setReadOnly(true, persists) })
}

// FenceKillingWriters kills no session, since no statement of the model takes long enough to hold the fence up.
func (s *session) FenceKillingWriters(ctx context.Context, persists bool) error {
	return s.Fence(ctx, persists)
}

func (s *session) Open(ctx context.Context, persists bool) error {
	return s.do(ctx, "set read_only=OFF", func() { s.server.setReadOnly(false, persists) })
}

func (s *session) UndoFence(ctx context.Context, persists bool) error {
	if persists {
		if err := s.do(ctx, "reset persist", func() { s.server.persisted = nil }); err != nil {
			return err
		}
	}
	return s.Open(ctx, false)
}

func (s *session) Writers(ctx context.Context) ([]fence.Writer, error) {
	return ask(ctx, s.connection, "list the writers", func() (writers []fence.Writer) {
		for _, t := range s.server.writers {
			writers = append(writers, fence.Writer{Session: int64(t.write)})
		}
		return writers
	})
}

func (s *session) KillWriters(ctx context.Context, writers []fence.Writer) error {
	for _, writer := range writers {
		err := s.do(ctx, "kill a writer", func() {
			s.server.writers = slices.DeleteFunc(s.server.writers, func(t *transaction) bool { return int64(t.write) == writer.Session })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

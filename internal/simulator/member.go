package simulator

import (
	"context"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/target"
)

// member is the connection that holds the lease, or waits for it.
type member struct {
	*connection
	server *targetServer
	ctx    context.Context
	end    context.CancelCauseFunc
}

// keepAlive notices that the connection is gone, though never at once.
func (m *member) keepAlive() {
	for clock.Sleep(m.ctx, 500*time.Millisecond+m.process.latency(opRead, "ping")) == nil {
		if !m.process.frozen() && !m.alive() {
			m.end(errConnectionLost)
		}
	}
}

func (m *member) Context() context.Context { return m.ctx }
func (m *member) Measured(*uint64)         {}

func (m *member) Close() {
	m.connection.Close()
	m.end(nil)
}

// use makes a call. Any error ends the member.
func (m *member) use(op operation, detail string, effect func() error) error {
	err := m.call(m.ctx, op, detail, effect)
	if err != nil {
		m.connection.Close()
		m.end(err)
	}
	return err
}

func (m *member) Announce(*uint64, target.Reading) error {
	return m.use(opRead, "announce", func() error { return nil })
}

func (m *member) SharesServerWith(other session.Store) error {
	return other.(*store).call(m.ctx, opRead, "beside", func() error {
		if m.alive() {
			return nil
		}
		err := fault.New(fault.LeaseLost, "the target does not know this instance's session", "it joins again by itself")
		m.end(err)
		return err
	})
}

func (m *member) holds() bool { return m.server.leaseHolder == m.connection }

func (m *member) tryLock() error {
	if !m.server.leaseHolder.alive() {
		m.server.leaseHolder = m.connection
	}
	return nil
}

func (m *member) Acquire(seconds int) (bool, error) {
	err := m.use(opRead, "lock", m.tryLock)
	if err == nil && !m.holds() && seconds > 0 {
		if err = clock.Sleep(m.ctx, time.Duration(seconds)*time.Second); err == nil {
			err = m.use(opRead, "lock", m.tryLock)
		}
	}
	return err == nil && m.holds(), err
}

// Lead waits for the old leader's DDL, ends its open transaction, and replaces its token.
func (m *member) Lead(ctx context.Context, s session.Store, settings map[string]string) (session.Writer, error) {
	w := &writer{store: s.(*store), member: m}
	m.process.heard = nil
	for w.token == 0 {
		err := m.use(opLead, "", func() error {
			t := m.server
			if !m.holds() {
				m.process.world.violate("one writer", "%s takes the lead without the lease", m.process.name)
			}
			if t.ddlHolder.alive() {
				return nil
			}
			if t.writer != nil && t.writer.open != nil {
				t.writer.Close()
			}
			t.tokens++
			t.token, w.token, w.serial = t.tokens, t.tokens, t.serial
			if settings != nil {
				t.settings = settings
			}
			return nil
		})
		if err == nil && w.token == 0 {
			err = clock.Sleep(ctx, 200*time.Millisecond)
		}
		if err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (m *member) signal() (s target.Signal) {
	s = target.Signal{Paused: m.server.paused, Failed: m.server.err != nil}
	if n := len(m.server.requests); n > 0 {
		s.Requests = strconv.FormatInt(m.server.requests[n-1].ID, 10)
	}
	return s
}

func (m *member) Signal() (s target.Signal, err error) {
	err = m.use(opRead, "signal", func() error {
		s = m.signal()
		return nil
	})
	return s, err
}

func (m *member) Report(f *fault.Error, keep bool) (s target.Signal, err error) {
	err = m.use(opReport, "", func() error {
		keep = keep && m.holds()
		if f != nil {
			_ = m.tryLock()
			m.process.world.noteError(f)
		}
		if f != nil && m.holds() {
			m.server.err = f
		}
		if !keep && m.holds() {
			m.server.leaseHolder = nil
		}
		s = m.signal()
		return nil
	})
	return s, err
}

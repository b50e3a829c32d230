package target

import (
	"sync"
	"time"
)

// spareDDLSession keeps the connection of the last Define for a moment, without its locks. DDL tends to come in runs, and a login
// costs more than most statements do.
type spareDDLSession struct {
	mu      sync.Mutex
	session *DDLSession
	since   time.Time
	// closed is set once no one would close a session that is put.
	closed bool
}

func (s *spareDDLSession) put(d *DDLSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		d.Close()
		return
	}
	s.session, s.since = d, time.Now()
}

// take returns nil if there is none that has rested for less than a limit.
func (s *spareDDLSession) take(limit time.Duration) *DDLSession {
	s.closeIfRested(limit)
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.session
	s.session = nil
	return d
}

func (s *spareDDLSession) closeIfRested(limit time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.session != nil && time.Since(s.since) >= limit {
		s.session.Close()
		s.session = nil
	}
}

func (s *spareDDLSession) close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.closeIfRested(0)
}

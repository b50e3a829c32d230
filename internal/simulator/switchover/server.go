package switchover

import (
	"slices"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
)

// leading is the lease, which is a named lock like those of a switch.
const leading target.NamedLock = "lease"

// row is a write, or the trigger's effect of that write.
type row struct {
	write  int
	effect bool
}

// entry is a transaction in a binlog.
type entry struct {
	rows []row
	// id is the AUTO_INCREMENT value that it has used.
	id         uint64
	replicated bool
}

// server is either of the two.
type server struct {
	name  string
	other *server
	down  bool

	readOnly bool
	// persisted is nil unless SET PERSIST has stored a value. StartsFenced is the line of my.cnf.
	persisted              *bool
	persists, startsFenced bool
	// shut is the user's fence. It keeps out new transactions, and outlasts a restart.
	shut bool
	// fenceLost is set while the server is open for one of the reasons that the manual allows.
	fenceLost bool
	// proven is set once a switch from this server has searched its binlog. A later write is the Guard's to find.
	proven bool

	record  cutoverstate.Record
	version int
	// token is the leader's, and applied is how far the other server's binlog has been replayed here.
	token, applied int

	sessions []*connection
	locks    map[target.NamedLock]*connection
	// freed is closed and replaced whenever a lock is.
	freed chan struct{}

	binlog         []entry
	rows           map[row]int
	counter        uint64
	trigger, event bool
	// writers are the application's open transactions.
	writers []*transaction
}

func newServer(name string) *server {
	return &server{name: name, locks: map[target.NamedLock]*connection{}, freed: make(chan struct{}), rows: map[row]int{}, counter: 1}
}

// admits reports whether the application's writes are let in while the server is up.
func (s *server) admits() bool { return !s.readOnly && !s.shut }

func (s *server) open() bool { return !s.down && s.admits() }

func (s *server) head() position.Position {
	return position.Position{Mode: position.File, Server: s.name, File: "binlog.000001", Offset: uint64(len(s.binlog))}
}

func (s *server) log(e entry) {
	s.binlog, s.counter = append(s.binlog, e), max(s.counter, e.id+1)
	for _, r := range e.rows {
		s.rows[r]++
	}
}

func (s *server) setReadOnly(on, persist bool) {
	if s.readOnly = on; persist {
		s.persisted = &on
	}
}

// take reports whether a lock was free, or the session's.
func (s *server) take(name target.NamedLock, c *connection) bool {
	if s.locks[name] == nil {
		s.locks[name] = c
	}
	return s.locks[name] == c
}

func (s *server) release(name target.NamedLock, c *connection) {
	if s.locks[name] == c {
		delete(s.locks, name)
		close(s.freed)
		s.freed = make(chan struct{})
	}
}

// end ends a session. A statement that it is still running takes effect first, which is the worse of what a server may do.
func (s *server) end(c *connection) {
	c.complete()
	c.ended = true
	s.sessions = slices.DeleteFunc(s.sessions, func(each *connection) bool { return each == c })
	for name := range s.locks {
		s.release(name, c)
	}
}

func (s *server) stop() {
	for len(s.sessions) > 0 {
		s.end(s.sessions[0])
	}
	s.down, s.writers = true, nil
}

func (s *server) start() {
	s.down, s.readOnly = false, s.startsFenced
	if s.persisted != nil {
		s.readOnly = *s.persisted
	}
}

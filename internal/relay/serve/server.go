// Package serve gives a relay's files to replicas, by the replication protocol.
//
// It answers as the server whose binlog it has, with that server's version, identity and GTIDs. So a native replica, mysqlbinlog
// and replicatord's own checks of a position need to know nothing of relays. A client of replicatord's also names a generation as
// its database. It then gets that server's files under their own names, and is told how stale the relay is.
//
// go-mysql's server package does the login, behind a guard. The commands are our own, because that package's dump has no
// heartbeats, no error packets and no bound on its queue.
//
// Callers can rely on this:
//   - A connection costs a bounded amount of memory, whatever the size of an event and whatever the client sends.
//   - A connection takes no lock that another, or the intake, would wait for while it reads or writes the network.
//   - No reader is led past a transaction that it lacks. It gets the error that a server would give.
package serve

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/support/clock"
)

// The limits, which docs/relay.md states.
const (
	// MaxSessions bounds the connections that have logged in.
	MaxSessions = 256
	// maxLogins bounds those that have not. One more ends the oldest, so that silent clients cannot keep others out.
	maxLogins      = 128
	loginTimeout   = 5 * time.Second
	maxLoginPacket = 16 << 10

	maxCommand   = 1 << 20
	maxStatement = 64 << 10
	// commandTimeout is for the rest of a command whose first bytes have arrived.
	commandTimeout = 10 * time.Second
	// A session can change these two with wait_timeout and net_write_timeout, up to longestTimeout.
	idleTimeout, writeTimeout = 10 * time.Minute, time.Minute
	longestTimeout            = 24 * time.Hour
)

// Server serves one store.
type Server struct {
	Store *store.Store
	// Staleness tells for how long the store may have been missing the source's commits.
	Staleness func() time.Duration
	// Password returns an account's password, and whether there is such an account.
	Password func(user string) (string, bool)
	// TLS returns what is offered to the clients of a source of some version, or nil.
	TLS         func(version string) *tls.Config
	RequiresTLS bool
	Log         *zap.Logger

	// Sessions and Streams count the connections that have logged in, and those of them that read the binlog.
	Sessions, Streams atomic.Int64
	// SentBytes counts the bytes of events. Refusals counts the connections that were ended for a failed login or a limit.
	SentBytes, Refusals atomic.Uint64

	mu sync.Mutex
	// logins holds the net.Conn of each connection that has yet to log in, oldest first.
	logins list.List
}

// Serve returns once ctx has ended, and all connections with it. It closes the listener.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var connections sync.WaitGroup
	defer connections.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for ctx.Err() == nil {
		socket, err := listener.Accept()
		if err != nil { // The process may be out of file descriptors for a moment.
			const pause = 100 * time.Millisecond
			_ = clock.Sleep(ctx, pause)
			continue
		}
		loggedIn := s.admit(socket)
		connections.Go(func() { s.handle(ctx, socket, loggedIn) })
	}
}

// admit counts a connection among the logins, until the function that it returns is called.
func (s *Server) admit(socket net.Conn) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.logins.Len() == maxLogins {
		_ = s.logins.Remove(s.logins.Front()).(net.Conn).Close()
	}
	entry := s.logins.PushBack(socket)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.logins.Remove(entry)
	}
}

func (s *Server) handle(ctx context.Context, socket net.Conn, loginEnded func()) {
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	log := s.Log.With(zap.Stringer("client", socket.RemoteAddr()))
	l := &login{server: s, guard: guard{Conn: socket}}
	session, err := l.run()
	loginEnded()
	if l.counted {
		defer s.Sessions.Add(-1)
	}
	if err != nil {
		if !l.guard.heard { // A probe of the port says nothing.
			return
		}
		s.Refusals.Add(1)
		log.Debug("refused a login", zap.Error(err))
		return
	}
	session.log = log
	if err := session.run(ctx); errors.Is(err, errOverLimit) {
		s.Refusals.Add(1)
	}
}

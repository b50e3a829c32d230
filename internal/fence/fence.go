// Package fence keeps an application from writing to a server, and finds out who could, and who has. Only a cutover uses it.
//
// Callers can rely on this:
//   - Once Fence has returned, an account without the privilege to write through read_only commits nothing.
//   - Only Fence, FenceKillingWriters, Open, UndoFence and KillWriters change the server.
package fence

import (
	"context"
	"sync"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/clock"
)

// Setting is the line of a server's configuration that keeps the fence up where the server cannot persist it.
const Setting = "read_only=ON"

// Server is a session on a server, and the way to open another.
type Server struct {
	Conn     *server.Conn
	Endpoint server.Endpoint
}

// Persists reports whether SET PERSIST outlasts a restart of the server.
func (s Server) Persists(ctx context.Context) (bool, error) {
	v, err := server.Variables(ctx, s.Conn.Conn, "persisted_globals_load")
	return v["persisted_globals_load"] == "ON", err
}

// ReadOnly reports whether the fence is up.
func (s Server) ReadOnly(ctx context.Context) (bool, error) {
	v, err := server.Value[string](ctx, s.Conn.Conn, "SELECT @@global.read_only")
	return v != "0" && v != "OFF", err
}

func setSQL(persists bool, value string) string {
	if persists {
		return "SET PERSIST read_only=" + value
	}
	return "SET GLOBAL read_only=" + value
}

// SQL puts the fence up.
func SQL(persists bool) string { return setSQL(persists, "ON") }

// OpenSQL takes the fence down for good, whatever the server's configuration file says.
func OpenSQL(persists bool) string { return setSQL(persists, "OFF") }

// Open runs OpenSQL.
func (s Server) Open(ctx context.Context, persists bool) error {
	return s.Conn.Exec(ctx, OpenSQL(persists))
}

// UndoFence takes the fence down, and leaves the next start of the server to its configuration file again.
func (s Server) UndoFence(ctx context.Context, persists bool) error {
	if persists {
		if err := s.Conn.Exec(ctx, "RESET PERSIST IF EXISTS read_only"); err != nil {
			return err
		}
	}
	return s.Conn.Exec(ctx, OpenSQL(false))
}

// Fence puts the fence up. It waits for the statements that are writing, for as long as ctx lasts.
func (s Server) Fence(ctx context.Context, persists bool) error {
	// That is the longest wait that a server allows. Other statements on this session set a short one.
	return s.Conn.Exec(ctx, "SET lock_wait_timeout=31536000", SQL(persists))
}

// FenceKillingWriters is Fence, and kills the sessions that make it wait. Every other writer queues behind it meanwhile.
func (s Server) FenceKillingWriters(ctx context.Context, persists bool) error {
	waiting, stop := context.WithCancel(ctx)
	var killing sync.WaitGroup
	defer killing.Wait()
	defer stop()
	killing.Go(func() { s.keepKillingWriters(waiting) })
	return s.Fence(ctx, persists)
}

// keepKillingWriters ignores its errors, since the statement that it clears the way for then only takes longer.
func (s Server) keepKillingWriters(ctx context.Context) {
	if clock.Sleep(ctx, WriterPoll) != nil {
		return
	}
	conn, err := server.Connect(ctx, s.Endpoint)
	if err != nil {
		return
	}
	defer conn.Close()
	for second := (Server{Conn: conn}); conn.Info.Identity == s.Conn.Info.Identity; {
		writers, err := second.Writers(ctx)
		if err != nil || second.KillWriters(ctx, writers) != nil || clock.Sleep(ctx, WriterPoll) != nil {
			return
		}
	}
}

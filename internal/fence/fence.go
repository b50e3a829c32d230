// Package fence keeps an application from writing to a server, and finds out who could, and who has. Only a cutover uses it.
//
// Callers can rely on this:
//   - Once Fence has returned, an account without the privilege to write through read_only commits nothing.
//   - Only Fence, Open, Restore and End change the server.
package fence

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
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

// Restore takes the fence down, and leaves the next start of the server to its configuration file again.
func (s Server) Restore(ctx context.Context, persists bool) error {
	if persists {
		if err := s.Conn.Exec(ctx, "RESET PERSIST IF EXISTS read_only"); err != nil {
			return err
		}
	}
	return s.Conn.Exec(ctx, OpenSQL(false))
}

// Fence puts the fence up. It waits for the statements that are writing, for as long as ctx lasts.
func (s Server) Fence(ctx context.Context, persists bool) error {
	return s.Conn.Exec(ctx, "SET lock_wait_timeout=31536000", SQL(persists))
}

// FenceEndingWriters is Fence, and ends the sessions that make it wait. Every other writer queues behind it meanwhile.
func (s Server) FenceEndingWriters(ctx context.Context, persists bool) error {
	waiting, closed := context.WithCancel(ctx)
	var ending sync.WaitGroup
	defer ending.Wait()
	defer closed()
	ending.Go(func() { s.keepEndingWriters(waiting) })
	return s.Fence(ctx, persists)
}

// keepEndingWriters ignores its errors, since the statement that it clears the way for then only takes longer.
func (s Server) keepEndingWriters(ctx context.Context) {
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
		if err != nil || second.End(ctx, writers) != nil || clock.Sleep(ctx, WriterPoll) != nil {
			return
		}
	}
}

// WriterPoll is the least pause between two calls of Writers. InnoDB refreshes its list of transactions only if no one has read it for 100 ms.
const WriterPoll = 110 * time.Millisecond

// Writer is a session that has changed or locked rows and not committed, or that runs an event.
type Writer struct {
	Session int64
	// Transaction tells it from the session's later ones. It is "" for an event.
	Transaction string
	User        string
	Age         time.Duration
}

// Writers lists them, but for the server's own threads.
func (s Server) Writers(ctx context.Context) ([]Writer, error) {
	// A server prints trx_started in its system's time zone, whatever the session's is.
	const query = `SELECT p.id id, p.user name, t.trx_id trx,
		COALESCE(TIMESTAMPDIFF(SECOND, t.trx_started, CONVERT_TZ(NOW(), '+00:00', 'SYSTEM')), p.time) age
		FROM information_schema.processlist p LEFT JOIN information_schema.innodb_trx t ON t.trx_mysql_thread_id=p.id
		WHERE (t.trx_rows_modified>0 OR t.trx_lock_structs>0 OR p.command='Connect')
		AND p.id<>CONNECTION_ID() AND p.user NOT IN ('system user', 'unauthenticated user', 'event_scheduler', '')`
	records, err := server.Records(ctx, s.Conn.Conn, query)
	writers := make([]Writer, len(records))
	for i, r := range records {
		seconds, _ := strconv.Atoi(r["age"])
		writers[i] = Writer{Transaction: r["trx"], User: r["name"], Age: time.Duration(seconds) * time.Second}
		writers[i].Session, _ = strconv.ParseInt(r["id"], 10, 64)
	}
	return writers, err
}

// End kills their sessions. One may be gone by now, or be an administrator's that this account may not kill.
func (s Server) End(ctx context.Context, writers []Writer) error {
	for _, w := range writers {
		if err := s.Conn.Exec(ctx, fmt.Sprintf("KILL %d", w.Session)); fault.Is(err, fault.ConnectionFailed) {
			return err
		}
	}
	return nil
}

package fence

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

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

// Writers lists the open writers, but for this session and the server's own threads. A running event has the command Connect.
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

// KillWriters kills their sessions. It fails only if this session is lost, since a writer may be gone by now, or be
// an administrator's that this account may not kill.
func (s Server) KillWriters(ctx context.Context, writers []Writer) error {
	for _, w := range writers {
		if err := s.Conn.Exec(ctx, fmt.Sprintf("KILL %d", w.Session)); fault.Is(err, fault.ConnectionFailed) {
			return err
		}
	}
	return nil
}

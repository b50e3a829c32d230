// Package source asks a source server what it holds and how far it is.
//
// Callers can rely on this:
//   - It writes nothing. Only Freeze locks, and only a table whose engine has no read views.
//   - The binlog runs ahead of what readers see. So Head may lie past a commit
//     that is not visible yet, and only Visible proves that one is.
//   - A file and offset mean something only on the server that Position.Server names.
package source

import (
	"context"
	"database/sql"
	"sync/atomic"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// Source is a session on the source, for one goroutine. Its own methods are about the binlog and positions in it.
type Source struct {
	Dictionary
	// skew is the source's clock minus ours.
	skew atomic.Int64
	// gtidMode is MySQL's gtid_mode, as it was on connecting.
	gtidMode string
	Defaults
}

// Defaults are the server's settings that its binlog does not always repeat.
type Defaults struct {
	Engine string
	// TimeZone is that of a new session.
	TimeZone string
	// UTC is set when the time zone SYSTEM is UTC.
	UTC bool
	// ExplicitTimestamps is explicit_defaults_for_timestamp.
	ExplicitTimestamps bool
	// LogsCascades is set when the server now logs the children that its own statements' cascades change.
	// That says nothing of older events, or of those that it replicates.
	LogsCascades bool
}

// Connect opens a session.
func Connect(ctx context.Context, e server.Endpoint) (*Source, error) {
	conn, err := server.Connect(ctx, e)
	if err != nil {
		return nil, fault.At("source", err)
	}
	s, err := On(ctx, conn, e)
	if err != nil {
		conn.Close()
		return nil, fault.At("source", err)
	}
	return s, nil
}

// On makes a Source of a session that server.Connect has opened.
func On(ctx context.Context, conn *server.Conn, e server.Endpoint) (*Source, error) {
	s := &Source{Dictionary: Dictionary{Conn: conn, Endpoint: e}}
	return s, s.learn(ctx)
}

// ConnectURL is Connect for the server at a URL.
func ConnectURL(ctx context.Context, url string) (*Source, error) {
	e, err := server.ParseURL(url)
	if err != nil {
		return nil, err
	}
	return Connect(ctx, e)
}

func (s *Source) learn(ctx context.Context) error {
	// The session is idle while the stream runs, and must not queue behind a long DDL.
	settings := "SET wait_timeout=31536000, lock_wait_timeout=10"
	if s.Info.MySQL(80003) { // else sizes may be a day old
		settings += ", information_schema_stats_expiry=0"
	}
	// A server's default may be to read what is not committed, and a verdict or a watermark must not rest on that.
	if err := s.Exec(ctx, settings, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"); err != nil {
		return err
	}
	if err := s.ReadClock(ctx); err != nil {
		return err
	}
	v, err := server.Variables(ctx, s.Conn.Conn, "gtid_mode", "default_storage_engine", "time_zone", "system_time_zone",
		"explicit_defaults_for_timestamp", "innodb_native_foreign_keys")
	s.Defaults = Defaults{
		Engine: v["default_storage_engine"], TimeZone: v["time_zone"], UTC: v["system_time_zone"] == "UTC",
		ExplicitTimestamps: v["explicit_defaults_for_timestamp"] == "ON", LogsCascades: v["innodb_native_foreign_keys"] == "OFF",
	}
	s.gtidMode = v["gtid_mode"]
	return err
}

// ReadClock compares the source's clock with ours, as must be done again while they drift.
func (s *Source) ReadClock(ctx context.Context) error {
	asked := time.Now()
	now, err := server.Value[float64](ctx, s.Conn.Conn, "SELECT UNIX_TIMESTAMP(NOW(6))")
	if trip := time.Since(asked); err == nil && (trip < time.Second || s.skew.Load() == 0) { // a slow answer tells little
		s.skew.Store(int64(time.UnixMicro(int64(now * 1e6)).Sub(asked.Add(trip / 2))))
	}
	return err
}

// Now is the time by the source's clock. Any goroutine may ask.
func (s *Source) Now() time.Time { return time.Now().Add(time.Duration(s.skew.Load())) }

// Age is how long ago the source's clock showed t.
func (s *Source) Age(t time.Time) time.Duration { return max(s.Now().Sub(t), 0) }

// Evaluate implements collation.Source, for one goroutine.
func (s *Source) Evaluate(ctx context.Context, query string, visit func(first, second []byte)) error {
	return server.Rows(ctx, s.Conn.Conn, query, 2, func(cells []sql.RawBytes) { visit(cells[0], cells[1]) })
}

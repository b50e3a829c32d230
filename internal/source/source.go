// Package source asks a source server what it holds and how far it is. It only reads.
package source

import (
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Source is a session on the source, for one goroutine.
type Source struct {
	*server.Conn
	Endpoint server.Endpoint
	// Unlogged is set for a load, which knows no binlog: it always ends at the zero position.
	Unlogged bool
	// skew is the source's clock minus ours.
	skew atomic.Int64
	// gtidMode is MySQL's gtid_mode, as it was on connecting.
	gtidMode string
	Defaults
}

// Defaults are the server's settings that its binlog does not always repeat.
type Defaults struct {
	Engine string
	// UTC is set when the time zone SYSTEM is UTC.
	UTC bool
	// ExplicitTimestamps is explicit_defaults_for_timestamp.
	ExplicitTimestamps bool
	// LogsCascades is set when the children that a cascade changes are logged.
	LogsCascades bool
}

// Connect opens a session.
func Connect(ctx context.Context, e server.Endpoint) (*Source, error) {
	conn, err := server.Connect(ctx, e)
	if err != nil {
		return nil, fault.At("source", err)
	}
	s := &Source{Conn: conn, Endpoint: e}
	if err := s.learn(ctx); err != nil {
		conn.Close()
		return nil, fault.At("source", err)
	}
	return s, nil
}

func (s *Source) learn(ctx context.Context) error {
	// The session is idle while the stream runs, and must not queue behind a long DDL.
	if err := s.Exec(ctx, "SET wait_timeout=31536000, lock_wait_timeout=10"); err != nil {
		return err
	}
	if s.Info.MySQL(80003) { // else sizes may be a day old
		if err := s.Exec(ctx, "SET information_schema_stats_expiry=0"); err != nil {
			return err
		}
	}
	if err := s.ReadClock(ctx); err != nil {
		return err
	}
	v, err := server.Variables(ctx, s.Conn.Conn, "gtid_mode", "default_storage_engine", "system_time_zone",
		"explicit_defaults_for_timestamp", "innodb_native_foreign_keys")
	s.Defaults = Defaults{
		Engine: v["default_storage_engine"], UTC: v["system_time_zone"] == "UTC",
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

func (s *Source) records(ctx context.Context, query string) ([]server.Record, error) {
	records, err := server.Records(ctx, s.Conn.Conn, query)
	return records, fault.At("source", err)
}

func (s *Source) text(ctx context.Context, query string) (string, error) {
	text, err := server.Value[string](ctx, s.Conn.Conn, query)
	return text, fault.At("source", err)
}

// Catalog is what the account can see.
type Catalog struct {
	// Collations holds each database's default.
	Collations    map[string]string
	Tables, Views []schema.Name
}

// Catalog lists the base tables of the databases that reach accepts.
func (s *Source) Catalog(ctx context.Context, reach func(database string) bool) (Catalog, error) {
	databases, err := s.records(ctx, "SELECT schema_name n, default_collation_name c FROM information_schema.schemata ORDER BY 1")
	if err != nil {
		return Catalog{}, err
	}
	c := Catalog{Collations: map[string]string{}}
	for _, d := range databases {
		if !reach(d["n"]) {
			continue
		}
		c.Collations[d["n"]] = d["c"]
		tables, err := s.records(ctx, "SELECT table_name n, table_type='VIEW' v FROM information_schema.tables WHERE table_schema="+server.String(d["n"])+
			" AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW') ORDER BY 1")
		if err != nil {
			return Catalog{}, err
		}
		for _, t := range tables {
			if name := (schema.Name{Database: d["n"], Table: t["n"]}); t["v"] == "1" {
				c.Views = append(c.Views, name)
			} else {
				c.Tables = append(c.Tables, name)
			}
		}
	}
	return c, nil
}

// Definition reads a table's present definition, and proves that the account
// may read all of its columns.
func (s *Source) Definition(ctx context.Context, name schema.Name) (*schema.Table, error) {
	t, err := schema.Read(ctx, s.Conn.Conn, name)
	if err != nil {
		return nil, fault.At("source", err)
	}
	if _, err := s.records(ctx, "SELECT * FROM "+name.SQL()+" LIMIT 0"); err != nil {
		return nil, err
	}
	return t, nil
}

// Exceeds reports whether a table has more than this many rows. Statistics
// would be cheaper, but are stale just after a bulk load.
func (s *Source) Exceeds(ctx context.Context, name schema.Name, rows int) (bool, error) {
	found, err := s.text(ctx, "SELECT 1 FROM "+name.SQL()+" LIMIT 1 OFFSET "+strconv.Itoa(rows))
	return found != "", err
}

// Sequence returns the options of a MariaDB sequence, as CREATE SEQUENCE takes them.
func (s *Source) Sequence(ctx context.Context, name schema.Name) (string, error) {
	rows, err := s.records(ctx, "SHOW CREATE SEQUENCE "+name.SQL())
	if len(rows) == 0 {
		return "", err
	}
	return strings.TrimPrefix(rows[0]["Create Table"], "CREATE SEQUENCE "+server.Ident(name.Table)), err
}

// Size is what the server's statistics say of a table.
type Size struct{ Rows, Bytes int64 }

// Size estimates a table's.
func (s *Source) Size(ctx context.Context, name schema.Name) (size Size, err error) {
	rows, err := s.records(ctx, "SELECT table_rows r, data_length b FROM information_schema.tables WHERE table_schema="+
		server.String(name.Database)+" AND table_name="+server.String(name.Table))
	for _, r := range rows {
		size.Rows, _ = strconv.ParseInt(r["r"], 10, 64)
		size.Bytes, _ = strconv.ParseInt(r["b"], 10, 64)
	}
	return size, err
}

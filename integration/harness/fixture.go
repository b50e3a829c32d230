package harness

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

// Patience bounds every wait, so that a hang fails with the daemon's log.
const Patience = 90 * time.Second

var fixtures atomic.Int64

// Fixture is one pipeline over one new database.
type Fixture struct {
	*testing.T
	Source, Target       *servers.Server
	Database             string
	SourceURL, TargetURL string
	Env, Flags           []string
	Started              []*daemon.Process
	Binary               daemon.Binary
	// Lifetime ends a process that a test has lost track of.
	Lifetime time.Duration
}

// NewFixture makes a database on the source. When the test ends, it kills the processes and checks their output.
func NewFixture(t *testing.T, source, target *servers.Server) *Fixture {
	t.Helper()
	f := &Fixture{T: t, Binary: Binary, Lifetime: 3 * Patience, Source: source, Target: target, Database: fmt.Sprintf("db%d", fixtures.Add(1))}
	f.SourceURL, f.TargetURL = source.URL("repl", f.Database), target.URL("apply", "")
	f.Exec(source, "CREATE DATABASE "+f.Database)
	t.Cleanup(func() {
		for _, p := range f.Started {
			p.Kill()
			output := p.Stdout.String() + p.Stderr.String()
			if strings.Contains(output, servers.Password) || strings.Contains(output, "DATA RACE") || strings.Contains(output, "goroutine ") {
				t.Error("the output holds a password, a race or a panic")
			}
		}
		for _, p := range f.Started[max(0, len(f.Started)-6):] {
			if t.Failed() && p.Stderr.String() != "" {
				t.Logf("replicatord wrote:\n%.6000s", &p.Stderr)
			}
		}
	})
	return f
}

// Usual is a fixture on the servers that most tests share.
func Usual(t *testing.T) *Fixture {
	t.Helper()
	return NewFixture(t, GTIDSource(t, servers.MySQL84), LoadingTarget(t, servers.MySQL84))
}

// On is a fixture on the shared servers of one version.
func On(t *testing.T, version servers.Version) *Fixture {
	t.Helper()
	return NewFixture(t, GTIDSource(t, version), LoadingTarget(t, version))
}

// File writes a configuration, in which {db} stands for the fixture's database.
func (f *Fixture) File(yaml string) string {
	f.Helper()
	path := filepath.Join(f.TempDir(), "replicatord.yaml")
	Must(f.T, os.WriteFile(path, []byte(strings.ReplaceAll(yaml, "{db}", f.Database)), 0o600))
	return path
}

// Configure gives the pipeline such a file.
func (f *Fixture) Configure(yaml string) { f.Flags = []string{"--config", f.File(yaml)} }

// Exec runs a statement as root.
func (f *Fixture) Exec(s *servers.Server, query string) {
	f.Helper()
	if _, err := s.Root.ExecContext(f.Context(), query); err != nil {
		f.Fatalf("%.300s: %v", query, err)
	}
}

// Write runs a script on the source, in the fixture's database.
func (f *Fixture) Write(script string) {
	f.Helper()
	Must(f.T, f.Source.Script(f.Context(), f.Database, script))
}

// Meddle runs a script on the target, in the fixture's database.
func (f *Fixture) Meddle(script string) {
	f.Helper()
	Must(f.T, f.Target.Script(f.Context(), "", "CREATE DATABASE IF NOT EXISTS "+f.Database+"; USE "+f.Database+";\n"+script))
}

// Open returns connections to the fixture's database.
func (f *Fixture) Open(s *servers.Server) *sql.DB {
	f.Helper()
	db, err := s.Open(f.Database)
	Must(f.T, err)
	f.Cleanup(func() { db.Close() })
	return db
}

// Value runs a query in which {db} stands for the fixture's database.
func (f *Fixture) Value(s *servers.Server, query string) string {
	f.Helper()
	var v sql.NullString
	Must(f.T, s.Root.QueryRowContext(f.Context(), strings.ReplaceAll(query, "{db}", f.Database)).Scan(&v))
	return v.String
}

// Expect demands that Value gives want.
func (f *Fixture) Expect(s *servers.Server, query, want string) {
	f.Helper()
	if got := f.Value(s, query); got != want {
		f.Fatalf("%s gives %q, want %q", query, got, want)
	}
}

// Eventually polls until a condition holds, and fails the test after Patience.
func (f *Fixture) Eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("never happened: %s", what)
		}
	}
}

// Unlogged runs a script on the source that its binlog never shows.
func (f *Fixture) Unlogged(script string) {
	f.Helper()
	f.Write("SET sql_log_bin=0; " + script)
}

// Loader is a fixture whose source has no binlog, and lets its account only read.
func Loader(t *testing.T, version servers.Version) *Fixture {
	f := NewFixture(t, shared.get(t, "unlogged", version, "--skip-log-bin"), LoadingTarget(t, version))
	f.SourceURL = f.Source.URL(f.Account(f.Source, "SELECT ON {db}.*"), f.Database)
	return f
}

// PurgeBinlog removes all the source's binlog files but the last. A server silently keeps a file while it has yet to notice that a
// reader has gone, and MariaDB also until it has written a checkpoint.
func (f *Fixture) PurgeBinlog() {
	f.Helper()
	f.Eventually("the binlog is purged", func() bool {
		f.Write("PURGE BINARY LOGS BEFORE '2037-01-01'")
		return len(f.Lines(f.Source, "SHOW BINARY LOGS")) == 1
	})
}

package harness

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/integration/servers"
)

// Switchable is a fixture for cutovers: servers of its own that outlive a crash, and a read-only target. The accounts have the
// least grants, and those that `check` prints for a cutover. The application's account is app.
type Switchable struct{ *Fixture }

// NewSwitchable starts the servers, and makes the application's tables.
func NewSwitchable(t *testing.T, from, to servers.Version) Switchable {
	t.Helper()
	return NewSwitchableOf(t, CrashSafe(from), CrashSafe(to))
}

// NewSwitchableOf is NewSwitchable for servers with other flags.
func NewSwitchableOf(t *testing.T, from, to servers.Spec) Switchable {
	t.Helper()
	var source, target *servers.Server
	var starting sync.WaitGroup
	starting.Go(func() { source = Private(t, from) })
	target = Private(t, to)
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}
	s := Switchable{NewFixture(t, source, target)}
	s.Lease("2s")
	t.Cleanup(func() { // The fixture shows only the last few processes, and the daemons are among the first.
		for _, p := range s.Started[:max(0, len(s.Started)-6)] {
			if log := p.Stderr.String(); t.Failed() && strings.Contains(log, `"leading"`) {
				t.Logf("replicatord wrote:\n%s", log[max(0, len(log)-6000):])
			}
		}
	})
	s.Write(`CREATE TABLE writes (id BIGINT AUTO_INCREMENT PRIMARY KEY, serial BIGINT NOT NULL, KEY (serial));
		CREATE TABLE effects (serial BIGINT NOT NULL, KEY (serial))`)
	for _, server := range []*servers.Server{source, target} {
		s.Exec(server, fmt.Sprintf("CREATE USER app IDENTIFIED BY '%s'; GRANT SELECT, INSERT, UPDATE, DELETE ON %s.* TO app", servers.Password, s.Database))
	}
	s.Exec(target, "SET GLOBAL read_only=ON")
	s.Exec(target, "GRANT "+WritesThroughReadOnly(to.Version)+" ON *.* TO apply")
	return s
}

// WritesThroughReadOnly is the privilege for that.
func WritesThroughReadOnly(version servers.Version) string {
	switch {
	case version.IsMariaDB():
		return "READ_ONLY ADMIN"
	case version == servers.MySQL57:
		return "SUPER"
	}
	return "CONNECTION_ADMIN"
}

// Apply runs a fix, as root. The pipeline must run forward.
func (s Switchable) Apply(fix Fix) {
	s.Helper()
	s.Exec(map[string]*servers.Server{"source": s.Source, "target": s.Target}[fix.Server], fix.SQL)
}

// GrantAsPrinted applies the grants that `check` prints, for the pipeline and for a cutover.
func (s Switchable) GrantAsPrinted() {
	s.Helper()
	for range 4 { // Some grants let it see the need for others.
		report := s.Check()
		for _, f := range slices.Concat(report.Errors, report.Advice) {
			if f.Code == "grant_missing" && f.Fix != nil {
				report.CutoverGrants = append(report.CutoverGrants, *f.Fix)
			}
		}
		if len(report.CutoverGrants) == 0 {
			return
		}
		for _, fix := range report.CutoverGrants {
			s.Apply(fix)
		}
	}
	s.Fatal("check goes on asking for grants")
}

// CutoverOutput is the JSON of `replicatord cutover`.
type CutoverOutput struct {
	Plan struct {
		Steps []struct {
			Server, What, Command string
			SQL                   []string
		}
		Blockers, Risks []Finding
	}
	Switched *struct {
		Primary              string
		WritesStoppedSeconds float64 `json:"writes_stopped_seconds"`
		Replicating          bool
	}
	Finished bool
}

// Cutover runs the command without its question. It must exit with this code.
func (s Switchable) Cutover(code int, arguments ...string) (out CutoverOutput) {
	s.Helper()
	p := s.Launch(nil, "cutover", append(arguments, "--yes", "--json")...)
	if got := p.Wait(); got != code {
		s.Fatalf("cutover %v exited with %d, want %d:\n%s%s", arguments, got, code, &p.Stderr, blockersIn(p.Stdout.String()))
	}
	if p.Stdout.String() != "" {
		Must(s.T, json.Unmarshal([]byte(p.Stdout.String()), &out))
	}
	return out
}

func blockersIn(output string) string {
	_, blockers, _ := strings.Cut(output, `"blockers":`)
	return blockers
}

// Writable reports whether a server is not read_only.
func (s Switchable) Writable(server *servers.Server) bool {
	s.Helper()
	return s.Value(server, "SELECT @@global.read_only+0") == "0"
}

// ExpectPrimary demands that this server is writable, and the other is not.
func (s Switchable) ExpectPrimary(primary *servers.Server) {
	s.Helper()
	for _, server := range []*servers.Server{s.Source, s.Target} {
		if writable := s.Writable(server); writable != (server == primary) {
			s.Fatalf("%s (source: %t) is writable: %t", server.Address(), server == s.Source, writable)
		}
	}
}

// EffectTrigger gives each of the application's writes one row in effects.
const EffectTrigger = "CREATE TRIGGER effect AFTER INSERT ON writes FOR EACH ROW INSERT INTO effects VALUES (NEW.serial)"

// Application writes numbered rows to whichever server takes them, and remembers which were acknowledged. It knows nothing of a
// switch: after any error it tries the other server.
type Application struct {
	Switchable
	// Stop returns once nothing more is written.
	Stop func()

	serial atomic.Int64
	mu     sync.Mutex
	// acknowledged holds the server that has acknowledged each write.
	acknowledged map[int64]*servers.Server
}

// StartApplication starts a few writers.
func (s Switchable) StartApplication() *Application {
	return s.StartApplicationAt(10 * time.Millisecond)
}

// StartApplicationAt starts a few writers, each of which writes once in every interval.
func (s Switchable) StartApplicationAt(interval time.Duration) *Application {
	a := &Application{Switchable: s, acknowledged: map[int64]*servers.Server{}}
	ctx, cancel := context.WithCancel(s.Context())
	var running sync.WaitGroup
	both := []*servers.Server{s.Source, s.Target}
	pools := []*sql.DB{s.OpenAsApplication(s.Source), s.OpenAsApplication(s.Target)}
	for range 3 {
		running.Go(func() {
			for at, tick := 0, time.Tick(interval); ctx.Err() == nil; <-tick {
				if !a.write(pools[at], both[at]) {
					at = 1 - at
				}
			}
		})
	}
	a.Stop = func() {
		cancel()
		running.Wait()
	}
	s.Cleanup(a.Stop)
	return a
}

// OpenAsApplication returns connections of the account app.
func (s Switchable) OpenAsApplication(server *servers.Server) *sql.DB {
	c := mysql.NewConfig()
	c.User, c.Passwd, c.Net, c.Addr, c.DBName = "app", servers.Password, "tcp", server.Address(), s.Database
	c.InterpolateParams, c.Logger = true, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(c)
	Must(s.T, err)
	db := sql.OpenDB(connector)
	s.Cleanup(func() { db.Close() })
	return db
}

func (a *Application) write(db *sql.DB, server *servers.Server) bool {
	serial := a.serial.Add(1)
	tx, err := db.BeginTx(a.Context(), nil)
	if err != nil {
		return false
	}
	if _, err = tx.ExecContext(a.Context(), "INSERT INTO writes (serial) VALUES (?)", serial); err != nil {
		_ = tx.Rollback()
		return false
	}
	if tx.Commit() != nil {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.acknowledged[serial] = server
	return true
}

// WritesTo returns once a server has acknowledged some more writes.
func (a *Application) WritesTo(server *servers.Server) {
	a.Helper()
	from := a.serial.Load()
	a.Eventually("writes to "+server.Address(), func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		count := 0
		for serial := from + 1; serial <= a.serial.Load(); serial++ {
			if a.acknowledged[serial] == server {
				count++
			}
		}
		return count >= 10
	})
}

// Audit stops the writers, and demands each acknowledged write exactly once in these tables of both servers. A write whose reply was
// lost may be there too, but then in all of them.
func (a *Application) Audit(tables ...string) {
	a.Helper()
	a.Stop()
	a.Wait()
	a.AuditOn([]*servers.Server{a.Source, a.Target}, tables...)
}

func (a *Application) serials(server *servers.Server, table string) (serials []int64) {
	a.Helper()
	rows, err := server.Root.QueryContext(a.Context(), "SELECT serial FROM "+a.Database+"."+table+" ORDER BY serial")
	Must(a.T, err)
	defer rows.Close()
	for rows.Next() {
		var serial int64
		Must(a.T, rows.Scan(&serial))
		serials = append(serials, serial)
	}
	Must(a.T, rows.Err())
	return serials
}

// AuditOn is Audit for some servers, once the writers have stopped.
func (a *Application) AuditOn(on []*servers.Server, tables ...string) {
	a.Helper()
	found := a.serials(on[0], "writes")
	if len(slices.Compact(slices.Clone(found))) != len(found) {
		a.Fatal("a write is there twice")
	}
	for serial, server := range a.acknowledged {
		if _, there := slices.BinarySearch(found, serial); !there {
			a.Fatalf("write %d is lost, which %s has acknowledged", serial, server.Address())
		}
	}
	for _, server := range on {
		for _, table := range tables {
			if rows := a.serials(server, table); !slices.Equal(rows, found) {
				a.Fatalf("%s on %s has %d rows, which are not those of the %d writes", table, server.Address(), len(rows), len(found))
			}
		}
	}
}

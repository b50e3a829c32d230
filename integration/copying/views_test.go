package copying

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

const busyShop = `CREATE TABLE orders (id INT PRIMARY KEY, total INT NOT NULL);
	CREATE TABLE items (id INT AUTO_INCREMENT PRIMARY KEY, order_id INT, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE notes (order_id INT, n INT, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE SET NULL ON UPDATE CASCADE);
	CREATE TABLE ledger (writer INT, n INT, KEY (n));
	INSERT INTO orders VALUES (-1, 0);`

// shopTransaction keeps to the writer's own orders. Most transactions leave a trace that no later one removes, so a lost one shows.
func shopTransaction(r *rand.Rand, writer int) string {
	order, other, n := writer*100+r.IntN(20), writer*100+r.IntN(20), r.IntN(50)
	return []string{
		fmt.Sprintf("INSERT INTO orders VALUES (%d, 0) ON DUPLICATE KEY UPDATE total=total+1; INSERT INTO items (order_id) VALUES (%[1]d); INSERT INTO notes VALUES (%[1]d, %d)", order, n),
		fmt.Sprintf("INSERT IGNORE INTO orders VALUES (%d, 0); INSERT INTO items (order_id) VALUES (%[1]d), (-2-%d)", order, writer),
		fmt.Sprintf("DELETE FROM orders WHERE id=%d; INSERT INTO ledger VALUES (%d, %d)", order, writer, n),
		fmt.Sprintf("UPDATE IGNORE orders SET id=%d WHERE id=%d", other, order),
		fmt.Sprintf("INSERT INTO ledger VALUES (%d, %d), (%[1]d, %[2]d)", writer, n),
		fmt.Sprintf("UPDATE ledger SET n=n+1 WHERE writer=%d AND n=%d LIMIT 1", writer, n),
	}[r.IntN(6)]
}

// shopWriters write without a pause, except while the lock is held. Some transactions commit in two phases
// while xaBudget lasts. Replay takes those one by one, so a slow machine could not keep up with them for ever.
func shopWriters(f *harness.Fixture, seed uint64, xaBudget *atomic.Int64) (pause *sync.RWMutex, commits *atomic.Int64) {
	const writers = 4
	f.Write(busyShop + "INSERT INTO orders SELECT -2-n, 0 FROM " + harness.Numbers(writers))
	pause, commits = &sync.RWMutex{}, &atomic.Int64{}
	harness.Repeat(f, f.Source, writers, func(writer int) func(*sql.Conn) error {
		r := rand.New(rand.NewPCG(seed, uint64(writer)))
		return func(conn *sql.Conn) error {
			pause.RLock()
			defer pause.RUnlock()
			script, undo := "BEGIN; %[2]s; COMMIT", "ROLLBACK"
			if r.IntN(3) == 0 && xaBudget.Add(-1) >= 0 {
				script, undo = "XA START '%[1]d'; %[2]s; XA END '%[1]d'; XA PREPARE '%[1]d'; XA COMMIT '%[1]d'", fmt.Sprintf("XA ROLLBACK '%d'", writer)
			}
			_, err := conn.ExecContext(f.Context(), "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "+fmt.Sprintf(script, writer, shopTransaction(r, writer)))
			if e, ok := errors.AsType[*mysql.MySQLError](err); ok && e.Number == server.ErrDeadlock { // gap locks join the writers too
				_, err = conn.ExecContext(f.Context(), undo)
			}
			commits.Add(1)
			return err
		}
	})
	return pause, commits
}

// Each commit waits between the binlog and the engine, so some transaction is nearly always logged and not visible.
// The account may not lock tables, and a batch job keeps a transaction open throughout.
func TestSeededViewsUnderBusyWriters(t *testing.T) {
	t.Parallel()
	slow := []string{"--sync-binlog=1", "--binlog-group-commit-sync-delay=50000"}
	slowWithGTIDs := slices.Concat(slow, servers.GTIDFlags())
	variants := map[string]struct {
		spec servers.Spec
		// xa is how many XA transactions run into each copy.
		xa int64
	}{
		"GTIDs":             {servers.Spec{Version: servers.MySQL84, Flags: slowWithGTIDs}, 0},
		"GTIDs and XA":      {servers.Spec{Version: servers.MySQL96, Flags: slowWithGTIDs}, 40},
		"no GTIDs":          {servers.Spec{Version: servers.MySQL57, Flags: slow}, 0},
		"permissive":        {servers.Spec{Version: servers.MySQL80, Flags: slices.Concat(slow, []string{"--gtid-mode=OFF_PERMISSIVE"})}, 0},
		"unordered commits": {servers.Spec{Version: servers.MySQL84, Flags: slices.Concat(slowWithGTIDs, []string{"--binlog-order-commits=OFF"})}, 0},
		"MariaDB and XA":    {servers.Spec{Version: servers.MariaDB, Flags: []string{"--binlog-commit-wait-count=100", "--binlog-commit-wait-usec=50000"}}, 40},
	}
	for name, c := range harness.LeaveToMatrix(t, variants, "GTIDs and XA", "permissive", "unordered commits") {
		for _, seed := range harness.Seeds(harness.Always(1)) {
			t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) {
				t.Parallel()
				f := harness.NewFixture(t, harness.PrivateOnDisk(t, c.spec), harness.LoadingTarget(t, servers.MySQL84))
				var xaBudget atomic.Int64
				pause, commits := shopWriters(f, seed, &xaBudget)
				job, err := f.Open(f.Source).BeginTx(t.Context(), nil)
				harness.Must(t, err)
				_, err = job.ExecContext(t.Context(), "UPDATE orders SET total=1 WHERE id=-1; INSERT INTO ledger VALUES (-1, -1)")
				harness.Must(t, err)
				p := f.Hooked("view-located-by-rows", 1, "note")
				f.Wait()
				// A view that happens to begin between two commits needs no probe, so the copies go on until one has needed it.
				probed := func() bool { // MariaDB mostly tells the position
					return c.spec.Version == servers.MariaDB || strings.Contains(p.Stderr.String(), "hook view-located-by-rows")
				}
				for copies, deadline := 0, time.Now().Add(harness.Patience); copies < 2 || !probed(); copies++ {
					if copies >= 2 && time.Now().After(deadline) {
						t.Fatalf("in %d copies, no view was located by its rows", copies)
					}
					xaBudget.Store(c.xa)
					f.Verb(0, "refresh", "orders", "ledger")
					goal := commits.Load() + 20
					f.Eventually("more writes", func() bool { return commits.Load() >= goal })
					func() {
						pause.Lock()
						defer pause.Unlock()
						f.Wait()
						f.EqualRows()
					}()
				}
				f.Verify(0)
				harness.Must(t, job.Rollback())
				if log := p.Stderr.String(); strings.Contains(log, `"blocked"`) {
					t.Fatal("the pipeline was blocked on the way")
				}
			})
		}
	}
}

// The table is larger than the sockets' buffers, so the source is in the middle of sending it.
func copyHeldAtItsFirstChunk(t *testing.T, version servers.Version) *harness.Fixture {
	t.Helper()
	f := harness.On(t, version)
	f.Unlogged("CREATE TABLE t (n INT, pad MEDIUMTEXT); INSERT INTO t SELECT n, REPEAT('x', 100000) FROM " + harness.Numbers(300))
	f.Env = []string{"REPLICATORD_CHUNK_BYTES=1MiB", "REPLICATORD_COPY_WORKERS=1"}
	return f
}

const readersOfT = "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'SELECT `n`%FROM `{db}`.`t`%'"

func TestSourceEndsTheViewOfAFrozenInstance(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MariaDB) {
		for _, verb := range []string{"run", "load"} {
			t.Run(string(version)+"/"+verb, func(t *testing.T) {
				t.Parallel()
				f := copyHeldAtItsFirstChunk(t, version)
				f.Lease("2s")
				p := f.Launch([]string{"REPLICATORD_HOOK=chunk-read 1 stop"}, verb)
				f.Await(p, "hook chunk-read")
				f.Expect(f.Source, readersOfT, "1")
				f.Write("SET lock_wait_timeout=30; ALTER TABLE t COMMENT 'no longer blocked'")
				if p.Signal(syscall.SIGCONT); verb == "load" {
					f.Exits(p, 0)
				} else {
					f.Wait()
				}
				f.EqualRows()
			})
		}
	}
}

func TestViewOutlastsARestOfALiveInstance(t *testing.T) {
	t.Parallel()
	f := copyHeldAtItsFirstChunk(t, servers.MySQL84)
	f.SourceURL += "?timeout=1s"
	p := f.Hooked("chunk-read", 1, "hold")
	f.Await(p, "hook chunk-read")
	f.Eventually("the view is older than the source's patience", func() bool { return f.Value(f.Source, readersOfT+" AND time>=5") == "1" })
	fmt.Fprintln(p.Stdin)
	f.Wait()
	f.Equal()
	if log := p.Stderr.String(); strings.Contains(log, "retrying") || strings.Contains(log, "copied again") {
		t.Fatal("the copy started over")
	}
}

// The source's writers would queue behind DDL that waits for the view.
func TestViewGivesWayToDDL(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := copyHeldAtItsFirstChunk(t, version)
			p := f.Hooked("chunk-read", 1, "hold")
			f.Await(p, "hook chunk-read")
			f.Write("SET lock_wait_timeout=20; ALTER TABLE t COMMENT 'not blocked'; INSERT INTO t VALUES (-1, '')")
			fmt.Fprintln(p.Stdin)
			f.Wait()
			f.EqualRows()
		})
	}
}

// No probe tells equal rows apart, so this copy must catch a moment in which none is committing.
func TestKeylessTableThatGetsOneRowOverAndOver(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.PrivateOnDisk(t, servers.Spec{Version: servers.MySQL84, Flags: []string{"--sync-binlog=1"}}), harness.LoadingTarget(t, servers.MySQL84))
	f.Write("CREATE TABLE t (n INT)")
	stop := harness.Repeat(f, f.Source, 4, func(int) func(*sql.Conn) error {
		return func(conn *sql.Conn) error {
			_, err := conn.ExecContext(f.Context(), "INSERT INTO t VALUES (1)")
			return err
		}
	})
	f.Await(f.Start(), "table is live")
	stop()
	f.Wait()
	f.Equal()
}

// The name that XA RECOVER gives must be the binlog's, or a commit that is not visible yet would never be waited for.
func TestXARecoverNamesTransactionsAsTheBinlogDoes(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL80, servers.MariaDB).AndInMatrix(servers.MySQL57) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f, ctx := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: version}), harness.LoadingTarget(t, servers.MySQL84)), t.Context()
			f.Write("CREATE TABLE t (n INT)")
			endpoint, err := server.ParseURL(f.SourceURL)
			harness.Must(t, err)
			src, err := source.Connect(ctx, endpoint)
			harness.Must(t, err)
			defer src.Close()
			from, err := src.Head(ctx)
			harness.Must(t, err)
			const xid = "X'00ff61', X'c3', 7"
			_, err = f.Open(f.Source).ExecContext(ctx, "XA START "+xid+"; INSERT INTO t VALUES (1); XA END "+xid+"; XA PREPARE "+xid)
			harness.Must(t, err)
			listed, permitted, err := src.PreparedXA(ctx)
			if harness.Must(t, err); permitted == (version == servers.MySQL80) {
				t.Fatalf("the documented grants permit XA RECOVER: %t", permitted)
			}
			if !permitted {
				return
			}
			view, err := snapshot.NewReader(ctx, endpoint, src.Info.Identity).NewView("")
			harness.Must(t, err)
			defer view.Close()
			bracket, err := src.BeginView(view.Batch, true)
			harness.Must(t, err)
			stream, err := binlog.Connect(ctx, binlog.Config{Source: endpoint, From: from, BatchBytes: 1 << 20, Table: func(schema.Name) (*schema.Table, error) { return nil, nil }})
			harness.Must(t, err)
			defer stream.Close()
			var logged []string
			f.Eventually("the XA PREPARE arrives", func() bool {
				b, err := stream.NextWithin(time.Second)
				if harness.Must(t, err); b != nil && b.Prepared {
					logged = []string{b.XA}
				}
				return logged != nil
			})
			if !slices.Equal(listed, logged) || !slices.Equal(bracket.Prepared, logged) || bracket.Exact() {
				t.Fatalf("the binlog has %q; XA RECOVER gave %q, and beside a view %q", logged, listed, bracket.Prepared)
			}
		})
	}
}

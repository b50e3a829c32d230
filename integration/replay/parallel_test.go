package replay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// The bank's keys move, change their letter case and trade unique values, all across the borders of batches.
func TestParallelWritersShowWholeTransactions(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84, servers.MariaDB).AndInMatrix(servers.MySQL57, servers.MySQL80, servers.MySQL96) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			b := harness.NewBank(harness.On(t, version))
			b.CatchUp()
			b.Allowed.Store(1500)
			b.WorkAllowed(1, 3)
			stopWatch := b.Watch()
			p := b.Launch([]string{"REPLICATORD_BATCH_BYTES=200000", "REPLICATORD_HOOK=before-early-write-1 3 note"}, "run", "--until", "caught-up")
			log := b.Exits(p, 0).Stderr.String()
			stopWatch()
			b.Equal()
			b.NoRecopies()
			if !strings.Contains(log, "hook before-early-write-1") || strings.Contains(log, "retrying") {
				t.Error("the backlog was not written by two writers, or not without an error")
			}
		})
	}
}

// The first batch waits for a lock of the second, which waits for its turn where the server cannot see it.
func TestALaterBatchMakesWayForAnEarlierOne(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MySQL96, servers.MariaDB) {
		for _, lock := range []string{"gap", "metadata"} {
			t.Run(fmt.Sprint(version, "/", lock), func(t *testing.T) {
				t.Parallel()
				// No other test's transactions may come between the batches, and no other lock wait or timeout may end the cycle.
				f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: version}), harness.Private(t, servers.Spec{Version: version}))
				f.Lease("10m")
				f.Write("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, pad TEXT); INSERT INTO t VALUES (1, 10, ''), (2, 50, ''), (3, 90, '')")
				f.CatchUp()
				// A reader keeps the deleted entry of 50 in the index. Whoever inserts 50 again then locks the gap before it.
				f.Meddle("CREATE TABLE other (id INT)")
				reader, err := f.Open(f.Target).Conn(f.Context())
				harness.Must(t, err)
				defer reader.Close()
				_, err = reader.ExecContext(f.Context(), "BEGIN; SELECT * FROM other")
				harness.Must(t, err)
				f.Write("DELETE FROM t WHERE id=2")
				f.CatchUp()

				second := map[string]int{"gap": 50, "metadata": 95}[lock]
				f.Write(fmt.Sprintf("INSERT INTO t VALUES (4, 45, REPEAT('x', 600)); INSERT INTO t VALUES (5, %d, REPEAT('x', 600))", second))
				p := f.Launch([]string{"REPLICATORD_BATCH_BYTES=1024", "REPLICATORD_LOG_LEVEL=debug", "REPLICATORD_HOOK=before-early-write-0 1 hold,after-early-write 1 note"}, "run")
				f.Await(p, "hook after-early-write")
				altered := make(chan error, 1)
				if altered <- nil; lock == "metadata" {
					<-altered
					go func() {
						_, err := f.Open(f.Target).ExecContext(f.Context(), "ALTER TABLE t COMMENT ''")
						altered <- err
					}()
					f.Eventually("the ALTER waits", func() bool {
						return f.Value(f.Target, "SELECT COUNT(*) FROM information_schema.processlist WHERE state LIKE '%metadata lock'") == "1"
					})
				}
				fmt.Fprintln(p.Stdin)
				f.Await(p, "may have held a lock that another session needs")
				f.Wait()
				harness.Must(t, <-altered)
				f.EqualTables("t")
				if strings.Contains(p.Stderr.String(), "retrying") {
					t.Error("the cycle has cost an error")
				}
			})
		}
	}
}

func TestOneWriterGoesOnWhereFewMayConnect(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	account := f.Account(f.Target, harness.TargetGrants+" ON *.*")
	f.TargetURL, f.Env = f.Target.URL(account, ""), []string{"REPLICATORD_BATCH_BYTES=400000"}
	const backlog = "UPDATE t SET v=v+1 WHERE id<1000; UPDATE t SET v=v+1 WHERE id>=1000"
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT n, 0 FROM " + harness.Numbers(2000))
	f.CatchUp()

	// The low limit comes after the leader's login, and leaves it nothing but its own connections. MySQL counts those only if the
	// account had some limit when they were made.
	f.Exec(f.Target, "ALTER USER "+account+" WITH MAX_USER_CONNECTIONS 100")
	p := f.Start()
	f.Await(p, "resuming")
	f.Exec(f.Target, "ALTER USER "+account+" WITH MAX_USER_CONNECTIONS 2")
	for _, want := range []string{"2000", "4000", "6000"} {
		f.Write(backlog)
		f.Eventually("the backlog arrives", func() bool { return f.Value(f.Target, "SELECT SUM(v) FROM {db}.t") == want })
	}
	f.Stop(p)
	if n := strings.Count(p.Stderr.String(), "lower apply_workers"); n != 1 {
		t.Errorf("the refusal was logged %d times", n)
	}

	f.Exec(f.Target, "ALTER USER "+account+" WITH MAX_USER_CONNECTIONS 7")
	f.Write(backlog)
	if log := f.Exits(f.Hooked("before-early-write-0", 1, "note", "--until", "caught-up"), 0).Stderr.String(); strings.Contains(log, "hook ") {
		t.Error("a limit that the leader knows has not kept it from asking for more writers")
	}
	f.Equal()
}

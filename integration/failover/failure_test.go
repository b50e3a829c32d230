package failover

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

// One daemon lives through them all.
func TestServersFail(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, harness.CrashSafe(servers.MySQL84)),
		harness.Private(t, harness.CrashSafe(servers.MySQL84, "--innodb-file-per-table=OFF", "--innodb-data-file-path=ibdata1:12M:autoextend:max:24M")))
	f.Lease("2s")
	f.Write(harness.TwoTables + "CREATE TABLE log (n INT, pad VARBINARY(1000))")
	n := f.Network()
	p := f.Behind(n, f.Start)
	f.Wait()
	// survives writes during a fault, and fixes it once the daemon has met it.
	survives := func(text string, fix func()) {
		t.Helper()
		seen := len(p.Stderr.String())
		f.Eventually(text, func() bool { return strings.Contains(p.Stderr.String()[seen:], text) })
		fix()
		f.Write("INSERT INTO log VALUES (1, NULL)")
		f.Wait()
		f.Equal()
	}
	for _, side := range []struct {
		server *servers.Server
		link   *proxy.Proxy
		user   string
	}{{f.Source, n.Source, "repl"}, {f.Target, n.Target, "apply"}} {
		s := side.server
		harness.Must(t, s.Crash(t.Context()))
		survives("connection_failed", func() { harness.Must(t, s.Revive(t.Context())) })

		side.link.Hold(proxy.Both)
		survives("connection_failed", func() { side.link.Hold(0) })

		f.Exec(s, "SET sql_log_bin=0; ALTER USER "+side.user+" WITH MAX_USER_CONNECTIONS 1; SET sql_log_bin=1")
		side.link.Redirect(s.Address())
		survives("max_user_connections", func() {
			f.Exec(s, "SET sql_log_bin=0; ALTER USER "+side.user+" WITH MAX_USER_CONNECTIONS 0; SET sql_log_bin=1")
		})
	}

	f.Exec(f.Target, "SET GLOBAL read_only=ON") // with no write to apply
	survives("read-only", func() { f.Exec(f.Target, "SET GLOBAL read_only=OFF") })

	f.Exec(f.Target, "CREATE DATABASE ballast; CREATE TABLE ballast.t (pad VARBINARY(1000))")
	for full := error(nil); full == nil; {
		_, full = f.Target.Root.ExecContext(t.Context(), "INSERT INTO ballast.t SELECT REPEAT('x', 1000) FROM "+harness.Numbers(1000))
	}
	f.Write("INSERT INTO log SELECT n, REPEAT('y', 1000) FROM " + harness.Numbers(4000))
	survives("is full", func() { f.Exec(f.Target, "DROP DATABASE ballast") })

	// The server ends the smaller of two transactions that wait for each other.
	tx, err := f.Open(f.Target).BeginTx(t.Context(), nil)
	harness.Must(t, err)
	_, err = tx.ExecContext(t.Context(), "UPDATE log SET n=n+1; UPDATE b SET v=9")
	harness.Must(t, err)
	f.Write("BEGIN; UPDATE a SET v=2; UPDATE b SET v=2; COMMIT")
	f.Eventually("a deadlock", func() bool {
		if f.Value(f.Target, "SELECT COUNT(*) FROM information_schema.processlist WHERE user='apply' AND info LIKE 'REPLACE%`b`%'") == "1" {
			_, err = tx.ExecContext(t.Context(), "UPDATE a SET v=9")
			harness.Must(t, err)
		}
		return strings.Contains(p.Stderr.String(), "Deadlock")
	})
	harness.Must(t, tx.Rollback())
	f.Wait()
	f.Equal()
	if strings.Contains(p.Stderr.String(), `"blocked"`) {
		t.Error("a transient fault blocked the pipeline")
	}
}

// promote makes a replica a primary, once it has all of a server's transactions or, with nil, as it is.
func promote(f *harness.Fixture, replica, after *servers.Server) {
	f.Helper()
	if after != nil {
		level(f, replica, after)
	}
	f.Exec(replica, "STOP REPLICA; SET GLOBAL read_only=OFF")
}

func level(f *harness.Fixture, replica, primary *servers.Server) {
	f.Helper()
	executed := "SELECT @@global.gtid_executed"
	if primary.Version == servers.MariaDB {
		executed = "SELECT @@global.gtid_binlog_pos"
	}
	f.Eventually("the replica is level", func() bool { return f.Value(replica, executed) == f.Value(primary, executed) })
}

func TestSourceFailover(t *testing.T) {
	t.Parallel()
	for version, failovers := range map[servers.Version][]string{
		servers.MySQL84: harness.Always("crash", "lossy behind one address").AndInMatrix("switchover", "lossy"),
		servers.MariaDB: harness.Always("switchover", "lossy").AndInMatrix("crash", "lossy behind one address"),
	} {
		for _, how := range failovers {
			t.Run(string(version)+"/"+how, func(t *testing.T) {
				t.Parallel()
				f := harness.NewFixture(t, harness.Private(t, harness.CrashSafe(version)), harness.LoadingTarget(t, version))
				f.Lease("2s")
				first, second := f.Source, harness.ReplicaOf(t, f.Source, append(servers.GTIDFlags(), "--log-slave-updates=ON")...)
				link := f.Network().Source
				if f.SourceURL = servers.URLThrough(second.Address()+","+first.Address(), "repl", f.Database); strings.HasSuffix(how, "address") {
					f.SourceURL = servers.URLThrough(link.Address, "repl", f.Database)
				}
				f.Write("CREATE TABLE log (n INT); INSERT INTO log VALUES (1)")
				p := f.Start()
				f.Wait()
				f.Write("INSERT INTO log VALUES (2)")
				promote(f, second, first)
				lossy := strings.HasPrefix(how, "lossy")
				if lossy {
					f.Exec(second, "SET GLOBAL read_only=ON")
					f.Write("INSERT INTO log VALUES (3)")
				}
				f.Wait()
				if how == "switchover" {
					f.Exec(first, "SET GLOBAL read_only=ON")
				} else {
					harness.Must(t, first.Crash(t.Context()))
				}
				f.Source = second
				f.Write("SET GLOBAL read_only=OFF; INSERT INTO log VALUES (4); INSERT INTO log VALUES (5); ALTER TABLE log ADD w INT")
				if link.Redirect(second.Address()); lossy {
					harness.Contains(t, f.Blocked("source_changed").Remedy, "refresh --all")
					f.Expect(f.Target, "SELECT SUM(n) FROM {db}.log", "6")
					f.Verb(0, "refresh", "--all")
				}
				f.Wait()
				if f.Equal(); !lossy {
					f.NoRecopies()
				}
				f.Stop(p)
			})
		}
	}
}

// The target holds a transaction of the first, or of neither.
func TestTwoPrimariesAreRefused(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB).AndInMatrix(servers.MySQL84) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.Private(t, harness.CrashSafe(version)), harness.LoadingTarget(t, version))
			second := harness.ReplicaOf(t, f.Source, append(servers.GTIDFlags(), "--log-slave-updates=ON")...)
			both := servers.URLThrough(f.Source.Address()+","+second.Address(), "repl", f.Database)
			f.Write(harness.TwoTables)
			f.CatchUp()
			promote(f, second, f.Source)
			f.Write("UPDATE a SET v=2")
			harness.Must(t, second.Script(t.Context(), f.Database, "UPDATE a SET v=3; UPDATE b SET v=3"))
			f.SourceURL = both
			f.Refused("source_changed", "both take writes")

			f.SourceURL = f.Source.URL("repl", f.Database)
			f.CatchUp()
			f.SourceURL = second.URL("repl", f.Database)
			harness.Contains(t, f.Verb(1, "wait").Stderr.String(), "source_changed")
			f.SourceURL = both
			f.Refused("source_changed", "both take writes")

			f.Exec(second, "SET GLOBAL read_only=ON")
			f.CatchUp()
			f.Equal()
		})
	}
}

// A replica that stopped early is also what a backup is.
func TestTargetFailover(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.GTIDSource(t, servers.MySQL84), harness.Private(t, harness.CrashSafe(servers.MySQL84)))
	f.Lease("2s")
	second, n := harness.ReplicaOf(t, f.Target, servers.GTIDFlags()...), f.Network()
	f.Write("CREATE TABLE log (n INT); INSERT INTO log VALUES (1)")
	f.Behind(n, f.Start)
	f.Behind(n, f.Start)
	f.Wait()
	f.Write("INSERT INTO log VALUES (2)")
	f.Wait()
	f.Exec(second, "DO WAIT_FOR_EXECUTED_GTID_SET('"+f.Value(f.Target, "SELECT @@gtid_executed")+"', 90)")
	promote(f, second, nil)
	f.Write("INSERT INTO log VALUES (3); ALTER TABLE log ADD w INT; INSERT INTO log VALUES (4,4)")
	f.Wait()
	n.Target.Redirect(second.Address())
	f.Target, f.TargetURL = second, second.URL("apply", "")
	f.Wait()
	f.Equal()
	f.NoRecopies()
}

// The backup holds the running leader's own token.
func TestTargetRestoredUnderALeader(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE log (n INT); INSERT INTO log VALUES (1)")
	f.Start()
	f.Wait()
	const row = "_replicatord.replicatord_pipelines WHERE pipeline=DATABASE()"
	f.Meddle("CREATE TABLE backup SELECT * FROM " + row)
	f.Write("INSERT INTO log VALUES (2)")
	f.Wait()
	f.Meddle("BEGIN; DELETE FROM log WHERE n=2; DELETE FROM " + row + "; INSERT INTO _replicatord.replicatord_pipelines SELECT * FROM backup; COMMIT; DROP TABLE backup")
	f.Write("INSERT INTO log VALUES (3)")
	f.Wait()
	f.Equal()
}

func TestHeadroom(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84}), harness.LoadingTarget(t, servers.MySQL84))
	f.Lease("2s")
	f.Write("CREATE TABLE t (pad MEDIUMBLOB); INSERT INTO t VALUES (REPEAT('x', 1000000)); FLUSH BINARY LOGS")
	f.Start()
	f.Wait()
	within := func(least, most int) {
		t.Helper()
		f.Eventually("the headroom is measured", func() bool { h := f.Status().Headroom; return h != nil && *h >= least && *h <= most })
	}
	within(1_000_000, 1_010_000)
	f.Exec(f.Source, "PURGE BINARY LOGS TO '"+strings.Split(f.Status().Position, ":")[0]+"'")
	within(100, 1000)
}

// MySQL 9 has a number of its own for this.
func TestOfflineModePasses(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.GTIDSource(t, servers.MySQL84), harness.Private(t, servers.Spec{Version: servers.MySQL96}))
	f.Write(harness.TwoTables)
	f.Exec(f.Target, "SET GLOBAL offline_mode=ON")
	if found := f.Check(); harness.Find(found.Errors, "connection_failed", "offline mode") == nil {
		t.Fatalf("check found %+v", found)
	}
}

package relay

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// withStandby returns a replica of the source, and a URL that names both.
func withStandby(f *harness.Fixture) (standby *servers.Server, url string) {
	f.Helper()
	standby = harness.ReplicaOf(f.T, f.Source, append(servers.GTIDFlags(), "--log-slave-updates=ON")...)
	return standby, "mysql://repl:" + servers.Password + "@" + f.Source.Address() + "," + standby.Address() + "?timeout=2s"
}

// promote makes a standby the fixture's source.
func promote(f *harness.Fixture, standby *servers.Server) {
	f.Helper()
	f.Source = standby
	f.Write(harness.ReplicaSQL(standby.Version, "STOP SLAVE; RESET SLAVE ALL; SET GLOBAL read_only=OFF"))
}

func TestFailover(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB, servers.MySQL84).AndInMatrix(servers.MySQL96, servers.MariaDB118) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := onOwnSource(t, harness.CrashSafe(version))
			standby, url := withStandby(f)
			r := harness.NewRelay(f)
			r.SourceURL = url
			writeFiles(f, 2)
			r.Start()
			replica := newReplica(f, servers.GTIDFlags()...)
			r.Follow(replica, "", 0)
			converges(f, f.Source, replica)
			f.Exec(replica, harness.ReplicaSQL(version, "STOP SLAVE"))
			chained := harness.NewRelay(f)
			chained.SourceURL = r.URL()
			chained.Start().Reach(f.Source)
			f.Stop(chained.Process)

			// Only the relay has what the stopped readers lack: the standby purges it, and the primary dies.
			writeFiles(f, 1)
			r.Reach(f.Source)
			converges(f, f.Source, standby)
			old, oldFiles := f.Source, files(f, f.Source)
			sameFiles(f, old, generation(r, 1), oldFiles)
			f.Source = standby
			f.Write("FLUSH LOCAL BINARY LOGS")
			f.PurgeBinlog()
			f.Source = old
			f.Write("INSERT INTO t (v) VALUES ('in the files of both')")
			r.Reach(old)
			converges(f, old, standby)
			harness.Must(t, old.Crash(t.Context()))
			promote(f, standby)
			writeFiles(f, 1)
			r.Reach(standby)
			sameFiles(f, standby, generation(r, 2), files(f, standby))

			chained.Start().Reach(standby)
			chained.Follow(replica, "", 0)
			converges(f, standby, replica)
			f.Write("INSERT INTO t (v) VALUES ('last')")
			converges(f, standby, replica)
			if strings.Contains(r.Stderr.String()+chained.Stderr.String(), "gap") {
				t.Fatal("a relay reports a gap")
			}
			if version == servers.MariaDB118 { // 10.11's mariadb-binlog connects to no server of a later series.
				return
			}
			name := files(f, standby)[0]
			refused(f, r, name, "more than one server has had a file named", "2-"+name)
			harness.Contains(t, run(f, servers.MySQLBinlog, r, "--read-from-remote-server", "--to-last-log", "-v", "2-"+name), "'last'")
		})
	}
}

func TestARestartOfThePrimaryIsNoFailover(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	standby, url := withStandby(f)
	r := harness.NewRelay(f)
	r.SourceURL = strings.TrimSuffix(url, "?timeout=2s")
	writeFiles(f, 1)
	r.Start().Reach(f.Source)
	converges(f, f.Source, standby)
	harness.Must(t, f.Source.Crash(t.Context()))
	f.Await(r.Process, "is only a replica")
	harness.Must(t, f.Source.Revive(t.Context()))
	writeFiles(f, 1)
	r.Reach(f.Source)
	if generations := f.Lines(asServer(r), "SHOW RELAY GENERATIONS"); len(generations) != 1 {
		t.Fatal(generations)
	}
}

// The old primary stays up, and so its connections do.
func TestSwitchover(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	standby, url := withStandby(f)
	r := harness.NewRelay(f)
	r.SourceURL = url
	writeFiles(f, 1)
	r.Start()
	replica := newReplica(f)
	r.Follow(replica, "", 0)
	f.Write("SET GLOBAL read_only=ON")
	converges(f, f.Source, standby)
	promote(f, standby)
	writeFiles(f, 1)
	converges(f, standby, replica)
}

func TestASourceThatDoesNotContinueIsRefused(t *testing.T) {
	t.Parallel()
	for name, breakHistory := range map[string]func(*harness.Fixture, *harness.Relay){
		"a failover that loses a transaction": func(f *harness.Fixture, r *harness.Relay) {
			standby, _ := withStandby(f)
			converges(f, f.Source, standby)
			f.Exec(standby, "STOP SLAVE")
			writeFiles(f, 1)
			r.Reach(f.Source)
			promote(f, standby)
			writeFiles(f, 3)
		},
		"a reset, and more files than before": func(f *harness.Fixture, r *harness.Relay) {
			f.Stop(r.Process)
			f.Eventually("the binlog is reset", func() bool { return f.Source.Script(f.Context(), "", "RESET MASTER") == nil })
			f.Write("INSERT INTO t (v) VALUES ('other')")
			writeFiles(f, 9)
		},
		"another server": func(f *harness.Fixture, _ *harness.Relay) {
			f.Source = harness.Private(f.T, harness.CrashSafe(servers.MariaDB))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := onMariaDB(t)
			writeFiles(f, 1)
			f.Write("INSERT INTO t (v) VALUES ('kept')")
			r := harness.StartRelay(f)
			r.Reach(f.Source)
			first := files(f, f.Source)[0]
			breakHistory(f, r)
			r.Kill()
			r.SourceURL = f.Source.URL("repl", "")
			f.Await(r.Launch().Process, "source_changed")
			harness.Contains(t, r.Stderr.String(), "an empty --dir")
			harness.Contains(t, run(f, servers.MySQLBinlog, r, "--read-from-remote-server", "--to-last-log", "-v", first), "'kept'")
			if generations := f.Lines(asServer(r), "SHOW RELAY GENERATIONS"); len(generations) != 1 {
				t.Fatal(generations)
			}
		})
	}
}

func TestNoReaderCrossesAGap(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	writeFiles(f, 1)
	r := harness.StartRelay(f)
	r.Reach(f.Source)
	first := files(f, f.Source)[0]
	f.Stop(r.Process)
	writeFiles(f, 2)
	f.PurgeBinlog()
	f.Write("INSERT INTO t (v) VALUES ('after the gap')")
	f.Await(r.Launch().Process, "goes on after that gap")
	r.Reach(f.Source)
	replica := newReplica(f)
	r.Follow(replica, "", 0)
	stops(f, replica, "Could not find GTID state")
	refused(f, r, "--to-last-log "+first, "can go on only by GTIDs")
	harness.Contains(t, run(f, servers.MySQLBinlog, r, "--read-from-remote-server", "-v", files(f, f.Source)[0]), "after the gap")
}

package copying

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// A limit is a floor on the time, which no slow machine can break.
func TestCopyKeepsToItsRate(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"rows_per_second: 1000", "bytes_per_second: 100kB"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Configure("throttle: {" + limit + "}")
			f.Write(harness.Thousands + harness.Numbers(4000))
			start := time.Now()
			f.CatchUp()
			if took := time.Since(start); took < 3*time.Second {
				t.Errorf("4 seconds' worth of rows took %s", took)
			}
			f.Equal()
		})
	}
}

func TestCopyBacksOffWhileReplayGoesOn(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()}), harness.LoadingTarget(t, servers.MySQL84))
	replica := harness.ReplicaOf(t, f.Source, servers.GTIDFlags()...)
	f.Configure("throttle: {threads_running: 15, replica_lag: 2s, replicas: ['mysql://repl@" + replica.Address() + "']}")
	f.Write(harness.TwoTables)
	p := f.Start()
	f.Wait()
	// The replica may also lag by itself for a while, so only the last word counts.
	says := func(text string) {
		t.Helper()
		f.Eventually("the throttle says "+text, func() bool {
			log := p.Stderr.String()
			return strings.Contains(log[max(0, strings.LastIndex(log, "copies and verifications")):], text)
		})
	}
	stopReplica := func() {
		f.Exec(replica, "STOP REPLICA")
		says("verifications rest")
	}
	holds := func(why string, relieve func()) {
		t.Helper()
		says(why)
		refresh := f.Launch(nil, "refresh", "a")
		f.Eventually("the refresh has begun", func() bool { return f.Table("a").State == "pending" })
		for v := range 3 {
			f.Write(fmt.Sprint("UPDATE b SET v=", v))
			f.Eventually("replay goes on", func() bool { return f.Value(f.Target, "SELECT v FROM {db}.b") == fmt.Sprint(v) })
		}
		if f.Verb(1, "wait", "--timeout", "1s"); f.Table("a").State != "pending" {
			t.Fatal("the table was copied")
		}
		relieve()
		f.Exits(refresh, 0)
	}
	stopReplica()
	f.Exec(replica, "START REPLICA")
	says("verifications go on")
	lock, err := f.Open(f.Source).Conn(t.Context())
	harness.Must(t, err)
	defer lock.Close()
	run := func(conn *sql.Conn, query string) error {
		_, err := conn.ExecContext(f.Context(), query)
		return err
	}
	harness.Must(t, run(lock, "DO GET_LOCK('busy', 0)"))
	stop := harness.Repeat(f, f.Source, 20, func(int) func(*sql.Conn) error {
		return func(conn *sql.Conn) error { return run(conn, "DO GET_LOCK('busy', 1)") }
	})
	holds("Threads_running is", stop)

	stopReplica()
	f.Exec(replica, "CHANGE REPLICATION SOURCE TO SOURCE_DELAY=3600; START REPLICA")
	says("verifications go on")
	f.Write("UPDATE b SET v=9")
	holds("s behind", func() { f.Exec(replica, "STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_DELAY=0; START REPLICA") })
}

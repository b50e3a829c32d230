package integration

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/servers"
)

const thousands = "CREATE TABLE t (id INT PRIMARY KEY, pad CHAR(100)); INSERT INTO t SELECT n, REPEAT('x', 100) FROM "

// A limit is a floor on the time, which no slow machine can break.
func TestCopyKeepsToItsRate(t *testing.T) {
	for _, limit := range []string{"rows_per_second: 1000", "bytes_per_second: 100kB"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			f := usual(t)
			f.configure("throttle: {" + limit + "}")
			f.write(thousands + numbers(4000))
			start := time.Now()
			f.catchUp()
			if took := time.Since(start); took < 3*time.Second {
				t.Errorf("4 seconds' worth of rows took %s", took)
			}
			f.equal()
		})
	}
}

func TestCopyBacksOffWhileReplayGoesOn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()}), loadingTarget(t, servers.MySQL84))
	replica := replicaOf(t, f.source, servers.GTIDFlags()...)
	f.configure("throttle: {threads_running: 15, replica_lag: 2s, replicas: ['mysql://repl@" + replica.Address() + "']}")
	f.write(twoTables)
	p := f.start()
	f.wait()
	// The replica may also lag by itself for a while, so only the last word counts.
	says := func(text string) {
		t.Helper()
		f.eventually("the throttle says "+text, func() bool {
			log := p.Stderr.String()
			return strings.Contains(log[max(0, strings.LastIndex(log, "copies and verifications")):], text)
		})
	}
	stopReplica := func() {
		f.exec(replica, "STOP REPLICA")
		says("verifications rest")
	}
	holds := func(why string, relieve func()) {
		t.Helper()
		says(why)
		refresh := f.launch(nil, "refresh", "a")
		f.eventually("the refresh has begun", func() bool { return f.table("a").State == "pending" })
		for v := range 3 {
			f.write(fmt.Sprint("UPDATE b SET v=", v))
			f.eventually("replay goes on", func() bool { return f.value(f.target, "SELECT v FROM {db}.b") == fmt.Sprint(v) })
		}
		if f.verb(1, "wait", "--timeout", "1s"); f.table("a").State != "pending" {
			t.Fatal("the table was copied")
		}
		relieve()
		f.exits(refresh, 0)
	}
	stopReplica()
	f.exec(replica, "START REPLICA")
	says("verifications go on")
	lock, err := f.open(f.source).Conn(t.Context())
	must(t, err)
	defer lock.Close()
	run := func(conn *sql.Conn, query string) error {
		_, err := conn.ExecContext(f.Context(), query)
		return err
	}
	must(t, run(lock, "DO GET_LOCK('busy', 0)"))
	stop := repeat(f, f.source, 20, func(int) func(*sql.Conn) error {
		return func(conn *sql.Conn) error { return run(conn, "DO GET_LOCK('busy', 1)") }
	})
	holds("Threads_running is", stop)

	stopReplica()
	f.exec(replica, "CHANGE REPLICATION SOURCE TO SOURCE_DELAY=3600; START REPLICA")
	says("verifications go on")
	f.write("UPDATE b SET v=9")
	holds("s behind", func() { f.exec(replica, "STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_DELAY=0; START REPLICA") })
}

package failover

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// quickly has a URL's address looked at every few seconds.
const quickly = "&timeout=2s"

func awaitReplica(f *harness.Fixture, primary, replica *servers.Server) {
	f.Helper()
	f.Expect(replica, "SELECT WAIT_FOR_EXECUTED_GTID_SET('"+f.Value(primary, "SELECT @@gtid_executed")+"', 60)", "0")
}

func awaitRows(f *harness.Fixture, s *servers.Server, ids string) {
	f.Helper()
	f.Eventually("the rows "+ids+" arrive", func() bool { return f.Value(s, "SELECT GROUP_CONCAT(id ORDER BY id) FROM {db}.t") == ids })
}

const stopReplicating = "STOP REPLICA; RESET REPLICA ALL; SET GLOBAL read_only=OFF"

func TestSourceAddressMoves(t *testing.T) {
	t.Parallel()
	old := harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()})
	next := harness.ReplicaOf(t, old, servers.GTIDFlags()...)
	f := harness.NewFixture(t, old, harness.LoadingTarget(t, servers.MySQL84))
	address := harness.NewProxy(t, "127.0.0.1:0", old.Address())
	f.SourceURL = servers.URLThrough(address.Address, "repl", f.Database) + quickly
	f.Write("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p := f.Start()
	f.Wait()
	f.Write("INSERT INTO t VALUES (2)")
	awaitRows(f, f.Target, "1,2")

	// A load balancer may send new connections to a replica that is just as good.
	awaitReplica(f, old, next)
	address.Move(next.Address())
	looks := address.Trips("SHOW REPLICA STATUS")
	f.Eventually("both servers were compared thrice", func() bool { return address.Trips("SHOW REPLICA STATUS") >= looks+6 })
	if strings.Contains(p.Stderr.String(), "has gone on") {
		t.Fatal("the pipeline left a source that lacks nothing")
	}

	f.Exec(old, "SET GLOBAL super_read_only=ON")
	f.Exec(next, stopReplicating)
	f.Source = next
	f.Write("INSERT INTO t VALUES (3)")
	awaitRows(f, f.Target, "1,2,3")
	f.NoRecopies()
}

// The old target stays writable, so no commit fails.
func TestTargetAddressMoves(t *testing.T) {
	t.Parallel()
	old := harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()})
	next := harness.ReplicaOf(t, old, servers.GTIDFlags()...)
	f := harness.NewFixture(t, harness.GTIDSource(t, servers.MySQL84), old)
	address := harness.NewProxy(t, "127.0.0.1:0", old.Address())
	f.SourceURL = servers.URLThrough(f.Source.Address(), "repl", f.Database) + quickly
	f.TargetURL = servers.URLThrough(address.Address, "apply", "") + quickly
	f.Write("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	f.Start()
	f.Wait()
	watching := f.Launch(nil, "status", "--watch", "--json")
	f.Eventually("status has connected", func() bool { return watching.Stdout.String() != "" })

	awaitReplica(f, old, next)
	f.Exec(next, stopReplicating)
	address.Move(next.Address())
	f.Target = next
	f.Eventually("no session is left on the old target", func() bool {
		return f.Value(old, "SELECT COUNT(*) FROM information_schema.processlist WHERE user='apply'") == "0"
	})
	f.Write("INSERT INTO t VALUES (2)")
	awaitRows(f, next, "1,2")
	f.NoRecopies()
}

// No instance runs when the address moves, so the old target never reaches the goal.
func TestWaitFollowsTheTargetAddress(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	address := harness.NewProxy(t, "127.0.0.1:0", harness.StockTarget(t, servers.MySQL84).Address())
	f.TargetURL = servers.URLThrough(address.Address, "apply", "") + quickly
	waiting := f.Launch(nil, "wait")
	f.Eventually("wait has connected", func() bool { return address.Trips("replicatord_") > 0 })
	address.Move(f.Target.Address())
	f.Start()
	f.Exits(waiting, 0)
	f.Equal()
}

package verify

import (
	"fmt"
	"slices"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// onward is a pipeline from one database of a server to another.
func onward(f *harness.Fixture, from *servers.Server, fromDatabase string, to *servers.Server, toDatabase string) *harness.Fixture {
	next := harness.NewFixture(f.T, from, to)
	next.SourceURL, next.TargetURL, next.Env = from.URL("repl", fromDatabase), to.URL("apply", toDatabase), []string{"REPLICATORD_START=latest"}
	return next
}

func TestLoopIsRefused(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{"rows": "INSERT INTO log VALUES (1)", "DDL": "TRUNCATE log; INSERT INTO log VALUES (1)"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := harness.GTIDSource(t, servers.MySQL84), harness.GTIDSource(t, servers.MariaDB)
			f := harness.NewFixture(t, a, b)
			db := f.Database
			f.Write("CREATE TABLE log (n INT)")
			f.CatchUp()
			// The ring runs from a to b, to another database of b, and back to a.
			second := onward(f, b, db, b, db+"_next")
			second.CatchUp()
			third := onward(f, b, db+"_next", a, db)
			third.CatchUp()
			aside := onward(f, b, db+"_next", a, db+"_aside") // this leads back to the server, and to another table
			aside.CatchUp()

			f.Write(change)
			f.CatchUp()
			second.CatchUp()
			third.Refused("replication_loop", db+".log")
			aside.CatchUp()
			f.Expect(a, "SELECT CONCAT(COUNT(*), (SELECT COUNT(*) FROM {db}_aside.log)) FROM {db}.log", "11")
		})
	}
}

func TestCopyDoesNotComeBack(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.GTIDSource(t, servers.MySQL84), harness.GTIDSource(t, servers.MySQL80))
	f.Write("CREATE TABLE log (n INT)")
	f.Meddle("CREATE TABLE log (n INT)")
	back := onward(f, f.Target, f.Database, f.Source, f.Database)
	back.CatchUp()
	f.Write("INSERT INTO log VALUES (1)")
	f.CatchUp()
	back.Refused("replication_loop")
	f.Expect(f.Source, "SELECT COUNT(*) FROM {db}.log", "1")
}

func TestNativeReplicationIntoOurTables(t *testing.T) {
	t.Parallel()
	variants := map[string]servers.Spec{
		"GTIDs": {Version: servers.MySQL84, Flags: servers.GTIDFlags()}, "files": {Version: servers.MySQL84}, "MariaDB": {Version: servers.MariaDB},
	}
	for name, spec := range harness.LeaveToMatrix(t, variants, "files") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source := harness.Private(t, spec)
			replica := harness.ReplicaOf(t, source, slices.Clone(spec.Flags)...)
			f := harness.NewFixture(t, source, replica)
			f.Exec(replica, "SET GLOBAL read_only=OFF")
			f.Write("CREATE TABLE log (n INT)")
			f.Eventually("the replica has the table", func() bool {
				return f.Value(replica, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema='{db}'") == "1"
			})
			beside := onward(f, source, f.Database, replica, f.Database+"_beside") // the replica does not write these
			beside.Start()
			beside.Wait()
			f.Launch(nil, "run", "--start", "latest")
			f.Wait()

			f.Write("INSERT INTO log VALUES (1)")
			harness.Contains(t, f.Blocked("target_drift").Message, "native replica")
			beside.Wait()
			f.Exec(replica, "STOP REPLICA")
			f.Verify(0, "--repair")
			f.Wait()
			f.Expect(replica, "SELECT CONCAT(COUNT(*), (SELECT COUNT(*) FROM {db}_beside.log)) FROM {db}.log", "11")
		})
	}
}

// The target's account lacks the TRIGGER privilege, so it cannot list triggers.
func TestUnseenTrigger(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84, servers.MariaDB).AndInMatrix(servers.MySQL57, servers.MySQL80, servers.MySQL96, servers.MariaDB118) {
		for i, body := range []string{"SET NEW.v=0", "INSERT INTO audit VALUES (1)", "SET NEW.v=0"} {
			t.Run(fmt.Sprint(version, "/", i), func(t *testing.T) {
				t.Parallel()
				f := harness.On(t, version)
				if i == 2 { // A session with a default database, as behind a proxy, is watched in another way.
					f = harness.NewFixture(t, f.Source, harness.Private(t, servers.Spec{Version: version, Flags: []string{"--init-connect=USE information_schema"}}))
				}
				f.Write("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1,1)")
				trigger := "CREATE TRIGGER unseen BEFORE INSERT ON t FOR EACH ROW " + body
				f.Meddle("CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE audit (n INT); " + trigger)
				f.Refused("target_mismatch", "trigger") // in the copy
				f.Meddle("DROP TRIGGER unseen")
				f.CatchUp()
				f.Start()
				f.Wait()
				f.Write("INSERT INTO t VALUES (2,2)")
				f.Wait()

				f.Meddle(trigger)
				f.Write("INSERT INTO t VALUES (3,3)")
				harness.Contains(t, f.Blocked("target_mismatch").Message, "trigger", f.Database+".t")
				f.Expect(f.Target, "SELECT CONCAT(SUM(v), ' ', (SELECT COUNT(*) FROM {db}.audit)) FROM {db}.t", "3 0")
			})
		}
	}
}

func TestStartLatestOverRows(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables + "CREATE TABLE c (id INT PRIMARY KEY); INSERT INTO c VALUES (1); INSERT INTO b VALUES (2,2)")
	f.Meddle(harness.TwoTables)
	f.Env = []string{"REPLICATORD_START=latest"}
	f.Refused("target_drift", f.Database+".b", "started at the end of the binlog", "verify --repair")
	f.Write("UPDATE a SET v=2")
	f.Refused("target_drift")
	f.Expect(f.Target, "SELECT CONCAT(v, (SELECT COUNT(*) FROM {db}.b)) FROM {db}.a", "11")
	if b, c := f.Table("b"), f.Table("c"); b.State != "in_doubt" || b.Doubt.Reason != "start_latest" || !c.ChangesOnly {
		t.Errorf("the table that differs is %+v, and the new one %+v", b, c)
	}
	harness.Contains(t, f.Verb(0, "status").Stdout.String(), "changes only", "in doubt")
	f.Verify(0, "--repair", f.Database+".b")
	f.CatchUp()
	f.EqualTables("a", "b")
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.c", "0")
}

func TestPositionDeletedFromTheState(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	forget := func() {
		f.Exec(f.Target, "DELETE FROM _replicatord.replicatord_pipelines WHERE pipeline='"+f.Database+"'")
	}
	f.Write(harness.TwoTables)
	f.CatchUp()
	forget()
	f.CatchUp() // nothing was missed
	f.NoRecopies()
	f.Write("UPDATE a SET v=2")
	forget()
	f.Refused("target_drift", "position was deleted")
	f.Verb(0, "refresh", "--all")
	f.Equal()
}

package failover

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestReplicaAsSource(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB).AndInMatrix(servers.MySQL84) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: version, Flags: servers.GTIDFlags()}), harness.LoadingTarget(t, version))
			logging := harness.ReplicaOf(t, f.Source, append(servers.GTIDFlags(), "--log-slave-updates=ON")...)
			silent := harness.ReplicaOf(t, f.Source, append(servers.GTIDFlags(), "--log-slave-updates=OFF")...)
			arrives := func(replica *servers.Server, table string) {
				f.Eventually("the replica has "+table, func() bool {
					return f.Value(replica, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema='{db}' AND table_name='"+table+"'") == "1"
				})
			}
			f.Write(harness.TwoTables + "ALTER TABLE b ADD FOREIGN KEY (v) REFERENCES a (id) ON DELETE CASCADE; CREATE TABLE first (x INT)")
			arrives(silent, "first")
			f.SourceURL = silent.URL("repl", f.Database)
			f.Refused("binlog_incomplete", "does not log what it applies")

			arrives(logging, "first")
			f.SourceURL = logging.URL("repl", f.Database)
			f.CatchUp()
			f.Write("ALTER TABLE a ADD w CHAR(3) DEFAULT 'é'; DELETE FROM a; INSERT INTO a (id) VALUES (2); INSERT INTO first VALUES (1); CREATE TABLE last (x INT)")
			arrives(logging, "last")
			f.CatchUp()
			f.Equal()
			f.NoRecopies()
		})
	}
}

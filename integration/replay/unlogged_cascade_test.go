package replay

import (
	"fmt"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

const threeGenerations = `CREATE TABLE grandparent (id INT PRIMARY KEY);
	CREATE TABLE parent (id INT PRIMARY KEY, note TEXT, up INT, FOREIGN KEY (up) REFERENCES grandparent (id) ON DELETE CASCADE);
	CREATE TABLE child (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE other (id INT PRIMARY KEY);
	INSERT INTO grandparent VALUES (1),(2),(3); INSERT INTO other VALUES (1);
	INSERT INTO parent VALUES (1,'',1),(2,'',2),(3,'',3); INSERT INTO child VALUES (1,1),(2,2),(3,3)`

// MySQL 9.6 logs the cascades of its own statements, but not those that it replicates from 8.4.
func TestCascadesThroughNewerReplica(t *testing.T) {
	t.Parallel()
	primary := harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()})
	replica := harness.Private(t, servers.Spec{Version: servers.MySQL96, Flags: append(servers.GTIDFlags(), "--relay-log=relay")})
	host, port, err := primary.Peer(t.Context())
	harness.Must(t, err)
	harness.Must(t, replica.Script(t.Context(), "", fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%d, SOURCE_USER='root'; START REPLICA", host, port)))
	// begin copies the tables. Its result runs a script on the primary, and waits for the replica.
	begin := func(t *testing.T, tables string) (*harness.Fixture, func(string)) {
		t.Helper()
		f := harness.NewFixture(t, primary, harness.LoadingTarget(t, servers.MySQL84))
		f.Source, f.SourceURL = replica, replica.URL("repl", f.Database)
		if tables != "" {
			f.Configure("tables: " + tables)
		}
		write := func(script string) {
			harness.Must(t, primary.Script(t.Context(), f.Database, script))
			f.Expect(replica, "SELECT WAIT_FOR_EXECUTED_GTID_SET('"+f.Value(primary, "SELECT @@gtid_executed")+"', 60)", "0")
		}
		write(threeGenerations)
		f.CatchUp()
		return f, write
	}
	t.Run("all tables", func(t *testing.T) {
		f, write := begin(t, "")
		write("DELETE FROM grandparent WHERE id=1; UPDATE parent SET id=20 WHERE id=2")
		f.Write("UPDATE parent SET id=30 WHERE id=3") // the replica's own, which it logs
		f.CatchUp()
		f.EqualRows()
		f.NoRecopies()
	})
	t.Run("XA across a restart", func(t *testing.T) {
		f, write := begin(t, "")
		write("XA START 'cascade'; DELETE FROM parent WHERE id=1; XA END 'cascade'; XA PREPARE 'cascade'")
		f.CatchUp()
		write("XA COMMIT 'cascade'")
		f.CatchUp()
		f.EqualRows()
		f.NoRecopies()
	})
	t.Run("child alone", func(t *testing.T) {
		f, write := begin(t, "['{db}.child']")
		write("UPDATE parent SET note='no key changes'; DELETE FROM other; UPDATE child SET up=2 WHERE id=3")
		f.Write("DELETE FROM parent WHERE id=3")
		f.CatchUp()
		f.NoRecopies()
		for _, cascade := range []string{"DELETE FROM grandparent WHERE id=1", "UPDATE parent SET id=20 WHERE id=2"} {
			write(cascade)
			f.CatchUp()
			f.EqualTables("child")
		}
	})
	t.Run("history", func(t *testing.T) {
		f, write := begin(t, "['{db}.grandparent', '{db}.parent', {from: '{db}.child', mode: cdc_append}]")
		write("DELETE FROM grandparent WHERE id=1")
		f.CatchUp()
		f.Expect(f.Target, "SELECT GROUP_CONCAT(id) FROM {db}.child WHERE _op='delete'", "1")
	})
}

func TestGrandparentOfDeselectedParent(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(threeGenerations)
	f.CatchUp()
	f.Configure("tables: ['{db}.child']")
	f.Write("DELETE FROM grandparent WHERE id=1")
	f.CatchUp()
	f.EqualTables("child")
}

// Only a row that a cascade of its own statement may have taken can be absent.
func TestDriftInCascadingChild(t *testing.T) {
	t.Parallel()
	for name, statement := range map[string]string{
		"update":                 "UPDATE items SET amount=2",
		"delete":                 "DELETE FROM items WHERE order_id=1",
		"delete after a cascade": "BEGIN; DELETE FROM orders WHERE id=2; DELETE FROM items WHERE order_id=1; COMMIT",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Write(`CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (1),(2);
				CREATE TABLE items (order_id INT, amount INT, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
				INSERT INTO items VALUES (1,1),(2,1)`)
			f.CatchUp()
			f.Meddle("UPDATE items SET amount=99 WHERE order_id=1")
			f.Write(statement)
			f.Refused("target_drift", ".items")
		})
	}
}

func TestChildOfAnUnchosenParent(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables + "ALTER TABLE b ADD FOREIGN KEY (v) REFERENCES a (id) ON DELETE CASCADE")
	f.Flags = []string{"--exclude", "a"}
	f.CatchUp()
	f.Write("INSERT INTO a VALUES (2,2); INSERT INTO b VALUES (2,2); DELETE FROM a WHERE id=1")
	f.CatchUp()
	f.Expect(f.Target, "SELECT GROUP_CONCAT(id) FROM {db}.b", "2")
	f.NoRecopies()
	f.Env = []string{"REPLICATORD_ORPHANS=accept"}
	f.Write("DELETE FROM a")
	f.CatchUp()
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.b", "1")
}

// The target cannot tell that the cascade has taken child 1, so that key is still in use there when another row gets it.
func TestAKeyOfAStaleRowIsTakenInPlace(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [child, toy]")
	f.Write(threeGenerations + "; CREATE TABLE toy (up INT, FOREIGN KEY (up) REFERENCES child (id) ON UPDATE CASCADE); INSERT INTO toy VALUES (2)")
	f.CatchUp()
	f.Write("DELETE FROM grandparent WHERE id=1; UPDATE child SET id=1 WHERE id=2")
	f.CatchUp()
	const rows = "SELECT * FROM {db}.child LEFT JOIN {db}.toy ON toy.up=child.id"
	f.Same(rows, rows)
}

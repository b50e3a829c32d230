package relayed

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

// Exit code 0 of --until is what a promotion rests on.
func TestUntilNamesWhatItCannotConfirm(t *testing.T) {
	t.Parallel()
	t.Run("a binlog filter", func(t *testing.T) {
		t.Parallel()
		f := onMariaDB(t, "--binlog-ignore-db=mysql")
		f.Write(harness.TwoTables)
		r := harness.StartRelay(f)
		useRelays(f, r.Address())
		f.CatchUp()
		f.Write("CREATE TABLE c (id INT PRIMARY KEY); USE mysql; TRUNCATE " + f.Database + ".a; USE " + f.Database + "; INSERT INTO a VALUES (3, 3)")
		end := f.Value(f.Source, "SELECT @@gtid_binlog_pos")
		r.Reach(f.Source)
		kill(f, f.Source)
		harness.Contains(t, f.Verb(1, "run", "--until", end).Stderr.String(), "the target is at "+end, f.Database+".a, ", f.Database+".c (the source has a binlog filter")
	})
	t.Run("a table that may have existed", func(t *testing.T) {
		t.Parallel()
		f := onMariaDB(t)
		f.Write(harness.TwoTables)
		r := harness.StartRelay(f)
		useRelays(f, r.Address())
		f.CatchUp()
		f.Write("ALTER TABLE a ADD w INT; CREATE TABLE c (id INT PRIMARY KEY)")
		exact := f.Value(f.Source, "SELECT @@gtid_binlog_pos")
		f.Write("CREATE TABLE IF NOT EXISTS old (id INT PRIMARY KEY); INSERT INTO old VALUES (2)")
		end := f.Value(f.Source, "SELECT @@gtid_binlog_pos")
		r.Reach(f.Source)
		kill(f, f.Source)
		harness.Contains(t, f.Verb(0, "run", "--until", exact).Stderr.String(), "the resulting definitions", f.Database+".a, "+f.Database+".c")
		harness.Contains(t, f.Verb(1, "run", "--until", end).Stderr.String(), "the target is at "+end, f.Database+".old (", "may have existed before")
		revive(f, f.Source)
		f.CatchUp()
		f.Equal()
	})
}

func TestHistoriesKeepTheChangesOfAnOutage(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Configure(`tables: [{from: "*", mode: cdc_append}]`)
	f.Write(harness.TwoTables + "CREATE TABLE timed (id INT PRIMARY KEY, seen DATETIME)")
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.CatchUp()
	f.Write(`CREATE TABLE IF NOT EXISTS n (id INT PRIMARY KEY); INSERT INTO n VALUES (1); UPDATE n SET id=2; DELETE FROM n; INSERT INTO n VALUES (7);
		CREATE TABLE _a_new LIKE a; ALTER TABLE _a_new ADD y INT FIRST; INSERT INTO _a_new SELECT 0, a.* FROM a;
		RENAME TABLE a TO _a_old, _a_new TO a; DROP TABLE _a_old; UPDATE a SET v=30, y=1; UPDATE a SET v=40, y=2;
		RENAME TABLE b TO moved; UPDATE moved SET v=50; DELETE FROM moved;
		ALTER TABLE timed ADD t TIMESTAMP NULL, MODIFY seen TIMESTAMP NULL; INSERT INTO timed (id) VALUES (1); DELETE FROM timed;
		CREATE TABLE _n_new (id INT PRIMARY KEY, p INT, q INT); RENAME TABLE n TO _n_old, _n_new TO n; INSERT INTO n VALUES (8, 1, 2);
		ALTER TABLE n MODIFY q INT AFTER id`)
	r.Reach(f.Source)
	kill(f, f.Source)

	f.Await(f.Start(), "keeping all changes in the history of "+f.Database+".a")
	const changes = " WHERE _op IN ('insert', 'update', 'delete')"
	f.Expect(f.Target, "SELECT GROUP_CONCAT(_op, id ORDER BY _seq) FROM {db}.n", "insert1,update2,delete2,insert7")
	revive(f, f.Source)
	awaitRow(f, f.Target, "SELECT COUNT(*) FROM {db}.n WHERE id=8")
	f.Wait()
	f.Expect(f.Target, "SELECT GROUP_CONCAT(_op, v, '/', y ORDER BY _seq) FROM {db}.a"+changes, "update30/1,update40/2")
	f.Expect(f.Target, "SELECT CONCAT(_op, v) FROM {db}.a ORDER BY _seq DESC LIMIT 1", "copy40")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(_op, v ORDER BY _seq) FROM {db}.moved"+changes, "update50,delete50")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(_op ORDER BY _seq) FROM {db}.timed"+changes, "insert,delete")
	// The present definition has its columns in other places than the INSERT after the swap did.
	f.Expect(f.Target, "SELECT GROUP_CONCAT(DISTINCT _op, p, q) FROM {db}.n WHERE id=8", "copy12")
}

func TestMessagesWithoutTheSource(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Write(harness.TwoTables)
	r := harness.StartRelay(f)
	f.CatchUp()
	kill(f, f.Source)
	f.Env = append(f.Env, "REPLICATORD_RELAY=mysql://repl:wrong@"+r.Address())
	harness.Contains(t, f.Verb(1, "verify").Stderr.String(), "connection_failed", "run the command again")
	f.Start()
	f.Eventually("the pipeline retries", func() bool { return f.Status().State == "retrying" })
	harness.Contains(t, f.Verb(0, "status").Stdout.String(), "connection refused", "relay repl@"+r.Address(), "--accounts")
}

package verify

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestSyncKeepsTheColumnsThatOnlyTheTargetHas(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v DATETIME(3), w INT); INSERT INTO t VALUES (1,'2020-01-01 00:00:00.123',4)")
	f.Exec(f.Target, "CREATE DATABASE "+f.Database)
	f.Meddle("CREATE TABLE t (id INT PRIMARY KEY, v TEXT, note INT); INSERT INTO t VALUES (1,NULL,9),(2,NULL,8)")
	f.Configure("on_existing: sync")
	f.Refused("target_mismatch", "only the target has: note", "alter it to match")
	f.Meddle("ALTER TABLE t MODIFY v DATETIME(3)")
	f.CatchUp()
	f.Same("SELECT id, v, w, 9 FROM {db}.t", "SELECT id, v, w, note FROM {db}.t")
}

func TestRepairKeepsOwnColumnsWhereRowsAreHardToRewrite(t *testing.T) {
	t.Parallel()
	for name, repair := range map[string]func(f *harness.Fixture){
		"refresh": func(f *harness.Fixture) { f.Verb(0, "refresh", "--in-place", f.Database+".*") },
		"verify":  func(f *harness.Fixture) { f.Verb(0, "verify", "--repair") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Write("CREATE TABLE swapped (id INT PRIMARY KEY, u INT, UNIQUE (u)); INSERT INTO swapped VALUES (1,1),(2,2);" +
				"CREATE TABLE declared (id INT NOT NULL, v INT); INSERT INTO declared VALUES (1,1),(2,2);" +
				"CREATE TABLE bare (v INT); INSERT INTO bare VALUES (1),(1)")
			f.Exec(f.Target, "CREATE DATABASE "+f.Database)
			f.Meddle("CREATE TABLE swapped (id INT PRIMARY KEY, u INT, note INT, UNIQUE (u));" +
				"CREATE TABLE declared (id INT PRIMARY KEY, v INT, note INT); CREATE TABLE bare (v INT, note INT)")
			f.Configure("tables: [swapped, bare, {from: declared, key: [id]}]")
			f.CatchUp()
			f.Meddle("UPDATE swapped SET u=NULL, note=id*7; UPDATE swapped SET u=3-id; UPDATE declared SET v=0, note=id*7;" +
				"UPDATE bare SET note=7; DELETE FROM bare LIMIT 1")
			repair(f)
			f.Same("SELECT id, u, id*7 FROM {db}.swapped ORDER BY id", "SELECT id, u, note FROM {db}.swapped ORDER BY id")
			f.Same("SELECT id, v, id*7 FROM {db}.declared ORDER BY id", "SELECT id, v, note FROM {db}.declared ORDER BY id")
			f.Expect(f.Target, "SELECT CONCAT(COUNT(*), ' ', MAX(note)) FROM {db}.bare", "2 7")
		})
	}
}

func TestSkipLeavesOwnColumnsOfATableWithoutAKey(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE bare (v INT); INSERT INTO bare VALUES (1),(2)")
	f.Exec(f.Target, "CREATE DATABASE "+f.Database)
	f.Meddle("CREATE TABLE bare (v INT, note INT)")
	f.CatchUp()
	f.Meddle("UPDATE bare SET note=7; DELETE FROM bare WHERE v=2")
	f.Write("BEGIN; INSERT INTO bare VALUES (1); DELETE FROM bare WHERE v=2; COMMIT")
	f.Refused("target_drift")
	f.Verb(0, "skip", "--yes")
	f.Refused("refresh_needed", ".bare (dirty)")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(v, note) FROM {db}.bare", "17")
	f.Verify(0, "--repair")
	f.Expect(f.Target, "SELECT CONCAT(COUNT(*), ' ', MAX(note)) FROM {db}.bare", "2 7")
}

// No copy can serve this table, since it would delete the rows of others.
func TestRepairKeepsOwnColumnsOfASharedTableWithoutAKey(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE bare (v INT); INSERT INTO bare VALUES (1),(1),(2)")
	f.Exec(f.Target, "CREATE DATABASE "+f.Database)
	f.Meddle("CREATE TABLE bare (v INT, note INT); INSERT INTO bare VALUES (1,7),(3,8)")
	f.Configure("on_existing: upsert\nstart: latest")
	f.Refused("target_drift")
	f.Verify(3, "--repair")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(v, ':', IFNULL(note, '-') ORDER BY v) FROM {db}.bare", "1:7,2:-,3:8")
}

// The source does not enforce a key that the configuration declares.
func TestRepairStopsAtADuplicateOfADeclaredKey(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE t (id INT NOT NULL, v INT); INSERT INTO t VALUES (1,1),(2,2)")
	f.Configure("tables: [{from: t, key: [id]}]")
	f.CatchUp()
	f.Meddle("UPDATE t SET v=0")
	f.Verb(0, "refresh", "--in-place", f.Database+".t")
	repairedOnce(f, "t", 4)
	f.Write("INSERT INTO t VALUES (1,5)")
	harness.Contains(t, f.Verb(1, "refresh", "--all", "--in-place").Stderr.String(), "the same declared key", "remove them")
	f.Write("DELETE FROM t WHERE v=5")
	f.Verb(0, "refresh", f.Database+".t")
	f.Same("SELECT id, v FROM {db}.t ORDER BY id", "SELECT id, v FROM {db}.t ORDER BY id")
}

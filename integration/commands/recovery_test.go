package commands

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestResetCopiesWhateverTheStart(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE log (n INT)")
	f.Configure("start: '" + f.Value(f.Source, "SELECT @@gtid_executed") + "'")
	f.Write("INSERT INTO log VALUES (1),(2)")
	f.CatchUp()
	f.Meddle("UPDATE _replicatord.replicatord_pipelines SET position='damaged' WHERE pipeline=DATABASE()")
	harness.Contains(t, f.Verb(0, "reset", "--yes").Stdout.String(), "damaged")
	f.CatchUp()
	f.Equal()
}

func TestRowsOfOthersSurvive(t *testing.T) {
	t.Parallel()
	const table = "CREATE TABLE a (id INT PRIMARY KEY, v INT) PARTITION BY HASH (id) PARTITIONS 2;"
	for config, write := range map[string]string{"": "ALTER TABLE a TRUNCATE PARTITION ALL", "start: latest": "TRUNCATE a"} {
		t.Run(write, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Configure("on_existing: upsert\n" + config)
			f.Write(table)
			f.Meddle(table + "INSERT INTO a VALUES (9,9)")
			f.CatchUp()
			f.Write(write)
			f.CatchUp()
			f.Expect(f.Target, "SELECT v FROM {db}.a_inactive_1", "9")
		})
	}
}

func TestDirtyRowsDoNotPassForExact(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(`CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE p LIKE a; ALTER TABLE p PARTITION BY HASH (id) PARTITIONS 1; INSERT INTO p VALUES (1,1),(2,2);
		CREATE TABLE parent (id INT PRIMARY KEY); CREATE TABLE follows (id INT, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
		CREATE TABLE restricts (id INT, FOREIGN KEY (id) REFERENCES parent (id)); INSERT INTO parent VALUES (1); INSERT INTO restricts VALUES (1)`)
	f.CatchUp()
	f.Meddle("DELETE FROM p WHERE id=2")
	f.Write("BEGIN; DELETE FROM p WHERE id=2; INSERT INTO p VALUES (3,3); DELETE FROM restricts; COMMIT")
	f.Refused("target_drift")
	f.Verb(0, "skip", "--yes")
	f.Write("ALTER TABLE p EXCHANGE PARTITION p0 WITH TABLE a; DELETE FROM parent")
	f.CatchUp()
	f.Equal()
}

func TestCascadeFromAParentThatWasNeverCopied(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("start: latest")
	f.Write(`CREATE TABLE p (id INT PRIMARY KEY, w INT NOT NULL, j JSON NOT NULL); INSERT INTO p VALUES (1,1,'1'),(2,2,'2');
		CREATE TABLE a (id INT PRIMARY KEY, v INT, FOREIGN KEY (v) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE)`)
	f.CatchUp()
	f.Write("INSERT INTO a VALUES (1,1),(2,2); DELETE FROM p WHERE id=1; UPDATE p SET id=5 WHERE id=2")
	f.CatchUp()
	f.Equal()
}

func TestQuarantineOfNewNames(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("on_table_error: quarantine\ntables: ['*', {from: orphan, exclude_columns: [id], optional: true}]")
	f.Write(harness.TwoTables + "CREATE TABLE p (id INT PRIMARY KEY)")
	f.CatchUp()
	f.Meddle("CREATE TABLE taken (x INT) SELECT 1 x")
	f.Write("CREATE TABLE orphan (id INT, n INT, FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE); RENAME TABLE b TO taken; UPDATE a SET v=2")
	f.Refused("refresh_needed", ".orphan (quarantined by parent_not_chosen", ".taken (quarantined by target_not_empty")
	f.EqualTables("a")

	// A first copy that cannot end must not keep a delay suspended.
	f.Verb(1, "refresh", "--all")
	f.Meddle("DROP TABLE taken")
	f.Await(f.Launch(nil, "run", "--delay", "1h"), "resuming")
	f.Write("DELETE FROM a")
	f.Verb(1, "wait", "--timeout", "1s")
	f.Expect(f.Target, harness.RowsOfA, "12")
}

func TestVerbsLeadOnlyWithThePipelinesSettings(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	run := []string{"--exclude", f.Database + ".b"}
	f.Verb(0, "run", append(run, "--until", "caught-up")...)
	for _, verb := range []string{"refresh", "verify"} {
		harness.Contains(t, f.Verb(2, verb, "a").Stderr.String(), `runs with exclude "`+f.Database+`.b"`)
	}
	f.Meddle("DELETE FROM a")
	f.Write("DELETE FROM a")
	f.Launch(nil, "run", run...)
	cause := f.Blocked("target_drift")

	// Nor may a standby's own trouble hide what `skip` needs to know.
	denied(f)
	if now := f.Status().Error; *now != cause {
		t.Fatalf("the error has become %+v", now)
	}
	f.Verb(0, "refresh", "a")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(table_name) FROM information_schema.tables WHERE table_schema='{db}'", "a")
}

func TestUntilThatCannotHold(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.Configure("exclude: ['{db}.b']")
	f.CatchUp()
	f.Write("UPDATE a SET v=2")
	until := f.Value(f.Source, "SELECT @@gtid_executed")
	f.Write("UPDATE a SET v=3")
	harness.Contains(t, f.Verb(1, "run", "--until", "mysql-bin.000009:4").Stderr.String(), "until_refused", "named like binlog.")

	stuck := denied(f)
	harness.Contains(t, f.Verb(1, "run", "--until", until).Stderr.String(), "until_refused", "is running too")
	f.Stop(stuck)

	f.Configure("")
	f.Verb(0, "disclose", "--yes", "b")
	harness.Contains(t, f.Verb(1, "run", "--until", until).Stderr.String(), "until_refused", ".b is not copied yet")
	f.Expect(f.Target, harness.RowsOfA, "12")
}

func TestBinlogResetToALaterFile(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()}), harness.LoadingTarget(t, servers.MySQL84))
	f.Write("CREATE TABLE log (n INT)")
	f.CatchUp()
	f.Write("RESET BINARY LOGS AND GTIDS TO 100;" + strings.Repeat("INSERT INTO log VALUES (1);", 20))
	f.Refused("source_changed")
}

func TestOutageOfTheOnlyHostWithThePosition(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.StockSource(t), harness.LoadingTarget(t, servers.MySQL84))
	f.Write(harness.TwoTables)
	f.CatchUp()
	link := f.Network().Source
	link.Close()
	f.SourceURL = servers.URLThrough(harness.GTIDSource(t, servers.MySQL84).Address()+","+link.Address, "repl", f.Database)
	f.Await(f.Start(), "connection_failed")
}

// denied starts an instance that has the wrong password for the source.
func denied(f *harness.Fixture) *daemon.Process {
	defer func(url string) { f.SourceURL = url }(f.SourceURL)
	f.SourceURL = strings.Replace(f.SourceURL, "@", "x@", 1)
	p := f.Start()
	f.Await(p, "access_denied")
	return p
}

func TestRefreshOutwaitsAnOutage(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Lease("1s")
	f.Write(harness.TwoTables)
	f.CatchUp()
	n := f.Network()
	n.Source.Hold(proxy.Both)
	p := f.Behind(n, func() *daemon.Process { return f.Launch(nil, "refresh", "a") })
	f.Await(p, "retrying")
	n.Source.Hold(0)
	f.Exits(p, 0)
}

package relayed

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// outage is what the source does while the target is stopped.
const outage = `INSERT INTO a VALUES (2, 2), (3, 3); UPDATE b SET v=2;
	ALTER TABLE a ADD note VARCHAR(9) CHARACTER SET latin1 COMMENT 'größe' FIRST, ADD KEY (v); UPDATE a SET note='é';
	CREATE TABLE IF NOT EXISTS child (id INT PRIMARY KEY, a INT, made TIMESTAMP NULL DEFAULT CURRENT_TIMESTAMP, word VARCHAR(9) COLLATE utf8mb4_bin,
		FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
	INSERT INTO child (id, a) VALUES (1, 2), (2, 3); DELETE FROM a WHERE id=3;
	FLUSH BINARY LOGS;
	CREATE TABLE twin LIKE b; INSERT INTO twin VALUES (5, 5); RENAME TABLE twin TO renamed; TRUNCATE emptied; DROP TABLE dropped;
	CREATE DATABASE IF NOT EXISTS {db}_more CHARACTER SET latin1; CREATE TABLE {db}_more.t (id INT PRIMARY KEY, word CHAR(3)); INSERT INTO {db}_more.t VALUES (1, 'ü');
	SET NAMES latin1; ALTER TABLE renamed ADD w INT COMMENT 'gr` + "\xfc" + `n'; SET NAMES utf8mb4;
	SET time_zone='SYSTEM'; ALTER TABLE renamed ADD seen TIMESTAMP NULL DEFAULT '2030-01-01 00:00:00';
	XA START 'x'; INSERT INTO renamed (id) VALUES (6); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'`

// The target is stopped. The source writes, purges its binlog and dies. A pipeline and a native replica then reach its last commit.
func TestOutlivesTheSource(t *testing.T) {
	t.Parallel()
	kinds := map[string]servers.Spec{
		"MariaDB": harness.CrashSafe(servers.MariaDB), "GTIDs": harness.CrashSafe(servers.MySQL84), "files": harness.CrashSafe(servers.MySQL84, "--gtid-mode=OFF"),
		"5.7": harness.CrashSafe(servers.MySQL57), "9.6": harness.CrashSafe(servers.MySQL96), "11.8": harness.CrashSafe(servers.MariaDB118),
	}
	for name, spec := range harness.LeaveToMatrix(t, kinds, "files", "5.7", "9.6", "11.8") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.Private(t, spec), harness.Private(t, spec))
			f.Flags = []string{"--tables", f.Database + "*.*"}
			f.Write(harness.TwoTables + "CREATE TABLE emptied (n INT); INSERT INTO emptied VALUES (1); CREATE TABLE dropped (n INT)")
			r := harness.StartRelay(f)
			useRelays(f, r.Address())
			first := f.Start()
			f.Wait()
			awaitReading(f, "relay", r.Address())

			kill(f, f.Target)
			f.Write(strings.ReplaceAll(outage, "{db}", f.Database))
			if spec.Version != servers.MySQL57 { // It refuses this with GTIDs.
				f.Write("CREATE TABLE filled (PRIMARY KEY (id)) SELECT * FROM b")
			}
			f.Write("INSERT INTO b VALUES (99, 99)")
			purgeBehind(f, r)
			want := contents(f, f.Source)
			kill(f, f.Source)
			f.Stop(first)
			r.Kill()
			r.Launch()

			revive(f, f.Target)
			f.Start()
			spec.OnLoopback = true
			replica, file := harness.Private(t, spec), ""
			if name == "files" {
				file = "binlog.000001"
			}
			r.Follow(replica, file, 4)
			for _, s := range []*servers.Server{f.Target, replica} {
				awaitRow(f, s, "SELECT COUNT(*) FROM {db}.b WHERE id=99")
				expectContents(f, s, want)
			}
			claimsNoFreshness(f, r)

			revive(f, f.Source)
			f.Write("INSERT INTO b VALUES (100, 100)")
			f.Wait()
			expectContents(f, f.Target, contents(f, f.Source))
			for _, table := range f.Status().Tables {
				if table.State != "live" || table.Recopies+table.Repairs+table.RowsRepaired > 0 {
					t.Errorf("once the source is back, there is %+v", table)
				}
			}
		})
	}
}

// claimsNoFreshness is for a pipeline that has replayed all that a relay has of a dead source.
func claimsNoFreshness(f *harness.Fixture, r *harness.Relay) {
	f.Helper()
	before := awaitReading(f, "relay", r.Address())
	harness.Contains(f.T, before.Reading.WithoutSource, "the source does not answer")
	f.Eventually("the lag grows", func() bool {
		now := f.Status()
		if now.ReplayLagSeconds == 0 || now.State != "following" {
			f.Fatalf("the status is %+v", now)
		}
		return now.ReplayLagSeconds > before.ReplayLagSeconds+0.5
	})
	harness.Contains(f.T, f.Verb(0, "status").Stdout.String(), "the relay repl@"+r.Address(), "the source does not answer")
	f.Verb(1, "wait", "--timeout", "300ms")
}

// A person promotes the target of a source that has died.
func TestStopsAtTheRelaysEnd(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Configure(`{tables: ["*", {from: users, exclude_columns: [secret]}], exclude: [vault]}`)
	f.Write(`CREATE SEQUENCE ids CACHE 10; CREATE TABLE orders (id INT PRIMARY KEY DEFAULT NEXTVAL(ids), n INT); INSERT INTO orders (n) VALUES (0);
		CREATE TABLE users (id INT PRIMARY KEY, secret TEXT, name TEXT); CREATE TABLE vault (id INT PRIMARY KEY, code TEXT, pin TEXT)`)
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.CatchUp()
	f.Write(`INSERT INTO orders (n) SELECT seq FROM seq_1_to_95; INSERT INTO vault VALUES (1, 'classified', 'classified');
		ALTER TABLE users RENAME COLUMN secret TO harmless; INSERT INTO users VALUES (1, 'classified', 'Ada');
		ALTER TABLE users MODIFY harmless TEXT AFTER name; INSERT INTO users VALUES (2, 'Bo', 'classified')`)
	middle := f.Value(f.Source, "SELECT @@gtid_binlog_pos")
	f.Write("INSERT INTO orders (n) VALUES (-1)")
	file, offset, err := harness.EndOfBinlog(f, f.Source.Root)
	harness.Must(t, err)
	f.Write("INSERT INTO orders (n) VALUES (-2)")
	end := f.Value(f.Source, "SELECT @@gtid_binlog_pos")
	f.Write("RENAME TABLE vault TO opened; INSERT INTO opened VALUES (2, 'classified', 'classified'); INSERT INTO orders (n) VALUES (-3)")
	last := f.Value(f.Source, "SELECT @@gtid_binlog_pos")
	r.Reach(f.Source)
	kill(f, f.Source)

	for i, point := range []string{middle, fmt.Sprintf("%s:%d", file, offset), end} {
		f.Verb(0, "run", "--until", point)
		f.Expect(f.Target, "SELECT MIN(n) FROM {db}.orders", fmt.Sprint(-i))
	}
	f.Expect(f.Target, "SELECT GROUP_CONCAT(name ORDER BY id) FROM {db}.users", "Ada,Bo")
	f.Expect(f.Target, "SELECT NEXTVAL({db}.ids) > MAX(id) FROM {db}.orders", "1")

	// The new table cannot be looked into, so this run must not say that all is there.
	harness.Contains(t, f.Verb(1, "run", "--until", last).Stderr.String(), "opened is not copied yet")
	f.Expect(f.Target, "SELECT MIN(n) FROM {db}.orders", "-3")
	if values := f.ValuesIn(f.Database) + f.ValuesIn("_replicatord"); strings.Contains(values, "classified") {
		t.Errorf("the target has %s", values)
	}
}

func TestWorkWaitsForTheSource(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Write(harness.TwoTables)
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.CatchUp()
	f.Write("ALTER TABLE a ADD u CHAR(36) DEFAULT (UUID()); INSERT INTO a (id) VALUES (2); INSERT INTO b VALUES (2, 2)")
	r.Reach(f.Source)
	kill(f, f.Source)

	p := f.Launch(nil, "run", "--until", "caught-up")
	awaitRow(f, f.Target, "SELECT COUNT(*) FROM {db}.b WHERE id=2")
	if a := f.Table("a"); a.State == "live" || harness.Exited(p) {
		t.Fatalf("without the source, a is %s, and the run has ended: %t", a.State, harness.Exited(p))
	}
	revive(f, f.Source)
	f.Exits(p, 0)
	f.Equal()
}

func TestLeaderWithoutTheSourceHandsOver(t *testing.T) {
	t.Parallel()
	f := harness.On(t, servers.MariaDB)
	f.Write(harness.TwoTables)
	useRelays(f, harness.StartRelay(f, "--start", "latest").Address())
	f.CatchUp()
	n := f.Network()
	n.Source.Close()
	cutOff := f.Behind(n, f.Start)
	f.Write("ALTER TABLE a ADD u CHAR(36) DEFAULT (UUID()); INSERT INTO b VALUES (2, 2)")
	awaitRow(f, f.Target, "SELECT COUNT(*) FROM {db}.b WHERE id=2")
	// The relay keeps up, but with a server that this instance cannot tell from a replica which has stopped.
	f.Eventually("the lag grows", func() bool { return f.Status().ReplayLagSeconds > 1 })
	other := f.Start()
	f.Wait()
	f.Equal()
	if leader := f.Status().Leader; !other.Is(leader) {
		t.Errorf("%s leads", leader)
	}
	f.Stop(cutOff)
}

// The new primary has none of the binlog that the pipeline lacks.
func TestFailoverWhileThePipelineIsDown(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB).AndInMatrix(servers.MySQL84) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			old := harness.Private(t, harness.CrashSafe(version))
			next := harness.ReplicaOf(t, old, append(servers.GTIDFlags(), "--log-slave-updates=ON")...)
			f := harness.NewFixture(t, old, harness.LoadingTarget(t, version))
			hosts := old.Address() + "," + next.Address()
			f.SourceURL = servers.URLThrough(hosts, "repl", f.Database)
			f.Write(harness.TwoTables)
			r := harness.NewRelay(f)
			r.SourceURL = f.SourceURL
			useRelays(f, r.Start().Address())
			f.CatchUp()

			f.Write("ALTER TABLE a ADD w INT; INSERT INTO a VALUES (2, 2, 2); CREATE DATABASE elsewhere")
			r.Reach(old)
			awaitRow(f, next, "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name='elsewhere'")
			f.Source = next
			f.Write("FLUSH LOCAL BINARY LOGS")
			f.PurgeBinlog()
			kill(f, old)
			f.Write(harness.ReplicaSQL(version, "STOP SLAVE; RESET SLAVE ALL") + "; SET GLOBAL read_only=OFF; INSERT INTO a VALUES (3, 3, 3)")
			purgeBehind(f, r)
			f.Write("INSERT INTO a VALUES (4, 4, 4)")

			if found := f.Check(); len(found.Errors) > 0 {
				t.Errorf("check finds %+v", found.Errors)
			}
			harness.Contains(t, f.CatchUp().Stderr.String(), "reading a relay alone")
			f.Equal()
			f.NoRecopies()
		})
	}
}

// A restart empties a MEMORY table without an event. The pipeline must notice it in files that only the relay has, and in a
// stream that the restart does not break.
func TestRestartsOfTheSourceAreNoticed(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Write(harness.TwoTables + "CREATE TABLE cache (id INT PRIMARY KEY) ENGINE=MEMORY; INSERT INTO cache VALUES (1)")
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.CatchUp()
	restart := func(script string) {
		kill(f, f.Source)
		revive(f, f.Source)
		f.Write(script)
	}
	restart("INSERT INTO a VALUES (2, 2)")
	purgeBehind(f, r)
	harness.Contains(t, f.CatchUp().Stderr.String(), "empties a MEMORY table")

	n := f.Network()
	n.Source.Close() // Only the relay reaches the source.
	f.Behind(n, f.Start)
	awaitReading(f, "relay", r.Address())
	restart("INSERT INTO a VALUES (3, 3)")
	awaitRow(f, f.Target, "SELECT COUNT(*) FROM {db}.a WHERE id=3")
	if cache := f.Table("cache"); cache.Doubt == nil || !slices.Contains([]string{"source_restart", "source_crash"}, cache.Doubt.Reason) {
		t.Errorf("past the restart, there is %+v", cache)
	}
}

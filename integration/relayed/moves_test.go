package relayed

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

// One session lives through them all.
func TestMovesBetweenRelaysAndTheSource(t *testing.T) {
	t.Parallel()
	kinds := map[string]servers.Spec{
		"MariaDB": harness.CrashSafe(servers.MariaDB), "GTIDs": harness.CrashSafe(servers.MySQL84), "files": harness.CrashSafe(servers.MySQL84, "--gtid-mode=OFF"),
	}
	for name, spec := range harness.LeaveToMatrix(t, kinds, "GTIDs", "files") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.Private(t, spec), harness.LoadingTarget(t, spec.Version))
			l := harness.NewLedger(f)
			first, second := harness.StartRelay(f), harness.NewRelay(f)
			intake := harness.NewProxy(t, "127.0.0.1:0", f.Source.Address())
			second.SourceURL = servers.URLThrough(intake.Address, "repl", "")
			toSecond := harness.NewProxy(t, "127.0.0.1:0", second.Start().Address())
			useRelays(f, first.Address(), toSecond.Address)
			p := f.Start()
			f.Wait()
			l.Work(1)
			goesOnFrom := func(from, address string) {
				t.Helper()
				awaitReading(f, from, address)
				l.GoesOn()
			}
			goesOnFrom("relay", first.Address())

			first.Kill()
			goesOnFrom("relay", toSecond.Address)

			intake.Hold(proxy.Both) // It answers, and falls behind.
			goesOnFrom("source", f.Source.Address())
			intake.Hold(0)
			goesOnFrom("relay", toSecond.Address)

			first.Start()
			toSecond.Hold(proxy.Both)
			goesOnFrom("relay", first.Address())

			l.Balances()
			f.NoRecopies()
			if log := p.Stderr.String(); strings.Count(log, `"leading"`) != 1 {
				t.Error("a move has ended the session")
			}
			f.Stop(p)
		})
	}
}

func TestOnlyTheRelayHasThePosition(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t, "--binlog-expire-logs-seconds=3600")
	f.Write(harness.TwoTables)
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.CatchUp()
	var reader, file, offset, held, ignored string
	harness.Must(t, r.DB.QueryRowContext(t.Context(), "SHOW RELAY READERS").Scan(&reader, &file, &offset, &held, &ignored, &ignored))
	if want := f.Database + "@" + f.Target.Address() + "/_replicatord"; reader != want || held != "Yes" {
		t.Errorf("the relay knows %s, held: %s; want %s", reader, held, want)
	}
	f.Write("INSERT INTO a VALUES (2, 2); ALTER TABLE b ADD w INT")
	purgeBehind(f, r)
	if found := f.Check(); len(found.Errors) > 0 || harness.Find(found.Advice, "retention_short", "") != nil {
		t.Errorf("check finds %+v", found)
	}

	// While the relay is down, nobody must be told that a refresh is the only way.
	r.Kill()
	if harness.Find(f.Check().Errors, "connection_failed", "relay repl@"+r.Address()) == nil {
		t.Error("check has not missed the relay")
	}
	site := f.Listen()
	f.Eventually("the pipeline waits for the relay", func() bool {
		s := f.Status()
		return s.State == "retrying" && strings.Contains(s.Error.Message, "a relay that may have it cannot be read")
	})

	// The relay cannot reach the source, so the pipeline must move there at the relay's end.
	f.Write("INSERT INTO a VALUES (3, 3)")
	link := harness.NewProxy(t, "127.0.0.1:0", f.Source.Address())
	link.Hold(proxy.Both)
	r.SourceURL = servers.URLThrough(link.Address, "repl", "")
	r.Launch()
	f.Wait()
	awaitReading(f, "source", f.Source.Address())
	f.Equal()
	f.NoRecopies()

	link.Hold(0)
	f.Eventually("the headroom counts the relay", func() bool {
		s := f.Status()
		_, ofSource, err := harness.EndOfBinlog(f, f.Source.Root)
		return err == nil && s.Headroom != nil && uint64(*s.Headroom) > ofSource && site.Metric("binlog_headroom_seconds") > 6*24*3600
	})
}

func TestStartsInFilesThatOnlyTheRelayHas(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	const table = "CREATE TABLE a (id INT PRIMARY KEY)"
	f.Write(table)
	f.Meddle(table)
	start := f.Value(f.Source, "SELECT @@gtid_binlog_pos")
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.Write("INSERT INTO a VALUES (1); ALTER TABLE a ADD v INT; INSERT INTO a VALUES (2, 2)")
	purgeBehind(f, r)
	f.Verb(0, "run", "--start", start, "--until", "caught-up")
	f.Equal()
}

// The relay learns of each change of gtid_mode later than the pipeline may.
func TestGTIDModeChangesUnderARelay(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, harness.CrashSafe(servers.MySQL84, "--gtid-mode=OFF")), harness.LoadingTarget(t, servers.MySQL84))
	f.Lease("1s")
	f.Write("CREATE TABLE log (mode TEXT)")
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.Start()
	f.Wait()
	for _, modes := range harness.Always("OFF_PERMISSIVE ON_PERMISSIVE ON").AndInMatrix("ON_PERMISSIVE OFF_PERMISSIVE OFF") {
		for mode := range strings.FieldsSeq(modes) {
			f.Write("SET GLOBAL gtid_mode=" + mode + "; INSERT INTO log VALUES ('" + mode + "')")
			r.Reach(f.Source)
			f.Wait()
		}
		f.Eventually("the position is of the new kind", func() bool {
			f.Write("INSERT INTO log VALUES ('')")
			return strings.HasPrefix(f.Status().Position, "binlog.") == strings.HasSuffix(modes, "OFF")
		})
		awaitReading(f, "relay", r.Address())
	}
	f.Wait()
	f.Equal()
	f.NoRecopies()
}

// MariaDB 11.8 leaves generated columns out of the binlog, and only the source has their values.
func TestGeneratedColumnsComeFromTheSource(t *testing.T) {
	t.Parallel()
	f := harness.On(t, servers.MariaDB118)
	f.Configure(`tables: [{from: t, mode: cdc_append}]`)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, n INT, twice INT AS (2*n) STORED)")
	r := harness.StartRelay(f, "--start", "latest")
	useRelays(f, r.Address())
	f.CatchUp()
	f.Write("INSERT INTO t (id, n) VALUES (1, 1); UPDATE t SET n=2; DELETE FROM t")
	r.Reach(f.Source)
	harness.Contains(t, f.CatchUp().Stderr.String(), `"from":"relay"`)
	f.Expect(f.Target, "SELECT SUM(twice <=> 2*n)=COUNT(*) AND COUNT(*)=3 FROM {db}.t", "1")
}

func TestWrongRelaysAreRefused(t *testing.T) {
	t.Parallel()
	f, stranger := onMariaDB(t, "--server-id=1"), onMariaDB(t, "--server-id=1")
	f.Write(harness.TwoTables)
	stranger.Exec(stranger.Source, "CREATE DATABASE "+f.Database)
	harness.Must(t, stranger.Source.Script(t.Context(), f.Database, harness.TwoTables+strings.Repeat("UPDATE a SET v=v+100;", 9)))
	other := harness.NewFixture(t, harness.GTIDSource(t, servers.MariaDB), f.Target)
	sameID, otherID := harness.StartRelay(stranger), harness.StartRelay(other, "--start", "latest")
	f.CatchUp()

	for address, text := range map[string]string{sameID.Address(): "another source", otherID.Address(): "another source", f.Source.Address(): "no relay"} {
		useRelays(f, address)
		harness.Contains(t, f.Verb(2, "run", "--until", "caught-up").Stderr.String(), "config_invalid", "relay repl@"+address, text)
		if found := f.Check(); harness.Find(found.Errors, "config_invalid", text) == nil {
			t.Errorf("check finds %+v", found)
		}
	}

	// Without the source, only the position tells the two apart.
	useRelays(f, sameID.Address())
	kill(f, f.Source)
	p := f.Start()
	f.Await(p, "retrying")
	revive(f, f.Source)
	f.Blocked("config_invalid")
	f.Stop(p)
	f.Equal()

	f.SourceURL = sameID.URL()
	f.Env = nil
	harness.Contains(t, f.Verb(2, "run", "--until", "caught-up").Stderr.String(), "is a relay", "--relay")
}

// The relay's files have the names and the GTIDs of the source's new ones.
func TestResetSourceIsNotReadFromItsOldFiles(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Write(harness.TwoTables + strings.Repeat("UPDATE a SET v=v+1;", 20))
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.CatchUp()
	f.Write("UPDATE a SET v=-1")
	r.Reach(f.Source)
	r.Kill()
	f.Write("RESET MASTER; UPDATE a SET v=1000")
	f.Await(r.Launch().Process, "source_changed")

	f.Refused("source_changed")
	f.Verb(0, "refresh", "--all", "--in-place")
	f.Write("UPDATE b SET v=7")
	f.CatchUp()
	f.Equal()
	if found := f.Check(); harness.Find(found.Advice, "source_changed", "relay repl@"+r.Address()) == nil {
		t.Errorf("check finds %+v", found)
	}
}

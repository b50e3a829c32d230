package cutover

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestNewNamesAreReversed(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.TargetURL = s.Target.URL("apply", "copy")
	s.Write(`CREATE TABLE users (id INT PRIMARY KEY, name TEXT, mail TEXT); INSERT INTO users VALUES (1, 'n', 'm');
		CREATE TABLE secrets (id INT PRIMARY KEY); INSERT INTO secrets VALUES (1)`)
	s.Exec(s.Target, "CREATE DATABASE copy; CREATE TABLE copy.own (id INT PRIMARY KEY)")
	s.Configure("tables: ['*', {from: users, to: people, rename: {name: mail, mail: name}}]\nexclude: [secrets]")
	s.GrantAsPrinted()
	daemon := s.Start()
	s.Wait()
	for round := range 2 {
		s.Cutover(0)
		s.Exec(s.Target, fmt.Sprintf(`USE copy; INSERT INTO people (id, mail, name) VALUES (10+%d, 'n', 'm'); INSERT INTO own VALUES (%[1]d);
			CREATE TABLE later%[1]d (id INT PRIMARY KEY) SELECT 7 id; CREATE TABLE IF NOT EXISTS secrets (id INT PRIMARY KEY) SELECT 2 id`, round))
		s.Reload(daemon)
		s.Verb(0, "verify")
		s.Cutover(0, "--back")
		s.Write(fmt.Sprintf("INSERT INTO users VALUES (20+%d, 'n', 'm'); INSERT INTO later%[1]d VALUES (8); INSERT INTO secrets VALUES (30+%[1]d)", round))
		s.Wait()
	}
	s.Same("SELECT id, name, mail FROM {db}.users", "SELECT id, mail, name FROM copy.people")
	s.Expect(s.Source, "SELECT CONCAT(COUNT(*), MIN(name), MAX(name)) FROM {db}.users", "5nn")
	s.Same("SELECT * FROM {db}.later1", "SELECT * FROM copy.later1")
	s.Expect(s.Source, "SELECT GROUP_CONCAT(id) FROM {db}.secrets", "1,30,31")
	s.Expect(s.Target, "SELECT GROUP_CONCAT(id) FROM copy.secrets", "2")
	s.Expect(s.Source, "SELECT COUNT(*) FROM information_schema.tables WHERE table_name='own'", "0")
	s.NoRecopies()
}

func TestTheTargetsOwnDatabasesStayThere(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.SourceURL = s.Source.URL("repl", "")
	s.Exec(s.Target, "CREATE DATABASE own; CREATE TABLE own.old (id INT PRIMARY KEY); CREATE VIEW own.v AS SELECT 1 n")
	s.Exec(s.Source, "GRANT ALL ON *.* TO repl")
	s.Exec(s.Target, "GRANT SHOW VIEW ON *.* TO apply")
	s.Configure("objects: [views]")
	s.GrantAsPrinted()
	s.Start()
	s.Wait()
	s.Cutover(0)
	s.Exec(s.Target, "CREATE TABLE own.later (id INT PRIMARY KEY) SELECT 1 id; CREATE DATABASE fresh; CREATE TABLE fresh.a (id INT PRIMARY KEY) SELECT 1 id")
	s.Wait()
	s.Expect(s.Source, "SELECT GROUP_CONCAT(table_schema, '.', table_name) FROM information_schema.tables WHERE table_schema IN ('own', 'fresh')", "fresh.a")
}

// The old server could take neither the account, for its plugin, nor the view, for its table. That must not keep anyone from going back.
func TestTheTargetsOwnAccountsAndObjectsStayThere(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MySQL84)
	s.Exec(s.Source, "DROP USER app; GRANT SET USER ON *.* TO repl")
	s.Exec(s.Target, "DROP USER app; CREATE USER monitor IDENTIFIED BY 'watching'; GRANT PROCESS ON *.* TO monitor")
	s.Exec(s.Target, "GRANT SET_ANY_DEFINER, SYSTEM_USER ON *.* TO apply")
	s.Configure("objects: [views, accounts]")
	s.GrantAsPrinted()
	s.Start()
	s.Wait()
	s.Meddle("CREATE TABLE own (id INT PRIMARY KEY); CREATE VIEW report AS SELECT id FROM own")
	s.Cutover(0)
	s.Meddle("CREATE SQL SECURITY INVOKER VIEW later AS SELECT serial FROM writes")
	s.Wait()
	harness.Contains(t, fmt.Sprint(s.Cutover(0, "--back").Plan.Risks), "the target lacks them: account monitor@%, view "+s.Database+".report")
	s.Expect(s.Source, "SELECT GROUP_CONCAT(table_name) FROM information_schema.views WHERE table_schema='{db}'", "later")
	s.Expect(s.Source, "SELECT COUNT(*) FROM mysql.user WHERE user='monitor'", "0")
}

func TestWithoutAWayBack(t *testing.T) {
	t.Parallel()
	s := onMariaDB(t, "CREATE TABLE a (id INT PRIMARY KEY, secret INT)", "tables: ['*', {from: a, exclude_columns: [secret]}]")
	harness.Contains(t, blockedBy(s, "it leaves columns out")[0].Remedy, "--no-reverse")
	s.Cutover(0, "--no-reverse")
	s.ExpectPrimary(s.Target)
	s.Meddle("INSERT INTO a VALUES (1)")
	for _, verb := range [][]string{{"reset", "--yes"}, {"refresh", "--all"}, {"wait"}, {"run", "--until", "caught-up"}, {"cutover", "--back", "--yes"}} {
		harness.Contains(t, s.Verb(1, verb[0], verb[1:]...).Stderr.String(), "cut_over")
	}
	s.Write("INSERT INTO a VALUES (2, 2)")
	s.Exec(s.Source, "SET GLOBAL read_only=OFF")
	s.Eventually("the fence is restored, and the write found", func() bool {
		status := s.Status()
		return status.State == "finished" && status.Cutover.FenceRestores == 1 && status.Cutover.FenceBreached
	})
	s.ExpectPrimary(s.Target)
	s.Expect(s.Source, "SELECT GROUP_CONCAT(id) FROM {db}.a", "2")
	s.Expect(s.Target, "SELECT GROUP_CONCAT(id) FROM {db}.a", "1")
}

func TestWhatTheOldServerCannotTakeBlocksOnlyTheWayBack(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.Write("CREATE TABLE a (id INT PRIMARY KEY, v INT)")
	s.Meddle("CREATE TABLE a (id INT PRIMARY KEY, v BIGINT)")
	s.GrantAsPrinted()
	s.Start()
	app := s.StartApplication()
	s.Wait()
	s.Cutover(0)
	s.Meddle("INSERT INTO a VALUES (1, 1), (2, 1<<40)")
	s.Blocked("write_rejected")
	app.WritesTo(s.Target)
	harness.Contains(t, fmt.Sprint(s.Cutover(1, "--back").Plan.Blockers), "write_rejected")
	s.Expect(s.Source, "SELECT COUNT(*) FROM {db}.a", "0")
	s.Cutover(0, "--finish")
	app.WritesTo(s.Target)
	s.ExpectPrimary(s.Target)
}

func TestCommandsFollowTheDirection(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.GrantAsPrinted()
	s.CatchUp()
	s.Write("INSERT INTO writes (serial) VALUES (1)")
	if s.Cutover(0).Switched.Replicating { // The command has led, and has ended.
		t.Error("it says that the way back runs")
	}
	s.Meddle("INSERT INTO writes (serial) VALUES (2)")
	alone := s.Exits(s.Command(nil, "status", "--target", s.TargetURL, "--name", s.Database), 1)
	harness.Contains(t, alone.Stderr.String(), "cut_over", s.Source.Address(), "--source")

	s.Verb(0, "pause")
	s.Refused("paused")
	s.Verb(0, "resume")
	s.CatchUp()
	s.Expect(s.Source, "SELECT GROUP_CONCAT(serial ORDER BY 1) FROM {db}.writes", "1,2")
	if found := s.Check(); len(found.Errors)+len(found.CutoverGrants) > 0 {
		t.Errorf("check finds %+v", found)
	}
	s.Verb(0, "reset", "--yes")
	s.Meddle("INSERT INTO writes (serial) VALUES (3)")
	s.CatchUp()
	s.Equal()
	s.Cutover(0, "--back")
	s.Write("INSERT INTO writes (serial) VALUES (4)")
	s.CatchUp()
	s.Expect(s.Target, "SELECT GROUP_CONCAT(serial ORDER BY serial) FROM {db}.writes", "1,2,3,4")
}

func TestAnInstanceThatReturnsFollows(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.GrantAsPrinted()
	away := s.Start()
	app := s.StartApplication()
	s.Wait()
	away.Signal(syscall.SIGSTOP)
	other := s.Start()
	s.Await(other, `"leading"`)
	s.Cutover(0)
	s.Stop(other)
	app.WritesTo(s.Target)
	away.Signal(syscall.SIGCONT)
	app.Audit("writes")
	if direction := s.Status().Direction; direction != "reverse" {
		t.Errorf("the direction is %s", direction)
	}
}

func TestFinishWithoutTheOldServerAndMoveOn(t *testing.T) {
	t.Parallel()
	s := onMariaDB(t, "INSERT INTO writes (serial) VALUES (1)", "")
	s.Cutover(0)

	// The new primary is the source of the next move, under the same name.
	next := harness.Switchable{Fixture: harness.NewFixture(t, s.Target, harness.Private(t, harness.CrashSafe(servers.MariaDB)))}
	next.Database, next.SourceURL = s.Database, s.Target.URL("repl", s.Database)
	next.GrantAsPrinted()
	next.Start()
	next.Wait()
	blockedBy(next, "the source holds the state of another pipeline")

	harness.Must(t, s.Source.Crash(t.Context()))
	s.Cutover(0, "--finish")
	s.Meddle("INSERT INTO writes (serial) VALUES (2)")
	if state := s.Status().State; state != "finished" {
		t.Fatalf("the pipeline is %s", state)
	}
	harness.Must(t, s.Source.Revive(t.Context()))
	s.Eventually("the old server is fenced, and told", func() bool {
		return !s.Writable(s.Source) && s.Value(s.Source, "SELECT COUNT(*) FROM _replicatord.replicatord_tables WHERE target_database<>''") == "0"
	})

	next.Cutover(0)
	next.Meddle("INSERT INTO writes (serial) VALUES (3)")
	next.Wait()
	next.Equal()
	next.Cutover(0, "--back")
	next.ExpectPrimary(next.Source)
}

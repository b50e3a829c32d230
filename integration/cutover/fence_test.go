package cutover

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestCountersAreCarriedAndWritersEnded(t *testing.T) {
	t.Parallel()
	for _, version := range harness.SampleOfServers() {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := harness.NewSwitchable(t, version, version)
			s.GrantAsPrinted()
			daemon := s.Hooked("cutover-prepared", 1, "hold")
			s.Wait()
			command := s.Launch(nil, "cutover", "--yes")
			s.Await(daemon, "hook cutover-prepared")
			// These take values after the counters were first carried over, and the binlog never shows them.
			slow := s.OpenAsApplication(s.Source)
			open, err := slow.BeginTx(t.Context(), nil)
			harness.Must(t, err)
			_, err = open.ExecContext(t.Context(), "INSERT INTO writes VALUES (500, 1)")
			harness.Must(t, err)
			endless := make(chan error)
			go func() {
				_, err := slow.ExecContext(t.Context(), "INSERT INTO effects VALUES (1), (SLEEP(600))")
				endless <- err
			}()
			s.Eventually("the statement runs", func() bool {
				return s.Value(s.Source, "SELECT COUNT(*) FROM information_schema.processlist WHERE state='User sleep'") == "1"
			})
			fmt.Fprintln(daemon.Stdin)
			s.Exits(command, 0)
			if <-endless == nil || open.Commit() == nil {
				t.Error("a writer has outlasted the fence")
			}
			s.Exec(s.Target, "INSERT INTO "+s.Database+".writes (serial) VALUES (2)")
			s.Expect(s.Target, "SELECT GROUP_CONCAT(id) FROM {db}.writes", "501")
			s.Wait()
			s.Equal()
		})
	}
}

func TestTimeoutAndSignalUndo(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.GrantAsPrinted()
	s.Start()
	s.Wait()
	locker, err := s.Open(s.Source).Conn(t.Context())
	harness.Must(t, err)
	defer locker.Close()
	_, err = locker.ExecContext(t.Context(), "SET autocommit=1; CREATE TABLE IF NOT EXISTS mysql.held (id INT) ENGINE=MyISAM; LOCK TABLES mysql.held WRITE") // read_only waits for it
	harness.Must(t, err)
	harness.Contains(t, s.Verb(1, "cutover", "--yes", "--timeout", "1s").Stderr.String(), "cutover_undone", "the timeout of 1s has passed while fencing the old primary")
	s.ExpectPrimary(s.Source)

	command := s.Launch(nil, "cutover", "--yes", "--timeout", "1m")
	s.Eventually("the switch has begun", func() bool { return s.Status().State == "switching" })
	command.Signal(syscall.SIGINT)
	harness.Contains(t, s.Exits(command, 1).Stderr.String(), "cutover_undone", "the command that asked for the switch has ended")
	_, err = locker.ExecContext(t.Context(), "UNLOCK TABLES")
	harness.Must(t, err)
	s.ExpectPrimary(s.Source)
	s.Expect(s.Source, "SELECT COUNT(*) FROM _replicatord.replicatord_tables WHERE target_database<>''", "0")

	app := s.StartApplication()
	app.WritesTo(s.Source)
	s.Cutover(0)
	app.WritesTo(s.Target)
	app.Audit("writes")
}

func TestWritesPastTheFenceBlockTheWayBack(t *testing.T) {
	t.Parallel()
	for _, version := range harness.SampleOfServers() {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := running(t, version, version, "CREATE TABLE a (id INT PRIMARY KEY); INSERT INTO a VALUES (1); CREATE DATABASE other; CREATE TABLE other.b (id INT)", "")
			s.Cutover(0)
			// None of this is a breach: a table that is not chosen, and our own rows, DDL, copies and repairs.
			s.Write("INSERT INTO other.b VALUES (1)")
			s.Meddle("INSERT INTO a VALUES (2); ALTER TABLE a ADD v INT; TRUNCATE effects; CREATE TABLE c LIKE a; RENAME TABLE c TO d")
			s.Verb(0, "refresh", "a")
			s.Unlogged("UPDATE a SET v=5")
			s.Verb(0, "refresh", "--in-place", "a")
			s.Unlogged("UPDATE a SET v=6")
			s.Verb(0, "verify", "--repair")
			s.Cutover(0, "--back")
			s.Cutover(0)

			for _, stray := range []string{"INSERT INTO a VALUES (9, 9)", "TRUNCATE a"} {
				s.Write(stray)
				harness.Contains(t, s.Blocked("fence_breached").Message, "writes to "+s.Database+".a have got past the fence, the first at binlog.0")
				s.Meddle("INSERT INTO writes (serial) VALUES (1)")
				harness.Contains(t, fmt.Sprint(s.Cutover(1, "--back").Plan.Blockers), "fence_breached")
				s.Verb(1, "wait")
				s.Verb(0, "refresh", "--in-place", "a")
				s.Wait()
				s.Equal()
			}
			s.Cutover(0, "--back")
		})
	}
}

func TestAWriteJustBeforeGoingBackIsFound(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.GrantAsPrinted()
	daemon := s.Hooked("cutover-drained", 2, "hold")
	s.Wait()
	s.Cutover(0)
	command := s.Launch(nil, "cutover", "--back", "--yes")
	s.Await(daemon, "hook cutover-drained")
	s.Write("INSERT INTO effects VALUES (1)")
	fmt.Fprintln(daemon.Stdin)
	harness.Contains(t, s.Exits(command, 1).Stderr.String(), "cutover_undone", "fence_breached")
	s.ExpectPrimary(s.Target)
	s.Blocked("fence_breached")
}

func TestAWriteAfterTheDrainUndoes(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.GrantAsPrinted()
	daemon := s.Hooked("cutover-drained", 1, "hold")
	s.Wait()
	command := s.Launch(nil, "cutover", "--yes")
	s.Await(daemon, "hook cutover-drained")
	s.Write("INSERT INTO effects VALUES (1)")
	fmt.Fprintln(daemon.Stdin)
	harness.Contains(t, s.Exits(command, 1).Stderr.String(), "cutover_undone", "fence_breached")
	s.ExpectPrimary(s.Source)
	s.Wait()
	s.Equal()
}

func TestTheFenceOutlastsARestart(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB, servers.MySQL84).AndInMatrix(servers.MySQL57) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			s := running(t, version, servers.MariaDB, "", "")
			s.Cutover(0)
			harness.Must(t, s.Source.Crash(t.Context()))
			harness.Must(t, s.Source.Revive(t.Context()))
			restores := 1
			if version == servers.MySQL84 {
				s.ExpectPrimary(s.Target)
				restores = 0
			}
			s.Eventually("the fence is up", func() bool { return !s.Writable(s.Source) && s.Status().Cutover.FenceRestores == restores })
			s.Exec(s.Source, "SET GLOBAL read_only=OFF")
			s.Eventually("the fence is up again", func() bool { return !s.Writable(s.Source) && s.Status().Cutover.FenceRestores == restores+1 })
			s.Cutover(0, "--back")
			s.ExpectPrimary(s.Source)
		})
	}
}

func TestAFenceByCommand(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	client, err := servers.Client.Path(t.Context(), servers.MariaDB)
	harness.Must(t, err)
	calls, works := filepath.Join(t.TempDir(), "calls"), filepath.Join(t.TempDir(), "works")
	asRoot := func(name, statements string) string {
		return fmt.Sprintf(`echo %s $CUTOVER_SERVER >>%s; test ! -e %s || %s --no-defaults -uroot -h$CUTOVER_HOST -P$CUTOVER_PORT -e "%s"`, name, calls, works, client, statements)
	}
	s.Configure(fmt.Sprintf("cutover:\n  fence_command: '%s'\n  unfence_command: '%s'\n  hook: echo hook $CUTOVER_SERVER >>%s\n  quiet: 300ms",
		asRoot("fence", "ALTER USER app ACCOUNT LOCK; KILL USER app"), asRoot("unfence", "ALTER USER app ACCOUNT UNLOCK"), calls))
	s.Exec(s.Target, "SET GLOBAL read_only=OFF; REVOKE READ_ONLY ADMIN ON *.* FROM apply; ALTER USER app ACCOUNT LOCK")
	s.Exec(s.Source, "CREATE DATABASE other; CREATE TABLE other.b (id INT)")
	s.GrantAsPrinted()
	s.Start()
	app := s.StartApplication()
	s.Wait()

	harness.Contains(t, s.Verb(1, "cutover", "--yes", "--fence", "command").Stderr.String(), "cutover_undone", "fence_breached")
	harness.Must(t, os.WriteFile(works, nil, 0o600))
	s.Cutover(0, "--fence", "command")
	app.WritesTo(s.Target)
	s.Write("INSERT INTO other.b VALUES (1)")
	s.Cutover(0, "--back")
	app.WritesTo(s.Source)
	app.Audit("writes")
	want := "fence source, unfence source, fence source, unfence target, hook target, fence target, unfence source, hook source, "
	if got := strings.ReplaceAll(harness.Read(t, calls), "\n", ", "); got != want {
		t.Errorf("the commands were\n%s\nwant\n%s", got, want)
	}
	if !s.Writable(s.Source) || !s.Writable(s.Target) {
		t.Error("a server is read-only")
	}
}

func TestAWritableTargetIsClosedForTheSwitch(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.Exec(s.Target, "SET GLOBAL read_only=OFF")
	s.GrantAsPrinted()
	daemon := s.Hooked("cutover-fenced", 1, "hold")
	s.Wait()
	command := s.Launch(nil, "cutover", "--yes")
	s.Await(daemon, "hook cutover-fenced")
	s.ExpectPrimary(nil)
	daemon.Kill()
	harness.Contains(t, s.Exits(command, 1).Stdout.String(), "takes anyone's writes already")
	if !s.Writable(s.Source) || !s.Writable(s.Target) {
		t.Error("the undo has left a server read-only")
	}
}

// The way back would unlock a copied account on the old primary, where it is locked as the fence.
func TestAFenceOnACopiedAccountIsNotUndone(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	client, err := servers.Client.Path(t.Context(), servers.MariaDB)
	harness.Must(t, err)
	prelude := filepath.Join(t.TempDir(), "prelude")
	harness.Must(t, os.WriteFile(prelude, nil, 0o600))
	asRoot := func(statement string) string {
		return fmt.Sprintf(`%s --no-defaults -uroot -h$CUTOVER_HOST -P$CUTOVER_PORT -e "$(cat %s) %s"`, client, prelude, statement)
	}
	s.Configure(fmt.Sprintf("objects: [accounts]\nexclude_accounts: [app]\ncutover:\n  fence_command: '%s'\n  unfence_command: '%s'\n  quiet: 100ms",
		asRoot("ALTER USER clerk ACCOUNT LOCK"), asRoot("ALTER USER clerk ACCOUNT UNLOCK")))
	s.Write("CREATE USER clerk; GRANT INSERT ON " + s.Database + ".* TO clerk")
	s.GrantAsPrinted()
	s.Start()
	s.Wait()
	harness.Contains(t, s.Verb(1, "cutover", "--yes", "--fence", "command").Stderr.String(), "cutover_undone", "add that account to exclude_accounts")

	harness.Must(t, os.WriteFile(prelude, []byte("SET sql_log_bin=0;"), 0o600))
	s.Wait()
	s.Cutover(0, "--fence", "command")
	s.Wait()
	harness.Contains(t, s.Verb(0, "status").Stdout.String(), "someone has locked the account clerk@%")
	s.Expect(s.Source, "SELECT JSON_EXTRACT(priv, '$.account_locked') FROM mysql.global_priv WHERE user='clerk'", "true")
}

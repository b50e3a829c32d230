package objects

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objects"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/target"
)

const application = `
CREATE TABLE t (id INT PRIMARY KEY, n INT, word VARCHAR(20) CHARSET utf8mb4); INSERT INTO t VALUES (1, 1, 'é');
CREATE USER owner@localhost ACCOUNT LOCK; GRANT ALL ON {db}.* TO owner@localhost;
CREATE USER app IDENTIFIED BY 'app-password' WITH MAX_USER_CONNECTIONS 9 PASSWORD EXPIRE NEVER;
CREATE USER monitor IDENTIFIED BY 'x' REQUIRE SUBJECT '/CN=it''s' PASSWORD EXPIRE; GRANT PROCESS, REPLICATION CLIENT ON *.* TO monitor;
CREATE USER stranger; CREATE DATABASE elsewhere; GRANT SELECT ON elsewhere.* TO stranger, app;
CREATE DEFINER=owner@localhost FUNCTION label(x INT) RETURNS VARCHAR(9) CHARSET utf8mb4 DETERMINISTIC RETURN CONCAT('#', x);
CREATE DEFINER=root@localhost PROCEDURE by_root() DO 1;
CREATE DEFINER=owner@localhost VIEW z AS SELECT id, label(n) l FROM t WHERE n>0 AND word='é';
CREATE ALGORITHM=MERGE DEFINER=owner@localhost SQL SECURITY INVOKER VIEW a AS SELECT l FROM z;
CREATE DEFINER=owner@localhost TRIGGER second BEFORE INSERT ON t FOR EACH ROW SET NEW.n=NEW.n*10;
CREATE DEFINER=owner@localhost TRIGGER first BEFORE INSERT ON t FOR EACH ROW PRECEDES second SET NEW.n=NEW.n+1;
SET time_zone='+05:00';
CREATE DEFINER=owner@localhost EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01 03:00:00' COMMENT 'do it' DO DELETE FROM t WHERE n<0;
CREATE DEFINER=owner@localhost EVENT unused ON SCHEDULE AT '2037-01-01 03:00:00' DISABLE DO DO 1;
SET NAMES latin1, sql_mode='ANSI_QUOTES,PIPES_AS_CONCAT';
CREATE DEFINER=owner@localhost PROCEDURE "p"() SELECT HEX('é' || "n") FROM t WHERE id=1;
SET NAMES utf8mb4, sql_mode=DEFAULT;
GRANT SELECT (id, n), INSERT ON t TO app; GRANT SELECT ON z TO app; GRANT EXECUTE ON PROCEDURE p TO app;
`

// TestPaths copies an application with the grants that `check` prints, hands it over, and follows it in the other direction.
func TestPaths(t *testing.T) {
	type path struct{ from, to servers.Version }
	for _, p := range harness.Always(path{servers.MariaDB, servers.MySQL84}).AndInMatrix(
		path{servers.MySQL57, servers.MySQL84}, path{servers.MySQL84, servers.MySQL96}, path{servers.MySQL80, servers.MySQL80},
		path{servers.MySQL57, servers.MariaDB118},
	) {
		t.Run(fmt.Sprintf("%s to %s", p.from, p.to), func(t *testing.T) {
			t.Parallel()
			start := func(v servers.Version) *servers.Server {
				flags := append(servers.GTIDFlags(), "--event-scheduler=ON")
				if v == servers.MySQL84 {
					flags = append(flags, "--mysql-native-password=ON")
				}
				return harness.Private(t, servers.Spec{Version: v, Flags: flags})
			}
			f := fixture{harness.NewFixture(t, start(p.from), start(p.to))}
			f.copyApplication(p.from != servers.MySQL57)
			f.handOverAndFollowBack()
		})
	}
}

func (f fixture) copyApplication(withRoles bool) {
	f.write(application)
	if withRoles {
		f.write("CREATE ROLE reader; GRANT SELECT ON a TO reader; GRANT reader TO app; SET DEFAULT ROLE reader " +
			map[bool]string{false: "TO", true: "FOR"}[f.Source.Version.IsMariaDB()] + " app")
	}
	const onTarget = harness.TargetGrants + ", INDEX, REFERENCES ON "
	f.SourceURL = f.Source.URL(f.Account(f.Source, "REPLICATION SLAVE, REPLICATION CLIENT ON *.*", "SELECT ON {db}.*"), f.Database)
	f.TargetURL = f.Target.URL(f.Account(f.Target, onTarget+"{db}.*", onTarget+"`\\_replicatord`.*"), "")
	f.makeReadOnly(f.Target)
	// Passing on the privileges of accounts takes so many that they would hide a lack of the others.
	f.Meddle("CREATE USER owner@localhost ACCOUNT LOCK; GRANT ALL ON " + f.Database + ".* TO owner@localhost")
	f.copyWithPrintedGrants("objects: [views, routines, triggers, events]")
	f.copyWithPrintedGrants(allKinds)
	f.Verify(0)

	app, err := sql.Open("mysql", "app:app-password@tcp("+f.Target.Address()+")/"+f.Database)
	harness.Must(f.T, err)
	defer app.Close()
	var label string
	harness.Must(f.T, app.QueryRowContext(f.Context(), "SELECT l FROM "+map[bool]string{false: "z", true: "a"}[withRoles]).Scan(&label))
	if _, err := app.ExecContext(f.Context(), "SELECT word FROM t"); label != "#1" || err == nil {
		f.Errorf("the application reads %q, and gets %v for a column that it has no grant on", label, err)
	}
	f.Expect(f.Target, "CALL {db}.p()", "C3A931")
	f.targetHas("triggers", "trigger_name", "")
	f.targetHas("events", "CONCAT(status, time_zone, definer)", "DISABLED+05:00owner@localhost,DISABLED+05:00owner@localhost")
	const accounts = "SELECT user, HEX(authentication_string), x509_subject, max_user_connections, password_expired, process_priv, grant_priv FROM mysql.user WHERE user IN ('app', 'monitor')"
	f.Same(accounts, accounts)
	f.Expect(f.Target, "SELECT COUNT(*) FROM mysql.db WHERE db='elsewhere'", "0")

	hash := f.Value(f.Source, "SELECT authentication_string FROM mysql.user WHERE user='app'")
	for _, form := range []string{hash[len(hash)-30:], strings.ToUpper(hex.EncodeToString([]byte(hash)))} {
		if strings.Contains(f.output()+fmt.Sprint(f.Lines(f.Target, "SELECT * FROM _replicatord.replicatord_tables")), form) {
			f.Error("a hash is in an output or in the state")
		}
	}
}

// makeReadOnly lets only the pipeline's account and root write to a server.
func (f fixture) makeReadOnly(s *servers.Server) {
	privilege := "CONNECTION_ADMIN"
	if s.Version.IsMariaDB() {
		privilege = "READ_ONLY ADMIN"
	} else if s.Version == servers.MySQL57 {
		privilege = "SUPER"
	}
	f.Exec(s, "GRANT "+privilege+" ON *.* TO "+f.Database+"_user; SET GLOBAL read_only=ON")
}

func (f fixture) copyWithPrintedGrants(yaml string) {
	f.Configure(yaml)
	// What the source's account cannot see, it cannot ask the target's privileges for.
	for range 2 {
		for _, finding := range f.Check().Errors {
			f.applyFix(finding.Message, finding.Fix.Server, finding.Fix.SQL)
		}
	}
	if found := f.Check(); len(found.Errors) > 0 || harness.Find(found.Advice, "object_refused", "") != nil || harness.Find(found.Advice, "grant_missing", "") != nil {
		f.Fatalf("check still finds %+v", found)
	}
	f.Verb(0, "plan")
	f.CatchUp()
	f.refuses(nil)
}

func (f fixture) applyFix(message, side, statement string) {
	f.Helper()
	f.Log(message, ": ", statement)
	f.Exec(map[string]*servers.Server{"source": f.Source, "target": f.Target}[side], statement)
}

func (f fixture) config() *config.Config {
	c, err := config.Load(config.Input{
		File: f.Flags[1], Flags: map[string]string{"source": f.SourceURL, "target": f.TargetURL, "name": f.Database}, Env: func(string) (string, bool) { return "", false },
	})
	harness.Must(f.T, err)
	return &c
}

func trialTable(f fixture) string { return f.config().State().Trial().Table }

// planSwitch asks what a cutover with a way back would.
func (f fixture) planSwitch() objects.Switch {
	ctx, c := f.Context(), f.config()
	s := session.New(&session.Settings{Config: c, Servers: &backend.Servers{Config: c}, Log: zap.NewNop()})
	defer s.Close()
	var err error
	s.Store, err = s.Servers.OpenTarget(ctx)
	harness.Must(f.T, err)
	state, err := s.Store.Load(ctx, true)
	harness.Must(f.T, cmp.Or(err, s.OpenSource(ctx, state, nil), s.DescribeTarget(ctx)))
	s.Restore(state)
	describe := func(opener objects.Opener, side objects.Side) *objects.Server {
		conn, err := opener.OpenForObjects(ctx)
		harness.Must(f.T, err)
		defer conn.Close()
		described, err := objects.Describe(ctx, conn, side)
		harness.Must(f.T, err)
		return described
	}
	back := &objects.WayBack{OldPrimary: describe(s.Source, objects.Source), NewPrimary: describe(s.Store, objects.Target)}
	planned, err := objects.PlanSwitch(ctx, objects.NewScope(c, s.Tables, false), s.Source, s.Store, state.Objects, back)
	harness.Must(f.T, err)
	return planned
}

func runAll(ctx context.Context, on server.Endpoint, statements ...[]cutoverstate.Statement) error {
	conn, err := server.Connect(ctx, on)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, list := range statements {
		for _, s := range list {
			if err := cmp.Or(conn.Exec(ctx, s.Setup...), conn.Exec(ctx, string(s.SQL), conn.Info.SessionSQL())); err != nil {
				return err
			}
		}
	}
	return nil
}

// unblockedSwitch applies the fixes of the blockers, and asks again.
func (f fixture) unblockedSwitch() objects.Switch {
	for _, blocker := range f.planSwitch().Blockers {
		if blocker.Fix == nil {
			f.Fatal(blocker)
		}
		f.applyFix(blocker.Message, blocker.Fix.Server, blocker.Fix.SQL)
	}
	return f.planSwitch()
}

func (f fixture) handOverAndFollowBack() {
	planned, c := f.unblockedSwitch(), f.config()
	if len(planned.Blockers)+len(planned.Risks) > 0 {
		f.Fatal(planned.Blockers, planned.Risks)
	}
	h := planned.Handover
	harness.Must(f.T, cmp.Or(
		runAll(f.Context(), c.Sources[0], h.StopEvents, h.RestartEvents, h.StopEvents, h.DropTriggers),
		runAll(f.Context(), c.Target, h.DropCreatedTriggers, h.CreateTriggers, h.StartEvents)))
	f.targetHas("events", "CONCAT(event_name, status, time_zone, definer)", "nightlyENABLED+05:00owner@localhost,unusedDISABLED+05:00owner@localhost")

	user := f.Database + "_user"
	f.Exec(f.Source, "GRANT "+harness.TargetGrants+", INDEX, REFERENCES ON *.* TO "+user)
	f.Exec(f.Target, "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+user)
	f.Source, f.Target = f.Target, f.Source
	f.makeReadOnly(f.Target)
	f.SourceURL, f.TargetURL = f.Source.URL(user, f.Database), f.Target.URL(user, "")
	f.Configure(allKinds + "on_existing: sync\n")
	store, err := target.Open(f.Context(), f.config().State())
	harness.Must(f.T, err)
	defer store.Close()
	ledger, err := json.Marshal(planned.Reverse)
	harness.Must(f.T, cmp.Or(err, store.Exec(f.Context(), store.CreateSQL()...), store.Exec(f.Context(), "INSERT INTO _replicatord.replicatord_tables VALUES ("+
		server.String(f.Database)+", '', 'objects', '', '', NULL, 'detached', NULL, 0, FALSE, "+server.String(string(ledger))+", NULL)")))
	for line := range strings.Lines(f.CatchUp().Stderr.String()) {
		if strings.Contains(line, "an object") && !strings.Contains(line, `"trigger `) {
			f.Errorf("an object that has not changed was written: %s", line)
		}
	}
	f.refuses(nil)

	f.write(`INSERT INTO t VALUES (2, 1, 'é'); ALTER DEFINER=owner@localhost VIEW z AS SELECT id, label(n+1) l FROM t WHERE id=2;
		DROP FUNCTION label; CREATE DEFINER=owner@localhost FUNCTION label(x INT) RETURNS VARCHAR(9) CHARSET utf8mb4 DETERMINISTIC RETURN CONCAT('No ', x);
		ALTER DEFINER=owner@localhost EVENT nightly DO DELETE FROM t WHERE n<-1; REVOKE INSERT ON t FROM app; DROP USER monitor`)
	f.CatchUp()
	f.refuses(nil)
	f.Expect(f.Target, "SELECT l FROM {db}.z", "No 21")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(table_priv) FROM mysql.tables_priv WHERE user='app' AND table_name='t'", "")
	f.Expect(f.Target, "SELECT COUNT(*) FROM mysql.user WHERE user='monitor'", "0")
	f.targetHas("triggers", "trigger_name", "")
	f.targetHas("events", "status", "DISABLED,DISABLED")
	if again := f.unblockedSwitch(); len(again.Blockers) > 0 || len(again.Handover.CreateTriggers) != 2 {
		f.Errorf("the way back is blocked by %v, and has %d triggers", again.Blockers, len(again.Handover.CreateTriggers))
	}

	f.write("CREATE USER admin ACCOUNT LOCK; GRANT ALL ON *.* TO admin WITH GRANT OPTION")
	f.copyWithPrintedGrants(allKinds)
	f.Expect(f.Target, "SELECT CONCAT(super_priv, grant_priv) FROM mysql.user WHERE user='admin'", "YY")
}

func TestSwitchWithoutObjects(t *testing.T) {
	f := shared(t, othersLeftOut)
	f.write(table + `CREATE VIEW v AS SELECT 1; CREATE PROCEDURE same() DO 1; CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n=1;
		CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO DO 1; CREATE USER {db}_app; GRANT SELECT ON {db}.* TO {db}_app`)
	f.CatchUp()
	f.Meddle("CREATE PROCEDURE same() DO 1")
	planned := f.planSwitch()
	remedies := func(faults []*fault.Error) string {
		return server.List(faults, func(e *fault.Error) string { return strings.Join(strings.Fields(e.Remedy)[:2], " ") })
	}
	if got := remedies(planned.Blockers) + "; " + remedies(planned.Risks); got != "add views, add triggers, add events; add accounts" || planned.Reverse != nil {
		t.Errorf("the blockers are %v, and the risks %v", planned.Blockers, planned.Risks)
	}
	f.targetHas("views", "table_name", "")
}

// TestNewerServer has what only a move between versions meets.
func TestNewerServer(t *testing.T) {
	t.Parallel()
	f := fixture{harness.NewFixture(t, harness.GTIDSource(t, servers.MariaDB), harness.LoadingTarget(t, servers.MySQL84))}
	f.SourceURL, f.TargetURL = f.Source.URL(f.Account(f.Source, "ALL ON *.*"), f.Database), f.Target.URL(f.Account(f.Target, "ALL ON *.*"), "")
	f.Exec(f.Target, "GRANT ALL ON *.* TO "+f.Database+"_user WITH GRANT OPTION")
	f.Configure(strings.Replace(allKinds, "*_user", "db*_user", 1))
	f.write("CREATE USER admin_user ACCOUNT LOCK; GRANT ALL ON *.* TO admin_user WITH GRANT OPTION")
	view := func(name, condition string) string {
		return "CREATE DEFINER=root@localhost VIEW " + name + " AS SELECT n FROM t WHERE " + condition + ";"
	}
	f.write(table + view("same", "n>0 AND (n+1)*2<9") + view("other", "(n+1)*2<9") + `CREATE USER {db}_app IDENTIFIED BY 'x'; GRANT SELECT ON {db}.* TO {db}_app;
		CREATE DEFINER=root@localhost PROCEDURE p() DELETE FROM t RETURNING id; CREATE DEFINER=nobody VIEW orphan AS SELECT 1`)
	advice := f.Check().Advice
	for _, text := range []string{"mysql_native_password", "SQL syntax", "definer nobody@%"} {
		if harness.Find(advice, "object_refused", text) == nil {
			t.Errorf("check does not tell of %s: %+v", text, advice)
		}
	}
	f.Meddle("CREATE TABLE t (id INT PRIMARY KEY, n INT, ssn CHAR(9) CHARSET latin1);" + view("same", "n>0 AND (n+1)*2<9") + view("other", "n+1*2<9"))
	f.CatchUp()
	f.refuses(map[string]string{f.Database + "_app@%": "mysql_native_password=ON", "p": "SQL syntax", "orphan": "does not exist", "other": "differs"})
	f.Expect(f.Target, "SELECT with_grant_option FROM mysql.global_grants WHERE user='admin_user' AND priv='BACKUP_ADMIN'", "Y")
	f.Same("SELECT * FROM {db}.t", "SELECT * FROM {db}.t")
}

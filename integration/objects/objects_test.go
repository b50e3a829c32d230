package objects

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

const table = "CREATE TABLE t (id INT PRIMARY KEY, n INT, ssn CHAR(9)); INSERT INTO t VALUES (1, 1, 'x');\n"

func TestChangesAreFollowed(t *testing.T) {
	f := shared(t, allKinds)
	f.write(table + `CREATE VIEW v AS SELECT id FROM t; CREATE PROCEDURE p() SELECT 1; CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO DO 1;
		CREATE USER {db}_app IDENTIFIED BY 'first'; GRANT SELECT, INSERT ON {db}.* TO {db}_app; GRANT EXECUTE ON PROCEDURE p TO {db}_app;
		CREATE DEFINER={db}_app VIEW w AS SELECT 1 FROM t; CREATE DEFINER={db}_app VIEW u AS SELECT * FROM w`)
	f.Start()
	f.Wait()
	const grants = "SHOW GRANTS FOR {db}_app"
	f.Same(grants, grants)
	f.Expect(f.Target, "SELECT * FROM {db}.u", "1")

	f.write(`ALTER TABLE t ADD m INT DEFAULT 7; ALTER VIEW v AS SELECT m FROM t; CREATE OR REPLACE PROCEDURE p() SELECT 2; DROP EVENT e;
		ALTER USER {db}_app IDENTIFIED BY 'second' REQUIRE SSL; REVOKE INSERT ON {db}.* FROM {db}_app; GRANT UPDATE (m) ON t TO {db}_app`)
	f.Wait()
	f.Expect(f.Target, "SELECT m FROM {db}.v", "7")
	f.Expect(f.Target, "CALL {db}.p()", "2")
	f.targetHas("events", "event_name", "")
	f.Same(grants, grants)

	// A table takes a view's name, and a view a table's.
	f.write("DROP VIEW u, v, w; RENAME TABLE t TO v; CREATE VIEW t AS SELECT * FROM v; INSERT INTO v (id) VALUES (2); DROP USER {db}_app")
	f.Wait()
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.t", "2")
	f.targetHas("views", "table_name", "t")
	f.Expect(f.Target, "SELECT COUNT(*) FROM mysql.user WHERE user='{db}_app'", "0")

	f.Meddle("DROP VIEW t")
	f.Verify(0)
	f.targetHas("views", "table_name", "t")
	f.refuses(nil)
	f.NoRecopies()
}

func TestNothingActsOnTheReceiver(t *testing.T) {
	f := shared(t, allKinds)
	f.write(table + `CREATE TABLE log (n INT); CREATE TRIGGER g AFTER INSERT ON t FOR EACH ROW INSERT INTO log VALUES (NEW.id);
		CREATE EVENT e ON SCHEDULE EVERY 1 SECOND DO INSERT INTO log VALUES (0)`)
	f.Start()
	f.Wait()
	// The scheduler would have run the copy by the time that it has run this one twice.
	f.Meddle("CREATE DATABASE " + f.Database + "_c; USE " + f.Database + "_c; CREATE TABLE ticks (n INT); CREATE EVENT tick ON SCHEDULE EVERY 1 SECOND DO INSERT INTO ticks VALUES (1)")
	f.write("INSERT INTO t (id) VALUES (2)")
	f.Eventually("the target has run its own event", func() bool { return f.Value(f.Target, "SELECT COUNT(*)>1 FROM {db}_c.ticks") == "1" })
	f.Exec(f.Target, "DROP DATABASE "+f.Database+"_c")
	f.Wait()
	f.Expect(f.Target, "SELECT GROUP_CONCAT(n) FROM {db}.log", "2")
	f.targetHas("triggers", "trigger_name", "")
	f.targetHas("events", "status", "DISABLED")
	f.Expect(f.Target, "SELECT COUNT(*) FROM information_schema.tables WHERE table_name='"+trialTable(f)+"'", "0")

	// The server checks a trigger's columns as it is created, and not when they go.
	f.write("ALTER TABLE t CHANGE id id2 INT")
	f.Wait()
	f.refuses(map[string]string{"g": "Unknown column 'id' in 'NEW'"})
}

func TestWhatIsNotOursIsKept(t *testing.T) {
	f := shared(t, allKinds)
	const both = "CREATE PROCEDURE same() SELECT 1;"
	f.write(table + both + "CREATE PROCEDURE other() SELECT 1; CREATE USER {db}_app IDENTIFIED BY 'a'; GRANT SELECT ON {db}.* TO {db}_app")
	f.Meddle(both + "CREATE PROCEDURE other() SELECT 2; CREATE PROCEDURE extra() SELECT 3; CREATE USER " + f.Database + "_app IDENTIFIED BY 'b'")
	const conflict = "not this pipeline's to replace"
	if found := f.Check(); len(found.Errors) > 0 || harness.Find(found.Advice, "object_refused", "procedure "+f.Database+".other") == nil {
		t.Fatalf("check finds %+v", found)
	}
	f.CatchUp()
	f.refuses(map[string]string{"other": conflict, f.Database + "_app@%": conflict})
	harness.Contains(t, f.Verb(0, "status").Stdout.String(), "refused 2", "drop it there")
	if v := f.Verify(3); v.Differences != 2 {
		t.Errorf("verify finds %+v", v)
	}

	f.write("DROP PROCEDURE same; DROP PROCEDURE other; DROP USER {db}_app")
	f.CatchUp()
	f.targetHas("routines", "routine_name", "extra,other,same")
	f.Expect(f.Target, "CALL {db}.other()", "2")
	f.Expect(f.Target, "SELECT authentication_string=PASSWORD('b') FROM mysql.user WHERE user='{db}_app'", "1")
	f.Verify(0)
}

func TestWithheldDataIsInNoDefinition(t *testing.T) {
	f := shared(t, allKinds+"tables: ['*', {from: t, exclude_columns: [ssn]}]\nexclude: [secrets, hidden, hidden_too]\n")
	f.write(table + `CREATE TABLE secrets (id INT PRIMARY KEY);
		CREATE VIEW plain AS SELECT n FROM t; CREATE VIEW by_column AS SELECT n FROM t WHERE ssn='CANARY'; CREATE VIEW above AS SELECT n FROM by_column WHERE n<>'CANARY';
		CREATE VIEW by_table AS SELECT id FROM secrets WHERE id='CANARY'; CREATE PROCEDURE p() UPDATE t SET ssn='CANARY';
		CREATE PROCEDURE dynamic() EXECUTE IMMEDIATE 'DELETE FROM secrets WHERE id="CANARY"';
		CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.ssn='CANARY'; CREATE TRIGGER of_secrets BEFORE INSERT ON secrets FOR EACH ROW SET @a='CANARY';
		CREATE PROCEDURE hidden() SELECT 'CANARY'; CREATE EVENT hidden_too ON SCHEDULE EVERY 1 DAY DO DO 'CANARY';
		CREATE USER {db}_app; GRANT SELECT (n, ssn) ON t TO {db}_app; GRANT SELECT ON secrets TO {db}_app`)
	advice := f.Check().Advice
	if found := harness.Find(advice, "object_refused", "the column ssn"); found == nil || !strings.Contains(found.Remedy, "to exclude") {
		t.Errorf("check advises %+v", advice)
	}
	f.Verb(0, "plan")
	f.CatchUp()
	f.refuses(map[string]string{"by_column": "column ssn", "above": "by_column", "by_table": "secrets", "p": "column ssn", "dynamic": "secrets", "g": "column ssn"})
	f.targetHas("views", "table_name", "plain")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(column_name) FROM mysql.columns_priv WHERE user='{db}_app'", "n")
	binlog, err := f.Target.DataFile(t.Context(), "binlog.000001")
	harness.Must(t, err)
	if !strings.Contains(string(binlog), "`plain`") || strings.Contains(string(binlog)+f.output(), "CANARY") {
		t.Error("the target's binlog lacks the plain view, or a definition that names withheld data has left the source")
	}
}

// An excluded view has the columns of its table, which must not pass for a copy of withheld data.
func TestExclusionsOfObjectsComeAndGo(t *testing.T) {
	const kinds = "objects: [views, routines]\n"
	f := shared(t, kinds+"exclude: [v, p]")
	f.write(table + "CREATE VIEW v AS SELECT * FROM t; CREATE PROCEDURE p() DO 1")
	f.CatchUp()
	f.write("CREATE TABLE later LIKE t; INSERT INTO later SELECT * FROM t")
	f.CatchUp()
	f.Same("SELECT * FROM {db}.t", "SELECT * FROM {db}.later")
	f.targetHas("views", "table_name", "")
	f.Configure(kinds)
	f.Refused("withholds_less", "replicatord disclose")
	f.Verb(0, "disclose", "--yes", "v")
	f.CatchUp()
	f.targetHas("views", "table_name", "v")
	f.targetHas("routines", "routine_name", "p")
}

func TestPastEventsAndPackages(t *testing.T) {
	f := shared(t, allKinds)
	f.write(table + `SET time_zone='-03:00';
		CREATE EVENT lapsed ON SCHEDULE AT NOW() + INTERVAL 2 SECOND DO INSERT INTO t (id) VALUES (2);
		CREATE EVENT kept ON SCHEDULE AT NOW() + INTERVAL 2 SECOND ON COMPLETION PRESERVE DO INSERT INTO t (id) VALUES (3);
		SET sql_mode=ORACLE;
		DELIMITER //
		CREATE PACKAGE k AS FUNCTION f RETURN INT; END //
		CREATE PACKAGE BODY k AS FUNCTION f RETURN INT AS BEGIN RETURN 4; END; END //`)
	f.Eventually("their time has passed", func() bool {
		return f.Value(f.Source, "SELECT MAX(execute_at)<UTC_TIMESTAMP() - INTERVAL 3 HOUR FROM information_schema.events WHERE event_schema='{db}'") == "1"
	})
	f.CatchUp()
	f.refuses(nil)
	f.targetHas("events", "CONCAT(event_name, ' ', status)", "kept DISABLED")
	f.targetHas("routines", "routine_type", "PACKAGE,PACKAGE BODY")
	f.write("SET sql_mode=ORACLE; DROP PACKAGE k")
	f.CatchUp()
	f.targetHas("routines", "routine_type", "")
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.t", "1")
}

func TestReload(t *testing.T) {
	f := shared(t, "tables: ['*']\n")
	f.write(table + "CREATE VIEW v AS SELECT 1")
	daemon := f.Start()
	f.Wait()
	f.targetHas("views", "table_name", "")
	harness.Must(t, os.WriteFile(f.Flags[1], []byte("tables: ['*']\nobjects: [views]\n"), 0o600))
	daemon.Signal(syscall.SIGHUP)
	f.Wait()
	f.targetHas("views", "table_name", "v")
	harness.Contains(t, f.Verb(2, "load").Stderr.String(), "objects is for `run`")
}

func TestCrashBeforeTheLedgerCommits(t *testing.T) {
	f := shared(t, allKinds)
	f.write(table + "CREATE VIEW v AS SELECT 1 a; CREATE USER {db}_app; GRANT SELECT ON {db}.* TO {db}_app")
	f.Exits(f.Hooked("object-changed", 2, "kill"), -1)
	f.targetHas("views", "table_name", "v")
	f.write("ALTER VIEW v AS SELECT 2 a; DROP USER {db}_app")
	f.CatchUp()
	f.Expect(f.Target, "SELECT a FROM {db}.v", "2")
	f.Expect(f.Target, "SELECT COUNT(*) FROM mysql.user WHERE user='{db}_app'", "0")
}

func TestRenamedDatabase(t *testing.T) {
	f := shared(t, allKinds)
	f.TargetURL += f.Database + "_new"
	f.write(table + `CREATE FUNCTION twice(x INT) RETURNS INT DETERMINISTIC RETURN 2*x; CREATE VIEW v AS SELECT {db}.twice(n) n FROM t;
		CREATE PROCEDURE p() SELECT {db}.t.n FROM {db}.t; CREATE PROCEDURE aliased() SELECT {db}.n FROM t {db};
		CREATE USER {db}_app; GRANT SELECT ON {db}.* TO {db}_app; GRANT UPDATE ON t TO {db}_app`)
	f.CatchUp()
	f.refuses(map[string]string{"aliased": "may also be a table's"})
	f.Expect(f.Target, "SELECT n FROM {db}_new.v", "2")
	f.Expect(f.Target, "CALL {db}_new.p()", "1")
	harness.Contains(t, strings.Join(f.Lines(f.Target, "SHOW GRANTS FOR {db}_app"), "\n"), "_new`.*", "_new`.`t`")
}

func TestPlanCreatesObjectsThatAreThenFollowed(t *testing.T) {
	f := shared(t, allKinds+"create_tables: false\n")
	f.write(table + `CREATE USER {db}_app IDENTIFIED BY 'x'; GRANT SELECT ON {db}.* TO {db}_app; CREATE DEFINER={db}_app VIEW v AS SELECT n FROM t;
		CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.n=1;
		DELIMITER //
		CREATE PROCEDURE p() BEGIN DO 1; SELECT ';;'; END //`)
	script := f.Verb(0, "plan").Stdout.String()
	harness.Contains(t, script, "-- The trigger")
	harness.Must(t, f.Target.Script(t.Context(), "", script))
	f.Expect(f.Target, "CALL {db}.p()", ";;")
	f.write("ALTER DEFINER={db}_app VIEW v AS SELECT n+1 n FROM t; CREATE PROCEDURE q() SELECT 3")
	f.Verb(0, "prepare")
	f.Expect(f.Target, "CALL {db}.q()", "3")
	f.CatchUp()
	f.refuses(nil)
	f.Expect(f.Target, "SELECT n FROM {db}.v", "2")
	harness.Contains(t, f.Verb(0, "plan").Stdout.String(), "The target is ready")
}

func TestLockedViewHoldsUpNoRows(t *testing.T) {
	f := shared(t, "objects: [views]")
	f.write(table + "CREATE VIEW v AS SELECT 1 a")
	f.Start()
	f.Wait()
	reader, err := f.Open(f.Target).BeginTx(t.Context(), nil)
	harness.Must(t, err)
	_, err = reader.ExecContext(t.Context(), "SELECT * FROM v")
	harness.Must(t, err)
	f.write("ALTER VIEW v AS SELECT 2 a")
	f.Eventually("the view is pending", func() bool { return f.objects()[0].State == "pending" })
	f.write("INSERT INTO t (id) VALUES (2)")
	f.Eventually("the row arrives", func() bool { return f.Value(f.Target, "SELECT COUNT(*) FROM {db}.t") == "2" })
	harness.Contains(t, f.Verb(1, "wait", "--timeout", "1s").Stderr.String(), "has not caught up")
	harness.Must(t, reader.Rollback())
	f.Wait()
	f.Expect(f.Target, "SELECT a FROM {db}.v", "2")
}

func TestUntilTakesNoLaterObject(t *testing.T) {
	f := shared(t, "objects: [views]")
	f.write(table + "CREATE VIEW v AS SELECT 1 a")
	f.CatchUp()
	f.write("INSERT INTO t (id) VALUES (2)")
	point := f.Value(f.Source, "SELECT @@gtid_binlog_pos")
	f.write("ALTER VIEW v AS SELECT 2 a")
	f.Verb(0, "run", "--until", point)
	f.Expect(f.Target, "SELECT CONCAT(a, (SELECT COUNT(*) FROM {db}.t)) FROM {db}.v", "12")
}

func TestHiddenObjectsAreNotDropped(t *testing.T) {
	f := shared(t, "objects: [events]")
	f.write(table + "CREATE EVENT e ON SCHEDULE EVERY 1 DAY DO DO 1")
	f.CatchUp()
	f.write("REVOKE EVENT ON *.* FROM {db}_user")
	f.Refused("grant_missing", "lacks EVENT")
	f.targetHas("events", "event_name", "e")
}

package replay

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// doubted lists the tables that a run has put in doubt.
func doubted(p *daemon.Process) string {
	return strings.Join(harness.Captures(`a table is in doubt.*?db\d+\.(\w+)`, p.Stderr.String()), " ")
}

// eachFlavor gives a test a source of its own, since a write by statement concerns every pipeline on its server.
func eachFlavor(t *testing.T, mysql servers.Version, test func(*harness.Fixture)) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB, mysql).AndInMatrix(servers.MySQL57, servers.MariaDB118) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			test(harness.NewFixture(t, harness.Private(t, servers.Spec{Version: version}), harness.LoadingTarget(t, version)))
		})
	}
}

func TestWritesLoggedAsStatements(t *testing.T) {
	eachFlavor(t, servers.MySQL84, func(f *harness.Fixture) {
		file := filepath.Join(f.TempDir(), "rows")
		harness.Must(f.T, os.WriteFile(file, []byte("7\t7\n"), 0o600))
		write := func(script string) { f.Write(strings.NewReplacer("{db}", f.Database, "{file}", file).Replace(script)) }
		write(`SET GLOBAL local_infile=ON; CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b LIKE a; CREATE TABLE parent (id INT PRIMARY KEY);
			CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
			INSERT INTO a VALUES (1,1); INSERT INTO b VALUES (1,1); INSERT INTO parent VALUES (1),(2); INSERT INTO child VALUES (1),(2);
			CREATE DATABASE o; CREATE TABLE o.plain (n INT); CREATE TABLE o.fires (n INT); CREATE VIEW o.v AS SELECT * FROM b;
			CREATE TRIGGER o.passes AFTER INSERT ON o.fires FOR EACH ROW UPDATE {db}.b SET v=v+1;
			DELIMITER //
			CREATE FUNCTION o.bump() RETURNS INT DETERMINISTIC BEGIN UPDATE {db}.b SET v=v+1; RETURN 1; END //
			DELIMITER ;
			CREATE VIEW o.bumps AS SELECT o.bump() n`)
		f.CatchUp()
		const all, trigger = "a b child parent", "CREATE TRIGGER o.brief AFTER INSERT ON o.plain FOR EACH ROW UPDATE {db}.b SET v=v+1;"
		step := func(name, script, want string) {
			f.Helper()
			write("SET binlog_format=STATEMENT;" + script)
			if got := doubted(f.CatchUp()); got != want {
				f.Errorf("%s: %q were in doubt, want %q", name, got, want)
			}
			f.Equal()
		}
		step("a trigger that the account cannot see", "INSERT INTO o.fires VALUES (1)", all)
		f.Exec(f.Source, "GRANT TRIGGER ON *.* TO repl")
		step("other tables", `INSERT INTO o.plain VALUES (1); REPLACE INTO o.plain SELECT COUNT(*) FROM parent; DELETE FROM o.plain ORDER BY n LIMIT 1;
			CREATE TEMPORARY TABLE scratch (n INT); INSERT INTO scratch SELECT v FROM a; CREATE TABLE o.made SELECT * FROM a`, "")
		step("a chosen table, among rows", `UPDATE a SET v=5; SET binlog_format=MIXED;
			BEGIN; INSERT INTO b VALUES (2, LENGTH(UUID())); INSERT INTO a VALUES (2,2); UPDATE a SET v=LENGTH(UUID()) WHERE id=2; COMMIT`, "a")
		step("a cascade", "DELETE FROM parent WHERE id=1", "child parent")
		step("a trigger that is gone by now", trigger+"INSERT INTO o.plain VALUES (1); DROP TRIGGER o.brief", all)
		if *harness.Matrix || f.Source.Version == servers.MariaDB {
			step("a trigger", "INSERT INTO o.fires VALUES (1)", all)
			step("a function", "INSERT INTO o.plain VALUES (o.bump())", all)
			step("a view that calls one", "INSERT INTO o.plain SELECT n FROM o.bumps", all)
			if f.Source.Version == servers.MariaDB || f.Source.Version == servers.MariaDB118 { // MySQL refuses the statement.
				step("a temporary table that calls one", "CREATE TEMPORARY TABLE o.once SELECT o.bump()", all)
			}
			step("a view that is a table by now", "UPDATE o.v SET v=v+1; DROP VIEW o.v; CREATE TABLE o.v (v INT)", all)
			step("a file", "LOAD DATA LOCAL INFILE '{file}' INTO TABLE a", "a")
			step("a new table", "CREATE TABLE filled SELECT * FROM a", "")
		}

		// A proof holds only until the next DDL.
		f.Start()
		write("SET binlog_format=STATEMENT; INSERT INTO o.plain VALUES (1)")
		f.Wait()
		write("SET binlog_format=STATEMENT;" + trigger + "INSERT INTO o.plain VALUES (1); DROP TRIGGER o.brief")
		f.Wait()
		f.Equal()
		f.NoRecopies()
	})
}

func TestWritesThroughATemporaryMergeTable(t *testing.T) {
	eachFlavor(t, servers.MySQL84, func(f *harness.Fixture) {
		f.Write(`GRANT TRIGGER ON *.* TO repl; CREATE DATABASE o; CREATE TABLE o.shadowed (id INT PRIMARY KEY);
			CREATE TABLE part (id INT PRIMARY KEY) ENGINE=MyISAM; CREATE TABLE other (id INT PRIMARY KEY)`)
		f.CatchUp()
		for _, c := range []struct{ table, write, rows string }{
			{"o.whole", "INSERT INTO o.whole VALUES (1)", "1"},
			{"o.shadowed", "INSERT INTO o.shadowed VALUES (2)", "2"},
			{"o.whole", "TRUNCATE o.whole", "0"},
		} {
			f.Write("SET binlog_format=STATEMENT; CREATE TEMPORARY TABLE " + c.table + " (id INT PRIMARY KEY) ENGINE=MERGE UNION=(" + f.Database + ".part) INSERT_METHOD=LAST;" + c.write)
			if got := doubted(f.CatchUp()); got != "part" {
				f.Errorf("%s: %q were in doubt, want only part", c.write, got)
			}
			f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.part", c.rows)
		}
		f.NoRecopies()
	})
}

// The statement names no columns, and only those mark a copy of the excluded table.
func TestCopyOfAnExcludedTableThatAStatementCreatedIsHeldBack(t *testing.T) {
	eachFlavor(t, servers.MySQL84, func(f *harness.Fixture) {
		f.Configure("exclude: [{from: named, optional: true}, 'starred_*']")
		f.Write("CREATE TABLE a (id INT PRIMARY KEY)")
		f.Start()
		f.Wait()
		f.Write(`SET binlog_format=STATEMENT; CREATE TABLE named SELECT 1 id, 'secret' card_number, 'secret' card_holder;
			CREATE TABLE starred_1 SELECT 1 id, 'secret' salary, 'secret' bonus`)
		f.Wait()
		f.Write("CREATE TABLE b SELECT * FROM named; CREATE TABLE c SELECT * FROM starred_1")
		harness.Contains(f.T, f.Verb(1, "wait").Stderr.String(), ".b is held back", ".c is held back")
		if got := f.Lines(f.Target, "SHOW TABLES FROM "+f.Database); len(got) != 1 {
			f.Errorf("the target has %v, want only a", got)
		}
	})
}

// By the time of replay the source no longer shows the excluded tables' columns.
func TestTableCreatedBesideAnExcludedOneOfUnknownColumnsIsHeldBack(t *testing.T) {
	for name, catchUp := range map[string][]string{"replay": {"run", "--until", "caught-up"}, "a new position": {"refresh", "--all"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.LoadingTarget(t, servers.MariaDB))
			f.Configure("exclude: [{from: named, optional: true}, 'starred_*']")
			f.Write("CREATE TABLE a (id INT PRIMARY KEY)")
			f.CatchUp()
			f.Write(`SET binlog_format=STATEMENT; CREATE TABLE named SELECT 1 id, 'secret' card_number; RENAME TABLE named TO starred_2;
				SET binlog_format=ROW; CREATE TABLE b SELECT * FROM starred_2; DROP TABLE starred_2;
				SET binlog_format=STATEMENT; CREATE TABLE starred_1 SELECT 1 id, 'secret' salary; CREATE TABLE c SELECT * FROM starred_1;
				DROP TABLE starred_1; CREATE TABLE starred_1 SELECT 1 other;
				SET binlog_format=ROW; CREATE TABLE d SELECT 1 id, 2 amount`)
			harness.Contains(f.T, f.Verb(1, catchUp[0], catchUp[1:]...).Stderr.String(), ".b is held back", ".c is held back")
			if strings.Contains(f.ValuesIn(f.Database), "secret") {
				t.Error("the target has excluded data")
			}
			if name == "replay" { // It has read the columns of the second starred_1 before it met d.
				f.EqualTables("a", "d")
			}
		})
	}
}

// Debian's pt-heartbeat runs SHOW MASTER STATUS, which MySQL 8.4 lacks.
func TestPerconaToolkitWritesByStatement(t *testing.T) {
	eachFlavor(t, servers.MySQL80, func(f *harness.Fixture) {
		run := func(tool string, arguments ...string) {
			f.Helper()
			dsn := "h=" + f.Source.Host + ",P=" + strconv.Itoa(f.Source.Port) + ",u=root"
			command := exec.CommandContext(f.Context(), harness.Debian(f.T, tool, "percona-toolkit"), append(arguments, "--no-version-check", dsn)...)
			if output, err := command.CombinedOutput(); err != nil {
				f.Fatalf("%s: %v\n%s", tool, err, output)
			}
		}
		f.Write(`CREATE TABLE parent (id INT PRIMARY KEY, name VARCHAR(9), note TEXT, at TIMESTAMP NULL, weight FLOAT);
			CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id)); INSERT INTO parent (id) SELECT n+1 FROM ` + harness.Numbers(50) + `;
			CREATE DATABASE percona; GRANT SELECT, TRIGGER ON percona.* TO repl`)
		p := f.Start()
		f.Wait()
		run("pt-table-checksum", "--databases", f.Database, "--no-check-binlog-format", "--recursion-method=none", "--chunk-size=20")
		run("pt-heartbeat", "--update", "--database=percona", "--create-table", "--run-time=1", "--interval=0.2", "--set-vars=binlog_format=STATEMENT")
		f.Write("INSERT INTO child VALUES (1)")
		f.Wait()
		f.Equal()
		harness.Contains(f.T, strings.Join(f.Lines(f.Source, "SHOW BINLOG EVENTS IN '"+lastFile(f)+"'"), "\n"), "BIT_XOR", "`percona`.`heartbeat` SET")
		if got := doubted(p); got != "" {
			f.Errorf("%s were in doubt", got)
		}
	})
}

func lastFile(f *harness.Fixture) string {
	files := harness.Captures(`(binlog\.\d+)`, strings.Join(f.Lines(f.Source, "SHOW BINARY LOGS"), "\n"))
	return files[len(files)-1]
}

func TestHistoryStopsForWantOfAGrant(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.LoadingTarget(t, servers.MariaDB))
	f.Configure("tables: [{from: '{db}.a', mode: cdc_append}]")
	f.Write(harness.TwoTables)
	f.CatchUp()
	f.Write("SET binlog_format=STATEMENT; UPDATE b SET v=2")
	f.Refused("binlog_format", "GRANT SELECT, TRIGGER ON `"+f.Database+"`.*")
	f.Exec(f.Source, "GRANT SELECT, TRIGGER ON "+f.Database+".* TO repl")
	f.CatchUp()
	f.NoRecopies()
}

func TestXAThatWasPreparedBeforeTheStart(t *testing.T) {
	eachFlavor(t, servers.MySQL84, func(f *harness.Fixture) {
		prepare := func(xid, statement string) {
			f.Write(strings.ReplaceAll("XA START '#';"+statement+"; XA END '#'; XA PREPARE '#'", "#", xid))
		}
		commit := func(xid string) *daemon.Process {
			f.Eventually("the commit", func() bool { return f.Source.Script(f.Context(), "", "XA COMMIT '"+xid+"'") == nil })
			p := f.CatchUp()
			f.Equal()
			return p
		}
		f.Write(harness.TwoTables + "CREATE DATABASE o; CREATE TABLE o.jobs (id INT PRIMARY KEY)")
		prepare("purged", "INSERT INTO b VALUES (8,8)")
		f.Write("FLUSH BINARY LOGS")
		prepare("elsewhere", "INSERT INTO o.jobs VALUES (1)")
		prepare("here", "INSERT INTO a VALUES (9,9)")
		f.Write("FLUSH BINARY LOGS")
		f.CatchUp()
		if got := doubted(commit("elsewhere")); got != "" {
			f.Errorf("%s were in doubt", got)
		}
		f.NoRecopies()
		if log := commit("here").Stderr.String(); strings.Contains(log, f.Database+".b") {
			f.Errorf("a table that it has not written was disturbed:\n%s", log)
		}
		if f.Source.Version.IsMariaDB() { // It keeps the file of a prepared transaction.
			return
		}
		f.PurgeBinlog()
		if got := doubted(commit("purged")); got != "a b" {
			f.Errorf("%q were in doubt", got)
		}
	})
}

func TestStatementInsideXA(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.LoadingTarget(t, servers.MariaDB))
	f.Write(harness.TwoTables)
	f.CatchUp()
	f.Write("SET binlog_format=STATEMENT; XA START 'x'; UPDATE a SET v=7; XA END 'x'; XA PREPARE 'x'")
	f.CatchUp() // Its comparison cannot see the change yet.
	f.Eventually("the commit", func() bool { return f.Source.Script(t.Context(), "", "XA COMMIT 'x'") == nil })
	f.CatchUp()
	f.Equal()
}

// MariaDB logs these as statements even under binlog_format=ROW.
func TestVersionedTablesWrittenByStatement(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.LoadingTarget(t, servers.MariaDB))
	f.Write(`GRANT TRIGGER ON *.* TO repl; CREATE DATABASE o;
		CREATE TABLE o.audit (n INT, s BIGINT UNSIGNED AS ROW START, e BIGINT UNSIGNED AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING;
		SET timestamp=1700000000; CREATE TABLE t (id INT PRIMARY KEY) WITH SYSTEM VERSIONING PARTITION BY SYSTEM_TIME INTERVAL 1 HOUR AUTO`)
	f.CatchUp()
	f.Write("INSERT INTO o.audit (n) VALUES (1)")
	if got := doubted(f.CatchUp()); got != "" {
		t.Errorf("%s was in doubt", got)
	}
	f.Write("SET timestamp=1700010000; DELETE FROM t WHERE id=9; INSERT INTO t VALUES (1)") // The DELETE only adds partitions.
	f.CatchUp()
	f.Expect(f.Target, "SELECT GROUP_CONCAT(id) FROM {db}.t", "1")
}

func TestStatementCopiesAWithheldTable(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.LoadingTarget(t, servers.MariaDB))
	f.Configure("exclude: ['{db}.cards']")
	f.Write(harness.TwoTables + "CREATE TABLE cards (holder INT, number CHAR(16), expires DATE); INSERT INTO cards VALUES (1, '4111', NULL); CREATE DATABASE o")
	f.CatchUp()
	f.Write("SET binlog_format=STATEMENT; CREATE TABLE first SELECT * FROM cards; CREATE TABLE o.t SELECT * FROM cards; RENAME TABLE o.t TO second")
	f.Refused("table_held_back")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(table_name ORDER BY 1) FROM information_schema.tables WHERE table_schema='{db}'", "a,b")
}

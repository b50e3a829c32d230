package schema

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/compare"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// Each statement gives a wrong result if it is lost, and another if it runs twice.
func TestCrashAtEveryPointOfDDL(t *testing.T) {
	t.Parallel()
	const setup = `CREATE TABLE a (id INT PRIMARY KEY, x INT, y INT); CREATE TABLE b LIKE a;
		CREATE TABLE p (id INT PRIMARY KEY, x INT, y INT) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES LESS THAN (99));
		INSERT INTO a VALUES (1,1,2); INSERT INTO b VALUES (2,3,4); INSERT INTO p VALUES (3,5,6),(30,7,8);`
	for name, c := range map[string]struct {
		ddl string
		// opaque is set where the definition does not show whether the statement ran.
		opaque bool
	}{
		"create":             {ddl: "CREATE TABLE c (id INT PRIMARY KEY); INSERT INTO c VALUES (1)"},
		"create and select":  {ddl: "CREATE TABLE c SELECT * FROM a"},
		"unnamed index":      {ddl: "ALTER TABLE a ADD KEY (x)"},
		"drop and add":       {ddl: "ALTER TABLE a DROP y, ADD y INT DEFAULT 9"},
		"alter and rename":   {ddl: "ALTER TABLE b ADD z INT DEFAULT 7, RENAME TO c"},
		"swap tables":        {ddl: "RENAME TABLE a TO t, b TO a, t TO b"},
		"truncate":           {ddl: "TRUNCATE a; INSERT INTO a VALUES (5,5,5)"},
		"drop and create":    {ddl: "DROP TABLE b, p; CREATE TABLE b (k INT)"},
		"truncate partition": {ddl: "ALTER TABLE p TRUNCATE PARTITION low; INSERT INTO p VALUES (4,4,4)"},
		"swap columns":       {ddl: "ALTER TABLE a CHANGE x y INT AFTER id, CHANGE y x INT FIRST; ALTER TABLE b CHANGE y x INT AFTER id, CHANGE x y INT AFTER x", opaque: true},
		"exchange":           {ddl: "ALTER TABLE p EXCHANGE PARTITION low WITH TABLE a", opaque: true},
		"recopy":             {ddl: "ALTER TABLE a ADD u CHAR(36) DEFAULT 'x', ADD n INT AUTO_INCREMENT UNIQUE", opaque: true},
	} {
		// After the statement, only the target's definitions tell the next run what has happened.
		points := harness.Always("after-ddl").AndInMatrix("before-ddl", "before-intent-done", "after-commit")
		if name == "alter and rename" || name == "drop and create" {
			points = harness.Always("before-ddl", "after-ddl", "before-intent-done", "after-commit")
		}
		for _, point := range points {
			t.Run(name+"/"+point, func(t *testing.T) {
				t.Parallel()
				for nth, crashed := 1, true; crashed; nth++ {
					f := harness.Usual(t)
					f.Write(setup)
					f.CatchUp()
					f.Write("UPDATE a SET x=x+10;" + c.ddl + "; UPDATE a SET x=x+100")
					if crashed = f.Hooked(point, nth, "kill", "--until", "caught-up").Wait() == -1; nth == 1 && !crashed {
						t.Fatal("the point was never passed")
					}
					f.CatchUp()
					if f.Equal(); !c.opaque {
						f.NoRecopies()
					}
					crashed = crashed && (*harness.Matrix || nth < 2 || strings.HasSuffix(point, "ddl"))
				}
			})
		}
	}
}

// The server goes on with a statement after its client has died.
func TestCrashDuringDDL(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.CatchUp()
	reader, err := f.Open(f.Target).BeginTx(t.Context(), nil)
	harness.Must(t, err)
	defer func() { _ = reader.Rollback() }()
	_, err = reader.ExecContext(t.Context(), "SELECT * FROM a")
	harness.Must(t, err)
	f.Write("ALTER TABLE a ADD KEY (v); INSERT INTO a VALUES (2,2)")
	p := f.Start()
	f.Eventually("the statement waits for the reader", func() bool {
		return f.Value(f.Target, "SELECT COUNT(*) FROM information_schema.processlist WHERE info LIKE 'ALTER TABLE%`{db}`.%' AND state LIKE '%lock%'") == "1"
	})
	p.Kill()
	f.Start()
	harness.Must(t, reader.Commit())
	f.Wait()
	f.Equal()
	f.NoRecopies()
}

func TestTablesEnterAndLeaveTheSelection(t *testing.T) {
	t.Parallel()
	harness.AnyPosition(t, func(f *harness.Fixture) {
		f.Write(harness.TwoTables + "CREATE TABLE out_c (id INT PRIMARY KEY); INSERT INTO out_c VALUES (1),(2)")
		f.Flags = []string{"--exclude", "out_*"}
		f.CatchUp()
		f.Write(`RENAME TABLE out_c TO c, b TO out_b; INSERT INTO c VALUES (3); UPDATE out_b SET v=9;
			CREATE TABLE d LIKE out_b; INSERT INTO d VALUES (4,4); CREATE TABLE e (x INT); INSERT INTO e VALUES (5)`)
		f.Refused("table_held_back", "c is held back")
		f.Verb(0, "disclose", "--yes", "c")
		f.CatchUp()
		f.EqualTables("a", "c", "d", "e")
		if table := f.Table("b"); table.State != "detached" {
			f.Fatalf("status is %+v", table)
		}
		f.Expect(f.Target, "SELECT v FROM {db}.b", "1")
		f.Write("RENAME TABLE out_b TO b")
		f.CatchUp()
		f.Equal()
	})
}

func TestDatabaseStatements(t *testing.T) {
	t.Parallel()
	harness.AnyPosition(t, func(f *harness.Fixture) {
		f.Write(harness.TwoTables)
		other := f.Database + "_other"
		f.Flags = []string{"--tables", f.Database + ".*," + f.Database + "_*.*"}
		f.Write("CREATE DATABASE " + f.Database + "_first")
		f.CatchUp()
		f.Write("CREATE DATABASE " + other + " COLLATE latin2_bin; CREATE TABLE " + other + ".t (s CHAR(2)); RENAME TABLE b TO " + other + ".b;" +
			"ALTER DATABASE " + other + " CHARSET koi8r; CREATE TABLE " + other + ".u (s CHAR(2)); INSERT INTO " + other + ".b VALUES (2,2)")
		f.CatchUp()
		f.Equal()
		harness.Must(f.T, compare.Equal(f.Context(), compare.Database{DB: f.Source.Root, Name: other}, compare.Database{DB: f.Target.Root, Name: other}))
		f.NoRecopies()

		f.Exec(f.Target, "CREATE TABLE "+other+".mine (x INT)")
		f.Write("DROP DATABASE " + other)
		f.CatchUp()
		f.Expect(f.Target, "SELECT GROUP_CONCAT(table_name) FROM information_schema.tables WHERE table_schema='{db}_other'", "mine")
	})
}

func TestNewTableNeverReplacesAStrangersTable(t *testing.T) {
	t.Parallel()
	for name, ddl := range map[string]string{"create": "CREATE TABLE c (id INT PRIMARY KEY, v INT)", "rename": "RENAME TABLE b TO c"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Write(harness.TwoTables)
			f.CatchUp()
			f.Meddle("CREATE TABLE c (id INT PRIMARY KEY, v INT); INSERT INTO c VALUES (7,7)")
			f.Write(ddl)
			f.Refused("target_not_empty", ".c")
			f.Expect(f.Target, "SELECT v FROM {db}.c", "7")
			f.Meddle("DROP TABLE c")
			f.CatchUp()
			f.Equal()
		})
	}
}

// No server logs such a statement today, so the test changes one on its way.
func TestUnknownStatementStops(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: []string{"--binlog-checksum=NONE"}}), harness.LoadingTarget(t, servers.MySQL84))
	f.Write(harness.TwoTables)
	f.CatchUp()
	link := harness.NewProxy(t, "127.0.0.1:0", f.Source.Address())
	f.SourceURL = strings.Replace(f.SourceURL, f.Source.Address(), link.Address, 1) + "?ssl-mode=disabled"
	link.Garble("RUNCATE")
	f.Write("TRUNCATE a")
	f.Refused("unsupported", "TSUNCATE statement at binlog.0")
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.a", "1")
}

func TestOnlineSchemaChangeTools(t *testing.T) {
	t.Parallel()
	for name, tool := range map[string]func(*harness.Fixture){"pt-online-schema-change": perconaTool, "gh-ost pattern": ghostPattern} {
		for helpers, flags := range map[string][]string{"helpers chosen": nil, "helpers excluded": {"--exclude", "_*"}} {
			t.Run(name+"/"+helpers, func(t *testing.T) {
				t.Parallel()
				f := harness.Usual(t)
				f.Flags = flags
				stop := harness.Counters(f)
				tool(f)
				stop()
				f.Equal()
				f.Expect(f.Target, "SELECT MIN(added) FROM {db}.t", "7")
				if flags == nil {
					f.NoRecopies()
				}
			})
		}
	}
}

func perconaTool(f *harness.Fixture) {
	tool, err := servers.Debian(f.Context(), "pt-online-schema-change", "percona-toolkit")
	harness.Must(f.T, err)
	output, err := exec.CommandContext(f.Context(), tool, "--execute", "--no-version-check", "--recursion-method=none", "--chunk-size=200",
		"--max-load=Threads_running=500", "--critical-load=Threads_running=500", "--alter", "ADD added INT NOT NULL DEFAULT 7, MODIFY n BIGINT NOT NULL",
		fmt.Sprintf("h=%s,P=%d,u=root,D=%s,t=t", f.Source.Host, f.Source.Port, f.Database)).CombinedOutput()
	if err != nil {
		f.Fatalf("%v\n%s", err, output)
	}
}

func ghostPattern(f *harness.Fixture) {
	f.Write(`CREATE /* gh-ost */ TABLE _t_ghc (id BIGINT AUTO_INCREMENT PRIMARY KEY, hint VARCHAR(64) NOT NULL UNIQUE, value VARCHAR(4096));
		CREATE /* gh-ost */ TABLE _t_gho LIKE t; ALTER /* gh-ost */ TABLE _t_gho ADD added INT NOT NULL DEFAULT 7;
		INSERT INTO _t_ghc VALUES (1,'state','GhostTableMigrated'); INSERT IGNORE INTO _t_gho (id,n) SELECT id,n FROM t LOCK IN SHARE MODE;
		CREATE /* gh-ost */ TABLE _t_del (id INT PRIMARY KEY) COMMENT='ghost-cut-over-sentry';
		LOCK TABLES t WRITE, _t_gho WRITE, _t_del WRITE; REPLACE INTO _t_gho (id,n) SELECT id,n FROM t; DROP /* gh-ost */ TABLE IF EXISTS _t_del;
		RENAME /* gh-ost */ TABLE t TO _t_del, _t_gho TO t; UNLOCK TABLES; DROP TABLE IF EXISTS _t_ghc, _t_del`)
}

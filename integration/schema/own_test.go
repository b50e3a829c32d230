package schema

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestWhatADBAMadeStays(t *testing.T) {
	t.Parallel()
	const (
		recopied = "ALTER TABLE t ADD n INT AUTO_INCREMENT UNIQUE"
		indexes  = "SELECT GROUP_CONCAT(index_name, '.', column_name ORDER BY BINARY index_name) FROM information_schema.statistics WHERE table_schema='{db}' AND table_name='t' AND column_name NOT IN ('id', 'n')"
		rules    = "SELECT GROUP_CONCAT(table_name, '.', constraint_name ORDER BY BINARY constraint_name) FROM information_schema.table_constraints WHERE table_schema='{db}' AND constraint_type IN ('CHECK', 'FOREIGN KEY')"
		parts    = "SELECT COUNT(*) FROM information_schema.partitions WHERE table_schema='{db}' AND table_name='t'"
		trigger  = "CREATE TRIGGER mine AFTER INSERT ON t FOR EACH ROW SET @n=1"
		triggers = "SELECT event_object_table FROM information_schema.triggers WHERE trigger_schema='{db}'"
		lookup   = "ALTER TABLE t ADD INDEX lookup (a)"
	)
	for _, c := range []struct {
		name, config, meddle, stream string
		only                         servers.Version
		refresh                      bool
		query, want                  string
		recopies                     int
	}{
		{name: "an index whose name the source takes", meddle: lookup, stream: "ALTER TABLE t ADD INDEX LOOKUP (b)", query: indexes, want: "LOOKUP.b,lookup_own_1.a"},
		{name: "an index whose name the server gives", meddle: "ALTER TABLE t ADD INDEX b (a)", stream: "ALTER TABLE t ADD INDEX (b); DROP INDEX b ON t", query: indexes, want: "b_own_1.a"},
		{name: "an index that the source adds too", meddle: lookup, stream: lookup, query: indexes, want: "lookup.a"},
		{name: "an index that the source drops if it exists", only: servers.MariaDB, meddle: lookup, stream: "DROP INDEX IF EXISTS lookup ON t", query: indexes, want: "lookup_own_1.a"},
		{name: "an index of a mapped table", config: "tables: [{from: t, metadata: true}]", meddle: lookup, stream: "CREATE INDEX lookup ON t (b)", query: indexes, want: "lookup.b,lookup_own_1.a"},
		{name: "an index through a copy", meddle: lookup, stream: recopied + ", ADD INDEX lookup (b)", query: indexes, want: "lookup.b,lookup_own_1.a", recopies: 1},
		{name: "an index whose column is renamed in a copy", meddle: lookup, stream: recopied + ", CHANGE a c INT", recopies: 1,
			query: "SELECT table_name FROM information_schema.statistics WHERE table_schema='{db}' AND index_name='lookup'", want: "t_inactive_1"},
		{name: "an index on an expression", only: servers.MySQL84, meddle: "ALTER TABLE t ADD INDEX total ((a+b))", refresh: true, recopies: 1,
			query: "SELECT table_name FROM information_schema.statistics WHERE table_schema='{db}' AND index_name='total'", want: "t"},
		{name: "an index through an online schema change", meddle: lookup, query: indexes, want: "lookup.a",
			stream: "CREATE TABLE _t_gho LIKE t; INSERT INTO _t_gho SELECT * FROM t; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del"},
		{name: "a column whose name the source takes", meddle: "ALTER TABLE t ADD c INT DEFAULT 8", stream: "ALTER TABLE t ADD c INT DEFAULT 9", refresh: true, recopies: 1,
			query: "SELECT CONCAT(c_inactive_1, c) FROM {db}.t", want: "89"},
		{name: "constraints", meddle: "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (2); ALTER TABLE t ADD CONSTRAINT mine CHECK (a>0), ADD CONSTRAINT parent FOREIGN KEY (a) REFERENCES p (id)",
			stream: recopied, query: rules, want: "t.mine,t.parent", recopies: 1},
		{name: "a check whose name the source takes", meddle: "ALTER TABLE t ADD CONSTRAINT sane CHECK (a>0)", stream: "ALTER TABLE t ADD CONSTRAINT sane CHECK (b>0)",
			query: rules, want: "t.sane,t.sane_own_1"},
		{name: "a check whose name the source takes in a copy", meddle: "ALTER TABLE t ADD CONSTRAINT sane CHECK (a>0)", stream: recopied + ", ADD CONSTRAINT sane CHECK (b>0)",
			query: rules, want: "t.sane,t.sane_own_1", recopies: 1},
		{name: "a foreign key that the server has numbered", meddle: "SET foreign_key_checks=0; ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES t (id)",
			stream: "UPDATE t SET b=1; ALTER TABLE t ADD FOREIGN KEY (b) REFERENCES t (id); ALTER TABLE t DROP FOREIGN KEY t_ibfk_1",
			query:  "SELECT GROUP_CONCAT(column_name) FROM information_schema.key_column_usage WHERE table_schema='{db}' AND referenced_table_name='t'", want: "a"},
		{name: "a check that the new rows break", meddle: "ALTER TABLE t ADD CONSTRAINT mine CHECK (a>0)", stream: "UPDATE t SET a=0", refresh: true, query: rules, want: "t_inactive_1.mine", recopies: 1},
		{name: "a check of a detached table", config: "schema_changes: keep", meddle: "ALTER TABLE t ADD CONSTRAINT mine CHECK (a>0)", stream: "DROP TABLE t", query: rules, want: "t.mine"},
		{name: "partitions", meddle: "ALTER TABLE t PARTITION BY HASH (id) PARTITIONS 3", refresh: true, query: parts, want: "3", recopies: 1},
		{name: "a trigger", config: "target_triggers: allow", meddle: trigger, stream: "UPDATE t SET b=4", refresh: true, query: triggers, want: "t", recopies: 1},
	} {
		versions := harness.Always(servers.MySQL84).AndInMatrix(servers.MariaDB)
		if c.only != "" {
			versions = harness.Always(c.only)
		}
		for _, version := range versions {
			t.Run(c.name+"/"+string(version), func(t *testing.T) {
				t.Parallel()
				f := harness.On(t, version)
				f.Configure(c.config)
				f.Write("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT); INSERT INTO t VALUES (1,2,3)")
				f.CatchUp()
				f.Meddle(c.meddle)
				f.Write(c.stream)
				if c.refresh {
					f.Verb(0, "refresh", "t")
				}
				f.CatchUp()
				f.Expect(f.Target, c.query, c.want)
				if table := f.Table("t"); table.Recopies != c.recopies {
					t.Fatalf("status is %+v", table)
				} else if table.State == "live" {
					f.Same("SELECT id, b FROM {db}.t", "SELECT id, b FROM {db}.t")
				}
			})
		}
	}
}

func TestWhatADBAMadeDuringTheFirstCopyStays(t *testing.T) {
	t.Parallel()
	const (
		lookup  = "SELECT GROUP_CONCAT(table_name, '.', column_name) FROM information_schema.statistics WHERE table_schema='{db}' AND index_name='lookup'"
		columns = "SELECT GROUP_CONCAT(column_name ORDER BY ordinal_position) FROM information_schema.columns WHERE table_schema='{db}'"
	)
	for name, c := range map[string]struct{ key, stream, config, table, columns string }{
		"a crash in a read view": {stream: "DO 0", table: "t", columns: "id,a,b"},
		"an ALTER":               {key: "PRIMARY KEY", stream: "ALTER TABLE t DROP b, ADD c INT", table: "t", columns: "id,a,c"},
		"a RENAME":               {key: "PRIMARY KEY", stream: "RENAME TABLE t TO u", table: "u", columns: "id,a,b"},
		"a new exclusion":        {key: "PRIMARY KEY", stream: "DO 0", config: "schema_changes: keep\ntables: [{from: t, exclude_columns: [b]}]", table: "t", columns: "id,a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Write("CREATE TABLE t (id INT " + c.key + ", a INT, b INT, INDEX (b)); INSERT INTO t VALUES (1,2,3)")
			f.Exits(f.Hooked("before-chunk-commit", 1, "kill"), -1)
			f.Meddle("ALTER TABLE t ADD INDEX lookup (a)")
			f.Write(c.stream)
			f.Configure(c.config)
			f.CatchUp()
			f.Expect(f.Target, lookup, c.table+".a")
			f.Expect(f.Target, columns, c.columns)
			f.Expect(f.Target, "SELECT GROUP_CONCAT(id, a) FROM {db}."+c.table, "12")
		})
	}
}

// Only MariaDB shows the trigger to the target's account.
func TestRefreshDropsNoTrigger(t *testing.T) {
	t.Parallel()
	refusals := map[servers.Version]string{servers.MariaDB: "has the trigger mine", servers.MySQL57: "has a trigger", servers.MySQL84: "has a trigger"}
	for version, refusal := range harness.LeaveToMatrix(t, refusals, servers.MySQL57) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, version)
			f.Write(harness.TwoTables)
			f.CatchUp()
			f.Meddle("CREATE TRIGGER mine AFTER INSERT ON a FOR EACH ROW SET @n=1")
			harness.Contains(t, f.Verb(1, "refresh", "a").Stderr.String(), refusal)
			f.Meddle("DROP TRIGGER mine")
			f.CatchUp()
			f.Equal()
		})
	}
}

func TestForeignKeyWithoutItsIndex(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB).AndInMatrix(servers.MariaDB118) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.GTIDSource(t, servers.MariaDB), harness.LoadingTarget(t, version))
			f.Write(`CREATE TABLE team (id INT PRIMARY KEY);
				CREATE TABLE player (id INT PRIMARY KEY, team INT, coach INT, CONSTRAINT plays FOREIGN KEY (team) REFERENCES team (id), FOREIGN KEY (coach) REFERENCES team (id));
				INSERT INTO team VALUES (1); INSERT INTO player VALUES (1,1,1);
				SET foreign_key_checks=0; ALTER TABLE player DROP INDEX plays, DROP INDEX coach`)
			const indexes = "SELECT GROUP_CONCAT(index_name) FROM information_schema.statistics WHERE table_schema='{db}' AND table_name='player'"
			f.CatchUp()
			f.Expect(f.Target, indexes, "PRIMARY")
			f.Verb(0, "refresh", "--all")
			f.Expect(f.Target, indexes, "PRIMARY")
			f.Equal()
		})
	}
}

func TestRefreshKeepsOwnColumnsWithoutAKey(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, version)
			f.Write(`CREATE TABLE k (s VARCHAR(9) CHARSET ascii, r FLOAT, d DECIMAL(4,1), e ENUM('x'));
				INSERT INTO k VALUES ('same', 0.1, 1.5, 'x'), ('same', 0.1, 1.5, 'x'), ('more', NULL, NULL, NULL), ('less', 1, 1, 'x'), ('case', 1, 1, 'x'), ('new', 1, 1, 'x')`)
			f.Meddle("CREATE TABLE k (s VARCHAR(20) CHARSET utf8mb4, r DOUBLE, d DECIMAL(9,3), e ENUM('x', 'y'), own INT DEFAULT 0)")
			f.CatchUp()
			f.Meddle("UPDATE k SET own=7; DELETE FROM k WHERE s='new'; UPDATE k SET s='CASE' WHERE s='case'; INSERT INTO k VALUES ('less', 1, 1, 'x', 7)")
			f.Write("SET sql_log_bin=0; INSERT INTO k (s) VALUES ('more'), ('more'); SET sql_log_bin=1")
			f.Verb(0, "refresh", "k")
			f.Expect(f.Target, "SELECT GROUP_CONCAT(s, own ORDER BY s, own) FROM {db}.k", "case0,less7,more0,more0,more7,new0,same7,same7")
		})
	}
}

package mapping

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestRenamedDatabasesAndTables(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [{from: '{db}.*', to: '{db}_archive.old_*'}]")
	f.Write(harness.Shop)
	f.CatchUp()
	f.Write(`CREATE TABLE c (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES a (id) ON DELETE CASCADE); INSERT INTO a VALUES (2,2); INSERT INTO c VALUES (1),(2);
		ALTER TABLE a ADD w INT DEFAULT 5; RENAME TABLE b TO d; DELETE FROM a WHERE id=1; DROP TABLE bare`)
	f.CatchUp()
	f.Expect(f.Target, "SELECT GROUP_CONCAT(table_name ORDER BY table_name) FROM information_schema.tables WHERE table_schema IN ('{db}', '{db}_archive')", "old_a,old_c,old_d")
	for _, table := range []string{"a", "c", "d"} {
		f.Same("SELECT * FROM {db}."+table, "SELECT * FROM {db}_archive.old_"+table)
	}
	f.NoRecopies()
	f.Verify(0)
}

func TestExcludedValuesNeverArrive(t *testing.T) {
	const secret = "classified"
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84}), harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: []string{"--secure-file-priv="}}))
	f.Configure("tables: ['{db}.*', {from: people, exclude_columns: [SSN], rename: {name: full_name}, schema_changes: nullable_add}]")
	f.Write(`CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(20), ssn VARCHAR(20), v CHAR(20) AS (UPPER(ssn)), UNIQUE pair (name, ssn), KEY (ssn), CHECK (ssn<>''));
		CREATE TABLE pets (owner INT, FOREIGN KEY (owner) REFERENCES people (id) ON DELETE CASCADE);
		INSERT INTO people (id, name, ssn) VALUES (1,'a','` + secret + `1'), (2,'a','` + secret + `2'), (3,'b',NULL); INSERT INTO pets VALUES (1),(3)`)
	p := f.Start()
	f.Wait()
	f.Columns("people", "id,full_name")
	f.Write(`XA START 'x'; UPDATE people SET name='c', ssn='` + secret + `3' WHERE id=1; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'; DELETE FROM people WHERE id=3;
		ALTER TABLE people DROP CHECK people_chk_1, DROP v; ALTER TABLE people CHANGE ssn tax_id VARCHAR(40); ALTER TABLE people ADD age INT DEFAULT 7;
		CREATE TABLE _people_gho LIKE people; INSERT INTO _people_gho SELECT * FROM people; DROP TABLE _people_gho; UPDATE people SET age=8 WHERE id=2`)
	f.Wait()
	f.NoRecopies()
	f.Meddle("UPDATE people SET full_name='x' WHERE id=1")
	f.Verify(0, "--repair")
	f.Verb(0, "refresh", "people")
	f.Columns("people", "id,full_name,age")
	f.Same("SELECT id, name, age FROM {db}.people", "SELECT * FROM {db}.people")
	f.EqualTables("pets")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(DISTINCT index_name, non_unique ORDER BY index_name) FROM information_schema.statistics WHERE table_schema='{db}' AND table_name='people'", "pair1,PRIMARY0")

	// The target's own binlog has all that was ever written there.
	for _, file := range f.Lines(f.Target, "SHOW BINARY LOGS") {
		name := regexp.MustCompile(`binlog\.\d+`).FindString(file)
		f.Expect(f.Target, "SELECT LOCATE('"+secret+"', LOAD_FILE(CONCAT(@@datadir, '"+name+"')))", "0")
	}
	if strings.Contains(p.Stderr.String(), secret) {
		t.Error("the value is in the log")
	}
}

func TestMappingsThatAreRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ tables, code, text string }{
		{"{from: a, exclude_columns: [id]}", "mapping_refused", "column of its key"},
		{"{from: a, exclude_columns: [vv]}", "mapping_refused", "no column vv"},
		{"{from: a, rename: {v: ID}}", "mapping_refused", "two columns named"},
		{"{from: bare, key: [m]}", "mapping_refused", "for its key"},
		{"{from: '*', to: one}", "table_claimed", "would both go to"},
		{"a, {from: b, exclude_columns: [v]}", "parent_not_chosen", "cannot be found by that foreign key"},
		{"{from: a, where: 'w = 1'}", "mapping_refused", "at character 1 (w = 1): the table has no such column"},
		{"{from: bare, where: 'note = 1'}", "mapping_refused", "put this value in quotes"},
		{"{from: a, mask: {id: redact}}", "mapping_refused", "gives different rows one value"},
		{"{from: a, mask: {vv: redact}}", "mapping_refused", "no column vv"},
		{"{from: a, to: one, merge: true}, {from: odd, to: one, merge: true}", "target_mismatch", "v is int in the one and bigint in the other"},
	} {
		t.Run(c.text, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Configure("tables: [" + c.tables + "]")
			f.Write(harness.Shop + "CREATE TABLE odd (id INT PRIMARY KEY, v BIGINT)")
			f.Refused(c.code, c.text)
			f.Expect(f.Target, "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name='{db}'", "0")
		})
	}
}

func TestKeyAndMetadata(t *testing.T) {
	t.Parallel()
	harness.AnyPosition(t, func(f *harness.Fixture) {
		f.Configure("metadata: yes\ntables: [a, bare, {from: named, key: n}]")
		f.Write(harness.Shop + "CREATE TABLE named (n INT, v INT); INSERT INTO named VALUES (1,1)")
		f.CatchUp()
		before := f.Value(f.Source, "SELECT UTC_TIMESTAMP()")
		f.Write("INSERT INTO a VALUES (2,2); INSERT INTO bare (n) VALUES (2),(3); DELETE FROM bare WHERE n<3 ORDER BY n DESC LIMIT 2; UPDATE named SET n=2")
		f.CatchUp()
		f.Same("SELECT n FROM {db}.bare", "SELECT n FROM {db}.bare")
		f.Expect(f.Target, "SELECT CONCAT_WS(' ', _source_database='{db}', _source_table, _source_time BETWEEN '"+before+"' AND UTC_TIMESTAMP(6)) FROM {db}.a WHERE id=2", "1 a 1")
		f.Verify(0)
		f.Write("INSERT INTO named VALUES (2,5)")
		f.Refused("target_drift", "already has a row")
	})
}

func TestShardsMerge(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	const config = "tables: [{from: 'part_*', to: '{db}.whole', merge: true}]"
	const part = "CREATE TABLE part_%d (id INT AUTO_INCREMENT PRIMARY KEY, u INT UNIQUE, v INT NOT NULL); INSERT INTO part_%[1]d VALUES (1,1,%[1]d),(2,2,%[1]d);"
	other := harness.NewFixture(t, harness.StockSource(t), f.Target)
	other.Configure(strings.ReplaceAll(config, "{db}", f.Database))
	f.Configure(config)
	other.Write(fmt.Sprintf(part, 1))
	f.Write(fmt.Sprintf(part, 1) + fmt.Sprintf(part, 2))
	f.Start()
	other.Start()
	agree := func(columns string, parts ...int) {
		t.Helper()
		f.Wait()
		other.Wait()
		for _, n := range parts {
			f.Same(fmt.Sprintf("SELECT %s FROM {db}.part_%d", columns, n), fmt.Sprintf("SELECT %s FROM {db}.whole WHERE _pipeline='{db}' AND _source_table='part_%d'", columns, n))
		}
		f.Expect(f.Target, "SELECT GROUP_CONCAT(id, u, v ORDER BY id) FROM {db}.whole WHERE _pipeline<>'{db}'", "111,221")
	}
	agree("id, u, v", 1, 2)
	f.Write(fmt.Sprintf(part, 3) + "ALTER TABLE part_1 ADD w INT NOT NULL DEFAULT 4; UPDATE part_1 SET w=id; INSERT INTO part_2 VALUES (3,3,3); ALTER TABLE part_2 ADD w INT NOT NULL DEFAULT 4; TRUNCATE part_3")
	agree("id, u, v, w", 1, 2)
	f.NoRecopies()
	f.Write("ALTER TABLE part_1 ADD x CHAR(2) NOT NULL, MODIFY v BIGINT NOT NULL; INSERT INTO part_2 VALUES (4,4,4,4); ALTER TABLE part_2 ADD x CHAR(2) NOT NULL; DROP TABLE part_3")
	agree("id, u, v, w, x", 1, 2)
	f.Meddle("UPDATE whole SET v=0 WHERE _source_table='part_2'; DELETE FROM whole WHERE _pipeline=DATABASE() AND id=1")
	f.Verb(0, "refresh", "part_2")
	f.Verify(0, "--repair")
	agree("id, u, v, w, x", 1, 2)
	f.Write("DROP TABLE part_2; ALTER TABLE part_1 DROP w")
	agree("id, u, v, x", 1)
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.whole", "4")

	other.Write("ALTER TABLE part_1 ADD x DATE")
	harness.Contains(t, other.Blocked("target_mismatch").Message, "column x is char(2)", "not date")
}

func TestSeveralDestinations(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [a, {from: a, to: twin}, {from: a, to: ids, columns: [id]}]")
	f.Write(harness.TwoTables)
	f.CatchUp()
	for _, write := range []string{
		"INSERT INTO a VALUES (2,2); ALTER TABLE a ADD w TEXT FIRST, CHANGE v x BIGINT, ADD UNIQUE (x); UPDATE a SET w='w', id=id+5",
		"ALTER TABLE a DROP w, ADD n INT AUTO_INCREMENT UNIQUE; INSERT INTO a (id) VALUES (1)", "TRUNCATE a; INSERT INTO a (id) VALUES (3)",
		"RENAME TABLE a TO gone, b TO a", "DROP TABLE a; CREATE TABLE a (id CHAR(1) PRIMARY KEY) SELECT 'x' id",
	} {
		f.Write(write)
		f.CatchUp()
		f.EqualTables("a")
		f.Same("SELECT * FROM {db}.a", "SELECT * FROM {db}.twin")
		f.Same("SELECT id FROM {db}.a", "SELECT * FROM {db}.ids")
	}
	f.Verify(0)
}

func TestEveryChangeInOrder(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("target_triggers: allow")
	f.Write(harness.TwoTables)
	script := "CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b LIKE a; CREATE TABLE seen (n SERIAL, what CHAR(9));"
	for i, event := range []string{"INSERT ON a", "UPDATE ON a", "DELETE ON a", "INSERT ON b"} {
		script += fmt.Sprintf("CREATE TRIGGER t%d AFTER %s FOR EACH ROW INSERT INTO seen (what) VALUES ('%.1[2]s%s');", i, event, event[len(event)-1:])
	}
	f.Meddle(script)
	f.CatchUp()
	f.Meddle("TRUNCATE seen")
	f.Write("INSERT INTO a VALUES (3,3); INSERT INTO b VALUES (2,2); INSERT INTO a VALUES (2,2); UPDATE a SET v=4 WHERE id=3; UPDATE a SET v=3 WHERE id=3; DELETE FROM a WHERE id=3")
	f.CatchUp()
	f.Expect(f.Target, "SELECT GROUP_CONCAT(what ORDER BY n) FROM {db}.seen", "Ia,Ib,Ia,Ua,Ua,Da")
	f.EqualTables("a", "b")
}

func TestTablesThatADBAMade(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	long := strings.Repeat("k", 60)
	f.Write(`CREATE TABLE t (` + long + ` INT PRIMARY KEY, s VARCHAR(9), d DECIMAL(4,1), at DATETIME, small INT, late INT); INSERT INTO t VALUES (1,'a',1.5,NOW(),1,1), (2,'b',NULL,NULL,2,2);
		CREATE TABLE bare (d DECIMAL(4,1)); INSERT INTO bare VALUES (1.5),(2.5); CREATE TABLE u (id INT PRIMARY KEY, v INT); INSERT INTO u VALUES (1,1)`)
	f.Meddle(`CREATE TABLE t (own SERIAL PRIMARY KEY, mine INT DEFAULT 7, small TINYINT, at DATETIME(3), d DECIMAL(9,3), s TEXT, ` + long + ` BIGINT NOT NULL);
		CREATE TABLE bare (d DECIMAL(9,3)); CREATE TABLE u (id INT NOT NULL, v INT UNIQUE)`)
	f.Configure("schema_changes: strict")
	f.Refused("target_mismatch", "lacks column late")
	f.Configure("")
	harness.Contains(t, f.Verb(0, "prepare").Stdout.String(), "ADD `late`", "ADD UNIQUE KEY `ux_t_kkk", "ADD PRIMARY KEY (`id`)")
	f.CatchUp()
	f.Meddle("UPDATE t SET mine=8 WHERE small=1")
	f.Write("UPDATE t SET s='c'; INSERT INTO t VALUES (3,'d',0,NULL,3,3); DELETE FROM bare WHERE d=1.5; ALTER TABLE t ADD more INT DEFAULT 1, DROP late")
	f.CatchUp()
	f.Meddle("UPDATE t SET d=1.501 WHERE small=1; DELETE FROM t WHERE small=2")
	if v := f.Verify(0, "--repair"); v.Repaired != 2 {
		t.Fatalf("verify gave %+v", v)
	}
	f.Meddle("UPDATE t SET s='x'")
	f.Verb(0, "refresh", "t")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(s, mine, more ORDER BY small) FROM {db}.t", "c81,c71,d71")
	f.Verify(0)

	f.Write("INSERT INTO u VALUES (2,1)")
	f.Refused("key_collision")
	f.Meddle("ALTER TABLE u DROP KEY v")
	f.Write("UPDATE t SET small=300 WHERE small=3")
	f.Refused("write_rejected", "column small")
}

// Each case starts with its source's tables copied, and must end with a query giving the same on both servers.
func TestSchemaChangesOfShapedTables(t *testing.T) {
	t.Parallel()
	const shards = "{from: '*', to: m, merge: true}"
	const slim = "{from: a, exclude_columns: v}"
	const zoned = "SET time_zone='+05:00'; ALTER TABLE a ADD at TIMESTAMP DEFAULT '2020-01-01 05:00:00';"
	const own = "CREATE TABLE a (sid SERIAL PRIMARY KEY, id INT NOT NULL, v INT, mine INT DEFAULT 7)"
	const swap = "CREATE TABLE _a_gho LIKE a; %s INSERT INTO _a_gho SELECT * FROM a; RENAME TABLE a TO _a_del, _a_gho TO a; DROP TABLE _a_del;"
	for _, c := range []struct{ name, tables, target, write, source, copy, refused string }{
		{name: "a computed column", tables: slim, write: "ALTER TABLE a ADD g INT AS (v*2) STORED, ADD d INT DEFAULT (v+1)", source: "id", copy: "* FROM {db}.a"},
		{name: "a new expression", tables: shards, write: "ALTER TABLE a ADD g INT AS (v*2) STORED; ALTER TABLE a MODIFY g INT AS (v*3) STORED", source: "g", copy: "g FROM {db}.m WHERE _source_table='a'"},
		{name: "a name that returns", tables: shards, write: "ALTER TABLE a DROP v, ADD V INT; ALTER TABLE b ADD w INT NOT NULL; ALTER TABLE a ADD w INT", source: "v, w", copy: "v, w FROM {db}.m WHERE _source_table='a'"},
		{name: "keys shard by shard", tables: shards, write: "ALTER TABLE a ADD UNIQUE (v); INSERT INTO b VALUES (2,1); ALTER TABLE a DROP PRIMARY KEY, ADD PRIMARY KEY (id, v); " +
			"ALTER TABLE b DROP PRIMARY KEY, ADD PRIMARY KEY (id, v); INSERT INTO a VALUES (1,5)", source: "id, v", copy: "id, v FROM {db}.m WHERE _source_table='a'"},
		{name: "shards in a DBA's table", tables: shards, target: "CREATE TABLE m (id INT NOT NULL, v INT)", write: "UPDATE a SET v=2", source: "id, v", copy: "id, v FROM {db}.m WHERE _source_table='a'"},
		{name: "a column that takes a chosen name", tables: "{from: a, columns: [id, v]}", write: "ALTER TABLE a ADD n INT DEFAULT 8; ALTER TABLE a DROP v; ALTER TABLE a RENAME COLUMN n TO v", refused: "table_held_back"},
		{name: "a DBA's primary key", tables: "a", target: own, write: "ALTER TABLE a DROP PRIMARY KEY, ADD PRIMARY KEY (id, v); INSERT INTO a VALUES (1,2)", source: "id, v, 7", copy: "id, v, mine FROM {db}.a"},
		{name: "a DBA's table through a swap", tables: "'*'", target: own, write: fmt.Sprintf(swap, "") + "UPDATE a SET v=2", source: "v, 7", copy: "v, mine FROM {db}.a"},
		{name: "a DBA's column", tables: "a", target: own, write: "ALTER TABLE a ADD mine INT", refused: "target_mismatch"},
		{name: "a rename in a tool's copy", tables: slim, write: fmt.Sprintf(swap, "ALTER TABLE _a_gho RENAME COLUMN v TO w;"), source: "id", copy: "* FROM {db}.a"},
		{name: "a column that may be the excluded one", tables: slim, write: fmt.Sprintf(swap, "ALTER TABLE _a_gho DROP v, ADD w INT;"), refused: "table_held_back"},
		{name: "a rename of both", tables: "{from: '*', exclude_columns: v, merge: true, to: m}", write: "ALTER TABLE a RENAME COLUMN v TO w; RENAME TABLE a TO c; CREATE TABLE a (id INT PRIMARY KEY) SELECT 0 id",
			source: "id", copy: "COUNT(*) FROM information_schema.columns WHERE table_schema='{db}' AND column_name='w'"},
		{name: "a default in a zone", tables: slim, write: zoned, source: "UNIX_TIMESTAMP(at)", copy: "UNIX_TIMESTAMP(at) FROM {db}.a"},
		{name: "a default in a zone for each shard", tables: shards, write: strings.Replace(zoned, "TABLE a", "TABLE b", 1) + zoned,
			source: "UNIX_TIMESTAMP(at)", copy: "UNIX_TIMESTAMP(at) FROM {db}.m WHERE _source_table='a'"},
		{name: "a default and the time in a zone", tables: slim, write: strings.TrimSuffix(zoned, ";") + ", ADD local DATETIME DEFAULT NOW()",
			source: "UNIX_TIMESTAMP(at), local", copy: "UNIX_TIMESTAMP(at), local FROM {db}.a"},
		{name: "labels that the session lacks", tables: slim, source: "HEX(f)", copy: "HEX(f) FROM {db}.a",
			write: "ALTER TABLE a ADD e ENUM('東','西') DEFAULT '西'; SET NAMES latin1, sql_mode=''; ALTER TABLE a RENAME COLUMN e TO f"},
		{name: "a kept column's labels", tables: "{from: a, schema_changes: keep}", source: "'西'", copy: "e FROM {db}.a",
			write: "ALTER TABLE a ADD e ENUM('東','西') DEFAULT '西'; SET NAMES latin1, sql_mode=''; ALTER TABLE a DROP e"},
		{name: "a list that loses a value", tables: slim, source: "id", copy: "id FROM {db}.a", write: "INSERT INTO a VALUES (2,2); " +
			"ALTER TABLE a PARTITION BY LIST (id) (PARTITION p VALUES IN (1,2)); ALTER TABLE a REORGANIZE PARTITION p INTO (PARTITION p VALUES IN (2))"},
		{name: "more bytes and fewer characters", tables: shards, refused: "target_mismatch", write: "ALTER TABLE a ADD s VARCHAR(9) CHARSET ascii; ALTER TABLE b ADD s VARCHAR(9) CHARSET ascii; " +
			"UPDATE b SET s='123456789'; SET sql_mode=''; ALTER TABLE a MODIFY s VARCHAR(3) CHARSET utf8mb4"},
		{name: "a float in a double", tables: shards, write: "ALTER TABLE b ADD r DOUBLE; ALTER TABLE a ADD r FLOAT DEFAULT 0.1", source: "r+0e0", copy: "r FROM {db}.m WHERE _source_table='a'"},
		{name: "a long unique index", tables: shards, write: "DROP TABLE a; CREATE TABLE a (id INT PRIMARY KEY, url VARCHAR(768) UNIQUE); INSERT INTO a VALUES (1,'u')",
			source: "url", copy: "url FROM {db}.m WHERE _source_table='a'"},
		{name: "a declared key", tables: "{from: '*', key: id}", write: "CREATE TABLE c (id INT, v INT); INSERT INTO c VALUES (2,1),(2,2)", refused: "target_drift"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Configure("tables: [" + c.tables + "]")
			f.Write(harness.TwoTables)
			f.Meddle(c.target)
			f.CatchUp()
			if f.Write(c.write); c.refused != "" {
				f.Refused(c.refused)
				return
			}
			f.CatchUp()
			f.Same("SELECT "+c.source+" FROM {db}.a", "SELECT "+c.copy)
		})
	}
}

func TestShapedTablesThatGo(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [{from: '*', to: m, merge: true, exclude_columns: v}, {from: a, to: log, mode: cdc_append, columns: [id, v]}]")
	f.Write(harness.TwoTables)
	f.CatchUp()
	f.Meddle("DROP TABLE m, log")
	f.Write("INSERT INTO a VALUES (2,2)")
	f.Refused("target_mismatch")
	f.Verb(0, "refresh", "a")
	const rows = "SELECT GROUP_CONCAT(_source_table, id ORDER BY _source_table, id) FROM {db}.m"
	f.Expect(f.Target, rows, "a1,a2,b1")
	replays(f, "log", "a", "id", "v")
	f.Write("DROP TABLE b")
	f.Verb(0, "refresh", "--all")
	f.Expect(f.Target, rows, "a1,a2")
	f.Configure("tables: [{from: '*', to: m, merge: true, exclude_columns: vv}]")
	f.Refused("mapping_refused", "no column vv")
}

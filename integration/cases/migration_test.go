package cases

import (
	"fmt"
	"slices"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// MariaDB 11.8 does not log a stored generated column in an update, and on MySQL that is a plain column.
func TestUnloggedGeneratedColumnsReachPlainColumns(t *testing.T) {
	cases := readCases(t)
	c := cases[slices.IndexFunc(cases, func(c sqlCase) bool { return c.name == "maria-generated-columns-not-logged" })]
	f := harness.NewFixture(t, harness.GTIDSource(t, servers.MariaDB118), harness.LoadingTarget(t, servers.MySQL84))
	f.Write(c.setup + `ALTER TABLE hashed DROP INDEX b; CREATE TABLE zoned (id INT PRIMARY KEY, at TIMESTAMP NULL, day DATE AS (DATE(at)) STORED);
		INSERT INTO zoned (id, at) VALUES (1, '2020-01-01 12:00')`)
	f.CatchUp()
	// In UTC this moment is on the day before.
	f.Write(c.stream + "SET time_zone='+09:00'; UPDATE zoned SET at='2020-06-02 01:00'")
	f.CatchUp()
	f.Expect(f.Target, "SELECT CONCAT(day) FROM {db}.zoned", "2020-06-02")
	f.EqualRows()
	f.NoRecopies()
}

func TestDefaultsOfEverySourceOnEveryPath(t *testing.T) {
	t.Parallel()
	for _, p := range migrations {
		if !*harness.Matrix && p.target != servers.MySQL84 { // each other target would be one more server to start
			continue
		}
		t.Run(p.String(), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.GTIDSource(t, p.source), harness.StockTarget(t, p.target))
			const create = `CREATE TABLE %s (k VARCHAR(20) PRIMARY KEY, s TEXT, e ENUM('a','é'), at TIMESTAMP, n NCHAR(2), j JSON, KEY (e));
				INSERT INTO %[1]s VALUES ('é','ÿ','é',NOW(),'ж','{"a": [1.5]}'), ('b',NULL,NULL,NOW(),NULL,NULL);`
			if p.source != servers.MySQL57 && !p.source.IsMariaDB() { // Oracle's default, which not every build has
				f.Write("ALTER DATABASE COLLATE utf8mb4_0900_ai_ci")
			}
			f.Write(fmt.Sprintf(create, "early"))
			f.CatchUp()
			f.Write(fmt.Sprintf(create, "late") + "ALTER TABLE early ADD w VARCHAR(3) DEFAULT 'ß'; DELETE FROM early WHERE k='b'; UPDATE early SET k='É'")
			f.CatchUp()
			f.Equal()
			const charsets = "SELECT GROUP_CONCAT(REPLACE(character_set_name,'mb3','') ORDER BY table_name, column_name) FROM information_schema.columns " +
				"WHERE table_schema='{db}' AND column_name<>'j'"
			f.Expect(f.Target, charsets, f.Value(f.Source, charsets))
		})
	}
}

// MySQL prints such a string with a "?" for each byte that is not ASCII.
func TestStringsInExpressionsOnEveryPath(t *testing.T) {
	t.Parallel()
	for _, p := range migrations {
		if p.source.IsMariaDB() || !*harness.Matrix && p != (path{servers.MySQL84, servers.MariaDB}) {
			continue
		}
		t.Run(p.String(), func(t *testing.T) {
			t.Parallel()
			// The stock target has NO_BACKSLASH_ESCAPES, under which MySQL cannot open a table with a quote in such a string.
			f := harness.NewFixture(t, harness.GTIDSource(t, p.source), harness.LoadingTarget(t, p.target))
			f.Write(`CREATE TABLE t (id INT PRIMARY KEY, k VARCHAR(9), accent VARCHAR(20) AS (CONCAT(k, 'é?''\\')) VIRTUAL, question VARCHAR(20) AS (CONCAT(k, '?')) VIRTUAL,
				kept VARCHAR(20) AS (CONCAT(k, _latin1 x'e9')) STORED, emoji VARCHAR(20) CHARSET utf8mb4 AS (CONCAT(id, _utf8mb4'😀')) VIRTUAL) CHARSET latin1;
				INSERT INTO t (id, k) VALUES (1, 'a')`)
			f.CatchUp()
			f.Write("INSERT INTO t (id, k) VALUES (2, 'b')")
			f.CatchUp()
			const values = "SELECT id, HEX(accent), HEX(question), HEX(kept), HEX(emoji) FROM {db}.t ORDER BY id"
			f.Same(values, values)
			f.Expect(f.Target, "SELECT HEX(accent) FROM {db}.t WHERE id=1", "61E93F275C")
			f.Verify(0)
			f.NoRecopies()
		})
	}
}

func TestTypesThatTheTargetLacks(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.GTIDSource(t, servers.MariaDB), harness.LoadingTarget(t, servers.MySQL84))
	f.Write(`CREATE TABLE t (u UUID PRIMARY KEY, a INET4, b INET6, c TEXT COMPRESSED);
		INSERT INTO t VALUES ('123e4567-e89b-12d3-a456-426614174000', '10.0.0.0', '2001:db8::', 'x'), (UUID(), NULL, NULL, NULL)`)
	f.CatchUp()
	f.Write("DELETE FROM t WHERE c IS NULL; UPDATE t SET c='y'")
	f.CatchUp()
	f.Expect(f.Target, "SELECT GROUP_CONCAT(CONCAT_WS(' ', BIN_TO_UUID(u), INET6_NTOA(a), INET6_NTOA(b), c)) FROM {db}.t",
		"123e4567-e89b-12d3-a456-426614174000 10.0.0.0 2001:db8:: y")

	f = harness.NewFixture(t, harness.GTIDSource(t, servers.MySQL96), harness.LoadingTarget(t, servers.MySQL84))
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v VECTOR(2)); INSERT INTO t VALUES (1, TO_VECTOR('[1,2]'))")
	f.CatchUp()
	f.Equal()

	f = harness.NewFixture(t, harness.GTIDSource(t, servers.MySQL84), harness.LoadingTarget(t, servers.MariaDB))
	f.Write(harness.TwoTables + "ALTER TABLE b ADD hanzi CHAR(2) CHARSET gb18030")
	f.Refused("unsupported", "column hanzi", "gb18030_chinese_ci")
	f.Expect(f.Target, "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema='{db}'", "0")
}

// A trailing space counts in utf8mb4_0900_ai_ci, and in none of the collations of 5.7.
func TestCollidingKeysNeverMerge(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"PRIMARY KEY", "UNIQUE"} {
		for _, when := range []string{"copy", "stream", "update"} {
			t.Run(key+"/"+when, func(t *testing.T) {
				t.Parallel()
				f := harness.NewFixture(t, harness.GTIDSource(t, servers.MySQL84), harness.LoadingTarget(t, servers.MySQL57))
				f.Write("CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_0900_ai_ci " + key + ", n INT); INSERT INTO t VALUES ('a',1),('b',2)")
				if when != "copy" {
					f.CatchUp()
				}
				if when == "update" {
					f.Write("UPDATE t SET k='a ' WHERE n=2")
				} else {
					f.Write("INSERT INTO t VALUES ('a ',3)")
				}
				f.Refused("key_collision", f.Database+".t")
				f.Expect(f.Target, "SELECT COALESCE(SUM(n),3) FROM {db}.t", "3")
			})
		}
	}
}

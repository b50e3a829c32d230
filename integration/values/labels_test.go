package values

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// A server copies an ENUM or SET from column to column by its labels, which need not tell the number.
func TestLabelsKeepTheirNumbersWhereTheTargetMovesRows(t *testing.T) {
	t.Parallel()
	const (
		columns = `id INT, k ENUM('a','A','b') NOT NULL, s SET('','a','A','b'), e ENUM('e','é','E','') COLLATE utf8mb4_general_ci, v INT`
		create  = "SET sql_mode=''; CREATE TABLE t (" + columns + ", PRIMARY KEY (k, id)) CHARSET utf8mb4;"
		rows    = "INSERT INTO t VALUES (1,1,3,2,0), (1,2,1,3,0), (2,2,4,4,0), (3,3,NULL,0,0), (4,1,0,NULL,0), (5,0,2,0,0);"
		numbers = "SELECT GROUP_CONCAT(CONCAT_WS(' ', id, k+0, s+0, e+0) ORDER BY id, k+0) FROM {db}.t"
		want    = "1 1 3 2,1 2 1 3,2 2 4 4,3 3 0,4 1 0,5 0 2 0"
	)
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MariaDB) {
		for _, c := range []struct{ name, config, made, then string }{
			{name: "a history", config: "mode: cdc_append"},
			{name: "a shard", config: "tables: [{from: '{db}.t', merge: true}]", then: "DO 0"},
			{name: "a table with a column of its own", made: create + "ALTER TABLE t ADD mine INT", then: "DO 0"},
			{name: "inactive columns", config: "schema_changes: keep", then: "SET sql_mode=''; ALTER TABLE t DROP s, DROP e"},
		} {
			t.Run(string(version)+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				f := harness.On(t, version)
				f.Configure(c.config)
				f.Write(create + rows)
				f.Meddle(c.made)
				f.CatchUp()
				if f.Expect(f.Target, numbers, want); c.then != "" {
					f.Write(c.then)
					f.CatchUp()
					f.Verb(0, "refresh", "t")
					f.Expect(f.Target, numbers, want)
				}
			})
		}
	}
}

// SHOW CREATE TABLE misprints all of these.
func TestExactDefaultsAndLabels(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MySQL96, servers.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.GTIDSource(t, version), harness.StockTarget(t, version))
			f.Write(`CREATE TABLE t (id INT PRIMARY KEY, e ENUM('🌲','🌵','why?') DEFAULT '🌲', s SET('a','🌲','🌵'), v VARCHAR(9) NOT NULL DEFAULT 'a🌲?',
				b BINARY(3) DEFAULT 0xFF00, f FLOAT DEFAULT -1.2345678) CHARSET utf8mb4 COLLATE utf8mb4_bin; INSERT INTO t (id,s) VALUES (1,'a,🌵')`)
			f.CatchUp()
			f.Write("INSERT INTO t (id,e,s) VALUES (2,'🌵','🌲'),(3,'why?','')")
			f.CatchUp()
			f.Write("INSERT INTO t (id) VALUES (4)")
			f.Meddle("SET sql_mode=''; INSERT INTO t (id) VALUES (4)")
			f.Equal()
		})
	}
}

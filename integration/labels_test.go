package integration

import (
	"testing"

	"github.com/replicatord/replicatord/integration/servers"
)

// A server copies an ENUM or SET from column to column by its labels, which need not tell the number.
func TestLabelsKeepTheirNumbersWhereTheTargetMovesRows(t *testing.T) {
	const (
		columns = `id INT, k ENUM('a','A','b') NOT NULL, s SET('','a','A','b'), e ENUM('e','é','E','') COLLATE utf8mb4_general_ci, v INT`
		create  = "SET sql_mode=''; CREATE TABLE t (" + columns + ", PRIMARY KEY (k, id)) CHARSET utf8mb4;"
		rows    = "INSERT INTO t VALUES (1,1,3,2,0), (1,2,1,3,0), (2,2,4,4,0), (3,3,NULL,0,0), (4,1,0,NULL,0), (5,0,2,0,0);"
		numbers = "SELECT GROUP_CONCAT(CONCAT_WS(' ', id, k+0, s+0, e+0) ORDER BY id, k+0) FROM {db}.t"
		want    = "1 1 3 2,1 2 1 3,2 2 4 4,3 3 0,4 1 0,5 0 2 0"
	)
	for _, version := range []servers.Version{servers.MySQL57, servers.MySQL84, servers.MariaDB} {
		for _, c := range []struct{ name, config, made, then string }{
			{name: "a history", config: "mode: cdc_append"},
			{name: "a shard", config: "tables: [{from: '{db}.t', merge: true}]", then: "DO 0"},
			{name: "a table with a column of its own", made: create + "ALTER TABLE t ADD mine INT", then: "DO 0"},
			{name: "inactive columns", config: "schema_changes: keep", then: "SET sql_mode=''; ALTER TABLE t DROP s, DROP e"},
		} {
			t.Run(string(version)+"/"+c.name, func(t *testing.T) {
				t.Parallel()
				f := on(t, version)
				f.configure(c.config)
				f.write(create + rows)
				f.meddle(c.made)
				f.catchUp()
				if f.expect(f.target, numbers, want); c.then != "" {
					f.write(c.then)
					f.catchUp()
					f.verb(0, "refresh", "t")
					f.expect(f.target, numbers, want)
				}
			})
		}
	}
}

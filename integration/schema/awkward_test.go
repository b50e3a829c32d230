package schema

import (
	"fmt"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// Statements that a policy, a selection or a DBA's work on the target makes hard to follow.
func TestAwkwardStatements(t *testing.T) {
	t.Parallel()
	const (
		one     = "CREATE TABLE t (id INT PRIMARY KEY, c INT); INSERT INTO t VALUES (1,7);"
		keep    = "schema_changes: keep"
		outside = "exclude: ['{db}.out_*']"
		ranges  = " PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (%d), PARTITION p1 VALUES LESS THAN MAXVALUE);"
		family  = "CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) %s);" +
			"INSERT INTO p VALUES (1),(2); INSERT INTO c VALUES (1,1),(2,2);"
		dated = "CREATE TABLE t (id INT PRIMARY KEY, d DATE); INSERT INTO t VALUES (1,'2021-01-01');"
	)
	for _, c := range []struct {
		name                          string
		maria                         bool
		config, setup, meddle, stream string
		// The run ends in the error refused, or with want on the target, or else with equal tables.
		refused, query, want string
	}{
		{name: "keep, with a check on the column", config: keep, setup: one + "ALTER TABLE t ADD CHECK (c IS NOT NULL)",
			stream: "ALTER TABLE t DROP c; INSERT INTO t VALUES (2)", query: "SELECT CONCAT(COUNT(*), MAX(c)) FROM {db}.t", want: "27"},
		{name: "keep, with partitioning", config: keep, setup: one + "ALTER TABLE t PARTITION BY HASH (id)",
			stream: "ALTER TABLE t DROP c REMOVE PARTITIONING", query: "SELECT c FROM {db}.t", want: "7"},
		{name: "keep, dropped twice", maria: true, config: keep, setup: one,
			stream: "ALTER TABLE t DROP COLUMN IF EXISTS c; ALTER TABLE t DROP COLUMN IF EXISTS c", query: "SELECT c FROM {db}.t", want: "7"},
		{name: "keep, added if absent", maria: true, config: keep, setup: one,
			stream: "ALTER TABLE t DROP c; ALTER TABLE t ADD COLUMN IF NOT EXISTS c INT DEFAULT 3", query: "SELECT CONCAT(c, c_inactive_1) FROM {db}.t", want: "37"},
		{name: "keep, replaced by a copy", config: keep, setup: one,
			stream: "ALTER TABLE t DROP c, ADD c INT AUTO_INCREMENT UNIQUE", query: "SELECT CONCAT(c, c_inactive_1) FROM {db}.t", want: "17"},
		{name: "a tool under nullable_add", config: "schema_changes: nullable_add", setup: one,
			stream: "CREATE TABLE n LIKE t; ALTER TABLE n ADD w INT; INSERT INTO n (id,c) SELECT * FROM t; RENAME TABLE t TO old, n TO t; DROP TABLE old"},
		{name: "out, in and dropped", config: outside, setup: one + "CREATE TABLE other (n INT)", stream: "RENAME TABLE t TO out_t; RENAME TABLE out_t TO t; DROP TABLE t"},
		{name: "a parent goes out and trades names", config: outside, setup: fmt.Sprintf(family, "") + "CREATE TABLE q (n INT)",
			stream: "RENAME TABLE p TO out_p; RENAME TABLE q TO p, out_p TO q"},
		{name: "a cascade from outside, for a while", config: outside, setup: fmt.Sprintf(family, "ON DELETE CASCADE"),
			stream: "RENAME TABLE p TO out_p; DELETE FROM out_p WHERE id=1; RENAME TABLE out_p TO p"},
		{name: "a cascading parent has a parent outside", config: outside,
			setup:  fmt.Sprintf(family, "ON UPDATE CASCADE") + "CREATE TABLE out_g (id INT PRIMARY KEY); INSERT INTO out_g VALUES (1)",
			stream: "ALTER TABLE p ADD g INT DEFAULT 1, ADD FOREIGN KEY (g) REFERENCES out_g (id); UPDATE p SET id=5 WHERE id=1",
			query:  "SELECT GROUP_CONCAT(p ORDER BY id) FROM {db}.c", want: "5,2"},
		{name: "a float default that the source prints", setup: one, stream: "CREATE TABLE u (f FLOAT DEFAULT 1.2345678) SELECT id FROM t",
			query: "SELECT DEFAULT(f)=f FROM {db}.u", want: "1"},
		{name: "a column computed in German", setup: dated, refused: "write_rejected",
			stream: "SET lc_time_names='de_DE'; ALTER TABLE t ADD m VARCHAR(20) AS (DATE_FORMAT(d,'%M')) STORED"},
		{name: "a MERGE table", setup: one + "ALTER TABLE t ENGINE=MyISAM", stream: "CREATE TABLE m (id INT PRIMARY KEY, c INT) ENGINE=MERGE UNION=(t)", refused: "unsupported"},
		{name: "a changed expression", setup: "CREATE TABLE t (id INT PRIMARY KEY, g INT AS (id*2) STORED)",
			meddle: "ALTER TABLE t MODIFY g INT AS (id*3) STORED", stream: "INSERT INTO t (id) VALUES (2)", refused: "write_rejected"},
		{name: "changed partitions", setup: "CREATE TABLE t (id INT PRIMARY KEY)" + fmt.Sprintf(ranges, 3) + "INSERT INTO t VALUES (1),(5),(20)",
			meddle: "ALTER TABLE t" + fmt.Sprintf(ranges, 10), stream: "ALTER TABLE t DROP PARTITION p0"},
		{name: "a replaced parent", setup: fmt.Sprintf(family, "ON DELETE CASCADE"), stream: "DELETE FROM p WHERE id=1", refused: "target_mismatch",
			meddle: "RENAME TABLE p TO backup; CREATE TABLE p LIKE backup; INSERT INTO p SELECT * FROM backup"},
		{name: "a replaced table is not truncated", setup: one, meddle: "DROP TABLE t; CREATE TABLE t SELECT 'mine' m", stream: "TRUNCATE t",
			refused: "target_mismatch", query: "SELECT m FROM {db}.t", want: "mine"},
		{name: "a replaced table is not dropped", setup: one, meddle: "DROP TABLE t; CREATE TABLE t SELECT 'mine' m", stream: "DROP TABLE t",
			query: "SELECT m FROM {db}.t", want: "mine"},
		{name: "a DBA's key outlasts a copy", setup: one, meddle: "CREATE TABLE mine (id INT, FOREIGN KEY (id) REFERENCES t (id))",
			stream: "ALTER TABLE t ADD n INT AUTO_INCREMENT UNIQUE", want: "t",
			query: "SELECT referenced_table_name FROM information_schema.referential_constraints WHERE constraint_schema='{db}'"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, map[bool]servers.Version{false: servers.MySQL84, true: servers.MariaDB}[c.maria])
			f.Configure(c.config)
			f.Write(c.setup)
			f.CatchUp()
			f.Meddle(c.meddle)
			f.Write(c.stream)
			if c.refused != "" {
				f.Refused(c.refused)
			} else {
				f.CatchUp()
			}
			if c.query != "" {
				f.Expect(f.Target, c.query, c.want)
			} else if c.refused == "" {
				f.Equal()
			}
		})
	}
}

// The definition is the same after it as before, so it cannot show whether the statement ran.
func TestCrashAfterColumnsShift(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, cur INT, prev INT); INSERT INTO t VALUES (1,10,5)")
	f.CatchUp()
	f.Write("ALTER TABLE t DROP prev, CHANGE cur prev INT, ADD cur INT AFTER id")
	f.Exits(f.Hooked("after-ddl", 1, "kill"), -1)
	f.CatchUp()
	f.Equal()
}

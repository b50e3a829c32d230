package replay

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestMeddlingWhileDownIsNoticed(t *testing.T) {
	t.Parallel()
	for name, meddle := range map[string]string{
		"a trigger":         "CREATE TRIGGER meddle BEFORE INSERT ON a FOR EACH ROW SET NEW.s='x'",
		"another collation": "ALTER TABLE a MODIFY s CHAR(2) CHARSET koi8r",
		"another type":      "ALTER TABLE a MODIFY v FLOAT",
		"a dropped table":   "DROP TABLE a",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, servers.MariaDB) // which shows triggers to any writer
			f.Write(harness.TwoTables + "ALTER TABLE a ADD s CHAR(2)")
			f.CatchUp()
			f.Meddle(meddle)
			f.Write("BEGIN; UPDATE b SET v=2; INSERT INTO a VALUES (2, 123456789, 'é'); COMMIT")
			f.Refused("target_mismatch", f.Database+".a ")
			f.Expect(f.Target, "SELECT v FROM {db}.b", "1")
		})
	}
}

// A batch of many tables looks at each after its write. What an earlier transaction saw must not count.
func TestOneOfManyTablesIsAlteredUnderTheWriter(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	each := func(format string) (script string) {
		for n := range 20 {
			script += fmt.Sprintf(format, n)
		}
		return script
	}
	f.Write(each("CREATE TABLE t%d (id INT PRIMARY KEY, v INT);"))
	p := f.Start()
	f.Wait()
	f.Write("BEGIN;" + each("INSERT INTO t%d VALUES (1, 1);") + "COMMIT")
	f.Wait()
	f.Meddle("ALTER TABLE t7 MODIFY v FLOAT") // it rounds without a warning
	f.Write("BEGIN;" + each("UPDATE t%d SET v=16777217;") + "COMMIT")
	f.Eventually("the batch is refused or committed", func() bool {
		return strings.Contains(p.Stderr.String(), "target_mismatch") || f.Value(f.Target, "SELECT v FROM {db}.t0") != "1"
	})
	f.Expect(f.Target, "SELECT v FROM {db}.t0", "1")
	f.Stop(p)
	f.Meddle("ALTER TABLE t7 MODIFY v INT")
	f.CatchUp()
	f.Equal()
}

func TestMeddlingIsNoticed(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, meddle, write, code string }{
		{"a deleted row", "DELETE FROM a", "DELETE FROM a", "target_drift"},
		{"an added row", "INSERT INTO a VALUES (2,0)", "INSERT INTO a VALUES (2,2)", "target_drift"},
		{"a unique value in the way", "UPDATE p SET u=-1; INSERT INTO p VALUES (9,1,0)", "UPDATE p SET v=1", "target_drift"},
		{"a narrowed column", "ALTER TABLE a MODIFY v TINYINT", "INSERT INTO a VALUES (2,31337)", "write_rejected"},
		{"a narrowed column, by LOAD DATA", "ALTER TABLE a MODIFY v TINYINT", "INSERT INTO a SELECT n+2, 31337 FROM " + harness.Numbers(100), "write_rejected"},
		{"a new unique key", "ALTER TABLE a ADD UNIQUE (v)", "INSERT INTO a VALUES (2,2)", "target_drift"},
		{"a column that takes the value in silence", "ALTER TABLE a MODIFY v FLOAT", "INSERT INTO a VALUES (2,123456789)", "target_mismatch"},
		{"a column of its own", "ALTER TABLE a ADD mine INT", "INSERT INTO a VALUES (2,2)", "target_mismatch"},
		{"before DDL", "ALTER TABLE a MODIFY v FLOAT", "ALTER TABLE a MODIFY v BIGINT; INSERT INTO a VALUES (2,2)", "target_mismatch"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Write(harness.TwoTables + "CREATE TABLE p (id INT PRIMARY KEY, u INT UNIQUE, v INT); INSERT INTO p VALUES (1,1,0)")
			p := f.Start()
			f.Wait()
			f.Write("UPDATE a SET v=2") // so that the table has passed its first check
			f.Wait()
			f.Meddle(c.meddle)
			before := f.Value(f.Target, "SELECT GROUP_CONCAT(id, v) FROM {db}.a")
			f.Write(c.write)
			f.Await(p, `"blocked"`)
			harness.Contains(t, p.Stderr.String(), c.code)
			if strings.Contains(strings.ReplaceAll(p.Stderr.String(), ":31337", ""), "31337") {
				t.Error("row content reached the log")
			}
			f.Expect(f.Target, "SELECT GROUP_CONCAT(id, v) FROM {db}.a", before)
		})
	}
}

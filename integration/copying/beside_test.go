package copying

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// A chunk has been read, and waits. Replay changes its rows meanwhile, which the chunk must know again by their keys, whatever
// their types: one has come from a SELECT, and the other from the binlog.
func TestAChunkLeavesOutTheRowsThatReplayHasWritten(t *testing.T) {
	t.Parallel()
	key := [][2]string{
		{"INT(6) ZEROFILL", "42"}, {"DECIMAL(8,3) ZEROFILL", "0.5"}, {"DECIMAL(8,3)", "-0.25"}, {"CHAR(6) CHARSET latin1", "'é  '"},
		{"VARCHAR(6) CHARSET utf16", "'x '"}, {"CHAR(4) CHARSET utf32", "'y'"}, {"BINARY(4)", "'b'"}, {"DATETIME(3)", "'2020-01-02 03:04:05.060'"},
		{"TIMESTAMP(2)", "'2020-01-02 03:04:05.10'"}, {"TIME(1)", "'-01:02:03.0'"}, {"YEAR", "0"}, {"ENUM('p','q')", "'q'"},
		{"BIT(9)", "257"}, {"FLOAT", "0.1"}, {"DOUBLE", "1e22"},
	}
	var columns, names, values []string
	for i, part := range key {
		columns, names, values = append(columns, fmt.Sprintf("k%d %s NOT NULL", i, part[0])), append(names, fmt.Sprint("k", i)), append(values, part[1])
	}
	create := fmt.Sprintf("CREATE TABLE t (id INT, v INT, %s, PRIMARY KEY (id, %s))", strings.Join(columns, ", "), strings.Join(names, ", "))
	for _, version := range harness.Always(servers.MySQL84, servers.MariaDB).AndInMatrix(servers.MySQL57, servers.MySQL80, servers.MySQL96, servers.MariaDB118) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, version)
			f.Write("CREATE TABLE live (id INT PRIMARY KEY); " + create + "; INSERT INTO t SELECT n, 0, " + strings.Join(values, ", ") + " FROM " + harness.Numbers(10))
			f.CatchUp()
			p := f.Hooked("chunk-read", 1, "hold")
			f.Wait()
			f.Launch(nil, "refresh", f.Database+".t")
			f.Await(p, "hook chunk-read")
			f.Write("UPDATE t SET v=1 WHERE id=1; DELETE FROM t WHERE id=2; UPDATE t SET id=-3 WHERE id=3; INSERT INTO live VALUES (1)")
			f.Eventually("replay goes on while the chunk waits", func() bool { return f.Value(f.Target, "SELECT COUNT(*) FROM {db}.live") == "1" })
			fmt.Fprintln(p.Stdin)
			f.Wait()
			f.Equal()
		})
	}
}

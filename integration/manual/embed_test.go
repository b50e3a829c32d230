package manual

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// The example stops at any DDL on its source, so it gets one of its own.
func TestEmbeddingExample(t *testing.T) {
	t.Parallel()
	example := filepath.Join(t.TempDir(), "embed")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", example, "../../examples/embed").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.LoadingTarget(t, servers.MariaDB))
	const tables = `CREATE TABLE t (id INT PRIMARY KEY, v VARBINARY(9), f FLOAT); CREATE TABLE keyless (v INT);
		CREATE TABLE child (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE);`
	f.Write(tables + "CREATE TABLE wider (id BIGINT PRIMARY KEY); INSERT INTO t SELECT n, x'00ff5c', 16777216 FROM " + harness.Numbers(5000))
	f.Meddle(tables + "CREATE TABLE wider (id INT PRIMARY KEY)")
	start := func(table string) *daemon.Process {
		dsn := fmt.Sprintf("TARGET_DSN=apply:%s@tcp(%s)/%s", servers.Password, f.Target.Address(), f.Database)
		p, err := daemon.Binary(example).Start(t.Context(), []string{"SOURCE_URL=" + f.Source.URL("repl", ""), dsn}, f.Database, table)
		harness.Must(t, err)
		f.Started = append(f.Started, p)
		return p
	}
	arrives := func(script string, id int) {
		f.Write(fmt.Sprintf("%s; INSERT INTO t (id) VALUES (%d)", script, id))
		f.Eventually("the row arrives", func() bool { return f.Value(f.Target, fmt.Sprint("SELECT COUNT(*) FROM {db}.t WHERE id=", id)) == "1" })
	}
	for table, code := range map[string]string{"keyless": "unsupported", "child": "unsupported", "wider": "target_mismatch"} {
		harness.Contains(t, f.Exits(start(table), 1).Stderr.String(), code)
	}

	p := start("t")
	f.Await(p, "following")
	arrives("UPDATE t SET id=id+9000 WHERE id<9; DELETE FROM t WHERE id=9", -1)
	f.EqualTables("t")
	p.Signal(syscall.SIGINT)
	f.Exits(p, 0)

	f.Write("DELETE FROM t WHERE id=10") // a second copy would leave this row
	p = start("t")
	arrives("UPDATE t SET v=NULL", -2)
	f.EqualTables("t")
	f.Write("TRUNCATE keyless")
	harness.Contains(t, f.Exits(p, 1).Stderr.String(), "holds a statement")

	// The source gives the same GTIDs to other transactions.
	f.Eventually("no one reads the binlog", func() bool {
		_, err := f.Source.Root.ExecContext(t.Context(), "RESET MASTER")
		return err == nil
	})
	f.Write(strings.Repeat("UPDATE t SET f=f*2 WHERE id=11;", 50))
	harness.Contains(t, f.Exits(start("t"), 1).Stderr.String(), "source_changed")
}

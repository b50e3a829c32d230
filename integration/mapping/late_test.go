package mapping

import (
	"fmt"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestIncrementalLoadFindsLateCommits(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.Loader(t, version)
			f.Configure(`tables:
  - {from: t, mode: incremental_upsert, cursor: at}
  - {from: t, to: shard, merge: true, rename: {name: title}, mode: incremental_upsert, cursor: at, window: 24h}
  - {from: t, to: log, mode: incremental_append, cursor: at}
  - {from: t, to: bounded, mode: incremental_upsert, cursor: at, lookback: 1h}
  - {from: queried, query: 'SELECT * FROM t', key: name, mode: incremental_upsert, cursor: at}`)
			f.Write(`CREATE TABLE t (name VARCHAR(9) CHARSET latin1 PRIMARY KEY, v INT, at DATETIME, KEY (at));
				INSERT INTO t VALUES ('a',1,'2020-01-01'), ('b',1,'2020-01-02'), ('c',1,'2020-01-03'), ('z',1,'2020-01-09')`)
			open, err := f.Open(f.Source).BeginTx(t.Context(), nil)
			harness.Must(t, err)
			// The update leaves the cursor as it is, like a second change within one second.
			for _, statement := range []string{"INSERT INTO t VALUES ('é',1,'2020-01-05'), ('n',1,NULL)", "UPDATE t SET v=2 WHERE name='b'"} {
				_, err := open.ExecContext(t.Context(), statement)
				harness.Must(t, err)
			}
			loads(f, 5*4)
			f.Write("DELETE FROM t WHERE name='c'")
			loads(f, 5) // of each, only the watermark's row
			harness.Must(t, open.Commit())
			loads(f, 3*4+3+2)
			const rows = "SELECT GROUP_CONCAT(%s, v ORDER BY %[1]s) FROM {db}.%s"
			for table, key := range map[string]string{"t": "name", "shard": "title", "queried": "name"} {
				f.Expect(f.Target, fmt.Sprintf(rows, key, table), "a1,b2,c1,é1,n1,z1")
			}
			f.Expect(f.Target, fmt.Sprintf(rows, "name", "log"), "a1,b1,c1,é1,n1,z1")
			f.Expect(f.Target, fmt.Sprintf(rows, "name", "bounded"), "a1,b1,c1,n1,z1")
			loads(f, 5)
		})
	}
}

func TestNumberThatIsFarTooHighHidesNoRow(t *testing.T) {
	t.Parallel()
	f := harness.Loader(t, servers.MySQL84)
	f.Configure(`tables:
  - {from: t, mode: incremental_upsert, cursor: n}
  - {from: t, to: log, mode: incremental_append, cursor: n, lookback: 5, window: 2000}`)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, n BIGINT, KEY (n)); INSERT INTO t VALUES (-1,-1), (-2,9000000000000)")
	loads(f, 2*2)
	for _, step := range []struct {
		change string
		read   int
	}{
		{"INSERT INTO t VALUES (-3,0)", 1 + 1},
		{"INSERT INTO t SELECT n, n+1 FROM " + harness.Numbers(3000), 3000 + 1}, // more values than one query lists
		{"INSERT INTO t VALUES (-4,NULL), (-5,5000)", 2 + 1},
	} {
		f.Write(step.change)
		loads(f, 2*step.read)
		f.Same("SELECT * FROM {db}.t", "SELECT * FROM {db}.t")
		f.Same("SELECT * FROM {db}.t", "SELECT * FROM {db}.log")
	}
}

package replay

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/server"
)

// The chunk is read at B, and the batch that follows holds A→B→A. Nothing in it may be dropped as a no-op.
func TestChangesThatCancelOutAcrossAChunkRead(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()}), harness.LoadingTarget(t, servers.MySQL84))
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, u INT UNIQUE, v CHAR(1)); INSERT INTO t VALUES (1,1,'A'), (2,2,'A'), (3,3,'A')")
	f.Exits(f.Hooked("before-chunk-commit", 1, "kill"), -1)
	locker, err := f.Open(f.Source).Conn(t.Context())
	harness.Must(t, err)
	defer locker.Close()
	_, err = locker.ExecContext(t.Context(), "LOCK TABLES t WRITE")
	harness.Must(t, err)
	p := f.Hooked("after-chunk-commit", 1, "hold")
	f.Eventually("the read waits", func() bool {
		return f.Value(f.Source, "SELECT COUNT(*) FROM information_schema.processlist WHERE user='repl' AND state LIKE '%metadata lock'") == "1"
	})
	_, err = locker.ExecContext(t.Context(), "UPDATE t SET v='B' WHERE id=1; UPDATE t SET u=9 WHERE id=2; DELETE FROM t WHERE id=3; INSERT INTO t VALUES (4,4,'B'); UNLOCK TABLES")
	harness.Must(t, err)
	f.Await(p, "hook after-chunk-commit")
	f.Write("UPDATE t SET v='A' WHERE id=1; UPDATE t SET u=2 WHERE id=2; INSERT INTO t VALUES (3,3,'A'); DELETE FROM t WHERE id=4")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(id, u, v ORDER BY id) FROM {db}.t", "11B,29A,44B")
	_, err = io.WriteString(p.Stdin, "\n")
	harness.Must(t, err)
	f.Wait()
	f.Expect(f.Target, "SELECT GROUP_CONCAT(id, u, v ORDER BY id) FROM {db}.t", "11A,22A,33A")
}

// Far from the target, round trips are the time.
// The test is not parallel: if others make the target read from disk, the daemon adds trips to read ahead.
func TestRoundTripsDoNotGrowWithTablesOrCascades(t *testing.T) {
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			const tables, cascades = 100, 300
			f := harness.On(t, version)
			create, change := "ALTER DATABASE COLLATE utf8mb4_unicode_ci;", "BEGIN;"
			for n := range tables {
				create += fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY, s VARCHAR(9), l TEXT CHARSET latin1);", n)
				change += fmt.Sprintf("INSERT INTO t%d SELECT id, id, id FROM parent LIMIT 50;", n)
			}
			for n := range cascades {
				change += fmt.Sprintf("UPDATE child SET v=1 WHERE id=%d; DELETE FROM parent WHERE id=%[1]d;", n)
			}
			f.Write(create + `CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent SELECT n FROM ` + harness.Numbers(2*cascades) + `;
				CREATE TABLE child (id INT PRIMARY KEY, v INT, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE); INSERT INTO child SELECT id, 0 FROM parent`)
			f.CatchUp()
			f.Write(change + "COMMIT")
			n := f.Network()
			f.Behind(n, f.CatchUp)
			if trips := n.Target.Trips("`" + f.Database + "`."); trips == 0 || trips > 10 {
				t.Errorf("%d round trips named the tables", trips)
			}
			f.Equal()
		})
	}
}

func TestScriptReadsInOrderAndStopsAtARefusal(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84, servers.MariaDB).AndInMatrix(servers.MySQL57) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			endpoint, err := server.ParseURL(harness.LoadingTarget(t, version).URL("apply", ""))
			harness.Must(t, err)
			conn, err := server.ConnectScripted(t.Context(), endpoint)
			harness.Must(t, err)
			defer conn.Close()
			errObjection := errors.New("objection")
			for _, c := range []struct {
				statements, read, left string
				fails                  bool
			}{
				{"SET @n=1; SELECT @n; SET @n=2; SELECT @n FROM DUAL WHERE FALSE; SELECT @n; SET @n=3", "1,,2", "3", false},
				{"SET @n=1; SELECT @n; SELECT nothing; SET @n=2; SELECT @n", "1", "1", true},
				{"SET @n=1; SELECT @n; DO nothing; SET @n=2", "1", "1", true},
				{"SET @n=1; SELECT tolerated; SET @n=2; SELECT @n; SELECT tolerated; SET @n=3", "-,2,-", "3", false},
				{"SELECT 'objection'; SET @n=4; SELECT @n", "", "4", true},
				{"SELECT 1 INTO @n", "", "1", true}, // a reader that is not called must not pass
			} {
				var read []string
				script := conn.Script()
				for statement := range strings.SplitSeq(c.statements, "; ") {
					if !strings.HasPrefix(statement, "SELECT") {
						script.Exec(statement)
						continue
					}
					script.Try(statement, func(r server.Result, err error) error {
						switch {
						case err != nil && strings.HasSuffix(statement, "tolerated"):
							read, err = append(read, "-"), nil
						case r.Text(0) == "objection":
							err = errObjection
						case err == nil:
							read = append(read, r.Text(0))
						}
						return err
					})
				}
				failure := script.Run(t.Context())
				left, err := server.Value[string](t.Context(), conn.Conn, "SELECT @n")
				if harness.Must(t, err); !slices.Equal([]string{strings.Join(read, ","), left}, []string{c.read, c.left}) || (failure != nil) != c.fails {
					t.Errorf("%s: read %q, left %s, and gave %v", c.statements, read, left, failure)
				}
			}
		})
	}
}

func TestPagesAreReadAheadOnlyFromDisk(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.GTIDSource(t, servers.MySQL84), harness.PrivateOnDisk(t, servers.Spec{Version: servers.MySQL84, Flags: []string{"--innodb-buffer-pool-size=24M"}}))
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v INT, pad BINARY(255), more VARBINARY(2000)); INSERT INTO t SELECT n, 0, '', '' FROM " + harness.Numbers(5000))
	readsAhead := func() bool {
		f.CatchUp()
		f.Write("UPDATE t SET v=v+1")
		n := f.Network()
		f.Behind(n, f.CatchUp)
		f.Equal()
		return n.Target.Trips("SELECT COUNT(*) FROM `"+f.Database+"`") > 0
	}
	readsAhead() // so that the state's pages are in memory too
	if readsAhead() {
		t.Error("rows in memory were read ahead")
	}
	if f.Write("INSERT INTO t SELECT n+5000, 0, '', REPEAT('x', 2000) FROM " + harness.Numbers(30000)); !readsAhead() {
		t.Error("rows on disk were not read ahead")
	}
}

func TestManyTablesUnderASmallPacketLimit(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.GTIDSource(t, servers.MariaDB), harness.Private(t, servers.Spec{Version: servers.MariaDB, Flags: []string{"--max-allowed-packet=16384"}}))
	create, change := "", "BEGIN;"
	for n := range 220 {
		create += fmt.Sprintf("CREATE TABLE t%060d (id INT PRIMARY KEY);", n)
		change += fmt.Sprintf("INSERT INTO t%060d VALUES (1);", n)
	}
	f.Write(create)
	f.CatchUp()
	f.Write(change + "COMMIT")
	f.CatchUp()
	f.Equal()
}

func TestMemoryStaysWithinItsSetting(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.Private(t, servers.Spec{Version: servers.MariaDB, Flags: []string{"--local-infile=ON"}}))
	f.Env = []string{"REPLICATORD_MEMORY=96MiB"}
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, b BLOB)")
	f.CatchUp()
	const wide = "INSERT INTO t SELECT %d-n, REPEAT('x', 60000) FROM %s;"
	f.Write("INSERT INTO t SELECT n, NULL FROM " + harness.Numbers(500000) + ";" + fmt.Sprintf(wide, -1, harness.Numbers(700)) +
		"XA START 'x';" + fmt.Sprintf(wide, -1000, harness.Numbers(700)) + "XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'")
	p := f.Launch(nil, "run", "--until", "caught-up")
	p.Watch()
	if _, peak := f.Exits(p, 0).Usage(); peak > 96<<20 && !*harness.Raced {
		t.Errorf("it took %d MiB", peak>>20)
	}
	f.Expect(f.Target, "SELECT CONCAT(COUNT(*), ' ', SUM(LENGTH(b))) FROM {db}.t", "501400 84000000")
}

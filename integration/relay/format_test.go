package relay

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/relay/store"
)

var recordDirectories = flag.Bool("record-directories", false, "write the relay's directories that the present format lacks; it never overwrites one")

// keptGTIDs is the file beside a recorded directory's own, with what its source had executed.
const keptGTIDs = "source-gtids.txt"

// TestStoredDirectoriesOpen serves what a relay of each format has left behind at a kill, and goes on from there with another source.
// Never edit or delete a released format's directories.
func TestStoredDirectoriesOpen(t *testing.T) {
	t.Parallel()
	for _, version := range []servers.Version{servers.MySQL84, servers.MariaDB} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			present := filepath.Join("testdata", "format-"+strconv.Itoa(store.Format), string(version))
			if _, err := os.Stat(present); errors.Is(err, fs.ErrNotExist) && *recordDirectories {
				recordDirectory(t, version, present)
			} else if err != nil {
				t.Fatalf("%v; write it with -record-directories", err)
			}
			directories, _ := filepath.Glob(filepath.Join("testdata", "format-*", string(version)))
			for _, dir := range directories {
				goOnFromDirectory(t, version, dir)
			}
		})
	}
}

func recordDirectory(t *testing.T, version servers.Version, dir string) {
	t.Helper()
	source := harness.Private(t, servers.Spec{Version: version, Flags: servers.GTIDFlags()})
	f := harness.NewFixture(t, source, source)
	f.Exec(source, "DROP DATABASE "+f.Database)
	f.Exec(source, `CREATE DATABASE kept; CREATE TABLE kept.t (id INT PRIMARY KEY, v TEXT); INSERT INTO kept.t VALUES (1, 'closed'); FLUSH BINARY LOGS;
		INSERT INTO kept.t VALUES (2, REPEAT('x', 1000)); UPDATE kept.t SET v=REPEAT('y', 65000) WHERE id=2; FLUSH BINARY LOGS; INSERT INTO kept.t VALUES (3, 'open')`)
	r := harness.StartRelay(f)
	r.Reach(source)
	reader := newReplica(f, servers.GTIDFlags()...)
	r.Follow(reader, "", 0)
	f.Eventually("a reader is recorded", func() bool {
		text, _ := os.ReadFile(filepath.Join(r.Dir, "readers"))
		return strings.Contains(string(text), "binlog.")
	})
	r.Kill()
	harness.Must(t, os.CopyFS(dir, os.DirFS(r.Dir)))
	executed := map[bool]string{false: "SELECT @@global.gtid_executed", true: "SELECT @@gtid_binlog_state"}[version.IsMariaDB()]
	harness.Must(t, os.WriteFile(filepath.Join(dir, keptGTIDs), []byte(f.Value(source, executed)), 0o644))
}

func goOnFromDirectory(t *testing.T, version servers.Version, dir string) {
	t.Helper()
	source := harness.Private(t, servers.Spec{Version: version, Flags: servers.GTIDFlags()})
	f := harness.NewFixture(t, source, source)
	// The source stands for a replica that was promoted: it has the transactions, and not their files.
	adopt := map[bool]string{false: "RESET BINARY LOGS AND GTIDS; SET GLOBAL gtid_purged='%s'", true: "RESET MASTER; SET GLOBAL gtid_binlog_state='%s'"}[version.IsMariaDB()]
	f.Exec(source, "CREATE DATABASE kept; CREATE TABLE kept.t (id INT PRIMARY KEY, v TEXT); "+fmt.Sprintf(adopt, harness.Read(t, filepath.Join(dir, keptGTIDs))))
	f.Exec(source, "INSERT INTO kept.t VALUES (4, 'new')")

	r := harness.NewRelay(f, "--retention", "3650d") // the longest, since the files keep the day on which they were closed
	harness.Must(t, os.CopyFS(r.Dir, os.DirFS(dir)))
	harness.Must(t, os.Remove(filepath.Join(r.Dir, keptGTIDs)))
	r.Start().Reach(source)
	replica := newReplica(f, servers.GTIDFlags()...)
	r.Follow(replica, "", 0)
	f.Eventually("a replica has the old transactions and the new one", func() bool {
		if problem := replicaError(f, replica); lasting.MatchString(problem) {
			f.Fatal(problem)
		}
		var rows string
		_ = replica.Root.QueryRowContext(f.Context(), "SELECT GROUP_CONCAT(LEFT(v, 3), LENGTH(v) ORDER BY id) FROM kept.t").Scan(&rows) // The table may not be there yet.
		return rows == "clo6,yyy65000,ope4,new3"
	})
}

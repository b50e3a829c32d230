// Package relay tests the relay itself, with real servers before it and real clients behind it. Package relayed tests pipelines that use one.
package relay

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/compare"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

// onOwnSource returns a fixture for no pipeline, whose source's account has only the grants that a relay needs.
func onOwnSource(t *testing.T, spec servers.Spec) *harness.Fixture {
	t.Helper()
	source := harness.Private(t, spec)
	harness.Must(t, source.Script(t.Context(), "", "SET sql_log_bin=0; REVOKE SELECT ON *.* FROM repl"))
	return harness.NewFixture(t, source, source)
}

func onMariaDB(t *testing.T) *harness.Fixture {
	t.Helper()
	return onOwnSource(t, harness.CrashSafe(servers.MariaDB))
}

// tool runs a client program as repl, against a relay unless that is nil.
func tool(f *harness.Fixture, program servers.Tool, r *harness.Relay, arguments ...string) (string, error) {
	f.Helper()
	path, err := program.Path(f.Context(), f.Source.Version)
	harness.Must(f.T, err)
	line := []string{"--no-defaults"}
	if r != nil {
		line = append(line, "--host=127.0.0.1", "--port="+strconv.Itoa(r.Port), "--user=repl", "--password="+servers.Password)
	}
	output, err := exec.CommandContext(f.Context(), path, append(line, arguments...)...).CombinedOutput()
	return string(output), err
}

// run is tool for a run that must succeed.
func run(f *harness.Fixture, program servers.Tool, r *harness.Relay, arguments ...string) string {
	f.Helper()
	output, err := tool(f, program, r, arguments...)
	if err != nil {
		f.Fatalf("%v: %v\n%s", arguments, err, output[max(0, len(output)-2000):])
	}
	return output
}

// refused demands that mysqlbinlog cannot read from a relay, and that its output holds these texts.
func refused(f *harness.Fixture, r *harness.Relay, arguments string, texts ...string) string {
	f.Helper()
	output, err := tool(f, servers.MySQLBinlog, r, append([]string{"--read-from-remote-server"}, strings.Fields(arguments)...)...)
	if err == nil {
		f.Fatalf("mysqlbinlog %s has succeeded", arguments)
	}
	harness.Contains(f.T, output, texts...)
	return output
}

// files lists the names in SHOW BINARY LOGS.
func files(f *harness.Fixture, s *servers.Server) (names []string) {
	f.Helper()
	for _, line := range f.Lines(s, "SHOW BINARY LOGS") {
		names = append(names, harness.Captures(`([\w-]+\.\d{6})`, line)[0])
	}
	return names
}

// asServer lets the fixture's helpers query a relay.
func asServer(r *harness.Relay) *servers.Server { return &servers.Server{Root: r.DB} }

// sameFiles demands that a directory has a server's files byte for byte, except for the flag that marks a file as in use.
func sameFiles(f *harness.Fixture, s *servers.Server, dir string, names []string) {
	f.Helper()
	const flagsOfFirstEvent, inUse = 4 + 17, 1
	for _, name := range names {
		want, err := s.DataFile(f.Context(), name)
		harness.Must(f.T, err)
		want[flagsOfFirstEvent] &^= inUse
		got, err := os.ReadFile(filepath.Join(dir, name))
		harness.Must(f.T, err)
		// MariaDB may add a checkpoint to its last file at any time.
		if !bytes.Equal(got, want) && (!s.Version.IsMariaDB() || name != names[len(names)-1] || !bytes.HasPrefix(want, got) || len(want)-len(got) > 100) {
			f.Fatalf("%s has %d bytes in %s and %d on the server, or other ones", name, len(got), dir, len(want))
		}
	}
}

func generation(r *harness.Relay, number int) string {
	return filepath.Join(r.Dir, fmt.Sprintf("%04d", number))
}

// newReplica returns a server that has yet to be told what to follow.
func newReplica(f *harness.Fixture, flags ...string) *servers.Server {
	f.Helper()
	return harness.Private(f.T, servers.Spec{Version: f.Source.Version, Flags: slices.Concat(flags, []string{"--relay-log=relay"}), OnLoopback: true})
}

// replicaError returns why a replica's threads have stopped or are waiting.
func replicaError(f *harness.Fixture, replica *servers.Server) string {
	f.Helper()
	rows, err := replica.Root.QueryContext(f.Context(), harness.ReplicaSQL(replica.Version, "SHOW SLAVE STATUS"))
	harness.Must(f.T, err)
	defer rows.Close()
	columns, err := rows.Columns()
	harness.Must(f.T, err)
	cells := make([]any, len(columns))
	for i := range cells {
		cells[i] = new([]byte)
	}
	for rows.Next() {
		harness.Must(f.T, rows.Scan(cells...))
	}
	harness.Must(f.T, rows.Err())
	cell := func(name string) string { return string(*cells[slices.Index(columns, name)].(*[]byte)) }
	return cell("Last_IO_Error") + cell("Last_SQL_Error")
}

// lasting matches the errors that a replica does not get past by connecting again.
var lasting = regexp.MustCompile("[Ff]atal|executing|SSL|denied|plugin")

// converges waits until a replica has a server's tables and rows.
func converges(f *harness.Fixture, s, replica *servers.Server) {
	f.Helper()
	f.Eventually("the replica is equal", func() bool {
		if problem := replicaError(f, replica); lasting.MatchString(problem) {
			f.Fatal(problem)
		}
		return compare.Equal(f.Context(), compare.Database{DB: s.Root, Name: f.Database}, compare.Database{DB: replica.Root, Name: f.Database}) == nil
	})
}

// stops waits for a replica's error.
func stops(f *harness.Fixture, replica *servers.Server, texts ...string) {
	f.Helper()
	f.Eventually("the replica stops", func() bool { return strings.Contains(replicaError(f, replica), "1236") })
	harness.Contains(f.T, replicaError(f, replica), texts...)
}

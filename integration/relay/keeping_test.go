package relay

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// writeFiles closes so many files, each with a row of 200 KB.
func writeFiles(f *harness.Fixture, count int) {
	f.Helper()
	f.Write("CREATE TABLE IF NOT EXISTS t (id INT AUTO_INCREMENT PRIMARY KEY, v LONGBLOB);" +
		strings.Repeat("INSERT INTO t (v) VALUES (REPEAT('x', 200000)); FLUSH BINARY LOGS;", count))
}

func TestKillsLeaveNoGapAndNoDuplicate(t *testing.T) {
	t.Parallel()
	for _, seed := range harness.Seeds(harness.Always(1).AndInMatrix(2, 3)) {
		random := rand.New(rand.NewPCG(seed, 0))
		f := onOwnSource(t, harness.CrashSafe([]servers.Version{servers.MySQL84, servers.MariaDB}[seed%2], "--max-binlog-size=65536"))
		bank, r := harness.NewBank(f), harness.StartRelay(f)
		replica := newReplica(f, servers.GTIDFlags()...)
		r.Follow(replica, "", 0)
		bank.Allowed.Store(1500)
		stop := bank.Work(seed, 2)
		for range 12 {
			r.Kill()
			bank.Allowed.Add(200)
			point, nth := "relay-event", 1+random.IntN(400)
			if random.IntN(3) == 0 {
				point, nth = "relay-file", 1
				f.Write("FLUSH BINARY LOGS")
			}
			f.Exits(r.Launch(fmt.Sprintf("REPLICATORD_HOOK=%s %d kill", point, nth)).Process, -1)
		}
		stop()
		r.Start().Reach(f.Source)
		sameFiles(f, f.Source, generation(r, 1), files(f, f.Source))
		converges(f, f.Source, replica)
	}
}

func damage(t *testing.T, path string, offset int) {
	t.Helper()
	content, err := os.ReadFile(path)
	harness.Must(t, err)
	content[offset] ^= 1
	harness.Must(t, os.WriteFile(path, content, 0o600))
}

func TestDamagedFilesAreFetchedAgain(t *testing.T) {
	t.Parallel()
	f := onOwnSource(t, harness.CrashSafe(servers.MariaDB, "--binlog-checksum=NONE"))
	writeFiles(f, 2)
	f.Write("INSERT INTO t (v) VALUES (REPEAT('y', 200000))")
	r := harness.StartRelay(f)
	r.Reach(f.Source)
	names := files(f, f.Source)
	closed, open := names[len(names)-2], names[len(names)-1]
	for _, name := range []string{closed, open} {
		damage(t, filepath.Join(generation(r, 1), name), 100_000)
	}
	replica := newReplica(f)
	r.Follow(replica, "", 0)
	converges(f, f.Source, replica)
	f.Write("INSERT INTO t (v) VALUES ('after')")
	converges(f, f.Source, replica)
	sameFiles(f, f.Source, generation(r, 1), names)

	f.Stop(r.Process)
	damage(t, filepath.Join(generation(r, 1), open), 100_000)
	r.Start().Reach(f.Source)
	sameFiles(f, f.Source, generation(r, 1), names)

	f.PurgeBinlog()
	damage(t, filepath.Join(generation(r, 1), closed), 100_000)
	refused(f, r, closed)
	f.Await(r.Process, "no source that answers has a damaged file")
	if output := refused(f, r, closed, "no source that answers has it"); strings.Contains(output, "Write_rows") {
		t.Fatal("the damaged event was sent")
	}
}

func TestLimitsPurgeAndWarnBefore(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	writeFiles(f, 1)
	r := harness.StartRelay(f, "--max-size", "2MiB")
	r.Reach(f.Source)
	names := files(f, f.Source)
	f.Exec(asServer(r), fmt.Sprintf("CALL report_checkpoint('stopped', 'server_id %s', '%s', 4)", f.Value(f.Source, "SELECT @@server_id"), names[len(names)-1]))
	writeFiles(f, 8)
	f.Await(r.Process, "will soon have to purge what a reader needs")
	run(f, servers.MySQLBinlog, r, "--read-from-remote-server", names[len(names)-1])

	f.Stop(r.Process)
	writeFiles(f, 4)
	r.Start().Reach(f.Source)
	f.Await(r.Process, "no longer has a reader's position")
	refused(f, r, names[len(names)-1], "Could not find first log file name")
	f.Exec(asServer(r), "CALL forget_reader('stopped')")

	f.Stop(r.Process)
	r.Flags = []string{"--retention", "1s"}
	r.Start()
	f.Eventually("only the open file is left", func() bool {
		left, err := os.ReadDir(generation(r, 1))
		return err == nil && len(left) == 2 && len(files(f, asServer(r))) == 1
	})
}

func TestStart(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	writeFiles(f, 2)
	gtid := f.Value(f.Source, "SELECT @@gtid_binlog_pos")
	writeFiles(f, 2)
	names := files(f, f.Source)
	last := len(names) - 1
	for point, want := range map[string]string{"initial": names[0], "latest": names[last], gtid: names[last-2], names[last-1] + ":500": names[last-1]} {
		if got := files(f, asServer(harness.StartRelay(f, "--start", point)))[0]; got != want {
			t.Errorf("from %s it starts with %s, want %s", point, got, want)
		}
	}
	written := time.Now()
	f.Eventually("a second has passed", func() bool { return time.Since(written) > time.Second })
	if got := files(f, asServer(harness.StartRelay(f, "--start", time.Now().UTC().Format(time.RFC3339Nano))))[0]; got != names[last] {
		t.Errorf("from now it starts with %s", got)
	}
	for _, point := range []string{"binlog.000099:4", "0-7-99", "2001-01-01T00:00:00Z"} {
		harness.Contains(t, f.Exits(harness.NewRelay(f, "--start", point).Launch().Process, 1).Stderr.String(), "start_refused", point)
	}
}

// MySQL sends no transaction without a GTID once it has gtid_mode=ON.
func TestChangesOfMySQLWhileItRuns(t *testing.T) {
	t.Parallel()
	f := onOwnSource(t, servers.Spec{Version: servers.MySQL80, Flags: []string{"--early-plugin-load=keyring_file.so", "--keyring-file-data={dir}/keyring"}})
	writeFiles(f, 1)
	startRelay := func() *harness.Relay {
		r := harness.NewRelay(f)
		r.SourceURL += "?timeout=2s" // It looks at the source twice in that time.
		return r.Start()
	}
	early := startRelay()
	early.Reach(f.Source)
	f.Write("SET GLOBAL enforce_gtid_consistency=ON; SET GLOBAL gtid_mode=OFF_PERMISSIVE; SET GLOBAL gtid_mode=ON_PERMISSIVE; SET GLOBAL gtid_mode=ON")
	writeFiles(f, 1)
	late := startRelay()
	f.Write("SET GLOBAL gtid_purged='+aaaaaaaa-0000-0000-0000-000000000001:1-5'")
	for _, r := range []*harness.Relay{early, late} {
		r.Reach(f.Source)
		f.Eventually("the relay knows of the GTIDs", func() bool {
			return f.Value(asServer(r), "SELECT @@gtid_mode") == "ON" && f.Value(asServer(r), "SELECT @@gtid_purged") == f.Value(f.Source, "SELECT @@gtid_purged")
		})
	}
	before := files(f, asServer(early))
	f.Write("SET GLOBAL binlog_encryption=ON; INSERT INTO t (v) VALUES ('secret')")
	f.Await(early.Process, "binlog_encrypted")
	if after := files(f, asServer(early)); !slices.Equal(before, after) {
		t.Fatalf("the relay has kept %v", after)
	}
	f.Write("SET GLOBAL binlog_encryption=OFF")
	f.Stop(early.Process)
	f.Await(early.Launch().Process, "binlog_encrypted")
}

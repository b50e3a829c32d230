package replay

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/binlog"
)

// A session that takes another server id and sequence number logs what a replica logs for its primary.
func TestMariaDBGTIDsOutOfOrder(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.LoadingTarget(t, servers.MariaDB))
	insert := func(domain, server, sequence, id string) {
		f.Write("SET gtid_domain_id=" + domain + ", server_id=" + server + ", gtid_seq_no=" + sequence + "; INSERT INTO t VALUES (" + id + ")")
	}
	holds := func(ids string) { f.Expect(f.Target, "SELECT GROUP_CONCAT(id ORDER BY id) FROM {db}.t", ids) }
	until := func(code int, gtids string) string { return f.Verb(code, "run", "--until", gtids).Stderr.String() }
	f.Write("CREATE TABLE t (id INT PRIMARY KEY)")
	insert("0", "2", "50", "1")
	f.CatchUp()

	insert("0", "1", "20", "2")
	f.CatchUp() // the source's last number is lower than the position's
	holds("1,2")

	insert("0", "2", "51", "3")
	insert("0", "1", "21", "4")
	insert("0", "2", "52", "5")
	harness.Contains(t, until(1, "0-3-21"), "until_refused", "no transaction 0-3-21")
	until(0, "0-2-51")
	holds("1,2,3")
	until(0, "0-1-21") // it has a lower number than the position, and follows it
	holds("1,2,3,4")
	harness.Contains(t, until(1, "0-2-51"), "until_refused", "lies past")

	// The first domain goes on to another server before the second is at its point, where the binlog ends.
	insert("0", "1", "22", "6")
	insert("7", "1", "1", "7")
	until(0, "0-2-52,7-1-1,")
	holds("1,2,3,4,5,6,7")

	// The first domain's point already precedes the position.
	insert("7", "1", "2", "8")
	insert("7", "1", "3", "9")
	until(0, "0-2-52,7-1-2")
	holds("1,2,3,4,5,6,7,8")

	f.Start()
	insert("0", "2", "53", "10")
	f.Wait()
	insert("0", "1", "23", "11")
	f.Wait()
	f.Equal()
	f.NoRecopies()
}

func TestUntilTaggedGTIDs(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()}), harness.LoadingTarget(t, servers.MySQL84))
	f.Write("CREATE TABLE t (id INT PRIMARY KEY)")
	f.CatchUp()
	f.Write("INSERT INTO t VALUES (1); SET gtid_next='AUTOMATIC:job'; INSERT INTO t VALUES (2)")
	point := f.Value(f.Source, "SELECT @@gtid_executed")
	f.Write("SET gtid_next='AUTOMATIC:job'; INSERT INTO t VALUES (3)")
	for range 2 {
		f.Verb(0, "run", "--until", point)
		f.Expect(f.Target, "SELECT GROUP_CONCAT(id) FROM {db}.t", "1,2")
	}
	f.CatchUp()
	harness.Contains(t, f.Verb(1, "run", "--until", point).Stderr.String(), "until_refused", "lies past")
}

// The position's file is still listed, and is purged before it can be read.
func TestPurgeDuringTheCheckIsNoReset(t *testing.T) {
	t.Parallel()
	for _, version := range []servers.Version{servers.MySQL84, servers.MariaDB} {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: version, Flags: servers.GTIDFlags()}), harness.LoadingTarget(t, servers.MySQL84))
			f.Write(harness.TwoTables)
			at, err := binlog.Head(t.Context(), f.SourceURL)
			harness.Must(t, err)
			f.Write("FLUSH BINARY LOGS")

			link, gate := f.Network().Source, f.Network().Source
			s, err := source.ConnectURL(t.Context(), servers.URLThrough(link.Address, "repl", f.Database))
			harness.Must(t, err)
			defer s.Close()
			gate.Hold(proxy.Both)
			link.Move(gate.Address)
			result := make(chan error, 1)
			go func() {
				_, err := binlog.Continues(t.Context(), s, at)
				result <- err
			}()
			f.Eventually("the check connects to read the file", func() bool { return gate.Connections() > 0 })
			f.PurgeBinlog()
			gate.Hold(0)
			harness.Must(t, <-result)
		})
	}
}

// A dump is loaded without the binlog, and adds the GTIDs of its own source to gtid_purged.
func TestDumpAddsToGTIDPurged(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: servers.GTIDFlags()}), harness.LoadingTarget(t, servers.MySQL84))
	f.SourceURL += "?timeout=2s"
	f.Write(harness.TwoTables)
	f.Start()
	f.Wait()
	f.Unlogged("SET GLOBAL gtid_purged='+aaaaaaaa-0000-0000-0000-000000000001:1-50'; INSERT INTO a VALUES (2,2)")
	harness.Contains(t, f.Blocked("binlog_unavailable").Message, "gtid_purged")
	f.Verb(0, "refresh", "--all")
	f.Wait()
	f.Equal()
}

package relay

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// everyKindOfTransaction ends its transactions in each way that a binlog knows. One event takes more than a packet.
func everyKindOfTransaction(v servers.Version, gtids bool) string {
	script := `CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB); CREATE TABLE m (id INT PRIMARY KEY) ENGINE=MyISAM;
		INSERT INTO t VALUES (1, 'one'); INSERT INTO m VALUES (1);
		BEGIN; INSERT INTO t VALUES (2, ''); SAVEPOINT s; INSERT INTO t VALUES (3, ''); ROLLBACK TO s; COMMIT;
		XA START 'a'; INSERT INTO t VALUES (4, ''); XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a';
		XA START 'b'; INSERT INTO t VALUES (5, ''); XA END 'b'; XA COMMIT 'b' ONE PHASE;
		FLUSH BINARY LOGS;
		CREATE PROCEDURE p() START TRANSACTION;
		INSERT INTO t VALUES (6, REPEAT('x', 17000000)); UPDATE t SET v='small' WHERE id=6;
		SET binlog_format=STATEMENT; SET @id=7; INSERT INTO t VALUES (@id, 'statement'); INSERT INTO m VALUES (@id); SET binlog_format=ROW;`
	if v != servers.MySQL57 || !gtids {
		script += "CREATE TABLE c SELECT id FROM t;"
	}
	switch {
	case v.IsMariaDB():
		script += `SET GLOBAL log_bin_compress=ON, GLOBAL log_bin_compress_min_len=10; ALTER TABLE m ADD note INT; INSERT INTO t VALUES (8, REPEAT('y', 500));
			SET gtid_domain_id=5; INSERT INTO m VALUES (8, 8); SET gtid_domain_id=0;`
	case v != servers.MySQL57:
		script += "SET binlog_transaction_compression=ON; INSERT INTO t VALUES (8, REPEAT('y', 500));"
	}
	if gtids && (v == servers.MySQL84 || v == servers.MySQL96) {
		script += "SET gtid_next='AUTOMATIC:tag'; INSERT INTO t VALUES (9, 'tagged'); SET gtid_next=AUTOMATIC;"
	}
	return script + "FLUSH BINARY LOGS; INSERT INTO t VALUES (10, 'last')"
}

func TestEveryClientGetsTheSourcesBytes(t *testing.T) {
	type variant struct {
		version servers.Version
		gtids   bool
		flags   []string
	}
	variants := map[string]variant{
		"8.4": {servers.MySQL84, true, nil}, "5.7 by files, no checksums": {servers.MySQL57, false, []string{"--binlog-checksum=NONE"}}, "MariaDB": {servers.MariaDB, true, nil},
		"8.4 by files": {servers.MySQL84, false, nil}, "5.7": {servers.MySQL57, true, nil}, "8.0": {servers.MySQL80, true, nil}, "9.6": {servers.MySQL96, true, nil},
		"MariaDB by files, no checksums": {servers.MariaDB, false, []string{"--binlog-checksum=NONE"}}, "11.8": {servers.MariaDB118, true, nil}, "11.8 by files": {servers.MariaDB118, false, nil},
	}
	for name, v := range harness.LeaveToMatrix(t, variants, "8.4 by files", "5.7", "8.0", "9.6", "MariaDB by files, no checksums", "11.8", "11.8 by files") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			flags := append([]string{"--performance-schema=ON", "--max-allowed-packet=64M", "--innodb-flush-log-at-trx-commit=2", "--loose-innodb-redo-log-capacity=100M"}, v.flags...)
			if v.version.IsMariaDB() {
				flags = append(flags, "--innodb-log-file-size=64M")
			}
			if v.gtids {
				flags = append(flags, servers.GTIDFlags()...)
			}
			f := onOwnSource(t, servers.Spec{Version: v.version, Flags: flags})
			f.Write(everyKindOfTransaction(v.version, v.gtids))
			r := harness.StartRelay(f)
			replica, first := newReplica(f, flags...), ""
			if !v.gtids {
				first = files(f, f.Source)[0]
			}
			r.Follow(replica, first, 4)
			converges(f, f.Source, replica)

			// The relay and the replica each go on from the middle of a file.
			f.Exec(replica, harness.ReplicaSQL(v.version, "STOP SLAVE"))
			f.Stop(r.Process)
			f.Write("INSERT INTO t VALUES (11, 'while they were stopped')")
			r.Start().Reach(f.Source)
			f.Exec(replica, harness.ReplicaSQL(v.version, "START SLAVE"))
			converges(f, f.Source, replica)
			acceptsHeartbeats(f, replica)
			harness.Must(t, f.Source.Crash(t.Context()))
			harness.Must(t, f.Source.Revive(t.Context()))
			f.Write("INSERT INTO t VALUES (12, 'after a crash')")
			converges(f, f.Source, replica)

			second := harness.NewRelay(f)
			second.SourceURL = r.URL()
			second.Start().Reach(f.Source)
			names := files(f, f.Source)
			sameFiles(f, f.Source, generation(r, 1), names)
			sameFiles(f, f.Source, generation(second, 1), names)
			checkStatements(f, r, names)
			harness.Contains(t, run(f, servers.MySQLBinlog, nil, "--verify-binlog-checksum", "-v", filepath.Join(generation(r, 1), names[len(names)-1])), "after a crash")
			if v.version != servers.MariaDB118 { // 10.11's program connects to no server of a later series.
				checkMySQLBinlog(f, r, names)
			}
			harness.Contains(t, strings.Join(f.Lines(asServer(r), "SHOW RELAY READERS"), "\n"), "server_id "+f.Value(replica, "SELECT @@server_id"), "relay ")
		})
	}
}

func acceptsHeartbeats(f *harness.Fixture, replica *servers.Server) {
	f.Helper()
	count := "SELECT count_received_heartbeats FROM performance_schema.replication_connection_status"
	if replica.Version.IsMariaDB() {
		count = "SELECT variable_value FROM information_schema.global_status WHERE variable_name='Slave_received_heartbeats'"
	}
	before := f.Value(replica, count)
	f.Eventually("a heartbeat is counted", func() bool { return f.Value(replica, count) != before })
	if problem := replicaError(f, replica); problem != "" {
		f.Fatal(problem)
	}
}

func checkMySQLBinlog(f *harness.Fixture, r *harness.Relay, names []string) {
	f.Helper()
	fetched, last := f.TempDir(), names[len(names)-1]
	run(f, servers.MySQLBinlog, r, "--read-from-remote-server", "--raw", "--to-last-log", "--result-file="+fetched+"/", names[0])
	sameFiles(f, f.Source, fetched, names)
	harness.Contains(f.T, run(f, servers.MySQLBinlog, r, "--read-from-remote-server", "-v", last), "after a crash")
	refused(f, r, "binlog.000099", "Could not find first log file name")
	refused(f, r, "--start-position=99999999 "+last, "position > file size")
	refused(f, r, "--start-position=5 "+last, "bogus data in log event")
}

// checkStatements has the mysql client ask the relay what it would ask a server.
func checkStatements(f *harness.Fixture, r *harness.Relay, names []string) {
	f.Helper()
	status, gtids := "SHOW MASTER STATUS", "SELECT @@global.gtid_executed"
	if f.Source.Version == servers.MySQL84 || f.Source.Version == servers.MySQL96 {
		status = "SHOW BINARY LOG STATUS"
	}
	if f.Source.Version.IsMariaDB() {
		gtids = "SELECT @@global.gtid_binlog_pos"
	}
	harness.Contains(f.T, run(f, servers.Client, r, "--execute=SHOW BINARY LOGS; "+status), append(slices.Clone(names), "File\tPosition")...)
	f.Eventually("the relay's end is the source's", func() bool { return slices.Equal(f.Lines(f.Source, status), f.Lines(asServer(r), status)) })
	f.Expect(asServer(r), gtids, f.Value(f.Source, gtids))
	output, _ := tool(f, servers.Client, r, "--execute=SELECT * FROM t")
	harness.Contains(f.T, output, "ERROR 1235", "only questions about its binlog")
}

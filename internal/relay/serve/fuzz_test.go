package serve

import (
	"bytes"
	"slices"
	"testing"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/relay/storetest"
	"github.com/replicatord/replicatord/internal/support/fuzzing"
)

func fuzzServer(f *testing.F, mariaDB bool) *Server {
	f.Helper()
	return newServer(f, storetest.NewDisk(),
		storetest.NewBinlog(mariaDB, 1, "0-1-1").Commit("0-1-2", 9).Rotate().Commit("0-1-3", 9), storetest.NewBinlog(mariaDB, 2, "0-1-3").Commit("0-2-4", 9))
}

// FuzzLogin demands that no client gets in without knowing the salt.
func FuzzLogin(f *testing.F) {
	response := slices.Concat([]byte{0x08, 0x82, 0x38, 0}, make([]byte, 28), []byte("repl\x00\x01xshop\x00mysql_native_password\x00\x04\x01a\x01b"))
	f.Add(slices.Concat(packet(1, response), packet(3, make([]byte, 20))))
	f.Add(slices.Concat(packet(1, response[:32]), packet(2, response)))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	s := fuzzServer(f, false)
	f.Fuzz(func(t *testing.T, script []byte) {
		defer fuzzing.Bounded(t, len(script))()
		l := &login{server: s, guard: guard{Conn: scriptedClient{script: bytes.NewReader(script)}}}
		if _, err := l.run(); err == nil || l.counted {
			t.Fatal("the client has got in")
		}
	})
}

// FuzzCommands sends a statement, and then any command.
func FuzzCommands(f *testing.F) {
	const settings = "SET @master_binlog_checksum=@@global.binlog_checksum, @mariadb_slave_capability=4"
	f.Add(false, settings, byMySQLGTIDs("a:1-2"))
	f.Add(true, settings+", @slave_connect_state='0-1-2', skip_replication=1", byOffset(noWait, "", 4))
	f.Add(true, settings, byOffset(noWait, "1-binlog.000001", 165))
	for _, statement := range []string{
		"SHOW BINLOG EVENTS IN '1-binlog.000001' FROM 4 LIMIT 1, 3", "SELECT BINLOG_GTID_POS('2-binlog.000001', 4), UNIX_TIMESTAMP(NOW(6)) LIMIT 1",
		"SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'gtid_purged')", "SHOW VARIABLES LIKE 'a\\_%'", "CALL report_checkpoint('a', 'b', 'c', 4)", "SHOW RELAY READERS",
	} {
		f.Add(true, statement, []byte("\x02generation_1"))
	}
	servers := map[bool]*Server{false: fuzzServer(f, false), true: fuzzServer(f, true)}
	f.Fuzz(func(t *testing.T, mariaDB bool, statement string, command []byte) {
		defer fuzzing.Bounded(t, len(statement)+len(command))()
		query := packet(0, append([]byte{gomysql.COM_QUERY}, statement...))
		_ = runScript(t.Context(), servers[mariaDB], slices.Concat(query, packet(0, command), query))
		if streams := servers[mariaDB].Streams.Load(); streams != 0 {
			t.Fatalf("%d streams outlive their session", streams)
		}
	})
}

package serve

import (
	"bytes"
	"context"
	"crypto/tls"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/relay/storetest"
	"github.com/replicatord/replicatord/internal/server"
)

var must = storetest.Must

const password = "the password"

func newServer(t testing.TB, disk store.Disk, binlogs ...*storetest.Binlog) *Server {
	t.Helper()
	files, err := store.Open(disk, store.Limits{Retention: time.Hour}, zap.NewNop())
	must(t, err)
	for _, b := range binlogs {
		must(t, b.Feed(files, nil))
	}
	return &Server{
		Store: files, Staleness: func() time.Duration { return time.Minute }, Log: zap.NewNop(), TLS: func(string) *tls.Config { return nil },
		Password: func(user string) (string, bool) { return password, user == "repl" },
	}
}

func listen(t *testing.T, s *Server) server.Endpoint {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(t.Context(), listener) })
	t.Cleanup(serving.Wait)
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	return server.Endpoint{User: "repl", Password: password, Host: host, Port: port, SSLMode: server.Disabled}
}

func connect(t *testing.T, e server.Endpoint, settings string) *server.Wire {
	t.Helper()
	w, err := server.DialWire(t.Context(), e)
	must(t, err)
	t.Cleanup(w.Close)
	must(t, w.Exec("SET @master_binlog_checksum='CRC32', @mariadb_slave_capability=4"+settings))
	return w
}

const noWait, waiting = 0, 7

func byOffset(serverID uint32, file string, offset uint32) []byte {
	le := binary.LittleEndian
	return append(le.AppendUint32(append(le.AppendUint32([]byte{gomysql.COM_BINLOG_DUMP}, offset), 0, 0), serverID), file...)
}

// byMySQLGTIDs takes a set in which a and b stand for the UUIDs of the servers 1 and 2.
func byMySQLGTIDs(set string) []byte {
	parsed, _ := gomysql.ParseMysqlGTIDSet(strings.NewReplacer("a:", storetest.UUID(1)+":", "b:", storetest.UUID(2)+":").Replace(set))
	le := binary.LittleEndian
	return append(le.AppendUint32(le.AppendUint64(append([]byte{gomysql.COM_BINLOG_DUMP_GTID}, make([]byte, 10)...), 4), uint32(len(parsed.Encode()))), parsed.Encode()...)
}

func nextEvent(w *server.Wire) (logevent.Event, error) {
	var packet bytes.Buffer
	if err := w.ReadPacket(&packet); err != nil {
		return logevent.Event{}, err
	}
	if err := server.PacketError(packet.Bytes()); err != nil {
		return logevent.Event{}, err
	}
	if packet.Bytes()[0] == gomysql.EOF_HEADER {
		return logevent.Event{}, io.EOF
	}
	raw := packet.Bytes()[1:]
	e, ok := logevent.Parse(raw)
	if _, sound := logevent.Checksumming(true).Sum(raw); !ok || !sound {
		return e, errors.New("an event is malformed")
	}
	e.Body = logevent.Checksumming(true).Body(raw)
	return e, nil
}

// outcome lists a stream's transactions as domain-server-number, and then its error if it has one.
func outcome(t *testing.T, w *server.Wire, command []byte) string {
	t.Helper()
	must(t, w.Command(command))
	var seen []string
	for {
		e, err := nextEvent(w)
		switch begin, _ := e.Begin(); {
		case errors.Is(err, io.EOF):
			return strings.Join(seen, " ")
		case err != nil:
			return strings.Join(append(seen, err.Error()), " ")
		case e.Kind == logevent.MariaDBGTID:
			seen = append(seen, begin.ID.MariaDB().String())
		case e.Kind == logevent.MySQLGTID:
			seen = append(seen, gtid.MariaDB{Origin: gtid.Origin{Server: e.Server}, Sequence: begin.ID.Number}.String())
		}
	}
}

func expect(t *testing.T, asked, got, want string) {
	t.Helper()
	if start, open := strings.CutSuffix(want, "…"); got != want && (!open || !strings.HasPrefix(got, start)) {
		t.Errorf("%q gives\n%s, want\n%s", asked, got, want)
	}
}

const fatal = "Error 1236: "

func TestMySQLGTIDsAcrossAFailover(t *testing.T) {
	old := storetest.NewBinlog(false, 1, "0-1-2").Commit("0-1-3,0-1-4", 9).Rotate().Commit("0-1-5,0-1-6", 9)
	promoted := storetest.NewBinlog(false, 2, "0-1-4").Commit("0-1-5,0-1-6,0-1-7", 9).Rotate().Commit("0-2-1", 9)
	e := listen(t, newServer(t, storetest.NewDisk(), old, promoted))
	for have, want := range map[string]string{
		"a:1-2":       "0-1-3 0-1-4 0-1-5 0-1-6 0-1-7 0-2-1",
		"a:1-2:4:6":   "0-1-3 0-1-5 0-1-7 0-2-1",
		"a:1-5":       "0-1-6 0-1-7 0-2-1",
		"a:1-7,b:1":   "",
		"a:1":         fatal + "Cannot replicate because the source purged…",
		"":            fatal + "Cannot replicate because the source purged…",
		"a:1-7,b:1-2": fatal + "Replica has more GTIDs than…",
	} {
		expect(t, have, outcome(t, connect(t, e, ""), byMySQLGTIDs(have)), want)
	}
	for file, want := range map[string]string{
		"binlog.000002":   fatal + "Since a failover, more than one server has had a file named binlog.000002. Use GTIDs, or ask for 1-binlog.000002…",
		"1-binlog.000002": "0-1-5 0-1-6 " + fatal + "The files of…",
		"2-binlog.000001": "0-1-5 0-1-6 0-1-7 0-2-1",
		"3-binlog.000001": fatal + "Could not find first log file name…",
	} {
		expect(t, file, outcome(t, connect(t, e, ""), byOffset(noWait, file, 4)), want)
	}
	e.Generation = 1
	expect(t, "generation 1", outcome(t, connect(t, e, ""), byOffset(noWait, "binlog.000002", 4)), "0-1-5 0-1-6 Error 1105: "+server.RelayInterrupts+"…")
}

func TestNoReaderIsLedAcrossAGap(t *testing.T) {
	for _, mariaDB := range []bool{false, true} {
		e := listen(t, newServer(t, storetest.NewDisk(), storetest.NewBinlog(mariaDB, 1, "").Commit("0-1-1,0-1-2", 9), storetest.NewBinlog(mariaDB, 2, "0-1-3").Commit("0-1-4", 9)))
		for last, want := range map[int]string{1: "0-1-2 " + fatal + "…", 2: fatal + "…", 3: "0-1-4"} {
			w, command := connect(t, e, fmt.Sprintf(", @slave_connect_state='0-1-%d'", last)), byOffset(noWait, "", 4)
			if !mariaDB {
				command = byMySQLGTIDs(fmt.Sprint("a:1-", last))
			}
			expect(t, fmt.Sprint(mariaDB, last), outcome(t, w, command), want)
		}
	}
}

func TestGTIDsOfALoadedDumpCountAsPurged(t *testing.T) {
	b := storetest.NewBinlog(false, 1, "").Commit("0-1-1", 9)
	b.Origin.Unlogged = storetest.UUID(2) + ":1-9"
	e := listen(t, newServer(t, storetest.NewDisk(), b))
	expect(t, "without them", outcome(t, connect(t, e, ""), byMySQLGTIDs("")), fatal+"Cannot replicate because the source purged…")
	expect(t, "with them", outcome(t, connect(t, e, ""), byMySQLGTIDs("b:1-9")), "0-1-1")
}

func TestMariaDBGTIDs(t *testing.T) {
	// Server 3 has taken a number out of order, as it may without gtid_strict_mode.
	old := storetest.NewBinlog(true, 1, "0-1-2").Commit("0-1-3,1-1-1,0-3-9", 9).Rotate().Commit("0-1-4,1-1-2,0-1-6", 9)
	// Its successor was made from a backup, and so has that position only as its gtid_slave_pos.
	promoted := storetest.NewBinlog(true, 2, "").Commit("0-2-7", 9).Rotate().Commit("0-2-8", 9)
	promoted.Origin.Applied = "0-1-6,1-1-2"
	e := listen(t, newServer(t, storetest.NewDisk(), old, promoted))
	for have, want := range map[string]string{
		"0-1-2":       "0-1-3 1-1-1 0-3-9 0-1-4 1-1-2 0-1-6 0-2-7 0-2-8",
		"0-1-3,1-1-2": "0-3-9 0-1-4 0-1-6 0-2-7 0-2-8",
		"0-3-9,1-1-1": "0-1-4 1-1-2 0-1-6 0-2-7 0-2-8",
		"0-1-4":       "1-1-1 1-1-2 0-1-6 0-2-7 0-2-8",
		"0-1-6,1-1-2": "0-2-7 0-2-8",
		"0-2-7,9-9-9": "0-2-8",
		"0-1-5,1-1-2": fatal + "The binlog on the master is missing the GTID 0-1-5…",
		"0-1-1":       fatal + "Could not find GTID state…",
		"0-2-9":       fatal + "Error: connecting slave requested to start from GTID 0-2-9…",
		"0-4-5":       fatal + "Error: connecting slave requested to start from GTID 0-4-5…",
		"nonsense":    fatal + "Out of memory or malformed…",
	} {
		expect(t, have, outcome(t, connect(t, e, ", @slave_gtid_strict_mode=1, @slave_connect_state="+server.String(have)), byOffset(noWait, "", 4)), want)
	}
	expect(t, "until", outcome(t, connect(t, e, ", @slave_until_gtid='0-1-4'"), byOffset(noWait, "", 4)), fatal+"A relay cannot stop at a GTID…")
}

func TestASuccessorFromABackupHidesNoEarlierGeneration(t *testing.T) {
	promoted := storetest.NewBinlog(true, 2, "").Commit("0-2-3", 9)
	promoted.Origin.Applied = "0-1-2,1-1-3"
	e := listen(t, newServer(t, storetest.NewDisk(), storetest.NewBinlog(true, 1, "").Commit("0-1-1,1-1-1,0-1-2,1-1-2,1-1-3", 9), promoted))
	for have, want := range map[string]string{"": "0-1-1 1-1-1 0-1-2 1-1-2 1-1-3 0-2-3", "0-1-2,1-1-1": "1-1-2 1-1-3 0-2-3", "0-1-2,1-1-3": "0-2-3", "0-2-3": ""} {
		expect(t, have, outcome(t, connect(t, e, ", @slave_connect_state="+server.String(have)), byOffset(noWait, "", 4)), want)
	}
}

// Such a successor has logged the old primary's last transactions, and so seems to have all of them.
func TestASuccessorFromABackupThatHasReplicated(t *testing.T) {
	for held, wants := range map[string]map[string]string{
		"0-1-1,0-1-2,0-1-3,0-1-4": {"": "0-1-1 0-1-2 0-1-3 0-1-4 0-2-5", "0-1-1": "0-1-2 0-1-3 0-1-4 0-2-5", "0-1-4": "0-2-5"},
		"0-1-1,0-1-2,0-1-3":       {"0-1-1": "0-1-2 0-1-3 0-1-4 0-2-5", "0-1-3": "0-1-4 0-2-5"},
		"0-1-1":                   {"": "0-1-1 " + fatal + "Could not find GTID state…", "0-1-1": fatal + "Could not find GTID state…"},
	} {
		e := listen(t, newServer(t, storetest.NewDisk(), storetest.NewBinlog(true, 1, "").Commit(held, 9), storetest.NewBinlog(true, 2, "").Commit("0-1-4,0-2-5", 9)))
		for have, want := range wants {
			for _, strict := range []string{"0", "1"} {
				w := connect(t, e, ", @slave_gtid_strict_mode="+strict+", @slave_connect_state="+server.String(have))
				expect(t, have+" of "+held, outcome(t, w, byOffset(noWait, "", 4)), want)
			}
		}
	}
}

func TestAReaderWaitsWhileTheNextGenerationOnlyRepeats(t *testing.T) {
	s := newServer(t, storetest.NewDisk(), storetest.NewBinlog(true, 1, "").Commit("0-1-3,0-3-9,0-1-4", 9))
	w := connect(t, listen(t, s), ", @slave_connect_state='', @master_heartbeat_period=1")
	must(t, w.Command(byOffset(waiting, "", 4)))
	var seen []string
	readUpToHeartbeat := func(file string) {
		for e := (logevent.Event{}); e.Kind != logevent.Heartbeat || string(e.Body) != file; {
			var err error
			e, err = nextEvent(w)
			must(t, err)
			if begin, _ := e.Begin(); e.Kind == logevent.MariaDBGTID {
				seen = append(seen, begin.ID.MariaDB().String())
			}
		}
	}
	readUpToHeartbeat("binlog.000001")
	promoted := storetest.NewBinlog(true, 2, "")
	for _, next := range []string{"", "0-1-3,0-3-9"} {
		must(t, promoted.Commit(next, 9).Feed(s.Store, nil))
		readUpToHeartbeat("binlog.000001")
		readUpToHeartbeat("binlog.000001")
	}
	must(t, promoted.Commit("0-1-4,0-2-10", 9).Feed(s.Store, nil))
	readUpToHeartbeat("2-binlog.000001")
	expect(t, "across the failover", strings.Join(seen, " "), "0-1-3 0-3-9 0-1-4 0-2-10")
}

// countingDisk counts the files that are opened.
type countingDisk struct {
	store.Disk
	opened int
}

func (d *countingDisk) Open(name string, flag int) (store.DiskFile, error) {
	d.opened++
	return d.Disk.Open(name, flag)
}

func TestFindingAGTIDOpensFewFiles(t *testing.T) {
	const count = 200
	b := storetest.NewBinlog(false, 1, "")
	for n := 1; n <= count; n++ {
		b.Commit(fmt.Sprint("0-1-", n), 1).Rotate()
	}
	disk := &countingDisk{Disk: storetest.NewDisk()}
	newServer(t, disk, b)
	disk.opened = 0
	s := newServer(t, disk)
	if disk.opened > 8 {
		t.Errorf("the start opens %d files", disk.opened)
	}
	for n := 1; n <= count; n++ {
		have, _ := gtid.ParseSet(fmt.Sprint(storetest.UUID(1), ":1-", n))
		disk.opened = 0
		at, err := locateGTIDs(s.Store, scope{generations: s.Store.View().Held()}, 1, &mySQLFilter{have: have})
		if err != nil || at.file.Serial != uint64(n+1) || disk.opened > 2*16 {
			t.Fatalf("after GTID %d it finds %s by opening %d files: %v", n, at.file.Name, disk.opened, err)
		}
	}
}

func TestEventsAroundThePacketLimit(t *testing.T) {
	b := storetest.NewBinlog(true, 1, "")
	const justFull = server.FullPayload - 1 - logevent.HeaderSize - logevent.ChecksumSize
	b.Commit("0-1-1", justFull).Commit("0-1-2", justFull+1)
	e := listen(t, newServer(t, storetest.NewDisk(), b))
	expect(t, "large events", outcome(t, connect(t, e, ""), byOffset(noWait, "", 4)), "0-1-1 0-1-2")
}

func TestDamageIsNeverSent(t *testing.T) {
	for _, size := range []int{1000, 200_000} {
		b, disk := storetest.NewBinlog(true, 1, ""), storetest.NewDisk()
		for n := range 400_000 / size {
			b.Commit(fmt.Sprint("0-1-", n+1), size)
		}
		s := newServer(t, disk, b)
		e := listen(t, s)
		disk.Content("0001/binlog.000001")[150_000] ^= 1
		for _, want := range []string{"", "is being fetched again", "no source that answers has it"} {
			got := outcome(t, connect(t, e, ""), byOffset(noWait, "", 4))
			if strings.Contains(got, "malformed") || strings.HasSuffix(got, fmt.Sprint("0-1-", 400_000/size)) || !strings.HasSuffix(got, want) {
				t.Fatalf("got %s, want %s", got, want)
			}
			if want != "" {
				s.Store.GiveUp(1)
			}
		}
	}
}

func TestAReaderThatStallsHoldsUpNobody(t *testing.T) {
	b := storetest.NewBinlog(true, 1, "").Commit("0-1-1", 12<<20)
	s := newServer(t, storetest.NewDisk(), b)
	e := listen(t, s)
	must(t, connect(t, e, ", net_write_timeout=1").Command(byOffset(waiting, "", 4)))
	e.Generation = 1
	w := connect(t, e, ", @master_heartbeat_period=1")
	must(t, w.Command(byOffset(waiting, "", 4)))
	must(t, b.Rotate().Commit("0-1-2", 9).Feed(s.Store, nil))
	var last, before logevent.Event
	for last.Kind != logevent.Heartbeat || string(last.Body) != "binlog.000002" || int(last.End) != len(b.Files[1].Bytes()) {
		next, err := nextEvent(w)
		must(t, err)
		before, last = last, next
	}
	if staleness, _ := before.Staleness(); before.Kind != logevent.RelayStaleness || staleness != time.Minute {
		t.Fatalf("a heartbeat follows %+v", before)
	}
	await(t, func() bool { return s.Streams.Load() == 1 })
	w.Close()
	await(t, func() bool { return s.Sessions.Load() == 0 })
}

func await(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never happened")
		}
	}
}

func TestLogins(t *testing.T) {
	s := newServer(t, storetest.NewDisk())
	e := listen(t, s)
	refusal := func(e server.Endpoint) string {
		_, err := server.DialWire(t.Context(), e)
		return fmt.Sprint(server.Number(err))
	}
	expect(t, "an empty relay", refusal(e), "1105")
	must(t, storetest.NewBinlog(false, 1, "").Feed(s.Store, nil))
	for name, wrong := range map[string][2]string{"password": {"repl", "other"}, "no password": {"repl", ""}, "user": {"nobody", password}} {
		e := e
		e.User, e.Password = wrong[0], wrong[1]
		expect(t, name, refusal(e), "1045")
	}
	for range MaxSessions {
		connect(t, e, "")
	}
	expect(t, "one session too many", refusal(e), "1040")
}

// closable notes that it was closed.
type closable struct {
	net.Conn
	closed bool
}

func (c *closable) Close() error {
	c.closed = true
	return nil
}

func TestSilentClientsMakeWayOldestFirst(t *testing.T) {
	s, sockets := &Server{}, make([]closable, maxLogins+2)
	for i := range sockets {
		if loginEnded := s.admit(&sockets[i]); i == 0 {
			loginEnded()
		}
	}
	for i, socket := range sockets {
		if socket.closed != (i == 1) {
			t.Errorf("connection %d is closed: %t", i, socket.closed)
		}
	}
}

func TestTLSCanBeRequired(t *testing.T) {
	s := newServer(t, storetest.NewDisk(), storetest.NewBinlog(false, 1, "").Commit("0-1-1", 9))
	withCertificate := httptest.NewTLSServer(nil)
	withCertificate.Close()
	s.TLS, s.RequiresTLS = func(string) *tls.Config { return withCertificate.TLS }, true
	e := listen(t, s)
	if _, err := server.DialWire(t.Context(), e); server.Number(err) != 3159 {
		t.Fatalf("a login without TLS gives %v", err)
	}
	e.SSLMode = server.Required
	expect(t, "in TLS", outcome(t, connect(t, e, ""), byOffset(noWait, "", 4)), "0-1-1")
}

func TestLimitsOfASession(t *testing.T) {
	e := listen(t, newServer(t, storetest.NewDisk(), storetest.NewBinlog(false, 1, "")))
	w := connect(t, e, "")
	many := make([]string, 40)
	for i := range many {
		many[i] = fmt.Sprintf("@v%d=1", i)
	}
	for statement, want := range map[string]uint16{
		"SELECT '" + strings.Repeat("x", maxStatement) + "'": gomysql.ER_NET_PACKET_TOO_LARGE,
		"SET " + strings.Join(many, ","):                     gomysql.ER_OUT_OF_RESOURCES,
		"SELECT " + strings.Repeat("NOW(", 1000):             server.ErrNotSupported,
		"SET GLOBAL read_only=0":                             server.ErrNotSupported,
		"SHOW GLOBAL STATUS LIKE 'Com_%'":                    server.ErrNotSupported,
		"SELECT @@rpl_semi_sync_source_enabled":              gomysql.ER_UNKNOWN_SYSTEM_VARIABLE,
		"CALL forget_reader('nobody')":                       gomysql.ER_WRONG_ARGUMENTS,
		"select version();":                                  0,
	} {
		if err := w.Exec(statement); server.Number(err) != want || want == 0 && err != nil {
			t.Errorf("%.40s gives %v, want %d", statement, err, want)
		}
	}
	if w.Exec("SELECT '"+strings.Repeat("x", maxCommand)+"'") == nil || w.Exec("SELECT 1") == nil {
		t.Error("the session outlives a command above the limit")
	}
}

func TestGoSQLDriverCanLogIn(t *testing.T) {
	e := listen(t, newServer(t, storetest.NewDisk(), storetest.NewBinlog(false, 1, "0-1-3")))
	db, err := sql.Open("mysql", fmt.Sprintf("repl:%s@tcp(%s:%s)/shop", password, e.Host, e.Port))
	must(t, err)
	defer db.Close()
	var name, value string
	must(t, db.QueryRowContext(t.Context(), `SHOW VARIABLES LIKE 'GTID\_pur%'`).Scan(&name, &value))
	expect(t, name, value, storetest.UUID(1)+":1-3")
}

// scriptedClient sends some bytes, and then hangs up. It ignores what it is sent.
type scriptedClient struct {
	net.Conn
	script io.Reader
}

func (c scriptedClient) Read(p []byte) (int, error)     { return c.script.Read(p) }
func (scriptedClient) Write(p []byte) (int, error)      { return len(p), nil }
func (scriptedClient) Close() error                     { return nil }
func (scriptedClient) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (scriptedClient) SetDeadline(time.Time) error      { return nil }
func (scriptedClient) SetReadDeadline(time.Time) error  { return nil }
func (scriptedClient) SetWriteDeadline(time.Time) error { return nil }

func packet(sequence byte, payload []byte) []byte {
	return slices.Concat(packetHeader(len(payload), sequence), payload)
}

func runScript(ctx context.Context, s *Server, script []byte) error {
	return newSession(s, scriptedClient{script: bytes.NewReader(script)}, 1, "repl").run(ctx)
}

package harness

import (
	"database/sql"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

// Relay is a `replicatord relay` with a directory and an address that outlast its processes.
type Relay struct {
	// Process is the last one that was launched.
	*daemon.Process
	SourceURL, Dir string
	Port           int
	Env, Flags     []string
	// DB is logged in as repl, unless LogInAs has named another account.
	DB *sql.DB
	f  *Fixture
}

// NewRelay prepares a relay of the fixture's source, and starts nothing.
func NewRelay(f *Fixture, flags ...string) *Relay {
	f.Helper()
	port, err := servers.FreePort(f.Context())
	Must(f.T, err)
	r := &Relay{SourceURL: f.Source.URL("repl", ""), Dir: filepath.Join(f.TempDir(), "relay"), Port: port, Flags: flags, f: f}
	r.LogInAs("repl")
	f.Cleanup(func() {
		r.DB.Close()
		if r.Process != nil { // It must end before its directory is removed.
			r.Kill()
		}
	})
	return r
}

// LogInAs gives DB an account.
func (r *Relay) LogInAs(user string) {
	r.f.Helper()
	if r.DB != nil {
		r.DB.Close()
	}
	db, err := sql.Open("mysql", fmt.Sprintf("%s:%s@tcp(%s)/", user, servers.Password, r.Address()))
	Must(r.f.T, err)
	db.SetMaxIdleConns(0) // The process may be another by the next query.
	r.DB = db
}

// StartRelay returns a relay that follows the fixture's source. On a shared source, pass --start latest.
func StartRelay(f *Fixture, flags ...string) *Relay {
	f.Helper()
	return NewRelay(f, flags...).Start()
}

// Launch starts a process, and does not wait for it.
func (r *Relay) Launch(env ...string) *Relay {
	r.f.Helper()
	r.Process = r.f.Command(slices.Concat(r.Env, env), slices.Concat([]string{"relay", "--source", r.SourceURL, "--dir", r.Dir, "--serve", r.Address()}, r.Flags)...)
	return r
}

// Start launches a process, and waits until it follows its source.
func (r *Relay) Start() *Relay {
	r.f.Helper()
	r.f.Await(r.Launch().Process, `"following`)
	return r
}

// Address is host:port.
func (r *Relay) Address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(r.Port)) }

// URL is what --relay takes.
func (r *Relay) URL() string { return "mysql://repl:" + servers.Password + "@" + r.Address() }

// Reach waits until the relay has all that a server has logged by now. The relay must be following that server.
func (r *Relay) Reach(s *servers.Server) {
	r.f.Helper()
	file, offset, err := EndOfBinlog(r.f, s.Root)
	Must(r.f.T, err)
	r.f.Eventually(fmt.Sprintf("the relay reaches %s:%d", file, offset), func() bool {
		if identity(r.f, r.DB) != identity(r.f, s.Root) { // first, or the end could be that of an earlier generation
			return false
		}
		at, held, err := EndOfBinlog(r.f, r.DB)
		at = at[max(0, len(at)-len(file)):] // without the number of a generation
		return err == nil && (at > file || at == file && held >= offset)
	})
}

func identity(f *Fixture, db *sql.DB) (id string) {
	_ = db.QueryRowContext(f.Context(), "SELECT @@global.server_id").Scan(&id)
	return id
}

// EndOfBinlog returns the last row of SHOW BINARY LOGS, of a server or a relay.
func EndOfBinlog(f *Fixture, db *sql.DB) (file string, size uint64, err error) {
	rows, err := db.QueryContext(f.Context(), "SHOW BINARY LOGS")
	if err != nil {
		return "", 0, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		err = rows.Scan([]any{&file, &size, new(string)}[:len(columns)]...)
	}
	if err != nil {
		return "", 0, err
	}
	return file, size, rows.Err()
}

// Follow makes a server a native replica of the relay, and starts it. With no file it goes by GTIDs. The server must be
// OnLoopback.
func (r *Relay) Follow(replica *servers.Server, file string, offset uint64) {
	r.f.Helper()
	statement := "CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT=%d, MASTER_USER='repl', MASTER_PASSWORD='%s', MASTER_CONNECT_RETRY=1, MASTER_HEARTBEAT_PERIOD=0.2, %s; START SLAVE"
	from := fmt.Sprintf("MASTER_LOG_FILE='%s', MASTER_LOG_POS=%d", file, offset)
	switch {
	case replica.Version.IsMariaDB() && file == "":
		from = "MASTER_USE_GTID=slave_pos"
	case replica.Version.IsMariaDB():
		from += ", MASTER_USE_GTID=no"
	case file == "":
		from = "MASTER_AUTO_POSITION=1"
	}
	Must(r.f.T, replica.Script(r.f.Context(), "", ReplicaSQL(replica.Version, fmt.Sprintf(statement, r.Port, servers.Password, from))))
}

var newerTerms = strings.NewReplacer("CHANGE MASTER", "CHANGE REPLICATION SOURCE", "MASTER_", "SOURCE_", "SLAVE", "REPLICA")

// ReplicaSQL words a statement about replication, which is given as MySQL 5.7 takes it, for a version.
func ReplicaSQL(v servers.Version, statement string) string {
	if v.IsMariaDB() || v == servers.MySQL57 {
		return statement
	}
	return newerTerms.Replace(statement)
}

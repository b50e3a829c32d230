// Package servers starts real MySQL and MariaDB servers for tests, the demo and
// benchmarks: in containers where an engine answers, else from packages that it
// installs, on loopback.
//
// REPLICATORD_SERVERS=containers or packages overrides the choice.
package servers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"
)

// Version names a server as the cases do.
type Version string

// The servers that can be started.
const (
	MySQL57 Version = "my57"
	MySQL80 Version = "my80"
	MySQL84 Version = "my84"
	MySQL96 Version = "my96"
	// MariaDB is 10.11.
	MariaDB    Version = "maria"
	MariaDB118 Version = "maria118"
	// DistributionMariaDB is whichever version the machine's own packages hold. It has no container.
	DistributionMariaDB Version = "maria-distribution"
)

// IsMariaDB reports whether this is any version of MariaDB.
func (v Version) IsMariaDB() bool { return v == MariaDB || v == MariaDB118 || v == DistributionMariaDB }

// Password is that of the accounts repl and apply.
const Password = "s3cret-pw"

// Spec says what to start.
type Spec struct {
	Version Version
	// Flags come after the defaults, and so override them. They may name Files as {dir}/name.
	Flags []string
	Files map[string][]byte
	// InMemory keeps the data of a server from packages in memory, if the machine has room. It still outlives a Crash.
	InMemory bool
	// OnLoopback starts it from packages even where an engine answers, so that it can reach this host's loopback.
	OnLoopback bool
}

// Server is a running server with a ROW binlog, the accounts repl and apply
// with the least grants, and root without a password.
type Server struct {
	Version Version
	Host    string
	Port    int
	// Dir holds the Spec's files and the socket, under one path here and in a container.
	Dir  string
	Root *sql.DB
	host host
	// memory holds the data, unless it is nil.
	memory *memoryDir
}

// host runs one server.
type host interface {
	// script runs the mysql client as root.
	script(ctx context.Context, database, text string) error
	// peer is the address at which other servers reach this one.
	peer(ctx context.Context) (string, int, error)
	// crash is kill -9, and revive starts the server again on its data and port.
	crash(ctx context.Context) error
	revive(ctx context.Context) error
	pid(ctx context.Context) (int, error)
	readFile(ctx context.Context, path string) ([]byte, error)
	writeFile(ctx context.Context, path string, content []byte) error
	stop() error
}

var useContainers = sync.OnceValue(func() bool {
	if choice := os.Getenv("REPLICATORD_SERVERS"); choice != "" {
		return choice == "containers"
	}
	return engineAnswers()
})

// Start starts a server and waits until it answers.
func Start(ctx context.Context, spec Spec) (_ *Server, err error) {
	s := &Server{Version: spec.Version}
	if s.Dir, err = os.MkdirTemp("", "replicatord-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("starting %s: %w", spec.Version, err), s.Stop())
		}
	}()
	for name, content := range spec.Files {
		if err := os.WriteFile(filepath.Join(s.Dir, name), content, 0o644); err != nil {
			return nil, err
		}
	}
	flags := []string{
		"--socket=" + s.Socket(), "--server-id=" + strconv.Itoa(1+rand.IntN(1<<30)), "--log-bin=binlog", "--binlog-format=ROW",
		"--skip-name-resolve", "--max-connections=500", "--loose-mysqlx=OFF", "--loose-innodb-log-writer-threads=OFF",
	}
	for _, flag := range spec.Flags {
		flags = append(flags, expand(flag, s.Dir))
	}
	if !spec.OnLoopback && useContainers() {
		err = s.startContainer(ctx, flags)
	} else {
		err = s.startProcess(ctx, flags, spec.InMemory)
	}
	if err != nil {
		return nil, err
	}
	if s.Root, err = s.Open(""); err != nil {
		return nil, err
	}
	return s, s.Script(ctx, "", `SET sql_log_bin=0;
		CREATE USER repl IDENTIFIED BY '`+Password+`', apply IDENTIFIED BY '`+Password+`';
		GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO repl;
		GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX, REFERENCES ON *.* TO apply;`)
}

// Stop ends the server and removes its data.
func (s *Server) Stop() (err error) {
	if s.Root != nil {
		_ = s.Root.Close() // it fails for connections from before a crash
	}
	if s.host != nil {
		err = s.host.stop()
	}
	if s.memory != nil {
		err = errors.Join(err, s.memory.remove())
	}
	return errors.Join(err, os.RemoveAll(s.Dir))
}

// Crash kills the server, and keeps its data for Revive.
func (s *Server) Crash(ctx context.Context) error { return s.host.crash(ctx) }

// Revive starts a crashed server again, and waits until it answers.
func (s *Server) Revive(ctx context.Context) error {
	if err := s.host.revive(ctx); err != nil {
		return err
	}
	return s.awaitAnswer(ctx, nil)
}

// PID is the server's process, as the kernel that runs it numbers that.
func (s *Server) PID(ctx context.Context) (int, error) { return s.host.pid(ctx) }

// DataFile returns the content of a file in the data directory.
func (s *Server) DataFile(ctx context.Context, name string) ([]byte, error) {
	path, err := s.dataPath(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.host.readFile(ctx, path)
}

// ReplaceDataFile overwrites a file in the data directory, which the server must not have open.
func (s *Server) ReplaceDataFile(ctx context.Context, name string, content []byte) error {
	path, err := s.dataPath(ctx, name)
	if err != nil {
		return err
	}
	return s.host.writeFile(ctx, path, content)
}

func (s *Server) dataPath(ctx context.Context, name string) (string, error) {
	var dir string
	err := s.Root.QueryRowContext(ctx, "SELECT @@datadir").Scan(&dir)
	return filepath.Join(dir, name), err
}

// Address is host:port.
func (s *Server) Address() string { return net.JoinHostPort(s.Host, strconv.Itoa(s.Port)) }

// Socket is the path of the Unix socket.
func (s *Server) Socket() string { return filepath.Join(s.Dir, "mysql.sock") }

// URL is what replicatord takes, for repl or apply.
func (s *Server) URL(user, database string) string {
	return "mysql://" + user + ":" + Password + "@" + s.Address() + "/" + database
}

// URLThrough is URL for a proxy at another address, which must see what is said.
func URLThrough(address, user, database string) string {
	return "mysql://" + user + ":" + Password + "@" + address + "/" + database + "?ssl-mode=disabled"
}

// Peer is where another server reaches this one.
func (s *Server) Peer(ctx context.Context) (host string, port int, err error) {
	return s.host.peer(ctx)
}

// Script runs text through the mysql client, as root, in a fresh connection.
func (s *Server) Script(ctx context.Context, database, text string) error {
	return s.host.script(ctx, database, "SET NAMES utf8mb4;\n"+text)
}

// Open returns a pool of root's connections, in UTC and quoting with backticks.
func (s *Server) Open(database string) (*sql.DB, error) {
	c := mysql.NewConfig()
	c.User, c.Net, c.Addr, c.DBName = "root", "tcp", s.Address(), database
	c.MultiStatements, c.InterpolateParams, c.Logger = true, true, &mysql.NopLogger{}
	c.Params = map[string]string{"time_zone": "'+00:00'", "sql_mode": "REPLACE(@@sql_mode,'ANSI_QUOTES','')"}
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// awaitAnswer returns once root can log in, or gone is closed.
func (s *Server) awaitAnswer(ctx context.Context, gone <-chan struct{}) error {
	db, err := s.Open("")
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		if err = db.PingContext(ctx); err == nil {
			return nil
		}
		select {
		case <-gone:
			return errors.New("the server exited")
		case <-ctx.Done():
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// GTIDFlags turn GTIDs on. MariaDB always has them.
func GTIDFlags() []string {
	return []string{"--loose-gtid-mode=ON", "--loose-enforce-gtid-consistency=ON"}
}

// QuickFlags give up durability, which only a power cut would show.
func QuickFlags() []string {
	return []string{"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-flush-method=nosync", "--performance-schema=OFF"}
}

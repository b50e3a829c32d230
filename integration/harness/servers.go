package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/replicatord/replicatord/integration/servers"
)

// CrashSafe keeps commits through the death of the process, though not of the host.
func CrashSafe(version servers.Version, flags ...string) servers.Spec {
	return servers.Spec{Version: version, Flags: slices.Concat(servers.GTIDFlags(), []string{"--innodb-flush-log-at-trx-commit=2"}, flags)}
}

// pool keeps servers for all tests. Each test has a database and a pipeline of
// its own. A test that disturbs every reader of a binlog must not be parallel.
type pool struct {
	mu      sync.Mutex
	servers map[string]func() (*servers.Server, error)
}

var shared = pool{servers: map[string]func() (*servers.Server, error){}}

func (p *pool) get(t *testing.T, role string, version servers.Version, flags ...string) *servers.Server {
	t.Helper()
	key := fmt.Sprint(role, version, flags)
	p.mu.Lock()
	if p.servers[key] == nil {
		p.servers[key] = sync.OnceValues(func() (*servers.Server, error) {
			// The thousands of databases of the matrix would not fit in memory.
			spec := servers.Spec{Version: version, Flags: append(servers.QuickFlags(), flags...), InMemory: !*Matrix}
			return servers.Start(context.Background(), spec)
		})
	}
	start := p.servers[key]
	p.mu.Unlock()
	s, err := start()
	Must(t, err)
	return s
}

func (p *pool) stop() (err error) {
	for _, start := range p.servers {
		if s, failed := start(); failed == nil {
			err = errors.Join(err, s.Stop())
		}
	}
	return err
}

// GTIDSource has GTIDs, unless the flags say otherwise.
func GTIDSource(t *testing.T, version servers.Version, flags ...string) *servers.Server {
	t.Helper()
	return shared.get(t, "source", version, append(servers.GTIDFlags(), flags...)...)
}

// StockSource is MySQL 8.4 as it comes: no GTIDs, and minimal row metadata.
func StockSource(t *testing.T) *servers.Server {
	t.Helper()
	return shared.get(t, "source", servers.MySQL84)
}

// LoadingTarget allows LOAD DATA LOCAL.
func LoadingTarget(t *testing.T, version servers.Version) *servers.Server {
	t.Helper()
	return shared.get(t, "target", version, "--local-infile=ON")
}

// StockTarget refuses LOAD DATA LOCAL, and has defaults that must not leak into the copy.
func StockTarget(t *testing.T, version servers.Version) *servers.Server {
	t.Helper()
	return shared.get(t, "target", version, "--local-infile=OFF", "--default-time-zone=+09:00", "--character-set-server=koi8r",
		"--sql-mode=TRADITIONAL,ANSI_QUOTES,NO_BACKSLASH_ESCAPES", "--auto-increment-increment=3")
}

// Private starts a server for one test.
func Private(t *testing.T, spec servers.Spec) *servers.Server {
	t.Helper()
	spec.InMemory = true
	return startPrivate(t, spec)
}

// PrivateOnDisk is Private for a test that depends on the time that a read or a sync takes.
func PrivateOnDisk(t *testing.T, spec servers.Spec) *servers.Server {
	t.Helper()
	spec.InMemory = false
	return startPrivate(t, spec)
}

func startPrivate(t *testing.T, spec servers.Spec) *servers.Server {
	t.Helper()
	// These are the sizes of the data that it starts from. Making larger logs is much of a start's time.
	small := "--loose-innodb-redo-log-capacity=8M"
	if spec.Version.IsMariaDB() {
		small = "--innodb-log-file-size=16M"
	}
	spec.Flags = slices.Concat(servers.QuickFlags(), []string{small, "--innodb-buffer-pool-size=32M"}, spec.Flags)
	s, err := servers.Start(t.Context(), spec)
	Must(t, err)
	t.Cleanup(func() { Must(t, s.Stop()) })
	return s
}

// ReplicaOf starts a read-only native replica for one test.
func ReplicaOf(t *testing.T, primary *servers.Server, flags ...string) *servers.Server {
	t.Helper()
	replica := Private(t, servers.Spec{Version: primary.Version, Flags: append(flags, "--read-only=ON", "--relay-log=relay")})
	host, port, err := primary.Peer(t.Context())
	Must(t, err)
	start := "CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%d, SOURCE_USER='root'; START REPLICA"
	if primary.Version.IsMariaDB() {
		start = "CHANGE MASTER TO MASTER_HOST='%s', MASTER_PORT=%d, MASTER_USER='root', MASTER_USE_GTID=slave_pos; START SLAVE"
	}
	Must(t, replica.Script(t.Context(), "", fmt.Sprintf(start, host, port)))
	return replica
}

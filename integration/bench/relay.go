package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-sql-driver/mysql"
	"github.com/shirou/gopsutil/v4/disk"
	"golang.org/x/sys/unix"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

// relayParts are what -only relay stands for.
func relayParts() []string {
	return []string{"relay-intake", "relay-catch-up", "relay-lag", "relay-files", "relay-memory"}
}

// scaled applies -relay-scale to one of the relay's workloads.
func (b *bench) scaled(size int) int { return max(1, int(float64(size)*b.relayScale)) }

// requireDisk fails unless the temporary directory, which has the servers' data too, is on a disk with this much room.
func (b *bench) requireDisk(ctx context.Context, bytes int) error {
	const remedy = "set TMPDIR to a directory on a disk with room"
	usage, err := disk.UsageWithContext(ctx, b.scratch)
	switch {
	case err != nil:
		return err
	case usage.Fstype == "tmpfs" || usage.Fstype == "ramfs":
		return fmt.Errorf("%s is in memory, where a sync costs nothing; %s", os.TempDir(), remedy)
	case usage.Free < uint64(bytes):
		return fmt.Errorf("this needs %s in %s, which has %s free; %s", humanize.Bytes(uint64(bytes)), os.TempDir(), humanize.Bytes(usage.Free), remedy)
	}
	return nil
}

// settle is quiet, and also writes the system's dirty pages. A sync that is being timed would otherwise wait for them.
func (b *bench) settle(ctx context.Context) error {
	err := b.quiet(ctx)
	unix.Sync()
	return err
}

// relay is a `replicatord relay` with a directory and an address that outlast its processes.
type relay struct {
	binary                  daemon.Binary
	sourceURL, dir, address string
	flags                   []string
	// process is the last one that was started.
	process *daemon.Process
	db      *sql.DB
}

// newRelay starts nothing. The relay offers TLS with the source's own certificate, so that a reader pays the same on both.
func (b *bench) newRelay(ctx context.Context, source *servers.Server, flags ...string) (*relay, error) {
	if err := b.requireDisk(ctx, 2e9); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(b.scratch, "relay-")
	if err != nil {
		return nil, err
	}
	for flag, name := range map[string]string{"--serve-cert": "server-cert.pem", "--serve-key": "server-key.pem"} {
		content, err := source.DataFile(ctx, name)
		if err = cmp.Or(err, os.WriteFile(filepath.Join(dir, name), content, 0o600)); err != nil {
			return nil, err
		}
		flags = append(flags, flag, filepath.Join(dir, name))
	}
	port, err := servers.FreePort(ctx)
	if err != nil {
		return nil, err
	}
	r := &relay{binary: b.binary, sourceURL: source.URL("repl", ""), dir: dir, address: net.JoinHostPort("127.0.0.1", strconv.Itoa(port)), flags: flags}
	c := mysql.NewConfig()
	c.User, c.Passwd, c.Net, c.Addr, c.Logger = "repl", servers.Password, "tcp", r.address, &mysql.NopLogger{}
	connector, err := mysql.NewConnector(c)
	if err != nil {
		return nil, err
	}
	r.db = sql.OpenDB(connector)
	return r, nil
}

func (r *relay) url() string { return "mysql://repl:" + servers.Password + "@" + r.address }

// start does not wait for the process.
func (r *relay) start(ctx context.Context) error {
	arguments := []string{"relay", "--source", r.sourceURL, "--dir", filepath.Join(r.dir, "files"), "--serve", r.address}
	p, err := r.binary.Start(ctx, nil, append(arguments, r.flags...)...)
	if err == nil {
		r.process = p
	}
	return err
}

// kill is kill -9.
func (r *relay) kill() {
	if r.process != nil {
		r.process.Kill()
	}
}

// remove frees the disk for the next part.
func (r *relay) remove() {
	r.kill()
	_, _ = r.db.Close(), os.RemoveAll(r.dir) // The scratch directory is removed at the end in any case.
}

// await polls until a condition holds. It takes an error for a relay that does not answer yet.
func (r *relay) await(ctx context.Context, what string, rest func(), holds func() (bool, error)) error {
	const patience = 10 * time.Minute
	for start := time.Now(); ; rest() {
		done, err := holds()
		if done && err == nil {
			return nil
		}
		select {
		case <-r.process.Done():
			err = errors.New("it has exited")
		default:
			if ctx.Err() == nil && time.Since(start) < patience {
				continue
			}
		}
		return fmt.Errorf("the relay did not %s: %w\n%s", what, cmp.Or(ctx.Err(), err, context.DeadlineExceeded), &r.process.Stderr)
	}
}

// intakePoll is how often a relay or a native replica is asked how far it has received.
const intakePoll = 5 * time.Millisecond

func restBetweenPolls() { time.Sleep(intakePoll) }

// reach returns once the relay has a point's transactions. It shows only what it has synced.
func (r *relay) reach(ctx context.Context, p point) error {
	return r.await(ctx, "reach "+p.gtids(), restBetweenPolls, func() (bool, error) {
		end, err := endOfBinlog(ctx, r.db)
		return end.number >= p.number, err
	})
}

// startLevel starts the relay, and returns once it has all that the source has by now.
func (r *relay) startLevel(ctx context.Context, source *servers.Server) error {
	end, err := endOfBinlog(ctx, source.Root)
	if err == nil {
		err = r.start(ctx)
	}
	if err != nil {
		return err
	}
	if err := r.process.Await(ctx, `"following`); err != nil {
		return err
	}
	return r.reach(ctx, end)
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

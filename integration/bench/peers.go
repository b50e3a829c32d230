package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

// replica is a stopped native replica. MySQL 8.4 always tracks dependencies by WRITESET.
type replica struct {
	source, target *servers.Server
	name           string
	workers        int
}

func (b *bench) replica(ctx context.Context, name string, source *servers.Server, flags ...string) (*replica, error) {
	target, err := b.start(ctx, flags...)
	if err != nil {
		return nil, err
	}
	host, port, err := source.Peer(ctx)
	if err != nil {
		return nil, err
	}
	return &replica{source: source, target: target, name: name, workers: 4}, target.Script(ctx, "", fmt.Sprintf(`CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s',
		SOURCE_PORT=%d, SOURCE_USER='repl', SOURCE_PASSWORD='%s', SOURCE_AUTO_POSITION=1, GET_SOURCE_PUBLIC_KEY=1`, host, port, servers.Password))
}

func (r *replica) catchUp(ctx context.Context) (*daemon.Process, error) {
	var executed string
	if err := r.source.Root.QueryRowContext(ctx, "SELECT @@gtid_executed").Scan(&executed); err != nil {
		return nil, err
	}
	_, err := r.target.Root.ExecContext(ctx, "SET GLOBAL replica_parallel_workers=?; START REPLICA; DO WAIT_FOR_EXECUTED_GTID_SET(?, 3600)", r.workers, executed)
	return nil, err
}

func (r *replica) stop(ctx context.Context) error { return r.target.Script(ctx, "", "STOP REPLICA") }

func (r *replica) contender() *contender {
	return &contender{name: fmt.Sprintf("%s, %d workers", r.name, r.workers), target: r.target, run: r.catchUp, after: r.stop}
}

// tune gives each replica the number of workers with which it passes a sample of the backlog soonest.
func tune(ctx context.Context, sample func() error, replicas ...*replica) error {
	best, least := make([]int, len(replicas)), make([]time.Duration, len(replicas))
	for i, r := range replicas {
		least[i] = math.MaxInt64
		if err := prime(ctx, r.contender()); err != nil {
			return err
		}
	}
	for _, workers := range []int{0, 4, 16, 32, 64} {
		if err := sample(); err != nil {
			return err
		}
		for i, r := range replicas {
			r.workers = workers
			start := time.Now()
			if _, err := r.catchUp(ctx); err != nil {
				return err
			}
			if took := time.Since(start); took < least[i] {
				best[i], least[i] = workers, took
			}
			if err := r.stop(ctx); err != nil {
				return err
			}
		}
	}
	for i, r := range replicas {
		r.workers = best[i]
	}
	return nil
}

func (b *bench) mydumper(source, target *servers.Server) *contender {
	dump := filepath.Join(b.scratch, "dump")
	login := func(s *servers.Server, more ...string) []string {
		return append([]string{"--host=" + s.Host, "--port=" + strconv.Itoa(s.Port), "--user=root", "--threads=2"}, more...)
	}
	return &contender{
		name: "mydumper then myloader, 2 threads", target: target,
		run: func(ctx context.Context) (*daemon.Process, error) {
			if err := tool(ctx, "mydumper", "mydumper", login(source, "--database="+database, "--outputdir="+dump)...); err != nil {
				return nil, err
			}
			return nil, tool(ctx, "myloader", "mydumper", login(target, "--directory="+dump, "--enable-binlog")...)
		},
		after: func(context.Context) error { return os.RemoveAll(dump) },
	}
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/integration/compare"
	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

const database = "sbtest"

// start starts a durable server with its binlog on, unless the flags say otherwise.
func (b *bench) start(ctx context.Context, flags ...string) (*servers.Server, error) {
	s, err := servers.Start(ctx, servers.Spec{Version: servers.MySQL84, Flags: slices.Concat(servers.GTIDFlags(), []string{
		"--innodb-buffer-pool-size=2G", "--innodb-redo-log-capacity=2G", "--sync-binlog=1", "--innodb-flush-log-at-trx-commit=1",
		"--character-set-server=utf8mb4",
	}, flags)})
	if err == nil {
		b.running = append(b.running, s)
	}
	return s, err
}

// startSource gives up durability, which only shortens the set-up.
func (b *bench) startSource(ctx context.Context) (*servers.Server, error) {
	s, err := b.start(ctx, "--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0")
	if err != nil {
		return nil, err
	}
	return s, s.Script(ctx, "", "CREATE DATABASE "+database)
}

// quiet has every server write its dirty pages, so that none does during another's time.
func (b *bench) quiet(ctx context.Context) error {
	for _, s := range b.running {
		if err := s.Script(ctx, "", "SET GLOBAL innodb_max_dirty_pages_pct_lwm=0, GLOBAL innodb_max_dirty_pages_pct=0"); err != nil {
			return err
		}
	}
	for _, s := range b.running {
		for dirty := 1; dirty > 0; time.Sleep(100 * time.Millisecond) {
			err := s.Root.QueryRowContext(ctx, `SELECT variable_value + (SELECT count>1000 FROM information_schema.innodb_metrics WHERE name='trx_rseg_history_len')
				FROM performance_schema.global_status WHERE variable_name='Innodb_buffer_pool_pages_dirty'`).Scan(&dirty)
			if err != nil {
				return err
			}
		}
		if err := s.Script(ctx, "", "SET GLOBAL innodb_max_dirty_pages_pct=DEFAULT, GLOBAL innodb_max_dirty_pages_pct_lwm=DEFAULT"); err != nil {
			return err
		}
	}
	return nil
}

func equal(ctx context.Context, source, target *servers.Server) error {
	return compare.Equal(ctx, compare.Database{DB: source.Root, Name: database}, compare.Database{DB: target.Root, Name: database})
}

// tool runs a program from the Debian package of that name.
func tool(ctx context.Context, program, pkg string, arguments ...string) error {
	path, err := servers.Debian(ctx, program, pkg)
	if err != nil {
		return err
	}
	if output, err := exec.CommandContext(ctx, path, arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

func sysbench(ctx context.Context, s *servers.Server, rows int, arguments ...string) error {
	return tool(ctx, "sysbench", "sysbench", append([]string{
		"oltp_write_only", "--mysql-host=" + s.Host, "--mysql-port=" + strconv.Itoa(s.Port), "--mysql-user=root", "--mysql-db=" + database,
		"--tables=4", "--table-size=" + strconv.Itoa(rows), "--rand-type=uniform",
	}, arguments...)...)
}

// replicatord runs with default settings, and is timed from exec to exit.
func (b *bench) replicatord(name string, source, target *servers.Server) *contender {
	return &contender{name: name, target: target, run: b.verb(source, target, nil, "run", "--until", "caught-up")}
}

func (b *bench) verb(source, target *servers.Server, env []string, arguments ...string) func(context.Context) (*daemon.Process, error) {
	return func(ctx context.Context) (*daemon.Process, error) {
		p, err := b.binary.Start(ctx, env, append(arguments, "--source", source.URL("repl", database), "--target", target.URL("apply", ""))...)
		if err == nil && p.Wait() != 0 {
			err = fmt.Errorf("replicatord %s exited with %d:\n%s", arguments[0], p.Wait(), &p.Stderr)
		}
		return p, err
	}
}

// replays checks that the last row of each key in sysbench's histories is the source's.
func replays(ctx context.Context, source, target *servers.Server) error {
	const sum = "SELECT COUNT(*), SUM(CRC32(CONCAT_WS(',', id, k, c, pad))) FROM "
	for n := 1; n <= 4; n++ {
		table := fmt.Sprintf("%s.sbtest%d", database, n)
		want, err := compare.Database{DB: source.Root}.Lines(ctx, sum+table)
		got, failed := compare.Database{DB: target.Root}.Lines(ctx, sum+table+" JOIN (SELECT MAX(_seq) _seq FROM "+table+" GROUP BY id) l USING (_seq) WHERE _op<>'delete'")
		if err := cmp.Or(err, failed); err != nil || !slices.Equal(got, want) {
			return cmp.Or(err, fmt.Errorf("the history of %s gives %v, and the source has %v", table, got, want))
		}
	}
	return nil
}

// native makes a new server a stopped replica of the source.
func (b *bench) native(ctx context.Context, name string, source *servers.Server, flags ...string) (*contender, error) {
	target, err := b.start(ctx, flags...)
	if err != nil {
		return nil, err
	}
	host, port, err := source.Peer(ctx)
	if err != nil {
		return nil, err
	}
	c := &contender{name: name, target: target, run: func(ctx context.Context) (*daemon.Process, error) {
		var executed string
		if err := source.Root.QueryRowContext(ctx, "SELECT @@gtid_executed").Scan(&executed); err != nil {
			return nil, err
		}
		_, err := target.Root.ExecContext(ctx, "START REPLICA; DO WAIT_FOR_EXECUTED_GTID_SET(?, 3600)", executed)
		return nil, err
	}}
	c.after = func(ctx context.Context) error { return target.Script(ctx, "", "STOP REPLICA") }
	return c, target.Script(ctx, "", fmt.Sprintf(`CHANGE REPLICATION SOURCE TO SOURCE_HOST='%s', SOURCE_PORT=%d, SOURCE_USER='repl',
		SOURCE_PASSWORD='%s', SOURCE_AUTO_POSITION=1, GET_SOURCE_PUBLIC_KEY=1`, host, port, servers.Password))
}

// prime brings contenders level with the source, untimed.
func prime(ctx context.Context, contenders ...*contender) error {
	for _, c := range contenders {
		if _, err := c.run(ctx); err != nil {
			return err
		}
		if c.after != nil {
			if err := c.after(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

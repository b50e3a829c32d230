package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/replicatord/replicatord/integration/compare"
	"github.com/replicatord/replicatord/integration/servers"
)

const (
	database = "sbtest"
	infile   = "--local-infile=ON"
	// forget leaves a target as if replicatord had never been there.
	forget = "DROP DATABASE IF EXISTS " + database + "; DROP DATABASE IF EXISTS _replicatord"
	// thousand makes a table n of the numbers below 1,000.
	thousand = `CREATE TABLE n (i INT PRIMARY KEY);
		INSERT INTO n WITH RECURSIVE r(i) AS (SELECT 0 UNION ALL SELECT i+1 FROM r WHERE i<999) SELECT i FROM r;`
)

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

// startPair starts a source, and a durable target that allows LOAD DATA LOCAL.
func (b *bench) startPair(ctx context.Context) (source, target *servers.Server, err error) {
	if source, err = b.startSource(ctx); err == nil {
		target, err = b.start(ctx, infile)
	}
	return source, target, err
}

// stopFrom stops all servers but the first n.
func (b *bench) stopFrom(n int) (err error) {
	for _, s := range b.running[n:] {
		err = errors.Join(err, s.Stop())
	}
	b.running = b.running[:n]
	return err
}

func (b *bench) stopAll() error { return b.stopFrom(0) }

// quiet has every server purge and write its dirty pages, so that none does during another's time.
func (b *bench) quiet(ctx context.Context) error {
	set := func(value string) error {
		for _, s := range b.running {
			if _, err := s.Root.ExecContext(ctx, "SET GLOBAL innodb_max_dirty_pages_pct=DEFAULT, GLOBAL innodb_max_dirty_pages_pct_lwm="+value+", GLOBAL innodb_max_dirty_pages_pct="+value); err != nil {
				return err
			}
		}
		return nil
	}
	if err := set("0"); err != nil {
		return err
	}
	for _, s := range b.running {
		err := until(ctx, s, `SELECT 1 FROM performance_schema.global_status WHERE variable_name='Innodb_buffer_pool_pages_dirty' AND variable_value=0
			AND (SELECT count<1000 FROM information_schema.innodb_metrics WHERE name='trx_rseg_history_len')`, 100*time.Millisecond)
		if err != nil {
			return err
		}
	}
	return set("DEFAULT")
}

// until returns once a query gives a row.
func until(ctx context.Context, s *servers.Server, query string, pause time.Duration) error {
	for ; ; time.Sleep(pause) {
		if err := s.Root.QueryRowContext(ctx, query).Scan(new(int)); !errors.Is(err, sql.ErrNoRows) {
			return err
		}
	}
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

// sbtest is a set of sysbench's tables.
type sbtest struct{ tables, rows int }

func (t sbtest) sysbench(ctx context.Context, s *servers.Server, test string, arguments ...string) error {
	return tool(ctx, "sysbench", "sysbench", append([]string{
		test, "--mysql-host=" + s.Host, "--mysql-port=" + strconv.Itoa(s.Port), "--mysql-user=root", "--mysql-db=" + database,
		"--tables=" + strconv.Itoa(t.tables), "--table-size=" + strconv.Itoa(t.rows), "--rand-type=uniform",
	}, arguments...)...)
}

// prepare makes the tables anew.
func (t sbtest) prepare(ctx context.Context, s *servers.Server) error {
	if err := recreate(ctx, s, ""); err != nil {
		return err
	}
	return t.sysbench(ctx, s, "oltp_write_only", "--threads=2", "prepare")
}

// run writes transactions from 8 threads.
func (t sbtest) run(ctx context.Context, s *servers.Server, test string, transactions int) error {
	statements := "auto"
	if t.tables > 100 { // the server has too few prepared statements for all
		statements = "disable"
	}
	return t.sysbench(ctx, s, test, "--threads=8", "--time=0", "--events="+strconv.Itoa(transactions), "--db-ps-mode="+statements, "run")
}

// recreate empties the source's database, and runs a script in it.
func recreate(ctx context.Context, s *servers.Server, script string) error {
	return s.Script(ctx, "", fmt.Sprintf("DROP DATABASE %s; CREATE DATABASE %[1]s; USE %[1]s; %s", database, script))
}

// rotate starts a new binlog file, so that no reader searches one for its position.
func rotate(ctx context.Context, source *servers.Server) error {
	return source.Script(ctx, "", "FLUSH BINARY LOGS")
}

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

const memoryGoal = 256 << 20

// catchUp gives each contender its own target, and all the same backlog in each round.
func (b *bench) catchUp(ctx context.Context) error {
	const rows, transactions = 100_000, 50_000
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	if err := sysbench(ctx, source, rows, "--threads=2", "prepare"); err != nil {
		return err
	}
	durable, err := b.native(ctx, "native replica, durable, 32 workers", source, "--replica-parallel-workers=32")
	if err != nil {
		return err
	}
	fastest, err := b.native(ctx, "native replica, not durable, no binlog", source,
		"--replica-parallel-workers=0", "--skip-log-bin", "--log-replica-updates=OFF", "--innodb-flush-log-at-trx-commit=0")
	if err != nil {
		return err
	}
	contenders := []*contender{durable, fastest}
	for _, infile := range []string{"ON", "OFF"} {
		target, err := b.start(ctx, "--local-infile="+infile)
		if err != nil {
			return err
		}
		contenders = append(contenders, b.replicatord("replicatord, durable, local_infile="+infile, source, target))
	}
	target, err := b.start(ctx, "--local-infile=ON")
	if err != nil {
		return err
	}
	history := b.replicatord("replicatord, durable, as histories", source, target)
	history.run, history.check = b.verb(source, target, []string{"REPLICATORD_MODE=cdc_append"}, "run", "--until", "caught-up"), replays
	contenders = append(contenders, history)
	if err := prime(ctx, contenders...); err != nil {
		return err
	}
	for n := range b.rounds {
		if err := sysbench(ctx, source, rows, "--threads=8", "--time=0", "--events="+strconv.Itoa(transactions), "run"); err != nil {
			return err
		}
		if err := b.round(ctx, n, source, contenders); err != nil {
			return err
		}
	}
	report("Catch-up: 50,000 oltp_write_only transactions on 4 tables of 100,000 rows", contenders...)
	for _, ours := range contenders[2:4] {
		fmt.Println(" ", ours.name+":")
		ratio(ours, durable, 4)
		ratio(ours, fastest, 1.7)
	}
	fmt.Println(" ", history.name+":")
	ratio(history, durable, 2)
	return nil
}

func (b *bench) copy(ctx context.Context) error {
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	if err := sysbench(ctx, source, 250_000, "--threads=2", "prepare"); err != nil {
		return err
	}
	target, err := b.start(ctx, "--local-infile=ON")
	if err != nil {
		return err
	}
	stock, err := b.start(ctx, "--local-infile=OFF")
	if err != nil {
		return err
	}
	dump := filepath.Join(b.dir, "dump")
	login := func(s *servers.Server, more ...string) []string {
		return append([]string{"--host=" + s.Host, "--port=" + strconv.Itoa(s.Port), "--user=root", "--threads=2"}, more...)
	}
	peer := &contender{name: "mydumper then myloader, 2 threads", target: target, run: func(ctx context.Context) (*daemon.Process, error) {
		if err := tool(ctx, "mydumper", "mydumper", login(source, "--database="+database, "--outputdir="+dump)...); err != nil {
			return nil, err
		}
		return nil, tool(ctx, "myloader", "mydumper", login(target, "--directory="+dump, "--enable-binlog")...)
	}}
	contenders := []*contender{peer, b.replicatord("replicatord, local_infile=ON", source, target), b.replicatord("replicatord, local_infile=OFF", source, stock)}
	for _, c := range contenders {
		c.after = func(ctx context.Context) error {
			if err := os.RemoveAll(dump); err != nil {
				return err
			}
			return c.target.Script(ctx, "", "DROP DATABASE "+database+"; DROP DATABASE IF EXISTS _replicatord")
		}
	}
	// These two find the tables of the contender before them.
	verify := &contender{name: "replicatord verify", target: target, run: b.verb(source, target, nil, "verify")}
	verify.after = func(ctx context.Context) error { return target.Script(ctx, "", "DROP DATABASE _replicatord") }
	replace := &contender{name: "replicatord load, full_replace", target: target, run: b.verb(source, target, nil, "load", "--mode", "full_replace"), after: peer.after}
	contenders[1].after = func(ctx context.Context) error { return b.round(ctx, 0, source, []*contender{verify, replace}) }
	for n := range b.rounds {
		if err := b.round(ctx, n, source, contenders); err != nil {
			return err
		}
	}
	report("Copy: 4 tables of 250,000 rows to a durable target", contenders...)
	for _, ours := range contenders[1:] {
		fmt.Println(" ", ours.name+":")
		ratio(ours, peer, 1)
	}
	report("Verify: the same tables", verify)
	ratio(verify, contenders[1], 2)
	report("Load: the same tables, over their last copy", replace)
	ratio(replace, contenders[1], 0.9)
	return nil
}

// keyless deletes scattered rows from a table without any index, in one
// transaction. That is the native replica's best case: it scans once for each event.
func (b *bench) keyless(ctx context.Context) error {
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	err = source.Script(ctx, database, thousand+`CREATE TABLE bare (n INT, word VARCHAR(40), at DATETIME);
		INSERT INTO bare SELECT a.i*1000+b.i, SHA1(a.i*1000+b.i), NOW() FROM n a, n b ORDER BY 1`)
	if err != nil {
		return err
	}
	peer, err := b.native(ctx, "native replica, durable", source)
	if err != nil {
		return err
	}
	target, err := b.start(ctx, "--local-infile=ON")
	if err != nil {
		return err
	}
	ours := b.replicatord("replicatord, durable", source, target)
	if err := prime(ctx, peer, ours); err != nil {
		return err
	}
	for n := range b.rounds {
		if err := source.Script(ctx, database, fmt.Sprintf("DELETE FROM bare WHERE n%%100=%d", n)); err != nil {
			return err
		}
		if err := b.round(ctx, n, source, []*contender{peer, ours}); err != nil {
			return err
		}
	}
	report("Keyless: 10,000 deletes from 1,000,000 rows", peer, ours)
	ratio(ours, peer, 1)
	return nil
}

// thousand makes a table n of the numbers below 1,000.
const thousand = `CREATE TABLE n (i INT PRIMARY KEY);
	INSERT INTO n WITH RECURSIVE r(i) AS (SELECT 0 UNION ALL SELECT i+1 FROM r WHERE i<999) SELECT i FROM r;`

// memory sends a transaction of a million rows of 1 KiB, a quarter of each random.
func (b *bench) memory(ctx context.Context) error {
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	target, err := b.start(ctx, "--local-infile=ON")
	if err != nil {
		return err
	}
	err = source.Script(ctx, database, thousand+"CREATE TABLE big (id INT PRIMARY KEY, payload VARBINARY(1024))")
	if err != nil {
		return err
	}
	if err := prime(ctx, b.replicatord("", source, target)); err != nil {
		return err
	}
	fmt.Println("\nMemory: one transaction of 1 GB")
	for i, compression := range []string{"OFF", "ON"} {
		err := source.Script(ctx, database, fmt.Sprintf(`FLUSH BINARY LOGS; SET binlog_transaction_compression=%s;
			INSERT INTO big SELECT %d+a.i*1000+b.i, REPEAT(RANDOM_BYTES(256), 4) FROM n a, n b ORDER BY 1`, compression, i*1_000_000))
		if err != nil {
			return err
		}
		var event int64
		err = source.Root.QueryRowContext(ctx, `SELECT COALESCE(MAX(compressed_bytes_counter), 0)
			FROM performance_schema.binary_log_transaction_compression_stats WHERE compression_type='ZSTD'`).Scan(&event)
		if err != nil {
			return err
		}
		c := b.replicatord("compression "+compression, source, target)
		if err := b.time(ctx, source, c); err != nil {
			return err
		}
		fmt.Printf("  %-16s %5.1f s, peak %d MiB; the goal is 256 MiB plus the compressed event of %d MiB: %s\n",
			c.name, c.seconds[0], c.peak>>20, event>>20, verdict(c.peak <= memoryGoal+event))
	}
	return nil
}

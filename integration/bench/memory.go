package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/replicatord/replicatord/integration/servers"
)

// memory sends a transaction of a million rows of 1 KiB, a quarter of each random.
func (b *bench) memory(ctx context.Context) error {
	source, target, err := b.startPair(ctx)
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
	// These come first: a start reads the last event again, which after the others is the compressed one.
	if err := b.narrowRows(ctx, source, target); err != nil {
		return err
	}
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
		b.report.section("Memory: one transaction of 1 GB", c).
			atMost(float64(c.peak>>20), float64(memoryGoal+event>>20), fmt.Sprintf("MiB of peak memory, with a compressed event of %d MiB", event>>20))
	}
	return nil
}

// narrowRows sends transactions of 3,000,000 rows that are smaller than what it takes to keep track of them.
func (b *bench) narrowRows(ctx context.Context, source, target *servers.Server) error {
	script := `CREATE TABLE narrow (id INT PRIMARY KEY, v TINYINT);
		INSERT INTO narrow SELECT c.i*1000000+a.i*1000+b.i, 0 FROM n a, n b, n c WHERE c.i<3 ORDER BY 1`
	for _, limit := range []int{memoryGoal, 96} {
		c := &contender{name: fmt.Sprintf("memory: %dMiB", limit), target: target}
		c.run = b.verb(source, target.URL("apply", ""), []string{fmt.Sprintf("REPLICATORD_MEMORY=%dMiB", limit)}, "run", "--until", "caught-up")
		if err := cmp.Or(source.Script(ctx, database, script), b.time(ctx, source, c)); err != nil {
			return err
		}
		b.report.section("Memory: one transaction of 3,000,000 narrow rows", c).atMost(float64(c.peak>>20), float64(limit), "MiB of peak memory")
		script = "UPDATE narrow SET v=v+1"
	}
	return source.Script(ctx, database, "DROP TABLE narrow")
}

// fiveGigabytes sends one transaction of 5 GB, and kills the daemon halfway. It then stops
// at the transaction's end, which lies past 4 GB in its file, and resumes there.
func (b *bench) fiveGigabytes(ctx context.Context) error {
	const rows = 1_250_000
	source, err := b.start(ctx, "--sync-binlog=0", "--gtid-mode=OFF")
	if err != nil {
		return err
	}
	err = source.Script(ctx, "", "CREATE DATABASE "+database+"; USE "+database+";"+thousand+"CREATE TABLE big (id INT PRIMARY KEY, payload VARBINARY(4000))")
	if err != nil {
		return err
	}
	// A pipeline keeps the kind of position that it began with.
	targets := map[string]*servers.Server{}
	for _, kind := range []string{"file", "GTID"} {
		if targets[kind], err = b.start(ctx, infile, "--skip-log-bin"); err != nil {
			return err
		}
		if err := prime(ctx, b.replicatord("", source, targets[kind])); err != nil {
			return err
		}
		if kind == "file" {
			err = source.Script(ctx, "", "SET GLOBAL gtid_mode=OFF_PERMISSIVE; SET GLOBAL gtid_mode=ON_PERMISSIVE; SET GLOBAL gtid_mode=ON")
		}
		if err != nil {
			return err
		}
	}
	var file string
	if err := source.Root.QueryRowContext(ctx, "SELECT local->>'$.binary_log_file' FROM performance_schema.log_status").Scan(&file); err != nil {
		return err
	}
	err = source.Script(ctx, database, fmt.Sprintf(`INSERT INTO big SELECT a.i*1000+b.i+c.i*1000000 id, REPEAT(RANDOM_BYTES(1000), 4)
		FROM n a, n b, n c WHERE c.i<2 AND a.i*1000+b.i+c.i*1000000<%d; DELETE FROM big WHERE id=1`, rows))
	if err != nil {
		return err
	}
	s := b.report.section("Memory: one transaction of 5 GB, killed halfway")
	for kind, target := range targets {
		run := []string{"run", "--source", source.URL("repl", database), "--target", target.URL("apply", ""), "--until", file + ":4294967296"}
		first, err := b.binary.Start(ctx, nil, run...)
		if err != nil {
			return err
		}
		first.Watch()
		err = until(ctx, target, fmt.Sprint("SELECT 1 FROM information_schema.innodb_trx WHERE trx_rows_modified>", rows/2), time.Second)
		if first.Kill(); err != nil {
			return err
		}
		start := time.Now()
		second, err := b.verb(source, target.URL("apply", ""), nil, "run", "--until", file+":4294967296")(ctx)
		if err != nil {
			return err
		}
		took := time.Since(start)
		var count, offset int64
		err = target.Root.QueryRowContext(ctx, "SELECT (SELECT COUNT(*) FROM "+database+".big), position->>'$.offset' FROM _replicatord.replicatord_pipelines").Scan(&count, &offset)
		if err != nil || count != rows || offset <= math.MaxUint32 {
			return errors.Join(fmt.Errorf("%d rows have arrived, at offset %d", count, offset), err)
		}
		last := b.replicatord(kind, source, target)
		if err := b.time(ctx, source, last); err != nil {
			return err
		}
		_, killed := first.Usage()
		_, whole := second.Usage()
		s.add(summary("by "+kind+", with the rollback", "s", []float64{took.Seconds()}))
		s.add(summary(fmt.Sprint("then from offset ", offset), "s", last.seconds))
		s.fits(last, &contender{peak: max(killed, whole)})
	}
	return nil
}

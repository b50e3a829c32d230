package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

const (
	relayMemoryGoal = 128 // MiB, plus the largest event
	relayReaders    = 50
	// wideText fills the one row of the transaction that follows the huge one.
	wideText = "a wide row of text for the relay"
)

// hugeBinlog is what the source has logged after a point.
type hugeBinlog struct {
	from point
	// huge and wide are in one file, and last is in the next.
	huge, wide, last transaction
}

// afterHuge lies beyond 4 GiB in its file, at full scale.
func (h hugeBinlog) afterHuge() point {
	return point{file: h.from.file, offset: h.from.offset + h.huge.size, origin: h.from.origin, number: h.huge.number}
}

// relayMemory serves a transaction of 5 GB to 50 readers. The relay is then killed with that transaction at the end of its open
// file, and it and the readers must go on from there.
func (b *bench) relayMemory(ctx context.Context) error {
	size := b.scaled(5e9)
	// The source has it twice while it commits, and the relay once.
	if err := b.requireDisk(ctx, 3*size+2e9); err != nil {
		return err
	}
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	h, err := writeHugeBinlog(ctx, source, size, b.scaled(32<<20))
	if err != nil {
		return err
	}
	r, err := b.newRelay(ctx, source, "--start", h.from.file+":4")
	if err != nil {
		return err
	}
	defer r.remove()
	s := b.report.section(fmt.Sprintf("Relay: %d readers, and one transaction of %.2f GB", relayReaders, float64(h.huge.size)/1e9))
	for _, phase := range []struct {
		name string
		run  func(context.Context, *servers.Server, *relay) error
	}{{"taken in, and served to all", h.serve}, {fmt.Sprint("restarted, and all went on from offset ", h.afterHuge().offset), h.resume}} {
		start := time.Now()
		if err := phase.run(ctx, source, r); err != nil {
			return fmt.Errorf("%s: %w", phase.name, err)
		}
		s.add(summary(phase.name, "s", []float64{time.Since(start).Seconds()}))
		r.kill()
		_, peak := r.process.Usage()
		event := max(h.huge.largestEvent, h.wide.largestEvent) >> 20
		s.atMost(float64(peak>>20), float64(relayMemoryGoal+event), fmt.Sprintf("MiB of peak memory, with an event of %d MiB", event))
	}
	return nil
}

// writeHugeBinlog logs a transaction of many rows, one of a single wide row, and a small one. It reads them back from the source.
func writeHugeBinlog(ctx context.Context, source *servers.Server, size, wideSize int) (h hugeBinlog, err error) {
	const rowSize = 40_000
	// MySQL begins a new file right after the commit that fills one. The delay of that commit lets the next into the same file.
	err = source.Script(ctx, database, thousand+fmt.Sprintf(`CREATE TABLE sink (id INT, payload VARBINARY(%d)) ENGINE=BLACKHOLE;
		CREATE TABLE wide (payload LONGBLOB); FLUSH BINARY LOGS;
		SET GLOBAL max_binlog_size=%d, GLOBAL binlog_group_commit_sync_delay=1000000`, rowSize, min(size/2, 1<<30)))
	if err != nil {
		return h, err
	}
	if h.from, err = endOfBinlog(ctx, source.Root); err != nil {
		return h, err
	}
	both, writing := errgroup.WithContext(ctx)
	wide, err := source.Root.BeginTx(writing, nil)
	if err != nil {
		return h, err
	}
	if _, err := wide.ExecContext(writing, "INSERT INTO "+database+".wide VALUES (REPEAT(?, ?))", wideText, wideSize/len(wideText)+2); err != nil {
		return h, errors.Join(err, wide.Rollback())
	}
	both.Go(func() error {
		return source.Script(writing, database, fmt.Sprintf(`SET transaction_isolation='READ-COMMITTED';
			INSERT INTO sink SELECT a.i*1000+b.i, REPEAT(SHA1(RAND()), %d) FROM n a, n b LIMIT %d`, rowSize/40, size/rowSize+1))
	})
	both.Go(func() error {
		for ; ; time.Sleep(20 * time.Millisecond) {
			if end, err := endOfBinlog(writing, source.Root); err != nil || end != h.from {
				return cmp.Or(err, wide.Commit())
			}
		}
	})
	if err := both.Wait(); err != nil {
		return h, err
	}
	if err := source.Script(ctx, database, "INSERT INTO wide VALUES ('last')"); err != nil {
		return h, err
	}
	return h, h.readBack(ctx, source)
}

func (h *hugeBinlog) readBack(ctx context.Context, source *servers.Server) error {
	reader, err := readFrom(ctx, source.URL("repl", ""), h.from)
	if err != nil {
		return err
	}
	defer reader.Close()
	var files [3]int
	for i, t := range []*transaction{&h.huge, &h.wide, &h.last} {
		if *t, err = reader.next(); err != nil {
			return err
		}
		files[i] = reader.files
	}
	if files != [3]int{1, 1, 2} {
		return fmt.Errorf("the source has put the three transactions into its files %v, and not the first two into one; run this again", files)
	}
	return nil
}

// serve has the readers wait at an empty relay while it takes the huge transaction in. The line damages the wide row, so the
// relay cannot get past the end of the huge transaction.
func (h hugeBinlog) serve(ctx context.Context, source *servers.Server, r *relay) error {
	line, err := proxy.Start(ctx, "127.0.0.1:0", source.Address())
	if err != nil {
		return err
	}
	defer line.Close()
	line.Garble(wideText)
	r.sourceURL = servers.URLThrough(line.Address, "repl", "")
	if err := r.startWatched(ctx, h.from); err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	for range relayReaders {
		// TLS for all that they read together would take minutes.
		all.Go(func() error { return expectFrom(ctx, r.url()+"?ssl-mode=disabled", h.from, h.huge) })
	}
	all.Go(func() error {
		defer line.Redirect("") // Each further try would read the file again.
		if err := r.reach(ctx, h.afterHuge()); err != nil {
			return err
		}
		end, err := endOfBinlog(ctx, r.db)
		if err == nil && end != h.afterHuge() {
			err = fmt.Errorf("the relay ends at %+v, and not at %+v", end, h.afterHuge())
		}
		return err
	})
	return all.Wait()
}

// resume starts the relay again. One reader gives only its GTIDs, and the others also their offset.
func (h hugeBinlog) resume(ctx context.Context, source *servers.Server, r *relay) error {
	r.sourceURL = source.URL("repl", "")
	if err := r.startWatched(ctx, h.afterHuge()); err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	for n := range relayReaders {
		from := h.afterHuge()
		if n == 0 {
			from = from.after(from.number)
		}
		all.Go(func() error { return expectFrom(ctx, r.url(), from, h.wide, h.last) })
	}
	all.Go(func() error { return r.reach(ctx, h.from.after(h.last.number)) })
	return all.Wait()
}

// startWatched starts the relay, samples its memory, and returns once it has a point.
func (r *relay) startWatched(ctx context.Context, p point) error {
	if err := r.start(ctx); err != nil {
		return err
	}
	r.process.Watch()
	return r.reach(ctx, p)
}

func expectFrom(ctx context.Context, url string, from point, transactions ...transaction) error {
	reader, err := readFrom(ctx, url, from)
	if err != nil {
		return err
	}
	defer reader.Close()
	return reader.expect(transactions...)
}

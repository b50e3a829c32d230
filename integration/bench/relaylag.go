package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/integration/servers"
)

// relayLag has the relay and a bare append take turns under one load, so that neither waits for the other's sync.
func (b *bench) relayLag(ctx context.Context) error {
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	r, err := b.newRelay(ctx, source, "--start", "latest")
	if err != nil {
		return err
	}
	defer r.remove()
	if err := cmp.Or(prepareMarks(ctx, source), rotate(ctx, source)); err != nil {
		return err
	}
	turns := []struct {
		name          string
		measure       func(context.Context, load) ([]float64, error)
		medians, tops []float64
	}{
		{name: "the disk's append and sync", measure: func(ctx context.Context, l load) ([]float64, error) {
			return l.syncTimes(ctx, filepath.Join(r.dir, "appended"))
		}},
		{name: "added by the relay", measure: func(ctx context.Context, l load) ([]float64, error) { return l.addedLags(ctx, r) }},
	}
	count := b.scaled(lagCount / 2)
	for n := range b.rounds * len(turns) {
		t := &turns[(n+n/len(turns))%len(turns)]
		if err := b.settle(ctx); err != nil {
			return err
		}
		times, err := t.measure(ctx, load{source: source, first: n * count, count: count})
		if err != nil {
			return err
		}
		slices.Sort(times)
		t.medians, t.tops = append(t.medians, median(times)), append(t.tops, times[len(times)*99/100])
	}
	s := b.report.section(fmt.Sprintf("Relay: lag at %d transactions a second", lagRate))
	for _, t := range turns {
		s.add(summary(t.name+", median", "ms", t.medians))
		s.add(summary(t.name+", 99th percentile", "ms", t.tops))
	}
	s.atMost(median(turns[1].medians)/(2*median(turns[0].medians)+1), 1, "times the sum of two syncs and 1 ms")
	return nil
}

// load is a run of the transactions that commitSteadily writes.
type load struct {
	source       *servers.Server
	first, count int
}

// follow writes the load, with a raw reader on each URL. It calls arrived from the goroutine of the reader that has got a transaction.
func (l load) follow(ctx context.Context, urls []string, arrived func(reader int, t transaction)) error {
	from, err := endOfBinlog(ctx, l.source.Root)
	if err != nil {
		return err
	}
	all, ctx := errgroup.WithContext(ctx)
	for i, url := range urls {
		reader, err := readFrom(ctx, url, from)
		if err != nil {
			return err
		}
		defer reader.Close()
		all.Go(func() error {
			for range l.count {
				t, err := reader.next()
				if err != nil {
					return err
				}
				arrived(i, t)
			}
			return nil
		})
	}
	all.Go(func() error {
		return commitSteadily(ctx, l.source, l.first, func(written int) bool { return written < l.count }, func(time.Time) {})
	})
	return all.Wait()
}

// addedLags returns, in milliseconds, how much later each transaction arrives from the relay than from the source.
func (l load) addedLags(ctx context.Context, r *relay) ([]float64, error) {
	defer r.kill()
	if err := r.startLevel(ctx, l.source); err != nil {
		return nil, err
	}
	var times [2][]time.Time
	var transactions [2][]transaction
	err := l.follow(ctx, []string{l.source.URL("repl", ""), r.url()}, func(reader int, t transaction) {
		times[reader], transactions[reader] = append(times[reader], time.Now()), append(transactions[reader], t)
	})
	if err != nil {
		return nil, err
	}
	if !slices.Equal(transactions[0], transactions[1]) {
		return nil, fmt.Errorf("the relay's %d transactions are not the source's", l.count)
	}
	lags := make([]float64, l.count)
	for i := range lags {
		lags[i] = milliseconds(times[1][i].Sub(times[0][i]))
	}
	return lags, nil
}

// syncTimes appends as many bytes to a file as have arrived from the source since the last sync, and syncs them. It returns the
// milliseconds that each append and its sync took.
func (l load) syncTimes(ctx context.Context, path string) (times []float64, _ error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sizes := make(chan uint64, l.count)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		defer close(sizes)
		return l.follow(ctx, []string{l.source.URL("repl", "")}, func(_ int, t transaction) { sizes <- t.size })
	})
	both.Go(func() error {
		for size := range sizes {
			for len(sizes) > 0 {
				size += <-sizes
			}
			content, start := slices.Repeat([]byte{'x'}, int(size)), time.Now()
			_, err := file.Write(content)
			if err = cmp.Or(err, syncData(file)); err != nil {
				return err
			}
			times = append(times, milliseconds(time.Since(start)))
		}
		return nil
	})
	err = both.Wait()
	return times, err
}

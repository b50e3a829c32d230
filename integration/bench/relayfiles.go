package main

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// Each file has about 100 KB. A start reads the open file, so a large one would hide what the number of files costs.
const transactionsPerFile, bytesPerTransaction = 10, 10_000

// relayFiles compares two relays that end with the same files. One has ten times as many.
func (b *bench) relayFiles(ctx context.Context) error {
	source, err := b.startSource(ctx)
	if err != nil {
		return err
	}
	if err := source.Script(ctx, database, "CREATE TABLE sink (payload BLOB) ENGINE=BLACKHOLE"); err != nil {
		return err
	}
	oneFile := "FLUSH BINARY LOGS;" + strings.Repeat(fmt.Sprintf("INSERT INTO sink VALUES (REPEAT('x', %d));", bytesPerTransaction), transactionsPerFile)
	few := max(2, b.scaled(100))
	counts := [2]int{few, 10 * few}
	var relays [2]*relay
	for _, step := range []struct{ relay, files int }{{1, counts[1] - few}, {0, few}} {
		if err := source.Script(ctx, database, oneFile); err != nil {
			return err
		}
		first, err := endOfBinlog(ctx, source.Root)
		if err != nil {
			return err
		}
		if relays[step.relay], err = b.newRelay(ctx, source, "--start", first.file+":4"); err != nil {
			return err
		}
		defer relays[step.relay].remove()
		if err := source.Script(ctx, database, strings.Repeat(oneFile, step.files-1)); err != nil {
			return err
		}
	}
	end, err := endOfBinlog(ctx, source.Root)
	if err != nil {
		return err
	}
	for _, r := range relays {
		if err := r.startLevel(ctx, source); err != nil {
			return err
		}
	}

	// middleOf returns the number of a GTID in the middle of a file, where the newest is the first.
	middleOf := func(file int) uint64 { return end.number - uint64(file*transactionsPerFile-transactionsPerFile/2) }
	trials := []struct {
		name    string
		samples int
		time    func(relay int) (time.Duration, error)
	}{
		{"start-up", 15, func(i int) (time.Duration, error) { return relays[i].timeRestart(ctx) }},
		{"a GTID in the oldest file", 100, func(i int) (time.Duration, error) { return relays[i].timeSearch(ctx, end, middleOf(counts[i])) }},
		{"a GTID in the newest file", 100, func(i int) (time.Duration, error) { return relays[i].timeSearch(ctx, end, middleOf(1)) }},
	}
	s := b.report.section(fmt.Sprintf("Relay: %d files against %d", counts[1], counts[0]))
	for _, trial := range trials {
		if err := b.settle(ctx); err != nil {
			return err
		}
		medians, err := b.alternate(b.scaled(trial.samples), trial.time)
		if err != nil {
			return fmt.Errorf("%s: %w", trial.name, err)
		}
		for i, count := range counts {
			s.add(summary(fmt.Sprintf("%s, %d files", trial.name, count), "ms", medians[i]))
		}
		s.atMost(median(medians[1])/median(medians[0]), 2, "times the time, for "+trial.name)
	}
	return nil
}

// alternate times two things in turn, so many times in each round. It returns the median milliseconds of each in each round.
func (b *bench) alternate(samples int, timeOne func(which int) (time.Duration, error)) (medians [2][]float64, _ error) {
	for range b.rounds {
		var times [2][]float64
		for n := range 2 * samples {
			which := (n + n/2) % 2
			took, err := timeOne(which)
			if err != nil {
				return medians, err
			}
			times[which] = append(times[which], milliseconds(took))
		}
		for which := range medians {
			medians[which] = append(medians[which], median(times[which]))
		}
	}
	return medians, nil
}

// timeRestart kills the relay, and times it from exec until it has answered a query.
func (r *relay) timeRestart(ctx context.Context) (time.Duration, error) {
	r.kill()
	start := time.Now()
	if err := r.start(ctx); err != nil {
		return 0, err
	}
	err := r.await(ctx, "answer", pause, func() (bool, error) {
		_, err := endOfBinlog(ctx, r.db)
		return true, err
	})
	took := time.Since(start)
	if err != nil {
		return 0, err
	}
	return took, r.process.Await(ctx, `"following`) // Its login to the source must not fall into the next time.
}

// timeSearch times a reader that has logged in, from its request until it has the transaction of this number.
func (r *relay) timeSearch(ctx context.Context, end point, number uint64) (time.Duration, error) {
	reader, err := logIn(ctx, r.url())
	if err != nil {
		return 0, err
	}
	start := time.Now()
	err = reader.request(end.after(number - 1))
	var first transaction
	if err == nil {
		first, err = reader.next()
	}
	took := time.Since(start)
	reader.Close()
	if err == nil && first.number != number {
		err = fmt.Errorf("a reader that lacks transaction %d got %d first", number, first.number)
	}
	time.Sleep(5 * time.Millisecond) // The relay sends on until it sees the hang-up, which must not fall into the next time.
	return took, err
}

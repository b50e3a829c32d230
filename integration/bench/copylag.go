package main

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// lagDuringCopy has `refresh` copy a large table again while two others take 500 transactions a second. That covers the
// chunks, the index build, the swap and the drop of the old table.
func (b *bench) lagDuringCopy(ctx context.Context) error {
	source, target, err := b.startPair(ctx)
	if err != nil {
		return err
	}
	err = cmp.Or(sbtest{1, 1_000_000}.prepare(ctx, source), source.Script(ctx, database, `RENAME TABLE sbtest1 TO large;
		CREATE TABLE sbtest1 LIKE large; INSERT INTO sbtest1 SELECT * FROM large WHERE id<=100000; CREATE TABLE marks (id INT PRIMARY KEY)`))
	if err != nil {
		return err
	}
	ours := b.follower(source, target)
	var seconds, medians, worst, shares []float64
	marks := 0
	round := func() error {
		var lags []float64
		copied := make(chan struct{})
		var both errgroup.Group
		both.Go(func() (err error) {
			lags, err = watchMarks(ctx, source, target, marks, func(int) bool { return !isClosed(copied) })
			return err
		})
		start := time.Now()
		err := b.command(ctx, source, target, "refresh", database+".large")
		if err == nil {
			err = b.command(ctx, source, target, "wait")
		}
		took := time.Since(start)
		close(copied)
		if err := cmp.Or(err, both.Wait()); err != nil {
			return err
		}
		marks += len(lags)
		seconds, medians, worst = append(seconds, took.Seconds()), append(medians, median(lags)), append(worst, slices.Max(lags))
		shares = append(shares, 100*slices.Max(lags)/milliseconds(took))
		return equal(ctx, source, target)
	}
	for range b.rounds {
		if err := ours.while(ctx, func() error { return cmp.Or(b.quiet(ctx), round()) }); err != nil {
			return err
		}
	}
	s := b.report.section("Lag during a copy: 1,000,000 rows of another table, at 500 transactions a second")
	s.add(summary("the copy", "s", seconds))
	s.add(summary("a live table's median lag", "ms", medians))
	s.add(summary("a live table's worst lag", "ms", worst))
	s.atMost(median(shares), 2, "percent of the copy's time is the worst lag")
	return nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

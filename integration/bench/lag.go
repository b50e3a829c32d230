package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/replicatord/replicatord/integration/servers"
)

const (
	lagRate, lagCount = 500, 5000
	idleTime          = 20 * time.Second
)

// follower keeps a target level with the source until it is stopped.
type follower struct {
	name          string
	target        *servers.Server
	start         func(context.Context) (stop func() error, err error)
	medians, tops []float64
	// pid is that of replicatord's last start.
	pid int
}

// follower returns replicatord as one, with default settings.
func (b *bench) follower(source, target *servers.Server) *follower {
	f := &follower{name: "replicatord", target: target}
	f.start = func(ctx context.Context) (func() error, error) {
		p, err := b.binary.Start(ctx, nil, "run", "--source", source.URL("repl", database), "--target", target.URL("apply", ""))
		if err != nil {
			return nil, err
		}
		f.pid = p.PID()
		return func() error { p.Kill(); return nil }, b.command(ctx, source, target, "wait")
	}
	return f
}

// command runs one of replicatord's commands to its end.
func (b *bench) command(ctx context.Context, source, target *servers.Server, arguments ...string) error {
	_, err := b.binary.Run(ctx, append(arguments, "--source", source.URL("repl", database), "--target", target.URL("apply", ""))...)
	return err
}

// lag has one follower run at a time, so that none takes another's processor or disk.
func (b *bench) lag(ctx context.Context) error {
	source, target, err := b.startPair(ctx)
	if err != nil {
		return err
	}
	native, err := b.replica(ctx, "native replica, durable", source)
	if err != nil {
		return err
	}
	if err := prepareMarks(ctx, source); err != nil {
		return err
	}
	ours := b.follower(source, target)
	followers := []*follower{ours}
	for _, workers := range []int{0, 4, 16} {
		followers = append(followers, &follower{name: fmt.Sprintf("%s, %d workers", native.name, workers), target: native.target, start: func(ctx context.Context) (func() error, error) {
			native.workers = workers
			_, err := native.catchUp(ctx)
			return func() error { return native.stop(ctx) }, err
		}})
	}
	for n := range b.rounds * len(followers) {
		f := followers[(n+n/len(followers))%len(followers)]
		err := f.while(ctx, func() error {
			return cmp.Or(b.quiet(ctx), f.watch(ctx, source, n*lagCount), equal(ctx, source, f.target))
		})
		if err != nil {
			return err
		}
	}
	s := b.report.section("Lag: from commit to visible, at 500 transactions a second")
	var medians, tops []float64
	for _, f := range followers {
		s.add(summary(f.name+", median", "ms", f.medians))
		s.add(summary(f.name+", 99th percentile", "ms", f.tops))
		medians, tops = append(medians, median(f.medians)), append(tops, median(f.tops))
	}
	s.atMost(medians[0]/slices.Min(medians[1:]), 2, "times the best replica's median")
	s.atMost(tops[0]/slices.Min(tops[1:]), 1, "times the best replica's 99th percentile")
	return ours.while(ctx, func() error {
		before, err := cpuSeconds(ctx, ours.pid)
		time.Sleep(idleTime)
		after, failed := cpuSeconds(ctx, ours.pid)
		b.report.section("Idle").atMost(100*(after-before)/idleTime.Seconds(), 1, "percent of a core")
		return cmp.Or(err, failed)
	})
}

func (f *follower) while(ctx context.Context, work func() error) error {
	stop, err := f.start(ctx)
	if err != nil {
		return err
	}
	return cmp.Or(work(), stop())
}

func prepareMarks(ctx context.Context, source *servers.Server) error {
	return cmp.Or(sbtest{1, 100_000}.prepare(ctx, source), source.Script(ctx, database, "CREATE TABLE marks (id INT PRIMARY KEY)"))
}

// commitSteadily writes transactions that each update a row and insert a mark, for as long as goOn says so of their number. It
// tells when each one's COMMIT was sent.
func commitSteadily(ctx context.Context, source *servers.Server, first int, goOn func(written int) bool, committed func(sent time.Time)) error {
	conn, err := source.Root.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for start, n := time.Now(), 0; goOn(n) && err == nil; n++ {
		time.Sleep(time.Until(start.Add(time.Duration(n) * time.Second / lagRate)))
		_, err = conn.ExecContext(ctx, "BEGIN; UPDATE "+database+".sbtest1 SET k=k+1 WHERE id=?; INSERT INTO "+database+".marks VALUES (?)", 1+rand.IntN(100_000), first+n)
		if at := time.Now(); err == nil {
			_, err = conn.ExecContext(ctx, "COMMIT")
			committed(at)
		}
	}
	return err
}

func (f *follower) watch(ctx context.Context, source *servers.Server, first int) error {
	lags, err := watchMarks(ctx, source, f.target, first, func(written int) bool { return written < lagCount })
	if err != nil {
		return err
	}
	slices.Sort(lags)
	f.medians, f.tops = append(f.medians, median(lags)), append(f.tops, lags[len(lags)*99/100])
	return nil
}

// watchMarks writes marks, and polls the target for each from the moment that its COMMIT is sent. It returns their lags in
// milliseconds.
func watchMarks(ctx context.Context, source, target *servers.Server, first int, goOn func(written int) bool) (lags []float64, _ error) {
	sent := make(chan time.Time, 60*lagRate)
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		defer close(sent)
		return commitSteadily(ctx, source, first, goOn, func(at time.Time) { sent <- at })
	})
	both.Go(func() error {
		seen, when := -1, time.Time{}
		for at := range sent {
			for ; seen < first+len(lags); when = time.Now() {
				pause() // a reader that never rests would take a core from the servers
				if err := target.Root.QueryRowContext(ctx, "SELECT COALESCE(MAX(id), -1) FROM "+database+".marks").Scan(&seen); err != nil {
					return err
				}
			}
			lags = append(lags, milliseconds(when.Sub(at)))
		}
		return nil
	})
	err := both.Wait()
	return lags, err
}

// pause is shorter than the millisecond that Go's timers take.
func pause() {
	_, _ = unix.Select(0, nil, nil, nil, &unix.Timeval{Usec: 300})
}

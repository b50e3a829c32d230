// Command bench measures replicatord beside its peers, on real servers, in one run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/servers"
)

type bench struct {
	binary  daemon.Binary
	dir     string
	rounds  int
	running []*servers.Server
}

func main() {
	rounds := flag.Int("rounds", 3, "rounds of each timed workload")
	only := flag.String("only", "catch-up,copy,keyless,memory,takeover", "the workloads to run; huge is another, and takes 40 GB of disk")
	flag.Parse()
	if err := run(*rounds, *only); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(rounds int, only string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b := &bench{rounds: rounds}
	if b.dir, err = os.MkdirTemp("", "replicatord-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if b.binary, err = daemon.Build(ctx, b.dir); err != nil {
		return err
	}
	fmt.Printf("MySQL 8.4, %d cores, median (range) of %d rounds; tables are compared after each\n", runtime.NumCPU(), rounds)
	for _, w := range []struct {
		name string
		run  func(context.Context) error
	}{{"catch-up", b.catchUp}, {"copy", b.copy}, {"keyless", b.keyless}, {"memory", b.memory}, {"takeover", b.takeover}, {"huge", b.huge}} {
		if !slices.Contains(strings.Split(only, ","), w.name) {
			continue
		}
		err := w.run(ctx)
		for _, s := range b.running {
			err = errors.Join(err, s.Stop())
		}
		if b.running = nil; err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

// contender is one way to do a workload.
type contender struct {
	name   string
	target *servers.Server
	// run does the work. The process is nil unless it is replicatord's.
	run func(context.Context) (*daemon.Process, error)
	// check takes the place of a comparison of the tables.
	check func(ctx context.Context, source, target *servers.Server) error
	// after follows each run, untimed.
	after func(context.Context) error

	seconds, cpu []float64
	peak         int64
}

// time runs a contender once, on quiet servers, and checks its result.
func (b *bench) time(ctx context.Context, source *servers.Server, c *contender) error {
	if err := b.quiet(ctx); err != nil {
		return err
	}
	start := time.Now()
	p, err := c.run(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	c.seconds = append(c.seconds, time.Since(start).Seconds())
	if p != nil {
		cpu, peak := p.Usage()
		c.cpu, c.peak = append(c.cpu, cpu.Seconds()), max(c.peak, peak)
	}
	if c.check == nil {
		c.check = equal
	}
	if err := c.check(ctx, source, c.target); err != nil || c.after == nil {
		return err
	}
	return c.after(ctx)
}

// round times each contender once, starting with another each time.
func (b *bench) round(ctx context.Context, n int, source *servers.Server, contenders []*contender) error {
	for i := range contenders {
		if err := b.time(ctx, source, contenders[(n+i)%len(contenders)]); err != nil {
			return err
		}
	}
	return nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func report(title string, contenders ...*contender) {
	fmt.Printf("\n%s\n", title)
	for _, c := range contenders {
		fmt.Printf("  %-44s %6.2f s (%.2f–%.2f)", c.name, median(c.seconds), slices.Min(c.seconds), slices.Max(c.seconds))
		if len(c.cpu) > 0 {
			fmt.Printf("   own CPU %.2f s, peak %d MiB", median(c.cpu), c.peak>>20)
		}
		fmt.Println()
	}
}

func ratio(ours, peer *contender, goal float64) {
	r := median(peer.seconds) / median(ours.seconds)
	fmt.Printf("  %.2f times %s; the goal is %.1f: %s\n", r, peer.name, goal, verdict(r >= goal))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

package failover

import (
	"flag"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
)

var soakTime = flag.Duration("soak", 6*time.Second, "how long the soak test runs")

// A leader and a standby live through load, DDL, refreshes and cut connections.
func TestSoak(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Lifetime = *soakTime + 3*harness.Patience
	f.Lease("4s")
	l, n := harness.NewLedger(f), f.Network()
	pair := []*daemon.Process{f.Behind(n, f.Start), f.Behind(n, f.Start)}
	f.Wait()
	l.Work(1)
	const rounds = 9
	measures := map[string][]int{}
	for round, start := 1, time.Now(); round <= rounds; round++ {
		for time.Since(start) < *soakTime*time.Duration(round)/rounds {
			n.Source.CutAfter(proxy.ToClient, 100_000)
			f.Verb(0, "refresh", "savings")
			time.Sleep(min(*soakTime/rounds, 10*time.Second))
		}
		f.Wait()
		var goroutines, heap, mapped int
		for _, p := range pair {
			seen := len(p.Stdout.String())
			p.Signal(syscall.SIGUSR1)
			var g, h, m int
			f.Eventually("a census", func() bool {
				_, err := fmt.Sscanf(p.Stdout.String()[seen:], "census %d %d %d\n", &g, &h, &m)
				return err == nil
			})
			goroutines, heap, mapped = goroutines+g, heap+h, mapped+m
		}
		for name, value := range map[string]int{
			"goroutines": goroutines, "connections": n.Source.Connections() + n.Target.Connections(), "KiB of heap": heap >> 10, "KiB in all": mapped >> 10,
		} {
			measures[name] = append(measures[name], value)
		}
	}
	l.StopWork()
	f.Wait()
	f.Equal()
	// A sample can catch a login or a batch, so a leak shows as the least of the last above the most of the first.
	for name, slack := range map[string]int{"goroutines": 2, "connections": 1, "KiB of heap": 2 << 10, "KiB in all": 16 << 10} {
		m := measures[name]
		if t.Logf("%s: %v", name, m); slices.Min(m[rounds-3:]) > slices.Max(m[:3])+slack {
			t.Errorf("%s grow", name)
		}
	}
	if t.Logf("%d transfers, %d checked reads", l.Commits.Load(), l.Reads.Load()); l.Torn.Load() > 0 {
		t.Errorf("%d torn reads", l.Torn.Load())
	}
}

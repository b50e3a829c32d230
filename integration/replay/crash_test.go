package replay

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestSeededCrashes(t *testing.T) {
	t.Parallel()
	for _, seed := range harness.Seeds(harness.Always(1, 2, 3)) { // one for each kind of source; `make test-long` runs more
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			var f *harness.Fixture
			switch seed % 3 {
			case 0:
				f = harness.NewFixture(t, harness.GTIDSource(t, servers.MariaDB), harness.LoadingTarget(t, servers.MariaDB))
			case 1:
				f = harness.Usual(t)
			default:
				f = harness.NewFixture(t, harness.StockSource(t), harness.StockTarget(t, servers.MySQL84))
			}
			r, b := rand.New(rand.NewPCG(seed, 0)), harness.NewBank(f)
			stopWork := b.Work(seed, 3)
			for range 6 {
				b.Crash(r, "before-ddl", "after-ddl", "chunk-read", "before-chunk-commit", "after-chunk-commit", "after-commit", "anywhere")
			}
			b.Allowed.Add(500)
			b.CatchUp()
			stopWatch := b.Watch()
			for range 6 {
				b.Crash(r, "batch-written", "after-early-write", "before-commit", "after-commit", "anywhere")
			}
			stopWork()
			b.CatchUp()
			stopWatch()
			b.Equal()
		})
	}
}

// Upserts hide a replay of what was applied; counting the target's writes does not.
func TestNothingIsAppliedTwice(t *testing.T) {
	t.Parallel()
	for _, point := range []string{"batch-written", "before-commit", "after-commit"} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.AllowTriggers()
			f.Write("CREATE TABLE t (id INT PRIMARY KEY)")
			f.CatchUp()
			f.Meddle(countWrites)
			f.Env = append(f.Env, "REPLICATORD_BATCH_BYTES=1KiB")
			for id := range 3 {
				f.Write(fmt.Sprintf("INSERT INTO t SELECT %d+n FROM %s", 1000*id, harness.Numbers(1000)))
			}
			f.Exits(f.Hooked(point, 1, "kill"), -1)
			f.CatchUp()
			f.Expect(f.Target, "SELECT n FROM {db}.writes", "3000")
		})
	}
}

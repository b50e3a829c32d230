package switchover

import (
	"encoding/json"
	"flag"
	"io"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	seedCount = flag.Uint64("seeds", 150, "how many seeds to run")
	stride    = flag.Int("stride", 251, "run every so many of the single faults; 1 runs each fault at each call")
	traced    = flag.Bool("trace-calls", false, "print every fault, call and log line of the kept scenarios")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // The heap is tiny, and would be collected many times in each scenario.
	m.Run()
}

func play(t *testing.T, s Scenario, trace io.Writer) (outcome Outcome) {
	synctest.Test(t, func(*testing.T) { outcome = Run(s, trace) })
	return outcome
}

// playAll reports the first scenario that breaks each promise.
func playAll(t *testing.T, scenarios iter.Seq[Scenario]) {
	var mu sync.Mutex
	var runs, faults, calls int
	broken := map[string]int{}
	queue := make(chan Scenario)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for s := range queue {
				outcome := play(t, s, nil)
				mu.Lock()
				runs, faults, calls = runs+1, faults+len(outcome.Hit), calls+outcome.Calls
				if outcome.Violation != nil {
					promise, _, _ := strings.Cut(outcome.Violation.Error(), ":")
					if broken[promise]++; broken[promise] == 1 {
						report(t, s)
					}
				}
				mu.Unlock()
			}
		})
	}
	for s := range scenarios {
		if t.Failed() && flag.Lookup("test.failfast").Value.String() == "true" {
			break
		}
		queue <- s
	}
	close(queue)
	workers.Wait()
	t.Logf("%d runs, %d faults, %d calls; broken: %v", runs, faults, calls, broken)
}

// report fails the test with a scenario, less the faults that do not matter.
func report(t *testing.T, s Scenario) {
	for i := len(s.Faults) - 1; i >= 0; i-- {
		fewer := s
		if fewer.Faults = slices.Delete(slices.Clone(s.Faults), i, i+1); play(t, fewer, nil).Violation != nil {
			s = fewer
		}
	}
	named := s
	named.Faults = slices.Clone(s.Faults)
	for i, name := range play(t, s, nil).Hit {
		named.Faults[i].At, named.Faults[i].On = 0, name
	}
	if play(t, named, nil).Violation != nil {
		s = named
	}
	text, _ := json.Marshal(s)
	t.Errorf("the scenario breaks the promise %v\n%s\nKeep that as testdata/NAME.json, and see what happens with -run TestKeptScenarios/NAME -trace-calls",
		play(t, s, nil).Violation, text)
}

func setups() map[string]Setup {
	const readOnly, byCommand, short = cutoverstate.ReadOnly, cutoverstate.ByCommand, 3 * time.Second
	type fences = []cutoverstate.Fence
	both := [2]bool{true, true}
	return map[string]Setup{
		"read_only":          {Fences: fences{readOnly, readOnly, readOnly}, End: Finish, Persists: both, Daemons: 2, Timeout: short},
		"without persisting": {Fences: fences{readOnly, readOnly}, Daemons: 1, Hook: true, Timeout: short},
		"no way back":        {Fences: fences{readOnly}, End: NoReverse, Persists: [2]bool{false, true}, Daemons: 2, Timeout: 2 * lease},
		"commands":           {Fences: fences{byCommand, byCommand, byCommand}, End: Finish, Daemons: 2, Hook: true, Timeout: 2 * lease},
		"read_only, one try": {Fences: fences{readOnly, readOnly}, Persists: both, Daemons: 2, Timeout: short, GivesUp: true},
		"commands, one try":  {Fences: fences{byCommand, byCommand}, Daemons: 2, Timeout: 2 * lease, GivesUp: true},
		"undone":             {Fences: fences{readOnly, byCommand}, End: NoReverse, Persists: both, Daemons: 2, Timeout: short, Spoiled: true},
	}
}

func TestEachFaultAtEachCall(t *testing.T) {
	for name, setup := range setups() {
		t.Run(name, func(t *testing.T) {
			plain := play(t, Scenario{Setup: setup}, nil)
			if plain.Violation != nil || plain.Switches != len(setup.Fences) {
				t.Fatalf("without a fault, the scenario breaks the promise %v after %d switches", plain.Violation, plain.Switches)
			}
			sorts := Faults()
			playAll(t, func(yield func(Scenario) bool) {
				for i := int(*firstSeed) % *stride; i < plain.Points*len(sorts); i += *stride {
					f := sorts[i%len(sorts)]
					if f.At = i / len(sorts); !yield(Scenario{Setup: setup, Faults: []Fault{f}}) {
						return
					}
				}
			})
		})
	}
}

func TestSeeds(t *testing.T) {
	playAll(t, func(yield func(Scenario) bool) {
		for i := range *seedCount {
			if !yield(Generate(*firstSeed + i)) {
				return
			}
		}
	})
}

// Each of these has once broken a promise.
func TestKeptScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.json")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".json"), func(t *testing.T) {
			var s Scenario
			text, err := os.ReadFile(file)
			if err == nil {
				err = json.Unmarshal(text, &s)
			}
			if err != nil {
				t.Fatal(err)
			}
			var trace io.Writer
			if *traced {
				trace = os.Stdout
			}
			if outcome := play(t, s, trace); outcome.Violation != nil || len(outcome.Hit) != len(s.Faults) {
				t.Errorf("after %d of its %d faults, the scenario breaks the promise %v", len(outcome.Hit), len(s.Faults), outcome.Violation)
			}
		})
	}
}

func TestRunsRepeat(t *testing.T) {
	for seed := range uint64(20) {
		if first, second := play(t, Generate(seed), nil), play(t, Generate(seed), nil); first.History != second.History {
			t.Errorf("seed %d ran as %+v, and then as %+v", seed, first, second)
		}
	}
}

package harness

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/replicatord/replicatord/integration/servers"
)

// The flags that say how many variants of a test run.
var (
	Matrix    = flag.Bool("matrix", false, "run every variant of each test: all servers, paths and seeds")
	FirstSeed = flag.Uint64("seed", 1, "the first seed of the seeded tests")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to run; 0 leaves that to each test")
)

// Variants are what a test repeats itself for, such as versions of the server.
type Variants[T any] []T

// Always lists the variants of every run.
func Always[T any](variants ...T) Variants[T] { return variants }

// AndInMatrix adds the variants that run only with -matrix.
func (v Variants[T]) AndInMatrix(more ...T) Variants[T] {
	if *Matrix {
		return slices.Concat(v, more)
	}
	return v
}

// LeaveToMatrix returns a test's named variants. Those that are listed are among them only with -matrix.
func LeaveToMatrix[K comparable, V any](t *testing.T, variants map[K]V, names ...K) map[K]V {
	t.Helper()
	chosen := maps.Clone(variants)
	for _, name := range names {
		if _, found := variants[name]; !found {
			t.Fatalf("the test has no variant %v", name)
		}
		if !*Matrix {
			delete(chosen, name)
		}
	}
	return chosen
}

// Seeds returns a test's own seeds, which count from 1, moved to begin at -seed.
// With -seeds, it returns that many in a row instead.
func Seeds(own Variants[int]) (list []uint64) {
	for i := range *seedCount {
		list = append(list, *FirstSeed+i)
	}
	if list != nil {
		return list
	}
	for _, seed := range own {
		list = append(list, *FirstSeed+uint64(seed-1))
	}
	return list
}

// SampleOfServers is MariaDB, whose start is the quickest, and with -matrix each MySQL too.
func SampleOfServers() []servers.Version {
	return Always(servers.MariaDB).AndInMatrix(servers.MySQL57, servers.MySQL80, servers.MySQL84, servers.MySQL96)
}

// EachPosition runs a test with each kind of position: MySQL's GTIDs, files and offsets, and MariaDB's GTIDs.
func EachPosition(t *testing.T, test func(*Fixture)) { eachSource(t, sharedSource, test) }

// AnyPosition is EachPosition with -matrix, and otherwise runs the test with MySQL's GTIDs alone.
func AnyPosition(t *testing.T, test func(*Fixture)) {
	eachSource(t, sharedSource, test, "files", "MariaDB")
}

// EachOwnSource is EachPosition for a test that needs a binlog to itself.
func EachOwnSource(t *testing.T, test func(*Fixture)) { eachSource(t, Private, test) }

// AnyOwnSource is AnyPosition for a test that needs a binlog to itself.
func AnyOwnSource(t *testing.T, test func(*Fixture)) {
	eachSource(t, Private, test, "files", "MariaDB")
}

func sharedSource(t *testing.T, spec servers.Spec) *servers.Server {
	t.Helper()
	return shared.get(t, "source", spec.Version, spec.Flags...)
}

func eachSource(t *testing.T, source func(*testing.T, servers.Spec) *servers.Server, test func(*Fixture), matrixOnly ...string) {
	kinds := map[string]servers.Spec{
		"GTIDs":   {Version: servers.MySQL84, Flags: servers.GTIDFlags()},
		"files":   {Version: servers.MySQL84},
		"MariaDB": {Version: servers.MariaDB, Flags: servers.GTIDFlags()},
	}
	for name, spec := range LeaveToMatrix(t, kinds, matrixOnly...) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(NewFixture(t, source(t, spec), LoadingTarget(t, spec.Version)))
		})
	}
}

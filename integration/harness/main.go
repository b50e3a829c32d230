// Package harness is what the tests on real servers share. It builds the daemon, keeps the
// servers of one test package, and gives each test a Fixture: a pipeline over a new database.
//
// Paths are relative to a test package, which lies directly in the folder integration.
package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
)

// The flags that every test package takes.
var (
	FirstSeed = flag.Uint64("seed", 1, "the first seed of the seeded tests")
	seedCount = flag.Uint64("seeds", 0, "how many seeds to run; 0 leaves that to each test")
	Matrix    = flag.Bool("matrix", false, "run every case on every server and path")
	Raced     = flag.Bool("race-daemon", false, "build replicatord with the race detector")
)

// Binary is the daemon, built with its test hooks.
var Binary daemon.Binary

// Main is the TestMain of every test package.
func Main(m *testing.M) {
	flag.Parse()
	if err := runAll(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runAll(m *testing.M) (err error) {
	dir, err := os.MkdirTemp("", "replicatord-test-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shared.stop(), os.RemoveAll(dir)) }()
	if Binary, err = daemon.Build(context.Background(), dir, "-tags=hooks", fmt.Sprintf("-race=%t", *Raced)); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	return nil
}

// Seeds lists the seeds of a seeded test: as many as -seeds says, or else this many.
func Seeds(fallback uint64) (list []uint64) {
	if *seedCount > 0 {
		fallback = *seedCount
	}
	for i := range fallback {
		list = append(list, *FirstSeed+i)
	}
	return list
}

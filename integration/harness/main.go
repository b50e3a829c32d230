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
	"path/filepath"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
)

// Raced is set if the daemon has the race detector.
var Raced = flag.Bool("race-daemon", false, "build replicatord with the race detector")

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
	if Binary, err = buildInto(dir); err != nil {
		return err
	}
	if m.Run() != 0 {
		return errors.New("tests failed")
	}
	return nil
}

// buildInto builds the daemon in the checkout's cache, where the Go tool links it only if it is stale, so
// that the test packages share one build. Each runs a copy, which a later build cannot replace under it.
func buildInto(dir string) (daemon.Binary, error) {
	race := fmt.Sprintf("race=%t", *Raced)
	cache, err := filepath.Abs(filepath.Join("..", "..", ".cache", "daemon", race))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	lock, err := os.Create(filepath.Join(cache, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	built, err := daemon.Build(context.Background(), cache, "-tags=hooks", "-"+race)
	if err != nil {
		return "", err
	}
	program, err := os.ReadFile(string(built))
	if err != nil {
		return "", err
	}
	copied := filepath.Join(dir, filepath.Base(string(built)))
	return daemon.Binary(copied), os.WriteFile(copied, program, 0o755)
}

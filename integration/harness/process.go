package harness

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
)

// Exited reports whether a process has ended.
func Exited(p *daemon.Process) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

// Launch starts a verb with the fixture's settings, and these variables besides.
func (f *Fixture) Launch(env []string, verb string, arguments ...string) *daemon.Process {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), f.Lifetime)
	f.Cleanup(cancel)
	p, err := f.Binary.Start(ctx, slices.Concat(f.Env, env),
		slices.Concat([]string{verb, "--source", f.SourceURL, "--target", f.TargetURL, "--name", f.Database}, f.Flags, arguments)...)
	Must(f.T, err)
	f.Started = append(f.Started, p)
	return p
}

// Verb runs a command that must exit with this code.
func (f *Fixture) Verb(code int, verb string, arguments ...string) *daemon.Process {
	f.Helper()
	return f.Exits(f.Launch(nil, verb, arguments...), code)
}

// Lease sets the lease timeout of all that is launched from now on.
func (f *Fixture) Lease(timeout string) { f.Env = append(f.Env, "REPLICATORD_LEASE_TIMEOUT="+timeout) }

// Start runs the daemon.
func (f *Fixture) Start() *daemon.Process {
	f.Helper()
	return f.Launch(nil, "run")
}

// Hooked runs the daemon with an action at the nth pass of a point.
func (f *Fixture) Hooked(point string, nth int, action string, arguments ...string) *daemon.Process {
	f.Helper()
	return f.Launch([]string{fmt.Sprintf("REPLICATORD_HOOK=%s %d %s", point, nth, action)}, "run", arguments...)
}

// Stop ends a process with SIGTERM, and demands that it exits with 0.
func (f *Fixture) Stop(p *daemon.Process) {
	f.Helper()
	p.Signal(syscall.SIGTERM)
	f.Exits(p, 0)
}

// Exits waits for a process, which must exit with this code; -1 stands for a fatal signal.
func (f *Fixture) Exits(p *daemon.Process, want int) *daemon.Process {
	f.Helper()
	select {
	case <-p.Done():
	case <-time.After(Patience + 5*time.Second):
		f.Fatal("replicatord did not exit")
	}
	if code := p.Wait(); code != want {
		f.Fatalf("replicatord exited with %d, want %d", code, want)
	}
	return p
}

// Await waits until a process has logged this text.
func (f *Fixture) Await(p *daemon.Process, text string) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), Patience)
	defer cancel()
	Must(f.T, p.Await(ctx, text))
}

// CatchUp runs the daemon until the target has all that the source has.
func (f *Fixture) CatchUp() *daemon.Process {
	f.Helper()
	return f.Exits(f.Launch(nil, "run", "--until", "caught-up"), 0)
}

// Refused runs until the error with this code, which must hold these texts.
func (f *Fixture) Refused(code string, texts ...string) string {
	f.Helper()
	output := f.Exits(f.Launch(nil, "run", "--until", "caught-up"), 1).Stderr.String()
	Contains(f.T, output, append(texts, "replicatord: "+code+": ", "remedy: ")...)
	return output
}

var transient = regexp.MustCompile("connection_failed|server_busy")

// Wait fails as soon as the pipeline is blocked.
func (f *Fixture) Wait() {
	f.Helper()
	p := f.Launch(nil, "wait", "--timeout", Patience.String())
	go func() {
		if p.Await(f.Context(), "held up") == nil && !transient.MatchString(p.Stderr.String()) {
			p.Kill()
		}
	}()
	f.Exits(p, 0)
}

// Command starts replicatord with none of the fixture's settings.
func (f *Fixture) Command(env []string, arguments ...string) *daemon.Process {
	f.Helper()
	p, err := Binary.Start(f.Context(), env, arguments...)
	Must(f.T, err)
	f.Started = append(f.Started, p)
	return p
}

// AllowTriggers is for tests that observe or slow down the target's writes with one.
func (f *Fixture) AllowTriggers() { f.Env = append(f.Env, "REPLICATORD_TARGET_TRIGGERS=allow") }

// Package daemon builds the replicatord binary and runs it as users do.
package daemon

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Binary is the path of a build.
type Binary string

// Build compiles replicatord into dir.
func Build(ctx context.Context, dir string, flags ...string) (Binary, error) {
	path := filepath.Join(dir, "replicatord")
	arguments := append(append([]string{"build", "-o", path}, flags...), "github.com/replicatord/replicatord/cmd/replicatord")
	if output, err := exec.CommandContext(ctx, "go", arguments...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return Binary(path), nil
}

// Spawn starts a command that ends with this process at the latest, and calls
// exited with its result.
func Spawn(command *exec.Cmd, exited func(error)) error {
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the kernel ties the child to the thread that made it
		tieToParent(command)
		err := command.Start()
		if started <- err; err == nil {
			exited(command.Wait())
		}
	}()
	return <-started
}

// Process is a running or finished replicatord.
type Process struct {
	Stdout, Stderr Output
	// Stdin releases a goroutine that a hook holds.
	Stdin   io.Writer
	command *exec.Cmd
	done    chan struct{}

	watching sync.WaitGroup
	peak     int64
}

// Output is what a process has written so far.
type Output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Start runs the binary with only these variables. It is killed when ctx ends.
func (b Binary) Start(ctx context.Context, env []string, arguments ...string) (_ *Process, err error) {
	p := &Process{command: exec.CommandContext(ctx, string(b), arguments...), done: make(chan struct{})}
	p.command.Env = append([]string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"}, env...)
	p.command.Stdout, p.command.Stderr = &p.Stdout, &p.Stderr
	if p.Stdin, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	return p, Spawn(p.command, func(error) { close(p.done) })
}

// Run runs the binary to its end, and fails unless it exits 0.
func (b Binary) Run(ctx context.Context, arguments ...string) (*Process, error) {
	p, err := b.Start(ctx, nil, arguments...)
	if err != nil {
		return nil, err
	}
	if code := p.Wait(); code != 0 {
		return p, fmt.Errorf("replicatord %s exited with %d:\n%s", arguments[0], code, &p.Stderr)
	}
	return p, nil
}

// Is reports whether an instance's name in status is this process's.
func (p *Process) Is(name string) bool {
	return strings.HasSuffix(name, fmt.Sprint(":", p.PID()))
}

// PID is the process's number.
func (p *Process) PID() int { return p.command.Process.Pid }

// Done is closed when the process has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns the exit code; -1 after a fatal signal.
func (p *Process) Wait() int {
	<-p.done
	return p.command.ProcessState.ExitCode()
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.command.Process.Signal(signal) }

// Kill is kill -9, and waits for the end.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Await returns once stderr holds this text.
func (p *Process) Await(ctx context.Context, text string) error {
	for exited, ending := false, "it still runs"; !strings.Contains(p.Stderr.String(), text); {
		if exited || ctx.Err() != nil {
			return fmt.Errorf("replicatord never wrote %q (%s):\n%s", text, ending, &p.Stderr)
		}
		select {
		case <-p.done:
			exited, ending = true, p.command.ProcessState.String()
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

// Watch samples the resident memory until the process exits. The kernel's own
// account of a child's peak begins with that of its parent.
func (p *Process) Watch() {
	p.watching.Go(func() {
		for watched := (&process.Process{Pid: int32(p.PID())}); ; {
			if m, err := watched.MemoryInfo(); err == nil {
				p.peak = max(p.peak, int64(m.RSS))
			}
			select {
			case <-p.done:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
}

// Usage returns a finished process's CPU time, and its peak resident bytes.
func (p *Process) Usage() (cpu time.Duration, peak int64) {
	p.watching.Wait()
	state := p.command.ProcessState
	return state.UserTime() + state.SystemTime(), cmp.Or(p.peak, peakBytes(state))
}

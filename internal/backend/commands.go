package backend

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/fault"
)

// RunCommand runs one of the user's commands in a shell. When ctx ends, it is killed with all that it has started.
func (s *Servers) RunCommand(ctx context.Context, command cutover.Command, side cutover.Side, address string) error {
	c := s.Config
	line := map[cutover.Command]string{cutover.FenceCommand: c.Cutover.Fence, cutover.UnfenceCommand: c.Cutover.Unfence, cutover.Hook: c.Cutover.Hook}[command]
	if line == "" {
		return fault.New(fault.ConfigInvalid, fmt.Sprintf("the switch needs cutover.%s, and this instance has none", command), "give every instance the same file")
	}
	host, err := c.Target, error(nil)
	if side == cutover.OldPrimary {
		if host, err = c.SourceAt(address); err != nil {
			return err
		}
	}
	named := "source" // as the file names the server, whichever way the pipeline runs
	if (side == cutover.NewPrimary) == (c.File == nil) {
		named = "target"
	}
	output, err := runShell(ctx, line, "CUTOVER_PIPELINE="+c.Name, "CUTOVER_SERVER="+named, "CUTOVER_HOST="+host.Host, "CUTOVER_PORT="+host.Port)
	if err == nil {
		return nil
	}
	s.Log.Error("a cutover's command has failed", zap.String("command", string(command)), zap.String("output", strings.TrimSpace(string(output))))
	return fault.New(fault.CommandFailed, fmt.Sprintf("cutover.%s has failed for the %s: %v", command, named, err), "correct it; the log of the instance that ran it has its last output")
}

// runShell runs a line in a process group of its own, so that a Ctrl-C for this process does not cut it short. The group is killed
// if this process dies first: a fence that went up after another instance had undone the switch would stay up.
func runShell(ctx context.Context, line string, environment ...string) (output tail, err error) {
	watchdog := exec.Command("/bin/sh", "-c", "read -r ended || kill -s KILL 0")
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	alive, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err != nil {
		return nil, err
	}
	defer func() { // Both fail if the group has been killed.
		_, _ = fmt.Fprintln(alive)
		_ = watchdog.Wait()
	}()
	group := watchdog.Process.Pid
	run := exec.CommandContext(ctx, "/bin/sh", "-c", line) //nolint:gosec // the user's own, from the configuration
	run.Env = append(os.Environ(), environment...)
	run.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	run.Cancel = func() error { return syscall.Kill(-group, syscall.SIGKILL) }
	run.WaitDelay = 100 * time.Millisecond // It may leave a daemon behind, which keeps its output open.
	run.Stdout, run.Stderr = &output, &output
	if err = run.Run(); run.ProcessState != nil && run.ProcessState.Success() {
		err = nil
	}
	return output, err
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	const kept = 1000
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(text), nil
}

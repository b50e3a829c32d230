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
	run := exec.CommandContext(ctx, "/bin/sh", "-c", line) //nolint:gosec // the user's own, from the configuration
	run.Env = append(os.Environ(), "CUTOVER_PIPELINE="+c.Name, "CUTOVER_SERVER="+named, "CUTOVER_HOST="+host.Host, "CUTOVER_PORT="+host.Port)
	run.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A Ctrl-C for this process must not cut it short.
	run.Cancel = func() error { return syscall.Kill(-run.Process.Pid, syscall.SIGKILL) }
	run.WaitDelay = 100 * time.Millisecond // It may leave a daemon behind, which keeps its output open.
	var output tail
	run.Stdout, run.Stderr = &output, &output
	if err = run.Run(); run.ProcessState != nil && run.ProcessState.Success() {
		return nil
	}
	s.Log.Error("a cutover's command has failed", zap.String("command", string(command)), zap.String("output", strings.TrimSpace(string(output))))
	return fault.New(fault.CommandFailed, fmt.Sprintf("cutover.%s has failed for the %s: %v", command, named, err), "correct it; the log of the instance that ran it has its last output")
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(text []byte) (int, error) {
	const kept = 1000
	*t = append(*t, text...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(text), nil
}

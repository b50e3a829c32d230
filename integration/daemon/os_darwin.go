package daemon

import (
	"os"
	"os/exec"
	"syscall"
)

// macOS has no signal for a parent's death.
func tieToParent(*exec.Cmd) {}

func peakBytes(state *os.ProcessState) int64 {
	usage, _ := state.SysUsage().(*syscall.Rusage)
	return usage.Maxrss
}

package backend

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

func TestCommandEndsWithItsProcess(t *testing.T) {
	const variable = "COMMAND_WRITES_TO"
	if os.Getenv(variable) != "" {
		_, err := runShell(t.Context(), `(echo started; sleep 20; echo finished) >"$`+variable+`"; true`)
		t.Fatalf("the command has ended by itself: %v", err)
	}
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	instance := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
	instance.Env = append(os.Environ(), variable+"="+fifo)
	if err := instance.Start(); err != nil {
		t.Fatal(err)
	}
	defer instance.Wait() //nolint:errcheck // it is killed
	written, err := os.Open(fifo)
	if err != nil {
		t.Fatal(err)
	}
	defer written.Close()
	lines := bufio.NewReader(written)
	if _, err := lines.ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if err := instance.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	if rest, err := io.ReadAll(lines); len(rest) > 0 || err != nil {
		t.Errorf("the command has outlived its process, and written %q (%v)", rest, err)
	}
}

func TestCommandMayLeaveADaemonBehind(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := runShell(t.Context(), `echo alive >"$FIFO" &`, "FIFO="+fifo); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(fifo); string(text) != "alive\n" {
		t.Errorf("got %q (%v), want the daemon's line", text, err)
	}
}

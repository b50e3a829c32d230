package manual

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/harness"
)

// terminal is one shell, into which a test types a page's commands.
type terminal struct {
	*testing.T
	input  io.Writer
	output *os.File
	lines  *bufio.Scanner
}

// openTerminal starts bash. When its input ends, as it does with the test, it ends its jobs.
func openTerminal(t *testing.T, dir string, env ...string) *terminal {
	t.Helper()
	output, written, err := os.Pipe()
	harness.Must(t, err)
	defer written.Close()
	shell := exec.Command("bash")
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = dir, env, written, written
	input, err := shell.StdinPipe()
	harness.Must(t, err)
	harness.Must(t, shell.Start())
	t.Cleanup(func() {
		input.Close()
		output.Close()
		_ = shell.Wait() // Its code is that of the last command.
	})
	term := &terminal{T: t, input: input, output: output, lines: bufio.NewScanner(output)}
	term.run(`set -o pipefail; trap 'kill -9 $(jobs -p) 2>/dev/null' EXIT`)
	return term
}

// run returns all that a command prints. It must succeed.
func (t *terminal) run(command string) string {
	t.Helper()
	const ended = "the command has ended with "
	harness.Must(t.T, t.output.SetReadDeadline(time.Now().Add(harness.Patience)))
	_, err := fmt.Fprintf(t.input, "%s\necho \"%s$?\"\n", command, ended)
	harness.Must(t.T, err)
	var printed strings.Builder
	for t.lines.Scan() {
		last, code, found := strings.Cut(t.lines.Text(), ended)
		if printed.WriteString(last + "\n"); code == "0" {
			t.Logf("$ %s\n%s", command, &printed)
			return printed.String()
		}
		if found {
			break
		}
	}
	t.Fatalf("$ %s\nhas failed or not ended (%v):\n%s", command, t.lines.Err(), &printed)
	return ""
}

// follow runs the first line of a console session, without its prompt. Each other line must come in the output, in order. "…" stands for any text.
func (t *terminal) follow(session string) {
	t.Helper()
	command, shown, _ := strings.Cut(session, "\n")
	printed := t.run(command)
	for line := range strings.Lines(shown) {
		if line = strings.TrimSuffix(line, "\n"); line == "…" {
			continue
		}
		found := regexp.MustCompile("(?m)^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$").FindStringIndex(printed)
		if found == nil {
			t.Fatalf("%q does not come in its place in the output of %s", line, command)
		}
		printed = printed[found[1]:]
	}
}

//go:build deploy

package deploy

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

// Each command must succeed, and each line that is shown must come, in order. "…" stands for any text.
func TestDeployTutorial(t *testing.T) {
	script, shown := "set -eo pipefail\n", []string(nil)
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(harness.Read(t, "../../docs/tutorial.md"), -1) {
		for line := range strings.Lines(block[1]) {
			if command, is := strings.CutPrefix(line, "$ "); is {
				script += command
			} else if line != "…\n" {
				shown = append(shown, strings.TrimSuffix(line, "\n"))
			}
		}
	}
	var log strings.Builder
	sandbox := exec.CommandContext(t.Context(), "make", "-C", "../..", "sandbox")
	sandbox.Stdin, sandbox.Stderr = strings.NewReader(script+"echo all commands ran\n"), &log
	output, err := sandbox.Output()
	if err != nil {
		t.Fatalf("%v\n%s%s", err, output, &log)
	}
	rest := output
	for _, line := range append(shown, "all commands ran") {
		found := regexp.MustCompile("(?m)^" + strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*") + "$").FindIndex(rest)
		if found == nil {
			t.Fatalf("%q does not come in its place:\n%s%s", line, output, &log)
		}
		rest = rest[found[1]:]
	}
}

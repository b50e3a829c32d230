package harness

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/servers"
)

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains ends the test unless the text holds all that is wanted.
func Contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, w := range wanted {
		if !strings.Contains(text, w) {
			t.Fatalf("want %q in:\n%s", w, text)
		}
	}
}

// AlertRules is the path of the rules for Prometheus.
const AlertRules = "../../deploy/prometheus/alerts.yml"

// Debian returns the path of a program, and installs its package if it is missing.
func Debian(t *testing.T, program, pkg string) string {
	t.Helper()
	path, err := servers.Debian(t.Context(), program, pkg)
	Must(t, err)
	return path
}

// Promtool runs Prometheus's checker, which must succeed.
func Promtool(t *testing.T, stdin string, arguments ...string) {
	t.Helper()
	command := exec.CommandContext(t.Context(), Debian(t, "promtool", "prometheus"), arguments...)
	command.Stdin = strings.NewReader(stdin)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("promtool %v: %v\n%s", arguments, err, output)
	}
}

// Read returns the text of a file.
func Read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	Must(t, err)
	return string(text)
}

// Captures returns what a pattern's first group matches, sorted and without repeats.
func Captures(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	slices.Sort(found)
	return slices.Compact(found)
}

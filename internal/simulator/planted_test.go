package simulator

import (
	"cmp"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var plant = flag.Bool("planted", false, "build the daemon with each bug of testdata/planted.txt in turn, and require that the simulator catches it")

// plantedBug is a small change of the real code that breaks a promise.
type plantedBug struct{ name, file, correct, wrong string }

// plantedBugs reads blocks of four lines: a description, a file, a text that occurs once in it, and what takes its place.
func plantedBugs(t *testing.T) (bugs []plantedBug) {
	text, err := os.ReadFile("testdata/planted.txt")
	if err != nil {
		t.Fatal(err)
	}
	for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		lines := strings.Split(block, "\n")
		if len(lines) != 4 {
			t.Fatalf("want four lines in:\n%s", block)
		}
		file, err := filepath.Abs(filepath.Join("..", lines[1]))
		if err != nil {
			t.Fatal(err)
		}
		bugs = append(bugs, plantedBug{name: lines[0], file: file, correct: strings.TrimPrefix(lines[2], "- "), wrong: strings.TrimPrefix(lines[3], "+ ")})
	}
	return bugs
}

// Without -planted, this only checks that each bug can still be planted.
func TestPlantedBugsAreCaught(t *testing.T) {
	for _, bug := range plantedBugs(t) {
		t.Run(bug.name, func(t *testing.T) {
			code, err := os.ReadFile(bug.file)
			if n := strings.Count(string(code), bug.correct); err != nil || n != 1 {
				t.Fatalf("%s has %q %d times (%v); bring testdata/planted.txt up to date", bug.file, bug.correct, n, err)
			}
			if !*plant {
				return
			}
			output := simulateWith(t, bug.file, strings.Replace(string(code), bug.correct, bug.wrong, 1))
			caught := regexp.MustCompile(`(seed \d+|the scenario) breaks the promise [^:]+|panic: .*invariant.*`).FindString(output)
			if caught == "" {
				t.Fatalf("nothing has caught it:\n%s", output)
			}
			t.Log(caught)
		})
	}
}

// simulateWith runs the seeds and the kept scenarios with one file replaced, and leaves the source tree alone.
func simulateWith(t *testing.T, file, code string) (output string) {
	dir := t.TempDir()
	replacement, overlay := filepath.Join(dir, "replacement.go"), filepath.Join(dir, "overlay.json")
	text, err := json.Marshal(map[string]map[string]string{"Replace": {file: replacement}})
	if err = cmp.Or(err, os.WriteFile(replacement, []byte(code), 0o600), os.WriteFile(overlay, text, 0o600)); err != nil {
		t.Fatal(err)
	}
	simulator := "."
	if strings.HasPrefix(filepath.Base(filepath.Dir(file)), "cutover") {
		simulator = "./switchover"
	}
	printed, _ := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", overlay, "-run", "^Test(Seeds|KeptScenarios)$", "-failfast", simulator, "-seeds", "20000").CombinedOutput()
	return string(printed)
}

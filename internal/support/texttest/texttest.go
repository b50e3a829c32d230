// Package texttest runs table-driven tests that are kept in text files.
//
// A file holds cases that are separated by blank lines. Each has some lines of input, a line of four dashes, and the output
// that is expected. Lines that begin with # are comments.
package texttest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Run calls a function with the lines of each case in the files that match a pattern, and compares its result.
func Run(t *testing.T, pattern string, run func(t *testing.T, input []string) (output []string)) {
	t.Helper()
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file) //nolint:gosec // the test names it
		if err != nil {
			t.Fatal(err)
		}
		line := 1
		for block := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
			lines := strings.Split(block, "\n")
			name := fmt.Sprintf("%s:%d", filepath.Base(file), line)
			line += len(lines) + 1
			if lines = slices.DeleteFunc(lines, func(l string) bool { return strings.HasPrefix(l, "#") }); len(lines) > 0 {
				t.Run(name, func(t *testing.T) { runCase(t, lines, run) })
			}
		}
	}
}

func runCase(t *testing.T, lines []string, run func(*testing.T, []string) []string) {
	divider := slices.Index(lines, "----")
	if divider < 0 {
		t.Fatal("the case has no line of four dashes")
	}
	if got, want := run(t, lines[:divider]), lines[divider+1:]; !slices.Equal(got, want) {
		t.Errorf("%s\n---- got\n%s\n---- want\n%s", strings.Join(lines[:divider], "\n"), strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// Options are the words of a line, each either a name alone or name=value.
type Options map[string]string

// ParseOptions fails the test for a name that is not among the known ones, which are separated by spaces.
func ParseOptions(t *testing.T, words []string, known string) Options {
	t.Helper()
	options := Options{}
	for _, word := range words {
		name, value, _ := strings.Cut(word, "=")
		if !slices.Contains(strings.Fields(known), name) {
			t.Fatalf("there is no option %q; there are: %s", name, known)
		}
		options[name] = value
	}
	return options
}

// Has reports whether a name was given.
func (o Options) Has(name string) bool {
	_, given := o[name]
	return given
}

// Int returns a value as a number, or 0 if it was not given.
func (o Options) Int(name string) int {
	n, _ := strconv.Atoi(o[name])
	return n
}

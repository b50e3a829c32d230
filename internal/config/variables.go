package config

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
)

const variablePrefix = "REPLICATORD_"

// verbVariables are read by the command line, and have no key in the file.
var verbVariables = []string{"REPLICATORD_CONFIG", "REPLICATORD_UNTIL"}

// serviceLink matches the variables that Kubernetes makes for a Service. Its group is the Service's name.
var serviceLink = regexp.MustCompile(`^(REPLICATORD\w*?)_(?:SERVICE_HOST|SERVICE_PORT(?:_\w+)?|PORT(?:_\d+_(?:TCP|UDP|SCTP)(?:_PROTO|_PORT|_ADDR)?)?)$`)

// checkVariables fails for each REPLICATORD_ variable that nothing reads, since a
// misspelt REPLICATORD_EXCLUDE would have the table copied. Set names the variables
// that have a value, and referenced those that the file uses.
func checkVariables(keys []key, set, referenced []string) error {
	known := slices.Clone(verbVariables)
	for _, k := range keys {
		known = append(known, k.variable())
	}
	var errs []error
	for _, name := range slices.Sorted(slices.Values(set)) {
		if !strings.HasPrefix(name, variablePrefix) || slices.Contains(known, name) || slices.Contains(referenced, name) || isServiceLink(name, set) {
			continue
		}
		nearest := slices.MinFunc(known, func(a, b string) int { return editDistance(name, a) - editDistance(name, b) })
		errs = append(errs, fault.New(fault.ConfigInvalid, "the variable "+name+" is unknown", "did you mean "+nearest+"? Otherwise unset it"))
	}
	return errors.Join(errs...)
}

// isServiceLink reports whether Kubernetes made a variable. For a Service with a longer name, such as replicatord-metrics, the
// Service's host variable must be set too. That keeps REPLICATORD_SOURCE_PORT from passing for a service link.
func isServiceLink(name string, set []string) bool {
	parts := serviceLink.FindStringSubmatch(name)
	return parts != nil && (parts[1]+"_" == variablePrefix || slices.Contains(set, parts[1]+"_SERVICE_HOST"))
}

// editDistance counts the insertions, deletions and replacements that turn a into b.
func editDistance(a, b string) int {
	previous := make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := range len(a) {
		current := []int{i + 1}
		for j := range len(b) {
			replace := previous[j]
			if a[i] != b[j] {
				replace++
			}
			current = append(current, min(replace, previous[j+1]+1, current[j]+1))
		}
		previous = current
	}
	return previous[len(b)]
}

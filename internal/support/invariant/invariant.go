// Package invariant checks, in tests and in race builds, the invariants that packages state in their comments.
package invariant

import "testing"

// Enabled is true in tests, and under the build tags race and hooks. Test it before a condition that is costly to
// compute, since the arguments of Assert are evaluated in every build.
var Enabled = tagged || testing.Testing()

// Assert panics with the text of an invariant if that does not hold and Enabled is true.
func Assert(holds bool, invariant string) {
	if Enabled && !holds {
		panic(invariant)
	}
}

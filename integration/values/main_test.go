// Package values tests that values arrive exactly: every type, JSON, ENUM and SET, generated columns and counters.
package values

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package withholding tests that excluded tables and columns never reach the target.
package withholding

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

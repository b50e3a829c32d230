// Package cutover tests the switch of the primary, and the way back.
package cutover

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

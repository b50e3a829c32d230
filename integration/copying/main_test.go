// Package copying tests copies and refreshes: chunks, read views, tables without a key, and the throttle.
package copying

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

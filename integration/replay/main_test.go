// Package replay tests how the binlog is read and applied: positions, batches, cascades, XA, reconnects and crashes.
package replay

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package failover tests leases, takeovers and failing servers, and holds the chaos and soak tests.
package failover

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

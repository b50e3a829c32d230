// Package monitoring tests the metrics, the probes, the status page, and the alerts and dashboard.
package monitoring

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

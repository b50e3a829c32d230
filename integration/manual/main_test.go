// Package manual runs the manual's examples, and those in the folder examples.
package manual

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package relayed tests pipelines that read relays. Package relay tests the relay itself.
package relayed

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Package mapping tests destinations that differ from their source: renames, shards, histories and the modes of load.
package mapping

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

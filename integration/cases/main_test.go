// Package cases runs the SQL files of this folder, and other checks of migration, on each pair of servers.
package cases

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

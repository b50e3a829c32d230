// Package connections tests TLS, accounts, passwords and the servers' unusual defaults.
package connections

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

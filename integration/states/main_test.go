// Package states tests that the present binary goes on from the state that each format has stored.
package states

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

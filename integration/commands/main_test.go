// Package commands tests the verbs that an operator runs: check, plan, skip, pause, reset and the rest.
package commands

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

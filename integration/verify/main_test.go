// Package verify tests verify and repair, and the events that put a table in doubt.
package verify

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

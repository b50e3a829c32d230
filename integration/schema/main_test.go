// Package schema tests schema changes: crashes during DDL, the policies, online tools, and what a DBA has added.
package schema

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

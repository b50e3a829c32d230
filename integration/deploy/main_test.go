// Package deploy tests the packages, the image, Compose, the chart and the tutorial. Most need the build tag deploy.
package deploy

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

package admin

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

func TestRefreshInPlaceGivesUpOnATargetThatStaysAway(t *testing.T) {
	absent := server.Endpoint{User: "apply", Socket: filepath.Join(t.TempDir(), "absent")}
	synctest.Test(t, func(t *testing.T) {
		p, start := &Pipeline{Config: config.Config{Target: absent, LeaseTimeout: 10 * time.Second}, Log: zap.NewNop()}, time.Now()
		if err := p.RefreshInPlace(t.Context(), nil); !fault.Is(err, fault.ConnectionFailed) || time.Since(start) != statePatience {
			t.Errorf("after %s, it gives %v", time.Since(start), err)
		}
	})
}

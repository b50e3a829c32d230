// Package clock waits for time to pass.
package clock

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/server"
)

// Sleep waits for a duration. It fails as soon as ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return server.Explain(ctx.Err())
	case <-timer.C:
		return nil
	}
}

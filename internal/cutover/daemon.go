package cutover

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/clock"
)

// routeRetry is the pause before the records are read again, if they lead to no direction.
const routeRetry = time.Second

// Daemon is a process that runs a pipeline in whichever direction that has.
type Daemon interface {
	RecordReader() RecordReader
	// Run runs an instance on a route, with a [Guard] if that has had a switch. It fails with fault.CutOver once the route is over.
	Run(ctx context.Context, route Route) error
	// DirectionUnknown is told why the direction is not known, and returns whether to read the records again.
	DirectionUnknown(cause *fault.Error) bool
}

// Follow runs a daemon on one route after another, until it ends for another reason than a switch.
func Follow(ctx context.Context, d Daemon) error {
	for {
		route, err := Locate(ctx, d.RecordReader())
		if err == nil || route.Record.Last == nil { // The instance meets and reports what has kept the target's record from being read.
			if err = d.Run(ctx, route); !fault.Is(err, fault.CutOver) {
				return err
			}
			if next, failed := Locate(ctx, d.RecordReader()); failed == nil && routesDiffer(next, route) {
				continue
			}
		}
		if ctx.Err() != nil {
			return nil
		}
		if !d.DirectionUnknown(fault.From(err)) {
			return err
		}
		if clock.Sleep(ctx, routeRetry) != nil {
			return nil
		}
	}
}

// routesDiffer reports whether a switch, or the end of the way back, lies between two routes.
func routesDiffer(a, b Route) bool {
	return a.Record.LastID() != b.Record.LastID() || a.Record.Ended() != b.Record.Ended()
}

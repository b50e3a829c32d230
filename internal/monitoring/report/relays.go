package report

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// relayPause is the time between two looks at the relays.
const relayPause = 5 * time.Second

// holding is what a relay has of the binlog from a position on.
type holding struct {
	// retention is how long it keeps a file. For the last staleness of the binlog, only the source can be counted on.
	retention, staleness time.Duration
}

// measureRelays keeps one holding for each relay that has the position. A relay that does not answer counts for nothing.
func (w *Watcher) measureRelays(ctx context.Context, at position.Position) {
	if time.Since(w.heldAt) < relayPause {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	found := make([]*holding, len(w.Relays))
	var asking sync.WaitGroup
	for i, relay := range w.Relays {
		asking.Go(func() { found[i] = holdingOf(ctx, relay, at) })
	}
	asking.Wait()
	w.held, w.heldAt = nil, time.Now()
	for _, h := range found {
		if h != nil {
			w.held = append(w.held, *h)
		}
	}
}

// holdingOf returns nil unless a relay has all from a position to its own end.
func holdingOf(ctx context.Context, endpoint server.Endpoint, at position.Position) *holding {
	src, err := source.Connect(ctx, endpoint)
	if err != nil {
		return nil
	}
	relay := source.AsRelay(src)
	defer relay.Close()
	generations, _ := relay.Generations(ctx) // With an error there are none.
	for i, g := range slices.Backward(generations) {
		if g.Server != at.Server {
			continue
		}
		// A later generation of the same server follows a gap.
		if retention := retentionAt(ctx, g, at); retention != nil {
			staleness, err := relay.Staleness(ctx)
			if err != nil || slices.ContainsFunc(generations[i+1:], func(later source.Generation) bool { return later.Server == g.Server }) {
				return nil
			}
			return &holding{retention: *retention, staleness: staleness}
		}
	}
	return nil
}

// retentionAt returns nil unless a generation keeps a position.
func retentionAt(ctx context.Context, g source.Generation, at position.Position) *time.Duration {
	src, err := source.Connect(ctx, g.Endpoint)
	if err != nil {
		return nil
	}
	defer src.Close()
	if keeps, _ := src.Keeps(ctx, at); !keeps {
		return nil
	}
	retention, err := src.Retention(ctx)
	if err != nil {
		return nil
	}
	return retention
}

// counting returns the sample with the longest retention that the source and any one relay give together.
func (s Sample) counting(held []holding) Sample {
	ofSource, lag := s.Retention, time.Duration(s.ReplayLagSeconds*float64(time.Second))
	for _, h := range held {
		together := h.retention
		// The source purges what a stale relay lacks that much later than the position. The headroom is the retention less the lag.
		if h.staleness > 0 && ofSource != nil && *ofSource != source.Forever {
			together = min(together, *ofSource+max(0, lag-h.staleness))
		}
		if s.Retention == nil || together > *s.Retention {
			s.Retention = &together
		}
	}
	return s
}

// Package throttle tells when bulk reads must rest.
//
// Callers can rely on this:
//   - Only Watch waits. So a reader that shares a goroutine with replay asks, and goes on with other work.
//   - A load that is limited and unknown counts as too high.
package throttle

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/server"
)

// Limits are what a copy or a verification may ask of the source. Zero is no limit.
type Limits struct {
	RowsPerSecond, BytesPerSecond int
	ThreadsRunning                int
	// ReplicaLag is for each of Replicas.
	Replicas   []server.Endpoint
	ReplicaLag time.Duration
}

// Throttle keeps to some Limits. Any goroutine may use it.
type Throttle struct {
	limits Limits
	mu     sync.Mutex
	// free is when the work so far is paid for.
	free time.Time
	// strain is why the servers need rest; "" if they do not.
	strain string
}

// New returns a throttle. If the limits name a load, it holds until Watch has measured that.
func New(l Limits) *Throttle {
	t := &Throttle{limits: l}
	if l.ThreadsRunning > 0 || len(l.Replicas) > 0 {
		t.strain = "the load is not measured yet"
	}
	return t
}

// Portion cuts the size of one read to what a quarter of a second allows.
func (t *Throttle) Portion(rows, bytes int) (_, _ int) {
	cut := func(n, limit int) int { return max(1, min(n, cmp.Or(limit, 4*n)/4)) }
	return cut(rows, t.limits.RowsPerSecond), cut(bytes, t.limits.BytesPerSecond)
}

// Spend notes a read.
func (t *Throttle) Spend(rows, bytes int) {
	cost := func(n, limit int) time.Duration {
		if limit == 0 {
			return 0
		}
		return time.Duration(float64(n) / float64(limit) * float64(time.Second))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if now := time.Now(); t.free.Before(now) {
		t.free = now
	}
	t.free = t.free.Add(max(cost(rows, t.limits.RowsPerSecond), cost(bytes, t.limits.BytesPerSecond)))
}

// Open reports whether a read may start.
func (t *Throttle) Open() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.strain == "" && !time.Now().Before(t.free)
}

// Watch measures the load until ctx ends, and tells each change between strain and none.
func (t *Throttle) Watch(ctx context.Context, source server.Endpoint, changed func(strain string)) {
	var gauges []*gauge
	if t.limits.ThreadsRunning > 0 {
		gauges = append(gauges, &gauge{endpoint: source, read: t.limits.threads})
	}
	for _, replica := range t.limits.Replicas {
		gauges = append(gauges, &gauge{endpoint: replica, read: t.limits.lag})
	}
	tick := time.NewTicker(500 * time.Millisecond)
	defer tick.Stop()
	for strained := false; len(gauges) > 0 && ctx.Err() == nil; {
		strain := ""
		for _, g := range gauges {
			strain = cmp.Or(strain, g.strain(ctx))
		}
		t.mu.Lock()
		t.strain = strain
		t.mu.Unlock()
		if strained != (strain != "") && ctx.Err() == nil {
			strained = !strained
			changed(strain)
		}
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}
	for _, g := range gauges {
		g.close()
	}
}

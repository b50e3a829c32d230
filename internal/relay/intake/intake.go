// Package intake fills a relay's store from the source.
//
// It always reads whole files, by name and offset, since a server that is asked by GTID leaves out what the reader has. GTIDs only
// tell which of a new server's files comes first. After any error it connects again and goes on from what the store shows, so
// recovery is the same code as start-up.
//
// Callers can rely on this:
//   - On the same server it goes on only if that still has the file, and the last event, that the store has.
//   - It moves to another server only if that has executed all that the store has.
//   - If the source has purged what comes next, it goes on in a new generation. No reader is led across that gap.
package intake

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/relay/store"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/support/testhook"
)

const firstRetry, longestRetry = 100 * time.Millisecond, 3 * time.Second

// Intake follows one source.
type Intake struct {
	Hosts []server.Endpoint
	// Start is the point whose file an empty store begins with. With nil that is the source's oldest.
	Start *source.Point
	// AcceptsEncrypted lets it keep a binlog that the source keeps encrypted.
	AcceptsEncrypted bool
	// Name is how a relay that is its source lists it among its readers.
	Name  string
	Store *store.Store
	Log   *zap.Logger
	Hook  testhook.Hook

	// Gaps and Failovers count the generations that it has begun for each reason.
	Gaps, Failovers atomic.Uint64
	// LastGap is when it last went on after a gap. It is nil if it has met none.
	LastGap atomic.Pointer[time.Time]

	mu     sync.Mutex
	status Status
	// heardAll is the last moment, by our clock, at which the source is known to have had nothing more than the store.
	heardAll time.Time
	// lostAt is when it last stopped reading, or began to run. Only Run's goroutine uses it.
	lostAt time.Time
	// interrupt ends the present attempt.
	interrupt context.CancelCauseFunc
	// refetching is held while a damaged file is fetched.
	refetching sync.Mutex
}

// Status is how an Intake is doing.
type Status struct {
	// Host is the one that it reads. It is "" while it reads none.
	Host string
	// Error is why it reads none, once it has tried.
	Error *fault.Error
	// Behind counts the bytes of binlog that the source had beyond the store at the last look. It is nil while that is not known.
	Behind *uint64
}

// Status may be called by any goroutine.
func (in *Intake) Status() Status {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.status
}

func (in *Intake) update(change func(*Status)) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change(&in.status)
}

// Staleness tells for how long the store may have been missing the source's commits. It is 0 while the Intake keeps up.
// A View that is taken afterwards is at most that stale.
func (in *Intake) Staleness() time.Duration {
	in.mu.Lock()
	complete, reading := in.heardAll, in.status.Host != ""
	in.mu.Unlock()
	v := in.Store.View()
	g := v.Current()
	if g == nil {
		return 0
	}
	committed := v.LastCommit
	if created := time.Unix(int64(g.Open.Created), 0); committed.Before(created) {
		committed = created
	}
	// Some servers log whatever time the session has set, so a commit counts as no later than its arrival.
	if committed = committed.Add(-g.Skew); committed.After(g.Open.Received) {
		committed = g.Open.Received
	}
	staleness := min(time.Since(complete), time.Since(committed))
	if reading && staleness < source.RelayKeepsUp {
		return 0
	}
	return max(staleness, time.Microsecond)
}

// Run follows the source until ctx ends, which is no error. It fails only while the store is empty, and so has nothing to serve.
func (in *Intake) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var refetching sync.WaitGroup
	defer refetching.Wait()
	defer stop()
	refetching.Go(func() { in.refetchDamaged(ctx) })

	in.lostAt = time.Now()
	retry := backoff.NewExponentialBackOff()
	retry.InitialInterval, retry.MaxInterval = firstRetry, longestRetry
	for {
		before := in.Store.Counters.Syncs.Load()
		err := in.attempt(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if _, damaged := errors.AsType[*store.DamageError](err); damaged {
			err = fault.New(fault.ConnectionFailed, err.Error(), "the relay fetches it again by itself")
		}
		f := fault.From(err)
		if !f.Code.Transient() && in.Store.View().Current() == nil {
			return err
		}
		if wasReading := in.report(f); wasReading && f.Code.Transient() || in.Store.Counters.Syncs.Load() > before {
			retry.Reset()
		}
		if clock.Sleep(ctx, retry.NextBackOff()) != nil {
			return nil
		}
	}
}

// report logs an error, unless it is the last one again.
func (in *Intake) report(f *fault.Error) (wasReading bool) {
	var last *fault.Error
	in.update(func(s *Status) { wasReading, last, *s = s.Host != "", s.Error, Status{Error: f} })
	if wasReading {
		in.lostAt = time.Now()
	}
	switch {
	case last != nil && last.Code == f.Code && last.Message == f.Message:
	case f.Code.Transient():
		in.Log.Warn("retrying", logfield.Fault(f)...)
	default:
		in.Log.Error("blocked; the relay serves what it has", logfield.Fault(f)...)
	}
	return wasReading
}

func (in *Intake) attempt(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	in.mu.Lock()
	in.interrupt = fail
	in.mu.Unlock()
	if err := in.refetchOpenFile(ctx); err != nil {
		return err
	}
	s, err := in.connect(ctx)
	if err != nil {
		return err
	}
	defer s.source.Close()
	err = s.run(ctx, fail)
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, context.Canceled) {
		return cause // This is what the watch has met, and err only the cancellation that followed.
	}
	return err
}

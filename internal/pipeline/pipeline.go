package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	firstRetry   = 100 * time.Millisecond
	longestRetry = 5 * time.Second
	blockedRetry = 10 * time.Second
)

// Role is why an instance takes part in a pipeline.
type Role uint8

// The roles.
const (
	// Daemon is `run` or `load`. Its settings become the pipeline's.
	Daemon Role = iota
	// Refreshing and Verifying are commands that lead only if no daemon does, and only with the last daemon's settings.
	Refreshing
	Verifying
)

// Pipeline is one instance's part in replicating one source to one target.
type Pipeline struct {
	session.Settings
	Role Role
	// Awaited names the source tables for which Run fails if they need a refresh. Nil stands for all tables.
	Awaited []schema.Name
	// Verification is the ID of the one that must end before Run does, in the role Verifying.
	Verification int64
	// Patient keeps a failed first start from ending Run, for a process that has other pipelines.
	Patient bool
	// Jitter is the fraction by which the pause before a retry varies at random.
	Jitter float64
	// Loaded holds the records as they were when a load ended.
	Loaded []*tablestate.Table

	// member outlives an attempt, so that a transient error need not cost the lease.
	member session.Member
	// stored is set once the target is known to hold a state of this pipeline.
	stored bool
	// unconfirmed is the last permanent error that was tried again because a restore of the target could not be ruled out.
	unconfirmed fault.Code
	// advised is set once the advice on the servers has been logged.
	advised bool
	// loadBegun is set once a load has restarted its tables, and loadFailures counts its transient errors.
	loadBegun    bool
	loadFailures int
	// led is set if the last session that began its work took the lease.
	led bool

	reconfiguration reconfiguration
}

// FirstStartError is the permanent error of a pipeline that has never started. Other things may be wrong too.
type FirstStartError struct{ Cause *fault.Error }

func (e *FirstStartError) Error() string { return e.Cause.Error() }
func (e *FirstStartError) Unwrap() error { return e.Cause }

// NewBackOff returns the pauses between retries after transient errors.
func (p *Pipeline) NewBackOff() *backoff.ExponentialBackOff {
	b := backoff.NewExponentialBackOff()
	b.InitialInterval, b.MaxInterval, b.RandomizationFactor = firstRetry, min(longestRetry, p.Config.LeaseTimeout/2), p.Jitter
	return b
}

// Run replicates until the goal is reached or ctx ends. Neither is an error. It fails with fault.CutOver once this direction is over.
func (p *Pipeline) Run(ctx context.Context) error {
	defer p.leave()
	for retry, last := p.NewBackOff(), fault.Code(""); ; {
		progressed, err := p.attempt(ctx, (*Attempt).run)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		if fault.Is(err, fault.CutOver) {
			return err
		}
		if errors.Is(err, replay.ErrReload) || p.reconfiguration.due() {
			continue
		}
		if progressed {
			retry.Reset()
			last = ""
		}
		f, pause := p.unlessDeposed(fault.From(err)), blockedRetry
		signal := p.report(f)
		switch {
		case f.Code.Transient() && p.mayRetry():
			p.Log.Warn("retrying", logfield.Fault(f)...)
			pause = retry.NextBackOff()
		case !p.stored && p.Role == Daemon && !p.Patient && !f.Code.Transient():
			return &FirstStartError{f}
		case p.Goal.Point != nil:
			return err
		case f.Code != fault.Paused:
			p.Log.Error("blocked", logfield.Fault(f)...)
		case last != fault.Paused:
			p.Log.Info("paused")
		}
		last = f.Code
		if p.rest(ctx, pause, signal) != nil {
			return nil
		}
	}
}

// unlessDeposed returns the true cause of a leader's error if a command has killed its sessions, which looks like a failing network.
func (p *Pipeline) unlessDeposed(f *fault.Error) *fault.Error {
	if !f.Code.Transient() || p.member == nil || !p.stored || !p.led {
		return f
	}
	if signal, err := p.member.Signal(); err != nil || !signal.Deposed {
		return f
	}
	return fault.New(fault.LeaseLost, "`replicatord reset` or `replicatord disclose` has changed the state under this leader", "it goes on from that state by itself")
}

// mayRetry counts a transient error. Only a load gives up after some.
func (p *Pipeline) mayRetry() bool {
	p.loadFailures++
	return p.Load == nil || p.loadFailures <= p.Config.Retry
}

// Once does some work in a single attempt, and then gives up the lease if it has taken it.
func (p *Pipeline) Once(ctx context.Context, work func(*Attempt, context.Context) error) error {
	defer p.leave()
	_, err := p.attempt(ctx, work)
	return err
}

// attempt does work in a new session, which ends with the lease at the latest. It reports whether replay got anywhere.
func (p *Pipeline) attempt(ctx context.Context, work func(*Attempt, context.Context) error) (progressed bool, err error) {
	p.takeSettings()
	s := session.New(&p.Settings)
	s.Tables.Stored = p.stored
	defer s.Close()
	invariant.Assert(s.Tables.Revision() == 0 && s.Leader == nil, "pipeline 1: no state in memory outlives an error")
	var opening errgroup.Group // A login takes several round trips, so both are made at once.
	opening.Go(func() (err error) {
		s.Store, err = p.Servers.OpenTarget(ctx)
		return err
	})
	if err := cmp.Or(p.join(ctx), opening.Wait()); err != nil {
		return false, err
	}
	ctx, fail := context.WithCancelCause(p.member.Context())
	defer fail(nil)
	p.reconfiguration.attach(fail, nil)
	a := &Attempt{Session: s, pipeline: p, fail: fail}
	err = a.adviseRelays(work(a, ctx))
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(cause, context.Canceled) {
		err = cause // This is what a background task has met, and err only the cancellation that followed.
	}
	p.stored, p.led = s.Tables.Stored, s.Leader != nil
	return s.Leader != nil && s.Leader.Transaction.Progressed(), err
}

// join connects the member, unless it still is connected.
func (p *Pipeline) join(ctx context.Context) (err error) {
	if p.member != nil && p.member.Context().Err() == nil {
		return nil
	}
	p.leave()
	p.member, err = p.Servers.Join(ctx)
	return err
}

func (p *Pipeline) leave() {
	if p.member != nil {
		p.member.Close()
	}
	p.member = nil
	p.Recovery.LeaseReleased()
}

// report stores why an attempt has failed, and frees the lease for an instance that may do better. If another session's
// locks were in the way, they would hold up any instance, so the lease is kept. The result is nil if the target did not answer.
func (p *Pipeline) report(f *fault.Error) *target.Signal {
	keep, stored := server.Contended(f), f
	if !keep {
		p.Recovery.LeaseReleased()
	}
	if f.Code == fault.Paused || f.Code == fault.LeaseLost || f.Code == fault.UntilRefused { // The pipeline itself is sound.
		stored = nil
	}
	p.Meter.Fail(f, keep)
	if p.member != nil && p.stored {
		signal, err := p.member.Report(stored, keep)
		if err == nil {
			signal.Paused = signal.Paused || f.Code == fault.Paused
			return &signal
		}
		p.Log.Debug("cannot store the error", zap.Error(err))
	}
	p.leave()
	return nil
}

// rest waits before the next attempt. It returns early if a command such as `skip` or `refresh` changes the signal,
// or if new settings wait.
func (p *Pipeline) rest(ctx context.Context, d time.Duration, signal *target.Signal) error {
	for end := time.Now().Add(d); time.Now().Before(end) && !p.reconfiguration.due(); {
		if err := clock.Sleep(ctx, min(schedule.RequestPoll, time.Until(end))); err != nil {
			return err
		}
		if signal != nil {
			if now, err := p.member.Signal(); err != nil || now != *signal {
				break
			}
		}
	}
	return nil
}

package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/metrics"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Pipeline is one source, one target and one writer.
type Pipeline struct {
	Config config.Config
	Log    *zap.Logger
	Meter  *metrics.Meter
	// Until makes Run return once the target is at that point; nil is never. The
	// end of the binlog is taken at the start.
	Until *source.Point
	// Load is set for `load`.
	Load *Load
	// Patient keeps a failed first start from ending Run, for a process that has other pipelines.
	Patient bool
	// Hook is called at named points, where tests crash or hold the process.
	Hook func(point string)

	goal     *position.Position
	hasState bool
	// guest is set for a verb that leads only for want of a daemon, and advised once advice is logged.
	guest, advised bool
	// awaited are the tables whose need of a refresh fails Run; nil is all.
	awaited []schema.Name
	// verifies is set for `verify`, and verifying is its verification, which must end before Run does; 0 is none.
	verifies  bool
	verifying int64
	// audited is set once `wait` has asked the leader for an audit.
	audited bool
	// member outlives an attempt, so that a passing fault need not cost the lease.
	member *target.Member
	// narrow and culprit are what a failed attempt asks of the next under the same
	// lease: to take small batches, and to set a table aside.
	narrow  binlog.BatchLimit
	culprit *fault.Error
	// misdefined is a table that the next attempt must copy again, since the source has another definition.
	misdefined *schema.Name
	// sawUnloggedCascade is set once the binlog has shown that the source's setting does not speak for all of it.
	sawUnloggedCascade bool
	// progressed is set when an attempt got somewhere, which resets the backoff.
	progressed bool
}

const (
	firstRetry   = 100 * time.Millisecond
	longestRetry = 5 * time.Second
	blockedRetry = 10 * time.Second
)

// errAgain ends an attempt that the next follows at once, under the same lease.
var errAgain = errors.New("the state must be loaded again")

func (p *Pipeline) newBackOff() *backoff.ExponentialBackOff {
	b := backoff.NewExponentialBackOff()
	b.InitialInterval, b.MaxInterval = firstRetry, min(longestRetry, p.Config.LeaseTimeout/2)
	return b
}

func (p *Pipeline) state() target.Config {
	c := p.Config.State()
	c.Hook = p.Hook
	return c
}

func (p *Pipeline) hook(point string) {
	if p.Hook != nil {
		p.Hook(point)
	}
}

// Run replicates until ctx ends, which is no error.
func (p *Pipeline) Run(ctx context.Context) error {
	defer p.leave()
	for retry, last := p.newBackOff(), fault.Code(""); ; {
		p.progressed = false
		err := p.attempt(ctx, (*session).run)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		if errors.Is(err, errAgain) {
			continue
		}
		if p.progressed {
			retry.Reset()
			last = ""
		}
		f, pause := fault.From(err), blockedRetry
		signal := p.report(f)
		switch {
		case f.Code.Transient() && (p.Load == nil || p.Load.retries(p.Config.Retry)):
			p.Log.Warn("retrying", faultFields(f)...)
			pause = retry.NextBackOff()
		case !p.hasState && !p.guest && !p.Patient && !f.Code.Transient():
			return p.everyFault(ctx, f)
		case p.Until != nil:
			return err
		case f.Code != fault.Paused:
			p.Log.Error("blocked", faultFields(f)...)
		case last != fault.Paused:
			p.Log.Info("paused")
		}
		if last = f.Code; p.rest(ctx, pause, signal) != nil {
			return nil
		}
	}
}

// persist tries work again after each passing fault, until ctx ends.
func (p *Pipeline) persist(ctx context.Context, work func() error) error {
	for retry := p.newBackOff(); ; {
		err := work()
		if err == nil || !fault.From(err).Code.Transient() || ctx.Err() != nil {
			return err
		}
		p.Log.Warn("retrying", faultFields(fault.From(err))...)
		if sleep(ctx, retry.NextBackOff()) != nil {
			return err
		}
	}
}

func faultFields(f *fault.Error) []zap.Field {
	fields := []zap.Field{zap.String("code", string(f.Code)), zap.String("cause", f.Message), zap.String("remedy", f.Remedy)}
	if f.Fix != nil {
		fields = append(fields, zap.Stringer("fix", f.Fix))
	}
	if f.Table != "" {
		fields = append(fields, zap.String("table", f.Table))
	}
	if f.Position != "" {
		fields = append(fields, zap.String("position", f.Position))
	}
	return fields
}

// attempt does work in a new session, which ends with the lease at the latest.
func (p *Pipeline) attempt(ctx context.Context, work func(*session, context.Context) error) error {
	var store *target.Store
	var opening errgroup.Group // a login takes several round trips
	opening.Go(func() (err error) {
		store, err = target.Open(ctx, p.state())
		return err
	})
	if err := cmp.Or(p.enter(ctx), opening.Wait()); err != nil {
		if store != nil {
			store.Close()
		}
		return err
	}
	ctx, fail := context.WithCancelCause(p.member.Context())
	s := &session{Pipeline: p, fail: fail, store: store}
	err := work(s, ctx)
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(cause, context.Canceled) {
		err = cause // what a helper met, and not the cancellation that followed
	}
	fail(nil)
	s.close()
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Package pipeline decides a pipeline's next step, and runs it.
//
// Invariants:
//  1. Nothing in memory outlives an error. Each attempt loads the durable state,
//     so recovery is the same code as start-up.
//  2. One goroutine replays, and does not while chunks are read and written. So
//     every change that a chunk missed is replayed after the chunk.
//  3. A chunk is read only when all that was replayed or skipped is visible.
//  4. A table is live once replay has passed the end of the binlog as it was
//     after the table's last chunk.
//  5. The tables that a cascade joins are all live, or none is.
package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
)

// Pipeline is one source, one target and one writer.
type Pipeline struct {
	Config config.Config
	Log    *zap.Logger
	// UntilCaughtUp makes Run return once the target holds all that the source
	// had committed at the start.
	UntilCaughtUp bool
	// Hook is called at named points, where tests crash or hold the process.
	Hook func(point string)

	goal     *position.Position
	hasState bool
	// refreshing is set when other tables that wait for a refresh are no failure.
	refreshing bool
	// progressed is set when an attempt got somewhere, which resets the backoff.
	progressed bool
}

const (
	firstRetry   = 100 * time.Millisecond
	longestRetry = 5 * time.Second
	blockedRetry = 10 * time.Second
)

func newBackOff() *backoff.ExponentialBackOff {
	b := backoff.NewExponentialBackOff()
	b.InitialInterval, b.MaxInterval = firstRetry, longestRetry
	return b
}

func (p *Pipeline) state() target.Config {
	c := p.Config
	return target.Config{Endpoint: c.Target, StateDatabase: c.StateDatabase, Pipeline: c.Name, LeaseTimeout: c.LeaseTimeout, Hook: p.Hook}
}

func (p *Pipeline) hook(point string) {
	if p.Hook != nil {
		p.Hook(point)
	}
}

// Run replicates until ctx ends, which is no error.
func (p *Pipeline) Run(ctx context.Context) error {
	retry := newBackOff()
	for {
		p.progressed = false
		err := p.attempt(ctx)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		if p.progressed {
			retry.Reset()
		}
		f, pause := fault.From(err), retry.NextBackOff()
		fields := []zap.Field{zap.String("code", string(f.Code)), zap.String("cause", f.Message), zap.String("remedy", f.Remedy)}
		if p.hasState && f.Code != fault.LeaseLost {
			if err := target.Report(ctx, p.state(), f); err != nil {
				p.Log.Debug("cannot store the error", zap.Error(err))
			}
		}
		switch {
		case f.Code.Transient():
			p.Log.Warn("retrying", fields...)
		case p.UntilCaughtUp || !p.hasState:
			return f
		default:
			p.Log.Error("blocked", fields...)
			pause = blockedRetry
		}
		if sleep(ctx, pause) != nil {
			return nil
		}
	}
}

// attempt runs until the goal or the first error.
func (p *Pipeline) attempt(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	s := &session{Pipeline: p, fail: fail}
	err := s.run(ctx)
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

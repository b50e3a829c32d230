package pipeline

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/throttle"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
)

// enter connects the member, unless it still is.
func (p *Pipeline) enter(ctx context.Context) (err error) {
	if p.member != nil && p.member.Context().Err() == nil {
		return nil
	}
	p.leave()
	p.member, err = target.Join(ctx, p.state())
	return err
}

func (p *Pipeline) leave() {
	if p.member != nil {
		p.member.Close()
	}
	p.member, p.narrow, p.culprit = nil, binlog.BatchLimit{}, nil
}

// report stores why an attempt failed, and frees the lease for an instance that
// may do better. Another session's locks would hold up any, so then it is kept.
func (p *Pipeline) report(f *fault.Error) *target.Signal {
	keep, stored := server.Contended(f), f
	if !keep {
		p.narrow, p.culprit = binlog.BatchLimit{}, nil
	}
	if f.Code == fault.Paused || f.Code == fault.LeaseLost || f.Code == fault.UntilRefused { // the pipeline is sound
		stored = nil
	}
	p.Meter.Fail(f, keep)
	if p.member != nil && p.hasState {
		signal, err := p.member.Report(stored, keep)
		if signal.Paused = signal.Paused || f.Code == fault.Paused; err == nil {
			return &signal
		}
		p.Log.Debug("cannot store the error", zap.Error(err))
	}
	p.leave()
	return nil
}

// rest waits before the next attempt, and no longer than until a verb changes the signal.
func (p *Pipeline) rest(ctx context.Context, d time.Duration, signal *target.Signal) error {
	for end := time.Now().Add(d); time.Now().Before(end); {
		if err := sleep(ctx, min(requestPoll, time.Until(end))); err != nil {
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

// awaitLease is the life of a standby. It returns the state as it is under the lease.
func (s *session) awaitLease(ctx context.Context, state *target.State) (*target.State, error) {
	var checked time.Time
	for wait := 0; ; wait = 1 {
		if state != nil && state.Paused {
			return nil, target.ErrPaused()
		}
		if from := origin(state); from != nil {
			if err := s.source.Continues(ctx, *from); err != nil {
				return nil, err
			}
		}
		got, err := s.acquire(ctx, state, wait)
		if err == nil {
			state, err = s.store.Load(ctx, false)
		}
		if err != nil {
			return nil, err
		}
		s.hasState = state != nil
		switch {
		case state != nil && state.Paused:
			continue
		case got:
			return state, s.alone(state)
		case wait > 0:
			err = s.watchLeader(state)
		}
		if err == nil && state != nil && time.Since(checked) > s.source.Endpoint.Patience() {
			checked, err = time.Now(), s.recheck(ctx, state.Position)
		}
		if err != nil {
			return nil, err
		}
		if s.Meter.StandBy(); wait == 0 {
			s.Log.Info("standing by: another instance holds the lease")
		}
	}
}

// acquire tries for the lease, unless this is a verb that must leave the work to the daemons.
func (s *session) acquire(ctx context.Context, state *target.State, seconds int) (bool, error) {
	unfit := s.unlike(state)
	if unfit == nil {
		return s.member.Acquire(seconds)
	}
	if state.Leader != "" || s.leaderSeen.IsZero() {
		s.leaderSeen = time.Now()
	}
	switch {
	case time.Since(s.leaderSeen) < blockedRetry+longestRetry:
		return false, server.Explain(sleep(ctx, requestPoll))
	case state.Error != nil:
		return false, state.Error
	}
	return false, unfit
}

// stoppedAt is the key under which the stored settings hold the last leader's --until, unless that was caught-up.
const stoppedAt = "until"

// unlike fails for a verb that would, as the leader, treat tables otherwise than `run` last did.
func (p *Pipeline) unlike(state *target.State) error {
	if !p.guest || state == nil {
		return nil
	}
	if point := state.Conduct[stoppedAt]; point != "" && p.verifies {
		return untilRefused(fmt.Sprintf("the target was stopped at %s, and a verification would replay up to the present", point),
			"if it may move on, run `replicatord run --until caught-up` first")
	}
	ours := p.Config.Conduct()
	for _, key := range slices.Sorted(maps.Keys(state.Conduct)) {
		if key != stoppedAt && ours[key] != state.Conduct[key] {
			return fault.New(fault.ConfigInvalid, fmt.Sprintf("no instance leads, and this command may not: the pipeline runs with %s %q, and it has %q", key, state.Conduct[key], ours[key]),
				"give it the configuration and the REPLICATORD_ variables of the last `run` or `load`, or start that")
		}
	}
	return nil
}

// origin is the position that a source must continue; nil if any source will do.
func origin(state *target.State) *position.Position {
	if state == nil || slices.ContainsFunc(state.Requests, func(r target.Request) bool { return r.RefreshAll }) {
		return nil
	}
	return &state.Position
}

// recheck logs in as a new leader would, since open sessions outlive a changed password or grant.
func (s *session) recheck(ctx context.Context, at position.Position) error {
	store, err := target.Open(ctx, s.state())
	if err != nil {
		return err
	}
	defer store.Close()
	if err := s.member.Beside(store); err != nil {
		return err
	}
	head, err := s.source.Head(ctx)
	if err != nil {
		return err
	}
	if _, err := check.Probe(ctx, s.source, head); err != nil {
		return err
	}
	return s.announce(ctx, at)
}

// announce lists this instance for status, with the headroom of a position.
// Leader and standby both call it every few seconds, so it has the addresses checked too.
func (s *session) announce(ctx context.Context, at position.Position) error {
	if err := s.checkAddresses(ctx); err != nil {
		return err
	}
	headroom, err := s.source.Headroom(ctx, at)
	if err != nil {
		return err
	}
	return s.member.Announce(headroom)
}

// measure keeps the leader's headroom fresh. It must follow a sign of life from
// the source, or the wait for its answer would add to the reader's.
func (s *session) measure(ctx context.Context) error {
	if time.Since(s.measured) < s.source.Endpoint.Patience() || !s.streamed {
		return nil
	}
	s.measured = time.Now()
	if err := s.source.ReadClock(ctx); err != nil {
		return fault.At("source", err)
	}
	if err := s.checkUnloggedGTIDs(ctx); err != nil {
		return err
	}
	return s.announce(ctx, s.position)
}

func (s *session) lead(ctx context.Context) (err error) {
	conduct := s.Config.Conduct()
	if s.Until != nil && !s.Until.End() {
		conduct[stoppedAt] = s.Until.String()
	}
	if s.despitePause {
		conduct = nil
	}
	if s.leader, err = s.member.Lead(ctx, s.store, conduct); err != nil {
		return err
	}
	s.Meter.Lead(s.leader.TookOver)
	s.helpers.Go(func() {
		if err := s.leader.KeepAlive(ctx); err != nil {
			s.fail(err)
		}
	})
	s.helpers.Go(func() { s.leader.Warm(ctx) })
	s.throttle = throttle.New(s.Config.Limits)
	host := s.source.Endpoint
	s.helpers.Go(func() {
		s.throttle.Watch(ctx, host, func(strain string) {
			if strain != "" {
				s.Log.Warn("copies and verifications rest", zap.String("why", strain))
			} else {
				s.Log.Info("copies and verifications go on")
			}
		})
	})
	s.committed = time.Now()
	s.Log.Info("leading", zap.Stringer("source", s.source.Info), zap.Stringer("host", s.source.Endpoint), zap.Stringer("target", s.store.Info))
	s.logAdvice(ctx)
	return nil
}

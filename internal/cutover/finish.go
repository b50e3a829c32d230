package cutover

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
)

// finish takes the steps after the commit point, from a phase on.
func (s *Settler) finish(ctx context.Context, both *sessions, done cutoverstate.Switch, phase cutoverstate.Phase) (err error) {
	if phase != cutoverstate.Releasing {
		err = bounded(ctx, settleTime, func(ctx context.Context) error { return s.openNew(ctx, both, done) })
	}
	if err == nil && phase == cutoverstate.Committed {
		done, err = s.moveTraffic(ctx, both, done)
	}
	if err == nil && phase != cutoverstate.Releasing {
		err = bounded(ctx, settleTime, func(ctx context.Context) error { return s.startEvents(ctx, both, done) })
	}
	if err == nil {
		err = bounded(ctx, settleTime, func(ctx context.Context) error { return s.release(ctx, both, done) })
	}
	return fault.At("finishing a switch", err)
}

func (s *Settler) openNew(ctx context.Context, both *sessions, done cutoverstate.Switch) (err error) {
	if done.Fence == cutoverstate.ReadOnly || done.New.WasReadOnly {
		err = both.new.Open(ctx, done.New.Persists)
	}
	if err == nil && done.Plan.Unfences {
		err = both.runCommand(ctx, commandRun{UnfenceCommand, NewPrimary}, done)
	}
	if err == nil {
		s.Hook.At("cutover-opened")
	}
	return fault.At(NewPrimary.String(), err)
}

// moveTraffic runs the hook. Its failure is recorded and holds nothing up, since a person can move the traffic too.
func (s *Settler) moveTraffic(ctx context.Context, both *sessions, done cutoverstate.Switch) (cutoverstate.Switch, error) {
	for try := 1; done.Plan.HasHook && try <= hookTries; try++ {
		err := bounded(ctx, settleTime, func(ctx context.Context) error { return both.runCommand(ctx, commandRun{Hook, NewPrimary}, done) })
		if err == nil {
			done.HookFailure = nil
			break
		}
		if fault.IsTransient(err) { // The lock is lost, so whoever settles the switch next runs the hook.
			return done, err
		}
		done.HookFailure = fault.From(err)
		s.Log.Error("the hook has failed", logfield.Fault(done.HookFailure)...)
		_ = clock.Sleep(ctx, hookPause) // ctx never ends
	}
	done.Stopped = both.new.Now().Sub(done.FencedAt)
	s.Log.Info("the new primary takes the writes", zap.String("primary", done.New.Address), zap.Duration("writes_stopped", done.Stopped))
	s.Hook.At("cutover-moved")
	return done, bounded(ctx, settleTime, func(ctx context.Context) error {
		return cmp.Or(both.new.AmendCutover(ctx, advance(done, cutoverstate.Opened)), both.new.LimitIdleTime(ctx, noIdleLimit))
	})
}

// startEvents first lets the second pass in which the old primary's were stopped. An event that is enabled in the second of a run
// makes that run, and the old primary may have made it too.
func (s *Settler) startEvents(ctx context.Context, both *sessions, done cutoverstate.Switch) error {
	if len(done.Plan.Handover.StartEvents) > 0 {
		const clockError = 50 * time.Millisecond
		later := done.EventsStoppedAt.Add(clockError).Truncate(time.Second).Add(time.Second + clockError)
		if err := clock.Sleep(ctx, min(later.Sub(both.new.Now()), clockAllowance)); err != nil {
			return err
		}
	}
	if err := alterEvents(ctx, both.new, done.Plan.Handover.StartEvents); err != nil {
		return fault.At(NewPrimary.String(), err)
	}
	s.Hook.At("cutover-events-started")
	return both.new.AmendCutover(ctx, advance(done, cutoverstate.Releasing))
}

// refence puts the old primary's fence up again if it is down. The switch must have committed.
func (s *Settler) refence(ctx context.Context, both *sessions, done cutoverstate.Switch) error {
	if err := both.lockOld(ctx, done.Old); err != nil {
		return err
	}
	record, err := both.old.Cutover(ctx)
	if err != nil || done.Fence != cutoverstate.ReadOnly || record.LastID() != done.Plan.OldLast {
		return err
	}
	if restored, err := restoreFence(ctx, both.old, done.Old, s.Log); !restored || err != nil {
		return err
	}
	return both.old.AmendCutover(ctx, noteRestored(both.old.Now()))
}

// release makes the old primary the replica, and then ends the switch.
func (s *Settler) release(ctx context.Context, both *sessions, done cutoverstate.Switch) error {
	if err := s.refence(ctx, both, done); err != nil {
		return err
	}
	record, err := both.old.Cutover(ctx)
	switch {
	case err != nil, record.LastID() == done.ID:
	case record.LastID() != done.Plan.OldLast: // A later switch may have made it the primary again.
		err = cutoverstate.ErrOvertaken()
	default:
		err = s.beginWayBack(ctx, both, done)
	}
	if err != nil {
		return fault.At(OldPrimary.String(), err)
	}
	s.Hook.At("cutover-released")
	return both.new.AmendEnding(ctx, func(r *cutoverstate.Record) error {
		err := r.BecomePrimary(done)
		if !done.WayBack { // Otherwise the old primary keeps the watch, and this record's would pass for that of the next switch.
			r.Watch.Restores, r.Watch.RestoredAt = record.Watch.Restores, record.Watch.RestoredAt
		}
		return err
	})
}

func (s *Settler) beginWayBack(ctx context.Context, both *sessions, done cutoverstate.Switch) (err error) {
	// A scheduler that was slow to start a run may have stored its event as enabled again since the last time.
	if err := alterEvents(ctx, both.old, done.Plan.Handover.StopEvents); err != nil {
		return err
	}
	start := done.Start
	if done.WayBack {
		if start, err = both.new.Probe(ctx, start); err != nil {
			return err
		}
		if done.Fence == cutoverstate.ReadOnly { // A writer that was missed cannot commit, but its locks would hold the way back up.
			if err := killOpenWriters(ctx, both.old); err != nil {
				return err
			}
		}
		if err := both.old.Run(ctx, done.Plan.Handover.DropTriggers, settleLockWait); err != nil {
			return err
		}
		s.Hook.At("cutover-triggers-dropped")
	}
	return both.old.BecomeReplica(ctx, done, start)
}

package cutover

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/support/testhook"
)

const (
	// settleTime bounds each part of an undo or a finish, and each run of a user's command there.
	settleTime = time.Minute
	// refenceTime is how long the new primary stays closed for an old one that does not answer.
	refenceTime = time.Second
	// settleLockWait is short, because a server's readers queue behind a statement that waits.
	settleLockWait = time.Second
	// clockAllowance is how long the events wait for a new primary whose clock is behind the old one's.
	clockAllowance = 3 * time.Second

	hookTries = 3
	hookPause = 200 * time.Millisecond
)

// Settler undoes a switch that has not committed, and finishes one that has. It needs no lease.
type Settler struct {
	Servers  Servers
	Commands config.Cutover
	Log      *zap.Logger
	// Hook is for tests. The user's hook is among the Commands.
	Hook testhook.Hook
}

// Settle undoes or finishes the switch that is under way, if one is. Cause is recorded as the reason of an undo.
func (s *Settler) Settle(ctx context.Context, cause *fault.Error) error {
	ctx = context.WithoutCancel(ctx)
	both := &sessions{servers: s.Servers}
	defer both.close()
	var record cutoverstate.Record
	err := bounded(ctx, settleTime, func(ctx context.Context) (err error) {
		if err = both.lockNew(ctx); err == nil {
			record, err = both.new.Cutover(ctx)
		}
		if err == nil && record.Phase == cutoverstate.Committed {
			err = both.limitSilence(ctx, *record.Pending)
		}
		return err
	})
	if err != nil || !record.Underway() {
		return err
	}
	pending := *record.Pending
	defer s.correctLate(ctx, both, pending)
	if !record.HasCommitted() {
		return s.undo(ctx, both, pending, cause)
	}
	s.Log.Info("finishing a switch that was interrupted")
	if record.Phase != cutoverstate.Releasing {
		// The old primary may have restarted meanwhile. If it is down now, the Guard fences it when it returns.
		if err := bounded(ctx, refenceTime, func(ctx context.Context) error { return s.refence(ctx, both, pending) }); err != nil && both.old != nil {
			both.old.Close()
			both.old = nil
		}
	}
	return s.finish(ctx, both, pending, record.Phase)
}

func bounded(ctx context.Context, limit time.Duration, work func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return work(ctx)
}

// giveUp is for the leader of a switch that has not sent its commit. The application gets the old primary back first.
func (s *Settler) giveUp(ctx context.Context, both *sessions, planned cutoverstate.Switch, cause *fault.Error) error {
	if !planned.FencedAt.IsZero() {
		if err := bounded(ctx, settleTime, func(ctx context.Context) error { return s.reopenOld(ctx, both, planned) }); err != nil {
			both.close()
		}
	}
	return s.undo(ctx, both, planned, cause)
}

// undo takes a switch back that has not committed. It leaves alone one that someone else has settled.
func (s *Settler) undo(ctx context.Context, both *sessions, planned cutoverstate.Switch, cause *fault.Error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*settleTime)
	defer cancel()
	if err := both.lockNew(ctx); err != nil {
		return err
	}
	var record cutoverstate.Record
	err := both.new.AmendCutover(ctx, func(r *cutoverstate.Record) (err error) {
		switch {
		case r.In(planned.ID, cutoverstate.Requested):
			err = r.Withdraw(planned.ID, cause)
		case r.In(planned.ID, cutoverstate.Begun):
			err = r.Abort(planned.ID, cause)
		}
		record = *r
		return err
	})
	if err != nil || record.Undone.ID != planned.ID {
		return err
	}
	s.Log.Warn("the switch is given up", logfield.Fault(cmp.Or(record.Undone.Cause, cause))...)
	if !record.In(planned.ID, cutoverstate.Undoing) {
		return nil
	}
	s.Hook.At("cutover-undoing")
	planned = *record.Pending
	if err := errors.Join(s.reopenOld(ctx, both, planned), s.resetNew(ctx, both, record)); err != nil {
		return fault.At("undoing a switch", err)
	}
	s.Hook.At("cutover-undone")
	return both.new.AmendCutover(ctx, func(r *cutoverstate.Record) error { return r.Withdraw(planned.ID, cause) })
}

// reopenOld gives the old primary back to the application. The switch must be unable to commit.
func (s *Settler) reopenOld(ctx context.Context, both *sessions, planned cutoverstate.Switch) error {
	if err := both.lockOld(ctx, planned.Old); err != nil {
		return err
	}
	old := both.old
	record, err := old.Cutover(ctx)
	switch {
	case err != nil || !record.AwaitsUndo(planned):
		return fault.At(OldPrimary.String(), err)
	case planned.Fence == cutoverstate.ByCommand:
		err = both.runCommand(ctx, commandRun{UnfenceCommand, OldPrimary}, planned)
	case planned.Old.WasReadOnly:
	case record.Role == cutoverstate.Primary: // An earlier switch has opened it, against what its configuration file may say.
		err = old.Open(ctx, planned.Old.Persists)
	default:
		err = old.UndoFence(ctx, planned.Old.Persists)
	}
	if err == nil {
		s.Hook.At("cutover-reopened")
		err = alterEvents(ctx, old, planned.Plan.Handover.RestartEvents)
	}
	if err == nil {
		err = old.Unstage(ctx, planned.ID)
	}
	return fault.At(OldPrimary.String(), err)
}

// resetNew makes the new primary fit to receive rows again.
func (s *Settler) resetNew(ctx context.Context, both *sessions, record cutoverstate.Record) (err error) {
	planned := record.Pending
	switch {
	case planned.Fence != cutoverstate.ReadOnly:
	case planned.New.WasReadOnly: // It may have restarted.
		if record.Last == nil { // After an earlier switch, the Guard searches its binlog.
			err = noteIfOpen(ctx, both.new)
		}
		if err == nil {
			err = both.new.Fence(ctx, planned.New.Persists)
		}
	default:
		err = both.new.UndoFence(ctx, planned.New.Persists)
	}
	if err == nil {
		err = both.new.Run(ctx, planned.Plan.Handover.DropCreatedTriggers, settleLockWait)
	}
	return fault.At(NewPrimary.String(), err)
}

// noteIfOpen records a breach if the new primary has lost its read_only. An application that the old primary refused may have written there.
func noteIfOpen(ctx context.Context, s Session) error {
	if readOnly, err := s.ReadOnly(ctx); readOnly || err != nil {
		return err
	}
	return s.AmendCutover(ctx, func(r *cutoverstate.Record) error {
		r.Watch.Breach.Unsearched = true
		return nil
	})
}

// alterEvents passes over an event that is gone. Someone may have dropped it since the plan, and the server drops one after its last run.
func alterEvents(ctx context.Context, s Session, statements []cutoverstate.Statement) error {
	for one := range slices.Chunk(statements, 1) {
		if err := s.Run(ctx, one, settleLockWait); err != nil && !server.NoSuchEvent(err) {
			return err
		}
	}
	return nil
}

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

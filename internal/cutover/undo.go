package cutover

import (
	"cmp"
	"context"
	"errors"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/logfield"
)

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

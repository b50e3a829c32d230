package cutover

import (
	"context"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/target"
)

const (
	outcomePoll = 20 * time.Millisecond
	// grace is how long the command leaves a switch to the daemons, once its timeout has passed or no one holds its lock.
	grace = time.Second
	// outcomePatience is how long it waits for a server beyond the timeout. It outlasts a restart.
	outcomePatience = time.Minute
)

// Requester is the command's part in a switch. It asks the leader for it, and settles it itself if no instance does so in time.
type Requester struct {
	Settler
	// LastSwitch is that of the new primary's record when the plan was made.
	LastSwitch string
}

// request is one that has been made.
type request struct {
	*Requester
	planned cutoverstate.Switch
	// session is on the new primary. The first one holds target.RequestLock, so the request lapses when that ends. It is nil after an error.
	session Session
	// phase is the last one that was seen, and since is when it was first seen. LockHeldAt is when someone was last seen to hold the
	// new primary's lock.
	phase             cutoverstate.Phase
	since, lockHeldAt time.Time
	// tookLockAt is when the command has last tried to take the lock from its holder.
	tookLockAt time.Time
	// committed is nil until the switch has been seen past its commit point. Failure is the last error in settling it or looking at it.
	committed *cutoverstate.Switch
	failure   error
}

// Request stages a switch on the old primary by calling stage, requests it, and waits for the outcome. It returns the switch if that
// has committed. When ctx ends, the request lapses, and it still waits until the switch is undone or finished.
func (r *Requester) Request(ctx context.Context, planned cutoverstate.Switch, stage func(context.Context) error) (*cutoverstate.Switch, error) {
	s, err := r.Servers.DialTarget(ctx)
	if err != nil {
		return nil, fault.At(NewPrimary.String(), err)
	}
	q := &request{Requester: r, planned: planned, session: s}
	defer q.disconnect()
	switch held, err := s.TryLock(ctx, target.RequestLock); {
	case err != nil:
		return nil, fault.At(NewPrimary.String(), err)
	case !held:
		return nil, blocked("another `replicatord cutover` is at work", "let it end")
	}
	// A command that freezes, or whose host is lost, must not keep the next one out for good.
	if err := s.LimitIdleTime(ctx, planned.Plan.Timeout+outcomePatience); err != nil {
		return nil, fault.At(NewPrimary.String(), err)
	}
	if err := stage(ctx); err != nil {
		return nil, err
	}
	r.Hook.At("cutover-staged")
	err = s.AmendCutover(context.WithoutCancel(ctx), func(record *cutoverstate.Record) error {
		return record.Propose(planned, cutoverstate.Requested, r.LastSwitch)
	})
	if fault.Is(err, fault.CutoverBlocked) {
		return nil, err
	}
	if err != nil { // It may have been stored all the same.
		q.disconnect()
	}
	r.Hook.At("cutover-requested")
	return q.await(ctx)
}

func (q *request) disconnect() {
	if q.session != nil {
		q.session.Close()
		q.session = nil
	}
}

// await polls the new primary's record until the switch is done or undone. It gives up once one phase has lasted too long.
func (q *request) await(signal context.Context) (*cutoverstate.Switch, error) {
	ctx := context.WithoutCancel(signal)
	q.phase, q.since, q.lockHeldAt = cutoverstate.Requested, time.Now(), time.Now()
	for interrupted := false; time.Since(q.since) < q.phaseLimit()+outcomePatience; {
		if signal.Err() != nil && !interrupted {
			interrupted = true
			q.Log.Warn("interrupted: the switch is undone unless it has committed")
			q.disconnect()
		}
		record, err := q.readRecord(ctx)
		switch {
		case err != nil:
			q.disconnect()
			q.failure = err
		case record.LastID() == q.planned.ID:
			return record.Last, nil
		case q.isSuperseded(record):
			return q.committed, fault.New(fault.CutoverUnfinished, "a later cutover has been made while this command was away", "see `replicatord status` for the primary")
		case !record.In(q.planned.ID, record.Phase):
			if breached := record.Watch.Breach.Err(); breached != nil {
				q.Log.Error("replication is blocked", logfield.Fault(fault.From(breached))...)
			}
			return nil, q.undone(ctx, record.Undone)
		default:
			q.stepInIfNeeded(ctx, record, interrupted)
		}
		if q.phase == cutoverstate.Releasing && interrupted && q.failure != nil { // The application does not wait for what is left.
			break
		}
		_ = clock.Sleep(ctx, outcomePoll) // ctx never ends
	}
	return q.committed, q.errUnsettled()
}

// isSuperseded reports whether a later switch has committed, whose record no longer tells what became of this one.
func (q *request) isSuperseded(record cutoverstate.Record) bool {
	return record.LastID() != q.LastSwitch || record.HasCommitted() && record.Pending.ID != q.planned.ID
}

func (q *request) readRecord(ctx context.Context) (record cutoverstate.Record, err error) {
	err = bounded(ctx, q.planned.Plan.Timeout+grace, func(ctx context.Context) (err error) {
		if q.session == nil {
			if q.session, err = q.Servers.DialTarget(ctx); err != nil {
				return err
			}
		}
		if record, err = q.session.Cutover(ctx); err != nil {
			return err
		}
		held, err := q.session.LockHeld(ctx, target.SwitchLock)
		if held {
			q.lockHeldAt = time.Now()
		}
		return err
	})
	return record, fault.At(NewPrimary.String(), err)
}

// phaseLimit is how long a leader that is at work may take for the present phase.
func (q *request) phaseLimit() time.Duration {
	plan := q.planned.Plan
	if q.phase == cutoverstate.Committed && (plan.HasHook || plan.Unfences) {
		// A user's command may take long, and must not be started beside itself. A frozen leader loses the lock meanwhile.
		return plan.Timeout + settleTime + hookTries*(settleTime+hookPause)
	}
	return plan.Timeout
}

// stepInIfNeeded withdraws or settles the switch if the leader is frozen or gone.
func (q *request) stepInIfNeeded(ctx context.Context, record cutoverstate.Record, interrupted bool) {
	if record.Phase != q.phase {
		q.phase, q.since, q.lockHeldAt = record.Phase, time.Now(), time.Now()
	}
	if record.HasCommitted() {
		q.committed = record.Pending
	}
	timeout := q.planned.Plan.Timeout
	overdue := time.Since(q.since) > q.phaseLimit()+grace
	cause := fault.New(fault.Timeout, fmt.Sprintf("the leader has not made the switch within the timeout of %s", timeout), "see `replicatord status`, and the leader's log")
	var err error
	switch {
	case q.phase == cutoverstate.Requested && interrupted:
		err = q.withdraw(ctx, fault.From(errLapsed()))
	case q.phase == cutoverstate.Requested && overdue:
		err = q.withdraw(ctx, cause)
	case q.phase == cutoverstate.Requested:
		return
	case time.Since(q.lockHeldAt) > grace:
		err = q.Settle(ctx, ErrLeaderLost())
		q.lockHeldAt = time.Now()
	case overdue && time.Since(q.tookLockAt) > grace:
		err = q.Settle(ctx, cause)
		q.tookLockAt = time.Now()
	default:
		return
	}
	if err != nil {
		if q.failure == nil || q.failure.Error() != err.Error() {
			q.Log.Warn("the switch has yet to be settled", logfield.Fault(fault.From(err))...)
		}
		q.failure = err
	}
}

// ErrLeaderLost is the cause of an undo that the leader of the switch has not made itself.
func ErrLeaderLost() *fault.Error {
	return fault.New(fault.LeaseLost, "the leader, or its connection to a server, was lost before the commit point", "run the command again")
}

func (q *request) withdraw(ctx context.Context, cause *fault.Error) error {
	return q.session.AmendCutover(ctx, func(r *cutoverstate.Record) error {
		if !r.In(q.planned.ID, cutoverstate.Requested) {
			return nil
		}
		return r.Withdraw(q.planned.ID, cause)
	})
}

// undone drops what was staged, and returns the error of a switch that will never commit.
func (q *request) undone(ctx context.Context, undone cutoverstate.Undone) error {
	// If this fails, the next switch replaces what is left.
	_ = bounded(ctx, settleTime, func(ctx context.Context) error {
		old, err := dialSource(ctx, q.Servers, q.planned.Old)
		if err != nil {
			return err
		}
		defer old.Close()
		if record, err := old.Cutover(ctx); err != nil || !record.In(q.planned.ID, cutoverstate.Staged) {
			return err
		}
		return old.Unstage(ctx, q.planned.ID)
	})
	cause := undone.Cause
	if undone.ID != q.planned.ID || cause == nil {
		cause = fault.New(fault.ConnectionFailed, "the new primary has no record of the request", "see `replicatord status`, and run the command again")
	}
	return fault.New(fault.CutoverUndone, fmt.Sprintf("%s is still the primary: %s: %s", q.planned.Old.Address, cause.Code, cause.Message), cause.Remedy)
}

func (q *request) errUnsettled() error {
	state := map[cutoverstate.Phase]string{
		cutoverstate.Requested: "the switch may have begun", cutoverstate.Begun: "the switch has begun, and its outcome is not known",
		cutoverstate.Undoing: "the switch is not yet undone", cutoverstate.Committed: "the switch has committed, and the new primary may not be open yet",
		cutoverstate.Opened: "the new primary is open, and its events are not yet enabled", cutoverstate.Releasing: "the new primary is open, and the old one has yet to be told",
	}[q.phase]
	if q.failure != nil {
		state += ": " + fault.From(q.failure).Message
	}
	return fault.New(fault.CutoverUnfinished, state, "remove that cause, and a running instance goes on by itself; `replicatord status` shows how far it is")
}

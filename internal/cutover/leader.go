package cutover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/fence"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Pipeline is the replication that a switch ends. [Replay] is the real one.
type Pipeline interface {
	// Drain replays up to the present end of the source's binlog, commits under the lease's token, and returns the position.
	Drain(ctx context.Context) (position.Position, error)
	// CheckAsPlanned fails unless every table is live, and all is as it was when the switch was planned.
	CheckAsPlanned(planned cutoverstate.Switch) error
	// StaysLocked reports whether other sessions keep DDL from some of the target's tables for all of a limit.
	StaysLocked(ctx context.Context, tables []schema.Name, limit time.Duration) bool
	// Databases lists those of the tables on each server.
	Databases() (onSource, onTarget []string)
	// RaiseCounters brings the target's AUTO_INCREMENT counters up to the source's.
	RaiseCounters(ctx context.Context, onSource, onTarget map[schema.Name]uint64) error
	// AdvanceSequences does the same for these sequences of the source, and fails unless it has moved them all.
	AdvanceSequences(ctx context.Context, names []schema.Name) error
}

// readerPatience is how long a switch waits for the new primary's readers before it begins.
const readerPatience = 2 * time.Second

// Leader carries a requested switch out, on the goroutine of replay.
type Leader struct {
	Settler
	Pipeline Pipeline
}

// attempt is one switch, up to its commit point.
type attempt struct {
	*Leader
	*sessions
	planned cutoverstate.Switch
	// watched is how far the new primary's binlog has been searched. It is nil unless an earlier switch has fenced that server.
	watched   *position.Position
	drainedAt time.Time
	// step names the one that is running, for an error.
	step string
}

// Switch carries out a switch that has been requested, or undoes it. The outcome is in the records, and so is a switch that could
// not be settled. The leader's session must end afterwards, whatever the outcome.
func (l *Leader) Switch(ctx context.Context, requested cutoverstate.Switch) {
	a := &attempt{Leader: l, sessions: &sessions{servers: l.Servers}, planned: requested}
	defer a.close()
	defer func() { l.correctLate(ctx, a.sessions, a.planned) }()
	cause := a.within(ctx, a.prepare)
	if cause == nil {
		l.Log.Info("switching the primary", zap.String("from", requested.Old.Address), zap.String("to", requested.New.Address))
		cause = a.within(ctx, a.handOver)
	}
	ctx = context.WithoutCancel(ctx) // A signal must not leave both servers fenced.
	var err error
	if cause != nil {
		a.close() // A statement may still be running, and taking the lock anew ends it.
		err = l.giveUp(ctx, a.sessions, a.planned, cause)
	} else if err = a.commit(ctx); err == nil {
		err = l.finish(ctx, a.sessions, a.planned, cutoverstate.Committed)
	}
	if err != nil {
		l.Log.Warn("the switch has yet to be settled", logfield.Fault(fault.From(err))...)
	}
}

var errTimeout = errors.New("the timeout of the switch has passed")

// within runs some steps under the timeout. They also end when the command does. It returns why they have failed, or nil.
func (a *attempt) within(parent context.Context, steps func(context.Context) error) *fault.Error {
	ctx, cancel := context.WithTimeoutCause(parent, a.planned.Plan.Timeout, errTimeout)
	defer cancel()
	ctx, lapse := context.WithCancelCause(ctx)
	var watching errgroup.Group
	watching.Go(func() error { return a.watchCommand(ctx, lapse) })
	err := steps(ctx)
	ended := context.Cause(ctx)
	lapse(nil)
	_ = watching.Wait() // Its errors are only those of its own session.
	switch {
	case err == nil:
		return nil
	case errors.Is(ended, errTimeout):
		return fault.New(fault.Timeout, fmt.Sprintf("the timeout of %s has passed while %s", a.planned.Plan.Timeout, a.step), "look in both servers' process lists for LOCK TABLES or a long transaction, or give a longer --timeout")
	case errors.Is(ended, context.Canceled):
		return fault.New(fault.LeaseLost, "the leader was stopped while "+a.step, "run the command again")
	}
	return fault.From(fault.At(a.step, cmp.Or(ended, err)))
}

func errLapsed() error {
	return fault.New(fault.Declined, "the command that asked for the switch has ended", "run it again")
}

// watchCommand notices during a long step that the request has lapsed. Most switches end before its first look.
func (a *attempt) watchCommand(ctx context.Context, lapse context.CancelCauseFunc) error {
	const poll = 250 * time.Millisecond
	if err := clock.Sleep(ctx, poll); err != nil {
		return err
	}
	s, err := a.Servers.DialTarget(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	for {
		if asked, err := s.LockHeld(ctx, target.RequestLock); err != nil {
			return err
		} else if !asked {
			lapse(errLapsed())
		}
		if err := clock.Sleep(ctx, poll); err != nil {
			return err
		}
	}
}

// step is a part of a switch. Point names the test hook that follows it.
type step struct {
	point, doing string
	run          func(context.Context) error
}

func (a *attempt) runSteps(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		a.step = s.doing
		start := time.Now()
		if err := s.run(ctx); err != nil {
			return err
		}
		a.Log.Debug("took a step of the switch", zap.String("step", s.doing), zap.Duration("took", time.Since(start)))
		a.Hook.At(s.point)
	}
	return nil
}

// prepare does all that can be done while the application writes. It changes nothing that an undo would have to.
func (a *attempt) prepare(ctx context.Context) error {
	return a.runSteps(ctx,
		step{"cutover-locked", "connecting to both servers", a.lock},
		step{"cutover-searched", "searching the new primary's binlog", a.searchNew},
		step{"cutover-caught-up", "catching up", a.drain},
		step{"cutover-counted", "carrying the counters over", a.carryCountersAhead},
		step{"cutover-unlocked", "waiting for the new primary's readers", a.awaitReaders},
		step{"cutover-prepared", "catching up", a.drainUntilShort},
	)
}

// handOver takes the steps during which no server takes the application's writes.
func (a *attempt) handOver(ctx context.Context) error {
	return a.runSteps(ctx,
		step{"cutover-begun", "recording the switch", a.begin},
		step{"cutover-closed", "making the new primary read-only", a.fenceNew},
		step{"cutover-events-stopped", "disabling the old primary's events", a.stopEvents},
		step{"cutover-fenced", "fencing the old primary", a.fenceOld},
		step{"cutover-drained", "draining", a.drain},
		step{"cutover-counters", "carrying the counters over", a.carryCounters},
		step{"cutover-triggers", "creating the new primary's triggers", a.createTriggers},
		step{"cutover-started", "taking the position of the way back", a.readWayBackStart},
		step{"cutover-proven", "proving that the fence holds", a.prove},
	)
}

// lock takes both servers' locks, checks that the request still stands, and notes each read_only for an undo.
func (a *attempt) lock(ctx context.Context) error {
	if err := a.lockNew(ctx); err != nil {
		return err
	}
	record, err := a.new.Cutover(ctx)
	switch {
	case err != nil:
		return err
	case !record.In(a.planned.ID, cutoverstate.Requested):
		return cutoverstate.ErrOvertaken()
	case a.planned.Plan.Commands != a.Commands.Digest():
		return fault.New(fault.ConfigInvalid, "the leader has other settings under cutover than this command", "give both the same file, and reload the daemon")
	}
	if err := cmp.Or(record.Watch.Breach.Err(), a.checkAsked(ctx), a.lockOld(ctx, a.planned.Old)); err != nil {
		return err
	}
	if record.Last != nil {
		a.watched = &record.Watch.Position
	}
	if a.planned.Old.WasReadOnly, err = a.old.ReadOnly(ctx); err != nil {
		return err
	}
	a.planned.New.WasReadOnly, err = a.new.ReadOnly(ctx)
	// A server that the last switch has fenced must be left fenced by an undo, also if it has lost its read_only just now.
	a.planned.New.WasReadOnly = a.planned.New.WasReadOnly || record.Last != nil && record.Last.Fence == cutoverstate.ReadOnly
	return err
}

// checkAsked fails if the command that has requested the switch has ended.
func (a *attempt) checkAsked(ctx context.Context) error {
	if asked, err := a.new.LockHeld(ctx, target.RequestLock); asked || err != nil {
		return err
	}
	return errLapsed()
}

// searchNew fails if a server that is about to be the primary again has taken writes while it was fenced.
func (a *attempt) searchNew(ctx context.Context) error {
	if a.watched == nil {
		return nil
	}
	breach, end, err := a.new.Search(ctx, *a.watched, nil)
	a.watched = &end
	return cmp.Or(err, breach.Err())
}

func (a *attempt) drain(ctx context.Context) (err error) {
	if a.planned.Drained, err = a.Pipeline.Drain(ctx); err != nil {
		return err
	}
	a.drainedAt = time.Now()
	return a.Pipeline.CheckAsPlanned(a.planned)
}

// awaitReaders keeps a long transaction on the new primary from holding the triggers up while the application is fenced.
func (a *attempt) awaitReaders(ctx context.Context) error {
	tables, limit := a.planned.Plan.Handover.TriggerTables, min(readerPatience, a.planned.Plan.Timeout/2)
	if len(tables) == 0 || !a.Pipeline.StaysLocked(ctx, tables, limit) {
		return nil
	}
	return blocked("an open transaction on the new primary uses a table that is to get triggers",
		"end the transactions that information_schema.innodb_trx lists there, and run the command again")
}

// begin writes the new primary's record first, since that is the one by which any instance knows that it must settle the switch.
func (a *attempt) begin(ctx context.Context) error {
	if err := a.new.AmendCutover(ctx, advance(a.planned, cutoverstate.Begun)); err != nil {
		return err
	}
	return a.old.AmendCutover(ctx, advance(a.planned, cutoverstate.Fencing))
}

func advance(s cutoverstate.Switch, to cutoverstate.Phase) func(*cutoverstate.Record) error {
	return func(r *cutoverstate.Record) error { return r.Advance(s, to) }
}

// fenceNew keeps out an application that tries the other server as soon as the old primary refuses it, also after a restart.
func (a *attempt) fenceNew(ctx context.Context) error {
	if a.planned.Fence != cutoverstate.ReadOnly {
		return nil
	}
	return a.new.Fence(ctx, a.planned.New.Persists)
}

// stopEvents comes before the fence, since the definer of an event may be able to write through that.
func (a *attempt) stopEvents(ctx context.Context) error {
	handover := a.planned.Plan.Handover
	if err := a.old.Run(ctx, handover.StopEvents, a.planned.Plan.Timeout); err != nil {
		return err
	}
	a.planned.EventsStoppedAt = a.old.Now()
	// A server's clock is known only to within a round trip.
	if due := handover.FirstDue; !due.IsZero() && a.planned.EventsStoppedAt.Add(time.Second).After(due) {
		return blocked("a one-time event has come due since the switch was planned, and must not run on both servers", "run the command again")
	}
	return nil
}

func (a *attempt) fenceOld(ctx context.Context) error {
	a.planned.FencedAt = a.new.Now()
	if a.planned.Fence == cutoverstate.ByCommand {
		if err := a.runCommand(ctx, commandRun{FenceCommand, OldPrimary}, a.planned); err != nil {
			return err
		}
		return a.awaitWriters(ctx)
	}
	if err := a.old.FenceKillingWriters(ctx, a.planned.Old.Persists); err != nil {
		return err
	}
	return killOpenWriters(ctx, a.old)
}

func killOpenWriters(ctx context.Context, s Session) error {
	writers, err := s.Writers(ctx)
	if err != nil {
		return err
	}
	return s.KillWriters(ctx, writers)
}

// awaitWriters returns once the transactions have ended that were open when the user's fence went up. They may be those of other
// applications, which are not ours to end.
func (a *attempt) awaitWriters(ctx context.Context) error {
	listWriters := func() ([]fence.Writer, error) {
		if err := clock.Sleep(ctx, fence.WriterPoll); err != nil {
			return nil, err
		}
		return a.old.Writers(ctx)
	}
	awaited, err := listWriters()
	for err == nil && len(awaited) > 0 {
		var open []fence.Writer
		open, err = listWriters()
		awaited = slices.DeleteFunc(awaited, func(w fence.Writer) bool {
			return !slices.ContainsFunc(open, func(o fence.Writer) bool { return o.Session == w.Session && o.Transaction == w.Transaction })
		})
	}
	return err
}

func (a *attempt) createTriggers(ctx context.Context) error {
	return a.new.Run(ctx, a.planned.Plan.Handover.CreateTriggers, a.planned.Plan.Timeout)
}

// readWayBackStart comes before the last search, so that each write to the new primary is either found or replicated.
func (a *attempt) readWayBackStart(ctx context.Context) (err error) {
	if a.planned.WayBack {
		if a.planned.Start, err = a.new.Head(ctx); err != nil {
			return err
		}
	}
	return a.searchNew(ctx)
}

// prove fails unless the old primary has taken no write since the drain, and takes none. A server does not show whether a user's
// command has shut the application out, so there it must stay quiet for a while.
func (a *attempt) prove(ctx context.Context) error {
	readOnly, err := a.old.ReadOnly(ctx)
	switch {
	case err != nil:
		return err
	case readOnly:
	case a.planned.Fence == cutoverstate.ReadOnly:
		return fault.New(fault.FenceBreached, "someone has turned the old primary's read_only off", "stop any tool that manages read_only on it")
	default:
		if err := clock.Sleep(ctx, a.Commands.Quiet-time.Since(a.drainedAt)); err != nil {
			return err
		}
	}
	breach, _, err := a.old.Search(ctx, a.planned.Drained, nil)
	if !breach.IsZero() {
		return fault.New(fault.FenceBreached, breach.String(), "stop what writes there, or have the fence shut it out too")
	}
	return cmp.Or(err, a.checkAsked(ctx))
}

// commit passes the commit point. After an error only the new primary's record tells whether it has.
func (a *attempt) commit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	if err := a.limitIdleTime(ctx, a.planned); err != nil {
		return err
	}
	if err := a.new.AmendCutover(ctx, advance(a.planned, cutoverstate.Committed)); err != nil {
		return err
	}
	a.Hook.At("cutover-committed")
	return nil
}

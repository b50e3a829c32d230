package pipeline

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/startup"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
)

// errReached ends an attempt whose goal another instance has reached.
var errReached = errors.New("the goal is reached")

// Attempt is one session of a pipeline, from its first connection to its first error.
type Attempt struct {
	*session.Session
	pipeline *Pipeline
	// writer is nil until this instance leads.
	writer session.Writer
	// fail ends the attempt from another goroutine.
	fail context.CancelCauseFunc
	// measuredAt is when the headroom was last measured.
	measuredAt time.Time
	// announced is what `status` was last told that this leader reads.
	announced target.Reading
	// leaderSeenAt is when a command that may not lead last saw another instance do so.
	leaderSeenAt time.Time
	// wasRelayed is set if the last `run` had relays.
	wasRelayed bool
}

func (a *Attempt) run(ctx context.Context) error {
	p := a.pipeline
	err := a.start(ctx)
	if err == nil {
		err = newLoop(a).run(ctx)
	}
	if err == nil {
		err = a.finish(ctx)
	}
	if err != nil && !errors.Is(err, errReached) {
		return a.planRecovery(ctx, err)
	}
	if a.Load != nil {
		p.Loaded = tableset.Records(a.Tables.List())
	}
	if a.Leader != nil { // Otherwise another instance has done the work, and has the position.
		a.Log.Info("caught up", zap.Stringer("position", a.Checkpoint.Position))
	} else {
		a.Log.Info("caught up")
	}
	return nil
}

// Connect checks all that can be checked without the lease, so that a standby's mistakes show before it is needed.
func (a *Attempt) Connect(ctx context.Context) (state *target.State, err error) {
	member := a.pipeline.member
	if err := member.SharesServerWith(a.Store); err != nil {
		return nil, err
	}
	if state, err = a.Store.Load(ctx, false); err != nil {
		return nil, err
	}
	if err := a.settleCutover(ctx, state); err != nil {
		return nil, err
	}
	a.Tables.Stored, a.wasRelayed = state != nil, state != nil && state.Settings[relayedKey] != ""
	if err := a.OpenSource(ctx, state, session.Origin(state)); err != nil {
		return nil, err
	}
	if err := a.Source.CheckBinlog(ctx); err != nil {
		return nil, err
	}
	if a.Filtered, err = a.Source.Filtered(ctx); err != nil {
		return nil, err
	}
	if err := a.DescribeTarget(ctx); err != nil {
		return nil, err
	}
	if state != nil {
		a.TellRelays(state.Position)
		headroom, err := a.Source.Headroom(ctx, state.Position)
		member.Measured(headroom)
		if err != nil {
			return nil, err
		}
		a.measuredAt = time.Now()
	}
	return state, a.Until.Aim(ctx)
}

// start returns once this instance leads, and replay can begin.
func (a *Attempt) start(ctx context.Context) error {
	p := a.pipeline
	state, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	a.goUntilFailure(func() error { return a.Source.WatchAddresses(ctx, p.member) })
	if state, err = a.awaitLeaseIfFit(ctx, state); err != nil {
		return err
	}
	if state == nil {
		err = startup.Begin(ctx, a.Session, a.lead)
	} else if err = a.lead(ctx); err == nil {
		err = startup.Resume(ctx, a.Session)
	}
	switch {
	case err != nil:
	case a.Load != nil && !p.loadBegun && state != nil:
		err = startup.BeginLoad(ctx, a.Session)
	case a.Tables.SnapshotOnly && p.Role == Verifying:
		err = startup.HoldLoad(a.Session)
	}
	if err != nil {
		return err
	}
	p.loadBegun = a.Load != nil
	if err := a.Leader.Replica.Check(ctx); err != nil { // before the first write
		return err
	}
	return a.Leader.Reader.Open(ctx)
}

// goUntilFailure runs a background task, whose error ends the attempt.
func (a *Attempt) goUntilFailure(task func() error) {
	a.Go(func() {
		if err := task(); err != nil {
			a.fail(err)
		}
	})
}

// finish ends a run that has reached its goal. It fails if a table needs a person.
func (a *Attempt) finish(ctx context.Context) error {
	if tx := a.Leader.Transaction; tx.NeedsCommit() {
		if err := tx.Commit(ctx, target.Update{}); err != nil {
			return err
		}
	}
	a.TellRelays(a.Checkpoint.Stored())
	if a.Load != nil {
		if err := startup.EndLoad(ctx, a.Session); err != nil {
			return err
		}
	}
	if err := a.Leader.Objects.Problem(); err != nil && a.pipeline.Awaited == nil {
		return err
	}
	if _, err := tablestate.Ready(tableset.Records(a.Tables.List()), a.pipeline.Awaited); err != nil || !a.Leader.Reader.Ended() {
		return err
	}
	return a.Until.CheckComplete(ctx, a.pipeline.Awaited)
}

// planRecovery returns replay.ErrReload in place of an error that the next attempt can get past by itself.
func (a *Attempt) planRecovery(ctx context.Context, err error) error {
	if a.Leader != nil && !fault.IsTransient(err) && !errors.Is(err, replay.ErrReload) {
		// If a backup was restored on the target under this leader, only a commit would notice. An error before that commit looks
		// like drift of the tables, so check for a restore first.
		replaced := a.writer.CheckNotReplaced(ctx)
		if fault.Is(replaced, fault.LeaseLost) {
			return replaced
		}
		// If the check has lost its connection, see whether the error comes again. Only once, since the error may be what ends connections.
		if code := fault.From(err).Code; replaced != nil && fault.IsTransient(replaced) && code != a.pipeline.unconfirmed {
			a.pipeline.unconfirmed = code
			return replaced
		}
		if table := a.Leader.Resolver.MisdefinedTable(ctx, err); table != nil {
			return a.Recovery.RecopyMisdefined(*table)
		}
		work, _ := a.Store.Work(ctx) // If that fails, a repair that was asked for is seen at the next try.
		if err = a.Leader.Drift.Recover(err, work.Verifying); errors.Is(err, replay.ErrReload) {
			return err
		}
	}
	return a.Recovery.ApplyErrorPolicy(a.Tables, a.Config.Quarantine, err)
}

// adviseRelays keeps a purge from costing a refresh where this command has only not been given the pipeline's relays.
func (a *Attempt) adviseRelays(err error) error {
	if !a.wasRelayed || len(a.Config.Relays) > 0 || !fault.Is(err, fault.BinlogUnavailable) {
		return err
	}
	f := *fault.From(err)
	f.Remedy = "give this command the same --relay as the last `run`, whose relays may have that part; if they do not, " + f.Remedy
	return &f
}

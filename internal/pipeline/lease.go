package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/until"
	"github.com/replicatord/replicatord/internal/verify"
	"github.com/replicatord/replicatord/pkg/position"
)

// stoppedAtKey is where the stored settings hold the last leader's --until, unless that was caught-up.
const stoppedAtKey = "until"

// relayedKey is in the stored settings if the last `run` had relays.
const relayedKey = "relayed"

// awaitLeaseIfFit is awaitLease, and also fails if this instance's configuration withholds less than the stored ledger does. A
// daemon checks that before it stands by, so that its mistake shows early. Every instance checks once it has the lease.
func (a *Attempt) awaitLeaseIfFit(ctx context.Context, state *target.State) (_ *target.State, err error) {
	if state != nil && state.Leader != "" && a.pipeline.Role == Daemon {
		if _, err := a.Withholding.Check(ctx, state); err != nil {
			return nil, err
		}
	}
	if state, err = a.awaitLease(ctx, state); err != nil {
		return nil, err
	}
	ledger, err := a.Withholding.Check(ctx, state)
	if state != nil || err != nil {
		return state, err
	}
	// Only a true first start takes the ledger from here. After a reset there are leftover records, and a consent of `disclose`
	// must stay in the stored ledger until Resume has changed the records that it is for.
	leftovers, err := a.Store.Leftovers(ctx)
	if len(leftovers) == 0 {
		a.Tables.Ledger = ledger
	}
	return nil, err
}

// awaitLease is the life of a standby. It returns the state as it is under the lease.
func (a *Attempt) awaitLease(ctx context.Context, state *target.State) (*target.State, error) {
	var checkedAt time.Time
	for seconds := 0; ; seconds = 1 {
		if state != nil && state.Paused {
			return nil, target.ErrPaused()
		}
		if from := session.Origin(state); from != nil {
			if err := a.Source.Continues(ctx, *from); err != nil {
				return nil, err
			}
		}
		got, err := a.acquireIfAllowed(ctx, state, seconds)
		if err == nil {
			state, err = a.Store.Load(ctx, false)
		}
		if err != nil {
			return nil, err
		}
		a.Tables.Stored = state != nil
		switch {
		case state != nil && !a.receives(state.Cutover):
			return nil, replay.ErrReload
		case state != nil && state.Paused:
			continue
		case got:
			return state, a.checkAlone(state)
		case seconds > 0:
			err = a.watchLeader(state)
		}
		if err == nil && state != nil && time.Since(checkedAt) > a.Profile.Endpoint.Patience() {
			checkedAt, err = time.Now(), a.checkCouldLead(ctx, state.Position)
		}
		if err != nil {
			return nil, err
		}
		a.Meter.StandBy()
		if seconds == 0 {
			a.Log.Info("standing by: another instance holds the lease")
		}
	}
}

// Acquire waits this many seconds for the lease, and reports whether it is held.
func (a *Attempt) Acquire(seconds int) (bool, error) { return a.pipeline.member.Acquire(seconds) }

// acquireIfAllowed is Acquire for an instance that may lead. A command that may not lead waits for a daemon to do its work
// instead, and fails once no daemon has led for a while.
func (a *Attempt) acquireIfAllowed(ctx context.Context, state *target.State, seconds int) (bool, error) {
	unfit := a.pipeline.CheckMayLead(state)
	if unfit == nil {
		return a.Acquire(seconds)
	}
	if state.Leader != "" || a.leaderSeenAt.IsZero() {
		a.leaderSeenAt = time.Now()
	}
	switch {
	case time.Since(a.leaderSeenAt) < blockedRetry+longestRetry:
		return false, clock.Sleep(ctx, schedule.RequestPoll)
	case state.Error != nil:
		return false, state.Error
	}
	return false, unfit
}

// CheckMayLead fails for a command that would, as the leader, treat tables otherwise than the last daemon did.
func (p *Pipeline) CheckMayLead(state *target.State) error {
	if p.Role == Daemon || state == nil {
		return nil
	}
	if state.Settings == nil && state.Cutover.Last != nil { // No instance has led the way back yet.
		return nil
	}
	if point := state.Settings[stoppedAtKey]; point != "" && p.Role == Verifying {
		return until.Refused(fmt.Sprintf("the target was stopped at %s, and a verification would replay up to the present", point),
			"if it may move on, run `replicatord run --until caught-up` first")
	}
	ours := p.Config.SettingsFingerprint()
	for _, key := range append(slices.Sorted(maps.Keys(state.Settings)), objectstate.KindsKey) {
		if key != stoppedAtKey && key != relayedKey && ours[key] != state.Settings[key] {
			return fault.New(fault.ConfigInvalid, fmt.Sprintf("no instance leads, and this command may not: the pipeline runs with %s %q, and it has %q", key, state.Settings[key], ours[key]),
				"give it the configuration and the REPLICATORD_ variables of the last `run` or `load`, or start that")
		}
	}
	return nil
}

// checkAlone fails if another instance would go on past the point of --until as soon as this one ends.
func (a *Attempt) checkAlone(state *target.State) error {
	if !a.Goal.IsExact() || state == nil || len(state.Standbys) == 0 {
		return nil
	}
	return until.Refused(fmt.Sprintf("%s is running too, and would not stop at %s", state.Standbys[0].Name, a.Goal.Point), "stop the other instances first")
}

// watchLeader is a standby's part in reaching the goal. It returns errReached once the leader has got there.
func (a *Attempt) watchLeader(state *target.State) error {
	p := a.pipeline
	switch {
	case a.Goal.Point == nil || a.Load != nil:
		return nil
	case a.Goal.IsExact():
		return until.Refused(fmt.Sprintf("another instance leads, and would not stop at %s", a.Goal.Point), "stop the other instances first")
	case state == nil || state.Leader == "" || verify.Awaits(state.Verifying, p.Verification):
		return nil
	case p.Role == Verifying:
		return errReached
	}
	reached, err := state.Reached(*a.Goal.Position(), p.Awaited)
	if reached {
		a.Checkpoint.Position = state.Position
		return errReached
	}
	return err
}

// checkCouldLead logs in as a new leader would, since open sessions outlive a changed password or grant.
func (a *Attempt) checkCouldLead(ctx context.Context, at position.Position) error {
	store, err := a.Servers.OpenTarget(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := a.pipeline.member.SharesServerWith(store); err != nil {
		return err
	}
	a.TellRelays(at)
	head, err := a.Source.End(ctx)
	if err != nil {
		return err
	}
	if _, err := a.Source.Probe(ctx, head); err != nil {
		return err
	}
	return a.announce(ctx, at)
}

// announce lists this instance for `status`, with the headroom of a position.
// Leader and standby both call it every few seconds, so it has the servers' addresses checked too.
func (a *Attempt) announce(ctx context.Context, at position.Position) error {
	if err := a.Source.CheckAddresses(ctx); err != nil {
		return err
	}
	headroom, err := a.Source.Headroom(ctx, at)
	if err != nil {
		return err
	}
	a.announced = a.Reading()
	return a.pipeline.member.Announce(headroom, a.announced)
}

// measure keeps the leader's headroom, and what it reads, up to date. Call it only right after the source has sent something. If the source were
// silent, the timeout of these queries would come on top of the reader's, and a dead source would be noticed late.
func (a *Attempt) measure(ctx context.Context) error {
	a.TellRelays(a.Checkpoint.Stored())
	if time.Since(a.measuredAt) < a.Profile.Endpoint.Patience() && a.Reading() == a.announced || !a.Checkpoint.FileKnown {
		return nil
	}
	a.measuredAt = time.Now()
	if err := a.Source.ReadClock(ctx); err != nil {
		return fault.At("source", err)
	}
	if err := a.CheckNoUnloggedGTIDs(ctx); err != nil {
		return err
	}
	return a.announce(ctx, a.Checkpoint.Position)
}

// lead fences off every earlier leader, and stores this instance's settings as the pipeline's. The lease must be held.
func (a *Attempt) lead(ctx context.Context) error {
	p, settings := a.pipeline, a.Config.SettingsFingerprint()
	if a.Goal.IsExact() {
		settings[stoppedAtKey] = a.Goal.Point.String()
	}
	if p.Role == Daemon && len(a.Config.Relays) > 0 || p.Role != Daemon && a.wasRelayed {
		settings[relayedKey] = "true"
	}
	if err := a.leadWith(ctx, settings); err != nil {
		return err
	}
	if !p.advised && p.Role == Daemon && !a.Tables.OnRelayAlone() {
		p.advised = true
		a.LogAdvice(a.Source.Advice(ctx, a.Tables.Rules, a.Store))
	}
	return nil
}

// LeadDespitePause is for a command that changes the state and does not replay. It leaves the stored settings alone. The lease must be held.
func (a *Attempt) LeadDespitePause(ctx context.Context) error { return a.leadWith(ctx, nil) }

func (a *Attempt) leadWith(ctx context.Context, settings map[string]string) error {
	writer, err := a.pipeline.member.Lead(ctx, a.Store, settings)
	if err != nil {
		return err
	}
	// The last leader may have begun a switch until its token was replaced.
	if record, err := a.Store.Cutover(ctx); err != nil || !a.receives(record) {
		return cmp.Or(err, replay.ErrReload)
	}
	a.writer = writer
	a.Meter.Lead(writer.TookOver())
	l := a.Lead(writer)
	a.pipeline.reconfiguration.attach(a.fail, l.Throttle)
	l.Replayer.AfterCheckpoint = a.measure
	l.Resolver.ForVerify = a.pipeline.Role == Verifying
	a.goUntilFailure(func() error { return writer.Maintain(ctx) })
	a.Go(func() {
		l.Throttle.Watch(ctx, a.Profile.Endpoint, func(strain string) {
			if strain != "" {
				a.Log.Warn("copies and verifications rest", zap.String("why", strain))
			} else {
				a.Log.Info("copies and verifications go on")
			}
		})
	})
	a.Log.Info("leading", zap.Stringer("source", a.Profile.Info), zap.Stringer("host", a.Profile.Endpoint), zap.Stringer("target", a.Store.Info()))
	return nil
}

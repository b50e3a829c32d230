package admin

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
)

// wayBackPatience is how long the command waits for a daemon to lead in the new direction.
const wayBackPatience = 15 * time.Second

// Switched is the outcome of a switch that has committed. Its JSON names are a compatibility promise.
type Switched struct {
	// Primary is the address of the server that takes the writes now.
	Primary              string  `json:"primary"`
	WritesStoppedSeconds float64 `json:"writes_stopped_seconds"`
	// Replicating is set once an instance leads the way back.
	Replicating bool `json:"replicating"`
}

// Cutover makes the target the primary, if approve accepts the plan. If no instance leads, this one does until then. The outcome is
// nil unless the switch has committed, and may come with an error that tells what is left to do.
func (p *Pipeline) Cutover(ctx context.Context, request CutoverRequest, approve func(*CutoverPlan) error) (*Switched, error) {
	state, err := p.State(ctx)
	if err == nil {
		err = p.checkSwitchable(state, request)
	}
	if err != nil {
		return nil, err
	}
	hasDaemon := state.Leader != "" || len(state.Standbys) > 0
	if !hasDaemon {
		instance := p.instance(pipeline.Refreshing)
		if err := instance.CheckMayLead(state); err != nil {
			return nil, err
		}
		leading, stop := context.WithCancel(context.WithoutCancel(ctx))
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { _ = instance.Run(leading) }) // The state shows its errors.
	}
	p.catchUp(ctx, state, request.Timeout)
	plan, err := p.PlanCutover(ctx, request)
	if err == nil {
		err = approve(plan)
	}
	if err != nil {
		return nil, err
	}
	done, err := p.switchAsPlanned(ctx, plan)
	if done == nil {
		return nil, err
	}
	outcome := &Switched{Primary: done.New.Address, WritesStoppedSeconds: done.Stopped.Round(time.Millisecond).Seconds()}
	if err == nil && done.WayBack && hasDaemon {
		outcome.Replicating, err = p.awaitWayBack(ctx)
	}
	if f := done.HookFailure; f != nil {
		err = fault.New(fault.CutoverUnfinished, "the traffic may not have moved: "+f.Message, "send the application to "+done.New.Address+" yourself")
	}
	return outcome, err
}

// catchUp gives a pipeline that only lags the time to catch up. The plan tells of whatever is still missing then.
func (p *Pipeline) catchUp(ctx context.Context, state *target.State, limit time.Duration) {
	if state.Paused || state.Delay() > 0 || state.Error != nil && !state.Error.Code.Transient() || !state.Cutover.Watch.Breach.IsZero() ||
		slices.ContainsFunc(state.Tables, func(t *tablestate.Table) bool { return !t.Settled() }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	_ = p.Wait(ctx)
}

// switchAsPlanned returns the switch if it has committed.
func (p *Pipeline) switchAsPlanned(ctx context.Context, plan *CutoverPlan) (*cutoverstate.Switch, error) {
	planned := plan.planned
	requester := &cutover.Requester{Settler: *p.instance(pipeline.Refreshing).Settler(), LastSwitch: p.Config.LastSwitch}
	return requester.Request(ctx, planned, func(ctx context.Context) error {
		old, err := p.Config.SourceAt(planned.Old.Address)
		if err != nil {
			return err
		}
		store, err := target.Open(ctx, p.oldState(old))
		if err != nil {
			return err
		}
		defer store.Close()
		return fault.At(cutover.OldPrimary.String(), store.StageWayBack(ctx, planned, plan.wayBack))
	})
}

// awaitWayBack reports whether an instance leads in the new direction. It fails if that is blocked.
func (p *Pipeline) awaitWayBack(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, wayBackPatience)
	defer cancel()
	for clock.Sleep(ctx, waitPoll) == nil {
		back, err := p.Routed(ctx)
		if err != nil {
			continue
		}
		switch state, err := back.State(ctx); {
		case err != nil:
		case state.Error != nil && !state.Error.Code.Transient():
			return false, fault.New(fault.CutoverUnfinished, "the way back is blocked by "+string(state.Error.Code)+": "+state.Error.Message, state.Error.Remedy)
		case state.Leader != "" && state.Error == nil:
			return true, nil
		}
	}
	return false, nil
}

// FinishCutover ends the way back. It needs only the new primary, since the old one may be gone.
func (p *Pipeline) FinishCutover(ctx context.Context, confirm Confirm) error {
	file := &Pipeline{Config: p.file(), Log: p.Log}
	return cutover.EndWayBack(ctx, file.servers(), p.Log, func(old cutoverstate.Server) error {
		return confirm(fmt.Sprintf("Pipeline %q will end for good. %s stays fenced and gets no more changes, so there is no way back to it.", p.Config.Name, old.Address))
	})
}

package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Refresh copies the matching tables again, or with no pattern all of them from a
// new position. It returns when they are live. If no instance leads, this one does.
func (p *Pipeline) Refresh(ctx context.Context, patterns []filter.Pattern) error {
	return p.refresh(ctx, patterns, target.Request{})
}

// RefreshInPlace is Refresh by difference. It logs what that has taken, since another instance may have done the work.
func (p *Pipeline) RefreshInPlace(ctx context.Context, patterns []filter.Pattern) error {
	before, err := p.stateWithRetries(ctx)
	if err != nil {
		return err
	}
	if before.Delay() > 0 && len(patterns) > 0 {
		return fault.New(fault.Unsupported, "a repair in place writes the source's present rows, and this target is delayed", "leave --in-place out: a new copy keeps the delay")
	}
	if err := p.refresh(ctx, patterns, target.Request{InPlace: true}); err != nil {
		return err
	}
	after, err := p.stateWithRetries(ctx)
	if err != nil { // The work is done all the same.
		p.Log.Warn("refreshed in place, but the target cannot be asked what that has taken", logfield.Fault(fault.From(err))...)
		return nil
	}
	earlier := map[schema.Name]tablestate.Plan{}
	for _, t := range before.Tables {
		earlier[t.Slot()] = t.Plan
	}
	repaired, rows, copied := 0, int64(0), []string{}
	for _, t := range after.Tables {
		was := earlier[t.Slot()]
		repaired, rows = repaired+t.Plan.Repairs.Count-was.Repairs.Count, rows+t.Plan.Repairs.Rows-was.Repairs.Rows
		if t.Plan.Recopies > was.Recopies {
			copied = append(copied, t.Source.String())
		}
	}
	p.Log.Info("refreshed in place", zap.Int("tables_repaired", repaired), zap.Int64("rows_written", rows), zap.Strings("copied_in_full", copied))
	return nil
}

func (p *Pipeline) refresh(ctx context.Context, patterns []filter.Pattern, request target.Request) error {
	instance := p.instance(pipeline.Refreshing)
	checked := &checkedSource{Servers: instance.Servers}
	defer checked.Close()
	instance.Servers = checked
	err := p.retry(ctx, func() error {
		checked.Close()
		return p.requestRefresh(ctx, instance, checked, patterns, request)
	})
	if err != nil {
		return err
	}
	instance.Goal.Point = &source.Point{}
	if err := instance.Run(ctx); err != nil || ctx.Err() == nil {
		return err
	}
	return fault.New(fault.Timeout, "interrupted before the refresh had ended", "it stays requested, and the leader goes on with it")
}

// retry repeats a step for as long as its error is transient.
func (p *Pipeline) retry(ctx context.Context, step func() error) error {
	for pauses := p.instance(pipeline.Refreshing).NewBackOff(); ; {
		err := step()
		if !fault.IsTransient(err) || ctx.Err() != nil {
			return err
		}
		p.Log.Warn("retrying", logfield.Fault(fault.From(err))...)
		if clock.Sleep(ctx, pauses.NextBackOff()) != nil {
			return err
		}
	}
}

// statePatience outlasts a restart of the target, and still gives a script its exit code if the target stays away.
const statePatience = 30 * time.Second

func (p *Pipeline) stateWithRetries(ctx context.Context) (state *target.State, err error) {
	retrying, cancel := context.WithTimeout(ctx, statePatience)
	defer cancel()
	err = p.retry(retrying, func() (err error) {
		state, err = p.State(ctx)
		return err
	})
	return state, err
}

func (p *Pipeline) requestRefresh(ctx context.Context, instance *pipeline.Pipeline, checked *checkedSource, patterns []filter.Pattern, request target.Request) error {
	state, src, err := p.connectToWork(ctx, instance)
	if err != nil {
		return err
	}
	checked.unused = src
	if instance.Awaited, err = matchTables(state, src, patterns); err != nil {
		return err
	}
	request.Refresh, request.RefreshAll = instance.Awaited, len(patterns) == 0
	return p.withState(ctx, func(store *target.Store, state *target.State) error {
		if err := store.Submit(ctx, request); err != nil || state.Cutover.Watch.Breach.IsZero() {
			return err
		}
		return fault.At("target", store.AmendCutover(ctx, giveUpStrayWrites(state, request)))
	})
}

// giveUpStrayWrites takes the tables that a stored request will refresh out of the breach of a fence.
func giveUpStrayWrites(state *target.State, request target.Request) func(*cutoverstate.Record) error {
	var refreshed []schema.Name
	for _, t := range state.Tables {
		if slices.Contains(request.Refresh, t.Source) {
			refreshed = append(refreshed, t.Target)
		}
	}
	return func(r *cutoverstate.Record) error {
		if r.Watch.Breach = r.Watch.Breach.Without(refreshed); request.RefreshAll {
			r.Watch.Breach = cutoverstate.Breach{}
		}
		return nil
	}
}

// connectToWork returns the state and the source for a command that needs the pipeline to work. A wrong password must show
// before anything is given up.
func (p *Pipeline) connectToWork(ctx context.Context, instance *pipeline.Pipeline) (*target.State, session.Source, error) {
	state, err := p.State(ctx)
	if err != nil {
		return nil, nil, err
	}
	if state.Paused {
		return nil, nil, target.ErrPaused()
	}
	if err := instance.CheckMayLead(state); err != nil && state.Leader == "" && len(state.Standbys) == 0 {
		return nil, nil, err
	}
	src, err := instance.ConnectSource(ctx, state, nil)
	return state, src, err
}

// matchTables returns the pipeline's tables that match.
func matchTables(state *target.State, src session.Source, patterns []filter.Pattern) (names []schema.Name, _ error) {
	for _, pattern := range patterns {
		before := len(names)
		for _, t := range state.Tables {
			if t.State() != tablestate.Detached && pattern.Matches(t.Source, src.Profile().Info.FoldsNames) {
				names = append(names, t.Source)
			}
		}
		if len(names) == before {
			return nil, fault.New(fault.TableNotFound, fmt.Sprintf("no table of this pipeline matches %s", pattern), "use the source's names, as `replicatord status` lists them")
		}
	}
	slices.SortFunc(names, schema.Name.Compare)
	return slices.Compact(names), nil
}

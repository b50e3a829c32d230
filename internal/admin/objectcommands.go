package admin

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objects"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
)

// This file holds what `check`, `plan` and `verify` do for views, routines, triggers, events and accounts.

// inspectObjects compares them as if the tables that the session has taken stock of were live.
func inspectObjects(ctx context.Context, s *session.Session, forDBA bool) (*objects.Plan, error) {
	ledger, err := s.Store.Objects(ctx)
	if err != nil {
		return nil, err
	}
	scope := objects.NewScope(s.Config, s.Tables, true)
	scope.ForDBA = forDBA
	return objects.Inspect(ctx, &scope, s.Source, s.Store, ledger)
}

func checkObjects(ctx context.Context, s *session.Session, r *check.Report) {
	if len(s.Config.Objects.Kinds) == 0 {
		return
	}
	plan, err := inspectObjects(ctx, s, false)
	if r.Fail(err) {
		return
	}
	errs, advice := plan.Check(ctx, s.Store)
	r.Fail(errs)
	r.Advise(advice)
}

// planObjects returns the statements that follow those for the tables.
func planObjects(ctx context.Context, s *session.Session) ([]string, error) {
	if len(s.Config.Objects.Kinds) == 0 {
		return nil, nil
	}
	plan, err := inspectObjects(ctx, s, true)
	if err != nil {
		return nil, err
	}
	if len(plan.Problems) > 0 {
		return nil, plan.Problems[0]
	}
	script, created, err := plan.Script(ctx, s.Store)
	if len(created) > 0 {
		script = slices.Insert(script, 0, s.Tables.Names.PreparedObjectsSQL(created))
	}
	return script, err
}

// objectsLabel stands in the place of a table's name in the result of a verification.
const objectsLabel = "(objects)"

// verifyObjects waits for the look that an audit has asked of the leader, and reports what that could not bring in step.
func (p *Pipeline) verifyObjects(ctx context.Context, store *target.Store, goal *position.Position) (target.Result, error) {
	result := target.Result{Table: objectsLabel, Target: objectsLabel}
	for {
		state, err := store.Load(ctx, false)
		if err != nil {
			return result, err
		}
		if state == nil {
			return result, p.errNoState()
		}
		working := state.Leader != "" && state.Error == nil && !state.Paused
		current := state.Objects.Current(objectstate.Selection(state.Settings), goal)
		switch {
		case current && (!working || len(state.Requests) == 0):
			noteDifferences(&result, state.Objects)
			return result, nil
		case !working:
			result.Uncompared = "no instance has compared them with the source's"
			return result, nil
		}
		if clock.Sleep(ctx, waitPoll) != nil {
			return result, fault.New(fault.NotCompared, "the verification was ended early", "run it again")
		}
	}
}

func noteDifferences(result *target.Result, ledger *objectstate.Ledger) {
	if len(ledger.Problems) > 0 {
		result.Uncompared = ledger.Problems[0].Message
	}
	for _, e := range ledger.Entries {
		switch {
		case e.Error != nil:
			result.Examples = append(result.Examples, target.Difference{Kind: target.OtherObject, Where: e.Error.Message})
		case e.State == objectstate.Pending:
			result.Uncompared = "the " + e.ID.String() + " is pending: " + e.Why
		}
	}
	result.Differences = int64(len(result.Examples))
}

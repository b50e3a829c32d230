package admin

import (
	"context"

	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objects"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
)

// objectSurvey is what a cutover must know of views, routines, triggers, events and accounts.
type objectSurvey struct {
	Handover cutoverstate.Handover
	// Blockers forbid the cutover, and Risks are what the operator must accept.
	Blockers, Risks []*fault.Error
	// Reverse holds the ledger that the pipeline of the opposite direction starts with.
	Reverse target.Update
}

// surveyObjects changes neither server, nor the session. That has its store and its source, and the state has its definitions.
// Reverse is the configuration of the opposite direction, or nil without a way back.
func (p *Pipeline) surveyObjects(ctx context.Context, s *session.Session, state *target.State, reverse *config.Config) (_ objectSurvey, err error) {
	var back *objects.WayBack
	if reverse != nil {
		back = &objects.WayBack{}
		if back.OldPrimary, err = describeForObjects(ctx, reverse.Target, objects.Source); err != nil {
			return objectSurvey{}, err
		}
		if back.NewPrimary, err = describeForObjects(ctx, reverse.Sources[0], objects.Target); err != nil {
			return objectSurvey{}, err
		}
	}
	planned, err := objects.PlanSwitch(ctx, storedScope(s, state), s.Source, s.Store, state.Objects, back)
	return objectSurvey{Handover: planned.Handover, Blockers: planned.Blockers, Risks: planned.Risks, Reverse: target.Update{Objects: planned.Reverse}}, err
}

// storedScope goes by the tables' records as the leader has stored them.
func storedScope(s *session.Session, state *target.State) objects.Scope {
	tables := &tableset.Set{Rules: s.Tables.Rules, Servers: s.Tables.Servers, Names: s.Tables.Names, Log: s.Log}
	tables.Load(state.Tables, state.Collations)
	return objects.NewScope(s.Config, tables, false)
}

func describeForObjects(ctx context.Context, e server.Endpoint, side objects.Side) (*objects.Server, error) {
	conn, err := backend.OpenForObjects(ctx, e)
	if err != nil {
		return nil, fault.At(string(side), err)
	}
	defer conn.Close()
	return objects.Describe(ctx, conn, side)
}

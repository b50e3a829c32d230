package admin

import (
	"context"

	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objects"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
)

// planObjectHandover works out how a switch moves the objects. It changes neither server, nor the session. The session must have
// its store and its source open, and the state must have been loaded with its definitions.
// Reverse is the configuration of the opposite direction, or nil without a way back.
func (p *Pipeline) planObjectHandover(ctx context.Context, s *session.Session, state *target.State, reverse *config.Config) (_ objects.Switch, err error) {
	var back *objects.WayBack
	if reverse != nil {
		back = &objects.WayBack{}
		if back.OldPrimary, err = describeForObjects(ctx, reverse.Target, objects.Source); err != nil {
			return objects.Switch{}, err
		}
		if back.NewPrimary, err = describeForObjects(ctx, reverse.Sources[0], objects.Target); err != nil {
			return objects.Switch{}, err
		}
	}
	return objects.PlanSwitch(ctx, storedScope(s, state), s.Source, s.Store, state.Objects, back)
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

package admin

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objects"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Plan returns the SQL that makes what the target lacks. There is none if it is ready.
func (p *Pipeline) Plan(ctx context.Context) (statements []string, err error) {
	s := p.newSession()
	defer s.Close()
	store, err := p.openTarget(ctx, s)
	if err != nil {
		return nil, err
	}
	plans, err := planForDBA(ctx, s)
	if err != nil {
		return nil, err
	}
	if found, err := store.Raw.Exists(ctx); err != nil {
		return nil, err
	} else if !found {
		statements = store.Raw.CreateSQL()
	}
	var databases []string
	for _, plan := range plans {
		if database := plan.Table.Target.Database; !slices.Contains(databases, database) {
			databases = append(databases, database)
			if found, err := store.HasDatabase(ctx, database); err != nil {
				return nil, err
			} else if !found {
				statements = append(statements, s.Tables.CreateDatabaseSQL(database, plan.Table.Source.Database))
			}
		}
		statements = append(statements, plan.Script()...)
	}
	forObjects, err := planObjects(ctx, s)
	if statements = append(statements, forObjects...); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(statements, func(statement string) bool { return !objects.IsComment(statement) }) {
		return statements, nil
	}
	settings, err := store.Raw.Settle(ctx)
	if err != nil {
		return nil, fault.At("target", err)
	}
	return append(settings, statements...), nil
}

// planForDBA fails for a table that no DDL would make ready.
func planForDBA(ctx context.Context, s *session.Session) ([]*copyplan.Plan, error) {
	state, err := s.Store.Load(ctx, true)
	if err != nil {
		return nil, err
	}
	s.Tables.Stored = state != nil
	chosen, err := listSource(ctx, s, state)
	if err != nil {
		return nil, err
	}
	if err := s.Tables.Rules.CheckConflicts(chosen, s.Tables.SameServer); err != nil {
		return nil, err
	}
	if s.Tables.Ledger, err = s.Withholding.Check(ctx, state); err != nil {
		return nil, err
	}
	unplanned, err := takeStock(ctx, s, state, chosen)
	if err != nil {
		return nil, err
	}
	s.Planner.Purpose = copyplan.ForDBA
	return s.Planner.Plan(ctx, slices.DeleteFunc(unplanned, func(t *tableset.Table) bool { return withhold.Suspicion(s.Tables, t) != nil }), nil)
}

// listSource connects to the source, and returns the chosen tables. Without a state, each pattern must match.
func listSource(ctx context.Context, s *session.Session, state *target.State) (chosen []schema.Name, err error) {
	if err := openSource(ctx, s, state); err != nil {
		return nil, err
	}
	if chosen, err = s.Lister.Chosen(ctx); err == nil && state == nil {
		err = s.Lister.CheckMatched(ctx)
	}
	return chosen, err
}

// Prepare runs Plan's statements, and tells of each that has run. It needs no
// lease: it only adds empty tables and objects that are missing, as a DBA would, and a leader adopts those.
func (p *Pipeline) Prepare(ctx context.Context, ran func(statement string)) error {
	statements, err := p.Plan(ctx)
	if len(statements) == 0 {
		return err
	}
	conn, err := server.Connect(ctx, p.Config.Target) // A store's session would take a second statement that is hidden in a definition.
	if err != nil {
		return fault.At("target", err)
	}
	defer conn.Close()
	for _, statement := range statements {
		if objects.IsComment(statement) {
			ran(statement)
			continue
		}
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return fault.At("target", server.ExplainDDL(err))
		}
		ran(statement)
	}
	return nil
}

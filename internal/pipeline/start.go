package pipeline

import (
	"context"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
)

// begin is a pipeline's first start. It writes nothing until every check has passed.
func (s *session) begin(ctx context.Context) error {
	chosen, err := s.anchor(ctx)
	if err != nil {
		return err
	}
	databases := slices.Collect(maps.Keys(s.collations))
	if err := s.rules.Unmatched(databases, s.listed.Tables); err != nil {
		return err
	}
	if err := check.Grants(ctx, s.store.Conn, s.store.StateTable(), append(check.Rows(), check.Create)...); err != nil {
		return err
	}
	s.joined = true
	tables := make([]*table, len(chosen))
	for i, name := range chosen {
		tables[i] = s.fresh(name)
		s.tables[name] = tables[i]
	}
	s.unsettled = slices.Clone(tables)
	found, err := s.inspect(ctx, &edit{}, tables)
	if err != nil {
		return err
	}
	s.link()
	blueprints, err := s.survey(ctx, s.store, s.whole(found))
	if err != nil {
		return err
	}
	if err := s.lead(ctx); err != nil {
		return err
	}
	s.hook("state-created")
	if err := s.reserve(ctx, blueprints, tables); err != nil {
		return err
	}
	s.hasState = true
	s.Log.Info("starting", zap.Stringer("position", s.position), zap.Int("tables", len(tables)))
	return s.build(ctx, blueprints, databases...)
}

// anchor takes the end of the binlog as the position, and returns the chosen tables.
func (s *session) anchor(ctx context.Context) (chosen []schema.Name, err error) {
	// The position comes first: DDL on a table after it is then seen in the binlog.
	if s.head, err = s.source.Head(ctx); err != nil {
		return nil, err
	}
	if chosen, err = s.list(ctx); err != nil {
		return nil, err
	}
	// Opening the stream proves the grant for it, and fingerprints the file.
	probe, err := binlog.Open(ctx, s.streamConfig(s.head, noTables))
	if err != nil {
		return nil, err
	}
	defer probe.Close()
	s.position, s.collations = probe.Start(), maps.Clone(s.listed.Collations)
	return chosen, nil
}

// resume takes up the stored state, and brings it in line with the configuration.
func (s *session) resume(ctx context.Context) error {
	if err := s.lead(ctx); err != nil {
		return err
	}
	state, err := s.load(ctx)
	if err == nil && !startsOver(state) {
		err = s.continues(ctx, state.Position)
	}
	if err != nil {
		return err
	}
	s.position, s.lag = state.Position, state.Lag+state.Age
	maps.Copy(s.collations, state.Collations)
	if s.newcomers, err = s.list(ctx); err != nil {
		return err
	}
	if s.head, err = s.source.Head(ctx); err != nil {
		return err
	}
	for _, record := range state.Tables {
		s.track(&table{Table: *record})
	}
	e := &edit{}
	for _, t := range s.tables {
		switch {
		case !s.rules.Chooses(t.Source) || s.rules.Destination(t.Source) != t.Target:
			if err := s.detach(ctx, e, t, "it is no longer chosen"); err != nil {
				return err
			}
		case t.Plan.View && t.Phase == target.Copying: // its read view is gone
			s.restart(e, t, false)
		case t.Definition != nil && !t.live() && s.position.Server != s.source.Info.Identity:
			s.restart(e, t, false) // its chunks may hold commits that this server never got
		case t.Phase == target.Stale && !s.Config.Ask:
			t.Phase = target.Pending
			s.save(e, t)
		}
	}
	s.newcomers = slices.DeleteFunc(s.newcomers, func(name schema.Name) bool { return s.tables[name] != nil })
	s.Log.Info("resuming", zap.Stringer("position", s.position))
	if s.regroup(e); !e.empty() {
		if err := s.carryOut(ctx, e); err != nil {
			return err
		}
	}
	if err := s.loadPrepared(ctx); err != nil || len(state.Requests) == 0 {
		return err
	}
	return s.serve(ctx, state.Requests)
}

// load reads the state, after finishing DDL that an earlier leader had begun.
func (s *session) load(ctx context.Context) (state *target.State, err error) {
	for {
		err = s.leader.Use(func(store *target.Store) error {
			state, err = store.Load(ctx, true)
			return err
		})
		if err != nil || state.Intent == nil {
			return state, err
		}
		s.Log.Info("finishing a schema change that was interrupted")
		if err := s.leader.Pursue(ctx, state.Intent); err != nil {
			return nil, err
		}
	}
}

// list notes what the source has now, and returns the chosen tables among that.
func (s *session) list(ctx context.Context) (chosen []schema.Name, err error) {
	if s.listed, err = s.source.Catalog(ctx, s.rules.Reaches); err != nil {
		return nil, err
	}
	var databases []string
	for _, name := range s.listed.Tables {
		if s.rules.Chooses(name) {
			chosen, databases = append(chosen, name), append(databases, name.Database)
		}
	}
	if err := s.rules.Conflicts(chosen, s.sameServer); err != nil {
		return nil, err
	}
	return chosen, check.Logged(ctx, s.source, slices.Compact(databases))
}

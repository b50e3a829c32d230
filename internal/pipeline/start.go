package pipeline

import (
	"context"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
)

// begin is a pipeline's first start. It writes nothing until every check has passed.
func (s *session) begin(ctx context.Context) (err error) {
	// The position comes first: DDL on a table after it is then seen in the binlog.
	if s.head, err = s.source.Head(ctx); err != nil {
		return err
	}
	listed, chosen, err := s.list(ctx)
	if err != nil {
		return err
	}
	if err := s.rules.Unmatched(slices.Collect(maps.Keys(listed.Collations)), listed.Tables); err != nil {
		return err
	}
	if err := check.Grants(ctx, s.store.Conn, s.store.StateTable(), append(check.Rows(), check.Create)...); err != nil {
		return err
	}
	// Opening the stream proves the grant for it, and fingerprints the file.
	probe, err := binlog.Open(ctx, s.streamConfig(s.head, func(schema.Name) (*schema.Table, error) { return nil, nil }))
	if err != nil {
		return err
	}
	s.position, s.joined = probe.Start(), true
	probe.Close()

	tables := make([]*table, len(chosen))
	for i, name := range chosen {
		tables[i] = s.admit(name)
	}
	blueprints, err := s.survey(ctx, s.store, tables)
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
	return s.build(ctx, blueprints, slices.Collect(maps.Keys(listed.Collations))...)
}

// resume takes up the stored state, and brings it in line with the configuration.
func (s *session) resume(ctx context.Context) error {
	if err := s.lead(ctx); err != nil {
		return err
	}
	state, err := s.load(ctx)
	if err != nil {
		return err
	}
	if err := s.source.Continues(ctx, state.Position); err != nil {
		return err
	}
	s.position, s.lag = state.Position, state.Lag+state.Age
	_, chosen, err := s.list(ctx)
	if err != nil {
		return err
	}
	if s.head, err = s.source.Head(ctx); err != nil {
		return err
	}
	var left []*table
	for _, record := range state.Tables {
		t := &table{Table: *record}
		if t.Phase != target.Detached && (!s.rules.Chooses(t.Source) || s.rules.Destination(t.Source) != t.Target) {
			left = append(left, t)
		}
		s.track(t)
	}
	for _, name := range chosen {
		if t := s.tables[name]; t == nil || slices.Contains(left, t) {
			s.newcomers = append(s.newcomers, name)
		}
	}
	s.Log.Info("resuming", zap.Stringer("position", s.position))
	return s.detach(ctx, left)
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

// list returns what the source has now, and the chosen tables among that.
func (s *session) list(ctx context.Context) (listed source.Catalog, chosen []schema.Name, err error) {
	if listed, err = s.source.Catalog(ctx, s.rules.Reaches); err != nil {
		return listed, nil, err
	}
	var databases []string
	for _, name := range listed.Tables {
		if s.rules.Chooses(name) {
			chosen, databases = append(chosen, name), append(databases, name.Database)
		}
	}
	if err := s.rules.Conflicts(chosen, s.sameServer); err != nil {
		return listed, nil, err
	}
	s.collations = listed.Collations
	return listed, chosen, check.Logged(ctx, s.source, slices.Compact(databases))
}

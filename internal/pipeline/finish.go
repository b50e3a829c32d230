package pipeline

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// due returns the waiting tables whose mark replay has reached. One without a
// mark gets the end of the binlog as it is now.
func (s *session) due(ctx context.Context, waiting func(*table) bool, reached func(position.Position) bool) (due []*table, err error) {
	var head *position.Position
	for _, t := range s.unsettled {
		if !waiting(t) {
			continue
		}
		if t.mark == nil {
			if head == nil {
				now, err := s.source.Head(ctx)
				if err != nil {
					return nil, err
				}
				head = &now
			}
			t.mark = head
		}
		if reached(*t.mark) {
			due = append(due, t)
		}
	}
	return due, nil
}

// finish takes copied tables the rest of the way.
func (s *session) finish(ctx context.Context) error {
	if len(s.unsettled) == 0 {
		return nil
	}
	if err := s.tendIndexes(ctx); err != nil {
		return err
	}
	// Files decide here: a GTID set lacks a commit that a chunk may already have seen.
	exact, err := s.due(ctx, func(t *table) bool { return t.Copied && t.Phase == target.Copying },
		func(mark position.Position) bool { return s.streamed && s.position.Passed(mark) })
	if err != nil {
		return err
	}
	var live []*table
	for _, t := range exact {
		switch {
		case !t.Plan.Shadow:
			t.goLive()
			live = append(live, t)
		case len(t.Plan.Unbuilt) > 0 || s.builder.busy():
			continue
		default:
			if err := s.swap(ctx, t); err != nil {
				return err
			}
		}
		s.Log.Info("table is live", t.field(), zap.Int64("rows_copied", t.Rows))
	}
	if len(live) > 0 {
		err = s.commit(ctx, target.Update{Tables: records(live)})
	}
	s.unsettled = slices.DeleteFunc(s.unsettled, func(t *table) bool { return t.Settled() })
	return err
}

func (t *table) goLive() {
	t.Phase, t.Cursor, t.mark = target.Live, nil, nil
	t.Plan.Disposable, t.Plan.Shadow = false, false
}

// swap puts a shadow in its table's place, by one RENAME.
func (s *session) swap(ctx context.Context, t *table) error {
	shape, err := s.rules.Shape(t.Definition)
	if err != nil {
		return err
	}
	name, shadow, retired := t.Target, s.store.Shadow(t.Target), s.store.Retired(t.Target)
	steps := []target.Step{
		{SQL: "CREATE TABLE IF NOT EXISTS " + name.SQL() + " (placeholder INT PRIMARY KEY)"}, // in case someone dropped it
		{SQL: "RENAME TABLE " + name.SQL() + " TO " + retired.SQL() + ", " + shadow.SQL() + " TO " + name.SQL(), Watch: &shadow},
		{SQL: "DROP TABLE IF EXISTS " + retired.SQL()},
	}
	if s.isParent(t.Source) {
		// The children's foreign keys followed the old table to its last name.
		// Passing through that name collects them.
		steps = append(steps, target.Step{SQL: "RENAME TABLE " + name.SQL() + " TO " + retired.SQL() + ", " + retired.SQL() + " TO " + name.SQL()})
	}
	for _, constraint := range shape.DeferConstraints() {
		steps = append(steps, target.Step{SQL: "ALTER TABLE " + name.SQL() + " ADD " + constraint.SQL, Watch: &name})
	}
	// The intent leads on from the stored position.
	if err := s.commit(ctx, target.Update{}); err != nil {
		return err
	}
	t.goLive()
	t.writer = nil
	return s.leader.Pursue(ctx, &target.Intent{Steps: steps, Done: target.Update{Tables: []*target.Table{&t.Table}}})
}

func (s *session) isParent(name schema.Name) bool {
	for _, t := range s.tables {
		if t.Definition != nil && t.Source != name &&
			slices.ContainsFunc(t.Definition.ForeignKeys, func(k schema.ForeignKey) bool { return k.Parent == name }) {
			return true
		}
	}
	return false
}

package pipeline

import (
	"context"
	"errors"
	"strings"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// create follows CREATE TABLE. With filled set, its rows follow in the same transaction.
func (s *session) create(ctx context.Context, e *edit, d route.DDL, filled bool) error {
	name := d.Subject()
	if !s.rules.Chooses(name) {
		return nil
	}
	switch t := s.tables[name]; {
	case t == nil:
	case d.Replace:
		if err := s.drop(ctx, e, name); err != nil {
			return err
		}
	case t.live() && filled: // we made it, and crashed before its rows were committed
		s.discard(e, t)
	case t.live() && d.Conditional:
		return nil
	default:
		s.recopy(e, t, "it was created anew")
		return nil
	}
	if err := s.free(name); err != nil {
		return err
	}
	t := s.fresh(name)
	step, why, err := s.creation(ctx, d, t)
	if err != nil {
		return err
	}
	if why == "" && s.Config.Quarantine && s.rules.Orphans(t.Definition) != nil {
		why = "it needs a record to be quarantined"
	}
	if why == "" {
		if why, err = s.vacate(ctx, e, t.Target); err != nil {
			return err
		}
	}
	if why != "" {
		s.Log.Info("a new table is copied, and not created from its statement", t.field(), zap.String("why", why))
		return s.admit(ctx, e, name)
	}
	if err := s.rules.Orphans(t.Definition); err != nil {
		return err
	}
	if err := s.needDatabase(ctx, e, name.Database); err != nil {
		return err
	}
	t.Phase, t.Plan.Owned, step.Watch = target.Live, true, &t.Target
	delete(s.passed, name)
	e.replay(step, t)
	s.save(e, t)
	s.Log.Info("creating a table", t.field())
	return nil
}

// creation gives a new table its definition, and returns the step that makes it, or why there is none.
func (s *session) creation(ctx context.Context, d route.DDL, t *table) (step target.Step, why string, err error) {
	if !s.Config.CreateTables {
		return step, "create_tables is false", nil
	}
	if d.Conditional { // it is logged even when the name was taken
		if _, err := s.source.Definition(ctx, t.Source); !s.joined || errors.Is(err, schema.ErrNotTable) {
			return step, "it may have existed before", nil
		}
	}
	if len(d.Parents) > 0 && d.Engine("") == "" { // the session's default engine is not logged
		if now, _ := s.source.Definition(ctx, t.Source); now != nil && now.Engine != "InnoDB" {
			return step, "its engine may ignore foreign keys", nil
		}
	}
	if d.Like != nil {
		model := s.tables[d.Table(*d.Like)]
		if !model.live() || strings.Contains(model.Definition.Create, "?") { // that may stand for a character that the server cannot print
			return step, "the definition of its model is not known exactly", nil
		}
		t.Definition = s.rules.Like(model.Definition, t.Source)
		shape, err := s.rules.Shape(t.Definition)
		return target.Step{SQL: shape.SQL(t.Target.SQL()), Session: unchecked}, "", err
	}
	collation := s.collations[t.Source.Database]
	if collation == "" || !s.rules.HasCollation(collation) {
		return step, "its database's default collation is unknown to the target", nil
	}
	if err := s.indexParents(ctx, d); err != nil {
		return step, "", err
	}
	engine := d.Engine(s.source.Engine)
	tried, err := s.try(ctx, d, nil, engine, s.rules.Collation(collation))
	if t.Definition = tried.after; tried.after != nil {
		step = target.Step{SQL: d.SQL(t.Target, engine, s.rules.Collation(collation)), Session: tried.settings}
	}
	return step, tried.why, err
}

package pipeline

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// table is a record, with what the session knows beyond it.
type table struct {
	target.Table
	// bound is nil until the table is first written.
	bound *binding
	// mark is what replay must reach before the table's next step: planning its
	// copy, or going live. It is nil until it is noted.
	mark *position.Position
	// seen is the source's definition at the last try to plan the copy, and
	// missing is set if the source had no such table then.
	seen    *schema.Table
	missing bool
	// retried is set once a read has failed although the definition seemed unchanged.
	retried bool
	// uncopied is set for a table that goes live without a copy.
	uncopied bool
	// chunkRows is the last estimate of how many rows make a chunk.
	chunkRows int
}

func (t *table) field() zap.Field { return zap.Stringer("table", t.Source) }

func (t *table) live() bool { return t != nil && t.Phase == target.Live }

// guarded reports whether the table's policy has a past to protect.
func (t *table) guarded() bool {
	return (t.live() || t.Plan.Previous != nil) && !t.Plan.Requested && !t.Plan.Displaced
}

func (t *table) goLive() {
	t.Phase, t.Cursor, t.mark, t.bound = target.Live, nil, nil, nil
	p := &t.Plan
	p.Disposable, p.Shadow, p.View, p.Requested, p.First, p.Previous = false, false, false, false, false, nil
}

func records(tables []*table) []*target.Table {
	list := make([]*target.Table, len(tables))
	for i, t := range tables {
		list[i] = &t.Table
	}
	return list
}

// track files a table under its phase.
func (s *session) track(t *table) {
	if t.Phase == target.Detached {
		s.detached[t.Target] = t
		return
	}
	s.tables[t.Source] = t
	if !t.Settled() && !slices.Contains(s.unsettled, t) {
		s.unsettled = append(s.unsettled, t)
	}
}

func (s *session) untrack(t *table) {
	if s.tables[t.Source] == t {
		delete(s.tables, t.Source)
	}
	if s.detached[t.Target] == t {
		delete(s.detached, t.Target)
	}
	s.unsettled = slices.DeleteFunc(s.unsettled, func(other *table) bool { return other == t })
}

// fresh returns the record of a table that has none.
func (s *session) fresh(name schema.Name) *table {
	return &table{Table: target.Table{Source: name, Target: s.rules.Destination(name), Phase: target.Pending}}
}

// free fails if a new name would share its target table with another.
func (s *session) free(name schema.Name) error {
	names := []schema.Name{name}
	for _, t := range s.tables {
		if t.Target == s.rules.Destination(name) {
			names = append(names, t.Source)
		}
	}
	return s.rules.Conflicts(names, s.sameServer)
}

// admit has a chosen table copied. If it was detached, the old rows stay readable meanwhile.
func (s *session) admit(ctx context.Context, e *edit, name schema.Name) error {
	if err := s.free(name); err != nil {
		return err
	}
	t := s.fresh(name)
	if old := s.detached[t.Target]; old != nil && old.Plan.Dropped {
		if _, err := s.vacate(ctx, e, t.Target); err != nil {
			return err
		}
	} else if old != nil {
		existing, err := s.existing(ctx, t.Target)
		if err != nil {
			return err
		}
		s.forget(e, old)
		t.Plan = old.Plan
		t.Plan.Owned = existing != nil && (old.Plan.Previous == nil || s.leftByUs(old.Plan, existing))
		t.Plan.Recopies++
	}
	delete(s.passed, name)
	s.Log.Info("adding a table", t.field())
	s.save(e, t)
	return nil
}

// join admits the newcomers when their time has come.
func (s *session) join(ctx context.Context) error {
	if s.joined || !s.position.Covers(s.head) {
		return nil
	}
	e := &edit{}
	for _, name := range s.newcomers {
		if s.tables[name] == nil {
			if err := s.admit(ctx, e, name); err != nil {
				return err
			}
			s.tables[name].mark = &s.head
		}
	}
	for database, collation := range s.listed.Collations {
		if s.collations[database] == "" {
			s.collations[database], e.Done.Collations = collation, s.collations
		}
	}
	s.joined, s.newcomers = true, nil
	if s.publish(); e.empty() && !s.applied {
		return nil
	}
	return s.carryOut(ctx, e)
}

// restart forgets a table's copy, and that of the tables which share its read view.
func (s *session) restart(e *edit, t *table, ask bool) {
	tables := []*table{t}
	if s.view.has(t) {
		tables = s.view.tables
		s.closeView()
	}
	for _, t := range tables {
		t.Restart(ask)
		t.mark, t.missing = nil, false
		s.save(e, t)
	}
}

// recopy has a table copied again. Its rows stay readable meanwhile.
func (s *session) recopy(e *edit, t *table, why string) {
	if t.Definition != nil {
		s.Log.Warn("a table must be copied again", t.field(), zap.String("why", why))
	}
	s.restart(e, t, s.Config.Ask)
}

// recopyNow is recopy outside a statement.
func (s *session) recopyNow(ctx context.Context, t *table, why string) error {
	e := &edit{}
	s.recopy(e, t, why)
	return s.carryOut(ctx, e)
}

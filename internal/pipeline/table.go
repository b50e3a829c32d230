package pipeline

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// table is a record, with what the session knows beyond it.
type table struct {
	target.Table
	// writer is nil until the table is first written.
	writer *apply.Target
	// mark is what replay must reach before the table's next step: planning its
	// copy, or going live. It is nil until it is noted.
	mark *position.Position
	// chunkRows is the last estimate of how many rows make a chunk.
	chunkRows int
	// missing is set when the source did not have the table at the last try.
	missing bool
}

func (t *table) field() zap.Field { return zap.Stringer("table", t.Source) }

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

// admit starts tracking a chosen table. One that comes back is copied again.
func (s *session) admit(name schema.Name) *table {
	t := &table{Table: target.Table{Source: name, Target: s.rules.Destination(name), Phase: target.Pending}}
	if old := s.detached[t.Target]; old != nil {
		s.untrack(old)
		t.Plan = old.Plan
		t.Plan.Recopies++
	}
	s.track(t)
	return t
}

// join admits the newcomers when their time has come.
func (s *session) join(ctx context.Context) error {
	if s.joined || !s.position.Covers(s.head) {
		return nil
	}
	var tables []*table
	for _, name := range s.newcomers {
		if s.tables[name] == nil {
			t := s.admit(name)
			t.mark = &s.head
			tables = append(tables, t)
			s.Log.Info("adding a table", t.field())
		}
	}
	s.joined, s.newcomers = true, nil
	s.publish()
	if len(tables) == 0 && !s.applied {
		return nil
	}
	return s.commit(ctx, target.Update{Tables: records(tables)})
}

// detach leaves tables on the target as they are.
func (s *session) detach(ctx context.Context, tables []*table) error {
	if len(tables) == 0 {
		return nil
	}
	var u target.Update
	for _, t := range tables {
		if err := s.dropShadow(ctx, t); err != nil {
			return err
		}
		s.untrack(t)
		s.Log.Info("detaching a table that is no longer chosen", t.field())
		if !t.Plan.Owned {
			u.Forget = append(u.Forget, t.Target)
			continue
		}
		t.restart()
		t.Phase = target.Detached
		s.track(t)
		u.Tables = append(u.Tables, &t.Table)
	}
	return s.commit(ctx, u)
}

func (s *session) dropShadow(ctx context.Context, t *table) error {
	if !t.Plan.Shadow {
		return nil
	}
	// Its progress must be forgotten before its rows are.
	t.restart()
	if err := s.commit(ctx, target.Update{Tables: []*target.Table{&t.Table}}); err != nil {
		return err
	}
	return s.leader.Define(ctx, func(d *target.Definer) error {
		return d.Run(ctx, "DROP TABLE IF EXISTS "+s.store.Shadow(t.Target).SQL())
	})
}

// restart forgets the table's copy, so that it is planned anew.
func (t *table) restart() {
	t.Phase, t.Definition, t.Progress, t.Plan.Unbuilt = target.Pending, nil, target.Progress{}, nil
	t.writer, t.mark = nil, nil
}

// recopy has tables copied again. Their rows stay readable meanwhile.
func (s *session) recopy(ctx context.Context, why string, tables ...*table) error {
	if err := s.builder.wait(ctx); err != nil {
		return err
	}
	for _, t := range tables {
		s.Log.Warn("copying a table again", t.field(), zap.String("why", why))
		if t.Phase == target.Live {
			t.Plan.Recopies++
		}
		t.restart()
		s.track(t)
	}
	s.publish()
	return s.commit(ctx, target.Update{Tables: records(tables)})
}

// destination is the table that rows are written to.
func (s *session) destination(t *table) schema.Name {
	if t.Plan.Shadow {
		return s.store.Shadow(t.Target)
	}
	return t.Target
}

// writerFor checks the target table before the session's first write to it.
func (s *session) writerFor(ctx context.Context, conn *server.Conn, t *table) (*apply.Target, error) {
	if t.writer != nil {
		return t.writer, nil
	}
	name := s.destination(t)
	theirs, err := target.Definition(ctx, conn, name)
	if err != nil {
		return nil, err
	}
	if theirs == nil {
		return nil, fault.New(fault.TargetMismatch, fmt.Sprintf("%s is gone from the target", name), "copy the table again")
	}
	if err := s.rules.Fits(t.Definition, theirs); err != nil {
		return nil, err
	}
	if err := check.NoTriggers(ctx, conn, name); err != nil {
		return nil, err
	}
	t.writer = apply.NewTarget(t.Definition, theirs)
	return t.writer, nil
}

package pipeline

import (
	"context"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// prepared is an XA transaction whose rows wait on the target for its outcome.
type prepared struct {
	// at is nil if it was prepared before this session.
	at     *position.Position
	tables map[schema.Name]bool
	// open is set until its last batch.
	open bool
}

func (s *session) noteXA(xid string) *prepared {
	if s.prepared[xid] == nil {
		s.prepared[xid] = &prepared{tables: map[schema.Name]bool{}}
	}
	return s.prepared[xid]
}

// loadPrepared finds the transactions that an earlier session kept.
func (s *session) loadPrepared(ctx context.Context) error {
	xids, err := s.leader.Prepared(ctx)
	for _, xid := range xids {
		if err == nil && !strings.HasPrefix(xid, viewLabel) {
			p := s.noteXA(xid)
			err = s.eachKept(ctx, xid, func(name schema.Name) *schema.Table { p.tables[name] = true; return nil }, nil)
		}
	}
	return err
}

func (s *session) eachKept(ctx context.Context, xid string, definition func(schema.Name) *schema.Table, f *feed) error {
	for n := 0; ; n++ {
		b, err := s.leader.Kept(ctx, xid, n, definition, s.shaping.commit)
		if b != nil && f != nil {
			if err = s.guardKept(b); err == nil {
				err = s.write(ctx, f, b)
			}
		}
		if b == nil || err != nil {
			return err
		}
	}
}

// keep stores a batch of an XA transaction. One without chosen rows is stored
// too, so that its commit is known to be harmless.
func (s *session) keep(ctx context.Context, f *feed, b *change.Batch) error {
	if s.applied = true; len(b.Changes) > 0 {
		s.shaping.commit = b.Changes[0].Commit // for one that commits in one phase
	}
	if err := s.blank(b); err != nil {
		return err
	}
	if err := s.leader.Keep(ctx, f.label+b.XA, f.part, b); err != nil {
		return err
	}
	if f == &s.main {
		p, end := s.noteXA(b.XA), b.End
		p.at, p.open = &end, b.Open
		for _, c := range b.Changes {
			p.tables[c.Table.Name] = true
		}
	}
	if f.part++; b.Open {
		return nil
	}
	if f.part = 0; b.Prepared {
		return nil
	}
	if f == &s.main {
		delete(s.prepared, b.XA)
	}
	return s.conclude(ctx, f, b.XA, true) // it committed in one phase
}

func (s *session) release(ctx context.Context, f *feed, xid string) error {
	return s.eachKept(ctx, f.label+xid, s.definitionOf, f)
}

func (s *session) conclude(ctx context.Context, f *feed, xid string, commit bool) error {
	if s.applied = true; commit {
		if err := s.release(ctx, f, xid); err != nil {
			return err
		}
	}
	return s.leader.Discard(ctx, f.label+xid)
}

// outcome follows an XA COMMIT or XA ROLLBACK that ends at this position.
func (s *session) outcome(ctx context.Context, e *edit, xid string, commit bool, end position.Position) error {
	p := s.prepared[xid]
	delete(s.prepared, xid)
	if commit && s.source.XACommitsLate() {
		s.replayedXA.add(xid)
	}
	for t := range s.each {
		at := slices.Index(t.Plan.Missed, xid)
		if at >= 0 {
			t.Plan.Missed = slices.Delete(t.Plan.Missed, at, at+1)
			s.save(e, t)
		}
		if commit && (p == nil || at >= 0) && (t.live() || t.Phase == target.Copying || s.view.has(t)) {
			s.recopy(e, t, "an XA transaction that was prepared before its copy has committed")
		}
	}
	if p == nil {
		return nil
	}
	// The source's table did not show the rows yet when they were kept, and they do not tell which values the event lacked.
	for name := range p.tables {
		if definition := s.definitionOf(name); commit && s.source.Info.MariaDB && definition != nil && len(binlog.TimeZoneDependentColumns(definition)) > 0 {
			s.doubtGeneratedValues(name)
		}
	}
	// A read view lacks a transaction that straddles it, and its reader starts after the rows.
	if v := s.view; v == nil || !commit || v.moment.Passed(end) || p.at != nil && !v.moment.Passed(*p.at) {
		return s.conclude(ctx, &s.main, xid, commit)
	}
	s.applied = true
	if err := s.release(ctx, &s.main, xid); err != nil {
		return err
	}
	return s.leader.Relabel(ctx, xid, viewLabel+xid)
}

// unsettle notes that the kept rows of a table do not fit what it becomes.
func (s *session) unsettle(t *table) {
	for xid, p := range s.prepared {
		if p.tables[t.Source] && !slices.Contains(t.Plan.Missed, xid) {
			t.Plan.Missed = append(t.Plan.Missed, xid)
		}
	}
}

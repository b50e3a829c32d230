package startup

import (
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
)

// A load is a run whose source has no binlog and always ends at the zero position. Every mark is
// then reached at once, so a table is live when its copy ends. Each load copies the tables again.

// BeginLoad has every table of a resumed pipeline copied again. After a run that has failed, full_append goes on with that run's copy.
func BeginLoad(ctx context.Context, s *session.Session) error {
	if err := s.Lister.CheckMatched(ctx); err != nil { // A table that is gone would otherwise be left out in silence.
		return err
	}
	c := s.Tables.NewChange()
	for _, t := range s.Tables.List() {
		switch mode := t.Plan.Mapping.Mode; {
		case mode == transform.FullAppend && (t.Plan.Load.Appended || t.BeingCopied()):
			continue
		case mode.Incremental() || !s.Load.Backfill():
			c.Restart(t)
		}
		t.Do(tablestate.LoadBegan)
		c.Save(t)
	}
	return s.Leader.Executor.Commit(ctx, c)
}

// EndLoad lets the next load append again.
func EndLoad(ctx context.Context, s *session.Session) error {
	c := s.Tables.NewChange()
	for t := range s.Tables.Each {
		if t.Plan.Load.Appended {
			t.Do(tablestate.LoadEnded)
			c.Save(t)
		}
	}
	return s.Leader.Executor.CommitIfAny(ctx, c)
}

// HoldLoad is for `verify` when it leads a pipeline of `load`. It must not copy anything, so it admits no new table, and fails
// if a copy is unfinished.
func HoldLoad(s *session.Session) error {
	s.Tables.New.Names = nil
	if !s.Tables.Idle() {
		return fault.New(fault.NotCompared, "the last load or refresh has not ended", "run `replicatord load` first")
	}
	return nil
}

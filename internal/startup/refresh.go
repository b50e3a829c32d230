package startup

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
)

// Serve carries out what other commands have requested. It reports whether it has
// restarted tables, after which the main reader must be opened again. On a relay alone the requests wait, and the tables go on.
func Serve(ctx context.Context, s *session.Session, requests []target.Request) (restarted bool, err error) {
	requests = s.Leader.Auditor.TakeRequests(requests)
	if len(requests) == 0 || s.Tables.OnRelayAlone() {
		return false, nil
	}
	c := s.Tables.NewChange()
	for _, r := range requests {
		if r.RefreshAll {
			if err := takeNewPosition(ctx, s, c); err != nil {
				return false, err
			}
		}
		for _, t := range s.Tables.List() {
			if r.RefreshAll || slices.Contains(r.Refresh, t.Source) {
				refresh(ctx, s, c, t, tablestate.RefreshRequested{NewPosition: r.RefreshAll, InPlace: r.InPlace})
			}
		}
		c.Update.Served = append(c.Update.Served, r.ID)
	}
	return true, s.Leader.Executor.Commit(ctx, c)
}

func refresh(ctx context.Context, s *session.Session, c *tableset.SchemaChange, t *tableset.Table, event tablestate.RefreshRequested) {
	c.RestartInPlace(t)
	t.Do(event)
	if t.CapturesDuringCopy() {
		// A history that is gone or altered cannot take changes until its new copy has fixed it.
		if _, err := s.Leader.Transaction.Binder.InspectTarget(ctx, t); fault.Is(err, fault.TargetMismatch) {
			t.Do(tablestate.GapMarked)
		}
	}
	s.Log.Info("refreshing a table", t.LogField())
}

// takeNewPosition moves the checkpoint to the end of the binlog. All tables must restart in the same commit.
func takeNewPosition(ctx context.Context, s *session.Session, c *tableset.SchemaChange) error {
	s.Tables.Ledger.OpenGap(new(s.Checkpoint.Position))
	chosen, err := anchor(ctx, s)
	if err != nil {
		return err
	}
	if err := s.Withholding.CloseGap(ctx, c, s.Checkpoint.Position, chosen); err != nil {
		return err
	}
	s.Tables.New.Names, s.Tables.New.Admitted = chosen, false
	s.Checkpoint.Stuck, s.Checkpoint.Lag = false, 0
	s.Leader.Reader.OffsetChecked, s.Leader.Auditor.Restarts = false, nil
	c.SaveCollations()
	s.Log.Info("starting from a new position", zap.Stringer("position", s.Checkpoint.Position))
	return s.Leader.XA.DiscardAll(ctx)
}

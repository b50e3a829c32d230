package admin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/fence"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/target"
)

// AddCutoverGrants adds to the report of Check the grants that a cutover with a way back would lack. It adds none if the servers cannot
// be asked, of which the report tells.
func (p *Pipeline) AddCutoverGrants(ctx context.Context, r *check.Report) {
	r.CutoverGrants = []fault.Fix{}
	if r.Source == "" || r.Target == "" {
		return
	}
	var reported []fault.Fix
	for _, f := range slices.Concat(r.Errors, r.Advice) {
		if f.Fix != nil {
			reported = append(reported, *f.Fix)
		}
	}
	for _, f := range p.missingCutoverGrants(ctx) {
		if f.Code == fault.GrantMissing && f.Fix != nil && !slices.Contains(reported, *f.Fix) {
			r.CutoverGrants, reported = append(r.CutoverGrants, *f.Fix), append(reported, *f.Fix)
		}
	}
}

func (p *Pipeline) missingCutoverGrants(ctx context.Context) []*fault.Error {
	s := p.newSession()
	defer s.Close()
	s.Servers = p.servers() // It reads no relay.
	store, err := p.openTarget(ctx, s)
	if err != nil {
		return nil
	}
	state, _ := store.Load(ctx, true)
	chosen, err := listSource(ctx, s, state)
	if err != nil || s.Tables.SnapshotOnly || s.Tables.SameServer {
		return nil
	}
	usual := cutoverstate.Switch{Fence: cutoverstate.ReadOnly, WayBack: true}
	if p.Config.Cutover.Fence != "" {
		usual.Fence = cutoverstate.ByCommand
		usual.New.WasReadOnly, _ = fence.Server{Conn: store.Raw.Conn}.ReadOnly(ctx) // The report tells of a server that does not answer.
	}
	for _, name := range chosen {
		for _, t := range s.Tables.Unrecorded(name) {
			s.Tables.Track(t)
		}
	}
	missing := fault.All(cutoverGrants(ctx, s, backend.RawSource(s.Source).Conn, store.Raw.Conn, usual))
	reverse, err := p.opposite(s.Profile.Endpoint, nil)
	if err != nil {
		return missing
	}
	found, _ := p.planObjectHandover(ctx, s, cmp.Or(state, &target.State{}), &reverse)
	return append(missing, found.Blockers...)
}

// cutoverGrants fails for each grant that a switch lacks. With a way back, those include what going back needs.
func cutoverGrants(ctx context.Context, s *session.Session, old, next *server.Conn, planned cutoverstate.Switch) error {
	onSource, onTarget := []check.Task{check.ListTransactions}, []check.Task(nil)
	if planned.Fence == cutoverstate.ReadOnly || planned.Old.WasReadOnly {
		onSource = append(onSource, check.SetReadOnly)
	}
	if planned.Fence == cutoverstate.ReadOnly || planned.New.WasReadOnly {
		onTarget = append(onTarget, check.SetReadOnly)
	}
	sourceDatabases, targetDatabases := []string{s.Config.StateDatabase}, []string{s.Config.StateDatabase}
	if planned.WayBack {
		onTarget = append(onTarget, check.ListTransactions, check.ReadBinlog)
	}
	for t := range s.Tables.Each {
		if planned.WayBack && !slices.Contains(sourceDatabases, t.Source.Database) {
			sourceDatabases = append(sourceDatabases, t.Source.Database)
		}
		if !slices.Contains(targetDatabases, t.Target.Database) {
			targetDatabases = append(targetDatabases, t.Target.Database)
		}
	}
	return errors.Join(check.CutoverGrants(ctx, old, "source", onSource, sourceDatabases), check.CutoverGrants(ctx, next, "target", onTarget, targetDatabases))
}

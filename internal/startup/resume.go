package startup

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Resume takes up the stored state as the leader, and brings it in line with the configuration.
func Resume(ctx context.Context, s *session.Session) error {
	l := s.Leader
	state, err := loadAfterIntent(ctx, s)
	if err != nil {
		return err
	}
	s.Restore(state)
	if session.Origin(state) != nil {
		err = checkSourceContinues(ctx, s)
	} else if s.Tables.OnRelayAlone() {
		err = source.Needed("taking a new position")
	}
	if err != nil {
		return err
	}
	if s.Tables.OnRelayAlone() {
		doWithoutListing(s)
	} else if err := listNewTables(ctx, s); err != nil {
		return err
	}
	c := s.Tables.NewChange()
	if err := s.Withholding.Adopt(ctx, c, state, l.Eraser); err != nil {
		return err
	}
	s.Recovery.CarryOut(s.Tables, c)
	for _, t := range s.Tables.List() {
		if err := reconcile(ctx, s, c, t); err != nil {
			return err
		}
	}
	s.Tables.New.Names = slices.DeleteFunc(s.Tables.New.Names, s.Tables.Recorded)
	if !s.Tables.OnRelayAlone() {
		rememberListing(s, s.Tables.New.Names)
	}
	s.Log.Info("resuming", zap.Stringer("position", s.Checkpoint.Position))
	c.Regroup()
	if err := l.Executor.CommitIfAny(ctx, c); err != nil {
		return err
	}
	if err := l.XA.Load(ctx); err != nil {
		return err
	}
	if _, err := Serve(ctx, s, state.Requests); err != nil {
		return err
	}
	return l.Resolver.CheckNoneConfirmed(state.Verifying)
}

// loadAfterIntent reads the state, after finishing any DDL that an earlier leader had begun.
func loadAfterIntent(ctx context.Context, s *session.Session) (*target.State, error) {
	for {
		state, err := s.Store.Load(ctx, true)
		switch {
		case err != nil:
			return nil, err
		case state == nil: // It was reset just now.
			return nil, replay.ErrReload
		case state.Intent == nil:
			return state, nil
		}
		s.Log.Info("finishing a schema change that was interrupted")
		if err := s.Leader.Executor.FinishInterrupted(ctx, state); err != nil {
			return nil, err
		}
	}
}

// checkSourceContinues fails unless replay can go on from the checkpoint. It also finds the source's restarts since then.
func checkSourceContinues(ctx context.Context, s *session.Session) (err error) {
	if err := rebase(ctx, s); err != nil {
		return err
	}
	if s.Leader.Reader.OffsetChecked, err = s.Source.CheckHistory(ctx, s.Checkpoint.Position); err != nil {
		return err
	}
	if err := s.CheckNoUnloggedGTIDs(ctx); err != nil {
		return err
	}
	if err := s.Until.CheckReachable(ctx); err != nil {
		return err
	}
	s.Leader.Auditor.Restarts, err = s.Source.Restarts(ctx, s.Checkpoint.Position)
	return err
}

// rebase fits the checkpoint to a source that the pipeline has moved to. If the two servers differ in transactions
// that replay has never read, the next commit stores the new position with a doubt for every table.
func rebase(ctx context.Context, s *session.Session) error {
	unknown, err := s.Leader.Reader.Rebase(ctx)
	if unknown == "" || err != nil {
		return err
	}
	why := fmt.Sprintf("the new source and the last one differ in %.200s, which replay has not read", unknown)
	for _, t := range s.Tables.List() {
		if err := checkWithheldInPlace(ctx, s, t, why); err != nil {
			return err
		}
		s.Tables.Doubts.Raise(t, tableset.RowsInDoubt(doubt.SourceChanged, why))
	}
	return nil
}

// checkWithheldInPlace fails if the new source may have a withheld column in another's place. Replay goes on during the comparison,
// and decodes rows by the places of their columns.
func checkWithheldInPlace(ctx context.Context, s *session.Session, t *tableset.Table, why string) error {
	if t.RowDefinition() == nil || !s.Tables.WithholdsOf(t.Source) {
		return nil
	}
	shown, err := s.Source.Definition(ctx, t.Source)
	if fault.IsTransient(err) || err == nil && translate.SameColumns(t.RowDefinition(), shown) {
		return err
	}
	return fault.New(fault.SourceChanged, fmt.Sprintf("%s, and %s has withheld data and another definition there", why, t.Source),
		"use another source, or run `replicatord refresh --all --in-place`")
}

// rememberListing has the next commit store what a session on a relay alone must know of the source's last listing.
func rememberListing(s *session.Session, unadmitted []schema.Name) {
	listed := s.Lister.Listed
	sequences := slices.DeleteFunc(slices.Clone(listed.Sequences), func(name schema.Name) bool { return !s.Tables.Rules.Chooses(name) })
	s.Tables.Listing.Renew(s.Withholding.Selection(), unadmitted, sequences, listed.Encrypting)
}

// doWithoutListing is for a session on a relay alone, which goes by the stored listing and makes no audit.
func doWithoutListing(s *session.Session) {
	s.Tables.New.Mark.Server, s.Tables.New.Names = s.Profile.Info.Identity, slices.Clone(s.Tables.Listing.Unadmitted)
	for _, name := range s.Tables.Listing.NotTables {
		s.Tables.NotTables[name] = true
	}
	if !s.Filtered {
		return
	}
	for _, t := range s.Tables.List() {
		s.Tables.Doubts.Raise(t, tableset.UnauditedFilter())
	}
}

func listNewTables(ctx context.Context, s *session.Session) (err error) {
	if s.Tables.New.Names, err = s.Lister.Followable(ctx); err != nil {
		return err
	}
	if s.Tables.New.Mark, err = s.Source.Head(ctx); err != nil {
		return err
	}
	// A pattern that matches nothing fails a first start. Later it is only a warning, since its tables may yet be created.
	for _, p := range s.Lister.Unmatched() {
		s.Log.Warn("no table on the source matches a pattern, so its settings hold for none", zap.Stringer("pattern", p))
	}
	return nil
}

// reconcile changes a record that does not suit this session's configuration or source.
func reconcile(ctx context.Context, s *session.Session, c *tableset.SchemaChange, t *tableset.Table) error {
	switch snapshotOnly := s.Tables.SnapshotOnly; {
	case !t.Configured():
		return s.Leader.Roster.Detach(ctx, c, t, "it is no longer chosen, or not in this shape")
	case t.Plan.Method == tablestate.ByReadView && (t.HasRows() || snapshotOnly): // A read view and a load's window end with their session.
		c.Restart(t)
	case t.Definition != nil && !t.Live() && s.Checkpoint.Position.Server != s.Tables.New.Mark.Server:
		c.Restart(t) // Its chunks may hold commits that this server never got.
	case t.State() == tablestate.AwaitingRefresh && !s.Config.Ask:
		t.Do(tablestate.Released)
		c.Save(t)
	case t.Definition != nil && !snapshotOnly && source.VersionedByTransaction(t.Definition): // Planning the copy refuses it.
		c.Recopy(t, "it is versioned by transaction id")
	case t.ReadsTimesOtherwise():
		c.Recopy(t, "the source has another time zone, in which its filter admits other rows")
		t.Do(tablestate.GapMarked)
	case t.Plan.Dirty && t.Plan.Doubt == nil: // Whatever has kept it from being repaired may be over.
		t.Do(tablestate.ChangeSkipped)
		c.Save(t)
	case t.Stalled() && t.Plan.StaleSince.IsZero(): // State format 1 has no such field.
		s.Tables.SaveSoon(t)
	}
	return nil
}

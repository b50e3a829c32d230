package startup

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/startpoint"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Lead makes the session the leader, and so gives it the parts that write.
type Lead func(ctx context.Context) error

// Begin is a pipeline's first start. It writes nothing until every check has passed.
// Its result is replay.ErrReload where the state that it has stored must be resumed.
func Begin(ctx context.Context, s *session.Session, lead Lead) error {
	chosen, err := anchor(ctx, s)
	if err != nil {
		return err
	}
	leftovers, err := checkFirstStart(ctx, s)
	if err != nil {
		return err
	}
	// After a reset, the records only lack a position. A `start` setting that is still configured is ignored, because going by it
	// would apply rows twice or lose them.
	if len(leftovers) > 0 {
		return beginAfterReset(ctx, s, lead, leftovers)
	}
	tables, copyable, err := inspectFirst(ctx, s, chosen)
	if err != nil {
		return err
	}
	if s.Config.Start != nil {
		return beginWithoutCopy(ctx, s, lead, copyable)
	}
	plans, err := s.Planner.Plan(ctx, copyable, nil)
	if err != nil {
		return err
	}
	if err := lead(ctx); err != nil {
		return err
	}
	for _, t := range copyable {
		s.LogAdvice(s.Source.Caveats(ctx, s.Tables.Translator(), t.Copy.Seen))
	}
	s.Hook.At("state-created")
	if err := s.Leader.Preparer.Reserve(ctx, plans, tables); err != nil {
		return err
	}
	s.Tables.Stored = true
	s.Log.Info("starting", zap.Stringer("position", s.Checkpoint.Position), zap.Int("tables", len(tables)))
	return s.Leader.Preparer.Create(ctx, plans, slices.Collect(maps.Keys(s.Tables.Collations))...)
}

// anchor takes the end of the binlog as the checkpoint, and returns the chosen tables.
func anchor(ctx context.Context, s *session.Session) (chosen []schema.Name, err error) {
	// The position comes first, so that DDL on a table after it is seen in the binlog.
	head, err := s.Source.Head(ctx)
	if err != nil {
		return nil, err
	}
	if chosen, err = s.Lister.Followable(ctx); err != nil {
		return nil, err
	}
	s.Tables.New.Mark, s.Tables.Collations = head, maps.Clone(s.Lister.Listed.Collations)
	s.Tables.Listing = tableset.Listing{}
	rememberListing(s, chosen)
	s.Checkpoint.Time = s.Source.Now()
	s.Checkpoint.Position, err = s.Source.Probe(ctx, head)
	return chosen, err
}

// checkFirstStart returns the records that are left from before a reset.
func checkFirstStart(ctx context.Context, s *session.Session) (leftovers []*tablestate.Table, err error) {
	if s.Tables.Ledger == nil { // Records are left from before a reset, and Resume will adopt the configuration for them.
		ledger, _, err := s.Withholding.Stored(ctx, nil)
		if err != nil {
			return nil, err
		}
		ledger.OpenGap(nil)
		if ledger.JustUpgraded() { // It must not be stored before Resume has checked it.
			ledger.TakeChanged()
		}
		s.Tables.Ledger = ledger
	}
	if err := cmp.Or(s.Lister.CheckMatched(ctx), s.Store.CheckStateFits(ctx)); err != nil {
		return nil, err
	}
	leftovers, err = s.Store.Leftovers(ctx)
	if err == nil && (s.Config.Start == nil || len(leftovers) > 0) {
		err = s.Until.CheckReachable(ctx)
	}
	return leftovers, err
}

// inspectFirst gives the chosen tables their records, and returns them all and those that can be copied.
func inspectFirst(ctx context.Context, s *session.Session, chosen []schema.Name) (tables, copyable []*tableset.Table, err error) {
	// The first commit stores every record, so this change is never committed.
	c := s.Tables.NewChange()
	if err := s.Withholding.CloseGap(ctx, c, s.Checkpoint.Position, chosen); err != nil {
		return nil, nil, err
	}
	s.Tables.New.Admitted = true
	s.Tables.Listing.NoteAdmitted()
	for _, name := range chosen {
		tables = append(tables, s.Tables.Unrecorded(name)...)
	}
	for _, t := range tables {
		t.Do(tablestate.FirstCopyAsked)
		s.Tables.Track(t)
	}
	found, _, err := s.Lister.Inspect(ctx, tables)
	if err = cmp.Or(err, s.Lister.CheckRenames(found)); err != nil {
		return nil, nil, err
	}
	s.Tables.Link()
	found = slices.DeleteFunc(found, func(t *tableset.Table) bool { return withhold.HoldBack(s.Tables, c, t) })
	if !c.Empty() {
		c.Regroup()
	}
	return tables, s.Tables.Groups.Whole(found), nil
}

// beginWithoutCopy makes the tables live from the configured point on, with whatever rows they have.
func beginWithoutCopy(ctx context.Context, s *session.Session, lead Lead, tables []*tableset.Table) error {
	changes, err := s.Locator().Locate(ctx, *s.Config.Start)
	if err = cmp.Or(err, s.Until.CheckReachable(ctx)); err != nil {
		return err
	}
	rewinder := startpoint.Rewinder{Target: s.Store, Tables: s.Tables, TakesOver: s.Config.OnExisting != config.Fail}
	if tables, err = rewinder.Rewind(ctx, changes, tables); err != nil {
		return err
	}
	for _, t := range tables {
		t.Copy.Skipped = true
	}
	plans, err := s.Planner.Plan(ctx, tables, nil)
	if err != nil {
		return err
	}
	if err := lead(ctx); err != nil {
		return err
	}
	s.Log.Info("starting without a copy", zap.Stringer("position", s.Checkpoint.Position), zap.Int("tables", len(tables)))
	// Nothing is reserved first. After a crash, the tables that were created are adopted like any others.
	return cmp.Or(s.Leader.Preparer.Create(ctx, plans), replay.ErrReload)
}

// beginAfterReset gives a position to the records of a pipeline that has lost its own. A reset leaves them all waiting for
// a new copy. So a live record means that someone has deleted the position, and that its table has missed the changes since.
func beginAfterReset(ctx context.Context, s *session.Session, lead Lead, leftovers []*tablestate.Table) (err error) {
	if err := lead(ctx); err != nil {
		return err
	}
	var changed []*tablestate.Table
	for _, t := range leftovers {
		var events []tablestate.Event
		switch {
		case t.Live():
			events = append(events, tablestate.PutInDoubt{Cause: tableset.RowsInDoubt(doubt.StateLost, "the pipeline's position was deleted from the state database")})
			if s.Config.Delay > 0 { // Replay from the new position would take the target forward.
				events = append(events, tablestate.DifferenceConfirmed{Difference: "a delayed target cannot be compared"})
			}
		case t.BeingCopied():
			events = append(events, tablestate.Restarted{}, tablestate.GapMarked)
		default:
			continue
		}
		for _, event := range events {
			if *t, err = t.Apply(event); err != nil {
				return err
			}
		}
		changed = append(changed, t)
	}
	return cmp.Or(s.Leader.Transaction.Commit(ctx, target.Update{Collations: s.Tables.Collations, Tables: changed}), replay.ErrReload)
}

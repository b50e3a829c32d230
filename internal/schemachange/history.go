package schemachange

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// After a statement that leaves a table's definition unknown, its history misses changes until its next copy. That copy would be a
// whole outage away for a pipeline that replays from a relay. So replay waits for the source at such a statement, and the history
// then takes the changes from there on by the source's present definition, if no later statement has changed that.

// Backlog is the binlog that replay has yet to reach.
type Backlog struct {
	Binlog *stream.Binlog
	// Head is the end of the source's binlog.
	Head func(ctx context.Context) (position.Position, error)
}

var errRedefined = errors.New("a later statement redefines the table")

// checkNotRedefined fails with errRedefined if a statement other than d has changed a table since a position.
func (b *Backlog) checkNotRedefined(ctx context.Context, from position.Position, d translate.DDL, name schema.Name) error {
	head, err := b.Head(ctx)
	if err != nil {
		return err
	}
	return b.Binlog.Scan(ctx, b.Binlog.Statements(from, head), func(_ *change.Batch, later *translate.DDL) error {
		if later != nil && later.Logged.At != d.Logged.At && later.Kind != ddl.Truncate && later.Changes(name) {
			return errRedefined
		}
		return nil
	})
}

func missesChanges(t *tableset.Table) bool {
	return t.KeepsPast() && !t.CapturesDuringCopy() && t.State() != tablestate.Quarantined
}

// withGaps returns the source tables that have a history which misses changes just now.
func (f *Follower) withGaps() (names []schema.Name) {
	for _, t := range f.Tables.Unsettled() {
		if missesChanges(t) {
			names = append(names, t.Source)
		}
	}
	return names
}

// closeGaps is for the histories that a statement would leave without their changes. Earlier lists those that had a gap before it.
func (f *Follower) closeGaps(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, earlier []schema.Name) error {
	for _, t := range slices.Clone(c.Saved) {
		if !f.Tables.Tracks(t) || !missesChanges(t) || slices.Contains(earlier, t.Source) {
			continue
		}
		// Only the planning of a copy can tell which columns of an unknown definition hold withheld data.
		withholds := f.Tables.WithholdsOf(t.Source) || f.Tables.Ledger.MayHoldWithheldData(*f.Tables.Rules, t.Source, nil)
		switch alone := f.Tables.OnRelayAlone(); {
		case alone && (!withholds || d.Kind == ddl.AlterTable): // The source may also know what it takes to replay an ALTER TABLE.
			return fault.About(t.Source, source.Needed(fmt.Sprintf("keeping all changes in the history of %s", t.Source)))
		case alone || withholds || t.State() != tablestate.Pending:
		default:
			if err := f.capture(ctx, c, d, t); fault.IsTransient(err) {
				return err
			} else if err != nil {
				f.Log.Warn("a history misses changes until its next copy", t.LogField(), zap.Error(err))
			}
		}
	}
	return nil
}

// capture has a history take its table's changes while it waits for a copy. If that fails, the record is as before.
func (f *Follower) capture(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, t *tableset.Table) error {
	definition, err := f.Source.Definition(ctx, t.Source)
	if err != nil {
		return err
	}
	if err := f.Backlog.checkNotRedefined(ctx, f.Executor.Transaction.Checkpoint.Position, d, t.Source); err != nil {
		return err
	}
	if shared := f.Tables.DefinitionOf(t.Source); shared != nil { // The records of one table have one definition.
		definition = shared
	}
	plan, err := f.planCapture(ctx, t, definition)
	if err != nil {
		return err
	}
	if err := f.needDatabase(ctx, c, t); err != nil {
		return err
	}
	for _, sql := range plan.Extending {
		c.AddOnceUnder(plan.Session, sql, t.Target)
	}
	c.DropHelper(t)
	plan.Record.Recopies = t.Plan.Recopies // The restart counts this one.
	t.Do(tablestate.Created{Definition: definition, Plan: plan.Record})
	c.Restart(t)
	return nil
}

// planCapture plans what makes a history's table fit for a definition.
func (f *Follower) planCapture(ctx context.Context, t *tableset.Table, definition *schema.Table) (*copyplan.Plan, error) {
	t.Copy = tableset.CopyNotes{Seen: definition, Skipped: true}
	defer func() { t.Copy = tableset.CopyNotes{} }()
	if heldBack := withhold.Suspicion(f.Tables, t); heldBack != nil {
		return nil, heldBack
	}
	plans, err := f.Planner.Plan(ctx, []*tableset.Table{t}, nil)
	if err != nil {
		return nil, err
	}
	if plans[0].Existing != nil && !t.Owned() { // on_existing decides that when the copy is planned.
		return nil, errors.New("the target has someone else's table with its name")
	}
	return plans[0], nil
}

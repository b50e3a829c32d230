package schemachange

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Roster takes tables into the pipeline and out of it, and decides what then becomes of their target tables.
type Roster struct {
	Target      Catalog
	Tables      *tableset.Set
	Transaction *replay.Transaction
	// Listed is what the source had when it was last listed.
	Listed *source.Catalog
	// Now is the source's clock.
	Now func() time.Time
	// Quarantines is set if one table's error quarantines that table, and does not block the pipeline.
	Quarantines bool
	// TakesOverTables is set if on_existing lets a copy go into a table that someone else has filled.
	TakesOverTables bool
	Log             *zap.Logger
}

// Admit has a chosen table copied to the destinations that have no record. If one was detached, its old rows stay readable meanwhile.
func (r *Roster) Admit(ctx context.Context, c *tableset.SchemaChange, name schema.Name) error {
	if err := r.Tables.CheckNameIsFree(name); err != nil {
		return err
	}
	for _, t := range r.Tables.Unrecorded(name) {
		switch old := r.Tables.Detached(t.Slot()); {
		case old == nil:
		case old.Plan.Dropped && !old.Irreplaceable():
			if _, err := r.freeName(ctx, c, t.Target); err != nil {
				return err
			}
		default:
			existing, err := r.Target.Definition(ctx, t.Target)
			if err != nil {
				return err
			}
			c.Forget(old)
			r.Tables.Past().Inherit(t, old, existing)
		}
		r.Log.Info("adding a table", t.LogField())
		c.Save(t)
	}
	delete(r.Tables.NotTables, name)
	return nil
}

// admitNew admits the tables that had no record when the session began, and learns of the databases that came with them.
func (r *Roster) admitNew(ctx context.Context, c *tableset.SchemaChange) error {
	newTables := &r.Tables.New
	for _, name := range newTables.Names {
		if r.Tables.Recorded(name) {
			continue
		}
		if err := r.Admit(ctx, c, name); err != nil {
			return err
		}
	}
	for _, t := range c.Saved { // They were listed before this mark, so they need not wait for another.
		t.Do(tablestate.MarkSet{At: newTables.Mark})
	}
	for database, collation := range r.Listed.Collations {
		if r.Tables.Collations[database] == "" {
			r.Tables.Collations[database] = collation
			c.SaveCollations()
		}
	}
	newTables.Admitted, newTables.Names = true, nil
	r.Tables.Listing.NoteAdmitted()
	return nil
}

// isShielded reports whether a table is quarantined and its policy would refuse to lose it. The source's DROP or RENAME then leaves it alone.
func (r *Roster) isShielded(name schema.Name) bool {
	return slices.ContainsFunc(r.Tables.Of(name), func(t *tableset.Table) bool { return t.State() == tablestate.Quarantined }) && r.Tables.Rules.Policy(name).Refuses()
}

// dropSource follows the end of a source table, if its policy allows that.
func (r *Roster) dropSource(ctx context.Context, c *tableset.SchemaChange, name schema.Name) error {
	if r.isShielded(name) {
		return nil
	}
	if r.Tables.Rules.Policy(name).Refuses() && slices.ContainsFunc(r.Tables.Of(name), (*tableset.Table).Guarded) {
		return r.Tables.Rules.PolicyError(name, "it is dropped")
	}
	for _, t := range r.Tables.Of(name) {
		if err := r.Drop(ctx, c, t); err != nil {
			return err
		}
	}
	return nil
}

// Drop follows the end of a source table for one of its records. The target table goes too, unless it holds anything that must be kept.
func (r *Roster) Drop(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table) error {
	keeps := r.Tables.Rules.Policy(t.Source) == filter.Keep || t.HasForeignRows()
	isShard, hasRows := t.Plan.Mapping.Merge, t.Live() || t.Plan.Previous != nil
	if hasRows && (t.KeepsPast() || isShard && !keeps) {
		if err := r.noteEmptied(ctx, c, t, transform.MarkDrop); err != nil {
			return err
		}
	}
	switch {
	case isShard && !t.KeepsPast() && !keeps:
		c.Discard(t)
		return nil
	case keeps || t.Irreplaceable():
		t.Do(tablestate.DroppedOnSource)
		return r.Detach(ctx, c, t, "it was dropped on the source")
	case !t.Owned():
		return r.Detach(ctx, c, t, "it was dropped on the source")
	}
	existing, _, err := r.Transaction.Binder.Definition(ctx, t.Target, t.Binding)
	if err != nil {
		return err
	}
	asLive := tablestate.Plan{Previous: t.Definition, PreviousMapping: t.Plan.Mapping, Inactive: t.Plan.Inactive}
	if t.Live() && existing != nil && !r.Tables.Past().LeftByUs(asLive, existing) {
		r.Log.Warn("leaving a table that someone has altered or replaced", t.LogField())
		t.Do(tablestate.Disowned)
	} else {
		r.Log.Info("dropping a table", t.LogField())
	}
	c.Discard(t)
	return nil
}

// noteEmptied follows a statement after which the source has no rows of a table that is not a plain mirror. A history gets a marker
// row, and any other has those rows deleted or archived. That is written in the open transaction, which commits with the statement's position or its intent.
func (r *Roster) noteEmptied(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table, marker string) error {
	p, err := t.Project(cmp.Or(t.RowDefinition(), t.Plan.Previous))
	if err != nil { // Its filter may have followed a column to a name that this definition lacks.
		if p = r.Tables.Past().Previous(t.Plan); p == nil {
			return err
		}
	}
	commit := cmp.Or(c.Commit, r.Transaction.Checkpoint.Present(r.Now()))
	if !t.IsHistory() {
		return fault.About(t.Source, r.Transaction.Write(ctx, p.AllRows(t.Target, p.Final()).Remove(commit)))
	}
	return fault.About(t.Source, r.Transaction.Write(ctx, transform.RowStatement{SQL: p.MarkerSQL(t.Target, marker, commit)}))
}

// Detach leaves a table's rows on the target as they are. It loses its constraints, so that no cascade
// reaches it and their names are free. A table that was never complete is dropped, unless a DBA has added to it.
func (r *Roster) Detach(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table, why string) error {
	if former := t.Former(); former != nil {
		c.Forget(t)
		c.Save(former)
		return nil
	}
	if err := r.abandonFirstCopy(ctx, c, t); err != nil {
		return err
	}
	if t.Plan.Ownership == tablestate.Disposable || !t.Owned() && t.Plan.Previous == nil {
		c.Discard(t)
		return nil
	}
	existing, err := r.Target.Definition(ctx, t.Target)
	if err != nil {
		return err
	}
	if existing != nil && t.Owned() && (!t.Irreplaceable() || slices.ContainsFunc(existing.ForeignKeys, schema.ForeignKey.Cascades) && !t.Plan.Mapping.Secondary) {
		var followed *schema.Table
		if was := r.Tables.Past().LastWritten(t); was != nil {
			followed = was.Table
		}
		c.AddOnce(r.Tables.Servers.DropSourceConstraintsSQL(existing, followed), t.Target)
	}
	r.Log.Info("detaching a table", t.LogField(), zap.String("why", why))
	if !t.Live() {
		c.Restart(t) // That also ends the copies that share its read view.
	}
	c.DropHelper(t)
	r.Tables.Untrack(t)
	t.Do(tablestate.NoLongerFollowed)
	c.Save(t)
	return nil
}

// abandonFirstCopy ends the copy of a table that was never complete. The table stays disposable unless a DBA has added
// to it. In that case it is emptied, so that no reader takes a part of the rows for all of them.
func (r *Roster) abandonFirstCopy(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table) error {
	if t.Plan.Ownership != tablestate.Disposable {
		return nil
	}
	c.Restart(t)
	existing, err := r.Target.Definition(ctx, t.Target)
	if err == nil && r.Tables.Past().AbandonedWasExtended(t.Plan, existing) {
		t.Do(tablestate.AbandonedKept)
		c.AddReplayed(target.Step{SQL: "TRUNCATE TABLE " + t.Target.SQL(), Session: tableset.ChecksOff})
	}
	return err
}

package copier

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// swapSteps collects the steps of a swap, which run in the order of these fields after those of the change itself.
type swapSteps struct {
	// renames is the one RENAME that puts all shadows in their tables' places.
	renames []tableset.Rename
	// cleanUp drops the old tables, and constrain gives the new ones their constraints.
	cleanUp, constrain *tableset.SchemaChange
}

// swap adds the steps that put shadows in their tables' places.
func (f *Finisher) swap(ctx context.Context, c *tableset.SchemaChange, tables []*tableset.Table) error {
	steps := &swapSteps{cleanUp: f.Tables.NewChange(), constrain: f.Tables.NewChange()}
	for _, t := range tables {
		added, err := f.retire(ctx, c, steps, t)
		if err != nil {
			return err
		}
		steps.renames = append(steps.renames, tableset.Rename{From: t.Helper(), To: t.Target})
		steps.cleanUp.AddOnce(f.Tables.Servers.DropConstraintsSQL(t.Binding.Definition, t.Target), t.Target)
		if err := f.constrain(steps.constrain, t, tables, added); err != nil {
			return err
		}
	}
	c.AddOnce(tableset.RenameSQL(steps.renames...), tables[0].Helper())
	c.Steps = slices.Concat(c.Steps, steps.cleanUp.Steps, steps.constrain.Steps)
	return nil
}

// retire moves the table that a shadow replaces out of the way, if there is one. That table is dropped if the shadow
// can take over all that it holds, and is otherwise set aside. Retire returns the statements that add a DBA's constraints again.
func (f *Finisher) retire(ctx context.Context, c *tableset.SchemaChange, steps *swapSteps, t *tableset.Table) (dbaConstraints []string, err error) {
	name, retired := t.Target, f.Tables.Names.Retired(t.Target)
	existing, err := f.Target.Definition(ctx, name)
	if err != nil {
		return nil, err
	}
	if existing == nil {
		t.Plan.Inactive = nil
		c.AddDrop(retired) // A reset may have cut an earlier swap short.
		return nil, nil
	}
	if err := f.refuseHiddenTriggers(ctx, t); err != nil {
		return nil, err
	}
	columnsCarried, err := f.carryColumns(ctx, t, existing)
	if err != nil {
		return nil, err
	}
	constraints, err := f.carryDBAObjects(ctx, t, existing)
	if err != nil {
		return nil, err
	}
	c.AddOnce(constraints.Drop, name)
	if !columnsCarried || !constraints.Complete || t.HasForeignRows() {
		return constraints.Add, f.setAside(ctx, c, steps, t)
	}
	c.AddDrop(retired)
	steps.renames = append(steps.renames, tableset.Rename{From: name, To: retired})
	steps.cleanUp.AddDrop(retired)
	// Foreign keys of other tables, including a DBA's, have followed the old table to its retired name. Renaming the new table to
	// that name and back makes them refer to the new table, if they still fit.
	collect := target.Step{SQL: tableset.RenameSQL(tableset.Rename{From: name, To: retired}, tableset.Rename{From: retired, To: name}), Session: tableset.ChecksOff}
	steps.constrain.Steps = slices.Insert(steps.constrain.Steps, 0, collect)
	return constraints.Add, nil
}

// setAside keeps the old table under another name.
func (f *Finisher) setAside(ctx context.Context, c *tableset.SchemaChange, steps *swapSteps, t *tableset.Table) error {
	if !t.HasForeignRows() { // All its rows are ours, and must not keep what is now withheld.
		if err := f.Eraser.Erase(ctx, c, t, f.Tables.Past().Previous(t.Plan), t.Plan.Mapping, nil); err != nil {
			return err
		}
	}
	aside, err := f.Roster.AsideName(ctx, t.Target)
	steps.renames = append(steps.renames, tableset.Rename{From: t.Target, To: aside})
	return err
}

// constrain adds the steps that give a table its constraints, once it has its name. Swapped are the tables that go live with it.
func (f *Finisher) constrain(c *tableset.SchemaChange, t *tableset.Table, swapped []*tableset.Table, dbaConstraints []string) error {
	shape, lacksKeys, err := f.Tables.Shape(t, t.Definition, func(parent *tableset.Table) bool { return slices.Contains(swapped, parent) })
	if err != nil {
		return err
	}
	if lacksKeys {
		t.Do(tablestate.ForeignKeysLeftOff)
	} else {
		t.Do(tablestate.ForeignKeysAdded)
	}
	for _, sql := range translate.AddConstraintsSQL(shape.DeferConstraints(), t.Target) {
		c.AddOnce(sql, t.Target)
	}
	c.AddOnce(f.Tables.Servers.DropImplicitIndexesSQL(t.Binding.Projection.Table, t.Target), t.Target)
	for _, sql := range dbaConstraints {
		c.AddReplayed(target.Step{SQL: sql, Session: tableset.ChecksOff, Watch: new(t.Target)})
	}
	return nil
}

// carryColumns gives a shadow the columns and indexes that its table holds beyond the mirror. It reports whether nothing is lost with the old table then.
func (f *Finisher) carryColumns(ctx context.Context, t *tableset.Table, existing *schema.Table) (complete bool, err error) {
	now, past := t.Binding.Projection.Table, f.Tables.Past()
	var newlyWithheld []string
	if previous := past.Previous(t.Plan); previous != nil {
		newlyWithheld = previous.NewlyWithheld(t.Plan.Mapping, t.Plan.Inactive)
	}
	carried := f.Tables.Translator().Additions(existing, past.PreviousTable(t.Plan), now, t.Plan.Inactive, newlyWithheld)
	if len(carried.Clauses) == 0 {
		t.Plan.Inactive = nil
		return !carried.Incomplete, nil
	}
	// The shadow is about to differ from its record, so a crash must start the copy over.
	restarted, err := t.Apply(tablestate.Restarted{})
	if err == nil {
		err = f.Transaction.Commit(ctx, target.Update{Tables: []*tablestate.Table{&restarted}})
	}
	if err != nil {
		return false, err
	}
	t.Plan.Inactive = nil
	err = f.Executor.Target.Define(ctx, func(s schemachange.DDLSession) error {
		if err := s.Run(ctx, carried.AlterSQL(t.Helper())); err != nil {
			return err
		}
		t.Plan.Inactive = carried.Inactive
		fill, possible := carried.FillSQL(t.Helper(), existing, now)
		complete = possible && !carried.Incomplete
		if fill == "" {
			return nil
		}
		return s.Run(ctx, fill)
	})
	if fault.Is(err, fault.ServerError) {
		return false, nil
	}
	return complete, err
}

// refuseHiddenTriggers fails if replacing a table would drop a trigger that is neither allowed nor visible to the account.
// It needs the table's metadata lock, so it is left until the swap needs that anyway.
func (f *Finisher) refuseHiddenTriggers(ctx context.Context, t *tableset.Table) error {
	if t.AllowsTriggers() {
		return nil
	}
	return f.Executor.Target.Define(ctx, func(s schemachange.DDLSession) error {
		if err := s.CheckSeesTriggers(ctx, t.Target.Database); !fault.Is(err, fault.GrantMissing) {
			return cmp.Or(err, s.CheckNoTriggers(ctx, t.Target))
		}
		if found, err := s.HasTriggers(ctx, t.Target); !found {
			return err
		}
		return fault.About(t.Source, fault.New(fault.TargetMismatch, fmt.Sprintf("%s on the target has a trigger, which its new copy would drop", t.Target),
			"drop the trigger, which SHOW TRIGGERS lists for an administrator, or set target_triggers: allow"))
	})
}

// carryDBAObjects gives a shadow the partitions of the table that it replaces, and plans the move of the constraints that
// a DBA has added to that. The result is complete if the old table then has none of those left, and no triggers.
func (f *Finisher) carryDBAObjects(ctx context.Context, t *tableset.Table, existing *schema.Table) (moved translate.MovedConstraints, err error) {
	before, after := f.Tables.Past().PreviousTable(t.Plan), t.Binding.Projection.Table
	moved = f.Tables.Servers.MoveConstraints(existing, before, after, t.Helper(), t.Plan.Inactive, true)
	partitioning := f.Tables.Translator().UserPartitioning(existing, before, after)
	if moved.Violated == "" && partitioning == "" && !t.AllowsTriggers() {
		return moved, nil
	}
	err = f.Executor.Target.Define(ctx, func(s schemachange.DDLSession) error {
		switch violated, err := violatesChecks(ctx, s, moved.Violated); {
		case err != nil:
			return err
		case violated:
			moved = f.Tables.Servers.MoveConstraints(existing, before, after, t.Helper(), t.Plan.Inactive, false)
		}
		hidden, err := mayHideTriggers(ctx, s, t)
		unpartitionable := partitioning != "" && len(after.ForeignKeys) > 0 // A partitioned table cannot have foreign keys.
		moved.Complete = moved.Complete && !hidden && !unpartitionable
		if err != nil || partitioning == "" || unpartitionable {
			return err
		}
		if err := s.Run(ctx, "ALTER TABLE "+t.Helper().SQL()+" "+partitioning); !fault.Is(err, fault.ServerError) {
			return err
		}
		moved.Complete = false
		return nil
	})
	return moved, err
}

// violatesChecks runs a query that finds rows which break a DBA's CHECK constraints, unless it is "". A query that the server refuses counts as finding some.
func violatesChecks(ctx context.Context, s schemachange.DDLSession, query string) (bool, error) {
	if query == "" {
		return false, nil
	}
	found, err := s.Values(ctx, query)
	if fault.Is(err, fault.ServerError) {
		return true, nil
	}
	return len(found) > 0, err
}

// mayHideTriggers reports whether a table is allowed triggers which the account could not see.
func mayHideTriggers(ctx context.Context, s schemachange.DDLSession, t *tableset.Table) (bool, error) {
	if !t.AllowsTriggers() {
		return false, nil
	}
	err := s.CheckSeesTriggers(ctx, t.Target.Database)
	if fault.Is(err, fault.GrantMissing) {
		return true, nil
	}
	return false, err
}

package copyplan

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/apply"
)

// takeOver decides what becomes of a target table that someone else has made.
func (p *Planner) takeOver(ctx context.Context, plan *Plan) error {
	t, record, ours := plan.Table, &plan.Record, plan.Projection.Table
	record.Ownership, record.Previous, record.Inactive = tablestate.Owned, nil, nil
	if t.Plan.Mapping.Accumulates() || t.Plan.Mapping.Confined {
		return p.joinForeignRows(ctx, plan)
	}
	used := p.Target.CheckUnused(ctx, t.Target, "TRUE")
	plan.HasRows = fault.Is(used, fault.TargetNotEmpty)
	record.UserDefined = t.AllowsTriggers() || p.Tables.Servers.CheckMirror(ours, plan.Existing, nil) != nil
	needed, unfit := p.Tables.Translator().Extend(translate.MappedChange{After: plan.Projection, Target: plan.Existing, UserDefined: true})
	unfit = cmp.Or(unfit, p.checkPassive(ctx, plan))
	if unfit == nil && apply.Collides(ours, plan.Existing) {
		record.Method = tablestate.ByReadView
	}
	policy := p.Config.OnExisting
	if policy == config.Sync && !t.Copy.Skipped { // The rows are given up as for replace, which is what happens if they cannot be repaired.
		policy = config.Replace
		plan.adopt()
		if err := plan.decideIfBackup(len(needed.Statements) > 0, unfit); err != nil {
			return err
		}
	}
	if t.Destination.Replaces && unfit == nil { // The mode gives up the rows, and not the table.
		policy = config.Replace
	}
	switch {
	case t.Copy.Skipped && (plan.HasRows || used == nil):
		record.Contents = contents(plan.HasRows && policy == config.Upsert)
		return unfit
	case policy == config.Replace && (plan.HasRows || fault.Is(unfit, fault.TargetMismatch)):
		record.UserDefined = record.UserDefined && unfit == nil
		record.Into = tablestate.Shadow
		if record.UserDefined {
			record.Into = tablestate.Stage
		}
		return nil
	case policy == config.Upsert && plan.HasRows && !ours.Keyed():
		return fault.New(fault.TargetNotEmpty, fmt.Sprintf("%s on the target holds rows, and has no key to upsert by", t.Target),
			"empty or exclude that table, or set on_existing: replace")
	case policy == config.Upsert && plan.HasRows:
		record.Contents, record.Into = tablestate.HasForeignRows, tablestate.InPlace
		if record.UserDefined { // A chunk would reset the table's own columns.
			record.Into = tablestate.Stage
		}
		return unfit
	}
	return cmp.Or(used, unfit)
}

// decideIfBackup lets an adopted table be replaced if it only lacks columns, since it is then a backup from before an ALTER, and
// not a DBA's design. A table that has columns of its own is never replaced.
func (plan *Plan) decideIfBackup(lacksColumns bool, unfit error) error {
	switch own := translate.OwnColumns(plan.Projection, plan.Existing); {
	case !plan.HasRows:
	case len(own) > 0 && unfit != nil:
		return errWouldLose(own, unfit)
	case len(own) == 0 && lacksColumns && !plan.Table.AllowsTriggers():
		plan.Record.UserDefined = false
	}
	return nil
}

// errWouldLose refuses to replace a table that is unfit for the source's rows, because it has columns of its own.
func errWouldLose(own []string, unfit error) error {
	if !fault.Is(unfit, fault.TargetMismatch) {
		return unfit
	}
	return fault.New(fault.TargetMismatch,
		fmt.Sprintf("%s; replacing it would lose the columns that only the target has: %s", fault.From(unfit).Message, strings.Join(own, ", ")),
		"alter it to match; or, if those columns can go, drop them or set on_existing: replace")
}

// adopt asks for the rows that someone else has put into a table to be corrected by difference.
func (plan *Plan) adopt() {
	if plan.HasRows {
		plan.adopts, plan.Record.Extent = true, tablestate.DifferencesIfPossible
	}
}

func contents(keepsForeignRows bool) tablestate.Contents {
	if keepsForeignRows {
		return tablestate.HasForeignRows
	}
	return tablestate.Exact
}

// joinForeignRows is takeOver for a history, a merged table or another table that accumulates rows. Rows of others are expected
// there. Only rows that look like this history's or this shard's own are subject to on_existing.
func (p *Planner) joinForeignRows(ctx context.Context, plan *Plan) error {
	t, record, mapping := plan.Table, &plan.Record, plan.Table.Plan.Mapping
	present := plan.Projection.PresentRowsCondition("")
	record.Into, record.UserDefined = tablestate.Stage, !mapping.Merge
	if err := p.checkPassive(ctx, plan); err != nil {
		return err
	}
	if mapping.Merge && !transform.Sharded(plan.Existing) {
		err := p.Target.CheckUnused(ctx, t.Target, "TRUE")
		if fault.Is(err, fault.TargetNotEmpty) {
			err = fault.New(fault.TargetNotEmpty, fmt.Sprintf("%s on the target holds rows that belong to no shard", t.Target), "empty or drop that table, or merge into another")
		}
		return err
	}
	if mapping.Archives() && !transform.IsArchive(plan.Existing, t.Copy.Seen) { // The column that tells archived rows apart is yet to be added.
		present = "TRUE"
	}
	if mapping.Mode.Loads() || t.Destination.Replaces && !t.Copy.Skipped {
		return nil
	}
	err := p.Target.CheckUnused(ctx, t.Target, present)
	plan.HasRows = fault.Is(err, fault.TargetNotEmpty)
	switch {
	case t.Copy.Skipped:
		return fault.OnlyTransient(err) // A table that has yet to get our columns holds none of our rows.
	case plan.HasRows && p.Config.OnExisting != config.Fail:
		record.Contents = contents(p.Config.OnExisting == config.Upsert && !t.IsHistory())
		if p.Config.OnExisting == config.Sync {
			plan.adopt()
		}
		return nil
	}
	return err
}

// checkPassive fails if the target's table would change rows by itself, by a cascade or a trigger, where the source's does not.
func (p *Planner) checkPassive(ctx context.Context, plan *Plan) error {
	rules := p.Tables.Rules
	if err := p.Tables.Translator().CheckSameCascades(plan.Projection.Table, plan.Existing, rules.Chooses); err != nil || plan.Table.AllowsTriggers() {
		return err
	}
	return p.Target.CheckNoTriggers(ctx, plan.Existing.Name)
}

package schemachange

import (
	"cmp"
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// alterMapped follows an ALTER TABLE that cannot be replayed as it is. It writes statements of its own from the definitions
// before and after. The table is live, or is a history or an archive that takes changes during its copy.
func (f *Follower) alterMapped(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, t *tableset.Table, try func() (trial, error)) error {
	tried, err := try()
	if err == nil && tried.obstacle == "" && t.Live() && d.NeedsIndexes(t.Definition, tried.after) {
		err = f.Executor.Indexes.BuildNow(ctx, c, t)
	}
	if err != nil {
		return err
	}
	was, existing, err := f.inspectMapped(ctx, t)
	if err != nil {
		return err
	}
	mapping := t.Plan.Mapping.AfterAlter(d.RenamedColumns(), d.DropsColumn)
	if tried.obstacle != "" {
		c.RecopyAfterGap(t, tried.obstacle)
		t.SetMapping(mapping)
		return nil
	}
	// An earlier release may have copied columns that are computed from withheld ones. Those stay until the next copy,
	// or the policy could refuse this statement for dropping them.
	mapping = t.WithoutDerived(mapping, tried.after, t.Plan.Mapping.DerivedColumns(was.Source, nil))
	now, err := transform.Project(tried.after, mapping, f.Tables.Environment())
	if err == nil && len(d.Parents) > 0 {
		err = cmp.Or(f.Tables.CheckMaskedKeys(t, tried.after), d.Rules.CheckCascadingKeys(now, t.Destination))
	}
	if err != nil {
		return err
	}
	if recoded, err := f.recodeShard(ctx, c, t, now, existing); recoded || err != nil {
		t.SetMapping(mapping)
		return err
	}
	reshaping := translate.MappedChange{Before: was, After: now, Target: existing, Inactive: t.Plan.Inactive, Statement: &d, UserDefined: t.Plan.UserDefined}
	needed, err := reshape(d, t, reshaping)
	if err != nil {
		return err
	}
	settings, obstacle := tried.settings.ForGeneratedDDL(reshaping, needed.Statements)
	obstacle = cmp.Or(needed.RecopyReason, obstacle)
	if obstacle != "" && !t.Irreplaceable() { // The table stays as it is until a new copy replaces it.
		f.XA.Invalidate(t)
		t.Plan.Inactive = needed.Inactive
		c.Recopy(t, obstacle)
		t.SetMapping(mapping)
		return nil
	}
	if len(needed.Statements) > 0 && !t.Irreplaceable() {
		f.protectDBAObjects(c, d, t, existing, was.Table, now.Table)
	}
	session := settings.SQL()
	if needed.ConvertsKey {
		session += ", " + translate.StrictSession
	}
	for _, sql := range needed.Statements {
		c.AddReplayed(target.Step{SQL: sql, Session: session, Watch: new(t.Target), Opaque: d.RenamesColumns()}, t)
	}
	f.XA.Invalidate(t)
	t.Plan.Inactive = needed.Inactive
	t.SetMapping(mapping)
	if t.Live() {
		t.Do(tablestate.Altered{Definition: tried.after})
	} else {
		c.Recopy(t, "it was altered during its copy")
		t.Do(tablestate.HistoryAltered{Definition: tried.after})
	}
	c.Save(t)
	if obstacle != "" {
		c.Recopy(t, obstacle)
	}
	return nil
}

// inspectMapped returns a mapped table's projection and its target's definition. It fails if that no longer takes our rows.
func (f *Follower) inspectMapped(ctx context.Context, t *tableset.Table) (was *transform.Projection, existing *schema.Table, err error) {
	if was, err = t.Project(t.RowDefinition()); err != nil {
		return nil, nil, err
	}
	existing, err = f.Target.Definition(ctx, t.Target)
	if err == nil && (existing == nil || !t.Plan.Mapping.Merge) { // Another shard may have had this change already.
		_, err = f.Binder.InspectTarget(ctx, t)
	}
	return was, existing, err
}

// reshape applies the schema_changes policy to a change, and works out the statements that it takes.
func reshape(d translate.DDL, t *tableset.Table, x translate.MappedChange) (needed translate.AlterPlan, err error) {
	if t.Guarded() {
		if err := d.Translator().CheckPolicy(t.Source, x.Before.Table, x.After.Table); err != nil {
			return needed, err
		}
	}
	if t.Irreplaceable() {
		needed, err = d.Translator().Extend(x)
	} else {
		needed, err = d.Translator().Alter(x)
	}
	needed.RecopyReason = cmp.Or(needed.RecopyReason, x.NotDerivable())
	if d.MayRemoveRows() {
		err = cmp.Or(err, checkSeparable(t))
		needed.RecopyReason = "the statement may have removed rows"
	} else if !translate.SameColumns(x.Before.Table, x.After.Table) || len(needed.Statements) > 0 {
		needed.RecopyReason = cmp.Or(needed.RecopyReason, d.Nondeterministic(x.Before.Source, x.After.Source))
	}
	return needed, fault.About(t.Source, err)
}

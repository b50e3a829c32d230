package schemachange

import (
	"cmp"
	"context"
	"reflect"

	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
)

// alterDuringCopy follows an ALTER TABLE without restarting a table's copy, or returns why it cannot.
//
// That takes a copy by chunks of which one has committed. A copy's definition may be newer than the checkpoint, but no chunk is
// read before replay has passed the moment at which it was read. So it is then the definition just before the statement.
func (f *Follower) alterDuringCopy(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, t *tableset.Table, try func() (trial, error)) (obstacle string, err error) {
	if !t.HasRows() || t.Plan.Method != tablestate.ByChunks || d.RenameTo != nil {
		return "it was altered during its copy", nil
	}
	tried, err := try()
	if err != nil || tried.obstacle != "" {
		return tried.obstacle, err
	}
	if why := cmp.Or(d.SpoilsChunks(t.Definition, tried.after), d.Nondeterministic(t.Definition, tried.after)); why != "" {
		return "a statement has come during its copy, and " + why, nil
	}
	if repair := f.Tables.Repair; repair != nil && repair.Table == t { // Its next scan begins at the stored cursor.
		repair.Stop()
	}
	if t.Written() == t.Target && len(t.Plan.Inactive) > 0 && len(d.DefinedColumns()) > 0 {
		return "it has inactive columns, and was altered during its repair", nil
	}
	if d.NeedsIndexes(t.Definition, tried.after) {
		if err := f.Executor.Indexes.BuildNow(ctx, c, t); err != nil {
			return "", err
		}
	}
	if err := f.Binder.Rebind(ctx, t); err != nil {
		return "", err
	}
	if t.Verbatim() {
		obstacle, err = f.replayDuringCopy(c, t, tried)
	} else {
		obstacle, err = f.reshapeDuringCopy(c, d, t, tried)
	}
	if err != nil || obstacle != "" {
		return obstacle, err
	}
	f.XA.Invalidate(t)
	t.Do(tablestate.Altered{Definition: tried.after})
	c.Save(t)
	f.Log.Info("altering a table during its copy", t.LogField())
	return "", nil
}

// replayDuringCopy adds the steps that run the source's statement on the table that a mirror's rows are copied into.
func (f *Follower) replayDuringCopy(c *tableset.SchemaChange, t *tableset.Table, tried trial) (obstacle string, err error) {
	d, before, written, existing := tried.statement, t.Definition, t.Written(), t.Binding.Definition
	if t.Guarded() {
		if err := f.Tables.Translator().CheckPolicy(t.Source, before, tried.after); err != nil {
			return "", err
		}
	}
	statement, obstacle := d.WithKey(d.SQL(written, before.Engine, ""), existing, tried.after)
	if obstacle = cmp.Or(obstacle, targetObstacle(d, t, existing)); obstacle != "" {
		return obstacle, nil
	}
	if written == t.Target {
		f.protectDBAObjects(c, d, t, existing, before, tried.after)
	}
	c.AddReplayed(target.Step{SQL: statement, Session: tried.settings.SQL(), Watch: &written}, t)
	return "", nil
}

// reshapeDuringCopy is replayDuringCopy for a mapped table, whose statements are written from its projections.
func (f *Follower) reshapeDuringCopy(c *tableset.SchemaChange, d translate.DDL, t *tableset.Table, tried trial) (obstacle string, err error) {
	mapping, written := t.Plan.Mapping, t.Written()
	switch {
	case d.MayRemoveRows():
		return "the statement may have removed rows", nil
	case t.Irreplaceable() && !translate.SameItems(t.Definition, tried.after): // The table that its stage is merged into must follow too.
		return "it was altered during its copy", nil
	case !reflect.DeepEqual(t.WithoutDerived(mapping.AfterAlter(nil, d.DropsColumn), tried.after, nil), mapping):
		return "a statement has changed which of its columns are copied", nil
	}
	now, err := transform.Project(tried.after, mapping, f.Tables.Environment())
	if err != nil {
		return "", err
	}
	x := translate.MappedChange{Before: t.Binding.Projection, After: now, Target: t.Binding.Definition, Statement: &d}
	if t.Guarded() {
		err = f.Tables.Translator().CheckPolicy(t.Source, x.Before.Table, x.After.Table)
	}
	if err != nil || t.Irreplaceable() {
		return "", err
	}
	needed, err := f.Tables.Translator().Alter(x)
	settings, obstacle := tried.settings.ForGeneratedDDL(x, needed.Statements)
	if obstacle = cmp.Or(needed.RecopyReason, obstacle, x.NotDerivable()); obstacle != "" || err != nil {
		return obstacle, err
	}
	if len(needed.Statements) > 0 && written == t.Target {
		f.protectDBAObjects(c, d, t, x.Target, x.Before.Table, now.Table)
	}
	for _, sql := range needed.Statements {
		c.AddReplayed(target.Step{SQL: sql, Session: settings.SQL(), Watch: &written}, t)
	}
	return "", nil
}

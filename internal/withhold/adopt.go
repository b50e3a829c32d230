package withhold

import (
	"cmp"
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Adopt takes up the ledger as the leader, and brings the records and the target's tables in line with it.
// The last leader may have committed since Check, so the ledger is read again.
func (r *Rules) Adopt(ctx context.Context, c *tableset.SchemaChange, state *target.State, eraser *Eraser) error {
	tables := r.Tables
	if tables.OnRelayAlone() {
		return r.adoptUnchanged(ctx, state)
	}
	ledger, records, err := r.Stored(ctx, state)
	if err != nil {
		return err
	}
	names := r.sourceNames(ctx)
	adoption, err := ledger.Adopt(r.configuration(), names, records)
	if err = cmp.Or(names.err, err); err != nil {
		return err
	}
	tables.Ledger = ledger
	for _, name := range adoption.Disclosed {
		tables.Log.Warn("withholding less, as `replicatord disclose` has allowed", zap.Stringer("table", name))
		for _, t := range tables.Of(name) {
			c.Restart(t)
			t.Do(tablestate.GapMarked)
			t.Do(tablestate.DefinitionAccepted)
		}
	}
	if adoption.Rekeyed {
		restartKeyed(tables, c)
	}
	formerNames, err := r.formerNames(ctx, state.Position)
	if err != nil {
		return err
	}
	for _, t := range tables.List() {
		if t.HeldBack() {
			t.Do(tablestate.Released)
			c.Save(t)
		}
		if formerNames[t].IsZero() {
			keepCopy(tables, c, t)
		}
	}
	if err := cmp.Or(r.CloseGap(ctx, c, state.Position, tables.New.Names), eraser.stopBackups(ctx, c)); err != nil {
		return err
	}
	changed := slices.DeleteFunc(tables.List(), (*tableset.Table).Configured)
	if adoption.RulesChanged {
		changed = append(changed, tables.ListDetached()...)
	}
	for _, t := range changed {
		if err := eraser.eraseWhereKept(ctx, c, t, formerNames[t]); err != nil {
			return err
		}
	}
	// Records that are about to be detached still know the new names of their columns.
	tables.ShowLedger(tableset.Records(tables.List()))
	return nil
}

// restartKeyed has each table copied again whose values depend on the key of the masks.
func restartKeyed(tables *tableset.Set, c *tableset.SchemaChange) {
	for _, t := range tables.List() {
		if t.Plan.Mapping.NeedsKey() {
			tables.Log.Warn("rewriting a table with another mask key, as `replicatord rekey` has allowed", t.LogField())
			c.Restart(t)
			t.Do(tablestate.RepairGivenUp)
		}
	}
}

// adoptUnchanged is Adopt on a relay alone. Tables that are held back stay so.
func (r *Rules) adoptUnchanged(ctx context.Context, state *target.State) (err error) {
	tables := r.Tables
	if tables.Ledger, err = r.unchanged(ctx, state); err != nil {
		return err
	}
	if !tableset.All(tables.List(), (*tableset.Table).Configured) { // The last leader has stored its settings, and got no further.
		return errRulesChanged()
	}
	tables.ShowLedger(tableset.Records(tables.List()))
	return nil
}

// keepCopy spares a live table a new copy if its settings have changed only in the names of withheld columns, and it would hold the same.
func keepCopy(tables *tableset.Set, c *tableset.SchemaChange, t *tableset.Table) {
	if !t.Live() || t.Destination.TableSettings == nil || t.Configured() || !t.Plan.Mapping.ChangesDefinition() {
		return
	}
	before, now := t.Plan.Mapping, t.Plan.Mapping.WithMapping(t.Destination.Mapping)
	now.Inherited = now.Inherited.Union(tables.Ledger.Inherited(*tables.Rules, t.Source, t.Target, now.Mapping))
	alike := now.Mapping
	alike.ExcludeColumns, alike.Masks = before.ExcludeColumns, before.Masks
	if !alike.Equal(before.Mapping) || len(now.ExcludeColumns)+len(now.Masks) == 0 || len(t.Plan.Inactive) > 0 || !before.ShowsAlike(now, t.Definition) {
		return
	}
	t.SetMapping(now)
	c.Save(t)
}

// formerNames returns the newly withheld columns under the names that they have at the checkpoint, where statements that replay has yet to reach rename them.
func (r *Rules) formerNames(ctx context.Context, replayed position.Position) (map[*tableset.Table]transform.Withholding, error) {
	changed := slices.DeleteFunc(r.Tables.List(), func(t *tableset.Table) bool {
		return t.Destination.TableSettings == nil || t.Configured() || slices.Equal(t.Destination.Withholding().Columns, t.Plan.Mapping.Withholding().Columns)
	})
	if len(changed) == 0 {
		return nil, nil
	}
	renames := map[schema.Name][]map[string]string{}
	_, err := r.statementsBetween(ctx, replayed, r.Tables.New.Mark, func(d translate.DDL) {
		if d.Kind == ddl.AlterTable && d.RenamesColumns() {
			renames[d.Subject()] = append(renames[d.Subject()], d.RenamedColumns())
		}
	})
	former := map[*tableset.Table]transform.Withholding{}
	for _, t := range changed {
		former[t] = t.Destination.Withholding().UnderFormerNames(renames[t.Source])
		r.Tables.Ledger.WithholdFormerNames(*r.Tables.Rules, t.Source, renames[t.Source])
	}
	return former, err
}

// CloseGap shows the ledger the statements that a new position has skipped, since they may have given withheld data
// other names. Where the binlog no longer has them, the chosen tables are suspected by their new columns.
func (r *Rules) CloseGap(ctx context.Context, c *tableset.SchemaChange, until position.Position, chosen []schema.Name) (err error) {
	tables, ledger := r.Tables, r.Tables.Ledger
	if ledger.Empty() || ledger.Gap == nil {
		return nil
	}
	complete := false
	if from := ledger.Gap.From; from != nil {
		if complete, err = r.statementsBetween(ctx, *from, until, func(d translate.DDL) { FollowStatement(tables, c, d) }); err != nil {
			return err
		}
	}
	ledger.CloseGap()
	if complete {
		return nil
	}
	names := r.sourceNames(ctx)
	ledger.SuspectSuccessors(*tables.Rules, names, chosen, func(name schema.Name) []string {
		for _, t := range tables.Of(name) {
			if definition := cmp.Or(t.RowDefinition(), t.Plan.Previous); definition != nil {
				return transform.ColumnNames(definition)
			}
		}
		return nil
	})
	return names.err
}

// statementsBetween visits the statements of a range of the binlog, and reports whether it could read them all.
func (r *Rules) statementsBetween(ctx context.Context, from, until position.Position, visit func(translate.DDL)) (complete bool, err error) {
	if r.Tables.SnapshotOnly {
		return false, nil
	}
	if _, err = r.Source.CheckHistory(ctx, from); err == nil {
		err = r.Binlog.Scan(ctx, r.Binlog.Statements(from, until), func(b *change.Batch, d *translate.DDL) error {
			if d != nil && !b.Statement.Session.Provisional {
				visit(*d)
			}
			return nil
		})
	}
	if err == nil || fault.IsTransient(err) || ctx.Err() != nil {
		return err == nil, err
	}
	r.Tables.Log.Warn("the binlog cannot tell whether withheld data has got other names", zap.Stringer("since", from), zap.Error(err))
	return false, nil
}

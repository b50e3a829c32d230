package copyplan

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// chooseMethod decides how a table's rows are read, and where they are written.
func (p *Planner) chooseMethod(ctx context.Context, plan *Plan) (err error) {
	t, record := plan.Table, &plan.Record
	record.Former = nil
	if plan.Projection, err = t.Project(t.Copy.Seen); err != nil {
		return err
	}
	if err := p.checkCopyable(ctx, plan); err != nil {
		return err
	}
	size, err := p.Source.Size(ctx, t.Source)
	if err != nil {
		return err
	}
	record.Estimate, record.Method = size.Rows, tablestate.ByChunks
	if p.needsReadView(plan) {
		record.Method = tablestate.ByReadView
	}
	if t.Plan.Mapping.Merge && p.Purpose == ForCopy {
		if err := p.findPredecessor(ctx, plan); err != nil {
			return err
		}
	}
	if p.Tables.SnapshotOnly {
		if err := p.chooseWindow(ctx, plan); err != nil {
			return err
		}
	}
	if plan.Existing != nil && transform.IsArchive(plan.Existing, t.Copy.Seen) && !t.Plan.Mapping.Archives() {
		return fault.New(fault.MappingRefused, fmt.Sprintf("%s on the target is an archive, whose deleted rows exist nowhere else", t.Target),
			"put deletes back; or send the entry to another table with `to`; or rename or drop that table on the target")
	}
	if plan.Existing != nil && !t.Owned() && !p.Tables.Past().LeftByUs(*record, plan.Existing) {
		return p.takeOver(ctx, plan)
	}
	return p.placeCopy(ctx, plan)
}

// checkCopyable fails if the configuration or the target rules the copy out. It also reads the target's table.
func (p *Planner) checkCopyable(ctx context.Context, plan *Plan) (err error) {
	t, rules := plan.Table, p.Tables.Rules
	if err := cmp.Or(p.Tables.CheckMaskedKeys(t, t.Copy.Seen), rules.CheckCascadingKeys(plan.Projection, t.Destination), p.checkSeesAncestors(ctx, t)); err != nil {
		return err
	}
	if was := p.Tables.Past().Previous(plan.Record); was != nil && t.Owned() {
		if err := was.CheckKeepsArchivedRows(t.Plan.Mapping); err != nil {
			return err
		}
	}
	if t.Guarded() {
		if err := p.Tables.Translator().CheckPolicy(t.Source, p.Tables.Past().PreviousTable(plan.Record), plan.Projection.Table); err != nil {
			return err
		}
	}
	if err := p.checkGrants(ctx, t.Target, check.Rows()...); err != nil {
		return err
	}
	if plan.Existing, err = p.Target.Definition(ctx, t.Target); err != nil {
		return err
	}
	if plan.Existing == nil && !p.Config.CreateTables && p.Purpose == ForCopy {
		return ErrMissing(t.Target.String())
	}
	return nil
}

// placeCopy decides where the copy of a table of ours goes: into the table, into a shadow that replaces it, or into a stage.
func (p *Planner) placeCopy(ctx context.Context, plan *Plan) error {
	t, record := plan.Table, &plan.Record
	record.UserDefined = record.UserDefined && plan.Existing != nil || t.Plan.Mapping.Confined
	becomesArchive := t.Plan.Mapping.Archives() && !t.Plan.Mapping.Merge && !record.UserDefined && !t.HasForeignRows() && plan.Existing != nil && !transform.IsArchive(plan.Existing, t.Copy.Seen)
	if p.Tables.Past().AbandonedWasExtended(*record, plan.Existing) {
		record.KeepAbandoned()
	}
	record.Abandoned = nil
	if plan.Existing != nil && (becomesArchive || !t.Plan.Mapping.Accumulates()) && !record.UserDefined && p.Purpose == ForCopy {
		if err := p.protectTriggers(ctx, plan); err != nil {
			return err
		}
	}
	switch {
	case t.Plan.Mapping.Accumulates() && !becomesArchive || record.UserDefined:
		record.Into, record.Ownership = tablestate.Stage, tablestate.Owned
	case plan.Existing == nil || record.Ownership == tablestate.Disposable:
		record.Into, record.Ownership = tablestate.InPlace, tablestate.Disposable
	default:
		record.Into, record.Ownership = tablestate.Shadow, tablestate.Owned
	}
	return nil
}

// protectTriggers decides how a table that may have triggers gets its next copy. A swap would drop a trigger, and the pipeline
// does not create triggers. So the table stays, and the copy is merged into it, as for a table that a DBA made.
func (p *Planner) protectTriggers(ctx context.Context, plan *Plan) error {
	t := plan.Table
	found := p.Target.CheckNoTriggers(ctx, t.Target)
	if !t.AllowsTriggers() || found != nil && !fault.Is(found, fault.TargetMismatch) {
		return found
	}
	err := p.Target.CheckSeesTriggers(ctx, t.Target.Database)
	hidden := fault.Is(err, fault.GrantMissing)
	if found != nil || hidden && p.Tables.Servers.CheckMirror(plan.Projection.Table, plan.Existing, plan.Record.Inactive) == nil {
		plan.Record.UserDefined = true
	}
	if hidden {
		return nil
	}
	return err
}

// needsReadView reports whether a table's changes cannot be replayed over newer rows, or its copy must not store a cursor.
func (p *Planner) needsReadView(plan *Plan) bool {
	t, ours := plan.Table, plan.Projection.Table
	// Chunks cannot take these cascades exactly, and a history cannot be compared afterwards.
	missesCascades := t.IsHistory() && p.Tables.Rules.RepeatsCascades() && !t.AcceptsOrphans() && slices.ContainsFunc(t.Copy.Seen.ForeignKeys, func(k schema.ForeignKey) bool {
		return k.OnUpdate != "" || k.Cascades() && k.Parent == t.Source
	}) && !p.hasCascadingGrandparent(t)
	return !snapshot.Pageable(t.Copy.Seen) || p.Tables.Groups.Number(t) != 0 || apply.Collides(ours, p.Tables.Servers.WithTargetColumns(ours)) ||
		plan.Projection.HasMaskedKey() || t.Plan.Mapping.Confined || missesCascades
}

// hasCascadingGrandparent reports whether cascades can come to a table through a chosen parent. The catch-up of a read view would
// know none of those, since the parent's rows are ahead of it. They are far more common than the changes of keys that chunks miss.
func (p *Planner) hasCascadingGrandparent(t *tableset.Table) bool {
	for _, k := range t.Copy.Seen.ForeignKeys {
		for _, parent := range p.Tables.Of(k.Parent) {
			known := cmp.Or(parent.RowDefinition(), parent.Copy.Seen)
			if k.Cascades() && k.Parent != t.Source && known != nil && slices.ContainsFunc(known.ForeignKeys, schema.ForeignKey.Cascades) {
				return true
			}
		}
	}
	return false
}

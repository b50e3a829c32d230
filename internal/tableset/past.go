package tableset

import (
	"slices"

	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Past tells from a record what the pipeline has left on the target.
type Past struct {
	translator  translate.Translator
	environment transform.Environment
}

// Past returns one for this pipeline.
func (s *Set) Past() Past { return Past{translator: s.Translator(), environment: s.Environment()} }

// project is for a definition and a mapping that were in use together, and so cannot fail. It returns nil without a definition.
func (p Past) project(definition *schema.Table, mapping transform.ResolvedMapping) *transform.Projection {
	if definition == nil {
		return nil
	}
	projection, _ := transform.Project(definition, mapping, p.environment)
	return projection
}

// Previous returns the projection that a table which is no longer live was last live with, or nil.
func (p Past) Previous(plan tablestate.Plan) *transform.Projection {
	return p.project(plan.Previous, plan.PreviousMapping)
}

// PreviousTable returns the target's side of Previous, or nil.
func (p Past) PreviousTable(plan tablestate.Plan) *schema.Table {
	if was := p.Previous(plan); was != nil {
		return was.Table
	}
	return nil
}

// LastWritten returns the projection that a table is live with, or was last. It is nil if the table has never been live.
func (p Past) LastWritten(t *Table) *transform.Projection {
	if t.Live() {
		return p.project(t.Definition, t.Plan.Mapping)
	}
	return p.Previous(t.Plan)
}

// LeftByUs reports whether a target table is still as it was when it was last live.
func (p Past) LeftByUs(plan tablestate.Plan, existing *schema.Table) bool {
	was := p.Previous(plan)
	if was != nil && (plan.UserDefined || plan.PreviousMapping.Accumulates()) {
		return p.translator.CheckAcceptsRows(was, existing, plan.UserDefined) == nil
	}
	return was != nil && p.translator.Servers.CheckMirror(was.Table, existing, plan.Inactive) == nil
}

// AbandonedWasExtended reports whether a DBA has added to a table whose first copy was abandoned.
func (p Past) AbandonedWasExtended(plan tablestate.Plan, existing *schema.Table) bool {
	made := p.project(plan.Abandoned, plan.PreviousMapping)
	return made != nil && existing != nil && p.translator.HasUserAdditions(existing, made.Table)
}

// Inherit gives a new record the past of the detached one that had its target table. Existing is that table, or nil.
func (p Past) Inherit(t, detached *Table, existing *schema.Table) {
	mapping := t.Plan.Mapping
	mapping.Aliases = detached.Plan.Mapping.Aliases
	ours := existing != nil &&
		(detached.Plan.Previous == nil || p.LeftByUs(detached.Plan, existing) || p.oursUnderOldSettings(detached, mapping, existing))
	t.Do(tablestate.ChosenAgain{Detached: detached.Table, StillOurs: ours})
}

// oursUnderOldSettings reports whether a table whose settings have changed is still the one that the pipeline
// wrote, although a DBA has added columns or newly withheld ones were erased. Its next copy keeps the DBA's columns.
func (p Past) oursUnderOldSettings(detached *Table, now transform.ResolvedMapping, existing *schema.Table) bool {
	plan := detached.Plan
	if !detached.Owned() || plan.Dropped || detached.Irreplaceable() || now.Equal(plan.Mapping.Mapping) {
		return false
	}
	withheldNow := slices.DeleteFunc(transform.ColumnNames(plan.Previous), func(column string) bool {
		return !plan.PreviousMapping.MaskOf(column).ShowsMoreThan(now.MaskOf(column))
	})
	return slices.ContainsFunc([]transform.ResolvedMapping{plan.PreviousMapping, plan.PreviousMapping.Without(withheldNow)}, func(mapping transform.ResolvedMapping) bool {
		was := p.project(plan.Previous, mapping)
		if was == nil {
			return false
		}
		var added []string
		for _, c := range existing.Columns {
			if was.Table.Column(c.Name) < 0 {
				added = append(added, c.Name)
			}
		}
		return p.translator.Servers.CheckMirror(was.Table, existing, added) == nil
	})
}

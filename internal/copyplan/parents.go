package copyplan

import (
	"context"
	"errors"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// checkSeesAncestors fails if a table that is not chosen cascades to this one, and the account may not read its definition. Replay
// needs that to decode the keys which the cascades start from.
func (p *Planner) checkSeesAncestors(ctx context.Context, t *tableset.Table) error {
	rules := p.Tables.Rules
	if rules.LogsCascades || t.AcceptsOrphans() {
		return nil
	}
	seen := map[schema.Name]bool{}
	for keys := slices.Clone(t.Copy.Seen.ForeignKeys); len(keys) > 0; keys = keys[1:] {
		name := keys[0].Parent
		if !keys[0].Cascades() || rules.Chooses(name) || seen[name] {
			continue
		}
		seen[name] = true
		switch parent, err := p.Source.AnyDefinition(ctx, name); {
		case fault.IsTransient(err):
			return err
		case err == nil:
			keys = append(keys, parent.ForeignKeys...)
		case !server.Absent(err) && !errors.Is(err, schema.ErrNotTable):
			return filter.ParentHidden(t.Source, name)
		}
	}
	return nil
}

// needsReadView reports whether a table's changes cannot be replayed over newer rows, or its copy must not store a cursor.
func (p *Planner) needsReadView(plan *Plan) bool {
	t, ours := plan.Table, plan.Projection.Table
	// Chunks cannot take these cascades exactly, and a history cannot be compared afterwards.
	missesCascades := t.IsHistory() && p.Tables.Rules.RepeatsCascades() && !t.AcceptsOrphans() && slices.ContainsFunc(t.Copy.Seen.ForeignKeys, func(k schema.ForeignKey) bool {
		return k.OnUpdate != "" || k.Cascades() && k.Parent == t.Source
	})
	return !snapshot.Pageable(t.Copy.Seen) || p.Tables.Groups.Number(t) != 0 || apply.Collides(ours, p.Tables.Servers.WithTargetColumns(ours)) ||
		plan.Projection.HasMaskedKey() || t.Plan.Mapping.Confined || missesCascades
}

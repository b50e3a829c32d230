package copyplan

import (
	"context"
	"errors"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/schema"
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

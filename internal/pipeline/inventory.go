package pipeline

import (
	"context"
	"errors"
	"slices"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Item is a source table as `scan` lists it.
type Item struct {
	Name schema.Name
	Size source.Size
	// Definition is nil if it cannot be read.
	Definition *schema.Table
	// Refusal is why the table cannot be copied.
	Refusal error
	Caveats error
}

// Inventory lists the chosen tables. Without a target, it takes that to be like the source.
func (p *Pipeline) Inventory(ctx context.Context) (items []*Item, err error) {
	s := &session{Pipeline: p}
	defer s.close()
	if p.Config.Target != (server.Endpoint{}) {
		if s.store, err = target.Open(ctx, s.state()); err != nil {
			return nil, err
		}
	}
	chosen, err := s.look(ctx, nil)
	if err != nil {
		return nil, err
	}
	clashes := map[string]error{}
	for _, f := range fault.All(s.rules.Conflicts(chosen, s.sameServer)) {
		if clashes[f.Table] = f; f.Table == "" {
			return nil, f
		}
	}
	for _, name := range chosen {
		item := &Item{Name: name}
		if item.Definition, item.Refusal = s.definition(ctx, s.missing(name)[0]); item.Refusal == nil {
			_, item.Refusal = s.rules.Shape(item.Definition)
			item.Refusal, item.Caveats = errors.Join(item.Refusal, clashes[name.String()]), check.Caveats(ctx, s.source.Conn, s.rules, item.Definition)
		}
		if item.Size, err = s.source.Size(ctx, name); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	refuseOrphans(s.rules, items)
	return items, nil
}

// refuseOrphans leaves out the children of cascading parents that are left out.
func refuseOrphans(rules route.Rules, items []*Item) {
	for excluded, more := map[*Item]bool{}, true; more; {
		more = false
		for _, item := range items {
			if item.Refusal == nil {
				item.Refusal = rules.Orphans(item.Definition)
			}
			if item.Refusal != nil && !excluded[item] {
				excluded[item], more, rules.Exclude = true, true, append(slices.Clip(rules.Exclude), route.Only(item.Name))
			}
		}
	}
}

package admin

import (
	"context"
	"errors"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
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

// PersonalColumns returns the columns whose names suggest personal data.
func (i *Item) PersonalColumns() (names []string) {
	for at := 0; i.Definition != nil && at < len(i.Definition.Columns); at++ {
		if name := i.Definition.Columns[at].Name; mask.SuggestsPersonalData(name) {
			names = append(names, name)
		}
	}
	return names
}

// Inventory lists the chosen tables. Without a target, it takes that to be like the source.
func (p *Pipeline) Inventory(ctx context.Context) (items []*Item, err error) {
	s := p.newSession()
	defer s.Close()
	if p.Config.Target != (server.Endpoint{}) {
		if _, err := p.openTarget(ctx, s); err != nil {
			return nil, err
		}
	}
	chosen, err := listSource(ctx, s, nil)
	if err != nil {
		return nil, err
	}
	rules, clashes := s.Tables.Rules, map[string]error{}
	for _, f := range fault.All(rules.CheckConflicts(chosen, s.Tables.SameServer)) {
		if f.Table == "" {
			return nil, f
		}
		clashes[f.Table] = f
	}
	for _, name := range chosen {
		item := &Item{Name: name}
		if item.Definition, item.Refusal = s.Lister.Definition(ctx, s.Tables.Unrecorded(name)[0]); item.Refusal == nil {
			_, unfit := s.Tables.Translator().Translate(item.Definition)
			item.Refusal = errors.Join(unfit, clashes[name.String()])
			item.Caveats = s.Source.Caveats(ctx, s.Tables.Translator(), item.Definition)
		}
		if item.Size, err = s.Source.Size(ctx, name); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

package admin

import (
	"cmp"
	"context"
	"errors"

	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// takeStock gives each chosen table the record that a leader would, and its present
// definition. It stores nothing, and returns the tables whose copy has yet to be planned.
func takeStock(ctx context.Context, s *session.Session, state *target.State, chosen []schema.Name) (unplanned []*tableset.Table, err error) {
	var records []*tablestate.Table
	if state != nil {
		records = state.Tables
	} else if s.Store != nil {
		if records, err = s.Store.Leftovers(ctx); err != nil {
			return nil, err
		}
	}
	s.Tables.Load(records, s.Lister.Listed.Collations)
	detachUnchosen(s.Tables, chosen)
	var errs []error
	for _, name := range chosen {
		for _, t := range s.Tables.Unrecorded(name) {
			if old := s.Tables.Detached(t.Slot()); old != nil {
				s.Tables.Past().Inherit(t, old, nil)
			}
			t.Copy.Skipped = s.Config.Start != nil && len(records) == 0
			s.Tables.Track(t)
		}
		for _, t := range s.Tables.Of(name) {
			if t.Copy.Seen, err = s.Lister.Definition(ctx, t); err != nil {
				errs = append(errs, err)
				s.Tables.Untrack(t)
			} else if t.Definition == nil {
				t.InheritWithheld()
				if !s.Tables.Stored && t.State() == tablestate.Pending {
					t.Do(tablestate.FirstCopyAsked)
				}
				unplanned = append(unplanned, t)
			}
		}
	}
	s.Tables.Link()
	return unplanned, errors.Join(append(errs, s.Lister.CheckRenames(unplanned))...)
}

func detachUnchosen(tables *tableset.Set, chosen []schema.Name) {
	isChosen := map[schema.Name]bool{}
	for _, name := range chosen {
		isChosen[name] = true
	}
	for _, t := range tables.List() {
		if t.Configured() && isChosen[t.Source] {
			continue
		}
		tables.Untrack(t)
		t.Do(tablestate.NoLongerFollowed)
		tables.Track(cmp.Or(t.Former(), t))
	}
}

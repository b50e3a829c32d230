package pipeline

import (
	"cmp"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A group is tables that an unlogged cascade joins. The target repeats the
// cascade, which gives the source's result only if all of them are as of one
// position. So the members are all live, or all copied under one read view.

// link finds the groups, from the best that is known of each table.
func (s *session) link() {
	shapes := make([]*schema.Table, 0, len(s.tables))
	for name, t := range s.tables {
		shape := schema.Table{Name: name}
		if known := cmp.Or(t.Definition, t.seen, t.Plan.Previous); known != nil {
			shape.Columns, shape.Indexes, shape.ForeignKeys = known.Columns, known.Indexes, known.ForeignKeys
		}
		shapes = append(shapes, &shape)
	}
	s.links, s.groups = s.rules.Link(shapes), map[int][]*table{}
	for name, n := range s.links.Group {
		s.groups[n] = append(s.groups[n], s.tables[name])
	}
}

// groupOf is 0 for a table that is in none.
func (s *session) groupOf(t *table) int {
	if t.Plan.Viewpoint.Branch {
		return 0
	}
	return s.links.Group[t.Source]
}

// group returns the tables that must be copied with this one, and itself.
func (s *session) group(t *table) []*table {
	if n := s.groupOf(t); n != 0 {
		return s.groups[n]
	}
	return []*table{t}
}

// regroup restarts each group whose members are not in step.
func (s *session) regroup(e *edit) {
	s.link()
	for _, members := range s.groups {
		if all(members, (*table).live) || all(members, func(t *table) bool { return t.Plan.View }) {
			continue
		}
		phase, cause := target.Pending, (*fault.Error)(nil)
		if !slices.ContainsFunc(members, func(t *table) bool { return t.Plan.Requested }) {
			for _, t := range members {
				if cause = cmp.Or(cause, t.Plan.Quarantine); cause != nil || s.Config.Ask && (t.live() || t.Phase == target.Stale) {
					phase = target.Stale
				}
			}
		}
		for _, t := range members {
			if t.Definition != nil {
				s.recopy(e, t, "a cascade joins it to a table that is not live")
			}
			if t.Phase != phase {
				t.Phase, t.Plan.Quarantine = phase, cause
				s.save(e, t)
			}
		}
	}
}

// whole returns those of the tables whose group is among them in full.
func (s *session) whole(tables []*table) []*table {
	present := map[int]int{}
	for _, t := range tables {
		present[s.groupOf(t)]++
	}
	return slices.DeleteFunc(tables, func(t *table) bool { return present[s.groupOf(t)] < len(s.group(t)) })
}

func all(tables []*table, holds func(*table) bool) bool {
	return !slices.ContainsFunc(tables, func(t *table) bool { return !holds(t) })
}

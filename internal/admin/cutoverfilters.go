package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// inspectUnwatchedParents finds the cascades that can pass a fence by command unseen, since the search for a breach reads only logged rows.
func (s *cutoverPlanner) inspectUnwatchedParents() {
	tables := s.session.Tables
	if s.plan.planned.Fence != cutoverstate.ByCommand || !tables.Rules.RepeatsCascades() {
		return
	}
	var children []schema.Name
	for t := range tables.Each {
		if t.Definition != nil && slices.ContainsFunc(t.Definition.ForeignKeys, func(k schema.ForeignKey) bool { return k.Cascades() && !tables.Has(k.Parent) }) {
			children = append(children, t.Source)
		}
	}
	if len(children) > 0 {
		s.risk("a cascade from a table that is not chosen would change these on the old primary, and not be found as a breach: "+listFirstFew(children, schema.Name.String),
			"delete no row of those parents and change none of their keys from now on; `replicatord verify` finds what that has changed")
	}
}

// inspectOtherRows is for going back. The forward direction takes each of the target's rows for its own, and would delete those that its filter leaves out.
func (s *cutoverPlanner) inspectOtherRows(ctx context.Context, p *transform.Projection) error {
	if p.Confinement() == "" {
		return nil
	}
	name := p.Source.Name
	rows := " FROM " + name.SQL() + " WHERE " + p.Confinement() + " IS NOT TRUE"
	found, err := server.Records(ctx, s.old.Conn.Conn, "SELECT 1"+rows+" LIMIT 1")
	if len(found) > 0 {
		s.block(fmt.Sprintf("%s on the primary has rows outside its filter, which exist nowhere else, and which a repair would delete after going back", name),
			"move them to the other server, and remove them from this one; this finds them: SELECT *"+rows)
	}
	return s.addBlockers(fault.At("source", err))
}

// inspectFilters is for a switch of only some rows, such as one tenant's, after which the source goes on serving the others. It needs the handover.
func (s *cutoverPlanner) inspectFilters() {
	var filtered, whole, counted []schema.Name
	for t := range s.session.Tables.Each {
		if t.Definition == nil {
			continue
		}
		if !t.Plan.Mapping.Filters() {
			whole = append(whole, t.Source)
			continue
		}
		filtered = append(filtered, t.Source)
		if slices.ContainsFunc(t.Definition.Columns, func(c schema.Column) bool { return c.AutoIncrement }) {
			counted = append(counted, t.Source)
		}
		// The other server, and the search for a breach, have the configuration's text alone.
		if _, err := (transform.ResolvedMapping{Mapping: t.Plan.Mapping.Mapping}).FilterFor(t.Definition); err != nil {
			s.block(fault.From(err).Message, "write where with the columns' present names, and give each time that is compared with a TIMESTAMP its offset")
		}
	}
	if len(filtered) == 0 {
		return
	}
	planned := s.plan.planned
	if planned.Fence == cutoverstate.ReadOnly {
		s.risk("the rows that the filters leave out would be fenced too, in "+listFirstFew(filtered, schema.Name.String), "to move only some rows, use --fence command")
	} else if handover := planned.Plan.Handover; len(handover.DropTriggers)+len(handover.StopEvents) > 0 {
		s.block("the switch would take triggers or events from the old primary, where the rows that the filters leave out still need them",
			"take triggers and events out of objects, create them on the target once it is the primary, and use --no-reverse")
	}
	if len(whole) > 0 && planned.Fence == cutoverstate.ByCommand {
		s.risk("these tables have no filter, so any write to them on the old primary is a breach: "+listFirstFew(whole, schema.Name.String), "filter them, or exclude them before the switch")
	}
	if len(counted) > 0 && planned.WayBack {
		s.risk("both servers will count AUTO_INCREMENT values, and a key that both have used blocks the way back, in "+listFirstFew(counted, schema.Name.String),
			"give the two servers their own auto_increment_offset, unless each unique key has the filter's column")
	}
}

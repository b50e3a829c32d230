package copyplan

import (
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/schema"
)

// chooseExtents turns plans for full copies into repairs in place, where that is wanted and possible. The tables of a
// cascade group go live at once, so they are all repaired or all copied.
func (p *Planner) chooseExtents(plans []*Plan) {
	obstacles, groupIsCopied := map[*Plan]string{}, map[int]bool{}
	for _, plan := range plans {
		if plan.Record.Extent != tablestate.AllRows {
			obstacles[plan] = p.obstacleToRepair(plan)
		}
		if group := p.Tables.Groups.Number(plan.Table); group != 0 && (plan.Record.Extent == tablestate.AllRows || obstacles[plan] != "") {
			groupIsCopied[group] = true
		}
	}
	for _, plan := range plans {
		obstacle, wanted := obstacles[plan]
		if obstacle == "" && groupIsCopied[p.Tables.Groups.Number(plan.Table)] {
			obstacle = "a cascade joins it to a table that is copied"
		}
		switch {
		case !wanted:
		case obstacle == "":
			p.planRepair(plan)
		default:
			p.Tables.Log.Info("a table cannot be repaired in place, and gets a full copy", plan.Table.LogField(), zap.String("why", obstacle))
			plan.Record.CopyAllRows()
		}
	}
}

// obstacleToRepair says why a table needs a full copy, or returns "".
func (p *Planner) obstacleToRepair(plan *Plan) string {
	record, seen := &plan.Record, plan.Table.Copy.Seen
	switch {
	case p.Purpose == ForDBA || plan.Existing == nil || record.Ownership != tablestate.Owned:
		return "the target has no table of ours to repair"
	case record.Mapping.Mode != "" || record.Mapping.Archives() || seen.Query != "" || record.Contents == tablestate.HasForeignRows || plan.Predecessor != "":
		return "it holds other rows than the source's present ones"
	case p.KeepsPast && !record.FirstCopy:
		return "the target is kept behind the source, and a repair writes present rows"
	case p.Tables.Servers.MustEncrypt(seen) && !p.Tables.Servers.IsEncrypted(plan.Existing):
		return "it is encrypted on the source, and not on the target"
	case !p.definitionCanStay(plan):
		return "its definition differs from the source's"
	}
	byKey := p.comparesByKey(plan)
	switch {
	case !byKey && plan.Projection.HasMasks():
		return "it has masks, and its rows cannot be compared by key"
	case seen.Engine != "InnoDB" && (!byKey || record.Method == tablestate.ByReadView || hasOwnColumns(record)):
		return "it must be compared under a read view, which its engine lacks"
	case !byKey && (seen.Keyed() && hasOwnColumns(record) || len(translate.OwnColumns(plan.Projection, plan.Existing)) > 0):
		return "its rows cannot be compared by key, and would lose the target's own columns"
	}
	return ""
}

func (p *Planner) comparesByKey(plan *Plan) bool {
	return checksum.NewTable(plan.Projection, plan.Existing, p.Tables.Servers, nil).ByKey
}

// hasOwnColumns reports whether the target's table may hold values that no row of the source brings back.
func hasOwnColumns(record *tablestate.Plan) bool {
	return record.UserDefined || len(record.Inactive) > 0
}

// definitionCanStay reports whether the target's table is what a copy would make, but for a DBA's additions and for indexes
// that can be built later.
func (p *Planner) definitionCanStay(plan *Plan) bool {
	record, ours, translator := &plan.Record, plan.Projection.Table, p.Tables.Translator()
	was := p.Tables.Past().Previous(*record)
	if was != nil {
		sameMapping := record.PreviousMapping.EqualButForFilter(record.Mapping.Mapping) && len(was.NewlyWithheld(record.Mapping, record.Inactive)) == 0
		if !sameMapping || !translator.SameOnTarget(was.Table, ours) {
			return false
		}
	} else if !plan.adopts {
		return false
	}
	if translator.CheckSameCascades(ours, plan.Existing, p.Tables.Rules.Chooses) != nil {
		return false
	}
	if record.UserDefined || record.Mapping.Merge {
		needed, err := translator.Extend(translate.MappedChange{Before: was, After: plan.Projection, Target: plan.Existing, Inactive: record.Inactive, UserDefined: record.UserDefined})
		return err == nil && len(needed.Statements) == 0 && translator.CheckAcceptsRows(plan.Projection, plan.Existing, record.UserDefined) == nil
	}
	shape, err := translator.Translate(ours)
	if err != nil || p.Tables.Servers.CheckMirror(ours, plan.Existing, record.Inactive) != nil {
		return false
	}
	if plan.adopts && !shape.HasColumnDetails(plan.Existing) { // No checksum shows an outdated default or virtual column.
		return false
	}
	missing, online := shape.MissingIndexes(plan.Existing)
	return online && (len(missing) == 0 || !slices.ContainsFunc(ours.ForeignKeys, schema.ForeignKey.Cascades))
}

// planRepair changes a plan that has no obstacle.
func (p *Planner) planRepair(plan *Plan) {
	t, record, ours := plan.Table, &plan.Record, plan.Projection.Table
	record.Extent, record.Into = tablestate.Differences, tablestate.InPlace
	if t.Plan.Into != tablestate.InPlace {
		plan.Clearing = []string{"DROP TABLE IF EXISTS " + t.Helper().SQL()}
	}
	if record.Previous == nil { // If the repair is restarted, the next plan must see whether the definition has changed since.
		record.Previous, record.PreviousMapping = t.Copy.Seen, record.Mapping
	}
	// Replay over newer rows replaces whole rows, and cannot tell a collision from a row that has yet to be repaired.
	if hasOwnColumns(record) || !p.comparesByKey(plan) || apply.Collides(ours, plan.Existing) {
		record.Method = tablestate.ByReadView
	}
	shape, _, err := p.Tables.Shape(t, t.Copy.Seen, func(*tableset.Table) bool { return true })
	if err != nil || record.UserDefined || record.Mapping.Merge {
		return
	}
	missing, _ := shape.MissingIndexes(plan.Existing)
	for _, index := range missing {
		record.Unbuilt = append(record.Unbuilt, tablestate.Index{Name: index.Name, SQL: index.SQL})
	}
	record.LacksForeignKeys = shape.OmitForeignKeys(func(k schema.ForeignKey) bool {
		return !slices.ContainsFunc(plan.Existing.ForeignKeys, func(has schema.ForeignKey) bool { return has.Name == k.Name || slices.Equal(has.Columns, k.Columns) })
	})
}

package verify

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
)

// compareCatalog is the first part of a verification: the list of tables, and their definitions.
// Each that differs counts as one difference. A repair copies the table, whose rows are compared after that.
func (v *Verifier) compareCatalog(ctx context.Context, run *verification) error {
	differences, err := v.Definitions.continueCheck(ctx, &run.catalog)
	for i := 0; i < len(differences) && err == nil; i++ {
		err = v.reportTable(ctx, run, differences[i])
	}
	return err
}

func (v *Verifier) reportTable(ctx context.Context, run *verification, found catalogDifference) error {
	repairs, act := run.Repair && !v.Tables.SnapshotOnly, v.Definitions.followUp
	if repairs {
		act = v.Definitions.repair
	}
	if err := act(ctx, found); err != nil {
		return err
	}
	example := target.Difference{Kind: target.OtherTables, Where: found.difference}
	if found.finding == doubt.DefinitionDiffers {
		example.Kind = target.OtherDefinition
	}
	tables := []*tableset.Table{found.table}
	if found.table == nil {
		if tables = v.Tables.Of(found.name); len(tables) == 0 {
			tables = v.Tables.Unrecorded(found.name)
		}
	}
	for _, t := range tables {
		run.queued[t] = true
		run.queue = slices.DeleteFunc(run.queue, func(queued *tableset.Table) bool { return queued == t })
		result := target.Result{Table: found.name.String(), Target: t.Target.String(), Differences: 1, Examples: []target.Difference{example}}
		switch {
		case !repairs:
			run.addResult(result)
		case v.Tables.Tracks(t) && t.Comparable():
			run.queue, run.recopied[t] = append(run.queue, t), example
		default:
			result.Repaired = 1
			run.addResult(result)
		}
	}
	return nil
}

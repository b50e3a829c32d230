package verify

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
)

// A verification repairs a row with the proof of its recheck, which keeps the table live but costs a pause of replay for every
// few rows. Where that is too slow or impossible, it hands the table over to package repair, and compares it again afterwards.

// handover is what a verification had found in a table when it handed that over.
type handover struct {
	found target.Result
	// repairedRows is the record's count at that time.
	repairedRows int64
}

// addTo completes the result of the table's second comparison.
func (h handover) addTo(r *target.Result, t *tableset.Table) {
	// A full copy counts no rows as written.
	repaired := max(h.found.Repaired+t.Plan.Repairs.Rows-h.repairedRows, h.found.Differences)
	r.Differences += repaired
	r.Repaired += repaired
	r.Examples = slices.Concat(h.found.Examples, r.Examples)
}

// mayHandOver reports whether a scan's table can be left to a repair in place. That removes every row which the source lacks, so
// it is not for a table that may keep such rows.
func (v *Verifier) mayHandOver(run *verification) bool {
	t := run.scan.table
	_, before := run.handedOver[t]
	return run.ofDoubt == nil && run.scan.repairs && !before && !t.HasForeignRows() && !v.Tables.SnapshotOnly
}

// mustHandOver reports whether a scan has repaired so many rows that the rest are better left to a repair in place.
func (v *Verifier) mustHandOver(run *verification) bool {
	return run.scan.result.Repaired > maxRepairs && v.mayHandOver(run)
}

// rewritable returns those of a scan's wrong rows that it can rewrite without harm to the target's own columns. A row that is not
// found by its key is rewritten by deleting all its copies and inserting them again, which resets those columns. The rows that
// it leaves out remain differences. Where a copy can follow, it leaves out all of them, since a copy keeps those columns' values.
func (v *Verifier) rewritable(run *verification, wrong []checksum.ID, found *verdicts) []checksum.ID {
	t := run.scan.table
	switch {
	case !run.scan.rows.FindsSourceRows(), !run.scan.rows.ByKey() && t.Plan.Mapping.Archives(): // An archive would keep each copy that goes.
		return nil
	case run.scan.rows.ByKey() || t.Binding == nil || len(translate.OwnColumns(t.Binding.Projection, t.Binding.Definition)) == 0:
		return wrong
	case run.ofDoubt != nil || v.mayHandOver(run):
		return nil
	}
	return slices.DeleteFunc(wrong, func(id checksum.ID) bool { // With a key, an extra row may be the wrong version of a missing one.
		return found.target[id] != "" && (found.source[id] != "" || t.Definition.Keyed())
	})
}

func (v *Verifier) handOver(ctx context.Context, run *verification) error {
	t, c := run.scan.table, v.Tables.NewChange()
	v.Log.Info("the wrong rows of a table are too many or too hard to rewrite one by one, so it is repaired in place", t.LogField(), zap.Int64("differences", run.scan.result.Differences))
	run.handedOver[t] = handover{found: run.scan.result, repairedRows: t.Plan.Repairs.Rows}
	run.stop()
	for _, member := range v.Tables.Groups.Of(t) {
		if run.Background { // Nobody has asked for this, and it may end in a full copy, so `recopy: ask` applies.
			c.Recopy(member, "many of its rows have drifted")
		} else {
			c.RestartInPlace(member)
		}
	}
	return v.Executor.Commit(ctx, c)
}

// releaseDrifted has the queue's tables repaired in place that drift has quarantined, with the tables that it has stopped along with them.
func (v *Verifier) releaseDrifted(ctx context.Context, run *verification) error {
	c := v.Tables.NewChange()
	for _, queued := range slices.DeleteFunc(slices.Clone(run.queue), func(t *tableset.Table) bool { return !v.Tables.Tracks(t) }) {
		for _, t := range v.Tables.Groups.Of(queued) {
			if cause := t.Plan.Quarantine; cause != nil && cause.Code == fault.TargetDrift {
				run.handedOver[t] = handover{repairedRows: t.Plan.Repairs.Rows}
				t.Do(tablestate.Released)
				t.Do(tablestate.DriftAcknowledged)
				c.Save(t)
			}
		}
	}
	return v.Executor.CommitIfAny(ctx, c)
}

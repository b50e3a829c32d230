package copier

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
)

// merge takes staged copies into their tables, in the open transaction. A stage is a mirror as of
// the checkpoint, so a history gets its copied rows exactly between two changes, and needs no read view.
func (f *Finisher) merge(ctx context.Context, tables []*tableset.Table) error {
	now := f.Transaction.Checkpoint.Present(f.Roster.Now())
	for _, t := range tables {
		if err := f.mergeOne(ctx, t, now); err != nil {
			return fault.About(t.Source, fault.At("merging into "+t.Target.String(), err))
		}
	}
	return nil
}

func (f *Finisher) mergeOne(ctx context.Context, t *tableset.Table, now *change.Commit) error {
	tx := f.Transaction
	// This opens the transaction, whose metadata lock then keeps the table as it is found.
	if err := tx.Write(ctx, transform.RowStatement{SQL: "DO (SELECT 1 FROM " + t.Target.SQL() + " LIMIT 1)"}); err != nil {
		return err
	}
	into, err := tx.Binder.InspectTarget(ctx, t)
	if err != nil {
		return err
	}
	hasPast := t.Plan.Previous != nil || t.Plan.UserDefined
	if t.IsHistory() && t.Plan.Mapping.Merge && !hasPast { // It may have taken over another pipeline's rows.
		if hasPast, err = copyplan.HasRowsOfShard(ctx, f.Target.Values, t.Target, into.Projection); err != nil {
			return err
		}
	}
	if at := t.Plan.RowsLostAt; !at.IsZero() && t.Plan.Mapping.Archives() {
		now = &change.Commit{Time: at}
	}
	keepsOtherRows, keepsOtherColumns := t.HasForeignRows() || t.Plan.Mapping.Mode.Upserts(), t.Plan.UserDefined || len(t.Plan.Inactive) > 0
	m := into.Projection.Merge(t.Binding.Definition, into.Definition, keepsOtherRows, keepsOtherColumns, now)
	if err := f.checkNoCollision(ctx, t, m.Collision); err != nil {
		return err
	}
	if t.IsHistory() && hasPast {
		m.Statements = slices.Insert(m.Statements, 0, transform.RowStatement{SQL: into.Projection.MarkerSQL(t.Target, transform.MarkRefresh, now)})
	}
	if err := tx.Write(ctx, m.Statements...); err != nil || m.Duplicates == nil {
		return err
	}
	return f.mergeDuplicates(ctx, m.Duplicates)
}

// checkNoCollision fails if the query finds keys that differ on the source but are equal in the target's collation. An empty
// query finds none.
func (f *Finisher) checkNoCollision(ctx context.Context, t *tableset.Table, query string) error {
	if query == "" {
		return nil
	}
	if found, err := f.Target.Values(ctx, query); len(found) == 0 {
		return err
	}
	return fault.New(fault.KeyCollision, fmt.Sprintf("keys that differ in %s are equal in the target's collation", t.Source), "nothing was merged; give the key the source's collation")
}

// mergeDuplicates gives a table without a key as many copies of each row as its stage has.
func (f *Finisher) mergeDuplicates(ctx context.Context, duplicates *transform.Duplicates) error {
	groups, err := f.Target.Records(ctx, duplicates.Query)
	if err != nil {
		return err
	}
	moves := make([]transform.RowStatement, len(groups))
	for i, group := range groups {
		lacking, err := strconv.ParseInt(group["n"], 10, 64)
		if err != nil {
			return fmt.Errorf("counting duplicate rows: %w", err)
		}
		moves[i] = duplicates.Statement(group["d"], lacking)
	}
	return f.Transaction.Write(ctx, moves...)
}

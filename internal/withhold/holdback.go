package withhold

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/withheld"
)

// Suspicion returns why a table whose definition has just been read may hold withheld data, or nil.
func Suspicion(tables *tableset.Set, t *tableset.Table) *fault.Error {
	plan, seen := &t.Plan, t.Copy.Seen
	candidate := withheld.Candidate{Name: t.Source, Columns: transform.ColumnNames(seen), First: plan.FirstCopy && !plan.Accepted && plan.Previous == nil}
	if plan.Previous != nil {
		candidate.Previous = transform.ColumnNames(plan.Previous)
		if !plan.Redefined && !tables.Ledger.Empty() {
			candidate.Replacements = withheld.ReplacementColumns(plan.Previous, seen, plan.PreviousMapping.Withholds)
		}
	}
	return cmp.Or(tables.Ledger.CheckTable(*tables.Rules, candidate), unjudged(tables, t))
}

// unjudged returns why a table's filter does not fit its definition, or nil. At a first start that is a mistake in the configuration,
// which planning reports. Later the source has most likely changed, and the other tables go on.
func unjudged(tables *tableset.Set, t *tableset.Table) *fault.Error {
	if tables.SnapshotOnly || !tables.Stored {
		return nil
	}
	if _, err := t.Plan.Mapping.FilterFor(t.Copy.Seen); err != nil {
		cause := *fault.From(err)
		cause.Code, cause.Message = fault.TableHeldBack, fmt.Sprintf("%s is held back: %s", t.Source, cause.Message)
		return &cause
	}
	return nil
}

// HoldBack quarantines such a table, and reports whether it did. Each start and each `refresh` looks at it again.
func HoldBack(tables *tableset.Set, c *tableset.SchemaChange, t *tableset.Table) bool {
	cause := Suspicion(tables, t)
	if cause == nil {
		return false
	}
	c.Isolate(t, cause)
	t.Copy.Seen = nil
	for _, member := range tables.Groups.Of(t) { // Otherwise Regroup would have them all planned again at once.
		if tables.Tracks(member) {
			member.Do(tablestate.AcceptanceWithdrawn)
		}
	}
	tables.Log.Error("holding a table back", logfield.Fault(cause)...)
	return true
}

// LogInherited tells of the columns that a table leaves out although its entry in the configuration does not.
func LogInherited(log *zap.Logger, t *tableset.Table) {
	configured := t.Plan.Mapping
	configured.Inherited = transform.Withholding{}
	columns := slices.DeleteFunc(transform.ColumnNames(t.Copy.Seen), func(column string) bool { return configured.MaskOf(column) == t.Plan.Mapping.MaskOf(column) })
	if len(columns) > 0 {
		log.Warn("leaving out or masking columns whose data is withheld under another name, or computed from withheld columns", t.LogField(), zap.Strings("columns", columns))
	}
}

package withhold

import (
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
	return tables.Ledger.CheckTable(*tables.Rules, candidate)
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
	columns := slices.DeleteFunc(transform.ColumnNames(t.Copy.Seen), func(column string) bool { return configured.Withholds(column) || !t.Plan.Mapping.Withholds(column) })
	if len(columns) > 0 {
		log.Warn("leaving out columns whose data is withheld under another name, or computed from withheld columns", t.LogField(), zap.Strings("columns", columns))
	}
}

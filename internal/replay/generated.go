package replay

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
)

// guessedValue is the doubt after a change whose generated columns were computed in UTC, because the source had no row to show them.
var guessedValue = doubt.Doubt{
	Reason: doubt.GeneratedValue, Scope: doubt.Rows, Precaution: true,
	Why: "the source did not log a generated column that depends on the writer's time zone",
}

// guardGuessedValues keeps a generated value that was computed in UTC from staying on the target.
// In a mirror with a key, the later change that took the row away corrects it. A mirror without
// a key is compared. A history would keep the value for good, so it does not take the batch.
func guardGuessedValues(tables *tableset.Set, guessed []*schema.Table) error {
	for _, definition := range guessed {
		for _, t := range tables.Of(definition.Name) {
			if err := refuseGuessInHistory(t, definition); err != nil {
				return err
			}
		}
		if !definition.Keyed() {
			tables.Doubts.RaiseAll(definition.Name, guessedValue)
		}
	}
	return nil
}

func refuseGuessInHistory(t *tableset.Table, definition *schema.Table) error {
	if !t.IsHistory() || t.RowDefinition() != definition {
		return nil
	}
	projection, err := t.Project(definition)
	if err != nil {
		return err
	}
	held := slices.DeleteFunc(binlog.TimeZoneDependentColumns(definition), func(i int) bool { return !slices.Contains(projection.SourceColumns, i) })
	if len(held) == 0 {
		return nil
	}
	columns := server.List(held, func(i int) string { return definition.Columns[i].Name })
	return fault.About(t.Source, fault.New(fault.Unsupported,
		fmt.Sprintf("the history of %s needs past values of %s, which the source does not log and which depend on the writer's time zone", t.Source, columns),
		fmt.Sprintf("add %s to the history's exclude_columns; the history then goes on from a new copy", columns)))
}

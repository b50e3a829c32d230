package pipeline

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/schema"
)

// guardGuessedValues keeps a generated value that was computed in UTC from staying on the target.
// In a mirror with a key, the later change that took the row away corrects it. A mirror without
// a key is compared. A history would keep the value for good, so it does not take the batch.
func (s *session) guardGuessedValues(guessed []*schema.Table) error {
	for _, definition := range guessed {
		for _, t := range s.of(definition.Name) {
			if err := s.refuseGuessInHistory(t, definition); err != nil {
				return err
			}
		}
		if !definition.Keyed() {
			s.doubtGeneratedValues(definition.Name)
		}
	}
	return nil
}

func (s *session) refuseGuessInHistory(t *table, definition *schema.Table) error {
	if !t.history() || t.known() != definition {
		return nil
	}
	projection, err := s.project(t, definition)
	if err != nil {
		return err
	}
	held := slices.DeleteFunc(binlog.TimeZoneDependentColumns(definition), func(i int) bool { return !slices.Contains(projection.Picks, i) })
	if len(held) == 0 {
		return nil
	}
	columns := server.List(held, func(i int) string { return definition.Columns[i].Name })
	return fault.About(t.Source, fault.New(fault.Unsupported,
		fmt.Sprintf("the history of %s needs past values of %s, which the source does not log and which depend on the writer's time zone", t.Source, columns),
		fmt.Sprintf("add %s to the history's exclude_columns; the history then goes on from a new copy", columns)))
}

// doubtGeneratedValues follows a change whose generated columns were computed in UTC, because the source had no row to show them.
func (s *session) doubtGeneratedValues(name schema.Name) {
	cause := rowsInDoubt(doubt.GeneratedValue, "the source did not log a generated column that depends on the writer's time zone")
	cause.Precaution = true
	for _, t := range s.of(name) {
		s.putInDoubt(t, cause)
	}
}

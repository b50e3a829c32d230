package until

import (
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// checkConfirmedAlone is for a run that has reached its point on a relay alone, and so has compared nothing. Any doubt about rows
// fails it, even a precaution, since a promotion may rest on its exit code.
func (t *Tracker) checkConfirmedAlone(awaited []schema.Name) error {
	var causes []string
	var unseen []schema.Name
	byCause := map[string][]schema.Name{}
	for _, table := range t.Tables.Doubts.Live() {
		switch d := table.Plan.Doubt; {
		case !table.AwaitsComparison(awaited, false):
		case !d.CoversRows() && d.Routine():
			unseen = append(unseen, table.Source)
		default:
			if byCause[d.Why] == nil {
				causes = append(causes, d.Why)
			}
			byCause[d.Why] = append(byCause[d.Why], table.Source)
		}
	}
	if len(unseen) > 0 {
		t.Tables.Log.Warn("schema changes were replayed, and the source could not be asked for the resulting definitions", zap.String("tables", list(unseen)))
	}
	if len(causes) == 0 {
		return nil
	}
	for i, why := range causes {
		causes[i] = fmt.Sprintf("%s (%s)", list(byCause[why]), why)
	}
	return Refused(fmt.Sprintf("the target is at %s, but without the source the rows of these tables cannot be confirmed: %s", t.Goal.Point, strings.Join(causes, "; ")),
		"check them by other means before you rely on the target, or run without --until once the source is back, to have them compared and repaired")
}

// list names each table once, and only the first few of many.
func list(names []schema.Name) string {
	const most = 20
	slices.SortFunc(names, schema.Name.Compare)
	if names = slices.Compact(names); len(names) > most {
		return fmt.Sprintf("%s and %d more, which `replicatord status` lists", server.List(names[:most], schema.Name.String), len(names)-most)
	}
	return server.List(names, schema.Name.String)
}

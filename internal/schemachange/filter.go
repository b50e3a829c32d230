package schemachange

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// filterObstacle says why a statement may change which rows a table's filter admits, or returns "". Planning the next copy then
// finds whether the filter still fits, and holds the table back if it does not.
func filterObstacle(d translate.DDL, t *tableset.Table, try func() (trial, error)) (string, error) {
	before := t.RowDefinition()
	if before == nil || !t.Plan.Mapping.Filters() || !t.HasRows() && !t.CapturesDuringCopy() {
		return "", nil
	}
	was, err := t.Plan.Mapping.FilterFor(before)
	if err != nil {
		return "", err
	}
	tried, err := try()
	if err != nil || tried.obstacle != "" {
		return "", err
	}
	now, err := t.Plan.Mapping.AfterAlter(d.RenamedColumns(), d.DropsColumn).FilterFor(tried.after)
	if err != nil {
		return "its filter no longer fits it", nil //nolint:nilerr // planning reports it
	}
	for _, at := range was.Columns {
		old := before.Columns[at]
		renamed := d.RenamedColumns()[strings.ToLower(old.Name)]
		place := tried.after.Column(cmp.Or(renamed, old.Name))
		if !slices.Contains(now.Columns, place) || renamed == "" && d.DropsColumn(old.Name) || !translate.ComparesAlike(old, tried.after.Columns[place]) ||
			old.Generation == schema.Stored && d.ChangesTypes() {
			return "the statement has changed column " + old.Name + ", which its filter reads", nil
		}
	}
	return "", nil
}

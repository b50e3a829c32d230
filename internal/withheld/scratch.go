package withheld

import (
	"reflect"
	"slices"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/pkg/schema"
)

// An exclusion such as tmp_* or staging.* may stand for secret tables, or for scratch tables that will be renamed to a chosen
// name. So a table that is renamed out of it stays withheld, unless statements have shown that it is a scratch table.

// Scratch is what statements have shown of a table under such a pattern.
type Scratch struct {
	// WasChosen is set if the table was renamed out of the selection. It may return under any name.
	WasChosen bool `json:"was_chosen,omitempty"`
	// VersionOf lists the chosen tables that it may replace, because it was created LIKE them or with the same columns.
	VersionOf []schema.Name `json:"version_of,omitempty"`
	// Columns are those that it was made with, if they were spelt out.
	Columns []string `json:"columns,omitempty"`
}

func excludedByPattern(r filter.Rules, name schema.Name) bool {
	return r.Excludes(name) && !r.ExcludesByName(name)
}

func isToolCopyOf(name, table schema.Name) bool {
	original, isCopy := filter.OriginalTable(name)
	return isCopy && original == table
}

// movedTo returns the table's entry as it applies once its data has moved to another name.
func (t Table) movedTo(r filter.Rules, to schema.Name) Table {
	_, toToolCopy := filter.OriginalTable(to)
	switch {
	case r.Chooses(t.Name):
		t.Scratch = Scratch{WasChosen: true}
	case !excludedByPattern(r, t.Name), t.Scratch.WasChosen, slices.Contains(t.Scratch.VersionOf, to), isToolCopyOf(t.Name, to):
	case !excludedByPattern(r, to) || toToolCopy && t.Scratch.VersionOf == nil: // a tool's copy could leave the pattern next
		t.Withheld.Table = true
	}
	return t
}

// madeWith returns what is known of a new table with these columns. SameColumns lists the chosen tables that have the same
// ones.
func (l *Ledger) madeWith(columns []string, sameColumns []schema.Name) Scratch {
	for _, t := range l.Tables { // the last version may be dropped by now, or still wait for its copy
		if slices.Equal(t.SwappedIn, columns) {
			sameColumns = append(sameColumns, t.Name)
		}
	}
	if len(sameColumns) == 0 {
		return Scratch{}
	}
	slices.SortFunc(sameColumns, schema.Name.Compare)
	return Scratch{VersionOf: slices.Compact(sameColumns), Columns: columns}
}

// vacate forgets the origin of a table that has left its name. What is withheld under that name stays.
func (l *Ledger) vacate(r filter.Rules, name schema.Name) {
	if t := l.table(r, name); t.Uncertainty != Certain {
		t.Uncertainty = Certain
		l.put(r, t)
	}
	if !excludedByPattern(r, name) {
		return
	}
	l.signatures().forget(name)
	t, stored := l.Tables[name.SQL()]
	if !stored {
		return
	}
	// Scratch names are often used only once, so an entry that holds nothing but permissions is removed.
	t.Scratch, t.Copied, t.Disclosed = (Scratch{}), nil, nil
	if reflect.DeepEqual(t, Table{Name: name}) {
		l.remove(name)
	} else {
		l.put(r, t)
	}
}

package withheld

import (
	"reflect"
	"slices"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A pattern such as tmp_* or staging.* may stand for secrets, or for tables that are on their way
// into the selection. So a table that leaves it is withheld, unless statements have shown it to be the latter.

// Scratch is what statements have shown of a table under such a pattern.
type Scratch struct {
	// WasChosen is set if the table was renamed out of the selection. It may return under any name.
	WasChosen bool `json:"was_chosen,omitempty"`
	// VersionOf are the chosen tables whose place it may take: it was made like them, or with their columns.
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

// movedTo returns the table as another name receives it.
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

// madeWith returns what is known of a new table with these columns. Twins are the chosen tables with the same columns.
func (l *Ledger) madeWith(columns []string, twins []schema.Name) Scratch {
	for _, t := range l.Tables { // the last version may be dropped by now, or still wait for its copy
		if slices.Equal(t.SwappedIn, columns) {
			twins = append(twins, t.Name)
		}
	}
	if len(twins) == 0 {
		return Scratch{}
	}
	slices.SortFunc(twins, schema.Name.Compare)
	return Scratch{VersionOf: slices.Compact(twins), Columns: columns}
}

// forgetScratch forgets the origin of a table that has left a scratch name. What is withheld under that name stays.
func (l *Ledger) forgetScratch(r filter.Rules, name schema.Name) {
	if !excludedByPattern(r, name) {
		return
	}
	l.forgetOutline(name)
	t, stored := l.Tables[name.SQL()]
	if !stored {
		return
	}
	// Scratch names are often used once, so an entry must not stay for the sake of what was allowed.
	if t.Scratch, t.Copied, t.Disclosed = (Scratch{}), nil, nil; reflect.DeepEqual(t, Table{Name: name}) {
		l.remove(name)
	} else {
		l.put(r, t)
	}
}

package filter

import (
	"slices"

	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A column is withheld for what it holds. So an entry with a star neither undoes what another entry leaves
// out of a table, nor loses what it leaves out itself when an entry names the table. Only entries that
// name a table can give it one destination with a column and another without.

// inheritedWithholding returns what a table's other entries make one of them leave out. Entries are
// those with settings that match the table, and named is set if a bare pattern names it.
func inheritedWithholding(entry Pattern, entries []Pattern, named bool) (w transform.Withholding) {
	if entry.Literal() && entry.Settings.Columns != nil { // the list asks for those columns by name
		return w
	}
	var naming []transform.Mapping
	for _, other := range entries {
		if other.Literal() {
			naming = append(naming, other.Settings.Mapping)
		} else if other.Settings != entry.Settings {
			w = w.Union(leftOutByAll([]transform.Mapping{other.Settings.Mapping}))
		}
	}
	if !entry.Literal() && !named {
		w = w.Union(leftOutByAll(naming))
	}
	return w
}

// leftOutByAll returns the columns that none of the lenses takes.
func leftOutByAll(lenses []transform.Mapping) (w transform.Withholding) {
	var excluded, listed [][]string
	for _, l := range lenses {
		excluded = append(excluded, l.ExcludeColumns)
		if l.Columns != nil {
			listed = append(listed, l.Columns)
		}
	}
	if len(listed) == len(lenses) {
		w.Only = transform.NameSet(listed...)
	}
	w.Columns = transform.NameSet(slices.DeleteFunc(slices.Concat(excluded...), func(column string) bool {
		return slices.ContainsFunc(lenses, func(l transform.Mapping) bool { return l.Includes(column) })
	}))
	return w
}

// narrowed returns the mapping with more left out, or itself if it leaves that out already.
func (m *TableSettings) narrowed(w transform.Withholding) *TableSettings {
	more := slices.DeleteFunc(slices.Concat(w.Columns, m.Columns), func(column string) bool { return !m.Includes(column) || !w.Hides(column) })
	if len(more) == 0 && (w.Only == nil || m.Columns != nil) {
		return m
	}
	narrower := *m
	if len(more) > 0 {
		narrower.ExcludeColumns = transform.NameSet(m.ExcludeColumns, more)
	}
	if m.Columns == nil && w.Only != nil {
		// An empty list would be stored as none, and no column has an empty name.
		if narrower.Columns = w.Only; len(w.Only) == 0 {
			narrower.Columns = []string{""}
		}
	}
	return &narrower
}

// ChoosesByName reports whether an entry without a star matches a table.
func (r Rules) ChoosesByName(n schema.Name) bool {
	return slices.ContainsFunc(r.Tables, func(p Pattern) bool { return p.Literal() && p.Matches(n, r.SourceFoldsNames) })
}

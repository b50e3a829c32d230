package filter

import (
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/condition"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A column is withheld because of the data in it, whichever entry says so, and so is a row. So an entry with a star does not copy
// what another entry withholds of the table, and what it withholds itself stays out when another entry names the table. Only
// entries that name a table can give it one destination with a column and another without.

// siblings holds the entries with settings that match one table.
type siblings struct {
	starred []*TableSettings
	// naming holds the mappings of those without a star. It is nil if a bare pattern names the table too, and so takes all of it.
	naming   []transform.Mapping
	confined bool
}

func siblingsOf(entries []Pattern, namedBare bool) (s siblings) {
	for _, p := range entries {
		if s.confined = s.confined || p.Settings.Confined; !p.Literal() {
			s.starred = append(s.starred, p.Settings)
		} else if !namedBare {
			s.naming = append(s.naming, p.Settings.Mapping)
		}
	}
	return s
}

// inherit returns an entry's settings together with what it must withhold of a table because other entries do.
func (r Rules) inherit(entry Pattern, others siblings) *TableSettings {
	var w transform.Withholding
	var filters []string
	for _, other := range others.starred {
		if other != entry.Settings {
			w, filters = w.Union(other.Withholding()), append(filters, admittedByAny(other.Mapping))
		}
	}
	if !entry.Literal() {
		w, filters = w.Union(withheldByAll(others.naming)), append(filters, admittedByAny(others.naming...))
	}
	if entry.Literal() && entry.Settings.Columns != nil { // The list asks for those columns by name, but not for their clear values.
		w = transform.Masking(w.Masks)
	}
	settings := entry.Settings.narrowed(w)
	if filters = slices.DeleteFunc(filters, condition.AdmitsAll); len(filters) > 0 && settings.Where == "" && !r.Loads {
		settings = new(*settings)
		settings.Where, settings.Confined = joined(filters, "AND"), others.confined
	}
	return settings
}

// admittedByAny returns the condition for the rows that at least one of the mappings takes, or "" for all rows.
func admittedByAny(mappings ...transform.Mapping) string {
	var filters []string
	for _, m := range mappings {
		if !m.Filters() {
			return ""
		}
		filters = append(filters, m.Where)
	}
	return joined(filters, "OR")
}

func joined(filters []string, operator string) string {
	if filters = slices.Compact(filters); len(filters) < 2 {
		return strings.Join(filters, "")
	}
	return "(" + strings.Join(filters, "\n) "+operator+" (") + "\n)" // Each may end in a comment.
}

// withheldByAll returns what each of the mappings withholds of the columns, at the least.
func withheldByAll(mappings []transform.Mapping) transform.Withholding {
	var each []transform.Withholding
	var named, listed [][]string
	for _, m := range mappings {
		w := m.Withholding()
		if each, named = append(each, w), append(named, w.Columns); m.Columns != nil {
			listed = append(listed, m.Columns)
		}
	}
	all := transform.WithholdingOf(slices.Concat(named...), func(column string) mask.Mask {
		weakest := mask.Omit
		for _, w := range each {
			weakest = mask.Weakest(weakest, w.MaskOf(column))
		}
		return weakest
	})
	if len(listed) == len(mappings) {
		all.Only = transform.NameSet(listed...)
	}
	return all
}

// narrowed returns a copy of the settings that also withholds w. It returns the receiver if that withholds w already.
func (s *TableSettings) narrowed(w transform.Withholding) *TableSettings {
	more := slices.DeleteFunc(slices.Concat(w.Columns, s.Columns), func(column string) bool { return !s.Includes(column) || w.MaskOf(column) != mask.Omit })
	masks := maps.Clone(w.Masks)
	maps.DeleteFunc(masks, func(column string, m mask.Mask) bool { return !s.Includes(column) || !s.Masks[column].ShowsMoreThan(m) })
	if len(more)+len(masks) == 0 && (w.Only == nil || s.Columns != nil) {
		return s
	}
	narrower := *s
	if len(more) > 0 {
		narrower.ExcludeColumns = transform.NameSet(s.ExcludeColumns, more)
	}
	if len(masks) > 0 {
		narrower.Masks = transform.Masking(s.Masks).Union(transform.Masking(masks)).Masks
	}
	if s.Columns == nil && w.Only != nil {
		// An empty list would be stored as no list, which includes every column. So list the empty name, which no column has.
		narrower.Columns = w.Only
		if len(w.Only) == 0 {
			narrower.Columns = []string{""}
		}
	}
	return &narrower
}

// ChoosesByName reports whether an entry without a star matches a table.
func (r Rules) ChoosesByName(n schema.Name) bool {
	return slices.ContainsFunc(r.entriesFor(n), func(p Pattern) bool { return p.Literal() && p.Matches(n, r.SourceFoldsNames) })
}

package filter

import (
	"slices"

	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Withholding returns what the configuration itself withholds of a table. Only what all its destinations withhold counts.
// An exclusion with a star in the table's name does not count, since package withheld lets some tables be renamed out of it.
func (r Rules) Withholding(n schema.Name) transform.Withholding {
	mappings := r.mappingsOf(n)
	w := withheldByAll(mappings)
	w.Table, w.Rows = r.ExcludesByName(n), !r.Loads && admittedByAny(mappings...) != ""
	return w
}

// ExcludesByName reports whether an exclusion names this very table, in one database or in several.
func (r Rules) ExcludesByName(n schema.Name) bool {
	return slices.ContainsFunc(r.exclusionsFor(n), func(p Pattern) bool { return !p.HasTableWildcard() && p.Matches(n, r.SourceFoldsNames) })
}

// Excludes reports whether any exclusion matches a table.
func (r Rules) Excludes(n schema.Name) bool {
	return slices.ContainsFunc(r.exclusionsFor(n), func(p Pattern) bool { return p.Matches(n, r.SourceFoldsNames) })
}

// IsExclusion reports whether an exclusion has this very pattern.
func (r Rules) IsExclusion(p Pattern) bool {
	return slices.ContainsFunc(r.exclusionsFor(p.Example()), func(e Pattern) bool { return e.Canonical() == p.Canonical() })
}

// RowFilter returns the condition for the rows that any of a table's destinations takes, or "" for all rows.
func (r Rules) RowFilter(n schema.Name) string { return admittedByAny(r.mappingsOf(n)...) }

func (r Rules) mappingsOf(n schema.Name) (mappings []transform.Mapping) {
	for _, d := range r.Destinations(n) {
		mappings = append(mappings, d.Mapping)
	}
	return mappings
}

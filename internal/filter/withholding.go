package filter

import (
	"slices"

	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Withholding is what the configuration itself withholds of a table. A column counts only if no outlet takes it.
// An exclusion with a star does not count, since the ledger lets some tables leave it.
func (r Rules) Withholding(n schema.Name) transform.Withholding {
	var lenses []transform.Mapping
	for _, o := range r.Destinations(n) {
		lenses = append(lenses, o.Mapping)
	}
	w := leftOutByAll(lenses)
	w.Table = r.ExcludesByName(n)
	return w
}

// ExcludesByName reports whether an exclusion names this very table, in one database or in several.
func (r Rules) ExcludesByName(n schema.Name) bool {
	return slices.ContainsFunc(r.Exclude, func(p Pattern) bool { return !p.HasTableWildcard() && p.Matches(n, r.SourceFoldsNames) })
}

// Excludes reports whether any exclusion matches a table.
func (r Rules) Excludes(n schema.Name) bool {
	return slices.ContainsFunc(r.Exclude, func(p Pattern) bool { return p.Matches(n, r.SourceFoldsNames) })
}

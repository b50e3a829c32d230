package filter

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/pkg/schema"
)

// patternIndex finds the few patterns of a long list that can match a name. It files each under the fixed text at the start or
// the end of its two parts, in lower case, so that it serves whether or not the source folds names.
type patternIndex struct {
	patterns []Pattern
	// places holds indexes of patterns, in order.
	places map[indexKey][]int
	// cuts lists each pair of cuts that a key has.
	cuts [][2]cut
	// byDatabase holds one pattern for each way in which they name databases.
	byDatabase []Pattern
	// mapped holds one pattern for each combination of the settings that are asked about for all tables at once.
	mapped []Pattern
}

// cut takes so many bytes from the start of a name, or from its end.
type cut struct {
	bytes   int
	fromEnd bool
}

func (c cut) of(name string) string {
	if c.bytes >= len(name) {
		return name
	}
	if c.fromEnd {
		return name[len(name)-c.bytes:]
	}
	return name[:c.bytes]
}

type indexKey struct {
	cuts            [2]cut
	database, table string
}

// anchor returns the longer of the texts with which each matching name starts and ends.
func (g glob) anchor() (string, cut) {
	first, last := strings.ToLower(g[0]), strings.ToLower(g[len(g)-1])
	if len(last) > len(first) {
		return last, cut{len(last), true}
	}
	return first, cut{len(first), false}
}

func newPatternIndex(patterns []Pattern) *patternIndex {
	x := &patternIndex{patterns: patterns, places: map[indexKey][]int{}}
	databases, settings := map[string]bool{}, map[[2]bool]bool{}
	for i, p := range patterns {
		var key indexKey
		key.database, key.cuts[0] = p.database.anchor()
		key.table, key.cuts[1] = p.table.anchor()
		x.places[key] = append(x.places[key], i)
		if !slices.Contains(x.cuts, key.cuts) {
			x.cuts = append(x.cuts, key.cuts)
		}
		if database := p.database.String(); !databases[database] {
			databases[database] = true
			x.byDatabase = append(x.byDatabase, p)
		}
		if p.Settings == nil {
			continue
		}
		if kind := [2]bool{p.Settings.needsDetails(), p.Settings.Triggers}; !settings[kind] {
			settings[kind] = true
			x.mapped = append(x.mapped, p)
		}
	}
	return x
}

// serves reports whether the index was made of this very list.
func (x *patternIndex) serves(patterns []Pattern) bool {
	return x != nil && len(patterns) > 0 && len(patterns) == len(x.patterns) && &patterns[0] == &x.patterns[0]
}

// candidates returns a part of a list, in its order, that holds every pattern which matches a name.
func (x *patternIndex) candidates(patterns []Pattern, n schema.Name) []Pattern {
	if !x.serves(patterns) {
		return patterns
	}
	database, table := strings.ToLower(n.Database), strings.ToLower(n.Table)
	var places []int
	for _, cuts := range x.cuts {
		places = append(places, x.places[indexKey{cuts, cuts[0].of(database), cuts[1].of(table)}]...)
	}
	slices.Sort(places)
	found := make([]Pattern, len(places))
	for i, place := range places {
		found[i] = patterns[place]
	}
	return found
}

// Indexed returns the rules with indexes of their long lists, so that a question about one table does not try every pattern.
// The answers are the same. A list that is replaced afterwards goes without, and none may be changed in place.
func (r Rules) Indexed() Rules {
	const short = 16
	if len(r.Tables) > short {
		r.tablesIndex = newPatternIndex(r.Tables)
	}
	if len(r.Exclude) > short {
		r.excludeIndex = newPatternIndex(r.Exclude)
	}
	return r
}

// entriesFor and exclusionsFor return patterns among which are all that match a table.
func (r Rules) entriesFor(n schema.Name) []Pattern    { return r.tablesIndex.candidates(r.Tables, n) }
func (r Rules) exclusionsFor(n schema.Name) []Pattern { return r.excludeIndex.candidates(r.Exclude, n) }

// entriesByDatabase returns entries that together cover the same databases as all of them do.
func (r Rules) entriesByDatabase() []Pattern {
	if r.tablesIndex.serves(r.Tables) {
		return r.tablesIndex.byDatabase
	}
	return r.Tables
}

// mappedEntries returns entries that answer HasMappings, NeedsDetails and AllowsTriggers as all of them do.
func (r Rules) mappedEntries() []Pattern {
	if r.tablesIndex.serves(r.Tables) {
		return r.tablesIndex.mapped
	}
	return r.Tables
}

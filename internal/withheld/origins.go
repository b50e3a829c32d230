package withheld

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Origins maps each new name of a withheld column to its first name. A configuration may go on using the first name, so an entry
// that comes to exclude ssn after that was renamed to tax must leave out tax. It is never changed in place.
type Origins map[string]string

// renamed adds the renames of the columns that are withheld.
func (o Origins) renamed(renamed map[string]string, withheld func(column string) bool) Origins {
	added := Origins{}
	for from, to := range renamed {
		if withheld(from) {
			added[strings.ToLower(to)] = cmp.Or(o[from], from)
		}
	}
	return o.with(added)
}

func (o Origins) with(other Origins) Origins {
	if len(other) == 0 {
		return o
	}
	joined := Origins{}
	maps.Copy(joined, o)
	maps.Copy(joined, other)
	return joined
}

// without forgets some of the new names.
func (o Origins) without(names []string) (kept Origins) {
	for name, first := range o {
		if !slices.Contains(names, name) {
			kept = kept.with(Origins{name: first})
		}
	}
	return kept
}

// newNames returns the names that these columns have got since.
func (o Origins) newNames(columns []string) (names []string) {
	for name, first := range o {
		if slices.Contains(columns, first) {
			names = append(names, name)
		}
	}
	return names
}

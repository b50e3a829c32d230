package withheld

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/transform"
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

// underNewNames returns a withholding that also covers the names which its columns have got since.
func (o Origins) underNewNames(w transform.Withholding) transform.Withholding {
	if len(o) == 0 {
		return w
	}
	named := w.Select(w.Columns)
	return w.Union(transform.WithholdingOf(slices.Collect(maps.Keys(o)), func(name string) mask.Mask { return named.MaskOf(o[name]) }))
}

package transform

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Withholding is what must not reach the target of one source table. Column
// names are the source's, in lower case and sorted. Its slices and maps are never changed in place.
type Withholding struct {
	// Table is set if the whole table is withheld.
	Table bool `json:"table,omitempty"`
	// Rows is set if only the rows that a filter admits may pass. Only the ledger sets it.
	Rows bool `json:"rows,omitempty"`
	// Columns are withheld. Masks has those of them that may pass under a mask, and the others are left out.
	Columns []string             `json:"columns,omitempty"`
	Masks   map[string]mask.Mask `json:"masks,omitempty"`
	// Only, unless it is nil, withholds every column that it does not list.
	Only []string `json:"only,omitzero"`
}

// IsZero reports whether nothing is withheld.
func (w Withholding) IsZero() bool {
	return !w.Table && !w.Rows && len(w.Columns) == 0 && w.Only == nil
}

// Hides reports whether Columns or Only withholds a column. It ignores Table.
func (w Withholding) Hides(column string) bool {
	return slices.Contains(w.Columns, column) || w.Only != nil && !slices.Contains(w.Only, column)
}

// MaskOf returns how much of a column may pass. It ignores Table.
func (w Withholding) MaskOf(column string) mask.Mask {
	if w.Only != nil && !slices.Contains(w.Only, column) {
		return mask.Omit
	}
	return w.namedMask(column)
}

// namedMask is MaskOf without regard to Only.
func (w Withholding) namedMask(column string) mask.Mask {
	if !slices.Contains(w.Columns, column) {
		return mask.Clear
	}
	return cmp.Or(w.Masks[column], mask.Omit)
}

// Omitted returns those of Columns that have no mask.
func (w Withholding) Omitted() []string {
	return slices.DeleteFunc(slices.Clone(w.Columns), func(column string) bool { return w.Masks[column] != mask.Clear })
}

// NeedsKey reports whether some column has a keyed mask.
func (w Withholding) NeedsKey() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(w.Masks)), mask.Mask.Keyed)
}

// WithholdingOf returns the withholding that gives each of some columns a mask.
func WithholdingOf(columns []string, maskOf func(column string) mask.Mask) (w Withholding) {
	for _, column := range NameSet(columns) {
		m := maskOf(column)
		if m != mask.Clear {
			w.Columns = append(w.Columns, column)
		}
		if m.Rewrites() {
			if w.Masks == nil {
				w.Masks = map[string]mask.Mask{}
			}
			w.Masks[column] = m
		}
	}
	return w
}

// Masking returns the withholding that has these masks.
func Masking(masks map[string]mask.Mask) Withholding {
	return WithholdingOf(slices.Collect(maps.Keys(masks)), func(column string) mask.Mask { return masks[column] })
}

// Select returns what is withheld of some of Columns, by their names alone.
func (w Withholding) Select(columns []string) Withholding { return WithholdingOf(columns, w.namedMask) }

// Union returns what either of the two withholds. Of two masks that show as much, it takes the other's.
func (w Withholding) Union(other Withholding) Withholding {
	union := Withholding{Columns: NameSet(w.Columns, other.Columns)}
	if len(w.Masks)+len(other.Masks) > 0 {
		union = WithholdingOf(union.Columns, func(column string) mask.Mask { return mask.Strongest(other.namedMask(column), w.namedMask(column)) })
	}
	union.Table, union.Rows, union.Only = w.Table || other.Table, w.Rows || other.Rows, w.Only
	if w.Only == nil {
		union.Only = other.Only
	} else if other.Only != nil {
		union.Only = slices.DeleteFunc(slices.Clone(w.Only), func(column string) bool { return !slices.Contains(other.Only, column) })
	}
	return union
}

// Renamed returns the withholding after columns got new names. The old names
// stay withheld, since a restore may bring them back.
func (w Withholding) Renamed(renamed map[string]string) Withholding {
	after := w
	for from, to := range renamed {
		m := w.MaskOf(from)
		if m != mask.Clear {
			after = after.Union(Masking(map[string]mask.Mask{strings.ToLower(to): m}))
		}
		if m != mask.Omit && slices.Contains(w.Only, from) {
			after.Only = NameSet(after.Only, []string{to})
		}
	}
	return after
}

// NameSet joins lists of column names into one that is in lower case, sorted and free of duplicates. It is nil if all are
// empty.
func NameSet(lists ...[]string) []string {
	names := slices.Concat(lists...)
	for i, name := range names {
		names[i] = strings.ToLower(name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ColumnNames is the NameSet of a table's columns.
func ColumnNames(t *schema.Table) []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return NameSet(names)
}

// UnderFormerNames returns what is withheld of Columns, under the names that they had before these renames. The renames are in
// the order of their statements, and a column that none of them concerns is left out.
func (w Withholding) UnderFormerNames(renames []map[string]string) (former Withholding) {
	for _, column := range w.Columns {
		name := column
		for _, renamed := range slices.Backward(renames) {
			for from, to := range renamed {
				if strings.EqualFold(to, name) {
					name = from
					break
				}
			}
		}
		if name != column {
			former = former.Union(Masking(map[string]mask.Mask{name: w.namedMask(column)}))
		}
	}
	return former
}

package transform

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/pkg/schema"
)

// Withholding is what must not reach the target of one source table. Column
// names are the source's, in lower case and sorted. Its slices are never changed in place.
type Withholding struct {
	// Table is set if the whole table is withheld.
	Table bool `json:"table,omitempty"`
	// Columns are withheld.
	Columns []string `json:"columns,omitempty"`
	// Only, unless it is nil, withholds every column that it does not list.
	Only []string `json:"only,omitzero"`
}

// IsZero reports whether nothing is withheld.
func (w Withholding) IsZero() bool { return !w.Table && len(w.Columns) == 0 && w.Only == nil }

// Hides reports whether Columns or Only withholds a column. It ignores Table.
func (w Withholding) Hides(column string) bool {
	return slices.Contains(w.Columns, column) || w.Only != nil && !slices.Contains(w.Only, column)
}

// Union returns what either of the two withholds.
func (w Withholding) Union(other Withholding) Withholding {
	union := Withholding{Table: w.Table || other.Table, Columns: NameSet(w.Columns, other.Columns), Only: w.Only}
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
		if w.Hides(from) {
			after.Columns = NameSet(after.Columns, []string{to})
		} else if slices.Contains(w.Only, from) {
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

// FormerNames returns the names that columns had before these renames, which are in the order of their statements.
func FormerNames(columns []string, renames []map[string]string) (former []string) {
	for _, column := range columns {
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
			former = append(former, name)
		}
	}
	return NameSet(former)
}

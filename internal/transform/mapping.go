package transform

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/pkg/schema"
)

// Mode is how a table's rows are written.
type Mode string

// The modes. The first two need the binlog, and the others are loads.
const (
	CDCMerge          Mode = "cdc_merge"
	CDCAppend         Mode = "cdc_append"
	FullReplace       Mode = "full_replace"
	FullAppend        Mode = "full_append"
	FullUpsert        Mode = "full_upsert"
	IncrementalUpsert Mode = "incremental_upsert"
	IncrementalAppend Mode = "incremental_append"
)

// Loads reports whether the mode is one of `load`.
func (m Mode) Loads() bool { return m != "" && m != CDCMerge && m != CDCAppend }

// Appends reports whether the target's rows never change.
func (m Mode) Appends() bool { return m == CDCAppend || m == FullAppend || m == IncrementalAppend }

// Upserts reports whether rows stay that the source no longer has.
func (m Mode) Upserts() bool { return m == FullUpsert || m == IncrementalUpsert }

// Incremental reports whether the mode reads from a watermark.
func (m Mode) Incremental() bool { return m == IncrementalUpsert || m == IncrementalAppend }

// Mapping is what decides a target table's columns and rows. The zero one gives a
// mirror. It is stored with the table, which is copied again when it changes.
type Mapping struct {
	// Mode is "" for cdc_merge and full_replace.
	Mode Mode `json:"mode,omitempty"`
	// These name the source's columns, in lower case.
	Columns        []string          `json:"columns,omitempty"`
	ExcludeColumns []string          `json:"exclude_columns,omitempty"`
	Key            []string          `json:"key,omitempty"`
	Rename         map[string]string `json:"rename,omitempty"`
	Cursor         string            `json:"cursor,omitempty"`
	Metadata       bool              `json:"metadata,omitempty"`
	// Merge makes the table one shard of its target.
	Merge bool   `json:"merge,omitempty"`
	Where string `json:"where,omitempty"`
	Query string `json:"query,omitempty"`
	// Inherited is what the table withholds beyond its entry, because its data was withheld
	// under another name. It goes by the source's present column names. Only a record's lens has it.
	Inherited Withholding `json:"inherited,omitzero"`
}

// Equal reports whether two lenses come from the same settings.
func (l Mapping) Equal(other Mapping) bool {
	l.Inherited, other.Inherited = Withholding{}, Withholding{}
	return reflect.DeepEqual(l, other)
}

// ChangesDefinition reports whether the target's definition is not the source's.
func (l Mapping) ChangesDefinition() bool {
	l.Where, l.Query = "", ""
	return !l.Equal(Mapping{}) || !l.Inherited.IsZero()
}

// Accumulates reports whether the target holds more than one source table's present rows.
func (l Mapping) Accumulates() bool { return l.Merge || l.Mode != "" }

// HidesColumns reports whether some columns are left out.
func (l Mapping) HidesColumns() bool {
	return len(l.Columns)+len(l.ExcludeColumns) > 0 || !l.Inherited.IsZero()
}

// Includes reports whether the entry keeps a column, in lower case.
func (l Mapping) Includes(column string) bool {
	return (l.Columns == nil || slices.Contains(l.Columns, column)) && !slices.Contains(l.ExcludeColumns, column)
}

// ResolvedMapping is all that a projection depends on, but for the definition.
type ResolvedMapping struct {
	Mapping
	// Secondary is set for an outlet that has no foreign keys.
	Secondary bool `json:"branch,omitempty"`
	// Aliases gives, for each column that the source has renamed, the name by which
	// the Lens knows it. So a column that is left out stays so.
	Aliases map[string]string `json:"aliases,omitempty"`
}

// AfterAlter returns the viewpoint after a statement.
func (v ResolvedMapping) AfterAlter(renamed map[string]string, dropped func(column string) bool) ResolvedMapping {
	aliases := map[string]string{}
	for name, alias := range v.Aliases {
		if renamed[name] == "" && !dropped(name) {
			aliases[name] = alias
		}
	}
	for from, to := range renamed {
		if known := cmp.Or(v.Aliases[from], from); known != strings.ToLower(to) {
			aliases[strings.ToLower(to)] = known
		}
	}
	v.Inherited = v.Inherited.Renamed(renamed)
	if v.Aliases = nil; len(aliases) > 0 && v.ChangesDefinition() {
		v.Aliases = aliases
	}
	return v
}

// configuredName is the name by which the lens knows a column: its own if the lens has that.
func (v ResolvedMapping) configuredName(column string) string {
	column = strings.ToLower(column)
	if slices.Contains(v.Columns, column) || slices.Contains(v.ExcludeColumns, column) || slices.Contains(v.Key, column) || v.Rename[column] != "" {
		return column
	}
	return cmp.Or(v.Aliases[column], column)
}

// Withholds reports whether a column of the source is left out, by its name or by one that it had.
func (v ResolvedMapping) Withholds(column string) bool {
	column = strings.ToLower(column)
	return !v.Includes(v.configuredName(column)) || slices.Contains(v.ExcludeColumns, v.Aliases[column]) || v.Inherited.Hides(column)
}

// WithMapping returns the viewpoint of the same table under other settings.
func (v ResolvedMapping) WithMapping(l Mapping) ResolvedMapping {
	l.Inherited = v.Inherited
	v.Mapping = l
	return v
}

// MissingRenamedColumns lists the columns that the lens renames and the table lacks.
func (v ResolvedMapping) MissingRenamedColumns(t *schema.Table) []string {
	named := slices.Sorted(maps.Keys(v.Rename))
	return slices.DeleteFunc(named, func(name string) bool { return v.find(t, name) >= 0 || t.Column(name) >= 0 })
}

func (v ResolvedMapping) find(t *schema.Table, name string) int {
	return slices.IndexFunc(t.Columns, func(c schema.Column) bool { return v.configuredName(c.Name) == name })
}

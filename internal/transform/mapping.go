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

// Loads reports whether the mode belongs to the `load` command.
func (m Mode) Loads() bool { return m != "" && m != CDCMerge && m != CDCAppend }

// Appends reports whether rows are only added to the target, and never changed.
func (m Mode) Appends() bool { return m == CDCAppend || m == FullAppend || m == IncrementalAppend }

// Upserts reports whether the target's rows are updated by key, and stay after the source has deleted them.
func (m Mode) Upserts() bool { return m == FullUpsert || m == IncrementalUpsert }

// Incremental reports whether the mode reads from a watermark.
func (m Mode) Incremental() bool { return m == IncrementalUpsert || m == IncrementalAppend }

// Mapping holds the settings that decide a target table's columns and rows. The zero Mapping gives a plain mirror. It is stored
// with the table's record, and the table is copied again when it changes.
type Mapping struct {
	// Mode is "" for cdc_merge and full_replace.
	Mode Mode `json:"mode,omitempty"`
	// Columns, ExcludeColumns, Key, Rename and Cursor name the source's columns, in lower case.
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
	// Inherited is what the table withholds in addition to its entry, because its data was withheld under another name. It uses the
	// source's present column names. It is set only in the mapping of a table's record, never in the configuration's.
	Inherited Withholding `json:"inherited,omitzero"`
}

// Equal reports whether two mappings come from the same settings. It ignores Inherited.
func (m Mapping) Equal(other Mapping) bool {
	m.Inherited, other.Inherited = Withholding{}, Withholding{}
	return reflect.DeepEqual(m, other)
}

// ChangesDefinition reports whether the target table's definition differs from the source's.
func (m Mapping) ChangesDefinition() bool {
	m.Where, m.Query = "", ""
	return !m.Equal(Mapping{}) || !m.Inherited.IsZero()
}

// Accumulates reports whether the target holds more than the present rows of one source table: other shards, or past rows.
func (m Mapping) Accumulates() bool { return m.Merge || m.Mode != "" }

// HidesColumns reports whether some columns are left out.
func (m Mapping) HidesColumns() bool {
	return len(m.Columns)+len(m.ExcludeColumns) > 0 || !m.Inherited.IsZero()
}

// Includes reports whether the settings keep a column, whose name must be in lower case. It ignores Inherited.
func (m Mapping) Includes(column string) bool {
	return (m.Columns == nil || slices.Contains(m.Columns, column)) && !slices.Contains(m.ExcludeColumns, column)
}

// ResolvedMapping is a Mapping as it applies to one destination now. Together with the source's definition, it decides the
// Projection.
type ResolvedMapping struct {
	Mapping
	// Secondary is set for a destination other than the primary one. It gets no foreign keys.
	Secondary bool `json:"branch,omitempty"`
	// Aliases maps the present name of each column that the source has renamed to the name that the Mapping uses. So a column that
	// is left out stays out after a rename.
	Aliases map[string]string `json:"aliases,omitempty"`
}

// AfterAlter returns the mapping after an ALTER TABLE. Renamed maps old column names, in lower case, to new ones.
func (r ResolvedMapping) AfterAlter(renamed map[string]string, dropped func(column string) bool) ResolvedMapping {
	aliases := map[string]string{}
	for name, alias := range r.Aliases {
		if renamed[name] == "" && !dropped(name) {
			aliases[name] = alias
		}
	}
	for from, to := range renamed {
		if known := cmp.Or(r.Aliases[from], from); known != strings.ToLower(to) {
			aliases[strings.ToLower(to)] = known
		}
	}
	r.Inherited = r.Inherited.Renamed(renamed)
	r.Aliases = nil
	if len(aliases) > 0 && r.ChangesDefinition() {
		r.Aliases = aliases
	}
	return r
}

// configuredName returns the name that the settings use for a column. That is its present name if the settings mention it, and
// otherwise its alias, if it has one.
func (r ResolvedMapping) configuredName(column string) string {
	column = strings.ToLower(column)
	if slices.Contains(r.Columns, column) || slices.Contains(r.ExcludeColumns, column) || slices.Contains(r.Key, column) || r.Rename[column] != "" {
		return column
	}
	return cmp.Or(r.Aliases[column], column)
}

// Withholds reports whether a column of the source is left out, under its present name or a former one.
func (r ResolvedMapping) Withholds(column string) bool {
	column = strings.ToLower(column)
	return !r.Includes(r.configuredName(column)) || slices.Contains(r.ExcludeColumns, r.Aliases[column]) || r.Inherited.Hides(column)
}

// WithMapping returns the mapping of the same table under other settings. It keeps the aliases and what is inherited.
func (r ResolvedMapping) WithMapping(m Mapping) ResolvedMapping {
	m.Inherited = r.Inherited
	r.Mapping = m
	return r
}

// MissingRenamedColumns lists the columns that the mapping renames and the table lacks.
func (r ResolvedMapping) MissingRenamedColumns(t *schema.Table) []string {
	named := slices.Sorted(maps.Keys(r.Rename))
	return slices.DeleteFunc(named, func(name string) bool { return r.find(t, name) >= 0 || t.Column(name) >= 0 })
}

func (r ResolvedMapping) find(t *schema.Table, name string) int {
	return slices.IndexFunc(t.Columns, func(c schema.Column) bool { return r.configuredName(c.Name) == name })
}

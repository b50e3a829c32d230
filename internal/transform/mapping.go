package transform

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/condition"
	"github.com/replicatord/replicatord/internal/mask"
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

// Deletes says what becomes of a row that the source deletes.
type Deletes string

// The values of the setting deletes. With the last two, the table is an archive.
const (
	ApplyDeletes  Deletes = ""
	IgnoreDeletes Deletes = "ignore"
	MarkDeletes   Deletes = "mark"
)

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
	Merge bool `json:"merge,omitempty"`
	// Where is any SQL in a load, and otherwise what package condition can judge.
	Where string `json:"where,omitempty"`
	Query string `json:"query,omitempty"`
	// Masks is keyed by the source's columns, in lower case.
	Masks   map[string]mask.Mask `json:"masks,omitempty"`
	Deletes Deletes              `json:"deletes,omitempty"`
	// Confined is set if the target table also holds rows that Where does not admit, which must not be touched. That is so on
	// the way back from a cutover of filtered tables.
	Confined bool `json:"confined,omitempty"`
	// Inherited is what the table withholds in addition to its entry, because its data was withheld under another name. It uses the
	// source's present column names. It is set only in the mapping of a table's record, never in the configuration's.
	Inherited Withholding `json:"inherited,omitzero"`
}

// Equal reports whether two mappings come from the same settings. It ignores Inherited.
func (m Mapping) Equal(other Mapping) bool {
	m.Inherited, other.Inherited = Withholding{}, Withholding{}
	return reflect.DeepEqual(m, other)
}

// EqualButForFilter is Equal for mappings that may admit other rows.
func (m Mapping) EqualButForFilter(other Mapping) bool {
	m.Where = other.Where
	return m.Equal(other)
}

// ChangesDefinition reports whether the target table's definition differs from the source's.
func (m Mapping) ChangesDefinition() bool {
	m.Where, m.Query, m.Confined = "", "", false
	return !m.Equal(Mapping{}) || !m.Inherited.IsZero()
}

// Accumulates reports whether the target holds more than the present rows of one source table: other shards, or past rows.
func (m Mapping) Accumulates() bool { return m.Merge || m.Mode != "" || m.Archives() }

// Archives reports whether the target keeps the rows that the source deletes.
func (m Mapping) Archives() bool { return m.Deletes != ApplyDeletes }

// Filters reports whether some rows may be left out.
func (m Mapping) Filters() bool { return !condition.AdmitsAll(m.Where) }

// HidesColumns reports whether some columns are left out or masked.
func (m Mapping) HidesColumns() bool {
	return len(m.Columns)+len(m.ExcludeColumns)+len(m.Masks) > 0 || !m.Inherited.IsZero()
}

// NeedsKey reports whether some column has a keyed mask.
func (m Mapping) NeedsKey() bool {
	return Withholding{Masks: m.Masks}.NeedsKey() || m.Inherited.NeedsKey()
}

// Withholding returns what the settings withhold of the columns. It ignores Inherited.
func (m Mapping) Withholding() Withholding {
	return Withholding{Columns: NameSet(m.ExcludeColumns), Only: NameSet(m.Columns)}.Union(Masking(m.Masks))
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
	// FilterColumns maps each name in Where whose column the source has renamed to that column's present name.
	FilterColumns map[string]string `json:"filter_columns,omitempty"`
	// Instants has the times in Where as they are in UTC, going by the source's time zone when the table's copy was planned.
	Instants map[string]string `json:"instants,omitempty"`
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
	r.Inherited, r.FilterColumns = r.Inherited.Renamed(renamed), r.filterColumnsAfter(renamed, dropped)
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

// MaskOf returns how much the target gets of a column of the source. The strongest setting counts that names the column by its
// present name or a former one.
func (r ResolvedMapping) MaskOf(column string) mask.Mask {
	column = strings.ToLower(column)
	if !r.Includes(r.configuredName(column)) || slices.Contains(r.ExcludeColumns, r.Aliases[column]) {
		return mask.Omit
	}
	return mask.Strongest(r.Masks[column], r.Masks[r.Aliases[column]], r.Inherited.MaskOf(column))
}

// Withholds reports whether the values of a column must not reach the target, because it is left out or masked.
func (r ResolvedMapping) Withholds(column string) bool { return r.MaskOf(column) != mask.Clear }

// LeavesOut reports whether the target lacks a column altogether.
func (r ResolvedMapping) LeavesOut(column string) bool { return r.MaskOf(column) == mask.Omit }

// ShowsAlike reports whether two mappings give the target the same of each of a table's columns.
func (r ResolvedMapping) ShowsAlike(other ResolvedMapping, t *schema.Table) bool {
	return !slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return r.MaskOf(c.Name) != other.MaskOf(c.Name) })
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

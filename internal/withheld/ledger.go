// Package withheld decides what of the source's data must not reach the target. It does no I/O.
//
// The configuration withholds by name, and the source changes names. So a Ledger, which
// is stored with the pipeline, remembers what is withheld of each table and follows it.
//
// Callers can rely on this:
//   - The ledger commits with the position, and so speaks of the names at that position, unless it has a Gap.
//   - What it withholds of a name outlasts a DROP or a RENAME, since a restore may bring the table back.
//   - A change of the configuration never takes anything out of it. A person's Consent does.
//   - It holds names and settings, and never a value or the key of the masks.
//
// A masked column counts as withheld, and its mask goes along with it. A filter does not follow its rows, since it may mean
// nothing for their next table. That table is held back instead, until it has a filter of its own (rows.go).
package withheld

import (
	"reflect"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Ledger is what a pipeline withholds. Column names are as transform.NameSet gives them.
type Ledger struct {
	// Rules are those of the last leader's configuration.
	Rules []Rule `json:"rules,omitempty"`
	// Matched holds a key for each pattern and column of those rules that the source has ever had.
	Matched []string `json:"matched,omitempty"`
	// Tables is keyed by the quoted name.
	Tables map[string]Table `json:"tables,omitempty"`
	// Signatures describe the tables of which a rule withholds data.
	Signatures []Signature `json:"outlines,omitempty"`
	// Filtered describes the tables that are filtered, and Retired holds the filters that their entries have had before.
	Filtered []Signature `json:"filtered,omitempty"`
	Retired  []Filter    `json:"retired,omitempty"`
	// KeyCheck is the check value of the key that the target's values are masked with. NextKeyCheck is that of a key which a
	// person has allowed in its place.
	KeyCheck     string `json:"key_check,omitempty"`
	NextKeyCheck string `json:"next_key_check,omitempty"`
	// Gap is set while the ledger is behind the position.
	Gap *Gap `json:"gap,omitempty"`
	// Common holds the column names of withheld data that replicated tables have too, such as id. Such a name alone does not show
	// that a table is a copy of withheld data.
	Common  []string `json:"common,omitempty"`
	Consent *Consent `json:"consent,omitempty"`

	changed, upgraded bool
}

// Table is what is known of the data under one source name.
type Table struct {
	Name schema.Name `json:"name"`
	// Withheld is what every destination leaves out, and ByTarget what each leaves out where they differ.
	Withheld transform.Withholding `json:"withheld,omitzero"`
	ByTarget ByTarget              `json:"by_target,omitempty"`
	Origins  Origins               `json:"origins,omitempty"`
	// Columns holds the table's last known columns. It is kept only if something of the table is withheld.
	Columns []string `json:"columns,omitempty"`
	// Doubtful are the columns that may hold data withheld elsewhere. They hold the table back.
	Doubtful []string `json:"doubtful,omitempty"`
	// HeldWith are all the columns of a table that is held back, by which a copy of it is recognized.
	HeldWith []string `json:"held_with,omitempty"`
	// Copied are the columns that are known to be the table's own, although their names are withheld elsewhere.
	Copied []string `json:"copied,omitempty"`
	// Disclosed are the columns that were withheld or doubtful until a person allowed them.
	Disclosed []string `json:"disclosed,omitempty"`
	// AllRows is set once a person has allowed the rows of a table that seemed to have those of a filtered one.
	AllRows bool `json:"all_rows,omitempty"`
	// Scratch is zero unless a pattern with a star excludes the name.
	Scratch Scratch `json:"scratch,omitzero"`
	// SwappedIn are the columns of the last scratch table that took this name.
	SwappedIn   []string    `json:"swapped_in,omitempty"`
	Uncertainty Uncertainty `json:"uncertainty,omitempty"`
}

// Record is one destination of a source table, as the pipeline has stored it.
type Record struct {
	Source, Target schema.Name
	Mapping        transform.ResolvedMapping
}

// Empty reports whether nothing is withheld. A nil ledger is empty.
func (l *Ledger) Empty() bool { return l == nil || len(l.Rules)+len(l.Tables) == 0 }

// TakeChanged returns the ledger if it has changed since the last call, and else nil.
func (l *Ledger) TakeChanged() *Ledger {
	if l == nil || !l.changed {
		return nil
	}
	l.changed = false
	return l
}

// HidesColumns reports whether any table may inherit withheld columns.
func (l *Ledger) HidesColumns() bool {
	if l == nil {
		return false
	}
	for _, t := range l.Tables {
		if len(t.Withheld.Columns) > 0 || t.Withheld.Only != nil || len(t.ByTarget) > 0 {
			return true
		}
	}
	return false
}

// Inherited returns what a destination of a table must leave out in addition to what its own settings do.
func (l *Ledger) Inherited(r filter.Rules, name, target schema.Name, own transform.Mapping) transform.Withholding {
	if l == nil {
		return transform.Withholding{}
	}
	t := l.Tables[name.SQL()]
	if len(t.ByTarget)+len(t.Origins) > 0 { // What these mean for a destination depends on the configuration.
		t = l.table(r, name)
	}
	stored := t.Withheld.Union(t.ByTarget.of(target.SQL()))
	configured := own.Withholding()
	named, byOwnName := stored.Select(stored.Columns), configured.Select(configured.Columns)
	inherited := stored.Select(selectNames(stored.Columns, func(column string) bool { return byOwnName.MaskOf(column).ShowsMoreThan(named.MaskOf(column)) }))
	if own.Columns == nil {
		inherited.Only = stored.Only
	}
	return inherited
}

// DiffersByTarget reports whether what is left out of the data under a name depends on the target table.
func (l *Ledger) DiffersByTarget(name schema.Name) bool {
	return l != nil && len(l.Tables[name.SQL()].ByTarget) > 0
}

// GivesListedName reports whether a rename gives a column that some destination leaves out a name which that destination lists.
func (l *Ledger) GivesListedName(r filter.Rules, name schema.Name, from, to string) bool {
	t := l.table(r, name)
	return slices.ContainsFunc(r.Destinations(name), func(d filter.Destination) bool {
		return slices.Contains(d.Columns, strings.ToLower(to)) && t.leftOutOf(d).MaskOf(from) == mask.Omit
	})
}

// Disclosed returns the columns of a table that a person has allowed.
func (l *Ledger) Disclosed(name schema.Name) []string {
	if l == nil {
		return nil
	}
	return l.Tables[name.SQL()].Disclosed
}

// WithholdDerived withholds those of these columns that are computed from columns which no destination takes.
func (l *Ledger) WithholdDerived(r filter.Rules, name schema.Name, definition *schema.Table, columns []string) {
	if l.Empty() || len(columns) == 0 {
		return
	}
	t := l.table(r, name)
	derived := transform.DerivedColumns(definition, t.Withheld.Hides, slices.Concat(t.Withheld.Only, t.Disclosed))
	t.Withheld.Columns = transform.NameSet(t.Withheld.Columns, among(derived, columns))
	l.put(r, t)
}

// WithholdFormerNames withholds a table's excluded and masked columns under the names that they had before these renames.
func (l *Ledger) WithholdFormerNames(r filter.Rules, name schema.Name, renames []map[string]string) {
	t := l.table(r, name)
	t.Withheld = t.Withheld.Union(r.Withholding(name).UnderFormerNames(renames))
	t.ByTarget = t.ByTarget.each(func(w transform.Withholding) transform.Withholding { return w.Union(w.UnderFormerNames(renames)) })
	l.put(r, t)
}

// table returns what the ledger and the configuration together withhold under a name.
func (l *Ledger) table(r filter.Rules, name schema.Name) Table {
	t, configured := l.Tables[name.SQL()], r.Withholding(name)
	if t.Withheld.Only != nil { // the stored list is the better one: it also has the new names of the listed columns
		configured.Only = nil
	}
	t.Name, t.Withheld = name, t.Withheld.Union(t.Origins.underNewNames(configured))
	t.ByTarget = t.ByTarget.under(configuredByTarget(r, name), t.Origins)
	return t
}

// leftOutOf returns all that one of the table's destinations leaves out.
func (t Table) leftOutOf(d filter.Destination) transform.Withholding {
	return t.Withheld.Union(t.ByTarget.of(d.Target.SQL()))
}

// hiddenFromAny reports whether at least one destination of the table's data leaves out a column.
func (t Table) hiddenFromAny(column string) bool {
	return t.Withheld.Hides(column) || t.ByTarget.union().Hides(column)
}

// put stores a table, unless the configuration already says as much. That keeps
// the ledger small where one pattern stands for thousands of tables.
func (l *Ledger) put(r filter.Rules, t Table) {
	if reflect.DeepEqual(t, l.table(r, t.Name)) {
		return
	}
	if l.Tables == nil {
		l.Tables = map[string]Table{}
	}
	l.Tables[t.Name.SQL()], l.changed = t, true
}

func (l *Ledger) remove(name schema.Name) {
	if _, found := l.Tables[name.SQL()]; found {
		delete(l.Tables, name.SQL())
		l.changed = true
	}
}

// Observation is a table that is being copied.
type Observation struct {
	Name schema.Name
	// Columns is nil while its definition is not known.
	Columns []string
	Records []Record
}

// Observe notes what is left out of tables that are being copied, and which of their columns are their own.
func (l *Ledger) Observe(r filter.Rules, observations []Observation) {
	if l.Empty() {
		return
	}
	for _, o := range observations {
		l.noteWithheld(r, o)
	}
	known := l.knownColumns()
	identifying := known.identifying()
	for _, o := range observations {
		if !r.Chooses(o.Name) {
			continue
		}
		t := l.table(r, o.Name)
		copied := selectNames(o.Columns, func(column string) bool { return !t.Withheld.Hides(column) })
		t.Copied = transform.NameSet(t.Copied, selectNames(copied, known.withheldSomewhere))
		l.put(r, t)
		if common := transform.NameSet(l.Common, selectNames(copied, func(column string) bool { return identifying[column] })); len(common) > len(l.Common) {
			l.Common, l.changed = common, true
		}
	}
}

func (l *Ledger) noteWithheld(r filter.Rules, o Observation) {
	mappings := resolvedMappings(r, o.Name, o.Records)
	if len(mappings) == 0 {
		return
	}
	hidden := func(column string) bool { return withheldByAll(mappings, column) }
	t, names := l.table(r, o.Name), o.Columns
	for _, mapping := range mappings {
		for renamed := range mapping.Aliases {
			names = transform.NameSet(names, []string{renamed})
		}
	}
	t.Withheld = t.Withheld.Union(transform.WithholdingOf(names, func(column string) mask.Mask { return weakestMask(mappings, column) }))
	if t.Withheld.Only != nil {
		t.Withheld.Only = transform.NameSet(t.Withheld.Only, without(names, t.Withheld.Omitted()))
	}
	l.noteFiltered(t, o.Columns)
	t.ByTarget = t.ByTarget.observed(r.Destinations(o.Name), mappings, names)
	_, stored := l.Tables[o.Name.SQL()]
	named := slices.ContainsFunc(l.Rules, func(rule Rule) bool { return rule.Literal && rule.Example == o.Name })
	if o.Columns != nil && (len(t.ByTarget) > 0 || !t.Withheld.IsZero() && (stored || named || t.Withheld.Only != nil)) {
		t.Columns = o.Columns
	}
	l.signatures().note(o.Name, o.Columns, transform.Withholding{Columns: selectNames(o.Columns, hidden)}, t.ByTarget)
	l.put(r, t)
}

// resolvedMappings returns the mapping of each destination that the configuration gives a table, with the stored aliases.
func resolvedMappings(r filter.Rules, name schema.Name, records []Record) (mappings []transform.ResolvedMapping) {
	for _, o := range r.Destinations(name) {
		mapping := transform.ResolvedMapping{Mapping: o.Mapping}
		for _, record := range records {
			if mapping.Aliases == nil || record.Target == o.Target && record.Mapping.Aliases != nil {
				mapping.Aliases = record.Mapping.Aliases
			}
		}
		mappings = append(mappings, mapping)
	}
	return mappings
}

func withheldByAll(mappings []transform.ResolvedMapping, column string) bool {
	return weakestMask(mappings, column) != mask.Clear
}

// weakestMask returns the most that any of the mappings shows of a column.
func weakestMask(mappings []transform.ResolvedMapping, column string) mask.Mask {
	weakest := mask.Omit
	for _, mapping := range mappings {
		weakest = mask.Weakest(weakest, mapping.MaskOf(column))
	}
	return weakest
}

// selectNames returns the names that pass a test; nil if none does.
func selectNames(names []string, passes func(string) bool) (kept []string) {
	for _, name := range names {
		if passes(name) {
			kept = append(kept, name)
		}
	}
	return kept
}

func without(names, others []string) []string {
	return selectNames(names, func(name string) bool { return !slices.Contains(others, name) })
}

func among(names, others []string) []string {
	return selectNames(names, func(name string) bool { return slices.Contains(others, name) })
}

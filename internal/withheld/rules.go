package withheld

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Rule is what one exclusion, or one entry that withholds columns or rows, withholds of its tables.
type Rule struct {
	Pattern string `json:"pattern"`
	// Example is a name that stands for those tables. With Literal, it is the only one.
	Example schema.Name `json:"example"`
	Literal bool        `json:"literal,omitempty"`
	// Withheld has Table set for an exclusion.
	Withheld transform.Withholding `json:"withheld"`
	Filter   Filter                `json:"filter,omitzero"`
}

// Source is what the source has now.
type Source interface {
	// Tables lists the tables of every database that can hold chosen ones.
	Tables() []schema.Name
	// Columns is a table's transform.NameSet, and nil if there is no such table.
	Columns(schema.Name) []string
	// HasObject reports whether a routine, a trigger or an event has a name, which an exclusion may stand for too.
	HasObject(schema.Name) bool
	// Prefetch announces that Columns is about to be called for these tables.
	Prefetch([]schema.Name)
}

// Configuration is one instance's rules.
type Configuration struct {
	filter.Rules
	// Fingerprint is equal for instances that choose and map tables alike.
	Fingerprint string
	// KeyCheck is the check value of the key of the masks, or "".
	KeyCheck string
}

func withholds(r filter.Rules, p filter.Pattern) bool {
	return p.Settings != nil && (p.Settings.HidesColumns() || p.Settings.Filters() && !r.Loads)
}

// applies reports whether a configuration withholds anything.
func applies(r filter.Rules) bool {
	return len(r.Exclude) > 0 || slices.ContainsFunc(r.Tables, func(p filter.Pattern) bool { return withholds(r, p) })
}

func newRule(r filter.Rules, p filter.Pattern) Rule {
	return Rule{Pattern: p.Canonical(), Example: r.SourceName(p.Example().Database, p.Example().Table), Literal: p.Literal()}
}

func exclusions(r filter.Rules) (rules []Rule) {
	for _, p := range r.Exclude {
		rule := newRule(r, p)
		rule.Withheld.Table = true
		rules = append(rules, rule)
	}
	return rules
}

func describe(r filter.Rules) []Rule {
	rules := exclusions(r)
	for _, p := range r.Tables {
		if withholds(r, p) {
			rule := newRule(r, p)
			rule.Withheld, rule.Filter = r.Withholding(rule.Example), filterOf(r, p)
			rules = append(rules, rule)
		}
	}
	return rules
}

// matchKey returns the key in Ledger.Matched for a column of a pattern's tables, or for the pattern itself if column is "".
func matchKey(pattern, column string) string { return pattern + "\n" + column }

// HasMatched reports whether the source has ever had a table for an entry that withholds columns.
func (l *Ledger) HasMatched(p filter.Pattern) bool {
	return l != nil && slices.Contains(l.Matched, matchKey(p.Canonical(), ""))
}

func namedColumns(p filter.Pattern) []string {
	if p.Settings == nil {
		return nil
	}
	return slices.Concat(p.Settings.Columns, p.Settings.ExcludeColumns, slices.Sorted(maps.Keys(p.Settings.Masks)))
}

// Upgraded returns the ledger of a pipeline that has none stored. The rules
// that are in force count as having matched, since their past is unknown.
func Upgraded(inForce filter.Rules) *Ledger {
	l := &Ledger{Rules: exclusions(inForce), changed: applies(inForce), upgraded: applies(inForce)}
	for _, p := range slices.Concat(inForce.Exclude, inForce.Tables) {
		for _, column := range append(namedColumns(p), "") {
			l.Matched = append(l.Matched, matchKey(p.Canonical(), column))
		}
	}
	return l
}

// JustUpgraded reports whether the ledger has the rules of an earlier release, and was never stored.
func (l *Ledger) JustUpgraded() bool { return l.upgraded }

// InStepWith reports whether a leader with these rules has adopted the ledger, and has left nothing to ask the source.
func (l *Ledger) InStepWith(r filter.Rules) bool {
	return !l.upgraded && l.Gap == nil && reflect.DeepEqual(describe(r), l.Rules)
}

// Adoption is what a leader must do about its configuration.
type Adoption struct {
	// RulesChanged is set if the last leader had other rules for withholding.
	RulesChanged bool
	// Disclosed are the tables that a Consent has released.
	Disclosed []schema.Name
	// Rekeyed is set if the masks have another key from now on.
	Rekeyed bool
}

// Adopt makes a configuration's rules the ledger's. It fails for a rule that has never matched,
// and if the configuration withholds less without a Consent. After an error, discard the ledger.
func (l *Ledger) Adopt(c Configuration, source Source, records []Record) (a Adoption, err error) {
	var errs []error
	var allowed []Disclosure
	for _, d := range l.Disclosures(c.Rules, source, records) {
		if part, found := l.Consent.allowed(c, d); found {
			allowed, a.Disclosed = append(allowed, part), append(a.Disclosed, d.Table)
		} else if d.ByEdit {
			errs = append(errs, fault.New(fault.WithholdsLess, fmt.Sprintf("this configuration would copy what the pipeline withholds of %s: %s", d.Table, d.What),
				fmt.Sprintf("give this instance the current configuration; or, to withhold less, run %s with this one", discloseCommand(d.Table))))
		}
	}
	const namesPerQuery = 1000
	for names := range slices.Chunk(excludedByName(c.Rules), namesPerQuery) {
		source.Prefetch(names)
	}
	matched, unmatched := l.match(c.Rules, source)
	// A misspelt rule explains why less is withheld, and disclosing would be the wrong remedy.
	if unmatched != nil {
		return a, unmatched
	}
	if len(errs) > 0 {
		return a, errors.Join(errs...)
	}
	if err := l.CheckKey(c, records); err != nil {
		return a, err
	}
	rules := describe(c.Rules)
	a.RulesChanged, a.Rekeyed = !reflect.DeepEqual(rules, l.Rules), l.adoptKey(c, rules, records)
	l.retireFilters(rules)
	if l.Consent != nil && (a.RulesChanged || l.Consent.Fingerprint == c.Fingerprint) {
		l.Consent, l.changed = nil, true
	}
	if a.RulesChanged || len(rules) > 0 && !slices.Equal(matched, l.Matched) {
		l.Rules, l.Matched, l.changed = rules, matched, true
	}
	for _, d := range allowed {
		l.release(c.Rules, d, source)
	}
	l.noteExcluded(c.Rules, source)
	l.refreshSignatures(c.Rules, source, a.RulesChanged)
	return a, nil
}

// excludedByName lists the tables that exclusions without a star name.
func excludedByName(r filter.Rules) (names []schema.Name) {
	for _, p := range r.Exclude {
		if p.Literal() {
			names = append(names, newRule(r, p).Example)
		}
	}
	return names
}

// noteExcluded stores the columns of the tables that are excluded by name, so that a copy of one can be recognized.
func (l *Ledger) noteExcluded(r filter.Rules, source Source) {
	for _, p := range r.Exclude {
		if p.HasTableWildcard() {
			continue
		}
		for _, name := range matches(r, p, source) {
			t := l.table(r, name)
			present := source.Columns(name)
			if len(without(t.Columns, present)) > 0 {
				l.signatures().note(name, t.Columns, transform.Withholding{Table: true}, nil)
				l.signatures().keepOutdated(name, present)
			}
			t.Columns = present
			l.put(r, t)
		}
	}
}

// matches lists the source's tables that a pattern covers.
func matches(r filter.Rules, p filter.Pattern, source Source) []schema.Name {
	if !p.Literal() {
		return slices.DeleteFunc(slices.Clone(source.Tables()), func(name schema.Name) bool { return !p.Matches(name, r.SourceFoldsNames) })
	}
	if name := newRule(r, p).Example; source.Columns(name) != nil {
		return []schema.Name{name}
	}
	return nil
}

// match returns the key of each pattern and column in the rules that has ever matched. It fails for any other that is not optional.
func (l *Ledger) match(r filter.Rules, source Source) (matched []string, _ error) {
	var errs []error
	matchedBefore := map[string]bool{}
	for _, key := range l.Matched {
		matchedBefore[key] = true
	}
	for _, p := range slices.Concat(r.Exclude, r.Tables) {
		if !withholds(r, p) && (!p.Literal() || !r.IsExclusion(p)) {
			continue
		}
		wanted := append(namedColumns(p), "")
		missing := selectNames(wanted, func(column string) bool { return !matchedBefore[matchKey(p.Canonical(), column)] })
		if len(missing) > 0 {
			missing = lacking(missing, matches(r, p, source), source)
		}
		if len(missing) > 0 && !withholds(r, p) && !p.Optional && source.HasObject(newRule(r, p).Example) {
			missing = nil
		}
		for _, column := range without(wanted, missing) {
			matched = append(matched, matchKey(p.Canonical(), column))
		}
		switch {
		case p.Optional || len(missing) == 0:
		case slices.Contains(missing, ""):
			errs = append(errs, fault.New(fault.TableNotFound, fmt.Sprintf("no table on the source matches %s", p),
				fmt.Sprintf("correct the name and its letter case; if the table is yet to come, or the account may not see it, write {from: %q, optional: true}", p)))
		default:
			errs = append(errs, fault.New(fault.MappingRefused, fmt.Sprintf("%s has no column %s", p, strings.Join(missing, ", ")),
				"correct the name under columns, exclude_columns or mask; if the column is yet to come, give the entry optional: true"))
		}
	}
	slices.Sort(matched)
	return slices.Compact(matched), errors.Join(errs...)
}

// lacking returns the columns that none of the tables has. The column "" stands for the table itself.
func lacking(columns []string, tables []schema.Name, source Source) []string {
	for i := 0; i < len(tables) && len(columns) > 0; i++ {
		columns = without(without(columns, []string{""}), source.Columns(tables[i]))
	}
	return columns
}

// CheckUpgrade fails for a table that would lose columns only because of an upgrade: unlike in the earlier release, an entry
// inherits what other entries leave out.
func (l *Ledger) CheckUpgrade(r filter.Rules, source Source, records []Record) error {
	if !l.upgraded {
		return nil
	}
	for _, record := range records {
		for _, o := range r.Destinations(record.Source) {
			if o.Target != record.Target || o.Configured == o.TableSettings || !o.Configured.Equal(record.Mapping.Mapping) {
				continue
			}
			lost := selectNames(source.Columns(record.Source), func(column string) bool { return o.Configured.Includes(column) && !o.Includes(column) })
			if len(lost) > 0 {
				return fault.About(record.Source, fault.New(fault.MappingRefused,
					fmt.Sprintf("%s has columns that another entry withholds of %s: %s", o.Target, record.Source, strings.Join(lost, ", ")),
					"give that destination an entry that names the table: with those under exclude_columns to remove their values, or with all its columns under columns to keep them"))
			}
		}
	}
	return nil
}

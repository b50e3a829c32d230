package withheld

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/condition"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
)

// This file is about the rows that filters withhold.

// mostRetired bounds the filters that the ledger remembers.
const mostRetired = 1000

// Filter is the where of one entry.
type Filter struct {
	// Entry is the entry's pattern and its `to`.
	Entry string `json:"entry"`
	Where string `json:"where"`
}

func filterOf(r filter.Rules, p filter.Pattern) Filter {
	if r.Loads || !p.Settings.Filters() {
		return Filter{}
	}
	return Filter{Entry: strings.Join([]string{p.Canonical(), p.Settings.ToDatabase, p.Settings.ToTable}, "\n"), Where: p.Settings.Where}
}

func allFilter(mappings []transform.ResolvedMapping) bool {
	return !slices.ContainsFunc(mappings, func(m transform.ResolvedMapping) bool { return !m.Filters() })
}

// lacksFilter reports whether the table has rows that a filter has withheld, and some destination would take them all.
func (t Table) lacksFilter(r filter.Rules) bool {
	return t.Withheld.Rows && !allFilter(resolvedMappings(r, t.Name, nil))
}

func (l *Ledger) filtered() signatureSet { return signatureSet{list: &l.Filtered, changed: &l.changed} }

// noteFiltered stores the columns of a table whose rows are withheld, by which a copy of it is recognized.
func (l *Ledger) noteFiltered(t Table, columns []string) {
	if t.Withheld.Rows {
		l.filtered().note(t.Name, columns, transform.Withholding{Table: true}, nil)
	}
}

// resemblesFiltered reports whether a table that no entry names, and that has never been copied, looks like a copy of a filtered one.
func (l *Ledger) resemblesFiltered(r filter.Rules, c Candidate) bool {
	return c.Previous == nil && !r.ChoosesByName(c.Name) && slices.ContainsFunc(l.Filtered, func(o Signature) bool {
		return o.backedUpBy(r, c.Name, c.Columns) || !c.First && o.resembledBy(c.Columns)
	})
}

// presentFilter returns the where that the last leader had for an entry, or "".
func (l *Ledger) presentFilter(entry string) string {
	if at := slices.IndexFunc(l.Rules, func(rule Rule) bool { return rule.Filter.Entry == entry }); at >= 0 {
		return l.Rules[at].Filter.Where
	}
	return ""
}

// retireFilters notes the filters that new rules replace.
func (l *Ledger) retireFilters(rules []Rule) {
	for _, rule := range rules {
		if was := l.presentFilter(rule.Filter.Entry); was != rule.Filter.Where && was != "" {
			l.Retired = append(slices.DeleteFunc(l.Retired, func(f Filter) bool { return f == rule.Filter }), Filter{Entry: rule.Filter.Entry, Where: was})
		}
	}
	l.Retired = l.Retired[max(0, len(l.Retired)-mostRetired):]
}

// returningFilters returns the rules that bring back a filter which has been replaced, and which may admit more than the present one.
// A new filter is a person's edit. An old one may be the file of a standby that no one has updated.
func (l *Ledger) returningFilters(r filter.Rules) []Rule {
	return slices.DeleteFunc(describe(r), func(rule Rule) bool {
		if !slices.Contains(l.Retired, rule.Filter) {
			return true
		}
		returning, err := condition.Parse(rule.Filter.Where)
		present, presentErr := condition.Parse(l.presentFilter(rule.Filter.Entry))
		return err != nil || presentErr != nil || returning.Implies(present)
	})
}

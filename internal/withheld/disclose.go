package withheld

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Consent is a person's permission to withhold less. It waits for a leader with
// their configuration, so that it can be given while an older instance still leads.
type Consent struct {
	Fingerprint string        `json:"fingerprint"`
	Tables      []schema.Name `json:"tables"`
}

func (c *Consent) allows(configuration Configuration, table schema.Name) bool {
	return c != nil && c.Fingerprint == configuration.Fingerprint && slices.Contains(c.Tables, table)
}

// Allow lets the next leader with this configuration withhold no more of these tables than it says.
func (l *Ledger) Allow(c Configuration, disclosures []Disclosure) {
	if l.Consent == nil || l.Consent.Fingerprint != c.Fingerprint {
		l.Consent = &Consent{Fingerprint: c.Fingerprint}
	}
	for _, d := range disclosures {
		l.Consent.Tables = append(l.Consent.Tables, d.Table)
	}
}

// Disclosure is data that the pipeline withholds and a configuration does not.
type Disclosure struct {
	// Table is a source table, or the Example of a rule with a star.
	Table schema.Name
	// What names the data, for a person.
	What string
	// ByEdit is set if the last leader's configuration withheld it. Otherwise the
	// ledger has followed it to this name, and goes on withholding it.
	ByEdit bool
}

// Disclosures lists, by table, all that is withheld beyond a configuration.
func (l *Ledger) Disclosures(r filter.Rules, source Source, records []Record) []Disclosure {
	bySource := map[schema.Name][]Record{}
	for _, record := range records {
		bySource[record.Source] = append(bySource[record.Source], record)
	}
	beyond, byEdit := map[schema.Name]transform.Withholding{}, map[schema.Name]bool{}
	for _, t := range l.Tables {
		withheld := t.Withheld.Union(transform.Withholding{Columns: t.exposed(r, t.Doubtful)})
		beyond[t.Name] = givenUp(withheld, viewpoints(r, t.Name, bySource[t.Name]))
	}
	for _, rule := range l.Rules {
		name := rule.Example
		if lost := rule.weakenedBy(r); !lost.IsZero() && l.stillMatters(rule, lost, beyond[name], source) {
			beyond[name], byEdit[name] = beyond[name].Union(lost), true
		}
	}
	rulesChanged := !reflect.DeepEqual(describe(r), l.Rules)
	for name, stored := range bySource {
		if columns := uncovered(r, name, stored, source, rulesChanged); len(columns) > 0 {
			beyond[name], byEdit[name] = beyond[name].Union(transform.Withholding{Columns: columns}), true
		}
	}
	var disclosures []Disclosure
	for _, name := range slices.SortedFunc(maps.Keys(beyond), schema.Name.Compare) {
		if !beyond[name].IsZero() {
			disclosures = append(disclosures, Disclosure{Table: name, What: inWords(beyond[name]), ByEdit: byEdit[name]})
		}
	}
	return disclosures
}

// weakenedBy returns the part of the rule that a configuration gives up.
func (rule Rule) weakenedBy(r filter.Rules) transform.Withholding {
	return givenUp(rule.Withheld, viewpoints(r, rule.Example, nil))
}

// givenUp returns the part of a withholding that one of these destinations would take.
func givenUp(w transform.Withholding, views []transform.ResolvedMapping) (lost transform.Withholding) {
	if len(views) == 0 {
		return lost
	}
	lost.Table = w.Table
	lost.Columns = keep(w.Columns, func(column string) bool { return !withheldByAll(views, column) })
	if w.Only != nil && slices.ContainsFunc(views, func(view transform.ResolvedMapping) bool {
		return view.Columns == nil || len(without(view.Columns, w.Only)) > 0
	}) {
		lost.Only = w.Only
	}
	return lost
}

// stillMatters reports whether giving up a part of a rule could expose data. It cannot once the rule's
// table or column is gone from the source: should that return, the ledger still withholds it.
// Followed is what the ledger withholds of that table beyond the configuration.
func (l *Ledger) stillMatters(rule Rule, lost, followed transform.Withholding, source Source) bool {
	awaited := func(column string) bool { return !slices.Contains(l.Matched, matchKey(rule.Pattern, column)) }
	if !rule.Literal || awaited("") || slices.ContainsFunc(lost.Columns, awaited) {
		return true
	}
	columns := source.Columns(rule.Example)
	if columns == nil {
		return false
	}
	if _, stored := l.Tables[rule.Example.SQL()]; stored { // it knows the new names of listed columns
		lost.Only = followed.Only
	}
	return lost.Table || lost.Only != nil || len(among(columns, slices.Concat(lost.Columns, followed.Columns))) > 0
}

// uncovered returns the source's columns that a table's records leave out by their settings, and that
// the configuration would write: to the same destination, or to a new one if no record has them.
func uncovered(r filter.Rules, name schema.Name, records []Record, source Source, rulesChanged bool) (columns []string) {
	outlets, views := r.Destinations(name), viewpoints(r, name, records)
	for i, o := range outlets {
		var before []transform.ResolvedMapping
		for _, record := range records {
			view := record.Mapping
			view.Inherited = transform.Withholding{}
			if record.Target == o.Target {
				before = []transform.ResolvedMapping{view}
				break
			}
			if rulesChanged { // else the destination was allowed before, and only waits for its record
				before = append(before, view)
			}
		}
		if len(before) == 0 || slices.ContainsFunc(before, func(view transform.ResolvedMapping) bool { return !view.HidesColumns() || view.Equal(o.Mapping) }) {
			continue
		}
		columns = transform.NameSet(columns, keep(source.Columns(name), func(column string) bool {
			return withheldByAll(before, column) && !views[i].Withholds(column)
		}))
	}
	return columns
}

func inWords(w transform.Withholding) string {
	var parts []string
	if w.Table {
		parts = append(parts, "the whole table")
	}
	if len(w.Columns) > 0 {
		parts = append(parts, "the columns "+strings.Join(w.Columns, ", "))
	}
	if w.Only != nil {
		parts = append(parts, "columns other than "+strings.Join(w.Only, ", "))
	}
	return strings.Join(parts, "; ")
}

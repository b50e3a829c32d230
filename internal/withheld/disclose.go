package withheld

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Consent is a person's permission to withhold less. It takes effect when an instance with that person's configuration leads,
// so it can be given while an instance with the old one still does.
type Consent struct {
	Fingerprint string        `json:"fingerprint"`
	Tables      []schema.Name `json:"tables"`
	// Doubtful is for those of the tables of which only some doubtful columns were allowed. It is keyed by the quoted name.
	Doubtful map[string][]string `json:"doubtful,omitempty"`
}

// allowed returns the part of a Disclosure that the person has seen and allowed, if there is any. The source may have changed since.
func (c *Consent) allowed(configuration Configuration, d Disclosure) (_ Disclosure, found bool) {
	if c == nil || c.Fingerprint != configuration.Fingerprint || !slices.Contains(c.Tables, d.Table) {
		return d, false
	}
	columns, limited := c.Doubtful[d.Table.SQL()]
	d.doubtful = columns
	return d, !limited || !d.ByEdit
}

// Allow records a Consent, so that the next leader with this configuration gives up what the disclosures name.
func (l *Ledger) Allow(c Configuration, disclosures []Disclosure) {
	if l.Consent == nil || l.Consent.Fingerprint != c.Fingerprint {
		l.Consent = &Consent{Fingerprint: c.Fingerprint}
	}
	if l.Consent.Doubtful == nil {
		l.Consent.Doubtful = map[string][]string{}
	}
	for _, d := range disclosures {
		l.Consent.Tables = append(l.Consent.Tables, d.Table)
		delete(l.Consent.Doubtful, d.Table.SQL())
		if d.doubtful != nil {
			l.Consent.Doubtful[d.Table.SQL()] = d.doubtful
		}
	}
}

// Disclosure is data that the pipeline withholds and a configuration does not.
type Disclosure struct {
	// Table is a source table, or the Example of a rule with a star.
	Table schema.Name
	// What names the data, for a person.
	What string
	// ByEdit is set if the last leader's configuration withheld the data, and this one does not. Otherwise the ledger has followed
	// the data to this name, and goes on withholding it.
	ByEdit bool
	// doubtful is set if the disclosure is only of these columns, which hold the table back.
	doubtful []string
}

// Disclosures lists, by table, everything that the pipeline withholds and a configuration does not.
func (l *Ledger) Disclosures(r filter.Rules, source Source, records []Record) []Disclosure {
	bySource := map[schema.Name][]Record{}
	for _, record := range records {
		bySource[record.Source] = append(bySource[record.Source], record)
	}
	beyond, byEdit := map[schema.Name]transform.Withholding{}, map[schema.Name]bool{}
	for _, t := range l.Tables {
		withheld := t.Withheld.Union(transform.Withholding{Columns: t.exposed(r, t.Doubtful)})
		mappings := resolvedMappings(r, t.Name, bySource[t.Name])
		beyond[t.Name] = givenUp(withheld, mappings)
		if len(t.ByTarget) > 0 {
			for i, d := range r.Destinations(t.Name) {
				beyond[t.Name] = beyond[t.Name].Union(givenUp(l.table(r, t.Name).ByTarget.of(d.Target.SQL()), mappings[i:i+1]))
			}
		}
	}
	for _, rule := range l.Rules {
		name := rule.Example
		if lost := rule.weakenedBy(r); !lost.IsZero() && l.stillMatters(rule, lost, beyond[name], source) {
			beyond[name], byEdit[name] = beyond[name].Union(lost), true
		}
	}
	for _, rule := range l.returningFilters(r) {
		beyond[rule.Example], byEdit[rule.Example] = beyond[rule.Example].Union(transform.Withholding{Rows: true}), true
	}
	rulesChanged := !reflect.DeepEqual(describe(r), l.Rules)
	for name, stored := range bySource {
		if lost := uncovered(r, name, stored, source, rulesChanged); !lost.IsZero() {
			beyond[name], byEdit[name] = beyond[name].Union(lost), true
		}
	}
	var disclosures []Disclosure
	for _, name := range slices.SortedFunc(maps.Keys(beyond), schema.Name.Compare) {
		if beyond[name].IsZero() {
			continue
		}
		// Disclosing is the remedy for doubtful columns, and must not also give up what is known to be withheld data.
		if doubtful := l.holdingBack(r, name, source); doubtful != nil && !byEdit[name] {
			disclosures = append(disclosures, Disclosure{Table: name, What: inWords(transform.Withholding{Columns: doubtful}), doubtful: doubtful})
		} else {
			disclosures = append(disclosures, Disclosure{Table: name, What: inWords(beyond[name]), ByEdit: byEdit[name]})
		}
	}
	return disclosures
}

// holdingBack returns the doubtful columns that a table has, unless it is withheld as a whole.
func (l *Ledger) holdingBack(r filter.Rules, name schema.Name, source Source) []string {
	t := l.table(r, name)
	if t.Withheld.Table || t.lacksFilter(r) || len(t.Doubtful) == 0 {
		return nil
	}
	return among(t.exposed(r, t.Doubtful), source.Columns(name))
}

// release carries out a Disclosure that a person has allowed.
func (l *Ledger) release(r filter.Rules, d Disclosure, source Source) {
	before := l.Tables[d.Table.SQL()]
	if d.doubtful != nil {
		t := l.table(r, d.Table)
		t.Copied, t.Disclosed = transform.NameSet(t.Copied, d.doubtful), transform.NameSet(t.Disclosed, d.doubtful)
		t.Doubtful, t.HeldWith = without(t.Doubtful, d.doubtful), nil
		l.put(r, t)
		return
	}
	l.remove(d.Table)
	if d.ByEdit && before.Origins != nil { // The columns that the edited file still excludes stay out under their new names.
		l.Tables[d.Table.SQL()] = Table{Name: d.Table, Origins: before.Origins}
	}
	t := l.table(r, d.Table)
	t.Copied = selectNames(source.Columns(d.Table), func(column string) bool { return !t.Withheld.Hides(column) })
	t.Disclosed = among(t.Copied, slices.Concat(before.Disclosed, before.Withheld.Columns, before.Doubtful))
	t.AllRows = !t.Withheld.Rows && (before.AllRows || before.Withheld.Rows)
	l.put(r, t)
}

// weakenedBy returns the part of the rule that a configuration gives up.
func (rule Rule) weakenedBy(r filter.Rules) transform.Withholding {
	return givenUp(rule.Withheld, resolvedMappings(r, rule.Example, nil))
}

// givenUp returns the part of a withholding that one of these destinations would take.
func givenUp(w transform.Withholding, mappings []transform.ResolvedMapping) (lost transform.Withholding) {
	if len(mappings) == 0 {
		return lost
	}
	named := w.Select(w.Columns)
	lost = w.Select(selectNames(w.Columns, func(column string) bool { return weakestMask(mappings, column).ShowsMoreThan(named.MaskOf(column)) }))
	lost.Table, lost.Rows = w.Table, w.Rows && !allFilter(mappings)
	if w.Only != nil && slices.ContainsFunc(mappings, func(mapping transform.ResolvedMapping) bool {
		return mapping.Columns == nil || len(without(mapping.Columns, w.Only)) > 0
	}) {
		lost.Only = w.Only
	}
	return lost
}

// stillMatters reports whether giving up a part of a rule could expose data. It cannot once the rule's table or column is gone
// from the source, because the ledger still withholds it if it returns. Followed is what the ledger withholds of that table in
// addition to the configuration.
func (l *Ledger) stillMatters(rule Rule, lost, followed transform.Withholding, source Source) bool {
	awaited := func(column string) bool { return !slices.Contains(l.Matched, matchKey(rule.Pattern, column)) }
	if !rule.Literal || awaited("") || slices.ContainsFunc(lost.Columns, awaited) {
		return true
	}
	columns := source.Columns(rule.Example)
	if columns == nil {
		return false
	}
	if _, stored := l.Tables[rule.Example.SQL()]; stored { // the ledger's entry has the new names of the listed columns
		lost.Only = followed.Only
	}
	return lost.Table || lost.Rows || lost.Only != nil || len(among(columns, slices.Concat(lost.Columns, followed.Columns))) > 0
}

// uncovered returns what the stored settings of a table's records withhold, and the configuration would
// write. A destination that has a record is compared with that record, and a new one with all the records.
func uncovered(r filter.Rules, name schema.Name, records []Record, source Source, rulesChanged bool) (lost transform.Withholding) {
	destinations, mappings := r.Destinations(name), resolvedMappings(r, name, records)
	for i, o := range destinations {
		var before []transform.ResolvedMapping
		for _, record := range records {
			mapping := record.Mapping
			mapping.Inherited = transform.Withholding{}
			if record.Target == o.Target {
				before = []transform.ResolvedMapping{mapping}
				break
			}
			if rulesChanged { // otherwise the destination was allowed before, and only waits for its record
				before = append(before, mapping)
			}
		}
		lost.Rows = lost.Rows || len(before) > 0 && !r.Loads && allFilter(before) && !o.Filters()
		if len(before) == 0 || slices.ContainsFunc(before, func(mapping transform.ResolvedMapping) bool {
			return !mapping.HidesColumns() || mapping.Equal(o.Mapping)
		}) {
			continue
		}
		lost = lost.Union(transform.WithholdingOf(source.Columns(name), func(column string) mask.Mask {
			if was := weakestMask(before, column); mappings[i].MaskOf(column).ShowsMoreThan(was) {
				return was
			}
			return mask.Clear
		}))
	}
	return lost
}

func inWords(w transform.Withholding) string {
	var parts []string
	if w.Table {
		parts = append(parts, "the whole table")
	}
	if w.Rows {
		parts = append(parts, "rows that its present filter leaves out")
	}
	if omitted := w.Omitted(); len(omitted) > 0 {
		parts = append(parts, "the columns "+strings.Join(omitted, ", "))
	}
	if len(w.Masks) > 0 {
		parts = append(parts, "more of the masked columns "+strings.Join(slices.Sorted(maps.Keys(w.Masks)), ", "))
	}
	if w.Only != nil {
		parts = append(parts, "columns other than "+strings.Join(w.Only, ", "))
	}
	return strings.Join(parts, "; ")
}

package tableset

import (
	"cmp"
	"slices"

	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file keeps the records and the ledger of withheld data in step.

// InheritWithheld has a record that has no copy yet leave out all that the ledger withholds of its table.
func (t *Table) InheritWithheld() {
	mapping, seen := t.Plan.Mapping, t.Copy.Seen
	mapping.Inherited = t.set.Ledger.Inherited(*t.set.Rules, t.Source, t.Target, mapping.Mapping)
	if mapping.Columns != nil && seen != nil { // Unlisted columns must stay out if they are renamed to a listed name.
		unlisted := slices.DeleteFunc(transform.ColumnNames(seen), func(column string) bool { return !mapping.LeavesOut(column) })
		mapping = mapping.Without(unlisted)
	}
	if seen != nil {
		mapping = t.WithoutDerived(mapping, seen, nil)
	}
	if seen != nil && t.Plan.Accepted {
		mapping = mapping.ByPresentNames(seen)
	}
	t.SetMapping(mapping.InZone(t.set.Instants))
}

// LeavesOutAlike reports whether the target table lacks just the columns that it would under other names, with the same settings.
// It may not if the source table has a full copy and a redacted one.
func (t *Table) LeavesOutAlike(source, target schema.Name) bool {
	definition, before := cmp.Or(t.Definition, t.Plan.Previous), t.Plan.Mapping
	if definition == nil || !t.set.Ledger.DiffersByTarget(source) {
		return true
	}
	after := before
	after.Inherited = t.set.Ledger.Inherited(*t.set.Rules, source, target, before.Mapping)
	return before.ShowsAlike(after, definition)
}

// WithoutDerived returns a mapping that also leaves out the generated columns which are computed from withheld ones, and adds
// them to the ledger. The columns in kept are exempt.
func (t *Table) WithoutDerived(mapping transform.ResolvedMapping, definition *schema.Table, kept []string) transform.ResolvedMapping {
	ledger := t.set.Ledger
	derived := mapping.DerivedColumns(definition, slices.Concat(kept, ledger.Disclosed(t.Source)))
	ledger.WithholdDerived(*t.set.Rules, t.Source, definition, derived)
	return mapping.Without(derived)
}

// LedgerRecord returns what the ledger needs to know of a record.
func LedgerRecord(t *tablestate.Table) withheld.Record {
	return withheld.Record{Source: t.Source, Target: t.Target, Mapping: t.Plan.Mapping}
}

// ShowLedger shows the ledger the source tables of these records, as they are now.
func (s *Set) ShowLedger(records []*tablestate.Table) {
	var observations []withheld.Observation
	for _, record := range records {
		o := withheld.Observation{Name: record.Source}
		if definition := s.DefinitionOf(o.Name); definition != nil {
			o.Columns = transform.ColumnNames(definition)
		}
		for _, t := range s.chosen[o.Name] {
			o.Records = append(o.Records, LedgerRecord(&t.Table))
		}
		if len(o.Records) > 0 {
			observations = append(observations, o)
		}
	}
	s.Ledger.Observe(*s.Rules, observations)
}

// HidesColumnsOf reports whether any of a source table's destinations leaves out or masks a column.
func (s *Set) HidesColumnsOf(name schema.Name) bool {
	return slices.ContainsFunc(s.chosen[name], func(t *Table) bool { return t.Plan.Mapping.HidesColumns() })
}

// WithholdsOf is HidesColumnsOf, and also true if a destination has a filter.
func (s *Set) WithholdsOf(name schema.Name) bool {
	return slices.ContainsFunc(s.chosen[name], (*Table).Withholds)
}

// WithheldEverywhere returns a test for the columns that none of a source table's destinations takes, after a
// statement if one is given. It returns nil if some destination takes all columns.
func (s *Set) WithheldEverywhere(name schema.Name, after *translate.DDL) func(column string) bool {
	var mappings []transform.ResolvedMapping
	for _, t := range slices.Concat(s.chosen[name], s.Unrecorded(name)) {
		mapping := t.Plan.Mapping
		if !mapping.HidesColumns() {
			return nil
		}
		if after != nil {
			mapping = mapping.AfterAlter(after.RenamedColumns(), after.DropsColumn)
		}
		mappings = append(mappings, mapping)
	}
	if len(mappings) == 0 {
		return nil
	}
	return func(column string) bool {
		return !slices.ContainsFunc(mappings, func(mapping transform.ResolvedMapping) bool { return !mapping.Withholds(column) })
	}
}

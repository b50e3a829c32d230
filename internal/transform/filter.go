package transform

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/condition"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// FilterFor returns the mapping's filter for a definition, or nil if it has none. It fails if that cannot be judged.
func (r ResolvedMapping) FilterFor(t *schema.Table) (*condition.Filter, error) {
	if !r.Filters() {
		return nil, nil
	}
	refuse := func(what, remedy string) error {
		return fault.About(t.Name, fault.New(fault.MappingRefused, fmt.Sprintf("the filter of %s %s", t.Name, what), remedy))
	}
	for _, name := range slices.Sorted(maps.Keys(r.FilterColumns)) {
		if present := r.FilterColumns[name]; t.Column(present) >= 0 && t.Column(name) >= 0 {
			return nil, refuse(fmt.Sprintf("names the column %s, which was renamed to %s, and another column has that name now", name, present),
				fmt.Sprintf("write %s under where to keep to the old column; or run `replicatord refresh --in-place` on the table to go by the new one", present))
		}
	}
	parsed, err := condition.Parse(r.Where)
	if err != nil {
		return nil, refuse("cannot be judged "+err.Error(), LoadOnlyWhereRemedy)
	}
	filter, err := parsed.Bind(t, condition.Scope{Instants: r.Instants, Column: func(name string) int {
		if at := t.Column(r.FilterColumns[name]); at >= 0 {
			return at
		}
		return t.Column(name)
	}})
	if err != nil {
		return nil, refuse("cannot be judged "+err.Error(), "correct where, or give the table an entry of its own; `where: TRUE` takes all its rows; after a change on the source, run `replicatord refresh` on the table")
	}
	return filter, nil
}

// LoadOnlyWhereRemedy is for a `where` that only a load can have.
const LoadOnlyWhereRemedy = "`run` judges each row by itself, so correct where; `load` takes any SQL, and `check --load` checks a file for that"

// ofFilter returns a list that the parsed filter gives, or nil if there is no filter or it is a load's.
func (m Mapping) ofFilter(list func(*condition.Condition) []string) []string {
	if !m.Filters() {
		return nil
	}
	parsed, err := condition.Parse(m.Where)
	if err != nil {
		return nil
	}
	return list(parsed)
}

// LocalTimes is as for a condition.
func (m Mapping) LocalTimes() []string { return m.ofFilter((*condition.Condition).LocalTimes) }

// InZone returns a copy of the mapping whose filter reads its times by some instants. With nil, it reads them as before.
func (r ResolvedMapping) InZone(instants map[string]string) ResolvedMapping {
	if times := r.LocalTimes(); instants != nil && times != nil {
		r.Instants = map[string]string{}
		for _, local := range times {
			r.Instants[local] = instants[local]
		}
	}
	return r
}

// filterColumnsAfter returns FilterColumns after an ALTER TABLE. A name whose column is dropped stands for whichever gets it next.
func (r ResolvedMapping) filterColumnsAfter(renamed map[string]string, dropped func(column string) bool) map[string]string {
	after := map[string]string{}
	for _, name := range r.ofFilter((*condition.Condition).Columns) {
		before := cmp.Or(r.FilterColumns[name], name)
		if present := strings.ToLower(cmp.Or(renamed[before], before)); present != name && (renamed[before] != "" || !dropped(before)) {
			after[name] = present
		}
	}
	if len(after) == 0 {
		return nil
	}
	return after
}

// ByPresentNames returns a copy of the mapping whose filter takes each name for the column that has it, where there is one.
func (r ResolvedMapping) ByPresentNames(t *schema.Table) ResolvedMapping {
	r.FilterColumns = maps.Clone(r.FilterColumns)
	maps.DeleteFunc(r.FilterColumns, func(name, _ string) bool { return t.Column(name) >= 0 })
	return r
}

// SourceCondition returns the SQL by which the source selects the projection's rows, or "" for all.
func (p *Projection) SourceCondition() string {
	if p.Filter != nil {
		return p.Filter.SQL()
	}
	return p.mapping.Where
}

// Confinement returns the SQL condition outside of which the target's rows must not be touched, or "" if there is none.
func (p *Projection) Confinement() string {
	if p.mapping.Confined {
		return p.SourceCondition()
	}
	return ""
}

// ExplainFilter turns the source's error for a query with SourceCondition into one that names the setting, if that is its cause.
func (p *Projection) ExplainFilter(err error) error {
	var why string
	switch server.Number(err) {
	case 1690:
		why = "its arithmetic overflows for some row; an unsigned result cannot be below 0, so write a > b for a - b > 0"
	case 1267, 1270, 1271:
		why = "it compares a column with text that the column's character set lacks"
	}
	if why == "" || p.Filter == nil {
		return err
	}
	return fault.About(p.Source.Name, fault.New(fault.MappingRefused, fmt.Sprintf("the source refuses the filter of %s: %s", p.Source.Name, why), "correct where"))
}

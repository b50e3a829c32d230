package withheld

import (
	"maps"
	"reflect"
	"slices"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ByTarget is for data that one destination takes and another leaves out, such as a full copy beside a redacted one. It holds
// what each of those destinations leaves out, keyed by the target table's quoted name. It follows the data as Table.Withheld
// does, and is never changed in place.
type ByTarget map[string]transform.Withholding

// configuredByTarget returns what the configuration leaves out of each of a table's destinations, or nil if that is the same for all.
func configuredByTarget(r filter.Rules, name schema.Name) ByTarget {
	destinations := r.Destinations(name)
	if len(destinations) < 2 {
		return nil
	}
	configured, differ := ByTarget{}, false
	for _, d := range destinations {
		configured[d.Target.SQL()] = d.Withholding()
		differ = differ || !reflect.DeepEqual(configured[d.Target.SQL()], configured[destinations[0].Target.SQL()])
	}
	if !differ {
		return nil
	}
	return configured
}

// of returns what a target table leaves out. One that is not listed has never been allowed any of the data, so it leaves out all.
func (b ByTarget) of(target string) transform.Withholding {
	if w, listed := b[target]; listed {
		return w
	}
	return b.union()
}

// union returns what any of the destinations leaves out.
func (b ByTarget) union() (all transform.Withholding) {
	for _, w := range b {
		all = all.Union(w)
	}
	return all
}

// with returns what is left out once the data of another table has moved in.
func (b ByTarget) with(other ByTarget) ByTarget {
	if len(other) == 0 {
		return b
	}
	joined := ByTarget{}
	for _, target := range slices.Concat(slices.Collect(maps.Keys(b)), slices.Collect(maps.Keys(other))) {
		joined[target] = b.of(target).Union(other.of(target))
	}
	return joined
}

// each returns the result of changing what every destination leaves out.
func (b ByTarget) each(change func(transform.Withholding) transform.Withholding) ByTarget {
	changed := maps.Clone(b)
	for target, w := range b {
		changed[target] = change(w)
	}
	return changed
}

// observed adds the columns that each destination leaves out now. Mappings has one for each of the destinations.
func (b ByTarget) observed(destinations []filter.Destination, mappings []transform.ResolvedMapping, columns []string) ByTarget {
	joined := maps.Clone(b)
	for i, d := range destinations {
		if w, listed := b[d.Target.SQL()]; listed {
			joined[d.Target.SQL()] = w.Union(transform.WithholdingOf(columns, mappings[i].MaskOf))
		}
	}
	return joined
}

// under adds the destinations that a configuration gives the table.
func (b ByTarget) under(configured ByTarget, origins Origins) ByTarget {
	if len(configured) == 0 {
		return b
	}
	joined := ByTarget{}
	maps.Copy(joined, b)
	for target, own := range configured {
		stored, listed := b[target]
		if !listed {
			stored = b.unmentionedBy(configured.union())
		}
		if stored.Only != nil && listed { // The stored list also has the new names of the listed columns.
			own.Only = nil
		}
		joined[target] = stored.Union(origins.underNewNames(own))
	}
	return joined
}

// unmentionedBy returns what a destination must leave out that an edit of the configuration has added. If the table's entries
// exclude ssn from one destination and not from another, they have decided on ssn. If they only speak of other columns, no one
// has allowed the new destination to take ssn.
func (b ByTarget) unmentionedBy(configured transform.Withholding) (w transform.Withholding) {
	for _, stored := range b {
		mentioned := len(among(stored.Columns, configured.Columns)) > 0 || stored.Only != nil && configured.Only != nil
		if !mentioned {
			w = w.Union(stored)
		}
	}
	return w
}

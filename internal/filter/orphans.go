package filter

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// UnchosenParents lists the parents that cascade to a table without the source logging it, and whose cascades the target cannot
// repeat. It returns none if the user accepts orphans.
func (r Rules) UnchosenParents(t *schema.Table) (parents []schema.Name) {
	for _, k := range t.ForeignKeys {
		if k.Cascades() && !r.LogsCascades && !r.acceptsOrphans(t.Name) && !r.MirrorsParentKey(k) {
			parents = append(parents, k.Parent)
		}
	}
	return parents
}

func (r Rules) acceptsOrphans(n schema.Name) bool {
	return r.AcceptOrphans || !slices.ContainsFunc(r.Destinations(n), func(d Destination) bool { return !d.AcceptOrphans })
}

// CheckCascadingKeys fails if a destination lacks one of its source table's cascading foreign keys, and so would miss changes.
func (r Rules) CheckCascadingKeys(p *transform.Projection, d Destination) error {
	for _, k := range p.Source.ForeignKeys {
		if k.Cascades() && !r.LogsCascades && !r.AcceptOrphans && !d.AcceptOrphans &&
			!slices.ContainsFunc(p.Table.ForeignKeys, func(kept schema.ForeignKey) bool { return kept.Name == k.Name }) {
			return CascadeMissed(p.Source.Name, k.Parent, d.Target)
		}
	}
	return nil
}

// CascadeMissed returns the error for a destination that cannot repeat an unlogged cascade.
func CascadeMissed(child, parent, destination schema.Name) error {
	return fault.About(child, fault.New(fault.ParentNotChosen,
		fmt.Sprintf("changes to %s cascade to %s without being logged, and %s would miss them", parent, child, destination),
		"only a table's first mirror, with the key's columns, can repeat a cascade; give the entry orphans: accept to do without"))
}

// CheckParents fails for a table that has UnchosenParents.
func (r Rules) CheckParents(t *schema.Table) error {
	if parents := r.UnchosenParents(t); len(parents) > 0 {
		return ParentNotChosen(t.Name, parents[0])
	}
	return nil
}

// ParentNotChosen returns the error that CheckParents fails with.
func ParentNotChosen(child, parent schema.Name) error {
	return fault.About(child, fault.New(fault.ParentNotChosen, fmt.Sprintf("changes to %s, which is not mirrored with its key, cascade to %s without being logged", parent, child),
		"choose the parent too, with the key's columns under their names, or set orphans: accept"))
}

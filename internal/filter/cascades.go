package filter

import (
	"slices"

	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// RepeatsCascades reports whether the target must repeat cascades that the source does not log. The tables that such a cascade
// joins are then kept in step.
func (r Rules) RepeatsCascades() bool { return !r.LogsCascades || r.SawUnloggedCascade }

// CanRepeatCascade reports whether a destination's table has the source's foreign key, and its parent is on the target too.
func (r Rules) CanRepeatCascade(p *transform.Projection, k schema.ForeignKey) bool {
	return r.MirrorsParentKey(k) && slices.ContainsFunc(p.Table.ForeignKeys, func(kept schema.ForeignKey) bool { return kept.Name == k.Name })
}

// CascadeCause says which changes of one table set off a cascade.
type CascadeCause struct {
	Deletes bool
	// Columns lists the columns whose update sets it off.
	Columns []string
}

// CascadeCauses finds every table whose changes can cascade through a foreign key: its parent, and the parents
// that cascade to that one in turn. The search ends at a table for which definition returns nil.
func CascadeCauses(k schema.ForeignKey, definition func(schema.Name) *schema.Table) map[schema.Name]CascadeCause {
	found := map[schema.Name]CascadeCause{}
	var add func(k schema.ForeignKey, deletes, updates bool)
	add = func(k schema.ForeignKey, deletes, updates bool) {
		cause := found[k.Parent]
		grown := deletes && !cause.Deletes
		cause.Deletes = cause.Deletes || deletes
		for _, column := range k.ParentColumns {
			if updates && !slices.Contains(cause.Columns, column) {
				cause.Columns = append(cause.Columns, column)
				grown = true
			}
		}
		if !grown {
			return
		}
		found[k.Parent] = cause
		parent := definition(k.Parent)
		if parent == nil {
			return
		}
		for _, above := range parent.ForeignKeys {
			sets := slices.ContainsFunc(above.Columns, func(a string) bool {
				return slices.ContainsFunc(cause.Columns, func(b string) bool { return parent.Column(a) == parent.Column(b) })
			})
			add(above, above.OnDelete == "CASCADE" && cause.Deletes || above.OnDelete == "SET NULL" && sets, above.OnUpdate != "" && sets)
		}
	}
	add(k, k.OnDelete != "", k.OnUpdate != "")
	return found
}

// FiresOnUpdate reports whether an update sets off the cascade. Changed says, for each logged column, whether the update
// changed it. If changed or the definition is nil, or their lengths differ, any update may set it off.
func (c CascadeCause) FiresOnUpdate(definition *schema.Table, changed []bool) bool {
	return slices.ContainsFunc(c.Columns, func(name string) bool {
		if definition == nil || len(changed) != len(definition.Columns) {
			return true
		}
		i := definition.Column(name)
		return i < 0 || changed[i]
	})
}

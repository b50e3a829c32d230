package tableset

import (
	"cmp"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// CheckMaskedKeys fails if a table's masks would break a foreign key between chosen tables. Its two ends must have the same keyed
// mask, or none. Otherwise they no longer join, and the clear end shows what the masked one hides.
//
// A column that is left out at either end, or nullified in the child, claims no relation.
func (s *Set) CheckMaskedKeys(t *Table, definition *schema.Table) error {
	if s.Ledger.Empty() {
		return nil
	}
	var errs []error
	for _, k := range definition.ForeignKeys {
		errs = append(errs, s.checkMaskedKey(t.Source, k, []*Table{t}, s.recordsOrNew(k.Parent)))
	}
	for other := range s.Each {
		if child := cmp.Or(other.RowDefinition(), other.Plan.Previous); child != nil && other.Source != t.Source {
			for _, k := range child.ForeignKeys {
				if k.Parent == t.Source {
					errs = append(errs, s.checkMaskedKey(other.Source, k, s.recordsOrNew(other.Source), []*Table{t}))
				}
			}
		}
	}
	return fault.About(t.Source, cmp.Or(errs...))
}

// recordsOrNew returns a record for each destination that the configuration gives a table.
func (s *Set) recordsOrNew(name schema.Name) []*Table {
	return append(s.Of(name), s.Unrecorded(name)...)
}

// checkMaskedKey is content if one of the children suits one of the parents, so that a masked copy of a schema may stand beside a
// full one.
func (s *Set) checkMaskedKey(child schema.Name, k schema.ForeignKey, children, parents []*Table) (err error) {
	for _, c := range children {
		for _, p := range parents {
			at := brokenColumn(k, c.Plan.Mapping, p.Plan.Mapping)
			if at < 0 {
				return nil
			}
			err = fault.New(fault.MappingRefused,
				fmt.Sprintf("the foreign key %s joins %s.%s to %s.%s, and their masks would not keep that whole", k.Name, child, k.Columns[at], k.Parent, k.ParentColumns[at]),
				"give both columns the mask hash, or both email; or give the first the mask nullify, and its entry orphans: accept if the key cascades")
		}
	}
	return err
}

// brokenColumn returns the index of a column of a foreign key that no longer joins, or -1.
func brokenColumn(k schema.ForeignKey, child, parent transform.ResolvedMapping) int {
	for i := range k.Columns {
		ours, theirs := child.MaskOf(k.Columns[i]), parent.MaskOf(k.ParentColumns[i])
		alike := ours == theirs && (ours == mask.Clear || ours.Keyed())
		if !alike && ours != mask.Omit && ours != mask.Nullify && theirs != mask.Omit {
			return i
		}
	}
	return -1
}

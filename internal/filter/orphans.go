package filter

import (
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// CheckCascadingKeys fails if a destination would miss a cascade that the source does not log, because its rows cannot be found by
// the foreign key. It passes if the user accepts orphans.
func (r Rules) CheckCascadingKeys(p *transform.Projection, d Destination) error {
	for _, k := range p.Source.ForeignKeys {
		if k.Cascades() && !r.LogsCascades && !r.AcceptOrphans && !d.AcceptOrphans && !p.CanFindRowsBy(k.Columns) {
			return fault.About(p.Source.Name, fault.New(fault.ParentNotChosen,
				fmt.Sprintf("changes to %s cascade to %s without being logged, and the rows of %s cannot be found by that foreign key", k.Parent, p.Source.Name, d.Target),
				fmt.Sprintf("keep %s, with no mask but hash or email, and give a history a key; or give the entry orphans: accept to do without", strings.Join(k.Columns, ", "))))
		}
	}
	return nil
}

// ParentHidden returns the error for a table whose changes cascade to a chosen one, and whose definition the account may not read.
func ParentHidden(child, parent schema.Name) error {
	return fault.About(child, fault.New(fault.ParentNotChosen,
		fmt.Sprintf("changes to %s cascade to %s without being logged, and the source account may not read that parent's definition", parent, child),
		fmt.Sprintf("run GRANT SELECT ON %s TO the source account, or set orphans: accept to do without", parent.SQL())))
}

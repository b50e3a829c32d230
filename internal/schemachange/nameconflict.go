package schemachange

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// nameConflict describes the target table, if any, that already has a name which another table needs.
type nameConflict struct {
	kind conflictKind
	// why explains notOurs, and aside is the free name for mustBeKept.
	why   string
	aside schema.Name
}

type conflictKind uint8

const (
	noConflict conflictKind = iota
	notOurs
	mayBeDropped
	mustBeKept
)

// nameConflict finds out which table has a name on the target, and what may be done with it. It also forgets a detached record
// of that name, so the caller must drop or rename that record's table.
func (r *Roster) nameConflict(ctx context.Context, c *tableset.SchemaChange, name schema.Name) (conflict nameConflict, err error) {
	claims, err := r.Target.Claims(ctx)
	if err != nil {
		return conflict, err
	}
	if other, claimed := claims[name]; claimed {
		return nameConflict{kind: notOurs, why: fmt.Sprintf("pipeline %q writes %s", other.Pipeline, name)}, nil
	}
	existing, err := r.Target.Definition(ctx, name)
	if err != nil {
		return conflict, err
	}
	old := r.Tables.Detached(name)
	if old != nil {
		c.Forget(old)
	}
	switch {
	case existing == nil || slices.Contains(c.Dropped, name):
		return nameConflict{kind: noConflict}, nil
	case old == nil || !r.Tables.Past().LeftByUs(old.Plan, existing):
		return nameConflict{kind: notOurs, why: fmt.Sprintf("%s on the target is not this pipeline's", name)}, nil
	case old.Plan.Dropped || old.HasForeignRows() || old.Irreplaceable() || r.Tables.Rules.Policy(old.Source) == filter.Keep:
		aside, err := r.AsideName(ctx, name)
		return nameConflict{kind: mustBeKept, aside: aside}, err
	}
	return nameConflict{kind: mayBeDropped}, nil
}

// AsideName finds a free name for a table that is in the way, and whose rows must not be lost.
func (r *Roster) AsideName(ctx context.Context, name schema.Name) (_ schema.Name, err error) {
	aside := schema.Name{Database: name.Database}
	aside.Table = transform.FreeName(name.Table, "inactive", func(table string) bool {
		var found *schema.Table
		found, err = r.Target.Definition(ctx, schema.Name{Database: name.Database, Table: table})
		return found != nil
	})
	r.Log.Warn("setting a table aside", zap.Stringer("table", name), zap.Stringer("to", aside))
	return aside, err
}

// freeName clears a name on the target, or says why it cannot.
func (r *Roster) freeName(ctx context.Context, c *tableset.SchemaChange, name schema.Name) (obstacle string, err error) {
	conflict, err := r.nameConflict(ctx, c, name)
	switch conflict.kind {
	case mustBeKept:
		c.AddOnce(tableset.RenameSQL(tableset.Rename{From: name, To: conflict.aside}), conflict.aside)
	case mayBeDropped:
		c.AddDrop(name)
	default:
	}
	return conflict.why, err
}

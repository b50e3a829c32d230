package replay

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ancestors holds the tables that have no stored definition, but may cascade to one that has. They are read from the source when
// they are needed, and forgotten at a statement that names them.
type ancestors map[schema.Name]ancestor

type ancestor struct {
	state ancestorState
	// definition is nil unless the state is readable.
	definition *schema.Table
}

// ancestorState is what the source has told of an ancestor.
type ancestorState uint8

const (
	unread ancestorState = iota
	// readable has the same definition at the checkpoint as on the source.
	readable
	// absent is gone from the source, and has been since the checkpoint.
	absent
	// hidden is one that the account may not read.
	hidden
	// changing has DDL ahead, so the source does not show its definition at the checkpoint. It is coveredByDoubt once its descendants have been
	// put in doubt. Their comparison waits for replay to pass that DDL, and so covers all its cascades until then.
	changing
	coveredByDoubt
)

// definitions returns those of the readable ancestors.
func (known ancestors) definitions() map[schema.Name]*schema.Table {
	definitions := map[schema.Name]*schema.Table{}
	for name, a := range known {
		if a.state == readable {
			definitions[name] = a.definition
		}
	}
	return definitions
}

// readAncestors reads the definitions that the watches lack, level by level.
func (r *Reader) readAncestors(ctx context.Context) error {
	found := ancestors{}
	maps.Copy(found, r.ancestors)
	var read []schema.Name
	for before := -1; before < len(read); {
		before = len(read)
		for _, watch := range watchCascades(r.Tables, found).everywhere {
			name := watch.hit.ancestor
			if found[name].state != unread {
				continue
			}
			definition, err := r.Source.AnyDefinition(ctx, name)
			if fault.IsTransient(err) {
				return fault.At("source", err)
			}
			found[name], read = newAncestor(definition, err), append(read, name)
		}
	}
	if len(read) == 0 {
		return nil
	}
	head, err := r.Source.Head(ctx)
	if err != nil {
		return err
	}
	err = r.Binlog.Scan(ctx, r.Binlog.Statements(r.Checkpoint.Position, head), func(_ *change.Batch, d *translate.DDL) error {
		for _, name := range read {
			if d != nil && redefines(*d, name) && found[name].state != hidden {
				found[name] = ancestor{state: changing}
			}
		}
		return nil
	})
	if err == nil {
		r.ancestors = found
	}
	return err
}

func newAncestor(definition *schema.Table, err error) ancestor {
	switch {
	case server.Absent(err) || errors.Is(err, schema.ErrNotTable):
		return ancestor{state: absent}
	case err != nil:
		return ancestor{state: hidden}
	}
	definition = new(*definition)
	definition.Columns = slices.Clone(definition.Columns)
	for i := range definition.Columns {
		definition.Columns[i].Unsure = nil // The texts of members matter only to a copy of the table.
	}
	return ancestor{state: readable, definition: definition}
}

// redefines reports whether a statement may change the definition that a name stands for.
func redefines(d translate.DDL, name schema.Name) bool {
	return d.Kind != ddl.Truncate && !d.Logged.Writes && d.Changes(name) || d.Kind == ddl.DropDatabase && d.Rules.SourceName(d.Name, "").Database == name.Database
}

// forgetAncestors is called at each statement. The reader waits at that meanwhile.
func (r *Reader) forgetAncestors(d translate.DDL) {
	before := len(r.ancestors)
	maps.DeleteFunc(r.ancestors, func(name schema.Name, a ancestor) bool {
		// A foreign key follows its parent to a new name.
		return redefines(d, name) || a.state == readable && slices.ContainsFunc(a.definition.ForeignKeys, func(k schema.ForeignKey) bool { return redefines(d, k.Parent) })
	})
	if len(r.ancestors) < before {
		r.Publish()
	}
}

// decodesAncestor reports whether a table's rows are decoded only for the cascades that they set off.
func (r *Reader) decodesAncestor(name schema.Name) bool {
	return r.ancestors[name].state == readable && r.Tables.DefinitionOf(name) == nil && len(r.Tables.Cascades.Below(name)) > 0
}

// computesGenerated is Binder.ComputesGenerated, and true for an ancestor unless a foreign key refers to a generated column.
func (r *Reader) computesGenerated(definition *schema.Table) bool {
	for _, edge := range r.Tables.Cascades.Below(definition.Name) {
		if slices.ContainsFunc(edge.Key.ParentColumns, func(name string) bool {
			at := definition.Column(name)
			return at >= 0 && definition.Columns[at].Generation != schema.Written
		}) {
			return false
		}
	}
	return r.decodesAncestor(definition.Name) || r.Binder.ComputesGenerated(definition)
}

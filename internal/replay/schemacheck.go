package replay

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// writtenTables holds the tables that the open transaction has written, each with the binding that it was written through.
type writtenTables struct {
	tables   []*tableset.Table
	bindings map[*tableset.Table]*tableset.Binding
}

func (w *writtenTables) add(t *tableset.Table, b *tableset.Binding) {
	if w.bindings == nil {
		w.bindings = map[*tableset.Table]*tableset.Binding{}
	}
	if _, known := w.bindings[t]; !known {
		w.tables = append(w.tables, t)
	}
	w.bindings[t] = b
}

// addCascaded adds the children that the target's own cascades may have written.
func (w *writtenTables) addCascaded(groups *tableset.Groups) {
	for _, t := range w.tables {
		b := w.bindings[t]
		if b == nil || !b.Writer.Cascaded {
			continue
		}
		b.Writer.Cascaded = false
		for _, other := range groups.Of(t) {
			if other.Definition != nil && slices.ContainsFunc(other.Definition.ForeignKeys, schema.ForeignKey.Cascades) && w.bindings[other] == nil {
				other.Writes++
				w.add(other, other.Binding)
			}
		}
	}
}

// takeSchemaCheck returns a check that no one has altered a table that the open transaction has written, or nil if it
// has written none. The transaction holds their metadata locks, so no change can come between the check and the commit.
func (t *Transaction) takeSchemaCheck(ctx context.Context) *target.SchemaCheck {
	written := t.written
	if len(written.tables) == 0 {
		return nil
	}
	t.written = writtenTables{}
	written.addCascaded(&t.Tables.Groups)
	tables := slices.DeleteFunc(written.tables, func(table *tableset.Table) bool { return table.Definition == nil })
	return &target.SchemaCheck{Tables: writtenNames(tables), Approve: func(fingerprints []string) error {
		for i, table := range tables {
			if was := written.bindings[table]; was == nil || was.Fingerprint != fingerprints[i] {
				if err := t.checkStillFits(ctx, table, was); err != nil {
					return err
				}
			}
		}
		return nil
	}}
}

// checkStillFits fails unless the rows that were written through a binding suit the table as it is now.
func (t *Transaction) checkStillFits(ctx context.Context, table *tableset.Table, was *tableset.Binding) error {
	if err := t.Binder.Rebind(ctx, table); err != nil || was == nil || reflect.DeepEqual(table.Binding.Definition.Columns, was.Definition.Columns) {
		return err
	}
	return fault.New(fault.ServerBusy, fmt.Sprintf("%s was altered on the target while rows were written", table.Target), "replicatord writes them again")
}

func writtenNames(tables []*tableset.Table) []schema.Name {
	names := make([]schema.Name, len(tables))
	for i, t := range tables {
		names[i] = t.Written()
	}
	return names
}

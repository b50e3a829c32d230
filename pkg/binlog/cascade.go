package binlog

import (
	"bytes"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ParentChange is an event that deletes or updates rows with foreign key checks on, and whose
// cascades are not in the binlog. Each event says so itself: the flag is set by the server that ran the
// statement, and passes unchanged through replicas.
type ParentChange struct {
	Deletes bool
	// Changed tells for each column of an update whether any row gets another value. It is nil if that cannot be told.
	Changed []bool
	// XA is set if the transaction may commit much later than it is logged.
	XA bool
}

// CascadeGuard returns an error if a change may cascade to a table whose copy would miss that cascade. The Reader then
// ends with that error.
type CascadeGuard func(ParentChange) error

// guardCascades passes a rows event to its table's guard. It needs no definition, so it also works for a table that is
// not replicated.
func (d *decoder) guardCascades(m *tableMap, form rowsForm, count uint64, in logevent.Fields) error {
	change := ParentChange{Deletes: !form.after, XA: d.txn.xa != ""}
	if form.after && count == uint64(len(m.layout)) {
		change.Changed = changedColumns(m.layout, form, in)
	}
	return m.guard(change)
}

// readLayout returns nil if the table map alone does not tell the size of every value.
func readLayout(types []byte, metadata logevent.Fields) []column {
	layout := make([]column, len(types))
	for i, wireType := range types {
		if layout[i] = readColumn(wireType, &metadata); layout[i].kind == 0 || layout[i].old || metadata.Short {
			return nil
		}
	}
	return layout
}

// changedColumns compares the stored values in the images of an update event. It returns nil if it cannot read them.
func changedColumns(layout []column, form rowsForm, in logevent.Fields) []bool {
	size := uint64(len(layout)+7) / 8
	beforeColumns, afterColumns := in.Bytes(size), in.Bytes(size)
	if in.Short || len(layout) == 0 {
		return nil
	}
	if form.compressed {
		var err error
		if in.Rest, err = inflate(in.Rest); err != nil {
			return nil
		}
	}
	changed := make([]bool, len(layout))
	for len(in.Rest) > 0 {
		left := len(in.Rest)
		before := storedValues(layout, beforeColumns, &in)
		if form.partialJSON && in.Length()&1 != 0 {
			in.Bytes((jsonColumns(layout) + 7) / 8)
		}
		after := storedValues(layout, afterColumns, &in)
		if in.Short || len(in.Rest) == left {
			return nil
		}
		for i := range changed {
			same := bit(beforeColumns, i) && bytes.Equal(before[i], after[i]) && (before[i] == nil) == (after[i] == nil)
			changed[i] = changed[i] || bit(afterColumns, i) && !same
		}
	}
	return changed
}

// storedValues splits one image. A value is nil if it is NULL or not logged.
func storedValues(layout []column, logged []byte, in *logevent.Fields) [][]byte {
	var columns []int
	for i := range layout {
		if bit(logged, i) {
			columns = append(columns, i)
		}
	}
	values, nulls := make([][]byte, len(layout)), in.Bytes(uint64(len(columns)+7)/8)
	for n, i := range columns {
		if !in.Short && !bit(nulls, n) {
			values[i] = in.Bytes(layout[i].fixed + in.Uint(layout[i].prefix))
		}
	}
	return values
}

// statementDeletes tracks the tables that the present statement has deleted from. A statement on both a parent and its
// child reads the child's row first. It then logs a delete of that row even if the parent's cascade has already
// deleted it.
type statementDeletes struct {
	first   *tableMap
	several bool
}

// note adds a delete event, and reports whether a cascade of the same statement may have taken its rows already.
func (s *statementDeletes) note(m *tableMap) bool {
	if s.first == nil {
		s.first = m
	}
	s.several = s.several || s.first != m
	return m.table != nil && slices.ContainsFunc(m.table.ForeignKeys, func(k schema.ForeignKey) bool {
		return k.Cascades() && (s.several || k.Parent == m.table.Name)
	})
}

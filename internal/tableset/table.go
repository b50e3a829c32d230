package tableset

import (
	"cmp"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Table is a record, together with what a session knows of the table beyond what is stored.
type Table struct {
	tablestate.Table
	// Destination is the configuration's entry for this record. Its Mapping is nil if the configuration has none.
	Destination filter.Destination
	// Binding is nil until the table is first written. CaptureBinding is for the changes of a history or an archive
	// while that is copied again.
	Binding, CaptureBinding *Binding
	Copy                    CopyNotes
	// Writes counts the times that this session has written rows to the table.
	Writes int

	set *Set
	// projection is the last one that was asked for.
	projection *transform.Projection
}

// Binding is a target table that has been found fit to take a table's rows.
type Binding struct {
	Of         *Table
	Writer     *apply.Target
	Projection *transform.Projection
	// Definition and Fingerprint are those of the target's table.
	Definition  *schema.Table
	Fingerprint string
}

// Rows returns the present rows of the bound table.
func (b *Binding) Rows() transform.Selection {
	return b.Projection.AllRows(b.Writer.Name(), b.Writer.Source())
}

// Captures reports whether the binding is for a history or an archive itself, while that is copied again.
func (b *Binding) Captures() bool {
	return b.Writer.Name() == b.Of.Target && b.Of.Plan.Gapless && !b.Of.Live()
}

// IsExact reports whether the bound table has just the rows that the source had before the next change.
func (b *Binding) IsExact() bool {
	plan := &b.Of.Plan
	if b.Captures() {
		return plan.RowsLostAt.IsZero() && !plan.Doubt.CoversRows()
	}
	return b.Writer.Exact && !plan.Dirty && !plan.Doubt.CoversRows() && (plan.Contents == tablestate.Exact || plan.Into.Helper())
}

// CopyNotes is what a session remembers while it plans and makes a table's copy.
type CopyNotes struct {
	// Seen is the source's definition at the last try to plan the copy, and SeenBefore that at the try before.
	Seen, SeenBefore *schema.Table
	// Absent is set if the source had no such table at the last try.
	Absent bool
	// Skipped is set for a table that goes live without a copy.
	Skipped bool
	// Rewound is set if Seen was taken from the target's table, because the source's has changed since the point of the start.
	Rewound bool
	// Retried is set once a read has failed although the definition seemed unchanged.
	Retried bool
	// FailedAt is where a chunk has last failed while DDL was on its way, and with which definition.
	FailedAt ChunkPlace
	// AwaitsLock is set once the DDL that prepares the copy has found its tables locked.
	AwaitsLock bool
	// ChunkRows is the last estimate of how many rows make a chunk.
	ChunkRows int
	// Window is the part of the table that a load reads.
	Window Window
}

// ChunkPlace is how far a copy is, and the definition with which it reads on.
type ChunkPlace struct {
	Definition *schema.Table
	Cursor     string
}

// Window is the part of a table that a load reads at once.
type Window struct {
	Where string
	// Watermark and Next are what the record holds once the window is written. An empty Watermark keeps the stored one.
	Watermark, Next string
	// Bounds are what an incremental load's window was made from.
	Bounds source.Bounds
	// Backfill is set for a window that leaves the watermark alone.
	Backfill bool
}

// Do applies an event to the record. An event that is refused is a bug: it changes nothing, and no later commit succeeds.
func (t *Table) Do(e tablestate.Event) {
	if t.AwaitsChunks() {
		t.set.Chunks().Withdraw(t.Slot())
	}
	next, err := t.Apply(e)
	if err != nil {
		invariant.Assert(false, err.Error())
		t.set.refused = cmp.Or(t.set.refused, err)
		return
	}
	if t.Repairing() && t.set.Repair != nil && t.set.Repair.Table == t && (!next.AwaitsChunks() || next.Definition != t.Definition) {
		t.set.Repair.Stop()
	}
	if next.Live() && !t.Live() {
		t.Binding = nil // A live table is written in place, and its row counts are checked.
	}
	t.Table = next
}

// IsLive is Live for a table that may be nil.
func IsLive(t *Table) bool { return t != nil && t.Live() }

// All reports whether a condition holds for each of some tables.
func All(tables []*Table, holds func(*Table) bool) bool {
	return !slices.ContainsFunc(tables, func(t *Table) bool { return !holds(t) })
}

// Records returns the part of each table that is stored.
func Records(tables []*Table) []*tablestate.Table {
	records := make([]*tablestate.Table, len(tables))
	for i, t := range tables {
		records[i] = &t.Table
	}
	return records
}

// Definitions returns each table's definition.
func Definitions(tables []*Table) []*schema.Table {
	definitions := make([]*schema.Table, len(tables))
	for i, t := range tables {
		definitions[i] = t.Definition
	}
	return definitions
}

// LogField names the table in a log line.
func (t *Table) LogField() zap.Field {
	if t.Target == t.Source {
		return zap.Stringer("table", t.Source)
	}
	return zap.Inline(zap.DictObject(zap.Stringer("table", t.Source), zap.Stringer("as", t.Target)))
}

// Project returns one of the source's definitions as the target table holds it.
func (t *Table) Project(definition *schema.Table) (_ *transform.Projection, err error) {
	if t.projection == nil || t.projection.Source != definition {
		t.projection, err = transform.Project(definition, t.Plan.Mapping, t.set.Environment())
	}
	return t.projection, err
}

// ReadsTimesOtherwise reports whether the table's filter admits other rows in the source's present time zone than in the stored one.
func (t *Table) ReadsTimesOtherwise() bool {
	stored := t.Plan.Mapping
	now := stored.InZone(t.set.Instants)
	if t.RowDefinition() == nil || maps.Equal(stored.Instants, now.Instants) {
		return false
	}
	was, _ := stored.FilterFor(t.RowDefinition())
	is, _ := now.FilterFor(t.RowDefinition())
	return was == nil || is == nil || was.SQL() != is.SQL()
}

// SetMapping changes which columns the table holds, or under which names.
func (t *Table) SetMapping(m transform.ResolvedMapping) { t.Plan.Mapping, t.projection = m, nil }

// Helper is the name of the table's shadow or stage.
func (t *Table) Helper() schema.Name { return t.set.Names.Shadow(t.Slot()) }

// Written is the name of the table that rows are written to now.
func (t *Table) Written() schema.Name {
	if t.Plan.Into.Helper() {
		return t.Helper()
	}
	return t.Target
}

// Configured reports whether the configuration still has this record's destination, with the mapping that is stored.
func (t *Table) Configured() bool {
	d := t.Destination
	return d.TableSettings != nil && d.Equal(t.Plan.Mapping.Mapping) && d.Primary != t.Plan.Mapping.Secondary
}

// AllowsTriggers reports whether the configuration expects triggers on the target table.
func (t *Table) AllowsTriggers() bool {
	return t.Destination.TableSettings != nil && t.Destination.Triggers
}

// AcceptsOrphans reports whether the user accepts that cascades do not reach the table.
func (t *Table) AcceptsOrphans() bool {
	return t.set.Rules.AcceptOrphans || t.Destination.TableSettings != nil && t.Destination.AcceptOrphans
}

// Former returns the detached record whose place this one has taken, or nil. It is also nil once a rename has moved this record
// to another slot.
func (t *Table) Former() *Table {
	if old := t.Plan.Former; old != nil && old.Slot() == t.Slot() {
		return &Table{Table: *old, set: t.set}
	}
	return nil
}

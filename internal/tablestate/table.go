package tablestate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Table is the record of one target table. The zero value is Pending.
type Table struct {
	Source, Target schema.Name
	// Definition is the source's definition as of the checkpoint. It is nil while the table has no copy.
	Definition *schema.Table
	Progress   Progress
	Plan       Plan

	state State
	// mark is the position that replay must reach before the table's next step, which is to plan its
	// copy or to go live. It is not stored: a later end of the binlog serves just as well.
	mark *position.Position
}

// Progress is how far a copy is.
type Progress struct {
	// Cursor is the key up to which every chunk has committed.
	Cursor change.Row
	// Rows counts those that a copy has written, or that a repair has compared.
	Rows int64
}

// Plan is how a table is copied and written, and what must be remembered of its past.
//
// The fields that decide which event may happen next change only by events. Mapping, Inactive, MissedXA, RowsLostAt, DDLStamp and
// StaleSince are notes that no event's condition reads, so the package that keeps each of them sets it directly.
type Plan struct {
	Method    Method
	Into      Into
	Extent    Extent
	Ownership Ownership
	Contents  Contents
	// UserDefined is set for a table that a DBA made otherwise than the pipeline would. It is never replaced or dropped.
	UserDefined bool
	// Mapping says which of the source's columns the table holds, and under which names.
	Mapping transform.ResolvedMapping
	// Inactive are the target's columns that the source no longer has.
	Inactive []string

	// Estimate is about how many rows the copy will have, and Recopies counts the full copies after the first.
	Estimate int64
	Recopies int
	Repairs  Repairs
	Drift    Drift
	// Unbuilt are the indexes that are built after the rows have been copied.
	Unbuilt []Index
	// LacksForeignKeys is set while some foreign keys wait for their parents to be live.
	LacksForeignKeys bool
	// MissedXA names the prepared XA transactions whose rows for this table were not stored. If one commits, the table is copied again.
	MissedXA []string
	// FirstCopy is set until a copy from a new position has ended. The delay is suspended meanwhile.
	FirstCopy bool
	// Accepted is set when a person has asked for the next copy. That takes the source's definition whatever the policy says.
	Accepted bool

	// Previous is the definition that the table was last live with, until it is live again.
	Previous *schema.Table
	// Abandoned is the definition that a Disposable table was made from, from the restart of its copy
	// until the next one is planned. What the table has beyond that definition is a DBA's.
	Abandoned *schema.Table
	// PreviousMapping is the mapping that went with Previous or Abandoned.
	PreviousMapping transform.ResolvedMapping
	// Redefined is set if a statement in the binlog has named the table since it was last live.
	Redefined bool
	// Displaced is set once another table has taken this one's name, as in the final RENAME of an online schema change tool. The
	// schema_changes policy no longer applies to this one.
	Displaced bool
	// Dropped is set for a detached table that the source no longer has.
	Dropped bool
	// Former is the detached record whose place this one takes, until its copy is planned.
	Former *Table

	// RowsLostAt is when the source may have lost rows of a history or an archive without logging them. It is zero again once a
	// copy or a comparison has found which.
	RowsLostAt time.Time
	// Gapless is set while a history or an archive gets every change, even during a new copy.
	// HistoryDefinition decodes those changes while the record has no Definition.
	Gapless           bool
	HistoryDefinition *schema.Table
	// Origin names the source server from which a shard was last copied.
	Origin string
	Load   Load

	// Doubt is set while the table may differ from the source's. Replay goes on, and users do not see the table as live.
	Doubt *doubt.Doubt
	// Dirty is set for a live table of which a change was skipped.
	Dirty bool
	// Quarantine is the error that stopped a Quarantined table.
	Quarantine *fault.Error
	// DDLStamp is for a source with a binlog filter. It stands for the DDL that may have changed the table up to the last audit.
	DDLStamp string
	// StaleSince is when a table that is not live stopped getting the source's changes, by the target's clock.
	StaleSince time.Time
}

// Load is what `load` keeps of a table between its windows and its runs.
type Load struct {
	// Watermark is the highest cursor value that has been loaded, and NextWindow is where the next window starts.
	Watermark, NextWindow string
	// Server is the identity of the source server whose rows those two count.
	Server string
	// Appended is set from a full append until its run has ended, so that a retry does not append again.
	Appended bool
	// Rows counts the rows that the present run has finished with.
	Rows int64
}

// Index is an index as CREATE TABLE lists it.
type Index struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

// State returns where the table is in its life.
func (t *Table) State() State { return t.state }

// Mark returns the position that replay must reach before the table's next step, or nil if none has been noted.
func (t *Table) Mark() *position.Position { return t.mark }

// Live reports whether the table is in the state Live. It may be in doubt all the same.
func (t *Table) Live() bool { return t.state == Live }

// Stopped reports whether the table waits for a person to run `refresh`.
func (t *Table) Stopped() bool { return t.state == AwaitingRefresh || t.state == Quarantined }

// AwaitsChunks reports whether the table's copy is planned and has rows left to read.
func (t *Table) AwaitsChunks() bool { return t.state == Planned || t.state == Copying }

// HasRows reports whether some of the present copy's rows are on the target, so that changes must be written too.
func (t *Table) HasRows() bool { return t.state == Copying || t.Copied() }

// Copied reports whether every chunk has committed.
func (t *Table) Copied() bool { return t.state == CatchingUp || t.state == Live }

// BeingCopied reports whether the table is on its way to Live.
func (t *Table) BeingCopied() bool { return t.state < Live }

// InDoubt reports whether the table is replayed, but must be compared with the source's before it counts as live.
func (t *Table) InDoubt() bool { return t.state == Live && t.Plan.Doubt != nil }

// HeldBack reports whether the table is not copied because it may hold withheld data.
func (t *Table) HeldBack() bool {
	return t.state == Quarantined && t.Plan.Quarantine.Code == fault.TableHeldBack
}

// Stalled reports whether the table's readers miss the changes that replay applies. A history or an archive may get them during its copy too.
func (t *Table) Stalled() bool { return t.state != Live && t.state != Detached && !t.Plan.Gapless }

// Settled reports whether nothing remains to be done for the table but to replay its changes.
func (t *Table) Settled() bool {
	p := &t.Plan
	return t.state == Detached || t.state == Live && len(p.Unbuilt) == 0 && !p.LacksForeignKeys && p.Into == InPlace && p.Load.NextWindow == ""
}

// Owned reports whether the target table is this pipeline's to write.
func (t *Table) Owned() bool { return t.Plan.Ownership != Unclaimed }

// HasForeignRows reports whether the target table may hold rows of others.
func (t *Table) HasForeignRows() bool { return t.Plan.Contents == HasForeignRows }

// IsHistory reports whether the table records each change as a new row.
func (t *Table) IsHistory() bool { return t.Plan.Mapping.Mode == transform.CDCAppend }

// KeepsPast reports whether the table is a history or an archive, which holds what the source no longer has.
func (t *Table) KeepsPast() bool { return t.IsHistory() || t.Plan.Mapping.Archives() }

// Withholds reports whether some of the source's columns or rows do not reach the table as they are.
func (t *Table) Withholds() bool { return t.Plan.Mapping.HidesColumns() || t.Plan.Mapping.Filters() }

// Irreplaceable reports whether the target table holds more than a new copy would give it, and so is never replaced or dropped.
func (t *Table) Irreplaceable() bool {
	return t.Plan.Mapping.Accumulates() || t.Plan.Mapping.Confined || t.Plan.UserDefined
}

// Verbatim reports whether the source's statements can be replayed on the table as they are.
func (t *Table) Verbatim() bool {
	return !t.Plan.Mapping.ChangesDefinition() && !t.Plan.Mapping.Secondary && !t.Irreplaceable()
}

// Comparable reports whether the table shows the present rows of a source table.
func (t *Table) Comparable() bool {
	return !t.Plan.Mapping.Mode.Appends() && (t.Definition == nil || t.Definition.Query == "")
}

// Guarded reports whether the schema_changes policy applies to the table. It does if the table is live or has been, unless a
// person has asked for the next copy or another table has taken this one's name.
func (t *Table) Guarded() bool {
	return (t.state == Live || t.Plan.Previous != nil) && !t.Plan.Accepted && !t.Plan.Displaced
}

// RowDefinition is the definition with which the table's changes are decoded. It is nil if the table takes none.
func (t *Table) RowDefinition() *schema.Table { return cmp.Or(t.Definition, t.Plan.HistoryDefinition) }

// CapturesDuringCopy reports whether the table is a history or an archive that takes every change, whether or not it is live.
func (t *Table) CapturesDuringCopy() bool { return t.Plan.Gapless && t.RowDefinition() != nil }

// RowOwnership tells package doubt who has written a live table's rows.
func (t *Table) RowOwnership() doubt.Ownership {
	return [...]doubt.Ownership{Exact: doubt.Ours, Adopted: doubt.Adopted, ChangesOnly: doubt.ChangesOnly, HasForeignRows: doubt.Shared}[t.Plan.Contents]
}

// ConditionRepairing is the Condition of a table that is being repaired in place.
const ConditionRepairing = "repairing"

// Condition is the table's state as users see it.
func (t *Table) Condition() string {
	switch {
	case t.state == Quarantined:
		return "quarantined"
	case t.Plan.Dirty:
		return "dirty"
	case t.InDoubt():
		return "in_doubt"
	case t.Repairing():
		return ConditionRepairing
	}
	return string(t.Phase())
}

// ShardSeparator divides the two parts of a shard's slot. No table's name can hold it.
const ShardSeparator = "\x00"

// Slot is the key of the record: the name of its target table, and for a shard also a digest of its source's.
func (t *Table) Slot() schema.Name {
	if !t.Plan.Mapping.Merge {
		return t.Target
	}
	return schema.Name{Database: t.Target.Database, Table: fmt.Sprintf("%s%s%.8x", t.Target.Table, ShardSeparator, sha256.Sum256([]byte(t.Source.SQL())))}
}

// KeepAbandoned treats a table whose first copy was abandoned as if it had been live. Its next copy then goes into a shadow,
// and the swap keeps what a DBA has added to the table.
func (p *Plan) KeepAbandoned() {
	p.Previous, p.Abandoned, p.Ownership = p.Abandoned, nil, Owned
}

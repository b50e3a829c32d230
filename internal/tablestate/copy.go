package tablestate

import (
	"cmp"
	"errors"
	"time"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file holds the events that take a table from Pending to Live.

// MarkSet notes the end of the binlog as the position that replay must reach before the table's next step.
type MarkSet struct{ At position.Position }

func (MarkSet) describe() (string, []State) { return "mark-set", []State{Pending, CatchingUp} }

func (e MarkSet) apply(t *Table) error {
	t.mark = &e.At
	return nil
}

// MarkCleared makes a pending table wait for a later mark.
var MarkCleared = plain("mark-cleared", pending, func(t *Table) { t.mark = nil })

// FirstCopyAsked marks a copy as part of the pipeline's first start. The delay is suspended until such a copy has ended.
var FirstCopyAsked = plain("first-copy-asked", pending, func(t *Table) { t.Plan.FirstCopy = true })

// Reserved is stored before a copy's tables are created, so that after a crash they are known to be ours.
type Reserved struct {
	Plan Plan
	// Creates is set if the plan creates the target table or a helper table.
	Creates bool
}

func (Reserved) describe() (string, []State) { return "reserved", pending }

func (e Reserved) apply(t *Table) error {
	p := &t.Plan
	if p.Abandoned != nil && e.Plan.Previous == p.Abandoned {
		p.KeepAbandoned()
	}
	p.Abandoned = nil
	if e.Creates && e.Plan.Into != Stage {
		p.Ownership = e.Plan.Ownership
	}
	if e.Creates && e.Plan.Into.Helper() && p.Into == InPlace {
		p.Into = Shadow
	}
	return nil
}

// Disowned gives up the claim on a target table that the pipeline could not create, or that someone else has replaced.
var Disowned = plain("disowned", chosen, func(t *Table) { t.Plan.Ownership = Unclaimed })

// CopyPlanned says that the target is ready for the table's rows.
type CopyPlanned struct {
	Definition *schema.Table
	Plan       Plan
}

func (CopyPlanned) describe() (string, []State) { return "copy-planned", pending }

func (e CopyPlanned) apply(t *Table) error {
	if e.Definition == nil || e.Plan.Ownership == Unclaimed {
		return errors.New("a copy needs a definition and a table of ours")
	}
	t.state, t.Definition, t.Plan, t.mark = Planned, e.Definition, e.Plan, nil
	return nil
}

// ChunksCommitted says that some more of the table's rows are on the target.
type ChunksCommitted struct {
	// Rows counts those that were copied or compared, and Repaired those that a repair has written or deleted.
	Rows, Repaired int64
	// Cursor is the key up to which every chunk has committed, and Final is set if no row follows it.
	Cursor change.Row
	Final  bool
}

func (ChunksCommitted) describe() (string, []State) {
	return "chunks-committed", []State{Planned, Copying}
}

func (e ChunksCommitted) apply(t *Table) error {
	t.Progress = Progress{Cursor: e.Cursor, Rows: t.Progress.Rows + e.Rows}
	t.Plan.Repairs.Rows += e.Repaired
	t.state = Copying
	if e.Final {
		t.state = CatchingUp
	}
	return nil
}

// IndexesBuilt says that the table has all the indexes that were left for later.
var IndexesBuilt = plain("indexes-built", []State{Copying, CatchingUp, Live}, func(t *Table) { t.Plan.Unbuilt = nil })

// CaughtUp ends a copy. It commits with the swap of a shadow, or with the merge of a stage.
type CaughtUp struct {
	// Replayed is the position up to which the table has been given every change.
	Replayed position.Position
	// Load is what a load remembers once its stage is merged. Its counts are ignored.
	Load Load
}

func (CaughtUp) describe() (string, []State) { return "caught-up", []State{CatchingUp} }

func (e CaughtUp) apply(t *Table) error {
	if err := t.MayGoLive(e.Replayed); err != nil {
		return err
	}
	p, into := &t.Plan, t.Plan.Into
	if p.Extent == Differences {
		p.Repairs.Count++
	}
	t.goLive()
	switch into {
	case Shadow: // The rows of others have stayed with the old table.
		p.Contents = Exact
	case Stage:
		p.Into = MergedStage
		p.Load.Watermark = cmp.Or(e.Load.Watermark, p.Load.Watermark)
		p.Load.NextWindow = e.Load.NextWindow
		p.Load.Appended = e.Load.Appended
	default:
	}
	return nil
}

var (
	errNotCopied     = errors.New("its last chunk has not committed")
	errBeforeMark    = errors.New("replay has not passed the end of the binlog as it was after the last chunk")
	errIndexesToCome = errors.New("the helper table still lacks indexes")
)

// MayGoLive returns why a table's copy cannot end at a position, or nil if it can.
//
// It compares file and offset, not GTIDs: a SELECT can see a transaction before it is in gtid_executed.
func (t *Table) MayGoLive(replayed position.Position) error {
	switch {
	case t.state != CatchingUp:
		return errNotCopied
	case t.mark == nil || !replayed.Passed(*t.mark):
		return errBeforeMark
	case t.Plan.Into.Helper() && len(t.Plan.Unbuilt) > 0:
		return errIndexesToCome
	}
	return nil
}

// Created follows the source's CREATE TABLE with an empty table on the target.
type Created struct {
	Definition *schema.Table
	Plan       Plan
}

func (Created) describe() (string, []State) { return "created", pending }

func (e Created) apply(t *Table) error {
	t.Definition, t.Plan = e.Definition, e.Plan
	t.goLive()
	return nil
}

// Found is what the target had under a table's name when the pipeline started.
type Found uint8

// What was found.
const (
	NoTable Found = iota
	EmptyTable
	TableWithRows
)

// StartedWithoutCopy makes a table live with whatever rows it has.
type StartedWithoutCopy struct {
	Found Found
	// AtLatest is set for a start at the end of the binlog. Nothing says then that the table's rows match that position.
	AtLatest bool
	// BeforeDDL is set if the binlog after the start changes the table's definition or name. If the backup is newer than the start,
	// replay reads rows by the wrong definition and repeats that DDL, which may leave no trace but in the rows.
	BeforeDDL bool
}

func (StartedWithoutCopy) describe() (string, []State) {
	return "started-without-copy", []State{Planned}
}

func (e StartedWithoutCopy) apply(t *Table) error {
	t.goLive()
	p := &t.Plan
	if p.Contents != HasForeignRows {
		p.Contents = Adopted
	}
	switch {
	case e.Found == TableWithRows && e.AtLatest && t.Comparable():
		p.Doubt = &doubt.Doubt{Reason: doubt.StartLatest, Scope: doubt.Rows, Why: "it held rows when the pipeline started at the end of the binlog"}
	case e.Found == NoTable, e.Found == EmptyTable && e.AtLatest:
		p.Contents = ChangesOnly
	case e.BeforeDDL && t.Comparable():
		p.Doubt = &doubt.Doubt{Reason: doubt.SchemaChange, Scope: doubt.Rows, Why: "the pipeline started before DDL on it, which the target's table must not have had yet"}
	}
	return nil
}

// goLive forgets all that only served the copy.
func (t *Table) goLive() {
	t.state, t.mark, t.Progress.Cursor = Live, nil, nil
	p := &t.Plan
	p.Method, p.Into, p.Extent, p.Ownership = ByChunks, InPlace, AllRows, Owned
	p.Accepted, p.FirstCopy, p.Redefined = false, false, false
	p.Previous, p.PreviousMapping = nil, transform.ResolvedMapping{}
	p.Gapless, p.HistoryDefinition, p.RowsLostAt = t.KeepsPast(), nil, time.Time{}
	p.Load.Rows += t.Progress.Rows
}

// HelperDropped says that the table's shadow or stage is gone.
var HelperDropped = plain("helper-dropped", []State{Pending, Live, AwaitingRefresh, Quarantined}, func(t *Table) { t.Plan.Into = InPlace })

// ForeignKeysLeftOff says that the table lacks foreign keys whose parents are not live, and ForeignKeysAdded that it has them all.
var (
	ForeignKeysLeftOff = plain("foreign-keys-left-off", withCopy, func(t *Table) { t.Plan.LacksForeignKeys = true })
	ForeignKeysAdded   = plain("foreign-keys-added", withCopy, func(t *Table) { t.Plan.LacksForeignKeys = false })
)

// LoadBegan starts the counts of a new run of `load`, and LoadEnded lets the next run append again.
var (
	LoadBegan = plain("load-began", chosen, func(t *Table) { t.Plan.Load.Rows, t.Plan.Load.NextWindow, t.Plan.Recopies = 0, "", 0 })
	LoadEnded = plain("load-ended", chosen, func(t *Table) { t.Plan.Load.Appended = false })
)

package tablestate

import (
	"errors"

	"github.com/replicatord/replicatord/internal/fault"
)

// This file holds the events that end a table's copy, or keep the next one from starting.

// Restarted forgets the table's copy, so that a new one is planned. A table that is stopped stays so.
type Restarted struct {
	// Ask makes a table that was live wait for `refresh` first.
	Ask bool
	// InPlace lets a table that was live be repaired. Any other table keeps the extent that it has.
	InPlace bool
}

func (Restarted) describe() (string, []State) { return "restarted", chosen }

func (e Restarted) apply(t *Table) error {
	t.restart(e)
	return nil
}

func (t *Table) restart(e Restarted) {
	p := &t.Plan
	if t.state == Live {
		p.Previous, p.PreviousMapping, p.Extent = t.Definition, p.Mapping, DifferencesIfPossible
		if !e.InPlace {
			p.CopyAllRows()
		}
	}
	if p.Ownership == Disposable && t.Definition != nil {
		p.Abandoned, p.PreviousMapping = t.Definition, p.Mapping
	}
	if p.Gapless && t.Definition != nil {
		p.HistoryDefinition = t.Definition
	}
	switch {
	case t.state == Live && e.Ask:
		t.state = AwaitingRefresh
	case !t.Stopped():
		t.state = Pending
	}
	t.Definition, t.Progress, t.mark = nil, Progress{}, nil
	if p.Into == MergedStage {
		p.Into = Shadow
	}
	if p.Contents != HasForeignRows {
		p.Contents = Exact
	}
	p.Method, p.Unbuilt, p.MissedXA, p.LacksForeignKeys = ByChunks, nil, nil, false
	p.Dirty, p.Doubt = false, nil
}

// GapMarked says that a history misses changes from here until its next copy.
var GapMarked = plain("gap-marked", chosen, (*Table).markGap)

func (t *Table) markGap() { t.Plan.Gapless, t.Plan.HistoryDefinition = false, nil }

// RefreshRequested is `refresh`, or `reset`. It restarts the copy even of a table that is stopped.
type RefreshRequested struct {
	// NewPosition is set if replay goes on from the end of the binlog, and so skips some of it.
	NewPosition bool
	// InPlace asks for a repair, where the table's definition can stay.
	InPlace bool
}

func (RefreshRequested) describe() (string, []State) { return "refresh-requested", chosen }

func (e RefreshRequested) apply(t *Table) error {
	t.restart(Restarted{InPlace: true})
	t.release()
	if e.InPlace {
		t.Plan.Extent = max(t.Plan.Extent, DifferencesIfPossible)
	} else {
		t.Plan.CopyAllRows()
	}
	t.Plan.Accepted, t.Plan.Drift = true, Drift{}
	t.Plan.Load.Watermark, t.Plan.Load.NextWindow = "", ""
	if e.NewPosition {
		t.markGap()
		t.Plan.FirstCopy = true
	}
	return nil
}

// DefinitionAccepted lets the next copy take the source's definition whatever the policy says, and AcceptanceWithdrawn takes that back.
var (
	DefinitionAccepted  = plain("definition-accepted", withoutCopy, func(t *Table) { t.Plan.Accepted = true })
	AcceptanceWithdrawn = plain("acceptance-withdrawn", chosen, func(t *Table) { t.Plan.Accepted = false })
)

// AbandonedKept says that a DBA has added to a table whose first copy was abandoned, so that it may no longer be dropped.
var AbandonedKept = plain("abandoned-kept", withoutCopy, func(t *Table) { t.Plan.KeepAbandoned() })

// ErrorIsolated quarantines a table whose error would otherwise block all the others. Its copy must have been restarted.
type ErrorIsolated struct{ Cause *fault.Error }

func (ErrorIsolated) describe() (string, []State) { return "error-isolated", withoutCopy }

func (e ErrorIsolated) apply(t *Table) error {
	if e.Cause == nil {
		return errors.New("a quarantine needs a cause")
	}
	t.markGap()
	t.state, t.mark, t.Plan.Quarantine = Quarantined, nil, e.Cause
	t.Plan.Accepted, t.Plan.FirstCopy = false, false
	return nil
}

// GroupStopped stops a pending table because a cascade joins it to one that is stopped. Cause is that table's error, or nil.
type GroupStopped struct{ Cause *fault.Error }

func (GroupStopped) describe() (string, []State) { return "group-stopped", pending }

func (e GroupStopped) apply(t *Table) error {
	t.state, t.mark, t.Plan.Quarantine = AwaitingRefresh, nil, e.Cause
	if e.Cause != nil {
		t.state = Quarantined
	}
	return nil
}

// Released lets a stopped table be planned again.
var Released = plain("released", stopped, (*Table).release)

func (t *Table) release() { t.state, t.Plan.Quarantine = Pending, nil }

// NoLongerFollowed detaches a table. Its record stays, so that the target table is known to be ours if it is chosen again.
var NoLongerFollowed = plain("no-longer-followed", chosen, func(t *Table) {
	t.restart(Restarted{InPlace: true})
	t.markGap()
	t.state = Detached
	p := &t.Plan
	p.Into, p.Extent, p.Load.NextWindow = InPlace, AllRows, ""
	p.Accepted, p.Quarantine = false, nil
})

// ChosenAgain is for a table that is chosen again after it was detached. Its new record inherits the plan of the detached one.
type ChosenAgain struct {
	Detached Table
	// StillOurs is set if the target table exists, and is as the pipeline left it.
	StillOurs bool
}

func (ChosenAgain) describe() (string, []State) { return "chosen-again", pending }

func (e ChosenAgain) apply(t *Table) error {
	old, mapping := &e.Detached, t.Plan.Mapping
	before := old.Plan.Mapping
	if before.Mode.Appends() != mapping.Mode.Appends() || before.Mode.Upserts() != mapping.Mode.Upserts() || old.IsHistory() != t.IsHistory() ||
		before.Archives() && !mapping.Archives() {
		// The old record had a mode that keeps other rows, so its plan is not inherited. It is kept as Former, because planning may
		// refuse the new mode, and the user may then restore the old configuration.
		t.Plan.Former = old
		return nil
	}
	t.Plan = old.Plan
	p := &t.Plan
	if mapping.Aliases = before.Aliases; mapping.Where == before.Where {
		mapping.FilterColumns = before.FilterColumns
	}
	p.Mapping, p.Ownership = mapping, Unclaimed
	if e.StillOurs {
		p.Ownership = Owned
	}
	p.Accepted = p.Accepted || !mapping.Equal(before.Mapping) // The user has asked for another shape.
	p.Dropped, p.Quarantine = false, nil
	p.Load.Watermark, p.Load.Rows = "", 0
	p.Extent = DifferencesIfPossible
	return nil
}

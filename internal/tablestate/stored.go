package tablestate

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file holds the form in which the state database keeps a record. Its names are part of the state format.

// Phase is the coarser state that is stored, and that `status` shows.
type Phase string

// The phases.
const (
	PhasePending         Phase = "pending"
	PhaseCopying         Phase = "copying"
	PhaseLive            Phase = "live"
	PhaseAwaitingRefresh Phase = "awaiting_refresh"
	PhaseDetached        Phase = "detached"
)

// Phase returns the phase that stands for the table's state.
func (t *Table) Phase() Phase {
	return [...]Phase{
		Pending: PhasePending, Planned: PhasePending, Copying: PhaseCopying, CatchingUp: PhaseCopying, Live: PhaseLive,
		AwaitingRefresh: PhaseAwaitingRefresh, Quarantined: PhaseAwaitingRefresh, Detached: PhaseDetached,
	}[t.state]
}

// Stored is a Table as it is stored.
type Stored struct {
	Source     schema.Name   `json:"source"`
	Target     schema.Name   `json:"target"`
	Phase      Phase         `json:"phase"`
	Definition *schema.Table `json:"definition,omitempty"`
	Cursor     change.Row    `json:"cursor,omitempty"`
	Rows       int64         `json:"rows,omitempty"`
	Copied     bool          `json:"copied,omitempty"`
	Plan       StoredPlan    `json:"plan"`
}

// StoredPlan is a Plan as it is stored. Each enumeration is spread over several booleans.
type StoredPlan struct {
	Mapping           transform.ResolvedMapping `json:"viewpoint,omitzero"`
	PreviousMapping   transform.ResolvedMapping `json:"was,omitzero"`
	Previous          *schema.Table             `json:"previous,omitempty"`
	Abandoned         *schema.Table             `json:"abandoned,omitempty"`
	HistoryDefinition *schema.Table             `json:"followed,omitempty"`
	Former            *Stored                   `json:"former,omitempty"`

	ByReadView     bool `json:"view,omitempty"`
	HasHelper      bool `json:"shadow,omitempty"`
	HelperIsStage  bool `json:"staged,omitempty"`
	StageIsMerged  bool `json:"litter,omitempty"`
	Owned          bool `json:"owned,omitempty"`
	Disposable     bool `json:"disposable,omitempty"`
	Inexact        bool `json:"loose,omitempty"`
	HasForeignRows bool `json:"mixed,omitempty"`
	ChangesOnly    bool `json:"changes_only,omitempty"`
	MayRepair      bool `json:"may_repair,omitempty"`
	Repairing      bool `json:"repairing,omitempty"`

	UserDefined      bool `json:"tailored,omitempty"`
	Gapless          bool `json:"unbroken,omitempty"`
	LacksForeignKeys bool `json:"unlinked,omitempty"`
	Displaced        bool `json:"displaced,omitempty"`
	Redefined        bool `json:"redefined,omitempty"`
	Accepted         bool `json:"requested,omitempty"`
	Dropped          bool `json:"dropped,omitempty"`
	FirstCopy        bool `json:"first,omitempty"`
	Dirty            bool `json:"dirty,omitempty"`

	Watermark  string `json:"watermark,omitempty"`
	NextWindow string `json:"next,omitempty"`
	Server     string `json:"server,omitempty"`
	Appended   bool   `json:"appended,omitempty"`
	Loaded     int64  `json:"loaded,omitempty"`

	Origin     string       `json:"origin,omitempty"`
	Unbuilt    []Index      `json:"unbuilt,omitempty"`
	Estimate   int64        `json:"estimate,omitempty"`
	Inactive   []string     `json:"inactive,omitempty"`
	Doubt      *doubt.Doubt `json:"doubt,omitempty"`
	DDLStamp   string       `json:"ddl_stamp,omitempty"`
	StaleSince time.Time    `json:"stale_since,omitzero"`
	RowsLostAt time.Time    `json:"rows_lost_at,omitzero"`
	Quarantine *fault.Error `json:"quarantine,omitempty"`
	MissedXA   []string     `json:"missed,omitempty"`
	Recopies   int          `json:"recopies,omitempty"`
	Repairs    Repairs      `json:"repairs,omitzero"`
	Drift      Drift        `json:"drift,omitzero"`
}

// Stored returns the form in which the table is stored.
func (t *Table) Stored() Stored {
	p := &t.Plan
	plan := StoredPlan{
		Mapping: p.Mapping, PreviousMapping: p.PreviousMapping, Previous: p.Previous, Abandoned: p.Abandoned, HistoryDefinition: p.HistoryDefinition,

		ByReadView: p.Method == ByReadView,
		HasHelper:  p.Into.Helper(), HelperIsStage: p.Into == Stage, StageIsMerged: p.Into == MergedStage,
		Owned: p.Ownership != Unclaimed, Disposable: p.Ownership == Disposable,
		Inexact: p.Contents != Exact, HasForeignRows: p.Contents == HasForeignRows, ChangesOnly: p.Contents == ChangesOnly,
		MayRepair: p.Extent == DifferencesIfPossible, Repairing: p.Extent == Differences,

		UserDefined: p.UserDefined, Gapless: p.Gapless, LacksForeignKeys: p.LacksForeignKeys, Displaced: p.Displaced, Redefined: p.Redefined,
		Accepted: p.Accepted, Dropped: p.Dropped, FirstCopy: p.FirstCopy, Dirty: p.Dirty,
		Watermark: p.Load.Watermark, NextWindow: p.Load.NextWindow, Server: p.Load.Server, Appended: p.Load.Appended, Loaded: p.Load.Rows,
		Origin: p.Origin, Unbuilt: p.Unbuilt, Estimate: p.Estimate, Inactive: p.Inactive, Doubt: p.Doubt, DDLStamp: p.DDLStamp,
		StaleSince: p.StaleSince, RowsLostAt: p.RowsLostAt, Quarantine: p.Quarantine, MissedXA: p.MissedXA, Recopies: p.Recopies, Repairs: p.Repairs, Drift: p.Drift,
	}
	if p.Former != nil {
		plan.Former = new(p.Former.Stored())
	}
	return Stored{
		Source: t.Source, Target: t.Target, Phase: t.Phase(), Definition: t.Definition,
		Cursor: t.Progress.Cursor, Rows: t.Progress.Rows, Copied: t.Copied(), Plan: plan,
	}
}

// Table returns the table that was stored. A reader that has left out the definition sees a Planned table as Pending.
func (s *Stored) Table() (*Table, error) {
	p := &s.Plan
	t := &Table{Source: s.Source, Target: s.Target, Definition: s.Definition, Progress: Progress{Cursor: s.Cursor, Rows: s.Rows}, Plan: Plan{
		Into: p.into(), Extent: p.extent(), Ownership: p.ownership(), Contents: p.contents(),
		Mapping: p.Mapping, PreviousMapping: p.PreviousMapping, Previous: p.Previous, Abandoned: p.Abandoned, HistoryDefinition: p.HistoryDefinition,
		UserDefined: p.UserDefined, Gapless: p.Gapless, LacksForeignKeys: p.LacksForeignKeys, Displaced: p.Displaced, Redefined: p.Redefined,
		Accepted: p.Accepted, Dropped: p.Dropped, FirstCopy: p.FirstCopy, Dirty: p.Dirty,
		Load:   Load{Watermark: p.Watermark, NextWindow: p.NextWindow, Server: p.Server, Appended: p.Appended, Rows: p.Loaded},
		Origin: p.Origin, Unbuilt: p.Unbuilt, Estimate: p.Estimate, Inactive: p.Inactive, Doubt: p.Doubt, DDLStamp: p.DDLStamp,
		StaleSince: p.StaleSince, RowsLostAt: p.RowsLostAt, MissedXA: p.MissedXA, Recopies: p.Recopies, Repairs: p.Repairs, Drift: p.Drift,
	}}
	if p.ByReadView {
		t.Plan.Method = ByReadView
	}
	var err error
	if t.state, err = s.state(); err != nil {
		return nil, err
	}
	if t.state == Quarantined {
		t.Plan.Quarantine = p.Quarantine
	}
	if p.Former != nil {
		t.Plan.Former, err = p.Former.Table()
	}
	return t, err
}

func (s *Stored) state() (State, error) {
	switch {
	case s.Phase == PhasePending && s.Definition == nil:
		return Pending, nil
	case s.Phase == PhasePending:
		return Planned, nil
	case s.Phase == PhaseCopying && !s.Copied:
		return Copying, nil
	case s.Phase == PhaseCopying:
		return CatchingUp, nil
	case s.Phase == PhaseLive:
		return Live, nil
	case s.Phase == PhaseAwaitingRefresh && s.Plan.Quarantine == nil:
		return AwaitingRefresh, nil
	case s.Phase == PhaseAwaitingRefresh:
		return Quarantined, nil
	case s.Phase == PhaseDetached:
		return Detached, nil
	}
	return Pending, fault.New(fault.StateUnreadable, fmt.Sprintf("the stored record of %s has the unknown phase %q", s.Source, s.Phase), "restore the state database, or run `replicatord reset`")
}

func (p *StoredPlan) into() Into {
	switch {
	case p.HasHelper && p.HelperIsStage:
		return Stage
	case p.HasHelper:
		return Shadow
	case p.StageIsMerged:
		return MergedStage
	}
	return InPlace
}

func (p *StoredPlan) extent() Extent {
	switch {
	case p.Repairing:
		return Differences
	case p.MayRepair:
		return DifferencesIfPossible
	}
	return AllRows
}

func (p *StoredPlan) ownership() Ownership {
	switch {
	case !p.Owned:
		return Unclaimed
	case p.Disposable:
		return Disposable
	}
	return Owned
}

func (p *StoredPlan) contents() Contents {
	switch {
	case p.HasForeignRows:
		return HasForeignRows
	case p.ChangesOnly:
		return ChangesOnly
	case p.Inexact:
		return Adopted
	}
	return Exact
}

// MarshalJSON writes the stored form.
func (t *Table) MarshalJSON() ([]byte, error) { return json.Marshal(t.Stored()) }

// UnmarshalJSON reads the stored form.
func (t *Table) UnmarshalJSON(text []byte) error {
	var stored Stored
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	read, err := stored.Table()
	if err == nil {
		*t = *read
	}
	return err
}

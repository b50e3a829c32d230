// Package report tells how a pipeline is doing, for `status`, the page, metrics and progress.
//
// Callers can rely on this:
//   - A Report comes from the target alone, so every instance, and any other host, tells the same.
//   - It only reads, on connections of its own.
//   - The lag never compares two hosts' clocks.
package report

import (
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
)

// The states of a pipeline. It is starting until the target has its state.
const (
	Starting  = "starting"
	Copying   = "copying"
	Following = "following"
	Retrying  = "retrying"
	Blocked   = "blocked"
	Paused    = "paused"
	Stopped   = "stopped"
	// Switching lasts while a cutover is under way, and Finished from one that has no way back on.
	Switching = "switching"
	Finished  = "finished"
)

// Report is the output of status. Its JSON names are a compatibility promise, as are its parts'.
type Report struct {
	Name      string                 `json:"name"`
	State     string                 `json:"state"`
	Direction cutoverstate.Direction `json:"direction"`
	// Cutover is nil for a pipeline that has had none.
	Cutover  *Cutover          `json:"cutover"`
	Leader   string            `json:"leader"`
	Standbys []target.Instance `json:"standbys"`
	// Reading is nil unless a leader with relays replays.
	Reading  *target.Reading `json:"reading"`
	Position string          `json:"position"`
	// LagSeconds is that of the rows which readers see, in the table that is furthest behind. ReplayLagSeconds is the position's.
	LagSeconds       float64      `json:"lag_seconds"`
	ReplayLagSeconds float64      `json:"replay_lag_seconds"`
	Headroom         *uint64      `json:"binlog_headroom_bytes"`
	Transactions     int64        `json:"transactions"`
	RowsChanged      int64        `json:"rows_changed"`
	Error            *fault.Error `json:"error"`
	// Verifying is the verification that is under way, and Verified the last of all tables.
	Verifying *target.Tally `json:"verifying"`
	Verified  *Verified     `json:"verified"`
	Tables    []Table       `json:"tables"`
	// Objects is nil unless the setting of that name chooses some.
	Objects *Objects `json:"objects,omitempty"`
}

// Verified is a finished verification.
type Verified struct {
	target.Tally
	Finished time.Time `json:"finished"`
}

// Table is one of a pipeline's.
type Table struct {
	Source string `json:"source"`
	Target string `json:"target"`
	State  string `json:"state"`
	// RowsCopied counts the rows of the last copy, or those that the last repair in place has compared.
	RowsCopied int64 `json:"rows_copied"`
	// RowsEstimated equals RowsCopied once all rows are copied, and exceeds it until then.
	RowsEstimated   int64        `json:"rows_estimated"`
	IndexesPending  int          `json:"indexes_pending"`
	Recopies        int          `json:"recopies"`
	Repairs         int          `json:"repairs"`
	RowsRepaired    int64        `json:"rows_repaired"`
	InactiveColumns []string     `json:"inactive_columns"`
	Error           *fault.Error `json:"error"`
	// Doubt is why the table is in_doubt.
	Doubt *doubt.Doubt `json:"doubt"`
	// ChangesOnly is set for a table that started without a copy, and holds only what has changed since.
	ChangesOnly bool `json:"changes_only"`
}

// New reports a state.
func New(c target.Config, s *target.State) Report {
	r := Report{
		Name: c.Pipeline, State: Following, Leader: s.Leader, Standbys: append([]target.Instance{}, s.Standbys...), Position: s.Position.String(),
		Reading: s.Reading, Headroom: s.Headroom, Transactions: s.Transactions, RowsChanged: s.Rows, Error: s.Error, Tables: make([]Table, len(s.Tables)),
	}
	r.Objects = newObjects(s)
	for i, t := range s.Tables {
		r.Tables[i] = Table{
			Source: t.Source.String(), Target: t.Target.String(), State: t.Condition(), Error: t.Plan.Quarantine, RowsCopied: t.Progress.Rows, RowsEstimated: t.Progress.Rows,
			IndexesPending: len(t.Plan.Unbuilt), Recopies: t.Plan.Recopies, InactiveColumns: append([]string{}, t.Plan.Inactive...),
			Repairs: t.Plan.Repairs.Count, RowsRepaired: t.Plan.Repairs.Rows, ChangesOnly: t.Plan.Contents == tablestate.ChangesOnly,
		}
		if t.InDoubt() {
			r.Tables[i].Doubt = t.Plan.Doubt
		}
		if t.BeingCopied() && !t.Copied() {
			r.Tables[i].RowsEstimated = max(t.Plan.Estimate, t.Progress.Rows+1)
		}
		if !t.Settled() && !t.Stopped() {
			r.State = Copying
		}
	}
	switch {
	case s.Paused:
		r.State = Paused
	case s.Error != nil:
		r.State = StateOf(s.Error)
	case s.Leader == "":
		r.State = Stopped
	}
	r.followCutover(s.Cutover)
	for _, v := range s.Verifying {
		if r.Verifying == nil || v.Tally.Rows > r.Verifying.Rows {
			r.Verifying = &v.Tally
		}
	}
	if v := s.Verified; v != nil {
		r.Verified = &Verified{Tally: v.Tally, Finished: v.Finished.UTC()}
	}
	// A working leader measures the lag again and again. Without one, or while a verification holds it, the lag grows.
	lag := s.Lag
	if s.Leader == "" || s.Error != nil || s.Age > c.Silence() || r.Verifying != nil && r.Verifying.EstimatedRows > 0 && s.Age > 2*time.Second {
		lag += s.Age
	}
	r.ReplayLagSeconds, r.LagSeconds = lag.Round(time.Millisecond).Seconds(), max(lag, staleness(s)).Round(time.Millisecond).Seconds()
	return r
}

// staleness is the longest time for which the readers of any table have missed what replay applies.
func staleness(s *target.State) (longest time.Duration) {
	for _, t := range s.Tables {
		if since := t.Plan.StaleSince; t.Stalled() && !since.IsZero() {
			longest = max(longest, s.Now.Sub(since))
		}
	}
	return longest
}

// StateOf is that of a pipeline with this error.
func StateOf(f *fault.Error) string {
	if f.Code.Transient() {
		return Retrying
	}
	return Blocked
}

// Repair sums up the rows of the tables that are being repaired in place.
func (r Report) Repair() (compared, estimated int64) {
	for _, t := range r.Tables {
		if t.State == tablestate.ConditionRepairing {
			compared, estimated = compared+t.RowsCopied, estimated+t.RowsEstimated
		}
	}
	return compared, estimated
}

// Copy sums up the rows of all tables.
func (r Report) Copy() (copied, estimated int64) {
	for _, t := range r.Tables {
		copied, estimated = copied+t.RowsCopied, estimated+t.RowsEstimated
	}
	return copied, estimated
}

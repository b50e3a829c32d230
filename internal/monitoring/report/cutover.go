package report

import (
	"fmt"
	"io"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tablestate"
)

// PhaseDone is the phase of a switch that is no longer under way. The others are cutoverstate's.
const PhaseDone = "done"

// Cutover is the switch that is under way, or else the last one.
type Cutover struct {
	// Phase is PhaseDone unless the switch is under way.
	Phase      string             `json:"phase"`
	OldPrimary string             `json:"old_primary"`
	NewPrimary string             `json:"new_primary"`
	Fence      cutoverstate.Fence `json:"fence"`
	WayBack    bool               `json:"way_back"`
	// Time is when the old primary was fenced. It is nil until the switch has committed.
	Time                 *time.Time   `json:"time"`
	WritesStoppedSeconds float64      `json:"writes_stopped_seconds"`
	HookError            *fault.Error `json:"hook_error"`
	// FenceRestores counts the times that the fence was found down and was put up again. FenceRestored is the last of them, or nil.
	FenceRestores int        `json:"fence_restores"`
	FenceRestored *time.Time `json:"fence_restored"`
	// FenceBreached is set while writes that have got past the fence are on the old primary.
	FenceBreached bool `json:"fence_breached"`
}

// newCutover returns nil for a pipeline that has had no switch.
func newCutover(record cutoverstate.Record) *Cutover {
	s, c := record.Last, &Cutover{Phase: PhaseDone}
	switch {
	case record.Underway():
		s, c.Phase = record.Pending, string(record.Phase)
	case s == nil:
		return nil
	default:
		c.FenceRestores, c.FenceRestored, c.FenceBreached = record.Watch.Restores, unlessZero(record.Watch.RestoredAt), !record.Watch.Breach.IsZero()
	}
	c.OldPrimary, c.NewPrimary, c.Fence, c.WayBack = s.Old.Address, s.New.Address, s.Fence, s.WayBack
	if f := s.HookFailure; f != nil {
		c.HookError = fault.New(f.Code, f.Message, "see that the application uses "+s.New.Address+"; the log of the instance that ran the hook has its last output")
	}
	c.Time, c.WritesStoppedSeconds = unlessZero(s.FencedAt), s.Stopped.Round(time.Millisecond).Seconds()
	return c
}

func unlessZero(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return new(t.UTC().Truncate(time.Millisecond))
}

// readsSource reports whether the position that is stored beside a record is still one that replay will go on from.
func readsSource(record cutoverstate.Record) bool {
	return !record.HasCommitted() && !record.Elsewhere() && !record.Ended()
}

// followCutover corrects a report by what the record of a cutover says.
func (r *Report) followCutover(record cutoverstate.Record) {
	r.Direction, r.Cutover = record.Direction(), newCutover(record)
	if !readsSource(record) {
		r.Headroom, r.Reading = nil, nil
	}
	switch breach := record.Watch.Breach; {
	case record.Underway():
		r.State = Switching
	case record.Elsewhere():
		r.State = Retrying
		r.Error = fault.New(fault.CutOver, "the pipeline's state is on "+record.Peer().Address+" since a cutover, and has not been read there", "see that this server answers")
	case record.Ended():
		r.State, r.Error = Finished, nil
		r.Position, r.Objects = "", nil
		if !breach.IsZero() {
			r.Error = fault.New(fault.FenceBreached, breach.String(), "stop what writes there, and repeat on the primary the writes that you need, which mysqlbinlog shows")
		}
	case !breach.IsZero():
		r.State, r.Error = Blocked, fault.From(breach.Err())
		r.markBreached(breach)
	}
}

// markBreached keeps a table from passing for live while it holds writes that the primary lacks.
func (r *Report) markBreached(breach cutoverstate.Breach) {
	written := map[string]bool{}
	for _, name := range breach.Tables {
		written[name.String()] = true
	}
	for i, t := range r.Tables {
		if t.State == string(tablestate.PhaseLive) && (written[t.Target] || breach.Unsearched) {
			r.Tables[i].State = string(tablestate.PhaseAwaitingRefresh)
		}
	}
}

func (c *Cutover) print(w io.Writer) {
	if c.Time == nil || c.Phase != PhaseDone {
		fmt.Fprintf(w, "cutover\t%s, from %s to %s\n", c.Phase, Plain(c.OldPrimary), Plain(c.NewPrimary))
		return
	}
	fmt.Fprintf(w, "primary\t%s since %s; writes were stopped for %.3f s\n", Plain(c.NewPrimary), c.Time.Format(time.RFC3339), c.WritesStoppedSeconds)
	fmt.Fprintf(w, "fenced\t%s, by %s\n", Plain(c.OldPrimary), c.Fence)
	if !c.WayBack {
		fmt.Fprint(w, "way back\tnone: nothing is replicated any more\n")
	}
	if c.FenceRestored != nil {
		fmt.Fprintf(w, "  restored\tlast at %s; times in all: %d\n", c.FenceRestored.Format(time.RFC3339), c.FenceRestores)
	}
	PrintFault(w, "hook", c.HookError)
}

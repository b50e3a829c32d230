package cutoverstate

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
)

// Role is what the last switch has made of a server.
type Role string

// The roles. A server that has had no switch has none.
const (
	Primary Role = "primary"
	Replica Role = "replica"
)

// Phase is how far a switch is on one server.
type Phase string

// The phases of the new primary.
const (
	// Requested waits for the leader, and has changed nothing.
	Requested Phase = "requested"
	// Begun may have taken any step before the commit point, and Undoing can no longer commit.
	Begun   Phase = "begun"
	Undoing Phase = "undoing"
	// Committed must be finished. Opened takes the application's writes, and has run the hook.
	Committed Phase = "committed"
	Opened    Phase = "opened"
	// Releasing has only the old primary's part left.
	Releasing Phase = "releasing"
)

// The phases of the old primary.
const (
	// Staged holds the records of the way back, which nothing uses yet.
	Staged Phase = "staged"
	// Fencing may be fenced, and does not know the outcome.
	Fencing Phase = "fencing"
)

var nextPhases = map[Phase][]Phase{
	Requested: {Begun}, Begun: {Committed, Undoing}, Committed: {Opened}, Opened: {Releasing}, Staged: {Fencing},
}

// Record is what one server holds. The zero Record is that of a server which has had no switch.
type Record struct {
	Role Role `json:"role,omitempty"`
	// Last is the switch that has given the server its role.
	Last *Switch `json:"last,omitempty"`
	// Pending is nil, and Phase "", unless another switch has yet to be done or undone.
	Pending *Switch `json:"pending,omitempty"`
	Phase   Phase   `json:"phase,omitempty"`
	Undone  Undone  `json:"undone,omitzero"`
	Watch   Watch   `json:"watch,omitzero"`
}

// Undone is the last switch that was given up.
type Undone struct {
	ID    string       `json:"id"`
	Cause *fault.Error `json:"cause,omitempty"`
}

// LastID returns "" if the server has had no switch.
func (r Record) LastID() string {
	if r.Last == nil {
		return ""
	}
	return r.Last.ID
}

// In reports whether a switch is pending, in one of some phases.
func (r Record) In(id string, phases ...Phase) bool {
	return r.Pending != nil && r.Pending.ID == id && slices.Contains(phases, r.Phase)
}

// Underway reports whether a switch to this server must be undone or finished before anything is replayed.
func (r Record) Underway() bool { return r.Phase == Begun || r.Phase == Undoing || r.HasCommitted() }

// HasCommitted reports whether a switch to this server is past its commit point, and not yet done.
func (r Record) HasCommitted() bool {
	return r.Phase == Committed || r.Phase == Opened || r.Phase == Releasing
}

// Ended reports whether the pipeline is over, because its last switch has no way back.
func (r Record) Ended() bool { return r.Last != nil && !r.Last.WayBack }

// Direction returns the pipeline's, which changes at the commit point.
func (r Record) Direction() Direction {
	switch {
	case r.HasCommitted():
		return r.Pending.Direction
	case r.Last != nil:
		return r.Last.Direction
	}
	return Forward
}

// Elsewhere reports whether the pipeline's present state is on the other server. The state is on the replica while there is
// replication, and afterwards on the primary, since the replica may be gone.
func (r Record) Elsewhere() bool { return r.Last != nil && (r.Role == Primary) != r.Ended() }

// Peer returns the other server of the last switch.
func (r Record) Peer() Server {
	if r.Role == Primary {
		return r.Last.Old
	}
	return r.Last.New
}

// CheckReceives fails unless an instance may replicate to this server. LastID is the switch that the instance has chosen its direction by.
func (r Record) CheckReceives(lastID string) error {
	switch {
	case r.Ended():
		return ErrEnded()
	case r.Role == Primary, r.LastID() != lastID, r.Underway(), r.Phase == Staged, r.Phase == Fencing:
		return ErrDirectionChanged()
	}
	return r.Watch.Breach.Err()
}

// ErrDirectionChanged is the error for work in a direction that the pipeline no longer has.
func ErrDirectionChanged() error {
	return fault.New(fault.CutOver, "a cutover has changed the pipeline's direction, or is doing so", "run the command again")
}

// ErrEnded is the error for work on a pipeline whose last switch has no way back.
func ErrEnded() error {
	return fault.New(fault.CutOver, "the pipeline has been cut over for good, and replicates no more", "for a new pipeline between these servers, use another --name")
}

// ErrOvertaken is the error of a step that finds the record in another phase than it needs, because someone else has gone on with the switch.
func ErrOvertaken() error {
	return fault.New(fault.LeaseLost, "another instance has taken the switch over", "it is undone or finished by itself")
}

// Propose makes a switch the pending one, in the phase Requested or Staged. It takes the place of one that has not got further.
func (r *Record) Propose(s Switch, phase Phase, lastID string) error {
	if r.Pending != nil && r.Phase != phase || r.LastID() != lastID {
		return fault.New(fault.CutoverBlocked, "another cutover has begun since this one was planned", "see `replicatord status`, and run the command again")
	}
	r.Pending, r.Phase = &s, phase
	return nil
}

// Advance takes the pending switch to its next phase, with what has been learnt of it meanwhile.
func (r *Record) Advance(s Switch, to Phase) error {
	if !r.In(s.ID, r.Phase) || !slices.Contains(nextPhases[r.Phase], to) {
		return ErrOvertaken()
	}
	r.Pending, r.Phase = &s, to
	return nil
}

// Abort decides that a switch which has begun will not commit.
func (r *Record) Abort(id string, cause *fault.Error) error {
	if !r.In(id, Begun) {
		return ErrOvertaken()
	}
	r.Phase, r.Undone = Undoing, Undone{ID: id, Cause: cause}
	return nil
}

// Withdraw drops a switch that has changed nothing, or whose changes have been undone. An earlier cause is kept.
func (r *Record) Withdraw(id string, cause *fault.Error) error {
	if r.In(id, Begun, Committed, Opened, Releasing) {
		return ErrOvertaken()
	}
	if r.In(id, r.Phase) {
		r.Pending, r.Phase = nil, ""
	}
	if r.Undone.ID != id {
		r.Undone = Undone{ID: id, Cause: cause}
	}
	return nil
}

// AwaitsUndo reports whether this old primary may still be fenced for a switch that cannot commit. That does not rest on the phase,
// which a server that is not durable can lose in a crash while its fence persists.
func (r Record) AwaitsUndo(s Switch) bool {
	later := r.LastID() != s.Plan.OldLast || r.Phase == Fencing && r.Pending.ID != s.ID
	return r.Undone.ID != s.ID && !later
}

// NeedsFenceCommand reports whether the user's fence_command must be in force on this server.
func (r Record) NeedsFenceCommand() bool {
	if r.Phase == Fencing {
		return r.Pending.Fence == ByCommand
	}
	return !r.HasCommitted() && r.Role == Replica && r.Last.Fence == ByCommand
}

// BecomeReplica ends the old primary's part in a switch that has committed.
func (r *Record) BecomeReplica(s Switch) error {
	if !r.In(s.ID, Staged, Fencing) {
		return fault.New(fault.CutoverUnfinished, fmt.Sprintf("%s has no record of the switch, so the way back cannot begin", s.Old.Address),
			"see that it is fenced, and run `replicatord cutover --finish`")
	}
	*r = Record{Role: Replica, Last: s.done(), Watch: Watch{Position: s.Drained, Restores: r.Watch.Restores, RestoredAt: r.Watch.RestoredAt}}
	return nil
}

// BecomePrimary ends the switch.
func (r *Record) BecomePrimary(s Switch) error {
	if !r.In(s.ID, Releasing) {
		return ErrOvertaken()
	}
	*r = Record{Role: Primary, Last: s.done(), Watch: Watch{Position: s.Drained}}
	return nil
}

// EndWayBack ends the pipeline. On a new primary it also gives up on an old one that the last switch is still waiting for.
func (r *Record) EndWayBack() error {
	if r.Phase == Releasing {
		if err := r.BecomePrimary(*r.Pending); err != nil {
			return err
		}
	}
	if r.Last == nil || r.Underway() || r.Phase == Fencing {
		return fault.New(fault.CutoverBlocked, "a switch is under way", "see `replicatord status`, and run the command again")
	}
	ended := *r.Last
	ended.WayBack = false
	r.Last, r.Pending, r.Phase = &ended, nil, ""
	return nil
}

package objectstate

import (
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/position"
)

// State is how an object stands on the target. The values are a compatibility promise.
type State string

// The states.
const (
	// InStep is on the target as it is on the source. An event is disabled there.
	InStep State = "in_step"
	// Ready is a trigger that has been tried on the target, and that a cutover will create.
	Ready State = "ready"
	// Pending will be dealt with without a person.
	Pending State = "pending"
	// Refused is an object that the target cannot take.
	Refused State = "refused"
	// Unchosen is an object of ours whose kind is no longer chosen. It is left as it is.
	Unchosen State = "unchosen"
)

// Entry is what is known of one object. It holds no definition, and nothing that is derived from a password.
type Entry struct {
	// ID is the source's name for it, and Target the target's.
	ID     ID    `json:"id"`
	Target ID    `json:"target"`
	State  State `json:"state"`
	// Ours is set if the target's object may be changed or dropped. It is stored before the object is created.
	Ours bool `json:"ours,omitempty"`
	// Pair is set once the two servers' objects are known to be the same, however each prints it.
	Pair Pair `json:"pair,omitzero"`
	// Why says what a Pending object waits for, and Error why one is Refused.
	Why   string       `json:"why,omitempty"`
	Error *fault.Error `json:"error,omitempty"`
}

// Pair holds a digest of an object as each server shows it. For a trigger, Target stands for the columns that it was tried on.
type Pair struct {
	Source string `json:"source"`
	Target string `json:"target"`
}

// Reversed returns the entry for the pipeline of the opposite direction, which may change the object on this one's source.
func (e Entry) Reversed() Entry {
	return Entry{ID: e.Target, Target: e.ID, State: InStep, Ours: true, Pair: Pair{Source: e.Pair.Target, Target: e.Pair.Source}}
}

// Ledger is all that is stored about a pipeline's objects.
type Ledger struct {
	// Selection stands for the settings under which the entries were made.
	Selection string `json:"selection"`
	// Stale is set while the source may have changed an object since the entries were made. It commits with the position that
	// passes the statement. The entries then still hold for all that was logged before AsOf, unless that is nil.
	Stale   bool               `json:"stale,omitempty"`
	AsOf    *position.Position `json:"as_of,omitempty"`
	Entries []Entry            `json:"entries,omitempty"`
	// Problems keep whole kinds of object from being read.
	Problems []*fault.Error `json:"problems,omitempty"`
	// Prepared holds the objects that the SQL of `plan` has created. They are stored apart, until a ledger that has them is written.
	Prepared []Entry `json:"-"`
}

// Current reports whether the entries were made under these settings, and hold for all that was logged before a position, which may be nil.
func (l *Ledger) Current(selection string, goal *position.Position) bool {
	return l != nil && l.Selection == selection && (!l.Stale || l.AsOf != nil && goal != nil && l.AsOf.Covers(*goal))
}

// Awaited says what keeps the objects from being settled as of a position, or returns "".
func (l *Ledger) Awaited(selection string, goal position.Position) string {
	switch {
	case selection == "":
		return ""
	case !l.Current(selection, &goal):
		return "its objects have yet to be compared with the source's"
	case len(l.Problems) > 0:
		return "its objects cannot be read: " + l.Problems[0].Message
	}
	for _, e := range l.Entries {
		if e.State == Pending {
			return fmt.Sprintf("the %s is pending: %s", e.ID, e.Why)
		}
	}
	return ""
}

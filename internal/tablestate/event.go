package tablestate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/invariant"
)

// Event is something that happens to a table.
type Event interface {
	// describe returns the event's name, and the states in which it can happen.
	describe() (name string, from []State)
	// apply changes a copy of the table. It fails if the event cannot happen to this table.
	apply(t *Table) error
}

// Apply returns the table as it is after an event, or refuses an event that cannot happen now.
func (t Table) Apply(e Event) (Table, error) {
	name, from := e.describe()
	next, err := t, errors.New("that cannot happen in this state")
	if slices.Contains(from, t.state) {
		err = e.apply(&next)
	}
	if err != nil {
		return t, fault.New(fault.Internal, fmt.Sprintf("%s is %s and refuses the event %s: %v", t.Source, t.state, name, err), "report this as a bug")
	}
	next.assertInvariants()
	return next, nil
}

func (t *Table) assertInvariants() {
	invariant.Assert(slices.Contains(withCopy, t.state) == (t.Definition != nil), "tablestate 1: a table has a definition exactly while it has a copy")
	invariant.Assert((t.state == Quarantined) == (t.Plan.Quarantine != nil), "tablestate 2: only a quarantined table has a cause of quarantine")
	invariant.Assert(t.state != Live || !t.Plan.Into.Helper() && t.Plan.Ownership != Disposable, "tablestate 3: a live table is written in place and is not disposable")
}

// plainEvent is an event that carries no data, and whose only condition is the state.
type plainEvent struct {
	name   string
	from   []State
	change func(t *Table)
}

func (e *plainEvent) describe() (string, []State) { return e.name, e.from }

func (e *plainEvent) apply(t *Table) error {
	e.change(t)
	return nil
}

func plain(name string, from []State, change func(t *Table)) Event {
	return &plainEvent{name: name, from: from, change: change}
}

package tablestate

import (
	"errors"
	"fmt"
	"time"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file holds the events that say whether a table's rows can be trusted.

// PutInDoubt adds a reason why the table may differ from the source's. A doubt that arises during a copy outlasts the copy.
type PutInDoubt struct{ Cause doubt.Doubt }

func (PutInDoubt) describe() (string, []State) { return "put-in-doubt", withCopy }

func (e PutInDoubt) apply(t *Table) error {
	t.Plan.Doubt = doubt.Add(t.Plan.Doubt, e.Cause)
	return nil
}

// DifferenceConfirmed says that a table in doubt differs in a way that only a person may put right.
type DifferenceConfirmed struct{ Difference string }

func (DifferenceConfirmed) describe() (string, []State) { return "difference-confirmed", live }

func (e DifferenceConfirmed) apply(t *Table) error {
	if t.Plan.Doubt == nil {
		return errors.New("it is not in doubt")
	}
	confirmed := *t.Plan.Doubt
	confirmed.Difference = e.Difference
	t.Plan.Doubt = &confirmed
	return nil
}

var (
	// DoubtCleared says that a comparison has ended the doubt.
	DoubtCleared = plain("doubt-cleared", live, func(t *Table) { t.Plan.Doubt, t.Plan.RowsLostAt = nil, time.Time{} })
	// ChangeSkipped says that `skip` has passed over a change of the table. The doubt has it repaired, unless its rows came from a backup.
	ChangeSkipped = plain("change-skipped", live, func(t *Table) {
		t.Plan.Dirty = true
		if t.Plan.Contents != Adopted {
			t.Plan.Doubt = doubt.Add(t.Plan.Doubt, doubt.Doubt{Reason: doubt.SkippedChange, Scope: doubt.Rows, Why: "one of its changes was skipped"})
		}
	})
	// RowsMatched says that every row has matched the source's, so that differences need no longer be excused.
	RowsMatched = plain("rows-matched", live, func(t *Table) {
		t.Plan.Dirty = false
		if t.Plan.Contents != HasForeignRows {
			t.Plan.Contents = Exact
		}
	})
)

// AwaitsComparison reports whether a doubt keeps a table from counting as caught up. If only is not nil, just the source tables
// that it names count. A target that the delay or --until keeps behind the source cannot be compared, so with heldInPast a
// routine doubt does not count.
func (t *Table) AwaitsComparison(only []schema.Name, heldInPast bool) bool {
	return t.InDoubt() && t.among(only) && (!heldInPast || !t.Plan.Doubt.Routine())
}

// ConfirmedDifference returns the error of a table that waits for a person, and nil for any other table.
func (t *Table) ConfirmedDifference() error {
	d := t.Plan.Doubt
	if !d.Confirmed() {
		return nil
	}
	return fault.About(t.Source, fault.New(fault.TargetDrift, fmt.Sprintf("%s on the target is not a copy of %s: %s, and %s", t.Target, t.Source, d.Why, d.Difference), d.Remedy()))
}

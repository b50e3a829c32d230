package cutoverstate

import (
	"slices"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/schema"
)

var first, second = Switch{ID: "1", Direction: Reverse, WayBack: true}, Switch{ID: "2", Direction: Forward, WayBack: true}

func TestOnlyOneOfCommitAndAbortSucceeds(t *testing.T) {
	committed, aborted := Record{Pending: &first, Phase: Begun}, Record{Pending: &first, Phase: Begun}
	if committed.Advance(first, Committed) != nil || aborted.Abort(first.ID, nil) != nil {
		t.Fatal("a switch that has begun cannot go on")
	}
	if committed.Abort(first.ID, nil) == nil || committed.Withdraw(first.ID, nil) == nil || committed.Propose(second, Requested, "") == nil {
		t.Error("a switch that has committed can be given up")
	}
	if aborted.Advance(first, Committed) == nil {
		t.Error("a switch that is being undone can commit")
	}
	if other := (Record{Pending: &second, Phase: Begun}); other.Advance(first, Committed) == nil || other.Abort(first.ID, nil) == nil {
		t.Error("one switch's leader decides another")
	}
}

func TestWhoReceives(t *testing.T) {
	ended := Switch{ID: "1"}
	for name, c := range map[string]struct {
		record    Record
		lastID    string
		want      fault.Code
		elsewhere bool
	}{
		"a target without a record":         {},
		"one that has been asked":           {record: Record{Pending: &first, Phase: Requested}},
		"one whose switch has begun":        {record: Record{Pending: &first, Phase: Begun}, want: fault.CutOver},
		"a source that is staged":           {record: Record{Pending: &first, Phase: Staged}, want: fault.CutOver},
		"the new primary":                   {record: Record{Role: Primary, Last: &first}, lastID: "1", want: fault.CutOver, elsewhere: true},
		"the old primary":                   {record: Record{Role: Replica, Last: &first}, lastID: "1"},
		"that, for an instance of the past": {record: Record{Role: Replica, Last: &second}, want: fault.CutOver},
		"that, once it is wiped":            {lastID: "1", want: fault.CutOver},
		"that, after the end":               {record: Record{Role: Replica, Last: &ended}, lastID: "1", want: fault.CutOver, elsewhere: true},
		"the primary after the end":         {record: Record{Role: Primary, Last: &ended}, lastID: "1", want: fault.CutOver},
		"a fence that has not held":         {record: Record{Role: Replica, Last: &first, Watch: Watch{Breach: Breach{Unsearched: true}}}, lastID: "1", want: fault.FenceBreached},
	} {
		if err := c.record.CheckReceives(c.lastID); (err == nil) != (c.want == "") || err != nil && !fault.Is(err, c.want) {
			t.Errorf("%s: %v, want %q", name, err, c.want)
		}
		if c.record.Elsewhere() != c.elsewhere {
			t.Errorf("%s: the state is elsewhere: %t", name, !c.elsewhere)
		}
	}
}

func TestAnUndoNeverOpensAServerThatALaterSwitchHasFenced(t *testing.T) {
	for name, c := range map[string]struct {
		record Record
		want   bool
	}{
		"fencing":                     {Record{Pending: &first, Phase: Fencing}, true},
		"the record lost in a crash":  {Record{}, true},
		"undone already":              {Record{Undone: Undone{ID: first.ID}}, false},
		"a later switch is fencing":   {Record{Pending: &second, Phase: Fencing}, false},
		"a later switch is committed": {Record{Role: Replica, Last: &second}, false},
	} {
		if got := c.record.AwaitsUndo(first); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}

func TestABreachLastsUntilEveryTableIsRefreshed(t *testing.T) {
	a, b := schema.Name{Database: "d", Table: "a"}, schema.Name{Database: "d", Table: "b"}
	breach := Breach{}.With(Breach{Tables: []schema.Name{b}, First: "f:1"}).With(Breach{Tables: []schema.Name{a, b}, First: "f:2"})
	if left := breach.Without([]schema.Name{a}); breach.First != "f:1" || !slices.Equal(left.Tables, []schema.Name{b}) || left.Err() == nil {
		t.Errorf("%+v leaves %+v", breach, left)
	}
	if breach.Without(breach.Tables).Err() != nil || breach.With(Breach{Unsearched: true}).Without(breach.Tables).Err() == nil {
		t.Error("refreshing the tables must end a breach, unless other tables may be in it")
	}
}

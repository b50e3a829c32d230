package report

import (
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

func reportOf(record cutoverstate.Record) Report {
	s := &target.State{Leader: "one", Headroom: new(uint64)}
	s.Cutover = record
	return New(target.Config{LeaseTimeout: time.Minute}, s)
}

func TestTheRecordOfACutoverDecides(t *testing.T) {
	const forward, reverse, primary, replica = cutoverstate.Forward, cutoverstate.Reverse, cutoverstate.Primary, cutoverstate.Replica
	type record = cutoverstate.Record
	there := &cutoverstate.Switch{ID: "1", Direction: reverse, WayBack: true, FencedAt: time.Unix(1, 0)}
	back := &cutoverstate.Switch{ID: "2", Direction: forward, WayBack: true}
	ended := &cutoverstate.Switch{ID: "1", Direction: reverse, FencedAt: time.Unix(1, 0)}
	breached := cutoverstate.Watch{Breach: cutoverstate.Breach{Unsearched: true}}
	type outcome struct {
		state     string
		direction cutoverstate.Direction
		phase     string
		code      fault.Code
		headroom  bool
	}
	for name, c := range map[string]struct {
		record record
		want   outcome
	}{
		"no switch":                {record{}, outcome{Following, forward, "", "", true}},
		"requested":                {record{Pending: there, Phase: cutoverstate.Requested}, outcome{Following, forward, "", "", true}},
		"begun":                    {record{Pending: there, Phase: cutoverstate.Begun}, outcome{Switching, forward, "begun", "", true}},
		"being undone":             {record{Pending: there, Phase: cutoverstate.Undoing}, outcome{Switching, forward, "undoing", "", true}},
		"committed":                {record{Pending: there, Phase: cutoverstate.Committed}, outcome{Switching, reverse, "committed", "", false}},
		"done, on the primary":     {record{Role: primary, Last: there}, outcome{Retrying, reverse, PhaseDone, fault.CutOver, false}},
		"the way back":             {record{Role: replica, Last: there}, outcome{Following, reverse, PhaseDone, "", true}},
		"the way back, breached":   {record{Role: replica, Last: there, Watch: breached}, outcome{Blocked, reverse, PhaseDone, fault.FenceBreached, true}},
		"going back":               {record{Role: replica, Last: there, Pending: back, Phase: cutoverstate.Begun}, outcome{Switching, reverse, "begun", "", true}},
		"finished":                 {record{Role: primary, Last: ended}, outcome{Finished, reverse, PhaseDone, "", false}},
		"finished, breached":       {record{Role: primary, Last: ended, Watch: breached}, outcome{Finished, reverse, PhaseDone, fault.FenceBreached, false}},
		"finished, on the old one": {record{Role: replica, Last: ended}, outcome{Retrying, reverse, PhaseDone, fault.CutOver, false}},
	} {
		r := reportOf(c.record)
		got := outcome{state: r.State, direction: r.Direction, headroom: r.Headroom != nil}
		if r.Cutover != nil {
			got.phase = r.Cutover.Phase
		}
		if r.Error != nil {
			got.code = r.Error.Code
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAFinishedPipelineStaysSoAndPrintsNoLag(t *testing.T) {
	r := reportOf(cutoverstate.Record{Role: cutoverstate.Primary, Last: &cutoverstate.Switch{FencedAt: time.Unix(1, 0)}})
	r.noteUnread(fault.New(fault.ConnectionFailed, "the primary is down", "start it"), 1)
	var text strings.Builder
	if r.Print(&text); r.State != Finished || strings.Contains(text.String(), "lag") || !strings.Contains(text.String(), "the primary is down") {
		t.Errorf("it prints:\n%s", &text)
	}
}

func TestABreachedTableIsNotLive(t *testing.T) {
	for want, breach := range map[string]cutoverstate.Breach{
		"live live":                         {},
		"live awaiting_refresh":             {Tables: []schema.Name{{Database: "old", Table: "b"}}},
		"awaiting_refresh awaiting_refresh": {Unsearched: true},
	} {
		r := Report{Tables: []Table{{Source: "old.b", Target: "old.a", State: "live"}, {Source: "old.a", Target: "old.b", State: "live"}}}
		r.followCutover(cutoverstate.Record{Role: cutoverstate.Replica, Last: &cutoverstate.Switch{WayBack: true}, Watch: cutoverstate.Watch{Breach: breach}})
		if got := r.Tables[0].State + " " + r.Tables[1].State; got != want {
			t.Errorf("%+v: the tables are %s, want %s", breach, got, want)
		}
	}
}

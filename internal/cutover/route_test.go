package cutover

import (
	"context"
	"testing"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
)

// twoRecords are those of the configured servers. Nil stands for one that is down.
type twoRecords struct{ target, source *cutoverstate.Record }

func answer(r *cutoverstate.Record) (cutoverstate.Record, error) {
	if r == nil {
		return cutoverstate.Record{}, fault.New(fault.ConnectionFailed, "it is down", "")
	}
	return *r, nil
}

func (r twoRecords) OfTarget(context.Context) (cutoverstate.Record, error) { return answer(r.target) }
func (r twoRecords) OfSource(context.Context, string) (cutoverstate.Record, error) {
	return answer(r.source)
}
func (twoRecords) Addresses() (string, []string) { return "b", []string{"a"} }

func TestLocate(t *testing.T) {
	type record = cutoverstate.Record
	a, b := cutoverstate.Server{Address: "a"}, cutoverstate.Server{Address: "b"}
	there, back := &cutoverstate.Switch{ID: "1", WayBack: true, Old: a, New: b}, &cutoverstate.Switch{ID: "2", WayBack: true, Old: b, New: a}
	ended, endedBack := &cutoverstate.Switch{ID: "1", Old: a, New: b}, &cutoverstate.Switch{ID: "2", Old: b, New: a}
	elsewhere := &cutoverstate.Switch{ID: "3", WayBack: true, Old: a, New: cutoverstate.Server{Address: "c"}}
	primary := func(s *cutoverstate.Switch) *record { return &record{Role: cutoverstate.Primary, Last: s} }
	replica := func(s *cutoverstate.Switch) *record { return &record{Role: cutoverstate.Replica, Last: s} }
	for name, c := range map[string]struct {
		servers    twoRecords
		reversedTo string
		failure    fault.Code
	}{
		"no switch":                           {servers: twoRecords{&record{}, nil}},
		"the way back":                        {servers: twoRecords{primary(there), replica(there)}, reversedTo: "a"},
		"back again":                          {servers: twoRecords{replica(back), nil}},
		"ended, and the old server gone":      {servers: twoRecords{primary(ended), nil}},
		"ended on the source":                 {servers: twoRecords{replica(endedBack), primary(endedBack)}, reversedTo: "a"},
		"the primary is down":                 {servers: twoRecords{nil, replica(there)}, reversedTo: "a"},
		"the target of another pipeline down": {servers: twoRecords{nil, replica(elsewhere)}, failure: fault.ConnectionFailed},
		"the old primary is down":             {servers: twoRecords{primary(there), nil}, failure: fault.ConnectionFailed},
		"the old primary is wiped":            {servers: twoRecords{primary(there), &record{}}, failure: fault.StateUnreadable},
		"the source's address has moved":      {servers: twoRecords{primary(there), primary(there)}, failure: fault.ConfigInvalid},
		"a backup says primary too":           {servers: twoRecords{primary(there), primary(back)}, failure: fault.StateUnreadable},
	} {
		route, err := Locate(t.Context(), c.servers)
		if route.ReversedTo != c.reversedTo || (err == nil) != (c.failure == "") || err != nil && !fault.Is(err, c.failure) {
			t.Errorf("%s: reversed to %q, with %v", name, route.ReversedTo, err)
		}
	}
}

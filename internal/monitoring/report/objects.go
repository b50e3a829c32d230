package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/target"
)

// Objects tells of a pipeline's views, routines, triggers, events and accounts.
type Objects struct {
	// Current is off while the source may have changed one since they were last compared.
	Current bool `json:"current"`
	// Problems keep whole kinds of object from being read.
	Problems []*fault.Error `json:"problems"`
	List     []Object       `json:"list"`
}

// Object is one of those.
type Object struct {
	Type   objectstate.Type  `json:"type"`
	Source string            `json:"source"`
	Target string            `json:"target"`
	State  objectstate.State `json:"state"`
	// Why says what a pending object waits for, and Error why one is refused.
	Why   string       `json:"why"`
	Error *fault.Error `json:"error"`
}

// newObjects returns nil if the last leader had none chosen.
func newObjects(s *target.State) *Objects {
	selection := objectstate.Selection(s.Settings)
	if selection == "" {
		return nil
	}
	o := &Objects{Current: s.Objects.Current(selection, nil), Problems: []*fault.Error{}, List: []Object{}}
	if s.Objects == nil {
		return o
	}
	o.Problems = append(o.Problems, s.Objects.Problems...)
	for _, e := range s.Objects.Entries {
		if e.State != objectstate.Unchosen {
			o.List = append(o.List, Object{Type: e.ID.Type, Source: e.ID.FullName(), Target: e.Target.FullName(), State: e.State, Why: e.Why, Error: e.Error})
		}
	}
	return o
}

// Count returns how many are in a state. A problem counts as one that is refused. The receiver may be nil.
func (o *Objects) Count(state objectstate.State) (n int) {
	if o == nil {
		return 0
	}
	if state == objectstate.Refused {
		n = len(o.Problems)
	}
	for _, object := range o.List {
		if object.State == state {
			n++
		}
	}
	return n
}

func (o *Objects) print(w io.Writer) {
	if o == nil {
		return
	}
	fmt.Fprintf(w, "objects\tin step %d, triggers ready %d, pending %d, refused %d%s\n", o.Count(objectstate.InStep), o.Count(objectstate.Ready),
		o.Count(objectstate.Pending), o.Count(objectstate.Refused), map[bool]string{false: "; to be compared again"}[o.Current])
	if i := slices.IndexFunc(o.List, func(object Object) bool { return object.State == objectstate.Pending }); i >= 0 {
		fmt.Fprintf(w, "  first pending\t%s %s: %s\n", o.List[i].Type, Plain(o.List[i].Source), Plain(o.List[i].Why))
	}
	for _, problem := range o.Problems {
		PrintFault(w, "objects unread", problem)
	}
	for _, object := range o.List {
		PrintFault(w, "refused "+Plain(object.Source), object.Error)
	}
}

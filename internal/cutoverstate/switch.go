package cutoverstate

import (
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Direction is the way in which a pipeline replicates.
type Direction string

// The directions.
const (
	Forward Direction = "forward"
	Reverse Direction = "reverse"
)

// Opposite returns the other direction.
func (d Direction) Opposite() Direction {
	if d == Reverse {
		return Forward
	}
	return Reverse
}

// Fence is what keeps the application from writing to a server.
type Fence string

// The fences.
const (
	ReadOnly Fence = "read_only"
	// ByCommand is put up and taken down by the user's own commands.
	ByCommand Fence = "command"
)

// Server is one of the two servers of a switch.
type Server struct {
	// Address tells it from the other hosts of a URL, and Identity from whatever else that address may come to lead to.
	Address  string `json:"address"`
	Identity string `json:"identity"`
	// Persists is set if the server can keep read_only over a restart.
	Persists bool `json:"persists,omitempty"`
	// WasReadOnly is how the switch has found it, and how an undo leaves it.
	WasReadOnly bool `json:"was_read_only,omitempty"`
}

// Switch is one change of the primary.
type Switch struct {
	ID string `json:"id"`
	// Number counts the switches between the two servers that have committed, this one included.
	Number int `json:"number"`
	// Direction is the pipeline's afterwards.
	Direction Direction `json:"direction"`
	Fence     Fence     `json:"fence"`
	// WayBack is set if the new primary is replicated to the old one.
	WayBack bool   `json:"way_back"`
	Old     Server `json:"old"`
	New     Server `json:"new"`
	// Unpaired stays as it is while the pipeline goes back.
	Unpaired Unpaired `json:"unpaired,omitzero"`
	// Plan is dropped once the switch is done.
	Plan Plan `json:"plan,omitzero"`

	// Drained is the old primary's position after the last write that it has taken. Start is the new one's before its first.
	Drained position.Position `json:"drained,omitzero"`
	Start   position.Position `json:"start,omitzero"`
	// EventsStoppedAt is by the old primary's clock.
	EventsStoppedAt time.Time `json:"events_stopped_at,omitzero"`
	// FencedAt is by the new primary's clock. Stopped is the time from then until that server was open and the hook had ended.
	FencedAt time.Time     `json:"fenced_at,omitzero"`
	Stopped  time.Duration `json:"stopped,omitempty"`
	// HookFailure is set if the traffic may not have moved.
	HookFailure *fault.Error `json:"hook_failure,omitempty"`
}

// Unpaired is what the configured target has of its own. The reverse direction must not copy that, although its settings choose it.
type Unpaired struct {
	// A name without a table stands for a whole database.
	Tables  []schema.Name    `json:"tables,omitempty"`
	Objects []objectstate.ID `json:"objects,omitempty"`
}

// Plan is what the command has prepared for the leader, and what that preparation rests on.
type Plan struct {
	Timeout time.Duration `json:"timeout"`
	// Position is where replay was when the plan was made, and Tables is a digest of the definitions there.
	Position position.Position `json:"position"`
	Tables   string            `json:"tables"`
	// Commands is a digest of the user's commands. The leader runs those of its own configuration, and never any that a server holds.
	Commands string `json:"commands"`
	// Unfences is set if the new primary is opened by the user's command too, and HasHook if another moves the traffic.
	Unfences bool `json:"unfences,omitempty"`
	HasHook  bool `json:"has_hook,omitempty"`
	// OldLast is the ID of the last switch in the old primary's record. Another ID there shows that a later switch has committed.
	OldLast  string   `json:"old_last,omitempty"`
	Handover Handover `json:"handover,omitzero"`
	// Sequences are the chosen ones, by their names on the old primary.
	Sequences []schema.Name `json:"sequences,omitempty"`
	// Collations holds the default of each of the new primary's databases, for the way back.
	Collations map[string]string `json:"collations,omitempty"`
}

// done returns the switch as a record keeps it afterwards.
func (s Switch) done() *Switch {
	s.Plan = Plan{}
	return &s
}

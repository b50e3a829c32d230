package switchover

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
)

// Scenario is all that decides a run.
type Scenario struct {
	Seed   uint64
	Setup  Setup
	Faults []Fault
}

// Setup is the servers, the daemons, and what the operator wants.
type Setup struct {
	// Fences has one for each switch. The second goes back.
	Fences []cutoverstate.Fence
	End    End
	// Persists is by server, the source first. SourceStartsFenced puts read_only into the source's my.cnf.
	Persists           [2]bool
	SourceStartsFenced bool
	Daemons            int
	Hook               bool
	Timeout            time.Duration
	// Spoiled makes the first try of each switch fail just before its commit point, so that faults meet an undo.
	Spoiled bool
	// GivesUp makes the operator try each switch only once, so that the next try does not hide what an undo has left.
	GivesUp bool
}

// End is how the way back ends.
type End string

// The ends. Finish needs an odd number of switches.
const (
	Never     End = ""
	Finish    End = "--finish"
	NoReverse End = "--no-reverse"
)

// Kind is what goes wrong. It concerns the process that makes the call, or the server that gets it, unless its name says otherwise.
type Kind string

// The kinds.
const (
	Kill             Kind = "kill"
	KillAll          Kind = "kill every process"
	KillCommand      Kind = "kill the command"
	Terminate        Kind = "SIGTERM"
	InterruptCommand Kind = "interrupt the command"
	Freeze           Kind = "freeze"
	FreezeCommand    Kind = "freeze the command"
	LoseReply        Kind = "lose the reply"
	// Linger fails the call at once, and lets the statement take effect later.
	Linger       Kind = "linger"
	Restart      Kind = "restart"
	RestartOther Kind = "restart the other server"
	// Cut parts the server from the one process, and CutAll from all of them. The application still reaches it.
	Cut         Kind = "cut"
	CutAll      Kind = "cut from all"
	CutOtherAll Kind = "cut the other server from all"
	// Stray is a write by root to the server that is, or was last, the old primary.
	Stray Kind = "stray write"
)

// Fault is one thing that goes wrong.
type Fault struct {
	// At counts the points of a run. A call is a point unless it only repeats a poll.
	At int `json:",omitempty"`
	// On, unless it is "", makes the fault wait for a call of that name. A name outlasts changes of the code that move the count.
	On   string `json:",omitempty"`
	Kind Kind
	// For is how long a process or a server is away. A freeze ends sooner if another process reaches the test hook Until.
	For   time.Duration `json:",omitempty"`
	Until string        `json:",omitempty"`
}

func (f Fault) String() string { return fmt.Sprintf("{%d %s %s %s}", f.At, f.Kind, f.For, f.Until) }

const (
	lease = 5 * time.Second
	// brief is shorter than the lease and every timeout, and long outlasts them.
	brief = 700 * time.Millisecond
	long  = 15 * time.Second
)

// Faults lists every sort, each at point 0.
func Faults() []Fault {
	faults := []Fault{{Kind: KillCommand}, {Kind: InterruptCommand}, {Kind: LoseReply}, {Kind: Stray}, {Kind: Freeze, For: lease + 1500*time.Millisecond}}
	for _, kind := range []Kind{Kill, KillAll, Terminate, Freeze, FreezeCommand, Linger, Restart, RestartOther, Cut, CutAll, CutOtherAll} {
		faults = append(faults, Fault{Kind: kind, For: brief}, Fault{Kind: kind, For: long})
	}
	for _, point := range []string{"undoing", "reopened", "undone", "begun", "fenced", "proven", "committed", "moved", "released"} {
		faults = append(faults, Fault{Kind: Freeze, For: 3 * long, Until: "cutover-" + point})
	}
	return append(faults, Fault{Kind: Freeze, For: 3 * long, Until: stepDone}, Fault{Kind: Freeze, For: 3 * long})
}

// Generate makes a scenario with several faults, which come close together.
func Generate(seed uint64) Scenario {
	r := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a seed must repeat
	either := func() bool { return r.IntN(2) == 0 }
	fences := []cutoverstate.Fence{cutoverstate.ReadOnly, cutoverstate.ByCommand}
	setup := Setup{
		Fences: slices.Repeat([]cutoverstate.Fence{fences[r.IntN(2)]}, 1+r.IntN(3)), End: []End{Never, Finish, NoReverse}[r.IntN(3)],
		Persists: [2]bool{either(), either()}, SourceStartsFenced: either(), Daemons: 1 + r.IntN(2), Hook: either(),
		Timeout: []time.Duration{3 * time.Second, 10 * time.Second}[r.IntN(2)], Spoiled: r.IntN(4) == 0, GivesUp: either(),
	}
	if r.IntN(4) == 0 {
		setup.Fences[r.IntN(len(setup.Fences))] = fences[r.IntN(2)]
	}
	if setup.End == Finish && len(setup.Fences) == 2 {
		setup.End = NoReverse
	}
	s, sorts := Scenario{Seed: seed, Setup: setup}, Faults()
	for at, n := r.IntN(120*len(setup.Fences)), 2+r.IntN(4); n > 0; n-- {
		f := sorts[r.IntN(len(sorts))]
		f.At = at
		s.Faults = append(s.Faults, f)
		at += 1 + r.IntN([]int{5, 30, 120}[r.IntN(3)])
	}
	return s
}

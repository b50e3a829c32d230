package switchover

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/replicatord/replicatord/internal/cutoverstate"
)

// Outcome is what a run has come to.
type Outcome struct {
	// Violation is nil if every promise was kept.
	Violation               error
	Points, Calls, Switches int
	// Hit names the call of each fault that has taken place.
	Hit []string
	// History is a digest of when each call was made.
	History uint64
}

// world is the servers, the processes, and what the promises need to know of the past. Its lock guards all of them.
type world struct {
	mu       sync.Mutex
	scenario Scenario
	trace    io.Writer
	start    time.Time
	over     bool
	outcome  Outcome

	// servers are the configuration's source and target.
	servers   [2]*server
	processes []*process
	// command is the operator's last.
	command *process
	// traffic is where the hook has last sent the application.
	traffic *server

	// faults have yet to take place, and seen holds the calls that have been points.
	faults []Fault
	seen   map[callKind]bool
	// calmAt is when the last server is back and the last fault has begun. QuietAt is when the last process is back too.
	calmAt, quietAt time.Time

	evidence
}

// callKind tells a call from the polls before it.
type callKind struct {
	process           *process
	server            *server
	caller, statement string
	state             [2]serverState
}

type serverState struct {
	version                      int
	admits, down, trigger, event bool
}

// Run plays a scenario, and must be called in a synctest bubble. Trace may be nil.
func Run(scenario Scenario, trace io.Writer) (outcome Outcome) {
	setup, source, target := scenario.Setup, newServer("source"), newServer("target")
	source.other, source.persists, source.startsFenced = target, setup.Persists[0], setup.SourceStartsFenced
	source.trigger, source.event = true, true
	target.other, target.persists, target.shut = source, setup.Persists[1], setup.Fences[0] == cutoverstate.ByCommand
	target.readOnly, target.startsFenced = !target.shut, !target.shut
	w := &world{scenario: scenario, trace: trace, start: time.Now(), servers: [2]*server{source, target}, traffic: source, faults: scenario.Faults, seen: map[callKind]bool{}}
	w.primary, w.everLost = source, map[*server]bool{}
	w.locked(func() {
		w.tick()
		for i := range setup.Daemons {
			w.startDaemon(fmt.Sprintf("daemon%d", i+1))
		}
	})
	time.Sleep(100 * time.Millisecond)
	w.operate()
	w.awaitEnd()
	w.locked(func() {
		outcome = w.outcome
		outcome.Violation, outcome.Switches = w.violation, len(w.committed)
		w.over, w.trace = true, nil
		for _, p := range w.processes {
			p.kill()
		}
	})
	time.Sleep(time.Hour) // Each goroutine ends at its next call.
	return outcome
}

// locked changes the world, and then checks the promises.
func (w *world) locked(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	w.check()
}

func (w *world) after(d time.Duration, change func()) *time.Timer {
	return time.AfterFunc(d, func() {
		w.locked(func() {
			if !w.over {
				change()
			}
		})
	})
}

func (w *world) tracef(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.4f %s\n", time.Since(w.start).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) logger(name string) *zap.Logger {
	if w.trace == nil {
		return zap.NewNop()
	}
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{NameKey: "process", MessageKey: "message"})
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(w.trace), zap.InfoLevel)).Named(name)
}

func (w *world) kindOf(c *connection, statement string) callKind {
	kind := callKind{process: c.process, server: c.server, caller: c.caller, statement: statement}
	for i, s := range w.servers {
		kind.state[i] = serverState{s.version, s.admits(), s.down, s.trigger, s.event}
	}
	return kind
}

// nameOf tells a call by the number of switches so far, and the phases of both servers.
func (w *world) nameOf(c *connection, statement string) string {
	return fmt.Sprintf("%d [%s/%s] %s on %s: %s", len(w.committed), w.servers[0].record.Phase, w.servers[1].record.Phase, c.caller, c.server.name, statement)
}

// point comes before each call. It returns the fault that takes place there, or the zero Fault.
func (w *world) point(c *connection, statement string) (f Fault) {
	kind := w.kindOf(c, statement)
	if w.seen[kind] || w.command == nil || c.caller == "member" || c.caller == "plan" {
		return f
	}
	w.seen[kind] = true
	w.tryWrites()
	if len(w.faults) > 0 && w.faults[0].At <= w.outcome.Points && (w.faults[0].On == "" || w.faults[0].On == w.nameOf(c, statement)) {
		w.outcome.Hit = append(w.outcome.Hit, w.nameOf(c, statement))
		f, w.faults = w.faults[0], w.faults[1:]
		w.tracef("FAULT %s before %s (%s) on %s: %s", f, c.process.name, c.caller, c.server.name, statement)
		w.inject(f, c.process, c.server)
	}
	w.outcome.Points++
	return f
}

func (w *world) noteCall(c *connection, statement string, err error) {
	w.outcome.Calls++
	w.outcome.History = w.outcome.History*31 + uint64(time.Now().UnixNano())
	if w.trace != nil {
		w.tracef("%s (%s) on %s: %s: %v", c.process.name, c.caller, c.server.name, statement, err)
	}
	w.check()
}

func (w *world) inject(f Fault, p *process, s *server) {
	w.disturb(0)
	switch f.Kind {
	case KillCommand, InterruptCommand, FreezeCommand:
		p = w.command
	case RestartOther, CutOtherAll:
		s = s.other
	default:
	}
	switch f.Kind {
	case Kill, KillCommand:
		w.crash(p, f.For)
	case KillAll:
		for _, each := range w.processes {
			w.crash(each, f.For)
		}
	case Terminate, InterruptCommand:
		p.terminate()
		w.replace(p, f.For)
	case Freeze, FreezeCommand:
		p.freeze(f.For, f.Until)
	case Restart, RestartOther:
		w.restart(s, f.For)
	case Cut, CutAll, CutOtherAll:
		w.disturb(f.For)
		for _, each := range w.processes {
			if each == p || f.Kind != Cut {
				each.cutUntil[s] = later(each.cutUntil[s], time.Now().Add(f.For))
			}
		}
	case Stray:
		w.writeAsRoot()
	case Linger:
		w.quietAt = later(w.quietAt, time.Now().Add(f.For))
	case LoseReply:
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// disturb notes a fault that keeps a server away for a time.
func (w *world) disturb(d time.Duration) {
	w.calmAt = later(w.calmAt, time.Now().Add(d))
	w.quietAt = later(w.quietAt, w.calmAt)
}

func (w *world) crash(p *process, d time.Duration) {
	p.crashed = p.crashed || !p.dead
	p.kill()
	w.replace(p, d)
}

// replace starts a daemon again after a while.
func (w *world) replace(p *process, d time.Duration) {
	if respawn := p.respawn; respawn != nil {
		p.respawn, w.quietAt = nil, later(w.quietAt, time.Now().Add(d))
		w.after(d, respawn)
	}
}

func (w *world) restart(s *server, d time.Duration) {
	if s.down {
		return
	}
	s.stop()
	w.disturb(d)
	w.after(d, func() {
		wasClosed := !s.admits()
		s.start()
		if s == w.primary && s.startsFenced && s.persisted == nil && !switchWillOpen(s.record) {
			s.readOnly = false // The plan has told the operator to change that line of my.cnf.
		}
		if wasClosed && s.admits() && !s.persists {
			w.loseFence(s)
		}
		w.tracef("%s is back: %s", s.name, w.describe())
	})
}

// switchWillOpen reports whether a primary's read_only is a switch's to turn off.
func switchWillOpen(r cutoverstate.Record) bool {
	return slices.Contains([]cutoverstate.Phase{cutoverstate.Fencing, cutoverstate.Committed, cutoverstate.Opened}, r.Phase) && r.Pending.Fence == cutoverstate.ReadOnly
}

// thawAt thaws the processes that wait for another to reach a test hook, and reports whether there were any.
func (w *world) thawAt(point string, reached *process) (thawed bool) {
	for _, p := range w.processes {
		if p != reached && p.thawed != nil && p.thawAt == point {
			p.thaw()
			thawed = true
		}
	}
	return thawed
}

// calm reports whether the faults that have taken place are over.
func (w *world) calm() bool {
	return time.Now().After(w.quietAt) && !slices.ContainsFunc(w.processes, func(p *process) bool { return p.thawed != nil })
}

// settled reports whether no switch is under way.
func (w *world) settled() bool {
	return !slices.ContainsFunc(w.servers[:], func(s *server) bool { return s.record.Underway() || s.record.Phase == cutoverstate.Fencing })
}

func (w *world) describe() (text string) {
	for _, s := range w.servers {
		r := s.record
		text += fmt.Sprintf("[%s: read_only=%t shut=%t role=%q last=%q ended=%t phase=%q] ", s.name, s.readOnly, s.shut, r.Role, r.LastID(), r.Ended(), r.Phase)
	}
	return text + w.primary.name + " is the primary"
}

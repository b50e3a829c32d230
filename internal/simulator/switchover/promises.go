package switchover

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
)

const (
	// slack is what a stop may last beyond its limit: the command's grace, and a daemon's pause before it tries again.
	slack = 4 * time.Second
	// endTime is how long a run may take to come to rest once its faults are over.
	endTime = 30 * time.Second
)

// evidence is what the promises are checked against.
type evidence struct {
	violation error
	// primary changes at each commit point, and committed lists the switches that have passed theirs.
	primary   *server
	committed []string
	// writes are those that were acknowledged, out of a number that were begun. LastID is the last that a primary has given out.
	writes []write
	begun  int
	lastID uint64
	// ended is how many writes there were when the way back ended, or 0.
	ended    int
	everLost map[*server]bool
	// late lists the processes of which a user's command took effect after they had lost the server's lock.
	late  []*process
	exits []exit
	// excusedAt is when the application could last write, or nothing could be expected to help it.
	excusedAt time.Time
	// fencedAt is the same for a fence that is lost.
	fencedAt time.Time
}

// exit is what a command has said of its switch.
type exit struct {
	id        string
	number    int
	committed bool
	err       error
}

func (w *world) require(kept bool, promise, format string, args ...any) {
	if !kept && w.violation == nil {
		w.violation = fmt.Errorf("%s: %s", promise, fmt.Sprintf(format, args...))
		w.tracef("VIOLATION %v", w.violation)
	}
}

// store replaces a server's record.
func (w *world) store(s *server, record cutoverstate.Record) {
	if record.Phase == cutoverstate.Committed && !s.record.HasCommitted() {
		w.primary, w.committed = s, append(w.committed, record.Pending.ID)
	}
	if w.ended == 0 && (record.Ended() || record.HasCommitted() && !record.Pending.WayBack) {
		w.ended = len(w.writes)
		if record.Ended() { // --finish does not wait for the way back.
			w.ended = max(1, slices.IndexFunc(w.writes, func(each write) bool { return s.other.rows[row{write: each.write}] == 0 }))
		}
	}
	s.record, s.proven = record, false
	s.version++
	if w.trace != nil {
		w.tracef("RECORD %s", w.describe())
	}
}

func (w *world) loseFence(s *server) { s.fenceLost, w.everLost[s] = true, true }

// breach is the one that `status` shows.
func (w *world) breach() cutoverstate.Breach {
	if here := w.servers[1].record; !here.Elsewhere() {
		return here.Watch.Breach
	}
	return w.servers[0].record.Watch.Breach
}

// check is for the promises that hold at every moment.
func (w *world) check() {
	for _, s := range w.servers {
		if !s.admits() || s == w.primary && s.record.Phase != cutoverstate.Fencing {
			s.fenceLost = false
		}
		if s != w.primary && s.open() && !s.fenceLost {
			w.require(false, "only the primary takes writes", "%s", w.describe())
		}
	}
	limit, attended := w.stopLimit()
	if w.primary.open() || !attended || w.lateUncorrectable() {
		w.excusedAt = time.Now()
	}
	if stopped := time.Since(later(w.excusedAt, w.calmAt)); stopped > limit+slack {
		w.require(false, "writes are not stopped much beyond the timeout", "%s so far; %s", stopped, w.describe())
	}
	if !w.primary.other.open() || !w.daemonRuns() || w.lateUncorrectable() {
		w.fencedAt = time.Now()
	}
	if lost := time.Since(later(w.fencedAt, w.calmAt)); lost > max(limit, lease)+slack {
		w.require(false, "a lost fence is put up again", "not after %s; %s", lost, w.describe())
	}
}

func runs(p *process) bool { return p != nil && !p.dead && p.thawed == nil }

func (w *world) daemonRuns() bool {
	return slices.ContainsFunc(w.processes, func(p *process) bool { return runs(p) && p.respawn != nil })
}

// stopLimit is the timeout while the command runs. A daemon may have to wait for the lease of a frozen one too.
func (w *world) stopLimit() (limit time.Duration, attended bool) {
	if limit = w.scenario.Setup.Timeout; runs(w.command) {
		return limit, true
	}
	return max(limit, lease), w.daemonRuns()
}

// lateUncorrectable reports whether a command has run late, and only a process that is away could put that right.
func (w *world) lateUncorrectable() bool {
	return slices.ContainsFunc(w.late, func(p *process) bool { return p.thawed != nil || p.crashed })
}

func (w *world) noteExit(e exit, interrupted bool) {
	const promise = "the command's exit tells the outcome"
	w.tracef("EXIT of the switch %s: committed=%t %v", e.id, e.committed, e.err)
	w.exits = append(w.exits, e)
	w.require(!e.committed || slices.Contains(w.committed, e.id), promise, "the switch %s has not committed", e.id)
	w.require(e.committed || e.err != nil, promise, "it says nothing of the switch %s", e.id)
	if fault.Is(e.err, fault.CutoverUnfinished) && !interrupted {
		pending := slices.ContainsFunc(w.servers[:], func(s *server) bool { return s.record.In(e.id, s.record.Phase) })
		outdated := len(w.committed) > e.number || len(w.committed) == e.number && w.committed[e.number-1] != e.id
		w.require(pending || outdated || time.Since(w.calmAt) < patience, promise, "the switch %s is settled, and it says %v", e.id, e.err)
	}
}

// awaitEnd waits until the faults are over, and then until the promises of the end are kept for all the writes so far.
func (w *world) awaitEnd() {
	for writes, over := 0, false; !over; time.Sleep(time.Second + 7) {
		w.locked(func() {
			if w.faults = nil; !w.calm() || writes == 0 {
				w.quietAt = later(w.quietAt, time.Now())
				writes, over = len(w.writes), w.violation != nil
				return
			}
			unkept := cmp.Or(w.unkeptByServers(), w.unkeptByRows(writes), w.unkeptByExits())
			if unkept != nil && time.Since(w.quietAt) > endTime && !w.lateUncorrectable() {
				w.violation = cmp.Or(w.violation, fmt.Errorf("%w; %s", unkept, w.describe()))
			}
			over = unkept == nil || w.violation != nil || w.lateUncorrectable()
		})
	}
}

func (w *world) unkeptByServers() error {
	primary, replica := w.primary, w.primary.other
	abandoned := primary.record.Ended() && replica.record.Phase == cutoverstate.Fencing
	switch {
	case !primary.open() || replica.open():
		return fmt.Errorf("exactly one server is writable: not the %s alone", primary.name)
	case !w.settled() && !abandoned:
		return fmt.Errorf("every switch is settled: not after %s", endTime)
	case !primary.trigger || !primary.event || replica.event:
		return fmt.Errorf("triggers and events are on the primary: not on the %s", primary.name)
	case w.scenario.Setup.Hook && w.traffic != primary && (primary.record.Last == nil || primary.record.Last.HookFailure == nil):
		return fmt.Errorf("the traffic goes to the primary: it goes to the %s", w.traffic.name)
	case primary.record.Ended() != replica.record.Ended() && !abandoned:
		return fmt.Errorf("both servers learn of the end: only one has after %s", endTime)
	}
	return nil
}

// unkeptByRows requires the first so many writes on the replica too, and every write on the primary.
func (w *world) unkeptByRows(replicated int) error {
	const promise = "each acknowledged write is there exactly once"
	breach := w.breach()
	if w.ended > 0 {
		replicated = w.ended
	}
	for i, each := range w.writes {
		reported := slices.Contains(breach.Tables, tableOf(each.write))
		if reported && w.primary.rows[row{write: each.write}] > 0 || breach.Unsearched {
			return fmt.Errorf("a breach names only writes that the primary lacks: %s", breach)
		}
		if reported && each.pastFence {
			continue
		}
		for _, s := range w.servers {
			rows, effects := s.rows[row{write: each.write}], s.rows[row{write: each.write, effect: true}]
			due := s == w.primary || i < replicated && breach.IsZero()
			if rows > 1 || rows == 0 && due || effects != rows && !each.pastFence {
				return fmt.Errorf("%s: the %s has write %d to the %s %d times, and its effect %d times", promise, s.name, each.write, each.on.name, rows, effects)
			}
		}
	}
	return nil
}

func (w *world) unkeptByExits() error {
	for _, e := range w.exits {
		if !e.committed && !fault.Is(e.err, fault.CutoverUnfinished) && slices.Contains(w.committed, e.id) {
			return fmt.Errorf("the command's exit tells the outcome: the switch %s has committed, and it says %w", e.id, e.err)
		}
	}
	return nil
}

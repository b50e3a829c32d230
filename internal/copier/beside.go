package copier

import (
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file has what the leader's loop does to a round that runs beside it. With these methods a round is a tableset.ChunkRound.

// leastShare is how much of a round a table gets before a change that the gate cannot follow takes it out. Otherwise a stream of
// those would leave its copy a single chunk at a time.
const leastShare = schedule.Round / 4

func (r *round) find(slot schema.Name) *tableRead {
	at := slices.IndexFunc(r.reads, func(t *tableRead) bool { return !t.withdrawn && t.job.slot == slot })
	if at < 0 {
		return nil
	}
	return r.reads[at]
}

func (r *round) BeforeWrite(slot schema.Name, changes []change.Change) {
	t := r.find(slot)
	if t == nil {
		return
	}
	count := 0
	for i := range changes {
		if changes[i].Table == t.job.definition {
			count++
		}
	}
	if count == 0 || !t.gate.canTrack(&t.job, count) {
		r.withdraw(t, t.job.startedAt.Add(leastShare))
		return
	}
	r.update(func() {
		t.gate.held = true
		for t.gate.writing > 0 {
			r.changed.Wait()
		}
		t.gate.note(t.job.definition, changes)
	})
}

func (r *round) EndWrites(committed bool) {
	r.update(func() {
		for _, t := range r.reads {
			if t.gate.held {
				t.gate.shut = t.gate.shut || !committed // The gate has keys whose rows are not there.
				t.gate.open()
			}
		}
	})
}

func (r *round) Withdraw(slot schema.Name) {
	if t := r.find(slot); t != nil {
		r.withdraw(t, time.Now())
	}
}

// withdraw lets the chunks end that are claimed before a time, and brings the table's record up to date. If replay holds the
// table they cannot, and are given up.
func (r *round) withdraw(t *tableRead, lastClaim time.Time) {
	r.update(func() {
		t.lastClaim, r.loopWaits = lastClaim, true
		r.changed.Broadcast()
		defer time.AfterFunc(time.Until(lastClaim), func() { r.update(func() {}) }).Stop()
		for !t.gate.held && (t.inFlight > 0 || r.isClaimedNext(t)) {
			if !r.answerCall() {
				r.changed.Wait()
			}
		}
		if t.inFlight == 0 {
			t.table.Copy.ChunkRows = t.chunkRows
		}
		t.state, t.gate.shut, t.withdrawn, r.loopWaits = ended, true, true, false
		invariant.Assert(t.gate.writing == 0, "copier 4: no chunk is written once its table has left the round")
	})
	r.mu.Lock()
	event, changed := t.progress()
	r.mu.Unlock()
	if changed {
		t.table.Do(event)
	}
}

// isClaimedNext reports whether a worker will take a table's next chunk before any other.
func (r *round) isClaimedNext(t *tableRead) bool {
	at := slices.IndexFunc(r.reads, (*tableRead).isFree)
	return r.working > 0 && at >= 0 && r.reads[at] == t
}

func (r *round) Serve() { r.serve(false) }

// answerCall does the oldest work that a worker waits for, and reports whether there was any. The mutex is held before and after.
func (r *round) answerCall() bool {
	if len(r.calls) == 0 {
		return false
	}
	asked := r.calls[0]
	r.calls = r.calls[1:]
	r.mu.Unlock()
	err := asked.work()
	r.mu.Lock()
	asked.done, asked.err = true, err
	r.changed.Broadcast()
	return true
}

// serve does what the workers wait for, and reports whether all have ended. With wait set, it goes on until they have.
func (r *round) serve(wait bool) (over bool) {
	r.update(func() {
		for r.answerCall() || wait && r.working > 0 {
			if wait && len(r.calls) == 0 && r.working > 0 {
				r.changed.Wait()
			}
		}
		over = r.working == 0
	})
	return over
}

func (r *round) status() schedule.ChunkRound {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.working == 0 || len(r.calls) > 0:
		return schedule.RoundWaits
	case r.stopped > 0 && !slices.ContainsFunc(r.reads, func(t *tableRead) bool { return t.state == claimed }):
		return schedule.RoundEnds
	}
	return schedule.RoundRuns
}

// abort has the workers give up their chunks. Any goroutine may call it.
func (r *round) abort() {
	r.update(func() {
		for _, t := range r.reads {
			t.state, t.gate.shut = ended, true
		}
	})
}

var _ tableset.ChunkRound = (*round)(nil)

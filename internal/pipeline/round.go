package pipeline

import (
	"slices"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/throttle"
	"github.com/replicatord/replicatord/pkg/change"
)

// lane is one table in a round.
//
// Its chunks are read one after another, each from where the last ended, which
// needs no knowledge of how keys are spread. They are written in parallel, which
// is where the time goes. So they may commit out of order; the stored cursor
// covers only an unbroken run, and a chunk beyond it is copied again after a crash.
type lane struct {
	table *table
	// next is where the next read starts.
	next    change.Row
	reading bool
	ended   bool
	chunks  []laneChunk
	// done counts the chunks of the unbroken run.
	done int
	err  error
	// unread is set when err is from reading.
	unread bool
}

type laneChunk struct {
	end              change.Row
	final, committed bool
}

// round hands lanes to workers until its time is up.
type round struct {
	mu       sync.Mutex
	freed    sync.Cond
	lanes    []*lane
	deadline time.Time
	throttle *throttle.Throttle
	started  bool
}

func newRound(lanes []*lane, deadline time.Time, t *throttle.Throttle) *round {
	r := &round{lanes: lanes, deadline: deadline, throttle: t}
	r.freed.L = &r.mu
	return r
}

// claim returns a lane to read the next chunk of, or nil when the round is over.
// It takes the first that is free, so that one table's indexes are built while the next is copied.
func (r *round) claim() *lane {
	r.mu.Lock()
	defer r.mu.Unlock()
	for !r.started || time.Now().Before(r.deadline) && r.throttle.Open() {
		if at := slices.IndexFunc(r.lanes, func(l *lane) bool { return !l.ended && !l.reading }); at >= 0 {
			r.lanes[at].reading, r.started = true, true
			return r.lanes[at]
		}
		if !slices.ContainsFunc(r.lanes, func(l *lane) bool { return !l.ended }) {
			break
		}
		r.freed.Wait()
	}
	return nil
}

// pass frees the lane for the next read, and numbers the chunk.
func (r *round) pass(l *lane, chunk *change.Chunk) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.freed.Broadcast()
	l.next, l.reading, l.ended = chunk.End, false, l.ended || chunk.Final
	l.chunks = append(l.chunks, laneChunk{end: chunk.End, final: chunk.Final})
	return len(l.chunks) - 1
}

// progress is what holds once this chunk commits; nothing, if one before it has
// not. So only one chunk at a time writes the cursor, and it never goes back.
func (r *round) progress(l *lane, number int) target.Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	if number != l.done {
		return target.Progress{}
	}
	for number+1 < len(l.chunks) && l.chunks[number+1].committed {
		number++
	}
	return target.Progress{Cursor: l.chunks[number].end, Copied: l.chunks[number].final}
}

func (r *round) committed(l *lane, number, rows int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := l.table
	l.chunks[number].committed = true
	t.Phase, t.Rows = target.Copying, t.Rows+int64(rows)
	for ; l.done < len(l.chunks) && l.chunks[l.done].committed; l.done++ {
		t.Cursor, t.Copied = l.chunks[l.done].end, l.chunks[l.done].final
	}
}

func (r *round) failed(l *lane, err error, unread bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.freed.Broadcast()
	// A failed write outranks a failed read: it may have committed all the same.
	if l.err == nil || l.unread {
		l.err, l.unread = err, unread
	}
	l.ended = true
}

package copier

import (
	"slices"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/change"
)

// tableRead is the reading of one table during one round.
//
// Its chunks are read one after another, each from where the last has ended. They are written in parallel, and so may commit
// out of order. The stored cursor covers only an unbroken run, and a chunk beyond it is copied again after a crash.
type tableRead struct {
	// table is for the leader's loop. The workers go by job, which never changes.
	table *tableset.Table
	job   chunkJob

	// next is where the next read starts. No chunk is claimed from lastClaim on, unless that is zero.
	next      change.Row
	lastClaim time.Time
	state     readState
	// inFlight counts the chunks that have been claimed, and have neither committed nor been given up.
	inFlight int
	chunks   []roundChunk
	// unbroken counts the chunks from the first on that have all committed, and rows the rows of all that have.
	unbroken int
	rows     int64
	// chunkRows is the last estimate of how many rows make a chunk, and lastWasLarge is set if the last chunk held a large row, so
	// that the next is likely to. Both belong to the worker that has claimed the table.
	chunkRows    int
	lastWasLarge bool
	gate         replayGate
	// withdrawn is set once the table's record holds its progress.
	withdrawn bool

	err error
	// errWhileReading is set when err came from the source, so that the chunk cannot have committed.
	errWhileReading bool
}

type readState uint8

const (
	free readState = iota
	// claimed is for as long as a worker reads the next chunk.
	claimed
	// ended follows the last chunk, or an error.
	ended
)

type roundChunk struct {
	end              change.Row
	final, committed bool
}

func (t *tableRead) isFree() bool {
	return t.state == free && (t.lastClaim.IsZero() || time.Now().Before(t.lastClaim))
}

// progress returns the event that brings the table's record up to date after the round, and whether any chunk has committed.
func (t *tableRead) progress() (event tablestate.ChunksCommitted, changed bool) {
	event = tablestate.ChunksCommitted{Rows: t.rows, Cursor: t.table.Progress.Cursor}
	if t.unbroken > 0 {
		last := t.chunks[t.unbroken-1]
		event.Cursor, event.Final = last.end, last.final
	}
	return event, slices.ContainsFunc(t.chunks, func(c roundChunk) bool { return c.committed })
}

// round hands tables to workers until its time is up. Its methods here are for the workers, and those in beside.go for the
// leader's loop.
type round struct {
	mu sync.Mutex
	// changed is broadcast after every change that anyone may wait for.
	changed sync.Cond
	reads   []*tableRead
	// mayGoOn says whether another chunk may be read. The round's first chunk is read whatever it says.
	mayGoOn func() bool
	started bool
	// working and stopped count the workers.
	working, stopped int
	// calls holds the work that workers wait for the loop to do.
	calls []*loopCall
	// loopWaits is set while the loop waits for a table's chunks to be read.
	loopWaits bool
}

func newRound(reads []*tableRead, workers int, mayGoOn func() bool) *round {
	r := &round{reads: reads, working: workers, mayGoOn: mayGoOn}
	r.changed.L = &r.mu
	return r
}

// update makes a change that others may wait for.
func (r *round) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.changed.Broadcast()
	change()
}

// claim returns a table to read the next chunk of, or nil when the round is over for this worker.
// It takes the first that is free, so that one table's indexes are built while the next is copied.
func (r *round) claim() (read *tableRead) {
	r.update(func() {
		for !r.started || r.mayGoOn() {
			if at := slices.IndexFunc(r.reads, (*tableRead).isFree); at >= 0 {
				read, r.started = r.reads[at], true
				read.state = claimed
				read.inFlight++
				return
			}
			if !slices.ContainsFunc(r.reads, func(t *tableRead) bool { return t.state == claimed }) {
				break
			}
			r.changed.Wait()
		}
		r.working, r.stopped = r.working-1, r.stopped+1
	})
	return read
}

// release frees the table for the next read, and numbers the chunk that was read.
func (r *round) release(t *tableRead, chunk *change.Chunk) (number int) {
	r.update(func() {
		t.next = chunk.End
		if chunk.Final {
			t.state = ended
		} else if t.state == claimed {
			t.state = free
		}
		t.chunks = append(t.chunks, roundChunk{end: chunk.End, final: chunk.Final})
		number = len(t.chunks) - 1
	})
	return number
}

// progressWith returns what holds once a chunk commits, or nothing if one before it has not committed.
// So only one chunk at a time writes the cursor, and the cursor never goes back.
func (r *round) progressWith(t *tableRead, number int) target.ChunkProgress {
	r.mu.Lock()
	defer r.mu.Unlock()
	if number != t.unbroken {
		return target.ChunkProgress{}
	}
	invariant.Assert(!slices.ContainsFunc(t.chunks[:number], func(c roundChunk) bool { return !c.committed }), "copier 2: the cursor covers only an unbroken run of chunks")
	for number+1 < len(t.chunks) && t.chunks[number+1].committed {
		number++
	}
	return target.ChunkProgress{Cursor: t.chunks[number].end, Final: t.chunks[number].final}
}

// endWrite follows beginWrite. A chunk that has not committed must still be given up.
func (r *round) endWrite(t *tableRead, number, rows int, committed bool) {
	r.update(func() {
		t.gate.writing--
		if !committed {
			return
		}
		t.chunks[number].committed = true
		t.rows += int64(rows)
		for t.unbroken < len(t.chunks) && t.chunks[t.unbroken].committed {
			t.unbroken++
		}
		t.inFlight--
	})
}

// failed gives a chunk up, and with it the table for this round. Err is nil if the chunk is only no longer wanted.
func (r *round) failed(t *tableRead, err error, whileReading bool) {
	r.update(func() {
		// A failed write outranks a failed read, since it may have committed all the same.
		if err != nil && (t.err == nil || t.errWhileReading) {
			t.err, t.errWhileReading = err, whileReading
		}
		t.state = ended
		t.inFlight--
	})
}

// loopCall is work that needs the session's parts, which only the loop's goroutine may use.
type loopCall struct {
	work func() error
	done bool
	err  error
}

// callInLoop has the loop do some work for a chunk, and waits for that. It does nothing if the chunk is no longer wanted.
func (r *round) callInLoop(t *tableRead, work func() error) error {
	asked := &loopCall{work: work}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls = append(r.calls, asked)
	r.changed.Broadcast()
	for !asked.done && !t.gate.shut {
		r.changed.Wait()
	}
	return asked.err
}

package copier

import (
	"slices"

	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// mostReplayedKeys bounds the memory of one table's gate.
const mostReplayedKeys = 100_000

// replayGate lets replay write a table while its chunks are read. It belongs to its round's mutex.
//
// A chunk may have missed any change that was replayed since the round's proof. So it leaves out the rows with those keys.
// Replay has written each such row whole, or deleted it, and will bring every later change.
//
// The writes themselves alternate: either replay's open transaction has the table, or any number of chunks have. So no key is
// added between the look at a chunk and its commit, and the two never wait for each other's locks on the server.
type replayGate struct {
	replayed map[snapshot.Digest]struct{}
	// held is set from when replay asks for the table until its transaction ends. No chunk begins to write meanwhile.
	held bool
	// writing counts the chunks that have been let through, and waiting those that will be at the next opening.
	writing, waiting int
	// openings counts how often replay has let go.
	openings int
	// shut is set once no more chunks of this round may be written.
	shut bool
}

// canTrack reports whether the gate can take so many more changes of a table, and would know their rows in a chunk.
func (g *replayGate) canTrack(job *chunkJob, changes int) bool {
	definition := job.definition
	computed := func(p schema.Part) bool { return definition.Columns[p.Column].Generation != schema.Written } // An event may lack its value.
	return definition.Keyed() && !job.writer.DeclaredKey && !slices.ContainsFunc(definition.Key.Parts, computed) && len(g.replayed)+changes <= mostReplayedKeys
}

func (g *replayGate) note(definition *schema.Table, changes []change.Change) {
	if g.replayed == nil {
		g.replayed = map[snapshot.Digest]struct{}{}
	}
	var cells [][]byte
	for i := range changes {
		if changes[i].Table != definition {
			continue
		}
		for _, row := range []change.Row{changes[i].Before, changes[i].After} {
			if cells = row.Cells(cells); row != nil {
				g.replayed[snapshot.DigestKey(definition, cells)] = struct{}{}
			}
		}
	}
}

// open lets all waiting chunks through at once, so that a busy table cannot keep them out for ever.
func (g *replayGate) open() {
	g.held = false
	if !g.shut {
		g.writing, g.waiting = g.writing+g.waiting, 0
		g.openings++
	}
}

// dropReplayed removes the rows of a chunk that replay has written. The chunk must have been let through.
func (g *replayGate) dropReplayed(definition *schema.Table, chunk *change.Chunk) {
	if len(g.replayed) == 0 {
		return
	}
	var cells [][]byte
	chunk.Rows = slices.DeleteFunc(chunk.Rows, func(row change.Row) bool {
		cells = row.Cells(cells)
		_, replayed := g.replayed[snapshot.DigestKey(definition, cells)]
		return replayed
	})
}

// beginWrite waits until a chunk may be written, and returns false if it never may. After true, call endWrite.
func (r *round) beginWrite(t *tableRead, hasLargeRow bool) (admitted bool) {
	r.update(func() {
		g := &t.gate
		admitted = !g.held && !g.shut
		if admitted {
			g.writing++
			return
		}
		g.waiting++
		// The loop may be waiting for a chunk of another table, which waits for this large row to be gone.
		since := g.openings
		for g.openings == since && !g.shut && (!hasLargeRow || !r.loopWaits) {
			r.changed.Wait()
		}
		admitted = g.openings != since
		if !admitted {
			g.waiting--
		}
	})
	return admitted
}

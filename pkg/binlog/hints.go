package binlog

import (
	"bytes"
	"slices"
	"time"

	gtids "github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Hints is what a batch's events tell beyond its changes.
type Hints struct {
	// Markers are the lineage markers that other pipelines have put into its transactions.
	Markers []string
	// MergeParts are the tables that a statement may have written under the name of a MERGE table.
	MergeParts []schema.Name
	// Guessed are the tables whose generated columns had to be computed in UTC, though the writer may have used
	// another time zone.
	Guessed []*schema.Table
	// Read holds the last GTID of each origin among its transactions, the latest one last. WithRows holds the same for the
	// transactions of which rows were decoded.
	Read, WithRows gtids.Latest
	// XATables are the tables that its XA transaction has opened for writing, whether or not their rows were decoded.
	XATables []schema.Name
	// Unmarked are the tables that Config.Unmarked has found, and FirstUnmarked is where the first such transaction begins.
	Unmarked      []schema.Name
	FirstUnmarked string
	// Staleness is for how long the relay that has sent it may have been missing the source's commits. It is 0 for a server.
	Staleness time.Duration
	// size counts the markers' bytes.
	size int
	// openMarker holds a marker until the end of its transaction. A marker comes last, so both are in one batch.
	openMarker string
}

// Hints returns the hints of the batch that was returned last.
func (r *Reader) Hints() Hints { return r.held.hints }

func (h *Hints) addMarker(marker string) {
	h.openMarker = marker
	if n := len(h.Markers); n == 0 || h.Markers[n-1] != marker {
		h.Markers, h.size = append(h.Markers, marker), h.size+len(marker)
	}
}

// noteXATable follows a table map, which is nil if it could not be read.
func (d *decoder) noteXATable(m *tableMap) {
	if m == nil || d.txn.xa == "" {
		return
	}
	if hints := &d.pending.hints; !slices.Contains(hints.XATables, m.name) {
		hints.XATables = append(hints.XATables, m.name)
	}
}

// mergeWatch finds writes through a MERGE table. Such a statement maps the MERGE table and all its parts,
// which are MyISAM tables with the same columns, and logs its rows for the former alone.
type mergeWatch struct {
	// idle holds the statement's MyISAM tables that are replicated and have no rows so far. written holds its tables
	// that are not replicated and have rows.
	idle, written []*tableMap
}

// watchMerges follows a table map or a rows event.
func (d *decoder) watchMerges(e logevent.Event) {
	in := logevent.Fields{Rest: e.Body}
	m, flags := d.maps[in.Uint(6)], in.Uint(2)
	w := &d.merges
	if e.Kind == logevent.TableMap {
		d.noteXATable(m)
		if m != nil && m.table != nil && m.table.Engine == "MyISAM" {
			w.idle = append(w.idle, m)
		}
		return
	}
	if len(w.idle) == 0 {
		return
	}
	w.idle = slices.DeleteFunc(w.idle, func(part *tableMap) bool { return part == m })
	if m != nil && m.table == nil && !slices.Contains(w.written, m) { // a MERGE table is never replicated
		w.written = append(w.written, m)
	}
	if flags&statementEndFlag == 0 && len(w.idle) > 0 {
		return
	}
	hints := &d.pending.hints
	for _, part := range w.idle {
		alike := func(other *tableMap) bool { return bytes.Equal(other.columnTypes(), part.columnTypes()) }
		if slices.ContainsFunc(w.written, alike) && !slices.Contains(hints.MergeParts, part.table.Name) {
			hints.MergeParts = append(hints.MergeParts, part.table.Name)
		}
	}
	*w = mergeWatch{}
}

func (m *tableMap) columnTypes() []byte {
	in := logevent.Fields{Rest: m.body}
	for range 2 { // the database and the table
		in.Counted()
		in.Bytes(1)
	}
	return in.Bytes(in.Length())
}

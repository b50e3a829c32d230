package binlog

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/encoding/lineage"
	"github.com/replicatord/replicatord/pkg/schema"
)

// UnmarkedWatch asks a Reader for the transactions that change some tables and are not one pipeline's. It needs no definitions.
type UnmarkedWatch struct {
	// Chooses is called from another goroutine.
	Chooses func(schema.Name) bool
	// A transaction is the pipeline's if its lineage marker says so. One without a marker is if it has rows of StateDatabase.
	StateDatabase, Pipeline string
}

func (w *UnmarkedWatch) isOwn(marker string, writesState bool) bool {
	if marker == "" {
		return writesState
	}
	return lineage.Parse(marker).Written[lineage.Writer(w.StateDatabase, w.Pipeline)]
}

// noteRowsOf follows a rows event.
func (d *decoder) noteRowsOf(table schema.Name) {
	switch watch, t := d.config.Unmarked, &d.txn; {
	case watch == nil:
	case table.Database == watch.StateDatabase:
		t.writesState = true
	case !slices.Contains(t.watched, table) && watch.Chooses(table):
		t.watched = append(t.watched, table)
	}
}

// noteUnmarked follows the end of a transaction.
func (d *decoder) noteUnmarked() {
	hints := &d.pending.hints
	marker := hints.openMarker
	hints.openMarker = ""
	if len(d.txn.watched) == 0 || d.config.Unmarked.isOwn(marker, d.txn.writesState) {
		return
	}
	if hints.FirstUnmarked == "" {
		hints.FirstUnmarked = fmt.Sprintf("%s:%d", d.at.File, d.txn.offset)
	}
	for _, table := range d.txn.watched {
		if !slices.Contains(hints.Unmarked, table) {
			hints.Unmarked = append(hints.Unmarked, table)
		}
	}
}

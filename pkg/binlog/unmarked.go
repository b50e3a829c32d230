package binlog

import (
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/pkg/schema"
)

// UnmarkedWatch asks a Reader for the transactions that change some tables and are not replicatord's. It needs no definitions.
type UnmarkedWatch struct {
	// Chooses is called from another goroutine.
	Chooses func(schema.Name) bool
	// A transaction that has rows of StateDatabase is replicatord's, as is one with a lineage marker.
	StateDatabase string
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
	marked := hints.marking || d.txn.writesState
	if hints.marking = false; marked || len(d.txn.watched) == 0 {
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

package verify

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/position"
)

// ReplicaWatch notices that the target's own replication writes our tables.
//
// A target may be a replica for other tables, or of another server, and the account may be unable to see which. So only the
// effect on our tables is checked. Where replay expects exact rows by key, a change that is applied twice causes an error. The
// other tables are compared: when native replication starts, at our first write to them, and again once the replica has reached
// the position of that write. All tables are compared when native replication stops, since a conflict with our rows stops it.
type ReplicaWatch struct {
	Target     Target
	Tables     *tableset.Set
	Checkpoint *replay.Checkpoint

	replica   doubt.ReplicaWatch
	checkedAt time.Time
	// written holds the tables that replay has written since native replication started.
	written map[*tableset.Table]bool
	// again holds the tables to compare again once the replica has applied everything before mark.
	again map[*tableset.Table]bool
	mark  position.Position
}

var replicatedTwice = tableset.RowsInDoubt(doubt.NativeReplication, "the target is also a native replica, which may write the same table")

// hidesRepeats reports whether a change that is applied twice goes unnoticed by replay.
func hidesRepeats(t *tableset.Table) bool {
	return t.Live() && t.Comparable() && (!t.Definition.Keyed() || t.Plan.Contents != tablestate.Exact)
}

// CheckedAt returns when Check last ran, or nil if there is nothing to watch.
func (w *ReplicaWatch) CheckedAt() *time.Time {
	if w.Tables.SameServer || w.Tables.SnapshotOnly {
		return nil
	}
	return &w.checkedAt
}

// Check looks at the target's own replication.
func (w *ReplicaWatch) Check(ctx context.Context) error {
	if w.CheckedAt() == nil {
		return nil
	}
	if len(w.again) == 0 {
		w.mark = w.Checkpoint.Position
	}
	signs, reached, err := w.Target.OwnReplication(ctx, w.mark)
	if err != nil {
		return err
	}
	w.checkedAt = time.Now()
	event := w.replica.Observe(signs)
	if event != doubt.ReplicaUnchanged {
		w.written, w.again = map[*tableset.Table]bool{}, map[*tableset.Table]bool{}
	}
	for t := range w.Tables.Each {
		switch {
		case event == doubt.ReplicaStarted && hidesRepeats(t):
			w.Tables.Doubts.Raise(t, replicatedTwice)
			w.again[t] = !reached
		case event == doubt.ReplicaStopped && t.Comparable(), reached && w.again[t]:
			w.Tables.Doubts.Raise(t, replicatedTwice)
		}
	}
	if reached {
		clear(w.again)
	}
	return nil
}

// NoteWrites puts a table in doubt at our first write to it while native replication runs. Call it before the commit.
func (w *ReplicaWatch) NoteWrites(tables []*tableset.Table) {
	if !w.replica.Running() {
		return
	}
	for _, t := range tables {
		if !w.written[t] && hidesRepeats(t) {
			w.Tables.Doubts.Raise(t, replicatedTwice)
			w.written[t], w.again[t], w.mark = true, true, w.Checkpoint.Position
		}
	}
}

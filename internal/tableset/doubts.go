package tableset

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Doubts keeps track of the tables that are in doubt. Package verify takes them out of it.
type Doubts struct {
	set *Set
	// tables may also hold some whose doubt has ended.
	tables []*Table
}

// RowsInDoubt returns a doubt that calls for a comparison of all rows.
func RowsInDoubt(reason doubt.Reason, why string) doubt.Doubt {
	return doubt.Doubt{Reason: reason, Scope: doubt.Rows, Why: why}
}

// UnauditedFilter returns the doubt of each table whose source has a binlog filter, on a relay alone.
func UnauditedFilter() doubt.Doubt {
	return doubt.Doubt{Reason: doubt.UnloggedChange, Scope: doubt.Rows, Precaution: true, Why: "the source has a binlog filter, and could not be asked whether that has left DDL out"}
}

// Raise puts a table in doubt. That takes effect at once for replay, and is stored by the
// next commit. A table that has yet to be copied needs no doubt, and neither does a load's.
func (d *Doubts) Raise(t *Table, cause doubt.Doubt) {
	// Restarting a copy clears the doubt. But a history or an archive keeps its stale rows until that copy ends, so it needs a note that lasts.
	if t.CapturesDuringCopy() && cause.CoversRows() && t.Plan.RowsLostAt.IsZero() {
		t.Plan.RowsLostAt = time.Now().UTC()
		d.set.SaveSoon(t)
		if t.Definition == nil {
			d.set.Log.Warn("a table that waits for its copy may have missed changes", t.LogField(), zap.String("why", cause.Why))
		}
	}
	if t.Definition == nil || d.set.SnapshotOnly {
		return
	}
	old := t.Plan.Doubt
	t.Do(tablestate.PutInDoubt{Cause: cause})
	if t.Live() && cause.CoversRows() && !old.CoversRows() {
		d.set.Unbind(t) // Its next writer expects any row to be missing or present.
	}
	if cause.CoversRows() && (old == nil || old.Reason != cause.Reason) {
		d.set.Log.Info("a table is in doubt, and will be compared with the source's", t.LogField(), zap.String("why", cause.Why))
	}
	d.set.Track(t)
	d.set.SaveSoon(t)
}

// RaiseAll puts each record of a source table in doubt.
func (d *Doubts) RaiseAll(name schema.Name, cause doubt.Doubt) {
	for _, t := range d.set.Of(name) {
		d.Raise(t, cause)
	}
}

// Clear ends a live table's doubt.
func (d *Doubts) Clear(t *Table) {
	if t.Plan.Doubt.CoversRows() {
		d.set.Unbind(t) // Its next writer notices drift again.
	}
	t.Do(tablestate.DoubtCleared)
	d.set.SaveSoon(t)
}

// Any reports whether some table has a doubt, whether or not it is live.
func (d *Doubts) Any() bool {
	d.tables = slices.DeleteFunc(d.tables, func(t *Table) bool { return t.Plan.Doubt == nil || !d.set.Tracks(t) })
	return len(d.tables) > 0
}

// Live returns the live tables that are in doubt.
func (d *Doubts) Live() []*Table {
	if !d.Any() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(d.tables), func(t *Table) bool { return !t.Live() })
}

package pipeline

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file puts tables in doubt, and resolve.go takes them out of it.

// doubts is what a session knows of the tables in doubt.
type doubts struct {
	// tables may also hold some whose doubt has ended.
	tables []*table
	// unsaved are records that the next commit must store.
	unsaved []*table
	// restarts are those of the source that replay has yet to reach.
	restarts []check.Restart
}

// putInDoubt takes effect at once for replay, and is stored by the next commit. A table that has yet to be copied needs no doubt.
func (s *session) putInDoubt(t *table, cause doubt.Doubt) {
	if t.Definition == nil || s.source.Unlogged {
		return
	}
	old := t.Plan.Doubt
	t.Plan.Doubt = doubt.Add(old, cause)
	if t.live() && cause.CoversRows() && !old.CoversRows() {
		s.unbind(t) // so that it gets a writer which expects any row
	}
	if cause.CoversRows() && (old == nil || old.Reason != cause.Reason) {
		s.Log.Info("a table is in doubt, and will be compared with the source's", t.field(), zap.String("why", cause.Why))
	}
	s.track(t)
	s.saveSoon(t)
}

// saveSoon has the next commit store a record.
func (s *session) saveSoon(t *table) { s.doubts.unsaved = append(s.doubts.unsaved, t) }

// commitUnsaved stores the records that no other commit has.
func (s *session) commitUnsaved(ctx context.Context) error {
	if len(s.doubts.unsaved) == 0 {
		return nil
	}
	return s.commit(ctx, target.Update{})
}

// withUnsaved adds the records that wait for a commit to those that it stores anyway.
func (s *session) withUnsaved(tables []*target.Table) []*target.Table {
	if len(s.doubts.unsaved) == 0 {
		return tables
	}
	stored := map[schema.Name]bool{}
	for _, t := range tables {
		stored[t.Slot()] = true
	}
	for _, t := range s.doubts.unsaved {
		if !stored[t.Slot()] && s.tracks(t) {
			stored[t.Slot()], tables = true, append(tables, &t.Table)
		}
	}
	s.doubts.unsaved = nil
	return tables
}

func rowsInDoubt(reason doubt.Reason, why string) doubt.Doubt {
	return doubt.Doubt{Reason: reason, Scope: doubt.Rows, Why: why}
}

// doubtBatch puts tables in doubt if a batch passes a restart of the source, or writes through a MERGE table.
// Call it before the batch is written.
func (s *session) doubtBatch(b *change.Batch, hints binlog.Hints) {
	s.doubtRestarts(b.End)
	for _, name := range hints.MergeParts {
		for _, t := range s.of(name) {
			s.putInDoubt(t, rowsInDoubt(doubt.MergeWrite, "it may have been written through a MERGE table"))
		}
	}
}

// doubtRestarts is for the restarts of the source that lie before the next position.
func (s *session) doubtRestarts(next position.Position) {
	for len(s.doubts.restarts) > 0 && next.Passed(s.doubts.restarts[0].At) {
		for _, t := range s.every() {
			if cause := s.doubts.restarts[0].Doubt(t.Definition); cause != nil {
				s.putInDoubt(t, *cause)
			}
			if s.audit.filtered { // the server's counters have started over
				t.Plan.DDLStamp, s.audit.due = "", true
				s.saveSoon(t)
			}
		}
		s.doubts.restarts = s.doubts.restarts[1:]
	}
}

// metTemporaryTable reports whether a statement must not be replayed, because the table that it names was most
// likely a temporary one that hid ours. The event does not say which, so a comparison has the last word.
func (s *session) metTemporaryTable(d route.DDL) bool {
	if !d.Logged.Session.UsedTemporaryTable || d.Kind != ddl.Truncate && d.Kind != ddl.AlterTable {
		return false
	}
	for _, ref := range d.Changed() {
		for _, t := range s.of(d.Table(ref)) {
			s.putInDoubt(t, rowsInDoubt(doubt.TemporaryTable, fmt.Sprintf("the %s at %s may have met a temporary table of its name", d.Verb, d.Logged.At)))
		}
	}
	return true
}

// doubtReplayed puts the tables in doubt on which an edit replays a statement, since the target may interpret it otherwise.
// For an ALTER TABLE, before is the table's earlier definition.
func (s *session) doubtReplayed(e *edit, d route.DDL, before *schema.Table) {
	named := slices.DeleteFunc(slices.Clone(e.tables), func(t *table) bool { return !t.live() || !d.Changes(t.Source) })
	for _, t := range named {
		cause := doubt.Doubt{Reason: doubt.SchemaChange, Scope: doubt.Definition, Why: fmt.Sprintf("the %s at %s was replayed", d.Verb, d.Logged.At)}
		// IF NOT EXISTS is logged even if a view has the name, and MariaDB's RENAME does not tell which of its tables were temporary.
		cause.MayNotExist = d.Kind == ddl.CreateTable && d.Conditional ||
			d.Kind == ddl.RenameTable && s.source.Info.MariaDB && (len(d.Tables) > 2 || d.Logged.Session.UsedTemporaryTable)
		if before != nil && d.Other == nil {
			if work := d.ComputesValues(before, t.Definition); work != "" {
				if cause.Scope, cause.Why = doubt.Rows, cause.Why+", and "+work; d.KeepsKeys(before, t.Definition) {
					cause.Scope = doubt.Values
				}
			}
		}
		s.putInDoubt(t, cause)
	}
	// Tables that exchange a partition also exchange what is wrong with their rows.
	if at := slices.IndexFunc(named, func(t *table) bool { return t.Plan.Doubt.CoversRows() }); at >= 0 && d.Other != nil {
		for _, t := range named {
			s.putInDoubt(t, *named[at].Plan.Doubt)
		}
	}
}

// doubtMergeParts follows the TRUNCATE of a table that is not ours. If that is a MERGE table, it has emptied its parts.
func (s *session) doubtMergeParts(ctx context.Context, d route.DDL) error {
	if len(s.of(d.Subject())) > 0 {
		return nil
	}
	var candidates []*table
	for t := range s.each {
		if t.Definition != nil && t.Definition.Engine == "MyISAM" {
			candidates = append(candidates, t)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	// Which parts it had then is not known, so all MyISAM tables count. A table that is gone by now may have been a MERGE table.
	if engine, err := s.source.EngineOf(ctx, d.Subject()); err != nil || engine != "" && !source.Merges(engine) {
		return err
	}
	for _, t := range candidates {
		s.putInDoubt(t, rowsInDoubt(doubt.MergeWrite, fmt.Sprintf("the TRUNCATE at %s may have emptied it through a MERGE table", d.Logged.At)))
	}
	return nil
}

// startUncopied marks a table that goes live without a copy: as in doubt if its rows cannot be trusted, or as holding only changes.
func (s *session) startUncopied(t *table, hadRows, existed bool) {
	latest := s.Config.Start.End()
	switch {
	case hadRows && latest && t.comparable():
		t.Plan.Doubt = new(rowsInDoubt(doubt.StartLatest, "it held rows when the pipeline started at the end of the binlog"))
	case !existed || !hadRows && latest:
		t.Plan.ChangesOnly = true
	}
}

// keepLeftovers takes up the records of a pipeline whose position is gone. A reset leaves them all waiting for a new copy.
// So a live record means that someone deleted the position, and that its table has missed the changes since.
func (s *session) keepLeftovers(leftovers []*target.Table) (changed []*target.Table) {
	for _, t := range leftovers {
		switch t.Phase {
		case target.Live:
			t.Plan.Doubt = doubt.Add(t.Plan.Doubt, rowsInDoubt(doubt.StateLost, "the pipeline's position was deleted from the state database"))
			if s.Config.Delay > 0 { // replay from the new position would take the target forward
				t.Plan.Doubt.Difference = "a delayed target cannot be compared"
			}
		case target.Copying, target.Pending:
			t.Restart(false)
			t.Break()
		default:
			continue
		}
		changed = append(changed, t)
	}
	return changed
}

package apply

import (
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// In source order a cascade costs about as much as 25 rows. Postponing only a few is not worth the risk of writing
	// the segment twice.
	fewestPostponed, changesPerPostponed = 4, 500
	// After a conflict, this many segments are written in source order.
	segmentsAfterConflict = 16
)

var errPostponeConflict = fault.New(fault.TargetDrift, "a key was inserted again after a cascade had deleted its row", "")

func (w *Writer) applySegment(ctx context.Context, changes []change.Change, targets map[*schema.Table]*Target) error {
	inOrder := &segment{w: w, changes: changes, targets: targets}
	groups := inOrder.groupsToPostpone()
	if len(groups) > 0 && w.inOrderSegments == 0 {
		attempt := &segment{w: w, changes: changes, targets: targets, postponed: groups}
		if done, err := attempt.tryPostponed(ctx); done || err != nil {
			return err
		}
		w.inOrderSegments = segmentsAfterConflict
	} else if len(groups) > 0 {
		w.inOrderSegments--
	}
	return inOrder.write(ctx)
}

// tryPostponed writes the segment with its cascading deletes postponed. If it returns false and no error, it has
// rolled everything back, and writing in source order will show whether the failure was real.
func (s *segment) tryPostponed(ctx context.Context) (done bool, err error) {
	w := s.w
	w.script.Exec("SAVEPOINT postponed")
	if err := w.flush(ctx); err != nil {
		return false, err
	}
	if err = s.write(ctx); err == nil {
		err = w.flush(ctx)
	}
	if err == nil || fault.From(err).Code.Transient() {
		return true, err
	}
	w.abandon()
	w.rollBack("postponed")
	w.script.Exec("SET sql_notes=1")
	failure := w.flush(ctx)
	if failure != nil && server.Number(err) != 0 { // the driver hangs up after a refused LOAD DATA
		return false, err
	}
	return false, failure
}

// groupsToPostpone returns a map with an empty list for each group whose cascading deletes are to wait.
func (s *segment) groupsToPostpone() map[int][]uint32 {
	deletes, unfit := map[int]int{}, map[int]bool{}
	for i := range s.changes {
		if c := &s.changes[i]; c.After == nil && c.Cascades {
			if t := s.targets[c.Table]; t != nil && s.w.triggersCascade(t, c) {
				deletes[t.Group]++
			}
		}
	}
	if len(deletes) == 0 {
		return nil
	}
	for _, t := range s.targets {
		if t != nil && (!t.Postpones || !t.exactByKey() || t.lacksUniqueKey) {
			unfit[t.Group] = true
		}
	}
	groups := map[int][]uint32{}
	for group, n := range deletes {
		if !unfit[group] && n >= max(fewestPostponed, len(s.changes)/changesPerPostponed) {
			groups[group] = nil
		}
	}
	return groups
}

// writePostponed writes a group's postponed deletes in source order. Consecutive deletes from one table share a
// statement. The group's runs must have been written before.
func (s *segment) writePostponed(ctx context.Context, group int) error {
	waiting := s.postponed[group]
	if len(waiting) == 0 {
		return nil
	}
	s.postponed[group] = nil
	return s.w.withForeignKeyChecks(true, func() error {
		for len(waiting) > 0 {
			var rows []change.Row
			table := s.changes[waiting[0]].Table
			for ; len(waiting) > 0 && s.changes[waiting[0]].Table == table; waiting = waiting[1:] {
				rows = append(rows, s.changes[waiting[0]].Before)
			}
			mayBeGone := 0
			if s.targets[table].isCascadeChild() { // one row's cascade may delete another row of the same statement
				mayBeGone = len(rows)
			}
			if err := s.w.delete(ctx, s.targets[table], rows, mayBeGone); err != nil {
				return err
			}
		}
		return nil
	})
}

package apply

import (
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A cascade must meet the rows as they were on the source, so in source order each
// one cuts its group's runs short. A cascading delete can instead wait until the
// runs are written. The rows that it took on the source are doomed meanwhile: no
// later change concerns them, so they keep the images that they had then. It
// takes just those, unless a row that came later has one of their unique values:
//
//   - A row that refers to such a value has a parent with it, since checks were on.
//   - If the doomed row and the later one differ in key, or only the later one is in
//     the run, both are on the target at once. Nothing is written with REPLACE
//     meanwhile, so the server refuses the second.
//   - If both are in the run under one key, collapse sees a row come where one was.
//
// Such a stretch is tangled. It is rolled back, and written in source order.

const (
	// In source order a cascade costs about as much as 25 rows, so a few do not repay the risk.
	fewestPostponed, changesPerPostponed = 4, 500
	// After a tangled stretch, this many go in source order.
	waryStretches = 16
)

var errTangled = fault.New(fault.TargetDrift, "a key came back after a cascade took it", "")

func (w *Writer) applyStretch(ctx context.Context, changes []change.Change, targets map[*schema.Table]*Target) error {
	groups := w.postponing(changes, targets)
	if len(groups) > 0 && w.wary == 0 {
		if done, err := w.tryPostponed(ctx, &stretch{Writer: w, changes: changes, targets: targets, postponed: groups}); done || err != nil {
			return err
		}
		w.wary = waryStretches
	} else if len(groups) > 0 {
		w.wary--
	}
	return (&stretch{Writer: w, changes: changes, targets: targets}).write(ctx)
}

// tryPostponed leaves nothing written unless it is done. Source order then shows whether a failure is a true one.
func (w *Writer) tryPostponed(ctx context.Context, s *stretch) (done bool, err error) {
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
	w.script.Exec("SET foreign_key_checks=0, sql_notes=1")
	failure := w.flush(ctx)
	if failure != nil && server.Number(err) != 0 { // the driver hangs up after a refused LOAD DATA
		return false, err
	}
	return false, failure
}

// postponing returns an empty list for each group whose cascading deletes are to wait.
func (w *Writer) postponing(changes []change.Change, targets map[*schema.Table]*Target) map[int][]uint32 {
	deletes, unfit := map[int]int{}, map[int]bool{}
	for i := range changes {
		if c := &changes[i]; c.After == nil && c.Cascades {
			if t := targets[c.Table]; t != nil && w.setsOffCascade(t, c) {
				deletes[t.Group]++
			}
		}
	}
	if len(deletes) == 0 {
		return nil
	}
	for _, t := range targets {
		if t != nil && (!t.Postpones || !t.exactByKey() || t.lax) {
			unfit[t.Group] = true
		}
	}
	groups := map[int][]uint32{}
	for group, n := range deletes {
		if !unfit[group] && n >= max(fewestPostponed, len(changes)/changesPerPostponed) {
			groups[group] = nil
		}
	}
	return groups
}

// writePostponed sets off a group's cascades, in source order from table to table. Its runs must be written.
func (s *stretch) writePostponed(ctx context.Context, group int) error {
	waiting := s.postponed[group]
	if len(waiting) == 0 {
		return nil
	}
	s.postponed[group] = nil
	return s.checking(true, func() error {
		for len(waiting) > 0 {
			var rows []change.Row
			table := s.changes[waiting[0]].Table
			for ; len(waiting) > 0 && s.changes[waiting[0]].Table == table; waiting = waiting[1:] {
				rows = append(rows, s.changes[waiting[0]].Before)
			}
			mayBeGone := 0
			if s.targets[table].isCascadeChild() { // one row's cascade may take another of the same statement
				mayBeGone = len(rows)
			}
			if err := s.delete(ctx, s.targets[table], rows, mayBeGone); err != nil {
				return err
			}
		}
		return nil
	})
}

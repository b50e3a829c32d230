package repair

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/support/invariant"
)

// A row that flips between two values can seem unchanged on the source, and so seem to resist its repair. It is unlikely to
// do that this many times running.
const writeTries = 12

// writeInTurns writes the rows that differ in a table which replay writes too.
func (s *scan) writeInTurns(ctx context.Context) error {
	for len(s.differing) > 0 {
		if err := s.inTurn(ctx, s.writeRound); err != nil {
			return err
		}
	}
	return nil
}

// writeRound has the workers write for about a round, if the source shows all that was replayed.
func (s *scan) writeRound(ctx context.Context) error {
	seen, err := s.Prover.Replayed(ctx)
	if seen != source.Visible || err != nil {
		s.Hook.At("not-visible")
		return err
	}
	s.now = s.Transaction.Checkpoint.Present(s.Source.Now())
	var mu sync.Mutex
	deadline, size, taken := time.Now().Add(schedule.Round), s.batchRows(), 0
	take := func(failure error) []checksum.ID {
		mu.Lock()
		defer mu.Unlock()
		if err = cmp.Or(err, failure); err != nil || taken > 0 && (time.Now().After(deadline) || !s.Throttle.Open()) {
			return nil
		}
		ids := s.differing[taken:min(taken+size, len(s.differing))]
		taken += len(ids)
		return ids
	}
	resting := s.Transaction.WhileResting(func() {
		invariant.Assert(seen == source.Visible, "repair 1: rows are read only when all that was replayed is visible")
		var running sync.WaitGroup
		for _, w := range s.workers[:min(len(s.workers), 1+len(s.differing)/size)] {
			ids := take(nil)
			running.Go(func() {
				for len(ids) > 0 {
					ids = take(s.writeAndCheck(ctx, w, ids))
				}
			})
		}
		running.Wait()
	})
	s.differing = s.differing[taken:]
	return cmp.Or(resting, err)
}

// writeAndCheck writes some rows until each is as the scan saw it on the source, or has changed there since. Replay brings such a change.
func (s *scan) writeAndCheck(ctx context.Context, w *worker, ids []checksum.ID) error {
	for range writeTries {
		if err := s.rewrite(ctx, w, ids); err != nil {
			return err
		}
		onTarget, err := w.Look(s.compared, checksum.Target, ids)
		ids = slices.DeleteFunc(slices.Clone(ids), func(id checksum.ID) bool { return onTarget[id] == s.onSource[id] })
		if err != nil || len(ids) == 0 {
			return err
		}
		now, err := w.Look(s.compared, checksum.Source, ids)
		ids = slices.DeleteFunc(ids, func(id checksum.ID) bool { return now[id] != s.onSource[id] })
		if err != nil || len(ids) == 0 {
			return err
		}
	}
	return errStillDiffers
}

// rewrite gives some rows the source's present values, and deletes those that it lacks. If they are too large for one transaction, it takes several.
func (s *scan) rewrite(ctx context.Context, w *worker, ids []checksum.ID) error {
	s.Hook.At("before-patch-read")
	if err := w.Read(s.compared, ids, 2*s.Config.ChunkBytes, &w.chunk); err != nil {
		return err
	}
	if w.chunk.Final || len(ids) == 1 {
		if err := s.Lookahead.Confirm(ctx, s.table, s.Transaction.Checkpoint.Position); err != nil {
			return err
		}
		read := make(map[checksum.ID]bool, len(w.chunk.Rows))
		for _, row := range w.chunk.Rows {
			read[s.compared.IDOf(row)] = true
		}
		err := s.write(ctx, w, slices.DeleteFunc(slices.Clone(ids), func(id checksum.ID) bool { return read[id] }))
		if !fault.Is(err, fault.ServerLimit) || len(ids) == 1 {
			return err
		}
	}
	if err := s.rewrite(ctx, w, ids[:len(ids)/2]); err != nil {
		return err
	}
	return s.rewrite(ctx, w, ids[len(ids)/2:])
}

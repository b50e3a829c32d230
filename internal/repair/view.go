package repair

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/checksum"
)

// writeFromView makes the rows that differ as the read view shows them. It runs beside replay, since each of its
// statements reads the whole table where there is no key.
func (s *scan) writeFromView(ctx context.Context) error {
	w, size := s.workers[0], s.compared.MaxIDs()
	onSource := func(id checksum.ID) bool { return s.onSource[id] != "" }
	// All deletes come first, because a surplus key may equal a missing one by its collation. Without a key, the copies
	// of a row cannot be told apart, so all are deleted and the source's are inserted.
	surplus := slices.DeleteFunc(slices.Clone(s.differing), func(id checksum.ID) bool { return s.compared.ByKey && onSource(id) })
	for ids := range slices.Chunk(surplus, size) {
		if err := w.Write(s.compared, Patch{Surplus: ids, Writes: s.writes}); err != nil {
			return err
		}
	}
	for ids := range slices.Chunk(slices.DeleteFunc(slices.Clone(s.differing), func(id checksum.ID) bool { return !onSource(id) }), size) {
		if err := s.copyFromView(ctx, w, ids); err != nil {
			return err
		}
	}
	for ids := range slices.Chunk(s.differing, size) {
		onTarget, err := w.Look(s.compared, checksum.Target, ids)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(ids, func(id checksum.ID) bool { return onTarget[id] != s.onSource[id] }) {
			return errStillDiffers
		}
	}
	s.differing = nil
	return nil
}

func (s *scan) copyFromView(ctx context.Context, w *worker, ids []checksum.ID) error {
	for final := false; !final; final = w.chunk.Final {
		_, bytes := s.Throttle.Portion(1, s.Config.ChunkBytes)
		if err := w.Read(s.compared, ids, bytes, &w.chunk); err != nil {
			return err
		}
		// No turn is given while the throttle is closed, so this also keeps to that.
		err := s.inTurn(ctx, func(ctx context.Context) error {
			s.now = s.Transaction.Checkpoint.Present(s.Source.Now())
			return s.Lookahead.Confirm(ctx, s.table, s.Transaction.Checkpoint.Position)
		})
		if err == nil {
			err = s.write(ctx, w, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

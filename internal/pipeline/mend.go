package pipeline

import (
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/verify"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// mend gives wrong rows the source's values. Those are read in a stretch in which
// the rows did not change, so they are the source's as of the position, and
// readers see no moment that the source never had.
func (s *session) mend(ctx context.Context, v *verification, ids []verify.ID) error {
	scan := v.scan
	if len(ids) > 0 {
		s.hook("before-repair")
	}
	var rows change.Chunk
	for round := 0; len(ids) > 0 && round < maxRounds; round++ {
		found, err := s.judge(ctx, v, ids, func() error { return s.readWhere(ctx, scan.definition, scan.table.Where(verify.Source, ids), &rows) })
		switch {
		case err != nil:
			return err
		case found == nil:
			continue
		case !rows.Final && len(ids) == 1 && !scan.table.ByKey: // it has more copies than fit in memory
			return nil
		case !rows.Final && len(ids) > 1:
			if err := s.mend(ctx, v, ids[:len(ids)/2]); err != nil {
				return err // the second half would commit what this one has left unfinished
			}
			return s.mend(ctx, v, ids[len(ids)/2:])
		case len(found.wrong) < len(ids): // only a new judgement counts as proof, also after our own write
			scan.result.Repaired += int64(len(ids) - len(found.wrong) - len(found.open))
			ids, scan.unmended = found.wrong, append(scan.unmended, found.open...)
			continue
		}
		err = s.rewrite(ctx, scan, found, &rows)
		if err == nil {
			err = s.commit(ctx, target.Update{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rewrite updates the rows that have a key, so that the target's own columns keep their values.
func (s *session) rewrite(ctx context.Context, scan *tableScan, found *verdicts, rows *change.Chunk) error {
	w, err := s.looseWriter(ctx, scan.t)
	if err != nil {
		return err
	}
	b, where, now := &change.Batch{}, "", s.present()
	for _, row := range rows.Rows {
		c := change.Change{Table: scan.definition, After: row, Commit: now}
		if scan.definition.Keyed() {
			c.Before = row
		}
		b.Changes = append(b.Changes, c)
	}
	if gone := slices.DeleteFunc(slices.Clone(found.wrong), func(id verify.ID) bool { return scan.table.ByKey && found.source[id] != "" }); len(gone) > 0 {
		where = scan.table.Where(verify.Target, gone)
	}
	s.written[scan.t] = scan.t.bound
	return s.leader.Mend(ctx, scan.t.Target, where, func() error {
		return s.deliver(ctx, b, func(*server.Conn, *schema.Table) ([]*binding, error) { return w, nil })
	})
}

// readWhere reads the source's rows that meet a condition, as far as they fit a chunk.
func (s *session) readWhere(ctx context.Context, t *schema.Table, where string, rows *change.Chunk) error {
	reader := snapshot.NewReader(ctx, s.source.Endpoint, s.source.Info.Identity)
	defer reader.Close()
	view, err := reader.NewView(where)
	if err != nil {
		return err
	}
	defer view.Close()
	const ample = 16 << 20
	return view.Read(t, ample, rows)
}

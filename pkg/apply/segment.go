package apply

import (
	"context"

	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// segment is one attempt to write the changes between two savepoints.
type segment struct {
	w       *Writer
	changes []change.Change
	targets map[*schema.Table]*Target
	runs    []*run
	// postponed holds, for each group that postpones them, the cascading deletes that wait.
	postponed map[int][]uint32
}

// run is the changes of one table that wait to be collapsed.
type run struct {
	target  *Target
	indexes []uint32
	// mayBeGone counts the deletes among them whose rows a cascade may have deleted already.
	mayBeGone int
}

// write sorts the changes into runs, and writes each as late as it can.
func (s *segment) write(ctx context.Context) error {
	byTable := map[*schema.Table]*run{}
	var last *run // of the ordered tables, only this one has changes waiting
	for i := range s.changes {
		c := &s.changes[i]
		r := byTable[c.Table]
		if r == nil {
			r = &run{target: s.targets[c.Table]}
			if byTable[c.Table] = r; r.target != nil {
				s.runs = append(s.runs, r)
			}
		}
		t := r.target
		if t == nil {
			continue
		}
		if t.ordered() && last != r {
			if err := s.writeRun(ctx, last); err != nil {
				return err
			}
			last = r
		}
		if err := s.take(ctx, r, uint32(i)); err != nil {
			return err
		}
	}
	if err := s.writeRuns(ctx); err != nil {
		return err
	}
	for group := range s.postponed {
		if err := s.writePostponed(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

func (s *segment) writeRuns(ctx context.Context) error {
	if len(s.runs) > manyTables {
		return s.writeMany(ctx)
	}
	for _, r := range s.runs {
		if err := s.writeRun(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func (s *segment) take(ctx context.Context, r *run, i uint32) (err error) {
	t, c := r.target, &s.changes[i]
	cascades := c.Cascades && s.w.triggersCascade(t, c)
	if cascades { // The workers of a repair share a Target, and never write it, since their changes trigger no cascade.
		t.Cascaded = true
	}
	waiting, postpones := s.postponed[t.Group]
	switch {
	case postpones && cascades && c.After == nil:
		s.postponed[t.Group] = append(waiting, i)
		return nil
	// A change made without foreign key checks can refer to a parent that is gone. Its row must survive that parent's
	// cascade, so the postponed deletes are written first.
	case cascades, !c.Cascades && len(waiting) > 0:
		err = s.writeGroup(ctx, t.Group)
	// In a table without a key, the delete of a row that a cascade has removed would cancel out with the insert of an
	// equal row.
	case r.mayBeGone > 0 && c.After != nil && !t.source.Keyed():
		err = s.writeRun(ctx, r)
	}
	switch {
	case err != nil:
		return err
	case !cascades && t.collapses(c):
		r.indexes = append(r.indexes, i)
		if c.MayBeGone {
			r.mayBeGone++
		}
		return nil
	}
	// This change needs the rows as they were on the source at that moment, so its run is written first.
	if err := s.writeRun(ctx, r); err != nil {
		return err
	}
	return t.at(s.w.writeOne(ctx, t, c, cascades))
}

// collapses reports whether a change that sets off no cascade may wait in its run.
func (t *Target) collapses(c *change.Change) bool {
	keepsOwnColumns := t.inPlace && t.Exact && c.After != nil
	return c.Before == nil || !t.ordered() && !keepsOwnColumns
}

func (s *segment) writeGroup(ctx context.Context, group int) error {
	for _, r := range s.runs {
		if len(r.indexes) > 0 && r.target.Group == group {
			if err := s.writeRun(ctx, r); err != nil {
				return err
			}
		}
	}
	return s.writePostponed(ctx, group)
}

func (s *segment) writeRun(ctx context.Context, r *run) error {
	if r == nil || len(r.indexes) == 0 {
		return nil
	}
	if r.target.counter >= 0 {
		if cut := counterCut(s.changes, r.indexes, r.target.counter); cut > 0 {
			if err := s.writeCollapsed(ctx, &run{target: r.target, indexes: r.indexes[:cut], mayBeGone: r.mayBeGone}); err != nil {
				return err
			}
			r.indexes = r.indexes[cut:]
		}
	}
	return s.writeCollapsed(ctx, r)
}

func (s *segment) writeCollapsed(ctx context.Context, r *run) (err error) {
	t, n, v := r.target, &s.w.effect, replace
	defer n.release()
	switch {
	case t.Append || t.ordered(): // only inserts wait
		for _, i := range r.indexes {
			n.upserts = append(n.upserts, s.changes[i].After)
		}
	case t.source.Keyed():
		cascadesPending := len(s.postponed[t.Group]) > 0
		if cascadesPending {
			v = insert
		}
		if err = n.collapse(s.changes, r.indexes, t, cascadesPending); err == nil {
			s.w.ahead.announce(t, n)
			err = s.w.delete(ctx, t, n.deletes, r.mayBeGone)
		}
	default:
		if t.Stamped {
			n.cancelStamped(s.changes, r.indexes)
		} else {
			n.cancel(s.changes, r.indexes)
		}
		var deleted int
		if deleted, err = s.w.deleteCopies(ctx, t, n.deletes); err == nil {
			err = t.checkDeleted(deleted, len(n.deletes), r.mayBeGone)
		}
	}
	r.indexes, r.mayBeGone = r.indexes[:0], 0
	if err == nil && len(n.updates) > 0 {
		err = s.w.queueValues(ctx, t, update, n.updates, func(int) {}) // the count is not checked: it does not tell an unchanged row from a missing one
	}
	if err == nil {
		err = s.w.upsert(ctx, t, v, n.upserts, n.replaced)
	}
	return t.at(err)
}

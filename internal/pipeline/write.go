package pipeline

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/metrics"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// binding is a target table that was found fit for a table's rows.
type binding struct {
	writer      *apply.Target
	projection  *route.Projection
	theirs      *schema.Table
	fingerprint string
}

// destination is the table that rows are written to.
func (s *session) destination(t *table) schema.Name {
	if t.Plan.Shadow {
		return s.shadow(t)
	}
	return t.Target
}

// bind checks the target table before the first write to it.
func (s *session) bind(ctx context.Context, conn *server.Conn, t *table) (err error) {
	if t.bound == nil {
		t.bound, err = s.binding(ctx, conn, t, t.Plan.Shadow)
	}
	return fault.About(t.Source, err)
}

func (s *session) binding(ctx context.Context, conn *server.Conn, t *table, shadow bool) (_ *binding, err error) {
	b, name := &binding{}, t.Target
	if b.projection, err = s.project(t, t.known()); err != nil {
		return nil, err
	}
	ours := b.projection.Final()
	if shadow {
		name, ours = s.shadow(t), b.projection.Table
	}
	// In this order, a change in between shows as a stale fingerprint.
	if b.fingerprint, err = target.Fingerprint(ctx, conn, name); err != nil {
		return nil, err
	}
	switch b.theirs, err = target.Definition(ctx, conn, name); {
	case err != nil:
	case b.theirs == nil:
		err = fault.New(fault.TargetMismatch, fmt.Sprintf("%s is gone from the target", name), "copy it again with `replicatord refresh`")
	case !shadow && (t.holdsMore() || t.Plan.Staged):
		err = s.rules.Takes(b.projection, b.theirs, t.Plan.Tailored)
	default:
		err = s.rules.Fits(ours, b.theirs, t.Plan.Inactive)
	}
	if err == nil {
		err = s.inert(ctx, conn, t, ours, b.theirs, func(parent schema.Name) bool { return s.tables[parent] != nil })
	}
	if err != nil {
		return nil, err
	}
	w := apply.NewTarget(ours, b.theirs)
	w.Exact, w.Loose = t.live() || t.Plan.View, (t.Plan.Loose || t.Plan.Dirty) && !shadow
	w.Append, w.Stamped, w.Ordered = ours == b.projection.Log, b.projection.Stamped(), !shadow && (t.outlet.Ordered || t.outlet.Triggers)
	w.Ordered = w.Ordered || !w.Append && b.projection.Declared() // collapsing would hide a duplicate
	b.writer = w
	return b, nil
}

// unbind forgets what was found of a table, also by the other shards of it.
func (s *session) unbind(t *table) {
	if t.bound, t.trail = nil, nil; !t.lens().Merge {
		return
	}
	for _, branches := range s.branches {
		for _, other := range branches {
			if other.Target == t.Target && (other.live() || other.trail != nil) {
				if other.trail = nil; other.live() {
					other.bound = nil
				}
			}
		}
	}
}

// feed is one reader's way to the target.
type feed struct {
	takes func(*table) bool
	// label sets the reader's XA transactions apart, and part counts the batches of the present one.
	label string
	part  int
}

// followsMain reports whether a table takes changes from the main reader.
func followsMain(t *table) bool { return t.Phase != target.Pending && !t.Plan.View }

// write puts a batch's rows into the open transaction.
func (s *session) write(ctx context.Context, f *feed, b *change.Batch) error {
	if b.XA != "" && (b.Open || b.Prepared || f.part > 0) {
		return s.keep(ctx, f, b)
	}
	if len(b.Changes) == 0 && len(b.Savepoints) == 0 {
		return nil
	}
	s.applied = true
	defer s.count(b)
	defer s.Meter.Batch(b.Size())()
	// Tables are chosen now, not when the batch was decoded: one may have changed phase in between.
	return s.deliver(ctx, b, func(conn *server.Conn, definition *schema.Table) (sinks []*binding, err error) {
		for _, t := range s.of(definition.Name) {
			if t.Definition == definition && f.takes(t) {
				if err := s.bind(ctx, conn, t); err != nil {
					return nil, err
				}
				s.written[t], sinks = t.bound, append(sinks, s.linked(t, t.bound))
			}
			if f == &s.main && t.trails() && !t.live() && t.known() == definition {
				if t.trail == nil {
					if t.trail, err = s.binding(ctx, conn, t, false); err != nil {
						return nil, fault.About(t.Source, err)
					}
				}
				sinks = append(sinks, t.trail)
			}
		}
		if len(sinks) > 0 && s.counts[definition] == nil {
			s.counts[definition] = &metrics.Changes{}
		}
		return sinks, nil
	})
}

// linked tells a binding's writer of the cascades that it must repeat.
func (s *session) linked(t *table, b *binding) *binding {
	if !t.Plan.Viewpoint.Branch {
		b.writer.Children, b.writer.Group = s.links.Cascades[t.Source], s.links.Group[t.Source]
	}
	return b
}

// count notes the changes of the tables that took them.
func (s *session) count(b *change.Batch) {
	for i := range b.Changes {
		switch c, n := &b.Changes[i], s.counts[b.Changes[i].Table]; {
		case n == nil:
		case c.Before == nil:
			n.Inserts++
		case c.After == nil:
			n.Deletes++
		default:
			n.Updates++
		}
	}
}

// verify fails if someone has altered a table that the open transaction wrote.
// That holds their metadata locks, so no change can follow before the commit.
func (s *session) verify(ctx context.Context) error {
	if len(s.written) == 0 {
		return nil
	}
	defer clear(s.written)
	for t, b := range s.written {
		if b == nil || !b.writer.Cascaded {
			continue
		}
		b.writer.Cascaded = false
		for _, other := range s.group(t) {
			if other.Definition != nil && slices.ContainsFunc(other.Definition.ForeignKeys, schema.ForeignKey.Cascades) && s.written[other] == nil {
				s.written[other] = other.bound
			}
		}
	}
	return s.leader.Use(func(store *target.Store) error {
		for t, b := range s.written {
			if t.Definition == nil {
				continue
			}
			if err := s.unaltered(ctx, store.Conn, t, b); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *session) unaltered(ctx context.Context, conn *server.Conn, t *table, was *binding) error {
	if was != nil {
		if now, err := target.Fingerprint(ctx, conn, s.destination(t)); err != nil || now == was.fingerprint {
			return err
		}
	}
	t.bound = nil
	if err := s.bind(ctx, conn, t); err != nil || was == nil || reflect.DeepEqual(t.bound.theirs.Columns, was.theirs.Columns) {
		return err
	}
	return fault.New(fault.ServerBusy, fmt.Sprintf("%s was altered on the target while rows were written", t.Target), "replicatord writes them again")
}

package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// shaping is the memory in which changes become those of their outlets.
type shaping struct {
	batch change.Batch
	// commit is that of the statement at hand.
	commit *change.Commit
}

// deliver writes each change to the bindings that open gives for its table.
func (s *session) deliver(ctx context.Context, b *change.Batch, open func(*server.Conn, *schema.Table) ([]*binding, error)) error {
	if !s.rules.Shapes() && !s.ledger.HidesColumns() { // then the rows go as they are
		return s.leader.Apply(ctx, b, func(conn *server.Conn) apply.Router {
			return func(definition *schema.Table) (*apply.Target, error) {
				sinks, err := open(conn, definition)
				if len(sinks) == 0 {
					return nil, err
				}
				return sinks[0].writer, nil
			}
		})
	}
	out, sinks, writers := &s.shaping.batch, map[*schema.Table][]*binding{}, map[*schema.Table]*apply.Target{}
	flush := func() error {
		defer out.Reset()
		return s.leader.Apply(ctx, out, func(*server.Conn) apply.Router {
			return func(as *schema.Table) (*apply.Target, error) { return writers[as], nil }
		})
	}
	out.Reset()
	projector, savepoints := route.Projector{Arena: &out.Arena}, b.Savepoints
	for i := 0; ; i++ {
		savepoints = route.CarrySavepoints(out, savepoints, i)
		if i == len(b.Changes) {
			return flush()
		}
		c := b.Changes[i]
		to, opened := sinks[c.Table]
		if !opened {
			if err := s.leader.Use(func(store *target.Store) (err error) { to, err = open(store.Conn, c.Table); return err }); err != nil {
				return err
			}
			sinks[c.Table] = to
		}
		for _, sink := range to {
			var shaped change.Change
			if sink.writer.Append {
				shaped = projector.Entry(sink.projection, c)
			} else {
				shaped = projector.Change(sink.projection, c)
			}
			if out.Changes = append(out.Changes, shaped); !opened {
				writers[shaped.Table] = sink.writer
			}
		}
		if out.Size() > s.Config.BatchBytes/2 {
			if err := flush(); err != nil {
				return err
			}
		}
	}
}

// blank removes the values that no outlet takes from a batch that is to be stored on the target.
func (s *session) blank(b *change.Batch) (err error) {
	projector, takers := route.Projector{Arena: &b.Arena}, map[*schema.Table][]*route.Projection{}
	for i := range b.Changes {
		c := &b.Changes[i]
		if _, known := takers[c.Table]; !known {
			if takers[c.Table], err = s.hiding(c.Table); err != nil {
				return err
			}
		}
		if takers[c.Table] == nil {
			continue
		}
		c.Before, c.After = projector.Blank(c.Before, takers[c.Table]), projector.Blank(c.After, takers[c.Table])
	}
	return nil
}

// hiding returns the projections of all of a table's outlets, if any of them leaves out a column.
func (s *session) hiding(definition *schema.Table) (projections []*route.Projection, _ error) {
	records := s.of(definition.Name)
	if !slices.ContainsFunc(records, func(t *table) bool { return t.lens().Hides() }) {
		return nil, nil
	}
	for _, t := range records {
		p, err := s.project(t, definition)
		if err != nil {
			return nil, err
		}
		projections = append(projections, p)
	}
	return projections, nil
}

// present stands for a transaction where rows are copied.
func (s *session) present() *change.Commit {
	id := fmt.Sprintf("%s:%d", s.position.File, s.position.Offset)
	return &change.Commit{Time: s.source.Now(), ID: id}
}

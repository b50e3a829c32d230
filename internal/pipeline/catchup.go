package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
)

// catchUp brings a view's tables towards the position for a short while, and
// makes them live if they reach it.
//
// The second reader never passes the main one. So DDL on these tables has ended
// the copy before it could meet that, and its definitions hold throughout.
func (s *session) catchUp(ctx context.Context) error {
	v := s.view
	if v == nil || v.reading() != nil {
		return nil
	}
	s.spareView(v)
	// The mark follows the last read, which may have met a table that DDL put in this one's place.
	due, err := s.due(ctx, func(t *table) bool { return v.has(t) && len(t.Plan.Unbuilt) == 0 }, s.hasPassed)
	if len(due) < len(v.tables) {
		return err
	}
	for deadline, open := time.Now().Add(roundLength), false; !v.at.Passed(s.position); {
		if !open && time.Now().After(deadline) {
			return nil
		}
		b, err := s.nextOfView(ctx, v)
		if err == nil && b != nil {
			open, err = b.Open, s.writeOfView(ctx, v, b)
		}
		if err != nil {
			return err
		}
	}
	if v.tables[0].Plan.Shadow && s.builder.busy() {
		return nil
	}
	s.hook("view-caught-up")
	s.closeView()
	if err := s.leader.DiscardAll(ctx, viewLabel); err != nil {
		return err
	}
	return s.complete(ctx, v.tables)
}

func (s *session) nextOfView(ctx context.Context, v *viewCopy) (b *change.Batch, err error) {
	if v.stream == nil {
		v.until = s.position
		if v.stream, err = binlog.Connect(ctx, s.rangeConfig(v.at, v.until, s.only(v.tables))); err != nil {
			return nil, err
		}
	}
	if b, err = v.stream.NextWithin(idleWait); errors.Is(err, binlog.ErrUntil) {
		v.stream.Close()
		v.stream, v.at, err = nil, v.until, nil
	}
	return b, err
}

func (s *session) writeOfView(ctx context.Context, v *viewCopy, b *change.Batch) error {
	if b.End.Server != s.source.Info.Identity {
		return server.ErrMoved()
	}
	if err := s.write(ctx, &v.feed, b); err != nil {
		return err
	}
	if b.Statement != nil {
		s.shaping.commit = b.Statement.Commit
		d, err := s.parse(ctx, b.Statement)
		if err == nil && (d.Kind == ddl.XACommit || d.Kind == ddl.XARollback) {
			err = s.conclude(ctx, &v.feed, d.Name, d.Kind == ddl.XACommit)
		}
		if err != nil {
			return err
		}
	}
	if b.Open || !s.applied {
		return nil
	}
	return s.commit(ctx, target.Update{})
}

package pipeline

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// pace is how often a position is saved that no row has moved.
	pace = 500 * time.Millisecond
	// How long to wait for a batch when other work is due, may become due, or is not.
	busyWait, tendingWait, idleWait = 2 * time.Millisecond, 20 * time.Millisecond, time.Second
)

// replayState is how far replay is.
type replayState struct {
	// position follows the last whole transaction, which may be ahead of the
	// stored one only by transactions that wrote nothing.
	position position.Position
	lag      time.Duration
	// streamed is set once the file part of position is known to be of this server's binlog.
	streamed bool
	// opened is the end of the binlog when the stream opened. Until replay passes
	// it, the file part may lie behind what an earlier stream applied.
	opened position.Position
	// open is set inside a source transaction, and applied when the target's holds rows.
	open, applied bool
	// moved is set when position is ahead of the stored one.
	moved     bool
	committed time.Time
	main      feed
	// written holds the tables of the open transaction, as they were bound.
	written map[*table]*binding
}

// catalog is what the reader's goroutine may know of the tables.
type catalog struct {
	definitions map[schema.Name]*schema.Table
	complete    bool
	// orphaned holds a chosen child of each cascading parent that is not chosen.
	orphaned map[schema.Name]schema.Name
}

var errStranger = errors.New("a chosen table has no record")

// publish shows the reader the definitions. It takes effect at once only while
// the reader waits at a statement.
func (s *session) publish() {
	c := &catalog{definitions: make(map[schema.Name]*schema.Table, len(s.tables)), complete: s.joined, orphaned: map[schema.Name]schema.Name{}}
	for name, t := range s.tables {
		c.definitions[name] = t.Definition
		if t.Definition != nil {
			for _, parent := range s.rules.UnchosenParents(t.Definition) {
				c.orphaned[parent] = name
			}
		}
	}
	for name, passed := range s.passed {
		if passed && s.tables[name] == nil {
			c.definitions[name] = nil
		}
	}
	s.catalog.Store(c)
}

func (s *session) lookUp(name schema.Name) (*schema.Table, error) {
	c := s.catalog.Load()
	name = s.rules.Name(name.Database, name.Table)
	if child, found := c.orphaned[name]; found {
		return nil, route.ParentNotChosen(child, name)
	}
	definition, known := c.definitions[name]
	if !known && c.complete && s.rules.Chooses(name) {
		return nil, errStranger
	}
	return definition, nil
}

func (s *session) streamConfig(from position.Position, table func(schema.Name) (*schema.Table, error)) binlog.Config {
	return binlog.Config{URL: s.Config.Source.SecretURL(), From: from, Table: table, BatchBytes: s.Config.BatchBytes}
}

// openStream reads on from the position, dropping whatever was read ahead.
func (s *session) openStream(ctx context.Context) (err error) {
	if s.stream != nil {
		s.stream.Close()
	}
	s.publish()
	s.streamed = s.position.Mode == position.File
	if s.opened, err = s.source.Head(ctx); err != nil {
		return err
	}
	s.stream, err = binlog.Open(ctx, s.streamConfig(s.position, s.lookUp))
	return err
}

// replay applies what is ready. During a copy it keeps on while it is behind,
// for as long as a round of chunks lasts.
func (s *session) replay(ctx context.Context) error {
	wait := idleWait
	switch {
	case len(s.lanes()) > 0 || s.view != nil:
		wait = busyWait
	case !s.idle() || !s.joined:
		wait = tendingWait
	}
	for start := time.Now(); ; {
		b, err := s.stream.Next(wait)
		if err != nil {
			return s.streamFailed(ctx, err)
		}
		if b == nil {
			return nil
		}
		if err := s.apply(ctx, b); err != nil {
			return err
		}
		if b.Statement == nil && b.Size() < s.Config.BatchBytes/2 || wait != busyWait || time.Since(start) > roundLength {
			return nil
		}
	}
}

func (s *session) apply(ctx context.Context, b *change.Batch) error {
	if b.End.Server != s.source.Info.Identity {
		return server.ErrMoved()
	}
	if err := s.write(ctx, &s.main, b); err != nil {
		return err
	}
	e := &edit{}
	if b.Statement != nil {
		if err := s.statement(ctx, e, b); err != nil {
			return err
		}
	}
	wasBehind := s.lag > 0
	if s.open = b.Open; !s.open {
		s.advance(b)
	}
	if !e.empty() {
		if err := s.carryOut(ctx, e); err != nil {
			return err
		}
	}
	if s.open {
		return nil
	}
	switch since := time.Since(s.committed); {
	case !s.applied && (since < pace || !s.moved && !wasBehind && since < s.Config.LeaseTimeout/3):
		if wasBehind && s.lag == 0 {
			s.moved = true // the stored lag is out of date
		}
		return nil
	case !s.joined && s.position.Covers(s.head) && len(s.newcomers) > 0:
		return s.join(ctx) // in this commit, so that `wait` cannot miss the newcomers
	}
	s.progressed = true
	return s.commit(ctx, target.Update{})
}

func (s *session) advance(b *change.Batch) {
	s.moved = s.moved || b.End != s.position
	s.applied = s.applied || b.End.Server != s.position.Server // stored before a chunk of that server's is
	s.position, s.streamed, s.lag = b.End, true, 0
	if !b.Time.IsZero() {
		s.lag = s.source.Age(b.Time)
	}
}

// commit stores an update with the position, and with the rows that led there.
func (s *session) commit(ctx context.Context, u target.Update) error {
	if err := s.verify(ctx); err != nil {
		return err
	}
	u.Position, u.Lag = &s.position, s.lag
	s.applied, s.moved, s.committed = false, false, time.Now()
	return s.leader.Commit(ctx, u)
}

// streamFailed gets past a failure that copying one table mends.
func (s *session) streamFailed(ctx context.Context, err error) error {
	failure, ok := errors.AsType[*binlog.TableError](err)
	if !ok {
		return err
	}
	name := s.rules.Name(failure.Table.Database, failure.Table.Table)
	t := s.tables[name]
	if t.live() && !errors.Is(err, binlog.ErrNewLabel) && !errors.Is(err, errStranger) ||
		fault.Is(err, fault.BinlogRowImage) && (t == nil || t.Definition != nil) || fault.Is(err, fault.ParentNotChosen) {
		return err
	}
	if err := s.leader.Rollback(ctx); err != nil {
		return err
	}
	// The rows of the transaction that was open come again.
	s.open, s.applied, s.main.part = false, false, 0
	clear(s.written)
	maps.DeleteFunc(s.prepared, func(_ string, p *prepared) bool { return p.open })
	e := &edit{}
	if t != nil {
		s.recopy(e, t, fault.From(err).Message)
	} else if err := s.admit(ctx, e, name); err != nil {
		return err
	}
	if err := s.carryOut(ctx, e); err != nil {
		return err
	}
	return s.openStream(ctx)
}

package pipeline

import (
	"context"
	"errors"
	"sync"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A copy reads the source by name, ahead of replay, so DDL may have given those names to withheld data. DDL is in
// the binlog before it releases its metadata lock. So a chunk is safe to write if no statement names its table
// between the position and the end of the binlog after the read. A repair gets the same proof from rehearse.

var errOvertaken = errors.New("DDL that replay has yet to reach may have changed the table")

// lookahead is a second reader of the binlog that notes only which tables DDL names. The workers of a copy share it.
type lookahead struct {
	mu sync.Mutex
	// stream is open during a round at most, and scanned is how far the binlog has been read.
	stream  *binlog.Reader
	scanned position.Position
	// lastDDL holds the end of the last statement that was found for each chosen table.
	lastDDL map[schema.Name]position.Position
}

func (a *lookahead) closeStream() {
	if a.stream != nil {
		a.stream.Close()
		a.stream = nil
	}
}

// confirmRead returns errOvertaken unless what was just read under a table's name is the table that replay knows.
// Replay must rest meanwhile. A pipeline that withholds nothing skips this, since replay restarts such a copy anyway.
func (s *session) confirmRead(ctx context.Context, t *table) error {
	if s.ledger.Empty() {
		return nil
	}
	a := &s.lookahead
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.source.Unlogged {
		return s.confirmColumns(ctx, t)
	}
	head, err := s.source.Head(ctx)
	if err != nil {
		return err
	}
	if err := s.scanAhead(ctx, head); err != nil {
		if a.closeStream(); fault.From(err).Code.Transient() || ctx.Err() != nil {
			return err
		}
		// Replay will meet the same event, at a position where a person can act on it.
		s.Log.Warn("the binlog cannot be read ahead of replay", t.field(), zap.Error(err))
		return errOvertaken
	}
	if end, found := a.lastDDL[t.Source]; found && !s.position.Passed(end) {
		return errOvertaken
	}
	return nil
}

// confirmColumns is confirmRead for a load, which has no binlog and can only look at the definition again.
func (s *session) confirmColumns(ctx context.Context, t *table) error {
	if !t.lens().Hides() || t.Definition.Query != "" {
		return nil
	}
	now, err := s.source.Definition(ctx, t.Source)
	if err == nil && len(withheld.Displacing(t.Definition, now, t.Plan.Viewpoint.Withholds)) > 0 {
		return errOvertaken
	}
	return err
}

func (s *session) scanAhead(ctx context.Context, head position.Position) (err error) {
	a := &s.lookahead
	if a.stream == nil && (a.lastDDL == nil || s.position.Passed(a.scanned)) {
		a.scanned, a.lastDDL = s.position, map[schema.Name]position.Position{}
	}
	if a.stream == nil && !a.scanned.Passed(head) {
		config := s.rangeConfig(a.scanned, head, noTables)
		config.Until, config.PassWrites = nil, true // later chunks go on with the same connection
		if a.stream, err = binlog.Connect(ctx, config); err != nil {
			return err
		}
	}
	for !a.scanned.Passed(head) {
		b, err := a.stream.NextWithin(idleWait)
		switch {
		case err != nil:
			return err
		case b == nil:
			continue
		case b.End.Server != s.source.Info.Identity:
			return server.ErrMoved()
		case b.Statement != nil:
			d, err := s.parse(ctx, b.Statement)
			if err != nil {
				return err
			}
			end := b.End
			if b.Open { // as for CREATE TABLE … SELECT, whose end is yet to come
				end = head
			}
			for _, ref := range d.Changed() {
				if name := d.Table(ref); s.rules.Chooses(name) {
					a.lastDDL[name] = end
				}
			}
		}
		if !b.Open {
			a.scanned = b.End
		}
	}
	return nil
}

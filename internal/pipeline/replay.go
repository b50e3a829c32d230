package pipeline

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/replicatord/replicatord/internal/metrics"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// saving is how often a position is saved that no row has moved.
	saving = 500 * time.Millisecond
	// How long to wait for a batch when other work is due, may become due, or is not.
	busyWait, tendingWait, idleWait = 2 * time.Millisecond, 20 * time.Millisecond, time.Second
)

// replayState is how far replay is.
type replayState struct {
	// position follows the last whole transaction, which may be ahead of the
	// stored one only by transactions that wrote nothing.
	position position.Position
	stored   position.Position
	// time is when the source committed the last transaction before position.
	time time.Time
	lag  time.Duration
	// uncommitted counts the transactions between stored and position, and
	// inFlight the whole ones that open batches have brought since.
	uncommitted, inFlight int
	// stuck is set while the next transaction is one that has blocked the pipeline.
	stuck bool
	// located is set while position is known to lie at its offset of this server's file.
	located bool
	// ended is set once the reader has stopped at Pipeline.Until.
	ended bool
	// untilGTIDs is the GTID set at which the reader stops.
	untilGTIDs string
	// held is the time of the transaction that the delay holds back, and hurry suspends the delay.
	held  atomic.Pointer[time.Time]
	hurry atomic.Bool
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
	// counts holds its changes.
	counts map[*schema.Table]*metrics.Changes
}

// openStream reads on from the position, dropping whatever was read ahead.
func (s *session) openStream(ctx context.Context) (err error) {
	if s.stream != nil {
		s.stream.Close()
	}
	if s.streamed = s.source.Unlogged; s.streamed {
		return nil
	}
	s.publish()
	s.pace()
	s.streamed = s.position.Mode == position.File
	if s.opened, err = s.source.Head(ctx); err != nil {
		return err
	}
	if s.untilGTIDs, _, err = s.remainingGTIDs(ctx); err != nil {
		return err
	}
	config := s.streamConfig(s.position, s.lookUp)
	config.Limit, config.Seek = s.narrow, s.located
	config.ComputesGenerated, config.Guard = s.computesGenerated, s.cascadeGuard
	s.located, s.ended = false, false
	s.held.Store(nil)
	s.limit(&config)
	s.stream, err = binlog.Connect(ctx, config)
	return err
}

// replay applies what is ready. During a copy it keeps on while it is behind,
// for as long as a round of chunks lasts.
func (s *session) replay(ctx context.Context) error {
	wait := requestPoll
	switch {
	case s.ended:
		return s.linger(ctx)
	case (len(s.lanes()) > 0 || s.view != nil || s.verification != nil) && s.throttle.Open():
		wait = busyWait
	case !s.idle() || !s.joined || len(s.waiting) > 0 || s.verifying != 0 || s.audit.pending() || len(s.doubts.tables) > 0:
		wait = tendingWait
	}
	if s.source.Unlogged {
		return server.Explain(sleep(ctx, min(wait, tendingWait)))
	}
	for start := time.Now(); ; {
		b, err := s.stream.NextWithin(wait)
		switch held := s.held.Load(); {
		case errors.Is(err, binlog.ErrUntil):
			s.ended = true
			return nil
		case err != nil:
			return s.streamFailed(ctx, err)
		case b == nil && held != nil && !s.open:
			s.lag = s.source.Age(*held)
			return s.checkpoint(ctx)
		case b == nil:
			return nil
		}
		if err := s.apply(ctx, b); err != nil {
			return err
		}
		// A small batch does not show that nothing else is ready, since each XA transaction ends one.
		behind := b.Statement != nil || b.XA != "" || b.Size() >= s.Config.BatchBytes/2 || s.Config.Delay == 0 && s.lag > 2*roundLength
		if !behind || wait != busyWait || time.Since(start) > roundLength {
			return nil
		}
	}
}

func (s *session) apply(ctx context.Context, b *change.Batch) error {
	if b.End.Server != s.source.Info.Identity {
		return server.ErrMoved()
	}
	e := &edit{}
	hints := s.stream.Hints()
	s.doubtBatch(b, hints)
	err := s.followMarkers(hints.Markers)
	if err == nil {
		err = s.guardGuessedValues(hints.Guessed)
	}
	if err == nil {
		err = s.guardWithheldPlaces(ctx, b)
	}
	if err == nil {
		err = s.write(ctx, &s.main, b)
	}
	if err == nil && b.Statement != nil {
		err = s.statement(ctx, e, b)
	}
	s.inFlight += b.Transactions
	switch s.open = b.Open; {
	case err != nil && s.open:
		return s.blame(err, 1)
	case err != nil:
		return s.blame(err, 0)
	case !s.open:
		s.advance(b)
	}
	if !e.empty() {
		err = s.carryOut(ctx, e)
	}
	if err != nil || s.open {
		return err
	}
	return s.checkpoint(ctx)
}

func (s *session) advance(b *change.Batch) {
	s.moved = s.moved || b.End != s.position || s.lag > 0
	// A new server's position is stored before a chunk of that server's is.
	s.applied = s.applied || b.End.Server != s.position.Server || s.narrow.Transactions > 0 && s.inFlight > 0
	s.position, s.streamed, s.lag = b.End, true, 0
	if s.inFlight > 0 {
		s.time, s.lag, s.stuck = b.Time, s.source.Age(b.Time), false
	}
	s.narrow.Transactions = max(0, s.narrow.Transactions-s.inFlight)
	s.uncommitted, s.inFlight = s.uncommitted+s.inFlight, 0
}

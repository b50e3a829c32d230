package relayed

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
)

// guide decides what becomes of a main reader. Each error that it returns ends that reader.
type guide interface {
	// review is called now and then, between two transactions.
	review(ctx context.Context, at position.Position) error
	// admit sees each batch before replay does.
	admit(ctx context.Context, b *change.Batch) error
	// recover is given an error that another place may not have.
	recover(err error) error
}

// mainReader is a reader under a guide.
type mainReader struct {
	stream.Reader
	ctx   context.Context
	guide guide
	// at follows the last whole transaction that was delivered, and inside is set if a part of the next has been.
	at         position.Position
	inside     bool
	reviewedAt time.Time
}

func guided(ctx context.Context, r stream.Reader, from position.Position, g guide) stream.Reader {
	return &mainReader{Reader: r, ctx: ctx, guide: g, at: from, reviewedAt: time.Now()}
}

func (r *mainReader) NextWithin(wait time.Duration) (*change.Batch, error) {
	if !r.inside && time.Since(r.reviewedAt) >= lookInterval {
		if err := r.guide.review(r.ctx, r.at); err != nil {
			return nil, err
		}
		r.reviewedAt = time.Now()
	}
	b, err := r.Reader.NextWithin(wait)
	if isSuppliersFault(err) && r.ctx.Err() == nil {
		return nil, r.guide.recover(err)
	}
	if b == nil {
		return nil, err
	}
	if err := r.guide.admit(r.ctx, b); err != nil {
		return nil, err
	}
	if r.inside = b.Open; !b.Open {
		r.at = b.End
	}
	return b, nil
}

// isSuppliersFault tells the errors of the place that is read from those of the transactions, which every place has alike.
func isSuppliersFault(err error) bool {
	if _, ofTable := errors.AsType[*binlog.TableError](err); ofTable || fault.Is(err, fault.SourceNeeded) {
		return false
	}
	return fault.IsTransient(err) || fault.Is(err, fault.BinlogUnavailable) || fault.Is(err, fault.BinlogUnreadable) || fault.Is(err, fault.SourceChanged)
}

// OpenBinlog opens a second reader. It reads a relay only for what the source has purged.
func (s *withSource) OpenBinlog(ctx context.Context, c binlog.Config) (stream.Reader, error) {
	r, g, err := s.openOnSourceOrRelay(ctx, c)
	if err != nil {
		return nil, err
	}
	return &secondReader{Reader: r, ctx: ctx, both: s, config: c, on: g}, nil
}

// openOnSourceOrRelay returns no generation with a reader of the source.
func (s *withSource) openOnSourceOrRelay(ctx context.Context, c binlog.Config) (stream.Reader, *generation, error) {
	r, err := s.Source.OpenBinlog(ctx, c)
	if fault.Is(err, fault.BinlogUnavailable) {
		return s.openOnRelay(ctx, c, err)
	}
	return r, nil, err
}

func (s *withSource) openOnRelay(ctx context.Context, c binlog.Config, purged error) (stream.Reader, *generation, error) {
	g := s.ownWithMoreAfter(ctx, c.From)
	if g == nil {
		if unanswered := s.unanswered(); fault.IsTransient(unanswered) {
			purged = errOnlyOnRelay(c.From, unanswered)
		}
		return nil, nil, cmp.Or(s.sourceErr, purged)
	}
	c.Upstream = s.Profile().Endpoint
	r, err := g.OpenBinlog(ctx, c)
	return r, g, g.relay.blame(err)
}

// secondReader goes on wherever the rest of its range is. A relay's files may end before the range does, and the source may purge it.
type secondReader struct {
	stream.Reader
	ctx    context.Context
	both   *withSource
	config binlog.Config
	// on is nil while the source is read.
	on *generation
	// inside is set within a transaction, and stalled if the relay has nothing more and is stale.
	inside, stalled bool
}

func (r *secondReader) NextWithin(wait time.Duration) (*change.Batch, error) {
	if r.stalled {
		return nil, r.move(r.both.openOnSourceOrRelay)
	}
	b, err := r.Reader.NextWithin(wait)
	switch {
	case r.on == nil && fault.Is(err, fault.BinlogUnavailable):
		return nil, r.leaveSource(err)
	case r.on != nil && fault.IsTransient(err) && !r.inside && !r.on.hasMoreAfter(r.config.From):
		return nil, r.move(r.both.openOnSourceOrRelay)
	case b == nil:
		return nil, err
	}
	if r.inside = b.Open; !b.Open {
		r.config.From = b.End
		r.stalled = r.on != nil && b.Transactions == 0 && r.Hints().Staleness >= source.RelayKeepsUp && !r.on.hasMoreAfter(b.End)
	}
	return b, nil
}

// move goes on with the reader that open returns. It must be called between two transactions.
func (r *secondReader) move(open func(context.Context, binlog.Config) (stream.Reader, *generation, error)) error {
	r.config.Seek = false
	next, g, err := open(r.ctx, r.config)
	if err == nil {
		r.Close()
		r.Reader, r.on, r.stalled = next, g, false
	}
	return err
}

// leaveSource moves to a relay if the source's error comes from a purge.
func (r *secondReader) leaveSource(unavailable error) error {
	if keeps, err := r.both.Keeps(r.ctx, r.config.From); keeps || err != nil {
		return cmp.Or(err, unavailable)
	}
	if r.inside { // The caller has a part of the transaction. The next session finds the whole.
		return fault.New(fault.ConnectionFailed, "the source has purged a part of its binlog while that was being read", "replicatord connects again by itself")
	}
	return r.move(func(ctx context.Context, c binlog.Config) (stream.Reader, *generation, error) {
		return r.both.openOnRelay(ctx, c, unavailable)
	})
}

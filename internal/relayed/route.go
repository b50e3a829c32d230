package relayed

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
)

// A relay that keeps up is a sync of its disk behind the source. It gets this many pauses to reach a position from the source.
const catchUpTries, catchUpPause = 10, 10 * time.Millisecond

// route moves the main reader between the source and the relays.
type route struct {
	both *withSource
	// on is nil while the source is read, and reading is zero before the first reader.
	on      *generation
	reading target.Reading
	// failures holds what has gone wrong since the last transaction, oldest first. Those places are passed over.
	failures []failure
}

// failure is the error of one place.
type failure struct {
	// generation is zero for the source.
	generation server.Endpoint
	err        error
	at         time.Time
}

func endpointOf(g *generation) server.Endpoint {
	if g == nil {
		return server.Endpoint{}
	}
	return g.endpoint
}

// Reading tells where the main reader reads.
func (r *route) Reading() target.Reading { return r.reading }

// FollowBinlog opens the main reader at the best place that lets it.
func (r *route) FollowBinlog(ctx context.Context, c binlog.Config) (stream.Reader, error) {
	r.both.restarts.vouch(c.From)
	for {
		g, err := r.choose(ctx, c.From)
		if err != nil {
			return nil, err
		}
		reader, err := r.open(ctx, g, c)
		if err == nil {
			r.arrive(g)
			return guided(ctx, reader, c.From, r), nil
		}
		if ctx.Err() != nil || !r.noteFailure(g, err) {
			return nil, err
		}
	}
}

func (r *route) open(ctx context.Context, g *generation, c binlog.Config) (_ stream.Reader, err error) {
	src := r.both.Source
	if g != nil {
		if g != r.on {
			c.Seek, _ = g.locate(ctx, c.From)
		}
		c.Upstream = src.Profile().Endpoint
		return g.OpenBinlog(ctx, c)
	}
	if r.on != nil {
		if c.Seek, err = src.CheckHistory(ctx, c.From); err != nil {
			return nil, err
		}
	}
	return src.OpenBinlog(ctx, c)
}

func (r *route) arrive(g *generation) {
	reading := target.Reading{From: target.FromSource, Address: r.both.Profile().Endpoint.String()}
	if g != nil {
		reading = target.Reading{From: target.FromRelay, Address: g.endpoint.String()}
	}
	if reading != r.reading {
		r.both.log.Info("reading the binlog", zap.String("from", string(reading.From)), zap.String("address", reading.Address))
		if r.on != nil {
			r.on.relay.beginRest()
		}
	}
	r.on, r.reading = g, reading
}

// choose returns where to read on from a position, with nil for the source. The best place is a relay that keeps up, then the
// source, and then any relay that has more.
func (r *route) choose(ctx context.Context, p position.Position) (*generation, error) {
	s := r.both
	for _, relay := range r.preferred() {
		if g := r.findOn(ctx, relay, p); g != nil {
			return g, nil
		}
	}
	keeps, err := s.Keeps(ctx, p)
	if err != nil || keeps && !r.hasFailed(nil) {
		return nil, err
	}
	leadsOn := func(g *generation) bool { return !r.hasFailed(g) && g.hasMoreAfter(p) && g.serves(ctx, p) }
	if g := s.find(ctx, r.currentFirst(s.all), leadsOn); g != nil {
		return g, nil
	}
	s.awaitNewLooks(ctx)
	if g := s.find(ctx, s.all, leadsOn); g != nil {
		return g, nil
	}
	if g := s.anyWithMoreAfter(ctx, p, s.Source); g != nil && !keeps && !r.hasFailed(g) {
		return nil, fault.New(fault.ConnectionFailed, fmt.Sprintf("the source has purged its binlog after %s, which the relay %s has from another server", p, g.endpoint),
			"replicatord connects again by itself")
	}
	// A relay's files from another server count only if the source confirms them, so the search is void if the source has failed meanwhile.
	if _, err := s.Keeps(ctx, p); err != nil {
		return nil, err
	}
	return nil, r.explainNoPlace(p)
}

// explainNoPlace returns nil where the source can best say what it has purged.
func (r *route) explainNoPlace(p position.Position) error {
	if r.both.sourceErr != nil {
		return r.both.sourceErr
	}
	if unanswered := r.both.unanswered(); unanswered != nil {
		return errOnlyOnRelay(p, unanswered)
	}
	if at := slices.IndexFunc(r.failures, func(f failure) bool { return fault.IsTransient(f.err) }); at >= 0 {
		return r.failures[at].err
	}
	if len(r.failures) > 0 {
		return r.failures[len(r.failures)-1].err
	}
	return nil
}

// errOnlyOnRelay keeps a relay that does not answer from costing a refresh.
func errOnlyOnRelay(p position.Position, unanswered error) error {
	f := fault.From(unanswered)
	return fault.New(f.Code, fmt.Sprintf("the source has purged its binlog after %s, and a relay that may have it cannot be read: %s", p, f.Message),
		f.Remedy+"; if that relay's files are lost, run `replicatord refresh --all --in-place`")
}

// preferred lists the relays that keep up, and that the reader may stay on or move to.
func (r *route) preferred() []*relay {
	begun := r.reading != target.Reading{}
	return r.currentFirst(r.both.where(func(one *relay) bool { return one.isSteady() || one.keepsUp() && (!begun || r.isOn(one)) }))
}

func (r *route) isOn(one *relay) bool { return r.on != nil && r.on.relay == one }

func (r *route) currentFirst(relays []*relay) []*relay {
	if at := slices.IndexFunc(relays, r.isOn); at > 0 {
		return slices.Concat(relays[at:at+1], relays[:at], relays[at+1:])
	}
	return relays
}

// findOn returns the generation of a relay that keeps up which serves a position. If there is none, the relay rests.
func (r *route) findOn(ctx context.Context, one *relay, p position.Position) *generation {
	s := r.both
	g := s.find(ctx, []*relay{one}, func(g *generation) bool {
		for try := 0; try < catchUpTries && g.grows && p.Server == g.head.Server && !g.head.Passed(p); try++ {
			if clock.Sleep(ctx, catchUpPause) != nil || !g.answered(g.refresh(ctx)) {
				return false
			}
		}
		return !r.hasFailed(g) && (g.grows || g.hasMoreAfter(p)) && g.serves(ctx, p)
	})
	if g != nil {
		return g
	}
	one.beginRest()
	if err := s.whyUnfit(ctx, one, &p); err != nil {
		s.log.Warn("a relay is not read", logfield.Fault(fault.From(err))...)
	}
	return nil
}

func (r *route) hasFailed(g *generation) bool {
	return slices.ContainsFunc(r.failures, func(f failure) bool { return f.generation == endpointOf(g) })
}

// noteFailure reports whether another place may do better. All but a purge on the source ends the session, which needs the source.
func (r *route) noteFailure(g *generation, err error) bool {
	if g == nil && (!fault.Is(err, fault.BinlogUnavailable) || r.hasFailed(nil)) {
		return false
	}
	if g != nil {
		err = g.blame(err)
		r.both.log.Warn("a relay has stopped serving", logfield.Fault(fault.From(err))...)
	}
	r.failures = append(r.failures, failure{generation: endpointOf(g), err: err, at: time.Now()})
	return true
}

func (r *route) review(ctx context.Context, at position.Position) error {
	if r.on != nil && r.on.relay.keepsUp() || r.on == nil && len(r.preferred()) == 0 {
		return nil
	}
	if g, err := r.choose(ctx, at); err != nil || endpointOf(g) == endpointOf(r.on) {
		return err
	}
	return stream.ErrReopen
}

func (r *route) admit(ctx context.Context, b *change.Batch) error {
	// A place that has failed gets another chance once replay is past that point, or has reached the end of the binlog.
	if !b.Open && (b.Transactions > 0 || len(r.failures) > 0 && time.Since(r.failures[len(r.failures)-1].at) > steadyTime) {
		r.failures = nil
	}
	if r.on == nil {
		r.both.restarts.vouch(b.End)
		return nil
	}
	return r.both.restarts.pass(ctx, b.End)
}

func (r *route) recover(err error) error {
	if r.noteFailure(r.on, err) {
		return stream.ErrReopen
	}
	return err
}

package relayed

import (
	"context"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/pkg/position"
)

// relays are those of one session, in the order of the configuration.
type relays struct {
	all    []*relay
	stored atomic.Pointer[position.Position]
	log    *zap.Logger

	stop    context.CancelFunc
	watches sync.WaitGroup
}

// watch begins to look at the relays, until ctx ends or they are closed.
func (s *Servers) watch(ctx context.Context) *relays {
	rs := &relays{log: s.Log}
	ctx, rs.stop = context.WithCancel(ctx)
	for _, endpoint := range s.Config.Relays {
		w := &watch{relay: newRelay(endpoint, s.Dialer), reader: readerName(s.Config), stored: &rs.stored, log: s.Log}
		rs.all = append(rs.all, w.relay)
		rs.watches.Go(func() { w.run(ctx) })
	}
	return rs
}

func (rs *relays) close() {
	rs.stop()
	rs.watches.Wait()
	for _, r := range rs.all {
		for _, g := range r.opened {
			g.Close()
		}
	}
}

// TellRelays has the watches report a stored position.
func (rs *relays) TellRelays(stored position.Position) {
	if last := rs.stored.Load(); stored.File != "" && (last == nil || *last != stored) {
		rs.stored.Store(&stored)
	}
}

// awaitAll waits until each relay has answered or failed.
func (rs *relays) awaitAll(ctx context.Context) {
	for _, r := range rs.all {
		select {
		case <-r.looked:
		case <-ctx.Done():
		}
	}
}

func (rs *relays) awaitFor(ctx context.Context, grace time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	rs.awaitAll(ctx)
}

// awaitNewLooks waits until all that is known of the relays is from after this call. A relay may have begun a generation since the
// last look. One that has not answered is not waited for.
func (rs *relays) awaitNewLooks(ctx context.Context) {
	const poll = lookInterval / 20
	since := time.Now()
	for _, r := range rs.all {
		for seen := r.latest.Load(); seen.err == nil && seen.askedAt.Before(since) && clock.Sleep(ctx, poll) == nil; {
			seen = r.latest.Load()
		}
	}
}

// generations yields those of some relays that answer, each relay's newest first. Unless server is "", they are that server's.
func generations(ctx context.Context, among []*relay, server string) iter.Seq[*generation] {
	return generationsOf(ctx, among, func(theirs string) bool { return server == "" || theirs == server })
}

// generationsOf is generations for any choice of servers. It does not open the others, which would forget their errors.
func generationsOf(ctx context.Context, among []*relay, wanted func(server string) bool) iter.Seq[*generation] {
	return func(yield func(*generation) bool) {
		for _, r := range among {
			listed := r.latest.Load().generations
			for i, one := range slices.Backward(listed) {
				if !wanted(one.Server) {
					continue
				}
				g, err := r.open(ctx, one, i == len(listed)-1)
				if err != nil {
					break
				}
				if !yield(g) {
					return
				}
			}
		}
	}
}

// first returns the first generation that fits, or nil.
func first(candidates iter.Seq[*generation], fits func(*generation) bool) *generation {
	for g := range candidates {
		if fits(g) {
			return g
		}
	}
	return nil
}

// anyWithMoreAfter returns a generation of any server from which replay gets on from a position, or nil. It prefers the position's
// own server, since a move to another restarts the copies. The source is nil if it does not answer.
func (rs *relays) anyWithMoreAfter(ctx context.Context, p position.Position, src session.Source) *generation {
	leadsOn := func(g *generation) bool {
		return g.hasMoreAfter(p) && g.servesUnaided(ctx, p) && g.mayFollow(ctx, p, src)
	}
	if g := first(generations(ctx, rs.all, p.Server), leadsOn); g != nil {
		return g
	}
	return first(generationsOf(ctx, rs.all, func(server string) bool { return server != p.Server }), leadsOn)
}

// follow goes from a generation's end through the others, until the source keeps what comes next. It returns the position
// that it has got to, and whether the source goes on from there.
func (rs *relays) follow(ctx context.Context, g *generation, src session.Source) (end position.Position, joins bool, err error) {
	for passed := map[server.Endpoint]bool{}; g != nil; {
		end, passed[g.endpoint] = g.head, true
		if joins, err = src.Keeps(ctx, end); joins || err != nil {
			break
		}
		g = first(generations(ctx, rs.all, ""), func(next *generation) bool {
			return !passed[next.endpoint] && next.hasMoreAfter(end) && next.serves(ctx, end)
		})
	}
	return end, joins, err
}

// standIn returns the generation to read while the source does not answer, or nil. It may have nothing more as yet.
func (rs *relays) standIn(ctx context.Context, p position.Position) *generation {
	waitsAt := func(g *generation) bool { return g.grows && g.servesUnaided(ctx, p) && g.mayFollow(ctx, p, nil) }
	if g := first(generations(ctx, rs.where((*relay).keepsUp), p.Server), waitsAt); g != nil {
		return g
	}
	if g := rs.anyWithMoreAfter(ctx, p, nil); g != nil {
		return g
	}
	return first(generations(ctx, rs.all, p.Server), waitsAt)
}

func (rs *relays) where(holds func(*relay) bool) []*relay {
	return slices.DeleteFunc(slices.Clone(rs.all), func(r *relay) bool { return !holds(r) })
}

// unanswered returns the error of a relay that has failed the last look or the last question, or nil if all have answered.
func (rs *relays) unanswered() error {
	for _, r := range rs.all {
		if err := r.unanswered(); err != nil {
			return err
		}
	}
	return nil
}

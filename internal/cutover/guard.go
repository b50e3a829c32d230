package cutover

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
)

const (
	fencePoll      = 100 * time.Millisecond
	searchInterval = time.Second
	// Storing how far the search has got writes to the binlog that is searched, so it is not done every time.
	storeInterval = 10 * time.Second
)

// Guard keeps the old primary fenced after a switch, and finds the writes that get past. Every daemon runs one beside its pipeline,
// so it works while that is blocked, paused or over.
type Guard struct {
	Servers Servers
	// Last is the switch whose fence it watches. With a way back the fenced server is the target, and otherwise the source.
	Last cutoverstate.Switch
	// Silence is how long a frozen instance keeps the search from the others.
	Silence time.Duration
	Log     *zap.Logger
	// Looked, unless it is nil, is told of each look at the fence: nil, or why it has failed.
	Looked func(*fault.Error)
}

// Run returns when ctx ends.
func (g *Guard) Run(ctx context.Context) {
	var reconciling sync.WaitGroup
	defer reconciling.Wait()
	reconciling.Go(func() { g.keepReconciling(ctx) })
	for logged := fault.Code(""); ; {
		err := g.watch(ctx)
		if ctx.Err() != nil {
			return
		}
		f := fault.From(err)
		if g.tell(f); f.Code != logged {
			g.Log.Warn("the old primary's fence cannot be watched", logfield.Fault(f)...)
			logged = f.Code
		}
		if clock.Sleep(ctx, fencePoll) != nil {
			return
		}
	}
}

func (g *Guard) tell(failure *fault.Error) {
	if g.Looked != nil {
		g.Looked(failure)
	}
}

// post is a Guard's connections.
type post struct {
	*Guard
	// fenced is the old primary. Keeper has the record of the watch, and is nil until it is needed.
	fenced, keeper Session
	// searched is how far this instance has searched. It is nil until it has read how far the record says.
	searched             *position.Position
	searchedAt, storedAt time.Time
}

// watch returns the first error.
func (g *Guard) watch(ctx context.Context) (err error) {
	p := &post{Guard: g}
	if p.fenced, err = g.dialFenced(ctx); err != nil {
		return err
	}
	if g.Last.WayBack {
		p.keeper = p.fenced
	}
	defer p.close()
	err = p.fenced.LimitIdleTime(ctx, g.Silence)
	for err == nil {
		err = p.keepFenced(ctx)
		if err == nil && time.Since(p.searchedAt) >= searchInterval {
			err, p.searchedAt = p.search(ctx), time.Now()
		}
		if err == nil {
			g.tell(nil)
			err = clock.Sleep(ctx, fencePoll)
		}
	}
	return err
}

func (g *Guard) dialFenced(ctx context.Context) (Session, error) {
	if g.Last.WayBack {
		return g.Servers.DialTarget(ctx)
	}
	return dialSource(ctx, g.Servers, g.Last.Old)
}

func (p *post) close() {
	if p.fenced.Close(); p.keeper != nil && p.keeper != p.fenced {
		p.keeper.Close()
	}
}

// guards reports whether a server's record is still that of this Guard's switch, and no other is opening it.
func (g *Guard) guards(r cutoverstate.Record) bool {
	// A `cutover --finish` may have given up on this server while it was down in the middle of the switch.
	unreleased := r.In(g.Last.ID, cutoverstate.Fencing)
	return unreleased || r.LastID() == g.Last.ID && !r.Underway() && r.Phase != cutoverstate.Fencing
}

func (p *post) keepFenced(ctx context.Context) error {
	readOnly, err := p.fenced.ReadOnly(ctx)
	if readOnly || err != nil || p.Last.Fence != cutoverstate.ReadOnly {
		return err
	}
	if free, err := p.fenced.TryLock(ctx, target.SwitchLock); !free || err != nil {
		return err
	}
	record, err := p.fenced.Cutover(ctx)
	restored := false
	if err == nil && p.guards(record) {
		restored, err = restoreFence(ctx, p.fenced, p.Last.Old, p.Log)
	}
	if err == nil {
		err = p.fenced.ReleaseLock(ctx, target.SwitchLock)
	}
	if err != nil || !restored {
		return err
	}
	return p.amend(ctx, noteRestored(p.fenced.Now()))
}

// restoreFence reports whether the fence was down. The session must hold the server's lock.
func restoreFence(ctx context.Context, s Session, fenced cutoverstate.Server, log *zap.Logger) (bool, error) {
	if readOnly, err := s.ReadOnly(ctx); readOnly || err != nil {
		return false, err
	}
	if err := s.FenceKillingWriters(ctx, fenced.Persists); err != nil {
		return false, err
	}
	log.Error("the old primary had lost its fence, and is read-only again", zap.String("server", fenced.Address))
	return true, killOpenWriters(ctx, s)
}

func noteRestored(at time.Time) func(*cutoverstate.Record) error {
	return func(r *cutoverstate.Record) error {
		r.Watch.NoteRestored(at)
		return nil
	}
}

func (p *post) dialKeeper(ctx context.Context) (err error) {
	if p.keeper == nil {
		p.keeper, err = p.Servers.DialTarget(ctx)
	}
	return err
}

func (p *post) amend(ctx context.Context, amend func(*cutoverstate.Record) error) error {
	if err := p.dialKeeper(ctx); err != nil {
		return err
	}
	return p.keeper.AmendCutover(ctx, func(r *cutoverstate.Record) error {
		if r.LastID() != p.Last.ID {
			return cutoverstate.ErrOvertaken()
		}
		return amend(r)
	})
}

// search goes on through the fenced server's binlog, if no other instance does.
func (p *post) search(ctx context.Context) error {
	if mine, err := p.fenced.TryLock(ctx, target.SearchLock); !mine || err != nil {
		return err
	}
	if err := p.dialKeeper(ctx); err != nil {
		return err
	}
	fenced, err := p.fenced.Cutover(ctx)
	if err != nil || !p.guards(fenced) {
		return err
	}
	if p.searched == nil {
		record, err := p.keeper.Cutover(ctx)
		if err != nil {
			return err
		}
		p.searched = &record.Watch.Position
	}
	breach, end, err := p.fenced.Search(ctx, *p.searched)
	if err != nil {
		return err
	}
	if breach.IsZero() && (end == *p.searched || time.Since(p.storedAt) < storeInterval) {
		p.searched = &end
		return nil
	}
	err = p.amend(ctx, func(r *cutoverstate.Record) error {
		if r.HasCommitted() { // The writes that it has found are the application's, on the primary.
			return cutoverstate.ErrOvertaken()
		}
		r.Watch.Position, r.Watch.Breach = end, r.Watch.Breach.With(breach)
		return nil
	})
	if err == nil && !breach.IsZero() {
		p.Log.Error("the old primary's fence has not held", logfield.Fault(fault.From(breach.Err()))...)
	}
	p.searched, p.storedAt = &end, time.Now()
	return err
}

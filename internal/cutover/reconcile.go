package cutover

import (
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/target"
)

const reconcilePoll = time.Second

// keepReconciling completes what was recorded on one server, by a process that ended before it reached the other. An instance
// of the way back reads only the old primary's record, and would notice neither. A server that does not answer is the pipeline's to report.
func (g *Guard) keepReconciling(ctx context.Context) {
	for g.reconcile(ctx) != nil {
		if clock.Sleep(ctx, reconcilePoll) != nil {
			return
		}
	}
}

// reconcile returns nil once the old primary knows that the way back has ended.
func (g *Guard) reconcile(ctx context.Context) error {
	if !g.Last.WayBack {
		return g.passOnEnd(ctx)
	}
	primary, err := dialSource(ctx, g.Servers, g.Last.New)
	if err != nil {
		return err
	}
	defer primary.Close()
	for err == nil {
		var record cutoverstate.Record
		switch record, err = primary.Cutover(ctx); {
		case err != nil:
		case record.LastID() == g.Last.ID && record.Ended():
			return g.passOnEnd(ctx)
		case record.In(g.Last.ID, cutoverstate.Releasing):
			err = g.completeRelease(ctx, primary)
		}
		if err == nil {
			err = clock.Sleep(ctx, reconcilePoll)
		}
	}
	return err
}

// passOnEnd tells the old primary of a `cutover --finish`.
func (g *Guard) passOnEnd(ctx context.Context) error {
	fenced, err := g.dialFenced(ctx)
	if err != nil {
		return err
	}
	defer fenced.Close()
	if record, err := fenced.Cutover(ctx); err != nil || record.LastID() != g.Last.ID || record.Ended() {
		return err
	}
	return fenced.AmendEnding(ctx, (*cutoverstate.Record).EndWayBack)
}

// completeRelease takes the last step of the switch, unless a Settler is about to. A Guard with a way back
// runs only once the old primary is the replica.
func (g *Guard) completeRelease(ctx context.Context, primary Session) error {
	if held, err := primary.TryLock(ctx, target.SwitchLock); !held || err != nil {
		return err
	}
	if err := primary.AmendCutover(ctx, func(r *cutoverstate.Record) error { return r.BecomePrimary(g.Last) }); err != nil {
		return err
	}
	return primary.ReleaseLock(ctx, target.SwitchLock)
}

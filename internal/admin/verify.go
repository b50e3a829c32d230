package admin

import (
	"cmp"
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Verify has the leader compare the matching tables, or with no pattern all, and
// returns its results. If no instance leads, this one does.
func (p *Pipeline) Verify(ctx context.Context, patterns []filter.Pattern, repair, mirrors bool) (results []target.Result, err error) {
	state, err := p.State(ctx)
	if err != nil {
		return nil, err
	}
	if state.Delay() > 0 {
		return nil, fault.New(fault.Unsupported, "a delayed target never shows the source's present rows", "run without delay while it is verified")
	}
	instance, request := p.instance(pipeline.Verifying), &target.Verification{Repair: repair, Mirrors: mirrors}
	state, src, err := p.connectToWork(ctx, instance)
	if fault.Is(err, fault.ConnectionFailed) {
		f := *fault.From(err)
		f.Remedy = "check the address, the network and that the server is up, and run the command again"
		return nil, &f
	}
	if err != nil {
		return nil, err
	}
	src.Close()
	if request.Tables, err = matchTables(state, src, patterns); err != nil {
		return nil, err
	}
	// The request lapses when this connection closes.
	asker, err := target.Open(ctx, p.servers().State())
	if err != nil {
		return nil, err
	}
	defer asker.Close()
	withObjects := len(patterns) == 0 && objectstate.Selection(state.Settings) != ""
	if withObjects { // This has the leader read both servers' objects again.
		if err := asker.Submit(ctx, target.Request{Audit: true}); err != nil {
			return nil, err
		}
	}
	if err := asker.RequestVerification(ctx, request); err != nil {
		return nil, err
	}
	instance.Goal.Point, instance.Awaited, instance.Verification = &source.Point{}, []schema.Name{}, request.ID
	failure := instance.Run(ctx)
	interruptible, ctx := ctx, context.WithoutCancel(ctx)
	err = p.withState(ctx, func(store *target.Store, _ *target.State) error {
		if results, err = store.Results(ctx, request.ID); results == nil && err == nil {
			return fault.New(fault.NotCompared, "the verification was ended early", "run it again")
		}
		return err
	})
	if err != nil {
		return nil, cmp.Or(failure, err)
	}
	if !withObjects {
		return results, nil
	}
	ofObjects, err := p.verifyObjects(interruptible, asker, instance.Goal.Position())
	return append(results, ofObjects), err
}

package cutover

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/replicatord/replicatord/pkg/schema"
)

// carryCounters is needed although replay keeps the counters up, since the binlog lacks the values that were rolled back.
func (a *attempt) carryCounters(ctx context.Context) error {
	onOld, onNew, err := a.readCounters(ctx)
	if err == nil {
		err = a.Pipeline.RaiseCounters(ctx, onOld, onNew)
	}
	if err != nil {
		return err
	}
	return a.Pipeline.AdvanceSequences(ctx, a.planned.Plan.Sequences)
}

func (a *attempt) readCounters(ctx context.Context) (onOld, onNew map[schema.Name]uint64, err error) {
	oldDatabases, newDatabases := a.Pipeline.Databases()
	var both errgroup.Group
	both.Go(func() (err error) {
		onOld, err = a.old.Counters(ctx, oldDatabases)
		return err
	})
	onNew, err = a.new.Counters(ctx, newDatabases)
	err = cmp.Or(both.Wait(), err)
	return onOld, onNew, err
}

// carryCountersAhead leaves few counters for the time of the fence. It drains after it has read the old primary's, since otherwise
// every table with a row on its way would seem to be behind, and replay raises those for far less.
func (a *attempt) carryCountersAhead(ctx context.Context) error {
	return repeatWhileShrinking(ctx, func(ctx context.Context) error {
		onOld, _, err := a.readCounters(ctx) // A first reading is slow, and so is made on both at once.
		if err == nil {
			err = a.drain(ctx)
		}
		if err != nil {
			return err
		}
		_, databases := a.Pipeline.Databases()
		onNew, err := a.new.Counters(ctx, databases)
		if err != nil {
			return err
		}
		return a.Pipeline.RaiseCounters(ctx, onOld, onNew)
	})
}

// drainUntilShort leaves little to drain in the time of the fence.
func (a *attempt) drainUntilShort(ctx context.Context) error {
	return repeatWhileShrinking(ctx, a.drain)
}

// repeatWhileShrinking repeats work of which each round leaves what the application has done meanwhile. It ends once a round is short, or
// no longer much shorter than the one before, or if more would endanger the deadline.
func repeatWhileShrinking(ctx context.Context, round func(context.Context) error) error {
	const shortEnough = 50 * time.Millisecond
	deadline, _ := ctx.Deadline()
	for before := time.Duration(0); ; {
		start := time.Now()
		err := round(ctx)
		took := time.Since(start)
		if err != nil || took < shortEnough || before > 0 && took > before*3/4 || time.Until(deadline) < took {
			return err
		}
		before = took
	}
}

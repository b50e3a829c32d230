package pipeline

import (
	"cmp"
	"context"

	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/target"
)

func (a *Attempt) receives(record cutoverstate.Record) bool {
	return record.CheckReceives(a.Config.LastSwitch) == nil
}

// settleCutover fails unless the target still receives rows. While a switch is under way, it waits for the lease and then settles
// that. It comes before all that asks the source, so that no other trouble keeps both servers fenced.
func (a *Attempt) settleCutover(ctx context.Context, state *target.State) error {
	record, err := cutoverstate.Record{}, error(nil)
	if state != nil {
		record = state.Cutover
	} else if record, err = a.Store.Cutover(ctx); err != nil {
		return err
	}
	if record.Last != nil || record.Underway() {
		a.Tables.Stored = true
	}
	if !record.Underway() {
		return record.CheckReceives(a.Config.LastSwitch)
	}
	a.Meter.StandBy()
	return cmp.Or(a.Settler().TakeOver(ctx, cutover.Standby{Acquire: a.Acquire, Record: a.Store.Cutover}), replay.ErrReload)
}

// serveCutover carries out a switch that has been requested. It ends the session then, and whenever the target no longer receives rows.
func (l *loop) serveCutover(ctx context.Context, work target.Work) error {
	switch record := work.Cutover; {
	case record.Phase == cutoverstate.Requested && len(work.Requests) == 0:
		l.parts.Cutover.Switch(ctx, *record.Pending)
	case record.CheckReceives(l.session.Config.LastSwitch) == nil:
		return nil
	}
	return replay.ErrReload
}

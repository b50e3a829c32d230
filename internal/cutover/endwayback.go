package cutover

import (
	"cmp"
	"context"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/logfield"
)

// EndWayBack is `cutover --finish`. Servers are those of the configuration, whose target must be the primary. It needs only that one,
// since the old primary may be gone. Confirm is asked before anything changes.
func EndWayBack(ctx context.Context, servers Servers, log *zap.Logger, confirm func(old cutoverstate.Server) error) error {
	primary, err := servers.DialTarget(ctx)
	if err != nil {
		return fault.At("target", err)
	}
	defer primary.Close()
	record, err := primary.Cutover(ctx)
	last := record.Last
	switch {
	case err != nil:
		return fault.At("target", err)
	case record.Phase == cutoverstate.Releasing:
		last = record.Pending
	case record.Role != cutoverstate.Primary:
		return blocked("the target is not the primary, so there is no way back to end", "run `replicatord cutover` first; to end this pipeline, just stop it")
	}
	if !record.Ended() {
		if err := confirm(last.Old); err != nil {
			return err
		}
	}
	var watch *cutoverstate.Watch
	old, oldErr := servers.DialSource(ctx, last.Old.Address)
	if oldErr == nil {
		defer old.Close()
		var fenced cutoverstate.Record
		if fenced, oldErr = old.Cutover(ctx); fenced.LastID() == last.ID && !record.Ended() {
			watch = &fenced.Watch
		}
		if fenced.Underway() {
			return blocked("a switch is under way", "see `replicatord status`, and run the command again")
		}
	}
	err = primary.AmendEnding(ctx, func(r *cutoverstate.Record) error {
		if r.LastID() != record.LastID() {
			return cutoverstate.ErrDirectionChanged()
		}
		ended := r.Ended() // Since then, the primary has kept the watch itself.
		err := r.EndWayBack()
		if !ended {
			r.Watch = *cmp.Or(watch, &r.Watch)
		}
		return err
	})
	if err == nil && watch != nil {
		oldErr = old.AmendEnding(ctx, (*cutoverstate.Record).EndWayBack)
	}
	if err == nil && oldErr != nil {
		log.Warn("the old primary has not been told; a running daemon tells it when it answers again", logfield.Fault(fault.From(oldErr))...)
	}
	return fault.At("target", err)
}

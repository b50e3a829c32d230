package relayed

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/pkg/position"
)

// Check adds what is wrong with the relays to a report, and tells whether one can take replay on from a position. The source is nil
// if it has not answered, and the position if the pipeline has none.
func (s Servers) Check(ctx context.Context, src session.Source, from *position.Position, report *check.Report) (hasMore bool) {
	if len(s.Config.Relays) == 0 || src != nil && src.Profile().SnapshotOnly {
		return false
	}
	s.Log = zap.NewNop() // The report says it all.
	relays := s.watch(ctx)
	defer relays.close()
	relays.awaitAll(ctx)
	if relayed, ok := src.(session.Relayed); ok {
		src = relayed.Unwrap()
	}
	for _, r := range relays.all {
		if report.Fail(r.latest.Load().err) {
			continue
		}
		var unfit error
		if src != nil {
			unfit = newWithSource(src, relays).whyUnfit(ctx, r, from)
		}
		if fault.Is(unfit, fault.SourceChanged) {
			report.Advise(unfit)
		} else if !report.Fail(unfit) {
			report.Advise(r.blame(r.shortcoming(ctx, from)))
		}
	}
	return from != nil && relays.withMoreAfter(ctx, *from) != nil
}

// shortcoming returns why a relay would not carry the pipeline through an outage of the source just now, or nil.
func (r *relay) shortcoming(ctx context.Context, from *position.Position) error {
	const remedy = "see the relay's log and its status page"
	switch seen := r.latest.Load(); {
	case len(seen.generations) == 0:
		return fault.New(fault.ServerBusy, "it has no binlog yet", remedy)
	case !r.keepsUp():
		return fault.New(fault.ServerBusy, fmt.Sprintf("it may lack the source's commits of the last %s", seen.staleness.Round(time.Second)), remedy)
	case from == nil:
		return nil
	}
	if first(generations(ctx, []*relay{r}, ""), func(g *generation) bool {
		keeps, err := g.Keeps(ctx, *from)
		return keeps && err == nil
	}) == nil {
		return fault.New(fault.RetentionShort, fmt.Sprintf("it does not keep the binlog from the pipeline's position, %s, on", from),
			"let the pipeline catch up from the source; if the relay has purged that part, raise its --retention or --max-size")
	}
	return nil
}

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

// Check adds what is wrong with the relays to a report, and tells whether one has more after a position. The report then
// has any gap between that and the source's binlog.
// The source is nil if it has not answered, and the position if the pipeline has none.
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
	if from == nil || src == nil {
		return false
	}
	g := relays.anyWithMoreAfter(ctx, *from, src)
	if g != nil {
		report.Fail(relays.checkNoGap(ctx, g, src, *from))
	}
	return g != nil
}

// checkNoGap fails if replay would get from a position through a generation to a part of the binlog that nobody has.
func (rs *relays) checkNoGap(ctx context.Context, g *generation, src session.Source, from position.Position) error {
	if keeps, err := src.Keeps(ctx, from); keeps || err != nil {
		return err
	}
	end, joins, err := rs.follow(ctx, g, src)
	if joins || err != nil {
		return err
	}
	if unanswered := rs.unanswered(); unanswered != nil {
		return errOnlyOnRelay(end, unanswered)
	}
	return fault.New(fault.BinlogUnavailable, fmt.Sprintf("the relays have the binlog only up to %s, and the source has purged what follows", end),
		"run `replicatord refresh --all --in-place`")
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

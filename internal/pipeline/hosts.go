package pipeline

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// watchHosts ends the session when its source has been left behind. A primary
// that was demoted, or a replica that has stopped, looks just like an idle one.
func (s *session) watchHosts(ctx context.Context, host server.Endpoint) {
	for last := (position.Position{}); sleep(ctx, host.Patience()) == nil; {
		ours, _, err := headOf(ctx, []server.Endpoint{host}, nil)
		if moved := ours.GTIDs != last.GTIDs; err != nil || moved {
			last = ours
			continue
		}
		best, other, err := headOf(ctx, s.Config.Sources, &ours)
		if fault.Is(err, fault.SourceChanged) || err == nil && other != host && !ours.Covers(best) {
			s.fail(fault.New(fault.ConnectionFailed, fmt.Sprintf("source: %s stands still, and another host has gone on", host), "replicatord chooses again by itself"))
			return
		}
	}
}

func headOf(ctx context.Context, hosts []server.Endpoint, from *position.Position) (head position.Position, host server.Endpoint, err error) {
	src, err := source.Choose(ctx, hosts, from)
	if err != nil {
		return head, host, err
	}
	defer src.Close()
	head, err = src.Head(ctx)
	return head, src.Endpoint, err
}

package relayed

import (
	"context"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/encoding/gtid"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/pkg/position"
)

// This file tells whose transactions replay may take from a relay alone. By its GTIDs, a server that was given up in a failover
// continues a position as well as its successor does, and its last commits may have reached a relay and no other server.

// mayFollow reports whether what a generation has after a position is known to be the source's. The source is nil if it does not answer.
func (g *generation) mayFollow(ctx context.Context, p position.Position, src session.Source) bool {
	return wasReadLast(g.head.Server, p) || g.succeeds(ctx, p) || g.onlyReplicates(ctx, p) || src != nil && src.Continues(ctx, g.head) == nil
}

// wasReadLast reports whether a server is the one that the pipeline has last begun to read. The position names it only from the
// first batch on.
func wasReadLast(identity string, p position.Position) bool {
	if last := p.Provenance.Instance; last != "" {
		return strings.HasPrefix(last, identity+" ")
	}
	return identity == p.Server
}

// succeeds reports whether the relay has moved to this generation from one that holds the position. An older one of the same
// server that ends before the position proves nothing, since the pipeline may have come back to that server and the relay not.
func (g *generation) succeeds(ctx context.Context, p position.Position) bool {
	if !wasReadLast(p.Server, p) {
		return false
	}
	for _, listed := range slices.Backward(g.relay.latest.Load().generations) {
		if listed.Server == p.Server && listed.Endpoint.Generation < g.endpoint.Generation {
			older, err := g.relay.open(ctx, listed, false)
			return err == nil && older.head.Passed(p)
		}
	}
	return false
}

// onlyReplicates reports whether the generation's server has written nothing itself, and has all that follows the position from the
// position's server.
func (g *generation) onlyReplicates(ctx context.Context, p position.Position) bool {
	if !wasReadLast(p.Server, p) {
		return false
	}
	read := gtid.ParseLatest(p.Provenance.Read)
	if set, ok := gtid.ParseSet(p.GTIDs); ok && p.Mode == position.GTID {
		read = set.Latest()
	}
	theirs, err := origins(ctx, g)
	return g.answered(err) && !slices.ContainsFunc(theirs, func(id gtid.ID) bool {
		return beganOn(id, g.head.Server) || !beganOn(id, p.Server) && id.Number > read.Of(id.Origin)
	})
}

// beganOn reports whether a transaction was first committed on the server with this identity.
func beganOn(id gtid.ID, identity string) bool {
	if serverID, isMariaDB := strings.CutPrefix(identity, "server_id "); isMariaDB {
		return strings.HasSuffix(id.Origin, "-"+serverID)
	}
	return strings.HasPrefix(id.Origin, identity)
}

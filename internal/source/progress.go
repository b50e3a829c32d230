package source

import (
	"cmp"
	"context"
	"slices"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/position"
)

// Progress is what a server had executed at one moment, and in which role.
type Progress struct {
	history history
	// primary is set for a writable server that replicates from none.
	primary bool
}

// Progress asks the server how far it is.
func (s *Source) Progress(ctx context.Context) (p Progress, err error) {
	if p.history, err = s.history(ctx); err != nil {
		return p, err
	}
	channels, err := s.records(ctx, s.Info.ReplicaStatusSQL())
	if err != nil && !fault.Is(err, fault.GrantMissing) { // MariaDB wants SLAVE MONITOR; read_only must do then
		return p, err
	}
	v, err := server.Variables(ctx, s.Conn.Conn, "read_only")
	p.primary = v["read_only"] == "OFF" && !slices.ContainsFunc(channels, func(r server.Record) bool {
		return cmp.Or(r["Replica_SQL_Running"], r["Slave_SQL_Running"]) == "Yes"
	})
	return p, fault.At("source", err)
}

// Primary reports whether the server takes writes, and replicates from none.
func (p Progress) Primary() bool { return p.primary }

// Head is the end of the server's binlog.
func (p Progress) Head() position.Position { return p.history.head }

func (p Progress) includes(other Progress) bool { return p.history.holds(other.Head()) }

// Comparison is the progress of the server that a pipeline reads (Held), and then of the
// server that a new connection reaches (Dialed). Mostly they are the same server.
type Comparison struct{ Held, Dialed Progress }

// LeftBehind reports whether a pipeline must give up the server that it reads,
// given two comparisons that are some seconds apart. A primary that was demoted,
// or a replica that has stopped, looks just like an idle one.
//
// That a new connection reaches another server is no reason by itself: behind a
// load balancer it always may, and the pipeline would never come to rest.
func LeftBehind(before, now Comparison) bool {
	switch {
	case now.Held.includes(before.Dialed):
		return false // it keeps up
	case before.Dialed.includes(before.Held), before.Dialed.primary:
		return true
	}
	// Two replicas that each lack something of the other's, as they do after one
	// errant transaction on each, and always seem to without GTIDs.
	heldStandsStill := before.Held.includes(now.Held)
	dialedGoesOn := now.Dialed.includes(before.Dialed) && !before.Dialed.includes(now.Dialed)
	return heldStandsStill && dialedGoesOn
}

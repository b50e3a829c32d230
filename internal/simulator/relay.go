package simulator

import (
	"context"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/relayed"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
)

const (
	relayCount = 2
	// An operator starts a relay anew, with an empty directory, once it has refused its source for this long.
	relayNeglect = 5 * time.Second
)

// relayServer is a relay of the source.
type relayServer struct {
	// epoch counts the events that end every connection.
	epoch int
	// generations holds the source as the relay has it, once for each unbroken run of one server's binlog.
	generations []*sourceServer
	// dropped counts the generations that it no longer has.
	dropped int
	// followedAt is when it last had all that the source had logged.
	followedAt          time.Time
	downUntil, cutUntil time.Time
}

func (r *relayServer) newest() *sourceServer { return r.generations[len(r.generations)-1] }

func (r *relayServer) staleness() time.Duration {
	if staleness := time.Since(r.followedAt); staleness >= source.RelayKeepsUp {
		return staleness
	}
	return 0
}

// follow takes what the source has logged since the last call to any server.
func (r *relayServer) follow(s *sourceServer) {
	if now := time.Now(); now.Before(r.downUntil) || now.Before(r.cutUntil) {
		return
	}
	held := 0
	if len(r.generations) > 0 {
		last := r.newest()
		if _, err := s.locate(last.after(len(last.log))); err == nil {
			held = len(last.log)
		} else if r.staleness() < relayNeglect {
			return
		} else {
			r.epoch, r.dropped, r.generations = r.epoch+1, r.dropped+len(r.generations), nil
		}
	}
	if len(r.generations) == 0 || r.newest().generation != s.generation || held < s.purged {
		r.generations = append(r.generations, &sourceServer{hasGTIDs: s.hasGTIDs, generation: s.generation, known: s.known, purged: max(held, s.purged)})
	}
	r.newest().log, r.followedAt = slices.Clip(s.log), time.Now()
}

func (r *relayServer) purge(kept int) {
	for _, g := range r.generations {
		g.purged = min(max(g.purged, len(r.newest().log)-kept), len(g.log))
	}
}

func (w *world) hideSource(until time.Time) {
	w.source.epoch++
	w.source.hiddenUntil = until
}

// relaysBridgePurge reports whether the source has purged some of what follows the stored position, and the relays have all of that.
func (w *world) relaysBridgePurge() bool {
	s := w.source
	n, err := s.locate(w.target.position)
	if err != nil || n >= s.purged {
		return false
	}
	for reached := -1; reached < n; {
		reached = n
		for _, r := range w.relays {
			for _, g := range r.generations {
				if end, err := s.locate(g.after(len(g.log))); err == nil && g.purged <= n {
					n = max(n, end)
				}
			}
		}
	}
	return n >= s.purged
}

// servers returns what a new configuration of the process sees of the servers.
func (p *process) servers() *relayed.Servers {
	return &relayed.Servers{Servers: p, Dialer: p, Config: p.config, Log: p.logger()}
}

// relayConn is a connection to a relay as itself.
type relayConn struct {
	*connection
	server   *relayServer
	endpoint server.Endpoint
}

func (p *process) dialRelay(ctx context.Context, endpoint server.Endpoint) (*relayConn, error) {
	r := p.world.relays[number(endpoint.Port)]
	conn, err := p.dial(ctx, &r.epoch, "relay "+endpoint.Port)
	if err == nil && time.Now().Before(r.downUntil) {
		err = errConnectionLost
	}
	return &relayConn{connection: conn, server: r, endpoint: endpoint}, err
}

func (p *process) DialRelay(ctx context.Context, endpoint server.Endpoint) (relayed.Relay, error) {
	conn, err := p.dialRelay(ctx, endpoint)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (c *relayConn) Generations(ctx context.Context) ([]source.Generation, error) {
	return ask(ctx, c.connection, opRead, "generations "+c.endpoint.Port, func() (list []source.Generation, _ error) {
		for i, g := range c.server.generations {
			endpoint := c.endpoint
			endpoint.Generation = 1 + c.server.dropped + i
			list = append(list, source.Generation{Endpoint: endpoint, Server: g.info().Identity})
		}
		return list, nil
	})
}

func (c *relayConn) Staleness(ctx context.Context) (time.Duration, error) {
	return ask(ctx, c.connection, opRead, "staleness "+c.endpoint.Port, func() (time.Duration, error) { return c.server.staleness(), nil })
}

// ReportCheckpoint takes only what the target has stored. A relay that believed more would purge without an alert.
func (c *relayConn) ReportCheckpoint(ctx context.Context, _ string, p position.Position) error {
	w := c.process.world
	return c.call(ctx, opRead, "checkpoint "+c.endpoint.Port, func() error {
		if !slices.ContainsFunc(w.backups, func(s stored) bool { return key(s.position) == key(p) }) {
			w.violate("exactly once", "a relay is told of %s, which the target has never stored", p)
		}
		return nil
	})
}

// generationConn is a connection to a relay as one of its servers. What it does not pass on to the copy, it refuses.
type generationConn struct {
	*sourceConn
	copy  *sourceConn
	relay *relayServer
}

func (p *process) DialGeneration(ctx context.Context, g source.Generation) (session.Source, error) {
	conn, err := p.dialRelay(ctx, g.Endpoint)
	if err != nil {
		return nil, err
	}
	r, at := conn.server, g.Endpoint.Generation-1-conn.server.dropped
	if at < 0 {
		return nil, errConnectionLost
	}
	kept, refusing := r.generations[at], conn.sibling()
	info := kept.info()
	info.Relay, refusing.refusal = true, source.Needed("this question")
	return &generationConn{
		sourceConn: &sourceConn{connection: refusing, server: kept, info: info},
		copy:       &sourceConn{connection: conn.connection, server: kept, info: info},
		relay:      r,
	}, nil
}

// Head holds every transaction that the relay has, whether or not the source's readers see it yet.
func (g *generationConn) Head(ctx context.Context) (position.Position, error) {
	return ask(ctx, g.copy.connection, opRead, "end", func() (position.Position, error) { return g.server.after(len(g.server.log)), nil })
}

func (g *generationConn) End(ctx context.Context) (position.Position, error) { return g.Head(ctx) }

func (g *generationConn) Files(ctx context.Context) ([]source.File, error) { return g.copy.Files(ctx) }

func (g *generationConn) Keeps(ctx context.Context, p position.Position) (bool, error) {
	return g.copy.Keeps(ctx, p)
}

func (g *generationConn) CheckHistory(ctx context.Context, p position.Position) (bool, error) {
	return g.copy.CheckHistory(ctx, p)
}

func (g *generationConn) Rebase(ctx context.Context, p position.Position) (source.Rebased, error) {
	return g.copy.Rebase(ctx, p)
}

func (g *generationConn) Restarts(ctx context.Context, since position.Position) ([]check.Restart, error) {
	return g.copy.Restarts(ctx, since)
}

func (g *generationConn) OpenBinlog(ctx context.Context, c binlog.Config) (stream.Reader, error) {
	r, err := g.copy.OpenBinlog(ctx, c)
	if err == nil {
		r.(*binlogReader).relay = g.relay
	}
	return r, err
}

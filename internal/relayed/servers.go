package relayed

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/pkg/position"
)

// startGrace is how long a first session waits for relays that it can do without. Later sessions wait for laterGrace.
const startGrace, laterGrace = time.Second, 200 * time.Millisecond

// Dialer connects to relays. Any goroutine may call it.
type Dialer interface {
	// DialRelay fails with fault.ConfigInvalid for a server that is no relay.
	DialRelay(ctx context.Context, relay server.Endpoint) (Relay, error)
	// DialGeneration returns a connection that is answered as the generation's server. It fails all questions about tables
	// with fault.SourceNeeded.
	DialGeneration(ctx context.Context, g source.Generation) (session.Source, error)
}

// Relay is a connection to a relay as itself. *source.Relay documents the methods.
type Relay interface {
	Generations(ctx context.Context) ([]source.Generation, error)
	Staleness(ctx context.Context) (time.Duration, error)
	ReportCheckpoint(ctx context.Context, pipeline string, p position.Position) error
	Close()
}

// Servers adds a configuration's relays to its source. Without relays it changes nothing.
type Servers struct {
	session.Servers
	Dialer Dialer
	Config *config.Config
	Log    *zap.Logger
	// Inspecting is set for a command that looks at the source, and so cannot do without it. It refuses no relay.
	Inspecting bool
	// Running is set by the first session, and must be set for the settings of a reload. A wrong relay fails a start, but never
	// stops a pipeline that runs.
	Running bool
}

// OpenSource connects to the source. It returns a relay in its place if only that lets replay go on from a position.
func (s *Servers) OpenSource(ctx context.Context, from *position.Position) (session.Source, error) {
	if len(s.Config.Relays) == 0 {
		return s.Servers.OpenSource(ctx, from)
	}
	relays := s.watch(ctx)
	src, err := s.open(ctx, relays, from)
	if err != nil {
		relays.close()
	}
	return src, err
}

func (s *Servers) open(ctx context.Context, relays *relays, from *position.Position) (session.Source, error) {
	src, purged, err := s.dialSource(ctx, from)
	if fault.IsTransient(err) && from != nil && !s.Inspecting {
		relays.awaitAll(ctx)
		if g := relays.standIn(ctx, *from); g != nil {
			s.Running = true
			return s.newAlone(relays, g, *from, sourceDown, err), nil
		}
		return nil, relays.explainNoStandIn(err)
	}
	if err != nil {
		return nil, err
	}
	switch {
	case purged:
		relays.awaitAll(ctx)
	case s.Running:
		relays.awaitFor(ctx, laterGrace)
	default:
		relays.awaitFor(ctx, startGrace)
	}
	both := newWithSource(src, relays)
	if !s.Running && !s.Inspecting {
		if err := both.refuseWrongRelays(ctx, from); err != nil {
			src.Close()
			return nil, err
		}
	}
	s.Running = true
	if purged && !s.Inspecting && both.ownWithMoreAfter(ctx, *from) == nil {
		if g := relays.anyWithMoreAfter(ctx, *from, src); g != nil {
			src.Close()
			return s.newAlone(relays, g, *from, sourcePurged, nil), nil
		}
	}
	return both, nil
}

// explainNoStandIn adds to the error of a source that does not answer why no relay is read in its place.
func (rs *relays) explainNoStandIn(unreachable error) error {
	f, unanswered := *fault.From(unreachable), rs.unanswered()
	if unanswered == nil {
		f.Message += "; no relay has a binlog that is known to continue the position"
		return &f
	}
	relays := fault.From(unanswered)
	if f.Message += "; " + relays.Message; relays.Remedy != f.Remedy {
		f.Remedy += "; for the relay: " + relays.Remedy
	}
	return &f
}

// dialSource also reports whether the source continues a position, and has purged some of what follows it. If the source does not
// continue the position, the session finds that out for itself.
func (s *Servers) dialSource(ctx context.Context, from *position.Position) (src session.Source, purged bool, err error) {
	if src, err = s.Servers.OpenSource(ctx, from); err != nil || from == nil {
		return src, false, err
	}
	rebased, err := src.Rebase(ctx, *from)
	keeps := false
	if err == nil {
		keeps, err = src.Keeps(ctx, rebased.Position)
	}
	if fault.IsTransient(err) {
		src.Close()
		return nil, false, err
	}
	return src, !keeps && err == nil, nil
}

// readerName is what relays know a pipeline by. All its instances have the same, and those of other targets another.
func readerName(c *config.Config) string {
	target := c.Target
	target.User = c.Name
	name := fmt.Sprintf("%s/%s", target, c.StateDatabase)
	const longest, kept = 200, 40
	if len(name) > longest {
		return fmt.Sprintf("%.*s %.8x", kept, name, sha256.Sum256([]byte(name)))
	}
	return name
}

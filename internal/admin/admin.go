// Package admin carries out the commands that an operator types, on real servers. Each has a file of its own.
//
// `check`, `scan` and `plan` use the very parts that a leader does, without the lease. `refresh` and `verify` hand
// their work to the leader, and lead themselves if no instance does.
package admin

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/backend"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/pipeline"
	"github.com/replicatord/replicatord/internal/relayed"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/internal/target"
)

// Pipeline is one configured pipeline, as the commands see it.
type Pipeline struct {
	// Config holds the settings that the command began with.
	Config config.Config
	Log    *zap.Logger
	// Level is that of Log.
	Level zap.AtomicLevel
	Meter *metrics.Meter
	Hook  testhook.Hook

	// route is the zero Route unless Routed has made the pipeline.
	route    cutover.Route
	reloaded atomic.Pointer[config.Config]
}

// Current returns the settings of the last reload, or else Config. Any goroutine may call it.
func (p *Pipeline) Current() config.Config { return *cmp.Or(p.reloaded.Load(), &p.Config) }

// Confirm asks a person whether to give up what the text says. Its error ends the command.
type Confirm func(loss string) error

func (p *Pipeline) servers() *backend.Servers {
	return &backend.Servers{Config: &p.Config, Hook: p.Hook, Log: p.Log}
}

// withRelays returns the servers as a session sees them.
func (p *Pipeline) withRelays() *relayed.Servers {
	servers := p.servers()
	return &relayed.Servers{Servers: servers, Dialer: servers, Config: &p.Config, Log: p.Log}
}

// instance returns a new instance of the pipeline.
func (p *Pipeline) instance(role pipeline.Role) *pipeline.Pipeline {
	return &pipeline.Pipeline{
		Settings: session.Settings{Config: &p.Config, Servers: p.withRelays(), Switching: p.servers(), Log: p.Log, Meter: p.Meter, Hook: p.Hook},
		Role:     role, Jitter: backoff.DefaultRandomizationFactor,
	}
}

// newSession returns one that will never lead, and needs the source.
func (p *Pipeline) newSession() *session.Session {
	settings, servers := &p.instance(pipeline.Daemon).Settings, p.withRelays()
	servers.Inspecting, settings.Servers = true, servers
	return session.New(settings)
}

// openTarget gives a session its store.
func (p *Pipeline) openTarget(ctx context.Context, s *session.Session) (*backend.Store, error) {
	store, err := p.servers().OpenStore(ctx)
	if err == nil {
		s.Store = store
	}
	return store, err
}

// withState opens the target for a command that needs the pipeline to exist.
func (p *Pipeline) withState(ctx context.Context, use func(*target.Store, *target.State) error) error {
	store, err := target.Open(ctx, p.servers().State())
	if err != nil {
		return err
	}
	defer store.Close()
	state, err := store.Load(ctx, false)
	if err != nil {
		return err
	}
	if state == nil {
		return p.errNoState()
	}
	if record := state.Cutover; record.Elsewhere() && !record.Underway() || record.LastID() != p.Config.LastSwitch {
		return cutoverstate.ErrDirectionChanged()
	}
	return use(store, state)
}

// CheckNotEnded fails for a pipeline that has been cut over for good.
func (p *Pipeline) CheckNotEnded() error {
	if p.route.Record.Ended() {
		return cutoverstate.ErrEnded()
	}
	return nil
}

func (p *Pipeline) errNoState() error {
	return fault.New(fault.NoState, fmt.Sprintf("the target has no pipeline named %q", p.Config.Name),
		"start it with `replicatord run`, or check --name and the state database")
}

// State reads the pipeline's state from the target.
func (p *Pipeline) State(ctx context.Context) (state *target.State, err error) {
	err = p.withState(ctx, func(_ *target.Store, loaded *target.State) error {
		state = loaded
		return nil
	})
	return state, err
}

// SetPaused holds the pipeline, or lets it go on.
func (p *Pipeline) SetPaused(ctx context.Context, paused bool) error {
	return p.withState(ctx, func(store *target.Store, _ *target.State) error { return store.SetPaused(ctx, paused) })
}

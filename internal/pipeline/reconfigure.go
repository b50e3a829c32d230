package pipeline

import (
	"sync"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutover"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/throttle"
)

// reconfiguration passes new settings from another goroutine to that of the pipeline, which takes them up between two attempts.
// So they go through the very checks of a start, and no session sees two configurations.
type reconfiguration struct {
	mu sync.Mutex
	// config is nil unless settings wait, and servers are those that it names.
	config    *config.Config
	servers   session.Servers
	switching cutover.Servers
	// outdated is set if the present attempt must not go on with the settings that it has.
	outdated bool
	// endAttempt and throttle belong to the latest attempt, which may have ended.
	endAttempt func(cause error)
	throttle   *throttle.Throttle
}

// Reconfigure gives a running pipeline other settings, for which config.CheckReloadable must hold. Any goroutine may call it.
// With newSession it ends the present attempt as an error would, but keeps the lease. Otherwise only the throttle changes.
func (p *Pipeline) Reconfigure(c *config.Config, servers session.Servers, switching cutover.Servers, newSession bool) {
	r := &p.reconfiguration
	r.mu.Lock()
	defer r.mu.Unlock()
	r.config, r.servers, r.switching = c, servers, switching
	r.outdated = r.outdated || newSession
	r.reachAttempt()
}

func (r *reconfiguration) reachAttempt() {
	if r.outdated && r.endAttempt != nil {
		r.endAttempt(replay.ErrReload)
	}
	if r.config != nil && r.throttle != nil {
		r.throttle.SetLimits(r.config.Limits)
	}
}

// attach makes an attempt the one that new settings reach, also those that have come since it began. Its throttle is nil until it leads.
func (r *reconfiguration) attach(endAttempt func(error), t *throttle.Throttle) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endAttempt, r.throttle = endAttempt, t
	r.reachAttempt()
}

// due reports whether settings wait that could change the outcome of an attempt.
func (r *reconfiguration) due() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.outdated
}

// takeSettings adopts the settings that wait. No attempt may be running.
func (p *Pipeline) takeSettings() {
	r := &p.reconfiguration
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.config != nil {
		p.Config, p.Servers, p.Switching = r.config, r.servers, r.switching
	}
	if r.outdated {
		p.Recovery.LeaseReleased() // A quarantine that the old settings asked for is not wanted under the new ones.
	}
	r.config, r.servers, r.outdated = nil, nil, false
}

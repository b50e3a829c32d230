package metrics

import (
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/report"
)

// FenceWatch is how this instance's last look at the old primary's fence has gone. The zero FenceWatch is that of one that does not look.
type FenceWatch struct {
	Watched bool         `json:"watched"`
	Error   *fault.Error `json:"error"`
}

// SetFenceWatch notes the outcome of a look.
func (m *Meter) SetFenceWatch(w FenceWatch) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fence = w
}

// FenceWatch tells the outcome of the last look.
func (m *Meter) FenceWatch() FenceWatch {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fence
}

// cutover tells the direction, and the switch that is under way or else the last one.
func (to output) cutover(r report.Report, fence FenceWatch) {
	if r.Direction != "" {
		to.each("replicatord_direction", "1 for the pipeline's direction.", "direction", map[string]float64{string(r.Direction): 1},
			string(cutoverstate.Forward), string(cutoverstate.Reverse))
	}
	c := r.Cutover
	if c == nil {
		return
	}
	to.each("replicatord_cutover_phase", "1 for the phase of the switch that is under way.", "phase", map[string]float64{c.Phase: 1},
		string(cutoverstate.Begun), string(cutoverstate.Undoing), string(cutoverstate.Committed), string(cutoverstate.Opened), string(cutoverstate.Releasing))
	if c.Time != nil && c.Phase != string(cutoverstate.Committed) { // Until the hook has ended, writes count as stopped.
		to.gauge("replicatord_cutover_timestamp_seconds", "When the last switch fenced the old primary.", float64(c.Time.Unix()))
		to.gauge("replicatord_cutover_writes_stopped_seconds", "For how long it stopped the application's writes.", c.WritesStoppedSeconds)
		to.flag("replicatord_cutover_hook_failed", "1 if its hook failed, so that the traffic may not have moved.", c.HookError != nil)
	}
	if c.Phase != report.PhaseDone {
		return
	}
	to.flag("replicatord_fence_watched", "1 while this instance watches the old primary's fence.", fence.Watched)
	to.flag("replicatord_fence_breached", "1 while writes that got past the fence are on the old primary.", c.FenceBreached)
	to.gauge("replicatord_fence_restores", "Times that the fence was found down, and was put up again.", float64(c.FenceRestores))
	if c.FenceRestored != nil {
		to.gauge("replicatord_fence_restored_timestamp_seconds", "When that last happened.", float64(c.FenceRestored.Unix()))
	}
}

func (to output) flag(name, help string, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	to.gauge(name, help, value)
}

package metrics

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/monitoring/report"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/source"
)

// gauges tells the last sample. What is unknown has no series.
type gauges struct{ *Meter }

// Describe sends nothing, as a collector must whose series come and go.
func (gauges) Describe(chan<- *prometheus.Desc) {}

// output takes the gauges of one scrape.
type output chan<- prometheus.Metric

func (to output) gauge(name, help string, value float64) {
	to <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.GaugeValue, value)
}

func (to output) each(name, help, label string, counts map[string]float64, values ...string) {
	description := prometheus.NewDesc(name, help, []string{label}, nil)
	for _, value := range values {
		to <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, counts[value], value)
	}
}

func (g gauges) Collect(to chan<- prometheus.Metric) {
	g.mu.Lock()
	s, instance, fence := g.sample, g.instance, g.fence
	g.mu.Unlock()
	out := output(to)
	role := "standby"
	if instance.Leads {
		role = "leader"
	}
	out.each("replicatord_role", "1 for this instance's role.", "role", map[string]float64{role: 1}, "leader", "standby")
	if s == nil {
		return
	}
	state := g.Completed(*s).State
	out.each("replicatord_state", "1 for the pipeline's state.", "state", map[string]float64{state: 1},
		report.Starting, report.Copying, report.Following, report.Retrying, report.Blocked, report.Paused, report.Stopped, report.Switching, report.Finished)
	out.cutover(s.Report, fence)
	if state != report.Finished { // Otherwise the lag would grow for ever, and the rest would describe a replication that has ended.
		out.replication(s)
	}
}

func (to output) replication(s *report.Sample) {
	to.gauge("replicatord_lag_seconds", "How far the rows that readers see are behind, in the table that is furthest behind.", s.LagSeconds)
	to.gauge("replicatord_replay_lag_seconds", "How far the position is behind, by the source's clock.", s.ReplayLagSeconds)
	ready, tables, doubts := 0.0, map[string]float64{}, map[string]float64{}
	for _, standby := range s.Standbys {
		if standby.Error == nil {
			ready++
		}
	}
	for _, t := range s.Tables {
		tables[t.State]++
		if t.Doubt != nil {
			doubts[string(t.Doubt.Reason)]++
		}
	}
	to.gauge("replicatord_standbys", "Instances that are ready to take over.", ready)
	to.each("replicatord_tables", "Tables in each state.", "state", tables, "pending", "copying", "repairing", "live", "in_doubt", "dirty", "awaiting_refresh", "quarantined", "detached")
	var reasons []string
	for _, reason := range doubt.Reasons() {
		reasons = append(reasons, string(reason))
	}
	to.each("replicatord_tables_in_doubt", "Tables that must be compared with the source's, for each reason.", "reason", doubts, reasons...)
	objects, objectStates := map[string]float64{}, []string{}
	for _, state := range []objectstate.State{objectstate.InStep, objectstate.Ready, objectstate.Pending, objectstate.Refused} {
		objects[string(state)], objectStates = float64(s.Objects.Count(state)), append(objectStates, string(state))
	}
	to.each("replicatord_objects", "Views, routines, triggers, events and accounts in each state.", "state", objects, objectStates...)
	if copied, estimated := s.Copy(); s.State != report.Starting {
		to.gauge("replicatord_copy_progress_ratio", "Share of all tables' rows that is copied, by estimate.", float64(copied+1)/float64(estimated+1))
	}
	if s.Behind != nil {
		to.gauge("replicatord_binlog_behind_bytes", "Binlog after the position.", float64(*s.Behind))
	}
	if s.Headroom != nil {
		to.gauge("replicatord_binlog_headroom_bytes", "Binlog before the position.", float64(*s.Headroom))
	}
	if s.Retention != nil {
		left := s.Retention.Seconds() - s.ReplayLagSeconds
		if *s.Retention == source.Forever {
			left = math.Inf(1)
		}
		to.gauge("replicatord_binlog_headroom_seconds", "Time until the source may purge the binlog at the position.", left)
	}
	if v := s.Verified; v != nil {
		to.gauge("replicatord_verify_timestamp_seconds", "When the last verification of all tables ended.", float64(v.Finished.Unix()))
		to.gauge("replicatord_verify_rows", "Rows that it compared.", float64(v.Rows))
		to.gauge("replicatord_verify_differences", "Rows that it found to differ, and did not repair.", float64(v.Differences-v.Repaired))
		to.gauge("replicatord_verify_uncompared_tables", "Tables that it did not compare whole.", float64(v.Uncompared))
	}
}

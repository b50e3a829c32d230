package metrics

import (
	"runtime"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/replicatord/replicatord/internal/monitoring/report"
)

// NewRelay returns a relay's metrics. Each scrape takes one sample. No name is also a pipeline's, so no rule for pipelines sees a relay.
func NewRelay(version string, sample func() report.RelaySample) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(relayCollector{version, sample})
	return registry
}

type relayCollector struct {
	version string
	sample  func() report.RelaySample
}

// Describe sends nothing, as a collector must whose series come and go.
func (relayCollector) Describe(chan<- *prometheus.Desc) {}

// Collect gives no series for what is unknown.
func (c relayCollector) Collect(to chan<- prometheus.Metric) {
	s, out := c.sample(), scrape(to)
	out.gauge("replicatord_relay_build_info", "Always 1.", 1, prometheus.Labels{"version": c.version, "goversion": runtime.Version()})
	out.intake(s)
	out.files(s)
	out.clients(s)
}

// scrape takes the series of one.
type scrape chan<- prometheus.Metric

func (to scrape) gauge(name, help string, value float64, labels prometheus.Labels) {
	to <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue, value)
}

func (to scrape) counter(name, help string, value uint64) {
	to <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), prometheus.CounterValue, float64(value))
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (to scrape) intake(s report.RelaySample) {
	for _, state := range []string{report.Starting, report.Following, report.Retrying, report.Blocked} {
		to.gauge("replicatord_relay_state", "1 for the state of the intake.", oneIf(s.State == state), prometheus.Labels{"state": state})
	}
	if s.Error != nil {
		to.gauge("replicatord_relay_error", "1 for the error that holds up the intake.", 1, prometheus.Labels{"code": string(s.Error.Code)})
	}
	if s.StalenessSeconds != nil {
		to.gauge("replicatord_relay_staleness_seconds", "For how long the relay may have been missing the source's commits.", *s.StalenessSeconds, nil)
	}
	if s.BehindBytes != nil {
		to.gauge("replicatord_relay_behind_bytes", "Binlog that the source has and the relay has yet to fetch.", float64(*s.BehindBytes), nil)
	}
	if !s.LastGap.IsZero() {
		to.gauge("replicatord_relay_last_gap_timestamp_seconds", "When this process last went on after a gap.", float64(s.LastGap.Unix()), nil)
	}
	to.counter("replicatord_relay_received_bytes_total", "Binlog that was received from the source.", s.Totals.ReceivedBytes)
	to.counter("replicatord_relay_gaps_total", "Times that the source had purged binlog which the relay lacked.", s.Totals.Gaps)
	to.counter("replicatord_relay_failovers_total", "Times that the relay went on with another server.", s.Totals.Failovers)
	syncs := prometheus.NewDesc("replicatord_relay_sync_duration_seconds", "Time to sync what was received to the disk.", nil, nil)
	to <- prometheus.MustNewConstSummary(syncs, s.Totals.Syncs, s.Totals.SyncSeconds, nil)
}

func (to scrape) files(s report.RelaySample) {
	var files, lost int
	for _, g := range s.Generations {
		files += g.Files
	}
	for _, damage := range s.Damage {
		if damage.Lost {
			lost++
		}
	}
	to.gauge("replicatord_relay_files", "Binlog files that the relay holds.", float64(files), nil)
	to.gauge("replicatord_relay_stored_bytes", "What those files and their checksums take.", float64(s.StoredBytes), nil)
	to.gauge("replicatord_relay_retention_seconds", "How long a closed file is kept.", s.RetentionSeconds, nil)
	if s.MaxSizeBytes > 0 {
		to.gauge("replicatord_relay_max_size_bytes", "The most that the files may take.", float64(s.MaxSizeBytes), nil)
	}
	if s.RoomBytes != nil {
		to.gauge("replicatord_relay_room_bytes", "What the relay can take before it must purge for space, or pause.", float64(*s.RoomBytes), nil)
	}
	if len(s.Generations) > 0 {
		to.gauge("replicatord_relay_oldest_file_timestamp_seconds", "When the source began the oldest file that the relay holds.", float64(s.Generations[0].Begins.Unix()), nil)
	}
	for state, count := range map[string]int{"refetching": len(s.Damage) - lost, "lost": lost} {
		to.gauge("replicatord_relay_damaged_files", "Files that are known to be damaged.", float64(count), prometheus.Labels{"state": state})
	}
	to.counter("replicatord_relay_damages_total", "Times that a file was found damaged.", s.Totals.Damages)
	to.counter("replicatord_relay_refetched_files_total", "Damaged files that were fetched again.", s.Totals.RefetchedFiles)
	to.counter("replicatord_relay_purged_files_total", "Files that were purged.", s.Totals.PurgedFiles)
}

func (to scrape) clients(s report.RelaySample) {
	to.gauge("replicatord_relay_connections", "Connections that have logged in.", float64(s.Connections), nil)
	to.gauge("replicatord_relay_streams", "Connections that read the binlog.", float64(s.Streams), nil)
	to.counter("replicatord_relay_sent_bytes_total", "Binlog that was sent to readers.", s.Totals.SentBytes)
	to.counter("replicatord_relay_refusals_total", "Connections that were ended for a failed login or a limit.", s.Totals.Refusals)
	for _, r := range s.Readers {
		for _, risk := range []string{report.ReaderSafe, report.ReaderThreatened, report.ReaderPurged} {
			to.gauge("replicatord_relay_reader_risk", "1 for how close a reader is to losing its position.", oneIf(r.Risk == risk), prometheus.Labels{"reader": r.Name, "risk": risk})
		}
		reader := prometheus.Labels{"reader": r.Name}
		to.gauge("replicatord_relay_reader_seen_timestamp_seconds", "When a reader last told its position.", float64(r.Seen.Unix()), reader)
		if r.Risk == report.ReaderPurged {
			continue
		}
		to.gauge("replicatord_relay_reader_behind_bytes", "Binlog after a reader's position.", float64(r.BehindBytes), reader)
		to.gauge("replicatord_relay_reader_headroom_bytes", "What the relay can take before it must purge a reader's position, or pause.", float64(r.HeadroomBytes), reader)
		to.gauge("replicatord_relay_reader_headroom_seconds", "Time until the retention ends for a reader's position.", r.HeadroomSeconds, reader)
	}
}

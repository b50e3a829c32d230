// Package metrics holds what one instance of a pipeline tells Prometheus.
//
// Callers can rely on this:
//   - Counters and histograms are of this instance's own work. Gauges of the pipeline
//     come from the target, so a standby tells the same as the leader.
//   - A scrape reads the last sample, and never waits for a server.
//   - The series are bounded in number, and no label holds a password or row content.
package metrics

import (
	"runtime"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/report"
	"github.com/replicatord/replicatord/internal/tablestate"
)

// Tables beyond this many share one label, which no table can have.
const (
	maxTables   = 1000
	otherTables = "(other)"
)

// Meter may be used by any goroutine.
type Meter struct {
	Registry *prometheus.Registry

	takeovers, transactions       prometheus.Counter
	repairs, repairedRows, drifts prometheus.Counter
	rows, errors                  *prometheus.CounterVec
	batch, commit                 prometheus.Histogram
	buffered, applyWorkers        prometheus.Gauge
	reloadOK, reloadedAt          prometheus.Gauge

	mu sync.Mutex
	// labelled holds the tables that have series, and absent those of them that the last sample lacked.
	labelled, absent map[string]bool
	sample           *report.Sample
	instance         Instance
	fence            FenceWatch
}

// Instance is how this process is doing.
type Instance struct {
	Leads bool
	// Ready is set while it leads, or could.
	Ready bool
	// Error is why it is not ready, once it has tried.
	Error *fault.Error
}

// New returns a pipeline's meter.
func New(pipeline, version string) *Meter {
	m := &Meter{Registry: prometheus.NewRegistry(), labelled: map[string]bool{}}
	registerer := prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": pipeline}, m.Registry)
	with := promauto.With(registerer)
	histogram := func(name, help string) prometheus.Histogram {
		return with.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.0005, 3, 11)})
	}
	m.takeovers = with.NewCounter(prometheus.CounterOpts{Name: "replicatord_takeovers_total", Help: "Times that this instance became leader after another."})
	m.transactions = with.NewCounter(prometheus.CounterOpts{Name: "replicatord_transactions_total", Help: "Source transactions that this instance has applied or passed over."})
	m.rows = with.NewCounterVec(prometheus.CounterOpts{Name: "replicatord_rows_total", Help: "Rows that this instance has committed, by source table and operation."}, []string{"table", "operation"})
	m.repairs = with.NewCounter(prometheus.CounterOpts{Name: "replicatord_repairs_total", Help: "Repairs of a table that this instance has made by difference."})
	m.repairedRows = with.NewCounter(prometheus.CounterOpts{Name: "replicatord_repaired_rows_total", Help: "Rows that those repairs have written or deleted."})
	m.drifts = with.NewCounter(prometheus.CounterOpts{Name: "replicatord_drifts_total", Help: "Times that a table had drifted, and was repaired under on_drift: repair."})
	m.errors = with.NewCounterVec(prometheus.CounterOpts{Name: "replicatord_errors_total", Help: "Attempts that failed, by error code."}, []string{"code"})
	m.batch = histogram("replicatord_batch_duration_seconds", "Time to write one batch.")
	m.commit = histogram("replicatord_commit_duration_seconds", "Time to store the position and commit.")
	m.buffered = with.NewGauge(prometheus.GaugeOpts{Name: "replicatord_buffered_bytes", Help: "Size of the batches and the chunks that are being written."})
	m.applyWorkers = with.NewGauge(prometheus.GaugeOpts{Name: "replicatord_apply_workers", Help: "How many batches of a backlog the leader would write at a time."})
	m.reloadOK = with.NewGauge(prometheus.GaugeOpts{Name: "replicatord_config_last_reload_successful", Help: "0 if the last reload was refused, and otherwise 1."})
	m.reloadedAt = with.NewGauge(prometheus.GaugeOpts{Name: "replicatord_config_last_reload_success_timestamp_seconds", Help: "When the configuration in force was read."})
	m.Reloaded(true)
	with.NewGauge(prometheus.GaugeOpts{
		Name: "replicatord_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version, "goversion": runtime.Version()},
	}).Set(1)
	for _, code := range []fault.Code{fault.ConnectionFailed, fault.ServerBusy, fault.LeaseLost} {
		m.errors.WithLabelValues(string(code))
	}
	registerer.MustRegister(gauges{m})
	return m
}

func (m *Meter) set(i Instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.instance = i
}

// Instance tells how this process is doing.
func (m *Meter) Instance() Instance {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.instance
}

// Completed gives a sample this instance's error while the target has no place for that.
func (m *Meter) Completed(s report.Sample) report.Sample {
	if own := m.Instance().Error; s.State == report.Starting && own != nil {
		s.State, s.Error = report.StateOf(own), own
	}
	return s
}

// Lead notes that this instance has the lease.
func (m *Meter) Lead(tookOver bool) {
	if m.set(Instance{Leads: true, Ready: true}); tookOver {
		m.takeovers.Inc()
	}
}

// StandBy notes that this instance could take the lease.
func (m *Meter) StandBy() { m.set(Instance{Ready: true}) }

// Fail notes why an attempt has ended, and whether the lease is kept.
func (m *Meter) Fail(f *fault.Error, keeps bool) {
	if f.Code == fault.Paused {
		m.StandBy()
		return
	}
	m.errors.WithLabelValues(string(f.Code)).Inc()
	m.set(Instance{Leads: keeps && m.Instance().Leads, Error: f})
}

// Reloaded notes whether a configuration was put in force.
func (m *Meter) Reloaded(succeeded bool) {
	if !succeeded {
		m.reloadOK.Set(0)
		return
	}
	m.reloadedAt.SetToCurrentTime()
	m.reloadOK.Set(1)
}

// Hold counts bytes as buffered until the result is called.
func (m *Meter) Hold(bytes int) (release func()) {
	m.buffered.Add(float64(bytes))
	return func() { m.buffered.Sub(float64(bytes)) }
}

// Batch is Hold for a batch, which it also times.
func (m *Meter) Batch(bytes int) (written func()) {
	release, timer := m.Hold(bytes), prometheus.NewTimer(m.batch)
	return func() {
		timer.ObserveDuration()
		release()
	}
}

// ApplyWorkers notes the number that has been chosen.
func (m *Meter) ApplyWorkers(n int) { m.applyWorkers.Set(float64(n)) }

// Commit notes how long one took.
func (m *Meter) Commit(took time.Duration) { m.commit.Observe(took.Seconds()) }

// Transactions counts those that a commit has passed.
func (m *Meter) Transactions(n int64) { m.transactions.Add(float64(n)) }

// Repaired counts repairs that have ended, and rows that any has written.
func (m *Meter) Repaired(repairs int, rows int64) {
	m.repairs.Add(float64(repairs))
	m.repairedRows.Add(float64(rows))
}

// Drifted counts a drift that is repaired without a person.
func (m *Meter) Drifted() { m.drifts.Inc() }

// Changes counts a table's rows.
type Changes struct{ Inserts, Updates, Deletes, Copies int }

// Rows counts what a commit has written.
func (m *Meter) Rows(table string, c Changes) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.labelled[table] || len(m.labelled) < maxTables {
		m.labelled[table] = true
	} else {
		table = otherTables
	}
	m.rows.WithLabelValues(table, "insert").Add(float64(c.Inserts))
	m.rows.WithLabelValues(table, "update").Add(float64(c.Updates))
	m.rows.WithLabelValues(table, "delete").Add(float64(c.Deletes))
	m.rows.WithLabelValues(table, "copy").Add(float64(c.Copies))
}

// Show sets the pipeline's gauges, and drops the series of tables that are gone.
func (m *Meter) Show(s report.Sample) {
	m.mu.Lock()
	defer m.mu.Unlock()
	present := make(map[string]bool, len(s.Tables))
	for _, t := range s.Tables {
		present[t.Source] = present[t.Source] || t.State != string(tablestate.PhaseDetached)
	}
	for table := range m.labelled {
		// A table that was made since the sample is given until the next.
		if !present[table] && m.absent[table] {
			delete(m.labelled, table)
			m.rows.DeletePartialMatch(prometheus.Labels{"table": table})
		}
	}
	m.sample, m.absent = &s, map[string]bool{}
	for table := range m.labelled {
		m.absent[table] = !present[table]
	}
}

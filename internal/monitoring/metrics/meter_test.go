package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/replicatord/replicatord/internal/monitoring/report"
)

func TestTableLabelsAreBounded(t *testing.T) {
	m := New("p", "v")
	for n := range 5000 {
		m.Rows(fmt.Sprint("d.t", n), Changes{Inserts: 1})
	}
	if series, rest := testutil.CollectAndCount(m.rows), testutil.ToFloat64(m.rows.WithLabelValues(otherTables, "insert")); series != 4*1001 || rest != 4000 {
		t.Errorf("there are %d series, and %v rows of other tables", series, rest)
	}
}

func TestOnlyWhatIsKnownHasSeries(t *testing.T) {
	for _, c := range []struct {
		state, phase string
		has, lacks   string
	}{
		{report.Starting, "", "lag_seconds", "direction cutover_phase fence_watched"},
		{report.Switching, "committed", "lag_seconds direction cutover_phase", "cutover_writes_stopped_seconds fence_watched"},
		{report.Switching, "releasing", "cutover_writes_stopped_seconds cutover_hook_failed", "fence_breached"},
		{report.Following, report.PhaseDone, "lag_seconds verify_differences fence_watched fence_restores", "fence_restored_timestamp_seconds"},
		{report.Finished, report.PhaseDone, "state fence_watched fence_breached", "lag_seconds replay_lag_seconds verify_differences tables standbys"},
	} {
		m, r := New("p", "v"), report.Report{State: c.state, Verified: &report.Verified{}}
		if c.phase != "" {
			r.Direction, r.Cutover = "reverse", &report.Cutover{Phase: c.phase, Time: new(time.Time)}
		}
		m.Show(report.Sample{Report: r})
		for names, want := range map[string]bool{c.has: true, c.lacks: false} {
			for name := range strings.FieldsSeq(names) {
				if series, err := testutil.GatherAndCount(m.Registry, "replicatord_"+name); err != nil || series > 0 != want {
					t.Errorf("%s, %s: %s has %d series: %v", c.state, c.phase, name, series, err)
				}
			}
		}
	}
}

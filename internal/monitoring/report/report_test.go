package report

import (
	"testing"
	"time"

	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
)

func TestLagSpeaksForTheStalestTable(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	for _, c := range []struct {
		phase   tablestate.Phase
		history bool
		want    float64
	}{
		{phase: tablestate.PhaseLive, want: 2},
		{phase: tablestate.PhaseDetached, want: 2},
		{phase: tablestate.PhasePending, want: 60},
		{phase: tablestate.PhaseCopying, want: 60},
		{phase: tablestate.PhaseAwaitingRefresh, want: 60},
		{phase: tablestate.PhaseCopying, history: true, want: 2},
	} {
		table, err := (&tablestate.Stored{Phase: c.phase, Plan: tablestate.StoredPlan{StaleSince: now.Add(-time.Minute), Gapless: c.history}}).Table()
		if err != nil {
			t.Fatal(err)
		}
		r := New(target.Config{LeaseTimeout: time.Minute}, &target.State{Leader: "one", Lag: 2 * time.Second, Now: now, Tables: []*tablestate.Table{table}})
		if r.LagSeconds != c.want || r.ReplayLagSeconds != 2 {
			t.Errorf("%+v: the lag is %v, and that of replay %v", c, r.LagSeconds, r.ReplayLagSeconds)
		}
	}
}

package progress

import (
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/replicatord/replicatord/internal/monitoring/report"
)

func TestLinesTellRateAndTimeLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.InfoLevel)
		show := Lines(zap.New(core), 30*time.Second)
		for second := range int64(45) {
			show(report.Sample{Report: report.Report{Tables: []report.Table{{RowsCopied: 5000 + 100*second, RowsEstimated: 20_000}}}})
			time.Sleep(time.Second)
		}
		if lines := logs.All(); len(lines) != 1 || lines[0].ContextMap()["copy"] != "8,000 of 20,000 rows, 100/s, 2m0s left" {
			t.Errorf("got %v", lines)
		}
	})
}

func TestLinesFollowACutover(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	show := Lines(zap.New(core), 0)
	for _, state := range []string{report.Following, report.Finished} {
		show(report.Sample{Report: report.Report{State: state, Direction: "reverse", Cutover: &report.Cutover{}, LagSeconds: 7}})
	}
	if back, finished := logs.All()[0].ContextMap(), logs.All()[1].ContextMap(); back["direction"] != "reverse" || back["lag_seconds"] != 7.0 || len(finished) != 1 {
		t.Errorf("the way back logs %v, and a finished pipeline %v", back, finished)
	}
}

package web

import (
	"slices"
	"testing"

	"github.com/replicatord/replicatord/internal/monitoring/report"
)

func TestChartsTakeNoRateAcrossASwitch(t *testing.T) {
	s := &Site{samples: map[string]report.Sample{}, points: map[string][]point{}}
	for _, step := range [][2]string{
		{report.Starting, "db2"}, {report.Following, "db2"}, {report.Switching, "db2"}, {report.Following, "db1"}, {report.Following, "db1"}, {report.Finished, "db2"},
	} {
		s.Show(report.Sample{Report: report.Report{Name: "p", State: step[0]}, Target: step[1]})
	}
	var anew []bool
	for _, p := range s.points["p"] {
		anew = append(anew, p.Anew)
	}
	if want := []bool{true, false, true, false}; !slices.Equal(anew, want) {
		t.Errorf("the points begin anew at %v, want %v", anew, want)
	}
}

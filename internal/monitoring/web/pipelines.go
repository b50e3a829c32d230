package web

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/monitoring/report"
	"github.com/replicatord/replicatord/internal/target"
)

// The charts show this much.
const history = 10 * time.Minute

// Site is the listener of a process's pipelines.
type Site struct {
	*Listener
	meters map[string]*metrics.Meter
	names  []string

	mu      sync.Mutex
	samples map[string]report.Sample
	points  map[string][]point
}

// point is one moment of the charts.
type point struct {
	Time int64   `json:"time"`
	Lag  float64 `json:"lag"`
	// Changed and Copied are sums, of which the page shows the growth.
	Changed int64 `json:"changed"`
	Copied  int64 `json:"copied"`
	// Anew is set if the sums are from another server than those of the point before, as after a cutover.
	Anew bool `json:"anew,omitempty"`
}

// Listen serves until Close. The file, unless it is "", holds TLS and users in exporter-toolkit's form.
func Listen(address, file string, meters map[string]*metrics.Meter, log *zap.Logger) (_ *Site, err error) {
	s := &Site{meters: meters, names: slices.Sorted(maps.Keys(meters)), samples: map[string]report.Sample{}, points: map[string][]point{}}
	c := content{page: "pipeline", process: "instance", ready: s.ready, status: s.status}
	for _, meter := range meters {
		c.metrics = append(c.metrics, meter.Registry)
	}
	if s.Listener, err = listen(address, file, c, log); err != nil {
		return nil, err
	}
	return s, nil
}

// Show gives the page a new sample.
func (s *Site) Show(sample report.Sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	copied, _ := sample.Copy()
	points := slices.DeleteFunc(slices.Clone(s.points[sample.Name]), func(p point) bool { return now.Sub(time.UnixMilli(p.Time)) > history })
	if last := s.samples[sample.Name]; charted(sample) {
		anew := sample.Target != last.Target || !charted(last)
		points = append(points, point{Time: now.UnixMilli(), Lag: sample.LagSeconds, Changed: sample.RowsChanged, Copied: copied, Anew: anew})
	}
	s.samples[sample.Name], s.points[sample.Name] = sample, points
}

func charted(s report.Sample) bool { return s.State != report.Starting && s.State != report.Finished }

// ready is content with one pipeline, since the process is of use then.
func (s *Site) ready() (ready bool, why string) {
	why = report.Starting
	for _, name := range s.names {
		if instance := s.meters[name].Instance(); instance.Ready {
			return true, ""
		} else if instance.Error != nil {
			why = string(instance.Error.Code)
		}
	}
	return false, why
}

func (s *Site) status(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Query().Get("pipeline")
	if s.meters[name] == nil {
		name = s.names[0]
	}
	states := map[string]string{}
	s.mu.Lock()
	for other, sample := range s.samples {
		states[other] = s.meters[other].Completed(sample).State
	}
	status := struct {
		report.Sample
		Instance   string             `json:"instance"`
		FenceWatch metrics.FenceWatch `json:"fence_watch"`
		History    []point            `json:"history"`
		Pipelines  map[string]string  `json:"pipelines"`
	}{s.meters[name].Completed(s.samples[name]), target.InstanceName(), s.meters[name].FenceWatch(), s.points[name], states}
	s.mu.Unlock()
	_ = json.NewEncoder(w).Encode(status) // fails only when the client has gone
}

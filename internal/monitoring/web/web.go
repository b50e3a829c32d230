// Package web serves the pipelines' metrics, probes and status page.
//
// Callers can rely on this:
//   - A request reads the last sample. It changes nothing, and reaches no server.
//   - No answer holds a password or row content; docs/security.md lists what they do hold.
//   - The page loads nothing from elsewhere, and users' text enters it only as text nodes.
package web

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/monitoring/report"
	"github.com/replicatord/replicatord/internal/target"
)

//go:embed page
var files embed.FS

// The charts show this much.
const history = 10 * time.Minute

// Site is a listener.
type Site struct {
	meters map[string]*metrics.Meter
	names  []string
	server *http.Server
	done   chan struct{}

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
}

// quotedValue matches where the toolkit's YAML parser and bcrypt quote the file, in which a password may stand for its hash.
var quotedValue = regexp.MustCompile("(?s) `.*`| '.*'")

// Listen serves until Close. The file, unless it is "", holds TLS and users in exporter-toolkit's form.
func Listen(address, file string, meters map[string]*metrics.Meter, log *zap.Logger) (*Site, error) {
	if err := toolkit.Validate(file); err != nil {
		return nil, fault.New(fault.ConfigInvalid, "web_config_file: "+quotedValue.ReplaceAllString(err.Error(), ""), "write it as Prometheus's exporter-toolkit takes it, with a bcrypt hash for each user")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.New(fault.ListenFailed, err.Error(), "give listen an address of this host whose port is free")
	}
	logger := slog.New(zapslog.NewHandler(log.Core()))
	s := &Site{meters: meters, names: slices.Sorted(maps.Keys(meters)), done: make(chan struct{}), samples: map[string]report.Sample{}, points: map[string][]point{}}
	s.server = &http.Server{
		Handler: s.routes(), ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		defer close(s.done)
		if err := toolkit.Serve(listener, s.server, &toolkit.FlagConfig{WebConfigFile: &file}, logger); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the listener has failed", zap.Error(err))
		}
	}()
	return s, nil
}

// Close ends all connections.
func (s *Site) Close() {
	_ = s.server.Close()
	<-s.done
}

// Show gives the page a new sample.
func (s *Site) Show(sample report.Sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	copied, _ := sample.Copy()
	points := slices.DeleteFunc(slices.Clone(s.points[sample.Name]), func(p point) bool { return now.Sub(time.UnixMilli(p.Time)) > history })
	if sample.State != report.Starting {
		points = append(points, point{Time: now.UnixMilli(), Lag: sample.LagSeconds, Changed: sample.RowsChanged, Copied: copied})
	}
	s.samples[sample.Name], s.points[sample.Name] = sample, points
}

func (s *Site) routes() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gatherers := prometheus.Gatherers{process}
	for _, meter := range s.meters {
		gatherers = append(gatherers, meter.Registry)
	}
	page, _ := fs.Sub(files, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.HandleFunc("GET /status.json", s.status)
	mux.Handle("GET /", http.FileServerFS(page))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

// ready is content with one pipeline, since the process is of use then.
func (s *Site) ready(w http.ResponseWriter, _ *http.Request) {
	why := report.Starting
	for _, name := range s.names {
		if instance := s.meters[name].Instance(); instance.Ready {
			fmt.Fprintln(w, "ready")
			return
		} else if instance.Error != nil {
			why = string(instance.Error.Code)
		}
	}
	http.Error(w, why, http.StatusServiceUnavailable)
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
		Instance  string            `json:"instance"`
		History   []point           `json:"history"`
		Pipelines map[string]string `json:"pipelines"`
	}{s.meters[name].Completed(s.samples[name]), target.InstanceName(), s.points[name], states}
	s.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(status) // fails only when the client has gone
}

// Package web serves one pipeline's metrics, probes and status page. Nothing here changes anything.
package web

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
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
	"github.com/replicatord/replicatord/internal/metrics"
	"github.com/replicatord/replicatord/internal/report"
	"github.com/replicatord/replicatord/internal/target"
)

//go:embed page
var files embed.FS

// The charts show this much.
const history = 10 * time.Minute

// Site is a listener.
type Site struct {
	meter  *metrics.Meter
	server *http.Server
	done   chan struct{}

	mu     sync.Mutex
	sample report.Sample
	points []point
}

// point is one moment of the charts.
type point struct {
	Time int64   `json:"time"`
	Lag  float64 `json:"lag"`
	// Changed and Copied are sums, of which the page shows the growth.
	Changed int64 `json:"changed"`
	Copied  int64 `json:"copied"`
}

// Listen serves until Close. The file, unless it is "", holds TLS and users in exporter-toolkit's form.
func Listen(address, file string, meter *metrics.Meter, log *zap.Logger) (*Site, error) {
	if err := toolkit.Validate(file); err != nil {
		return nil, fault.New(fault.ConfigInvalid, "web_config_file: "+err.Error(), "write it as Prometheus's exporter-toolkit takes it")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.New(fault.ListenFailed, err.Error(), "give listen an address of this host whose port is free")
	}
	logger := slog.New(zapslog.NewHandler(log.Core()))
	s := &Site{meter: meter, done: make(chan struct{})}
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
	s.points = slices.DeleteFunc(slices.Clone(s.points), func(p point) bool { return now.Sub(time.UnixMilli(p.Time)) > history })
	if s.sample = sample; sample.State != report.Starting {
		s.points = append(s.points, point{Time: now.UnixMilli(), Lag: sample.LagSeconds, Changed: sample.RowsChanged, Copied: copied})
	}
}

func (s *Site) routes() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	page, _ := fs.Sub(files, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{s.meter.Registry, process}, promhttp.HandlerOpts{}))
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

func (s *Site) ready(w http.ResponseWriter, _ *http.Request) {
	switch instance := s.meter.Instance(); {
	case instance.Ready:
		fmt.Fprintln(w, "ready")
	case instance.Error != nil:
		http.Error(w, string(instance.Error.Code), http.StatusServiceUnavailable)
	default:
		http.Error(w, report.Starting, http.StatusServiceUnavailable)
	}
}

func (s *Site) status(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	status := struct {
		report.Sample
		Instance string  `json:"instance"`
		History  []point `json:"history"`
	}{s.sample, target.InstanceName(), s.points}
	s.mu.Unlock()
	if own := s.meter.Instance().Error; status.State == report.Starting && own != nil { // the target has no place for it yet
		status.State, status.Error = report.Retrying, own
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(status) // fails only when the client has gone
}

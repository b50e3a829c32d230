// Package web serves the metrics, probes and status page of a process's pipelines, or of a relay.
//
// Callers can rely on this:
//   - A request reads what the process knows already. It changes nothing, and reaches no server.
//   - No answer holds a password or row content; docs/security.md lists what they do hold.
//   - The page loads nothing from elsewhere, and users' text enters it only as text nodes.
package web

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"go.uber.org/zap"
	"go.uber.org/zap/exp/zapslog"

	"github.com/replicatord/replicatord/internal/fault"
)

//go:embed page
var files embed.FS

//go:embed page/layout.html
var layout string

// page is a directory of files, laid over those that all pages share.
type page string

// Open implements fs.FS.
func (p page) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, fs.ErrNotExist
	}
	if file, err := files.Open(path.Join("page", string(p), name)); err == nil {
		return file, nil
	}
	return files.Open(path.Join("page", "shared", name))
}

// handler serves the page's files, and at the root the layout around the page's own HTML. That lies beside the directory, and so
// is never served by itself.
func (p page) handler(process string) http.HandlerFunc {
	own, _ := files.ReadFile(path.Join("page", string(p)+".html")) // Every page has one.
	index := strings.NewReplacer("{process}", process, "{content}", string(own)).Replace(layout)
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/" {
			http.ServeContent(w, r, "index.html", time.Time{}, strings.NewReader(index))
		} else {
			http.FileServerFS(p).ServeHTTP(w, r)
		}
	}
}

// content is what differs between the listener of pipelines and that of a relay.
type content struct {
	page page
	// process is what the page calls the process that serves it.
	process string
	metrics prometheus.Gatherers
	// ready gives a word for the cause if the process is not ready.
	ready func() (ready bool, why string)
	// status writes the JSON that the page reads.
	status http.HandlerFunc
}

// Listener serves until Close.
type Listener struct {
	server *http.Server
	done   chan struct{}
}

// quotedValue matches where the toolkit's YAML parser and bcrypt quote the file, in which a password may stand for its hash.
var quotedValue = regexp.MustCompile("(?s) `.*`| '.*'")

func listen(address, file string, c content, log *zap.Logger) (*Listener, error) {
	if err := toolkit.Validate(file); err != nil {
		return nil, fault.New(fault.ConfigInvalid, "web_config_file: "+quotedValue.ReplaceAllString(err.Error(), ""), "write it as Prometheus's exporter-toolkit takes it, with a bcrypt hash for each user")
	}
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fault.New(fault.ListenFailed, err.Error(), "give listen an address of this host whose port is free")
	}
	logger := slog.New(zapslog.NewHandler(log.Core()))
	l := &Listener{done: make(chan struct{}), server: &http.Server{
		Handler: c.routes(), ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
	}}
	go func() {
		defer close(l.done)
		if err := toolkit.Serve(socket, l.server, &toolkit.FlagConfig{WebConfigFile: &file}, logger); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the listener has failed", zap.Error(err))
		}
	}()
	return l, nil
}

// Close ends all connections.
func (l *Listener) Close() {
	_ = l.server.Close()
	<-l.done
}

func (c content) routes() http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(append(prometheus.Gatherers{process}, c.metrics...), promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if ready, why := c.ready(); !ready {
			http.Error(w, why, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.HandleFunc("GET /status.json", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		c.status(w, r)
	})
	mux.Handle("GET /", c.page.handler(c.process))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

package harness

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
)

// Site is an instance with a listener.
type Site struct {
	*daemon.Process
	Fixture *Fixture
	Address string
}

var listening = regexp.MustCompile(`"Listening on".*"address":"([^"]+)"`)

// Listen runs the daemon with a listener on a free port.
func (f *Fixture) Listen() Site {
	f.Helper()
	return f.Serving(f.Launch(nil, "run", "--listen", "127.0.0.1:0"))
}

// Serving waits until a process tells its listener's address.
func (f *Fixture) Serving(p *daemon.Process) Site {
	f.Helper()
	f.Await(p, "TLS is")
	return Site{p, f, listening.FindStringSubmatch(p.Stderr.String())[1]}
}

// Get fetches a URL. If no answer comes, the code is 0 and the body is the error.
func Get(t *testing.T, client *http.Client, url string) (code int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	Must(t, err)
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Must(t, err)
	return response.StatusCode, string(text)
}

// Get fetches a path of the listener.
func (s Site) Get(path string) (int, string) {
	return Get(s.Fixture.T, http.DefaultClient, "http://"+s.Address+path)
}

// Metric returns the first series of a name that has these labels, or NaN.
func (s Site) Metric(name string, labels ...string) float64 {
	_, text := s.Get("/metrics")
	for line := range strings.Lines(text) {
		named := strings.HasPrefix(line, "replicatord_"+name+"{") || strings.HasPrefix(line, "replicatord_"+name+" ")
		if named && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			return value
		}
	}
	return math.NaN()
}

// Reaches waits until a metric has this value.
func (s Site) Reaches(value float64, name string, labels ...string) {
	s.Fixture.Helper()
	s.Fixture.Eventually(fmt.Sprint(name, labels, " is ", value), func() bool { return s.Metric(name, labels...) == value })
}

// Answers waits until a path gives this HTTP status.
func (s Site) Answers(path string, want int) {
	s.Fixture.Helper()
	s.Fixture.Eventually(fmt.Sprint(path, " answers ", want), func() bool { code, _ := s.Get(path); return code == want })
}

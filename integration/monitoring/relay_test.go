package monitoring

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

func newRelay(f *harness.Fixture, flags ...string) *harness.Relay {
	return harness.NewRelay(f, append(flags, "--listen", "127.0.0.1:0")...)
}

// launch starts a process of a relay, and waits for its listener.
func launch(f *harness.Fixture, r *harness.Relay) harness.Site {
	f.Helper()
	return f.Serving(r.Launch().Process)
}

// silence puts a link before a relay's source that passes nothing until it is told to.
func silence(f *harness.Fixture, r *harness.Relay) *proxy.Proxy {
	f.Helper()
	link := f.Network().Source
	link.Hold(proxy.Both)
	r.SourceURL = "mysql://repl:" + servers.Password + "@" + link.Address + "?timeout=1s"
	return link
}

// reportCheckpoint does as a pipeline does.
func reportCheckpoint(f *harness.Fixture, r *harness.Relay, name, file string) {
	f.Helper()
	var server string
	harness.Must(f.T, r.DB.QueryRowContext(f.Context(), "SHOW RELAY GENERATIONS").Scan(new(string), &server, new(string), new(string), new(string)))
	_, err := r.DB.ExecContext(f.Context(), fmt.Sprintf("CALL report_checkpoint('%s', '%s', '%s', 4)", name, server, file))
	harness.Must(f.T, err)
}

func TestRelayIsReadyOnceItHasSomethingToServe(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	r := newRelay(f, "--start", "latest")
	link := silence(f, r)
	s := launch(f, r)
	s.Reaches(1, "relay_error", `"connection_failed"`)
	s.Answers("/healthz", http.StatusOK)
	if code, why := s.Get("/readyz"); code != http.StatusServiceUnavailable || why != "connection_failed\n" || !math.IsNaN(s.Metric("relay_staleness_seconds")) {
		t.Errorf("an empty relay answers %d %q, and has a staleness of %v", code, why, s.Metric("relay_staleness_seconds"))
	}

	link.Hold(0)
	s.Answers("/readyz", http.StatusOK)
	s.Reaches(1, "relay_state", `"following"`)
	s.Reaches(0, "relay_staleness_seconds")
	harness.Contains(t, f.Exits(harness.NewRelay(f, "--listen", s.Address).Launch().Process, 1).Stderr.String(), "listen_failed")

	// It stays ready without its source, and is ready at once after a restart.
	link.Hold(proxy.Both)
	for range 2 {
		s.Reaches(1, "relay_state", `"retrying"`)
		if code, why := s.Get("/readyz"); code != http.StatusOK || !(s.Metric("relay_staleness_seconds") > 0) {
			t.Errorf("a relay without its source answers %d %q, and has a staleness of %v", code, why, s.Metric("relay_staleness_seconds"))
		}
		f.Stop(s.Process)
		s = launch(f, r)
	}
}

func TestRelayListenerTakesUsers(t *testing.T) {
	t.Parallel()
	f, file := harness.Usual(t), filepath.Join(t.TempDir(), "web.yml")
	r := newRelay(f, "--start", "latest")
	r.Env = []string{"REPLICATORD_WEB_CONFIG_FILE=" + file}
	harness.Contains(t, f.Exits(r.Launch().Process, 2).Stderr.String(), "web_config_file")

	hash, err := bcrypt.GenerateFromPassword([]byte(servers.Password), bcrypt.MinCost)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(file, fmt.Appendf(nil, "basic_auth_users: {sre: '%s'}", hash), 0o600))
	s := launch(f, r)
	for user, want := range map[string]int{"sre:" + servers.Password + "@": http.StatusOK, "": http.StatusUnauthorized} {
		if code, body := harness.Get(t, http.DefaultClient, "http://"+user+s.Address+"/status.json"); code != want {
			t.Errorf("%q gives %d: %.200s", user, code, body)
		}
	}
}

// markup is a name that would harm a page which took it for HTML.
const markup = "<img src=x onerror=alert(1)>"

// ailingRelay has a gap, a damaged file that its source has purged, and room for under 2 MB. Of its two readers,
// the one named markup is about to lose its position, and the other, whose name is not UTF-8, has lost it.
func ailingRelay(t *testing.T) (*harness.Relay, harness.Site) {
	source := harness.Private(t, servers.Spec{Version: servers.MariaDB})
	f := harness.NewFixture(t, source, source)
	r := newRelay(f, "--max-size", "8MiB").Start()
	first, _, err := harness.EndOfBinlog(f, source.Root)
	harness.Must(t, err)
	f.Write("CREATE TABLE t (v LONGBLOB); INSERT INTO t VALUES (REPEAT('row content', 600000)); FLUSH BINARY LOGS")
	r.Reach(source)
	reportCheckpoint(f, r, markup, first)
	reportCheckpoint(f, r, "gone \xff", strings.TrimRight(first, "0123456789")+"000000")
	f.Stop(r.Process)

	path := filepath.Join(r.Dir, "0001", first)
	harness.Must(t, os.WriteFile(path, []byte(strings.Replace(harness.Read(t, path), "row content", "bad content", 1)), 0o600))
	f.Write("INSERT INTO t VALUES ('unseen'); FLUSH BINARY LOGS")
	f.PurgeBinlog()
	s := launch(f, r)
	s.Reaches(1, "relay_gaps_total")
	s.Reaches(1, "relay_damaged_files", `"lost"`)
	return r, s
}

// troubledRelays returns relays that between them give every alert a cause, once the last has been killed, and have every metric.
func troubledRelays(t *testing.T, busy *harness.Fixture) []harness.Site {
	_, ailing := ailingRelay(t)
	full := launch(ailing.Fixture, newRelay(ailing.Fixture, "--max-size", "1MiB"))
	full.Answers("/readyz", http.StatusOK)
	ailing.Fixture.Write("INSERT INTO t VALUES (REPEAT('row content', 100000))")
	refused := newRelay(busy, "--start", "latest").Start()
	busy.Stop(refused.Process)
	refused.SourceURL = "mysql://repl:wrong@" + busy.Source.Address()
	empty := newRelay(ailing.Fixture)
	silence(ailing.Fixture, empty)
	sound := func() harness.Site { return launch(busy, newRelay(busy, "--start", "latest")) }
	return []harness.Site{ailing, full, launch(busy, refused), launch(ailing.Fixture, empty), sound(), sound()}
}

func TestRelayStatusPage(t *testing.T) {
	t.Parallel()
	r, s := ailingRelay(t)
	f := s.Fixture
	s.Reaches(1, "relay_reader_risk", markup, `"threatened"`)
	s.Reaches(1, "relay_reader_risk", `"gone ?"`, `"purged"`)
	harness.Must(t, f.Source.Crash(t.Context()))
	s.Reaches(1, "relay_state", `"retrying"`)
	for _, path := range []string{"/metrics", "/status.json"} {
		if _, body := s.Get(path); strings.Contains(body, servers.Password) || strings.Contains(body, "row content") {
			t.Errorf("%s holds a password or a row:\n%s", path, body)
		}
	}

	b := newBrowser(t, "http://"+s.Address)
	b.sees(`text('#state') == 'retrying' && ['connection_failed', 'Remedy: ', 'lost files', '0001/', 'gap'].every((t) => text('#errors').includes(t))`)
	b.sees(`text('#counts') == '1 purged, 1 threatened' && text('#readers tr:last-child').includes('` + markup + `') && count('img') == 0`)
	b.sees(`count('#generations tr') == 2 && text('#generations').includes('MariaDB') && text('#limits') == 'Kept for 7 days, up to 8 MiB'`)
	b.sees(`document.querySelector('#staleness-chart polyline').points.length > 1`)
	b.sees(`performance.getEntriesByType('resource').every((r) => r.name.startsWith(location.origin))`)

	_, err := r.DB.ExecContext(t.Context(), "CALL forget_reader('gone ?')")
	harness.Must(t, err)
	b.sees(`count('#readers tr') == 1 && text('#counts') == '1 threatened'`)
	if !math.IsNaN(s.Metric("relay_reader_risk", `"gone ?"`)) {
		t.Error("a reader that is forgotten keeps its series")
	}
	f.Stop(s.Process)
	b.sees(`!document.querySelector('#stale').hidden`)
}

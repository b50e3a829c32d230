package monitoring

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestMonitoringFollowsACutover(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.Configure("cutover: {hook: 'test $CUTOVER_SERVER = source'}") // It fails on the way there.
	s.Write("INSERT INTO writes (serial) SELECT n FROM " + harness.Numbers(1000))
	s.GrantAsPrinted()
	s.CatchUp() // The copy must not show in the page's chart.
	site := s.Serving(s.Hooked("cutover-committed", 1, "hold", "--listen", "127.0.0.1:0"))
	s.Wait()
	watch := s.Launch(nil, "status", "--watch", "--json")
	page, hasData := newBrowser(t, "http://"+site.Address), startPrometheus(t, site)
	old, moved := s.Source.Address(), s.Target.Address()

	// shows waits until the metrics, the page and a new line of status have a state and a direction, and that line these texts too.
	shows := func(state, direction string, texts ...string) {
		t.Helper()
		seen := len(watch.Stdout.String())
		texts = append(texts, fmt.Sprintf(`"state":%q,"direction":%q`, state, direction))
		s.Eventually(fmt.Sprint("status shows ", texts), func() bool {
			return slices.ContainsFunc(strings.Split(watch.Stdout.String()[seen:], "\n"), func(line string) bool {
				return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) })
			})
		})
		site.Reaches(1, "state", `"`+state+`"`)
		site.Reaches(1, "direction", `"`+direction+`"`)
		page.sees(`text('#state') == '` + state + `'`)
	}
	// answered waits until Prometheus has data for each query about a cutover that names one of these metrics.
	unanswered := slices.DeleteFunc(shippedQueries(t, s.Database), func(query string) bool { return !needsCutover(query) })
	answered := func(metrics ...string) {
		t.Helper()
		for _, metric := range metrics {
			s.Eventually("data for the queries of "+metric, func() bool {
				unanswered = slices.DeleteFunc(unanswered, func(query string) bool { return strings.Contains(query, metric) && hasData(query) })
				return !slices.ContainsFunc(unanswered, func(query string) bool { return strings.Contains(query, metric) })
			})
		}
	}
	shows("following", "forward", `"cutover":null`)
	page.sees(`document.querySelector('#cutover').hidden`)

	command := s.Launch(nil, "cutover", "--yes", "--timeout", "5m")
	shows("switching", "reverse", `"phase":"committed"`)
	page.sees(`text('#primary') == 'Switching from ` + old + ` to ` + moved + `' && text('#switch').includes('has committed')`)
	answered("cutover_phase")
	fmt.Fprintln(site.Stdin)
	s.Exits(command, 1)
	shows("following", "reverse", `"hook_error":{"code":"command_failed"`)
	site.Reaches(1, "fence_watched")
	page.sees(`text('#primary') == '` + moved + ` is the primary' && text('#source').includes('` + moved + `') && text('#target').includes('` + old + `')`)
	page.sees(`text('#direction') == 'reverse' && text('#errors').includes('Hook: command_failed') && text('#fence').includes('watches')`)

	s.Exec(s.Source, "SET GLOBAL read_only=OFF")
	shows("following", "reverse", `"fence_restores":1`)
	page.sees(`text('#fence').includes('times in all: 1')`)
	s.Write("INSERT INTO effects VALUES (1)")
	shows("blocked", "reverse", `"fence_breached":true`)
	page.sees(`text('#errors').includes('Pipeline: fence_breached') && text('#counts') == '1 awaiting_refresh, 1 live'`)
	answered("cutover_", "fence_restore", "fence_breached")
	_, exposed := site.Get("/metrics")
	harness.Promtool(t, exposed, "check", "metrics")
	docs := slices.DeleteFunc(documentedMetrics(t), func(name string) bool { return !needsCutover(name) })
	if code := harness.Captures(`# TYPE (replicatord_(?:cutover|fence)_\w+)`, exposed); !slices.Equal(code, docs) {
		t.Errorf("the metrics are\n%v\nand the docs list\n%v", code, docs)
	}

	s.Verb(0, "refresh", "--in-place", "effects")
	s.Cutover(0, "--back")
	shows("following", "forward", `"hook_error":null`, `"fence_breached":false`)
	site.Reaches(0, "lag_seconds")
	page.sees(`text('#primary') == '` + old + ` is the primary' && text('#source').includes('` + old + `') && text('#errors') == ''`)
	page.sees(`text('#rate-chart .scale') == '10'`) // Nothing was written, though each direction has sums of its own.

	// The way back is ended while the old primary is down, so only the new one records that.
	s.Cutover(1)
	shows("following", "reverse")
	harness.Must(t, s.Source.Crash(t.Context()))
	shows("retrying", "reverse")
	s.Cutover(0, "--finish")
	shows("finished", "reverse", `"way_back":false`)
	site.Answers("/readyz", http.StatusOK)
	page.sees(`text('#errors').includes('Fence not watched') && text('#way-back') != '' && !document.querySelector('#lag').checkVisibility()`)
	answered("replicatord_")
	for _, name := range []string{"lag_seconds", "replay_lag_seconds", "binlog_headroom_seconds"} {
		if value := site.Metric(name); !math.IsNaN(value) {
			t.Errorf("a finished pipeline has the %s %v", name, value)
		}
	}
	harness.Must(t, s.Source.Revive(t.Context()))
	site.Reaches(1, "fence_watched")
	site.Reaches(1, "fence_restores")
	s.Write("INSERT INTO effects VALUES (2)")
	site.Reaches(1, "fence_breached")
	shows("finished", "reverse", `"fence_breached":true`)
	page.sees(`text('#errors').includes('Pipeline: fence_breached')`)
	if log := site.Stderr.String(); strings.Contains(log, "direction is not known") {
		t.Errorf("the daemon has logged:\n%s", log)
	}
}

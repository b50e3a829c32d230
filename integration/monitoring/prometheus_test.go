package monitoring

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// startPrometheus scrapes these, and returns what tells whether a query has data.
func startPrometheus(t *testing.T, sites ...harness.Site) (hasData func(query string) bool) {
	dir := t.TempDir()
	targets := ""
	for _, s := range sites {
		targets += "'" + s.Address + "',"
	}
	config := filepath.Join(dir, "prometheus.yml")
	harness.Must(t, os.WriteFile(config, []byte("scrape_configs: [{job_name: replicatord, scrape_interval: 1s, static_configs: [{targets: ["+targets+"]}]}]"), 0o600))
	port, err := servers.FreePort(t.Context())
	harness.Must(t, err)
	address, done := fmt.Sprint("127.0.0.1:", port), make(chan struct{})
	harness.Must(t, daemon.Spawn(exec.CommandContext(t.Context(), harness.Debian(t, "prometheus", "prometheus"),
		"--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+address), func(error) { close(done) }))
	t.Cleanup(func() { <-done })
	return func(query string) bool {
		_, body := harness.Get(t, http.DefaultClient, "http://"+address+"/api/v1/query?query="+url.QueryEscape(query))
		return strings.Contains(body, `"value":[`) && !strings.Contains(body, `"NaN"`)
	}
}

// shippedQueries returns those of the alerts, and those of the dashboard for a pipeline.
func shippedQueries(t *testing.T, pipeline string) []string {
	rules := harness.Read(t, harness.AlertRules)
	queries := harness.Captures(`(?s)expr: >-\n(.*?)\n\s+(?:for|labels):`, rules)
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Must(t, json.Unmarshal([]byte(harness.Read(t, "../../deploy/grafana/dashboard.json")), &dashboard))
	if alerts := harness.Captures(`alert: (\w+)`, rules); len(queries) != len(alerts) || len(dashboard.Panels) == 0 {
		t.Fatalf("found %d queries of %d alerts, and %d panels", len(queries), len(alerts), len(dashboard.Panels))
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$pipeline", pipeline, "$relay", ".+", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	return queries
}

func documentedMetrics(t *testing.T) []string {
	return harness.Captures("(?m)^\\| `(replicatord_\\w+)`", harness.Read(t, "../../docs/monitoring.md"))
}

// needsCutover reports whether a metric, or the first in a query, has series only after a cutover. TestMonitoringFollowsACutover has those.
func needsCutover(query string) bool {
	_, name, _ := strings.Cut(query, "replicatord_")
	return strings.HasPrefix(name, "cutover_") || strings.HasPrefix(name, "fence_")
}

func TestPrometheusHasDataForEveryQuery(t *testing.T) {
	t.Parallel()
	harness.Promtool(t, "", "test", "rules", strings.TrimSuffix(harness.AlertRules, ".yml")+"_test.yml")

	// One pipeline is busy, has no standby, drifts, has a table in quarantine, and refuses a reload.
	busy := harness.Usual(t)
	busy.Configure("on_table_error: quarantine\nverify_every: 1s")
	harness.Poisoned(busy)
	busy.Write("CREATE TABLE drifts (id INT PRIMARY KEY)")
	busy.Refused("refresh_needed")
	busy.Meddle("INSERT INTO drifts VALUES (1)")
	working := busy.Listen()
	busy.Edit("on_table_error: quarantine\nverify_every: never")
	working.Signal(syscall.SIGHUP)
	harness.Repeat(busy, busy.Source, 1, func(int) func(*sql.Conn) error {
		return func(conn *sql.Conn) error {
			_, err := conn.ExecContext(t.Context(), "UPDATE b SET v=v+1; DO SLEEP(0.02)")
			return err
		}
	})

	// One is blocked six days back, of seven, and has a table in doubt.
	stuck := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB, Flags: []string{"--binlog-expire-logs-seconds=604800"}}), harness.LoadingTarget(t, servers.MariaDB))
	stuck.Write(harness.TwoTables)
	stuck.CatchUp()
	stuck.Meddle("DELETE FROM b")
	stuck.Write("SET timestamp=@@timestamp-6*86400; ALTER TABLE a MODIFY v TINYINT; UPDATE a SET v=2; DELETE FROM b")

	// And one loses its only instance.
	doomed := harness.Usual(t).Listen()
	relays := troubledRelays(t, busy)
	doomedRelay := relays[len(relays)-1]
	hasData := startPrometheus(t, append(relays, working, stuck.Listen(), doomed)...)
	for _, s := range []harness.Site{doomed, doomedRelay} {
		busy.Eventually("Prometheus scrapes", func() bool { return hasData(`up{instance="` + s.Address + `"} == 1`) })
		s.Kill()
	}

	for _, query := range slices.DeleteFunc(shippedQueries(t, busy.Database), needsCutover) {
		busy.Eventually("data for "+query, func() bool { return hasData(query) })
	}
	rules := harness.Read(t, harness.AlertRules)
	for _, alert := range harness.Captures(`alert: (\w+)`, rules) {
		harness.Contains(t, harness.Read(t, "../../docs/runbook.md"), "\n### "+alert+"\n")
		harness.Contains(t, rules, "runbook.md#"+strings.ToLower(alert)+"\n")
		harness.Contains(t, harness.Read(t, "../../deploy/prometheus/alerts_test.yml"), `alertname="`+alert+`"`)
	}

	_, exposed := working.Get("/metrics")
	harness.Promtool(t, exposed, "check", "metrics")
	ofPipelines := harness.Captures(`# TYPE (replicatord_\w+)`, exposed)
	for _, relay := range relays[:len(relays)-1] {
		_, text := relay.Get("/metrics")
		harness.Promtool(t, text, "check", "metrics")
		for _, name := range harness.Captures(`# TYPE (replicatord_\w+)`, text) {
			if slices.Contains(ofPipelines, name) {
				t.Errorf("a relay has %s, and so the pipelines' rules would take it for a pipeline", name)
			}
		}
		exposed += text
	}
	code, docs := harness.Captures(`# TYPE (replicatord_\w+)`, exposed), slices.DeleteFunc(documentedMetrics(t), needsCutover)
	if !slices.Equal(code, docs) {
		t.Errorf("the metrics are\n%v\nand the docs list\n%v", code, docs)
	}
}

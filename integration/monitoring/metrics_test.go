package monitoring

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/proxy"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestMetricsAndProbes(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Lease("2s")
	f.Write(harness.TwoTables + "INSERT INTO b VALUES (2,2)")
	leader := f.Listen()
	f.Wait()
	standby := f.Listen()
	leader.Reaches(1, "role", `"leader"`)
	standby.Reaches(1, "standbys")
	standby.Answers("/readyz", http.StatusOK)
	f.Write("INSERT INTO b VALUES (3,3),(4,4),(5,5); UPDATE b SET v=0; BEGIN; DELETE FROM b; ROLLBACK; DELETE FROM b WHERE id=1")
	for operation, rows := range map[string]float64{"copy": 2, "insert": 3, "update": 5, "delete": 1} {
		leader.Reaches(rows, "rows_total", `.b"`, `"`+operation+`"`)
	}
	f.Write("DROP TABLE b")
	f.Eventually("a dropped table's series go", func() bool { return math.IsNaN(leader.Metric("rows_total", `.b"`)) })
	harness.Contains(t, f.Verb(1, "run", "--listen", leader.Address).Stderr.String(), "listen_failed")

	leader.Kill()
	standby.Reaches(1, "takeovers_total")
	f.Meddle("DELETE FROM a")
	f.Write("DELETE FROM a")
	standby.Reaches(1, "state", `"blocked"`)
	standby.Answers("/readyz", http.StatusServiceUnavailable)
	standby.Answers("/healthz", http.StatusOK)
	f.Eventually("the lag grows", func() bool { return standby.Metric("lag_seconds") > 2 })
	if standby.Metric("errors_total", `"target_drift"`) < 1 || standby.Metric("takeovers_total") != 1 {
		t.Error(standby.Get("/metrics"))
	}
}

// MariaDB lets a session set the clock, which moves all that replicatord sees of the source's time.
func TestLagWithClocksApart(t *testing.T) {
	t.Parallel()
	for _, offset := range []string{"+3600", "-3600"} {
		t.Run(offset, func(t *testing.T) {
			t.Parallel()
			clock := "SET timestamp=UNIX_TIMESTAMP(SYSDATE(6))" + offset + ";"
			f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MariaDB, Flags: []string{"--init-connect=" + clock}}), harness.LoadingTarget(t, servers.MariaDB))
			f.Write(harness.TwoTables)
			f.CatchUp()
			f.Write(clock + "SET timestamp=@@timestamp-100; UPDATE a SET v=2; DELETE FROM b")
			f.Meddle("DELETE FROM b")
			f.Start()
			f.Blocked("target_drift")
			if lag := f.Status().LagSeconds; lag < 100 || lag > 100+2*harness.Patience.Seconds() {
				t.Errorf("100 seconds behind, the lag is %f", lag)
			}
		})
	}
}

func TestLagGrowsWhileCutOff(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Lease("2s")
	f.Write(harness.TwoTables)
	n := f.Network()
	var s harness.Site
	f.Behind(n, func() *daemon.Process { s = f.Listen(); return nil })
	for _, link := range []*proxy.Proxy{n.Source, n.Target} {
		s.Reaches(1, "state", `"following"`)
		s.Reaches(0, "lag_seconds")
		link.Hold(proxy.Both)
		f.Eventually("the lag grows", func() bool { return s.Metric("lag_seconds") > 3 })
		s.Reaches(1, "state", `"retrying"`)
		link.Hold(0)
	}
	s.Reaches(0, "lag_seconds")
}

func TestListenerTakesTLSAndUsers(t *testing.T) {
	t.Parallel()
	f, dir := harness.Usual(t), t.TempDir()
	model := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer model.Close()
	key, err := x509.MarshalPKCS8PrivateKey(model.TLS.Certificates[0].PrivateKey)
	harness.Must(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte(servers.Password), bcrypt.MinCost)
	harness.Must(t, err)
	for name, content := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: model.Certificate().Raw}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"web.yml":  fmt.Appendf(nil, "tls_server_config: {cert_file: cert.pem, key_file: key.pem}\nbasic_auth_users: {sre: '%s'}", hash),
	} {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	f.Configure("web_config_file: " + filepath.Join(dir, "key.pem"))
	harness.Contains(t, f.Verb(2, "run", "--listen", "127.0.0.1:0").Stderr.String(), "web_config_file")
	f.Configure("web_config_file: " + filepath.Join(dir, "web.yml"))
	s := f.Listen()
	for start, want := range map[string]int{
		"https://sre:" + servers.Password + "@": http.StatusOK, "https://sre:wrong@": http.StatusUnauthorized, "https://": http.StatusUnauthorized, "http://": http.StatusBadRequest,
	} {
		if code, body := harness.Get(t, model.Client(), start+s.Address+"/metrics"); code != want {
			t.Errorf("%s gives %d: %.200s", start, code, body)
		}
	}
}

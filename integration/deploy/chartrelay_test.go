//go:build deploy

package deploy

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

const relayValues = `
relays:
  - name: db1
    source: mysql://repl@{source}
    storage: {size: 1Gi, className: test}
    antiAffinity: required
    secrets:
      source: {password: {name: passwords, key: both}}
      serve: {certificate: {name: relay-tls}, ca: {name: relay-tls, key: ca.crt}}
pipelines:
  - name: shop
    relay: db1
    config:
      name: {db}
      source: {url: "mysql://repl@{source}/{db}"}
      target: {url: "mysql://apply@{target}"}
    secrets:
      source: {password: {name: passwords, key: both}}
      target: {password: {name: passwords, key: both}}
serviceMonitor: {enabled: true}
`

const (
	relaySet = "copy-relay-db1"
	// relayComponent is the label of its pods.
	relayComponent = "relay-db1"
)

// relayRelease is the chart with two relays, and a pipeline that reads them.
type relayRelease struct {
	*chartRelease
	f *harness.Fixture
}

func TestDeployChartRelay(t *testing.T) {
	r := installRelays(t)
	for _, step := range []func(){r.feedsThePipeline, r.keepsItsBudget, r.rollsToPlainText, r.outlivesTheSource} {
		step()
	}
	r.run("", "helm", "uninstall", "copy")
	if left := r.kubectl("get", "statefulsets,services,poddisruptionbudgets", "--output=name"); left != "" {
		t.Errorf("uninstall leaves %s", left)
	}
	claims := r.kubectl("get", "persistentvolumeclaims", "--selector=app.kubernetes.io/instance=copy,app.kubernetes.io/component="+relayComponent, "--output=name")
	harness.Contains(t, claims, "binlog-"+relaySet+"-0", "binlog-"+relaySet+"-1")
}

func installRelays(t *testing.T) relayRelease {
	c := newCluster(t)
	c.addKind("ServiceMonitor")
	for _, name := range []string{"one", "two"} {
		c.addNode(name)
		c.run(fmt.Sprintf(`apiVersion: v1
kind: PersistentVolume
metadata: {name: %s}
spec: {storageClassName: test, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /unused}}
`, name), "kubectl", "create", "--filename=-")
	}
	files := map[string][]byte{}
	harness.Authority{}.Issue(t, files, "ca").Issue(t, files, "relay", "localhost")
	file := func(key, name string) string {
		return "--from-file=" + key + "=" + c.save("relay-"+name, string(files[name]))
	}
	c.kubectl("create", "secret", "generic", "relay-tls", file("tls.crt", "relay.pem"), file("tls.key", "relay-key.pem"), file("ca.crt", "ca.pem"))
	c.kubectl("create", "secret", "generic", "passwords", "--from-file=both="+c.save("password", servers.Password))

	f := harness.NewFixture(t, harness.Private(t, harness.CrashSafe(servers.MariaDB)), harness.LoadingTarget(t, servers.MariaDB))
	f.Write(harness.TwoTables)
	r := relayRelease{&chartRelease{kubelet: startKubelet(c)}, f}
	r.values = strings.NewReplacer("{source}", f.Source.Address(), "{target}", f.Target.Address(), "{db}", f.Database).Replace(relayValues)
	r.upgrade()
	r.relaysRolledOut()
	r.rolledOut("shop")
	return r
}

func (r relayRelease) relaysRolledOut() {
	r.Helper()
	r.kubectl("rollout", "status", "statefulset/"+relaySet, "--timeout="+harness.Patience.String())
}

func (r relayRelease) site(p pod) harness.Site {
	return harness.Site{Process: r.process(p).Process, Fixture: r.f, Address: r.process(p).ports["http"]}
}

// reads waits until the pipeline has brought a new row through one of these relays.
func (r relayRelease) reads(relays ...pod) {
	r.Helper()
	r.eventually("the pipeline reads a relay", func() bool {
		return slices.ContainsFunc(relays, func(p pod) bool { return r.site(p).Metric("relay_streams") > 0 })
	})
	r.f.Write("INSERT INTO a SELECT MAX(id)+1, 0 FROM a")
	r.f.Wait()
	r.f.Equal()
}

// inService waits until the relays' Service has both as ready, which is what gives each its name in the cluster's DNS.
func (r relayRelease) inService() {
	r.Helper()
	r.eventually("both relays are in their Service", func() bool {
		hosts := r.kubectl("get", "endpointslices", "--selector=kubernetes.io/service-name="+relaySet, "--output=jsonpath={.items[*].endpoints[?(@.conditions.ready==true)].hostname}")
		return slices.Equal(slices.Sorted(slices.Values(strings.Fields(hosts))), []string{relaySet + "-0", relaySet + "-1"})
	})
}

func (r relayRelease) feedsThePipeline() {
	relays := r.instances(relayComponent)
	r.reads(relays...)
	r.inService()
	for _, p := range relays {
		r.site(p).Reaches(1, "relay_reader_risk", r.f.Database+"@", `"safe"`)
	}
	harness.Contains(r.T, r.kubectl("get", "configmap/copy-shop", "--output=jsonpath={.data}"), "-1."+relaySet+"."+kubeNamespace+".svc:3307?ssl-mode=verify_identity")
	if pipeline := r.kubectl("get", "deployment/copy-shop", "--output=yaml"); strings.Contains(pipeline, "tls.key") {
		r.Error("the pipeline mounts the relay's key")
	}
	if stored := r.kubectl("get", "configmaps,statefulsets,pods", "--output=yaml"); strings.Contains(stored, servers.Password) {
		r.Error("a password is stored outside a Secret")
	}
	r.eventually("the scraper's Service lists the relays", func() bool {
		return strings.Contains(r.kubectl("get", "endpointslices", "--selector=kubernetes.io/service-name=copy", "--output=jsonpath={.items[*].ports[*].port}"), "9470")
	})
}

func (r relayRelease) keepsItsBudget() {
	relays := r.instances(relayComponent)
	r.kubectl("cordon", relays[0].Spec.NodeName)
	r.eventually("a relay is evicted", func() bool { return r.evict(relays[0]) == nil })
	if code := r.process(relays[0]).Wait(); code != 0 {
		r.Errorf("an evicted relay exits with %d", code)
	}
	r.reads(relays[1])
	err := r.evict(relays[1])
	if refusal, _ := errors.AsType[kubeError](err); refusal.code != http.StatusTooManyRequests {
		r.Fatalf("the eviction of the last relay gives %v", err)
	}
	r.kubectl("uncordon", relays[0].Spec.NodeName)
	r.replaced(relays[0])
}

// replaced waits until another pod of the same name is ready.
func (r relayRelease) replaced(old pod) {
	r.Helper()
	r.eventually(old.Metadata.Name+" is replaced", func() bool {
		return slices.ContainsFunc(r.instances(relayComponent), func(p pod) bool {
			return p.Metadata.Name == old.Metadata.Name && p.Metadata.UID != old.Metadata.UID && p.ready()
		})
	})
}

func (r relayRelease) rollsToPlainText() {
	before := r.instances(relayComponent)
	r.upgrade("relays[0].withoutTLS=true", "relays[0].secrets.serve=null")
	for _, p := range before {
		r.replaced(p)
	}
	r.relaysRolledOut()
	r.rolledOut("shop")
	r.reads(r.instances(relayComponent)...)
}

// outlivesTheSource also replaces both pods once the source is dead, so that all they serve comes from their volumes.
func (r relayRelease) outlivesTheSource() {
	r.exec(r.instances("shop")[0], "pause")
	r.f.Write("UPDATE b SET v=42")
	last := r.f.Value(r.f.Source, "SELECT @@gtid_binlog_pos")
	relays := r.instances(relayComponent)
	for _, p := range relays {
		r.eventually("the relay has the last commit", func() bool {
			_, status := r.site(p).Get("/status.json")
			return strings.Contains(status, fmt.Sprintf(`"end":%q`, last))
		})
	}
	harness.Must(r.T, r.f.Source.Crash(r.Context()))
	r.kubectl("delete", "pods", "--selector=app.kubernetes.io/component="+relayComponent, "--wait=false")
	for _, p := range relays {
		r.replaced(p)
	}
	r.inService()
	r.f.Expect(r.f.Target, "SELECT v FROM {db}.b", "1")
	r.exec(r.instances("shop")[0], "resume")
	r.eventually("the last commit arrives", func() bool { return r.f.Value(r.f.Target, "SELECT v FROM {db}.b") == "42" })
}

//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// buildImage builds the Dockerfile as "replicatord", with this machine's Go and its caches.
func (p podman) buildImage(clone terminal) {
	p.Helper()
	clone.run("go", "list", "-deps", "./cmd/replicatord") // fetches the modules, since the build has no network
	in := strings.Split(clone.run("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"), "\n")
	p.run("podman", "build", "--pull=never", "--network=none", "--tag=replicatord", "--build-arg=GO_IMAGE="+p.standIn("golang", in[0]),
		"--volume="+in[0]+":/host/go:ro", "--volume="+in[1]+":/host/modules:ro", "--volume="+in[2]+":/host/cache", clone.dir)
}

func (p podman) mysqlImage() string {
	p.Helper()
	bin, err := servers.Conda(p.Context(), string(servers.MySQL84), "mysql-server=8.4.2", "mysql-client=8.4.2")
	harness.Must(p.T, err)
	return p.standIn("mysql", filepath.Dir(bin))
}

func TestDeployImage(t *testing.T) {
	files := map[string][]byte{}
	harness.Authority{}.Issue(t, files, "ca").Issue(t, files, "server", "localhost")
	source := harness.Private(t, servers.Spec{Version: servers.MySQL84, Files: files, Flags: []string{"--ssl-cert={dir}/server.pem", "--ssl-key={dir}/server-key.pem"}})
	f := harness.NewFixture(t, source, harness.LoadingTarget(t, servers.MySQL84))
	f.Write(harness.TwoTables)

	// The source's CA is one of the roots of the image that builds, and is given in no other way.
	p, clone := newPodman(t), freshClone(t)
	p.run("podman", "run", "--name=roots", "--network=none", "localhost/debian", "sh", "-c", `echo "$0" >>/etc/ssl/certs/ca-certificates.crt`, string(files["ca.pem"]))
	p.run("podman", "commit", "roots", "localhost/debian")
	p.buildImage(clone)
	version := p.run("podman", "run", "--rm", "--network=none", "replicatord", "version")
	if harness.Contains(t, version, "(commit "+clone.run("git", "rev-parse", "HEAD")+")"); strings.Contains(version, "dirty") {
		t.Errorf("a clean clone gives %s", version)
	}
	t.Log(p.run("podman", "images", "--format={{.Size}}", "replicatord"))

	port, err := servers.FreePort(t.Context())
	harness.Must(t, err)
	listen := fmt.Sprint("127.0.0.1:", port)
	p.run("podman", "run", "--detach", "--name=instance", "--network=host", "--read-only", "--read-only-tmpfs=false", "--cap-drop=ALL", "--security-opt=no-new-privileges",
		"--env=REPLICATORD_SOURCE_PASSWORD="+servers.Password, "--env=REPLICATORD_TARGET_PASSWORD="+servers.Password, "replicatord",
		"run", "--name", f.Database, "--listen", listen, "--target", "mysql://apply@"+f.Target.Address(),
		"--source", fmt.Sprintf("mysql://repl@localhost:%d/%s?ssl-mode=verify_identity", source.Port, f.Database))
	f.Wait()
	f.Write("ALTER TABLE a ADD w INT; INSERT INTO a VALUES (2, 2, 2); DELETE FROM b")
	f.Wait()
	f.Equal()
	if code, body := harness.Get(t, http.DefaultClient, "http://"+listen+"/readyz"); code != http.StatusOK {
		t.Errorf("/readyz: %d %s", code, body)
	}
	harness.Contains(t, harness.Read(t, "/proc/"+p.run("podman", "inspect", "--format={{.State.Pid}}", "instance")+"/status"), "Uid:\t65532\t", "Gid:\t65532\t")
	// Docker gives a new volume the owner of this directory. Podman may give it to the container's user anyway, so a relay that runs proves nothing.
	state := "/proc/" + p.run("podman", "inspect", "--format={{.State.Pid}}", "instance") + "/root/var/lib/replicatord"
	if owners := p.run("stat", "--format=%u:%g", state, state+"/relay"); owners != "65532:65532\n65532:65532" {
		t.Errorf("the directories for a relay belong to %q", owners)
	}
	p.run("podman", "stop", "instance")
	if code := p.run("podman", "wait", "instance"); code != "0" {
		t.Errorf("stopped, it exits with %s", code)
	}
}

// TestDeployServerContainers runs tests that need each part of servers.host on servers in containers.
func TestDeployServerContainers(t *testing.T) {
	p := newPodman(t)
	image, network := p.mysqlImage(), p.serve()
	network.env = append(network.env, "REPLICATORD_SERVERS=containers", "REPLICATORD_IMAGE_MY84="+image)
	tests := filepath.Join(t.TempDir(), "failover.test")
	network.dir = "../failover"
	terminal{T: t, dir: network.dir}.run("go", "test", "-c", "-o", tests)
	output := network.run(tests, "-matrix", "-test.v", "-test.parallel=1", "-test.run=^TestServersFail$|^TestReplicaAsSource$/my84")
	harness.Contains(t, output, "--- PASS: TestServersFail ", "--- PASS: TestReplicaAsSource/my84 ")
	harness.Contains(t, p.run("podman", "events", "--stream=false", "--filter=event=start", "--format={{.Image}}"), image)
	if left := p.run("podman", "ps", "--all", "--quiet"); left != "" {
		t.Errorf("containers are left: %s", left)
	}
}

// Grafana has no stand-in, so of it only the files are checked.
func TestDeployCompose(t *testing.T) {
	p, clone := newPodman(t), freshClone(t)
	p.buildImage(clone)
	images := []string{"MYSQL_IMAGE=" + p.mysqlImage(), "PROMETHEUS_IMAGE=" + p.standIn("prometheus", filepath.Dir(harness.Debian(t, "prometheus", "prometheus")))}
	network := p.serve()
	network.dir, network.env = filepath.Join(clone.dir, "deploy", "compose"), append(network.env, images...)
	bin, err := servers.Conda(t.Context(), "compose", "docker-compose")
	harness.Must(t, err)
	compose := network.inside(filepath.Join(bin, "docker-compose"))

	_, err = compose.try("config")
	harness.Contains(t, fmt.Sprint(err), "write PASSWORD=")
	harness.Must(t, os.WriteFile(network.dir+"/.env", []byte("PASSWORD="+servers.Password+"\n"), 0o600))
	var project struct {
		Services map[string]struct {
			Volumes []struct{ Type, Source, Target string }
		}
	}
	harness.Must(t, json.Unmarshal([]byte(compose.run("config", "--format=json")), &project))
	grafana := map[string]string{}
	for _, volume := range project.Services["grafana"].Volumes {
		grafana[filepath.Dir(volume.Target)] = harness.Read(t, volume.Source)
	}
	harness.Contains(t, grafana[harness.Captures(`path: ([\w/]+)`, grafana["/etc/grafana/provisioning/dashboards"])[0]], `"uid": "replicatord"`)
	datasource := harness.Captures(`url: (\S+)`, grafana["/etc/grafana/provisioning/datasources"])[0]

	t.Cleanup(func() {
		if t.Failed() {
			t.Log(compose.try("logs", "--tail=20"))
		}
		compose.run("down", "--volumes", "--timeout=0")
	})
	compose.run("up", "--detach", "replicatord-a", "replicatord-b", "prometheus")
	verb := func(instance string, line ...string) []string {
		return slices.Concat([]string{"exec", "-T", instance, "replicatord"}, line)
	}
	compose.awaits("", verb("replicatord-a", "wait", "--timeout=1m")...)
	harness.Contains(t, compose.run(verb("replicatord-a", "verify")...), "shop.orders")
	curl := network.inside(harness.Debian(t, "curl", "curl"), "--fail", "--silent", "--show-error", "--get")
	for _, query := range []string{`count(up == 1) == 3`, `replicatord_relay_streams > 0`, `replicatord_relay_reader_risk{reader=~"shop@.*",risk="safe"} == 1`,
		`replicatord_role{role="standby"} == 1`, `replicatord_rows_total{table="shop.orders",operation="insert"} > 0`} {
		curl.awaits(`"value":[`, "--data-urlencode", "query="+query, "http://127.0.0.1:9090/api/v1/query")
	}
	harness.Contains(t, curl.run("http://127.0.0.1:9090/api/v1/rules"), "ReplicatordNoLeader")
	harness.Contains(t, curl.run("http://127.0.0.1:9469/readyz", "http://127.0.0.1:9470/readyz", "--write-out", "%{http_code} "), "200")
	compose.run("exec", "-T", "prometheus", "bash", "-c", ": </dev/tcp/"+strings.NewReplacer("http://", "", ":", "/").Replace(datasource))

	var before harness.Status
	harness.Must(t, json.Unmarshal([]byte(compose.run(verb("replicatord-a", "status", "--json")...)), &before))
	leader, _, _ := strings.Cut(before.Leader, ":")
	standby := map[string]string{"replicatord-a": "replicatord-b", "replicatord-b": "replicatord-a"}[leader]
	compose.run("stop", leader)
	compose.awaits(`"leader": "`+standby, verb(standby, "status", "--json")...)
	compose.run(verb(standby, "wait", "--timeout=1m")...)
	compose.run(verb(standby, "verify")...)

	// The relay's volume outlasts its container, and the relay outlasts the source.
	compose.awaits("the relay repl@relay:3307", verb(standby, "status")...)
	compose.run("stop", "--timeout=0", "source")
	compose.run("up", "--detach", "--no-deps", "--force-recreate", "relay")
	curl.awaits("ready", "http://127.0.0.1:9471/readyz")
	curl.awaits(`"state":"retrying"`, "http://127.0.0.1:9471/status.json")
	compose.awaits("the source does not answer", verb(standby, "status")...)
	compose.run("start", "source")
	compose.awaits("", verb(standby, "wait", "--timeout=1m")...)
}

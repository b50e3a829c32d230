//go:build deploy

package deploy

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// kubeTools runs the programs of Kubernetes with a home of their own, so that they can reach no cluster but the test's.
type kubeTools struct {
	*testing.T
	bin, home string
}

func newKubeTools(t *testing.T) kubeTools {
	t.Helper()
	bin, err := servers.Conda(t.Context(), "kubernetes", "kubernetes-helm", "kubernetes-server", "kubernetes-client", "etcd")
	harness.Must(t, err)
	return kubeTools{t, bin, t.TempDir()}
}

func (k kubeTools) command(program string, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(k.Context(), filepath.Join(k.bin, program), arguments...)
	command.Env = []string{"HOME=" + k.home, "KUBECONFIG=" + filepath.Join(k.home, "kubeconfig")}
	return command
}

// try returns stdout and stderr as one.
func (k kubeTools) try(stdin, program string, arguments ...string) (string, error) {
	command := k.command(program, arguments...)
	command.Stdin = strings.NewReader(stdin)
	output, err := command.CombinedOutput()
	return string(output), err
}

// run fails for a warning too, such as that of Pod Security about a template.
func (k kubeTools) run(stdin, program string, arguments ...string) string {
	k.Helper()
	output, err := k.try(stdin, program, arguments...)
	if err != nil || strings.Contains(strings.ToLower(output), "warning:") {
		k.Fatalf("%s %v: %v\n%s", program, arguments, err, output)
	}
	return output
}

func (k kubeTools) kubectl(arguments ...string) string {
	k.Helper()
	return k.run("", "kubectl", arguments...)
}

// save writes a file into the home, and returns its path.
func (k kubeTools) save(name, content string) string {
	k.Helper()
	path := filepath.Join(k.home, name)
	harness.Must(k.T, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// serve starts a program that ends with the test.
func (k kubeTools) serve(program string, arguments ...string) {
	k.Helper()
	command, log, done := k.command(program, arguments...), &daemon.Output{}, make(chan struct{})
	command.Stdout, command.Stderr = log, log
	harness.Must(k.T, daemon.Spawn(command, func(err error) {
		if k.Context().Err() == nil {
			text := log.String()
			k.Errorf("%s: %v\n%s", program, err, text[max(0, len(text)-3000):])
		}
		close(done)
	}))
	k.Cleanup(func() { <-done })
}

// cluster is a real control plane on loopback, with a namespace that enforces Pod Security `restricted`.
type cluster struct {
	kubeTools
	url, token string
	client     *http.Client
}

const (
	kubeNamespace = "replication"
	kubeCore      = "/api/v1/namespaces/" + kubeNamespace
)

func newCluster(t *testing.T) *cluster {
	t.Helper()
	port := func() string {
		n, err := servers.FreePort(t.Context())
		harness.Must(t, err)
		return fmt.Sprint(n)
	}
	files, roots, apiPort := map[string][]byte{}, x509.NewCertPool(), port()
	ca := harness.Authority{}.Issue(t, files, "ca")
	ca.Issue(t, files, "server", "localhost")
	roots.AddCert(ca.Certificate)
	c := &cluster{kubeTools: newKubeTools(t), url: "https://localhost:" + apiPort, token: rand.Text()}
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	file := func(name string) string { return c.save(name, string(files[name])) }
	kubeconfig := c.save("kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}], users: [{name: test, user: {token: %q}}],
  contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]}`+"\n", c.url, file("ca.pem"), c.token, kubeNamespace))

	etcd, peer := "http://127.0.0.1:"+port(), "http://127.0.0.1:"+port()
	c.serve("etcd", "--data-dir="+filepath.Join(c.home, "etcd"), "--unsafe-no-fsync", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	c.serve("kube-apiserver", "--etcd-servers="+etcd, "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+apiPort,
		"--tls-cert-file="+file("server.pem"), "--tls-private-key-file="+file("server-key.pem"), "--cert-dir="+c.home,
		"--token-auth-file="+c.save("tokens", c.token+",test,test,system:masters"), "--authorization-mode=RBAC",
		"--service-account-issuer="+c.url, "--service-account-key-file="+file("ca.pem"), "--service-account-signing-key-file="+file("ca-key.pem"),
		"--service-cluster-ip-range=10.0.0.0/24", "--endpoint-reconciler-type=none",
		"--disable-admission-plugins=TaintNodesByCondition") // no kubelet would lift that taint
	c.eventually("the API server is ready", func() bool { return c.call(http.MethodGet, "/readyz", "", nil) == nil })
	common := []string{"--kubeconfig=" + kubeconfig, "--leader-elect=false", "--secure-port=0"}
	c.serve("kube-scheduler", common...)
	c.serve("kube-controller-manager", append(common, "--controllers=deployment,replicaset,statefulset,persistentvolume-binder,endpointslice,cronjob,job,disruption,serviceaccount")...)

	c.kubectl("create", "namespace", kubeNamespace)
	c.kubectl("label", "namespace", kubeNamespace, "pod-security.kubernetes.io/enforce=restricted", "pod-security.kubernetes.io/warn=restricted")
	c.eventually("Pod Security refuses a plain pod", func() bool {
		output, _ := c.try("", "kubectl", "run", "plain", "--image=replicatord", "--dry-run=server")
		return strings.Contains(output, `is forbidden: violates PodSecurity "restricted`)
	})
	return c
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(2 * harness.Patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) || c.Failed() {
			c.Fatalf("never happened: %s", what)
		}
	}
}

// kubeError is a refusal by the API server.
type kubeError struct {
	code int
	text string
}

func (e kubeError) Error() string { return fmt.Sprint(e.code, " ", e.text) }

// call sends JSON, and decodes the answer unless into is nil.
func (c *cluster) call(method, path, body string, into any) error {
	request, err := http.NewRequestWithContext(c.Context(), method, c.url+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	if request.Header.Set("Content-Type", "application/json"); method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/strategic-merge-patch+json")
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode >= http.StatusMultipleChoices:
		return kubeError{response.StatusCode, string(bytes.TrimSpace(text))}
	case into == nil:
		return nil
	}
	return json.Unmarshal(text, into)
}

// addNode registers a node for the scheduler to fill.
func (c *cluster) addNode(name string) {
	c.Helper()
	harness.Must(c.T, c.call(http.MethodPost, "/api/v1/nodes", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"kubernetes.io/hostname": %[1]q}},
		"status": {"capacity": {"cpu": "4", "memory": "16Gi", "pods": "20"}}}`, name), nil))
}

// addKind lets the server store a kind of the Prometheus Operator's, with any fields.
func (c *cluster) addKind(kind string) {
	c.Helper()
	plural := strings.ToLower(kind) + "s"
	c.run(fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: %s, plural: %[1]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, plural, kind), "kubectl", "create", "--filename=-")
	c.eventually(kind+" is served", func() bool { return c.call(http.MethodGet, "/apis/monitoring.coreos.com/v1/"+plural, "", nil) == nil })
}

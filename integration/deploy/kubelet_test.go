//go:build deploy

package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// pod is what the tests read of one that the API server has stored.
type pod struct {
	Metadata struct{ Name, UID, DeletionTimestamp string }
	Spec     struct {
		NodeName, RestartPolicy string
		Hostname, Subdomain     string
		Containers              []podContainer
		Volumes                 []struct {
			Name                  string
			Projected             struct{ Sources []projection }
			PersistentVolumeClaim struct{ ClaimName string }
		}
	}
	Status struct {
		Phase      string
		Conditions []struct{ Type, Status string }
	}
}

type podContainer struct {
	Args  []string
	Env   []struct{ Name, Value string }
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                  []struct{ Name, MountPath string }
	LivenessProbe, ReadinessProbe *podProbe
	Resources                     struct{ Requests, Limits map[string]string }
	SecurityContext               struct{ ReadOnlyRootFilesystem bool }
}

type podProbe struct{ HTTPGet struct{ Path, Port string } }

type projection struct {
	ConfigMap *struct{ Name string }
	Secret    *struct {
		Name  string
		Items []struct{ Key, Path string }
	}
}

func (p pod) ready() bool {
	for _, c := range p.Status.Conditions {
		if c.Type == "Ready" {
			return c.Status == "True"
		}
	}
	return false
}

func (c *cluster) pods(selector string) ([]pod, error) {
	var list struct{ Items []pod }
	err := c.call(http.MethodGet, kubeCore+"/pods?labelSelector="+url.QueryEscape(selector), "", &list)
	return list.Items, err
}

// kubelet stands in for those of all nodes. It runs each scheduled pod as a process of the real binary, with the
// arguments, variables and files that the API server holds, and reports what its probes answer. It changes three
// things: a mount lies under a directory of the pod's or the claim's own, a port is a free one of the loopback, and
// the cluster's name for a pod's port becomes that port on localhost.
type kubelet struct {
	*cluster
	// mu guards running, which is by the pods' UIDs.
	mu      sync.Mutex
	running map[string]*podProcess
	// named holds the loopback's port for each name and port in the cluster. Only the goroutine that syncs uses it.
	named map[string]int
}

type podProcess struct {
	*daemon.Process
	name string
	// ports holds an address for each name.
	ports     map[string]string
	env       []string
	signalled bool
	// refresh writes the files of the pod's ConfigMaps again, and refreshedAt is when it last did.
	refresh     func() error
	refreshedAt time.Time
}

func startKubelet(c *cluster) *kubelet {
	k := &kubelet{cluster: c, running: map[string]*podProcess{}, named: map[string]int{}}
	var syncing sync.WaitGroup
	syncing.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); c.Context().Err() == nil; <-tick {
			if err := k.syncAll(); err != nil && c.Context().Err() == nil {
				c.Error(err)
				return
			}
		}
	})
	c.Cleanup(func() {
		syncing.Wait()
		for _, p := range k.running {
			if p.Wait(); strings.Contains(p.Stdout.String()+p.Stderr.String(), servers.Password) {
				c.Errorf("%s wrote a password", p.name)
			} else if c.Failed() {
				c.Logf("%s wrote:\n%.3000s", p.name, &p.Stderr)
			}
		}
	})
	return k
}

func (k *kubelet) process(p pod) *podProcess {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.running[p.Metadata.UID]
}

func (k *kubelet) syncAll() error {
	pods, err := k.pods("")
	for _, p := range pods {
		if p.Spec.NodeName == "" {
			continue
		}
		if err := k.sync(p); err != nil {
			return fmt.Errorf("pod %s: %w", p.Metadata.Name, err)
		}
	}
	return err
}

func (k *kubelet) sync(p pod) error {
	process, container := k.process(p), p.Spec.Containers[0]
	deleted := p.Metadata.DeletionTimestamp != ""
	switch {
	case process == nil:
		return k.start(p)
	case !harness.Exited(process.Process):
		if deleted && !process.signalled {
			process.signalled = true
			process.Signal(syscall.SIGTERM)
		}
		if !deleted && time.Since(process.refreshedAt) > time.Second {
			process.refreshedAt = time.Now()
			if err := process.refresh(); err != nil {
				return err
			}
		}
		if code := k.probe(process, container.LivenessProbe); code != 0 && code != http.StatusOK {
			return fmt.Errorf("the liveness probe gives %d", code)
		}
		return k.report(p, "Running", k.probe(process, container.ReadinessProbe) == http.StatusOK)
	case deleted:
		return k.change(http.MethodDelete, p, "?gracePeriodSeconds=0", "")
	case p.Spec.RestartPolicy != "Never" || process.Wait() != 0:
		return fmt.Errorf("it exited with %d", process.Wait())
	}
	return k.report(p, "Succeeded", false)
}

// probe returns the status of the answer, or 0 if there is none.
func (k *kubelet) probe(process *podProcess, probe *podProbe) int {
	if probe == nil {
		return http.StatusOK
	}
	address, found := process.ports[probe.HTTPGet.Port]
	if !found {
		return http.StatusNotFound
	}
	request, _ := http.NewRequestWithContext(k.Context(), http.MethodGet, "http://"+address+probe.HTTPGet.Path, nil)
	response, err := k.client.Do(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func (k *kubelet) report(p pod, phase string, ready bool) error {
	if p.Status.Phase == phase && p.ready() == ready {
		return nil
	}
	return k.change(http.MethodPatch, p, "/status", fmt.Sprintf(`{"status": {"phase": %q, "podIP": "192.0.2.1", "conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}]}}`,
		phase, map[bool]string{true: "True", false: "False"}[ready], time.Now().Format(time.RFC3339)))
}

// change is content with a pod that has gone.
func (k *kubelet) change(method string, p pod, rest, body string) error {
	err := k.call(method, kubeCore+"/pods/"+p.Metadata.Name+rest, body, nil)
	if refusal, ok := errors.AsType[kubeError](err); ok && refusal.code == http.StatusNotFound {
		return nil
	}
	return err
}

func (k *kubelet) start(p pod) (err error) {
	container, root := p.Spec.Containers[0], filepath.Join(k.home, p.Metadata.UID)
	process := &podProcess{name: p.Metadata.Name, ports: map[string]string{}}
	var moves []string
	for _, mount := range container.VolumeMounts {
		dir := root + mount.MountPath
		for _, volume := range p.Spec.Volumes {
			if claim := volume.PersistentVolumeClaim.ClaimName; volume.Name == mount.Name && claim != "" {
				dir = filepath.Join(k.home, "claims", claim)
			}
		}
		moves = append(moves, mount.MountPath+"/", dir+"/")
	}
	for _, port := range container.Ports {
		free, err := k.portOf(fmt.Sprintf("%s.%s.%s.svc:%d", cmp.Or(p.Spec.Hostname, p.Metadata.Name), p.Spec.Subdomain, kubeNamespace, port.ContainerPort))
		if err != nil {
			return err
		}
		process.ports[port.Name] = fmt.Sprint("127.0.0.1:", free)
		moves = append(moves, fmt.Sprint("=:", port.ContainerPort), "="+process.ports[port.Name])
	}
	moved := strings.NewReplacer(moves...)
	mount := func(leaveOut func(projection) bool) (err error) {
		for _, mount := range container.VolumeMounts {
			for _, volume := range p.Spec.Volumes {
				if volume.Name == mount.Name {
					err = errors.Join(err, k.project(slices.DeleteFunc(slices.Clone(volume.Projected.Sources), leaveOut), root+mount.MountPath, moved))
				}
			}
		}
		return err
	}
	process.refresh = func() error {
		err := mount(func(source projection) bool { return source.ConfigMap == nil })
		if refusal, ok := errors.AsType[kubeError](err); ok && refusal.code == http.StatusNotFound { // The release is being removed.
			return nil
		}
		return err
	}
	if err := mount(func(projection) bool { return false }); err != nil {
		return err
	}
	for _, v := range container.Env {
		process.env = append(process.env, v.Name+"="+moved.Replace(v.Value))
	}
	var arguments []string
	for _, argument := range container.Args {
		arguments = append(arguments, moved.Replace(argument))
	}
	if process.Process, err = harness.Binary.Start(k.Context(), process.env, arguments...); err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.running[p.Metadata.UID] = process
	return nil
}

var clusterAddress = regexp.MustCompile(`[\w.-]+\.svc:\d+`)

// portOf gives the same port each time, whether or not a pod of that name runs yet.
func (k *kubelet) portOf(address string) (_ int, err error) {
	if k.named[address] == 0 {
		k.named[address], err = servers.FreePort(k.Context())
	}
	return k.named[address], err
}

// project writes a volume's files, each at once.
func (k *kubelet) project(sources []projection, dir string, moved *strings.Replacer) (err error) {
	write := func(name string, content []byte) {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", content, 0o400), os.Rename(path+".new", path))
	}
	for _, source := range sources {
		if source.ConfigMap != nil {
			var stored struct{ Data map[string]string }
			err = errors.Join(err, k.call(http.MethodGet, kubeCore+"/configmaps/"+source.ConfigMap.Name, "", &stored))
			for name, text := range stored.Data {
				write(name, []byte(clusterAddress.ReplaceAllStringFunc(moved.Replace(text), func(address string) string {
					port, failure := k.portOf(address)
					err = errors.Join(err, failure)
					return fmt.Sprint("localhost:", port)
				})))
			}
		}
		if source.Secret != nil {
			var stored struct{ Data map[string][]byte }
			err = errors.Join(err, k.call(http.MethodGet, kubeCore+"/secrets/"+source.Secret.Name, "", &stored))
			for _, item := range source.Secret.Items {
				write(item.Path, stored.Data[item.Key])
			}
		}
	}
	return err
}

// exec is `kubectl exec POD -- replicatord VERB…`, which must succeed.
func (k *kubelet) exec(p pod, arguments ...string) string {
	k.Helper()
	verb, err := harness.Binary.Start(k.Context(), k.process(p).env, arguments...)
	harness.Must(k.T, err)
	if verb.Wait() != 0 {
		k.Fatalf("replicatord %v: %s%s", arguments, &verb.Stdout, &verb.Stderr)
	}
	return verb.Stdout.String()
}

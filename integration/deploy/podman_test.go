//go:build deploy

package deploy

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
)

// terminal runs programs in a directory, with variables besides the test's own.
type terminal struct {
	*testing.T
	dir string
	env []string
	// through is a command that runs the others, such as podman exec.
	through []string
}

func (s terminal) command(ctx context.Context, line ...string) *exec.Cmd {
	line = slices.Concat(s.through, line)
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Dir, command.Env = s.dir, append(os.Environ(), s.env...)
	return command
}

// try returns what a program wrote to stdout. It works in a cleanup too.
func (s terminal) try(line ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.Context()), 30*time.Minute)
	defer cancel()
	var stdout, stderr strings.Builder
	command := s.command(ctx, line...)
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", command, err, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String()), err
}

func (s terminal) run(line ...string) string {
	s.Helper()
	output, err := s.try(line...)
	harness.Must(s.T, err)
	return output
}

// awaits runs a program until it succeeds and prints this text.
func (s terminal) awaits(text string, line ...string) {
	s.Helper()
	for deadline := time.Now().Add(3 * harness.Patience); ; time.Sleep(250 * time.Millisecond) {
		output, err := s.try(line...)
		if err == nil && strings.Contains(output, text) {
			return
		}
		if time.Now().After(deadline) {
			s.Fatalf("%v never printed %q: %v\n%s", line, text, err, output)
		}
	}
}

// background runs a program until the test ends.
func (s terminal) background(line ...string) (pid int) {
	s.Helper()
	command, done := s.command(context.WithoutCancel(s.Context()), line...), make(chan struct{})
	harness.Must(s.T, daemon.Spawn(command, func(error) { close(done) }))
	s.Cleanup(func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		<-done
	})
	return command.Process.Pid
}

// inside runs the programs through one more.
func (s terminal) inside(line ...string) terminal {
	s.through = slices.Concat(s.through, line)
	return s
}

// podman is an engine with a store of its own, which holds localhost/debian.
type podman struct {
	terminal
	store string
}

func newPodman(t *testing.T) podman {
	t.Helper()
	for _, program := range []string{"podman", "runc", "iptables"} {
		harness.Debian(t, program, program)
	}
	store, err := os.MkdirTemp("", "podman-") //nolint:usetesting // t.TempDir is too long for its sockets
	harness.Must(t, err)
	p := podman{terminal{T: t, env: []string{"CONTAINERS_CONF=" + store + "/containers.conf", "CONTAINERS_STORAGE_CONF=" + store + "/storage.conf"}}, store}
	harness.Must(t, os.WriteFile(store+"/containers.conf", fmt.Appendf(nil, `
		[containers]
		default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
		log_driver = "k8s-file"
		[engine]
		runtime = "runc"
		cgroup_manager = "cgroupfs"
		events_logger = "file"
		tmp_dir = "%[1]s/tmp"
		[network]
		network_backend = "cni"
		network_config_dir = "%[1]s/networks"`, store), 0o600))
	harness.Must(t, os.WriteFile(store+"/storage.conf", fmt.Appendf(nil, `
		[storage]
		driver = "overlay"
		graphroot = "%[1]s/images"
		runroot = "%[1]s/run"
		[storage.options.overlay]
		skip_mount_home = "true"`, store), 0o600))
	t.Cleanup(func() {
		p.run("podman", "rm", "--all", "--force", "--time=0")
		harness.Must(t, os.RemoveAll(store))
	})
	p.run("podman", "import", debianRoot(t), "localhost/debian")
	return p
}

// debianRoot returns an archive of a small Debian, which it makes once.
func debianRoot(t *testing.T) string {
	t.Helper()
	const packages = "systemd,passwd,ca-certificates,git,rpm,bash-completion,zsh,fish"
	cache, err := os.UserCacheDir()
	harness.Must(t, err)
	path := filepath.Join(cache, "replicatord", "bookworm,"+packages+".tar")
	if _, err := os.Stat(path); err != nil {
		harness.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		terminal{T: t}.run(harness.Debian(t, "mmdebstrap", "mmdebstrap"), "--variant=essential", "--format=tar", "--include="+packages, "bookworm", path+".partial")
		harness.Must(t, os.Rename(path+".partial", path))
	}
	return path
}

// standIn builds a stage of standins/Containerfile around a directory's program.
func (p podman) standIn(stage, program string) (image string) {
	p.Helper()
	image = "localhost/stand-in/" + stage
	p.run("podman", "build", "--pull=never", "--network=none", "--layers=false", "--target="+stage, "--build-context=program="+program, "--tag="+image, "standins")
	return image
}

// serve starts the engine's API in a new network namespace, so that its bridges
// and port mappings leave the machine's alone. It returns a terminal in there.
func (p podman) serve() terminal {
	p.Helper()
	harness.Debian(p.T, "/usr/lib/cni/bridge", "containernetworking-plugins")
	harness.Debian(p.T, "/usr/lib/cni/dnsname", "golang-github-containernetworking-plugin-dnsname")
	harness.Debian(p.T, "dnsmasq", "dnsmasq-base")
	socket := "unix://" + p.store + "/api.sock"
	pid := p.background("unshare", "--net", "podman", "system", "service", "--time=0", socket)
	p.awaits("", "podman", "--url="+socket, "version")
	network := p.inside("nsenter", "--net", "--target="+strconv.Itoa(pid))
	network.env = slices.Concat(p.env, []string{"DOCKER_HOST=" + socket, "TESTCONTAINERS_RYUK_DISABLED=true"})
	network.run(harness.Debian(p.T, "ip", "iproute2"), "link", "set", "lo", "up")
	p.Cleanup(func() { network.run("podman", "rm", "--all", "--force", "--time=0") })
	return network
}

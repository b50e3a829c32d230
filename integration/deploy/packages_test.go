//go:build deploy

package deploy

import (
	"debug/buildinfo"
	"debug/elf"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// freshClone commits the working tree to a new repository, and returns a
// terminal in a clone of that, with Go's default flags.
func freshClone(t *testing.T) terminal {
	t.Helper()
	origin := terminal{T: t, dir: t.TempDir(), env: []string{
		"GOFLAGS=-buildvcs=auto", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@localhost",
	}}
	terminal{T: t, dir: "../.."}.run("sh", "-c", `git ls-files -z --cached --others --exclude-standard | tar -c --null -T - --ignore-failed-read | tar -x -C "$0"`, origin.dir)
	origin.run("sh", "-c", "git init && git add . && git commit -m 'The working tree'")
	clone := origin
	clone.dir = t.TempDir()
	origin.run("git", "clone", "file://"+origin.dir, clone.dir)
	return clone
}

func TestDeployGoInstall(t *testing.T) {
	clone, bin := freshClone(t), t.TempDir()
	if strings.Contains(clone.run("go", "mod", "edit", "-json"), `"Old"`) {
		t.Error("go.mod has a replace directive, which go install refuses in a published module")
	}
	clone.run("env", "GOBIN="+bin, "go", "install", "./cmd/replicatord")
	commit := clone.run("git", "rev-parse", "HEAD")
	harness.Must(t, os.RemoveAll(clone.dir))

	f := harness.Usual(t)
	t.Chdir(bin)
	f.Binary = daemon.Binary(filepath.Join(bin, "replicatord"))
	harness.Contains(t, terminal{T: t}.run(string(f.Binary), "version"), "(commit "+commit+")")
	f.Write(harness.TwoTables)
	p := f.Start()
	f.Wait()
	f.Write("ALTER TABLE a ADD w INT; INSERT INTO a VALUES (2, 2, 2); DELETE FROM b")
	f.Wait()
	f.Equal()
	f.Stop(p)
}

// TestDeployPackages makes a snapshot and then a release, and takes a host from the one to the other.
func TestDeployPackages(t *testing.T) {
	clone, dist := freshClone(t), t.TempDir()
	clone.run("make", "dist", "PLATFORMS=linux/"+runtime.GOARCH)
	clone.run("mv", "dist", dist+"/old")
	clone.run("sh", "-c", "echo '# A new hint.' >>deploy/packages/replicatord.yaml && git commit -am Release && git tag v1.0.0")
	clone.run("make", "dist")
	clone.run("mv", "dist", dist+"/new")
	commit := clone.run("git", "rev-parse", "HEAD")

	t.Run("files", func(t *testing.T) { checkRelease(terminal{T: t, dir: dist + "/new"}, commit) })
	rpmArch := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	for _, format := range []struct{ name, install, remove, zsh string }{
		{"deb", "dpkg --install --force-confold /dist/%s/*_" + runtime.GOARCH + ".deb", "dpkg --purge replicatord", "vendor-completions"},
		// Debian's rpm does not know what dpkg has installed.
		{"rpm", "rpm --upgrade --force-debian --nodeps /dist/%s/*." + rpmArch + ".rpm", "rpm --erase --force-debian replicatord", "site-functions"},
	} {
		t.Run(format.name, func(t *testing.T) {
			h := bootHost(t, dist)
			h.sh(fmt.Sprintf(format.install, "old"))
			h.refusesTheExample()
			h.configure()
			h.replicates()
			h.isConfined()
			h.reloads()
			h.outlivesCrashes()
			relay := h.startRelay()
			h.completes("/usr/share/zsh/" + format.zsh)

			config := h.run("cat", installedConfig)
			h.sh(fmt.Sprintf(format.install, "new"))
			harness.Contains(t, h.run("replicatord", "version"), "replicatord v1.0.0 (commit "+commit+")")
			h.f.Eventually("the new version runs", func() bool { return strings.Contains(h.metrics(), `version="v1.0.0"`) })
			h.f.Eventually("the new relay runs", func() bool { return strings.Contains(relay.metrics(), `version="v1.0.0"`) })
			if h.run("cat", installedConfig) != config || h.run("systemctl", "is-enabled", "replicatord") != "enabled" {
				t.Error("the upgrade changed the configuration, or disabled the service")
			}
			h.replicates()
			h.takesOtherPasswords()

			h.sh(format.remove)
			if h.property("ActiveState") != "inactive" || relay.property("ActiveState") != "inactive" || h.f.Status().Leader != "" {
				t.Error("it still runs")
			}
			if left := h.sh("find /usr /etc/systemd -name '*replicatord*'; find /etc -name replicatord.yaml"); left != "" {
				t.Errorf("the removal left:\n%s", left)
			}
			h.run("test", "-f", relayDirectory+"/index")
		})
	}
}

func checkRelease(dist terminal, commit string) {
	if checked := strings.Count(dist.run("sha256sum", "--check", "SHA256SUMS"), ": OK"); checked != 8 {
		dist.Errorf("%d files have checksums, want 4 archives and 4 packages", checked)
	}
	for _, platform := range []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"} {
		dir := dist.TempDir()
		dist.run("tar", "-xf", "replicatord_1.0.0_"+platform+".tar.gz", "-C", dir)
		build, err := buildinfo.ReadFile(dir + "/replicatord")
		harness.Must(dist.T, err)
		system, arch, _ := strings.Cut(platform, "_")
		harness.Contains(dist.T, build.String(), "GOOS="+system, "GOARCH="+arch, "CGO_ENABLED=0", "vcs.revision="+commit, "vcs.modified=false")
		if system != "linux" {
			continue
		}
		file, err := elf.Open(dir + "/replicatord")
		harness.Must(dist.T, err)
		if file.Section(".dynamic") != nil {
			dist.Errorf("%s is linked dynamically", platform)
		}
		harness.Must(dist.T, file.Close())
		// Each package holds its own architecture's binary.
		dist.run("dpkg-deb", "--extract", "replicatord_1.0.0_"+arch+".deb", dir)
		dist.run("cmp", dir+"/replicatord", dir+"/usr/bin/replicatord")
		digest, _, _ := strings.Cut(dist.run("sha256sum", dir+"/replicatord"), " ")
		rpm := "replicatord-1.0.0-1." + map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[arch] + ".rpm"
		harness.Contains(dist.T, dist.run(harness.Debian(dist.T, "rpm", "rpm"), "--query", "--package", "--qf", "[%{FILENAMES} %{FILEDIGESTS}\n]", rpm), "/usr/bin/replicatord "+digest)
	}
}

const installedConfig = "/etc/replicatord/replicatord.yaml"

// systemdHost is a container that systemd boots, on the servers' network.
type systemdHost struct {
	terminal
	engine podman
	f      *harness.Fixture
	// unit is the service that the methods look at, and listen is its HTTP address.
	unit, listen string
}

func bootHost(t *testing.T, dist string) systemdHost {
	t.Helper()
	port, err := servers.FreePort(t.Context())
	harness.Must(t, err)
	engine := newPodman(t)
	h := systemdHost{engine.inside("podman", "exec", "host"), engine, harness.Usual(t), "replicatord", fmt.Sprint("127.0.0.1:", port)}
	h.f.Write(harness.TwoTables)
	// Without SYS_ADMIN, systemd would pass over the unit's confinement in silence.
	engine.run("podman", "run", "--detach", "--name=host", "--network=host", "--systemd=always", "--cap-add=SYS_ADMIN",
		"--volume="+dist+":/dist:ro", "localhost/debian", "/lib/systemd/systemd")
	h.awaits("active", "systemctl", "is-active", "multi-user.target")
	h.run("mount", "--make-shared", "/run") // as on a host; else a service's credentials never reach it
	t.Cleanup(func() {
		if log := h.journal(); t.Failed() || strings.Contains(log, servers.Password) {
			t.Errorf("the journal ends with:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return h
}

func (h systemdHost) sh(script string) string {
	h.Helper()
	return h.run("sh", "-ec", script)
}

func (h systemdHost) journal() string { return h.run("journalctl", "--unit=replicatord*") }

func (h systemdHost) property(name string) string {
	return h.run("systemctl", "show", "--value", "--property="+name, h.unit)
}

func (h systemdHost) metrics() string {
	_, body := harness.Get(h.T, http.DefaultClient, "http://"+h.listen+"/metrics")
	return body
}

// The example's password files are missing, so it ends before it connects.
func (h systemdHost) refusesTheExample() {
	if complaints := h.sh("systemd-analyze verify " + h.unit + ".service 2>&1"); complaints != "" {
		h.Error(complaints)
	}
	h.Log(h.sh("systemd-analyze security --threshold=15 " + h.unit + ".service >/tmp/rating; tail -1 /tmp/rating"))
	if state := h.property("ActiveState") + " " + h.property("UnitFileState"); state != "inactive disabled" {
		h.Errorf("after the installation the service is %s", state)
	}
	h.run("systemctl", "start", h.unit)
	h.f.Eventually("it exits", func() bool { return h.property("ExecMainStatus") == "2" })
	if state := h.property("SubState"); state != "failed" {
		h.Fatalf("after a bad configuration the service is in %s", state)
	}
	h.awaits("cannot read the password file", "journalctl", "--unit="+h.unit)
}

// configure does as docs/install.md says.
func (h systemdHost) configure() {
	h.run("sed", "-i", "-e", "s|source.example:3306/shop|"+h.f.Source.Address()+"/"+h.f.Database+"|", "-e", "s|target.example:3306|"+h.f.Target.Address()+"|",
		"-e", "s|^name: default|name: "+h.f.Database+"|", "-e", "s|127.0.0.1:9469|"+h.listen+"|", installedConfig)
	h.sh("echo " + servers.Password + " | tee /etc/replicatord/source.password >/etc/replicatord/target.password")
	h.run("replicatord", "check", "--config", installedConfig)
	h.run("systemctl", "enable", "--now", "replicatord")
}

func (h systemdHost) replicates() {
	h.Helper()
	h.f.Write("INSERT INTO a SELECT MAX(id)+1, 0 FROM a; UPDATE b SET v=v+1")
	h.run("replicatord", "wait", "--timeout", harness.Patience.String(), "--config", installedConfig)
	h.f.Equal()
}

func (h systemdHost) isConfined() {
	process := "/proc/" + h.property("MainPID")
	harness.Contains(h.T, h.run("cat", process+"/status"), "Uid:\t"+h.run("id", "-u", "replicatord")+"\t", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1")
	harness.Contains(h.T, h.run("cat", process+"/mountinfo"), " / / ro,")
	harness.Contains(h.T, h.metrics(), "process_start_time_seconds", "process_open_fds")
	_, err := h.try("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "cat", "/etc/replicatord/source.password")
	harness.Contains(h.T, fmt.Sprint(err), "Permission denied")
}

func (h systemdHost) reloads() {
	pid := h.property("MainPID")
	h.sh("echo 'log_level: loud' >>" + installedConfig + "; systemctl reload replicatord")
	h.awaits("reload refused", "journalctl", "--unit=replicatord")
	h.sh("sed -i s/loud/debug/ " + installedConfig + "; systemctl reload replicatord")
	h.awaits("configuration reloaded", "journalctl", "--unit=replicatord")
	if h.replicates(); h.property("MainPID") != pid {
		h.Error("a reload has restarted the service")
	}
}

// Go ends on SIGQUIT as it does on a panic.
func (h systemdHost) outlivesCrashes() {
	for i, signal := range []string{"KILL", "QUIT"} {
		h.run("systemctl", "kill", "--signal="+signal, h.unit)
		h.f.Eventually("a restart after "+signal, func() bool { return h.property("NRestarts") == fmt.Sprint(i+1) })
		h.replicates()
	}
}

const relayDirectory = "/var/lib/replicatord/relay"

// startRelay does as docs/install.md says, and has the pipeline read the relay. It returns the host with the relay as its unit.
func (h systemdHost) startRelay() systemdHost {
	address := func() string {
		port, err := servers.FreePort(h.Context())
		harness.Must(h.T, err)
		return fmt.Sprint("127.0.0.1:", port)
	}
	relay, serve := h, address()
	relay.unit, relay.listen = "replicatord-relay", address()
	h.run("sed", "-i", "-e", "s|source.example:3306|"+h.f.Source.Address()+"|", "-e", "s|127.0.0.1:3307|"+serve+"|", "-e", "s|127.0.0.1:9470|"+relay.listen+"|",
		"-e", "s|source.password|relay.password|", "/etc/replicatord/relay.env")
	relay.refusesTheExample()
	h.sh("cp /etc/replicatord/source.password /etc/replicatord/relay.password; systemctl enable --now replicatord-relay")
	h.f.Eventually("the relay is ready", func() bool {
		code, _ := harness.Get(h.T, http.DefaultClient, "http://"+relay.listen+"/readyz")
		return code == http.StatusOK
	})
	relay.isConfined()
	if private := h.run("stat", "--format=%U %a", relayDirectory, relayDirectory+"/index"); private != "replicatord 700\nreplicatord 600" {
		h.Errorf("the relay's directory and index are %q", private)
	}
	h.sh("sed -i 's|# relay: .*|relay: mysql://repl@" + serve + "|' " + installedConfig + "; systemctl reload replicatord")
	isRead := func() { h.awaits("the relay repl@"+serve, "replicatord", "status", "--config", installedConfig) }
	isRead()
	relay.outlivesCrashes()
	isRead()
	h.replicates()
	return relay
}

// One password comes from the environment file, and one is a credential.
func (h systemdHost) takesOtherPasswords() {
	h.sh(`cd /etc/replicatord
		echo "REPLICATORD_SOURCE_PASSWORD='$(cat source.password)'" >environment
		rm source.password
		install -m 600 target.password /root/target.password && rm target.password
		mkdir -p /run/systemd/system/replicatord.service.d
		printf '%s\n' '[Service]' 'LoadCredential=target:/root/target.password' 'Environment=REPLICATORD_TARGET_PASSWORD_FILE=%d/target' \
			>/run/systemd/system/replicatord.service.d/credentials.conf
		systemctl daemon-reload
		systemctl restart replicatord`)
	h.f.Write("UPDATE b SET v=v+1")
	h.f.Wait()
	h.f.Equal()
}

// completes presses Tab in each shell, with the installed script and with the verb's.
func (h systemdHost) completes(zshFunctions string) {
	const keys = "replicatord stat\t--js\t--conf\t/etc/replicatord/repl\t"
	for i, c := range []struct{ shell, setup string }{
		{"bash", ". /usr/share/bash-completion/bash_completion"},
		{"bash", `eval "$(replicatord completion bash)"`},
		{"zsh -f", "bindkey -e; fpath+=" + zshFunctions + "; autoload compinit; compinit -D"},
		{"zsh -f", `bindkey -e; autoload compinit; compinit -D; compdef -d replicatord; eval "$(replicatord completion zsh)"`},
		{"fish", ""},
		{"fish", "set fish_complete_path; replicatord completion fish | source"},
	} {
		command := h.engine.inside("podman", "exec", "--interactive", "--tty", "host").command(h.Context(), strings.Fields(c.shell)...)
		keyboard, err := pty.StartWithSize(command, &pty.Winsize{Rows: 24, Cols: 200})
		harness.Must(h.T, err)
		var screen daemon.Output
		go func() { _, _ = io.Copy(&screen, keyboard) }()
		fmt.Fprintf(keyboard, "%s\necho re''ady\n", c.setup)
		h.f.Eventually(c.shell+" is ready", func() bool { return strings.Contains(screen.String(), "ready") })
		// Ctrl-A and Ctrl-E make an echo of the completed line.
		file := fmt.Sprint("/tmp/typed", i)
		fmt.Fprintf(keyboard, "%s\x01echo \x05 >%s; exit\n", keys, file)
		harness.Must(h.T, command.Wait())
		harness.Must(h.T, keyboard.Close())
		if got := h.run("cat", file); got != "replicatord status --json --config "+installedConfig {
			h.Errorf("%s after %q completes to %q", c.shell, c.setup, got)
		}
	}
}

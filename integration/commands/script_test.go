package commands

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// Each script has a database and a pipeline of its name, so that its output is the same in every run.
func TestScripts(t *testing.T) {
	t.Parallel()
	sides := map[string]*servers.Server{"source": harness.GTIDSource(t, servers.MySQL84), "target": harness.StockTarget(t, servers.MySQL84)}
	testscript.Run(t, testscript.Params{
		Dir: "../scripts",
		Setup: func(env *testscript.Env) error {
			name := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
			for key, value := range map[string]string{
				"PATH": filepath.Dir(string(harness.Binary)), "SOURCE": sides["source"].Address(), "TARGET": sides["target"].Address(), "REPLICATORD_STATE_DATABASE": name + "_state",
				"REPLICATORD_SOURCE": sides["source"].URL("repl", name), "REPLICATORD_TARGET": sides["target"].URL("apply", ""),
			} {
				env.Setenv(key, value)
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"sql": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(sides[args[0]].Script(t.Context(), "", args[1]))
			},
			// exits runs replicatord, which must exit with this code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				if exit, ok := errors.AsType[*exec.ExitError](ts.Exec("replicatord", args[1:]...)); ok {
					code = exit.ExitCode()
				}
				if strconv.Itoa(code) != args[0] {
					ts.Fatalf("it exited with %d", code)
				}
			},
		},
	})
}

// inTerminal runs a verb on a terminal.
func inTerminal(f *harness.Fixture, verb string, arguments ...string) (screen *daemon.Output, interrupt func()) {
	f.Helper()
	command := exec.CommandContext(f.Context(), string(harness.Binary), slices.Concat([]string{verb, "--source", f.SourceURL, "--target", f.TargetURL, "--name", f.Database}, f.Flags, arguments)...)
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Rows: 30, Cols: 160})
	harness.Must(f.T, err)
	screen = &daemon.Output{}
	go func() { _, _ = io.Copy(screen, terminal) }()
	f.Cleanup(func() {
		_ = command.Wait()
		if terminal.Close(); f.Failed() {
			f.Logf("the terminal got %.4000q", screen)
		}
	})
	return screen, func() {
		_, err := terminal.WriteString("\x03")
		harness.Must(f.T, cmp.Or(err, command.Wait()))
	}
}

func TestTerminal(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	// A rate takes two samples, which can be 5 seconds apart. So the work crawls until its bar has been seen.
	const settings, crawl = "batch_bytes: 64KiB\ntarget_triggers: allow\n", "throttle: {rows_per_second: 100}"
	f.Configure(settings + crawl)
	f.Write(harness.Thousands + harness.Numbers(4000) + "; ANALYZE TABLE t")
	shows := func(screen *daemon.Output, pattern string) {
		t.Helper()
		f.Eventually(pattern, func() bool { return regexp.MustCompile(pattern).MatchString(screen.String()) })
	}
	screen, interrupt := inTerminal(f, "run", "--watch-config")
	reload := func(throttle string) {
		t.Helper()
		const done = "configuration reloaded"
		before := strings.Count(screen.String(), done)
		harness.Must(t, os.WriteFile(f.Flags[1], []byte(settings+throttle), 0o600))
		f.Eventually(done, func() bool { return strings.Count(screen.String(), done) > before })
	}
	shows(screen, `copy +\[=+>-+\] +[\d,]+ of [\d,]+ rows, [\d,]+/s, (\d+m)?\d+s left`)
	reload("")
	shows(screen, `\d\d:\d\d:\d\d  INFO  table is live`)
	reload(crawl)
	verifying, _ := inTerminal(f, "verify")
	shows(verifying, `verify +\[.*/s, (\d+m)?\d+s left`)
	reload("")
	shows(verifying, `4000 +0 +0 +equal`)

	watching, stopWatching := inTerminal(f, "status", "--watch")
	shows(watching, `state +following`)
	f.Verb(0, "pause")
	shows(watching, `\x1b\[2Jpipeline.*\r\nstate +paused`)
	stopWatching()

	f.Meddle("CREATE TRIGGER slow BEFORE UPDATE ON t FOR EACH ROW DO SLEEP(0.0005)")
	f.Write(strings.Repeat("UPDATE t SET pad=LEFT(CONCAT(RAND(), pad), 100) WHERE id<300;", 200))
	f.Verb(0, "resume")
	shows(screen, `catch-up +\[.*iB of .*iB, .*B/s, \w+ left`)
	interrupt()
}

package cutover

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// undoPoints are passed only by a switch that fails. A run makes it fail at provokedAt, when all that an undo takes back has been done.
var undoPoints = []string{"cutover-reopened", "cutover-undoing", "cutover-undone"}

const provokedAt = "cutover-started"

// hookPoints reads the points from the code, so that a new step is tested without anyone's thinking of it.
func hookPoints(t *testing.T) (ofLeader, ofCommand []string) {
	t.Helper()
	files, err := filepath.Glob("../../internal/cutover/*.go")
	harness.Must(t, err)
	for _, file := range files {
		points := harness.Captures(`"(cutover-[a-z-]+)"`, harness.Read(t, file))
		switch {
		case strings.HasSuffix(file, "_test.go"):
		case filepath.Base(file) == "requester.go":
			ofCommand = append(ofCommand, points...)
		default:
			ofLeader = append(ofLeader, points...)
		}
	}
	slices.Sort(ofLeader)
	if !within(undoPoints, ofLeader) || len(ofCommand) == 0 {
		t.Fatalf("the leader's points are %v, and the command's %v", ofLeader, ofCommand)
	}
	return slices.Compact(ofLeader), ofCommand
}

// cast says which processes take part in a switch.
type cast int

const (
	withStandby cast = iota
	withoutStandby
	// commandLeads has no daemon.
	commandLeads
)

// serverKind says what keeps the servers' fence over a restart.
type serverKind string

const (
	persisted serverKind = "persisted"
	inMyCnf   serverKind = "my.cnf"
	forgotten serverKind = "forgotten"
)

var specs = map[serverKind]servers.Spec{
	persisted: harness.CrashSafe(servers.MySQL84),
	inMyCnf:   harness.CrashSafe(servers.MariaDB, "--read-only=ON"),
	forgotten: harness.CrashSafe(servers.MariaDB),
}

// fault is something that goes wrong while a process is held at a point.
type fault struct {
	name    string
	servers serverKind
	cast    cast
	// byTimeout is set if the switch may be settled only once its timeout has passed.
	byTimeout bool
	// alternates is set if each point is tried in one direction only, and the next point in the other.
	alternates bool
	// inject returns once the switch is settled, and a daemon runs.
	inject func(*run)
}

var leaderFaults = []fault{
	{name: "kill with a standby", servers: inMyCnf, cast: withStandby, inject: func(r *run) {
		r.held.Kill()
		r.settled(r.asRecorded())
	}},
	{name: "kill with the command", servers: inMyCnf, cast: withoutStandby, byTimeout: true, inject: func(r *run) {
		r.held.Kill()
		r.settled(r.asRecorded())
		r.Start()
	}},
	{name: "kill with neither", servers: inMyCnf, cast: withoutStandby, inject: func(r *run) {
		r.killCommand()
		r.held.Kill()
		r.Start()
		r.settled(r.asRecorded())
	}},
	{name: "freeze with a standby", servers: inMyCnf, cast: withStandby, inject: func(r *run) {
		r.held.Signal(syscall.SIGSTOP)
		r.settled(r.asRecorded())
		r.thawLeader()
	}},
	{name: "freeze with the command", servers: inMyCnf, cast: withoutStandby, byTimeout: true, inject: func(r *run) {
		r.held.Signal(syscall.SIGSTOP)
		r.settled(r.asRecorded())
		r.thawLeader()
	}},
	{name: "freeze over a further switch", servers: inMyCnf, cast: withStandby, inject: func(r *run) {
		r.held.Signal(syscall.SIGSTOP)
		r.settled(r.asRecorded())
		r.commandEnds()
		r.switchOver()
		r.thawLeader()
	}},
	{name: "terminate", servers: inMyCnf, cast: withoutStandby, inject: func(r *run) {
		r.command.Signal(syscall.SIGSTOP) // The leader must leave nothing to it.
		r.held.Signal(syscall.SIGTERM)
		r.release()
		r.Exits(r.held, 0)
		r.settled(r.unlessDecided())
		r.command.Signal(syscall.SIGCONT)
		r.Start()
	}},
	{name: "terminate a command that leads", servers: inMyCnf, cast: commandLeads, alternates: true, inject: func(r *run) {
		r.terminateCommand()
		r.Start()
	}},
}

var commandFaults = []fault{
	{name: "kill the command", servers: inMyCnf, cast: withoutStandby, inject: func(r *run) {
		r.killCommand()
		r.settled(nil)
	}},
	{name: "freeze the command", servers: inMyCnf, cast: withoutStandby, inject: func(r *run) {
		r.command.Signal(syscall.SIGSTOP)
		r.awaitNonePending()
		r.app.WritesTo(r.writable())
		r.command.Signal(syscall.SIGCONT)
		r.release()
		<-r.command.Done()
		r.settled(r.new)
	}},
	{name: "terminate the command", servers: inMyCnf, cast: withoutStandby, inject: (*run).terminateCommand},
}

var serverFaults = []fault{
	{name: "restart the old primary", servers: persisted, cast: withoutStandby, inject: func(r *run) { r.restart(r.old) }},
	{name: "restart the new primary", servers: persisted, cast: withoutStandby, inject: func(r *run) { r.restart(r.new) }},
	{name: "go on without the old primary", servers: inMyCnf, cast: withStandby, alternates: true, inject: func(r *run) { r.goOnWithout(r.old) }},
	{name: "go on without the new primary", servers: inMyCnf, cast: withStandby, alternates: true, inject: func(r *run) { r.goOnWithout(r.new) }},
	{name: "write past a lost fence", servers: forgotten, cast: withoutStandby, alternates: true, inject: (*run).writePastALostFence},
}

// trial is a fault at a point, in one direction.
type trial struct {
	fault
	point string
	// inCommand is set if the point is one of the command's own.
	inCommand, back bool
}

func (t trial) String() string {
	return fmt.Sprintf("%s at %s %s", t.name, strings.TrimPrefix(t.point, "cutover-"), map[bool]string{false: "forward", true: "back"}[t.back])
}

// allTrials returns the trials by the pair of servers that they share.
func allTrials(t *testing.T) map[string][]trial {
	t.Helper()
	groups := map[string][]trial{}
	add := func(group string, f fault, points []string, inCommand bool) {
		for _, point := range points {
			for range map[bool]int{false: 2, true: 1}[f.alternates] {
				groups[group] = append(groups[group], trial{f, point, inCommand, len(groups[group])%2 == 1})
			}
		}
	}
	ofLeader, ofCommand := hookPoints(t)
	for _, f := range slices.Concat(leaderFaults, serverFaults) {
		add(f.name, f, ofLeader, false)
	}
	for _, f := range serverFaults {
		if f.servers != forgotten { // The leader is not held, so the write might come after the fence is up again.
			add(f.name, f, ofCommand, true)
		}
	}
	for _, f := range commandFaults {
		add("the command", f, ofCommand, true)
	}
	return groups
}

// sample holds the points at which each fault is tried without -matrix.
var sample = map[string]string{
	"kill with a standby":           "cutover-committed",
	"kill with neither":             "cutover-triggers",
	"kill with the command":         "cutover-undoing",
	"freeze with a standby":         "cutover-proven",
	"freeze with the command":       "cutover-committed",
	"freeze over a further switch":  "cutover-opened",
	"terminate":                     "cutover-drained",
	"kill the command":              "cutover-requested",
	"restart the old primary":       "cutover-proven",
	"restart the new primary":       "cutover-triggers",
	"go on without the old primary": "cutover-committed",
	"write past a lost fence":       "cutover-committed",
}

// sampleTrials shares one pair among all the faults that can, in alternating directions.
func sampleTrials(t *testing.T) map[string][]trial {
	t.Helper()
	all, groups := slices.Concat(slices.Collect(maps.Values(allTrials(t)))...), map[string][]trial{}
	for _, name := range slices.Sorted(maps.Keys(sample)) {
		i := slices.IndexFunc(all, func(each trial) bool { return each.name == name && each.point == sample[name] })
		if i < 0 {
			t.Fatalf("there is no trial %q at %s", name, sample[name])
		}
		chosen, group := all[i], string(all[i].servers)
		chosen.back = len(groups[group])%2 == 1
		groups[group] = append(groups[group], chosen)
	}
	return groups
}

// Each run must end with one writable server, of which the command tells, and with each acknowledged write and its effect once on both.
func TestFaultsAtEveryStep(t *testing.T) {
	t.Parallel()
	groups := sampleTrials(t)
	if *harness.Matrix {
		groups = allTrials(t)
	}
	for group, trials := range groups {
		t.Run(group, func(t *testing.T) {
			t.Parallel()
			for left := trials; len(left) > 0; {
				next := left
				left = nil
				t.Run("servers", func(t *testing.T) { left = runOnOnePair(t, next) })
			}
		})
	}
}

// runOnOnePair returns the trials that follow the first to fail. They need other servers, since nothing is known of these.
func runOnOnePair(t *testing.T, trials []trial) (left []trial) {
	p := newPair(t, specs[trials[0].servers])
	p.CatchUp()
	for i, each := range trials {
		if !t.Run(each.String(), func(t *testing.T) { newRun(t, p, each).do() }) {
			return trials[i+1:]
		}
	}
	p.switchOver() // After each of the other runs, the next has shown that a switch is possible.
	return nil
}

// run is a trial on its way.
type run struct {
	*pair
	trial
	old, new *servers.Server
	app      *harness.Application
	// held is the process that the hook holds. It is the leader, or else the command.
	held, command *daemon.Process
	// phase is the new primary's when the fault comes.
	phase string
	// outcome is the primary once the switch is settled.
	outcome *servers.Server
	// traffic is a file that the user's hook writes the primary's port to.
	traffic string
}

// newRun lends a pair to a subtest, whose processes end with it.
func newRun(t *testing.T, shared *pair, each trial) *run {
	t.Helper()
	f := *shared.Fixture
	f.T, f.Started, f.Env = t, nil, slices.Clone(f.Env)
	r := &run{pair: &pair{harness.Switchable{Fixture: &f}, shared.primary, shared.replica}, trial: each}
	t.Cleanup(func() {
		shared.primary, shared.replica = r.primary, r.replica
		for _, p := range f.Started {
			p.Kill()
			if output := p.Stderr.String(); strings.Contains(output, servers.Password) || strings.Contains(output, "goroutine ") {
				t.Error("the output holds a password, a race or a panic")
			}
		}
		for _, p := range f.Started {
			if output := p.Stderr.String(); t.Failed() && output != "" {
				t.Logf("replicatord wrote:\n%s", output[max(0, len(output)-4000):])
			}
		}
	})
	return r
}

func (r *run) do() {
	if r.goesBack() != r.back {
		r.switchOver()
	}
	r.old, r.new = r.primary, r.replica
	r.Exec(r.old, fmt.Sprintf("DELETE FROM %s.writes; DELETE FROM %[1]s.effects", r.Database))
	if !r.byTimeout { // The command would leave a hook much longer to a frozen leader.
		r.traffic = filepath.Join(r.TempDir(), "traffic")
		harness.Must(r.T, os.WriteFile(r.traffic, fmt.Appendln(nil, r.old.Port), 0o600))
		r.Env = append(r.Env, "REPLICATORD_CUTOVER_HOOK=echo $CUTOVER_PORT >"+r.traffic)
	}
	r.reachPoint()
	if r.phase = r.pendingPhase(); !r.inCommand && r.Writable(r.old) && r.Writable(r.new) {
		r.Fatal("both servers are writable")
	}
	r.inject(r)
	r.commandEnds()
	r.audit(r.app)
	if r.traffic != "" && harness.Read(r.T, r.traffic) != fmt.Sprintln(r.primary.Port) {
		r.Fatal("the hook has left the traffic with the replica")
	}
	if r.primary == r.old && r.outcome == r.old {
		r.switchOver()
	}
}

func holds(p *daemon.Process, point string) bool {
	return strings.Contains(p.Stderr.String(), "hook "+point+"\n")
}

// reachPoint starts the processes and the switch, and returns once the hook holds.
func (r *run) reachPoint() {
	hook, provoke := []string{"REPLICATORD_HOOK=" + r.point + " 1 hold"}, slices.Contains(undoPoints, r.point)
	if provoke {
		hook[0] += "," + provokedAt + " 1 hold"
	}
	ofLeader, ofCommand := hook, []string(nil)
	if r.inCommand || r.cast == commandLeads {
		ofLeader, ofCommand = nil, hook
	}
	if r.cast != commandLeads {
		r.held = r.Launch(ofLeader, "run")
		r.Await(r.held, `"leading"`)
	}
	if r.cast == withStandby {
		r.Await(r.Start(), "standing by")
	}
	if r.byTimeout { // The command waits for the pipeline only as long as its timeout.
		r.Wait()
	}
	r.app = r.startApplication()
	r.app.WritesTo(r.old)
	timeout := map[bool]string{true: "3s", false: "1m"}[r.byTimeout]
	r.Eventually("the hook holds", func() bool {
		if r.command == nil {
			r.command = r.Launch(ofCommand, "cutover", "--yes", "--json", "--timeout", timeout, fmt.Sprint("--back=", r.back))
			if ofCommand != nil {
				r.held = r.command
			}
		}
		switch ended := harness.Exited(r.command); {
		case holds(r.held, r.point):
			return true
		case provoke && holds(r.held, provokedAt):
			r.Exec(r.old, "INSERT INTO "+r.Database+".notes VALUES ()") // The proof of the fence finds this.
			r.release()
			provoke = false
		case ended && r.byTimeout && r.command.Wait() == 1: // A busy machine can make the short timeout pass before the point.
			harness.Contains(r.T, r.command.Stderr.String()+blockersOf(r.command), "timeout")
			r.command = nil
		case ended:
			r.Fatalf("the command has ended before the point, with the blockers %s", blockersOf(r.command))
		}
		return false
	})
}

func blockersOf(command *daemon.Process) string {
	var out harness.CutoverOutput
	_ = json.Unmarshal([]byte(command.Stdout.String()), &out) // There is none if it has made no plan.
	return fmt.Sprint(out.Plan.Blockers)
}

func (r *run) release() { fmt.Fprintln(r.held.Stdin) }

// pendingPhase returns "" if the new primary records no switch that has yet to be done or undone.
func (r *run) pendingPhase() string {
	return r.Value(r.new, `SELECT MAX(JSON_UNQUOTE(JSON_EXTRACT(CONVERT(plan USING utf8mb4), '$.phase'))) FROM _replicatord.replicatord_tables
		WHERE target_database='' AND target_table='cutover'`)
}

func (r *run) awaitNonePending() {
	r.Helper()
	r.Eventually("the switch is settled", func() bool { return r.pendingPhase() == "" })
}

// unlessDecided returns the server that must be the primary whatever happens, or nil if either may.
func (r *run) unlessDecided() *servers.Server {
	switch {
	case slices.Contains(undoPoints, r.point):
		return r.old
	case slices.Contains([]string{"committed", "opened", "releasing"}, r.phase):
		return r.new
	}
	return nil
}

// asRecorded is unlessDecided for a leader that takes no further step. No one else may commit a switch that it has begun.
func (r *run) asRecorded() *servers.Server {
	if r.phase == "begun" {
		return r.old
	}
	return r.unlessDecided()
}

func (r *run) writable() *servers.Server {
	if r.Writable(r.new) {
		return r.new
	}
	return r.old
}

// settled waits for the end of the switch, and demands that exactly one server is writable then. That must be want, unless want is nil.
func (r *run) settled(want *servers.Server) {
	r.Helper()
	r.awaitNonePending()
	if r.outcome = r.writable(); want != nil {
		r.outcome = want
	}
	r.ExpectPrimary(r.outcome)
	if r.outcome == r.new {
		r.swap()
	}
}

// commandEnds demands that the command, unless it was killed, tells the outcome truly.
func (r *run) commandEnds() {
	r.Helper()
	if r.command == nil {
		return
	}
	if r.outcome == r.old {
		harness.Contains(r.T, r.Exits(r.command, 1).Stderr.String(), "cutover_undone: "+r.old.Address()+" is still the primary")
	} else {
		r.commandNamesNewPrimary()
		r.Exits(r.command, 0)
	}
	r.command = nil
}

func (r *run) commandNamesNewPrimary() {
	r.Helper()
	r.command.Wait()
	var out harness.CutoverOutput
	harness.Must(r.T, json.Unmarshal([]byte(r.command.Stdout.String()), &out))
	if out.Switched == nil || out.Switched.Primary != r.new.Address() {
		r.Fatalf("the switch has committed, and the command says %+v", out.Switched)
	}
}

// thawLeader returns once the instance has done what it would with its old knowledge, and takes part again.
func (r *run) thawLeader() {
	before := len(r.held.Stderr.String())
	r.held.Signal(syscall.SIGCONT)
	r.release()
	r.Eventually("the thawed instance takes part again", func() bool {
		since := r.held.Stderr.String()[before:]
		return strings.Contains(since, `"leading"`) || strings.Contains(since, "standing by")
	})
}

func (r *run) killCommand() {
	r.command.Kill()
	r.command = nil
}

func (r *run) terminateCommand() {
	r.command.Signal(syscall.SIGTERM)
	r.release()
	r.command.Wait()
	r.settled(r.unlessDecided())
}

// goOn releases the hook. A command that is held may not have made its request yet.
func (r *run) goOn() {
	if r.release(); r.inCommand {
		r.command.Wait()
	}
}

func (r *run) restart(s *servers.Server) {
	harness.Must(r.T, s.Crash(r.Context()))
	harness.Must(r.T, s.Revive(r.Context()))
	r.goOn()
	r.settled(r.unlessDecided())
}

// goOnWithout lets the switch run into a server that is down, and that comes back read-only, as its my.cnf says.
func (r *run) goOnWithout(s *servers.Server) {
	harness.Must(r.T, s.Crash(r.Context()))
	r.release()
	harness.Must(r.T, s.Revive(r.Context()))
	if r.inCommand {
		r.command.Wait()
	}
	r.awaitNonePending()
	// A primary that restarts before the switch has begun, or after its last step there, is the operator's to open.
	isPrimary := (s == r.new) == (r.Status().Direction == map[bool]string{false: "reverse", true: "forward"}[r.back])
	untouched := r.inCommand || r.phase == "requested" || r.phase == "releasing" || r.point == "cutover-undoing" || r.point == "cutover-undone"
	if isPrimary && untouched {
		r.Exec(s, "SET GLOBAL read_only=OFF")
	}
	r.settled(r.unlessDecided())
}

// writePastALostFence has the application write to an old primary that has restarted without its fence. If the switch is undone, that
// write is as good as any. Otherwise it must be reported, and block the way back until the operator has dealt with it.
func (r *run) writePastALostFence() {
	r.app.Stop()
	harness.Must(r.T, r.old.Crash(r.Context()))
	harness.Must(r.T, r.old.Revive(r.Context()))
	_, err := r.OpenAsApplication(r.old).ExecContext(r.Context(), "INSERT INTO notes VALUES ()")
	harness.Must(r.T, err)
	r.release()
	r.awaitNonePending()
	r.Eventually("one server is fenced", func() bool { return !r.Writable(r.old) || !r.Writable(r.new) })
	if r.settled(r.unlessDecided()); r.outcome == r.new {
		r.commandNamesNewPrimary()
		if r.command.Wait() != 0 { // It may end before the write is found.
			harness.Contains(r.T, r.command.Stderr.String(), "cutover_unfinished", "fence_breached")
		}
		r.command = nil
		harness.Contains(r.T, r.Blocked("fence_breached").Message, "writes to "+r.Database+".notes have got past the fence")
		r.Eventually("status counts one lost fence", func() bool { return r.Status().Cutover.FenceRestores == 1 })
		harness.Contains(r.T, fmt.Sprint(r.Cutover(1, fmt.Sprint("--back=", r.goesBack())).Plan.Blockers), "fence_breached")
		r.Verb(0, "refresh", "--in-place", "notes")
	}
	r.app.Audit("writes", "effects")
	r.Exec(r.primary, fmt.Sprintf("DELETE FROM %s.writes; DELETE FROM %[1]s.effects", r.Database))
	r.app = r.startApplication()
}

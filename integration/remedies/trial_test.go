package remedies

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// trial is one way to get an error, and one way out of it.
type trial struct {
	code, name string
	// steps starts with the tables a and b on the source, and no pipeline. Afterwards changes of b must reach the target.
	steps func(o *operator)
}

func allTrials() []trial {
	return slices.Concat(serverTrials(), binlogTrials(), tableTrials(), commandTrials(), relayProcessTrials(), cutoverTrials())
}

// operator meets an error, and knows of the way out only what was printed.
type operator struct {
	*harness.Fixture
	code        string
	remedy, fix string
	// daemon is nil unless one runs.
	daemon *daemon.Process
	// other is a server that a trial keeps for later.
	other *servers.Server
	// unequal names the tables that the remedy leaves different on purpose.
	unequal []string
}

func TestRemedies(t *testing.T) {
	t.Parallel()
	for _, c := range allTrials() {
		t.Run(c.code+"/"+c.name, func(t *testing.T) {
			t.Parallel()
			o := &operator{Fixture: harness.On(t, servers.MariaDB), code: c.code}
			o.Write(harness.TwoTables)
			if c.steps(o); o.remedy == "" {
				t.Fatal("the trial has not met its error")
			}
			o.goesOn()
		})
	}
}

// triedElsewhere names, for a code without a trial here, the file whose tests follow its remedy.
var triedElsewhere = map[string]string{
	"retention_short": "commands/check_test.go", "local_infile_off": "commands/check_test.go", "packet_smaller": "commands/check_test.go",
	"managed_service": "commands/check_test.go", "key_missing": "commands/check_test.go", "key_slow": "commands/check_test.go", "type_mapped": "commands/check_test.go",
}

func TestEveryCodeHasATrial(t *testing.T) {
	t.Parallel()
	codes := harness.Captures(`Code = "(\w+)"`, harness.Read(t, "../../internal/fault/fault.go"))
	if documented := harness.Captures("(?m)^\\| `(\\w+)` \\|", harness.Read(t, "../../docs/errors.md")); len(codes) == 0 || !slices.Equal(codes, documented) {
		t.Errorf("the codes are\n%v\nand the manual lists\n%v", codes, documented)
	}
	for _, code := range codes {
		switch file := triedElsewhere[code]; {
		case code == "internal": // Only a bug provokes it.
		case file != "":
			harness.Contains(t, harness.Read(t, "../"+file), `code: "`+code+`"`)
		case !slices.ContainsFunc(allTrials(), func(c trial) bool { return c.code == code }):
			t.Errorf("no trial provokes %s and follows its remedy", code)
		}
	}
}

func (o *operator) goesOn() {
	o.Helper()
	o.Write("INSERT INTO b (id, v) VALUES (777, 1)")
	if o.daemon != nil {
		o.Verb(0, "wait")
	} else {
		o.CatchUp()
	}
	source, _ := o.Sides()
	tables, err := source.Tables(o.Context())
	harness.Must(o.T, err)
	for _, table := range tables {
		if !slices.Contains(o.unequal, table) {
			o.Same("SELECT * FROM {db}."+table, "SELECT * FROM {db}."+table)
		}
	}
}

// fails runs a command that must print the trial's error.
func (o *operator) fails(verb string, arguments ...string) {
	o.Helper()
	o.printed(o.Launch(nil, verb, arguments...))
}

// printed waits for a command that must print the trial's error.
func (o *operator) printed(p *daemon.Process) {
	o.Helper()
	exit := p.Wait()
	printed := regexp.MustCompile(`replicatord: ` + o.code + `: .*\n  remedy: (.+)\n(?:  fix: (.*))?`).FindStringSubmatch(p.Stderr.String())
	if exit <= 0 || printed == nil {
		o.Fatalf("replicatord exited with %d, and not with %s", exit, o.code)
	}
	o.remedy, o.fix = printed[1], printed[2]
}

// stops is fails for a run.
func (o *operator) stops() {
	o.Helper()
	o.fails("run", "--until", "caught-up")
}

// blocks starts a daemon, which must be blocked by the trial's error.
func (o *operator) blocks() {
	o.Helper()
	o.daemon = o.Start()
	o.remedy = o.Blocked(o.code).Remedy
}

// logs waits until the daemon has logged the trial's error.
func (o *operator) logs() {
	o.Helper()
	o.Await(o.daemon, `"code":"`+o.code+`"`)
	o.remedy = harness.Captures(`"code":"`+o.code+`".*?"remedy":"([^"]+)"`, o.daemon.Stderr.String())[0]
}

// told demands that the remedy has these words, which the trial then follows.
func (o *operator) told(words ...string) {
	o.Helper()
	harness.Contains(o.T, o.remedy, words...)
}

var printedCommand = regexp.MustCompile("`replicatord ([^`]+)`")

// runs runs the first command in the remedy that starts with this verb. It adds these arguments, where the remedy asks for some in words.
func (o *operator) runs(verb string, arguments ...string) {
	o.Helper()
	for _, match := range printedCommand.FindAllStringSubmatch(o.remedy, -1) {
		if words := strings.Fields(match[1]); words[0] == verb {
			o.Verb(0, verb, append(words[1:], arguments...)...)
			return
		}
	}
	o.Fatalf("the remedy has no %s: %s", verb, o.remedy)
}

var printedFix = regexp.MustCompile(`^on the (source|target): (.*);$`)

func (o *operator) appliesFix() {
	o.Helper()
	parts := printedFix.FindStringSubmatch(o.fix)
	if parts == nil {
		o.Fatalf("the fix is no statement: %q", o.fix)
	}
	o.Exec(map[string]*servers.Server{"source": o.Source, "target": o.Target}[parts[1]], parts[2])
}

// ownSource moves the trial to a new source, for steps that would disturb other readers of the binlog. It also stands for a
// restart with other settings before the first start.
func (o *operator) ownSource(flags ...string) {
	o.Helper()
	o.Source = harness.Private(o.T, servers.Spec{Version: servers.MariaDB, Flags: flags})
	o.SourceURL = o.Source.URL("repl", o.Database)
	o.Exec(o.Source, "CREATE DATABASE "+o.Database)
	o.Write(harness.TwoTables)
}

func (o *operator) ownTarget(flags ...string) {
	o.Helper()
	o.Target = harness.Private(o.T, servers.Spec{Version: servers.MariaDB, Flags: flags})
	o.TargetURL = o.Target.URL("apply", "")
}

// restartsSource starts the source with the setting of the fix added to its flags.
func (o *operator) restartsSource(flags ...string) {
	o.Helper()
	setting, found := strings.CutPrefix(o.fix, "in the source's configuration: ")
	if !found {
		o.Fatalf("the fix is no setting: %q", o.fix)
	}
	o.ownSource(append(flags, "--"+setting)...)
}

// follow maps the words by which a remedy offers a way out to the steps of that way.
type follow map[string]func(*operator)

// ways returns a trial for each way out of one error. Without -matrix, those are the ways that run a command, and the first of all.
func ways(code, name string, provoke func(*operator), steps follow) (trials []trial) {
	for i, words := range slices.Sorted(maps.Keys(steps)) {
		if i > 0 && !strings.HasPrefix(words, "replicatord ") && !*harness.Matrix {
			continue
		}
		trials = append(trials, trial{code, name + ", " + words, func(o *operator) {
			provoke(o)
			o.told(words)
			steps[words](o)
		}})
	}
	return trials
}

func configures(yaml string, unequal ...string) func(*operator) {
	return func(o *operator) {
		o.Configure(yaml)
		o.unequal = unequal
	}
}

func onTarget(script string) func(*operator) { return func(o *operator) { o.Meddle(script) } }

func runs(verb string, arguments ...string) func(*operator) {
	return func(o *operator) { o.runs(verb, arguments...) }
}

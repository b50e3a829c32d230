// Package objects tests the copying of views, routines, triggers, events and accounts.
package objects

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestMain(m *testing.M) { harness.Main(m) }

// Accounts belong to a whole server, so each test leaves out those by which the others log in.
const (
	othersLeftOut = "exclude_accounts: ['*_user', repl, apply]\n"
	allKinds      = "objects: [views, routines, triggers, events, accounts]\n" + othersLeftOut
)

type fixture struct{ *harness.Fixture }

// shared returns a fixture on MariaDB whose accounts may do anything, and whose target runs events.
func shared(t *testing.T, yaml string) fixture {
	t.Parallel()
	f := fixture{harness.NewFixture(t, harness.GTIDSource(t, servers.MariaDB), harness.GTIDSource(t, servers.MariaDB, "--event-scheduler=ON"))}
	f.SourceURL = f.Source.URL(f.Account(f.Source, "ALL ON *.*"), f.Database)
	f.TargetURL = f.Target.URL(f.Account(f.Target, "ALL ON *.*"), "")
	f.Exec(f.Target, "GRANT USAGE ON *.* TO "+f.Database+"_user WITH GRANT OPTION")
	f.Configure(yaml)
	return f
}

// write runs a script on the source, in which {db} stands for the fixture's database.
func (f fixture) write(script string) {
	f.Helper()
	f.Write(strings.ReplaceAll(script, "{db}", f.Database))
}

type objectStatus struct {
	Type, Source, State string
	Error               *harness.FaultStatus
}

func (f fixture) objects() []objectStatus {
	f.Helper()
	var status struct{ Objects struct{ List []objectStatus } }
	harness.Must(f.T, json.Unmarshal([]byte(f.Verb(0, "status", "--json").Stdout.String()), &status))
	return status.Objects.List
}

// refuses demands that just these objects are refused, each for a cause that holds a text, and that none is pending.
func (f fixture) refuses(causes map[string]string) {
	f.Helper()
	found := 0
	for _, o := range f.objects() {
		cause, expected := causes[strings.TrimPrefix(o.Source, f.Database+".")]
		switch {
		case expected && o.State == "refused":
			found++
			harness.Contains(f.T, o.Error.Message+"; "+o.Error.Remedy, cause)
		case expected || !slices.Contains([]string{"in_step", "ready"}, o.State):
			f.Errorf("the %s %s is %s: %+v", o.Type, o.Source, o.State, o.Error)
		}
	}
	if found != len(causes) {
		f.Fatalf("%d objects are refused, want %v", found, causes)
	}
}

func (f fixture) targetHas(table, column, want string) {
	f.Helper()
	schema := map[string]string{"views": "table_schema", "routines": "routine_schema", "triggers": "trigger_schema", "events": "event_schema"}[table]
	f.Expect(f.Target, "SELECT GROUP_CONCAT("+column+" ORDER BY "+column+") FROM information_schema."+table+" WHERE "+schema+"='{db}'", want)
}

// output returns all that the fixture's processes have written.
func (f fixture) output() (text string) {
	for _, p := range f.Started {
		text += p.Stdout.String() + p.Stderr.String()
	}
	return text
}

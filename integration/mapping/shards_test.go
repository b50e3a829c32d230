package mapping

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestRenamedPipelineAddsNoRowTwice(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, version)
			const entries = "tables: [{from: a, to: merged, merge: true}, {from: a, to: log, merge: true, mode: cdc_append}]\n"
			run := func(code int, name, more string) string {
				t.Helper()
				f.Configure(entries + more)
				return f.Verb(code, "run", "--until", "caught-up", "--name", f.Database+name).Stderr.String()
			}
			holds := func(name, history string) {
				t.Helper()
				f.Same("SELECT id, v, '"+f.Database+name+"' FROM {db}.a", "SELECT id, v, _pipeline FROM {db}.merged")
				f.Expect(f.Target, "SELECT GROUP_CONCAT(_op ORDER BY _seq) FROM {db}.log WHERE _pipeline='{db}"+name+"'", history)
			}
			f.Write(harness.TwoTables)
			run(0, "", "")
			harness.Contains(t, run(1, "new", ""), "table_claimed", "already merges")
			harness.Contains(t, run(1, "new", "target: {state_database: {db}_state}"), "table_claimed")
			// The release before stored no origin.
			f.Meddle("UPDATE _replicatord.replicatord_tables SET plan=JSON_REMOVE(plan, '$.origin') WHERE pipeline=DATABASE()")
			harness.Contains(t, run(1, "new", ""), "table_claimed")
			f.Verb(0, "reset", "--yes")
			run(0, "", "")
			holds("", "copy,refresh,copy")

			run(0, "", "exclude: [a]")
			f.Write("UPDATE a SET id=2")
			run(0, "new", "")
			holds("new", "copy,refresh,copy,refresh,copy")

			f.Meddle("DELETE FROM _replicatord.replicatord_tables WHERE pipeline=CONCAT(DATABASE(), 'new')")
			harness.Contains(t, run(1, "third", ""), "target_not_empty", "no state here")
			holds("new", "copy,refresh,copy,refresh,copy")
		})
	}
}

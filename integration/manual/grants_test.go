package manual

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestGrantsOfTheManual(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	manual := strings.NewReplacer("shop", "{db}").Replace(harness.Read(t, "../../docs/grants.md"))
	f.SourceURL = f.Source.URL(f.Account(f.Source, harness.Captures(`GRANT (.*) TO repl;`, manual)...), f.Database)
	f.TargetURL = f.Target.URL(f.Account(f.Target, harness.Captures(`GRANT (.*) TO apply;`, manual)...), "")
	f.Write(harness.TwoTables + "ALTER TABLE b ADD FOREIGN KEY (id) REFERENCES a (id) ON DELETE CASCADE")
	f.CatchUp()
	f.Write("CREATE INDEX v ON a (v); DROP INDEX v ON a")
	f.CatchUp()
	f.Verb(0, "refresh", "--all")
	f.Equal()
	if lacking := harness.Find(f.Check().Advice, "grant_missing", "target"); lacking != nil {
		t.Error(lacking.Message)
	}
	f.Exec(f.Target, "REVOKE INDEX, REFERENCES ON _replicatord.* FROM "+f.Database+"_user")
	if harness.Find(f.Check().Advice, "grant_missing", "INDEX, REFERENCES on _replicatord.*") == nil {
		t.Error("check does not miss the grants on the state database")
	}
}

package mapping

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestRefusedShapeCanBeTakenBack(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.CatchUp()
	for _, entry := range []string{"{from: a, mode: cdc_append}", "{from: a, mode: cdc_append, metadata: true}"} {
		f.Configure("tables: [b, " + entry + "]")
		f.Refused("target_not_empty")
	}
	f.Write("INSERT INTO a VALUES (2, 2)")
	f.Configure("tables: [a, b]")
	if found := f.Check(); len(found.Errors) > 0 {
		t.Error(found.Errors)
	}
	f.CatchUp()
	f.Equal()
}

func TestMisspeltEntryOfARunningPipeline(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.CatchUp()
	f.Configure("tables: ['*', {from: A, exclude_columns: [v]}]")
	if harness.Find(f.Check().Errors, "table_not_found", "matches A") == nil {
		t.Error("check finds no error")
	}
	f.Refused("table_not_found", "matches A", "optional: true")

	// An entry that withholds nothing may wait for its table.
	f.Configure("tables: ['*', {from: A, to: z}]")
	if harness.Find(f.Check().Advice, "table_not_found", "matches A") == nil {
		t.Error("check gives no advice")
	}
	harness.Contains(t, f.CatchUp().Stderr.String(), `"level":"warn"`, `"pattern":"A"`)
}

func TestVerbKeepsToRecopyAsk(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.Configure("recopy: ask")
	f.CatchUp()
	f.Configure("recopy: auto")
	harness.Contains(t, f.Verb(2, "verify").Stderr.String(), `recopy "ask"`)
}

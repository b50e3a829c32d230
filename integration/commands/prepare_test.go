package commands

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestPlanIsWhatPrepareRuns(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MariaDB) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.GTIDSource(t, version), harness.StockTarget(t, version))
			f.Configure("create_tables: False\ntarget: {state_database: '{db}_state'}")
			f.Write(harness.Shop)
			const made = "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name IN ('{db}', '{db}_state')"
			f.Refused("table_missing", "the state database", f.Database+".a,", f.Database+".b,", f.Database+".bare,")
			plan := f.Verb(0, "plan").Stdout.String()
			f.Expect(f.Target, made, "0")
			if ran := f.Verb(0, "prepare").Stdout.String(); ran != plan {
				t.Fatalf("plan printed\n%s\nand prepare ran\n%s", plan, ran)
			}
			harness.Contains(t, f.Verb(0, "plan").Stdout.String(), "-- The target is ready.")

			// A DBA runs it, and the account may create nothing.
			f.Exec(f.Target, fmt.Sprintf("DROP DATABASE %s; DROP DATABASE %[1]s_state", f.Database))
			harness.Must(t, f.Target.Script(t.Context(), "", plan))
			admin := f.TargetURL
			f.TargetURL = f.Target.URL(f.Account(f.Target, "SELECT, INSERT, UPDATE, DELETE ON *.*"), "")
			f.CatchUp()
			f.Equal()

			f.Write("CREATE TABLE later (n INT); INSERT INTO later VALUES (1); DELETE FROM a")
			f.Refused("table_missing", ".later,")
			limited := f.TargetURL
			f.TargetURL = admin
			harness.Contains(t, f.Verb(0, "prepare").Stdout.String(), "`later`")
			f.TargetURL = limited
			f.CatchUp()
			f.Equal()
		})
	}
}

func TestPrepareQuotesNoRow(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("on_existing: upsert")
	f.Write("CREATE TABLE t (k CHAR(10) PRIMARY KEY)")
	f.Meddle("CREATE TABLE t (k CHAR(10) NOT NULL); INSERT INTO t VALUES ('classified'), ('classified')")
	if output := f.Verb(1, "prepare").Stderr.String(); !strings.Contains(output, "1062") || strings.Contains(output, "classified") {
		t.Fatalf("prepare wrote %s", output)
	}
}

func TestScanPrintsAConfigurationThatRuns(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.Shop + "CREATE TABLE `m.e*r${g}e: #\n'` (n INT) ENGINE=MERGE; CREATE TABLE `x\ntables: [` (`k\n:` INT PRIMARY KEY)")
	text := f.Verb(0, "scan").Stdout.String()
	harness.Contains(t, text, "key_missing", "cascades", "excluded", "MERGE table", "REPLICATORD_SOURCE_PASSWORD")
	f.Configure(text)
	p, err := harness.Binary.Start(t.Context(), []string{"REPLICATORD_SOURCE_PASSWORD=" + servers.Password, "REPLICATORD_TARGET_PASSWORD=" + servers.Password},
		append([]string{"run", "--until", "caught-up"}, f.Flags...)...)
	harness.Must(t, err)
	f.Started = append(f.Started, p)
	f.Exits(p, 0)
	f.EqualTables("a", "b", "bare", "x\ntables: [")
}

package verify

import (
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestLagCountsATableThatIsCopiedAgain(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables + "INSERT INTO a SELECT n+2, n FROM " + harness.Numbers(1000))
	f.CatchUp()
	f.Configure("throttle: {rows_per_second: 1}")
	p := f.Start()
	f.Wait()
	refresh := f.Launch(nil, "refresh", f.Database+".a")
	f.Eventually("the lag grows while replay keeps up", func() bool { s := f.Status(); return s.LagSeconds > s.ReplayLagSeconds+2 })
	refresh.Kill()
	f.Stop(p)
	f.Flags = nil
	f.Start()
	f.Wait()
	f.Eventually("the lag is that of replay again", func() bool { s := f.Status(); return s.LagSeconds == s.ReplayLagSeconds })
}

func TestVerifyComparesTablesAndDefinitions(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.Start()
	f.Wait()
	kinds := func(v harness.Verification) (found []string) {
		for _, table := range v.Tables {
			for _, example := range table.Examples {
				found = append(found, table.Table[len(f.Database):]+" "+example.Kind)
			}
		}
		slices.Sort(found)
		return found
	}
	f.Unlogged("ALTER TABLE a ADD w INT DEFAULT 5; RENAME TABLE b TO c")
	if got := kinds(f.Verify(3)); !slices.Equal(got, []string{".a definition", ".b table", ".c table"}) {
		t.Fatalf("verify found %q", got)
	}
	f.Wait()
	f.EqualTables("a", "c")
	if b := f.Table("b"); b.State != "detached" {
		t.Errorf("a table that the source has lost is %s", b.State)
	}

	f.Unlogged("ALTER TABLE a ADD KEY (v); CREATE TABLE d SELECT 1 id")
	if v := f.Verify(0, "--repair"); v.Differences != 2 || v.Repaired != 2 {
		t.Errorf("the repair gave %+v", v)
	}
	f.EqualTables("a", "c", "d")
	f.Verify(0)
}

func TestWaitCountsItsOwnTables(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.Configure("tables: ['{db}.a']")
	p := f.Start()
	f.Wait()
	f.Configure("tables: ['{db}.a', '{db}.b']")
	f.Eventually("wait names the table", func() bool {
		return slices.Contains(strings.Fields(f.Verb(1, "wait", "--timeout", "2s").Stderr.String()), f.Database+".b,")
	})
	f.Stop(p)
	f.Start()
	f.Wait()
	f.Equal()
}

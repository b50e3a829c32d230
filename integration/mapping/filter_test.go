package mapping

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

func TestFilter(t *testing.T) {
	t.Parallel()
	harness.AnyOwnSource(t, func(f *harness.Fixture) {
		f.Configure(`tables:
  - {from: t, where: "tenant = 1"}
  - {from: t, to: names, where: "region = 'süd'", exclude_columns: [region]}
  - {from: t, to: log, where: "tenant = 1", mode: cdc_append}
  - {from: bare, where: "n % 2 = 1"}`)
		f.Write(`CREATE TABLE t (id INT PRIMARY KEY, tenant INT, region VARCHAR(9)); INSERT INTO t VALUES (1,1,'Süd'),(2,2,'SUD'),(3,1,'nord'),(4,NULL,NULL);
			CREATE TABLE bare (n INT); INSERT INTO bare VALUES (1),(1),(2)`)
		agrees := func() {
			f.Helper()
			f.CatchUp()
			f.Same("SELECT * FROM {db}.t WHERE tenant=1", "SELECT * FROM {db}.t")
			f.Same("SELECT id, tenant FROM {db}.t WHERE region='süd'", "SELECT * FROM {db}.names")
			f.Same("SELECT * FROM {db}.bare WHERE n%2=1", "SELECT * FROM {db}.bare")
			replays(f, "log", "t WHERE tenant=1", "id", "tenant region")
		}
		agrees()
		f.Write(`UPDATE t SET tenant=3-tenant; UPDATE t SET region='sûd' WHERE id=3; INSERT INTO t VALUES (5,1,'ost'),(6,2,'süd '); UPDATE t SET id=id+10; DELETE FROM t WHERE id=11;
			XA START 'f'; UPDATE t SET tenant=1 WHERE id>13; UPDATE bare SET n=n+1; XA END 'f'; XA PREPARE 'f'`)
		f.CatchUp()
		f.Write("XA COMMIT 'f'")
		agrees()
		f.Verify(0, "--mirrors")
		f.Meddle("INSERT INTO t VALUES (99,2,''); DELETE FROM t WHERE id=12; DELETE FROM names; INSERT INTO bare VALUES (2)")
		if found := f.Verify(0, "--mirrors", "--repair"); found.Repaired < 4 {
			f.Errorf("got %+v", found)
		}
		agrees()
		f.NoRecopies()
	})
}

func TestAChangedFilterIsAppliedByDifference(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.Thousands + harness.Numbers(1000))
	filter := func(where string) { f.Edit(fmt.Sprintf("tables: [{from: t, where: %q}]", where)) }
	f.Configure("tables: [{from: t, where: 'id < 500'}]")
	f.CatchUp()
	filter("id >= 10 AND id < 520")
	f.CatchUp()
	f.Same("SELECT * FROM {db}.t WHERE id BETWEEN 10 AND 519", "SELECT * FROM {db}.t")
	if table := f.Table("t"); table.RowsRepaired != 30 {
		t.Errorf("got %+v, want 30 rows repaired", table)
	}

	// A standby's outdated file must not bring rows back, nor may a missing filter.
	filter("id < 500")
	f.Refused("withholds_less", "rows that its present filter leaves out")
	f.Edit("tables: [t]")
	f.Refused("withholds_less")
	f.Verb(0, "disclose", "--yes", "t")
	f.CatchUp()
	f.Equal()
}

func TestAFilterUnderSchemaChanges(t *testing.T) {
	t.Parallel()
	// Want is the source's condition afterwards, or "" if the table must be held back.
	for _, c := range []struct{ name, change, want string }{
		{"another column comes first", "ALTER TABLE t ADD n INT FIRST", "code='a'"},
		{"its column is renamed", "ALTER TABLE t CHANGE code label VARCHAR(9)", "label='a'"},
		{"its column gets another collation", "ALTER TABLE t MODIFY code VARCHAR(9) COLLATE utf8mb4_bin", "code='a'"},
		{"its column is dropped", "ALTER TABLE t DROP code", ""},
		{"its column gets another type", "ALTER TABLE t DROP code, ADD code DATE", ""},
		{"another column takes its name", "ALTER TABLE t CHANGE code label VARCHAR(9), CHANGE other code VARCHAR(9)", ""},
		{"the table is emptied", "TRUNCATE t", "code='a'"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Configure(`tables: [{from: t, where: "code = 'a'"}]`)
			f.Write("CREATE TABLE t (id INT PRIMARY KEY, code VARCHAR(9) DEFAULT 'b', other VARCHAR(9) DEFAULT 'a'); INSERT INTO t VALUES (1,'a','b'),(2,'A','b'),(3,'b','a')")
			f.CatchUp()
			f.Write(c.change + "; INSERT INTO t (id) VALUES (4); UPDATE t SET id=id+10")
			if c.want == "" {
				f.Refused("table_held_back", "filter")
				f.Expect(f.Target, "SELECT GROUP_CONCAT(id ORDER BY id) FROM {db}.t", "1,2")
				return
			}
			f.CatchUp()
			f.Same("SELECT * FROM {db}.t WHERE "+c.want, "SELECT * FROM {db}.t")
		})
	}
}

func TestFilteredRowsUnderAnotherNameAreHeldBack(t *testing.T) {
	t.Parallel()
	for _, statement := range []string{"RENAME TABLE t TO u", "CREATE TABLE u SELECT * FROM t"} {
		f := harness.Usual(t)
		f.Configure(`tables: ['*', {from: t, where: "tenant = 1"}]`)
		f.Write("CREATE TABLE t (id INT PRIMARY KEY, tenant INT, note TEXT); INSERT INTO t VALUES (1,1,'ours'),(2,2,'theirs')")
		f.CatchUp()
		f.Write(statement + "; INSERT INTO u VALUES (3,2,'theirs')")
		f.Refused("table_held_back", "filtered table")
		if strings.Contains(f.ValuesIn(f.Database), "theirs") {
			t.Errorf("%s has leaked a row", statement)
		}
	}
}

func TestOnlyALoadTakesAnySQL(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure(`tables: [{from: a, where: "v > 0 AND id IN (SELECT id FROM {db}.b)"}]`)
	f.Write(harness.TwoTables + "INSERT INTO a VALUES (2,2)")
	harness.Contains(t, f.Verb(2, "check").Stderr.String(), "at character 18", "a subquery reads other rows")
	f.Verb(0, "check", "--load")
	if rows := f.Load(); rows != 1 {
		t.Errorf("loaded %d rows", rows)
	}
}

func TestAFilterThatTheSourceRefuses(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE t (id INT UNSIGNED PRIMARY KEY, v CHAR(2) CHARSET latin1); INSERT INTO t VALUES (1,'a')")
	f.Configure(`tables: [{from: t, where: "v IN ('a', '東京')"}]`)
	if found := f.Check(); harness.Find(found.Errors, "mapping_refused", "character set lacks") == nil {
		t.Errorf("got %+v", found)
	}
	f.Edit("tables: [{from: t, where: id - 2 > 0}]")
	f.Refused("mapping_refused", "overflows")
}

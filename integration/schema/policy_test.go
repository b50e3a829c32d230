package schema

import (
	"fmt"
	"slices"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

const columnsOf = "SELECT GROUP_CONCAT(column_name ORDER BY column_name) FROM information_schema.columns WHERE table_schema='{db}' AND table_name="

func TestKeepNeverDrops(t *testing.T) {
	t.Parallel()
	harness.AnyPosition(t, func(f *harness.Fixture) {
		f.Configure("schema_changes: keep")
		f.Write(harness.TwoTables + "ALTER TABLE a ADD note VARCHAR(9) NOT NULL DEFAULT 'kept', ADD UNIQUE (note)")
		f.CatchUp()
		f.Write("ALTER TABLE a DROP note; UPDATE a SET v=2; INSERT INTO a VALUES (2,2); DROP TABLE b")
		f.CatchUp()
		const rows = "SELECT GROUP_CONCAT(id, v, IFNULL(%s,'-') ORDER BY id) FROM {db}.a"
		f.Expect(f.Target, fmt.Sprintf(rows, "note"), "12kept,22-")
		f.Expect(f.Target, "SELECT v FROM {db}.b", "1")
		if a, b := f.Table("a"), f.Table("b"); !slices.Equal(a.InactiveColumns, []string{"note"}) || b.State != "detached" {
			f.Fatalf("status is %+v and %+v", a, b)
		}

		f.Write("ALTER TABLE a ADD note INT DEFAULT 5; CREATE TABLE b (k INT); INSERT INTO b VALUES (8)")
		f.CatchUp()
		f.Expect(f.Target, fmt.Sprintf(rows, "note"), "125,225")
		f.Expect(f.Target, "SELECT v FROM {db}.b_inactive_1", "1")
		f.EqualTables("b")
		f.NoRecopies()

		f.Exits(f.Launch(nil, "refresh", "a"), 0)
		f.Expect(f.Target, fmt.Sprintf(rows, "note_inactive_1"), "12kept,22-")

		// A statement that takes a copy, and a tool that alters by way of another table.
		f.Write("ALTER TABLE a DROP v, ADD n INT AUTO_INCREMENT UNIQUE")
		f.CatchUp()
		f.Expect(f.Target, fmt.Sprintf(rows, "note_inactive_1"), "12kept,22-")
		f.Write("CREATE TABLE b_new (j INT); RENAME TABLE b TO b_old, b_new TO b; DROP TABLE b_old")
		f.CatchUp()
		f.Expect(f.Target, "SELECT k FROM {db}.b_old", "8")
	})
}

func TestPoliciesThatRefuse(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		policy, ddl string
		difference  []string
	}{
		{"nullable_add", "ALTER TABLE a ADD w INT, ADD x TEXT FIRST", nil},
		{"nullable_add", "ALTER TABLE a ADD w INT, ADD x INT NOT NULL", []string{"+ `w` int", "+ `x` int NOT NULL"}},
		{"nullable_add", "ALTER TABLE a MODIFY v BIGINT, ADD KEY (v)", []string{"- `v` int", "+ `v` bigint", "+ KEY `v`"}},
		{"nullable_add", "ALTER TABLE a ADD n INT AUTO_INCREMENT UNIQUE", []string{"+ `n` int"}},
		{"strict", "ALTER TABLE a ADD w INT", []string{"+ `w` int"}},
		{"strict", "ALTER TABLE a DROP v", []string{"- `v` int"}},
		{"strict", "DROP TABLE b, a", []string{"it is dropped"}},
		{"strict", "RENAME TABLE b TO c, a TO d", []string{"renamed"}},
		{"strict", "ALTER TABLE a FORCE; OPTIMIZE TABLE a; ALTER TABLE b DROP v", nil},
	} {
		t.Run(c.policy+"/"+c.ddl, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Configure("tables:\n- '{db}.*'\n- from: '{db}.a'\n  schema_changes: " + c.policy)
			f.Write(harness.TwoTables)
			f.CatchUp()
			f.Write("UPDATE a SET v=2;" + c.ddl)
			if c.difference != nil {
				f.Refused("schema_change_refused", append(c.difference, c.policy)...)
				f.Expect(f.Target, columnsOf+"'a'", "id,v")
				f.Expect(f.Target, "SELECT CONCAT(a.v, b.v) FROM {db}.a, {db}.b", "21")
				f.Flags = nil
			}
			f.CatchUp()
			f.Equal()
		})
	}
}

func TestRefreshAcceptsARefusedChange(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("schema_changes: strict")
	f.Write(harness.TwoTables)
	p := f.Start()
	f.Wait()
	f.Write("ALTER TABLE a ADD w INT; UPDATE b SET v=2")
	f.Await(p, "schema_change_refused")
	f.Exits(f.Launch(nil, "refresh", "a"), 0)
	f.Equal()
}

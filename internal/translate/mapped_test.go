package translate

import (
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/transform/schematest"
	"github.com/replicatord/replicatord/pkg/schema"
)

func project(t *testing.T, m transform.Mapping, columns []string) *transform.Projection {
	t.Helper()
	p, err := transform.Project(table(slices.Concat([]string{id}, columns, []string{primary})...), transform.ResolvedMapping{Mapping: m}, transform.Environment{Pipeline: "main"})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// mappedCase is an ALTER TABLE, the items besides the key before and after it, and the target's plan.
type mappedCase struct {
	clauses       string
	before, after []string
	want          string
}

func (c mappedCase) change(t *testing.T, tr Translator, m transform.Mapping) MappedChange {
	t.Helper()
	before := project(t, m, c.before)
	return MappedChange{Before: before, After: project(t, m, c.after), Target: before.Final(), Statement: new(logged(tr, "ALTER TABLE t "+c.clauses))}
}

func (c mappedCase) check(t *testing.T, plan AlterPlan, err error) {
	t.Helper()
	got := strings.ReplaceAll(schematest.Compact(plan.Statements...), "ALTER TABLE shop.t ", "")
	if plan.RecopyReason != "" {
		got = "copy again: " + plan.RecopyReason
	}
	if err != nil || got != c.want {
		t.Errorf("%s:\ngot  %s, %v\nwant %s", c.clauses, got, err, c.want)
	}
}

var columnA = []string{`"a" int`}

func TestAlter(t *testing.T) {
	for _, c := range []mappedCase{
		{"ADD a INT", nil, columnA, "ADD a int AFTER id"},
		{"ADD ssn INT", nil, []string{`"ssn" int`}, ""},
		{"DROP a", columnA, nil, "DROP COLUMN a"},
		{"MODIFY a BIGINT", columnA, []string{`"a" bigint`}, "CHANGE a a bigint"},
		{"RENAME COLUMN a TO b", columnA, []string{`"b" int`}, "CHANGE a b int"},
		{"DROP a, ADD a INT", columnA, columnA, "DROP COLUMN a, ADD a int AFTER id"},
		{"DROP KEY j, ADD KEY k (id)", []string{`KEY "j" ("id")`}, []string{`KEY "k" ("id")`}, "DROP INDEX j, ADD KEY k (id)"},
		{"ADD CHECK (id > 0)", nil, []string{`CONSTRAINT "c" CHECK (("id" > 0))`}, "copy again: its constraints have changed"},
	} {
		tr := sameSeries(filter.Follow)
		plan, err := tr.Alter(c.change(t, tr, transform.Mapping{ExcludeColumns: []string{"ssn"}}))
		c.check(t, plan, err)
	}
}

func TestExtendAHistory(t *testing.T) {
	for _, c := range []mappedCase{
		{"ADD a INT", nil, columnA, "ADD a int"},
		{"ADD a INT NOT NULL DEFAULT 5", nil, []string{`"a" int NOT NULL DEFAULT '5'`}, "ADD a int NOT NULL DEFAULT '5'; MODIFY a int NULL"},
		{"DROP a", columnA, nil, ""},
		{"MODIFY a BIGINT", columnA, []string{`"a" bigint`}, "CHANGE a a bigint NULL"},
		{"RENAME COLUMN a TO b", columnA, []string{`"b" int`}, "CHANGE a b int NULL"},
		{"DROP a, ADD a INT", columnA, columnA, "CHANGE a a_inactive_1 int NULL COMMENT 'inactive: dropped on the source', ADD a int"},
		{"CHANGE a c INT, CHANGE b a INT", []string{`"a" int`, `"b" int`}, []string{`"c" int`, `"a" int`}, "CHANGE a c int NULL, CHANGE b a int NULL"},
		{"CHANGE a b INT, CHANGE b a INT", []string{`"a" int`, `"b" int`}, []string{`"b" int`, `"a" int`}, "CHANGE a b int NULL, CHANGE b a int NULL"},
		{"CHANGE a b INT, ADD a INT", columnA, []string{`"b" int`, `"a" int`}, "CHANGE a b int NULL, ADD a int"},
		{"MODIFY a TINYINT", columnA, []string{`"a" tinyint`}, "copy again: the values of column a may have changed"},
		{"MODIFY a INT NOT NULL", columnA, []string{`"a" int NOT NULL`}, "copy again: the values of column a may have changed"},
	} {
		tr := sameSeries(filter.Follow)
		plan, err := tr.Extend(c.change(t, tr, transform.Mapping{Mode: transform.CDCAppend}))
		c.check(t, plan, err)
	}
}

func TestExtendAMergedTable(t *testing.T) {
	tr, shard := sameSeries(filter.Follow), transform.Mapping{Merge: true}
	for _, c := range []mappedCase{
		{"ADD a INT NOT NULL", nil, []string{`"a" int NOT NULL`}, "ADD a int NOT NULL; MODIFY a int NULL"},
		{"DROP a", []string{`"a" int NOT NULL`}, nil, "MODIFY a int NULL"},
		{"ADD KEY k (id)", nil, []string{`KEY "k" ("id")`}, "ADD KEY k (id)"},
		{"RENAME COLUMN a TO b", columnA, []string{`"b" int`}, "copy again: column b had another name"},
	} {
		plan, err := tr.Extend(c.change(t, tr, shard))
		c.check(t, plan, err)
	}
	// Another shard has added the column already, so only this shard's rows need its default.
	c := mappedCase{"ADD a INT DEFAULT 5", nil, []string{`"a" int DEFAULT '5'`},
		"UPDATE shop.t SET a='5' WHERE TRUE AND _pipeline='main' AND _source_database='shop' AND _source_table='t'"}
	x := c.change(t, tr, shard)
	x.Target = x.After.Final()
	plan, err := tr.Extend(x)
	c.check(t, plan, err)
}

func TestAColumnKeepsItsCollationInATableWithAnotherDefault(t *testing.T) {
	tr := sameSeries(filter.Follow)
	added := mappedCase{"ADD a VARCHAR(9)", nil, []string{`"a" varchar(9) DEFAULT 'x'`}, "ADD a varchar(9) COLLATE utf8mb4_bin DEFAULT 'x' AFTER id"}
	x := added.change(t, tr, transform.Mapping{ExcludeColumns: []string{"ssn"}})
	x.Target.Collation = "latin1_bin"
	plan, err := tr.Alter(x)
	added.check(t, plan, err)

	added = mappedCase{"ADD a TEXT", nil, []string{`"a" text`}, "ADD a text COLLATE utf8mb4_bin"}
	x = added.change(t, tr, transform.Mapping{Mode: transform.CDCAppend})
	x.Target.Collation = "latin1_bin"
	plan, err = tr.Extend(x)
	added.check(t, plan, err)

	// Before and after, the column has its table's default, so its line is the same.
	converted := mappedCase{"CONVERT TO CHARSET utf8mb4", []string{`"a" varchar(9)`}, []string{`"a" varchar(9)`}, "CHANGE a a varchar(9) COLLATE utf8mb4_bin"}
	x = converted.change(t, tr, transform.Mapping{ExcludeColumns: []string{"ssn"}})
	x.Target.Collation, x.Before.Table.Columns[1].Collation = "latin1_bin", "latin1_bin"
	plan, err = tr.Alter(x)
	converted.check(t, plan, err)

	existing, after := table(id, `"note" varchar(9)`, primary), table(id, primary)
	after.Collation = "latin1_bin"
	if got := schematest.Compact(tr.Additions(existing, table(id, primary), after, nil, nil).Clauses...); got != "ADD note varchar(9) COLLATE utf8mb4_bin" {
		t.Errorf("a DBA's column is carried over by %s", got)
	}
}

func TestCheckAcceptsRows(t *testing.T) {
	for want, target := range map[string]*schema.Table{
		"":                                   table(id, `"a" tinyint`, `"note" int`, primary),
		"it needs ALTER TABLE":               table(id, primary),
		"column a is datetime, not int":      table(id, `"a" datetime`, primary),
		"its own column note has no default": table(id, `"a" int`, `"note" int NOT NULL`, primary),
		"ADD PRIMARY KEY (`id`)":             table(id, `"a" int`),
	} {
		wantError(t, sameSeries(filter.Follow).CheckAcceptsRows(project(t, transform.Mapping{}, columnA), target, true), fault.TargetMismatch, want)
	}
}

func TestCheckShardTypes(t *testing.T) {
	shard := transform.Mapping{Merge: true}
	for column, want := range map[string]string{`"a" int NOT NULL`: "", `"b" text`: "", `"a" bigint`: "column a is int in the one and bigint in the other"} {
		wantError(t, CheckShardTypes(project(t, shard, columnA), project(t, shard, []string{column}), schema.Name{}), fault.TargetMismatch, want)
	}
}

func TestNotDerivable(t *testing.T) {
	for _, c := range []mappedCase{
		{"ADD a INT DEFAULT 5", nil, []string{`"a" int DEFAULT '5'`}, ""},
		{"ADD a INT DEFAULT (id)", nil, []string{`"a" int DEFAULT ("id")`}, "the default of column a is an expression"},
		{"ADD a INT AS (id) STORED", nil, []string{`"a" int GENERATED ALWAYS AS ("id") STORED`}, "the source computes column a"},
		{"RENAME COLUMN ssn TO a", []string{`"ssn" int`}, columnA, "column a was left out until now"},
	} {
		if got := c.change(t, sameSeries(filter.Follow), transform.Mapping{ExcludeColumns: []string{"ssn"}}).NotDerivable(); got != c.want {
			t.Errorf("%s: got %q, want %q", c.clauses, got, c.want)
		}
	}
}

package translate

import (
	"slices"
	"testing"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/pkg/schema"
)

// tableWith has the columns a and b, and these indexes and constraints.
func tableWith(items ...string) *schema.Table {
	create := ddl.Create{Items: []ddl.Item{{SQL: "`a` int"}, {SQL: "`b` int"}}, Options: "ENGINE=InnoDB"}
	for _, sql := range items {
		create.Items = append(create.Items, ddl.Item{SQL: sql})
	}
	t := &schema.Table{Name: schema.Name{Database: "d", Table: "t"}, Columns: []schema.Column{{Name: "a"}, {Name: "b"}}, Create: create.SQL("`t`")}
	for _, item := range definitionItems(t, ddl.IndexItem) {
		t.Indexes = append(t.Indexes, schema.Index{Name: item.Name, Unique: item.Tokens()[0].Is("UNIQUE")})
	}
	return t
}

func TestUserIndexClauses(t *testing.T) {
	const onA, onB = "KEY `k` (`a`)", "KEY `k` (`b`)"
	withoutA := tableWith()
	withoutA.Columns = withoutA.Columns[1:]
	for name, c := range map[string]struct {
		existing, before, after *schema.Table
		want                    []string
		lost                    bool
	}{
		"a DBA's":                 {existing: tableWith(onA), before: tableWith(), after: tableWith(), want: []string{"ADD " + onA}},
		"dropped by the source":   {existing: tableWith(onA), before: tableWith(onA), after: tableWith()},
		"added by the source too": {existing: tableWith(onA), before: tableWith(), after: tableWith(onA)},
		"its name is taken":       {existing: tableWith(onA), before: tableWith(), after: tableWith(onB), want: []string{"ADD KEY `k_own_1` (`a`)"}},
		"of an adopted table":     {existing: tableWith(onA), after: tableWith(), want: []string{"ADD " + onA}},
		"its column is gone":      {existing: tableWith(onA), before: tableWith(), after: withoutA, lost: true},
		"unique":                  {existing: tableWith("UNIQUE " + onA), before: tableWith(), after: tableWith(), lost: true},
	} {
		if got, complete := UserIndexClauses(c.existing, c.before, c.after, nil); !slices.Equal(got, c.want) || complete == c.lost {
			t.Errorf("%s: got %q, complete: %t", name, got, complete)
		}
	}
}

func TestDropSourceConstraintsLeavesUserConstraints(t *testing.T) {
	existing := tableWith(
		"CONSTRAINT `renamed` CHECK ((`a` > 0))", "CONSTRAINT `mine` CHECK ((`b` > 0))",
		"CONSTRAINT `cascading` FOREIGN KEY (`a`) REFERENCES `p` (`id`) ON DELETE CASCADE", "CONSTRAINT `plain` FOREIGN KEY (`b`) REFERENCES `p` (`id`)")
	got := Servers{}.DropSourceConstraintsSQL(existing, tableWith("CONSTRAINT `t_chk_1` CHECK ((`a` > 0))"))
	if want := "ALTER TABLE `d`.`t` DROP CHECK `renamed`, DROP FOREIGN KEY `cascading`"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

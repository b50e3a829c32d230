package filter

import (
	"fmt"
	"slices"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/mask"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/transform/schematest"
	"github.com/replicatord/replicatord/pkg/schema"
)

// tableReferring has the key id, and a column ref that refers to each parent's id with this action.
func tableReferring(table, action string, parents ...string) *schema.Table {
	items := []string{`"id" int NOT NULL`, `"ref" int`, `PRIMARY KEY ("id")`}
	for _, parent := range parents {
		items = append(items, fmt.Sprintf(`CONSTRAINT "to_%s" FOREIGN KEY ("ref") REFERENCES "%s" ("id") %s`, parent, parent, action))
	}
	t := schematest.Table(items...)
	t.Name.Table = table
	return t
}

func TestForeignKeyGraph(t *testing.T) {
	a, b := tableReferring("a", ""), tableReferring("b", "")
	cascading := []*schema.Table{a, b, tableReferring("c", "ON DELETE CASCADE", "a"), tableReferring("d", "", "c")}
	for about, c := range map[string]struct {
		rules  Rules
		tables []*schema.Table
		groups []int
		strict bool
	}{
		"any key joins a group":       {Rules{}, cascading, []int{1, 0, 1, 1}, false},
		"cascades are logged":         {Rules{LogsCascades: true}, cascading, []int{0, 0, 0, 0}, false},
		"one was not logged":          {Rules{LogsCascades: true, SawUnloggedCascade: true}, cascading, []int{1, 0, 1, 1}, false},
		"no key cascades":             {Rules{}, []*schema.Table{a, tableReferring("c", "", "a")}, []int{0, 0}, false},
		"SET NULL on a shared column": {Rules{}, []*schema.Table{a, b, tableReferring("c", "ON DELETE SET NULL", "a", "b")}, []int{1, 1, 1}, true},
	} {
		graph := c.rules.ForeignKeyGraph(c.tables)
		var groups []int
		for _, table := range c.tables {
			groups = append(groups, graph.Group[table.Name])
		}
		if !slices.Equal(groups, c.groups) || graph.Strict[1] != c.strict {
			t.Errorf("%s: got the groups %v, strict: %t", about, groups, graph.Strict[1])
		}
	}
}

func TestTablesJoinedToAFilteredOneAreInNoGroup(t *testing.T) {
	a, b := tableReferring("a", ""), tableReferring("b", "")
	tables := []*schema.Table{a, b, tableReferring("c", "ON DELETE CASCADE", "a"), tableReferring("d", "ON DELETE CASCADE", "b")}
	graph := Rules{}.ForeignKeyGraph(tables, tables[2].Name)
	for i, filtered := range []bool{true, false, true, false} {
		if name := tables[i].Name; graph.Filtered[name] != filtered || (graph.Group[name] == 0) != filtered {
			t.Errorf("%s is in group %d, filtered: %t", name, graph.Group[name], graph.Filtered[name])
		}
	}
}

func TestACascadeNeedsItsKeyOnTheTarget(t *testing.T) {
	child := tableReferring("child", "ON DELETE CASCADE", "parent")
	masked := func(m mask.Mask) transform.Mapping { return transform.Mapping{Masks: map[string]mask.Mask{"ref": m}} }
	for about, c := range map[string]struct {
		rules    Rules
		settings TableSettings
		refused  bool
	}{
		"a mirror without its parent": {},
		"a history":                   {settings: *historyIn("log")},
		"the key is hashed":           {settings: TableSettings{Mapping: masked(mask.Hash)}},
		"the key is redacted":         {settings: TableSettings{Mapping: masked(mask.Redact)}, refused: true},
		"the key is left out":         {settings: TableSettings{Mapping: transform.Mapping{ExcludeColumns: []string{"ref"}}}, refused: true},
		"cascades are logged":         {rules: Rules{LogsCascades: true}, settings: TableSettings{Mapping: masked(mask.Redact)}},
		"the entry accepts orphans":   {settings: TableSettings{Mapping: masked(mask.Redact), AcceptOrphans: true}},
	} {
		p, err := transform.Project(child, transform.ResolvedMapping{Mapping: c.settings.Mapping}, transform.Environment{})
		if err != nil {
			t.Fatal(err)
		}
		if err := c.rules.CheckCascadingKeys(p, Destination{TableSettings: &c.settings}); fault.Is(err, fault.ParentNotChosen) != c.refused {
			t.Errorf("%s: got %v", about, err)
		}
	}
}

func TestOnlyThePrimaryDestinationHasForeignKeys(t *testing.T) {
	child := tableReferring("child", "ON DELETE CASCADE", "parent")
	r := Rules{Tables: []Pattern{entry(t, "*", nil), entry(t, "child", historyIn("log"))}}
	for i, repeats := range []bool{true, false} {
		d := r.Destinations(child.Name)[i]
		p, err := transform.Project(child, transform.ResolvedMapping{Mapping: d.Mapping, Secondary: !d.Primary}, transform.Environment{})
		if err != nil {
			t.Fatal(err)
		}
		if r.CanRepeatCascade(p, child.ForeignKeys[0]) != repeats {
			t.Errorf("%s: got %t", d.Target, !repeats)
		}
	}
}

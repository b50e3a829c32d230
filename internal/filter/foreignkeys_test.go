package filter

import (
	"fmt"
	"slices"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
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

func TestCheckParents(t *testing.T) {
	child, chosen := tableReferring("child", "ON DELETE CASCADE", "parent"), entry(t, "child", nil)
	renaming := &TableSettings{Mapping: transform.Mapping{Rename: map[string]string{"id": "n"}}}
	for about, c := range map[string]struct {
		rules   Rules
		refused bool
	}{
		"the parent is mirrored":    {Rules{Tables: []Pattern{chosen, entry(t, "parent", nil)}}, false},
		"the parent is not chosen":  {Rules{Tables: []Pattern{chosen}}, true},
		"it has only a history":     {Rules{Tables: []Pattern{chosen, entry(t, "parent", historyIn("log"))}}, true},
		"its key is renamed":        {Rules{Tables: []Pattern{chosen, entry(t, "parent", renaming)}}, true},
		"cascades are logged":       {Rules{Tables: []Pattern{chosen}, LogsCascades: true}, false},
		"the entry accepts orphans": {Rules{Tables: []Pattern{entry(t, "child", &TableSettings{AcceptOrphans: true})}}, false},
	} {
		if err := c.rules.CheckParents(child); fault.Is(err, fault.ParentNotChosen) != c.refused {
			t.Errorf("%s: got %v", about, err)
		}
	}
}

func TestOnlyThePrimaryDestinationRepeatsCascades(t *testing.T) {
	child := tableReferring("child", "ON DELETE CASCADE", "parent")
	r := Rules{Tables: []Pattern{entry(t, "*", nil), entry(t, "child", historyIn("log"))}}
	for i, repeats := range []bool{true, false} {
		d := r.Destinations(child.Name)[i]
		p, err := transform.Project(child, transform.ResolvedMapping{Mapping: d.Mapping, Secondary: !d.Primary}, "p")
		if err != nil {
			t.Fatal(err)
		}
		if err := r.CheckCascadingKeys(p, d); (err == nil) != repeats || r.CanRepeatCascade(p, child.ForeignKeys[0]) != repeats {
			t.Errorf("%s: got %v", d.Target, err)
		}
	}
}

package filter

import (
	"reflect"
	"testing"

	"github.com/replicatord/replicatord/pkg/schema"
)

func TestCascadeCauses(t *testing.T) {
	parent, grandparent := schema.Name{Table: "parent"}, schema.Name{Table: "grandparent"}
	key := func(to schema.Name, column, onDelete, onUpdate string) schema.ForeignKey {
		return schema.ForeignKey{Columns: []string{column}, Parent: to, ParentColumns: []string{"id"}, OnDelete: onDelete, OnUpdate: onUpdate}
	}
	deletes, updates := CascadeCause{Deletes: true}, CascadeCause{Columns: []string{"id"}}
	for name, c := range map[string]struct {
		child, above schema.ForeignKey
		want         map[schema.Name]CascadeCause
	}{
		"deletes pass down": {key(parent, "up", "SET NULL", ""), key(grandparent, "up", "CASCADE", "CASCADE"),
			map[schema.Name]CascadeCause{parent: deletes, grandparent: deletes}},
		"SET NULL deletes nothing": {key(parent, "up", "CASCADE", ""), key(grandparent, "up", "SET NULL", ""),
			map[schema.Name]CascadeCause{parent: deletes}},
		"SET NULL updates a referenced column": {key(parent, "up", "", "CASCADE"), key(grandparent, "ID", "SET NULL", "CASCADE"),
			map[schema.Name]CascadeCause{parent: updates, grandparent: {Deletes: true, Columns: []string{"id"}}}},
		"an update of another column ends there": {key(parent, "up", "", "CASCADE"), key(grandparent, "up", "CASCADE", "CASCADE"),
			map[schema.Name]CascadeCause{parent: updates}},
		"a circle": {key(parent, "up", "CASCADE", ""), key(parent, "up", "CASCADE", ""),
			map[schema.Name]CascadeCause{parent: deletes}},
	} {
		definitions := map[schema.Name]*schema.Table{parent: {Columns: []schema.Column{{Name: "id"}, {Name: "up"}}, ForeignKeys: []schema.ForeignKey{c.above}}}
		if got := CascadeCauses(c.child, func(n schema.Name) *schema.Table { return definitions[n] }); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestFiresOnUpdate(t *testing.T) {
	table, cause := &schema.Table{Columns: []schema.Column{{Name: "id"}, {Name: "note"}}}, CascadeCause{Columns: []string{"id"}}
	if cause.FiresOnUpdate(table, []bool{false, true}) || (CascadeCause{Deletes: true}).FiresOnUpdate(nil, nil) {
		t.Error("an update that cannot cascade fires")
	}
	for _, changed := range [][]bool{{true, false}, nil, {false, false, true}} {
		if !cause.FiresOnUpdate(table, changed) {
			t.Errorf("an update of %v does not fire", changed)
		}
	}
}

package translate

import (
	"slices"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// spellCollations returns a table's definition in a form whose columns can be added to a table with another default collation.
// A server prints no collation for a column that has its own table's default, and such a column would get the other table's.
func spellCollations(create ddl.Create, t *schema.Table, otherDefault string) ddl.Create {
	create.Items = slices.Clone(create.Items)
	for i, item := range create.Items {
		at := t.Column(item.Name)
		if item.Kind != ddl.ColumnItem || at < 0 {
			continue
		}
		collation, tokens := t.Columns[at].Collation, item.Tokens()
		if collation == "" || server.Collation(collation) == server.Collation(otherDefault) ||
			ddl.Find(tokens, "COLLATE") >= 0 || ddl.Find(tokens, "CHARACTER", "SET") >= 0 {
			continue
		}
		endOfType := tokens[max(ddl.Group(tokens, 2), 2)-1].End
		create.Items[i].SQL = ddl.Rewrite(item.SQL, []ddl.Edit{{Start: endOfType, End: endOfType, Text: " COLLATE " + collation}})
	}
	return create
}

package translate

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Additions is what a table's replacement takes over from it.
type Additions struct {
	// Clauses add the columns and indexes; Copies maps each new column to the old one.
	Clauses  []string
	Copies   [][2]string
	Inactive []string
	// Incomplete is set if a DBA's index cannot be carried.
	Incomplete bool
}

// Additions finds what an existing target table holds beyond the source's definitions
// before and after: inactive columns, and a DBA's columns and plain indexes.
// It leaves the withheld columns behind.
func (tr Translator) Additions(existing, before, after *schema.Table, inactive, withheld []string) (c Additions) {
	ours := func(column string) bool { return before == nil || before.Column(column) >= 0 }
	create, _ := ddl.ParseCreate(existing.Create)
	for _, item := range create.Items {
		if item.Kind != ddl.ColumnItem || slices.Contains(withheld, item.Name) {
			continue
		}
		column, name := existing.Columns[existing.Column(item.Name)], item.Name
		wasInactive, returns := slices.Contains(inactive, name), after.Column(name) >= 0
		if !wasInactive && ours(name) && (returns || tr.Rules.Policy(after.Name) != filter.Keep || column.Generation == schema.Virtual) {
			continue
		}
		if returns {
			name = transform.FreeName(name, "inactive", func(n string) bool { return existing.Column(n) >= 0 || after.Column(n) >= 0 })
		}
		if wasInactive || returns || ours(name) || !column.Nullable && ddl.Find(item.Tokens(), "DEFAULT") < 0 && column.Generation == schema.Written {
			item.SQL, column.Generation = inactiveSQL(column, name), schema.Written
		}
		c.Clauses, c.Inactive = append(c.Clauses, "ADD "+item.SQL), append(c.Inactive, name)
		if column.Generation == schema.Written {
			c.Copies = append(c.Copies, [2]string{name, item.Name})
		}
	}
	indexes, complete := UserIndexClauses(existing, before, after, c.Inactive)
	c.Clauses, c.Incomplete = append(c.Clauses, indexes...), !complete && before != nil
	return c
}

// AlterSQL adds the carried columns and indexes.
func (c Additions) AlterSQL(to schema.Name) string {
	return "ALTER TABLE " + to.SQL() + " " + strings.Join(c.Clauses, ", ")
}

// FillSQL copies the carried values, if there are any. It is not possible
// unless a key of the old table names the same rows in the new one.
func (c Additions) FillSQL(to schema.Name, existing, after *schema.Table) (sql string, possible bool) {
	if len(c.Copies) == 0 {
		return "", true
	}
	var on []string
	for _, part := range existing.Key.Parts {
		name := existing.Columns[part.Column].Name
		if after.Column(name) < 0 {
			return "", false
		}
		old := "o." + server.Ident(name)
		if was := existing.Columns[part.Column]; holdsAllValues(after.Columns[after.Column(name)], was) { // then labels have kept their numbers
			old = cell.Copied(&was, old)
		}
		on = append(on, "n."+server.Ident(name)+"="+old)
	}
	if len(on) == 0 {
		return "", false
	}
	set := server.List(c.Copies, func(pair [2]string) string {
		return "n." + server.Ident(pair[0]) + "=" + cell.Copied(&existing.Columns[existing.Column(pair[1])], "o."+server.Ident(pair[1]))
	})
	for _, column := range after.Columns {
		if (column.Kind == schema.Timestamp || column.Kind == schema.DateTime) && column.Generation == schema.Written {
			set += ", n." + server.Ident(column.Name) + "=n." + server.Ident(column.Name) // else ON UPDATE would set it
		}
	}
	return "UPDATE " + to.SQL() + " n JOIN " + existing.Name.SQL() + " o ON " + strings.Join(on, " AND ") + " SET " + set, true
}

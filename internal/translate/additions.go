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

// Additions is what a target table holds beyond the source's definition, and its replacement must take over.
type Additions struct {
	// Clauses add the columns and indexes. Copies pairs each new column with the old one that has its values.
	Clauses  []string
	Copies   [][2]string
	Inactive []string
	// Incomplete is set if the replacement cannot have one of the indexes that a DBA added.
	Incomplete bool
}

// Additions finds what an existing target table holds beyond the source's definitions before and after a change: inactive
// columns, and the columns and non-unique indexes that a DBA added. It leaves out the withheld columns.
func (tr Translator) Additions(existing, before, after *schema.Table, inactive, withheld []string) (c Additions) {
	ours := func(column string) bool { return before == nil || before.Column(column) >= 0 }
	create, _ := ddl.ParseCreate(existing.Create)
	for _, item := range spellCollations(create, existing, tr.Servers.TargetColumn(schema.Column{Collation: after.Collation}).Collation).Items {
		if item.Kind != ddl.ColumnItem || slices.Contains(withheld, item.Name) {
			continue
		}
		column, name := existing.Columns[existing.Column(item.Name)], item.Name
		wasInactive, reused := slices.Contains(inactive, name), after.Column(name) >= 0
		if !wasInactive && ours(name) && (reused || tr.Rules.Policy(after.Name) != filter.Keep || column.Generation == schema.Virtual) {
			continue
		}
		if reused {
			name = transform.FreeName(name, "inactive", func(n string) bool { return existing.Column(n) >= 0 || after.Column(n) >= 0 })
		}
		if wasInactive || reused || ours(name) || !column.Nullable && ddl.Find(item.Tokens(), "DEFAULT") < 0 && column.Generation == schema.Written {
			item.SQL, column.Generation = inactiveSQL(column, name), schema.Written
		}
		c.Clauses = append(c.Clauses, "ADD "+item.SQL)
		c.Inactive = append(c.Inactive, name)
		if column.Generation == schema.Written {
			c.Copies = append(c.Copies, [2]string{name, item.Name})
		}
	}
	indexes, complete := UserIndexClauses(existing, before, after, c.Inactive)
	c.Clauses = append(c.Clauses, indexes...)
	c.Incomplete = !complete && before != nil
	return c
}

// AlterSQL returns the statement that adds the columns and indexes to the replacement.
func (c Additions) AlterSQL(to schema.Name) string {
	return "ALTER TABLE " + to.SQL() + " " + strings.Join(c.Clauses, ", ")
}

// FillSQL returns the statement that copies the added columns' values to the replacement, or "" if there are none. That is
// possible only if the old table's key identifies the same rows in the new one.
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
		if was := existing.Columns[part.Column]; holdsAllValues(after.Columns[after.Column(name)], was) { // ENUM and SET members have kept their numbers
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
			set += ", n." + server.Ident(column.Name) + "=n." + server.Ident(column.Name) // otherwise ON UPDATE would change it
		}
	}
	return "UPDATE " + to.SQL() + " n JOIN " + existing.Name.SQL() + " o ON " + strings.Join(on, " AND ") + " SET " + set, true
}

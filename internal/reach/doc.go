// Package reach finds the chosen tables that a write may have changed, where replay has no rows of it. That is a statement which
// its session did not log as rows, or the commit of an XA transaction that was prepared before replay took a table's rows.
//
// Callers can rely on this:
//   - A table is left out only with a proof. A statement can write a table that it does not name through a trigger, a view, a
//     stored function, a MERGE table or a cascade, and each of those must be ruled out.
//   - It only reads, and changes no record.
//
// # The proofs for a statement
//
// MySQL's event lists the databases of all tables that the statement has opened, by whatever way. It leaves the list out if one of
// them is the parent of a foreign key. So no table of another database has changed.
//
// Otherwise the statement must call no function that may be a stored one, and each name in it must be a plain table, without
// triggers if it is written. The source's catalog says so only for the present. So it is read first, and then the binlog from the
// statement to its end: if no DDL there names the table, the catalog also holds for the statement. A name that the catalog lacks
// was then a temporary table's, if the event says that one was used. Such a table may have been a MERGE table, so every MyISAM
// table then counts as written.
package reach

import (
	"cmp"
	"slices"

	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/schema"
)

// withCascades returns the records of some source tables, and of those to which foreign keys can pass their changes on.
// Unseen is set if the changes may also have cascaded through tables that are not chosen.
func withCascades(tables *tableset.Set, written []schema.Name, unseen bool) (reached []*tableset.Table) {
	names := map[schema.Name]bool{}
	for _, name := range written {
		names[name] = true
	}
	for grown := true; grown; {
		grown = false
		for t := range tables.Each {
			definition := cmp.Or(t.RowDefinition(), t.Copy.Seen, t.Plan.Previous)
			if definition != nil && !names[t.Source] && slices.ContainsFunc(definition.ForeignKeys, func(k schema.ForeignKey) bool {
				return k.Cascades() && (names[k.Parent] || unseen && !tables.Has(k.Parent) && !t.AcceptsOrphans())
			}) {
				names[t.Source], grown = true, true
			}
		}
	}
	return slices.DeleteFunc(tables.List(), func(t *tableset.Table) bool { return !names[t.Source] })
}

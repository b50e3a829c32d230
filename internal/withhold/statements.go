package withhold

import (
	"cmp"
	"slices"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/schema"
)

// FollowStatement shows the ledger a statement. Call it before any record follows that statement.
func FollowStatement(tables *tableset.Set, c *tableset.SchemaChange, d translate.DDL) {
	ledger, rules := tables.Ledger, *tables.Rules
	if ledger.Empty() {
		return
	}
	switch d.Kind {
	case ddl.CreateTable:
		if d.Conditional && tables.Has(d.Subject()) { // IF NOT EXISTS is logged even when the name was taken.
			return
		}
		if d.Like != nil {
			ledger.CreateLike(rules, d.Subject(), d.Table(*d.Like))
		} else {
			ledger.Create(rules, d.Subject(), d.DefinedColumns(), func() []schema.Name { return tablesWithColumns(tables, d.DefinedColumns()) })
		}
	case ddl.Write:
		if created := d.Access().Created; created != nil {
			ledger.CreateUnlisted(rules, d.Table(*created))
		}
	case ddl.AlterTable:
		followAlter(tables, c, d)
	case ddl.RenameTable:
		followRenames(tables, tableset.NetRenames(d, d.Tables))
	case ddl.DropTable:
		for _, ref := range d.Tables {
			ledger.Drop(rules, d.Table(ref))
		}
	default:
	}
	// An excluded table's columns now mark copies of it, except for the columns that chosen tables have too.
	if (d.Kind == ddl.CreateTable || d.Kind == ddl.AlterTable) && rules.Excludes(d.Subject()) && len(d.DefinedColumns()) > 0 {
		tables.ShowLedger(tableset.Records(tables.List()))
	}
}

// tablesWithColumns lists the chosen tables that have just this sorted set of columns.
func tablesWithColumns(tables *tableset.Set, columns []string) (names []schema.Name) {
	for t := range tables.Each {
		definition := cmp.Or(t.RowDefinition(), t.Plan.Previous, t.Copy.Seen)
		if definition != nil && len(definition.Columns) == len(columns) && slices.Equal(transform.ColumnNames(definition), columns) {
			names = append(names, t.Source)
		}
	}
	return names
}

// followAlter may restart a table's copy. Planning the next one then holds the table back.
func followAlter(tables *tableset.Set, c *tableset.SchemaChange, d translate.DDL) {
	ledger, rules := tables.Ledger, *tables.Rules
	name, renamed := d.Subject(), d.RenamedColumns()
	if d.Other != nil {
		ledger.Exchange(rules, name, d.Table(*d.Other))
		return
	}
	for from, to := range renamed {
		if ledger.GivesListedName(rules, name, from, to) {
			c.RecopyAll(name, "a withheld column has got a listed name")
		}
	}
	alteration := withheld.Alteration{Defined: d.DefinedColumns(), Renamed: renamed}
	if before := tables.DefinitionOf(name); before != nil {
		alteration.Before = transform.ColumnNames(before)
	}
	if ledger.Alter(rules, name, alteration) {
		c.RecopyAll(name, "a new column may hold withheld data")
	}
	if d.RenameTo != nil {
		followRenames(tables, tableset.NetRenames(d, []ddl.Ref{d.Tables[0], *d.RenameTo}))
	}
}

func followRenames(tables *tableset.Set, renames []tableset.Rename) {
	moves := make([]withheld.TableRename, len(renames))
	for i, r := range renames {
		moves[i] = withheld.TableRename{From: r.From, To: r.To, Copied: tables.DefinitionOf(r.From) != nil}
	}
	tables.Ledger.Rename(*tables.Rules, moves)
}

// NoteRedefined marks the records that a statement has changed while they are not live.
func NoteRedefined(tables *tableset.Set, c *tableset.SchemaChange, d translate.DDL) {
	if tables.Ledger.Empty() || d.Kind == ddl.Truncate {
		return
	}
	for _, t := range c.Saved {
		if !t.Live() && d.Changes(t.Source) {
			t.Do(tablestate.RedefinedOnSource)
		}
	}
}

// RecopyIfColumnsMayHaveMoved is for a statement that is not replayed. Rows are decoded by the places
// of their columns, so a withheld one that had moved would be written before any comparison.
func RecopyIfColumnsMayHaveMoved(tables *tableset.Set, c *tableset.SchemaChange, d translate.DDL) {
	if d.Kind == ddl.AlterTable && d.Has("FIRST", "AFTER", "DROP") && tables.WithholdsOf(d.Subject()) {
		c.RecopyAll(d.Subject(), "a statement that may have met a temporary table moves columns, and some of its data is withheld")
	}
}

// WithoutDefaults returns a statement without the defaults and comments of withheld columns, which the target must not see.
func WithoutDefaults(tables *tableset.Set, d translate.DDL) translate.DDL {
	if tables.Ledger.Empty() || d.Kind != ddl.CreateTable && d.Kind != ddl.AlterTable {
		return d
	}
	if isWithheld := tables.WithheldEverywhere(d.Subject(), &d); isWithheld != nil {
		info := tables.Servers.Source
		d.Text = d.WithoutDefaults(isWithheld, tables.DefinitionOf(d.Subject()))
		d.Statement = ddl.Parse(d.Text, ddl.DialectOf(info.MariaDB, info.Version, d.Logged.Session.SQLMode))
	}
	return d
}

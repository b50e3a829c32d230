package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/integration/compare"
	"github.com/replicatord/replicatord/integration/servers"
)

// Sides returns the fixture's database on each server.
func (f *Fixture) Sides() (source, target compare.Database) {
	return compare.Database{DB: f.Source.Root, Name: f.Database}, compare.Database{DB: f.Target.Root, Name: f.Database}
}

// Equal demands the same tables, definitions and rows on both servers. Between versions, it is EqualRows.
func (f *Fixture) Equal() {
	f.Helper()
	if f.Source.Version != f.Target.Version {
		f.EqualRows()
		return
	}
	source, target := f.Sides()
	Must(f.T, compare.Equal(f.Context(), source, target))
}

// EqualRows demands the same tables and rows, and the same names of columns and indexes.
func (f *Fixture) EqualRows() {
	f.Helper()
	source, target := f.Sides()
	if f.Source.Version != f.Target.Version {
		source.OldJSON = f.Source.Version == servers.MySQL57 || f.Target.Version == servers.MySQL57
		source.NoNegativeZero = f.Target.Version.IsMariaDB()
	}
	Must(f.T, compare.EqualRows(f.Context(), source, target))
}

// EqualTables is Equal for some of the tables.
func (f *Fixture) EqualTables(tables ...string) {
	f.Helper()
	source, target := f.Sides()
	for _, table := range tables {
		Must(f.T, compare.Table(f.Context(), source, target, table))
	}
}

// Lines runs a query in which {db} stands for the fixture's database, and sorts its rows.
func (f *Fixture) Lines(s *servers.Server, query string) []string {
	f.Helper()
	lines, err := compare.Database{DB: s.Root}.Lines(f.Context(), strings.ReplaceAll(query, "{db}", f.Database))
	Must(f.T, err)
	slices.Sort(lines)
	return lines
}

// Same demands that a query on the source and one on the target give the same rows.
func (f *Fixture) Same(onSource, onTarget string) {
	f.Helper()
	if want, got := f.Lines(f.Source, onSource), f.Lines(f.Target, onTarget); !slices.Equal(want, got) {
		f.Fatalf("%s gives %d rows\n%.600q\nwant %d\n%.600q", onTarget, len(got), got, len(want), want)
	}
}

// Columns demands that a table of the target has these columns, in this order.
func (f *Fixture) Columns(table, want string) {
	f.Helper()
	f.Expect(f.Target, "SELECT GROUP_CONCAT(column_name ORDER BY ordinal_position) FROM information_schema.columns WHERE table_schema='{db}' AND table_name='"+table+"'", want)
}

// ValuesIn returns every value in a database of the target.
func (f *Fixture) ValuesIn(database string) string {
	f.Helper()
	var text strings.Builder
	for _, column := range f.Cells("SELECT table_name, column_name FROM information_schema.columns WHERE table_schema='" + database + "'") {
		for _, row := range f.Cells(fmt.Sprintf("SELECT `%s` FROM `%s`.`%s`", column[1], database, column[0])) {
			fmt.Fprintf(&text, "%s.%s: %s\n", column[0], column[1], row[0])
		}
	}
	return text.String()
}

package mysqltest

import (
	"strings"

	"github.com/replicatord/replicatord/internal/server"
)

// Table is an InnoDB table, as a server's catalog shows it.
type Table struct {
	Database, Name string
	// Create is the text of SHOW CREATE TABLE.
	Create  string
	Columns []Column
	// Indexes has a row of SHOW INDEX for each part: Key_name, Non_unique and Column_name.
	Indexes [][]string
}

// Column is a row of information_schema.columns.
type Column struct {
	Name, Type, Collation, Extra, Expression string
	Nullable                                 bool
}

// Simple returns a table with the primary key id INT and one more column v of this type.
func Simple(database, name, columnType string) Table {
	return Table{
		Database: database, Name: name,
		Create:  "CREATE TABLE `" + name + "` (\n  `id` int NOT NULL,\n  `v` " + columnType + ",\n  PRIMARY KEY (`id`)\n) ENGINE=InnoDB",
		Columns: []Column{{Name: "id", Type: "int"}, {Name: "v", Type: columnType, Nullable: true}},
		Indexes: [][]string{{"PRIMARY", "0", "id"}},
	}
}

// describe answers the statements that read this table's definition.
func (t Table) describe(statement string) *Reply {
	name := server.Ident(t.Database) + "." + server.Ident(t.Name)
	inCatalog := strings.Contains(statement, "table_schema="+server.String(t.Database)+" AND table_name="+server.String(t.Name))
	switch {
	case statement == "SHOW CREATE TABLE "+name:
		return &Reply{Columns: []string{"Table", "Create Table"}, Rows: [][]string{{t.Name, t.Create}}}
	case statement == "SHOW INDEX FROM "+name:
		return Result("Key_name Non_unique Column_name", t.Indexes...)
	case inCatalog && strings.Contains(statement, "information_schema.tables"):
		return Result("e c t", []string{"InnoDB", "utf8mb4_bin", "BASE TABLE"})
	case inCatalog:
		r := Result("name base type nullable cs co extra expr scale")
		for _, c := range t.Columns {
			base := c.Type[:strings.IndexAny(c.Type+" ", "( ")]
			charset, _, _ := strings.Cut(c.Collation, "_")
			nullable := map[bool]string{true: "YES", false: "NO"}[c.Nullable]
			r.Rows = append(r.Rows, []string{c.Name, base, c.Type, nullable, charset, c.Collation, c.Extra, c.Expression, "-1"})
		}
		return r
	}
	return nil
}

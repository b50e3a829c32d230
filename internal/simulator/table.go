package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// secretValues is the lowest value that stands for withheld data.
const secretValues = 1_000_000

// row holds a value for each column, where 0 is NULL. It is never changed.
type row []int

// layout is a table's definition. It is never changed, so a new pointer means that DDL has touched the table.
type layout struct {
	columns []column
	// keyed is set if the first column is the primary key.
	keyed       bool
	indexes     []index
	foreignKeys []foreignKey

	// definition is the last one that was asked for.
	definition *schema.Table
	// fingerprint is that of definition, or "" until it is asked for.
	fingerprint string
}

type column struct {
	name    string
	notNull bool
	// secret is set if the column's values are withheld, whatever it is called by now.
	secret bool
}

type index struct{ name, column string }

// foreignKey refers to its parent's primary key, with ON DELETE CASCADE.
type foreignKey struct {
	name, column string
	parent       schema.Name
}

func (l *layout) clone() *layout {
	return &layout{columns: slices.Clone(l.columns), keyed: l.keyed, indexes: slices.Clone(l.indexes), foreignKeys: slices.Clone(l.foreignKeys)}
}

func (l *layout) place(name string) int {
	return slices.IndexFunc(l.columns, func(c column) bool { return c.name == name })
}

func (l *layout) hasSecret() bool {
	return slices.ContainsFunc(l.columns, func(c column) bool { return c.secret })
}

// describe returns the definition as schema.Read would.
func (l *layout) describe(name schema.Name) *schema.Table {
	if l.definition != nil && l.definition.Name == name {
		return l.definition
	}
	t := &schema.Table{Name: name, Engine: "InnoDB", Collation: tableCollation}
	var items []string
	for _, c := range l.columns {
		t.Columns = append(t.Columns, schema.Column{Name: c.name, Kind: schema.Integer, Base: "int", Type: "int", Nullable: !c.notNull, Size: 10})
		if c.notNull {
			items = append(items, server.Ident(c.name)+" int NOT NULL")
		} else {
			items = append(items, server.Ident(c.name)+" int DEFAULT NULL")
		}
	}
	if l.keyed {
		t.Key = schema.Index{Name: "PRIMARY", Unique: true, Type: "BTREE", Parts: []schema.Part{{Column: 0}}}
		t.Indexes = append(t.Indexes, t.Key)
		items = append(items, "PRIMARY KEY ("+server.Ident(l.columns[0].name)+")")
	}
	for _, i := range l.indexes {
		t.Indexes = append(t.Indexes, schema.Index{Name: i.name, Type: "BTREE", Parts: []schema.Part{{Column: l.place(i.column)}}})
		items = append(items, "KEY "+server.Ident(i.name)+" ("+server.Ident(i.column)+")")
	}
	for _, k := range l.foreignKeys {
		t.ForeignKeys = append(t.ForeignKeys, schema.ForeignKey{Name: k.name, Columns: []string{k.column}, Parent: k.parent, ParentColumns: []string{"id"}, OnDelete: "CASCADE"})
		parent := k.parent.SQL()
		if k.parent.Database == name.Database {
			parent = server.Ident(k.parent.Table)
		}
		items = append(items, fmt.Sprintf("CONSTRAINT %s FOREIGN KEY (%s) REFERENCES %s (`id`) ON DELETE CASCADE", server.Ident(k.name), server.Ident(k.column), parent))
	}
	t.Create = "CREATE TABLE " + server.Ident(name.Table) + " (\n  " + strings.Join(items, ",\n  ") + "\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=" + tableCollation
	l.definition, l.fingerprint = t, ""
	return t
}

// table is a table at one moment. Its rows are sorted, and are never changed in place.
type table struct {
	*layout
	rows []row
}

// find returns the place of the row with the same key or, without a key, of an equal row.
func (t table) find(r row) (at int, found bool) {
	if t.keyed {
		return slices.BinarySearchFunc(t.rows, r[0], func(other row, key int) int { return cmp.Compare(other[0], key) })
	}
	return slices.BinarySearchFunc(t.rows, r, slices.Compare)
}

// with returns the table with a row more, or with that row in place of the one that has its key.
func (t table) with(r row) table {
	at, found := t.find(r)
	after := at
	if found && t.keyed {
		after++
	}
	return table{t.layout, slices.Concat(t.rows[:at], []row{r}, t.rows[after:])}
}

// without returns the table without the row that find finds, and whether there was one.
func (t table) without(r row) (table, bool) {
	at, found := t.find(r)
	if !found {
		return t, false
	}
	return table{t.layout, slices.Concat(t.rows[:at], t.rows[at+1:])}, true
}

// selectRows returns the values of some columns, by their names, in the order of the rows.
func (t table) selectRows(columns []schema.Column) ([]row, error) {
	places := make([]int, len(columns))
	for i, c := range columns {
		if places[i] = t.place(c.Name); places[i] < 0 {
			return nil, serverError(server.ErrNoSuchColumn, "Unknown column "+c.Name)
		}
	}
	rows := make([]row, len(t.rows))
	for i, r := range t.rows {
		rows[i] = make(row, len(places))
		for j, at := range places {
			rows[i][j] = r[at]
		}
	}
	return rows, nil
}

// database is all tables of a server at one moment. Clone it before a change.
type database map[schema.Name]table

func (d database) names() []schema.Name { return slices.SortedFunc(maps.Keys(d), schema.Name.Compare) }

func (d database) get(name schema.Name) (table, error) {
	t, found := d[name]
	if !found {
		return t, serverError(errNoSuchTable, fmt.Sprintf("Table %s doesn't exist", name))
	}
	return t, nil
}

// cascadeDelete deletes the children of a parent's row.
func (d database) cascadeDelete(parent schema.Name, key int) {
	for name, child := range d {
		for _, k := range child.foreignKeys {
			if at := child.place(k.column); k.parent == parent {
				child.rows = slices.DeleteFunc(slices.Clone(child.rows), func(r row) bool { return r[at] == key })
				d[name] = child
			}
		}
	}
}

// encode returns a row as the daemon carries it. Nil stays nil.
func (r row) encode() (encoded change.Row) {
	var digits [20]byte
	for _, value := range r {
		if value == 0 {
			encoded = encoded.Append(nil)
		} else {
			encoded = encoded.Append(strconv.AppendInt(digits[:0], int64(value), 10))
		}
	}
	return encoded
}

func decodeRow(encoded change.Row) (r row) {
	for len(encoded) > 0 {
		var cell []byte
		cell, encoded = encoded.Next()
		value, _ := strconv.Atoi(string(cell))
		r = append(r, value)
	}
	return r
}

// These are MySQL's error numbers.
const (
	errTableExists         = 1050
	errDuplicateColumn     = 1060
	errDuplicateIndex      = 1061
	errCannotDrop          = 1091
	errNoSuchTable         = 1146
	errDuplicateForeignKey = 1826
)

func serverError(number uint16, message string) error {
	return server.Explain(&mysql.MySQLError{Number: number, Message: message})
}

// notModelled is the error for what only the tests on real servers cover. It fails the scenario.
func notModelled(what string) error {
	return fault.New(fault.Internal, "the simulator does not model "+what, "cover it by a test on real servers")
}

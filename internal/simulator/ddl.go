package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// runDDL returns a database as it is after a statement. It reads only the kind of the statement, and the names in it.
func runDDL(d database, sql string) (database, error) {
	s, d := ddl.Parse(sql, ddl.Dialect{}), maps.Clone(d)
	var err error
	switch s.Kind {
	case ddl.CreateDatabase, ddl.AlterDatabase:
	case ddl.CreateTable:
		err = d.create(&s)
	case ddl.AlterTable:
		err = d.alter(&s)
	case ddl.RenameTable:
		for pair := range slices.Chunk(s.Tables, 2) {
			err = cmp.Or(err, d.rename(nameOf(pair[0]), nameOf(pair[1])))
		}
	case ddl.DropTable:
		if _, err = d.get(nameOf(s.Tables[0])); s.Conditional {
			err = nil
		}
		delete(d, nameOf(s.Tables[0]))
	case ddl.Truncate:
		var t table
		if t, err = d.get(nameOf(s.Tables[0])); err == nil {
			d[nameOf(s.Tables[0])] = table{layout: t.clone()}
		}
	default:
		err = notModelled("the statement " + sql)
	}
	return d, cmp.Or(err, d.checkForeignKeyNames())
}

func nameOf(ref ddl.Ref) schema.Name {
	return schema.Name{Database: cmp.Or(ref.Database, sourceDatabase), Table: ref.Table}
}

func (d database) create(s *ddl.Statement) error {
	name := nameOf(s.Tables[0])
	if _, exists := d[name]; exists && s.Conditional {
		return nil
	} else if exists {
		return serverError(errTableExists, fmt.Sprintf("Table %s already exists", name))
	}
	if s.Like != nil {
		model, err := d.get(nameOf(*s.Like))
		if err == nil {
			d[name] = table{layout: model.clone()}
			d[name].foreignKeys = nil
		}
		return err
	}
	open := slices.IndexFunc(s.Tokens, func(t ddl.Token) bool { return t.Is("(") })
	t, items := table{layout: &layout{}}, s.Tokens[open+1:ddl.Group(s.Tokens, open)-1]
	for len(items) > 0 {
		end := ddl.Find(items, ",")
		if end < 0 {
			end = len(items)
		}
		if err := t.addItem(name, items[:end]); err != nil {
			return err
		}
		items = items[min(end+1, len(items)):]
	}
	d[name] = t
	return nil
}

// addItem adds a column, an index or a foreign key to a table whose layout is new.
func (t *table) addItem(name schema.Name, item []ddl.Token) error {
	switch {
	case item[0].Is("PRIMARY"):
		t.keyed = true
	case item[0].Is("KEY"):
		if slices.ContainsFunc(t.indexes, func(i index) bool { return i.name == item[1].Text }) {
			return serverError(errDuplicateIndex, "Duplicate key name "+item[1].Text)
		}
		t.indexes = append(t.indexes, index{name: item[1].Text, column: item[3].Text})
	case item[0].Is("CONSTRAINT"):
		at := ddl.Find(item, "REFERENCES")
		parent := schema.Name{Database: name.Database, Table: item[at+1].Text}
		if item[at+2].Is(".") {
			parent = schema.Name{Database: item[at+1].Text, Table: item[at+3].Text}
		}
		t.foreignKeys = append(t.foreignKeys, foreignKey{name: item[1].Text, column: item[5].Text, parent: parent})
	case t.place(item[0].Text) >= 0:
		return serverError(errDuplicateColumn, "Duplicate column name "+item[0].Text)
	default:
		t.keyed = t.keyed || ddl.Find(item, "PRIMARY") >= 0
		t.columns = append(t.columns, column{name: item[0].Text, notNull: ddl.Find(item, "NOT", "NULL") >= 0, secret: strings.HasPrefix(item[0].Text, "secret")})
		t.changeRows(func(r row) row { return append(r, 0) })
	}
	return nil
}

// changeRows gives a copy of each row to a function, and sorts the results.
func (t *table) changeRows(change func(row) row) {
	rows := make([]row, len(t.rows))
	for i, r := range t.rows {
		rows[i] = change(slices.Clone(r))
	}
	slices.SortFunc(rows, slices.Compare)
	t.rows = rows
}

func (d database) alter(s *ddl.Statement) error {
	name := nameOf(s.Tables[0])
	before, err := d.get(name)
	if err != nil {
		return err
	}
	t := table{before.clone(), before.rows}
	for _, clause := range s.Clauses {
		switch {
		case clause[0].Is("ADD") && clause[1].Is("COLUMN"):
			err = t.addItem(name, clause[2:])
		case clause[0].Is("ADD"):
			err = t.addItem(name, clause[1:])
		case clause[0].Is("DROP") && clause[1].Is("FOREIGN"):
			err = t.dropForeignKey(clause[3].Text)
		case clause[0].Is("DROP") && clause[1].Is("COLUMN"):
			err = t.dropColumn(clause[2].Text)
		case clause[0].Is("DROP") && clause[1].Is("INDEX"):
			t.indexes = slices.DeleteFunc(t.indexes, func(i index) bool { return i.name == clause[2].Text })
		case clause[0].Is("CHANGE"):
			err = t.renameColumn(before.layout, clause[1].Text, clause[2].Text)
		case clause[0].Is("RENAME") && clause[1].Is("COLUMN"):
			err = t.renameColumn(before.layout, clause[2].Text, clause[4].Text)
		default:
			err = notModelled("the clause " + server.List(clause, func(t ddl.Token) string { return t.Text }))
		}
		if err != nil {
			return err
		}
	}
	for at, c := range t.columns {
		if t.place(c.name) != at {
			return serverError(errDuplicateColumn, "Duplicate column name "+c.name)
		}
	}
	d[name] = t
	return nil
}

func (t *table) dropForeignKey(name string) error {
	at := slices.IndexFunc(t.foreignKeys, func(k foreignKey) bool { return k.name == name })
	if at < 0 {
		return serverError(errCannotDrop, "Can't DROP "+name)
	}
	t.foreignKeys = slices.Delete(t.foreignKeys, at, at+1)
	return nil
}

func (t *table) dropColumn(name string) error {
	at := t.place(name)
	if at < 0 {
		return serverError(errCannotDrop, "Can't DROP "+name)
	}
	t.columns = slices.Delete(t.columns, at, at+1)
	t.indexes = slices.DeleteFunc(t.indexes, func(i index) bool { return i.column == name })
	t.changeRows(func(r row) row { return slices.Delete(r, at, at+1) })
	return nil
}

// renameColumn goes by the names before the statement, so that two columns can trade theirs.
func (t *table) renameColumn(before *layout, from, to string) error {
	at := before.place(from)
	if at < 0 {
		return serverError(server.ErrNoSuchColumn, "Unknown column "+from)
	}
	t.columns[at].name = to
	for i, present := range t.indexes { // The statement may have dropped some.
		if slices.ContainsFunc(before.indexes, func(old index) bool { return old.name == present.name && old.column == from }) {
			t.indexes[i].column = to
		}
	}
	return nil
}

// rename moves a table. The foreign keys that refer to it follow.
func (d database) rename(from, to schema.Name) error {
	t, err := d.get(from)
	if err != nil {
		return err
	}
	if _, exists := d[to]; exists {
		return serverError(errTableExists, fmt.Sprintf("Table %s already exists", to))
	}
	delete(d, from)
	d[to] = table{t.clone(), t.rows}
	for name, child := range d {
		for i, k := range child.foreignKeys {
			if k.parent == from {
				child.layout = child.clone()
				child.foreignKeys[i].parent = to
				d[name] = child
			}
		}
	}
	return nil
}

// checkForeignKeyNames fails unless they are unique in each database.
func (d database) checkForeignKeyNames() error {
	var names []schema.Name
	for name, t := range d {
		for _, k := range t.foreignKeys {
			key := schema.Name{Database: name.Database, Table: k.name}
			if slices.Contains(names, key) {
				return serverError(errDuplicateForeignKey, "Duplicate foreign key constraint name")
			}
			names = append(names, key)
		}
	}
	return nil
}

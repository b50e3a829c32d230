package translate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Repoint returns the new parent and parent columns of a foreign key.
type Repoint func(parent schema.Name, columns []string) (schema.Name, []string)

// RenameTable returns a definition under another name. Unless repoint is nil, it is applied to each foreign key. Constraints
// with names that the server generated are renamed too, as RENAME TABLE does.
func RenameTable(t *schema.Table, name schema.Name, repoint Repoint) *schema.Table {
	moved := *t
	moved.Name, moved.ForeignKeys = name, slices.Clone(t.ForeignKeys)
	create, _ := ddl.ParseCreate(t.Create)
	generated := regexp.MustCompile("^" + regexp.QuoteMeta(t.Name.Table) + `(_ibfk_|_chk_)\d+$`)
	key := 0
	for i := range create.Items {
		item := &create.Items[i]
		if item.Kind == ddl.ForeignKeyItem {
			k := &moved.ForeignKeys[key]
			if repoint != nil {
				k.Parent, k.ParentColumns = repoint(k.Parent, k.ParentColumns)
			}
			*item = withParent(*item, k.Parent, k.ParentColumns)
			key++
		}
		if match := generated.FindStringSubmatch(item.Name); match != nil && name.Table != t.Name.Table && item.Kind >= ddl.ForeignKeyItem {
			*item = withName(*item, name.Table+match[1]+strconv.Itoa(nextNumber(create, t.Name.Table, name.Table, match[1], item.Name)))
		}
		if item.Kind == ddl.ForeignKeyItem {
			moved.ForeignKeys[key-1].Name = item.Name
		}
	}
	moved.Create = create.SQL(server.Ident(name.Table))
	return &moved
}

// nextNumber returns the number for a generated constraint name after a rename. The number stays, unless constraints are
// already numbered under the new table name. Then one that was made on a scratch table follows the highest of those.
func nextNumber(create ddl.Create, from, to, infix, name string) int {
	number, _ := strconv.Atoi(strings.TrimPrefix(name, from+infix))
	for _, item := range create.Items {
		if text, ok := strings.CutPrefix(item.Name, to+infix); ok && item.Kind >= ddl.ForeignKeyItem {
			used, _ := strconv.Atoi(text)
			number = max(number, used+1)
		}
	}
	return number
}

func withParent(item ddl.Item, parent schema.Name, columns []string) ddl.Item {
	r := item.Reference()
	if columns == nil {
		columns = r.ParentColumns
	}
	item.SQL = item.SQL[:r.Parent.Start] + parent.SQL() + " (" + server.List(columns, server.Ident) + ")" + item.SQL[r.Parent.End:]
	return item
}

func withName(constraint ddl.Item, name string) ddl.Item {
	constraint.Name, constraint.SQL = name, ddl.Rewrite(constraint.SQL, []ddl.Edit{ddl.Span(constraint.Tokens()[1:2], server.Ident(name))})
	return constraint
}

func parentOf(item ddl.Item, child schema.Name) schema.Name {
	parent := item.Reference().Parent
	return schema.Name{Database: cmp.Or(parent.Database, child.Database), Table: parent.Table}
}

// DropConstraintsSQL returns the statement that drops all foreign keys and checks of existing from the table with this name. It
// returns "" if there are none.
func (sv Servers) DropConstraintsSQL(existing *schema.Table, name schema.Name) string {
	return sv.dropConstraints(constraintsOf(existing), name)
}

func (sv Servers) dropConstraints(constraints []ddl.Item, name schema.Name) string {
	if len(constraints) == 0 {
		return ""
	}
	return "ALTER TABLE " + name.SQL() + " " + server.List(constraints, sv.dropClause)
}

func (sv Servers) dropClause(item ddl.Item) string {
	switch {
	case item.Kind == ddl.ForeignKeyItem:
		return "DROP FOREIGN KEY " + server.Ident(item.Name)
	case sv.Target.MariaDB:
		return "DROP CONSTRAINT " + server.Ident(item.Name)
	}
	return "DROP CHECK " + server.Ident(item.Name)
}

// AddConstraintsSQL returns the statements that add constraints. Foreign keys get a statement of their own, because adding only
// those does not rebuild the table.
func AddConstraintsSQL(constraints []ddl.Item, name schema.Name) (statements []string) {
	for _, kind := range []ddl.ItemKind{ddl.CheckItem, ddl.ForeignKeyItem} {
		items := slices.DeleteFunc(slices.Clone(constraints), func(item ddl.Item) bool { return item.Kind != kind })
		if len(items) > 0 {
			statements = append(statements, "ALTER TABLE "+name.SQL()+" "+server.List(items, func(item ddl.Item) string { return "ADD " + item.SQL }))
		}
	}
	return statements
}

// CreateLike returns the definition that CREATE TABLE … LIKE gives a table. It has no foreign keys and no AUTO_INCREMENT value,
// and on MySQL its checks get new names.
func (sv Servers) CreateLike(model *schema.Table, name schema.Name) *schema.Table {
	t := *model
	t.Name, t.ForeignKeys = name, nil
	create, _ := ddl.ParseCreate(ddl.WithoutCounter(model.Create))
	create.Items = slices.DeleteFunc(create.Items, func(item ddl.Item) bool { return item.Kind == ddl.ForeignKeyItem })
	checks := 0
	for i, item := range create.Items {
		if item.Kind == ddl.CheckItem && !sv.Source.MariaDB {
			checks++
			create.Items[i] = withName(item, fmt.Sprintf("%s_chk_%d", name.Table, checks))
		}
	}
	t.Create = create.SQL(server.Ident(name.Table))
	return &t
}

// DropImplicitIndexesSQL returns the statement that drops the indexes which the target makes by itself for foreign keys that
// have no index on the source. It returns "" if there are none. Only MariaDB lets a foreign key outlive its index, when
// foreign_key_checks is off.
func (sv Servers) DropImplicitIndexesSQL(t *schema.Table, name schema.Name) string {
	if !sv.Source.MariaDB || !sv.Target.MariaDB {
		return ""
	}
	var clauses []string
	for _, k := range t.ForeignKeys {
		supports := func(index schema.Index) bool {
			return len(index.Parts) >= len(k.Columns) && slices.EqualFunc(index.Parts[:len(k.Columns)], k.Columns,
				func(p schema.Part, column string) bool { return p.Column == t.Column(column) })
		}
		if !slices.ContainsFunc(t.Indexes, supports) && !hasIndexNamed(t, k.Name) {
			clauses = append(clauses, "DROP INDEX IF EXISTS "+server.Ident(k.Name))
		}
	}
	return strings.Join(alterSQL(name, clauses), "")
}

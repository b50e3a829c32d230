package route

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Shape is a source table as the target gets it: InnoDB, without the source's
// storage paths, and with foreign keys that point at the copies of their parents.
type Shape struct {
	ddl.Create
	table *schema.Table
}

// Shape adapts a definition to the target.
func (r Rules) Shape(t *schema.Table) (Shape, error) {
	create, _ := ddl.ParseCreate(t.Create)
	s := Shape{Create: create, table: t}
	for i, item := range s.Items {
		switch item.Kind {
		case ddl.ForeignKeyItem:
			parent := item.Reference().Parent.In(t.Name.Database)
			to := r.Destination(schema.Name{Database: parent.Database, Table: parent.Table})
			s.Items[i].SQL = item.SQL[:parent.Start] + to.SQL() + item.SQL[parent.End:]
		case ddl.ColumnItem:
			// MySQL prints each byte of an emoji in an expression as "?".
			const lost = "????"
			if at := t.Column(item.Name); at >= 0 && t.Columns[at].Expression != "" &&
				strings.Contains(item.SQL, lost) && !strings.Contains(t.Columns[at].Expression, lost) {
				return Shape{}, fault.New(fault.Unsupported,
					fmt.Sprintf("%s: the source cannot print the expression of column %s exactly", t.Name, item.Name),
					"create the table on the target yourself, empty")
			}
		}
	}
	s.Options = ddl.Rewrite(s.Options, PortableOptions(ddl.Tokens(s.Options, ddl.Dialect{MariaDB: true}), t.Engine))
	return s, nil
}

// PortableOptions are the edits that make the options of a table, which has
// this engine on the source, right for InnoDB on another host.
func PortableOptions(tokens []ddl.Token, engine string) (edits []ddl.Edit) {
	innoDB := strings.EqualFold(engine, "InnoDB")
	for i := 0; i < len(tokens); i++ {
		value := i + 1
		if tokens[i].Is("DATA", "INDEX") && value < len(tokens) && tokens[value].Is("DIRECTORY") {
			value++
		}
		directory := value == i+2
		if value < len(tokens) && tokens[value].Is("=") {
			value++
		}
		if value >= len(tokens) {
			break
		}
		option := ddl.Edit{Start: tokens[i].Start, End: tokens[value].End}
		switch {
		case tokens[i].Is("ENGINE"):
			option.Start, option.Text = tokens[value].Start, "InnoDB"
		case directory, tokens[i].Is("TABLESPACE"):
		case !innoDB && tokens[i].Is("ROW_FORMAT", "KEY_BLOCK_SIZE", "PAGE_CHECKSUM", "TRANSACTIONAL", "CONNECTION"):
		default:
			continue
		}
		edits, i = append(edits, option), value
	}
	return edits
}

// DeferIndexes removes the indexes that are quicker to build after the rows and
// that can be built while rows change. Only the last ones are taken, so that
// the indexes end in the source's order.
func (s *Shape) DeferIndexes() (deferred []ddl.Item) {
	for i, item := range slices.Backward(s.Items) {
		if item.Kind != ddl.IndexItem {
			continue
		}
		at := slices.IndexFunc(s.table.Indexes, func(index schema.Index) bool { return index.Name == item.Name })
		if at >= 0 && s.table.Indexes[at].Type == "FULLTEXT" {
			continue // servers list these last whenever they were made
		}
		if at < 0 || !deferrable(s.table, s.table.Indexes[at]) {
			break
		}
		deferred = slices.Insert(deferred, 0, item)
		s.Items = slices.Delete(s.Items, i, i+1)
	}
	return deferred
}

func deferrable(t *schema.Table, index schema.Index) bool {
	if index.Unique || index.Type != "BTREE" || slices.ContainsFunc(index.Parts, func(p schema.Part) bool {
		return p.Column < 0 || t.Columns[p.Column].Generation == schema.Virtual
	}) {
		return false
	}
	first := t.Columns[index.Parts[0].Column]
	return !first.AutoIncrement &&
		!slices.ContainsFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return strings.EqualFold(k.Columns[0], first.Name) })
}

// DeferConstraints removes foreign keys and checks. Their names are unique in a
// database, so a table's replacement can get them only once it stands alone.
func (s *Shape) DeferConstraints() (deferred []ddl.Item) {
	s.Items = slices.DeleteFunc(s.Items, func(item ddl.Item) bool {
		constraint := item.Kind == ddl.ForeignKeyItem || item.Kind == ddl.CheckItem
		if constraint {
			deferred = append(deferred, item)
		}
		return constraint
	})
	return deferred
}

// Package schematest builds table definitions for tests that have no server.
package schematest

import (
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/pkg/schema"
)

var kinds = map[string]schema.Kind{
	"tinyint": schema.Integer, "int": schema.Integer, "bigint": schema.Integer, "decimal": schema.Decimal, "float": schema.Float, "double": schema.Double,
	"datetime": schema.DateTime, "timestamp": schema.Timestamp, "char": schema.Text, "varchar": schema.Text, "text": schema.Text,
	"binary": schema.Bytes, "varbinary": schema.Bytes, "enum": schema.Enum, "json": schema.JSON, "uuid": schema.Packed, "inet4": schema.Packed,
}

// Table returns the InnoDB table shop.t with these columns, indexes and constraints. Each is written as SHOW CREATE TABLE
// prints it, but with double quotes for backticks. Text columns have the collation utf8mb4_bin unless they name another.
func Table(items ...string) *schema.Table {
	t := &schema.Table{Name: schema.Name{Database: "shop", Table: "t"}, Engine: "InnoDB", Collation: "utf8mb4_bin"}
	t.Create = strings.ReplaceAll("CREATE TABLE \"t\" (\n  "+strings.Join(items, ",\n  ")+"\n) ENGINE=InnoDB", `"`, "`")
	create, _ := ddl.ParseCreate(t.Create)
	for _, item := range create.Items {
		switch item.Kind {
		case ddl.ColumnItem:
			t.Columns = append(t.Columns, column(item))
		case ddl.IndexItem:
			t.Indexes = append(t.Indexes, index(t, item))
		case ddl.ForeignKeyItem:
			r := item.Reference()
			t.ForeignKeys = append(t.ForeignKeys, schema.ForeignKey{
				Name: item.Name, Columns: r.Columns, Parent: schema.Name{Database: "shop", Table: r.Parent.Table}, ParentColumns: r.ParentColumns,
				OnDelete: r.OnDelete, OnUpdate: r.OnUpdate,
			})
		}
	}
	if at := slices.IndexFunc(t.Indexes, func(i schema.Index) bool { return i.Name == "PRIMARY" }); at >= 0 {
		t.Key = t.Indexes[at]
	}
	return t
}

func column(item ddl.Item) schema.Column {
	tokens := item.Tokens()
	has := func(words ...string) bool { return ddl.Find(tokens, words...) >= 0 }
	c := schema.Column{Name: item.Name, Type: strings.Fields(item.SQL)[1], Nullable: !has("NOT", "NULL"), Unsigned: has("unsigned"), AutoIncrement: has("AUTO_INCREMENT")}
	base, arguments, _ := strings.Cut(strings.TrimSuffix(c.Type, ")"), "(")
	size, scale, _ := strings.Cut(arguments, ",")
	c.Base, c.Kind = base, kinds[base]
	c.Size, _ = strconv.ParseInt(size, 10, 64)
	c.Scale, _ = strconv.Atoi(scale)
	if c.Unsigned {
		c.Type += " unsigned"
	}
	switch c.Kind {
	case schema.Float, schema.Double:
		c.Scale = -1
	case schema.DateTime, schema.Timestamp:
		c.Size, c.Scale = 0, int(c.Size)
	case schema.Text:
		c.Collation = "utf8mb4_bin"
		if at := ddl.Find(tokens, "COLLATE"); at >= 0 {
			c.Collation = tokens[at+1].Text
		}
		c.Charset, _, _ = strings.Cut(c.Collation, "_")
		if base == "text" {
			c.Size = 65535
		} else if c.Charset == "utf8mb4" {
			c.Size *= 4
		}
	}
	if at := ddl.Find(tokens, "AS", "("); at >= 0 {
		c.Expression = item.SQL[tokens[at+1].End:tokens[ddl.Group(tokens, at+1)-1].Start]
		c.Generation = schema.Virtual
		if has("STORED") {
			c.Generation = schema.Stored
		}
	}
	return c
}

func index(t *schema.Table, item ddl.Item) schema.Index {
	tokens := item.Tokens()
	index := schema.Index{Name: item.Name, Type: "BTREE", Unique: tokens[0].Is("PRIMARY", "UNIQUE")}
	for _, token := range tokens[ddl.Find(tokens, "("):] {
		if token.Kind == ddl.Quoted {
			index.Parts = append(index.Parts, schema.Part{Column: t.Column(token.Text)})
		}
	}
	return index
}

// Compact puts SQL on one line, with single spaces and without backticks, so that an expected value is easy to read.
// It joins several statements with semicolons.
func Compact(statements ...string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.Join(statements, "; "), "`", "")), " ")
}

// Items returns the compact form of a definition's columns, indexes and constraints.
func Items(create string) string {
	parsed, _ := ddl.ParseCreate(create)
	items := make([]string, len(parsed.Items))
	for i, item := range parsed.Items {
		items[i] = Compact(item.SQL)
	}
	return strings.Join(items, ", ")
}

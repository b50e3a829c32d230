package schema

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// ErrNotTable is in Read's error for a view or a sequence.
var ErrNotTable = errors.New("it is not a base table")

// Read returns a base table's present definition. The session must speak
// utf8mb4, in UTC, and quote with backticks.
func Read(ctx context.Context, conn *sql.Conn, name Name) (*Table, error) {
	t, err := read(ctx, conn, name)
	return t, fault.At(name.String(), err)
}

func read(ctx context.Context, conn *sql.Conn, name Name) (*Table, error) {
	where := " WHERE table_schema=" + server.String(name.Database) + " AND table_name=" + server.String(name.Table)
	shown, err := showCreate(ctx, conn, name)
	if fault.Is(err, fault.GrantMissing) { // a view needs a grant of its own
		if kind, _ := server.Value[string](ctx, conn, "SELECT table_type FROM information_schema.tables"+where); kind == "VIEW" {
			err = nil
		} else { // it may have been one, and be dropped or replaced by now
			shown, err = showCreate(ctx, conn, name)
		}
	}
	if err != nil {
		return nil, err
	}
	create, ok := ddl.ParseCreate(shown)
	if !ok || strings.HasSuffix(create.Options, "SEQUENCE=1") {
		return nil, &fault.Error{Code: fault.Unsupported, Message: ErrNotTable.Error(), Remedy: "exclude it, or drop what has this name", Cause: ErrNotTable}
	}
	t := &Table{Name: name}
	for _, part := range []func(context.Context, *sql.Conn, string) error{t.readOptions, t.readColumns, t.readIndexes} {
		if err := part(ctx, conn, where); err != nil {
			return nil, err
		}
	}
	// The parts come from several queries. They describe one moment only if the definition has not changed meanwhile.
	again, err := showCreate(ctx, conn, name)
	if err != nil {
		return nil, err
	}
	if second, _ := ddl.ParseCreate(again); !slices.Equal(second.Items, create.Items) || len(t.Columns) == 0 {
		return nil, errChangedWhileRead()
	}
	t.readForeignKeys(create)
	t.chooseKey()
	if err := t.correct(ctx, conn, &create); err != nil {
		return nil, err
	}
	t.Create = create.SQL(server.Ident(name.Table))
	return t, nil
}

func showCreate(ctx context.Context, conn *sql.Conn, name Name) (string, error) {
	records, err := server.Records(ctx, conn, "SHOW CREATE TABLE "+name.SQL())
	if len(records) == 0 {
		return "", err
	}
	return records[0]["Create Table"], err
}

func (t *Table) readOptions(ctx context.Context, conn *sql.Conn, where string) error {
	records, err := server.Records(ctx, conn,
		"SELECT engine e, table_collation c, table_type t FROM information_schema.tables"+where)
	for _, r := range records {
		t.Engine, t.Collation, t.Versioned = r["e"], r["c"], r["t"] == "SYSTEM VERSIONED"
	}
	return err
}

func (t *Table) readColumns(ctx context.Context, conn *sql.Conn, where string) error {
	records, err := server.Records(ctx, conn, `SELECT column_name name, data_type base, column_type type,
		is_nullable nullable, character_set_name cs, collation_name co, extra extra, generation_expression expr,
		COALESCE(numeric_precision, character_octet_length, 0) size, COALESCE(numeric_scale, datetime_precision, -1) scale
		FROM information_schema.columns`+where+" ORDER BY ordinal_position")
	if err != nil {
		return err
	}
	for _, r := range records {
		c := Column{
			Name: r["name"], Base: strings.ToLower(r["base"]), Type: r["type"], Nullable: r["nullable"] == "YES",
			Charset: r["cs"], Collation: r["co"], AutoIncrement: strings.Contains(r["extra"], "auto_increment"),
		}
		if c.Kind = kindOf(c.Base); c.Kind == 0 {
			return fault.New(fault.Unsupported, fmt.Sprintf("column %s has the unknown type %s", c.Name, c.Base), "exclude the table")
		}
		if c.Type == "year(2)" {
			return fault.New(fault.Unsupported, fmt.Sprintf("column %s is a YEAR(2), which hides its century from a SELECT", c.Name), "alter it to YEAR, or exclude the table")
		}
		c.Size, _ = strconv.ParseInt(r["size"], 10, 64)
		c.Scale, _ = strconv.Atoi(r["scale"])
		if c.Kind != Float && c.Kind != Double {
			c.Scale = max(c.Scale, 0)
		}
		c.Unsigned = c.Kind <= Double && strings.Contains(c.Type, "unsigned")
		switch {
		case r["expr"] == "ROW START" || r["expr"] == RowEnd:
			c.Expression = r["expr"]
		case strings.Contains(r["extra"], "VIRTUAL GENERATED"):
			c.Generation, c.Expression = Virtual, r["expr"]
		case strings.Contains(r["extra"], "STORED GENERATED"):
			c.Generation, c.Expression = Stored, r["expr"]
		}
		t.Columns = append(t.Columns, c)
	}
	return nil
}

func kindOf(base string) Kind {
	switch base {
	case "tinyint", "smallint", "mediumint", "int", "bigint":
		return Integer
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		return Text
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector":
		return Bytes
	case "geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
		"geometrycollection", "geomcollection":
		return Geometry
	case "uuid", "inet4", "inet6":
		return Packed
	}
	return map[string]Kind{
		"decimal": Decimal, "float": Float, "double": Double, "bit": Bit, "year": Year, "date": Date, "time": Time,
		"datetime": DateTime, "timestamp": Timestamp, "enum": Enum, "set": Set, "json": JSON,
	}[base]
}

func (t *Table) readIndexes(ctx context.Context, conn *sql.Conn, _ string) error {
	// SHOW INDEX, unlike information_schema, keeps the server's order.
	records, err := server.Records(ctx, conn, "SHOW INDEX FROM "+t.Name.SQL())
	for _, r := range records {
		if n := len(t.Indexes); n == 0 || t.Indexes[n-1].Name != r["Key_name"] {
			t.Indexes = append(t.Indexes, Index{Name: r["Key_name"], Unique: r["Non_unique"] == "0", Type: r["Index_type"]})
		}
		if t.Versioned && t.Column(r["Column_name"]) < 0 {
			continue // the hidden end of the period
		}
		index := &t.Indexes[len(t.Indexes)-1]
		prefix, _ := strconv.Atoi(r["Sub_part"])
		index.Parts = append(index.Parts, Part{Column: t.Column(r["Column_name"]), Prefix: prefix, Descending: r["Collation"] == "D"})
	}
	return err
}

// readForeignKeys uses the CREATE statement, because information_schema hides
// constraints from an account that may only SELECT.
func (t *Table) readForeignKeys(create ddl.Create) {
	for _, item := range create.Items {
		if item.Kind != ddl.ForeignKeyItem {
			continue
		}
		r := item.Reference()
		parent := Name{Database: r.Parent.Database, Table: r.Parent.Table}
		if parent.Database == "" {
			parent.Database = t.Name.Database
		}
		t.ForeignKeys = append(t.ForeignKeys, ForeignKey{
			Name: item.Name, Columns: r.Columns, Parent: parent, ParentColumns: r.ParentColumns,
			OnDelete: r.OnDelete, OnUpdate: r.OnUpdate,
		})
	}
}

// chooseKey takes the first unique index whose columns are all NOT NULL and not virtual. Servers list the primary key
// first.
func (t *Table) chooseKey() {
	unfit := func(p Part) bool {
		return p.Column < 0 || t.Columns[p.Column].Nullable || t.Columns[p.Column].Generation == Virtual
	}
	for _, index := range t.Indexes {
		// MariaDB's long unique keys are hashes that no query can use.
		usable := index.Type != "HASH" || t.Engine == "MEMORY"
		if index.Unique && usable && !slices.ContainsFunc(index.Parts, unfit) {
			t.Key = index
			return
		}
	}
}

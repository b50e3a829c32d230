package source

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Catalog is what the account can see.
type Catalog struct {
	// Collations holds each database's default.
	Collations               map[string]string
	Tables, Views, Sequences []schema.Name
	// Encrypting are the databases with DEFAULT ENCRYPTION='Y'. A load does not ask for them.
	Encrypting []string
}

// Catalog lists the base tables of the databases that reach accepts.
func (d *Dictionary) Catalog(ctx context.Context, reach func(database string) bool) (Catalog, error) {
	columns := "schema_name n, default_collation_name c"
	if d.Info.MySQL(80016) && !d.SnapshotOnly {
		columns += ", default_encryption e"
	}
	databases, err := d.records(ctx, "SELECT "+columns+" FROM information_schema.schemata ORDER BY 1")
	if err != nil {
		return Catalog{}, err
	}
	c := Catalog{Collations: map[string]string{}}
	for _, database := range databases {
		if !reach(database["n"]) {
			continue
		}
		c.Collations[database["n"]] = database["c"]
		if database["e"] == "YES" {
			c.Encrypting = append(c.Encrypting, database["n"])
		}
		tables, err := d.records(ctx, "SELECT table_name n, table_type v FROM information_schema.tables WHERE table_schema="+server.String(database["n"])+
			" AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW', 'SEQUENCE') ORDER BY 1")
		if err != nil {
			return Catalog{}, err
		}
		for _, t := range tables {
			switch name := (schema.Name{Database: database["n"], Table: t["n"]}); t["v"] {
			case "VIEW":
				c.Views = append(c.Views, name)
			case "SEQUENCE":
				c.Sequences = append(c.Sequences, name)
			default:
				c.Tables = append(c.Tables, name)
			}
		}
	}
	return c, nil
}

// These engines keep their rows on another server, in a file that others write, or nowhere.
var hollowEngines = []string{"BLACKHOLE", "CONNECT", "FEDERATED", "OQGRAPH", "SPHINX", "SPIDER"}

// Definition reads a table's present definition, and proves that the account
// may read all of its columns.
func (d *Dictionary) Definition(ctx context.Context, name schema.Name) (*schema.Table, error) {
	t, err := schema.Read(ctx, d.Conn.Conn, name)
	if err != nil {
		return nil, fault.At("source", err)
	}
	if !d.SnapshotOnly && slices.Contains(hollowEngines, strings.ToUpper(t.Engine)) {
		return nil, fault.New(fault.Unsupported, fmt.Sprintf("%s has the engine %s, whose rows are not those that the binlog shows", name, t.Engine),
			"exclude it, or copy it with `replicatord load`")
	}
	if !d.SnapshotOnly && VersionedByTransaction(t) {
		return nil, fault.New(fault.Unsupported, fmt.Sprintf("%s is versioned by transaction id, and MariaDB leaves changes to such a table out of a ROW binlog", name),
			"version it by timestamp, exclude it, or copy it with `replicatord load`")
	}
	if _, err := d.records(ctx, "SELECT * FROM "+name.SQL()+" LIMIT 0"); err != nil {
		return nil, err
	}
	if err := d.spellEncryption(ctx, t); err != nil {
		return nil, err
	}
	return t, nil
}

// VersionedByTransaction reports whether the period of a system-versioned table holds transaction ids.
func VersionedByTransaction(t *schema.Table) bool {
	return slices.ContainsFunc(t.Columns, func(c schema.Column) bool { return c.Expression == schema.RowEnd && c.Kind == schema.Integer })
}

// EngineOf returns a table's present engine; "" if the account sees no such table.
func (d *Dictionary) EngineOf(ctx context.Context, name schema.Name) (string, error) {
	return d.text(ctx, "SELECT engine FROM information_schema.tables WHERE table_schema="+server.String(name.Database)+" AND table_name="+server.String(name.Table))
}

// Merges reports whether an engine is that of MERGE tables.
func Merges(engine string) bool { return strings.EqualFold(engine, "MRG_MyISAM") }

// Exceeds reports whether a table has more than this many rows. Statistics
// would be cheaper, but are stale just after a bulk load.
func (d *Dictionary) Exceeds(ctx context.Context, name schema.Name, rows int) (bool, error) {
	found, err := d.text(ctx, "SELECT 1 FROM "+name.SQL()+" LIMIT 1 OFFSET "+strconv.Itoa(rows))
	return found != "", err
}

// Sequence returns the options of a MariaDB sequence, as CREATE SEQUENCE takes them.
func (d *Dictionary) Sequence(ctx context.Context, name schema.Name) (string, error) {
	rows, err := d.records(ctx, "SHOW CREATE SEQUENCE "+name.SQL())
	if len(rows) == 0 {
		return "", err
	}
	return strings.TrimPrefix(rows[0]["Create Table"], "CREATE SEQUENCE "+server.Ident(name.Table)), err
}

// Size is what the server's statistics say of a table.
type Size struct{ Rows, Bytes int64 }

// Size estimates a table's.
func (d *Dictionary) Size(ctx context.Context, name schema.Name) (size Size, err error) {
	rows, err := d.records(ctx, "SELECT table_rows r, data_length b FROM information_schema.tables WHERE table_schema="+
		server.String(name.Database)+" AND table_name="+server.String(name.Table))
	for _, r := range rows {
		size.Rows, _ = strconv.ParseInt(r["r"], 10, 64)
		size.Bytes, _ = strconv.ParseInt(r["b"], 10, 64)
	}
	return size, err
}

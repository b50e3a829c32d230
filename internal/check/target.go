package check

import (
	"context"
	"fmt"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Privilege is a privilege on a target table.
type Privilege string

// The privileges that can be probed.
const (
	Select     Privilege = "SELECT"
	Insert     Privilege = "INSERT"
	Update     Privilege = "UPDATE"
	Delete     Privilege = "DELETE"
	Create     Privilege = "CREATE"
	Alter      Privilege = "ALTER"
	References Privilege = "REFERENCES"
)

// Rows are the privileges that keeping a table's rows takes.
func Rows() []Privilege { return []Privilege{Select, Insert, Update, Delete} }

// Each probe names a column that cannot exist, or one column twice, so it fails
// whether or not the table exists. Servers check privileges first, so the error
// tells; that covers roles, wildcards and partial revokes with no code of ours.
func probe(p Privilege, table schema.Name) string {
	const column = "`no such column `" // a name cannot end in a space
	t := table.SQL()
	return map[Privilege]string{
		Select:     "SELECT " + column + " FROM " + t,
		Insert:     "INSERT INTO " + t + " (" + column + ") VALUES (0)",
		Update:     "UPDATE " + t + " SET " + column + "=0",
		Delete:     "DELETE FROM " + t + " WHERE " + column,
		Create:     "CREATE TABLE " + t + " (a INT, a INT)",
		Alter:      "ALTER TABLE " + t + " DROP COLUMN " + column,
		References: "CREATE TABLE " + t + " (a INT, a INT, FOREIGN KEY (a) REFERENCES " + t + " (a))",
	}[p]
}

// Grants fails unless the account has these privileges on a table, which need not exist.
func Grants(ctx context.Context, target *server.Conn, table schema.Name, privileges ...Privilege) error {
	for _, p := range privileges {
		switch err := target.Exec(ctx, probe(p, table)); {
		case fault.Is(err, fault.GrantMissing):
			return fault.New(fault.GrantMissing, fmt.Sprintf("the target account lacks %s on %s", p, table),
				fmt.Sprintf("run GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX, REFERENCES ON %s.* TO that account",
					server.Ident(table.Database)))
		case !fault.Is(err, fault.ServerError):
			return fault.At("target", err)
		}
	}
	return nil
}

// Unused fails if a target table that is not ours holds rows.
func Unused(ctx context.Context, target *server.Conn, table schema.Name) error {
	used, err := server.Value[bool](ctx, target.Conn, "SELECT 1 FROM "+table.SQL()+" LIMIT 1")
	if used {
		return fault.New(fault.TargetNotEmpty, fmt.Sprintf("%s on the target holds rows that this pipeline did not write", table),
			"empty, drop or exclude that table, name another database in the target URL, or set on_existing to replace or upsert")
	}
	return fault.At("target", err)
}

// NoTriggers fails if a target table has triggers. The source's have already
// fired, and these would see collapsed changes. Without the TRIGGER privilege
// the account sees none.
func NoTriggers(ctx context.Context, target *server.Conn, table schema.Name) error {
	name, err := server.Value[string](ctx, target.Conn, "SELECT trigger_name FROM information_schema.triggers WHERE event_object_schema="+
		server.String(table.Database)+" AND event_object_table="+server.String(table.Table)+" LIMIT 1")
	if name != "" {
		return fault.New(fault.TargetMismatch, fmt.Sprintf("%s on the target has the trigger %s", table, name), "drop the trigger")
	}
	return fault.At("target", err)
}

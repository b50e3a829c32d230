package check

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Privilege is a privilege on a table.
type Privilege string

// The privileges that can be probed. The last two must be probed on a table that does not exist.
const (
	Select     Privilege = "SELECT"
	Insert     Privilege = "INSERT"
	Update     Privilege = "UPDATE"
	Delete     Privilege = "DELETE"
	Create     Privilege = "CREATE"
	Alter      Privilege = "ALTER"
	References Privilege = "REFERENCES"
	index      Privilege = "INDEX"
	drop       Privilege = "DROP"
	lockTables Privilege = "LOCK TABLES"
)

// Rows returns the privileges that are needed to replicate a table's rows.
func Rows() []Privilege { return []Privilege{Select, Insert, Update, Delete} }

// Each probe names a column that cannot exist, or one column twice, so it fails whether or not the table exists. Servers check
// privileges first, so the error shows whether the account has the privilege. In this way the server itself accounts for roles,
// wildcards and partial revokes.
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
		index:      "CREATE INDEX i ON " + t + " (" + column + ")",
		drop:       "TRUNCATE TABLE " + t,
		lockTables: "LOCK TABLES " + t + " READ",
	}[p]
}

// anyTable is a name that no table has, so only a grant on the whole database covers it.
func anyTable(database string) schema.Name {
	return schema.Name{Database: database, Table: "replicatord_" + rand.Text()}
}

// lacks lists the privileges that the account does not have. On a read-only server the probes cannot find any.
func lacks(ctx context.Context, conn *server.Conn, table schema.Name, privileges ...Privilege) (string, error) {
	var missing []string
	for _, p := range privileges {
		switch err := conn.Exec(ctx, probe(p, table)); {
		case fault.Is(err, fault.GrantMissing):
			missing = append(missing, string(p))
		case !fault.Is(err, fault.ServerError) && !server.ReadOnly(err):
			return "", err
		}
	}
	return strings.Join(missing, ", "), nil
}

const targetPrivileges = "SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP, INDEX, REFERENCES"

// Grants fails unless the account has these privileges on a table, which need not exist.
func Grants(ctx context.Context, target *server.Conn, table schema.Name, privileges ...Privilege) error {
	missing, err := lacks(ctx, target, table, privileges...)
	if missing == "" {
		return fault.At("target", err)
	}
	return server.GrantMissing(ctx, target, "target", fmt.Sprintf("the target account lacks %s on %s", missing, table), targetPrivileges, table.Database)
}

// LaterGrants advises granting the privileges that no table needs now, but a schema change or a refresh will. The database is
// one that holds replicated tables or the state.
func LaterGrants(ctx context.Context, target *server.Conn, database string) error {
	missing, err := lacks(ctx, target, anyTable(database), append(Rows(), Create, Alter, drop, index, References)...)
	if missing == "" {
		return fault.At("target", err)
	}
	return server.GrantMissing(ctx, target, "target", fmt.Sprintf("the target account lacks %s on %s.*, which a schema change or a refresh will need", missing, database), targetPrivileges, database)
}

var triggerGrant = regexp.MustCompile("^GRANT [^`]*(?:TRIGGER|ALL PRIVILEGES)[^`]* ON (?:\\*|`(.*?)`)\\.\\* TO ")

// SeesTriggers advises granting TRIGGER on a database. Without it, the account cannot see triggers on the tables that others
// made there. It reads SHOW GRANTS, since a server would answer a probe by asking for SUPER first. MariaDB shows triggers to
// any account that may write.
func SeesTriggers(ctx context.Context, target *server.Conn, database string) error {
	covers := []string{strconv.FormatBool(target.Info.MariaDB)}
	err := server.Rows(ctx, target.Conn, "SHOW GRANTS", 1, func(cells []sql.RawBytes) {
		if on := triggerGrant.FindStringSubmatch(string(cells[0])); on != nil {
			covers = append(covers, server.String(database)+" LIKE "+server.String(cmp.Or(strings.ReplaceAll(on[1], "``", "`"), "%")))
		}
	})
	if err != nil {
		return fault.At("target", err)
	}
	if sees, err := server.Value[bool](ctx, target.Conn, "SELECT "+strings.Join(covers, " OR ")); sees || err != nil {
		return fault.At("target", err)
	}
	return server.GrantMissing(ctx, target, "target", fmt.Sprintf("the target account lacks TRIGGER on %s.*, and so cannot see triggers on the tables that are there", database),
		targetPrivileges+", TRIGGER", database)
}

// SeesAll fails unless the account may read every table of a source database.
func SeesAll(ctx context.Context, source *server.Conn, database string) error {
	missing, err := lacks(ctx, source, anyTable(database), Select)
	if missing == "" {
		return fault.At("source", err)
	}
	return server.GrantMissing(ctx, source, "source", fmt.Sprintf("the source account lacks SELECT on %s.*, and tables that it cannot see are not copied", database), "SELECT", database)
}

// Locks advises granting LOCK TABLES. It is needed to copy a table that is always being written to, and that has neither a key
// nor an engine with consistent snapshots.
func Locks(ctx context.Context, source *server.Conn, database string) error {
	missing, err := lacks(ctx, source, anyTable(database), lockTables)
	if missing == "" {
		return fault.At("source", err)
	}
	return server.GrantMissing(ctx, source, "source", fmt.Sprintf("the source account lacks LOCK TABLES on %s.*, which is needed to copy a busy table that has no key and is not InnoDB", database),
		"SELECT, LOCK TABLES", database)
}

// Unseen adds a GRANT to the error for a pattern that matches no table, if a missing privilege may be the cause.
func Unseen(ctx context.Context, source *server.Conn, unmatched *fault.Error, database string) error {
	if denied, ok := errors.AsType[*fault.Error](SeesAll(ctx, source, database)); ok {
		unmatched.Fix = denied.Fix
	}
	return unmatched
}

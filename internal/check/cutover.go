package check

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// Task is something that a cutover has an account do on its server.
type Task uint8

// The tasks.
const (
	// SetReadOnly includes writing through read_only, and ending other accounts' sessions.
	SetReadOnly Task = iota
	ListTransactions
	ReadBinlog
)

// privileges returns the global ones that a task needs.
func (t Task) privileges(info server.Info) []string {
	switch {
	case t == SetReadOnly && info.MariaDB:
		return []string{"READ_ONLY ADMIN", "CONNECTION ADMIN"}
	case t == SetReadOnly && info.MySQL(80000):
		return []string{"SYSTEM_VARIABLES_ADMIN", "CONNECTION_ADMIN"}
	case t == SetReadOnly:
		return []string{"SUPER"}
	case t == ListTransactions && info.MySQL(80000):
		return []string{"PROCESS", "XA_RECOVER_ADMIN"}
	case t == ListTransactions:
		return []string{"PROCESS"}
	case info.MariaDB:
		return []string{"REPLICATION SLAVE", "BINLOG MONITOR"}
	}
	return []string{"REPLICATION SLAVE", "REPLICATION CLIENT"}
}

// CutoverGrants fails unless an account may do some tasks, and write some databases as a target's account does. Side is "source" or
// "target". It reads SHOW GRANTS, since no statement can probe these privileges without using them.
func CutoverGrants(ctx context.Context, conn *server.Conn, side string, tasks []Task, databases []string) error {
	held, err := readGrants(ctx, conn)
	if err != nil {
		return fault.At(side, err)
	}
	var global []string
	for _, task := range tasks {
		for _, privilege := range task.privileges(conn.Info) {
			if !held.has(privilege, "") && (task != SetReadOnly || !held.has("SUPER", "") || conn.Info.MariaDB && conn.Info.Version >= 101100) {
				global = append(global, privilege)
			}
		}
	}
	var errs []error
	if list := strings.Join(global, ", "); list != "" {
		errs = append(errs, server.GrantMissing(ctx, conn, side, fmt.Sprintf("the %s account lacks %s, which a cutover needs", side, list), list, ""))
	}
	for _, database := range databases {
		missing := slices.DeleteFunc(strings.Split(targetPrivileges, ", "), func(privilege string) bool { return held.has(privilege, database) })
		if len(missing) > 0 {
			errs = append(errs, server.GrantMissing(ctx, conn, side,
				fmt.Sprintf("the %s account lacks %s on %s.*, which a cutover needs", side, strings.Join(missing, ", "), database), targetPrivileges, database))
		}
	}
	return errors.Join(errs...)
}

// writesThrough returns the privilege that lets an account write to a server which is read_only.
func writesThrough(info server.Info) string {
	switch {
	case info.MariaDB:
		return "READ_ONLY ADMIN"
	case info.MySQL(80000):
		return "CONNECTION_ADMIN"
	}
	return "SUPER"
}

// heldGrants are an account's, with those of its active roles.
type heldGrants []heldGrant

type heldGrant struct {
	privileges []string
	// databases is nil for a global grant.
	databases *regexp.Regexp
}

var grantLine = regexp.MustCompile("^GRANT ([^`]*) ON (?:\\*|`((?:[^`]|``)*)`)\\.\\* TO ")

func readGrants(ctx context.Context, conn *server.Conn) (held heldGrants, err error) {
	err = server.Rows(ctx, conn.Conn, "SHOW GRANTS", 1, func(cells []sql.RawBytes) { held = held.with(string(cells[0])) })
	return held, err
}

// likeParts cuts a LIKE pattern into its escapes, its wildcards and the text between.
var likeParts = regexp.MustCompile(`(?s)\\.|[%_]|[^\\%_]+`)

func (h heldGrants) with(line string) heldGrants {
	parts := grantLine.FindStringSubmatch(line)
	if parts == nil {
		return h
	}
	grant := heldGrant{privileges: strings.Split(strings.ReplaceAll(parts[1], ", ", ","), ",")}
	if parts[2] != "" {
		grant.databases = regexp.MustCompile("(?s)^" + likeParts.ReplaceAllStringFunc(strings.ReplaceAll(parts[2], "``", "`"), func(part string) string {
			switch part {
			case "%":
				return ".*"
			case "_":
				return "."
			}
			return regexp.QuoteMeta(strings.TrimPrefix(part, `\`))
		}) + "$")
	}
	return append(h, grant)
}

// has reports whether a privilege is held on a database, or with "" globally.
func (h heldGrants) has(privilege, database string) bool {
	return slices.ContainsFunc(h, func(g heldGrant) bool {
		return (g.databases == nil || database != "" && g.databases.MatchString(database)) &&
			(slices.Contains(g.privileges, privilege) || slices.Contains(g.privileges, "ALL PRIVILEGES"))
	})
}

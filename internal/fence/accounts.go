package fence

import (
	"context"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Bypassers are the accounts and procedures that can write through read_only.
type Bypassers struct {
	// Accounts leaves out this session's own account, and those that cannot log in.
	Accounts []string
	// Procedures run as such an account, whoever calls them. A function or a trigger does not get through, since its caller commits.
	Procedures []schema.Name
}

// Bypassers lists them. It fails with fault.GrantMissing if this account may not read the grant tables.
func (s Server) Bypassers(ctx context.Context) (b Bypassers, err error) {
	privileged, err := s.privileged(ctx)
	if err == nil {
		b.Accounts, err = s.ableToLogIn(ctx, privileged)
	}
	if err != nil {
		return b, err
	}
	procedures, err := server.Records(ctx, s.Conn.Conn, "SELECT routine_schema d, routine_name n, definer account FROM information_schema.routines"+
		" WHERE routine_type='PROCEDURE' AND security_type='DEFINER' ORDER BY 1, 2")
	for _, r := range procedures {
		if privileged[r["account"]] && !server.SystemDatabase(r["d"]) {
			b.Procedures = append(b.Procedures, schema.Name{Database: r["d"], Table: r["n"]})
		}
	}
	return b, err
}

// privileged returns the accounts and roles that have the privilege to write through read_only, directly or by a role.
func (s Server) privileged(ctx context.Context) (map[string]bool, error) {
	holders, members := mysqlGrants(s.Conn.Info)
	if s.Conn.Info.MariaDB {
		holders, members = mariaDBGrants(s.Conn.Info)
	}
	found, err := server.Records(ctx, s.Conn.Conn, holders)
	if err != nil {
		return nil, err
	}
	privileged := map[string]bool{}
	for _, r := range found {
		privileged[r["account"]] = true
	}
	var edges []server.Record
	if members != "" {
		if edges, err = server.Records(ctx, s.Conn.Conn, members); err != nil {
			return nil, err
		}
	}
	for grown := true; grown; {
		grown = false
		for _, edge := range edges {
			if privileged[edge["role"]] && !privileged[edge["account"]] {
				privileged[edge["account"]], grown = true, true
			}
		}
	}
	return privileged, nil
}

// mysqlGrants returns the queries for the accounts and roles that have the privilege, and for the members of each role.
func mysqlGrants(info server.Info) (holders, members string) {
	holders = "SELECT CONCAT(user, '@', host) account FROM mysql.user WHERE super_priv='Y'"
	if !info.MySQL(80000) {
		return holders, ""
	}
	return holders + " UNION SELECT CONCAT(user, '@', host) FROM mysql.global_grants WHERE priv='CONNECTION_ADMIN'",
		"SELECT CONCAT(from_user, '@', from_host) role, CONCAT(to_user, '@', to_host) account FROM mysql.role_edges"
}

// mariaDBGrants is mysqlGrants for MariaDB, where SUPER no longer writes through read_only from 10.11 on.
func mariaDBGrants(info server.Info) (holders, members string) {
	const super, readOnlyAdmin = "32768", "8589934592" // bits of an account's `access`
	bits := readOnlyAdmin
	if info.Version < 101100 {
		bits += "|" + super
	}
	return "SELECT CONCAT(user, '@', host) account FROM mysql.global_priv WHERE CAST(JSON_VALUE(priv, '$.access') AS UNSIGNED) & (" + bits + ")",
		"SELECT CONCAT(role, '@') role, CONCAT(user, '@', host) account FROM mysql.roles_mapping"
}

// ableToLogIn leaves out roles, locked accounts, which the server's own are, and this account.
func (s Server) ableToLogIn(ctx context.Context, accounts map[string]bool) (names []string, err error) {
	query := "SELECT CONCAT(user, '@', host) account, CURRENT_USER() me FROM mysql.user WHERE account_locked='N'"
	if s.Conn.Info.MariaDB {
		query = "SELECT CONCAT(user, '@', host) account, CURRENT_USER() me FROM mysql.global_priv" +
			" WHERE NOT JSON_CONTAINS(priv, '{\"is_role\": true}') AND NOT JSON_CONTAINS(priv, '{\"account_locked\": true}')"
	}
	records, err := server.Records(ctx, s.Conn.Conn, query)
	for _, r := range records {
		if accounts[r["account"]] && !strings.EqualFold(r["account"], r["me"]) {
			names = append(names, r["account"])
		}
	}
	slices.Sort(names)
	return names, err
}

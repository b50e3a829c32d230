package objects

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
)

// account is a user or a role. A role of MariaDB has the host %, which it gets on MySQL.
type account struct {
	id   objectstate.ID
	role bool
	login
	options
	// grants and defaultRoles are sorted.
	grants       []grant
	defaultRoles []objectstate.ID
	// system is set if it has SYSTEM_USER.
	system bool
	// obstacle says what it has that cannot be carried over.
	obstacle string
}

// login is how an account proves who it is. Without a password, any plugin that takes one is as good as another, and plugin is "".
type login struct {
	plugin string
	hash   hash
}

// hash is the hexadecimal text of a password's hash. By itself it prints as a placeholder. As an unexported field it does not, since
// fmt calls no method of such a field, so never print a whole login or account.
type hash string

func (hash) String() string   { return "(withheld)" }
func (hash) GoString() string { return "(withheld)" }

// options holds an account's other clauses, as SQL.
type options struct {
	require, limits, lifetime string
	// policy holds the clauses about passwords that only MySQL 8.0 and later have, and statementTime the limit that only MariaDB has.
	policy, statementTime string
	locked, expired       bool
}

// accountNamed reads user@host.
func accountNamed(name string) objectstate.ID {
	at := max(strings.LastIndex(name, "@"), 0)
	return objectstate.ID{Type: objectstate.Account, Name: name[:at], Host: cmp.Or(strings.ToLower(strings.TrimPrefix(name[at:], "@")), "%")}
}

func accountSQL(id objectstate.ID, withoutHost bool) string {
	if withoutHost {
		return server.Ident(id.Name)
	}
	return server.Ident(id.Name) + "@" + server.Ident(id.Host)
}

func (a *account) sql(on *Server) string { return accountSQL(a.id, a.role && on.Info.MariaDB) }

// digest leaves out the hash, which even a digest would lay open to guessing.
func (a *account) digest() string {
	return digest(fmt.Sprintf("%t %q %#v %#v %q", a.role, a.plugin, a.options, a.grants, a.defaultRoles))
}

// withoutServerText keeps only the number of a server's error, unless its text is known to quote nothing of the statement.
func withoutServerText(err error) error {
	if !fault.Is(err, fault.ServerError) {
		return err
	}
	return fault.New(fault.ServerError, fmt.Sprintf("error %d (its text may quote the hash of a password, and is withheld)", server.Number(err)), "")
}

func accountsSQL(info server.Info) string {
	if info.MariaDB {
		columns := "SELECT user u, host h, HEX(JSON_VALUE(priv, '$.authentication_string')) hash, JSON_EXISTS(priv, '$.auth_or[1]') several"
		for _, key := range strings.Fields(`plugin is_role default_role ssl_type ssl_cipher x509_issuer x509_subject max_questions max_updates
			max_connections max_user_connections max_statement_time account_locked password_lifetime password_last_changed`) {
			columns += ", JSON_VALUE(priv, '$." + key + "') " + key
		}
		return columns + " FROM mysql.global_priv"
	}
	columns := "SELECT user u, host h, HEX(authentication_string) hash, plugin, ssl_type, ssl_cipher, x509_issuer, x509_subject, " +
		"max_questions, max_updates, max_connections, max_user_connections, account_locked, password_lifetime, password_expired"
	if info.MySQL(80019) {
		columns += `, password_reuse_history history, password_reuse_time reuse, password_require_current required,
			user_attributes->>'$.Password_locking.failed_login_attempts' attempts, user_attributes->>'$.Password_locking.password_lock_time_days' lock_days,
			JSON_CONTAINS_PATH(user_attributes, 'one', '$.additional_password', '$.multi_factor_authentication') several,
			EXISTS (SELECT 1 FROM mysql.global_grants g WHERE g.user=a.user AND g.host=a.host AND priv='SYSTEM_USER') is_system`
	}
	return columns + " FROM mysql.user a"
}

func (r *reader) readAccounts(ctx context.Context) error {
	wanted := slices.Contains(r.kinds, objectstate.Accounts)
	if !r.has("SELECT", "mysql") {
		return nil
	}
	rows, err := r.conn.Records(ctx, accountsSQL(r.Info))
	if err != nil {
		return err
	}
	r.accounts = map[objectstate.ID]*account{}
	for _, row := range rows {
		a := r.newAccount(row)
		if wanted && !isBuiltInAccount(a.id) {
			if err := r.readGrants(ctx, a, accountSQL(objectstate.ID{Name: row["u"], Host: row["h"]}, a.role && r.Info.MariaDB)); vanished(err) {
				continue
			} else if err != nil {
				return err
			}
		}
		if r.accounts[a.id] != nil {
			a.obstacle = "a role and a user have this name"
		}
		r.accounts[a.id] = a
	}
	if !wanted || !r.Info.MySQL(80000) {
		return nil
	}
	rows, err = r.conn.Records(ctx, "SELECT CONCAT(user, '@', host) a, CONCAT(default_role_user, '@', default_role_host) r FROM mysql.default_roles")
	for _, row := range rows {
		if a := r.accounts[accountNamed(row["a"])]; a != nil {
			a.defaultRoles = append(a.defaultRoles, accountNamed(row["r"]))
			slices.SortFunc(a.defaultRoles, objectstate.ID.Compare)
		}
	}
	return err
}

var passwordPlugins = []string{"", "mysql_native_password", "caching_sha2_password", "sha256_password"}

func (s *Server) newAccount(row server.Record) *account {
	yes := func(column string) bool { return slices.Contains([]string{"Y", "1", "true"}, row[column]) }
	a := &account{id: accountNamed(row["u"] + "@" + row["h"]), system: yes("is_system"), options: s.optionsOf(row)}
	a.locked, a.expired = yes("account_locked"), yes("password_expired") || row["password_last_changed"] == "0"
	a.hash = hash(row["hash"])
	if a.hash != "" || !slices.Contains(passwordPlugins, row["plugin"]) {
		a.plugin = cmp.Or(row["plugin"], "mysql_native_password")
	}
	// On MySQL a role is an account as CREATE ROLE leaves it.
	a.role = yes("is_role") || s.Info.MySQL(80000) && a.locked && a.expired && a.login == (login{})
	if a.role {
		a.login, a.options = login{}, options{}
	}
	if row["default_role"] != "" {
		a.defaultRoles = []objectstate.ID{accountNamed(row["default_role"] + "@")}
	}
	if yes("several") {
		a.obstacle = "it has a second password, or several ways to log in"
	}
	return a
}

// defaultPolicy is that of an account of MySQL 8.0 for which nothing was said.
const defaultPolicy = " PASSWORD HISTORY DEFAULT PASSWORD REUSE INTERVAL DEFAULT PASSWORD REQUIRE CURRENT DEFAULT FAILED_LOGIN_ATTEMPTS 0 PASSWORD_LOCK_TIME 0"

var numeral = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)

// withNumbersOnly leaves out each option that should be a number and is not. Some are stored as JSON, which can hold any text,
// and a server ignores that too.
func withNumbersOnly(row server.Record) server.Record {
	row = maps.Clone(row)
	for _, column := range []string{
		"max_questions", "max_updates", "max_connections", "max_user_connections", "max_statement_time", "password_lifetime", "history", "reuse", "attempts", "lock_days",
	} {
		if !numeral.MatchString(row[column]) {
			delete(row, column)
		}
	}
	return row
}

func (s *Server) optionsOf(row server.Record) (o options) {
	row = withNumbersOnly(row)
	number := func(column string) string { return cmp.Or(row[column], "0") }
	days := func(count string) string {
		if count == "" {
			return "DEFAULT"
		}
		return count + " DAY"
	}
	o.require = map[string]string{"ANY": "SSL", "1": "SSL", "X509": "X509", "2": "X509"}[row["ssl_type"]]
	if row["ssl_type"] == "SPECIFIED" || row["ssl_type"] == "3" {
		for _, part := range [][2]string{{"CIPHER", "ssl_cipher"}, {"ISSUER", "x509_issuer"}, {"SUBJECT", "x509_subject"}} {
			if row[part[1]] != "" {
				o.require += " " + part[0] + " " + server.String(row[part[1]])
			}
		}
		o.require = cmp.Or(strings.TrimSpace(o.require), "X509")
	}
	o.require = " REQUIRE " + cmp.Or(o.require, "NONE")
	o.limits = fmt.Sprintf(" WITH MAX_QUERIES_PER_HOUR %s MAX_UPDATES_PER_HOUR %s MAX_CONNECTIONS_PER_HOUR %s MAX_USER_CONNECTIONS %s",
		number("max_questions"), number("max_updates"), number("max_connections"), number("max_user_connections"))
	o.lifetime = " PASSWORD EXPIRE " + cmp.Or(map[string]string{"": "DEFAULT", "-1": "DEFAULT", "0": "NEVER"}[row["password_lifetime"]], "INTERVAL "+days(row["password_lifetime"]))
	if strings.Trim(row["max_statement_time"], "0.") != "" {
		o.statementTime = row["max_statement_time"]
	}
	policy := fmt.Sprintf(" PASSWORD HISTORY %s PASSWORD REUSE INTERVAL %s PASSWORD REQUIRE CURRENT%s FAILED_LOGIN_ATTEMPTS %s PASSWORD_LOCK_TIME %s",
		cmp.Or(row["history"], "DEFAULT"), days(row["reuse"]), map[string]string{"": " DEFAULT", "N": " OPTIONAL"}[row["required"]],
		number("attempts"), strings.Replace(number("lock_days"), "-1", "UNBOUNDED", 1))
	if policy != defaultPolicy {
		o.policy = policy
	}
	return o
}

func (r *reader) readGrants(ctx context.Context, a *account, name string) error {
	lines, err := r.conn.Values(ctx, "SHOW GRANTS FOR "+name)
	for _, line := range lines {
		switch parsed := r.parseGrants(line); {
		case r.Info.MariaDB && parsed.grantee != a.id.Name:
		case parsed.revokes:
			a.obstacle = "it has a partial revoke"
		case parsed.proxy:
			a.obstacle = "it has a PROXY grant"
		default:
			a.grants = append(a.grants, parsed.grants...)
		}
	}
	a.grants = sortedGrants(a.grants)
	return err
}

// isBuiltInAccount reports whether an account is one that a server, its package or a managed service makes for itself.
func isBuiltInAccount(id objectstate.ID) bool {
	return slices.Contains([]string{"", "root", "mysql", "PUBLIC", "debian-sys-maint", "healthcheck", "rdsadmin", "rdsrepladmin", "rdsproxyadmin"}, id.Name) ||
		slices.ContainsFunc([]string{"mysql.", "mariadb.", "mysql_innodb_", "rds_", "AWS_", "cloudsql", "azure_"}, func(prefix string) bool { return strings.HasPrefix(id.Name, prefix) })
}

// define writes CREATE USER or ALTER USER, and what cannot be said in that. The login is left out unless withLogin is set.
func (a *account) define(verb string, on *Server, withLogin bool) []statement {
	if a.role {
		return []statement{{sql: "CREATE ROLE " + a.sql(on)}}
	}
	sql := verb + " USER " + a.sql(on)
	if withLogin {
		sql += a.login.sql(on.Info)
	}
	sql += a.require + a.limits
	if on.Info.MariaDB {
		sql += " MAX_STATEMENT_TIME " + cmp.Or(a.statementTime, "0")
	}
	if a.locked {
		sql += " ACCOUNT LOCK"
	} else {
		sql += " ACCOUNT UNLOCK"
	}
	sql += a.lifetime
	if on.Info.MySQL(80019) {
		sql += cmp.Or(a.policy, defaultPolicy)
	}
	statements := []statement{{sql: sql, secret: true}}
	if a.expired {
		statements = append(statements, statement{sql: "ALTER USER " + a.sql(on) + " PASSWORD EXPIRE"})
	}
	return statements
}

func (l login) sql(on server.Info) string {
	plugin := " IDENTIFIED WITH " + server.Ident(l.plugin)
	switch {
	case l.plugin == "":
		return " IDENTIFIED BY ''"
	case l.hash == "":
		return plugin
	case on.MySQL(80017): // The salt of caching_sha2_password is binary.
		return plugin + " AS 0x" + string(l.hash)
	}
	text, _ := hex.DecodeString(string(l.hash)) // A server's HEX has written it.
	return plugin + " AS " + server.String(string(text))
}

func (a *account) drop(on *Server) statement {
	if a.role {
		return statement{sql: "DROP ROLE IF EXISTS " + a.sql(on)}
	}
	return statement{sql: "DROP USER IF EXISTS " + a.sql(on)}
}

func (a *account) setDefaultRoles(on *Server) statement {
	roles := cmp.Or(server.List(a.defaultRoles, func(role objectstate.ID) string { return accountSQL(role, on.Info.MariaDB) }), "NONE")
	if on.Info.MariaDB {
		return statement{sql: "SET DEFAULT ROLE " + roles + " FOR " + a.sql(on)}
	}
	return statement{sql: "ALTER USER " + a.sql(on) + " DEFAULT ROLE " + roles}
}

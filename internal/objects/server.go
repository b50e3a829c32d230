package objects

import (
	"cmp"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
)

// Conn is a session of this package's own, which takes one statement at a time.
type Conn interface {
	Info() server.Info
	Records(ctx context.Context, query string) ([]server.Record, error)
	// Values returns the first column of a query's rows.
	Values(ctx context.Context, query string) ([]string, error)
	Exec(ctx context.Context, statements ...string) error
	// Parse has the server read a statement without running it. It fails only for its syntax.
	Parse(ctx context.Context, statement string) error
	Close()
}

// Opener opens such a session. Any goroutine may call it.
type Opener interface {
	OpenForObjects(ctx context.Context) (Conn, error)
}

// Side is "source" or "target".
type Side string

// The sides.
const (
	Source Side = "source"
	Target Side = "target"
)

// Server is what a server offers, and what it lets our account do.
type Server struct {
	Info server.Info
	Side Side

	self objectstate.ID
	// held and revoked are that account's grants and partial revokes, with those of its active roles.
	held, revoked []grant
	// privileges and plugins are those that the server knows.
	privileges, plugins []string
	variables           server.Record
}

// Describe asks a server for all that a Server holds.
func Describe(ctx context.Context, conn Conn, side Side) (_ *Server, err error) {
	s := &Server{Info: conn.Info(), Side: side, variables: server.Record{}}
	values := func(query string) []string {
		found, failed := conn.Values(ctx, query)
		err = cmp.Or(err, failed)
		return found
	}
	for _, name := range values("SHOW PRIVILEGES") {
		if name = strings.ToUpper(name); name != grantOption && name != "PROXY" && name != "USAGE" {
			s.privileges = append(s.privileges, name)
		}
	}
	s.plugins = values("SELECT plugin_name FROM information_schema.plugins WHERE plugin_type='AUTHENTICATION' AND plugin_status='ACTIVE'")
	s.self = accountNamed(strings.Join(values("SELECT CURRENT_USER()"), ""))
	for _, line := range values("SHOW GRANTS") {
		if parsed := s.parseGrants(line); parsed.revokes {
			s.revoked = append(s.revoked, parsed.grants...)
		} else {
			s.held = append(s.held, parsed.grants...)
		}
	}
	variables, failed := conn.Records(ctx, "SHOW GLOBAL VARIABLES WHERE Variable_name IN "+
		"('log_bin', 'log_bin_trust_function_creators', 'event_scheduler', 'partial_revokes', 'system_time_zone')")
	for _, r := range variables {
		s.variables[r["Variable_name"]] = r["Value"]
	}
	return s, fault.At(string(side), cmp.Or(err, failed))
}

// literalNames reports whether _ and % stand for themselves in the database of a grant.
func (s *Server) literalNames() bool { return s.variables["partial_revokes"] == "ON" }

func (s *Server) hasRoles() bool { return s.Info.MariaDB || s.Info.MySQL(80000) }

// needsConversion reports whether a text has other bytes in a client's character set than in UTF-8.
func needsConversion(text, charset string) bool {
	return charset != "" && charset != "binary" && !strings.HasPrefix(charset, "utf8") &&
		strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// convert has the server turn text from one character set into another.
func convert(ctx context.Context, conn Conn, text, from, to string) (string, error) {
	converted, err := conn.Values(ctx, "SELECT CAST(CONVERT(CONVERT("+server.Hex([]byte(text))+" USING "+server.Ident(from)+") USING "+server.Ident(to)+") AS BINARY)")
	return strings.Join(converted, ""), err
}

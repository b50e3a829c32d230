package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
)

const grantOption = "GRANT OPTION"

// level is what a privilege is granted on. The zero value is the whole server. Without a name, the database is a pattern.
type level struct {
	routine        objectstate.Type
	database, name string
}

func (l level) sql() string {
	quoted := func(name string) string {
		if name == "" {
			return "*"
		}
		return server.Ident(name)
	}
	return strings.TrimSpace(strings.ToUpper(string(l.routine)) + " " + quoted(l.database) + "." + quoted(l.name))
}

// grant is one privilege, or one role.
type grant struct {
	level
	privilege, column string
	role              objectstate.ID
	// grantable is for a role and a dynamic privilege, which each have a grant option of their own. For all other privileges
	// that option is itself a privilege of the level.
	grantable bool
}

func (g grant) isRole() bool { return g.role != objectstate.ID{} }

func (g grant) isDynamic() bool {
	return strings.Contains(g.privilege, "_") && !strings.Contains(g.privilege, " ")
}

func sortedGrants(grants []grant) []grant {
	slices.SortFunc(grants, func(a, b grant) int {
		return cmp.Or(a.role.Compare(b.role), cmp.Compare(a.database, b.database), cmp.Compare(a.name, b.name), cmp.Compare(a.routine, b.routine),
			cmp.Compare(a.privilege, b.privilege), cmp.Compare(a.column, b.column), cmp.Compare(fmt.Sprint(a.grantable), fmt.Sprint(b.grantable)))
	})
	return slices.Compact(grants)
}

// The privileges that ALL stands for below the level of the server, of which a server may know only some.
var (
	routinePrivileges  = []string{"ALTER ROUTINE", "EXECUTE", "SHOW CREATE ROUTINE"}
	tablePrivileges    = []string{"ALTER", "CREATE", "CREATE VIEW", "DELETE", "DELETE HISTORY", "DROP", "INDEX", "INSERT", "REFERENCES", "SELECT", "SHOW VIEW", "TRIGGER", "UPDATE"}
	databasePrivileges = slices.Concat(routinePrivileges, tablePrivileges, []string{"CREATE ROUTINE", "CREATE TEMPORARY TABLES", "EVENT", "LOCK TABLES"})
)

// allPrivileges lists what ALL PRIVILEGES stands for at a level of this server.
func (s *Server) allPrivileges(at level) []string {
	list := s.privileges
	switch {
	case at.routine != "":
		list = routinePrivileges
	case at.name != "":
		list = tablePrivileges
	case at.database != "":
		list = databasePrivileges
	}
	return slices.DeleteFunc(slices.Clone(list), func(p string) bool { return !slices.Contains(s.privileges, p) })
}

// grantLine is one row of SHOW GRANTS, without the hash that MariaDB prints there.
type grantLine struct {
	grants []grant
	// grantee is the user's name. MariaDB lists the grants of a role's roles too.
	grantee        string
	revokes, proxy bool
}

func (s *Server) parseGrants(line string) (parsed grantLine) {
	tokens := ddl.Tokens(line, ddl.Dialect{})
	to := max(ddl.Find(tokens, "TO"), ddl.Find(tokens, "FROM"))
	if to < 2 || to+1 >= len(tokens) || !tokens[0].Is("GRANT", "REVOKE") {
		return parsed
	}
	parsed.revokes, parsed.proxy, parsed.grantee = tokens[0].Is("REVOKE"), tokens[1].Is("PROXY"), tokens[to+1].Text
	grantable := ddl.Find(tokens[to:], "OPTION") >= 0
	on := ddl.Find(tokens[:to], "ON")
	if on < 0 {
		for _, role := range splitAtCommas(tokens[1:to]) {
			name := role[0].Text + "@"
			if len(role) == 3 {
				name += role[2].Text
			}
			parsed.grants = append(parsed.grants, grant{role: accountNamed(name), grantable: grantable})
		}
		return parsed
	}
	if parsed.proxy || to-on < 4 {
		return parsed
	}
	name := func(t ddl.Token) string {
		if t.Is("*") {
			return ""
		}
		return t.Text
	}
	at := level{routine: objectstate.Type(strings.ToLower(joinWords(tokens[on+1 : to-3]))), database: name(tokens[to-3]), name: name(tokens[to-1])}
	if at.routine != "" {
		at.name = strings.ToLower(at.name)
	}
	for _, item := range splitAtCommas(tokens[1:on]) {
		for _, g := range s.parsePrivilege(line, item, at) {
			g.grantable = grantable && g.isDynamic()
			parsed.grants = append(parsed.grants, g)
		}
	}
	if grantable && !slices.ContainsFunc(parsed.grants, grant.isDynamic) {
		parsed.grants = append(parsed.grants, grant{level: at, privilege: grantOption})
	}
	return parsed
}

// parsePrivilege reads one item of a GRANT's list.
func (s *Server) parsePrivilege(line string, item []ddl.Token, at level) (grants []grant) {
	if open := ddl.Find(item, "("); open > 0 {
		for _, column := range splitAtCommas(item[open+1 : len(item)-1]) {
			name := column[0].Text
			if len(column) > 1 { // MySQL 5.7 does not quote it.
				name = line[column[0].Start:column[len(column)-1].End]
			}
			grants = append(grants, grant{level: at, privilege: joinWords(item[:open]), column: strings.ToLower(name)})
		}
		return grants
	}
	names := []string{joinWords(item)}
	switch names[0] {
	case "USAGE":
		return nil
	case "ALL PRIVILEGES":
		names = s.allPrivileges(at)
	}
	for _, name := range names {
		grants = append(grants, grant{level: at, privilege: name})
	}
	return grants
}

func joinWords(tokens []ddl.Token) string {
	words := make([]string, len(tokens))
	for i, t := range tokens {
		words[i] = strings.ToUpper(t.Text)
	}
	return strings.Join(words, " ")
}

// splitAtCommas cuts at the commas outside parentheses, and returns no empty part.
func splitAtCommas(tokens []ddl.Token) (parts [][]ddl.Token) {
	for len(tokens) > 0 {
		end := ddl.Find(tokens, ",")
		if end < 0 {
			end = len(tokens)
		}
		if end > 0 {
			parts = append(parts, tokens[:end])
		}
		tokens = tokens[min(end+1, len(tokens)):]
	}
	return parts
}

// matches reports whether the database of a grant covers a database.
func (s *Server) matches(pattern, database string) bool {
	if s.literalNames() {
		return pattern == database
	}
	return like(pattern, database)
}

// like compares bytes, as servers do for grants.
func like(pattern, text string) bool {
	for ; pattern != ""; pattern, text = pattern[1:], text[1:] {
		switch {
		case pattern[0] == '%':
			return like(pattern[1:], text) || text != "" && like(pattern, text[1:])
		case text == "":
			return false
		case pattern[0] == '_':
			continue
		case pattern[0] == '\\' && len(pattern) > 1:
			pattern = pattern[1:]
		}
		if pattern[0] != text[0] {
			return false
		}
	}
	return text == ""
}

var (
	escape   = strings.NewReplacer(`\`, `\\`, "_", `\_`, "%", `\%`).Replace
	unescape = strings.NewReplacer(`\\`, `\`, `\_`, "_", `\%`, "%").Replace
)

// pattern returns the database of a grant that covers just this one.
func (s *Server) pattern(database string) string {
	if s.literalNames() {
		return database
	}
	return escape(database)
}

// grantStatements writes the GRANT or the REVOKE of some grants, which must be sorted.
func (s *Server) grantStatements(revoke bool, grants []grant, grantee string) (statements []statement) {
	type group struct {
		on                 string
		dynamic, grantable bool
	}
	var groups []group
	items := map[group][]string{}
	for _, g := range grants {
		in, item := group{on: " ON " + g.sql(), dynamic: g.isDynamic(), grantable: g.grantable}, g.privilege
		if g.column != "" {
			item += " (" + server.Ident(g.column) + ")"
		}
		if g.isRole() { // MariaDB takes one at a time.
			in.on, item = " "+accountSQL(g.role, s.Info.MariaDB), ""
		}
		if items[in] == nil {
			groups = append(groups, in)
		}
		items[in] = append(items[in], item)
	}
	for _, in := range groups {
		list := strings.TrimSpace(strings.Join(items[in], ", ") + in.on)
		sql := "GRANT " + list + " TO " + grantee
		switch {
		case revoke:
			sql = "REVOKE " + list + " FROM " + grantee
		case in.grantable && in.dynamic:
			sql += " WITH GRANT OPTION"
		case in.grantable:
			sql += " WITH ADMIN OPTION"
		}
		statements = append(statements, statement{sql: sql})
	}
	return statements
}

package objects

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// compareAccounts gives each account that belongs to the chosen databases its item, after its roles.
func (c *comparison) compareAccounts() {
	definers := map[objectstate.ID]bool{}
	for _, o := range c.source.objects {
		definers[o.definer] = definers[o.definer] || c.chooses(o)
	}
	for _, id := range slices.SortedFunc(maps.Keys(c.source.accounts), objectstate.ID.Compare) {
		// One of ours is followed when it has lost its last grant, so that it loses that on the target too.
		if a := c.source.accounts[id]; definers[id] || c.known[id].Ours || c.reachesChosen(a, map[*account]bool{}) {
			c.compareAccount(a)
		}
	}
}

// reachesChosen reports whether an account, or one of its roles, has a privilege on the server or in a chosen database.
func (p *Plan) reachesChosen(a *account, visited map[*account]bool) bool {
	if a == nil || visited[a] {
		return false
	}
	visited[a] = true
	return slices.ContainsFunc(a.grants, func(g grant) bool {
		if g.isRole() {
			return p.reachesChosen(p.source.accounts[g.role], visited)
		}
		return g.database == "" || len(p.chosenUnder(g.level)) > 0
	})
}

// chosenUnder lists the chosen databases that a level of the source lies in or covers.
func (p *Plan) chosenUnder(at level) []string {
	chosen, known := p.under[at]
	if !known {
		for _, database := range p.source.databases {
			if at.name != "" && at.database == database || at.name == "" && p.source.matches(at.database, database) {
				chosen = append(chosen, database)
			}
		}
		p.under[at] = chosen
	}
	return chosen
}

func (c *comparison) compareAccount(a *account) *item {
	if a == nil || c.leavesAlone(a.id) {
		return nil
	}
	if it := c.bySourceKey[a.id]; it != nil {
		return it
	}
	it, present := c.newItem(a.id), c.target.accounts[a.id]
	it.exists = present != nil
	it.Ours = it.Ours && it.exists
	for _, g := range a.grants {
		if role := c.compareAccount(c.source.accounts[g.role]); role != nil && role.Error != nil && !role.exists && it.Error == nil {
			it.refuseBecauseOf(role, "one of its roles is")
		}
	}
	wanted, cause := c.translateAccount(a)
	cause = cmp.Or(it.Error, cause)
	if present != nil && it.Pair == (objectstate.Pair{Source: a.digest(), Target: present.digest()}) && a.hash == present.hash {
		it.State, it.Error, wanted, cause = objectstate.InStep, nil, nil, nil
	}
	if cause != nil {
		it.refuse(cause)
	} else if wanted != nil {
		c.decideAccount(it, a, wanted, present)
	}
	c.items = append(c.items, it)
	return it
}

func (c *comparison) decideAccount(it *item, found, wanted, present *account) {
	on, name := c.target.Server, wanted.sql(c.target.Server)
	var first, statements []statement
	switch {
	case present == nil:
		first, present = wanted.define("CREATE", on, true), &account{}
	case present.role != wanted.role:
		first, present = append([]statement{present.drop(on)}, wanted.define("CREATE", on, true)...), &account{}
	case present.login != wanted.login || present.options != wanted.options:
		statements = wanted.define("ALTER", on, present.login != wanted.login || present.expired) // Only a new password ends an expiry.
	}
	held := c.replicatedGrants(present.grants)
	revoked := slices.DeleteFunc(held, func(g grant) bool { return slices.Contains(wanted.grants, g) })
	granted := slices.DeleteFunc(slices.Clone(wanted.grants), func(g grant) bool { return slices.Contains(present.grants, g) })
	statements = slices.Concat(statements, on.grantStatements(true, revoked, name), on.grantStatements(false, granted, name))
	otherRoles := !slices.Equal(present.defaultRoles, wanted.defaultRoles)
	if otherRoles {
		statements = append(statements, wanted.setDefaultRoles(on))
	}
	switch {
	case len(first)+len(statements) == 0:
		it.Pair = objectstate.Pair{Source: found.digest(), Target: present.digest()}
	case it.exists && !it.Ours:
		it.refuse(errNotOurs(it.ID))
	case first == nil && wasShutOut(it.Pair, wanted, present, granted):
		it.refuse(fault.New(fault.ObjectRefused, fmt.Sprintf("someone has locked the %s on the target, or revoked its privileges there, which may be a fence", it.ID),
			"if it is, add the account to exclude_accounts; otherwise undo that, or drop the account on the target"))
	default:
		needed := slices.Concat(on.needsToWrite(objectstate.Accounts, "", ""), on.needsToGrant(slices.Concat(revoked, granted), otherRoles))
		c.schedule(it, "it has yet to be brought in step", needed, &step{statements: statements})
		if it.step != nil && first != nil {
			it.first = &step{statements: first}
		}
	}
}

// wasShutOut reports whether someone has taken access from an account on the target since it was last in step. Giving that back
// could let the application write to both servers. A lost grant on a routine is no such sign, since dropping a routine removes those.
func wasShutOut(inStep objectstate.Pair, wanted, present *account, lacking []grant) bool {
	if inStep.Target == "" || inStep.Target == present.digest() {
		return false
	}
	return present.locked && !wanted.locked || len(lacking) > 0 && !slices.ContainsFunc(lacking, func(g grant) bool { return g.routine != "" })
}

// replicatedGrants returns those of a target account's grants that the source's decide. It keeps all others.
func (c *comparison) replicatedGrants(grants []grant) []grant {
	coversChosen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(grants), func(g grant) bool {
		switch {
		case g.database == "" || server.SystemDatabase(unescape(g.database)):
			return removedSystemTable(g.level)
		case g.name != "":
			return !slices.ContainsFunc(c.sourceDatabases[g.database], func(database string) bool {
				g.database = database
				return c.grantedObjectIsCopied(g)
			})
		}
		if _, known := coversChosen[g.database]; !known {
			coversChosen[g.database] = slices.ContainsFunc(c.targetDatabases, func(targetDatabase string) bool { return c.target.matches(g.database, targetDatabase) })
		}
		return !coversChosen[g.database]
	})
}

// removedSystemTable reports whether a grant is on a table that MySQL 8.0 no longer has.
func removedSystemTable(at level) bool {
	return at.database == "mysql" && (at.name == "proc" || at.name == "event")
}

// grantedObjectIsCopied reports whether the table, view, routine or column of a grant on the source is replicated, and on the target by now.
func (c *comparison) grantedObjectIsCopied(g grant) bool {
	name := schema.Name{Database: g.database, Table: g.name}
	if g.routine != "" || !c.source.tables[name] {
		id := objectstate.ID{Type: cmp.Or(g.routine, objectstate.View), Database: g.database, Name: g.name}
		return !c.leavesAlone(id) && c.target.names[c.target.key(c.onTarget(id))]
	}
	t := c.Table(name)
	mirrored := t.Target.Database == c.targetDatabase(g.database) && strings.EqualFold(t.Target.Table, g.name)
	if mirrored && !t.Live {
		c.awaited = append(c.awaited, name)
	}
	return mirrored && t.Live && (g.column == "" || slices.Contains(t.Columns, g.column) && !slices.Contains(t.Absent, g.column))
}

// translateAccount returns the account as the target must have it by now.
func (c *comparison) translateAccount(a *account) (*account, *fault.Error) {
	to, t := c.target, *a
	if a.obstacle != "" {
		return nil, refusal(a.id, a.obstacle, "")
	}
	if a.role && (!to.hasRoles() || to.Info.MariaDB && a.id.Host != "%") {
		return nil, refusal(a.id, fmt.Sprintf("%s has no such roles", to.Info), "grant its privileges to its members directly, and drop it")
	}
	if len(a.defaultRoles) > 1 && to.Info.MariaDB {
		return nil, refusal(a.id, "it has several default roles, and MariaDB allows one", "give it one role that has the others")
	}
	if t.plugin != "" && !slices.Contains(to.plugins, t.plugin) {
		t.plugin = map[string]string{"auth_socket": "unix_socket", "unix_socket": "auth_socket"}[a.plugin] // MySQL's name, and MariaDB's
		if !slices.Contains(to.plugins, t.plugin) {
			return nil, errPlugin(a, to.Info)
		}
	}
	if !to.Info.MySQL(80019) {
		t.policy = ""
	}
	if !to.Info.MariaDB {
		t.statementTime = ""
	}
	t.grants = nil
	for _, g := range a.grants {
		translated, why := c.translateGrant(a, g)
		if why != "" {
			return nil, refusal(a.id, why, "revoke that on the source")
		}
		t.grants = append(t.grants, translated...)
	}
	t.grants = sortedGrants(t.grants)
	return &t, nil
}

func errPlugin(a *account, target server.Info) *fault.Error {
	remedy := "load that plugin on the target, or give the account one on the source that both servers have"
	switch {
	case a.plugin != "mysql_native_password":
	case target.MySQL(90000):
		remedy = "on the source, set its password again with ALTER USER … IDENTIFIED WITH caching_sha2_password"
	default:
		remedy = "restart the target with mysql_native_password=ON"
	}
	return refusal(a.id, fmt.Sprintf("it logs in by %s, which %s does not have or has turned off", a.plugin, target), remedy)
}

// synonyms lists the names that one privilege has on different servers.
var synonyms = [][]string{
	{"REPLICATION CLIENT", "BINLOG MONITOR", "SLAVE MONITOR"}, {"SET_USER_ID", "SET_ANY_DEFINER", "SET USER"}, {"CONNECTION_ADMIN", "CONNECTION ADMIN"},
	{"BINLOG_ADMIN", "BINLOG ADMIN"}, {"REPLICATION_SLAVE_ADMIN", "REPLICATION SLAVE ADMIN"},
}

// translateGrant returns what the target must grant for one of an account's grants. That is nothing for one outside the chosen databases.
func (c *comparison) translateGrant(a *account, g grant) (translated []grant, why string) {
	if g.isRole() {
		if role := c.bySourceKey[g.role]; c.target.accounts[g.role] == nil && (role == nil || role.first == nil) {
			return nil, fmt.Sprintf("it has the role %s, which the target lacks", g.role.FullName())
		}
		return []grant{g}, ""
	}
	levels, why := c.translateLevel(g)
	if len(levels) == 0 {
		return nil, why
	}
	hasAll := !slices.ContainsFunc(c.source.allPrivileges(g.level), func(p string) bool {
		return !slices.ContainsFunc(a.grants, func(other grant) bool { return other.level == g.level && other.privilege == p && other.column == "" })
	})
	privileges := []string{g.privilege}
	switch {
	case g.privilege == grantOption || g.column != "":
	case hasAll && !c.Servers.SameSeries():
		privileges, g.grantable = c.target.allPrivileges(g.level), slices.Contains(a.grants, grant{level: g.level, privilege: grantOption})
	case slices.Contains(c.target.privileges, g.privilege):
	case g.privilege == "DELETE HISTORY" || g.privilege == "SHOW CREATE ROUTINE": // The target has nothing that they would guard.
		return nil, ""
	default:
		privileges = nil
		if i := slices.IndexFunc(synonyms, func(names []string) bool { return slices.Contains(names, g.privilege) }); i >= 0 {
			privileges = slices.DeleteFunc(slices.Clone(synonyms[i]), func(p string) bool { return !slices.Contains(c.target.privileges, p) })
		}
		if len(privileges) == 0 {
			return nil, fmt.Sprintf("it has the privilege %s, which %s lacks", g.privilege, c.target.Info)
		}
	}
	for _, at := range levels {
		for _, p := range privileges {
			t := grant{level: at, privilege: p, column: g.column}
			t.grantable = g.grantable && t.isDynamic()
			translated = append(translated, t)
		}
	}
	return translated, ""
}

func (c *comparison) translateLevel(g grant) (levels []level, why string) {
	system, chosen := server.SystemDatabase(unescape(g.database)), c.chosenUnder(g.level)
	switch {
	case removedSystemTable(g.level), g.database != "" && !system && len(chosen) == 0, g.name != "" && !system && !c.grantedObjectIsCopied(g):
		return nil, ""
	case g.database == "" || system && g.name != "":
		return []level{g.level}, ""
	case g.name != "":
		if c.target.Info.FoldsNames {
			g.name = strings.ToLower(g.name)
		}
		return []level{{routine: g.routine, database: c.targetDatabase(g.database), name: g.name}}, ""
	case system:
		chosen = []string{unescape(g.database)}
	}
	moved := !system && slices.ContainsFunc(chosen, func(database string) bool { return c.targetDatabase(database) != database })
	if !moved && c.source.literalNames() == c.target.literalNames() {
		return []level{g.level}, ""
	}
	if !c.source.literalNames() && strings.Contains(strings.ReplaceAll(g.database, `\%`, ""), "%") {
		return nil, fmt.Sprintf("it has a grant on %s, and that pattern would cover other databases on the target", g.sql())
	}
	for _, database := range chosen {
		if !system {
			database = c.targetDatabase(database)
		}
		levels = append(levels, level{database: c.target.pattern(database)})
	}
	return levels, ""
}

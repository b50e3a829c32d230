package objects

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
)

// need is a privilege that our account must have.
type need struct {
	privilege string
	// database is "" for the whole server.
	database string
	// grantable is set if the account must be able to pass it on.
	grantable bool
	// onPattern is set if it is passed on for a name with wildcards, which a grant on the one database would not cover.
	onPattern bool
	// purpose completes "which it needs to".
	purpose string
}

// trustsCreators stands in a need for the setting log_bin_trust_function_creators.
const trustsCreators = "log_bin_trust_function_creators"

func needs(purpose, database string, privileges ...string) (list []need) {
	for _, p := range privileges {
		list = append(list, need{privilege: p, database: database, purpose: purpose})
	}
	return list
}

// privilegesOn returns our account's privileges from its grants on a database. Of several patterns that match, a server takes only the closest.
// Short of an exact one, this counts only what they all give.
func (s *Server) privilegesOn(database string) (privileges []string) {
	byPattern := map[string][]string{}
	for _, g := range s.held {
		if g.database != "" && g.name == "" {
			byPattern[g.database] = append(byPattern[g.database], g.privilege)
		}
	}
	first := true
	for pattern, granted := range byPattern {
		switch {
		case !s.matches(pattern, database):
		case pattern == s.pattern(database):
			return granted
		case first:
			privileges, first = granted, false
		default:
			privileges = slices.DeleteFunc(privileges, func(p string) bool { return !slices.Contains(granted, p) })
		}
	}
	return privileges
}

func (s *Server) has(privilege, database string) bool {
	global := slices.ContainsFunc(s.held, func(g grant) bool { return g.level == level{} && g.privilege == privilege })
	if database == "" {
		return global
	}
	return global && !slices.Contains(s.revoked, grant{level: level{database: database}, privilege: privilege}) || slices.Contains(s.privilegesOn(database), privilege)
}

// coveredBySuper lists the privileges that SUPER stands in for on MySQL.
var coveredBySuper = []string{"SET_USER_ID", "SET_ANY_DEFINER", "ROLE_ADMIN"}

func (s *Server) meets(n need) bool {
	switch wanted := (grant{privilege: n.privilege, grantable: true}); {
	case n.privilege == trustsCreators:
		return s.variables["log_bin"] != "ON" || s.variables[trustsCreators] == "ON"
	case n.grantable && wanted.isDynamic():
		return slices.Contains(s.held, wanted)
	case n.grantable:
		return s.has(n.privilege, n.database) && s.has(grantOption, n.database)
	case n.privilege == "SHOW_ROUTINE" && s.has("SELECT", ""), slices.Contains(coveredBySuper, n.privilege) && s.has("SUPER", ""):
		return true
	}
	return s.has(n.privilege, n.database)
}

func (s *Server) unmet(list []need) []need { return slices.DeleteFunc(slices.Clone(list), s.meets) }

// explain returns an error with a Fix for each level at which needs are not met.
func (s *Server) explain(list []need) (faults []*fault.Error) {
	type place struct {
		database           string
		grantable, setting bool
	}
	var places []place
	privileges, purposes := map[place]map[string]bool{}, map[place][]string{}
	for _, n := range s.unmet(list) {
		at := place{database: n.database, grantable: n.grantable, setting: n.privilege == trustsCreators}
		if n.onPattern {
			at.database = ""
		}
		if privileges[at] == nil {
			places, privileges[at] = append(places, at), map[string]bool{}
		}
		privileges[at][n.privilege] = true
		if !slices.Contains(purposes[at], n.purpose) {
			purposes[at] = append(purposes[at], n.purpose)
		}
	}
	for _, at := range places {
		purpose := strings.Join(purposes[at], ", ")
		if at.setting {
			faults = append(faults, s.Info.Service.Wanting(fault.GrantMissing, fmt.Sprintf("the %s has a binlog, and so does not let its account %s", s.Side, purpose),
				server.Setting{Server: string(s.Side), Variable: trustsCreators, Value: "ON"}))
		} else {
			faults = append(faults, s.errLacks(slices.Sorted(maps.Keys(privileges[at])), at.database, at.grantable, purpose))
		}
	}
	return faults
}

func (s *Server) errLacks(missing []string, database string, grantable bool, purpose string) *fault.Error {
	granted, on, shown, option, remedy := missing, level{}, "*", "", "grant it, directly or through a default role"
	if database != "" { // The new grant becomes the closest, so it must repeat what a wider one gives.
		granted, on, shown = slices.Compact(slices.Sorted(slices.Values(slices.Concat(missing, s.privilegesOn(database))))), level{database: s.pattern(database)}, database
	}
	if grantable {
		option, remedy = " WITH GRANT OPTION", remedy+"; or add the accounts that have it to exclude_accounts"
	}
	message := fmt.Sprintf("the %s account lacks %s on %s.*%s, which it needs to %s", s.Side, strings.Join(missing, ", "), shown, strings.ToLower(option), purpose)
	return fault.New(fault.GrantMissing, message, remedy).With(fault.Fix{
		Server: string(s.Side), SQL: fmt.Sprintf("GRANT %s ON %s TO %s%s", strings.Join(granted, ", "), on.sql(), accountSQL(s.self, false), option),
	})
}

// needsToSee lists what it takes to see every object of a kind, with its definition.
func (s *Server) needsToSee(kind objectstate.Kind, databases []string) (list []need) {
	purpose := "see " + string(kind)
	switch {
	case kind == objectstate.Routines && s.Info.MySQL(80020):
		return needs(purpose, "", "SHOW_ROUTINE")
	case kind == objectstate.Routines && s.Info.MySQL(80000):
		return needs(purpose, "", "SELECT")
	case kind == objectstate.Routines, kind == objectstate.Accounts:
		return needs(purpose, "mysql", "SELECT")
	}
	privileges := map[objectstate.Kind][]string{objectstate.Views: {"SELECT", "SHOW VIEW"}, objectstate.Triggers: {"TRIGGER"}, objectstate.Events: {"EVENT"}}
	for _, database := range databases {
		list = append(list, needs(purpose, database, privileges[kind]...)...)
	}
	return list
}

// needsToWrite lists what it takes to keep objects of a kind in a database, whoever has defined them and whatever they hold.
func (s *Server) needsToWrite(kind objectstate.Kind, database, stateDatabase string) []need {
	purpose := "create " + string(kind)
	definers := needs("see whether a definer exists", "mysql", "SELECT")
	switch kind {
	case objectstate.Views:
		return append(definers, needs(purpose, database, "CREATE VIEW", "DROP", "EXECUTE")...)
	case objectstate.Routines:
		return append(definers, needs(purpose, database, "CREATE ROUTINE", "ALTER ROUTINE", "EXECUTE")...)
	case objectstate.Triggers:
		return slices.Concat(definers, needs(purpose, database, "TRIGGER"), needs("try triggers", stateDatabase, "TRIGGER"))
	case objectstate.Events:
		return append(definers, needs(purpose, database, "EVENT")...)
	default: // SELECT shows the views and routines that accounts have grants on.
		return needs(purpose, "", "CREATE USER", "SELECT")
	}
}

// needsToDefine lists what it takes to name an account as the definer.
func (c *Catalog) needsToDefine(s *Server, definer objectstate.ID) []need {
	if definer == s.self {
		return nil
	}
	const purpose = "keep the definers of objects"
	privileges := []string{"SUPER"}
	for _, p := range []string{"SET USER", "SET_USER_ID", "SET_ANY_DEFINER"} {
		if slices.Contains(s.privileges, p) {
			privileges[0] = p
		}
	}
	if a := c.accounts[definer]; slices.Contains(s.privileges, "SYSTEM_USER") && (a != nil && a.system || c.accounts == nil && definer.Name == "root") {
		privileges = append(privileges, "SYSTEM_USER")
	}
	return needs(purpose, "", privileges...)
}

// needsForBinlog lists what a server with a binlog asks of one who creates a function or a trigger.
func (s *Server) needsForBinlog(o *object) []need {
	if o.id.Type != objectstate.Function && o.id.Type != objectstate.Trigger {
		return nil
	}
	if o.id.Type == objectstate.Function && !o.declaredSafe() {
		return needs("create functions that are not declared DETERMINISTIC, NO SQL or READS SQL DATA", "", trustsCreators)
	}
	if s.has("SUPER", "") || s.has("SET_USER_ID", "") {
		return nil
	}
	return needs("create functions and triggers without SUPER", "", trustsCreators)
}

// declaredSafe looks for a characteristic, each of which a server prints on a line of its own.
func (o *object) declaredSafe() bool {
	return slices.ContainsFunc([]string{"DETERMINISTIC", "NO SQL", "READS SQL DATA"}, func(c string) bool { return strings.Contains(o.body, "\n    "+c+"\n") })
}

// needsToGrant lists what it takes to give and take these grants.
func (s *Server) needsToGrant(grants []grant, defaultRoles bool) (list []need) {
	const purpose = "give accounts their privileges"
	for _, g := range grants {
		database, onPattern := g.database, false
		if g.name == "" && !s.literalNames() {
			database = unescape(database)
			onPattern = s.pattern(database) != g.database
		}
		switch {
		case g.isRole() && s.Info.MariaDB: // The creator of a role may grant it.
		case g.isRole():
			list = append(list, needs(purpose, "", "ROLE_ADMIN")...)
		case g.privilege == grantOption:
			list = append(list, need{privilege: "SELECT", database: database, grantable: true, onPattern: onPattern, purpose: purpose})
		default:
			list = append(list, need{privilege: g.privilege, database: database, grantable: true, onPattern: onPattern, purpose: purpose})
		}
	}
	if defaultRoles && s.Info.MariaDB {
		list = append(list, needs("set default roles", "mysql", "UPDATE")...)
	}
	return list
}

package objects

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// refusal returns the error for an object that the target cannot take. The remedy may be "".
func refusal(id objectstate.ID, why, remedy string) *fault.Error {
	exclude := "add " + id.FullName() + " to exclude"
	if id.Type == objectstate.Account {
		exclude += "_accounts"
	}
	exclude += ", and create it on the target yourself if it is needed there"
	if remedy != "" {
		exclude = remedy + "; or " + exclude
	}
	return fault.New(fault.ObjectRefused, fmt.Sprintf("the target cannot take the %s: %s", id, why), exclude)
}

// uses is what an object's text names. It goes by single words, and so may take a column or a variable for a table.
type uses struct {
	tables []schema.Name
	// objects holds the source's keys of views and functions.
	objects []objectstate.ID
	// words holds each name in lower case, and dynamic the strings that may be run as SQL.
	words   map[string]bool
	dynamic []string
}

func (c *comparison) usesOf(o *object) uses {
	u, tokens := uses{words: map[string]bool{}}, o.tokens(o.body)
	if o.table != "" {
		u.tables = append(u.tables, schema.Name{Database: o.id.Database, Table: o.table})
	}
	if slices.ContainsFunc(tokens, func(t ddl.Token) bool { return t.Is("PREPARE", "IMMEDIATE") }) {
		for _, t := range slices.Clone(tokens) {
			if t.Kind == ddl.String {
				u.dynamic, tokens = append(u.dynamic, t.Text), append(tokens, o.tokens(t.Text)...)
			}
		}
	}
	for i, t := range tokens {
		if !t.IsName() || at(tokens, i-1).Is("@") {
			continue
		}
		u.words[strings.ToLower(t.Text)] = true
		name, called := c.Rules.SourceName(o.id.Database, t.Text), at(tokens, i+1).Is("(")
		switch qualified := at(tokens, i-1).Is("."); {
		case qualified:
			name = c.Rules.SourceName(at(tokens, i-2).Text, t.Text)
		case o.id.Type == objectstate.View && !called: // A server prints each of a view's tables with its database.
			continue
		}
		if c.source.tables[name] && !slices.Contains(u.tables, name) && (o.id.Type != objectstate.View || !called) {
			u.tables = append(u.tables, name)
		}
		id := objectstate.ID{Type: objectstate.View, Database: name.Database, Name: name.Table}
		if called {
			id.Type = objectstate.Function
		}
		if id = c.source.key(id); c.source.names[id] && id != c.source.key(o.id) && !slices.Contains(u.objects, id) {
			u.objects = append(u.objects, id)
		}
	}
	return u
}

// at returns the zero Token outside the list.
func at(tokens []ddl.Token, i int) ddl.Token {
	if i < 0 || i >= len(tokens) {
		return ddl.Token{}
	}
	return tokens[i]
}

// checkTables refuses an object that names what the target's tables lack. Otherwise it returns those of them that are not live yet.
func (c *comparison) checkTables(o *object, u uses) (awaited []schema.Name, _ *fault.Error) {
	for _, name := range u.tables {
		switch t := c.Table(name); {
		case t.Target == schema.Name{}:
			return nil, refusal(o.id, fmt.Sprintf("it names %s, of which the target has no mirror", name), "replicate that table")
		case t.Target.Database != c.targetDatabase(name.Database) || !strings.EqualFold(t.Target.Table, name.Table):
			return nil, refusal(o.id, fmt.Sprintf("it names %s, which is %s on the target", name, t.Target), "let that table keep its name")
		case !t.Live:
			awaited = append(awaited, name)
		default:
			if i := slices.IndexFunc(t.Absent, func(column string) bool { return u.words[column] }); i >= 0 {
				return nil, refusal(o.id, fmt.Sprintf("it names the column %s of %s, which is left out or renamed on the target", t.Absent[i], name), "change it on the source")
			}
		}
	}
	return awaited, nil
}

// translate returns the object as the target must have it, or says why there is no such object.
func (c *comparison) translate(o *object, u uses) (_ *object, why string) {
	t := *o
	t.id, t.definerIsRole = c.onTarget(o.id), o.definerIsRole && c.target.Info.MariaDB
	if t.collation = c.Servers.TargetCollation(o.collation); t.collation == "" && o.unreadable == "" {
		return nil, "the target has no collation like " + o.collation
	}
	if t.charset == "utf8" || t.charset == "utf8mb3" {
		t.charset = "utf8mb3" // MariaDB may take utf8 for utf8mb4.
	}
	var modeWhy, zoneWhy, bodyWhy string
	t.mode, modeWhy = c.translateMode(o)
	t.zone, zoneWhy = c.translateZone(o.zone)
	t.body, bodyWhy = c.translateBody(o, u)
	return &t, cmp.Or(o.unreadable, modeWhy, zoneWhy, bodyWhy)
}

var (
	// harmlessModes are those that some servers lack, and whose loss changes no result. A server lists the parts of a combination too.
	harmlessModes = []string{"NO_AUTO_CREATE_USER", "NO_FIELD_OPTIONS", "NO_KEY_OPTIONS", "NO_TABLE_OPTIONS", "IGNORE_BAD_TABLE_OPTIONS",
		"DB2", "MSSQL", "MYSQL323", "MYSQL40", "POSTGRESQL"}
	mariaDBModes = []string{"ORACLE", "EMPTY_STRING_IS_NULL", "SIMULTANEOUS_ASSIGNMENT"}
)

func (c *comparison) translateMode(o *object) (_, why string) {
	from, to := c.source.Info, c.target.Info
	var kept []string
	for _, mode := range o.modes() {
		switch {
		case from.MariaDB == to.MariaDB && from.MySQL(80000) == to.MySQL(80000):
		case slices.Contains(harmlessModes, mode), mode == "ORACLE" && !from.MariaDB,
			mode == "TIME_ROUND_FRACTIONAL" && !to.MariaDB, mode == "TIME_TRUNCATE_FRACTIONAL" && to.MariaDB: // The target does so anyway.
			continue
		case slices.Contains(mariaDBModes, mode), mode == "TIME_TRUNCATE_FRACTIONAL", mode == "MAXDB" && to.MySQL(80000):
			return "", fmt.Sprintf("%s lacks its sql_mode %s", to, mode)
		}
		kept = append(kept, mode)
	}
	return strings.Join(kept, ","), ""
}

func (c *comparison) translateZone(zone string) (_, why string) {
	switch from, to := c.source.variables["system_time_zone"], c.target.variables["system_time_zone"]; {
	case zone != "SYSTEM" || from == to:
		return zone, ""
	case from == "UTC":
		return "+00:00", ""
	default:
		return "", fmt.Sprintf("its schedule is in the time zone SYSTEM, which is %s on the source and %s on the target", from, to)
	}
}

// translateBody gives collations and databases the target's names.
func (c *comparison) translateBody(o *object, u uses) (_, why string) {
	var edits []ddl.Edit
	tokens := o.tokens(o.body)
	for i, t := range tokens {
		if at(tokens, i-1).Is("COLLATE") && t.Kind != ddl.Symbol && !c.Servers.SameSeries() {
			if theirs := c.Servers.TargetCollation(strings.ToLower(t.Text)); theirs != "" && !strings.EqualFold(theirs, t.Text) {
				edits = append(edits, ddl.Span(tokens[i:i+1], theirs))
			}
		}
		if !t.IsName() || !at(tokens, i+1).Is(".") || at(tokens, i-1).Is(".", "@") {
			continue
		}
		database := c.Rules.SourceName(t.Text, "").Database
		if !slices.Contains(c.source.databases, database) || c.targetDatabase(database) == database {
			continue
		}
		if !c.namesDatabase(tokens, i) {
			return "", fmt.Sprintf("%s is %s on the target, and in its text that word may also be a table's", database, c.targetDatabase(database))
		}
		edits = append(edits, ddl.Span(tokens[i:i+1], server.Ident(c.targetDatabase(database))))
	}
	for _, database := range c.source.databases {
		if slices.ContainsFunc(u.dynamic, func(text string) bool { return strings.Contains(text, database) }) && c.targetDatabase(database) != database {
			return "", fmt.Sprintf("%s is %s on the target, and it may prepare a statement with that name", database, c.targetDatabase(database))
		}
	}
	return ddl.Rewrite(o.body, edits), ""
}

// namesDatabase reports whether the word before a dot is sure to be a database, and not a table, an alias or a trigger's row.
func (c *comparison) namesDatabase(tokens []ddl.Token, i int) bool {
	word, name := tokens[i], c.Rules.SourceName(tokens[i].Text, at(tokens, i+2).Text)
	isRelation := c.source.tables[name] || c.source.names[c.source.key(objectstate.ID{Type: objectstate.View, Database: name.Database, Name: name.Table})]
	if at(tokens, i+3).Is(".", "(") || isRelation && at(tokens, i-1).Is("FROM", "JOIN", "INTO") {
		return true
	}
	for j, other := range tokens {
		if other.IsName() && strings.EqualFold(other.Text, word.Text) && (!at(tokens, j+1).Is(".") || at(tokens, j-1).Is(".")) {
			return false
		}
	}
	return !word.Is("NEW", "OLD")
}

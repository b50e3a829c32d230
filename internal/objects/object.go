package objects

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// object is a view, a routine, a trigger or an event, taken apart so that its header can be written anew. Its texts are in UTF-8.
type object struct {
	id, definer objectstate.ID
	// definerIsRole is set for a role of MariaDB, which has no host.
	definerIsRole bool
	// algorithm stands before the definer, and modifiers between that and the type, as SQL SECURITY INVOKER does.
	algorithm, modifiers string
	// schedule is an event's, with its ON COMPLETION.
	schedule string
	// body is the rest: what follows the name, a trigger's FOR EACH ROW, or an event's status.
	body string
	// table, timing and order are a trigger's.
	table, timing string
	order         int
	enabled       bool
	// due is the time of a one-time event.
	due time.Time
	// These are the settings of the session that created it.
	charset, collation, mode, zone string
	// unreadable says why the definition cannot be carried over exactly.
	unreadable string
}

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

// digest leaves out what a cutover changes: whether an event is enabled.
func (o *object) digest() string {
	return digest(fmt.Sprintf("%q", []string{
		o.definer.FullName(), o.algorithm, o.modifiers, o.schedule, o.body, o.table, o.timing, o.charset, o.collation, o.mode, o.zone,
	}))
}

func (o *object) modes() []string {
	return strings.FieldsFunc(o.mode, func(r rune) bool { return r == ',' })
}

func (o *object) tokens(text string) []ddl.Token {
	modes := o.modes()
	return ddl.Tokens(text, ddl.Dialect{MariaDB: true, ANSIQuotes: slices.Contains(modes, "ANSI_QUOTES"), NoBackslashEscapes: slices.Contains(modes, "NO_BACKSLASH_ESCAPES")})
}

// parseShowCreate reads the result of SHOW CREATE. The ID and the mode must be set. It reports whether the statement had the expected form.
func (o *object) parseShowCreate(shown string) bool {
	tokens, keywords := o.tokens(shown), strings.Fields(string(o.id.Type))
	if o.id.Type == objectstate.Trigger { // Its header is as the client wrote it.
		at := ddl.Find(tokens, "FOR", "EACH", "ROW") + 3
		if at > 3 && at+2 < len(tokens) && tokens[at].Is("FOLLOWS", "PRECEDES") && !tokens[at+1].Is(":") {
			at += 2
		}
		if at < 4 || at >= len(tokens) {
			return false
		}
		o.body = " " + strings.TrimSpace(shown[tokens[at-1].End:])
		return true
	}
	keyword, definer := ddl.Find(tokens, keywords...), ddl.Find(tokens, "DEFINER", "=")
	name := keyword + len(keywords)
	if definer < 1 || keyword < definer+3 || name+2 >= len(tokens) {
		return false
	}
	lastOfDefiner := definer + 2
	if tokens[lastOfDefiner+1].Is("@") {
		lastOfDefiner += 2
	}
	if tokens[name+1].Is(".") {
		name += 2
	}
	o.algorithm = strings.TrimSpace(shown[tokens[0].End:tokens[definer].Start])
	o.modifiers = strings.TrimSpace(shown[tokens[lastOfDefiner].End:tokens[keyword].Start])
	o.body = shown[tokens[name].End:]
	if o.id.Type != objectstate.Event {
		return true
	}
	preserve := ddl.Find(tokens, "PRESERVE")
	if preserve < name || preserve+3 >= len(tokens) {
		return false
	}
	status := preserve + 1
	if tokens[status+1].Is("ON") { // DISABLE ON SLAVE
		status += 2
	}
	o.schedule, o.body, o.enabled = shown[tokens[name].End:tokens[preserve].End], shown[tokens[status].End:], tokens[status].Is("ENABLE")
	return true
}

// spellReturnedCollation adds a function's collation where the server has left out its default, which another server may not share.
func (o *object) spellReturnedCollation(collation string) {
	tokens := o.tokens(o.body)
	at := ddl.Find(tokens, "CHARSET")
	if returns := ddl.Find(tokens, "RETURNS"); collation == "" || returns < 0 || at < returns || at+2 >= len(tokens) || tokens[at+2].Is("COLLATE") {
		return
	}
	if strings.HasPrefix(server.Collation(collation), server.Collation(tokens[at+1].Text+"_")) && !strings.Contains(o.body[:tokens[at].Start], "\n    ") {
		o.body = o.body[:tokens[at+1].End] + " COLLATE " + collation + o.body[tokens[at+1].End:]
	}
}

func sqlName(id objectstate.ID) string {
	return schema.Name{Database: id.Database, Table: id.Name}.SQL()
}

func (o *object) keyword() string { return strings.ToUpper(string(o.id.Type)) }

func (o *object) definerSQL() string { return "DEFINER=" + accountSQL(o.definer, o.definerIsRole) }

// inSession returns a statement that runs under the object's own settings.
func (o *object) inSession(sql string) statement {
	settings := fmt.Sprintf("SET character_set_client=%s, collation_connection=%s, sql_mode=%s", server.String(o.charset), server.String(o.collation), server.String(o.mode))
	if o.zone != "" {
		settings += ", time_zone=" + server.String(o.zone)
	}
	s := statement{setup: []string{settings}, sql: sql, charset: o.charset}
	if o.id.Type == objectstate.View { // A server prints the functions of the view's own database without that.
		s.setup = []string{"USE " + server.Ident(o.id.Database), settings}
	}
	return s
}

// create returns the statement that makes the object. An event is disabled.
func (o *object) create(verb string) statement {
	header := slices.DeleteFunc([]string{verb, o.algorithm, o.definerSQL(), o.modifiers, o.keyword(), sqlName(o.id)}, func(part string) bool { return part == "" })
	sql := strings.Join(header, " ")
	switch o.id.Type {
	case objectstate.Trigger:
		sql += " " + o.timing + " ON " + schema.Name{Database: o.id.Database, Table: o.table}.SQL() + " FOR EACH ROW"
	case objectstate.Event:
		sql += o.schedule + " DISABLE"
	default:
	}
	return o.inSession(sql + o.body)
}

func (o *object) drop() statement {
	sql := "DROP " + o.keyword() + " IF EXISTS " + sqlName(o.id)
	if strings.HasPrefix(string(o.id.Type), "package") { // Only the mode ORACLE knows the word.
		return o.inSession(sql)
	}
	return statement{sql: sql}
}

// setStatus enables or disables an event. ALTER EVENT gives it the session's account and character set unless it is told otherwise.
func (o *object) setStatus(status string) statement {
	return o.inSession("ALTER " + o.definerSQL() + " EVENT " + sqlName(o.id) + " " + status)
}

// sameHeader reports whether two objects of one name differ in nothing but their bodies, and in the character sets that they were written in.
func (o *object) sameHeader(other *object) bool {
	modes := func(of *object) []string {
		return slices.Sorted(slices.Values(slices.DeleteFunc(of.modes(), func(mode string) bool { return slices.Contains(harmlessModes, mode) })))
	}
	return o.definer == other.definer && o.algorithm == other.algorithm && o.modifiers == other.modifiers && o.schedule == other.schedule &&
		o.zone == other.zone && slices.Equal(modes(o), modes(other))
}

func (o *object) same(other *object) bool {
	return o.sameHeader(other) && slices.Equal(o.words(), other.words())
}

// sameButForParentheses is the most that can be said of a view without asking one server to print both.
func (o *object) sameButForParentheses(other *object) bool {
	bare := func(of *object) []string {
		return slices.DeleteFunc(of.words(), func(word string) bool { return word == "(" || word == ")" })
	}
	return o.id.Type == objectstate.View && o.sameHeader(other) && slices.Equal(bare(o), bare(other))
}

// words returns the body's tokens without what servers print differently: the width of an integer, and the name of utf8mb3.
func (o *object) words() (words []string) {
	tokens := o.tokens(o.body)
	for i := 0; i < len(tokens); i++ {
		switch t := tokens[i]; t.Kind {
		case ddl.String:
			words = append(words, "'"+t.Text)
		case ddl.Quoted:
			words = append(words, "`"+t.Text)
		default:
			words = append(words, strings.Replace(strings.ToLower(t.Text), "utf8mb3", "utf8", 1))
			if t.Is("TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT") && i+3 < len(tokens) && tokens[i+1].Is("(") && tokens[i+3].Is(")") {
				i += 3
			}
		}
	}
	return words
}

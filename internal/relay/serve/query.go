package serve

import (
	"slices"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
)

// A relay is no SQL server. It knows the statements that replicas, mysqlbinlog, the mysql client and package source send, and
// refuses all others. It never answers one with less than the truth, since a pipeline would take that for the source's answer.

func errCannotAnswer() error {
	return gomysql.NewError(server.ErrNotSupported, server.RelayCannotAnswer+", such as SHOW BINARY LOGS and SHOW BINARY LOG STATUS")
}

// tokens is what is left of a statement.
type tokens []ddl.Token

func (t *tokens) peek() ddl.Token {
	if len(*t) == 0 {
		return ddl.Token{}
	}
	return (*t)[0]
}

func (t *tokens) next() ddl.Token {
	token := t.peek()
	*t = (*t)[min(1, len(*t)):]
	return token
}

// take consumes these keywords or symbols if they all come next.
func (t *tokens) take(words ...string) bool {
	if len(*t) < len(words) || !slices.EqualFunc((*t)[:len(words)], words, func(token ddl.Token, word string) bool { return token.Is(word) }) {
		return false
	}
	*t = (*t)[len(words):]
	return true
}

func (t *tokens) number() (uint64, bool) {
	n, err := strconv.ParseUint(t.next().Text, 10, 64)
	return n, err == nil
}

// statement is one that is being answered.
type statement struct {
	session *session
	scope   scope
	text    string
	rest    tokens
}

func (s *session) query(text string) error {
	if len(text) > maxStatement {
		return gomysql.NewDefaultError(gomysql.ER_NET_PACKET_TOO_LARGE)
	}
	scope, err := s.scope()
	if err != nil {
		return err
	}
	q := &statement{session: s, scope: scope, text: text, rest: ddl.Tokens(text, ddl.Dialect{})}
	for len(q.rest) > 0 && q.rest[len(q.rest)-1].Is(";") {
		q.rest = q.rest[:len(q.rest)-1]
	}
	switch {
	case q.rest.take("SELECT"):
		return q.selectValues()
	case q.rest.take("SHOW"):
		return q.show()
	case q.rest.take("SET"):
		err = q.set()
	case q.rest.take("CALL"):
		err = q.call()
	default:
		err = errCannotAnswer()
	}
	if err == nil {
		s.wire.sendOK()
	}
	return err
}

func (q *statement) selectValues() error {
	const maxColumns = 16
	var names []string
	var values []value
	for more := true; more && len(values) < maxColumns; more = q.rest.take(",") {
		start, all := q.rest.peek().Start, q.rest
		v, err := q.evaluate(0)
		if err != nil {
			return err
		}
		names, values = append(names, q.text[start:all[len(all)-len(q.rest)-1].End]), append(values, v)
	}
	if q.rest.take("LIMIT", "1"); len(q.rest) > 0 {
		return errCannotAnswer()
	}
	w := q.session.wire
	w.beginResult(names...)
	w.sendValues(values...)
	w.sendEOF()
	return nil
}

// set ignores the settings of a session that a relay has no use for, such as its character set.
func (q *statement) set() error {
	for len(q.rest) > 0 {
		switch {
		case q.rest.peek().Is("GLOBAL", "PERSIST", "PERSIST_ONLY", "PASSWORD", "STATEMENT"), q.rest.take("@", "@", "GLOBAL"):
			return errCannotAnswer()
		case q.rest.take("@", "@", "SESSION", "."), q.rest.take("@", "@"), q.rest.take("SESSION"):
		case q.rest.take("@"):
			if err := q.setUserVariable(); err != nil {
				return err
			}
		default:
			q.setSessionVariable()
		}
	}
	return nil
}

func (q *statement) setUserVariable() error {
	const maxVariables, longestName, longestValue = 32, 64, 16 << 10
	name, variables := strings.ToLower(q.rest.next().Text), q.session.variables
	if !q.rest.take("=") && !q.rest.take(":", "=") {
		return errCannotAnswer()
	}
	v, err := q.evaluate(0)
	switch _, isSet := variables[name]; {
	case err != nil:
		return err
	case len(q.rest) > 0 && !q.rest.take(","):
		return errCannotAnswer()
	case len(name) > longestName || len(v.text) > longestValue || !isSet && len(variables) == maxVariables:
		return gomysql.NewError(gomysql.ER_OUT_OF_RESOURCES, "A session of a relay has at most 32 user variables, of 16 KiB each")
	}
	variables[strings.Clone(name)] = value{text: strings.Clone(v.text), known: v.known}
	return nil
}

func (q *statement) setSessionVariable() {
	name := strings.ToLower(q.rest.next().Text)
	if w := q.session.wire; q.rest.take("=") {
		n, isNumber := q.rest.number()
		timeout := time.Duration(min(max(n, 1), uint64(longestTimeout.Seconds()))) * time.Second
		switch {
		case !isNumber:
		case name == "wait_timeout":
			w.idleTimeout = timeout
		case name == "net_write_timeout":
			w.writeTimeout = timeout
		case name == "skip_replication":
			q.session.skipsMarked = n != 0
		}
	}
	for len(q.rest) > 0 && !q.rest.next().Is(",") {
		continue
	}
}

// call runs report_checkpoint(name, server, file, offset) or forget_reader(name).
func (q *statement) call() error {
	const longestArgument = 255
	name := q.rest.next()
	arguments, err := q.arguments(0)
	if err != nil || len(q.rest) > 0 {
		return errCannotAnswer()
	}
	if slices.ContainsFunc(arguments, func(v value) bool { return v.text == "" || len(v.text) > longestArgument }) {
		return gomysql.NewDefaultError(gomysql.ER_WRONG_ARGUMENTS, "CALL")
	}
	switch store := q.session.server.Store; {
	case name.Is("report_checkpoint") && len(arguments) == 4:
		offset, _ := strconv.ParseUint(arguments[3].text, 10, 64)
		store.NoteReader(strings.ToValidUTF8(arguments[0].text, "?"), arguments[1].text, strings.ToValidUTF8(arguments[2].text, "?"), offset)
	case !name.Is("forget_reader") || len(arguments) != 1:
		return errCannotAnswer()
	case !store.ForgetReader(arguments[0].text):
		return gomysql.NewError(gomysql.ER_WRONG_ARGUMENTS, "The relay knows no reader of that name; SHOW RELAY READERS lists them")
	}
	return nil
}

package serve

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/relay/store"
)

// evaluate consumes a literal, a variable or a call of a function. It consumes at least one token unless it fails.
func (q *statement) evaluate(depth int) (value, error) {
	switch {
	case q.rest.take("@", "@"):
		name := q.rest.next().Text
		if q.rest.take(".") { // GLOBAL or SESSION, which a relay does not tell apart
			name = q.rest.next().Text
		}
		return q.systemVariable(strings.ToLower(name))
	case q.rest.take("@"):
		return q.session.variables[strings.ToLower(q.rest.next().Text)], nil
	case q.rest.take("NULL"):
		return value{}, nil
	}
	token := q.rest.next()
	if _, err := strconv.ParseUint(token.Text, 10, 64); token.Kind == ddl.String || token.Kind == ddl.Word && err == nil {
		return text(token.Text), nil
	}
	arguments, err := q.arguments(depth)
	if err != nil {
		return value{}, err
	}
	return q.function(strings.ToUpper(token.Text), arguments)
}

func (q *statement) arguments(depth int) (arguments []value, _ error) {
	const maxDepth, maxArguments = 2, 4
	if !q.rest.take("(") || depth == maxDepth {
		return nil, errCannotAnswer()
	}
	for !q.rest.take(")") {
		if len(arguments) == maxArguments || len(arguments) > 0 && !q.rest.take(",") {
			return nil, errCannotAnswer()
		}
		v, err := q.evaluate(depth + 1)
		if err != nil {
			return nil, err
		}
		arguments = append(arguments, v)
	}
	return arguments, nil
}

func (q *statement) function(name string, arguments []value) (value, error) {
	// The clock is the source's, as it was last measured, since readers compare it with the times in the events.
	now := time.Now().Add(q.scope.newest().Skew)
	switch fmt.Sprintf("%s/%d", name, len(arguments)) {
	case "NOW/1":
		return text(now.UTC().Format(dateTime)), nil
	case "UNIX_TIMESTAMP/0":
		return text(strconv.FormatInt(now.Unix(), 10)), nil
	case "UNIX_TIMESTAMP/1":
		t, err := time.Parse(dateTime, arguments[0].text)
		return value{text: fmt.Sprintf("%d.%06d", t.Unix(), t.Nanosecond()/1000), known: err == nil}, nil
	case "VERSION/0":
		return q.systemVariable("version")
	case "CONNECTION_ID/0":
		return text(strconv.FormatUint(uint64(q.session.id), 10)), nil
	case "USER/0", "CURRENT_USER/0":
		return text(q.session.user + "@%"), nil
	case "DATABASE/0":
		return value{}, nil
	case "CONCAT/3":
		return text(arguments[0].text + arguments[1].text + arguments[2].text), nil
	case "REPLACE/3":
		if arguments[1].text != "" && arguments[2].text == "" { // It only ever removes line breaks, and so cannot make a value grow.
			return text(strings.ReplaceAll(arguments[0].text, arguments[1].text, "")), nil
		}
	case "BINLOG_GTID_POS/2":
		return q.positionAt(arguments[0].text, arguments[1].text)
	}
	return value{}, errCannotAnswer()
}

const dateTime = "2006-01-02 15:04:05.000000"

// positionAt is NULL for a place that is not the start of an event, as on MariaDB.
func (q *statement) positionAt(file, offsetText string) (value, error) {
	g, f, notFound := q.scope.find(file)
	offset, _ := strconv.ParseUint(offsetText, 10, 64)
	if notFound != nil || offset > f.Size || !g.MariaDB() {
		return value{}, nil //nolint:nilerr // the request for the stream is refused with the reason
	}
	gtids, err := q.session.server.Store.GTIDsAt(g, f, offset)
	if errors.Is(err, store.ErrNoEvent) {
		return value{}, nil
	}
	return text(g.PositionOf(gtids)), err
}

func (q *statement) systemVariable(name string) (value, error) {
	globals, err := q.globals(func(other string) bool { return other == name })
	switch v, found := globals[name]; {
	case found || err != nil:
		return text(v), err
	case q.scope.pinned: // The source may well have it.
		return value{}, errCannotAnswer()
	}
	return value{}, gomysql.NewDefaultError(gomysql.ER_UNKNOWN_SYSTEM_VARIABLE, name)
}

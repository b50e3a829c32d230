package serve

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
)

func (q *statement) show() error {
	if !q.rest.take("GLOBAL") {
		q.rest.take("SESSION")
	}
	switch {
	case q.rest.take("VARIABLES"):
		return q.showVariables()
	case q.rest.take("BINLOG", "EVENTS"):
		return q.showEvents()
	}
	words := make([]string, len(q.rest))
	for i, token := range q.rest {
		words[i] = strings.ToUpper(token.Text)
	}
	switch w := q.session.wire; strings.Join(words, " ") {
	case "BINARY LOGS", "MASTER LOGS":
		q.showFiles()
	case "BINARY LOG STATUS", "MASTER STATUS", "BINLOG STATUS":
		q.showEnd()
	case "REPLICA STATUS", "SLAVE STATUS", "ALL REPLICAS STATUS", "ALL SLAVES STATUS":
		w.sendTable([]string{"Replica_SQL_Running"})
	case "STATUS LIKE UPTIME": // A reader must not conclude from the relay's uptime that the source has not restarted.
		w.sendTable(variableColumns, []string{"Uptime", "0"})
	case "WARNINGS":
		w.sendTable([]string{"Level", "Code", "Message"})
	case "RELAY GENERATIONS":
		q.showGenerations()
	case "RELAY READERS":
		q.showReaders()
	case "RELAY FACTS":
		facts, err := json.Marshal(q.scope.newest().Facts)
		if err != nil {
			return err
		}
		w.sendTable([]string{"Facts"}, []string{string(facts)})
	default:
		return errCannotAnswer()
	}
	return nil
}

var variableColumns = []string{"Variable_name", "Value"}

func (q *statement) showVariables() error {
	wanted, err := q.variableFilter()
	if err != nil {
		return err
	}
	globals, err := q.globals(wanted)
	if err != nil {
		return err
	}
	var rows [][]string
	for _, name := range slices.Sorted(maps.Keys(globals)) {
		rows = append(rows, []string{name, globals[name]})
	}
	q.session.wire.sendTable(variableColumns, rows...)
	return nil
}

var likeToRegexp = strings.NewReplacer(`\\_`, "_", "%", ".*", "_", ".")

// variableFilter reads LIKE 'pattern', WHERE Variable_name IN ('name', …), or nothing.
func (q *statement) variableFilter() (func(name string) bool, error) {
	const longestPattern = 64
	switch {
	case len(q.rest) == 0:
		return func(string) bool { return true }, nil
	case len(q.rest) == 2 && q.rest.take("LIKE") && len(q.rest.peek().Text) <= longestPattern:
		if pattern, err := regexp.Compile("(?i)^" + likeToRegexp.Replace(regexp.QuoteMeta(q.rest.next().Text)) + "$"); err == nil {
			return pattern.MatchString, nil
		}
	case q.rest.take("WHERE", "Variable_name", "IN", "("):
		var names []string
		for more := true; more && q.rest.peek().Kind == ddl.String; more = q.rest.take(",") {
			names = append(names, strings.ToLower(q.rest.next().Text))
		}
		if q.rest.take(")") && len(q.rest) == 0 {
			return func(name string) bool { return slices.Contains(names, name) }, nil
		}
	}
	return nil, errCannotAnswer()
}

func decimal(n uint64) string { return strconv.FormatUint(n, 10) }

func (q *statement) showFiles() {
	w := q.session.wire
	w.beginResult("Log_name", "File_size")
	for _, g := range q.scope.generations {
		for i := range g.Len() {
			w.sendRow(q.scope.nameOf(g, g.At(i)), decimal(g.At(i).Size))
		}
	}
	w.sendEOF()
}

func (q *statement) showEnd() {
	g := q.scope.newest()
	columns := []string{"File", "Position", "Binlog_Do_DB", "Binlog_Ignore_DB", "Executed_Gtid_Set"}
	row := []string{q.scope.nameOf(g, g.Last()), decimal(g.End().Offset), g.Facts.LoggedDatabases, g.Facts.IgnoredDatabases, g.PositionOf(g.GTIDs)}
	if g.MariaDB() {
		columns, row = columns[:4], row[:4]
	}
	q.session.wire.sendTable(columns, row)
}

func (q *statement) showGenerations() {
	var rows [][]string
	for _, g := range q.scope.view.Held() {
		rows = append(rows, []string{strconv.Itoa(g.Number), g.Server, g.At(0).Name, g.Last().Name, g.PositionOf(g.GTIDs)})
	}
	q.session.wire.sendTable([]string{"Generation", "Server", "First_file", "Last_file", "GTIDs"}, rows...)
}

func (q *statement) showReaders() {
	var rows [][]string
	for _, r := range q.session.server.Store.Readers(time.Now()) {
		held := "Yes"
		if r.Purged {
			held = "No"
		}
		rows = append(rows, []string{r.Name, r.File, decimal(r.Offset), held, decimal(r.Behind), r.Seen.UTC().Format(time.RFC3339)})
	}
	q.session.wire.sendTable([]string{"Reader", "File", "Position", "Held", "Bytes_behind", "Last_seen"}, rows...)
}

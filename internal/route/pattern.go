package route

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Pattern matches tables: database.table, where * stands for any text, and a
// part in backticks for itself.
type Pattern struct {
	// Policy is that of the tables which match; "" leaves it to others.
	Policy Policy

	text            string
	database, table glob
}

// glob holds the literal pieces around its stars.
type glob []string

var patternForm = regexp.MustCompile("^(?:(`(?:[^`]|``)+`|[^.`]+)\\.)?(`(?:[^`]|``)+`|[^.`]+)$")

// ParsePattern reads a pattern. One without a database is in database, if that is set.
func ParsePattern(text, database string) (Pattern, error) {
	text = strings.TrimSpace(text)
	parts := patternForm.FindStringSubmatch(text)
	if parts == nil || parts[1] == "" && database == "" {
		return Pattern{}, fault.New(fault.ConfigInvalid, fmt.Sprintf("%q is not a table pattern", text),
			"write database.table or database.*, with backticks around a name that holds a dot or a star")
	}
	p := Pattern{text: text, database: glob{database}, table: parseGlob(parts[2])}
	if parts[1] != "" {
		p.database = parseGlob(parts[1])
	}
	return p, nil
}

func parseGlob(part string) glob {
	if part[0] == '`' {
		return glob{strings.ReplaceAll(part[1:len(part)-1], "``", "`")}
	}
	return strings.Split(part, "*")
}

// Everything matches all tables of a database; of every database if it is "".
func Everything(database string) Pattern {
	if database == "" {
		return Pattern{text: "*.*", database: glob{"", ""}, table: glob{"", ""}}
	}
	return Pattern{text: database + ".*", database: glob{database}, table: glob{"", ""}}
}

func (p Pattern) String() string { return p.text }

// Matches reports whether the pattern covers a table; with fold, in any letter case.
func (p Pattern) Matches(n schema.Name, fold bool) bool {
	return p.database.matches(n.Database, fold) && p.table.matches(n.Table, fold)
}

func (g glob) matches(name string, fold bool) bool {
	piece := func(i int) string { return folded(g[i], fold) }
	rest, ok := strings.CutPrefix(folded(name, fold), piece(0))
	if len(g) == 1 {
		return ok && rest == ""
	}
	for i := 1; ok && i < len(g)-1; i++ {
		_, rest, ok = strings.Cut(rest, piece(i))
	}
	return ok && strings.HasSuffix(rest, piece(len(g)-1))
}

func folded(name string, fold bool) string {
	if fold {
		return strings.ToLower(name)
	}
	return name
}

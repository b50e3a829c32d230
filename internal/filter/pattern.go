package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Pattern matches tables. It is written as database.table, where a star stands for any text. A part in backticks is taken
// literally.
type Pattern struct {
	// Policy applies to the tables that match. If it is "", another pattern or the default decides.
	Policy Policy
	// Settings is nil for a bare pattern, which is one without settings of its own.
	Settings *TableSettings
	// Optional is set if the table, or a column that the entry withholds, may not exist yet.
	Optional bool

	text            string
	database, table glob
}

// glob is one part of a pattern, split at its stars.
type glob []string

var patternForm = regexp.MustCompile("^(?:(`(?:[^`]|``)+`|[^.`]+)\\.)?(`(?:[^`]|``)+`|[^.`]+)$")

// ParsePattern reads a pattern. If the text names no database, the given one is used; it is an error if that is "" too.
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

// Everything returns the pattern for all tables of a database, or of all databases if database is "".
func Everything(database string) Pattern {
	if database == "" {
		return Pattern{text: "*.*", database: glob{"", ""}, table: glob{"", ""}}
	}
	return Pattern{text: database + ".*", database: glob{database}, table: glob{"", ""}}
}

func (p Pattern) String() string { return p.text }

// Only matches one table.
func Only(n schema.Name) Pattern {
	p := Pattern{database: glob{n.Database}, table: glob{n.Table}}
	p.text = p.Canonical()
	return p
}

// Canonical spells the pattern in a standard form, which always names the database.
func (p Pattern) Canonical() string { return p.database.String() + "." + p.table.String() }

// Database returns the one database that the pattern names, unless it has a star there.
func (p Pattern) Database() (name string, ok bool) { return p.database[0], len(p.database) == 1 }

// Literal reports whether the pattern has no star.
func (p Pattern) Literal() bool { return len(p.database) == 1 && len(p.table) == 1 }

// Name is the table of a Literal pattern.
func (p Pattern) Name() schema.Name { return schema.Name{Database: p.database[0], Table: p.table[0]} }

// ParseTo reads the value of an entry's `to`. It returns "" for the database if the value names none.
func ParseTo(text string) (database, table string, err error) {
	const none = "\x00"
	p, err := ParsePattern(text, none)
	return strings.TrimPrefix(strings.Join(p.database, "*"), none), strings.Join(p.table, "*"), err
}

// HasTableWildcard reports whether a star stands in the table's name.
func (p Pattern) HasTableWildcard() bool { return len(p.table) > 1 }

func (p Pattern) wholeDatabase() bool { return slices.Equal(p.table, glob{"", ""}) }

// Example is a name that stands for all that the pattern matches: it has stars where the pattern does.
func (p Pattern) Example() schema.Name {
	return schema.Name{Database: strings.Join(p.database, "*"), Table: strings.Join(p.table, "*")}
}

func (g glob) String() string {
	if len(g) == 1 && (strings.ContainsAny(g[0], ".*`,") || g[0] != strings.TrimSpace(g[0])) {
		return server.Ident(g[0])
	}
	return strings.Join(g, "*")
}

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

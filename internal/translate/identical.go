package translate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/pkg/schema"
)

// DefinitionIfIdentical saves reading a table's definition in full. If shown, the SHOW CREATE TABLE of a table on a server of
// the same kind, means exactly what t's does, it returns t's definition under that table's name. Otherwise it returns nil, and
// the caller must use schema.Read. Defaults holds that server's default collation for each character set.
func DefinitionIfIdentical(t *schema.Table, name schema.Name, shown string, defaults map[string]string) *schema.Table {
	ours, _ := ddl.ParseCreate(ddl.WithoutCounter(t.Create))
	theirs, ok := ddl.ParseCreate(ddl.WithoutCounter(shown))
	// A "?" may stand for any character that the server cannot print.
	if !ok || strings.Contains(shown, "?") || !utf8.ValidString(shown) || !strings.HasPrefix(theirs.Options, "ENGINE="+t.Engine+" ") {
		return nil
	}
	if meant := normalizeCollations(theirs, defaults); meant == nil || !slices.Equal(meant, normalizeCollations(ours, nil)) {
		return nil
	}
	identical := *t
	identical.Name, identical.ForeignKeys = name, slices.Clone(t.ForeignKeys)
	for i, item := range slices.DeleteFunc(theirs.Items, func(item ddl.Item) bool { return item.Kind != ddl.ForeignKeyItem }) {
		identical.ForeignKeys[i].Parent = parentOf(item, name)
	}
	return &identical
}

var leadingOptions = regexp.MustCompile(`^ENGINE=\w+ DEFAULT CHARSET=(\w+)(?: COLLATE=(\w+))?`)

// normalizeCollations returns the parts of a definition with each collation spelled out in one way. Whether a server prints a
// collation depends on how it was given. The result is nil if a collation is unknown.
func normalizeCollations(create ddl.Create, defaults map[string]string) []string {
	options := leadingOptions.FindStringSubmatch(create.Options)
	if options == nil {
		return nil
	}
	inherited := cmp.Or(options[2], defaults[options[1]])
	parts := []string{inherited, create.Options[len(options[0]):]}
	for _, item := range create.Items {
		tokens, collation := item.Tokens(), inherited
		var edits []ddl.Edit
		take := func(words ...string) (argument string) {
			if at := ddl.Find(tokens, words...); item.Kind == ddl.ColumnItem && at > 0 && at+len(words) < len(tokens) {
				last := tokens[at+len(words)]
				edits = append(edits, ddl.Edit{Start: tokens[at].Start - 1, End: last.End})
				argument = last.Text
			}
			return argument
		}
		if charset := take("CHARACTER", "SET"); charset != "" {
			collation = defaults[charset]
		}
		collation = cmp.Or(take("COLLATE"), collation)
		if collation == "" || inherited == "" {
			return nil
		}
		parts = append(parts, ddl.Rewrite(item.SQL, edits), collation)
	}
	return parts
}

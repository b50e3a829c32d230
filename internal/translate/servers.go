package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Servers describes the source and the target. It answers the questions that depend only on their versions and settings.
type Servers struct {
	Source, Target server.Info
	// TargetCollations maps each of the target's collations, as server.Collation
	// spells it, to the target's own spelling.
	TargetCollations map[string]string
	Demands          Demands
	// DropsEncryption is set if the user has asked for unencrypted copies of encrypted tables.
	DropsEncryption bool
}

// SameSeries reports whether source and target are of one release series.
func (sv Servers) SameSeries() bool {
	return sv.Source.MariaDB == sv.Target.MariaDB && sv.Source.Version/100 == sv.Target.Version/100
}

func (sv Servers) crossesFlavor() bool { return sv.Source.MariaDB != sv.Target.MariaDB }

// targetIs57 reports whether the target is MySQL 5.7.
func (sv Servers) targetIs57() bool { return !sv.Target.MariaDB && !sv.Target.MySQL(80000) }

// TargetCollation returns the target's closest collation of the same character set,
// so that no value changes; "" if it has none.
func (sv Servers) TargetCollation(name string) string {
	name = server.Collation(name)
	charset, rest, _ := strings.Cut(name, "_")
	endings := []string{"0900_ai_ci", "uca1400_nopad_ai_ci", "unicode_520_ci"}
	switch {
	case strings.HasSuffix(rest, "bin"):
		endings = []string{"0900_bin", "nopad_bin", "bin"}
	case strings.Contains(rest, "_cs"):
		endings = []string{"0900_as_cs", "uca1400_nopad_as_cs", "bin"}
	case strings.HasSuffix(rest, "as_ci"):
		endings = []string{"0900_as_ci", "uca1400_nopad_as_ci", "bin"}
	}
	candidates := []string{name}
	if padded := strings.Replace(name, "nopad_", "", 1); !strings.Contains(name, "uca1400") && !strings.HasSuffix(rest, "bin") {
		candidates = append(candidates, padded)
	}
	for _, ending := range endings {
		candidates = append(candidates, charset+"_"+ending)
	}
	for _, candidate := range candidates {
		if spelled := sv.TargetCollations[candidate]; spelled != "" {
			return spelled
		}
	}
	return ""
}

// HasCollation reports whether the target has this very collation.
func (sv Servers) HasCollation(name string) bool {
	return sv.TargetCollations[server.Collation(name)] != ""
}

// TargetColumn returns a source column as the target holds it. Its type may differ, but the bytes of its values never do.
func (sv Servers) TargetColumn(c schema.Column) schema.Column {
	if c.Collation != "" && !sv.SameSeries() {
		c.Collation = sv.TargetCollation(c.Collation)
	}
	switch {
	case c.Kind == schema.JSON && sv.Target.MariaDB:
		c.Type, c.Charset, c.Collation = "longtext", "utf8mb4", "utf8mb4_bin"
	case c.Base == "inet4" && !sv.Target.MariaDB:
		c.Type = "binary(4)"
	case c.Kind == schema.Packed && !sv.Target.MariaDB:
		c.Type = "binary(16)"
	case c.Base == "vector" && !sv.SameSeries() && !sv.Target.MySQL(90000):
		c.Type = "blob"
	case c.Expression == schema.RowEnd && c.Kind == schema.Timestamp && hasLateTimestamps(sv.Source) && !hasLateTimestamps(sv.Target):
		c.Type = "datetime(6)" // a current row ends at the last TIMESTAMP
	}
	switch {
	case c.Generation == schema.Stored && sv.crossesFlavor(): // the other flavor may compute it differently
		c.Generation = schema.Written
	case c.Generation == schema.Virtual && sv.Target.MariaDB:
		c.Nullable = true
	}
	return c
}

// hasLateTimestamps reports whether a server's TIMESTAMP reaches 2106, and not only 2038.
func hasLateTimestamps(info server.Info) bool { return info.MariaDB && info.Version >= 110500 }

// WithTargetColumns returns a copy of a table with TargetColumn applied to each column.
func (sv Servers) WithTargetColumns(t *schema.Table) *schema.Table {
	mapped := *t
	mapped.Columns = make([]schema.Column, len(t.Columns))
	for i, c := range t.Columns {
		mapped.Columns[i] = sv.TargetColumn(c)
	}
	return &mapped
}

// translate rewrites a definition for another release series. Version comments need no change, since a server that is too old
// for one ignores it.
func (sv Servers) translate(def *Definition) error {
	t := def.table
	lacks := func(what, collation string) error {
		return fault.New(fault.Unsupported, fmt.Sprintf("%s of %s has the collation %s, and %s has none for that character set", what, t.Name, collation, sv.Target),
			"convert it on the source, or exclude the table")
	}
	var items []ddl.Item
	for _, item := range def.Items {
		switch at := t.Column(item.Name); {
		case item.Kind == ddl.ColumnItem && at >= 0:
			if c := t.Columns[at]; c.Collation != "" && sv.TargetCollation(c.Collation) == "" {
				return lacks("column "+c.Name, c.Collation)
			}
			item.SQL = sv.translateColumn(item, t.Columns[at])
			if sv.Target.MariaDB {
				item.SQL = withoutIntroducedHex(item)
			}
		case item.Kind == ddl.CheckItem && (sv.crossesFlavor() || sv.targetIs57()), item.Kind == ddl.IndexItem && sv.lacksIndex(t, item.Name):
			continue // the source enforces it
		case item.Kind == ddl.OtherItem && !sv.Target.MariaDB && strings.HasPrefix(item.SQL, "PERIOD FOR"):
			continue
		case item.Kind == ddl.IndexItem && sv.crossesFlavor():
			item.SQL = withoutWords(item.SQL, 0, "IGNORED")
		}
		if sv.Target.MariaDB && sv.crossesFlavor() {
			item.SQL = withoutMySQLAttributes(item.SQL)
		}
		items = append(items, item)
	}
	def.Items = items
	if sv.TargetCollation(t.Collation) == "" {
		return lacks("the default", t.Collation)
	}
	tokens := ddl.Tokens(def.Options, ddl.Dialect{MariaDB: true})
	if at := ddl.Find(tokens, "COLLATE", "="); at >= 0 {
		def.Options = ddl.Rewrite(def.Options, []ddl.Edit{ddl.Span(tokens[at+2:at+3], sv.TargetCollation(t.Collation))})
	}
	return nil
}

// mostMySQLParts is how many columns an index can have on MySQL. MariaDB allows twice as many.
const mostMySQLParts = 16

func (sv Servers) lacksIndex(t *schema.Table, name string) bool {
	return slices.ContainsFunc(t.Indexes, func(index schema.Index) bool {
		switch {
		case index.Name != name:
			return false
		case transform.IsFunctional(index):
			return !sv.Target.MySQL(80013)
		case index.Type == "VECTOR":
			return !sv.SameSeries()
		}
		return !sv.Target.MariaDB && (index.Type == "HASH" && t.Engine != "MEMORY" || len(index.Parts) > mostMySQLParts && name != t.Key.Name)
	})
}

func (sv Servers) translateColumn(item ddl.Item, c schema.Column) string {
	tokens, mapped := item.Tokens(), sv.TargetColumn(c)
	var edits []ddl.Edit
	remove := func(words ...string) {
		if at := ddl.Find(tokens, words...); at >= 0 {
			edits = append(edits, ddl.Span(tokens[at:at+len(words)], ""))
		}
	}
	switch {
	case mapped.Type != c.Type && mapped.Collation != "":
		edits = append(edits, ddl.Span(tokens[1:2], mapped.Type+" COLLATE "+mapped.Collation))
	case mapped.Type != c.Type:
		edits = append(edits, ddl.Span(tokens[1:max(ddl.Group(tokens, 2), 2)], mapped.Type))
	case c.Base == "geomcollection":
		edits = append(edits, ddl.Span(tokens[1:2], "geometrycollection"))
	}
	if at := ddl.Find(tokens, "COLLATE"); at >= 0 && c.Collation != "" {
		edits = append(edits, ddl.Span(tokens[at+1:at+2], mapped.Collation))
	}
	if at := ddl.Find(tokens, "GENERATED", "ALWAYS", "AS", "("); at >= 0 && mapped.Generation == schema.Written {
		edits = append(edits, ddl.Span(tokens[at:min(ddl.Group(tokens, at+3)+1, len(tokens))], ""))
	}
	if mapped.Nullable != c.Nullable {
		remove("NOT", "NULL")
	}
	if sv.Source.MariaDB && !sv.HasInvisibleColumns() {
		remove("INVISIBLE")
	}
	remove("NOT", "SECONDARY")
	if at := ddl.Find(tokens, "CHECK"); at >= 0 && sv.crossesFlavor() {
		edits = append(edits, ddl.Span(tokens[at:ddl.Group(tokens, at+1)], ""))
	}
	if value := ddl.DefaultClause(tokens); len(value) > 1 && !sv.portableDefault(c, value[1:]) {
		edits = append(edits, ddl.Span(value, "")) // every row brings its own value
	}
	return ddl.Rewrite(item.SQL, edits)
}

// withoutIntroducedHex rewrites each literal such as _latin1 x'e9' in a column's expression as a call of CONVERT. MariaDB would
// store such a literal as text, and read another value back.
func withoutIntroducedHex(item ddl.Item) string {
	var edits []ddl.Edit
	for tokens := item.Tokens(); len(tokens) > 2; tokens = tokens[1:] {
		if charset, introduces := strings.CutPrefix(tokens[0].Text, "_"); introduces && tokens[0].Kind == ddl.Word && tokens[1].Is("x") {
			edits = append(edits, ddl.Span(tokens[:3], "CONVERT("+item.SQL[tokens[1].Start:tokens[2].End]+" USING "+charset+")"))
		}
	}
	return ddl.Rewrite(item.SQL, edits)
}

func (sv Servers) portableDefault(c schema.Column, value []ddl.Token) bool {
	switch {
	case value[0].Is("NULL"):
		return true
	case value[0].Is("CURRENT_TIMESTAMP"):
		return c.Kind == schema.DateTime || c.Kind == schema.Timestamp
	case slices.ContainsFunc(value, func(t ddl.Token) bool { return t.Is("(") || t.Kind == ddl.Quoted }):
		return !sv.crossesFlavor() && !sv.targetIs57()
	}
	unbounded := strings.HasSuffix(c.Base, "text") || strings.HasSuffix(c.Base, "blob") || c.Kind >= schema.JSON
	return sv.Target.MariaDB || !unbounded
}

package ddl

import (
	"slices"
	"strings"
)

// Create is the output of SHOW CREATE TABLE, cut into parts that can be
// changed one by one.
type Create struct {
	Items []Item
	// Options is all that follows the items: engine, collation, partitions.
	Options string
}

// ItemKind tells the parts of a table definition apart.
type ItemKind uint8

// The kinds of item.
const (
	ColumnItem ItemKind = iota
	IndexItem
	ForeignKeyItem
	CheckItem
	OtherItem
)

// Item is a column, an index or a constraint.
type Item struct {
	Kind ItemKind
	Name string
	SQL  string
}

// Tokens splits the item's text.
func (i Item) Tokens() []Token { return Tokens(i.SQL, Dialect{MariaDB: true}) }

// ParseCreate reads the output of SHOW CREATE TABLE. It relies on servers printing each item on a line of its own, and never
// splitting a version comment between items.
func ParseCreate(sql string) (Create, bool) {
	c := &cursor{tokens: Tokens(sql, Dialect{MariaDB: true})}
	open := Find(c.tokens, "(")
	if open < 0 {
		return Create{}, false
	}
	c.at = open
	body := c.group()
	closing := c.tokens[c.at-1]
	if len(body) == 0 || !closing.Is(")") {
		return Create{}, false
	}
	create := Create{Options: strings.TrimSpace(sql[closing.End:])}
	parts := split(body)
	for i, part := range parts {
		if len(part) == 0 {
			return Create{}, false
		}
		// An item's comments lie between its last token and the next item.
		end := closing.Start
		if i+1 < len(parts) && len(parts[i+1]) > 0 {
			end = parts[i+1][0].Start
		}
		item := describeItem(part)
		item.SQL = strings.TrimSuffix(strings.TrimSpace(sql[part[0].Start:end]), ",")
		create.Items = append(create.Items, item)
	}
	return create, true
}

func describeItem(tokens []Token) Item {
	c := &cursor{tokens: tokens}
	switch {
	case c.peek().Kind == Quoted:
		return Item{Kind: ColumnItem, Name: c.peek().Text}
	case c.accept("PRIMARY"):
		return Item{Kind: IndexItem, Name: "PRIMARY"}
	case c.accept("CONSTRAINT"):
		name := c.take().Text
		if c.accept("FOREIGN") {
			return Item{Kind: ForeignKeyItem, Name: name}
		}
		return Item{Kind: CheckItem, Name: name}
	}
	c.skipAny("UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR")
	if c.accept("KEY") {
		return Item{Kind: IndexItem, Name: c.peek().Text}
	}
	return Item{Kind: OtherItem}
}

// SQL puts the parts together under a name that is already quoted.
func (c Create) SQL(quotedName string) string {
	lines := make([]string, len(c.Items))
	for i, item := range c.Items {
		lines[i] = item.SQL
	}
	return "CREATE TABLE " + quotedName + " (\n  " + strings.Join(lines, ",\n  ") + "\n) " + c.Options
}

// Reference is a parsed foreign key.
type Reference struct {
	Columns, ParentColumns []string
	// Parent's Start and End span the parent's name and its list of columns.
	Parent Ref
	// OnDelete and OnUpdate are "CASCADE", "SET NULL", or "" where the parent's
	// change leaves the children alone.
	OnDelete, OnUpdate string
}

// Reference parses a ForeignKeyItem. The offsets in Parent are into the item's SQL.
func (i Item) Reference() Reference {
	c := &cursor{tokens: i.Tokens()}
	if c.done() {
		return Reference{}
	}
	names := func() (list []string) {
		for _, t := range c.group() {
			if t.IsName() {
				list = append(list, t.Text)
			}
		}
		return list
	}
	action := func(event string) string {
		switch {
		case Find(c.tokens, "ON", event, "CASCADE") >= 0:
			return "CASCADE"
		case Find(c.tokens, "ON", event, "SET", "NULL") >= 0:
			return "SET NULL"
		}
		return ""
	}
	c.at = max(Find(c.tokens, "("), 0)
	r := Reference{Columns: names(), OnDelete: action("DELETE"), OnUpdate: action("UPDATE")}
	c.accept("REFERENCES")
	r.Parent, _ = c.ref()
	r.ParentColumns = names()
	r.Parent.End = c.tokens[min(c.at, len(c.tokens))-1].End
	return r
}

// Edit replaces the bytes from Start to End.
type Edit struct {
	Start, End int
	Text       string
}

// Rewrite applies edits that do not overlap.
func Rewrite(sql string, edits []Edit) string {
	slices.SortStableFunc(edits, func(a, b Edit) int { return a.Start - b.Start })
	var out strings.Builder
	at := 0
	for _, e := range edits {
		out.WriteString(sql[at:e.Start])
		out.WriteString(e.Text)
		at = e.End
	}
	return out.String() + sql[at:]
}

// Join is Rewrite for a statement that a client wrote. It keeps only the tokens and drops the comments, so that no comment can
// swallow an edit, or be executed by a server of another version. Each edit must start at a token.
func Join(sql string, tokens []Token, edits []Edit) string {
	var out strings.Builder
	end := 0
	for _, t := range tokens {
		if t.Start < end {
			continue
		}
		if t.Start > end && out.Len() > 0 {
			out.WriteByte(' ')
		}
		text := sql[t.Start:t.End]
		end = t.End
		if i := slices.IndexFunc(edits, func(e Edit) bool { return e.Start == t.Start }); i >= 0 {
			text, end = " "+edits[i].Text+" ", edits[i].End
		}
		out.WriteString(text)
	}
	return out.String()
}

// Span is the edit that replaces these tokens.
func Span(tokens []Token, text string) Edit {
	return Edit{Start: tokens[0].Start, End: tokens[len(tokens)-1].End, Text: text}
}

// Group returns the index after the parenthesised group that starts at open.
func Group(tokens []Token, open int) int {
	c := cursor{tokens: tokens, at: open}
	c.group()
	return c.at
}

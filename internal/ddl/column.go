package ddl

import "slices"

// Column returns the item that defines a column, or the zero Item if there is none.
func (c Create) Column(name string) Item {
	at := slices.IndexFunc(c.Items, func(item Item) bool { return item.Kind == ColumnItem && item.Name == name })
	if at < 0 {
		return Item{}
	}
	return c.Items[at]
}

// NullableSQL returns a column's definition with NOT NULL changed to NULL.
func (i Item) NullableSQL() string {
	tokens := i.Tokens()
	if at := Find(tokens, "NOT", "NULL"); at >= 0 {
		return Rewrite(i.SQL, []Edit{Span(tokens[at:at+1], "")})
	}
	return i.SQL
}

// DefaultClause returns a column definition's DEFAULT and its value.
func DefaultClause(tokens []Token) []Token {
	at := Find(tokens, "DEFAULT")
	if at < 0 {
		return nil
	}
	end := len(tokens)
	for _, next := range []string{"ON", "COMMENT", "INVISIBLE", "AUTO_INCREMENT", "CHECK", "SRID"} {
		if i := Find(tokens[at:], next); i > 0 {
			end = min(end, at+i)
		}
	}
	return tokens[at:end]
}

// afterDefault holds the keywords that can follow the value of a DEFAULT in a column's definition.
var afterDefault = []string{
	"NOT", "NULL", "ON", "COMMENT", "AUTO_INCREMENT", "UNIQUE", "PRIMARY", "KEY", "CHECK", "CONSTRAINT", "REFERENCES", "COLLATE", "VISIBLE", "INVISIBLE",
	"SRID", "FIRST", "AFTER", "COLUMN_FORMAT", "STORAGE", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE", "WITH", "WITHOUT", "COMPRESSED",
}

// RevealingDefault returns a column definition's DEFAULT and its value. It returns nil if there is none, or if the default
// reveals nothing about the rows, as NULL and the current time do not.
func RevealingDefault(tokens []Token) []Token {
	at := Find(tokens, "DEFAULT")
	if at < 1 || at+1 == len(tokens) || tokens[at-1].Is("SET", "SERIAL") || tokens[at+1].Is("NULL", "CURRENT_TIMESTAMP", "NOW") {
		return nil
	}
	end := len(tokens)
	for _, word := range afterDefault {
		if i := Find(tokens[at:], word); i > 0 {
			end = min(end, at+i)
		}
	}
	return tokens[at:end]
}

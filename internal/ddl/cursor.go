package ddl

// cursor reads tokens in order. After the last one it keeps returning End tokens.
type cursor struct {
	tokens []Token
	at     int
}

func (c *cursor) peek() Token { return c.ahead(0) }

func (c *cursor) ahead(n int) Token {
	if c.at+n < len(c.tokens) {
		return c.tokens[c.at+n]
	}
	return Token{}
}

func (c *cursor) done() bool { return c.at >= len(c.tokens) }

func (c *cursor) take() Token {
	t := c.peek()
	c.at++
	return t
}

// accept consumes these words if they all come next, in order.
func (c *cursor) accept(words ...string) bool {
	for i, w := range words {
		if !c.ahead(i).Is(w) {
			return false
		}
	}
	c.at += len(words)
	return true
}

// skipAny consumes any run of these words.
func (c *cursor) skipAny(words ...string) {
	for c.peek().Is(words...) {
		c.at++
	}
}

// group consumes a parenthesised group and returns the tokens inside it.
func (c *cursor) group() []Token {
	if !c.accept("(") {
		return nil
	}
	start := c.at
	for depth := 1; !c.done(); {
		switch t := c.take(); {
		case t.Is("("):
			depth++
		case t.Is(")"):
			if depth--; depth == 0 {
				return c.tokens[start : c.at-1]
			}
		}
	}
	return c.tokens[start:]
}

// rest consumes and returns all the remaining tokens.
func (c *cursor) rest() []Token {
	rest := c.tokens[min(c.at, len(c.tokens)):]
	c.at = len(c.tokens)
	return rest
}

// ref consumes a table's name, with or without its database.
func (c *cursor) ref() (Ref, bool) {
	first := c.peek()
	c.accept(".") // ".t" is an old way to write "t"
	name := c.take()
	if !name.IsName() {
		return Ref{}, false
	}
	if c.peek().Is(".") && c.ahead(1).IsName() {
		c.at++
		table := c.take()
		return Ref{Database: name.Text, Table: table.Text, Start: first.Start, End: table.End}, true
	}
	return Ref{Table: name.Text, Start: first.Start, End: name.End}, true
}

// split cuts tokens at the commas outside parentheses.
func split(tokens []Token) [][]Token {
	var parts [][]Token
	depth, start := 0, 0
	for i, t := range tokens {
		switch {
		case t.Is("("):
			depth++
		case t.Is(")"):
			depth--
		case t.Is(",") && depth == 0:
			parts = append(parts, tokens[start:i])
			start = i + 1
		}
	}
	if start < len(tokens) {
		parts = append(parts, tokens[start:])
	}
	return parts
}

// Find returns the index at which these words follow each other outside
// parentheses, or -1.
func Find(tokens []Token, words ...string) int {
	for c := (cursor{tokens: tokens}); !c.done(); {
		at := c.at
		switch {
		case c.accept(words...):
			return at
		case c.peek().Is("("):
			c.group()
		default:
			c.at++
		}
	}
	return -1
}

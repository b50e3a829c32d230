package condition

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/ddl"
)

// The limits of a condition, which docs/filters.md states.
const (
	maxBytes = 64 << 10
	maxDepth = 64
)

// Error says what is wrong at one place of a condition.
type Error struct {
	// Place counts characters from 1, and Near is the text from there on.
	Place      int
	Near, What string
}

func (e *Error) Error() string {
	if e.Near == "" {
		return "at its end: " + e.What
	}
	return fmt.Sprintf("at character %d (%s): %s", e.Place, e.Near, e.What)
}

func errorAt(text string, offset int, what string) *Error {
	const shown = 24
	near := []rune(strings.Join(strings.Fields(text[offset:min(len(text), offset+8*shown)]), " "))
	if len(near) > shown {
		near = append(near[:shown], '…')
	}
	return &Error{Place: 1 + utf8.RuneCountInString(text[:offset]), Near: string(near), What: what}
}

// token is one of package ddl, or a literal or an operator of which that makes several.
type token struct {
	ddl.Token
	// literal is set for a number or a hexadecimal string. The Text of the latter holds its bytes.
	literal form
}

var (
	numberForm   = regexp.MustCompile(`^(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?`)
	hexForm      = regexp.MustCompile(`^(?:0x((?:[[:xdigit:]]{2})+)|[xX]'((?:[[:xdigit:]]{2})*)')`)
	longOperator = regexp.MustCompile(`^(<=>|<=|>=|<>|!=|&&|\|\||<<|>>|->|:=)`)
)

func tokenize(text string) (tokens []token, err error) {
	if len(text) > maxBytes {
		return nil, errorAt(text, 0, "a condition has at most 64 KiB")
	}
	// The word at the end is swallowed by a quote or a comment that is not closed.
	raw := ddl.Tokens(text+"\nend", ddl.Dialect{})
	last := len(raw) - 1
	if last < 0 || raw[last].Start != len(text)+1 {
		at := 0
		if last >= 0 {
			at = raw[last].Start
		}
		return nil, errorAt(text, at, "a quote or a comment is not closed")
	}
	for end := 0; len(raw) > 0; end = tokens[len(tokens)-1].End {
		if at := strings.Index(text[end:min(raw[0].Start, len(text))], "/*!"); at >= 0 {
			return nil, errorAt(text, end+at, "a comment that some servers run cannot be judged")
		}
		t := joined(text, raw[0])
		for len(raw) > 0 && raw[0].End <= t.End {
			raw = raw[1:]
		}
		if len(raw) > 0 && raw[0].Start < t.End { // as in 1st
			return nil, errorAt(text, t.Start, "this is neither a number nor a name; put a name in backticks")
		}
		tokens = append(tokens, t)
	}
	tokens[len(tokens)-1] = token{Token: ddl.Token{Start: len(text), End: len(text)}}
	return tokens, nil
}

// joined returns the token that starts where one of package ddl does.
func joined(text string, first ddl.Token) token {
	t, rest := token{Token: first}, text[min(first.Start, len(text)):]
	if first.Kind != ddl.Word && first.Kind != ddl.Symbol {
		return t
	}
	match := hexForm.FindStringSubmatch(rest)
	if match != nil {
		decoded, _ := hex.DecodeString(match[1] + match[2]) // The form admits only pairs of digits.
		t.literal, t.Kind, t.Text = hexLiteral, ddl.String, string(decoded)
	} else if match = numberForm.FindStringSubmatch(rest); match != nil {
		t.literal, t.Kind, t.Text = numberLiteral, ddl.String, match[0]
	} else if match = longOperator.FindStringSubmatch(rest); match != nil {
		t.Text = match[0]
	} else {
		return t
	}
	t.End = t.Start + len(match[0])
	return t
}

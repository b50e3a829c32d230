package condition

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// texts is the family of one collation. MariaDB's UUID and INET types are one too, whose order only the source knows.
type texts struct {
	*binder
	first     *schema.Column
	collation collation.Collation
}

func (b *binder) texts(first *schema.Column) texts {
	b.filter.AsksSource = true
	return texts{binder: b, first: first, collation: collation.Of(first.Charset, first.Collation)}
}

// text is an operand that the source can be asked about.
type text struct {
	operand[[]byte]
	// inQuestion returns the SQL for the operand, where a question has its value under a name.
	inQuestion func(name string) string
}

func (f texts) text(n *node) text {
	c, at := f.column(n)
	t := text{operand: null[[]byte]()}
	t.inQuestion = func(string) string { return t.sql }
	whole := func(cell []byte) []byte { return cell }
	switch {
	case n.form == nullLiteral:
	case n.form == textLiteral:
		t.operand = constant(server.String(n.text), []byte(n.text))
	case c == nil:
		f.refuse(n, fmt.Sprintf("column %s holds text, so put this value in quotes", f.first.Name))
	case c.Kind == schema.JSON || c.Kind == schema.Geometry || c.Charset == "binary":
		f.refuse(n, "of a column of this type, only IS NULL can be judged")
	case c.Collation != f.first.Collation || c.Kind < schema.Text || c.Kind == schema.Bytes || c.Kind == schema.Packed && c.Base != f.first.Base:
		f.refuse(n, fmt.Sprintf("this column has another type or collation than %s", f.first.Name))
	case c.Kind == schema.Packed:
		t = text{stored(c, at, whole), func(name string) string { return "CAST(" + name + " AS " + c.Base + ")" }}
	case c.Kind == schema.Text:
		t = text{stored(c, at, whole), f.collation.Convert}
	default:
		t = text{stored(c, at, f.labels(n, c)), func(name string) string { return f.collation.Convert("CONVERT(" + name + " USING utf8mb4)") }}
		t.sql = "CONCAT(" + t.sql + ")" // An optimizer may otherwise take the literal for the number of a member.
	}
	return t
}

// labels returns what spells the cell of an ENUM or a SET, in UTF-8.
func (f texts) labels(n *node, c *schema.Column) func(cell []byte) []byte {
	var members []string
	for _, token := range ddl.Tokens(c.Type, ddl.Dialect{}) {
		if token.Kind == ddl.String {
			members = append(members, token.Text)
		}
	}
	if strings.Contains(c.Type, "?") || c.Kind == schema.Set && slices.Contains(members, "") {
		f.refuse(n, "the source does not show the text of each of this column's members exactly")
	}
	return func(cell []byte) []byte {
		number, _ := strconv.ParseUint(string(cell), 10, 64)
		label := []byte{}
		for i, member := range members {
			if c.Kind == schema.Enum && number == uint64(i+1) || c.Kind == schema.Set && number>>i&1 == 1 {
				label = append(append(label, ','), member...)
			}
		}
		return label[min(1, len(label)):]
	}
}

// shortText is the length up to which a text is folded without an allocation.
const shortText = 128

func answered(answer []byte) truth {
	if answer == nil {
		return isUnknown
	}
	return truthOf(answer[0] == '1')
}

func (f texts) compare(operator string, left, right *node) predicate {
	a, b := f.text(left), f.text(right)
	question := collation.Question(a.inQuestion(collation.First) + " " + strings.Replace(operator, "<=>", "=", 1) + " " + b.inQuestion(collation.Second))
	isEquality, c := operator == "=" || operator == "<=>" || operator == "<>", f.collation
	return comparing(operator, a.operand, b.operand, func(r row, x, y []byte) truth {
		if !isEquality || !c.Decides(x) || !c.Decides(y) {
			return answered(r.answers.Lookup(question, x, y))
		}
		x, y = c.Unpadded(x), c.Unpadded(y)
		equal := bytes.Equal(x, y) || c.Kind == collation.CaseBlind && bytes.EqualFold(x, y)
		return truthOf(equal == (operator != "<>"))
	})
}

func (f texts) among(left *node, list []*node) predicate {
	value, c := f.text(left), f.collation
	items := listOf(list, func(n *node) operand[[]byte] { return f.text(n).operand })
	question := collation.Question(value.inQuestion(collation.First) + " IN (" + strings.Join(items.sql, ", ") + ")")
	decided, folded := true, map[string]bool{}
	for _, item := range items.values {
		if c.Decides(item) {
			folded[string(c.AppendFolded(nil, c.Unpadded(item)))] = true
		} else {
			decided = false
		}
	}
	return items.holding(value.operand, func(r row, x []byte) truth {
		if c.Decides(x) {
			if found := folded[string(c.AppendFolded(make([]byte, 0, shortText), c.Unpadded(x)))]; found || decided {
				return truthOf(found)
			}
		}
		return answered(r.answers.Lookup(question, x))
	})
}

func (b *binder) like(left, patternNode, escape *node) predicate {
	c, _ := b.column(left)
	switch {
	case c == nil || c.Kind < schema.Text || c.Kind > schema.Set:
		b.refuse(left, "LIKE can be judged on a column of text, a binary string, an ENUM or a SET")
	case patternNode.form != textLiteral:
		b.refuse(patternNode, "LIKE takes its pattern in quotes")
	case escape.form != textLiteral || len(escape.text) != 1 || strings.ContainsAny(escape.text, "%_") || escape.text[0] < '!' || escape.text[0] > '~' || strings.ToLower(escape.text) != strings.ToUpper(escape.text):
		b.refuse(escape, "ESCAPE takes one ASCII punctuation mark other than % and _")
	case (len(patternNode.text)-len(strings.TrimRight(patternNode.text, escape.text)))%2 == 1:
		b.refuse(patternNode, "this pattern ends with its escape character; write that twice")
	}
	if b.err != nil {
		return predicate{}
	}
	pattern, operator := []byte(patternNode.text), "LIKE "+server.String(patternNode.text)
	if escape.text != `\` {
		operator += " ESCAPE " + server.String(escape.text)
	}
	if c.Kind == schema.Bytes {
		return matching(b.binary(left), operator, func(_ row, x []byte) truth { return truthOf(matches(x, pattern, escape.text[0])) })
	}
	f := b.texts(c)
	// In its Unicode collations, MySQL 5.7 misreads an escape character that follows a %.
	_, afterWildcard, _ := strings.Cut(patternNode.text, "%")
	value, decided := f.text(left), f.collation.Decides(pattern) && !strings.Contains(afterWildcard, escape.text)
	question, folded := collation.Question(value.inQuestion(collation.First)+" "+operator), f.collation.AppendFolded(nil, pattern)
	return matching(value.operand, operator, func(r row, x []byte) truth {
		if decided && f.collation.Decides(x) {
			return truthOf(matches(f.collation.AppendFolded(make([]byte, 0, shortText), x), folded, escape.text[0]))
		}
		return answered(r.answers.Lookup(question, x))
	})
}

func matching(left operand[[]byte], operator string, match func(row, []byte) truth) predicate {
	return predicate{"(" + left.sql + " " + operator + ")", func(r row) truth {
		if value, known := left.value(r); known {
			return match(r, value)
		}
		return isUnknown
	}}
}

// matches is LIKE for characters of one byte. After a mismatch, only the last % needs to take more, so the time is at most the
// product of the two lengths.
func matches(value, pattern []byte, escape byte) bool {
	v, p, retryValue, retryPattern := 0, 0, 0, -1
	for v < len(value) {
		width := 1
		if p < len(pattern) && pattern[p] == escape {
			width = 2
		}
		switch {
		case p < len(pattern) && pattern[p] == '%':
			p++
			retryValue, retryPattern = v, p
		case p < len(pattern) && (pattern[p] == '_' || pattern[p+width-1] == value[v]):
			v, p = v+1, p+width
		case retryPattern < 0:
			return false
		default:
			retryValue++
			v, p = retryValue, retryPattern
		}
	}
	return len(bytes.TrimLeft(pattern[p:], "%")) == 0
}

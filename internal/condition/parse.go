package condition

import (
	"fmt"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/ddl"
)

// form is what kind of node a part of a condition is.
type form uint8

const (
	// operation has its operator as its text, and its operands in their order.
	operation form = iota
	columnName
	numberLiteral
	textLiteral
	hexLiteral
	nullLiteral
)

// node is a part of a condition as it is written. NOT IN, IS NOT NULL and their like are a NOT around the plain form.
type node struct {
	form     form
	text     string
	operands []*node
	// offset is where it starts in the condition, and depth how many levels it has.
	offset, depth int
}

func (n *node) is(operators ...string) bool {
	return n.form == operation && slices.Contains(operators, n.text)
}

// walk visits a node and all below it.
func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, operand := range n.operands {
		operand.walk(visit)
	}
}

// Condition is a `where` setting that one row can decide.
type Condition struct {
	text string
	root *node
}

// Parse reads a condition. Its error is an *Error.
func Parse(text string) (*Condition, error) {
	tokens, err := tokenize(text)
	if err != nil {
		return nil, err
	}
	p := &parser{text: text, tokens: tokens}
	root := p.disjunction()
	if p.peek().Kind != ddl.End {
		p.unexpected("AND, OR or the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Condition{text: text, root: root}, nil
}

// Columns returns the names that the condition has for columns, in lower case and sorted.
func (c *Condition) Columns() (names []string) {
	c.root.walk(func(n *node) {
		if n.form == columnName {
			names = append(names, strings.ToLower(n.text))
		}
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// parser descends by the servers' precedence of operators. After its first error it sees only the end.
type parser struct {
	text    string
	tokens  []token
	nesting int
	err     *Error
}

func (p *parser) peek() token { return p.tokens[0] }

func (p *parser) next() token {
	t := p.tokens[0]
	if len(p.tokens) > 1 {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) accept(words ...string) bool {
	found := p.peek().Is(words...)
	if found {
		p.next()
	}
	return found
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.unexpected(word)
	}
}

func (p *parser) fail(offset int, what string) *node {
	if p.err == nil {
		p.err, p.tokens = errorAt(p.text, offset, what), p.tokens[len(p.tokens)-1:]
	}
	return &node{form: nullLiteral, offset: offset}
}

// refusals explains the words and operators that are valid SQL, and cannot be judged.
var refusals = map[string]string{
	"SELECT": "a subquery reads other rows", "EXISTS": "a subquery reads other rows", "ANY": "a subquery reads other rows", "ALL": "a subquery reads other rows",
	"@": "a variable is not a part of the row", "/": "the result of / depends on the session; DIV divides integers",
	"||": "the meaning of || depends on sql_mode; write OR", "!": "write NOT", ";": "a condition has no semicolon",
	".": "name a column without its table", "COLLATE": "text is compared by its column's collation", "BINARY": "text is compared by its column's collation",
	"REGEXP": "regular expressions differ between servers; LIKE can be judged", "RLIKE": "regular expressions differ between servers; LIKE can be judged",
	"INTERVAL": "write the date itself", "CASE": "write it with AND and OR", "->": "a part of a JSON value cannot be judged; a stored generated column can",
	"CURRENT_DATE": changesByItself, "CURRENT_TIME": changesByItself, "CURRENT_TIMESTAMP": changesByItself, "LOCALTIME": changesByItself,
	"LOCALTIMESTAMP": changesByItself, "UTC_DATE": changesByItself, "UTC_TIME": changesByItself, "UTC_TIMESTAMP": changesByItself, "CURRENT_USER": changesByItself,
}

const changesByItself = "its value changes while the row does not"

func (p *parser) unexpected(wanted string) *node {
	t := p.peek()
	if why := refusals[strings.ToUpper(t.Text)]; why != "" && t.Is(t.Text) {
		return p.fail(t.Start, why)
	}
	return p.fail(t.Start, wanted+" is expected here")
}

func (p *parser) operation(operator string, offset int, operands ...*node) *node {
	n := &node{text: operator, operands: operands, offset: offset}
	for _, operand := range operands {
		n.depth = max(n.depth, operand.depth+1)
	}
	if n.depth > maxDepth {
		return p.tooDeep(offset)
	}
	return n
}

func (p *parser) tooDeep(offset int) *node {
	return p.fail(offset, fmt.Sprintf("a condition has at most %d levels", maxDepth))
}

// nested reads a part that may hold another of its kind.
func (p *parser) nested(read func() *node) *node {
	if p.nesting == maxDepth {
		return p.tooDeep(p.peek().Start)
	}
	p.nesting++
	defer func() { p.nesting-- }()
	return read()
}

// series reads operands with one operator between them. However many they are, they make one level.
func (p *parser) series(operand func() *node, spellings ...string) *node {
	operands := []*node{operand()}
	for p.accept(spellings...) {
		operands = append(operands, operand())
	}
	if len(operands) == 1 {
		return operands[0]
	}
	return p.operation(spellings[0], operands[0].offset, operands...)
}

// chain reads operands with operators that bind to the left.
func (p *parser) chain(operand func() *node, operators ...string) *node {
	left := operand()
	for p.peek().Is(operators...) {
		operator := strings.Replace(strings.ToUpper(p.next().Text), "MOD", "%", 1)
		left = p.operation(operator, left.offset, left, operand())
	}
	return left
}

func (p *parser) disjunction() *node { return p.series(p.exclusive, "OR") }
func (p *parser) exclusive() *node   { return p.chain(p.conjunction, "XOR") }
func (p *parser) conjunction() *node { return p.series(p.negation, "AND", "&&") }
func (p *parser) value() *node       { return p.chain(p.bitAnd, "|") }
func (p *parser) bitAnd() *node      { return p.chain(p.sum, "&") }
func (p *parser) sum() *node         { return p.chain(p.product, "+", "-") }
func (p *parser) product() *node     { return p.chain(p.signed, "*", "%", "MOD", "DIV") }

func (p *parser) negation() *node {
	if offset := p.peek().Start; p.accept("NOT") {
		return p.operation("NOT", offset, p.nested(p.negation))
	}
	return p.predicate()
}

func (p *parser) predicate() *node {
	left := p.value()
	if p.peek().Is("=", "<=>", "<>", "!=", "<", "<=", ">", ">=") {
		operator := strings.Replace(p.next().Text, "!=", "<>", 1)
		return p.operation(operator, left.offset, left, p.value())
	}
	is, negated := p.accept("IS"), p.accept("NOT")
	var n *node
	switch {
	case is && p.peek().Is("NULL", "UNKNOWN", "TRUE", "FALSE"):
		n = p.operation("IS "+strings.Replace(strings.ToUpper(p.next().Text), "UNKNOWN", "NULL", 1), left.offset, left)
	case is:
		return p.unexpected("NULL, TRUE or FALSE")
	case p.accept("IN"):
		n = p.operation("IN", left.offset, append([]*node{left}, p.list()...)...)
	case p.accept("BETWEEN"):
		low := p.value()
		p.expect("AND")
		n = p.operation("BETWEEN", left.offset, left, low, p.value())
	case p.accept("LIKE"):
		pattern, escape := p.primary(), &node{form: textLiteral, text: `\`}
		if p.accept("ESCAPE") {
			escape = p.primary()
		}
		n = p.operation("LIKE", left.offset, left, pattern, escape)
	case negated:
		return p.unexpected("IN, BETWEEN or LIKE")
	default:
		return left
	}
	if negated {
		return p.operation("NOT", left.offset, n)
	}
	return n
}

func (p *parser) list() (items []*node) {
	p.expect("(")
	for more := true; more; more = p.accept(",") {
		items = append(items, p.nested(p.value))
	}
	p.expect(")")
	return items
}

func (p *parser) signed() *node {
	offset := p.peek().Start
	if !p.accept("-") {
		return p.primary()
	}
	operand := p.nested(p.signed)
	if operand.form == numberLiteral && operand.text[0] != '-' {
		return &node{form: numberLiteral, text: "-" + operand.text, offset: offset}
	}
	return p.operation("-", offset, operand)
}

func (p *parser) primary() *node {
	t := p.peek()
	n := &node{text: t.Text, offset: t.Start}
	switch following := p.tokens[min(1, len(p.tokens)-1)]; {
	case t.literal != operation:
		n.form = t.literal
	case t.Kind == ddl.String:
		n.form = textLiteral
	case t.Is("NULL"):
		n.form = nullLiteral
	case t.Is("TRUE", "FALSE"):
		n.form, n.text = numberLiteral, map[bool]string{false: "0", true: "1"}[t.Is("TRUE")]
	case t.Is("("):
		p.next()
		n = p.nested(p.disjunction)
		p.expect(")")
		return n
	case t.Is("DATE", "TIME", "TIMESTAMP") && following.Kind == ddl.String && following.literal == operation:
		p.next()
		n.form, n.text = textLiteral, following.Text
	case !t.IsName() || t.Is("AND", "OR", "NOT", "IN", "IS", "LIKE", "BETWEEN") || t.Kind == ddl.Word && refusals[strings.ToUpper(t.Text)] != "":
		return p.unexpected("a column or a value")
	case following.Is("("):
		return p.function()
	case following.Kind == ddl.String && following.literal == operation:
		return p.fail(t.Start, "write a string without a prefix, and bits as a number")
	default:
		n.form = columnName
	}
	p.next()
	return n
}

func (p *parser) function() *node {
	name := p.next()
	switch {
	case name.Is("NOW", "SYSDATE", "CURDATE", "CURTIME", "UNIX_TIMESTAMP", "RAND", "UUID"):
		return p.fail(name.Start, changesByItself)
	case !name.Is("MOD"):
		return p.fail(name.Start, "no function but MOD can be judged; a stored generated column can")
	}
	arguments := p.list()
	if len(arguments) != 2 {
		return p.fail(name.Start, "MOD takes two numbers")
	}
	return p.operation("%", name.Start, arguments...)
}

package condition

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Filter is a condition on the rows of one definition. It never changes, so any goroutine may use it.
type Filter struct {
	// Columns holds the indexes of those that it reads, in order.
	Columns []int
	// AsksSource is set if some rows cannot be judged without an answer.
	AsksSource bool

	predicate
}

// SQL returns the condition for a session in UTC.
func (f *Filter) SQL() string { return f.sql }

// Passes reports whether the source would select a row. That means nothing unless the answers are Complete afterwards.
func (f *Filter) Passes(cells [][]byte, answers *collation.Answers) bool {
	return f.judge(row{cells, answers}) == isTrue
}

// Scope is what a condition's names and times stand for.
type Scope struct {
	// Column returns the index of the column that a name in lower case stands for, or -1.
	Column func(name string) int
	// Instants has the time in UTC for each of the condition's LocalTimes that is a single moment in the source's time zone.
	Instants map[string]string
}

// Bind checks a condition against a definition. Its error is an *Error.
func (c *Condition) Bind(t *schema.Table, scope Scope) (*Filter, error) {
	b := &binder{text: c.text, table: t, scope: scope}
	b.filter.predicate = b.predicate(c.root)
	if b.err != nil {
		return nil, b.err
	}
	slices.Sort(b.filter.Columns)
	b.filter.Columns = slices.Compact(b.filter.Columns)
	return &b.filter, nil
}

// truth is SQL's, in the order in which AND takes the least and OR the greatest.
type truth uint8

const (
	isFalse truth = iota
	isUnknown
	isTrue
)

func truthOf(holds bool) truth {
	if holds {
		return isTrue
	}
	return isFalse
}

type row struct {
	cells   [][]byte
	answers *collation.Answers
}

// predicate is a part of a condition that is true, false or unknown.
type predicate struct {
	sql   string
	judge func(row) truth
}

// binder turns nodes into predicates. What it returns after its first error is never used.
type binder struct {
	text   string
	table  *schema.Table
	scope  Scope
	filter Filter
	err    *Error
}

func (b *binder) refuse(n *node, what string) {
	if b.err == nil {
		b.err = errorAt(b.text, n.offset, what)
	}
}

// column returns the column that a node names and its index, or nil.
func (b *binder) column(n *node) (*schema.Column, int) {
	if n.form != columnName {
		return nil, -1
	}
	at := b.scope.Column(strings.ToLower(n.text))
	switch {
	case at < 0:
		b.refuse(n, "the table has no such column")
		return nil, -1
	case b.table.Columns[at].Generation == schema.Virtual:
		b.refuse(n, "a row's values do not include a virtual column")
	}
	b.filter.Columns = append(b.filter.Columns, at)
	return &b.table.Columns[at], at
}

func (b *binder) predicate(n *node) predicate {
	switch {
	case n.is("AND", "OR", "XOR"):
		operands := make([]predicate, len(n.operands))
		for i, operand := range n.operands {
			operands[i] = b.predicate(operand)
		}
		return connect(n.text, operands...)
	case n.is("NOT"):
		return negate(b.predicate(n.operands[0]))
	case n.is("IS NULL") && n.operands[0].form == columnName:
		return b.isNull(n.operands[0])
	case n.is("IS NULL", "IS TRUE", "IS FALSE"):
		operand, wanted := b.predicate(n.operands[0]), map[string]truth{"IS NULL": isUnknown, "IS TRUE": isTrue, "IS FALSE": isFalse}[n.text]
		return predicate{"(" + operand.sql + " " + n.text + ")", func(r row) truth { return truthOf(operand.judge(r) == wanted) }}
	case n.is("BETWEEN"):
		return connect("AND", b.comparison(">=", n.operands[0], n.operands[1]), b.comparison("<=", n.operands[0], n.operands[2]))
	case n.is("IN"):
		return b.in(n.operands[0], n.operands[1:])
	case n.is("LIKE"):
		return b.like(n.operands[0], n.operands[1], n.operands[2])
	case n.form == operation && accepts[n.text] != nil:
		return b.comparison(n.text, n.operands[0], n.operands[1])
	}
	if c, _ := b.column(n); c != nil && c.Kind > schema.Bit || n.form == textLiteral || n.form == hexLiteral {
		b.refuse(n, "only a number is true or false by itself; compare this with a value")
	}
	return b.comparison("<>", n, &node{form: numberLiteral, text: "0", offset: n.offset})
}

func connect(operator string, operands ...predicate) predicate {
	texts := make([]string, len(operands))
	for i, operand := range operands {
		texts[i] = operand.sql
	}
	sql := "(" + strings.Join(texts, " "+operator+" ") + ")"
	if operator == "XOR" {
		return predicate{sql, func(r row) truth {
			left, right := operands[0].judge(r), operands[1].judge(r)
			if left == isUnknown || right == isUnknown {
				return isUnknown
			}
			return truthOf(left != right)
		}}
	}
	deciding := truthOf(operator == "OR")
	return predicate{sql, func(r row) truth {
		result := isTrue - deciding
		for _, operand := range operands {
			switch operand.judge(r) {
			case deciding:
				return deciding
			case isUnknown:
				result = isUnknown
			default:
			}
		}
		return result
	}}
}

func negate(p predicate) predicate {
	return predicate{"(NOT " + p.sql + ")", func(r row) truth { return isTrue - p.judge(r) }}
}

func (b *binder) isNull(n *node) predicate {
	c, at := b.column(n)
	if c == nil {
		return predicate{}
	}
	if !c.Nullable && (c.Kind == schema.Date || c.Kind == schema.DateTime) {
		b.refuse(n, "servers sometimes take a zero date for NULL in a column that is NOT NULL; compare it with '0000-00-00'")
	}
	return predicate{"(" + server.Ident(c.Name) + " IS NULL)", func(r row) truth { return truthOf(r.cells[at] == nil) }}
}

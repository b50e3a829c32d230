package condition

import (
	"slices"
	"strings"
)

// AdmitsAll reports whether a `where` setting is empty, or just TRUE.
func AdmitsAll(text string) bool { return text == "" || strings.EqualFold(text, "TRUE") }

// Implies reports whether each row that passes one condition is sure to pass another. It knows AND, OR, lists and numeric
// bounds, and says no to the rest.
func (c *Condition) Implies(other *Condition) bool {
	const patience = 1 << 16
	steps := 0
	var implies func(a, b *node) bool
	implies = func(a, b *node) bool {
		impliesB, followsFromA := func(n *node) bool { return implies(n, b) }, func(n *node) bool { return implies(a, n) }
		switch steps++; {
		case steps > patience:
			return false
		case b.is("AND"):
			return all(b.operands, followsFromA)
		case a.is("OR"):
			return all(a.operands, impliesB)
		}
		return a.same(b) || a.within(b) || a.is("AND") && slices.ContainsFunc(a.operands, impliesB) || b.is("OR") && slices.ContainsFunc(b.operands, followsFromA)
	}
	return implies(c.root, other.root)
}

func all(nodes []*node, holds func(*node) bool) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return !holds(n) })
}

func (n *node) same(other *node) bool {
	sameText := n.text == other.text || n.form == columnName && strings.EqualFold(n.text, other.text)
	return n.form == other.form && sameText && slices.EqualFunc(n.operands, other.operands, (*node).same)
}

// within reports whether two predicates test one value, and the first admits no more than the second.
func (n *node) within(other *node) bool {
	if len(n.operands) < 2 || len(other.operands) < 2 || !n.operands[0].same(other.operands[0]) {
		return false
	}
	if n.is("=", "IN") && other.is("=", "IN") {
		return all(n.operands[1:], func(value *node) bool { return slices.ContainsFunc(other.operands[1:], value.same) })
	}
	if !other.is("<", "<=", ">", ">=") || !n.is("=", other.text) || n.operands[1].form != numberLiteral || other.operands[1].form != numberLiteral ||
		strings.ContainsAny(n.operands[1].text+other.operands[1].text, "eE") {
		return false
	}
	return accepts[other.text](parseNumber([]byte(n.operands[1].text)).compare(parseNumber([]byte(other.operands[1].text))))
}

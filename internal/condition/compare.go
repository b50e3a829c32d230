package condition

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// accepts tells for each comparison whether it holds for an order, as cmp.Compare gives that.
var accepts = map[string]func(order int) bool{
	"=": func(order int) bool { return order == 0 }, "<=>": func(order int) bool { return order == 0 }, "<>": func(order int) bool { return order != 0 },
	"<": func(order int) bool { return order < 0 }, "<=": func(order int) bool { return order <= 0 },
	">": func(order int) bool { return order > 0 }, ">=": func(order int) bool { return order >= 0 },
}

// operand is a value of one type.
type operand[T any] struct {
	sql string
	// value returns false for NULL.
	value func(row) (T, bool)
}

func constant[T any](sql string, value T) operand[T] {
	return operand[T]{sql, func(row) (T, bool) { return value, true }}
}

func null[T any]() operand[T] {
	return operand[T]{"NULL", func(row) (none T, _ bool) { return none, false }}
}

// stored returns a column as an operand, whose cells read converts.
func stored[T any](c *schema.Column, at int, read func([]byte) T) operand[T] {
	return operand[T]{server.Ident(c.Name), func(r row) (value T, _ bool) {
		if r.cells[at] == nil {
			return value, false
		}
		return read(r.cells[at]), true
	}}
}

// family is the values that can be compared with each other.
type family interface {
	// compare returns the comparison of two nodes, and among that of one with a list.
	compare(operator string, left, right *node) predicate
	among(left *node, list []*node) predicate
}

// familyOf chooses by the first column among some nodes. Any other node that does not suit it is refused later.
func (b *binder) familyOf(nodes ...*node) family {
	var first *schema.Column
	for _, n := range nodes {
		c, _ := b.column(n)
		if first = cmp.Or(first, c); c != nil && (c.Kind == schema.Float || c.Kind == schema.Double) {
			return ordered[float64]{operand: b.double, order: cmp.Compare[float64]}
		}
	}
	isNumber := func(n *node) bool { return n.form == numberLiteral || n.form == operation }
	switch {
	case first == nil || first.Kind <= schema.Year || first.Kind == schema.Enum && slices.ContainsFunc(nodes, isNumber):
		return b.numbers(nodes)
	case first.Kind <= schema.Timestamp:
		return b.times(first)
	case first.Kind == schema.Bytes:
		return ordered[[]byte]{operand: b.binary, order: bytes.Compare}
	}
	return b.texts(first)
}

func (b *binder) comparison(operator string, left, right *node) predicate {
	return b.familyOf(left, right).compare(operator, left, right)
}

func (b *binder) in(left *node, list []*node) predicate {
	if at := slices.IndexFunc(list, func(n *node) bool { return n.form == operation || n.form == columnName }); at >= 0 {
		b.refuse(list[at], "IN takes a list of plain values; write OR")
	}
	return b.familyOf(append([]*node{left}, list...)...).among(left, list)
}

// ordered is a family whose order is known without the source.
type ordered[T any] struct {
	operand func(*node) operand[T]
	order   func(a, b T) int
}

func (f ordered[T]) compare(operator string, left, right *node) predicate {
	holds := accepts[operator]
	return comparing(operator, f.operand(left), f.operand(right), func(_ row, a, b T) truth { return truthOf(holds(f.order(a, b))) })
}

// comparing adds the rules for NULL to a comparison of two values.
func comparing[T any](operator string, left, right operand[T], compare func(r row, a, b T) truth) predicate {
	return predicate{"(" + left.sql + " " + operator + " " + right.sql + ")", func(r row) truth {
		a, hasLeft := left.value(r)
		b, hasRight := right.value(r)
		switch {
		case hasLeft && hasRight:
			return compare(r, a, b)
		case operator == "<=>":
			return truthOf(hasLeft == hasRight)
		}
		return isUnknown
	}}
}

func (f ordered[T]) among(left *node, list []*node) predicate {
	items := listOf(list, f.operand)
	slices.SortFunc(items.values, f.order)
	return items.holding(f.operand(left), func(_ row, value T) truth {
		_, found := slices.BinarySearchFunc(items.values, value, f.order)
		return truthOf(found)
	})
}

// constants is the list of an IN.
type constants[T any] struct {
	// values and sql leave out NULL.
	values  []T
	sql     []string
	hasNull bool
}

func listOf[T any](list []*node, operandOf func(*node) operand[T]) (items constants[T]) {
	for _, n := range list {
		if n.form == operation || n.form == columnName { // It has been refused.
			continue
		}
		item := operandOf(n)
		if value, known := item.value(row{}); known {
			items.values, items.sql = append(items.values, value), append(items.sql, item.sql)
		} else {
			items.hasNull = true
		}
	}
	return items
}

// holding adds the rules for NULL to a search of the list.
func (items constants[T]) holding(left operand[T], search func(row, T) truth) predicate {
	if len(items.values) == 0 {
		return predicate{"NULL", func(row) truth { return isUnknown }}
	}
	found := predicate{"(" + left.sql + " IN (" + strings.Join(items.sql, ", ") + "))", func(r row) truth {
		if value, known := left.value(r); known {
			return search(r, value)
		}
		return isUnknown
	}}
	if items.hasNull { // In the list itself, a NULL can change the type by which a server compares the others.
		return connect("OR", found, predicate{"NULL", func(row) truth { return isUnknown }})
	}
	return found
}

func (b *binder) binary(n *node) operand[[]byte] {
	switch c, at := b.column(n); {
	case c != nil && c.Kind == schema.Bytes && c.Base != "vector":
		return stored(c, at, func(cell []byte) []byte { return cell })
	case n.form == textLiteral || n.form == hexLiteral:
		return constant("_binary "+server.Hex([]byte(n.text)), []byte(n.text))
	case n.form != nullLiteral:
		b.refuse(n, "a binary column can be compared with another, with a string or with x'…'")
	}
	return null[[]byte]()
}

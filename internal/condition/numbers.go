package condition

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/pkg/schema"
)

// number is an exact one. Nearly all fit small, and large is nil then.
type number struct {
	small int64
	large *big.Rat
}

// smallDigits is the length up to which a sum or a difference cannot overflow.
const smallDigits = 18

func parseNumber(text []byte) number {
	if len(text) <= smallDigits {
		if small, err := strconv.ParseInt(string(text), 10, 64); err == nil {
			return number{small: small}
		}
	}
	large := new(big.Rat)
	large.SetString(string(text)) // Cells and literals are well formed.
	return number{large: large}
}

func (n number) rat() *big.Rat { return cmp.Or(n.large, new(big.Rat).SetInt64(n.small)) }

func (n number) compare(other number) int {
	if n.large == nil && other.large == nil {
		return cmp.Compare(n.small, other.small)
	}
	return n.rat().Cmp(other.rat())
}

// calculate returns false for a division by zero. Where a result leaves the range of BIGINT, the source's own SELECT fails.
func calculate(operator string, a, b number) (number, bool) {
	divides := operator == "%" || operator == "DIV"
	if divides && b.compare(number{}) == 0 {
		return number{}, false
	}
	if a.large == nil && b.large == nil && divides { // Go, too, rounds towards zero.
		if operator == "%" {
			return number{small: a.small % b.small}, true
		}
		return number{small: a.small / b.small}, true
	}
	x, y, result := a.rat().Num(), b.rat().Num(), new(big.Int)
	switch operator {
	case "+":
		result.Add(x, y)
	case "-":
		result.Sub(x, y)
	case "*":
		result.Mul(x, y)
	case "%":
		result.Rem(x, y)
	case "DIV":
		result.Quo(x, y)
	case "&":
		result.And(x, y).And(result, unsigned64)
	case "|":
		result.Or(x, y).And(result, unsigned64)
	}
	return parseNumber(result.Append(nil, 10)), true
}

// unsigned64 holds the bits that & and | work on.
var unsigned64 = new(big.Int).SetUint64(math.MaxUint64)

// shortInteger matches the strings that a server, which reads them as a DOUBLE, reads exactly.
var shortInteger = regexp.MustCompile(`^-?\d{1,15}$`)

// numbers returns the family for a comparison of some nodes that are exact numbers.
func (b *binder) numbers(nodes []*node) family {
	hasKind := func(kind schema.Kind) bool {
		return slices.ContainsFunc(nodes, func(n *node) bool {
			c, _ := b.column(n)
			return c != nil && c.Kind == kind
		})
	}
	year, enum, integer := hasKind(schema.Year), hasKind(schema.Enum), hasKind(schema.Integer)
	return ordered[number]{order: number.compare, operand: func(n *node) operand[number] {
		c, at := b.column(n)
		switch value, _ := strconv.Atoi(n.text); {
		case n.form == nullLiteral:
		case c != nil && (year && c.Kind == schema.Year || enum && c.Kind == schema.Enum):
			return stored(c, at, parseNumber)
		case year && (c != nil || n.text != "0" && (value < 1901 || value > 2155) || n.form == textLiteral && value == 0):
			b.refuse(n, "servers read other numbers as years of this century or the last; compare a YEAR with one from 1901 to 2155")
		case enum && (n.form != numberLiteral || strconv.Itoa(value) != n.text):
			b.refuse(n, "compare an ENUM with the texts of its members, or with their numbers")
		case n.form == textLiteral && (integer || year) && shortInteger.MatchString(n.text):
			return constant(strconv.Itoa(value), number{small: int64(value)})
		}
		return b.exact(n)
	}}
}

func (b *binder) exact(n *node) operand[number] {
	const mostDigits, mostDecimals = 65, 30
	_, decimals, _ := strings.Cut(n.text, ".")
	switch c, at := b.column(n); {
	case c != nil && c.Kind == schema.Decimal:
		return stored(c, at, parseNumber)
	case n.form != numberLiteral:
		return b.integer(n)
	case strings.ContainsAny(n.text, "eE") || len(n.text) > mostDigits || len(decimals) > mostDecimals:
		b.refuse(n, "a server would round this number; write it without an exponent, in at most 65 digits")
		return null[number]()
	}
	return constant(n.text, parseNumber([]byte(n.text)))
}

func (b *binder) integer(n *node) operand[number] {
	_, signedErr := strconv.ParseInt(n.text, 10, 64)
	_, unsignedErr := strconv.ParseUint(n.text, 10, 64)
	switch c, at := b.column(n); {
	case c != nil && (c.Kind == schema.Integer || c.Kind == schema.Bit || c.Kind == schema.Year):
		return stored(c, at, parseNumber)
	case n.form == numberLiteral && (signedErr == nil || unsignedErr == nil):
		return constant(n.text, parseNumber([]byte(n.text)))
	case n.is("-") && len(n.operands) == 1: // As 0 - x, it would be out of range for an unsigned number.
		negated := b.integer(n.operands[0])
		return operand[number]{"(-(" + negated.sql + "))", func(r row) (number, bool) {
			if x, known := negated.value(r); known {
				return calculate("-", number{}, x)
			}
			return number{}, false
		}}
	case n.is("+", "-", "*", "%", "DIV", "&", "|"):
		left, right := b.integer(n.operands[0]), b.integer(n.operands[1])
		return operand[number]{"(" + left.sql + " " + n.text + " " + right.sql + ")", func(r row) (number, bool) {
			x, hasLeft := left.value(r)
			y, hasRight := right.value(r)
			if !hasLeft || !hasRight {
				return number{}, false
			}
			return calculate(n.text, x, y)
		}}
	case n.form == numberLiteral || c != nil && c.Kind <= schema.Double:
		b.refuse(n, "arithmetic can be judged only on integers")
	case n.form != nullLiteral:
		b.refuse(n, "a number is expected here; servers convert anything else by rules of their own")
	}
	return null[number]()
}

// double is for a comparison with a FLOAT or a DOUBLE, which a server makes in 64 bits.
func (b *binder) double(n *node) operand[float64] {
	parse := func(text []byte) float64 {
		value, _ := strconv.ParseFloat(string(text), 64)
		return value
	}
	switch c, at := b.column(n); {
	case c != nil && (c.Kind == schema.Float || c.Kind == schema.Double) && c.Scale >= 0:
		b.refuse(n, "servers compare a FLOAT(M,D) or a DOUBLE(M,D) with a tolerance of their own")
	case c != nil && c.Kind <= schema.Double:
		return stored(c, at, parse)
	case n.form == numberLiteral && !math.IsInf(parse([]byte(n.text)), 0):
		value := parse([]byte(n.text))
		return constant(strconv.FormatFloat(value, 'e', -1, 64), value)
	case n.form != nullLiteral:
		b.refuse(n, "a FLOAT or a DOUBLE can be compared with a plain number, or with a numeric column")
	}
	return null[float64]()
}

// Package cell turns stored values into the cells of package change, and cells
// into SQL. It is pure, and trusts no length that it reads.
package cell

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// AppendLiteral appends SQL that compares with the column, in the column's own
// order, as this value does. It is not for JSON.
func AppendLiteral(dst []byte, c *schema.Column, value []byte) []byte {
	if value == nil {
		return append(dst, "NULL"...)
	}
	switch c.Kind {
	case schema.Integer, schema.Decimal, schema.Bit, schema.Year, schema.Enum, schema.Set:
		return append(dst, value...)
	case schema.Float, schema.Double:
		return AppendDouble(dst, value)
	case schema.Date, schema.Time, schema.DateTime, schema.Timestamp:
		return server.AppendQuoted(dst, value)
	case schema.Text:
		// In the column's own character set nothing is converted, and the
		// column's collation wins.
		dst = append(append(append(dst, '_'), c.Charset...), " x'"...)
		return append(hex.AppendEncode(dst, value), '\'')
	default:
		return AppendBinary(dst, value)
	}
}

// AppendBinary appends a string literal that no column converts.
func AppendBinary(dst, value []byte) []byte {
	return server.AppendQuoted(append(dst, "_binary"...), value)
}

// AppendDouble appends a printed float as a literal. Without an exponent that is a DECIMAL, which has no negative zero.
func AppendDouble(dst, value []byte) []byte {
	dst = append(dst, value...)
	if bytes.IndexByte(value, 'e') < 0 {
		dst = append(dst, "e0"...)
	}
	return dst
}

// AppendEqual appends the condition that an index part holds a value. With
// whole set it also names the whole of a prefixed value, so the index is used.
func AppendEqual(dst []byte, c *schema.Column, part schema.Part, value []byte, whole bool) []byte {
	operand := Operand(c)
	switch {
	case value == nil:
		return append(dst, operand+" IS NULL"...)
	case part.Prefix > 0:
		literal := string(AppendLiteral(nil, c, value))
		if whole {
			dst = append(dst, operand+"="+literal+" AND "...)
		}
		return append(dst, Prefixed(part, operand)+"="+Prefixed(part, literal)...)
	}
	return AppendLiteral(append(append(dst, OperandFor(c, value)...), '='), c, value)
}

// Prefixed cuts an expression to what an index part holds of it.
func Prefixed(part schema.Part, expression string) string {
	if part.Prefix == 0 {
		return expression
	}
	return fmt.Sprintf("LEFT(%s,%d)", expression, part.Prefix)
}

// OperandFor is Operand for one value. To use an index, the optimizer rounds a
// value to the digits that a float column declares, and would then miss rows.
func OperandFor(c *schema.Column, value []byte) string {
	if digits := DigitsOf(c); digits != nil && !digits.Keeps(value) {
		return Operand(c) + "*1e0"
	}
	return Operand(c)
}

// Operand is the column as the left side of a comparison with a literal.
func Operand(c *schema.Column) string {
	if c.Kind == schema.Set && c.Size > 52 {
		return "(" + server.Ident(c.Name) + "|0)" // else it compares as a double
	}
	return server.Ident(c.Name)
}

// Selected is the expression whose text is the column's cell.
func Selected(c schema.Column) string {
	name := server.Ident(c.Name)
	switch {
	case c.Generation == schema.Virtual:
		return "NULL"
	case c.Kind == schema.Float || c.Kind == schema.Double:
		return name + "*1e0" // else FLOAT prints six digits; adding would lose -0
	case c.Kind == schema.Bit || c.Kind == schema.Enum || c.Kind == schema.Set:
		return "(" + name + "|0)"
	case c.Kind == schema.Packed:
		return "CAST(" + name + " AS BINARY)"
	case c.Kind <= schema.Decimal && strings.Contains(c.Type, "zerofill"):
		return name + "+0"
	}
	return name
}

// Copied is the expression with which one column of this type fills another. Else
// an ENUM or SET would go by its labels, which may be empty or equal by collation.
func Copied(c *schema.Column, column string) string {
	if c.Kind == schema.Enum || c.Kind == schema.Set {
		return "(" + column + "|0)"
	}
	return column
}

// Bits is text that tells a float from every other, on any server. Inside a string
// function, a server prints only as many digits as fit 22 characters or so.
// With flat, negative zero is zero, as on MariaDB.
func Bits(float string, flat bool) string {
	if flat {
		float += "+0e0"
	}
	return "HEX(POINT(" + float + ",0))"
}

// Padding is what a column with more digits after the point prints after another's value.
func Padding(c, wider schema.Column) string {
	if c.Kind == schema.Float || c.Kind == schema.Double || wider.Scale <= c.Scale {
		return ""
	}
	zeros := strings.Repeat("0", wider.Scale-c.Scale)
	if c.Scale == 0 {
		return "." + zeros
	}
	return zeros
}

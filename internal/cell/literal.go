// Package cell turns stored values into the cells of package change, and cells
// into SQL. It is pure, and trusts no length that it reads.
package cell

import (
	"bytes"
	"encoding/hex"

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
		return appendDoubleLiteral(dst, value)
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

// Without an exponent a literal is a DECIMAL, which has no negative zero.
func appendDoubleLiteral(dst, value []byte) []byte {
	dst = append(dst, value...)
	if bytes.IndexByte(value, 'e') < 0 {
		dst = append(dst, "e0"...)
	}
	return dst
}

// Operand is the column as the left side of a comparison with a literal.
func Operand(c *schema.Column) string {
	if c.Kind == schema.Set && c.Size > 52 {
		return "CAST(" + server.Ident(c.Name) + " AS UNSIGNED)" // else it compares as a double
	}
	return server.Ident(c.Name)
}

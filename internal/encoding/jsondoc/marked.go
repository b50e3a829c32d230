// Package jsondoc carries MySQL JSON documents without loss.
//
// JSON text cannot tell a DECIMAL from a double or a date from a string, and
// the server's parser misrounds some doubles. So a cell holds the text that the
// server prints, with a mark on each value that would not read back the same:
//
//	\x01 kind printed-value \x02
//
// Control bytes never stand unescaped in JSON, so marks are unambiguous. A cell
// without one loads as text; one with marks is built by an SQL expression.
package jsondoc

import (
	"bytes"
	"math"
	"strconv"
)

const (
	markStart = 0x01
	markEnd   = 0x02
)

// The kinds of mark.
const (
	markDouble    = 'e'
	markSigned    = 'i'
	markUnsigned  = 'u'
	markDecimal   = 'd'
	markDate      = 'D'
	markTime      = 'T'
	markDateTime  = 'S'
	markTimestamp = 'Z'
	markOpaque    = 'o'
)

// Plain reports whether the server reads this cell, as text, back exactly.
func Plain(cell []byte) bool { return bytes.IndexByte(cell, markStart) < 0 }

// AppendText appends the document as MySQL prints it.
func AppendText(dst, cell []byte) []byte {
	for {
		start := bytes.IndexByte(cell, markStart)
		if start < 0 {
			return append(dst, cell...)
		}
		end := start + bytes.IndexByte(cell[start:], markEnd)
		dst = append(append(dst, cell[:start]...), cell[start+2:end]...)
		cell = cell[end+1:]
	}
}

func appendMarked(dst []byte, kind byte, printed []byte) []byte {
	return append(append(append(dst, markStart, kind), printed...), markEnd)
}

// The parser makes an integer unsigned exactly when it needs more than 32 bits.
func appendSigned(dst []byte, n int64) []byte {
	if n <= math.MaxUint32 {
		return strconv.AppendInt(dst, n, 10)
	}
	return append(strconv.AppendInt(append(dst, markStart, markSigned), n, 10), markEnd)
}

func appendUnsigned(dst []byte, n uint64) []byte {
	if n > math.MaxUint32 {
		return strconv.AppendUint(dst, n, 10)
	}
	return append(strconv.AppendUint(append(dst, markStart, markUnsigned), n, 10), markEnd)
}

func appendDouble(dst []byte, f float64) []byte {
	var space [40]byte
	printed := printDouble(space[:0], f)
	if parsesExactly(printed) {
		return append(dst, printed...)
	}
	return appendMarked(dst, markDouble, printed)
}

// printDouble follows MySQL 8: the shortest digits, and an exponent only far from 1.
func printDouble(dst []byte, f float64) []byte {
	var space [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(space[:0], f, 'e', -1, 64), []byte("e"))
	power, _ := strconv.Atoi(string(exponent))
	_, fraction, _ := bytes.Cut(mantissa, []byte("."))
	if power < -15 || power >= 15 && len(fraction) <= power {
		return strconv.AppendInt(append(append(dst, mantissa...), 'e'), int64(power), 10)
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, 64)
	if len(fraction) <= power {
		dst = append(dst, ".0"...)
	}
	return dst
}

// parsesExactly reports whether the server's parser gets this double right. It
// multiplies or divides the digits by a power of ten, which rounds correctly
// only when both are exact doubles.
func parsesExactly(printed []byte) bool {
	mantissa, exponent, _ := bytes.Cut(printed, []byte("e"))
	power, _ := strconv.Atoi(string(exponent))
	_, fraction, _ := bytes.Cut(mantissa, []byte("."))
	power -= len(fraction)
	significant := bytes.TrimLeft(mantissa, "-0.")
	digits := len(significant) - bytes.Count(significant, []byte("."))
	return digits <= 15 && power >= -22 && power <= 22 && string(printed) != "-0.0"
}

func appendString(dst, s []byte) []byte {
	dst = append(dst, '"')
	start := 0
	for i, c := range s {
		if c >= 0x20 && c != '"' && c != '\\' {
			continue
		}
		dst = append(append(dst, s[start:i]...), '\\')
		start = i + 1
		if short := bytes.IndexByte([]byte("\"\\\b\f\n\r\t"), c); short >= 0 {
			dst = append(dst, `"\bfnrt`[short])
		} else {
			dst = append(dst, 'u', '0', '0', '0'+c>>4, "0123456789abcdef"[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"')
}

// token returns the length of the first token of printed or marked text: a
// value that is no container, or one byte of punctuation.
func token(text []byte) int {
	switch text[0] {
	case '{', '}', '[', ']', ',', ':', ' ':
		return 1
	case markStart:
		return bytes.IndexByte(text, markEnd) + 1
	case '"':
		for i := 1; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				return i + 1
			}
		}
	default:
		if n := bytes.IndexAny(text, ",]}"); n >= 0 {
			return n
		}
	}
	return len(text)
}

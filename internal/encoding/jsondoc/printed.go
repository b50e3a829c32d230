package jsondoc

import (
	"bytes"
	"strconv"
)

// Doubts calls ask with the path of each value in a printed document whose
// type the text does not settle. The path is valid during the call.
func Doubts(printed []byte, ask func(path []byte)) {
	type level struct{ start, index int } // index is -1 in an object
	var levels []level
	path := []byte("$")
	for len(printed) > 0 {
		t := printed[:token(printed)]
		printed = printed[len(t):]
		top := len(levels) - 1
		switch {
		case t[0] == '{':
			levels = append(levels, level{len(path), -1})
		case t[0] == '[':
			levels = append(levels, level{len(path), 0})
			path = append(path, "[0]"...)
		case top >= 0 && (t[0] == '}' || t[0] == ']'):
			path, levels = path[:levels[top].start], levels[:top]
		case top >= 0 && t[0] == ',' && levels[top].index >= 0:
			levels[top].index++
			path = append(strconv.AppendInt(append(path[:levels[top].start], '['), int64(levels[top].index), 10), ']')
		case top >= 0 && isKey(t, printed):
			path = append(append(path[:levels[top].start], '.'), t...)
		case doubtful(t):
			ask(path)
		}
	}
}

func isKey(t, rest []byte) bool { return t[0] == '"' && len(rest) > 0 && rest[0] == ':' }

func doubtful(t []byte) bool {
	if t[0] != '"' {
		return t[0] == '-' || t[0] >= '0' && t[0] <= '9'
	}
	return bytes.HasPrefix(t, []byte(opaquePrefix)) ||
		len(t) >= len(`"2001-01-01"`) && len(t) <= len(`"2001-01-01 01:01:01.000001"`) &&
			len(bytes.Trim(t[1:len(t)-1], "0123456789-:. ")) == 0 && bytes.ContainsAny(t, "-:")
}

// AppendPrinted appends the cell for a printed document. It calls next for the
// JSON_TYPE of each value that Doubts named, in order. An answer that does not
// suit the text is ignored: the document changed meanwhile.
func AppendPrinted(dst, printed []byte, next func() string) []byte {
	for len(printed) > 0 {
		t := printed[:token(printed)]
		printed = printed[len(t):]
		switch {
		case isKey(t, printed) || !doubtful(t):
			dst = append(dst, t...)
		case t[0] == '"':
			dst = appendTypedString(dst, t, next())
		default:
			dst = appendTypedNumber(dst, t, next())
		}
	}
	return dst
}

func appendTypedString(dst, t []byte, jsonType string) []byte {
	opaque := bytes.HasPrefix(t, []byte(opaquePrefix))
	date, clock := len(t) > 5 && t[5] == '-', bytes.IndexByte(t, ':') >= 0
	switch {
	case opaque && (jsonType == "BLOB" || jsonType == "BIT" || jsonType == "OPAQUE" || bytes.IndexByte(t, '\n') >= 0):
		// 5.7 prints the line breaks of base64 raw.
		return appendMarked(dst, markOpaque, bytes.ReplaceAll(t, []byte("\n"), []byte(`\n`)))
	case opaque:
	case jsonType == "DATE" && !clock:
		return appendMarked(dst, markDate, t)
	case jsonType == "TIME" && !date:
		return appendMarked(dst, markTime, t)
	case jsonType == "DATETIME" && date:
		return appendMarked(dst, markDateTime, t)
	case jsonType == "TIMESTAMP" && date:
		return appendMarked(dst, markTimestamp, t)
	}
	return append(dst, t...)
}

func appendTypedNumber(dst, t []byte, jsonType string) []byte {
	if jsonType != "DOUBLE" && jsonType != "DECIMAL" {
		if n, err := strconv.ParseUint(string(t), 10, 64); err == nil && jsonType == "UNSIGNED INTEGER" {
			return appendUnsigned(dst, n)
		} else if n, signedErr := strconv.ParseInt(string(t), 10, 64); signedErr == nil && jsonType == "INTEGER" {
			return appendSigned(dst, n)
		} else if err == nil || signedErr == nil {
			return append(dst, t...)
		}
	}
	f, _ := strconv.ParseFloat(string(t), 64)
	var space [40]byte
	// Unasked, a number is a DECIMAL if no double prints like it.
	decimal := jsonType == "DECIMAL" || jsonType != "DOUBLE" && !bytes.Equal(t, printDouble(space[:0], f))
	if decimal && bytes.IndexByte(t, 'e') < 0 {
		return appendMarked(dst, markDecimal, t)
	}
	return appendDouble(dst, f)
}

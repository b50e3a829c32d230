package snapshot

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/replicatord/replicatord/internal/encoding/jsondoc"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Digest is a hash of some of a row's values. It is the same whether the row came from the binlog or from a SELECT.
type Digest [16]byte

func digestRow(t *schema.Table, cells [][]byte) Digest {
	var values change.Row
	for i, value := range cells {
		values = values.Append(canonical(&t.Columns[i], value))
	}
	return digest(values)
}

// DigestKey is the digest of the key of a row that has been split into cells.
func DigestKey(t *schema.Table, cells [][]byte) Digest {
	var values change.Row
	for _, part := range t.Key.Parts {
		values = values.Append(canonical(&t.Columns[part.Column], cells[part.Column]))
	}
	return digest(values)
}

func digest(values change.Row) Digest {
	sum := sha256.Sum256(values)
	return Digest(sum[:len(Digest{})])
}

// canonical removes the differences between how a server prints a value and how we decode it.
func canonical(c *schema.Column, value []byte) []byte {
	switch {
	case value == nil:
		return nil
	case c.Kind == schema.Float || c.Kind == schema.Double:
		return appendNumber(nil, value)
	case c.Kind == schema.JSON:
		return canonicalJSON(jsondoc.AppendText(nil, value))
	}
	return value
}

func appendNumber(dst, text []byte) []byte {
	number, _ := strconv.ParseFloat(string(text), 64)
	if number == 0 { // some servers print a negative zero without its sign
		number = 0
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(number))
}

// canonicalJSON compares numbers by their values, since MySQL 5.7 prints 2.0 as 2. It leaves out binary strings, which
// that server prints with other type numbers and line breaks.
func canonicalJSON(text []byte) []byte {
	out := make([]byte, 0, len(text))
	for len(text) > 0 {
		size := 1
		switch c := text[0]; {
		case c == '"':
			if size = quotedSize(text); !bytes.HasPrefix(text, []byte(`"base64:`)) {
				out = append(out, text[:size]...)
			}
		case c == '-' || '0' <= c && c <= '9':
			size = len(text) - len(bytes.TrimLeft(text, "+-.0123456789eE"))
			out = appendNumber(out, text[:size])
		case c != ' ':
			out = append(out, c)
		}
		text = text[size:]
	}
	return out
}

// quotedSize is the length of the string at the start of a text, with its quotes.
func quotedSize(text []byte) int {
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(text)
}

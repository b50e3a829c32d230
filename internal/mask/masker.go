package mask

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// HashLength is the number of characters that Hash gives, and with which Email starts.
	HashLength = 32
	// emailDomain is reserved, so that no mail can reach anyone.
	emailDomain  = "@example.invalid"
	redactedText = "REDACTED"
)

// Masker masks one column. It never changes, so any goroutine may use it.
type Masker struct {
	Mask Mask
	// Column is the target's, under the source's name.
	Column schema.Column

	key Key
	// canonical is nil unless a keyed mask is for text.
	canonical *collation.Canonical
	redacted  []byte
	isUTF8    bool
}

// For fits a mask that Rewrites to one of the source's columns. Its error completes a sentence that starts with the column.
func For(m Mask, c schema.Column, key Key) (*Masker, error) {
	c.Generation, c.Expression, c.AutoIncrement = schema.Written, "", false
	masker := &Masker{Mask: m, Column: c, key: key, isUTF8: strings.HasPrefix(c.Charset, "utf8")}
	switch {
	case m == Nullify:
		masker.Column.Nullable = true
	case m == Email && c.Kind != schema.Text:
		return nil, errors.New("holds no text")
	case m.Keyed():
		return masker, masker.fitHash()
	case m == Redact:
		return masker, masker.fitRedaction()
	case c.Kind == schema.Integer:
		const longestInteger = 20
		masker.widen(longestInteger)
	case c.Kind != schema.Text || !masker.isUTF8 && c.Charset != "latin1" && c.Charset != "ascii":
		return nil, errors.New("holds neither integers nor text in UTF-8, latin1 or ASCII")
	}
	return masker, nil
}

func (m *Masker) fitHash() error {
	switch c := m.Column; {
	case c.Kind == schema.Text:
		m.canonical = new(collation.Of(c.Charset, c.Collation).Canonical())
	case c.Base == "vector" || !slices.Contains([]schema.Kind{schema.Bytes, schema.Integer, schema.Date, schema.Packed}, c.Kind):
		return errors.New("holds no text, binary strings, integers, dates or UUIDs")
	}
	if m.Mask == Email {
		m.widen(HashLength + len(emailDomain))
	} else {
		m.widen(HashLength)
	}
	return nil
}

// fitRedaction chooses the one value that the column has, as a server prints it.
func (m *Masker) fitRedaction() error {
	c, fraction := m.Column, ""
	if c.Scale > 0 && c.Kind != schema.Float && c.Kind != schema.Double {
		fraction = "." + strings.Repeat("0", c.Scale)
	}
	value := map[schema.Kind]string{
		schema.Integer: "0", schema.Decimal: "0", schema.Float: "0", schema.Double: "0", schema.Bit: "0", schema.Year: "1970", schema.Date: "1970-01-01",
		schema.Time: "00:00:00", schema.DateTime: "1970-01-01 00:00:00", schema.Timestamp: "1970-01-01 00:00:01",
		schema.Text: redactedText, schema.Bytes: redactedText, schema.JSON: "{}",
	}[c.Kind]
	if value == "" || c.Base == "vector" {
		return errors.New("has a type without a neutral value")
	}
	if m.redacted = []byte(value + fraction); value == redactedText {
		m.widen(len(redactedText))
	}
	return nil
}

// widen makes the column one that returns any ASCII text of a length as it was written.
func (m *Masker) widen(length int) {
	c := &m.Column
	has, fixed := m.Length(), c.Base == "char" || c.Base == "varchar"
	switch {
	case c.Kind == schema.Bytes:
		*c = schema.Column{Name: c.Name, Nullable: c.Nullable, Kind: schema.Bytes, Base: "varbinary", Type: fmt.Sprintf("varbinary(%d)", HashLength), Size: HashLength}
	case c.Kind != schema.Text || slices.Contains([]string{"ucs2", "utf16", "utf16le", "utf32", "swe7"}, c.Charset):
		*c = schema.Column{
			Name: c.Name, Nullable: c.Nullable, Kind: schema.Text, Base: "varchar", Type: fmt.Sprintf("varchar(%d)", length), Size: int64(length),
			Charset: "ascii", Collation: "ascii_bin",
		}
	case fixed && has < length:
		c.Type, c.Size = fmt.Sprintf("%s(%d)", c.Base, length), max(1, c.Size/int64(max(1, has)))*int64(length)
	}
}

// Length returns the characters that the target's column holds, or for a TEXT its bytes.
func (m *Masker) Length() int {
	_, arguments, found := strings.Cut(m.Column.Type, "(")
	if !found {
		return int(m.Column.Size)
	}
	digits, _, _ := strings.Cut(arguments, ")")
	length, _ := strconv.Atoi(digits)
	return length
}

// ReadsValue reports whether the result depends on more than whether a value is NULL.
func (m *Masker) ReadsValue() bool { return m.Mask != Redact && m.Mask != Nullify }

// AsksSource reports whether some values cannot be masked without an answer.
func (m *Masker) AsksSource() bool { return m.canonical != nil && m.canonical.AsksSource() }

// Scratch is the memory in which values are masked. It is for one goroutine, and for maskers of one key.
type Scratch struct {
	mac          hash.Hash
	form, masked []byte
	sum          [sha256.Size]byte
}

// Ask looks up the answers that a value needs.
func (m *Masker) Ask(value []byte, answers *collation.Answers, s *Scratch) {
	if m.canonical != nil && value != nil {
		s.form = m.canonical.Append(s.form[:0], value, answers)
	}
}

// Apply returns the masked cell, which lasts until the scratch is used again. It means nothing unless the answers are Complete
// afterwards. A keyed mask needs a key.
func (m *Masker) Apply(value []byte, answers *collation.Answers, s *Scratch) []byte {
	switch {
	case value == nil || m.Mask == Nullify:
		return nil
	case m.Mask == Redact:
		return m.redacted
	case !m.Mask.Keyed():
		return m.keepLast(value, s)
	case m.canonical != nil:
		m.Ask(value, answers, s)
		value = s.form
	}
	if s.mac == nil {
		s.mac = m.key.newHMAC()
	}
	s.mac.Reset()
	s.mac.Write(value)
	if s.masked = hex.AppendEncode(s.masked[:0], s.mac.Sum(s.sum[:0])[:HashLength/2]); m.Mask == Email {
		s.masked = append(s.masked, emailDomain...)
	}
	return s.masked
}

// keepLast puts a star for each character but the last ones. A value that is no longer than those would be shown whole, so it
// gets only stars.
func (m *Masker) keepLast(value []byte, s *Scratch) []byte {
	length, cut := len(value), len(value)
	if m.isUTF8 {
		length = utf8.RuneCount(value)
	}
	stars := length
	for kept := m.Mask.kept(); length > kept && stars > length-kept; stars-- {
		width := 1
		if m.isUTF8 {
			_, width = utf8.DecodeLastRune(value[:cut])
		}
		cut -= width
	}
	s.masked = slices.Grow(s.masked[:0], 1) // An empty value is not NULL.
	for range stars {
		s.masked = append(s.masked, '*')
	}
	s.masked = append(s.masked, value[cut:]...)
	return s.masked
}

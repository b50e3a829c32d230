// Package collation tells which texts a source's collation holds equal. It does no I/O.
//
// No Go library has all the collations of MySQL and MariaDB, and none is exact. But in the common ones, printable ASCII compares
// character by character. So that is decided here, and all other text becomes a [Question] for the source. [Answers] collects
// the questions of a whole batch, and remembers what the source has said.
package collation

import (
	"bytes"
	"slices"
	"strings"
)

// Kind says how much is known of a collation without the source.
type Kind uint8

// The kinds.
const (
	// Opaque is a collation of which nothing is known.
	Opaque Kind = iota
	// Bytewise holds two texts equal only if their bytes are.
	Bytewise
	// CaseBlind has one level of weights, and one weight for each printable ASCII character. Of those, only the two cases of a
	// letter share a weight.
	CaseBlind
)

// Collation is one of the source's.
type Collation struct {
	Charset, Name string
	Kind          Kind
	// Pads is set if spaces at the end of a text do not count in a comparison.
	Pads bool
}

var (
	asciiCharsets = []string{"utf8mb4", "utf8mb3", "utf8", "latin1", "ascii"}
	caseBlind     = []string{"general_ci", "unicode_ci", "unicode_520_ci", "0900_ai_ci", "uca1400_ai_ci"}
)

// Of describes the collation with a name.
func Of(charset, name string) Collation {
	c := Collation{Charset: charset, Name: name, Pads: !strings.Contains(name, "_0900_") && !strings.Contains(name, "_nopad_")}
	_, family, _ := strings.Cut(strings.Replace(name, "_nopad_", "_", 1), "_")
	switch {
	case !slices.Contains(asciiCharsets, charset):
	case family == "bin" || family == "0900_bin":
		c.Kind = Bytewise
	case slices.Contains(caseBlind, family) || charset == "latin1" && family == "swedish_ci":
		c.Kind = CaseBlind
	}
	return c
}

// Decides reports whether a text can be compared without the source, to any other of which that is true.
func (c Collation) Decides(text []byte) bool {
	if c.Kind == Opaque {
		return false
	}
	for _, b := range text {
		if b < ' ' || b > '~' {
			return false
		}
	}
	return true
}

// AppendFolded appends a text that the collation Decides, in the letter case in which equal characters are the same.
func (c Collation) AppendFolded(dst, text []byte) []byte {
	start := len(dst)
	dst = append(dst, text...)
	if c.Kind == CaseBlind {
		for i, b := range dst[start:] {
			if b >= 'A' && b <= 'Z' {
				dst[start+i] = b + 'a' - 'A'
			}
		}
	}
	return dst
}

// Unpadded returns a text without the spaces that a comparison ignores. Its character set must have ASCII's space.
func (c Collation) Unpadded(text []byte) []byte {
	if c.Pads {
		return bytes.TrimRight(text, " ")
	}
	return text
}

// Convert returns the SQL that reads a binary string as a text of this collation.
func (c Collation) Convert(operand string) string {
	return "CONVERT(" + operand + " USING " + c.Charset + ") COLLATE " + c.Name
}

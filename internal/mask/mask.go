// Package mask turns the values of a column into those that the target may see. It does no I/O.
//
// A [Mask] is a setting, and [For] fits it to a column. The [Masker] that it returns has the column's definition on the target,
// and makes its values. NULL stays NULL under every mask.
//
// What `hash` and `email` make of a value is stored on targets, where it must match what a later release makes. So it never
// changes: it is the first 128 bits of the HMAC-SHA-256 of the value's canonical form (package collation).
package mask

import (
	"strconv"
	"strings"
)

// Mask says how much of a column's values the target gets. Its values are stored.
type Mask string

// The masks, beside those of KeepLast. Clear and Omit are the two ends of the scale, which no setting under `mask` names.
const (
	Clear   Mask = ""
	Hash    Mask = "hash"
	Email   Mask = "email"
	Redact  Mask = "redact"
	Nullify Mask = "nullify"
	Omit    Mask = "omit"
)

// MostKept is the greatest number of characters that KeepLast may leave.
const MostKept = 64

const keepLast = "keep_last: "

// KeepLast returns the mask that leaves so many characters at the end of a value.
func KeepLast(characters int) Mask { return Mask(keepLast + strconv.Itoa(characters)) }

// kept returns the number that KeepLast was given, or 0 for any other mask.
func (m Mask) kept() int {
	characters, _ := strconv.Atoi(strings.TrimPrefix(string(m), keepLast))
	return characters
}

// Keyed reports whether the mask is an HMAC. Only such a one keeps different values apart.
func (m Mask) Keyed() bool { return m == Hash || m == Email }

// Rewrites reports whether the target has the column, with other values.
func (m Mask) Rewrites() bool { return m != Clear && m != Omit }

// strength orders the masks by how little they show.
func (m Mask) strength() int {
	switch m {
	case Clear:
		return -MostKept - 1
	case Hash, Email:
		return 0
	case Redact:
		return 1
	case Nullify:
		return 2
	case Omit:
		return 3
	}
	return -m.kept()
}

// ShowsMoreThan reports whether the mask hides less of a value than another does.
func (m Mask) ShowsMoreThan(other Mask) bool { return m.strength() < other.strength() }

// Strongest returns the mask that shows the least. Of two that show as much, it returns the first.
func Strongest(masks ...Mask) Mask {
	strongest := Clear
	for _, m := range masks {
		if strongest.ShowsMoreThan(m) {
			strongest = m
		}
	}
	return strongest
}

// Weakest returns the mask that shows the most. Of two that show as much, it returns the first.
func Weakest(masks ...Mask) Mask {
	weakest := Omit
	for _, m := range masks {
		if m.ShowsMoreThan(weakest) {
			weakest = m
		}
	}
	return weakest
}

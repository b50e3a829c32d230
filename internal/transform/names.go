package transform

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"unicode/utf8"
)

// inactiveSuffix matches what FreeName adds to a kept column or table when the source uses its name again.
var inactiveSuffix = regexp.MustCompile(`_inactive_\d+$`)

// FreeName returns name_mark_N with the lowest N that is not taken. It cuts the name so that the result fits 64 characters.
func FreeName(name, mark string, taken func(string) bool) string {
	for n := 1; ; n++ {
		suffix := fmt.Sprintf("_%s_%d", mark, n)
		stem := []rune(name)
		if inactive := string(stem[:min(len(stem), 64-len(suffix))]) + suffix; !taken(inactive) {
			return inactive
		}
	}
}

// IsInactiveName reports whether FreeName, with the mark "inactive", could have made name from original.
func IsInactiveName(name, original string) bool {
	stem := inactiveSuffix.ReplaceAllString(name, "")
	return stem != name && (stem == original || utf8.RuneCountInString(name) == 64 && strings.HasPrefix(original, stem))
}

// ShortenName cuts a name to 64 characters. A name that is cut ends in a checksum, so that two long names stay different.
func ShortenName(name string) string {
	if letters := []rune(name); len(letters) > 64 {
		return fmt.Sprintf("%s_%08x", string(letters[:55]), crc32.ChecksumIEEE([]byte(name)))
	}
	return name
}

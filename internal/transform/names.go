package transform

import (
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"unicode/utf8"
)

// inactiveSuffix is what Aside adds to a kept column or table whose name has returned.
var inactiveSuffix = regexp.MustCompile(`_inactive_\d+$`)

// FreeName returns a name, like the given one, that is not taken and fits 64 characters.
func FreeName(name, mark string, taken func(string) bool) string {
	for n := 1; ; n++ {
		suffix := fmt.Sprintf("_%s_%d", mark, n)
		stem := []rune(name)
		if aside := string(stem[:min(len(stem), 64-len(suffix))]) + suffix; !taken(aside) {
			return aside
		}
	}
}

// IsInactiveName reports whether Aside could have given a table this name when it had the original one.
func IsInactiveName(name, original string) bool {
	stem := inactiveSuffix.ReplaceAllString(name, "")
	return stem != name && (stem == original || utf8.RuneCountInString(name) == 64 && strings.HasPrefix(original, stem))
}

// ShortenName fits a name into 64 characters, and keeps long ones apart.
func ShortenName(name string) string {
	if letters := []rune(name); len(letters) > 64 {
		return fmt.Sprintf("%s_%08x", string(letters[:55]), crc32.ChecksumIEEE([]byte(name)))
	}
	return name
}

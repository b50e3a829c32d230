package ddl

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

// counter matches the table option AUTO_INCREMENT. The options follow the closing parenthesis, and this one comes before any
// that has a quoted value.
var counter = regexp.MustCompile(`(\n\)[^'\n]*?) AUTO_INCREMENT=\d+`)

// WithoutCounter removes the AUTO_INCREMENT value from the output of SHOW CREATE TABLE. It is the only option that changes when
// rows do.
func WithoutCounter(shown string) string { return counter.ReplaceAllString(shown, "$1") }

// Fingerprint changes when the table's definition does. Stored intents hold it, so the way it is computed must not change.
func Fingerprint(shown string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(WithoutCounter(shown))))
}

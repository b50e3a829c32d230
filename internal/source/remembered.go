package source

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// This file answers a Dictionary's questions from a relay's Facts. What they do not cover fails with fault.SourceNeeded.

// Collation is as for a Dictionary.
func (f Facts) Collation(id uint16) (Collation, error) {
	c, known := f.Collations[id]
	if !known {
		return c, Needed(fmt.Sprintf("looking up collation %d", id))
	}
	return c, nil
}

// Spelled is as for a Dictionary.
func (f Facts) Spelled(charset, collation string) (string, error) {
	collation = strings.ToLower(collation)
	charset = impliedCharset(strings.ToLower(charset), collation)
	if charset == "utf8mb3" && f.CharsetDefaults[charset] == "" { // Older servers list it as utf8.
		charset = "utf8"
	}
	fallback := f.CharsetDefaults[charset]
	if collation == "" && fallback != "" {
		return fallback, nil
	}
	if strings.HasPrefix(collation, "uca1400_") {
		collation = charset + "_" + collation
	}
	for _, c := range f.Collations {
		if server.Collation(c.Name) == server.Collation(collation) {
			return c.Name, nil
		}
	}
	return "", Needed(fmt.Sprintf("looking up a collation of the character set %s", charset))
}

// UTF8 is as for a Dictionary. Of the character sets with several bytes for a character, it knows only UTF-8.
func (f Facts) UTF8(text string, collation uint16) (string, error) {
	if isASCII(text) || collation == 0 {
		return text, nil
	}
	c, err := f.Collation(collation)
	if err != nil || c.needsNoConversion() {
		return text, err
	}
	characters := []rune(f.SingleByteCharsets[c.Charset])
	if len(characters) != 256 {
		return "", Needed("reading a statement in the character set " + c.Charset)
	}
	var converted strings.Builder
	for i := range len(text) {
		converted.WriteRune(characters[text[i]])
	}
	return converted.String(), nil
}

// EncryptsByDefault is as for a Dictionary. For a database that the relay has not seen, any sign of encryption counts.
func (f Facts) EncryptsByDefault(name schema.Name, engine string) bool {
	isOn := func(variable string) bool { return !slices.Contains([]string{"", "OFF", "0"}, f.Variables[variable]) }
	if engine != "InnoDB" {
		return engine == "Aria" && isOn("aria_encrypt_tables")
	}
	if encrypted, seen := f.EncryptedDatabases[name.Database]; seen {
		return encrypted
	}
	return isOn("innodb_encrypt_tables") || isOn("default_table_encryption") || slices.Contains(slices.Collect(maps.Values(f.EncryptedDatabases)), true)
}

package source

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// Collation is a collation with its character set.
type Collation struct{ Name, Charset string }

// Collation looks up the number that an event holds.
func (d *Dictionary) Collation(ctx context.Context, id uint16) (Collation, error) {
	rows, err := d.records(ctx, fmt.Sprintf("%s WHERE id=%d", d.Info.CollationsSQL(), id))
	if err != nil {
		return Collation{}, err
	}
	if len(rows) == 0 {
		return Collation{}, fault.New(fault.BinlogUnreadable, fmt.Sprintf("the source does not know collation %d of its own binlog", id), "report this as a bug")
	}
	return Collation{Name: rows[0]["n"], Charset: rows[0]["c"]}, nil
}

// UTF8 converts a statement from its client's character set. In some, the
// second byte of a character can look like a quote or a backslash.
func (d *Dictionary) UTF8(ctx context.Context, text string, collation uint16) (string, error) {
	if isASCII(text) || collation == 0 {
		return text, nil
	}
	c, err := d.Collation(ctx, collation)
	if err != nil || c.needsNoConversion() {
		return text, err
	}
	return d.text(ctx, "SELECT CONVERT(CONVERT("+server.Hex([]byte(text))+" USING "+server.Ident(c.Charset)+") USING utf8mb4)")
}

// Spelled is the server's own name for a collation, or for a character set's default if that is "".
func (d *Dictionary) Spelled(ctx context.Context, charset, collation string) (string, error) {
	value := "CONVERT('' USING " + server.Ident(impliedCharset(charset, collation)) + ")"
	if collation != "" {
		value += " COLLATE " + server.Ident(collation)
	}
	return d.text(ctx, "SELECT COLLATION("+value+")")
}

// impliedCharset returns the character set that a statement names, or else that of its collation.
func impliedCharset(charset, collation string) string {
	if charset != "" && charset != "default" {
		return charset
	}
	if charset, _, _ = strings.Cut(collation, "_"); charset == "uca1400" {
		return "utf8mb4"
	}
	return charset
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func (c Collation) needsNoConversion() bool {
	return strings.HasPrefix(c.Charset, "utf8") || c.Charset == "binary"
}

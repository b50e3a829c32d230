package schema

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/server"
)

// correct fixes three flaws of SHOW CREATE TABLE:
//   - Servers print it through utf8mb3, so an emoji or a raw byte in an ENUM or SET member, in a default or in an
//     expression becomes "?".
//   - They round FLOAT defaults to six digits.
//   - They leave out a collation that is their own default, though it may not be another server's.
func (t *Table) correct(ctx context.Context, conn *sql.Conn, create *ddl.Create) error {
	if err := correctLiterals(ctx, conn, t.Name, create); err != nil {
		return err
	}
	for i, item := range create.Items {
		at := t.Column(item.Name)
		if item.Kind != ddl.ColumnItem || at < 0 {
			continue
		}
		c, tokens := &t.Columns[at], item.Tokens()
		edits, err := t.correctMembers(ctx, conn, c, tokens)
		if err != nil {
			return err
		}
		edit, err := t.correctDefault(ctx, conn, c, tokens)
		if err != nil {
			return err
		}
		edits = append(edits, edit...)
		if set := ddl.Find(tokens, "CHARACTER", "SET"); set >= 0 && c.Collation != "" && ddl.Find(tokens, "COLLATE") < 0 {
			end := tokens[set+2].End
			edits = append(edits, ddl.Edit{Start: end, End: end, Text: " COLLATE " + c.Collation})
		}
		create.Items[i].SQL = ddl.Rewrite(item.SQL, edits)
	}
	options := ddl.Tokens(create.Options, ddl.Dialect{MariaDB: true})
	if set := ddl.Find(options, "CHARSET", "="); set >= 0 && ddl.Find(options, "COLLATE", "=") < 0 {
		end := options[set+2].End
		create.Options = create.Options[:end] + " COLLATE=" + t.Collation + create.Options[end:]
	}
	return nil
}

func garbled(text string) bool { return strings.Contains(text, "?") || !utf8.ValidString(text) }

// fitsUTF8MB3 reports whether utf8mb3 holds every character of a character set. A printed "?" is then a real one.
func fitsUTF8MB3(charset string) bool {
	switch charset {
	case "utf8", "utf8mb3", "ucs2", "latin1", "ascii":
		return true
	}
	return false
}

func (t *Table) correctMembers(ctx context.Context, conn *sql.Conn, c *Column, tokens []ddl.Token) ([]ddl.Edit, error) {
	if c.Kind != Enum && c.Kind != Set {
		return nil, nil
	}
	var edits []ddl.Edit
	c.Size = 0
	for i := 3; i < len(tokens) && !tokens[i].Is(")"); i++ {
		member := tokens[i]
		if member.Kind != ddl.String {
			continue
		}
		c.Size++
		if !garbled(member.Text) || fitsUTF8MB3(c.Charset) || tokens[i-1].Is("x") {
			continue
		}
		exact, err := t.member(ctx, conn, c, int(c.Size))
		if err != nil {
			return nil, err
		}
		if exact == "" {
			c.Unsure = append(c.Unsure, int(c.Size))
		} else if exact != hex.EncodeToString([]byte(member.Text)) || !utf8.ValidString(member.Text) {
			edits = append(edits, ddl.Edit{Start: member.Start, End: member.End, Text: "x'" + exact + "'"})
		}
	}
	return edits, nil
}

// member returns the nth member of an ENUM or SET in hex, or "" if the server cannot show it.
func (t *Table) member(ctx context.Context, conn *sql.Conn, c *Column, n int) (string, error) {
	info, err := server.Describe(ctx, conn)
	if err != nil {
		return "", err
	}
	column, number := server.Ident(c.Name), uint64(n)
	if c.Kind == Set {
		number = 1 << (n - 1)
	}
	var query string
	switch {
	case info.MariaDB || info.MySQL(90000):
		// The recursive part stores the number into a column of the first part's type.
		query = fmt.Sprintf(`WITH RECURSIVE r(n, v) AS (SELECT 0, t.%s FROM (SELECT 1) o LEFT JOIN %s t ON FALSE
			UNION ALL SELECT 1, %d FROM r WHERE n=0) SELECT HEX(v) FROM r WHERE n=1`, column, t.Name.SQL(), number)
	case c.Kind == Enum:
		query = fmt.Sprintf("SELECT HEX(%[1]s) FROM %s WHERE %[1]s=%[3]d LIMIT 1", column, t.Name.SQL(), number)
	default:
		query = fmt.Sprintf(`SELECT HEX(SUBSTRING_INDEX(SUBSTRING_INDEX(%[1]s, ',', BIT_COUNT(CAST(%[1]s AS UNSIGNED) & %[3]d)), ',', -1))
			FROM %[2]s WHERE CAST(%[1]s AS UNSIGNED) & %[4]d LIMIT 1`, column, t.Name.SQL(), number|(number-1), number)
	}
	exact, err := server.Value[string](ctx, conn, query)
	return strings.ToLower(exact), err
}

func (t *Table) correctDefault(ctx context.Context, conn *sql.Conn, c *Column, tokens []ddl.Token) ([]ddl.Edit, error) {
	at := ddl.Find(tokens, "DEFAULT") + 1
	if at == 0 || at == len(tokens) {
		return nil, nil
	}
	shown := tokens[at]
	// The join gives a row, and so a default, even in an empty table.
	from := " FROM (SELECT 1) o LEFT JOIN " + t.Name.SQL() + " t ON TRUE LIMIT 1"
	value := "DEFAULT(t." + server.Ident(c.Name) + ")"
	switch {
	case c.Kind == Float && c.Scale < 0 && (shown.Kind == ddl.String || shown.Is("-") || shown.Kind == ddl.Word && shown.Text[0] <= '9'):
		for i := at + 1; i < len(tokens) && tokens[i].Start == shown.End; i++ {
			shown.End = tokens[i].End // MariaDB prints a bare number, which is several tokens
		}
		exact, err := server.Value[string](ctx, conn, "SELECT "+value+"*1e0"+from)
		if exact == "" {
			return nil, err
		}
		return []ddl.Edit{{Start: shown.Start, End: shown.End, Text: server.String(exact)}}, nil
	case shown.Kind == ddl.String && garbled(shown.Text) && !fitsUTF8MB3(c.Charset):
		exact, err := server.Value[string](ctx, conn, "SELECT HEX("+value+")"+from)
		if exact == "" {
			if utf8.ValidString(shown.Text) {
				return nil, err
			}
			exact = hex.EncodeToString([]byte(shown.Text))
		}
		return []ddl.Edit{{Start: shown.Start, End: shown.End, Text: "x'" + exact + "'"}}, err
	}
	return nil, nil
}

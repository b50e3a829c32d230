// Package compare tells whether two databases hold the same tables. It shares
// no code with the product, so that one mistake cannot be in both.
package compare

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Database is one side. Its sessions must be in UTC.
type Database struct {
	DB   *sql.DB
	Name string
	// OldJSON, on the source, allows for how MySQL 5.7 prints the same document:
	// 2.0 as 2, and binary strings with another type number and raw line breaks.
	OldJSON bool
	// NoNegativeZero, on the source, allows for MariaDB, which stores it as 0.
	NoNegativeZero bool
}

// Equal fails unless both have the same base tables, with the same definitions and rows.
func Equal(ctx context.Context, source, target Database) error {
	return each(ctx, source, target, Table)
}

// EqualRows is Equal for servers that print definitions differently: it
// compares the rows, and only the names of columns and indexes.
func EqualRows(ctx context.Context, source, target Database) error {
	return each(ctx, source, target, func(ctx context.Context, source, target Database, table string) error {
		return errors.Join(same(ctx, source, target, table, "outline", Database.outline), Rows(ctx, source, target, table))
	})
}

func each(ctx context.Context, source, target Database, check func(context.Context, Database, Database, string) error) error {
	if err := same(ctx, source, target, "", "tables", func(d Database, ctx context.Context, _ string) ([]string, error) { return d.Tables(ctx) }); err != nil {
		return err
	}
	tables, err := source.Tables(ctx)
	for _, table := range tables {
		err = errors.Join(err, check(ctx, source, target, table))
	}
	return err
}

// Table compares one table's definition and rows.
func Table(ctx context.Context, source, target Database, table string) error {
	return errors.Join(same(ctx, source, target, table, "definition", Database.definition), Rows(ctx, source, target, table))
}

func same(ctx context.Context, source, target Database, table, what string, read func(Database, context.Context, string) ([]string, error)) error {
	want, err := read(source, ctx, table)
	if err != nil {
		return err
	}
	got, err := read(target, ctx, table)
	if err != nil || slices.Equal(got, want) {
		return err
	}
	return fmt.Errorf("%s %s differ:\n%s", table, what, difference(want, got))
}

func difference(source, target []string) string {
	counts := map[string]int{}
	for _, line := range source {
		counts[line]++
	}
	for _, line := range target {
		counts[line]--
	}
	var lines []string
	for line, n := range counts {
		if n != 0 {
			lines = append(lines, fmt.Sprintf("  %.600s  (source minus target: %+d)", line, n))
		}
	}
	if len(lines) == 0 {
		return fmt.Sprintf("  in order: source %q, target %q", source, target)
	}
	slices.Sort(lines)
	return strings.Join(lines[:min(len(lines), 12)], "\n")
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (d Database) name(table string) string { return quote(d.Name) + "." + quote(table) }

func (d Database) scan(ctx context.Context, visit func([]sql.NullString), query string, arguments ...any) error {
	rows, err := d.DB.QueryContext(ctx, query, arguments...)
	if err != nil {
		return fmt.Errorf("%.200s: %w", query, err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	cells, pointers := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range cells {
		pointers[i] = &cells[i]
	}
	for rows.Next() {
		if err := rows.Scan(pointers...); err != nil {
			return err
		}
		visit(cells)
	}
	return rows.Err()
}

func line(cells []sql.NullString) string {
	var text strings.Builder
	for _, c := range cells {
		if c.Valid {
			fmt.Fprintf(&text, "%q ", c.String)
		} else {
			text.WriteString("NULL ")
		}
	}
	return text.String()
}

// Lines returns a query's rows as text.
func (d Database) Lines(ctx context.Context, query string, arguments ...any) (lines []string, err error) {
	err = d.scan(ctx, func(cells []sql.NullString) { lines = append(lines, line(cells)) }, query, arguments...)
	return lines, err
}

// Tables lists the base tables.
func (d Database) Tables(ctx context.Context) (tables []string, err error) {
	err = d.scan(ctx, func(cells []sql.NullString) { tables = append(tables, cells[0].String) },
		"SELECT table_name FROM information_schema.tables WHERE table_schema=? AND table_type IN ('BASE TABLE','SYSTEM VERSIONED')", d.Name)
	slices.Sort(tables)
	return tables, err
}

const ofTable = " WHERE table_schema=? AND table_name=? "

func (d Database) all(ctx context.Context, table string, queries ...string) (lines []string, err error) {
	for _, query := range queries {
		more, err := d.Lines(ctx, query, d.Name, table)
		if err != nil {
			return nil, err
		}
		lines = append(lines, more...)
	}
	return lines, nil
}

func (d Database) outline(ctx context.Context, table string) ([]string, error) {
	return d.all(ctx, table,
		"SELECT column_name, is_nullable FROM information_schema.columns"+ofTable+"ORDER BY ordinal_position",
		"SELECT index_name, non_unique, column_name FROM information_schema.statistics"+ofTable+"ORDER BY BINARY index_name, seq_in_index")
}

var constraintLine = regexp.MustCompile(`(?m)^\s*(CONSTRAINT .*?|PARTITION .*?|\(PARTITION .*?)(?: ENGINE = \w+.*)?,?$`)

// SHOW CREATE TABLE prints a literal in an expression as converted to the
// character set of what it is joined with; no copy can keep the first spelling.
var introducer = regexp.MustCompile(`_utf8mb[34](\\+')`)

func (d Database) definition(ctx context.Context, table string) ([]string, error) {
	lines, err := d.all(ctx, table,
		`SELECT column_name, column_type, is_nullable, column_default, collation_name, extra, generation_expression, column_comment
			FROM information_schema.columns`+ofTable+"ORDER BY ordinal_position",
		`SELECT index_name, non_unique, column_name, sub_part, collation, index_type, index_comment
			FROM information_schema.statistics`+ofTable+"ORDER BY BINARY index_name, seq_in_index",
		"SELECT table_collation, table_comment FROM information_schema.tables"+ofTable)
	if err != nil {
		return nil, err
	}
	for i := range lines {
		// How old a server's storage format is, is no part of the definition.
		lines[i] = strings.ReplaceAll(introducer.ReplaceAllString(lines[i], "$1"), " /* mariadb-5.3 */", "")
	}
	var constraints []string
	err = d.scan(ctx, func(cells []sql.NullString) {
		for _, match := range constraintLine.FindAllStringSubmatch(cells[1].String, -1) {
			constraints = append(constraints, match[1])
		}
	}, "SHOW CREATE TABLE "+d.name(table))
	slices.Sort(constraints)
	return append(lines, constraints...), err
}

// selectAll shows every bit of every column.
func (d Database) selectAll(ctx context.Context, table string) (list string, err error) {
	var expressions []string
	err = d.scan(ctx, func(cells []sql.NullString) {
		column := quote(cells[0].String)
		switch kind := cells[1].String; {
		case kind == "json" && d.OldJSON:
			column = "CONCAT(" + column + ", ',')"
			for _, pair := range []string{"'.0,', ','", "'.0]', ']'", "'.0}', '}'", "':type253:', ':type15:'", "_utf8mb4 x'0a', _utf8mb4 x'5c6e'"} {
				column = "REPLACE(" + column + ", " + pair + ")"
			}
		case (kind == "float" || kind == "double") && d.NoNegativeZero:
			column += "+0e0"
		case kind == "float" || kind == "double":
			column += "*1e0"
		case kind == "bit":
			column = "CAST(" + column + " AS UNSIGNED)"
		case kind == "enum" || kind == "set":
			column = "CAST(" + column + " AS UNSIGNED), HEX(" + column + ")"
		case kind == "uuid" || kind == "inet4" || kind == "inet6":
			column = "CONCAT(" + column + ")"
		case regexp.MustCompile(`char|text|binary|blob|geom|point|line|polygon|vector`).MatchString(kind):
			column = "HEX(LEFT(CAST(" + column + " AS BINARY), 300)), SHA2(" + column + ", 256)"
		}
		expressions = append(expressions, column)
	}, "SELECT column_name, data_type FROM information_schema.columns"+ofTable+"ORDER BY ordinal_position", d.Name, table)
	return strings.Join(expressions, ", "), err
}

// Checksum is of a multiset of rows.
type Checksum struct {
	Rows int
	Sum  [2]uint64
}

func (d Database) checksum(ctx context.Context, table, list string) (sum Checksum, err error) {
	var row []byte
	err = d.scan(ctx, func(cells []sql.NullString) {
		row = row[:0]
		for _, c := range cells {
			if c.Valid {
				row = append(binary.AppendUvarint(row, uint64(len(c.String))+1), c.String...)
			} else {
				row = append(row, 0)
			}
		}
		hash := sha256.Sum256(row)
		sum.Rows++
		sum.Sum[0] += binary.BigEndian.Uint64(hash[:])
		sum.Sum[1] += binary.BigEndian.Uint64(hash[8:])
	}, "SELECT "+list+" FROM "+d.name(table))
	return sum, err
}

// Checksums sums up the source's columns of a table on both sides.
func Checksums(ctx context.Context, source, target Database, table string) (want, got Checksum, err error) {
	list, err := source.selectAll(ctx, table)
	if err != nil {
		return want, got, err
	}
	done := make(chan error)
	go func() {
		var err error
		want, err = source.checksum(ctx, table, list)
		done <- err
	}()
	got, err = target.checksum(ctx, table, list)
	err = errors.Join(err, <-done)
	return want, got, err
}

// Rows compares a table's rows as a multiset, in the source's columns.
func Rows(ctx context.Context, source, target Database, table string) error {
	want, got, err := Checksums(ctx, source, target, table)
	if err != nil || want == got {
		return err
	}
	list, err := source.selectAll(ctx, table)
	return errors.Join(err, fmt.Errorf("%s has %d rows on the source and %d on the target, and they differ", table, want.Rows, got.Rows),
		same(ctx, source, target, table, "rows", func(d Database, ctx context.Context, table string) ([]string, error) {
			return d.Lines(ctx, "SELECT "+list+" FROM "+d.name(table)+" LIMIT 100000")
		}))
}

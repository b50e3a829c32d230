package harness

import (
	"database/sql"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Dump returns the SQL that makes these databases of the target again.
func (f *Fixture) Dump(databases ...string) string {
	f.Helper()
	var out strings.Builder
	out.WriteString("SET foreign_key_checks=0, time_zone='+00:00', sql_mode='NO_AUTO_VALUE_ON_ZERO';\n")
	for _, database := range databases {
		fmt.Fprintf(&out, "\n%s;\nUSE `%s`;\n", f.Cells("SHOW CREATE DATABASE `" + database + "`")[0][1], database)
		for _, row := range f.Cells("SHOW TABLES FROM `" + database + "`") {
			table := fmt.Sprintf("`%s`.`%s`", database, row[0])
			fmt.Fprintf(&out, "\n%s;\n", f.Cells("SHOW CREATE TABLE " + table)[0][1])
			var columns []string
			for _, c := range f.Cells("SHOW COLUMNS FROM " + table) {
				if extra := string(c[5]); !strings.Contains(extra, "VIRTUAL GENERATED") && !strings.Contains(extra, "STORED GENERATED") {
					columns = append(columns, "`"+string(c[0])+"`")
				}
			}
			list := strings.Join(columns, ", ")
			lead := fmt.Sprintf("INSERT INTO `%s` (%s) VALUES\n", row[0], list)
			var rows []string
			for _, cells := range f.Cells("SELECT " + list + " FROM " + table) {
				values := make([]string, len(cells))
				for i, cell := range cells {
					values[i] = dumped(cell)
				}
				rows = append(rows, "("+strings.Join(values, ", ")+")")
			}
			if rows != nil {
				out.WriteString(lead + strings.Join(rows, ",\n") + ";\n")
			}
		}
	}
	return out.String()
}

func dumped(cell []byte) string {
	switch text := string(cell); {
	case cell == nil:
		return "NULL"
	case !utf8.Valid(cell) || strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Sprintf("x'%x'", cell)
	default:
		return "'" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(text) + "'"
	}
}

// Cells runs a query on the target. NULL is nil.
func (f *Fixture) Cells(query string) (table [][][]byte) {
	f.Helper()
	rows, err := f.Target.Root.QueryContext(f.Context(), query)
	Must(f.T, err)
	defer rows.Close()
	columns, err := rows.Columns()
	Must(f.T, err)
	for rows.Next() {
		values, into := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			into[i] = &values[i]
		}
		Must(f.T, rows.Scan(into...))
		row := make([][]byte, len(columns))
		for i, v := range values {
			if v.Valid {
				row[i] = []byte(v.String)
			}
		}
		table = append(table, row)
	}
	Must(f.T, rows.Err())
	return table
}

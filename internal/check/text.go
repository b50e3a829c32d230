package check

import (
	"context"
	"fmt"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// textSearchSeconds bounds what the search costs the source for each table.
const textSearchSeconds = 2

// These errors say that a statement has reached its time limit, on MySQL and on MariaDB.
const errMySQLTimeLimit, errMariaDBTimeLimit = 3024, 1969

// Text looks for text that MySQL 5.7 and MariaDB store, and that later versions of MySQL hold to be invalid: surrogates in
// UTF-8, and bytes above 127 in ASCII. If it cannot read the whole table in time, it advises a query that does.
func Text(ctx context.Context, source *server.Conn, servers translate.Servers, p *transform.Projection, r *Report) {
	if !servers.Target.MySQL(80000) || servers.Source.MySQL(80000) || p.Source.Query != "" {
		return
	}
	var conditions, cases []string
	for _, at := range p.SourceColumns {
		c := p.Source.Columns[at]
		if invalid := invalidTextSQL(c); invalid != "" {
			conditions = append(conditions, invalid)
			cases = append(cases, "WHEN "+invalid+" THEN "+server.String(c.Name))
		}
	}
	if len(conditions) == 0 {
		return
	}
	name := p.Source.Name
	rows := " FROM " + name.SQL() + " WHERE " + strings.Join(conditions, " OR ")
	limited := fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */", 1000*textSearchSeconds)
	if source.Info.MariaDB {
		limited = fmt.Sprintf("SET STATEMENT max_statement_time=%d FOR SELECT", textSearchSeconds)
	}
	column, err := server.Value[string](ctx, source.Conn, limited+" CASE "+strings.Join(cases, " ")+" END"+rows+" LIMIT 1")
	switch number := server.Number(err); {
	case number == errMySQLTimeLimit || number == errMariaDBTimeLimit:
		r.Advise(fault.About(name, fault.New(fault.Unsupported,
			fmt.Sprintf("%s is too large to search in %d seconds for text that %s holds to be invalid", name, textSearchSeconds, servers.Target),
			"see that this finds no row on the source: SELECT *"+rows)))
	case err != nil:
		r.Fail(fault.About(name, fault.At("source", err)))
	case column != "":
		c := p.Source.Columns[p.Source.Column(column)]
		r.Fail(fault.About(name, fault.New(fault.Unsupported,
			fmt.Sprintf("column %s of %s holds text that is invalid in the character set %s, which %s cannot store", c.Name, name, c.Charset, servers.Target),
			"leave the column out with exclude_columns, or correct the values on the source: SELECT * FROM "+name.SQL()+" WHERE "+invalidTextSQL(c))))
	}
}

// invalidTextSQL returns the condition that finds a column's invalid values, or "" if it can have none.
func invalidTextSQL(c schema.Column) string {
	name := server.Ident(c.Name)
	bytes := "CAST(" + name + " AS BINARY)"
	switch {
	case c.Generation == schema.Virtual || c.Kind != schema.Text && c.Kind != schema.JSON:
		return ""
	case c.Charset == "ascii":
		return "LENGTH(CONVERT(CONVERT(" + bytes + " USING latin1) USING utf8mb4))>LENGTH(" + name + ")"
	case c.Kind == schema.JSON || strings.HasPrefix(c.Charset, "utf8"):
		// A surrogate begins with the bytes ED and A0 to BF. No byte of UTF-8 is above F4, so FF marks the start of a byte among the digits.
		return "(INSTR(" + bytes + ",0xED) AND HEX(REPLACE(" + bytes + ",0xED,0xFF)) REGEXP 'FF[AB]')"
	}
	return ""
}

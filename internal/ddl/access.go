package ddl

import (
	"slices"
	"strings"
)

// Access is what the text of a Write statement shows of the tables that it uses. Any name may be a view's.
type Access struct {
	Written, Read []Ref
	// Created is the table of a CREATE TABLE … SELECT, unless that is temporary.
	Created *Ref
	// Cascades is set if the statement may update or delete rows, which foreign keys can pass on.
	Cascades bool
	// Opaque says why the statement may use other tables too, or is "".
	Opaque string
}

const (
	notUnderstood = "its form is not understood"
	callsFunction = "it may call a stored function"
)

// Access finds the tables of a Write statement. It may list too many, and a name that is no table's. It never lists too few
// without setting Opaque.
func (s *Statement) Access() Access {
	a := accessScanner{cursor: cursor{tokens: s.Tokens, at: 1}, verb: s.Verb}
	a.Cascades = s.Verb != "INSERT" && s.Verb != "CREATE"
	a.skipAny("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE")
	switch s.Verb {
	case "INSERT", "REPLACE":
		a.accept("INTO")
		a.table()
	case "LOAD":
		a.at = Find(s.Tokens, "INTO", "TABLE") + 2
		a.table()
	case "UPDATE":
		a.inList, a.expectsTable = true, true
	case "DELETE":
	case "CREATE":
		a.skipToQuery()
		if len(s.Tables) > 0 {
			a.Created = &s.Tables[0]
		}
	default:
		a.Opaque = notUnderstood
	}
	for !a.done() && a.Opaque == "" {
		a.step()
	}
	return a.Access
}

type accessScanner struct {
	cursor
	Access
	verb string
	// level is that of the innermost parentheses, and outer holds the others.
	level
	outer []level
	// joined is set after the first JOIN, and tableEnd is the index of the token after the last table.
	joined   bool
	tableEnd int
}

// level is the state of the scan within one pair of parentheses.
type level struct {
	// inList is set where a comma leads to another table.
	inList, expectsTable bool
	// inQuery is set where tables are only read.
	inQuery bool
	// inCall is set among a function's arguments, where FROM leads to no table.
	inCall bool
}

// skipToQuery passes over the definition in a CREATE TABLE … SELECT.
func (a *accessScanner) skipToQuery() {
	a.at = Find(a.tokens, "TABLE") + 1
	for !a.done() && !a.peek().Is("SELECT", "TABLE", "VALUES") {
		a.at++
	}
	a.inQuery = true
}

func (a *accessScanner) behind(n int) Token {
	if a.at < n {
		return Token{}
	}
	return a.tokens[a.at-n]
}

func (a *accessScanner) table() {
	ref, ok := a.ref()
	switch a.expectsTable, a.tableEnd = false, a.at; {
	case !ok:
		a.Opaque = notUnderstood
	case a.inQuery:
		a.Read = append(a.Read, ref)
	default:
		a.Written = append(a.Written, ref)
	}
}

func (a *accessScanner) step() {
	t, before, next := a.peek(), a.behind(1), a.ahead(1)
	isName := before.Is("@") && before.End == t.Start || next.Is(".") && next.Start == t.End // even if it is a keyword elsewhere
	switch {
	case t.Is(`\`) || a.hidesKeyword(t):
		a.Opaque = notUnderstood
	case t.Is("("):
		inner := level{inList: a.expectsTable, expectsTable: a.expectsTable, inQuery: a.inQuery, inCall: before.IsName() && !a.expectsTable}
		a.expectsTable = false
		a.outer, a.level = append(a.outer, a.level), inner
	case t.Is(")") && len(a.outer) > 0:
		a.outer, a.level = a.outer[:len(a.outer)-1], a.outer[len(a.outer)-1]
	case t.Is(","):
		a.expectsTable = a.inList
	case !isName && a.keyword(t, before):
	case a.expectsTable:
		a.table()
		return
	case t.IsName() && next.Is("(") && !a.isBuiltIn(t, before, next):
		a.Opaque = callsFunction
	}
	a.at++
}

// hidesKeyword reports whether a token may be the end of a number and a keyword, as in 1.5FROM.
func (a *accessScanner) hidesKeyword(t Token) bool {
	isNumber := func(t Token) bool { return t.Kind == Word && t.Text[0] >= '0' && t.Text[0] <= '9' }
	if !isNumber(t) && (!t.IsName() || !a.behind(1).Is(".") || !isNumber(a.behind(2))) {
		return false
	}
	text := strings.ToUpper(t.Text)
	return strings.HasSuffix(text, "FROM") || strings.HasSuffix(text, "JOIN")
}

// keyword follows a word that begins or ends a list of tables, and reports whether the token is one.
func (a *accessScanner) keyword(t, before Token) bool {
	switch {
	case t.Kind != Word:
		return false
	case t.Is("JOIN", "GROUP", "ORDER") && before.Is("FOR"): // in an index hint
	case t.Is("FROM") && (a.inCall || before.Is("SYSTEM_TIME") && a.behind(2).Is("FOR")):
	case t.Is("SELECT"):
		a.level = level{inQuery: true}
	case t.Is("TABLE"):
		a.level = level{inQuery: true, expectsTable: true}
	case t.Is("FROM"):
		a.inList, a.expectsTable = true, true
	case t.Is("JOIN"), t.Is("STRAIGHT_JOIN") && a.inList:
		a.inList, a.expectsTable, a.joined = true, true, true
	case t.Is("USING") && a.verb == "DELETE" && len(a.outer) == 0 && !a.joined: // The names so far were aliases.
		a.Written, a.expectsTable = nil, true
	case t.Is("WHERE", "SET", "GROUP", "ORDER", "HAVING", "LIMIT", "UNION", "UPDATE"):
		a.inList, a.Cascades = false, a.Cascades || t.Is("UPDATE")
	case t.Is("DUAL"):
		a.expectsTable = false
	default:
		return false
	}
	return true
}

// isBuiltIn reports whether a name before a parenthesis cannot be that of a stored function.
func (a *accessScanner) isBuiltIn(t, before, next Token) bool {
	word := strings.ToUpper(t.Text)
	switch {
	case t.Kind != Word || before.Is("."):
		return false
	case word == "VALUE":
		return a.at == a.tableEnd || before.Is(")")
	}
	// With a space before the parenthesis, some names such as COUNT are no longer the server's own.
	return slices.Contains(wordsBeforeParentheses, word) || t.End == next.Start && slices.Contains(builtInFunctions, word)
}

// wordsBeforeParentheses are reserved on every supported server.
var wordsBeforeParentheses = strings.Fields(`ALL AND AS BETWEEN BINARY BY CASE CHAR CONVERT DECIMAL DEFAULT DISTINCT DIV ELSE EXISTS IF IN INDEX
	INSERT INTERVAL KEY LEFT LIKE LINES MATCH MOD NOT ON OR PARTITION REGEXP REPEAT REPLACE RIGHT RLIKE THEN USING VALUES VARCHAR WHEN XOR`)

// builtInFunctions are built into every supported server, so that a stored function of such a name needs its database.
var builtInFunctions = strings.Fields(`ABS ACOS ADDDATE ADDTIME AES_DECRYPT AES_ENCRYPT ANY ASCII ASIN ATAN ATAN2 AVG BIN BIT_AND BIT_COUNT BIT_LENGTH
	BIT_OR BIT_XOR CAST CEIL CEILING CHARACTER_LENGTH CHARSET CHAR_LENGTH COALESCE COLLATION COMPRESS CONCAT CONCAT_WS CONNECTION_ID CONV CONVERT_TZ
	COS COT COUNT CRC32 CURDATE CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP CURRENT_USER CURTIME DATABASE DATE DATEDIFF DATETIME DATE_ADD DATE_FORMAT
	DATE_SUB DAY DAYNAME DAYOFMONTH DAYOFWEEK DAYOFYEAR DEGREES ELT EXP EXPORT_SET EXTRACT FIELD FIND_IN_SET FLOOR FORMAT FOUND_ROWS FROM_BASE64
	FROM_DAYS FROM_UNIXTIME GREATEST GROUP_CONCAT HEX HOUR IFNULL INET6_ATON INET6_NTOA INET_ATON INET_NTOA INSTR ISNULL JSON_ARRAY JSON_CONTAINS
	JSON_EXTRACT JSON_INSERT JSON_LENGTH JSON_OBJECT JSON_QUOTE JSON_REMOVE JSON_REPLACE JSON_SET JSON_TYPE JSON_UNQUOTE JSON_VALID LAST_DAY
	LAST_INSERT_ID LCASE LEAST LENGTH LN LOCALTIME LOCALTIMESTAMP LOCATE LOG LOG10 LOG2 LOWER LPAD LTRIM MAKEDATE MAKETIME MAKE_SET MAX MD5
	MICROSECOND MID MIN MINUTE MONTH MONTHNAME NAME_CONST NOW NULLIF OCT OCTET_LENGTH ORD PI POSITION POW POWER QUARTER QUOTE RADIANS RAND REVERSE
	ROUND ROW ROW_COUNT RPAD RTRIM SECOND SEC_TO_TIME SHA SHA1 SHA2 SIGN SIN SLEEP SOME SPACE SQRT STD STDDEV STRCMP STR_TO_DATE SUBDATE SUBSTR
	SUBSTRING SUBSTRING_INDEX SUBTIME SUM SYSDATE TAN TIME TIMEDIFF TIMESTAMP TIMESTAMPADD TIMESTAMPDIFF TIME_FORMAT TIME_TO_SEC TO_BASE64 TO_DAYS
	TO_SECONDS TRIM TRUNCATE UCASE UNCOMPRESS UNHEX UNIX_TIMESTAMP UPPER USER UTC_DATE UTC_TIME UTC_TIMESTAMP UUID UUID_SHORT VARIANCE VERSION WEEK
	WEEKDAY WEEKOFYEAR YEAR YEARWEEK`)

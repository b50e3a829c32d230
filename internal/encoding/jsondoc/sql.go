package jsondoc

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/replicatord/replicatord/internal/encoding/cell"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
)

// Target is the server that builds documents.
type Target struct {
	server.Info
	// FoldsHours is set if, on storing a TIME in JSON, it turns every 32 hours into 24.
	FoldsHours bool
}

// FoldsHoursSQL asks a MySQL server for Target.FoldsHours. The same fault
// misprints the hours before they are stored.
const FoldsHoursSQL = `SELECT JSON_ARRAY(CAST('64:00:00' AS TIME)) NOT LIKE '["64:%'`

// AppendSQL appends an expression that builds a marked document on the target.
func AppendSQL(dst, doc []byte, target Target) ([]byte, error) {
	if doc[0] == markStart {
		dst, err := appendValue(append(dst, "JSON_EXTRACT(JSON_ARRAY("...), doc, target)
		return append(dst, "),'$[0]')"...), err
	}
	for len(doc) > 0 {
		t := doc[:token(doc)]
		doc = doc[len(t):]
		switch t[0] {
		case '{':
			dst = append(dst, "JSON_OBJECT("...)
		case '[':
			dst = append(dst, "JSON_ARRAY("...)
		case '}', ']':
			dst = append(dst, ')')
		case ',', ':':
			dst = append(dst, ',')
		case ' ':
		default:
			var err error
			if dst, err = appendValue(dst, t, target); err != nil {
				return dst, err
			}
		}
	}
	return dst, nil
}

func appendValue(dst, t []byte, target Target) ([]byte, error) {
	switch {
	case t[0] == '"' && bytes.IndexByte(t, '\\') < 0:
		return server.AppendQuoted(dst, t[1:len(t)-1]), nil
	case t[0] == '"':
		var text string
		if err := json.Unmarshal(t, &text); err != nil {
			return dst, cell.ErrMalformed
		}
		return server.AppendQuoted(dst, []byte(text)), nil
	case t[0] != markStart:
		// As a literal, an integer's signedness would follow other rules than in text.
		return append(server.AppendQuoted(append(dst, "CAST("...), t), " AS JSON)"...), nil
	}
	value := t[2 : len(t)-1]
	switch t[1] {
	case markDouble:
		return cell.AppendDouble(dst, value), nil
	case markSigned:
		return fmt.Appendf(dst, "CAST(%s AS SIGNED)", value), nil
	case markUnsigned:
		return fmt.Appendf(dst, "CAST(%s AS UNSIGNED)", value), nil
	case markDecimal:
		if bytes.IndexByte(value, '.') >= 0 {
			return append(dst, value...), nil
		}
		return fmt.Appendf(dst, "CAST(%s AS DECIMAL(65))", value), nil
	case markOpaque:
		return appendOpaque(dst, value, target)
	}
	quoted := server.AppendQuoted(nil, value[1:len(value)-1])
	switch {
	case t[1] == markDate:
		return fmt.Appendf(dst, "CAST(%s AS DATE)", quoted), nil
	case t[1] == markTime:
		return appendTime(dst, value[1:len(value)-1], target)
	case t[1] == markTimestamp && target.MySQL(80004):
		return appendThroughColumn(dst, "TIMESTAMP(6)", string(quoted)), nil
	}
	// 5.7 has no way to make a TIMESTAMP. A DATETIME prints and compares alike.
	return fmt.Appendf(dst, "CAST(%s AS DATETIME(6))", quoted), nil
}

func appendTime(dst, printed []byte, target Target) ([]byte, error) {
	const mostHours = 838
	unsigned := bytes.TrimPrefix(printed, []byte("-"))
	number, rest, _ := bytes.Cut(unsigned, []byte(":"))
	hours, _ := strconv.Atoi(string(number))
	if target.FoldsHours {
		hours = hours/24*32 + hours%24
	}
	if hours > mostHours {
		return dst, unbuildable("TIME above 630 hours", target)
	}
	unfolded := fmt.Appendf(nil, "%s%02d:%s", printed[:len(printed)-len(unsigned)], hours, rest)
	return fmt.Appendf(dst, "CAST(%s AS TIME(6))", server.AppendQuoted(nil, unfolded)), nil
}

// Some inner types come only from a column of that type, which JSON_TABLE can make.
func appendThroughColumn(dst []byte, columnType, value string) []byte {
	return appendColumnOf(dst, fmt.Sprintf("JSON_TABLE(JSON_ARRAY(%s),'$[0]' COLUMNS(v %s PATH '$' ERROR ON ERROR))", value, columnType))
}

// appendColumnOf appends the one value in a table's column v. It becomes JSON inside
// the subquery, whose own result would have the type BLOB for every size of blob.
func appendColumnOf(dst []byte, table string) []byte {
	return append(dst, "JSON_EXTRACT((SELECT JSON_ARRAY(v) FROM "+table+" j),'$[0]')"...)
}

func appendOpaque(dst, printed []byte, target Target) ([]byte, error) {
	number, encoded, _ := bytes.Cut(printed[len(opaquePrefix):len(printed)-1], []byte(":"))
	columnType, _ := strconv.Atoi(string(number))
	data, err := base64.StdEncoding.AppendDecode(nil, bytes.ReplaceAll(encoded, []byte(`\n`), nil))
	if err != nil {
		return dst, cell.ErrMalformed
	}
	value, modern := string(cell.AppendBinary(nil, data)), target.MySQL(80004)
	blobs := map[int]string{249: "TINYBLOB", 250: "MEDIUMBLOB", 251: "LONGBLOB", 252: "BLOB"}
	// Without JSON_TABLE, a derived table holds a string that may be this long in such a column.
	lengths := map[int]int{250: 1 << 17, 251: 1 << 25, 252: 1000}
	switch {
	case !modern && columnType == int(gomysql.MYSQL_TYPE_VAR_STRING):
		return append(dst, "CONCAT("+value+")"...), nil
	case columnType == int(gomysql.MYSQL_TYPE_VARCHAR), columnType == int(gomysql.MYSQL_TYPE_VAR_STRING): // one type since 8.0
		return append(dst, value...), nil
	case !modern && columnType == int(gomysql.MYSQL_TYPE_BIT):
		return append(dst, server.Hex(data)...), nil
	case columnType == int(gomysql.MYSQL_TYPE_YEAR):
		// Only 5.7 stores these, and no expression makes one. As a string it prints alike.
		return server.AppendQuoted(dst, printed[1:len(printed)-1]), nil
	case !modern && lengths[columnType] > 0:
		return appendColumnOf(dst, fmt.Sprintf("(SELECT IFNULL(%s,REPEAT(_binary'-',%d)) v LIMIT 1)", value, lengths[columnType])), nil
	case !modern:
	case blobs[columnType] != "":
		return appendThroughColumn(dst, blobs[columnType], value), nil
	case columnType == int(gomysql.MYSQL_TYPE_STRING) && len(data) <= 255:
		return appendThroughColumn(dst, fmt.Sprintf("BINARY(%d)", len(data)), value), nil
	case columnType == int(gomysql.MYSQL_TYPE_BIT) && len(data) > 0 && len(data) <= 8:
		return appendThroughColumn(dst, fmt.Sprintf("BIT(%d)", 8*len(data)), strconv.FormatUint(cell.BigEndian(data), 10)), nil
	}
	return dst, unbuildable(fmt.Sprintf("binary type %d", columnType), target)
}

func unbuildable(what string, target Target) error {
	return fault.New(fault.Unsupported, fmt.Sprintf("a JSON document holds a value of %s, which %s cannot build", what, target),
		"store that value as a string on the source, or exclude the table")
}

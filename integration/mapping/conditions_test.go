package mapping

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// conditionColumn is a column for random conditions. Its literals serve as its values too, unless those are given.
type conditionColumn struct {
	name, definition string
	literals, values []string
	patterns         []string
}

func conditionColumns(version servers.Version) []conditionColumn {
	texts := []string{"''", "' '", "'a'", "'A'", "'a '", "'á'", "'ä'", "'ae'", "'ß'", "'ss'", "'s'", "'b'", "'Z'", "'a_b'", "'a%'", `'a\\b'`, `'a\t'`, "'it''s'", "'Ø'", "'10'", "'9'"}
	patterns := []string{"'a%'", "'_'", "'%S'", `'a\_b'`, "'ä%'", "'a|%' ESCAPE '|'", "'%'", "''", "'_ '", `'%\\\\%'`}
	unicode := append(slices.Clip(texts), "'😀'", "'ı'", "'a\u0301'", "'a\u00a0'")
	integers := []string{"0", "1", "-1", "3", "16", "19", "-13", "2147483647", "-2147483648"}
	moments := []string{"'2024-03-10 00:00:00'", "'2024-03-10 05:30:00'", "'2024-03-09 23:59:59'", "'2024-03-10'", "'1999-12-31 12:00:00'"}
	columns := []conditionColumn{
		{name: "i", definition: "INT", literals: append(slices.Clip(integers), "2.5", "'3'", "99999999999999999999"), values: integers},
		{name: "u", definition: "BIGINT UNSIGNED", literals: []string{"0", "3", "9223372036854775807", "9223372036854775808", "18446744073709551615"}},
		{name: "d", definition: "DECIMAL(30,4)", literals: []string{"0", "0.1", "-0.1", "3", "2.50", "12345678901234567890.1234", "12345678901234567890.1235"}},
		{name: "f", definition: "FLOAT", literals: []string{"0", "0.1", "0.5", "-3", "16777217", "1e10"}},
		{name: "g", definition: "DOUBLE", literals: []string{"0", "0.1", "-3", "1e300", "0.30000000000000004"}},
		{name: "bits", definition: "BIT(9)", literals: []string{"0", "1", "3", "300"}},
		{name: "y", definition: "YEAR", literals: []string{"1901", "2000", "2024"}},
		{name: "day", definition: "DATE", literals: []string{"'2024-03-10'", "'2024-02-29'", "'1000-01-01'"}},
		{name: "dt", definition: "DATETIME(3)", literals: append(slices.Clip(moments), "'2024-03-10 00:00:00.001'")},
		{name: "ts", definition: "TIMESTAMP NULL", literals: moments},
		{name: "tm", definition: "TIME(1)", literals: []string{"'00:00:00'", "'-00:00:00.5'", "'9:00:00'", "'10:00:00'", "'-100:00:00'"}},
		{name: "e", definition: "ENUM('z','a','ä b','3')", literals: []string{"'z'", "'A'", "'a b'", "'m'", "'3'"}, values: []string{"1", "2", "3", "4"}, patterns: patterns},
		{name: "s", definition: "SET('z','a')", literals: []string{"''", "'z'", "'a'", "'z,a'"}, patterns: patterns},
		{name: "vb", definition: "VARBINARY(9)", literals: append(slices.Clip(texts), "x'00ff'", "0x6100"), patterns: patterns},
		{name: "fb", definition: "BINARY(2)", literals: []string{"''", "'a'", "'ab'", "x'6100'", "x'ff'"}, patterns: patterns},
		{name: "ch", definition: "CHAR(5) CHARSET utf8mb4", literals: unicode, patterns: patterns},
		{name: "tx", definition: "TEXT CHARSET latin1", literals: texts, patterns: patterns},
		{name: "wide", definition: "VARCHAR(5) CHARSET utf16", literals: unicode, patterns: patterns},
	}
	collations := []string{"utf8mb4_general_ci", "utf8mb4_bin", "utf8mb4_unicode_ci", "utf8mb4_turkish_ci"}
	if version.IsMariaDB() {
		collations = append(collations, "utf8mb4_uca1400_ai_ci", "utf8mb4_general_nopad_ci")
	} else if version != servers.MySQL57 {
		collations = append(collations, "utf8mb4_0900_ai_ci", "utf8mb4_0900_as_cs", "utf8mb4_0900_bin")
	}
	for _, collation := range collations {
		columns = append(columns, conditionColumn{name: collation, definition: "VARCHAR(5) CHARSET utf8mb4 COLLATE " + collation, literals: unicode, patterns: patterns})
	}
	return columns
}

type conditionMaker struct {
	*rand.Rand
	columns []conditionColumn
}

func (m conditionMaker) oneOf(texts ...string) string { return texts[m.IntN(len(texts))] }

func (m conditionMaker) condition(depth int) string {
	switch n := m.IntN(6); {
	case depth > 0 && n < 2:
		return "(" + m.condition(depth-1) + m.oneOf(" AND ", " OR ", " OR ", " XOR ") + m.condition(depth-1) + ")"
	case depth > 0 && n == 2:
		return "NOT (" + m.condition(depth-1) + ")"
	}
	c := m.columns[m.IntN(len(m.columns))]
	literal := func() string { return m.oneOf(c.literals...) }
	not, operator := m.oneOf(" ", " ", " NOT "), m.oneOf(" = ", " = ", " <> ", " < ", " <= ", " > ", " >= ", " <=> ")
	switch n := m.IntN(12); {
	case n == 0:
		return c.name + " IS" + not + "NULL"
	case n == 1:
		return m.oneOf("i % 16", "i DIV 4", "(i + 1) * 2", "MOD(i, 3)", "-i", "-(u % 16)", "i % 0", "u % 16", "i - id") + operator + m.oneOf("3", "0", "-1", "id % 4")
	case n < 4:
		return c.name + not + "IN (" + literal() + ", " + m.oneOf(literal(), literal(), "NULL") + ")"
	case n == 4:
		return c.name + not + "BETWEEN " + literal() + " AND " + literal()
	case n < 8 && c.patterns != nil:
		return c.name + not + "LIKE " + m.oneOf(c.patterns...)
	}
	return c.name + operator + literal()
}

func (m conditionMaker) row(id int) string {
	values := []string{strconv.Itoa(id)}
	for _, c := range m.columns {
		choices := c.values
		if choices == nil {
			choices = c.literals
		}
		values = append(values, m.oneOf(append(slices.Clip(choices), "NULL")...))
	}
	return "(" + strings.Join(values, ",") + ")"
}

// Each condition has a destination of its own. The first rows get there by the copy, and the others by the binlog.
func TestSeededConditionsAgreeWithTheSource(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB, servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MySQL80, servers.MySQL96, servers.MariaDB118) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			source := harness.Private(t, servers.Spec{Version: version, Flags: append(servers.QuickFlags(), "--default-time-zone="+sourceZone)})
			for _, seed := range harness.Seeds(harness.Always(1).AndInMatrix(2, 3)) {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					compareConditions(harness.NewFixture(t, source, harness.LoadingTarget(t, version)), conditionMaker{rand.New(rand.NewPCG(seed, 0)), conditionColumns(version)})
				})
			}
		})
	}
}

const sourceZone = "+05:30"

func compareConditions(f *harness.Fixture, m conditionMaker) {
	const conditionCount, rowCount = 120, 60
	create, entries := "CREATE TABLE t (id INT PRIMARY KEY", "tables:"
	for _, c := range m.columns {
		create += ", " + c.name + " " + c.definition
	}
	conditions := make([]string, conditionCount)
	for i := range conditions {
		conditions[i] = m.condition(i % 3)
		entries += fmt.Sprintf("\n  - {from: t, to: t%d, columns: [id], where: %q}", i, conditions[i])
	}
	write := func(verb string, first int) {
		rows := make([]string, rowCount)
		for i := range rows {
			rows[i] = m.row(first + i)
		}
		f.Write("SET NAMES utf8mb4; SET time_zone='" + sourceZone + "'; " + verb + " INTO t VALUES " + strings.Join(rows, ","))
	}
	f.Configure(entries)
	f.Write("SET NAMES utf8mb4; " + create + ") CHARSET utf8mb4")
	write("INSERT", 0)
	f.CatchUp()
	write("REPLACE", rowCount/2)
	f.CatchUp()

	conn, err := f.Open(f.Source).Conn(f.Context())
	harness.Must(f.T, err)
	defer conn.Close()
	_, err = conn.ExecContext(f.Context(), "SET time_zone='"+sourceZone+"'")
	harness.Must(f.T, err)
	const ids = "SELECT IFNULL(GROUP_CONCAT(id ORDER BY id), '') FROM "
	selective := 0
	for i, condition := range conditions {
		var want string
		harness.Must(f.T, conn.QueryRowContext(f.Context(), ids+"t WHERE "+condition).Scan(&want))
		if got := f.Value(f.Target, fmt.Sprint(ids, "{db}.t", i)); got != want {
			f.Errorf("%s admits\n%s\nand the source selects\n%s", condition, got, want)
		}
		if rows := strings.Count(want, ","); rows > 0 && rows < rowCount {
			selective++
		}
	}
	if selective < conditionCount/3 {
		f.Errorf("only %d conditions tell rows apart", selective)
	}
	f.NoRecopies()
}

func TestHashesAreEqualWhereTheCollationHoldsTextsEqual(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB, servers.MySQL84).AndInMatrix(servers.MySQL57) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, version)
			f.Configure(maskKey + "tables: [{from: '*', mask: {v: hash}}]")
			columns := slices.DeleteFunc(conditionColumns(version), func(c conditionColumn) bool { return c.patterns == nil || c.name == "e" || c.name == "s" })
			for _, c := range columns {
				f.Write(fmt.Sprintf("SET NAMES utf8mb4; CREATE TABLE %s (id INT AUTO_INCREMENT PRIMARY KEY, v %s); INSERT INTO %[1]s (v) VALUES (%[3]s)", c.name, c.definition, strings.Join(c.literals, "),(")))
			}
			f.CatchUp()
			for _, c := range columns {
				f.Write(fmt.Sprintf("INSERT INTO %s (v) SELECT v FROM %[1]s", c.name))
			}
			f.CatchUp()
			for _, c := range columns {
				pairs := fmt.Sprintf("SELECT a.id, b.id FROM {db}.%s a JOIN {db}.%[1]s b ON a.v=b.v", c.name)
				f.Same(pairs, pairs)
			}
			f.Verify(0)
		})
	}
}

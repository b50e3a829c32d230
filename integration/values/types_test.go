package values

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// columnType makes random SQL literals of one type.
type columnType struct {
	sql   string
	value func() string
	// key is how the type is a key, with %s for the column; "" if it cannot be.
	key string
}

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) bits(n int) uint64 {
	switch g.IntN(5) {
	case 0:
		return math.MaxUint64 >> (64 - n)
	case 1:
		return 1 << (n - 1)
	}
	return g.Uint64() >> (64 - 1 - g.IntN(n))
}

func (g generator) digits(n int) string {
	var text strings.Builder
	for fill := g.pick("0", "9", "", ""); text.Len() < n; {
		if fill == "" || g.IntN(9) == 0 {
			text.WriteByte(byte('0' + g.IntN(10)))
		} else {
			text.WriteString(fill)
		}
	}
	return text.String()
}

func (g generator) bytes(most int) string {
	value := make([]byte, g.IntN(most+1))
	for i := range value {
		if value[i] = byte(g.Uint32()); g.IntN(3) == 0 {
			value[i] = "\x00 \\'\t\nN\xff"[g.IntN(8)]
		}
	}
	return fmt.Sprintf("x'%x'", value)
}

func (g generator) text(most int) string {
	alphabet := []rune("aAbBzZ09 \\'\"\t\n\x00%_éÉßжΩ表ソ能功한€🌲")
	text := make([]rune, g.IntN(most+1))
	for i := range text {
		text[i] = alphabet[g.IntN(len(alphabet))]
	}
	return fmt.Sprintf("_utf8mb4 x'%x'", string(text))
}

func (g generator) double() string {
	for {
		f := []float64{math.Float64frombits(g.Uint64()), g.NormFloat64(), float64(g.IntN(2000)-1000) / 8, float64(g.IntN(1e6)) * 1e11}[g.IntN(4)]
		if !math.IsNaN(f) && !math.IsInf(f, 0) {
			return strconv.FormatFloat(f, 'e', -1, 64)
		}
	}
}

func (g generator) date() string {
	return fmt.Sprintf("%04d-%02d-%02d", []int{0, 9999, g.IntN(10000)}[g.IntN(3)], g.IntN(13), g.IntN(32))
}

func (g generator) clock(hours int) string {
	return fmt.Sprintf("%02d:%02d:%02d.%s", g.IntN(hours), g.IntN(60), g.IntN(59), g.digits(6))
}

func (g generator) numberTypes() (types []columnType) {
	for _, integer := range []struct {
		name string
		bits int
	}{{"TINYINT", 8}, {"SMALLINT", 16}, {"MEDIUMINT", 24}, {"INT", 32}, {"BIGINT", 64}} {
		n := integer.bits
		types = append(types,
			columnType{integer.name, func() string { return fmt.Sprint(int64(g.bits(n)<<(64-n)) >> (64 - n)) }, "%s"},
			columnType{integer.name + g.pick(" UNSIGNED", " ZEROFILL"), func() string { return fmt.Sprint(g.bits(n)) }, "%s"})
	}
	for range 4 {
		precision := 1 + g.IntN(65)
		scale := g.IntN(min(precision, 30) + 1)
		types = append(types, columnType{fmt.Sprintf("DECIMAL(%d,%d)", precision, scale), func() string {
			return "'" + g.pick("", "-") + g.digits(precision-scale) + "." + g.digits(scale) + "0'"
		}, "%s"})
	}
	for _, n := range []int{1, 1 + g.IntN(63), 64} {
		types = append(types, columnType{fmt.Sprintf("BIT(%d)", n), func() string { return fmt.Sprint(g.bits(n)) }, "%s"})
	}
	for _, name := range []string{"FLOAT", "DOUBLE", "FLOAT(10,2)", "DOUBLE(25,7)"} {
		types = append(types, columnType{name, g.double, "%s"})
	}
	return types
}

func (g generator) timeTypes() []columnType {
	types := []columnType{
		{"DATE", func() string { return "'" + g.date() + "'" }, "%s"},
		{"YEAR", func() string { return g.pick("0", "2000", fmt.Sprint(1901+g.IntN(255))) }, "%s"},
	}
	for scale := range 7 {
		types = append(types,
			columnType{fmt.Sprintf("TIME(%d)", scale), func() string { return "'" + g.pick("", "-") + g.clock(1+837*g.IntN(2)) + "'" }, "%s"},
			columnType{fmt.Sprintf("DATETIME(%d)", scale), func() string { return "'" + g.date() + " " + g.clock(24) + "'" }, "%s"},
			columnType{fmt.Sprintf("TIMESTAMP(%d) NULL", scale), func() string {
				return g.pick("0", fmt.Sprintf("FROM_UNIXTIME(%d.%s)", 1+g.IntN(math.MaxInt32-2), g.digits(6)))
			}, "%s"})
	}
	return types
}

func (g generator) stringTypes(charsets []string) []columnType {
	labels := func(n int) string {
		list := make([]string, n)
		for i, label := range g.Perm(n) {
			list[i] = fmt.Sprintf("'%d'", label)
		}
		return strings.Join(list, ",")
	}
	types := []columnType{
		{"BINARY(5)", func() string { return g.bytes(5) }, "%s"},
		{"VARBINARY(300)", func() string { return g.bytes(300) }, "%s"},
		{"TINYBLOB", func() string { return g.bytes(255) }, "%s(3)"},
		{"MEDIUMBLOB", func() string { return g.bytes(3000) }, ""},
		{"LONGTEXT CHARSET utf8mb4", func() string { return g.text(400) }, "%s(2)"},
		{"ENUM(" + labels(300) + ")", func() string { return fmt.Sprint(g.IntN(301)) }, "%s"},
		{"SET(" + labels(64) + ")", func() string { return fmt.Sprint(g.bits(64)) }, "%s"},
		// Labels that are empty, or equal by collation, do not tell the number.
		{"SET('','a','A','b')", func() string { return fmt.Sprint(g.IntN(16)) }, ""},
		{"ENUM('a','A','e','é','')", func() string { return fmt.Sprint(1 + g.IntN(5)) }, ""},
		{"SET(" + labels(20) + ")", func() string { return fmt.Sprint(g.bits(20)) }, "%s"},
		{"GEOMETRY", func() string {
			return fmt.Sprintf(g.pick("POINT(%s,%s)", "LINESTRING(POINT(%s,1),POINT(2,%s))"), g.double(), g.double())
		}, ""},
	}
	for _, charset := range charsets {
		types = append(types, columnType{g.pick("CHAR(6)", "VARCHAR(6)", "CHAR(200)") + " CHARSET " + charset, func() string {
			return "CONVERT(" + g.text(6) + " USING " + charset + ")"
		}, "%s"})
	}
	return types
}

func (g generator) serverTypes(version servers.Version) []columnType {
	switch version {
	case servers.MariaDB:
		packed := func(size int) func() string {
			return func() string { return fmt.Sprintf("CAST(%s AS BINARY(%d))", g.bytes(size), size) }
		}
		uuid := func() string {
			return fmt.Sprintf("'%08x-%04x-%d%03x-%s%03x-%012x'", g.bits(32), g.bits(16), 1+g.IntN(7), g.bits(12), g.pick("8", "b"), g.bits(12), g.bits(48))
		}
		return []columnType{
			{"UUID", uuid, "%s"}, {"INET6", packed(16), "%s"}, {"INET4", packed(4), "%s"},
			{"BLOB COMPRESSED", func() string { return "REPEAT(" + g.bytes(40) + ",20)" }, ""},
		}
	case servers.MySQL96:
		return []columnType{{"VECTOR(3)", func() string {
			return fmt.Sprintf("STRING_TO_VECTOR('[%g,%g]')", float32(g.NormFloat64()), float32(g.Float64()))
		}, ""}}
	}
	return nil
}

// TestSeededTypes sends random values of every type, as data and as keys, by
// snapshot and by binlog, through LOAD DATA and through statements.
func TestSeededTypes(t *testing.T) {
	t.Parallel()
	type route struct {
		version servers.Version
		target  func(*testing.T, servers.Version) *servers.Server
	}
	variants := map[string]route{
		"my84 load": {servers.MySQL84, harness.LoadingTarget}, "my84 statements": {servers.MySQL84, harness.StockTarget},
		"my57": {servers.MySQL57, harness.LoadingTarget}, "my96": {servers.MySQL96, harness.LoadingTarget}, "maria": {servers.MariaDB, harness.LoadingTarget},
	}
	for name, r := range harness.LeaveToMatrix(t, variants, "my57", "my96") {
		for _, seed := range harness.Seeds(harness.Always(1)) {
			t.Run(fmt.Sprintf("%s/seed=%d", name, seed), func(t *testing.T) {
				t.Parallel()
				roundTrip(harness.NewFixture(t, harness.GTIDSource(t, r.version), r.target(t, r.version)), generator{rand.New(rand.NewPCG(seed, uint64(len(name))))})
			})
		}
	}
}

func roundTrip(f *harness.Fixture, g generator) {
	const rows, mode = 60, "SET sql_mode='ALLOW_INVALID_DATES';\n"
	charsets := strings.Fields(f.Value(f.Source,
		"SELECT GROUP_CONCAT(character_set_name ORDER BY 1 SEPARATOR ' ') FROM information_schema.character_sets WHERE character_set_name<>'binary'"))
	types := slices.Concat(g.numberTypes(), g.timeTypes(), g.stringTypes(charsets), g.serverTypes(f.Source.Version))
	var create, change strings.Builder
	fill := func(script *strings.Builder, first int) {
		for i, c := range types {
			values := make([]string, rows)
			for n := range values {
				values[n] = fmt.Sprintf("(%d,%s,%s)", first+n, c.value(), g.pick(c.value(), c.value(), c.value(), "NULL"))
			}
			fmt.Fprintf(script, "INSERT IGNORE INTO t%d (id, k, v) VALUES %s;\n", i, strings.Join(values, ","))
		}
	}
	for i, c := range types {
		key := "id"
		if c.key != "" {
			key = g.pick("%s", "%s", "%s DESC, id", "%s, id DESC")
			key = fmt.Sprintf(key, fmt.Sprintf(c.key, "k"))
		}
		second := g.pick("", "UNIQUE") // which has rows updated in place
		fmt.Fprintf(&create, "CREATE TABLE t%d (id INT NOT NULL, k %s, v %s, u INT "+second+", PRIMARY KEY (%s)) COMMENT %q;\n",
			i, strings.TrimSuffix(c.sql, " NULL")+map[bool]string{true: " NOT NULL DEFAULT 0"}[strings.HasPrefix(c.sql, "TIMESTAMP")], c.sql, key, fmt.Sprintf("%.40s", c.sql))
		fmt.Fprintf(&change, "DELETE FROM t%d WHERE id%%3=0; UPDATE IGNORE t%[1]d SET k=COALESCE(v,k) WHERE id%%5=0; UPDATE IGNORE t%[1]d SET v=k WHERE id%%2=0;\n", i)
	}
	fill(&create, 0)
	fill(&change, rows)
	f.Env = []string{"REPLICATORD_CHUNK_BYTES=" + g.pick("512", "2KiB"), "REPLICATORD_BATCH_BYTES=32KiB"} // a batch of many tables would not use LOAD DATA
	f.Write(mode + create.String())
	f.CatchUp()
	f.Equal()
	f.Write(mode + change.String())
	f.CatchUp()
	f.Equal()
	f.Verify(0)
}

// leaf is a JSON value of a random inner type.
func (g generator) leaf(exotic bool) string {
	choices := []string{
		g.double(), fmt.Sprintf("CAST(%d AS UNSIGNED)", g.bits(64)), fmt.Sprintf("CAST(%d AS SIGNED)", int64(g.bits(64))),
		g.pick("", "-") + g.digits(1+g.IntN(20)) + "." + g.digits(1+g.IntN(20)), "CAST(" + g.digits(5) + " AS DECIMAL(9))",
		"CAST('2020-02-29' AS DATE)", "'2020-02-29'", "CAST('-" + g.clock(800) + "' AS TIME(6))", "CAST('1999-12-31 " + g.clock(24) + "' AS DATETIME(6))",
		g.text(10), "'base64:type15:QQ=='", "CAST(" + g.bytes(200) + " AS BINARY)", "TRUE", "NULL", "CAST('[1.5, {}]' AS JSON)",
	}
	if exotic {
		choices = append(choices, "(SELECT "+g.pick("b", "bl", "lb", "bn", "ts")+" FROM typed)")
	}
	return g.pick(choices...)
}

// TestSeededJSON demands each value's inner type, which printing alone would hide.
func TestSeededJSON(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57, servers.MySQL96) {
		for _, seed := range harness.Seeds(harness.Always(1)) {
			t.Run(fmt.Sprintf("%s/seed=%d", version, seed), func(t *testing.T) {
				t.Parallel()
				f, g := harness.NewFixture(t, harness.GTIDSource(t, version), harness.LoadingTarget(t, version)), generator{rand.New(rand.NewPCG(seed, 0))}
				leaf := func() string { return g.leaf(version != servers.MySQL57) }
				fill := func(first int) (script string) {
					for id := first; id < first+300; id++ {
						script += fmt.Sprintf("INSERT INTO t VALUES (%d, JSON_OBJECT('a', %s, 'b \"\\\\.', JSON_ARRAY(%s, %s), 'k%d', %s), JSON_EXTRACT(JSON_ARRAY(%s),'$[0]'));\n",
							id, leaf(), leaf(), leaf(), g.IntN(200), leaf(), leaf())
					}
					return script
				}
				check := func() {
					f.CatchUp()
					f.Equal()
					source, target := f.Sides()
					query := `SELECT id, JSON_TYPE(j->'$.a'), JSON_TYPE(JSON_EXTRACT(JSON_EXTRACT(j,'$.*[0]'),'$[1]')), JSON_TYPE(JSON_EXTRACT(JSON_EXTRACT(j,'$.*'),'$[1]')),
						JSON_TYPE(JSON_EXTRACT(JSON_EXTRACT(j,'$.*'),'$[2][1]')), JSON_TYPE(scalar) FROM ` + f.Database + ".t ORDER BY id"
					want, err := source.Lines(t.Context(), query)
					harness.Must(t, err)
					got, err := target.Lines(t.Context(), query)
					harness.Must(t, err)
					for i := range want {
						if got[i] != want[i] {
							t.Fatalf("inner types are %s, want %s", got[i], want[i])
						}
					}
				}
				f.Write(`CREATE TABLE t (id INT PRIMARY KEY, j JSON, scalar JSON);
					CREATE TABLE typed (id INT PRIMARY KEY, b BIT(12), bl BLOB, lb LONGBLOB, bn BINARY(3), ts TIMESTAMP(3) NULL);
					INSERT INTO typed VALUES (1, 0xABC, 0x00FF, REPEAT('x', 114), 0x01, '2011-11-11 11:11:11.5');` + fill(0))
				check()
				script := fill(300) + "/*!80003 SET binlog_row_value_options='PARTIAL_JSON' */;\n"
				for range 200 {
					script += fmt.Sprintf("UPDATE t SET j=%s WHERE id=%d;\n", g.pick(
						"JSON_SET(j,'$.a',"+leaf()+")", `JSON_REMOVE(j,'$."b \\"\\\\."[0]')`, `JSON_REPLACE(JSON_REMOVE(j,'$.a'),'$."b \\"\\\\."[1]',`+leaf()+")"), g.IntN(600))
				}
				f.Write(script)
				check()
				f.Write("ALTER TABLE t ADD u INT UNIQUE; UPDATE t SET j=JSON_ARRAY_APPEND(j,'$.a',scalar), scalar=j->'$.a'") // in place
				check()
			})
		}
	}
}

// Each row has keys of its own, so there are too many paths to ask for by name.
func TestJSONTypesAtManyPathsWithoutAKey(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL80, servers.MySQL96) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, version)
			f.Write(`CREATE TABLE t (n INT, j JSON);
				INSERT INTO t SELECT n, JSON_OBJECT(CONCAT('k', n), JSON_ARRAY(JSON_ARRAY(1.5, NULL, JSON_OBJECT('x', 1.5e0, 'y', JSON_ARRAY())), 1.5e0,
					DATE'2020-01-01', '2020-01-01', JSON_OBJECT('x', CAST(7 AS UNSIGNED)), CAST(7 AS SIGNED)), 'z', IF(n%2, CAST(2.5 AS JSON), CAST(2.5e0 AS JSON)))
					FROM ` + harness.Numbers(100) + `;
				INSERT INTO t VALUES (100, NULL), (101, CAST(1.5 AS JSON)), (102, '{}');
				INSERT INTO t SELECT 103, JSON_ARRAYAGG(1.5) FROM ` + harness.Numbers(2000))
			f.CatchUp()
			f.Equal()
			types := "JSON_TYPE(j), JSON_TYPE(j->'$.z'), JSON_TYPE(j->'$[1999]')"
			for _, path := range []string{"[0][0]", "[0][2].x", "[1]", "[2]", "[3]", "[4].x", "[5]"} {
				types += ", JSON_TYPE(JSON_EXTRACT(j, CONCAT('$.k', n, '" + path + "')))"
			}
			query := "SELECT SUM(CRC32(CONCAT_WS(' ', n, " + types + "))) FROM {db}.t"
			f.Expect(f.Target, query, f.Value(f.Source, query))
		})
	}
}

func TestJSONTypesWithoutAKey(t *testing.T) {
	t.Parallel()
	for _, source := range harness.Always(servers.MySQL84).AndInMatrix(servers.MySQL57) {
		t.Run(string(source), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.GTIDSource(t, source), harness.LoadingTarget(t, servers.MySQL84))
			f.Write(`CREATE TABLE t (n INT, j JSON, k JSON); INSERT INTO t VALUES (1, JSON_ARRAY(1e0), NULL), (2, '[1]', JSON_OBJECT('', 1.5)),
				(3, JSON_ARRAY(DATE'2020-01-01'), '{"": 1.5}'), (4, '["2020-01-01"]', '7')`)
			f.CatchUp()
			f.Expect(f.Target, `SELECT GROUP_CONCAT(JSON_TYPE(j->'$[0]'), IFNULL(JSON_TYPE(k->'$.""'),'') ORDER BY n) FROM {db}.t`,
				"DOUBLE,INTEGERDECIMAL,DATEDOUBLE,STRING")
		})
	}
}

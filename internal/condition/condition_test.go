package condition

import (
	"errors"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/collation"
	"github.com/replicatord/replicatord/internal/transform/schematest"
	"github.com/replicatord/replicatord/pkg/schema"
)

func testTable() *schema.Table {
	t := schematest.Table(`"id" int NOT NULL`, `"code" varchar(9)`, `"at" timestamp NULL`, `"doc" json`, `"price" decimal(9,2)`)
	t.Columns[1].Charset, t.Columns[1].Collation = "utf8mb4", "utf8mb4_general_ci"
	return t
}

func bind(text string) (*Filter, error) {
	parsed, err := Parse(text)
	if err != nil {
		return nil, err
	}
	t := testTable()
	return parsed.Bind(t, Scope{Column: t.Column, Instants: map[string]string{"2030-01-01 02:00:00.000000": "2030-01-01 01:00:00.000000"}})
}

func TestRefusalsNameTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"id = 1 AND at < NOW()":                "at character 17 (NOW()): its value changes",
		"id IN (SELECT 1)":                     "at character 8 (SELECT 1)): a subquery",
		"code = 'é' OR id = @x":                "at character 20 (@x): a variable",
		"LOWER(code) = 'a'":                    "no function but MOD",
		"id / 2 = 1":                           "DIV divides integers",
		"id = 1; DROP TABLE t":                 "no semicolon",
		"id = 1 /*!50000 OR 1 */":              "a comment that some servers run",
		"code = 'a":                            "is not closed",
		"code = _utf8mb4'a'":                   "without a prefix",
		"id =":                                 "at its end",
		"nothing = 1":                          "no such column",
		"code = 1":                             "put this value in quotes",
		"id = 'one'":                           "a number is expected",
		"price % 2 = 1":                        "only on integers",
		"doc = '1'":                            "only IS NULL",
		"at > '2030-03-31 02:30:00'":           "add its offset",
		strings.Repeat("(", 30_000) + "id":     "at most 64 levels",
		strings.Repeat("NOT ", 70) + "id":      "at most 64 levels",
		"id" + strings.Repeat(" + 1", 70):      "at most 64 levels",
		strings.Repeat("id=1 OR ", 9000) + "1": "at most 64 KiB",
	} {
		if _, err := bind(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %s", text, err, want)
		}
	}
}

// The seeded test on real servers compares many more conditions with the source's own result.
func TestRowsAreJudged(t *testing.T) {
	cells := [][]byte{[]byte("-19"), []byte("Ab "), []byte("2030-01-01 01:00:00"), nil, []byte("2.50")}
	for text, want := range map[string]bool{
		"id % 16 = -3": true, "id DIV 0 IS NULL": true, "price = 2.5": true, "price BETWEEN 1 AND 2.49": false,
		"code = 'aB'": true, "code LIKE 'ab'": false, "code LIKE '_b%'": true, "code NOT IN ('x', NULL)": false, "code IN ('x', 'AB')": true,
		"at = '2030-01-01 02:00'": true, "at = '2030-01-01 02:00:00+02:00'": false,
		"doc IS NULL AND NOT id = 1": true, "NOT (id = NULL)": false, "id = NULL OR TRUE": true, "id = 1 OR id = 2 AND id = 3 OR id < 0": true,
		strings.Repeat("id=1 OR ", 5000) + "id=-19": true,
	} {
		filter, err := bind(text)
		if err != nil {
			t.Fatalf("%.40s: %v", text, err)
		}
		var answers collation.Answers
		if got := filter.Passes(cells, &answers); got != want || !answers.Complete() {
			t.Errorf("%.40s: got %t, without the source: %t", text, got, answers.Complete())
		}
	}
}

func TestImplies(t *testing.T) {
	for _, c := range []struct {
		narrow, wide string
		implies      bool
	}{
		{"a = 1", "A IN (1, 2)", true}, {"a = 1 AND b = 2", "b = 2", true}, {"a < 5", "a < 9 OR b = 1", true},
		{"a IN (1, 2)", "a = 1", false}, {"a <= 5", "a < 5", false}, {"a = 1 OR b = 2", "b = 2", false}, {"a = 1", "b = 1", false},
	} {
		narrow, err := Parse(c.narrow)
		wide, wideErr := Parse(c.wide)
		if err != nil || wideErr != nil || narrow.Implies(wide) != c.implies {
			t.Errorf("%+v: %v, %v", c, err, wideErr)
		}
	}
}

func FuzzCondition(f *testing.F) {
	for _, text := range []string{"id % 16 = 3 AND code LIKE 'a|%' ESCAPE '|'", "at BETWEEN '2030-01-01 02:00' AND NULL", "NOT price IN (1.5, -2) XOR `doc` IS NULL -- x", "code <=> x'00'"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		filter, err := bind(text)
		if place, isOurs := errors.AsType[*Error](err); err != nil && (!isOurs || place.Place > len(text)+1) {
			t.Fatalf("got %#v", err)
		}
		if err == nil {
			filter.Passes([][]byte{[]byte("1"), []byte("a"), nil, nil, []byte("1.00")}, &collation.Answers{})
		}
	})
}

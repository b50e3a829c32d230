package transform

import (
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestWithheldColumnsFollowRenames(t *testing.T) {
	type renames = []map[string]string
	excludes, lists := Mapping{ExcludeColumns: []string{"ssn"}}, Mapping{Columns: []string{"id", "age"}}
	for about, c := range map[string]struct {
		mapping Mapping
		renames renames
		want    string
	}{
		"no rename":           {excludes, nil, "ssn"},
		"one rename":          {excludes, renames{{"ssn": "Tax"}}, "ssn tax"},
		"two renames":         {excludes, renames{{"ssn": "tax"}, {"tax": "n"}}, "n ssn"},
		"a swap":              {excludes, renames{{"ssn": "age", "age": "ssn"}}, "age ssn"},
		"a listed column":     {lists, renames{{"age": "n"}}, "ssn tax"},
		"an inherited column": {Mapping{Inherited: Withholding{Columns: []string{"ssn"}}}, renames{{"ssn": "tax"}}, "ssn tax"},
		"an inherited list":   {Mapping{Inherited: Withholding{Only: []string{"age", "id"}}}, renames{{"age": "n"}}, "ssn tax"},
	} {
		m := ResolvedMapping{Mapping: c.mapping}
		for _, renamed := range c.renames {
			m = m.AfterAlter(renamed, func(string) bool { return false })
		}
		withheld := slices.DeleteFunc([]string{"age", "id", "n", "ssn", "tax"}, func(column string) bool { return !m.Withholds(column) })
		if got := strings.Join(withheld, " "); got != c.want {
			t.Errorf("%s: withholds %q, want %q", about, got, c.want)
		}
	}
}

func TestUnion(t *testing.T) {
	for _, c := range []struct{ a, b, want Withholding }{
		{Withholding{Columns: []string{"b"}}, Withholding{Table: true, Columns: []string{"a", "b"}}, Withholding{Table: true, Columns: []string{"a", "b"}}},
		{Withholding{}, Withholding{Only: []string{"a"}}, Withholding{Only: []string{"a"}}},
		{Withholding{Only: []string{"a", "b"}}, Withholding{Only: []string{"b", "c"}}, Withholding{Only: []string{"b"}}},
		{Withholding{Only: []string{"a"}}, Withholding{Only: []string{"b"}}, Withholding{Only: []string{}}},
	} {
		if got := c.a.Union(c.b); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%+v and %+v: got %+v, want %+v", c.a, c.b, got, c.want)
		}
	}
}

func TestFormerNames(t *testing.T) {
	got := Withholding{Columns: []string{"pin", "ssn"}}.UnderFormerNames([]map[string]string{{"a": "b"}, {"b": "SSN"}}).Columns
	if !slices.Equal(got, []string{"a"}) {
		t.Errorf("got %q", got)
	}
}

func TestInactiveNames(t *testing.T) {
	long := strings.Repeat("é", 64)
	for name, want := range map[string]string{"a": "a_inactive_2", "b": "b_inactive_1", long: strings.Repeat("é", 53) + "_inactive_1"} {
		got := FreeName(name, "inactive", func(name string) bool { return name == "a_inactive_1" })
		if got != want || !IsInactiveName(got, name) || IsInactiveName(got, "c") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if a, b := ShortenName(long+"a"), ShortenName(long+"b"); a == b || len([]rune(a)) != 64 || ShortenName(long) != long {
		t.Errorf("shortened to %s and %s", a, b)
	}
}

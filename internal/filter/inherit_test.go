package filter

import (
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/transform"
)

func TestWhatEntriesInherit(t *testing.T) {
	type entry struct {
		from, to string
		mapping  transform.Mapping
	}
	ssn, idOnly := transform.Mapping{ExcludeColumns: []string{"ssn"}}, transform.Mapping{Columns: []string{"id"}}
	for _, c := range []struct {
		entries []entry
		want    string
	}{
		{[]entry{{"users", "a", ssn}, {"users", "b", transform.Mapping{}}}, "a:id,name b:id,name,ssn"},
		{[]entry{{"*", "a", ssn}, {"users", "b", transform.Mapping{}}}, "b:id,name"},
		{[]entry{{"*", "a", idOnly}, {"users", "b", transform.Mapping{}}}, "b:id"},
		{[]entry{{"*", "a", ssn}, {"users", "b", transform.Mapping{Columns: []string{"id", "ssn"}}}}, "b:id,ssn"},
		{[]entry{{"*", "a", ssn}, {"u*", "b", transform.Mapping{Columns: []string{"id", "ssn"}}}}, "a:id b:id"},
		{[]entry{{"users", "a", ssn}, {"*", "b", transform.Mapping{Mode: transform.CDCAppend}}}, "a:id,name b:id,name"},
		{[]entry{{"users", "a", ssn}, {"users", "b", transform.Mapping{}}, {"*", "c", transform.Mapping{Mode: transform.CDCAppend}}}, "a:id,name b:id,name,ssn c:id,name,ssn"},
		{[]entry{{"*", "a", ssn}, {from: "users"}}, "users:id,name a:id,name"},
		{[]entry{{"*", "a", idOnly}, {from: "users"}}, "users:id a:id"},
		{[]entry{{"*", "a", transform.Mapping{Mode: transform.CDCAppend, ExcludeColumns: []string{"ssn"}}}, {from: "users"}}, "users:id,name a:id,name"},
		{[]entry{{"users", "a", ssn}, {from: "users"}}, "users:id,name,ssn a:id,name"},
	} {
		var r Rules
		for _, e := range c.entries {
			p, err := ParsePattern(e.from, "d")
			if err != nil {
				t.Fatal(err)
			}
			if e.to != "" { // otherwise it is a bare pattern
				p.Settings = &TableSettings{Mapping: e.mapping, ToTable: e.to}
			}
			r.Tables = append(r.Tables, p)
		}
		var got []string
		for _, d := range r.Destinations(r.SourceName("d", "users")) {
			taken := slices.DeleteFunc([]string{"id", "name", "ssn"}, func(column string) bool { return !d.Includes(column) })
			got = append(got, d.Target.Table+":"+strings.Join(taken, ","))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v gives %s, want %s", c.entries, got, c.want)
		}
	}
}

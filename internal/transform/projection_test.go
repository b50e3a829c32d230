package transform

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/transform/schematest"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	id, primary   = `"id" int NOT NULL`, `PRIMARY KEY ("id")`
	shardColumns  = "_pipeline varchar(64) COLLATE utf8mb4_bin NOT NULL, " + sourceColumns
	sourceColumns = "_source_database varchar(64) COLLATE utf8mb4_bin NOT NULL, _source_table varchar(64) COLLATE utf8mb4_bin NOT NULL"
)

var commit = &change.Commit{Time: time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC), ID: "bin.1:4"}

func users() *schema.Table { return schematest.Table(id, `"age" int`, `"ssn" int`, primary) }

func project(t *testing.T, source *schema.Table, m Mapping) *Projection {
	t.Helper()
	p, err := Project(source, ResolvedMapping{Mapping: m}, Environment{Pipeline: "main"})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestProject(t *testing.T) {
	withoutB := Mapping{ExcludeColumns: []string{"b"}}
	for about, c := range map[string]struct {
		source  []string
		mapping Mapping
		want    string
	}{
		"a unique key that loses a column is a plain one": {
			[]string{id, `"a" int`, `"b" int`, primary, `UNIQUE KEY "ab" ("a","b")`, `KEY "b" ("b")`}, withoutB,
			"id int NOT NULL, a int, PRIMARY KEY (id), KEY ab (a)"},
		"what is computed from a withheld column": {
			[]string{id, `"b" int`, `"v" int GENERATED ALWAYS AS ("b") VIRTUAL`, `"s" int GENERATED ALWAYS AS ("b") STORED`, `CONSTRAINT "c" CHECK (("b" > 0))`}, withoutB,
			"id int NOT NULL, s int NULL"},
		"a rename reaches indexes and constraints": {
			[]string{id, primary, `CONSTRAINT "f" FOREIGN KEY ("id") REFERENCES "p" ("id")`, `CONSTRAINT "c" CHECK (("id" > 0))`}, Mapping{Rename: map[string]string{"id": "n"}},
			"n int NOT NULL, PRIMARY KEY (n), CONSTRAINT f FOREIGN KEY (n) REFERENCES p (id), CONSTRAINT c CHECK ((n > 0))"},
		"a declared key": {[]string{`"a" int`}, Mapping{Key: []string{"a"}}, "a int NOT NULL, PRIMARY KEY (a)"},
		"metadata":       {[]string{id}, Mapping{Metadata: true}, "id int NOT NULL, " + sourceColumns + ", _source_time datetime(6) NOT NULL"},
		"a shard has no counter": {
			[]string{id + " AUTO_INCREMENT", primary}, Mapping{Merge: true},
			"id int NOT NULL, " + shardColumns + ", PRIMARY KEY (_pipeline, _source_database, _source_table, id)"},
		"a shard without a key": {[]string{id}, Mapping{Merge: true}, "id int NOT NULL, " + shardColumns + ", KEY _shard (_pipeline, _source_database, _source_table)"},
		"an upserted table has one unique key": {
			[]string{id, `"a" int`, primary, `UNIQUE KEY "a" ("a")`}, Mapping{Mode: FullUpsert}, "id int NOT NULL, a int, PRIMARY KEY (id), KEY a (a)"},
		"appended loads": {[]string{id, primary}, Mapping{Mode: FullAppend}, "id int NULL, KEY _key (id)"},
		"a history": {
			[]string{id, `"a" int`, primary}, Mapping{Mode: CDCAppend},
			"id int NULL, a int NULL, _old_id int NULL, _op varchar(8) COLLATE utf8mb4_bin NOT NULL, _source_time datetime(6) NOT NULL, " +
				"_source_position varchar(600) COLLATE utf8mb4_bin NOT NULL, _seq bigint unsigned NOT NULL AUTO_INCREMENT, PRIMARY KEY (_seq), KEY _key (id)"},
	} {
		source := schematest.Table(c.source...)
		if got := schematest.Items(project(t, source, c.mapping).Final().Create); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", about, got, c.want)
		}
		if !reflect.DeepEqual(source, schematest.Table(c.source...)) {
			t.Errorf("%s: the source's definition has changed", about)
		}
	}
	if source := users(); project(t, source, Mapping{Where: "id > 5"}).Table != source {
		t.Error("a plain mirror must share the source's definition")
	}
}

func TestProjectRefuses(t *testing.T) {
	for want, c := range map[string]struct {
		source  *schema.Table
		mapping Mapping
	}{
		"would have no column":                   {users(), Mapping{Columns: []string{"other"}}},
		"would lose a column of its key PRIMARY": {users(), Mapping{ExcludeColumns: []string{"id"}}},
		"would have two columns named ID":        {users(), Mapping{Rename: map[string]string{"age": "ID"}}},
		"has the cursor ssn, which holds":        {users(), Mapping{Mode: IncrementalUpsert, Cursor: "ssn", ExcludeColumns: []string{"ssn"}}},
		"has no key, and full_upsert needs one":  {schematest.Table(id), Mapping{Mode: FullUpsert}},
		"has no stored column n for its key":     {schematest.Table(id), Mapping{Key: []string{"n"}}},
	} {
		if _, err := Project(c.source, ResolvedMapping{Mapping: c.mapping}, Environment{Pipeline: "main"}); !fault.Is(err, fault.MappingRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// row builds a row from values that commas separate. It is nil for "".
func row(values string) (r change.Row) {
	if values == "" {
		return nil
	}
	for value := range strings.SplitSeq(values, ",") {
		r = r.Append([]byte(value))
	}
	return r
}

func rowText(r change.Row) string {
	var values []string
	for _, cell := range r.Cells(nil) {
		if cell == nil {
			cell = []byte("NULL")
		}
		values = append(values, string(cell))
	}
	return strings.Join(values, ",")
}

func TestProjectorRow(t *testing.T) {
	for want, mapping := range map[string]Mapping{
		"1,30,555":                            {},
		"1,30":                                {ExcludeColumns: []string{"ssn"}},
		"1,555":                               {Inherited: Withholding{Columns: []string{"age"}}},
		"1,30,555,main,shop,t":                {Merge: true},
		"1,shop,t,2024-05-06 07:08:09.000000": {Columns: []string{"id"}, Metadata: true},
	} {
		p, projector := project(t, users(), mapping), Projector{Arena: &change.Arena{}}
		got := projector.Change(p, change.Change{Table: p.Source, After: row("1,30,555"), Commit: commit})
		if rowText(got.After) != want || got.Before != nil || got.Table != p.Table {
			t.Errorf("got %s, want an insert of %s", rowText(got.After), want)
		}
	}
}

func TestHistoryRow(t *testing.T) {
	p, projector := project(t, users(), Mapping{Mode: CDCAppend, ExcludeColumns: []string{"ssn"}}), Projector{Arena: &change.Arena{}}
	for _, c := range []struct{ before, after, want string }{
		{"", "1,30,555", "1,30,NULL,insert"},
		{"1,30,555", "2,31,555", "2,31,1,update"},
		{"2,31,555", "", "2,31,NULL,delete"},
	} {
		got := projector.HistoryRow(p, change.Change{Before: row(c.before), After: row(c.after), Commit: commit})
		if want := c.want + ",2024-05-06 07:08:09.000000,bin.1:4,NULL"; rowText(got.After) != want || got.Before != nil || got.Table != p.AppendTable {
			t.Errorf("got %s, want an insert of %s", rowText(got.After), want)
		}
	}
}

func TestRedactKeepsWhatAnyDestinationIncludes(t *testing.T) {
	all := []*Projection{project(t, users(), Mapping{Columns: []string{"id"}}), project(t, users(), Mapping{ExcludeColumns: []string{"ssn"}})}
	projector := Projector{Arena: &change.Arena{}}
	if got := rowText(projector.BlankUnused(row("1,30,555"), all)); got != "1,30,NULL" {
		t.Errorf("got %s", got)
	}
}

func TestCarrySavepoints(t *testing.T) {
	to := &change.Batch{Changes: make([]change.Change, 4)}
	rest := CarrySavepoints(to, []change.Savepoint{{Before: 2, Name: "a"}, {Before: 3, Name: "b"}}, 2)
	if !slices.Equal(to.Savepoints, []change.Savepoint{{Before: 4, Name: "a"}}) || !slices.Equal(rest, []change.Savepoint{{Before: 3, Name: "b"}}) {
		t.Errorf("carried %v, and left %v", to.Savepoints, rest)
	}
}

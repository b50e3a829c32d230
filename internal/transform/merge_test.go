package transform

import (
	"slices"
	"testing"

	"github.com/replicatord/replicatord/internal/transform/schematest"
	"github.com/replicatord/replicatord/pkg/schema"
)

func renamed(t *schema.Table, table string) *schema.Table {
	copied := *t
	copied.Name.Table = table
	return &copied
}

func TestMerge(t *testing.T) {
	const (
		insert = "INSERT INTO shop.t (id, a) SELECT s.id, s.a FROM shop.stage s"
		upsert = "UPDATE shop.stage s JOIN shop.t t ON t.id=s.id SET t.id=s.id, t.a=s.a; " + insert + " WHERE NOT EXISTS (SELECT 1 FROM shop.t t WHERE t.id=s.id)"
	)
	source, wider := schematest.Table(id, `"a" int`, primary), schematest.Table(id, `"a" int`, `"note" int`, primary)
	for about, c := range map[string]struct {
		mapping Mapping
		target  *schema.Table
		keeps   bool
		want    string
	}{
		"a replacement": {Mapping{}, source, false, "DELETE FROM shop.t WHERE TRUE; " + insert},
		"a DBA's column keeps its values": {Mapping{}, wider, false,
			"DELETE FROM shop.t WHERE TRUE AND NOT EXISTS (SELECT 1 FROM shop.stage s WHERE shop.t.id=s.id); " + upsert},
		"an upsert": {Mapping{Mode: FullUpsert}, source, true, upsert},
		"an append": {Mapping{Mode: FullAppend}, source, true, insert},
		"an incremental append": {Mapping{Mode: IncrementalAppend, Cursor: "a"}, source, true,
			insert + " WHERE NOT EXISTS (SELECT 1 FROM shop.t t WHERE t.id=s.id AND t.a<=>s.a)"},
		"a history": {Mapping{Mode: CDCAppend}, source, true,
			"INSERT INTO shop.t (id, a, _op, _source_time, _source_position) SELECT s.id, s.a, 'copy', '2024-05-06 07:08:09.000000', 'bin.1:4' FROM shop.stage s"},
	} {
		p := project(t, source, c.mapping)
		var statements []string
		for _, s := range p.Merge(renamed(p.Table, "stage"), c.target, c.keeps, true, commit).Statements {
			statements = append(statements, s.SQL)
		}
		if got := schematest.Compact(statements...); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", about, got, c.want)
		}
	}
}

func TestMergeLooksForKeysThatCollideOnTheTarget(t *testing.T) {
	source := schematest.Table(`"id" varchar(9) NOT NULL`, primary)
	target := schematest.Table(`"id" varchar(9) COLLATE utf8mb4_general_ci NOT NULL`, primary)
	got := project(t, source, Mapping{}).Merge(renamed(source, "stage"), target, true, false, commit).Collision
	if want := "SELECT 1 FROM shop.stage s GROUP BY CONVERT(s.id USING utf8mb4) COLLATE utf8mb4_general_ci HAVING COUNT(*)>1 LIMIT 1"; schematest.Compact(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestMergeWithoutKeyCorrectsTheNumberOfDuplicates(t *testing.T) {
	const digest = "CONVERT(SHA2(CONCAT_WS(',','',IFNULL(CONCAT(id,''),'N')),256) USING ascii)"
	source := schematest.Table(id)
	plan := project(t, source, Mapping{}).Merge(renamed(source, "stage"), schematest.Table(id, `"note" int`), false, true, commit)
	for lacking, want := range map[int64]string{
		-2: "DELETE FROM shop.t WHERE TRUE AND " + digest + "='d' LIMIT 2",
		3:  "INSERT INTO shop.t (id) SELECT s.id FROM (SELECT id FROM shop.stage WHERE " + digest + "='d' LIMIT 3) s",
	} {
		if got := schematest.Compact(plan.Duplicates.Statement("d", lacking).SQL); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAShardTouchesOnlyItsOwnRows(t *testing.T) {
	const sameSource = "_source_database='shop' AND _source_table='t'"
	p := project(t, users(), Mapping{Merge: true})
	merged := renamed(schematest.Table(id, `"at" timestamp NULL ON UPDATE CURRENT_TIMESTAMP`), "all")
	for _, c := range [][2]string{
		{p.RemoveRowsSQL(merged.Name, nil), "DELETE FROM shop.all WHERE TRUE AND _pipeline='main' AND " + sameSource},
		{p.WritersSQL(merged.Name), "SELECT DISTINCT _pipeline FROM shop.all WHERE " + sameSource + " ORDER BY 1"},
		{p.TakeOverSQL(merged, "old"), "UPDATE shop.all SET _pipeline='main', at=at WHERE _pipeline='old' AND " + sameSource},
		{p.MarkerSQL(merged.Name, MarkTruncate, commit), "INSERT INTO shop.all (_op, _source_time, _source_position, _pipeline, _source_database, _source_table) " +
			"VALUES ('truncate', '2024-05-06 07:08:09.000000', 'bin.1:4', 'main', 'shop', 't')"},
	} {
		if got := schematest.Compact(c[0]); got != c[1] {
			t.Errorf("got  %s\nwant %s", got, c[1])
		}
	}
}

func TestNewlyWithheld(t *testing.T) {
	p := project(t, users(), Mapping{Rename: map[string]string{"ssn": "tax"}})
	now := ResolvedMapping{Mapping: Mapping{ExcludeColumns: []string{"ssn"}}}
	if got := p.NewlyWithheld(now, []string{"note", "tax_inactive_1"}); !slices.Equal(got, []string{"tax", "tax_inactive_1"}) {
		t.Errorf("got %q", got)
	}
	now.ExcludeColumns = []string{"id", "ssn"}
	if got := p.NewlyWithheldInInactive(now, users()); !slices.Equal(got, []string{"ssn"}) {
		t.Errorf("in an inactive table, got %q", got)
	}
}

func TestEraseColumnsSQL(t *testing.T) {
	for _, c := range []struct {
		target []string
		ours   *schema.Table
		want   string
	}{
		{[]string{id}, nil, ""},
		{[]string{`"ssn" int`, `"at" timestamp NULL ON UPDATE CURRENT_TIMESTAMP`}, nil, "UPDATE shop.t t SET t.ssn=NULL, t.at=t.at WHERE TRUE"},
		{[]string{`"ssn" int NOT NULL DEFAULT '0'`}, nil, "UPDATE shop.t t SET t.ssn=DEFAULT WHERE TRUE"},
		{[]string{`"ssn" int NOT NULL DEFAULT '0'`, `UNIQUE KEY "u" ("ssn")`}, nil,
			"ALTER TABLE shop.t MODIFY ssn int NULL DEFAULT '0'; UPDATE shop.t t SET t.ssn=NULL WHERE TRUE"},
		{[]string{id, `"ssn" int`}, renamed(users(), "stage"), "UPDATE shop.t t JOIN shop.stage s ON TRUE AND t.id=s.id SET t.ssn=NULL WHERE TRUE"},
	} {
		statements := project(t, users(), Mapping{}).EraseColumnsSQL(schematest.Table(c.target...), []string{"ssn"}, c.ours)
		if got := schematest.Compact(statements...); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

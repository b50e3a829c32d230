package translate

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/transform/schematest"
	"github.com/replicatord/replicatord/pkg/schema"
)

const id, primary = `"id" int NOT NULL`, `PRIMARY KEY ("id")`

var (
	mysql57 = server.Info{Version: 50744}
	mysql84 = server.Info{Version: 80402}
	mariaDB = server.Info{Version: 101106, MariaDB: true}

	table = schematest.Table
)

// between returns a translator that sends all of shop to the database copy.
func between(source, target server.Info, policy filter.Policy) Translator {
	collations := map[string]string{"utf8mb4_bin": "utf8mb4_bin", "utf8mb4_unicode_520_ci": "utf8mb4_unicode_520_ci", "utf8mb3_general_ci": "utf8_general_ci"}
	if target == mysql84 {
		collations["utf8mb4_0900_ai_ci"] = "utf8mb4_0900_ai_ci"
	}
	return Translator{
		Rules:   &filter.Rules{Tables: []filter.Pattern{filter.Everything("shop")}, SourceDatabase: "shop", TargetDatabase: "copy", DefaultPolicy: policy},
		Servers: Servers{Source: source, Target: target, TargetCollations: collations},
	}
}

func sameSeries(policy filter.Policy) Translator { return between(mysql84, mysql84, policy) }

// wantError checks that there is no error if want is "", and otherwise one with this code whose text holds want.
func wantError(t *testing.T, err error, code fault.Code, want string) {
	t.Helper()
	if want == "" && err != nil || want != "" && (!fault.Is(err, code) || !strings.Contains(err.Error(), want)) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestTargetCollation(t *testing.T) {
	for source, want := range map[string]string{
		"utf8mb4_bin": "utf8mb4_bin", "utf8mb4_0900_ai_ci": "utf8mb4_unicode_520_ci", "utf8mb4_0900_as_cs": "utf8mb4_bin", "utf8mb4_0900_bin": "utf8mb4_bin",
		"utf8mb4_unicode_520_nopad_ci": "utf8mb4_unicode_520_ci", "utf8mb3_general_ci": "utf8_general_ci", "gb18030_bin": "",
	} {
		if got := between(mysql84, mysql57, filter.Follow).Servers.TargetCollation(source); got != want {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
}

func TestTranslateForAnotherSeries(t *testing.T) {
	for _, c := range []struct {
		source, target server.Info
		item, want     string
	}{
		{mysql84, mariaDB, `"a" json`, ", a longtext COLLATE utf8mb4_bin"},
		{mariaDB, mysql84, `"a" uuid NOT NULL`, ", a binary(16) NOT NULL"},
		{mariaDB, mysql84, `"a" inet4`, ", a binary(4)"},
		{mysql84, mysql57, `"a" varchar(9) COLLATE utf8mb4_0900_ai_ci DEFAULT 'x'`, ", a varchar(9) COLLATE utf8mb4_unicode_520_ci DEFAULT 'x'"},
		{mysql84, mariaDB, `"a" int GENERATED ALWAYS AS (("id" + 1)) STORED`, ", a int"},
		{mysql84, mariaDB, `"a" int GENERATED ALWAYS AS ("id") VIRTUAL NOT NULL`, ", a int GENERATED ALWAYS AS (id) VIRTUAL"},
		{mysql84, mysql57, `"a" int DEFAULT (("id" + 1))`, ", a int"},
		{mariaDB, mysql84, `"a" text DEFAULT 'x'`, ", a text"},
		{mariaDB, mysql57, `"a" int INVISIBLE DEFAULT NULL CHECK ("a" > 0)`, ", a int DEFAULT NULL"},
		{mysql84, mysql57, `CONSTRAINT "c" CHECK (("id" > 0))`, ""},
		{mariaDB, mysql84, `KEY "k" ("id") IGNORED`, ", KEY k (id)"},
	} {
		got, err := between(c.source, c.target, filter.Follow).Translate(table(id, c.item))
		if items := schematest.Items(got.SQL("t")); err != nil || items != "id int NOT NULL"+c.want {
			t.Errorf("%s: got %s, %v", c.item, items, err)
		}
	}
	_, err := between(mysql84, mariaDB, filter.Follow).Translate(table(`"a" text COLLATE gb18030_bin`))
	wantError(t, err, fault.Unsupported, "column a of shop.t has the collation gb18030_bin")
}

func TestTranslateRemovesSystemVersioning(t *testing.T) {
	source := table(id, `"s" timestamp(6) GENERATED ALWAYS AS ROW START`, `PERIOD FOR SYSTEM_TIME ("s", "e")`)
	source.Versioned = true
	source.Create += " WITH SYSTEM VERSIONING"
	got, err := between(mariaDB, mariaDB, filter.Follow).Translate(source)
	if sql := schematest.Compact(got.SQL("t")); err != nil || sql != "CREATE TABLE t ( id int NOT NULL, s timestamp(6) NOT NULL ) ENGINE=InnoDB" {
		t.Errorf("got %s, %v", sql, err)
	}
}

func TestHoldsAllValues(t *testing.T) {
	for _, c := range []struct {
		wide, narrow string
		want         bool
	}{
		{"bigint", "int", true}, {"int", "bigint", false}, {"bigint", "int unsigned", true}, {"int", "int unsigned", false}, {"bigint unsigned", "int", false},
		{"decimal(7,3)", "decimal(6,2)", true}, {"decimal(6,3)", "decimal(6,2)", false}, {"double", "float", true}, {"float", "double", false},
		{"varchar(9)", "char(9)", true}, {"char(20)", "varchar(9)", false}, {"text", "varchar(9)", true}, {"varchar(9)", "varchar(9) COLLATE latin1_bin", false},
		{"varchar(9)", "varchar(20) COLLATE ascii_bin", false}, {"varbinary(9)", "binary(4)", true}, {"binary(9)", "binary(4)", false},
		{"datetime(6)", "datetime", true}, {"datetime", "timestamp", false}, {"enum('a','b')", "enum('a')", true}, {"enum('b','a')", "enum('a')", false},
	} {
		columns := table(`"a" `+c.wide, `"b" `+c.narrow).Columns
		if holdsAllValues(columns[0], columns[1]) != c.want {
			t.Errorf("%s holds every %s: got %t", c.wide, c.narrow, !c.want)
		}
	}
}

func TestCheckMirror(t *testing.T) {
	for want, target := range map[string]*schema.Table{
		"":                                       table(`"id" int(11) NOT NULL`, `"a" int`, `"old" int`, primary, `KEY "k" ("a")`),
		"it lacks column a":                      table(id, primary),
		"column a is bigint, not int":            table(id, `"a" bigint`, primary),
		"it has the extra column b":              table(id, `"a" int`, `"b" int`, primary),
		"its unique keys are [], not [(id)]":     table(id, `"a" int`),
		"unique keys are [(a) (id)], not [(id)]": table(id, `"a" int`, primary, `UNIQUE KEY "u" ("a")`),
	} {
		wantError(t, sameSeries(filter.Follow).Servers.CheckMirror(table(id, `"a" int`, primary), target, []string{"old"}), fault.TargetMismatch, want)
	}
}

func TestCheckSameCascades(t *testing.T) {
	const key = `CONSTRAINT "f" FOREIGN KEY ("id") REFERENCES "p" ("id")`
	plain, cascading := table(id, key), table(id, key+" ON DELETE CASCADE")
	for want, c := range map[string][2]*schema.Table{
		"": {cascading, cascading},
		"it lacks the foreign key (id) on delete CASCADE": {cascading, plain},
		"it has the extra foreign key (id)":               {plain, cascading},
	} {
		tr := sameSeries(filter.Follow)
		wantError(t, tr.CheckSameCascades(c[0], c[1], tr.Rules.Chooses), fault.TargetMismatch, want)
	}
}

func TestCheckPolicy(t *testing.T) {
	for _, c := range []struct {
		policy filter.Policy
		after  *schema.Table
		want   string
	}{
		{filter.Follow, table(id), ""},
		{filter.Strict, table(id, `"a" int`), ""},
		{filter.Strict, table(id, `"a" int`, `"b" int`), "+ `b` int"},
		{filter.NullableAdd, table(id, `"b" int`, `"a" int`), ""},
		{filter.NullableAdd, table(id, `"a" int`, `"b" int NOT NULL`), "+ `b` int NOT NULL"},
		{filter.NullableAdd, table(id), "- `a` int"},
		{filter.NullableAdd, table(`"a" int`, id), "the order of its columns changes"},
	} {
		wantError(t, sameSeries(c.policy).CheckPolicy(c.after.Name, table(id, `"a" int`), c.after), fault.SchemaRefused, c.want)
	}
}

func TestGeneratedConstraintNames(t *testing.T) {
	source := table(id, `CONSTRAINT "t_ibfk_2" FOREIGN KEY ("id") REFERENCES "p" ("id")`, `CONSTRAINT "mine" CHECK (("id" > 0))`)
	to := schema.Name{Database: "shop", Table: "u"}
	for _, c := range []struct {
		got  *schema.Table
		want string
	}{
		{RenameTable(source, to, nil), "id int NOT NULL, CONSTRAINT u_ibfk_2 FOREIGN KEY (id) REFERENCES shop.p (id), CONSTRAINT mine CHECK ((id > 0))"},
		{Servers{Source: mysql84}.CreateLike(source, to), "id int NOT NULL, CONSTRAINT u_chk_1 CHECK ((id > 0))"},
		{Servers{Source: mariaDB}.CreateLike(source, to), "id int NOT NULL, CONSTRAINT mine CHECK ((id > 0))"},
	} {
		if got := schematest.Items(c.got.Create); got != c.want || c.got.Name != to {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}

func TestAdditions(t *testing.T) {
	const inactive = " NULL COMMENT 'inactive: dropped on the source'"
	before, after, shadow := table(id, `"a" int`, primary), table(id, primary), schema.Name{Database: "shop", Table: "new"}
	existing := table(id, `"a" int`, `"note" int`, primary, `KEY "k" ("note")`)
	for _, c := range []struct {
		policy       filter.Policy
		withheld     []string
		clauses, set string
	}{
		{filter.Follow, nil, "ADD note int, ADD KEY k (note)", "n.note=o.note"},
		{filter.Keep, nil, "ADD a int" + inactive + ", ADD note int, ADD KEY k (note)", "n.a=o.a, n.note=o.note"},
		{filter.Keep, []string{"a"}, "ADD note int, ADD KEY k (note)", "n.note=o.note"},
	} {
		additions := sameSeries(c.policy).Additions(existing, before, after, nil, c.withheld)
		fill, possible := additions.FillSQL(shadow, existing, after)
		want := "ALTER TABLE shop.new " + c.clauses + "; UPDATE shop.new n JOIN shop.t o ON n.id=o.id SET " + c.set
		if got := schematest.Compact(additions.AlterSQL(shadow), fill); got != want || !possible {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestMoveConstraints(t *testing.T) {
	before := table(id, `"a" int`)
	existing := table(id, `"a" int`, `CONSTRAINT "f" FOREIGN KEY ("id") REFERENCES "p" ("id")`, `CONSTRAINT "c" CHECK (("a" > 0))`)
	const addKey = "ALTER TABLE shop.t ADD CONSTRAINT f FOREIGN KEY (id) REFERENCES shop.p (id)"
	for _, c := range []struct {
		after    *schema.Table
		complete bool
		want     string
	}{
		{before, true, "SELECT 1 FROM shop.new WHERE NOT (((a > 0))) LIMIT 1; ALTER TABLE shop.t DROP FOREIGN KEY f, DROP CHECK c; " +
			"ALTER TABLE shop.t ADD CONSTRAINT c CHECK ((a > 0)); " + addKey},
		{table(id), false, "; ALTER TABLE shop.t DROP FOREIGN KEY f; " + addKey},
	} {
		m := sameSeries(filter.Follow).Servers.MoveConstraints(existing, before, c.after, schema.Name{Database: "shop", Table: "new"}, nil, true)
		if got := schematest.Compact(append([]string{m.Violated, m.Drop}, m.Add...)...); got != c.want || m.Complete != c.complete {
			t.Errorf("got  %s, complete: %t\nwant %s", got, m.Complete, c.want)
		}
	}
}

package filter

import (
	"reflect"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// entry is a pattern in the database shop, with settings unless they are nil.
func entry(t *testing.T, text string, settings *TableSettings) Pattern {
	t.Helper()
	p, err := ParsePattern(text, "shop")
	if err != nil {
		t.Fatal(err)
	}
	p.Settings = settings
	return p
}

func excluding(columns ...string) *TableSettings {
	return &TableSettings{Mapping: transform.Mapping{ExcludeColumns: columns}}
}

func historyIn(table string) *TableSettings {
	return &TableSettings{Mapping: transform.Mapping{Mode: transform.CDCAppend}, ToTable: table}
}

func TestDestinations(t *testing.T) {
	all := entry(t, "*", nil)
	for about, c := range map[string]struct {
		rules       Rules
		table, want string
	}{
		"a bare pattern":           {Rules{Tables: []Pattern{all}}, "t", "shop.t (primary)"},
		"no pattern matches":       {Rules{Tables: []Pattern{entry(t, "u", nil)}}, "t", ""},
		"an exclusion wins":        {Rules{Tables: []Pattern{entry(t, "t", nil)}, Exclude: []Pattern{all}}, "t", ""},
		"another database":         {Rules{Tables: []Pattern{all}, SourceDatabase: "shop", TargetDatabase: "copy"}, "t", "copy.t (primary)"},
		"a target in lower case":   {Rules{Tables: []Pattern{all}, TargetFoldsNames: true}, "T", "shop.t (primary)"},
		"stars in to":              {Rules{Tables: []Pattern{entry(t, "*", &TableSettings{ToDatabase: "*_2", ToTable: "x_*"})}}, "t", "shop_2.x_t (primary)"},
		"an entry replaces a star": {Rules{Tables: []Pattern{all, entry(t, "t", &TableSettings{ToTable: "u"})}}, "t", "shop.u (primary)"},
		"a history adds to a star": {Rules{Tables: []Pattern{all, entry(t, "t", historyIn("*_log"))}}, "t", "shop.t (primary), shop.t_log"},
		"a history is not primary": {Rules{Tables: []Pattern{entry(t, "t", historyIn("log"))}}, "t", "shop.log"},
		"two mirrors":              {Rules{Tables: []Pattern{entry(t, "t", &TableSettings{ToTable: "u"}), entry(t, "t", nil)}}, "t", "shop.t (primary), shop.u"},
		"a tool's copy":            {Rules{Tables: []Pattern{all}}, "_t_gho", "shop._t_gho (primary)"},
		"a copy of withheld data":  {Rules{Tables: []Pattern{all, entry(t, "t", excluding("ssn"))}}, "_t_gho", ""},
		"a copy of an exclusion":   {Rules{Tables: []Pattern{all}, Exclude: []Pattern{entry(t, "t", nil)}}, "__t_20240101120000_del", ""},
	} {
		var got []string
		for _, d := range c.rules.Destinations(name("shop", c.table)) {
			got = append(got, d.Target.String()+map[bool]string{true: " (primary)"}[d.Primary])
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %q", about, got, c.want)
		}
	}
}

func TestWhatSettingsRequire(t *testing.T) {
	for about, c := range map[string]struct {
		settings                    *TableSettings
		mappings, details, triggers bool
	}{
		"a bare pattern": {},
		"a history":      {settings: historyIn("log"), mappings: true, details: true},
		"triggers":       {settings: &TableSettings{Triggers: true}, mappings: true, triggers: true},
	} {
		r := Rules{Tables: []Pattern{entry(t, "t", c.settings)}}
		if r.HasMappings() != c.mappings || r.NeedsDetails() != c.details || r.AllowsTriggers() != c.triggers {
			t.Errorf("%s: mappings %t, details %t, triggers %t", about, r.HasMappings(), r.NeedsDetails(), r.AllowsTriggers())
		}
	}
}

func TestWithholding(t *testing.T) {
	second := excluding("ssn")
	second.ToTable = "u"
	r := Rules{
		Tables:  []Pattern{entry(t, "t", excluding("pin", "ssn")), entry(t, "t", second)},
		Exclude: []Pattern{entry(t, "*.vault", nil), entry(t, "tmp_*", nil)},
	}
	for table, want := range map[string]transform.Withholding{"t": {Columns: []string{"ssn"}}, "vault": {Table: true}, "tmp_1": {}} {
		if got := r.Withholding(name("shop", table)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", table, got, want)
		}
	}
}

func TestPolicy(t *testing.T) {
	r := rules(t, "a.*", "a.t*", "a.t1")
	r.DefaultPolicy, r.Tables[0].Policy, r.Tables[1].Policy = Follow, Keep, Strict
	for table, want := range map[schema.Name]Policy{name("a", "u"): Keep, name("a", "t1"): Strict, name("b", "t"): Follow} {
		if got := r.Policy(table); got != want || got.Refuses() != (want == Strict) {
			t.Errorf("%s: got %s, want %s", table, got, want)
		}
	}
}

func TestParsePattern(t *testing.T) {
	for text, want := range map[string]string{"t": "shop.t", "a*.*": "a*.*", "`a`.`b.c`": "a.`b.c`", "`a``b`": "shop.`a``b`", "a.b.c": "", "": "", "a.": ""} {
		p, err := ParsePattern(text, "shop")
		if want == "" && !fault.Is(err, fault.ConfigInvalid) || want != "" && (err != nil || p.Canonical() != want) {
			t.Errorf("%q: got %q, %v; want %q", text, p.Canonical(), err, want)
		}
	}
	for text, want := range map[string][2]string{"*_log": {"", "*_log"}, "archive.*": {"archive", "*"}} {
		if database, table, err := ParseTo(text); err != nil || [2]string{database, table} != want {
			t.Errorf("to: %s gives %q, %q, %v", text, database, table, err)
		}
	}
}

package filter

import (
	"testing"

	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

func TestReversedRulesLeadBack(t *testing.T) {
	r := Rules{SourceDatabase: "shop", TargetDatabase: "copy", Exclude: []Pattern{entry(t, "*.tmp_*", nil)}, Tables: []Pattern{
		entry(t, "sh*.*", nil),
		entry(t, "shop.users", &TableSettings{ToTable: "people", Mapping: transform.Mapping{Rename: map[string]string{"mail": "Address"}}}),
		entry(t, "crm.a_*", &TableSettings{ToDatabase: "old_*"}),
		entry(t, "crm.b", &TableSettings{ToDatabase: "sales", ToTable: "crm_*"}),
		entry(t, "logs.*", &TableSettings{ToTable: "x_*"}),
	}}
	back := r.Reversed([]schema.Name{name("copy", "own")})
	for _, source := range []schema.Name{name("shop", "orders"), name("shop", "users"), name("ship", "orders"), name("crm", "a_1"), name("crm", "b")} {
		copied := r.Destinations(source)[0].Target
		if home := back.Destinations(copied); len(home) != 1 || home[0].Target != source {
			t.Errorf("%s goes to %s, and that to %+v", source, copied, home)
		}
	}
	if rename := back.Destinations(name("copy", "people"))[0].Rename; len(rename) != 1 || rename["address"] != "mail" {
		t.Errorf("the columns are renamed by %v", rename)
	}
	for _, stays := range []schema.Name{name("copy", "own"), name("copy", "tmp_1"), name("ship", "tmp_1"), name("logs", "x_a"), name("sales", "other"), name("old_crm", "b")} {
		if back.Chooses(stays) {
			t.Errorf("%s is brought back", stays)
		}
	}
}

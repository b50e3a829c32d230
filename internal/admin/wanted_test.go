package admin

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

func TestUnmetByRecords(t *testing.T) {
	users := schema.Name{Database: "shop", Table: "users"}
	excluding := func(columns ...string) transform.Mapping { return transform.Mapping{ExcludeColumns: columns} }
	stored := []*tablestate.Table{{Source: users, Target: users, Plan: tablestate.Plan{Mapping: transform.ResolvedMapping{Mapping: excluding("ssn")}}}}
	for _, c := range []struct {
		name     string
		settings *filter.TableSettings
		records  []*tablestate.Table
		want     string
	}{
		{"the same mapping", &filter.TableSettings{Mapping: excluding("ssn")}, stored, ""},
		{"no mapping", nil, stored, ""},
		{"no record", nil, nil, "does not have it"},
		{"another excluded column", &filter.TableSettings{Mapping: excluding("email", "ssn")}, stored, "does not write shop.users to shop.users"},
		{"another target", &filter.TableSettings{Mapping: excluding("ssn"), ToTable: "people"}, stored, "does not write shop.users to shop.people"},
	} {
		entry := filter.Only(users)
		entry.Settings = c.settings
		got := unmetByRecords(filter.Rules{Tables: []filter.Pattern{entry}}, []schema.Name{users}, c.records)
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

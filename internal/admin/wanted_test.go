package admin

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

var users = schema.Name{Database: "shop", Table: "users"}

func excluding(columns ...string) transform.Mapping {
	return transform.Mapping{ExcludeColumns: columns}
}

func withoutSSN() *tablestate.Table {
	return &tablestate.Table{Source: users, Target: users, Plan: tablestate.Plan{Mapping: transform.ResolvedMapping{Mapping: excluding("ssn")}}}
}

// file is a configuration file with one entry, which is for users.
func file(settings *filter.TableSettings) wanted {
	entry := filter.Only(users)
	entry.Settings = settings
	return wanted{Rules: filter.Rules{Tables: []filter.Pattern{entry}}, withMappings: true}
}

func TestUnmet(t *testing.T) {
	stored, onlyURLs := []*tablestate.Table{withoutSSN()}, wanted{Rules: file(nil).Rules}
	for _, c := range []struct {
		name    string
		wanted  wanted
		records []*tablestate.Table
		want    string
	}{
		{"the same mapping", file(&filter.TableSettings{Mapping: excluding("ssn")}), stored, ""},
		{"only the URLs", onlyURLs, stored, ""},
		{"no record", onlyURLs, nil, "does not have it"},
		{"no mapping", file(nil), stored, "does not write shop.users to shop.users"},
		{"another excluded column", file(&filter.TableSettings{Mapping: excluding("email", "ssn")}), stored, "does not write shop.users to shop.users"},
		{"another target", file(&filter.TableSettings{Mapping: excluding("ssn"), ToTable: "people"}), stored, "does not write shop.users to shop.people"},
	} {
		if got := c.wanted.unmet([]schema.Name{users}, c.records); !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestChangesHeldBack(t *testing.T) {
	held, err := withoutSSN().Apply(tablestate.ErrorIsolated{Cause: fault.New(fault.TableHeldBack, "it has a column tax", "")})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name   string
		wanted wanted
		want   bool
	}{
		{"the same mapping", file(&filter.TableSettings{Mapping: excluding("ssn")}), false},
		{"only the URLs", wanted{Rules: file(nil).Rules}, false},
		{"the column is excluded", file(&filter.TableSettings{Mapping: excluding("ssn", "tax")}), true},
		{"the table is not chosen", wanted{withMappings: true}, false},
		{"the table is excluded", wanted{Rules: filter.Rules{Exclude: []filter.Pattern{filter.Only(users)}}, withMappings: true}, true},
	} {
		if got := c.wanted.changesHeldBack([]*tablestate.Table{&held}); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

package withheld

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/transform"
)

func TestAColumnThatOnlyOneDestinationTakes(t *testing.T) {
	const (
		held     = "held back"
		excluded = "users-ssn users>full"
		listed   = "users=id,name users>full"
		usual    = "id,name,ssn,created"
		renamed  = "id,name,tax,created"
	)
	// Edited is the configuration after the steps, if that is another. Want has the columns of each destination.
	for _, c := range []struct{ rules, steps, edited, table, columns, want string }{
		{excluded, "", "", "users", usual, "users:created,id,name full:created,id,name,ssn"},
		{excluded, "change users ssn tax", "", "users", renamed, "users:created,id,name full:created,id,name,tax"},
		{excluded, "like _users_new users; change _users_new ssn tax; rename _users_new users", "", "users", renamed, "users:created,id,name full:created,id,name,tax"},
		{excluded, "add users n", "", "users", "id,ssn,n", "users:id,n full:id,n,ssn"},
		{excluded, "rename users x", "", "x", usual, "x:created,id,name"},
		{excluded, "like x users; change x ssn tax", "", "x", renamed, "x:created,id,name"},
		{excluded, "rename users x; rename x users", "", "users", usual, "users:created,id,name full:created,id,name,ssn"},
		{excluded, "create x " + usual, "", "x", usual, held},
		{excluded, "", "", "users", renamed, held},
		{excluded, "", "users-ssn,tax? users>full", "users", renamed, "users:created,id,name full:created,id,name,tax"},
		{"users-ssn users-ssn>log", "", "users-ssn,tax? users-ssn>log", "users", renamed, held},
		{excluded, "", "users-ssn,tax? users-tax>full?", "users", renamed, "users:created,id,name full:created,id,name"},
		{excluded, "change users ssn tax", "users-ssn users-ssn>full", "users", renamed, "users:created,id,name full:created,id,name"},
		{excluded, "change users ssn tax", "users-ssn users-name,ssn>full", "users", renamed, "users:created,id,name full:created,id"},
		{"users-created users>full orders-created orders>whole", "like x users; rename x users; like x orders; rename x orders", "", "orders", "id,created", "orders:id whole:created,id"},
		{listed, "", "users=id,name users>full users-ssn>most", "users", usual, "users:id,name full:created,id,name,ssn most:created,id,name"},
		{excluded, "", "", "x", "id,ssn,ship,port", "x:id,port,ship,ssn"},
		{excluded, "change users ssn tax", "users-ssn>other users>whole", "users", renamed, "other:created,id,name whole:created,id,name,tax"},
		{excluded, "change users ssn tax", "users>full", "users", renamed, "full:created,id,name,tax"},
		{excluded, "rename users x", "x-name? x>y", "x", usual, "x:created,id y:created,id,name"},
		{excluded, "like _users_new users; change _users_new name nm; change _users_new ssn name; rename _users_new users", "", "users", "id,nm,name,created", "users:created,id,nm full:created,id,name,nm"},
		{excluded, "like _users_new users; change _users_new ssn tax; rename _users_new users; create x " + renamed, "", "x", renamed, held},
		{excluded, "", "!nothing?", "users", usual, "users:created,id,name"},
		{listed, "", "", "users", usual, "users:id,name full:created,id,name,ssn"},
		{listed, "rename users x", "", "x", usual, "x:id,name"},
		{listed, "like x users; change x name called; change x ssn name; rename x users", "", "users", "id,called,name", held},
		{listed, "", "", "x", usual, held},
	} {
		config := configuration(t, c.rules)
		l, _ := started(t, config, shop())
		play(t, l, config.Rules, c.steps)
		l = reloaded(t, l)
		if c.edited != "" {
			config = configuration(t, c.edited)
		}
		got := []string{held}
		if l.CheckTable(config.Rules, Candidate{Name: name(c.table), Columns: columns(c.columns)}) == nil {
			got = nil
			for _, d := range config.Destinations(name(c.table)) {
				mapping := transform.ResolvedMapping{Mapping: d.Mapping}
				mapping.Inherited = l.Inherited(config.Rules, name(c.table), d.Target, d.Mapping)
				got = append(got, d.Target.Table+":"+strings.Join(slices.DeleteFunc(columns(c.columns), mapping.Withholds), ","))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("with %s, after %q and the edit %q, %s (%s) gives %s, want %s", c.rules, c.steps, c.edited, c.table, c.columns, got, c.want)
		}
	}
}

func TestSuchAColumnCanBeDisclosed(t *testing.T) {
	config, s := configuration(t, "users-ssn users>full"), shop()
	l, records := started(t, config, s)
	play(t, l, config.Rules, "like x users")
	s["x"] = s["users"]
	disclosures := l.Disclosures(config.Rules, s, records)
	if want := []Disclosure{{Table: name("x"), What: "the columns ssn"}}; !reflect.DeepEqual(disclosures, want) {
		t.Fatalf("got %v, want %v", disclosures, want)
	}
	l.Allow(config, disclosures)
	if _, err := l.Adopt(config, s, records); err != nil {
		t.Fatal(err)
	}
	heldBack := l.CheckTable(config.Rules, Candidate{Name: name("x"), Columns: s.Columns(name("x"))})
	if inherited := l.Inherited(config.Rules, name("x"), name("x"), transform.Mapping{}); !inherited.IsZero() || heldBack != nil {
		t.Errorf("after the consent x leaves out %v, and is held back by %v", inherited, heldBack)
	}
}

func TestSuchAColumnWasRenamedBeforeTheUpgrade(t *testing.T) {
	config := configuration(t, "users-ssn users>full")
	l, _ := started(t, config, shop())
	redacted := transform.ResolvedMapping{Mapping: transform.Mapping{ExcludeColumns: []string{"ssn"}}, Aliases: map[string]string{"tax": "ssn"}}
	records := []Record{{Source: name("users"), Target: name("users"), Mapping: redacted}, {Source: name("users"), Target: name("full")}}
	l.Observe(config.Rules, []Observation{{Name: name("users"), Columns: columns("id,name,tax"), Records: records}})
	play(t, l, config.Rules, "like x users")
	if got := l.Inherited(config.Rules, name("x"), name("x"), transform.Mapping{}); !got.Hides("tax") {
		t.Errorf("a table like users leaves out only %v", got)
	}
	if got := l.Inherited(config.Rules, name("users"), name("full"), transform.Mapping{}); !got.IsZero() {
		t.Errorf("the full copy leaves out %v", got)
	}
}

func TestANarrowedListIsFollowed(t *testing.T) {
	l, _ := started(t, configuration(t, "users=id,name,ssn users>full"), shop())
	narrowed := configuration(t, "users=id,name users>full")
	l.Observe(narrowed.Rules, []Observation{{Name: name("users"), Columns: shop().Columns(name("users"))}})
	play(t, l, narrowed.Rules, "rename users x")
	if got := l.Inherited(narrowed.Rules, name("x"), name("x"), transform.Mapping{}); !got.Hides("ssn") {
		t.Errorf("the renamed table leaves out only %v", got)
	}
}

func TestAddingAFullCopyLeavesTheRedactedOneRedacted(t *testing.T) {
	before, after, s := configuration(t, "users-ssn"), configuration(t, "users-ssn users>full"), shop()
	l, records := started(t, before, s)
	play(t, l, before.Rules, "like x users; change x ssn tax; rename x users; drop x")
	s["users"] = "id,name,tax,created"
	l.Allow(after, l.Disclosures(after.Rules, s, records))
	if _, err := l.Adopt(after, s, records); err != nil {
		t.Fatal(err)
	}
	for _, d := range after.Destinations(name("users")) {
		if hidden := reloaded(t, l).Inherited(after.Rules, name("users"), d.Target, d.Mapping).Hides("tax"); hidden != (d.Target.Table == "users") {
			t.Errorf("%s leaves out tax: %t", d.Target, hidden)
		}
	}
}

func TestSuchAColumnIsNewlyWithheld(t *testing.T) {
	config, plain := configuration(t, "users-ssn users>full"), Record{Source: name("users"), Target: name("users")}
	if got := NewlyWithheld(config.Rules, plain, shop().Columns(name("users"))); len(got) != 1 || !slices.Equal(got[0].Withheld, []string{"ssn"}) {
		t.Errorf("got %v", got)
	}
}

package withheld

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

func name(text string) schema.Name {
	if database, table, found := strings.Cut(text, "."); found {
		return schema.Name{Database: database, Table: table}
	}
	return schema.Name{Database: "d", Table: text}
}

func columns(text string) []string { return transform.NameSet(strings.Split(text, ",")) }

// source holds each table's columns.
type source map[string]string

func (s source) Tables() (tables []schema.Name) {
	for _, table := range slices.Sorted(maps.Keys(s)) {
		tables = append(tables, name(table))
	}
	return tables
}

func (s source) Columns(n schema.Name) []string {
	if text, found := s[n.Table]; found && n.Database == "d" {
		return columns(text)
	}
	return nil
}

func (source) Prefetch([]schema.Name) {}

func (source) HasObject(schema.Name) bool { return false }

func shop() source {
	return source{"users": "id,name,ssn,created", "vault": "id,pin", "orders": "id,total,created"}
}

// configuration chooses all tables, and reads words such as !vault (excluded), users-ssn
// (exclude_columns) and users=id,name (columns). An ending such as >full names the target table, and a final ? makes one optional.
func configuration(t *testing.T, text string) Configuration {
	t.Helper()
	c := Configuration{Fingerprint: text, Rules: filter.Rules{Tables: []filter.Pattern{filter.Everything("")}}}
	for word := range strings.FieldsSeq(text) {
		word, optional := strings.CutSuffix(word, "?")
		word, excluded := strings.CutPrefix(word, "!")
		word, to, _ := strings.Cut(word, ">")
		var mapping *filter.TableSettings
		if table, list, found := strings.Cut(word, "-"); found {
			word, mapping = table, &filter.TableSettings{Mapping: transform.Mapping{ExcludeColumns: columns(list)}}
		} else if table, list, found := strings.Cut(word, "="); found {
			word, mapping = table, &filter.TableSettings{Mapping: transform.Mapping{Columns: columns(list)}}
		}
		if to != "" {
			mapping = cmp.Or(mapping, &filter.TableSettings{})
			mapping.ToTable = to
		}
		p, err := filter.ParsePattern(word, "d")
		if err != nil {
			t.Fatal(err)
		}
		p.Optional, p.Settings = optional, mapping
		if excluded {
			c.Exclude = append(c.Exclude, p)
		} else {
			c.Tables = append(c.Tables, p)
		}
	}
	return c
}

// started returns the ledger and the records that a first copy stores.
func started(t *testing.T, c Configuration, s source) (*Ledger, []Record) {
	t.Helper()
	l := &Ledger{}
	if _, err := l.Adopt(c, s, nil); err != nil {
		t.Fatal(err)
	}
	var records []Record
	var observations []Observation
	for _, table := range s.Tables() {
		for _, o := range c.Destinations(table) {
			record := Record{Source: table, Target: o.Target, Mapping: transform.ResolvedMapping{Mapping: o.Mapping}}
			records = append(records, record)
			observations = append(observations, Observation{Name: table, Columns: s.Columns(table), Records: []Record{record}})
		}
	}
	l.Observe(c.Rules, observations)
	return reloaded(t, l), records
}

func reloaded(t *testing.T, l *Ledger) *Ledger {
	t.Helper()
	text, err := json.Marshal(l)
	loaded := &Ledger{}
	if err != nil || json.Unmarshal(text, loaded) != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return loaded
}

// play follows steps such as "like new model", which are separated by semicolons.
func play(t *testing.T, l *Ledger, r filter.Rules, steps string) {
	t.Helper()
	for step := range strings.SplitSeq(steps, ";") {
		switch w := strings.Fields(step); {
		case len(w) == 0:
		case w[0] == "create":
			l.Create(r, name(w[1]), columns(w[2]), func() []schema.Name {
				return slices.DeleteFunc(shop().Tables(), func(n schema.Name) bool { return !r.Chooses(n) || !slices.Equal(shop().Columns(n), columns(w[2])) })
			})
		case w[0] == "drop":
			l.Drop(r, name(w[1]))
		case w[0] == "like":
			l.CreateLike(r, name(w[1]), name(w[2]))
		case w[0] == "exchange":
			l.Exchange(r, name(w[1]), name(w[2]))
		case w[0] == "add":
			l.Alter(r, name(w[1]), Alteration{Before: shop().Columns(name(w[1])), Defined: columns(w[2])})
		case w[0] == "change":
			l.Alter(r, name(w[1]), Alteration{Before: shop().Columns(name(w[1])), Defined: columns(w[3]), Renamed: map[string]string{w[2]: w[3]}})
		case w[0] == "rename":
			l.Rename(r, []TableRename{{From: name(w[1]), To: name(w[2])}})
		default:
			t.Fatalf("the step %q is unknown", step)
		}
	}
}

func TestWhatATableMayCopy(t *testing.T) {
	const held = "held back"
	for _, c := range []struct{ rules, steps, table, columns, want string }{
		{"users-ssn", "rename users x", "x", "id,name,ssn", "id,name"},
		{"users-ssn", "rename users e.x; change e.x ssn tax; rename e.x x", "x", "id,tax", "id"},
		{"users-ssn", "change users ssn tax; create users id,tax,new", "users", "id,tax,new", "id,new"},
		{"users-ssn", "change users ssn tax; create users id,ssn", "users", "id,ssn", "id"},
		{"users-ssn", "like x users; change x ssn tax; rename x users", "users", "id,tax", "id"},
		{"users-ssn", "create _users_new id,ssn; change _users_new ssn tax; rename _users_new users", "users", "id,tax", "id"},
		{"users-ssn", "exchange users x", "x", "id,ssn", "id"},
		{"users-ssn,tax?", "rename users x", "x", "id,ssn,tax", "id"},
		{"*s-ssn", "rename users x", "x", "id,ssn", "id"},
		{"users=id,name", "rename users x; change x name called", "x", "id,called,ssn,new", "called,id"},

		{"users-ssn", "", "x", "id,ssn", held},
		{"users-ssn", "create x id,ssn; change x ssn n; rename x y", "y", "id,n", held},
		{"users-ssn", "", "users", "id,name,created,tax", held},
		{"users-ssn", "", "users", "id,name,created", "created,id,name"},
		{"users-ssn", "add orders ssn", "orders", "id,ssn", held},
		{"users-ssn", "change orders total ssn", "orders", "id,ssn", held},
		{"users-ssn", "create x id; add x ssn; change x ssn n", "x", "id,n", held},
		{"users-ssn", "add orders n", "orders", "id,n", "id,n"},
		{"users-created", "add orders created", "orders", "id,created", "created,id"},
		{"users-created", "", "x", "id,created,body", "body,created,id"},
		{"users-created", "", "x", "id,name,ssn,created", held},
		{"users=id,name", "", "x", "id,ssn,ship,port", "id,port,ship,ssn"},
		{"!vau*", "", "x", "id,pin", held},
		{"!tmp_*", "create tmp_1 id,code; add tmp_1 n; rename tmp_1 tmp_2", "x", "id,code,n", held},
		{"!tmp_*", "create tmp_1 id,code; drop tmp_1", "x", "id,code", "code,id"},
		{"users-ssn x-ssn?", "create x id,ssn", "x", "id,ssn", "id"},
		{"users-created", "create orders id,created", "orders", "id,created", "created,id"},
		{"users-created", "create _orders_new id,created", "_orders_new", "id,created", "created,id"},
		{"users=id,name", "", "x", "id,ssn", held},
		{"users=id,name", "", "x", "id,created", "created,id"},
		{"users=id,name,ssn", "", "x", "id,name,ssn,created", held},
		{"users=id,name", "add users n; change users n name", "users", "id,name", held},
		{"users=id,name", "change users ssn name", "users", "id,name", held},

		{"!vault", "rename vault x", "x", "other", held},
		{"!vault", "like x vault", "x", "other", held},
		{"!vault", "", "x", "id,pin,copied", held},
		{"!vault", "change vault pin code", "x", "id,code", held},
		{"!vault", "", "x", "id,total", "id,total"},
		{"!vault", "rename vault x; create x id,total", "x", "id,total", "id,total"},
		{"!e.*", "rename e.t x", "x", "id", held},
		{"!e.*", "rename e.orders orders", "orders", "id", held},
		{"!e.*", "like e.orders orders; add e.orders n; rename e.orders orders", "orders", "id,n", "id,n"},
		{"!tmp_*", "rename tmp_1 x", "x", "id", held},
		{"!tmp_*", "like x tmp_1", "x", "id", held},
		{"!tmp_*", "exchange orders tmp_1", "orders", "id", held},
		{"!tmp_*", "rename tmp_1 tmp_2; rename tmp_2 orders", "orders", "id", held},
		{"!tmp_*", "like tmp_1 orders; rename tmp_1 x", "x", "id", held},
		{"!tmp_*", "create tmp_1 id,code; rename tmp_1 orders", "orders", "id,code", held},
		{"!tmp_*", "like tmp_1 orders; drop tmp_1; rename tmp_2 tmp_1; rename tmp_1 orders", "orders", "id", held},
		{"!tmp_* !vault", "rename vault tmp_1; rename tmp_1 orders", "orders", "id", held},
		{"!tmp_* !_*", "rename tmp_1 _orders_new; rename _orders_new orders", "orders", "id", held},
		{"!tmp_*", "like tmp_1 orders; exchange orders tmp_1", "orders", "id", "id"},
		{"!tmp_*", "create tmp_1 id,total,created; rename tmp_1 tmp_2; rename tmp_2 orders", "orders", "id", "id"},
		{"!tmp_*", "rename orders tmp_1; rename tmp_1 x", "x", "id", "id"},
		{"!tmp_*", "rename orders tmp_1; rename tmp_2 orders; rename orders tmp_2; rename tmp_1 orders", "orders", "id", "id"},
		{"!_*", "create _orders_new id,n; rename _orders_new orders", "orders", "id,n", "id,n"},
		{"!_orders_gho?", "like _orders_gho orders; rename _orders_gho orders", "orders", "id", "id"},
	} {
		config := configuration(t, c.rules)
		l, _ := started(t, config, shop())
		play(t, l, config.Rules, c.steps)
		l = reloaded(t, l)
		got := held
		if l.CheckTable(config.Rules, Candidate{Name: name(c.table), Columns: columns(c.columns)}) == nil {
			mapping := transform.ResolvedMapping{Mapping: config.Destinations(name(c.table))[0].Mapping}
			mapping.Inherited = l.Inherited(config.Rules, name(c.table), name(c.table), mapping.Mapping)
			got = strings.Join(slices.DeleteFunc(columns(c.columns), mapping.Withholds), ",")
		}
		if got != c.want {
			t.Errorf("with %s, after %q, %s (%s) gives %s, want %s", c.rules, c.steps, c.table, c.columns, got, c.want)
		}
	}
}

func TestWhichConfigurationMayLead(t *testing.T) {
	for _, c := range []struct {
		before, after, steps string
		// changed replaces tables of the source; "" drops one.
		changed source
		want    fault.Code
	}{
		{before: "users-ssn !vault", after: "users-ssn,name !vault !orders"},
		{before: "users-ssn", after: "!users"},
		{before: "users-ssn", after: "users=id,name"},
		{before: "!tmp_*", after: "!tmp*"},
		{before: "*-ssn", after: "*-ssn users-name"},
		{before: "", after: "!nothing_* !later? later2-x? users-tax?"},
		{before: "users-ssn !vault", after: "users-ssn !vault", changed: source{"users": "", "vault": ""}},
		{before: "users-ssn !vault", after: "", changed: source{"users": "", "vault": ""}},
		{before: "users-ssn", after: "users-tax", steps: "change users ssn tax", changed: source{"users": "id,tax"}},

		{before: "", after: "!valut", want: fault.TableNotFound},
		{before: "users-ssn", after: "Users-ssn", want: fault.TableNotFound},
		{before: "", after: "part_*-ssn", want: fault.TableNotFound},
		{before: "users-ssn", after: "users-ssn,tax", want: fault.MappingRefused},
		{before: "", after: "users=id,names", want: fault.MappingRefused},

		{before: "users-ssn", after: "", want: fault.WithholdsLess},
		{before: "users-ssn", after: "users-name", want: fault.WithholdsLess},
		{before: "users-ssn", after: "", steps: "change users ssn tax", changed: source{"users": "id,tax"}, want: fault.WithholdsLess},
		{before: "users-ssn,tax?", after: "users-ssn", want: fault.WithholdsLess},
		{before: "users=id", after: "users=id,name", want: fault.WithholdsLess},
		{before: "users=id,name,created", after: "users-ssn", want: fault.WithholdsLess},
		{before: "*-ssn", after: "*-ssn users=id,ssn", want: fault.WithholdsLess},
		{before: "!vault", after: "", want: fault.WithholdsLess},
		{before: "!later?", after: "", want: fault.WithholdsLess},
		{before: "!tmp_*", after: "!tmp_1*", want: fault.WithholdsLess},
	} {
		before, after, now := configuration(t, c.before), configuration(t, c.after), shop()
		l, records := started(t, before, now)
		play(t, l, before.Rules, c.steps)
		maps.Copy(now, c.changed)
		maps.DeleteFunc(now, func(_, columns string) bool { return columns == "" })
		_, err := reloaded(t, l).Adopt(after, now, records)
		if err == nil && c.want != "" || err != nil && !fault.Is(err, c.want) {
			t.Errorf("from %q to %q gives %v, want %q", c.before, c.after, err, c.want)
		}
		if c.want != fault.WithholdsLess {
			continue
		}
		l.Allow(after, l.Disclosures(after.Rules, now, records))
		if a, err := l.Adopt(before, now, records); err != nil || len(a.Disclosed) > 0 {
			t.Errorf("%q uses a consent that is for %q: %v", c.before, c.after, err)
		}
		if a, err := l.Adopt(after, now, records); err != nil || len(a.Disclosed) == 0 || l.Consent != nil {
			t.Errorf("from %q to %q with consent gives %+v, %v", c.before, c.after, a, err)
		}
	}
}

func TestRulesInForceAtAnUpgradeHaveMatched(t *testing.T) {
	inForce := configuration(t, "!gone users-dropped")
	l := Upgraded(inForce.Rules)
	if _, err := l.Adopt(inForce, shop(), nil); err != nil || l.TakeChanged() == nil {
		t.Fatalf("got %v, or nothing to store", err)
	}
	if _, err := reloaded(t, l).Adopt(configuration(t, "!gone users-dropped !new"), shop(), nil); !fault.Is(err, fault.TableNotFound) {
		t.Errorf("a rule that is added later gives %v", err)
	}
}

func TestScratchTablesLeaveNothingBehind(t *testing.T) {
	config := configuration(t, "!tmp_*")
	l, _ := started(t, config, shop())
	play(t, l, config.Rules, "like tmp_1 orders; rename orders tmp_2; rename tmp_1 orders; drop tmp_2; create tmp_3 a,b")
	if len(l.Tables) > 0 || len(l.Signatures) != 1 {
		t.Errorf("the ledger holds %+v, and should have only the signature of tmp_3", l)
	}
}

func TestWhichTablesResembleWithheldOnes(t *testing.T) {
	const sessions = "id,user_id,payload,created_at,updated_at"
	tables := source{"users": "id,name,ssn,created_at", "sessions": sessions, "orders_old": "id,total,tax,discount"}
	for _, c := range []struct {
		rules, table, columns string
		// These tell whether it is held back as a new table, and at a first start.
		later, first bool
	}{
		{"!sessions", "tags", "id,created_at,updated_at", false, false},
		{"!sessions", "posts", "id,user_id,title,created_at,updated_at", false, false},
		{"!sessions", "jobs", "id,queue,payload,created_at,updated_at", false, false},
		{"!sessions", "x", "id,payload", true, false},
		{"!sessions", "x", sessions, true, false},
		{"!sessions", "sessions2020", sessions, true, true},
		{"!sessions", "bak", sessions, true, true},
		{"!sess*", "old_sessions", sessions, true, true},
		{"!orders_old", "orders", "id,total,tax,discount", true, false},
		{"!orders_old", "x", "id,total,tax,discount", true, true},
		{"users=id,name", "posts", "id,title,created_at", false, false},
		{"users=id,name", "people", "id,name,ssn,created_at", true, true},
		{"users-ssn", "ships", "id,name,ssn,port", true, false},
		{"users-ssn", "users_bak", "id,ssn", true, true},
		{"u*-ssn", "people", "id,name,ssn,created_at", true, true},
		{"users-ssn people?", "people", "id,name,ssn,created_at", true, false},
	} {
		config := configuration(t, c.rules)
		for first, want := range map[bool]bool{false: c.later, true: c.first} {
			l := &Ledger{}
			if _, err := l.Adopt(config, tables, nil); err != nil {
				t.Fatal(err)
			}
			if held := reloaded(t, l).CheckTable(config.Rules, Candidate{Name: name(c.table), Columns: columns(c.columns), First: first}) != nil; held != want {
				t.Errorf("with %s, %s (%s) is held back: %t, at a first start: %t", c.rules, c.table, c.columns, held, first)
			}
		}
	}
}

func TestSuccessorsOfTablesThatAreGone(t *testing.T) {
	for _, c := range []struct {
		rules, gone, columns string
		held                 bool
	}{
		{"users-ssn", "users", "id,name,tax,created", true},
		{"users-ssn", "users", "id,tax", false},
		{"users-ssn", "orders", "id,name,tax,created", false},
		{"!vau*", "vault", "id,pin,note", true},
		{"!vau*", "vault", "id,note", false},
	} {
		config, now := configuration(t, c.rules), shop()
		l, _ := started(t, config, now)
		delete(now, c.gone)
		now["x"] = c.columns
		l.SuspectSuccessors(config.Rules, now, []schema.Name{name("x")}, func(schema.Name) []string { return nil })
		if held := l.CheckTable(config.Rules, Candidate{Name: name("x"), Columns: columns(c.columns), First: true}) != nil; held != c.held {
			t.Errorf("with %s, and %s gone, a table with %s is held back: %t", c.rules, c.gone, c.columns, held)
		}
	}
}

func TestUpgradeRemovesNoColumnUnasked(t *testing.T) {
	inForce := configuration(t, "*-ssn users-name")
	records := []Record{{Source: name("users"), Target: name("users"), Mapping: transform.ResolvedMapping{Mapping: transform.Mapping{ExcludeColumns: columns("name")}}}}
	if err := Upgraded(inForce.Rules).CheckUpgrade(inForce.Rules, shop(), records); !fault.Is(err, fault.MappingRefused) {
		t.Errorf("the upgrade gives %v", err)
	}
	for _, remedy := range []string{"*-ssn users-name,ssn", "*-ssn users=id,ssn,created"} {
		if err := Upgraded(inForce.Rules).CheckUpgrade(configuration(t, remedy).Rules, shop(), records); err != nil {
			t.Errorf("%q gives %v", remedy, err)
		}
	}
}

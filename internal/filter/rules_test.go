package filter

import (
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/schema"
)

func rules(t *testing.T, patterns ...string) Rules {
	t.Helper()
	r := Rules{StateDatabase: "_replicatord"}
	for _, text := range patterns {
		p, err := ParsePattern(text, "home")
		if err != nil {
			t.Fatal(err)
		}
		r.Tables = append(r.Tables, p)
	}
	return r
}

func name(database, table string) schema.Name { return schema.Name{Database: database, Table: table} }

func TestChooses(t *testing.T) {
	for _, c := range []struct {
		pattern, database, table string
		fold, want               bool
	}{
		{"a.*", "a", "t", false, true},
		{"a.*", "A", "t", false, false},
		{"A.T*", "a", "t", true, true},
		{"a.t_1", "a", "tx1", false, false},
		{"s*.a*b*a", "shop", "a.b.a", false, true},
		{"a.ab*ba", "a", "aba", false, false},
		{"`a.b`.`*`", "a.b", "*", false, true},
		{"`a.b`.`*`", "a.b", "t", false, false},
		{"t", "home", "t", false, true},
		{"*.*", "mysql", "user", false, false},
		{"mysql.help_*", "mysql", "help_topic", false, true},
		{"*.*", "_replicatord", "t", false, false},
	} {
		r := rules(t, c.pattern)
		r.SourceFoldsNames = c.fold
		if r.Chooses(name(c.database, c.table)) != c.want {
			t.Errorf("%+v: got %t", c, !c.want)
		}
	}
}

func TestUnmatched(t *testing.T) {
	for pattern, found := range map[string]bool{"empty.*": true, "a.t": true, "a.u*": false, "absent.*": false} {
		if left := rules(t, pattern).Unmatched([]string{"a", "empty"}, []schema.Name{name("a", "t")}); (len(left) == 0) != found {
			t.Errorf("%s: got %v", pattern, left)
		}
	}
}

func TestConflicts(t *testing.T) {
	r := rules(t, "a.*", "b.*")
	r.SourceDatabase, r.TargetDatabase = "a", "b"
	if err := r.CheckConflicts([]schema.Name{name("a", "t"), name("b", "t")}, false); !fault.Is(err, fault.TableClaimed) {
		t.Errorf("two tables to one name: got %v", err)
	}
	if err := r.CheckConflicts([]schema.Name{name("a", "t")}, true); !fault.Is(err, fault.SameTables) {
		t.Errorf("writing into a chosen database: got %v", err)
	}
	r.TargetFoldsNames = true
	if err := r.CheckConflicts([]schema.Name{name("a", "t"), name("a", "T")}, false); !fault.Is(err, fault.TableClaimed) {
		t.Errorf("names that differ in case: got %v", err)
	}
}

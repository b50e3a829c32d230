package route

import (
	"strings"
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
		r.Source.FoldsNames = c.fold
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
	if err := r.Conflicts([]schema.Name{name("a", "t"), name("b", "t")}, false); !fault.Is(err, fault.TableClaimed) {
		t.Errorf("two tables to one name: got %v", err)
	}
	if err := r.Conflicts([]schema.Name{name("a", "t")}, true); !fault.Is(err, fault.SameTables) {
		t.Errorf("writing into a chosen database: got %v", err)
	}
	r.Target.FoldsNames = true
	if err := r.Conflicts([]schema.Name{name("a", "t"), name("a", "T")}, false); !fault.Is(err, fault.TableClaimed) {
		t.Errorf("names that differ in case: got %v", err)
	}
}

func TestShape(t *testing.T) {
	index := func(name string, column int) schema.Index {
		return schema.Index{Name: name, Type: "BTREE", Parts: []schema.Part{{Column: column}}}
	}
	table := &schema.Table{
		Name: name("a", "t"), Engine: "MyISAM", Columns: []schema.Column{{Name: "x"}, {Name: "p"}},
		Indexes:     []schema.Index{index("first", 0), index("for_parent", 1), index("last", 0)},
		ForeignKeys: []schema.ForeignKey{{Columns: []string{"p"}}},
		Create: "CREATE TABLE `t` (\n  `x` int,\n  `p` int,\n  KEY `first` (`x`),\n  KEY `for_parent` (`p`),\n  KEY `last` (`x`),\n" +
			"  CONSTRAINT `f` FOREIGN KEY (`p`) REFERENCES `u` (`id`)\n) ENGINE=MyISAM ROW_FORMAT=FIXED DATA DIRECTORY='/d' COMMENT='ENGINE=x'",
	}
	shape, err := Rules{SourceDatabase: "a", TargetDatabase: "b"}.Shape(table)
	if deferred := shape.DeferIndexes(nil); err != nil || len(deferred) != 1 || deferred[0].SQL != "KEY `last` (`x`)" {
		t.Errorf("deferred %v, %v", deferred, err)
	}
	want := "CREATE TABLE n ( `x` int, `p` int, KEY `first` (`x`), KEY `for_parent` (`p`), " +
		"CONSTRAINT `f` FOREIGN KEY (`p`) REFERENCES `b`.`u` (`id`) ) ENGINE=InnoDB COMMENT='ENGINE=x'"
	if got := strings.Join(strings.Fields(shape.SQL("n")), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

package translate

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/pkg/schema"
)

func TestTranslateAndDeferIndexes(t *testing.T) {
	index := func(name string, column int) schema.Index {
		return schema.Index{Name: name, Type: "BTREE", Parts: []schema.Part{{Column: column}}}
	}
	table := &schema.Table{
		Name: schema.Name{Database: "a", Table: "t"}, Engine: "MyISAM", Columns: []schema.Column{{Name: "x"}, {Name: "p"}},
		Indexes:     []schema.Index{index("first", 0), index("for_parent", 1), index("last", 0)},
		ForeignKeys: []schema.ForeignKey{{Columns: []string{"p"}}},
		Create: "CREATE TABLE `t` (\n  `x` int,\n  `p` int,\n  KEY `first` (`x`),\n  KEY `for_parent` (`p`),\n  KEY `last` (`x`),\n" +
			"  CONSTRAINT `f` FOREIGN KEY (`p`) REFERENCES `u` (`id`)\n) ENGINE=MyISAM ROW_FORMAT=FIXED DATA DIRECTORY='/d' COMMENT='ENGINE=x'",
	}
	definition, err := Translator{Rules: &filter.Rules{SourceDatabase: "a", TargetDatabase: "b"}}.Translate(table)
	if deferred := definition.DeferIndexes(nil); err != nil || len(deferred) != 1 || deferred[0].SQL != "KEY `last` (`x`)" {
		t.Errorf("deferred %v, %v", deferred, err)
	}
	want := "CREATE TABLE n ( `x` int, `p` int, KEY `first` (`x`), KEY `for_parent` (`p`), " +
		"CONSTRAINT `f` FOREIGN KEY (`p`) REFERENCES `b`.`u` (`id`) ) ENGINE=InnoDB COMMENT='ENGINE=x'"
	if got := strings.Join(strings.Fields(definition.SQL("n")), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

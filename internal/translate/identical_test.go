package translate

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/pkg/schema"
)

func TestDefinitionIfIdentical(t *testing.T) {
	const create = "CREATE TABLE `t` (\n  `id` int NOT NULL,\n  `a` char(2) COLLATE latin1_swedish_ci DEFAULT 'x',\n" +
		"  `b` text CHARACTER SET ascii COLLATE ascii_general_ci COMMENT 'COLLATE c',\n  PRIMARY KEY (`id`),\n" +
		"  CONSTRAINT `k` FOREIGN KEY (`id`) REFERENCES `p` (`id`)\n) ENGINE=InnoDB AUTO_INCREMENT=5 DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci"
	model := &schema.Table{
		Name: schema.Name{Database: "d", Table: "t"}, Engine: "InnoDB", Create: create,
		ForeignKeys: []schema.ForeignKey{{Name: "k", Parent: schema.Name{Database: "d", Table: "p"}}},
	}
	defaults := map[string]string{"latin1": "latin1_swedish_ci", "ascii": "ascii_general_ci", "koi8r": "koi8r_general_ci"}
	for _, c := range []struct {
		old, new string
		alike    bool
	}{
		{"=5", "=77", true},
		{" COLLATE=latin1_swedish_ci", "", true},
		{" COLLATE ascii_general_ci", "", true},
		{"(2) COLLATE latin1_swedish_ci", "(2)", true},
		{"(2) COLLATE", "(2) CHARACTER SET latin1 COLLATE", true},
		{"(2) COLLATE latin1_swedish_ci", "(2) COLLATE latin1_bin", false},
		{"(2) COLLATE latin1_swedish_ci", "(2) CHARACTER SET koi8r", false},
		{" CHARACTER SET ascii COLLATE ascii_general_ci", "", false},
		{"latin1 COLLATE=latin1_swedish_ci", "koi8r", false},
		{"char(2)", "char(1)", false},
		{"'COLLATE c'", "'COLLATE d'", false},
		{"InnoDB", "MyISAM", false},
		{"  PRIMARY KEY", "  UNIQUE KEY `u` (`a`),\n  PRIMARY KEY", false},
	} {
		got := DefinitionIfIdentical(model, schema.Name{Database: "e", Table: "t"}, strings.Replace(create, c.old, c.new, 1), defaults)
		if (got != nil) != c.alike || got != nil && got.ForeignKeys[0].Parent.String() != "e.p" {
			t.Errorf("with %q for %q: got %+v", c.new, c.old, got)
		}
	}
	model.Create = strings.Replace(create, "'x'", "'?'", 1)
	if DefinitionIfIdentical(model, model.Name, model.Create, defaults) != nil {
		t.Error("a character that the server could not print may be any")
	}
}

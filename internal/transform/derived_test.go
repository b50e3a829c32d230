package transform

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/pkg/schema"
)

func TestDerivedColumns(t *testing.T) {
	table := &schema.Table{
		Columns: []schema.Column{
			{Name: "ssn"}, {Name: "early"}, {Name: "v", Generation: schema.Virtual}, {Name: "G", Generation: schema.Stored},
			{Name: "checked"}, {Name: "other", Generation: schema.Stored},
		},
		Create: "CREATE TABLE `t` (\n  `ssn` int,\n  `early` int DEFAULT (`G` + 1),\n  `v` int GENERATED ALWAYS AS (`ssn`) VIRTUAL,\n" +
			"  `G` int GENERATED ALWAYS AS ((`v` * 2)) STORED,\n  `checked` int DEFAULT 1 CHECK (`checked` < `ssn`),\n" +
			"  `other` int GENERATED ALWAYS AS (concat(`checked`,'ssn')) STORED\n) ENGINE=InnoDB",
	}
	for allowed, want := range map[string]string{"": "early g", "early": "g", "g": "", "v": "early g"} {
		got := DerivedColumns(table, func(column string) bool { return column == "ssn" }, []string{allowed})
		if strings.Join(got, " ") != want {
			t.Errorf("with %q allowed, got %q, want %q", allowed, got, want)
		}
	}
}

package translate

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/pkg/schema"
)

// measured is a table with an integer key and a text, after a change.
func measured(change func(*schema.Table)) *schema.Table {
	t := &schema.Table{
		Columns: []schema.Column{
			{Name: "id", Kind: schema.Integer, Base: "int", Type: "int"},
			{Name: "note", Kind: schema.Text, Base: "varchar", Type: "varchar(9)", Size: 9, Charset: "latin1", Collation: "latin1_bin", Nullable: true},
		},
		Indexes: []schema.Index{{Name: "note", Parts: []schema.Part{{Column: 1}}}},
		Create:  "CREATE TABLE `t` (\n  `id` int NOT NULL,\n  `note` varchar(9) DEFAULT 'a'\n) ENGINE=InnoDB",
	}
	change(t)
	return t
}

func unchanged(*schema.Table) {}

func TestDefinitionDifference(t *testing.T) {
	for _, c := range []struct {
		want   string
		change func(*schema.Table)
	}{
		{"", func(t *schema.Table) { t.Columns[0].Type, t.Indexes[0].Name, t.Engine = "int(11)", "note_2", "MyISAM" }},
		{"has the column more", func(t *schema.Table) { t.Columns = append(t.Columns, schema.Column{Name: "more"}) }},
		{"lacks the column note", func(t *schema.Table) { t.Columns = t.Columns[:1] }},
		{"in another place", func(t *schema.Table) { t.Columns[0], t.Columns[1] = t.Columns[1], t.Columns[0] }},
		{"another type or collation", func(t *schema.Table) { t.Columns[1].Collation = "latin1_swedish_ci" }},
		{"another type or collation", func(t *schema.Table) { t.Columns[1].Nullable = false }},
		{"other indexes", func(t *schema.Table) { t.Indexes[0].Parts[0].Prefix = 5 }},
		{"other foreign keys", func(t *schema.Table) { t.ForeignKeys = []schema.ForeignKey{{Columns: []string{"id"}}} }},
		{"another default", func(t *schema.Table) { t.Create = strings.Replace(t.Create, "'a'", "'b'", 1) }},
		{"", func(t *schema.Table) { t.Create = strings.Replace(t.Create, "'a'", "'?'", 1) }},
	} {
		followed, shown := measured(unchanged), measured(c.change)
		got := Servers{}.DefinitionDifference(followed, shown) + Servers{}.DefaultDifference(followed, shown)
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestComputesValues(t *testing.T) {
	add := func(definition string, generation schema.Generation) func(*schema.Table) {
		return func(t *schema.Table) {
			t.Columns = append(t.Columns, schema.Column{Name: "n", Kind: schema.Integer, Type: "int", Generation: generation})
			t.Create = strings.Replace(t.Create, "\n)", ",\n  `n` "+definition+"\n)", 1)
		}
	}
	for _, c := range []struct {
		statement string
		after     func(*schema.Table)
		computes  bool
	}{
		{"ALTER TABLE t ADD KEY (id)", unchanged, false},
		{"ALTER IGNORE TABLE t ADD CHECK (id>0)", unchanged, true},
		{"ALTER TABLE t MODIFY id BIGINT NOT NULL", func(t *schema.Table) { t.Columns[0].Base, t.Columns[0].Type = "bigint", "bigint" }, false},
		{"ALTER TABLE t MODIFY id TINYINT NOT NULL", func(t *schema.Table) { t.Columns[0].Base, t.Columns[0].Type = "tinyint", "tinyint" }, true},
		{"ALTER TABLE t MODIFY note VARCHAR(9) NOT NULL", func(t *schema.Table) { t.Columns[1].Nullable = false }, true},
		{"ALTER TABLE t CHANGE note n DATE", func(t *schema.Table) {
			t.Columns[1], t.Create = schema.Column{Name: "n", Kind: schema.Date, Type: "date", Nullable: true}, strings.Replace(t.Create, "`note`", "`n`", 1)
		}, true},
		{"ALTER TABLE t ADD n INT DEFAULT 5", add("int DEFAULT '5'", schema.Written), false},
		{"ALTER TABLE t ADD n INT DEFAULT (id+1)", add("int DEFAULT ((`id` + 1))", schema.Written), true},
		{"ALTER TABLE t ADD n INT AS (id+1)", add("int GENERATED ALWAYS AS ((`id` + 1)) VIRTUAL", schema.Virtual), false},
		{"ALTER TABLE t ADD n INT AS (id+1) STORED", add("int GENERATED ALWAYS AS ((`id` + 1)) STORED", schema.Stored), true},
	} {
		d := DDL{Statement: ddl.Parse(c.statement, ddl.Dialect{MariaDB: true})}
		if got := d.ComputesValues(measured(unchanged), measured(c.after)); (got != "") != c.computes {
			t.Errorf("%s: got %q", c.statement, got)
		}
	}
}

package schema

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/support/mysqltest"
)

func readFrom(t *testing.T, table mysqltest.Table, answer func(string) *mysqltest.Reply) (*Table, error) {
	s := (&mysqltest.Server{Tables: []mysqltest.Table{table}, Answer: answer}).Start(t)
	return Read(t.Context(), s.Connect(t).Conn, Name{Database: table.Database, Table: table.Name})
}

func TestRead(t *testing.T) {
	shown := mysqltest.Table{
		Database: "d", Name: "t",
		Create: "CREATE TABLE `t` (\n  `id` int unsigned NOT NULL,\n  `parent` int,\n  `mood` enum('ok','?','??'),\n" +
			"  `f` float DEFAULT '16777200',\n  `s` varchar(9) CHARACTER SET utf8mb4 DEFAULT '?',\n" +
			"  UNIQUE KEY `parent` (`parent`),\n  UNIQUE KEY `id` (`id`),\n" +
			"  CONSTRAINT `up` FOREIGN KEY (`parent`) REFERENCES `p` (`id`) ON DELETE CASCADE\n) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4",
		Columns: []mysqltest.Column{
			{Name: "id", Type: "int unsigned"}, {Name: "parent", Type: "int", Nullable: true}, {Name: "mood", Type: "enum('ok','?','??')", Collation: "utf8mb4_bin"},
			{Name: "f", Type: "float"}, {Name: "s", Type: "varchar(9)", Collation: "utf8mb4_bin"},
		},
		Indexes: [][]string{{"parent", "0", "parent"}, {"id", "0", "id"}},
	}
	table, err := readFrom(t, shown, func(query string) *mysqltest.Reply {
		switch {
		case strings.Contains(query, "`mood`=2"), strings.Contains(query, "DEFAULT(t.`s`)"):
			return mysqltest.Value("F09F9880")
		case strings.Contains(query, "`mood`=3"): // no row has it
			return mysqltest.Result("hex")
		case strings.Contains(query, "DEFAULT(t.`f`)"):
			return mysqltest.Value("16777216")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"enum('ok',x'f09f9880','??')", "DEFAULT '16777216'", "utf8mb4 COLLATE utf8mb4_bin DEFAULT x'F09F9880'", "CHARSET=utf8mb4 COLLATE=utf8mb4_bin"} {
		if !strings.Contains(table.Create, want) {
			t.Errorf("%s is not in %s", want, table.Create)
		}
	}
	if mood := table.Columns[table.Column("MOOD")]; mood.Size != 3 || !slices.Equal(mood.Unsure, []int{3}) {
		t.Errorf("the ENUM is %+v", mood)
	}
	if table.Key.Name != "id" || !table.Columns[0].Unsigned {
		t.Errorf("the key is %+v, on %+v", table.Key, table.Columns[0])
	}
	want := []ForeignKey{{Name: "up", Columns: []string{"parent"}, Parent: Name{"d", "p"}, ParentColumns: []string{"id"}, OnDelete: "CASCADE"}}
	if !reflect.DeepEqual(table.ForeignKeys, want) {
		t.Errorf("the foreign keys are %+v", table.ForeignKeys)
	}

	var stored Table
	text, err := json.Marshal(table)
	if err = errors.Join(err, json.Unmarshal(text, &stored)); err != nil || !reflect.DeepEqual(&stored, table) {
		t.Errorf("%s reads back as %+v and %v", text, stored, err)
	}
}

func TestReadRefuses(t *testing.T) {
	for _, columnType := range []string{"year(2)", "hologram"} {
		if _, err := readFrom(t, mysqltest.Simple("d", "t", columnType), nil); !fault.Is(err, fault.Unsupported) {
			t.Errorf("%s: got %v", columnType, err)
		}
	}
	if _, err := readFrom(t, mysqltest.Table{Database: "d", Name: "view"}, nil); !errors.Is(err, ErrNotTable) {
		t.Errorf("a view: got %v", err)
	}
	altered := false
	_, err := readFrom(t, mysqltest.Simple("d", "t", "int"), func(query string) *mysqltest.Reply {
		if altered = altered || strings.HasPrefix(query, "SHOW INDEX"); altered && strings.HasPrefix(query, "SHOW CREATE") {
			return &mysqltest.Reply{Columns: []string{"Create Table"}, Rows: [][]string{{mysqltest.Simple("d", "t", "bigint").Create}}}
		}
		return nil
	})
	if !fault.Is(err, fault.ServerBusy) {
		t.Errorf("a table that is altered meanwhile: got %v", err)
	}
}

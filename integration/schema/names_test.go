package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestNames(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("l", 63)
	harness.AnyPosition(t, func(f *harness.Fixture) {
		names := []string{"t", "T", "`a``b.c d'\\\"%/é日`", "`select`", "`1e1`", long + "a", long + "b"}
		each := func(statement string) {
			var script strings.Builder
			for i, name := range names {
				script.WriteString(strings.NewReplacer("{t}", name, "{n}", fmt.Sprint(i)).Replace(statement) + ";\n")
			}
			f.Exec(f.Source, "USE "+f.Database+"; "+script.String()+"USE mysql")
		}
		each("CREATE TABLE {t} (id INT PRIMARY KEY, `" + long + "c` INT, `a``,b` INT, KEY (`" + long + "c`)); INSERT INTO {t} VALUES ({n},{n},{n})")
		f.CatchUp()
		each("ALTER TABLE {t} ADD `x y` INT DEFAULT {n}; UPDATE {t} SET id=id+10")
		f.Write("RENAME TABLE t TO x, T TO t, x TO T, " + long + "a TO " + long + "c")
		f.CatchUp()
		f.Equal()
		f.NoRecopies()
		f.Exits(f.Launch(nil, "refresh", "*"), 0)
		f.Equal()
	})
}

// MySQL 8 fixes lower_case_table_names when its data is first made; 5.7 and MariaDB do not.
func TestFoldedNames(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB).AndInMatrix(servers.MySQL57) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			folding := harness.Private(t, servers.Spec{Version: version, Flags: []string{"--lower-case-table-names=1"}})
			const (
				setup  = "CREATE TABLE Mixed (id INT PRIMARY KEY); CREATE TABLE Child (id INT, FOREIGN KEY (id) REFERENCES Mixed (id) ON DELETE CASCADE); INSERT INTO Mixed VALUES (1),(2); INSERT INTO Child VALUES (1),(2)"
				result = "SELECT CONCAT(m.id, m.v, c.id) FROM {db}.renamed m, {db}.child c"
			)
			from := harness.NewFixture(t, folding, harness.LoadingTarget(t, version))
			from.Write(setup)
			from.Flags = []string{"--tables", strings.ToUpper(from.Database) + ".*"}
			from.CatchUp()
			from.Write("ALTER TABLE " + strings.ToUpper(from.Database) + ".MIXED ADD v INT DEFAULT 7; RENAME TABLE mIXED TO Renamed; DELETE FROM RENAMED WHERE id=1")
			from.CatchUp()
			from.Expect(from.Target, result, "272")
			from.NoRecopies()

			to := harness.NewFixture(t, harness.GTIDSource(t, version), folding)
			to.Write(setup)
			to.CatchUp()
			to.Write("ALTER TABLE Mixed ADD v INT DEFAULT 7; RENAME TABLE Mixed TO MIXED; RENAME TABLE MIXED TO Renamed; DELETE FROM Renamed WHERE id=1")
			to.CatchUp()
			to.Expect(to.Target, result, "272")
			to.NoRecopies()
			to.Write("CREATE TABLE RENAMED (x INT)")
			to.Refused("table_claimed", "would both go to")
		})
	}
}

package values

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// issuesAbove fails unless the target gives a new row of each table an id above this one.
func issuesAbove(f *harness.Fixture, used int, tables ...string) {
	f.Helper()
	for _, table := range tables {
		f.Meddle("INSERT INTO " + table + " (v) VALUES (77)")
		if issued, _ := strconv.Atoi(f.Value(f.Target, "SELECT id FROM {db}."+table+" WHERE v=77")); issued <= used {
			f.Fatalf("%s issued the id %d, and the source has used those up to %d", table, issued, used)
		}
		f.Meddle("DELETE FROM " + table + " WHERE v=77")
	}
}

// comeAndGo inserts ten rows into each table and deletes them again, in one transaction.
func comeAndGo(tables ...string) (script string) {
	for _, table := range tables {
		script += strings.Repeat(fmt.Sprintf("INSERT INTO %s (v) VALUES (5); DELETE FROM %[1]s WHERE v=5;", table), 10)
	}
	return "BEGIN;" + script + "COMMIT;"
}

func TestCountersPassDeletedRows(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL84, servers.MariaDB).AndInMatrix(servers.MySQL57) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, version)
			f.Configure("tables: ['*', {from: narrow, exclude_columns: [secret]}]")
			tables := []string{"keyed", "keyless", "second", "narrow", "checked"}
			f.Write(`CREATE TABLE keyed (id INT AUTO_INCREMENT PRIMARY KEY, v INT NOT NULL UNIQUE); INSERT INTO keyed VALUES (1,0);
				CREATE TABLE keyless (id INT AUTO_INCREMENT, v INT, KEY (id));
				CREATE TABLE second (v INT PRIMARY KEY, id INT AUTO_INCREMENT UNIQUE);
				CREATE TABLE narrow (secret INT, id INT AUTO_INCREMENT PRIMARY KEY, v INT);
				CREATE TABLE checked (id INT AUTO_INCREMENT PRIMARY KEY, v INT NOT NULL, CHECK (v>0))`)
			// These rows come and go after the target's tables are made, and before they are read.
			p := f.Hooked("state-created", 1, "hold", "--until", "caught-up")
			f.Await(p, "hook state-created")
			f.Write(comeAndGo(tables...))
			fmt.Fprintln(p.Stdin)
			f.Exits(p, 0)
			issuesAbove(f, 10, tables...)

			f.Write(comeAndGo(tables...))
			f.CatchUp()
			issuesAbove(f, 20, tables...)

			f.Verb(0, "refresh", "--all")
			issuesAbove(f, 20, tables...)
			f.EqualTables("keyed", "keyless", "second", "checked")
		})
	}
}

func TestLoadsRaiseCounters(t *testing.T) {
	t.Parallel()
	f := harness.Loader(t, servers.MySQL84)
	f.Configure("tables: [{from: t, columns: [id, v]}, {from: t, to: upserted, mode: incremental_upsert, cursor: id}]")
	const columns = " (id INT AUTO_INCREMENT PRIMARY KEY, v INT);"
	f.Write("CREATE TABLE t" + columns)
	f.Meddle("CREATE TABLE upserted" + columns)
	for round := 1; round <= 2; round++ {
		f.Write(comeAndGo("t"))
		f.Load()
		issuesAbove(f, 10*round, "t", "upserted")
	}
}

func TestSequencesFollowTheSource(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB).AndInMatrix(servers.MariaDB118) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, version)
			f.Write(`CREATE SEQUENCE ids CACHE 3; CREATE SEQUENCE prepared NOCACHE; CREATE SEQUENCE absent; CREATE SEQUENCE down INCREMENT -2 NOCACHE;
				CREATE TABLE t (id INT PRIMARY KEY DEFAULT NEXTVAL(ids), v INT, n INT DEFAULT NEXTVAL(down));` + comeAndGo("t"))
			f.Meddle("CREATE SEQUENCE prepared")
			f.CatchUp()
			issuesAbove(f, 10, "t")

			f.Start()
			f.Write(comeAndGo("t") + "DO SETVAL(prepared, 40); INSERT INTO t (v) VALUES (NEXTVAL(prepared))")
			f.Wait()
			f.Expect(f.Target, "SELECT CONCAT(NEXTVAL({db}.prepared), NEXTVAL({db}.down))", "42-43")
			issuesAbove(f, 21, "t")

			f.Write("DROP SEQUENCE prepared; CREATE SEQUENCE later NOCACHE; CREATE TABLE u (id INT PRIMARY KEY DEFAULT NEXTVAL(later), v INT)")
			f.Wait()
			f.Write(comeAndGo("u"))
			f.Wait()
			issuesAbove(f, 10, "u")
		})
	}
}

package mapping

import (
	"database/sql"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

const family = `CREATE TABLE customers (id INT PRIMARY KEY, tenant INT);
	CREATE TABLE orders (id INT PRIMARY KEY, tenant INT, customer INT, FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE items (id INT PRIMARY KEY, tenant INT, ord INT, FOREIGN KEY (ord) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE notes (id INT PRIMARY KEY, tenant INT, item INT, up INT, FOREIGN KEY (item) REFERENCES items (id) ON DELETE SET NULL ON UPDATE CASCADE,
		FOREIGN KEY (up) REFERENCES notes (id) ON DELETE CASCADE);`

// familyWrites returns random statements, none of which can fail.
func familyWrites(r *rand.Rand, count int) (script string) {
	for range count {
		id, other, tenant := r.IntN(30), r.IntN(30), r.IntN(2)
		table := []string{"customers", "orders", "items", "notes"}[r.IntN(4)]
		switch r.IntN(12) {
		case 0:
			script += fmt.Sprintf("DELETE FROM %s WHERE id%%15=%d;", table, id%15)
		case 1:
			script += fmt.Sprintf("UPDATE IGNORE %s SET id=%d WHERE id=%d;", table, other, id)
		case 2:
			script += fmt.Sprintf("UPDATE %s SET tenant=1-tenant WHERE id%%7=%d;", table, id%7)
		default:
			script += fmt.Sprintf(`INSERT IGNORE INTO customers VALUES (%d,%d); INSERT IGNORE INTO orders VALUES (%d,%[2]d,%[1]d);
				INSERT IGNORE INTO items VALUES (%[4]d,%[2]d,%[3]d); INSERT IGNORE INTO notes VALUES (%[5]d,%[2]d,%[4]d,NULL),(%[1]d,%[2]d,%[4]d,%[5]d);`, id, tenant, other, r.IntN(30), r.IntN(30))
		}
	}
	return script
}

// cascadeCase is a configuration for the family's tables.
type cascadeCase struct {
	name, tables string
	check        func(*harness.Fixture)
	// known is set if each cascade can be told from what the target has, so that no live table is ever in doubt.
	known bool
}

func missedCascade(table string) *regexp.Regexp {
	return regexp.MustCompile(`\.` + table + `_log".*cascade`)
}

func cascadeCases() []cascadeCase {
	columns := map[string]string{"customers": "tenant", "orders": "tenant customer", "items": "tenant ord", "notes": "tenant item up"}
	all := slices.Sorted(maps.Keys(columns))
	same := func(onSource, onTarget string, tables ...string) func(*harness.Fixture) {
		return func(f *harness.Fixture) {
			for _, table := range tables {
				list := "SELECT id, " + strings.ReplaceAll(columns[table], " ", ", ") + " FROM {db}." + table
				f.Same(list+onSource, list+onTarget)
			}
		}
	}
	histories := func(f *harness.Fixture) {
		for _, table := range all {
			// A history that has missed a cascade says so, and is exact again from the marker of its next copy.
			if slices.ContainsFunc(f.Started, func(p *daemon.Process) bool { return missedCascade(table).MatchString(p.Stderr.String()) }) {
				f.Meddle(fmt.Sprintf("SET @marker=(SELECT MAX(_seq) FROM %s_log WHERE _op='refresh'); DELETE FROM %[1]s_log WHERE _seq<@marker", table))
			}
			replays(f, table+"_log", table, "id", columns[table])
		}
	}
	return []cascadeCase{
		{"histories", "{from: '*', to: '*_log', mode: cdc_append}", histories, true},
		{"histories beside mirrors", "'*', {from: '*', to: '*_log', mode: cdc_append}", histories, true},
		{"second mirrors", "'*', {from: '*', to: '*_two'}", same("", "_two", all...), true},
		{"shards", "{from: '*', to: '*_all', merge: true}", same("", "_all", all...), true},
		{"archives", "{from: '*', deletes: mark}", same("", " WHERE _deleted_at IS NULL", all...), true},
		{"a parent that is not chosen", "orders, items, notes", same("", "", "orders", "items", "notes"), true},
		{"a filtered parent", "'*', {from: customers, where: 'tenant = 1'}", same("", "", "orders", "items", "notes"), true},
		{"an excluded parent", "'*']\nexclude: [customers", same("", "", "orders", "items", "notes"), true},
		{"a filtered table in between", "'*', {from: orders, where: 'tenant = 1'}", same("", "", "items", "notes"), false},
		{"all filtered", "{from: '*', where: 'tenant = 1'}", same(" WHERE tenant=1", "", all...), false},
		{"a grandparent and a parent that are not chosen", "items, notes", same("", "", "items", "notes"), false},
	}
}

func TestSeededCascadesReachEveryDestination(t *testing.T) {
	t.Parallel()
	for _, c := range cascadeCases() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for _, version := range harness.SampleOfServers() {
				for _, seed := range harness.Seeds(harness.Always(1).AndInMatrix(2)) {
					f, r := harness.On(t, version), rand.New(rand.NewPCG(seed, 0))
					f.Configure("tables: [" + c.tables + "]")
					f.Write(family + familyWrites(r, 30))
					f.CatchUp()
					for range 3 {
						f.Write(familyWrites(r, 60) + "BEGIN;" + familyWrites(r, 40) + "COMMIT")
						log := f.CatchUp().Stderr.String()
						if c.check(f); c.known && strings.Contains(log, "in doubt") {
							t.Fatalf("seed %d on %s: a cascade was not known:\n%s", seed, version, log)
						}
					}
					if c.known {
						f.NoRecopies()
					}
				}
			}
		})
	}
}

func TestSeededCascadesDuringCopiesAndCrashes(t *testing.T) {
	t.Parallel()
	for _, c := range cascadeCases() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			for _, seed := range harness.Seeds(harness.Always(1).AndInMatrix(2, 3)) {
				f, r := harness.On(t, servers.MariaDB), rand.New(rand.NewPCG(seed, 0))
				f.Configure("chunk_bytes: 1KiB\ntables: [" + c.tables + "]")
				f.Write(family + familyWrites(r, 30))
				f.CatchUp()
				writes := rand.New(rand.NewPCG(seed, 1))
				stop := harness.Repeat(f, f.Source, 1, func(int) func(*sql.Conn) error {
					return func(conn *sql.Conn) error {
						_, err := conn.ExecContext(f.Context(), "USE "+f.Database+";"+familyWrites(writes, 1)+"DO SLEEP(0.002)")
						return err
					}
				})
				for _, table := range []string{"items", "notes"} {
					leader := f.Start()
					f.Await(leader, "resuming")
					refresh := f.Launch(nil, "refresh", table)
					f.Await(leader, []string{"refreshing a table", "table is live"}[r.IntN(2)])
					refresh.Kill()
					leader.Kill()
				}
				leader := f.Start()
				f.Await(leader, "resuming")
				stop()
				f.Wait()
				c.check(f)
				f.Stop(leader)
			}
		})
	}
}

func TestAParentThatLeavesItsFilterDeletesNoChild(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [{from: a, where: 'v = 1'}, b]")
	f.Write(harness.Shop)
	f.CatchUp()
	const counts = "SELECT CONCAT((SELECT COUNT(*) FROM {db}.a), (SELECT COUNT(*) FROM {db}.b))"
	for _, step := range [][2]string{{"UPDATE a SET v=2", "01"}, {"XA START 'p'; DELETE FROM a; XA END 'p'; XA PREPARE 'p'; XA COMMIT 'p'", "00"}} {
		f.Write(step[0])
		f.CatchUp()
		f.Expect(f.Target, counts, step[1])
	}
}

// While each row on the target has its parent there, no cascade is unknown, whichever tenant's it is.
func TestCascadesOfWholeTenantsAreKnown(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [{from: '*', where: 'tenant = 1'}]")
	f.Write(family)
	leader := f.Start()
	for id := range 20 {
		f.Write(fmt.Sprintf(`INSERT INTO customers VALUES (%d,%d); INSERT INTO orders VALUES (%[1]d,%[2]d,%[1]d); INSERT INTO items VALUES (%[1]d,%[2]d,%[1]d);
			INSERT INTO notes VALUES (%[1]d,%[2]d,%[1]d,NULL); DELETE FROM customers WHERE id=%[1]d-3`, id, id%2))
		f.Wait()
	}
	agrees := func() {
		f.Helper()
		for _, table := range []string{"items", "notes"} {
			f.Same("SELECT * FROM {db}."+table+" WHERE tenant=1", "SELECT * FROM {db}."+table)
		}
	}
	if agrees(); strings.Contains(leader.Stderr.String(), "in doubt") {
		t.Fatal("a table was in doubt")
	}

	// Item 19 loses its order on the target. That key then comes back, after the item has gone with the first order.
	f.Write("UPDATE orders SET tenant=0 WHERE id=19")
	f.Wait()
	f.Write("BEGIN; DELETE FROM customers WHERE id=19; INSERT INTO orders VALUES (19,1,17); COMMIT")
	f.Wait()
	agrees()
}

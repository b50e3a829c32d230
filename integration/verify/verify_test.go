package verify

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// busyTables has rows below 1000 in each table that are left alone, and others that never rest.
func busyTables(f *harness.Fixture) (stop func()) {
	f.Write(`CREATE TABLE keyed (id INT PRIMARY KEY, a VARCHAR(20), b VARCHAR(20), d DOUBLE, r FLOAT, n BIGINT NOT NULL);
		INSERT INTO keyed SELECT n, CONCAT('word', n), '', 1.2345678901234567e-100*(n+1), 1+n/8192, 0 FROM ` + harness.Numbers(3000) + `;
		CREATE TABLE bare SELECT * FROM keyed; CREATE TABLE named LIKE keyed; ALTER TABLE named DROP PRIMARY KEY, ADD PRIMARY KEY (a, id); INSERT INTO named SELECT * FROM keyed`)
	f.Start()
	f.Wait()
	return harness.Repeat(f, f.Source, 2, func(writer int) func(*sql.Conn) error {
		r := rand.New(rand.NewPCG(*harness.FirstSeed, uint64(writer)))
		return func(conn *sql.Conn) error {
			id, statement := 1001+r.IntN(3000), "UPDATE keyed SET n=n+1 WHERE id=1000"
			if writer == 1 {
				statement = fmt.Sprintf([]string{
					"UPDATE bare SET n=n+1 WHERE id IN (1000, %d)", "INSERT INTO bare (id, n) VALUES (%d, 0)", "DELETE FROM bare WHERE id=%d",
					"REPLACE INTO keyed (id, n) VALUES (%d, 7)", "DELETE FROM keyed WHERE id=%d", "UPDATE named SET a=UPPER(a), n=n+1 WHERE id=%d AND a=CONCAT('word', id)",
				}[r.IntN(6)], id)
			}
			_, err := conn.ExecContext(f.Context(), statement+"; DO SLEEP(0.004)")
			return err
		}
	})
}

func TestVerifyFindsAndRepairsUnderLoad(t *testing.T) {
	t.Parallel()
	harness.AnyPosition(t, func(f *harness.Fixture) {
		stop := busyTables(f)
		for range 7 { // for each kind of source
			if v := f.Verify(0); v.Differences != 0 || v.Rows < 8000 {
				f.Fatalf("a clean run gave %+v", v)
			}
		}
		// Each is one difference in a table with a key. Without one, a changed row is a missing and an extra one.
		kinds := []string{
			"UPDATE {t} SET a=UPPER(a)", "UPDATE {t} SET b=' '", "UPDATE {t} SET b=NULL", "UPDATE {t} SET d=d*(1+POW(2,-52))", "UPDATE {t} SET r=r+POW(2,-23)",
			"UPDATE {t} SET b=a, a=''", "DELETE FROM {t}", "INSERT INTO {t} SELECT -1-id, a, b, d, r, n FROM {t}",
		}
		var script strings.Builder
		planted := map[string][]int{}
		for i, id := range rand.New(rand.NewPCG(*harness.FirstSeed, 0)).Perm(1000)[:100] {
			table, statement := []string{"keyed", "bare", "named"}[i%3], kinds[i%len(kinds)]
			if table == "bare" && strings.HasPrefix(statement, "INSERT") {
				statement = "INSERT INTO {t} SELECT * FROM {t}"
			} else if strings.HasPrefix(statement, "INSERT") {
				id = -1 - id
			}
			planted[table] = append(planted[table], id)
			fmt.Fprintf(&script, "%s WHERE id=%d; DO IF(ROW_COUNT()=1, 0, (SELECT 1 UNION SELECT 2));\n", strings.ReplaceAll(statement, "{t}", table), max(id, -1-id))
		}
		f.Meddle(script.String())

		found := f.Verify(3)
		for _, result := range found.Tables {
			table, conditions := strings.TrimPrefix(result.Table, f.Database+"."), []string{"FALSE"}
			for _, e := range result.Examples {
				conditions = append(conditions, e.Where)
			}
			named := map[string]bool{}
			for _, s := range []*servers.Server{f.Source, f.Target} {
				for id := range strings.FieldsFuncSeq(f.Value(s, "SELECT GROUP_CONCAT(id) FROM "+result.Table+" WHERE "+strings.Join(conditions, " OR ")), func(r rune) bool { return r == ',' }) {
					named[id] = true
				}
			}
			if len(named) != len(planted[table]) || slices.ContainsFunc(planted[table], func(id int) bool { return !named[strconv.Itoa(id)] }) {
				f.Errorf("in %s, verify names %v, and these were planted: %v", table, named, planted[table])
			}
		}
		if v := f.Verify(0, "--repair"); v.Repaired != v.Differences || v.Differences < 100 {
			f.Fatalf("the repair gave %d of %d", v.Repaired, v.Differences)
		}
		f.Verify(0)
		stop()
		f.Wait()
		f.Equal()
		f.NoRecopies()
	})
}

func TestVerifyJudgesARowThatNeverRests(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1,0)")
	f.AllowTriggers()
	f.Start()
	f.Wait()
	harness.Repeat(f, f.Source, 1, func(int) func(*sql.Conn) error {
		return func(conn *sql.Conn) error {
			_, err := conn.ExecContext(f.Context(), "UPDATE t SET n=n+1; DO SLEEP(0.003)") // with triggers allowed, each is a round trip to the target
			return err
		}
	})
	f.Verify(0)
	f.Meddle("CREATE TRIGGER spoil BEFORE UPDATE ON t FOR EACH ROW SET NEW.n=-1")
	f.Eventually("the row is wrong", func() bool { return f.Value(f.Target, "SELECT n FROM {db}.t") == "-1" })
	f.Verify(3)
}

func TestVerifyLeavesNothingUnsaid(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("on_table_error: quarantine")
	harness.Poisoned(f)
	f.Refused("refresh_needed")
	if v := f.Verify(1); v.Tables[0].Uncompared != "it is quarantined" || v.Differences != 0 {
		t.Fatalf("verify gave %+v", v)
	}
	f.Verify(0, "b", "c")
	f.Meddle("UPDATE b SET v=-1")
	f.Verify(3)
}

func TestRepairMakesADirtyTableLive(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	harness.Poisoned(f)
	f.Refused("target_drift")
	f.Verb(0, "skip", "--yes")
	if v := f.Verify(0, "--repair"); v.Repaired != 1 {
		t.Fatalf("verify gave %+v", v)
	}
	f.CatchUp()
	f.Equal()
	f.NoRecopies()
}

func TestVerifyDuringSchemaChanges(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	l := harness.NewLedger(f)
	f.Start()
	f.Wait()
	l.Work(*harness.FirstSeed)
	for l.Changes.Load() < 4 {
		f.Verify(0)
	}
}

func TestVerifyIsExact(t *testing.T) {
	t.Parallel()
	for _, target := range []servers.Version{servers.MySQL84, servers.MariaDB} {
		t.Run(string(target), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.GTIDSource(t, servers.MySQL84), harness.LoadingTarget(t, target))
			f.Configure("schema_changes: keep")
			const long, next = "-1.2345678901234567e-40", "-1.2345678901234567e-40*(1+POW(2,-52))" // too long for a server's strings
			f.Write(`CREATE TABLE bykey (d DOUBLE PRIMARY KEY); INSERT INTO bykey VALUES (` + long + `), (1.2345678901234567e-7);
				CREATE TABLE bare SELECT * FROM bykey; INSERT INTO bare VALUES (` + next + `), (` + long + `);
				CREATE TABLE kept (id INT PRIMARY KEY, d DOUBLE, note INT); INSERT INTO kept VALUES (1, ` + long + `, 7);
				CREATE TABLE swapped (id INT PRIMARY KEY, v INT); INSERT INTO swapped VALUES (546,989043), (267,905137)`) // the sum of their CRCs survives a swap
			f.CatchUp()
			f.Write("ALTER TABLE kept DROP note; DELETE FROM bare WHERE d=" + next)
			f.Verify(0)
			f.Meddle("DELETE FROM bykey WHERE d<0; UPDATE kept SET d=" + next + "; UPDATE swapped SET v=989043+905137-v")
			if v := f.Verify(0, "--repair"); v.Repaired != 4 {
				t.Fatalf("verify gave %+v", v)
			}
			f.Expect(f.Target, "SELECT note FROM {db}.kept WHERE d="+long, "7")
		})
	}
}

func TestVerifyNamesRowsOfAnyKey(t *testing.T) {
	t.Parallel()
	f := harness.On(t, servers.MySQL57) // its packets are the smallest
	f.Write(`CREATE TABLE encoded (l VARCHAR(9) CHARSET latin1, w VARCHAR(9) CHARSET utf16, v INT, PRIMARY KEY (l, w)); INSERT INTO encoded VALUES ('Ã©','中',0);
		CREATE TABLE wide (k VARCHAR(1000) CHARSET ascii PRIMARY KEY); INSERT INTO wide SELECT RPAD(n, 1000, '<') FROM ` + harness.Numbers(1000))
	f.CatchUp()
	f.Meddle("UPDATE encoded SET v=1; DELETE FROM wide")
	v := f.Verify(3)
	if v.Differences != 1001 || len(v.Tables[1].Examples) == 0 {
		t.Fatalf("verify found %d differences, and named %d", v.Differences, len(v.Tables[1].Examples))
	}
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.encoded WHERE "+v.Tables[0].Examples[0].Where, "1")
}

func TestVerifyOutlivesTrouble(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("throttle: {rows_per_second: 1000}")
	f.Write(harness.Thousands + harness.Numbers(2000) + "; CREATE TABLE z (id INT PRIMARY KEY)")
	user := f.Account(f.Source, "SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.*")
	f.SourceURL = f.Source.URL(user, f.Database)
	p := f.Start()
	f.Wait()
	f.Meddle("INSERT INTO z VALUES (1)")
	begun := func(count int) {
		f.Eventually("a verification begins", func() bool { return strings.Count(p.Stderr.String(), `"verifying"`) == count })
	}
	repair := f.Launch(nil, "verify", "--repair")
	begun(1)
	repair.Kill() // its request must die with it
	plain := f.Launch(nil, "verify")
	begun(2)
	f.Write("RENAME TABLE z TO y")
	harness.Contains(t, f.Exits(plain, 3).Stdout.String(), ".y, on the target")

	// The account may open no more connections than a leader at rest has, and one for its checks.
	f.Stop(p)
	f.Exec(f.Source, "ALTER USER "+user+" WITH MAX_USER_CONNECTIONS 3")
	f.Configure("verify_every: 1s")
	p = f.Start()
	f.Await(p, `"tables_uncompared":2`)
	f.Write("DELETE FROM t")
	f.Eventually("replay goes on", func() bool { return f.Value(f.Target, "SELECT COUNT(*) FROM {db}.t") == "0" })
}

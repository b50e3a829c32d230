package mapping

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// replayed is the model of a history: it plays the rows in order, and fails on any that does not follow from those before.
func replayed(f *harness.Fixture, table string, key, values []string) (rows []string) {
	f.Helper()
	result, err := f.Target.Root.QueryContext(f.Context(), fmt.Sprintf("SELECT _op, %s, %s, %s FROM %s.%s ORDER BY _seq",
		tuple("", key), tuple("_old_", key), tuple("", slices.Concat(key, values)), f.Database, table))
	harness.Must(f.T, err)
	defer result.Close()
	state := map[string][]string{}
	for result.Next() {
		var op, now, old, row string
		harness.Must(f.T, result.Scan(&op, &now, &old, &row))
		if op == "delete" {
			old = now
		}
		switch held := state[old]; op {
		case "refresh", "truncate", "drop":
			clear(state)
		case "update", "delete":
			if len(held) == 0 || op == "delete" && held[0] != row {
				f.Fatalf("%s has %s %s, and held %v then", table, op, row, held)
			}
			state[old] = held[1:]
		}
		if op == "copy" || op == "insert" || op == "update" {
			state[now] = append(state[now], row)
		}
	}
	harness.Must(f.T, result.Err())
	for _, held := range state {
		rows = append(rows, held...)
	}
	return rows
}

// replays demands that a history gives its source table. Without a key, all columns are one.
func replays(f *harness.Fixture, history, source, key, values string) {
	f.Helper()
	var want []string
	result, err := f.Source.Root.QueryContext(f.Context(), "SELECT "+tuple("", strings.Fields(key+" "+values))+" FROM "+f.Database+"."+source)
	harness.Must(f.T, err)
	defer result.Close()
	for result.Next() {
		want = append(want, "")
		harness.Must(f.T, result.Scan(&want[len(want)-1]))
	}
	harness.Must(f.T, result.Err())
	got := replayed(f, history, strings.Fields(key), strings.Fields(values))
	slices.Sort(want)
	if slices.Sort(got); !slices.Equal(got, want) {
		f.Fatalf("%s replays to %d rows\n%.400q\nwant %d\n%.400q", history, len(got), got, len(want), want)
	}
}

func TestHistory(t *testing.T) {
	t.Parallel()
	harness.AnyOwnSource(t, func(f *harness.Fixture) {
		f.Configure("tables: ['{db}.*', {from: '*', to: '*_log', mode: cdc_append}]")
		f.Write(harness.TwoTables + "ALTER TABLE a ADD j JSON")
		f.CatchUp()
		const ops = "SELECT GROUP_CONCAT(_op, IFNULL(id, ''), IFNULL(CONCAT('<', _old_id), '') ORDER BY _seq) FROM {db}.a_log"
		f.Write(`BEGIN; INSERT INTO a VALUES (3,3,'[0.1]'),(2,2,NULL); SAVEPOINT s; DELETE FROM a; ROLLBACK TO s; UPDATE a SET id=4 WHERE id=3; DELETE FROM a WHERE id=2; COMMIT;
			XA START 'h'; UPDATE a SET v=9 WHERE id=1; XA END 'h'; XA PREPARE 'h'; XA COMMIT 'h';
			CREATE TABLE bare (n INT); INSERT INTO bare VALUES (1),(1),(2); UPDATE bare SET n=3 WHERE n=1 LIMIT 1; DELETE FROM bare WHERE n=2`)
		f.CatchUp()
		f.Expect(f.Target, ops, "copy1,insert3,insert2,update4<3,delete2,update1<1")
		f.Expect(f.Target, "SELECT CONCAT(COUNT(DISTINCT _source_position), MIN(_source_time)>UTC_TIMESTAMP()-INTERVAL 1 HOUR) FROM {db}.a_log WHERE _op<>'copy'", "21")
		f.Expect(f.Target, "SELECT GROUP_CONCAT(_op ORDER BY _seq) FROM {db}.bare_log", "insert,insert,insert,update,delete")
		replays(f, "bare_log", "bare", "n", "")

		f.Write(`ALTER TABLE a DROP j, ADD w INT NOT NULL, ADD x CHAR(3) DEFAULT 'x', CHANGE v n BIGINT; UPDATE a SET n=1<<40 WHERE id=4;
			ALTER TABLE a CHANGE id k INT; UPDATE a SET k=5 WHERE k=4; ALTER TABLE bare ADD m INT DEFAULT 2; DELETE FROM bare WHERE n=3`)
		f.CatchUp()
		replays(f, "a_log", "a", "k", "n w x")
		replays(f, "bare_log", "bare", "n m", "")
		f.NoRecopies()

		f.Write(`ALTER TABLE a MODIFY n VARCHAR(20), ADD j INT; UPDATE a SET j=k; TRUNCATE bare; INSERT INTO bare VALUES (7,7);
			DROP TABLE b; CREATE TABLE b (id INT PRIMARY KEY, z DATE); INSERT INTO b VALUES (2, NULL)`)
		f.CatchUp()
		replays(f, "a_log", "a", "k", "n w x j")
		replays(f, "bare_log", "bare", "n m", "")
		f.Expect(f.Target, "SELECT GROUP_CONCAT(_op, IFNULL(v, '') ORDER BY _seq) FROM {db}.b_log", "copy1,drop,insert")
		f.Expect(f.Target, "SELECT COUNT(j_inactive_1) FROM {db}.a_log", "2")
		f.EqualTables("a", "b", "bare")
		f.Verify(1)
		f.Verify(0, "--mirrors")
	})
}

func TestHistoryFollowsNullsThatGetValues(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [{from: t, mode: cdc_append}]")
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, filled INT, v INT); INSERT INTO t VALUES (1,1,NULL)")
	f.CatchUp()
	f.Write("ALTER TABLE t MODIFY filled INT NOT NULL") // strict mode proves that it had no NULL
	f.CatchUp()
	f.NoRecopies()
	f.Write("SET sql_mode=''; ALTER TABLE t MODIFY v INT NOT NULL")
	f.CatchUp()
	replays(f, "t", "t", "id", "v")
}

func TestRefusedStatementLeavesNoMarker(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	const history = "{from: a, to: log, mode: cdc_append}"
	f.Configure("tables: [" + history + "]")
	f.Write("CREATE TABLE a (id INT PRIMARY KEY, v INT, KEY (v)); INSERT INTO a SELECT n, n FROM " + harness.Numbers(100))
	f.CatchUp()
	f.Meddle("CREATE TABLE taken (n INT)")
	f.Configure("chunk_bytes: 2KiB\ntables: ['{db}.*', " + history + "]")
	p := f.Hooked("before-ddl", 2, "hold") // the mirror's index, which the RENAME must then wait for
	f.Await(p, "hook before-ddl")
	f.Await(p, "table is live")
	f.Write("RENAME TABLE a TO taken")
	fmt.Fprintln(p.Stdin)
	f.Blocked("target_not_empty")
	f.Expect(f.Target, "SELECT GROUP_CONCAT(DISTINCT _op) FROM {db}.log", "copy")
}

func TestHistoryMissesNothingDuringARefresh(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("chunk_bytes: 2KiB\nthrottle: {rows_per_second: 2000}\ntables: [{from: t, mode: cdc_append}]")
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t SELECT n, 0 FROM " + harness.Numbers(2000))
	p := f.Start()
	f.Wait()
	stop := harness.Repeat(f, f.Source, 1, func(int) func(*sql.Conn) error {
		return func(conn *sql.Conn) error {
			_, err := conn.ExecContext(f.Context(), "UPDATE t SET v=v+1 WHERE id=7; DO SLEEP(0.003)")
			return err
		}
	})
	refresh := f.Launch(nil, "refresh", "t")
	f.Await(p, "refreshing")
	f.Write("ALTER TABLE t ADD w INT DEFAULT 3")
	p.Kill()
	f.Exits(refresh, 0)
	stop()
	f.CatchUp()
	replays(f, "t", "t", "id", "v w")
	f.Expect(f.Target, "SELECT CONCAT_WS(' ', SUM(_op='update'), SUM(_op='copy')) FROM {db}.t", f.Value(f.Source, "SELECT v FROM {db}.t WHERE id=7")+" 4000")
}

func TestSeededCrashesWithEveryMapping(t *testing.T) {
	t.Parallel()
	for _, seed := range harness.Seeds(harness.Always(1).AndInMatrix(2, 3)) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			switch seed % 3 {
			case 0:
				f = harness.On(t, servers.MariaDB)
			case 2:
				f = harness.NewFixture(t, harness.StockSource(t), harness.StockTarget(t, servers.MySQL84))
			}
			f.Configure(`tables:
  - {from: accounts, to: slim, exclude_columns: [note], rename: {balance: money}, metadata: true}
  - {from: accounts, to: ordered, collapse: false}
  - {from: entries, to: tailored}
  - {from: entries, to: merged, merge: true}
  - {from: more, to: merged, merge: true}
  - {from: names, to: 'old_*'}
  - {from: '*', to: '*_log', mode: cdc_append}`)
			r, b := rand.New(rand.NewPCG(seed, 0)), harness.NewBank(f)
			f.Write("CREATE TABLE more LIKE entries; INSERT INTO more SELECT * FROM entries")
			f.Meddle("CREATE TABLE tailored (mine INT DEFAULT 1, amount BIGINT, tag VARBINARY(99) NOT NULL, kind ENUM('z','a','m','q') NOT NULL)")
			stopWork := b.Work(seed, 2)
			for range 8 {
				b.Crash(r, "before-ddl", "after-ddl", "before-chunk-commit", "after-chunk-commit", "before-commit", "after-commit", "anywhere")
			}
			b.Allowed.Add(300)
			b.CatchUp()
			refresh := b.Launch([]string{fmt.Sprintf("REPLICATORD_HOOK=after-commit %d kill", 2+r.IntN(6))}, "refresh", "accounts", "entries")
			<-refresh.Done()
			for range 6 {
				b.Crash(r, "batch-written", "before-commit", "after-commit", "after-ddl", "anywhere")
			}
			stopWork()
			b.CatchUp()
			f.Same("SELECT id, balance, seat FROM {db}.accounts", "SELECT id, money, seat FROM {db}.slim")
			f.Same("SELECT * FROM {db}.accounts", "SELECT * FROM {db}.ordered")
			f.Same("SELECT 1, amount, tag, kind FROM {db}.entries", "SELECT * FROM {db}.tailored")
			f.Same("SELECT *, 'entries' FROM {db}.entries UNION ALL SELECT *, 'more' FROM {db}.more", "SELECT kind, tag, amount, _source_table FROM {db}.merged")
			f.Same("SELECT * FROM {db}.names", "SELECT * FROM {db}.old_names")
			replays(f, "accounts_log", "accounts", "id", "balance seat note")
			replays(f, "entries_log", "entries", "kind tag", "amount")
			replays(f, "names_log", "names", "name", "balance")
			f.Verify(0, "--mirrors")
		})
	}
}

// tuple is the SQL for some columns' values as one text.
func tuple(prefix string, columns []string) string {
	return "CONCAT_WS(' ', IFNULL(HEX(" + prefix + strings.Join(columns, "), 'N'), IFNULL(HEX("+prefix) + "), 'N'))"
}

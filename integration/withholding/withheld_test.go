package withholding

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

const (
	withheldValue = "781234567"
	// withheldData has a table with a column to withhold, one to exclude, and one to copy.
	withheldData = `CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(9), ssn BIGINT); INSERT INTO users VALUES (1, 'ann', ` + withheldValue + `);
		CREATE TABLE vault (id INT PRIMARY KEY, pin BIGINT); INSERT INTO vault VALUES (1, ` + withheldValue + `);
		CREATE TABLE orders (id INT PRIMARY KEY, total INT); INSERT INTO orders VALUES (1, 1);`
	excludingRules = "tables: ['*', {from: users, exclude_columns: [ssn]}]\nexclude: [vault]"
	patternRules   = "tables: ['*', {from: users, exclude_columns: [ssn]}]\nexclude: ['vau*', 'tmp_*']"
	listingRules   = "tables: ['*', {from: users, columns: [id, name]}]\nexclude: [vault]"
)

// withholding is a fixture on withheldData with a state database of its own.
func withholding(t *testing.T, rules string) *harness.Fixture {
	t.Helper()
	f := harness.On(t, servers.MariaDB)
	f.Env = append(f.Env, "REPLICATORD_STATE_DATABASE="+f.Database+"_state")
	f.Configure(rules)
	f.Write(withheldData)
	return f
}

// nothingLeaked looks for withheldValue in the tables, the state and the logs.
func nothingLeaked(f *harness.Fixture) {
	f.Helper()
	places := map[string]string{"the tables": f.ValuesIn(f.Database), "the state": f.ValuesIn(f.Database + "_state")}
	for _, p := range f.Started {
		places["a log"] += p.Stderr.String()
	}
	for place, text := range places {
		if strings.Contains(text, withheldValue) {
			f.Errorf("the withheld value is in %s", place)
		}
	}
}

func TestWithheldDataIsFollowed(t *testing.T) {
	t.Parallel()
	const restore = "DROP TABLE users; CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(9), tax BIGINT); INSERT INTO users VALUES (1, 'ann', " + withheldValue + ");"
	// Copied is a table that must end with the columns id and name of its source, and held one that must be held back.
	for _, c := range []struct{ name, rules, write, copied, held string }{
		{name: "a rename", rules: excludingRules, write: "RENAME TABLE users TO people; INSERT INTO people VALUES (2, 'bob', " + withheldValue + ")", copied: "people"},
		{name: "a rename of table and column", rules: excludingRules, write: "ALTER TABLE users CHANGE ssn tax BIGINT, RENAME TO people", copied: "people"},
		{name: "a rename and a new unlisted column", rules: listingRules, write: "RENAME TABLE users TO people; ALTER TABLE people ADD tax BIGINT DEFAULT " + withheldValue, copied: "people"},
		{name: "a way through another database", rules: excludingRules, copied: "people",
			write: "CREATE DATABASE {db}_x; RENAME TABLE users TO {db}_x.u; ALTER TABLE {db}_x.u CHANGE ssn tax BIGINT; RENAME TABLE {db}_x.u TO people"},
		{name: "a copy and a swap", rules: excludingRules, copied: "users", write: `CREATE TABLE next LIKE users; ALTER TABLE next CHANGE ssn tax BIGINT;
			INSERT INTO next SELECT * FROM users; RENAME TABLE users TO former, next TO users`},
		{name: "a restore", rules: excludingRules, write: "ALTER TABLE users CHANGE ssn tax BIGINT;" + restore, copied: "users"},
		{name: "a default", rules: excludingRules, write: "ALTER TABLE users MODIFY ssn BIGINT NOT NULL DEFAULT " + withheldValue + " COMMENT 'c'", copied: "users"},
		{name: "a tool's copy of an excluded table", rules: excludingRules, copied: "users",
			write: "CREATE TABLE _vault_gho LIKE vault; INSERT INTO _vault_gho SELECT * FROM vault; RENAME TABLE vault TO _vault_del, _vault_gho TO vault"},
		{name: "a restore with an unknown column", rules: excludingRules, write: restore, held: "users"},
		{name: "a backup", rules: excludingRules, write: "CREATE TABLE backup SELECT id, ssn FROM users; ALTER TABLE backup CHANGE ssn n BIGINT", held: "backup"},
		{name: "a backup of an unlisted column", rules: listingRules, write: "CREATE TABLE backup SELECT * FROM users", held: "backup"},
		{name: "an unlisted column under a listed name", rules: listingRules, write: "ALTER TABLE users DROP name; ALTER TABLE users CHANGE ssn name BIGINT", held: "users"},
		{name: "a new column under a listed name", rules: listingRules, held: "users",
			write: "ALTER TABLE users ADD tax BIGINT; UPDATE users SET tax=ssn; ALTER TABLE users DROP name; ALTER TABLE users CHANGE tax name BIGINT"},
		{name: "a generated column", rules: excludingRules, write: "ALTER TABLE users ADD g BIGINT AS (ssn) STORED; UPDATE users SET name='amy'", copied: "users"},
		{name: "a generated column in a new table", rules: excludingRules, copied: "users", write: `DROP TABLE users; CREATE TABLE users (id INT PRIMARY KEY,
			name VARCHAR(9), ssn BIGINT, v BIGINT AS (ssn), g BIGINT AS (v) STORED); INSERT INTO users (id, name, ssn) VALUES (1, 'ann', ` + withheldValue + ")"},
		{name: "a generated column in a new copy", rules: excludingRules, copied: "people",
			write: "RENAME TABLE users TO people; ALTER TABLE people ADD g BIGINT AS (ssn) STORED, ADD d BIGINT DEFAULT (ssn)"},
		{name: "a comment", rules: excludingRules, write: "ALTER TABLE users MODIFY ssn BIGINT COMMENT 'such as " + withheldValue + "'", copied: "users"},
		{name: "a rename out of a pattern", rules: patternRules, write: "RENAME TABLE vault TO tmp_1; RENAME TABLE tmp_1 TO safe", held: "safe"},
		{name: "a swap out of a pattern", rules: patternRules, write: "CREATE TABLE safe LIKE orders; RENAME TABLE safe TO tmp_1, vault TO safe", held: "safe"},
		{name: "a swap with a scratch table", rules: patternRules, copied: "users", write: `CREATE TABLE tmp_1 SELECT * FROM users WHERE 0; ALTER TABLE tmp_1 ADD PRIMARY KEY (id);
			INSERT INTO tmp_1 SELECT * FROM users; DROP TABLE users; RENAME TABLE tmp_1 TO users`},
		{name: "a backup out of a pattern", rules: patternRules, write: "CREATE TABLE safe SELECT * FROM vault", held: "safe"},
		{name: "a column that is added later", rules: excludingRules, held: "people",
			write: "CREATE TABLE people (id INT PRIMARY KEY); ALTER TABLE people ADD ssn BIGINT; INSERT INTO people SELECT id, ssn FROM users"},
		{name: "a column that gets the name later", rules: excludingRules, held: "people",
			write: "CREATE TABLE people (id INT PRIMARY KEY, n BIGINT); ALTER TABLE people RENAME COLUMN n TO ssn; INSERT INTO people SELECT id, ssn FROM users"},
		{name: "a rename of an excluded table", rules: excludingRules, write: "RENAME TABLE vault TO safe", held: "safe"},
		{name: "a backup of an excluded table", rules: excludingRules, write: "CREATE TABLE safe SELECT * FROM vault", held: "safe"},
		{name: "a table like an excluded one", rules: excludingRules, write: "CREATE TABLE safe LIKE vault; INSERT INTO safe SELECT * FROM vault", held: "safe"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := withholding(t, c.rules)
			f.CatchUp()
			f.Write(strings.ReplaceAll(c.write, "{db}", f.Database) + "; UPDATE orders SET total=2")
			for range 2 { // the second run goes by what the first has stored
				if c.held != "" {
					f.Refused("table_held_back", c.held+" is held back", "replicatord disclose "+f.Database+"."+c.held)
					continue
				}
				f.CatchUp()
				f.Same("SELECT id, name FROM {db}."+c.copied, "SELECT * FROM {db}."+c.copied)
				f.Write("UPDATE " + c.copied + " SET name=CONCAT(name, '+')")
			}
			f.EqualTables("orders")
			nothingLeaked(f)
		})
	}
}

func TestRemediesForATableThatIsHeldBack(t *testing.T) {
	t.Parallel()
	f := withholding(t, excludingRules)
	leader := f.Start()
	f.Wait()
	f.Write("CREATE TABLE backup SELECT * FROM users; CREATE TABLE ships (id INT PRIMARY KEY, ssn INT); INSERT INTO ships VALUES (1, 571); UPDATE orders SET total=2")
	harness.Contains(t, f.Verb(1, "wait").Stderr.String(), "table_held_back", "backup is held back", "ships is held back")
	f.EqualTables("orders")
	if harness.Find(f.Check().Errors, "table_held_back", "backup") == nil {
		t.Error("check does not tell of the table")
	}
	f.Verb(1, "refresh", "backup")

	harness.Contains(t, f.Verb(0, "disclose", "--yes", "ships").Stdout.String(), "ships: the columns ssn")
	if output := f.Verb(1, "wait").Stderr.String(); strings.Contains(output, "ships") {
		t.Errorf("wait still says %s", output)
	}
	f.EqualTables("ships")

	f.Stop(leader)
	f.Configure(strings.Replace(excludingRules, "'*',", "'*', {from: backup, exclude_columns: [ssn]},", 1))
	f.Write("DROP TABLE ships; CREATE TABLE ships (id INT PRIMARY KEY, ssn INT); INSERT INTO ships VALUES (2, 575)")
	f.CatchUp()
	f.EqualTables("ships")
	f.Same("SELECT id, name FROM {db}.backup", "SELECT * FROM {db}.backup")
	nothingLeaked(f)
}

func TestWithholdingLessTakesConsent(t *testing.T) {
	t.Parallel()
	f := withholding(t, excludingRules)
	leader := f.Start()
	f.Wait()
	f.Configure("")
	standby := f.Start()
	f.Await(standby, "withholds_less")
	f.Stop(leader)
	f.Stop(standby)
	f.Verb(0, "reset", "--yes")
	f.Refused("withholds_less", "users: the columns ssn", "vault: the whole table")
	nothingLeaked(f)

	// The consent is given while the stricter configuration still leads.
	lax := f.Flags
	f.Configure(excludingRules)
	leader = f.Start()
	f.Wait()
	strict := f.Flags
	f.Flags = lax
	f.Verb(1, "disclose", "--yes", "orders")
	f.Verb(0, "disclose", "--yes", "users", "vault")
	f.Flags = strict
	f.Write("UPDATE users SET name='amy'")
	f.Wait()
	nothingLeaked(f)
	f.Stop(leader)
	f.Flags = lax
	f.CatchUp()
	f.Equal()
}

func TestRulesThatMayNotMatch(t *testing.T) {
	t.Parallel()
	f := withholding(t, "exclude: [valut]")
	f.Refused("table_not_found", "valut")
	f.Configure(excludingRules)
	f.CatchUp()

	const ahead = "tables: ['*', {from: users, exclude_columns: [ssn, tax], optional: true}]\nexclude: [vault, {from: later, optional: true}]"
	f.Configure(strings.ReplaceAll(ahead, "true", "false"))
	f.Refused("table_not_found", "later", "has no column tax")
	f.Configure(ahead)
	f.CatchUp()
	f.Write("ALTER TABLE users ADD tax BIGINT DEFAULT " + withheldValue + "; CREATE TABLE later SELECT " + withheldValue + " n")
	f.CatchUp()
	f.Columns("users", "id,name")
	f.NoRecopies()
	nothingLeaked(f)

	f.Write("DROP TABLE users, vault")
	f.Configure(strings.Replace(ahead, ", optional: true", "", 1))
	f.CatchUp()
	f.CatchUp()
}

func TestNewlyExcludedValuesAreRemoved(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, settings, target, after string }{
		{name: "a mirror", settings: "to: u"},
		{name: "a mirror that keeps columns", settings: "to: u, schema_changes: keep"},
		{name: "a history", settings: "to: u, mode: cdc_append"},
		{name: "a shard's history", settings: "to: u, mode: cdc_append, merge: true"},
		{name: "a DBA's table", settings: "to: u", target: "CREATE TABLE u (id INT PRIMARY KEY, name TEXT, ssn BIGINT NOT NULL UNIQUE, own INT DEFAULT 7)"},
		{name: "a table with rows of others", settings: "to: u", target: "CREATE TABLE u (id INT PRIMARY KEY, name VARCHAR(9), ssn BIGINT, own INT); INSERT INTO u VALUES (9, 'x', 99, 9)"},
		{name: "a table that stays behind", settings: "to: old", after: "to: u"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			const rules = "on_existing: upsert\ntables: [{from: users, %s}]"
			f := withholding(t, fmt.Sprintf(rules, c.settings))
			f.Meddle(c.target)
			f.CatchUp()
			harness.Contains(t, f.ValuesIn(f.Database), withheldValue)
			f.Configure(fmt.Sprintf(rules, cmp.Or(c.after, c.settings)+", exclude_columns: [ssn]"))
			f.Write("UPDATE users SET name='amy'")
			f.CatchUp()
			nothingLeaked(f)
			f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.u WHERE id=1 AND name='amy'", "1")
			if strings.Contains(c.target, "INSERT") {
				f.Expect(f.Target, "SELECT ssn FROM {db}.u WHERE id=9", "99")
			}
		})
	}
}

func TestCheckWithoutThePipelinesRow(t *testing.T) {
	t.Parallel()
	f := withholding(t, excludingRules)
	f.CatchUp()
	f.Exec(f.Target, "DELETE FROM "+f.Database+"_state.replicatord_pipelines")
	f.Configure("")
	if harness.Find(f.Check().Errors, "withholds_less", "ssn") == nil {
		t.Error("check has forgotten what is withheld")
	}
}

// A load sees no statements, so it has only the columns to go by.
func TestWithheldDataBetweenLoads(t *testing.T) {
	t.Parallel()
	f := withholding(t, excludingRules)
	f.Verb(0, "load")
	f.Write("CREATE TABLE backup SELECT * FROM vault; ALTER TABLE users CHANGE ssn tax BIGINT; ALTER TABLE orders ADD n INT DEFAULT 5")
	harness.Contains(t, f.Verb(1, "load").Stderr.String(), "table_held_back", "backup is held back", "users is held back")
	f.EqualTables("orders")
	f.Configure("tables: ['*', {from: users, exclude_columns: [tax]}]\nexclude: [vault, backup]")
	f.Write("UPDATE users SET name='amy'")
	f.Verb(0, "load")
	f.Same("SELECT id, name FROM {db}.users", "SELECT * FROM {db}.users")
	nothingLeaked(f)
}

func TestNewlyExcludedValuesThatKeepHasKept(t *testing.T) {
	t.Parallel()
	f := withholding(t, "schema_changes: keep\ntables: [users, vault]")
	f.CatchUp()
	f.Write("ALTER TABLE users DROP ssn; DROP TABLE vault")
	f.CatchUp()
	f.Configure("schema_changes: keep\ntables: [{from: users, exclude_columns: ssn, optional: true}, {from: vault, exclude_columns: pin, optional: true}]")
	f.CatchUp()
	nothingLeaked(f)
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.vault", "1")
}

func TestSecondDestinationTakesConsent(t *testing.T) {
	t.Parallel()
	f := withholding(t, "tables: [{from: users, exclude_columns: ssn}]")
	f.Write("ALTER TABLE users ALTER ssn SET DEFAULT 5")
	f.CatchUp()
	f.Configure("tables: [{from: users, exclude_columns: ssn}, {from: users, to: whole}]")
	f.Refused("withholds_less", "ssn")
	f.Verb(0, "disclose", "--yes", "users")
	f.CatchUp()
	f.CatchUp()
	f.Columns("users", "id,name")
	f.Same("SELECT *, DEFAULT(ssn) FROM {db}.users", "SELECT *, DEFAULT(ssn) FROM {db}.whole")
}

func TestGeneratedColumnMayBeListedOrDisclosed(t *testing.T) {
	t.Parallel()
	f := withholding(t, "tables: [{from: users, exclude_columns: ssn}, {from: vault, columns: [id, digit]}]")
	f.Write("ALTER TABLE users ADD digit INT AS (ssn % 10) STORED; ALTER TABLE vault ADD digit INT AS (pin % 10) STORED")
	f.CatchUp()
	f.Columns("users", "id,name")
	f.Same("SELECT id, digit FROM {db}.vault", "SELECT * FROM {db}.vault")
	harness.Contains(t, f.Verb(0, "disclose", "--yes", "users").Stdout.String(), "the columns digit")
	f.CatchUp()
	f.Write("ALTER TABLE users ADD n INT; UPDATE users SET ssn=ssn+1")
	f.CatchUp()
	f.Same("SELECT id, name, digit, n FROM {db}.users", "SELECT * FROM {db}.users")
	nothingLeaked(f)
}

func TestReplacementOfAListedColumnMayBeDisclosed(t *testing.T) {
	t.Parallel()
	f := withholding(t, listingRules)
	f.CatchUp()
	f.Write("ALTER TABLE users ADD n TEXT; UPDATE users SET n='amy'; ALTER TABLE users DROP name; ALTER TABLE users CHANGE n name TEXT")
	f.Refused("table_held_back")
	f.Verb(0, "disclose", "--yes", "users")
	f.CatchUp()
	f.Same("SELECT id, name FROM {db}.users", "SELECT * FROM {db}.users")
	nothingLeaked(f)
}

// A copy and a repair read by name, ahead of replay. Here withheld data takes the names just before the read.
func TestReadThatDDLHasOvertaken(t *testing.T) {
	t.Parallel()
	const swapColumns = "ALTER TABLE t CHANGE n ssn BIGINT, CHANGE ssn n BIGINT"
	for _, c := range []struct{ name, key, hook, write string }{
		{"a copy and a table", "PRIMARY KEY", "before-chunk", "DROP TABLE t; RENAME TABLE twin TO t"},
		{"a copy and a column", "PRIMARY KEY", "before-chunk", swapColumns},
		{"a copy without a key", "", "before-chunk", swapColumns},
		{"a repair", "PRIMARY KEY", "before-repair", swapColumns},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := withholding(t, "tables: [{from: t, exclude_columns: ssn, target_triggers: allow}]\nexclude: [twin]")
			f.Write("CREATE TABLE t (id INT " + c.key + ", n BIGINT, ssn BIGINT); CREATE TABLE twin LIKE t;" +
				"INSERT INTO t VALUES (1, 1, " + withheldValue + "); INSERT INTO twin VALUES (1, " + withheldValue + ", 1)")
			// The trigger keeps what was written, even if it is soon replaced.
			f.Meddle("CREATE TABLE t (id INT " + c.key + ", n BIGINT); CREATE TABLE written (n BIGINT);" +
				"CREATE TRIGGER i AFTER INSERT ON t FOR EACH ROW INSERT INTO written VALUES (NEW.n); CREATE TRIGGER u AFTER UPDATE ON t FOR EACH ROW INSERT INTO written VALUES (NEW.n)")
			p := f.Hooked(c.hook, 1, "hold", "--lease-timeout", "5m")
			if c.hook == "before-repair" {
				f.Wait()
				f.Meddle("UPDATE t SET n=2")
				f.Launch(nil, "verify", "--repair")
			}
			f.Await(p, "hook "+c.hook)
			f.Write(c.write)
			fmt.Fprintln(p.Stdin)
			f.Launch(nil, "wait", "--timeout", "60s").Wait()
			nothingLeaked(f)
		})
	}
}

// No statement tells of these changes, so the columns are all there is to go by.
func TestWithheldDataAndUnloggedChanges(t *testing.T) {
	t.Parallel()
	const swapColumns = "ALTER TABLE users CHANGE n ssn BIGINT, CHANGE ssn n BIGINT"
	for _, c := range []struct{ name, rules, write, held string }{
		{"a backup", excludingRules, "CREATE TABLE backup SELECT * FROM users", "backup"},
		{"a renamed table", excludingRules, "RENAME TABLE users TO people", "people"},
		{"a replaced table", excludingRules, "DROP TABLE orders; RENAME TABLE vault TO orders", "orders"},
		{"a renamed column", excludingRules, "ALTER TABLE users CHANGE ssn tax BIGINT", "users"},
		{"columns that swap names", excludingRules, swapColumns, "users"},
		{"a listed column that swaps its name", strings.Replace(listingRules, "name]", "name, n]", 1), swapColumns, "users"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := withholding(t, c.rules)
			f.Write("ALTER TABLE users ADD n BIGINT")
			f.Start()
			f.Wait()
			f.Write("CREATE TABLE _users_gho LIKE users; SET sql_log_bin=0; " + c.write + "; SET sql_log_bin=1")
			if c.held != "backup" { // which `wait` finds by itself
				f.Launch(nil, "verify", "--repair").Wait()
			}
			harness.Contains(t, f.Verb(1, "wait", "--timeout", "60s").Stderr.String(), c.held+" is held back")
			nothingLeaked(f)
		})
	}
}

func TestWithheldDataTakesALoadedName(t *testing.T) {
	t.Parallel()
	f := withholding(t, excludingRules)
	f.Verb(0, "load")
	f.Write("DROP TABLE orders; RENAME TABLE vault TO orders")
	harness.Contains(t, f.Verb(1, "load").Stderr.String(), "orders is held back")
	nothingLeaked(f)
}

func TestLoadThatDDLHasOvertaken(t *testing.T) {
	t.Parallel()
	f := withholding(t, excludingRules)
	f.Write("DROP TABLE orders; ALTER TABLE users ADD n BIGINT")
	f.Verb(0, "load")
	p := f.Launch([]string{"REPLICATORD_HOOK=before-chunk 1 hold"}, "load")
	f.Await(p, "hook before-chunk")
	f.Write("ALTER TABLE users CHANGE n ssn BIGINT, CHANGE ssn n BIGINT")
	fmt.Fprintln(p.Stdin)
	harness.Contains(t, f.Exits(p, 1).Stderr.String(), "users is held back")
	nothingLeaked(f)
}

func TestIncrementalLoadThatWithholds(t *testing.T) {
	t.Parallel()
	f := withholding(t, "tables: [{from: users, exclude_columns: ssn, mode: incremental_upsert, cursor: g}]")
	f.Write("ALTER TABLE users ADD g BIGINT AS (ssn) STORED")
	harness.Contains(t, f.Verb(1, "load").Stderr.String(), "mapping_refused", "has the cursor g")
	f.Configure("tables: [{from: users, exclude_columns: ssn, mode: incremental_upsert, cursor: id}]")
	f.Verb(0, "load")
	f.Write("INSERT INTO users (id, name, ssn) VALUES (0, 'late', " + withheldValue + ")")
	f.Verb(0, "load")
	f.Same("SELECT id, name FROM {db}.users", "SELECT * FROM {db}.users")
	nothingLeaked(f)
}

// MariaDB marks a statement that has used a temporary table, and such an ALTER is not replayed.
func TestWithheldDataAndATemporaryTable(t *testing.T) {
	t.Parallel()
	f := withholding(t, excludingRules)
	f.CatchUp()
	f.Write(`SET binlog_format=MIXED; CREATE TEMPORARY TABLE users (id INT, ssn BIGINT); ALTER TABLE users CHANGE ssn tax BIGINT;
		DROP TEMPORARY TABLE users; SET binlog_format=ROW; UPDATE users SET name='amy'`)
	f.CatchUp()
	f.NoRecopies()
	f.Write(`SET binlog_format=MIXED; CREATE TEMPORARY TABLE users (id INT, ssn BIGINT); ALTER TABLE users MODIFY ssn BIGINT FIRST;
		DROP TEMPORARY TABLE users; SET binlog_format=ROW`)
	harness.Contains(t, f.CatchUp().Stderr.String(), "moves columns, and some of its data is withheld")
	f.Same("SELECT id, name FROM {db}.users", "SELECT * FROM {db}.users")
	nothingLeaked(f)
}

func TestWithheldColumnMovesUnseen(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: []string{"--binlog-ignore-db=mysql"}}), harness.LoadingTarget(t, servers.MySQL84))
	f.Configure("target_triggers: allow\ntables: [{from: users, exclude_columns: [ssn]}]")
	f.Write("CREATE TABLE users (id INT PRIMARY KEY, age BIGINT, ssn BIGINT); INSERT INTO users VALUES (1, 30, " + withheldValue + ")")
	f.CatchUp()
	f.Meddle("CREATE TABLE written (n BIGINT); CREATE TRIGGER i AFTER INSERT ON users FOR EACH ROW INSERT INTO written VALUES (NEW.age)")
	harness.Must(t, f.Source.Script(t.Context(), "mysql", "ALTER TABLE "+f.Database+".users MODIFY ssn BIGINT AFTER id"))
	f.Write("INSERT INTO users (id, age, ssn) VALUES (2, 40, " + withheldValue + ")")
	f.Launch(nil, "run", "--until", "caught-up").Wait() // it may hold the table back
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.written WHERE n="+withheldValue, "0")
}

func TestChecksAndPartitionsShowNoWithheldValue(t *testing.T) {
	t.Parallel()
	const create = `CREATE TABLE %s (id INT, name VARCHAR(9), ssn BIGINT, CONSTRAINT %[1]s_known CHECK (ssn <> ` + withheldValue + `9), CONSTRAINT %[1]s_named CHECK (name <> 'nobody'))
		PARTITION BY LIST (ssn) (PARTITION one VALUES IN (` + withheldValue + `), PARTITION two VALUES IN (2));
		INSERT INTO %[1]s VALUES (1, 'ann', ` + withheldValue + `), (2, 'bob', 2);`
	for _, version := range harness.Always(servers.MariaDB, servers.MySQL84) {
		for _, settings := range []string{"exclude_columns: [ssn]", "columns: [id, name]", "mask: {ssn: redact}"} {
			t.Run(fmt.Sprint(version, " ", settings), func(t *testing.T) {
				t.Parallel()
				f := harness.On(t, version)
				f.Env = append(f.Env, "REPLICATORD_STATE_DATABASE="+f.Database+"_state")
				f.Configure("tables: [{from: '*', " + settings + "}]")
				step := func(script string) {
					f.Write(script)
					f.CatchUp()
					f.Verify(0)
					nothingLeaked(f)
				}
				step(fmt.Sprintf(create, "copied"))
				step(fmt.Sprintf(create, "created"))
				for _, table := range []string{"copied", "created"} {
					step(fmt.Sprintf(`ALTER TABLE %s ADD PARTITION (PARTITION three VALUES IN (%s3)); ALTER TABLE %[1]s ADD CHECK (ssn <> %[2]s8);
						ALTER TABLE %[1]s MODIFY name VARCHAR(20) PARTITION BY RANGE (ssn) (PARTITION low VALUES LESS THAN (%[2]s), PARTITION high VALUES LESS THAN MAXVALUE)`, table, withheldValue))
					f.Expect(f.Target, "SELECT COUNT(*) FROM information_schema.check_constraints WHERE constraint_schema='{db}' AND constraint_name='"+table+"_named'", "1")
				}
				step("ALTER TABLE copied DROP PARTITION low")
				f.Expect(f.Target, "SELECT GROUP_CONCAT(name) FROM {db}.copied", "ann")
			})
		}
	}
}

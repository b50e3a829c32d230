package withholding

import (
	"testing"
)

func TestWithheldDataAndANewPosition(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"refresh", "reset", "lost position"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			f := withholding(t, patternRules)
			f.CatchUp()
			f.Write("ALTER TABLE users CHANGE ssn tax BIGINT, RENAME TO people; RENAME TABLE vault TO safe")
			switch how {
			case "refresh":
				f.Verb(1, "refresh", "--all")
			case "reset":
				f.Verb(0, "reset", "--yes")
			default:
				f.Exec(f.Target, "DELETE FROM "+f.Database+"_state.replicatord_pipelines")
				f.Refused("target_drift")
				f.Verb(1, "refresh", "--all")
			}
			if how == "lost position" { // no statement tells which column tax is
				f.Refused("table_held_back", "safe is held back", "people is held back")
			} else {
				f.Refused("table_held_back", "safe is held back")
				f.Same("SELECT id, name FROM {db}.people", "SELECT * FROM {db}.people")
			}
			f.EqualTables("orders")
			nothingLeaked(f)
		})
	}
}

func TestRuleForADroppedTableOutlastsAReset(t *testing.T) {
	t.Parallel()
	f := withholding(t, excludingRules)
	f.CatchUp()
	f.Write("DROP TABLE users, vault")
	f.CatchUp()
	f.Verb(0, "reset", "--yes")
	f.CatchUp()
	f.EqualTables("orders")
}

func TestEntriesWithAStarWithholdAlike(t *testing.T) {
	t.Parallel()
	for name, tables := range map[string]string{
		"a history of all":      "'*', {from: users, exclude_columns: [ssn]}, {from: '*', to: 'h_*', mode: cdc_append}",
		"a list of columns":     "'*', {from: users, columns: [id, name]}, {from: '*', to: 'h_*', mode: cdc_append}",
		"the usual destination": "'*', {from: users, to: h_users, mode: cdc_append, exclude_columns: [ssn]}",
		"a displaced entry":     "{from: '*', exclude_columns: [ssn]}, {from: users, to: h_users}",
		"a bare name":           "{from: '*', to: 'h_*', exclude_columns: [ssn]}, users",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := withholding(t, "exclude: [vault]\ntables: ["+tables+"]")
			f.CatchUp()
			f.Write("UPDATE users SET name='amy'")
			f.CatchUp()
			f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.h_users WHERE name='amy'", "1")
			f.NoRecopies()
			nothingLeaked(f)
		})
	}
}

func TestBackupsThatWereThereBefore(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]string{"the first start": "", "the exclusion": "exclude: [vault]"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := withholding(t, before)
			f.Write("CREATE TABLE users_bak LIKE users; INSERT INTO users_bak SELECT * FROM users;" +
				"CREATE TABLE ships (id INT PRIMARY KEY, port INT, ssn INT); INSERT INTO ships VALUES (1, 2, 571)")
			if before != "" {
				f.CatchUp()
			}
			f.Configure(excludingRules)
			f.Refused("table_held_back", "users_bak is held back")
			f.EqualTables("ships")
			nothingLeaked(f)
			f.Verb(0, "disclose", "--yes", "users_bak")
			f.CatchUp()
			f.EqualTables("users_bak")
		})
	}
}

func TestNewlyExcludedValuesUnderOtherNames(t *testing.T) {
	t.Parallel()
	const again = "DROP TABLE users; CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(9), ssn BIGINT); INSERT INTO users VALUES (1, 'ann', " + withheldValue + ")"
	// Replayed is written before the exclusion, and pending while no instance runs.
	for _, c := range []struct{ name, settings, prepare, replayed, pending, target, column string }{
		{name: "a table that was set aside", settings: "schema_changes: keep", replayed: again, column: "ssn"},
		{name: "a history's renamed column", settings: "mode: cdc_append", pending: "ALTER TABLE users CHANGE ssn n BIGINT; ALTER TABLE users CHANGE n tax BIGINT", column: "tax"},
		{name: "a kept column that was renamed", settings: "schema_changes: keep", pending: "ALTER TABLE users CHANGE ssn tax BIGINT", column: "tax"},
		{name: "a keyless history's earlier column", settings: "mode: cdc_append", prepare: "ALTER TABLE users DROP PRIMARY KEY", column: "ssn",
			replayed: "UPDATE users SET name='bob'; ALTER TABLE users MODIFY ssn VARCHAR(20)"},
		{name: "a mirror with a DBA's column", settings: "collapse: true", target: "ALTER TABLE users ADD note INT; UPDATE users SET note=7", column: "ssn"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := withholding(t, "tables: [{from: users, "+c.settings+"}]")
			f.Write(c.prepare)
			f.CatchUp()
			f.Write(c.replayed)
			f.CatchUp()
			f.Write(c.pending)
			f.Meddle(c.target)
			f.Configure("tables: [{from: users, " + c.settings + ", exclude_columns: " + c.column + "}]")
			f.Write("UPDATE users SET name='amy'")
			f.CatchUp()
			nothingLeaked(f)
			f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.users WHERE name='amy'", "1")
			if c.target != "" {
				f.Expect(f.Target, "SELECT note FROM {db}.users", "7")
			}
		})
	}
}

func TestBackupWithACascadeAtAFirstStart(t *testing.T) {
	t.Parallel()
	f := withholding(t, excludingRules)
	f.Write(`CREATE TABLE users_bak LIKE users; INSERT INTO users_bak SELECT * FROM users;
		CREATE TABLE notes (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES users_bak (id) ON DELETE CASCADE)`)
	f.Refused("table_held_back", "users_bak is held back")
	f.EqualTables("orders")
	nothingLeaked(f)
}

func TestNewlyExcludedValuesInAHistoryOfAll(t *testing.T) {
	t.Parallel()
	const rules = "exclude: [vault]\ntables: ['*', {from: '*', to: 'h_*', mode: cdc_append}"
	f := withholding(t, rules+"]")
	f.CatchUp()
	f.Configure(rules + ", {from: users, exclude_columns: [ssn]}]")
	f.CatchUp()
	nothingLeaked(f)
}

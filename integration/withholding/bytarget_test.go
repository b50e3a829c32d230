package withholding

import (
	"strings"
	"testing"
)

// The target holds the withheld value in the table whole, and must have it nowhere else.
func TestAColumnThatOnlyOneDestinationTakes(t *testing.T) {
	t.Parallel()
	const tool = `CREATE TABLE _users_new LIKE users; ALTER TABLE _users_new CHANGE ssn tax BIGINT; INSERT INTO _users_new SELECT * FROM users;
		RENAME TABLE users TO _users_old, _users_new TO users; DROP TABLE _users_old`
	const rename = "ALTER TABLE users CHANGE ssn tax BIGINT"
	// Command runs after the write, and redacted must then have only the columns id and name.
	cases := []struct{ name, write, command, redacted, held string }{
		{name: "a rename of the column", write: rename, redacted: "users"},
		{name: "a rename by a tool", write: tool, redacted: "users"},
		{name: "a rename that refresh skips", write: rename, command: "refresh --all", redacted: "users"},
		{name: "a rename that reset skips", write: rename, command: "reset --yes", redacted: "users"},
		{name: "a rename of the table", write: "RENAME TABLE users TO people", redacted: "people"},
		{name: "a table like it", write: "CREATE TABLE people LIKE users; INSERT INTO people SELECT * FROM users", redacted: "people"},
		{name: "a swap", write: "CREATE TABLE next LIKE users; INSERT INTO next SELECT * FROM users; RENAME TABLE users TO former, next TO users", redacted: "users"},
		{name: "a backup", write: "CREATE TABLE backup SELECT * FROM users", held: "backup"},
		{name: "a backup after a rename by a tool", write: tool + "; CREATE TABLE backup SELECT * FROM users", held: "backup"},
		{name: "a backup of a table that is held back", held: "backup", write: "DROP TABLE users; CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(9), tax BIGINT);" +
			"INSERT INTO users VALUES (1, 'ann', " + withheldValue + "); CREATE TABLE backup SELECT * FROM users"},
		{name: "a rename that is not logged", write: "SET sql_log_bin=0;" + rename, command: "refresh --all", held: "users"},
	}
	// The first entry is the primary destination, whose target table a RENAME may move.
	entries := []string{"{from: users, exclude_columns: [ssn]}, {from: users, to: whole}", "{from: users, to: whole}, {from: users, exclude_columns: [ssn]}"}
	for i := range len(cases) * len(entries) {
		c, order := cases[i/len(entries)], i%len(entries)
		t.Run(c.name+[]string{", redacted first", ", whole first"}[order], func(t *testing.T) {
			t.Parallel()
			f := withholding(t, "tables: ['*', "+entries[order]+"]\nexclude: [vault]")
			f.CatchUp()
			f.Write(c.write)
			if words := strings.Fields(c.command); len(words) > 0 {
				exit := 0
				if c.held != "" {
					exit = 1
				}
				f.Verb(exit, words[0], words[1:]...)
			}
			if c.held != "" {
				f.Refused("table_held_back", c.held+" is held back")
			} else {
				f.CatchUp()
				f.Write("UPDATE " + c.redacted + " SET name='amy'")
				f.CatchUp()
				f.Same("SELECT id, name FROM {db}."+c.redacted, "SELECT * FROM {db}."+c.redacted)
			}
			if c.redacted == "users" {
				f.Same("SELECT * FROM {db}.users", "SELECT * FROM {db}.whole")
			}
			f.Meddle("DROP TABLE IF EXISTS whole")
			nothingLeaked(f)
		})
	}
}

package withholding

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// canary is in each value that is withheld, and in no other. Text is compared in lower case.
const canary = "kanarie"

// canaryWork makes random transactions and schema changes on a table whose columns are excluded or masked, and whose rows are filtered.
type canaryWork struct {
	*rand.Rand
	// names holds the present name of each column that is renamed at random.
	names  map[string]string
	serial int
	// prepared is the XA transaction that waits for its outcome, or "".
	prepared string
}

const (
	canaryTables = `CREATE TABLE people (login VARCHAR(40) PRIMARY KEY, n INT UNIQUE, tenant INT, note VARCHAR(40), pin VARCHAR(40), mail VARCHAR(40), card VARCHAR(40));
		CREATE TABLE posts (id INT PRIMARY KEY, tenant INT, author VARCHAR(40), note VARCHAR(40),
			FOREIGN KEY (author) REFERENCES people (login) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE bare (n INT, tenant INT, note VARCHAR(40), mail VARCHAR(40)); CREATE TABLE vault (id INT PRIMARY KEY, secret VARCHAR(40) UNIQUE);
		CREATE TABLE shares (secret VARCHAR(40), FOREIGN KEY (secret) REFERENCES vault (secret) ON DELETE CASCADE);
		CREATE TABLE teams (name VARCHAR(40) PRIMARY KEY, n INT, tenant INT);
		CREATE TABLE members (n INT PRIMARY KEY, tenant INT, team VARCHAR(40), FOREIGN KEY (team) REFERENCES teams (name) ON DELETE CASCADE ON UPDATE CASCADE);`
	canaryKey      = "the-key-is-a-" + canary + "-too-0123456789"
	peopleSettings = "where: tenant = 1, exclude_columns: [pin], mask: {login: hash, mail: email, card: {keep_last: 2}}"
	canaryRules    = "mask_key: " + canaryKey + `
exclude: [vault]
tables:
  - {from: people, ` + peopleSettings + `}
  - {from: people, to: people_log, mode: cdc_append, ` + peopleSettings + `}
  - {from: people, to: people_kept, deletes: mark, ` + peopleSettings + `}
  - {from: posts, where: tenant = 1, mask: {author: hash}}
  - {from: teams, where: tenant = 1}
  - {from: members, where: tenant = 1}
  - shares
  - {from: bare, to: merged, merge: true, where: tenant = 1, mask: {mail: redact}}`
)

// rows changes rows. A note is a canary just in the rows of the other tenant.
func (w *canaryWork) rows() string {
	w.serial++
	n, tenant := w.serial, w.IntN(2)
	secret, note := fmt.Sprintf("'%s%s%d'", canary, []string{"", "é"}[w.IntN(2)], 100+n), []string{"'" + canary + "'", "'plain'"}[tenant]
	some := fmt.Sprint(" WHERE n%5=", w.IntN(5))
	switch w.IntN(8) {
	case 0:
		return "DELETE FROM people" + some + " LIMIT 1; DELETE FROM bare" + some + "; DELETE FROM teams" + some + "; DELETE FROM vault ORDER BY id DESC LIMIT 1;"
	case 1:
		return fmt.Sprintf("UPDATE people SET %s=%d, note=%s%s; UPDATE bare SET tenant=%[2]d, note=%[3]s%[4]s;", w.names["tenant"], tenant, note, some)
	case 2:
		return fmt.Sprintf("UPDATE people SET login=%s%s ORDER BY n LIMIT 1; UPDATE teams SET name=CONCAT(name, 'é')%[2]s;", secret, some)
	}
	return fmt.Sprintf(`INSERT INTO people (login, n, %s, note, %s, %s, %s) VALUES (%s, %d, %d, %s, %[5]s, %[5]s, %[5]s);
		INSERT INTO posts VALUES (%[6]d, %[7]d, %[5]s, %[8]s); INSERT INTO bare VALUES (%[6]d, %[7]d, %[8]s, %[5]s); INSERT INTO vault VALUES (%[6]d, %[5]s);
		INSERT INTO teams VALUES (CONCAT(%[8]s, %[6]d), %[6]d, %[7]d); INSERT INTO members VALUES (%[6]d, %[7]d, UPPER(CONCAT(%[8]s, %[6]d)));`,
		w.names["tenant"], w.names["pin"], w.names["mail"], w.names["card"], secret, n, tenant, note)
}

func (w *canaryWork) schemaChange() string {
	w.serial++
	column := []string{"pin", "mail", "card"}[w.IntN(3)]
	name := w.names[column]
	switch w.IntN(8) {
	case 0:
		w.names[column] = fmt.Sprint("c", w.serial)
		return fmt.Sprintf("ALTER TABLE people CHANGE %s %s VARCHAR(40);", name, w.names[column])
	case 1:
		was := w.names["tenant"]
		w.names["tenant"] = fmt.Sprint("c", w.serial)
		return fmt.Sprintf("ALTER TABLE people CHANGE %s %s INT;", was, w.names["tenant"])
	case 2:
		return fmt.Sprintf("ALTER TABLE people MODIFY %s VARCHAR(40) DEFAULT '%s' COMMENT '%[2]s' FIRST;", name, canary)
	case 3:
		return fmt.Sprintf("ALTER TABLE people ADD g%d VARCHAR(40) AS (UPPER(%s)) STORED; %s ALTER TABLE people DROP g%[1]d;", w.serial, name, w.rows())
	case 4:
		return fmt.Sprintf("ALTER TABLE people ADD c%d INT FIRST, ADD KEY (%s);", w.serial, name)
	case 5:
		return fmt.Sprintf(`ALTER TABLE bare ADD CHECK (mail <> '%s') PARTITION BY RANGE COLUMNS (mail) (PARTITION low VALUES LESS THAN ('%[1]s'), PARTITION high VALUES LESS THAN (MAXVALUE));
			ALTER TABLE bare REORGANIZE PARTITION high INTO (PARTITION middle VALUES LESS THAN ('%[1]sz'), PARTITION high VALUES LESS THAN (MAXVALUE));`, canary)
	case 6:
		return "CREATE TABLE _bare_new LIKE bare; INSERT INTO _bare_new SELECT * FROM bare; RENAME TABLE bare TO _bare_old, _bare_new TO bare; DROP TABLE _bare_old;"
	}
	return "TRUNCATE bare;"
}

// step returns a script for one session. A prepared transaction would block the others, so the next step ends it.
func (w *canaryWork) step() (script string) {
	if w.prepared != "" {
		script, w.prepared = []string{"XA COMMIT ", "XA COMMIT ", "XA ROLLBACK "}[w.IntN(3)]+w.prepared+";", ""
	}
	for range 6 {
		script += "BEGIN;" + w.rows() + w.rows() + "COMMIT;"
		if w.IntN(5) == 0 {
			script += w.schemaChange()
		}
	}
	if w.IntN(2) == 0 {
		w.prepared = fmt.Sprintf("'x%d'", w.serial)
		script += fmt.Sprintf("XA START %s; INSERT INTO vault VALUES (-%d, NULL); %s XA END %[1]s; XA PREPARE %[1]s;", w.prepared, w.serial, w.rows()+w.rows()+w.rows())
	}
	return "SET NAMES utf8mb4;" + script
}

func TestSeededCanariesNeverLeak(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB).AndInMatrix(servers.MySQL84, servers.MySQL96) {
		for _, seed := range harness.Seeds(harness.Always(1).AndInMatrix(2)) {
			t.Run(fmt.Sprint(version, " seed ", seed), func(t *testing.T) {
				t.Parallel()
				// The general log has every statement that reaches the target, even one that is rolled back.
				target := harness.Private(t, servers.Spec{Version: version, OnLoopback: true, Flags: append(servers.QuickFlags(), "--general-log=ON")})
				searchForCanaries(harness.NewFixture(t, harness.Private(t, servers.Spec{Version: version, Flags: servers.QuickFlags()}), target), seed)
			})
		}
	}
}

func searchForCanaries(f *harness.Fixture, seed uint64) {
	w := &canaryWork{Rand: rand.New(rand.NewPCG(seed, 0)), names: map[string]string{"tenant": "tenant", "pin": "pin", "mail": "mail", "card": "card"}}
	f.Configure(canaryRules)
	f.Lease("2s")
	f.Env = append(f.Env, "REPLICATORD_LOG_LEVEL=debug")
	f.Write(canaryTables + w.rows() + w.rows() + w.rows() + w.rows())
	f.CatchUp()
	places := map[string]string{}
	instances := []harness.Site{f.Listen(), f.Listen()}
	for range 12 {
		f.Write(w.step())
		if w.prepared != "" || w.IntN(2) == 0 {
			f.Wait()
		}
		for _, path := range []string{"/metrics", "/"} {
			_, body := instances[0].Get(path)
			places[path] += body
		}
		if at := w.IntN(4); at < len(instances) {
			instances[at].Kill()
			instances[at] = f.Listen()
		} else if at == 2 && w.prepared == "" {
			f.Verb(0, "refresh", "--all")
		}
	}
	if w.prepared != "" {
		f.Write("XA COMMIT " + w.prepared)
	}
	f.Wait()
	f.Meddle("UPDATE people SET note='x'; UPDATE posts SET note='x'; UPDATE merged SET note='x'")
	f.Verify(0, "--mirrors", "--repair")
	f.Wait()
	f.Verify(0, "--mirrors")
	f.Same("SELECT n, note FROM {db}.people WHERE "+w.names["tenant"]+"=1", "SELECT n, note FROM {db}.people")
	f.Same("SELECT * FROM {db}.members WHERE tenant=1", "SELECT * FROM {db}.members")
	f.Same("SELECT id FROM {db}.posts WHERE tenant=1", "SELECT id FROM {db}.posts")
	for _, command := range [][]string{{"status"}, {"status", "--json"}, {"check"}, {"plan"}, {"scan"}, {"cutover", "--dry-run"}} {
		f.Launch(nil, command[0], command[1:]...).Wait()
	}

	places["the tables"], places["the state"] = f.ValuesIn(f.Database), f.ValuesIn("replicatord")
	for _, p := range f.Started {
		places["a command's output"] += p.Stdout.String() + p.Stderr.String()
	}
	directory := f.Value(f.Target, "SELECT @@datadir")
	harness.Must(f.T, f.Target.Crash(f.Context()))
	harness.Must(f.T, filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			places[path] = harness.Read(f.T, path)
		}
		return err
	}))
	sawRows := false
	for place, text := range places {
		text = strings.ToLower(text)
		sawRows = sawRows || strings.Contains(place, "binlog") && strings.Contains(text, "@example.invalid")
		for _, form := range []string{canary, hex.EncodeToString([]byte(canary))} {
			if at := strings.Index(text, form); at >= 0 {
				f.Errorf("a canary is in %s: %q", place, text[max(0, at-300):min(len(text), at+60)])
			}
		}
	}
	if !sawRows {
		f.Error("the search has not seen the target's binlog")
	}
}

package mapping

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

const (
	maskKey  = "mask_key: 0123456789abcdef0123456789abcdef\n"
	otherKey = "mask_key: fedcba9876543210fedcba9876543210\n"
)

func TestMasks(t *testing.T) {
	t.Parallel()
	harness.AnyOwnSource(t, func(f *harness.Fixture) {
		const masks = "mask: {login: hash, mail: email, note: redact, born: nullify, card: {keep_last: 4}}"
		f.Configure(maskKey + "tables: [{from: users, " + masks + "}, {from: users, to: log, mode: cdc_append, " + masks + "}, {from: posts, mask: {author: hash}}, {from: bare, mask: {word: hash}}]")
		f.Write(`CREATE TABLE users (login VARCHAR(8) PRIMARY KEY, mail VARCHAR(20) UNIQUE, note TEXT, born DATE NOT NULL, card VARCHAR(16) UNIQUE, shout VARCHAR(20) AS (UPPER(mail)) STORED);
			CREATE TABLE posts (id INT PRIMARY KEY, author VARCHAR(8), FOREIGN KEY (author) REFERENCES users (login) ON DELETE CASCADE ON UPDATE CASCADE);
			CREATE TABLE bare (word VARCHAR(8), n INT); INSERT INTO bare VALUES ('secret',1),('secret',1),(NULL,2);
			INSERT INTO users (login, mail, note, born, card) VALUES ('secretA','secret@a','secret','1980-01-02','11112222'),('secretB',NULL,NULL,'1980-01-03','33332222');
			INSERT INTO posts VALUES (1,'SECRETa'),(2,'secretB'),(3,NULL)`)
		plan := f.Verb(0, "plan").Stdout.String()
		harness.Contains(f.T, strings.ReplaceAll(plan, "`", `"`), `"login" varchar(32)`, `"mail" varchar(48)`)
		f.CatchUp()
		f.Write(`INSERT INTO users (login, born) VALUES ('secretC','1980-01-04'),('secretD','1980-01-04'); INSERT INTO posts VALUES (4,'secretc'),(5,'secretD');
			UPDATE users SET login='secretE' WHERE login='secretC'; DELETE FROM users WHERE login='secretD'; UPDATE bare SET n=3 LIMIT 1`)
		f.CatchUp()
		const joined = "SELECT id, mail IS NULL, note IS NULL FROM {db}.posts LEFT JOIN {db}.users ON login=author"
		agrees := func() {
			f.Helper()
			f.Same(joined, joined)
			f.Expect(f.Target, "SELECT GROUP_CONCAT(CONCAT_WS(' ', LENGTH(login), SUBSTRING(mail, 33), note, born, card) ORDER BY mail, card) FROM {db}.users", "32,32 ****2222,32 @example.invalid REDACTED ****2222")
			f.Verify(0, "--mirrors")
			if values := strings.ToLower(f.ValuesIn(f.Database)); strings.Contains(values, "secret") || strings.Contains(values, "1980") {
				f.Errorf("a clear value is on the target: %s", values)
			}
		}
		agrees()
		f.Columns("users", "login,mail,note,born,card")
		f.NoRecopies()
		f.Meddle("UPDATE users SET note='x'; UPDATE posts SET author='x' WHERE id=1; DELETE FROM bare LIMIT 1")
		f.Verify(3, "--mirrors")
		f.Verify(0, "--mirrors", "--repair")
		f.CatchUp()
		agrees()
	})
}

func TestMasksMustKeepAForeignKeyWhole(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure(maskKey + "tables: [{from: a, mask: {id: hash}}, b]")
	f.Write(harness.Shop)
	f.Refused("mapping_refused", "would not keep that whole")
}

func TestAMaskFollowsItsColumn(t *testing.T) {
	t.Parallel()
	const row = "(2, 'secret')"
	for _, c := range []struct{ name, change, table, column string }{
		{"a rename", "ALTER TABLE t CHANGE v w VARCHAR(9); INSERT INTO t VALUES " + row, "t", "w"},
		{"a new name of the table", "RENAME TABLE t TO u; INSERT INTO u VALUES " + row, "u", "v"},
		{"a swap", "CREATE TABLE n LIKE t; ALTER TABLE n CHANGE v w VARCHAR(9); INSERT INTO n SELECT * FROM t; RENAME TABLE t TO o, n TO t; INSERT INTO t VALUES " + row, "t", "w"},
		{"a restore", "ALTER TABLE t CHANGE v w VARCHAR(9); DROP TABLE t; CREATE TABLE t (id INT PRIMARY KEY, w VARCHAR(9)); INSERT INTO t VALUES (1,'secret')," + row, "t", "w"},
		{"a wider type", "ALTER TABLE t MODIFY v VARCHAR(99); INSERT INTO t VALUES " + row, "t", "v"},
		{"another collation", "ALTER TABLE t MODIFY v VARCHAR(9) COLLATE utf8mb4_bin; INSERT INTO t VALUES " + row, "t", "v"},
		{"a generated column and an index", "ALTER TABLE t ADD g VARCHAR(9) AS (LOWER(v)) STORED, ADD KEY ((CONCAT(v, 'x'))); INSERT INTO t (id, v) VALUES " + row, "t", "v"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := harness.On(t, servers.MySQL84)
			f.Configure(maskKey + "tables: ['*', {from: t, mask: {v: hash}}]")
			f.Env = append(f.Env, "REPLICATORD_STATE_DATABASE="+f.Database+"_state")
			f.Write("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1,'secret')")
			f.CatchUp()
			f.Write(c.change)
			f.CatchUp()
			f.Expect(f.Target, fmt.Sprintf("SELECT CONCAT(COUNT(%s), COUNT(DISTINCT %[1]s), MIN(LENGTH(%[1]s))) FROM {db}.%s", c.column, c.table), "2132")
			if strings.Contains(f.ValuesIn(f.Database)+f.ValuesIn(f.Database+"_state"), "secret") {
				t.Error("a clear value is on the target")
			}
			f.Verify(0)
		})
	}
}

func TestChangingMasksAndTheirKey(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	const entries = "tables: [{from: t, mask: {v: hash}}, {from: t, to: log, mode: cdc_append, mask: {v: hash}}]"
	f.Configure("tables: [t, {from: t, to: log, mode: cdc_append}]")
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1,'secret')")
	f.CatchUp()
	f.Edit(maskKey + entries)
	harness.Contains(t, f.CatchUp().Stderr.String(), "binlog and backups keep their old values")
	if values := f.ValuesIn(f.Database); strings.Contains(values, "secret") {
		t.Errorf("a clear value has stayed: %s", values)
	}
	const hashed = "SELECT v FROM {db}.t"
	before := f.Value(f.Target, hashed)

	f.Edit(otherKey + entries)
	f.Refused("mask_key_differs", "replicatord rekey")
	f.Expect(f.Target, hashed, before)
	f.Verb(0, "rekey", "--yes")
	f.CatchUp()
	if after := f.Value(f.Target, hashed); after == before || len(after) != len(before) {
		t.Errorf("the value was %s, and is %s", before, after)
	}
	f.Verify(0, "--mirrors")
	f.Edit(maskKey + entries)
	f.Refused("mask_key_differs")
	f.Edit(otherKey + strings.ReplaceAll(entries, "hash", "{keep_last: 2}"))
	f.Refused("withholds_less", "masked columns v")
}

func TestALoadMasks(t *testing.T) {
	t.Parallel()
	f := harness.Loader(t, servers.MariaDB)
	f.Configure(maskKey + "tables: [{from: t, mode: incremental_upsert, cursor: id, mask: {v: hash}, where: 'LENGTH(v) > 1'}]")
	f.Write("SET NAMES utf8mb4; CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1,'secret'),(2,'x')")
	f.Load()
	f.Write("SET NAMES utf8mb4; INSERT INTO t VALUES (3,'SÉCRET')")
	f.Load()
	f.Expect(f.Target, "SELECT CONCAT(COUNT(*), COUNT(DISTINCT v), MIN(LENGTH(v))) FROM {db}.t", "2132")
}

func TestAPreparedTransactionGetsALaterMask(t *testing.T) {
	t.Parallel()
	harness.AnyOwnSource(t, func(f *harness.Fixture) {
		const entry = "tables: [{from: t, mode: cdc_append, where: 'id > 0'%s}]"
		f.Configure(fmt.Sprintf(entry, ""))
		f.Write("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9))")
		f.CatchUp()
		f.Write("XA START 'late'; INSERT INTO t VALUES (1,'secret'); XA END 'late'; XA PREPARE 'late'")
		f.CatchUp()
		f.Edit(fmt.Sprintf(entry, ", mask: {v: redact}"))
		f.CatchUp()
		f.Write("XA COMMIT 'late'")
		f.CatchUp()
		f.Expect(f.Target, "SELECT GROUP_CONCAT(DISTINCT v) FROM {db}.t", "REDACTED")
	})
}

func TestScanNamesPersonalColumns(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, title TEXT, email TEXT, lastName TEXT)")
	harness.Contains(t, f.Verb(0, "scan").Stdout.String(), ".t may hold personal data", ": email, lastName\n")
}

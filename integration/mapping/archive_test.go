package mapping

import (
	"fmt"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
)

// archived lists the rows of t, with a minus after each that the source has deleted.
const archived = "SELECT GROUP_CONCAT(id, v, IF(_archive_id, '-', '') ORDER BY id, v) FROM {db}.t"

func TestArchive(t *testing.T) {
	t.Parallel()
	harness.EachOwnSource(t, func(f *harness.Fixture) {
		f.Configure("tables: [{from: t, deletes: mark}, {from: bare, deletes: ignore}]")
		f.Write(`CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v CHAR(1) UNIQUE); INSERT INTO t VALUES (1,'a'),(2,'b'),(3,'c');
			CREATE TABLE bare (n INT); INSERT INTO bare VALUES (1),(1),(2)`)
		f.CatchUp()
		before := f.Value(f.Source, "SELECT UTC_TIMESTAMP()")
		f.Write(`DELETE FROM t WHERE id=1; INSERT INTO t VALUES (4,'a'); UPDATE t SET id=5 WHERE id=3;
			BEGIN; DELETE FROM t WHERE id=2; INSERT INTO t VALUES (2,'x'); DELETE FROM t WHERE id=2; INSERT INTO t VALUES (2,'y'); COMMIT; DELETE FROM bare WHERE n=1 LIMIT 1`)
		after := f.Value(f.Source, "SELECT UTC_TIMESTAMP(6)")
		f.CatchUp()
		holds := func(rows, bare string) {
			f.Helper()
			f.Expect(f.Target, archived, rows)
			f.Expect(f.Target, "SELECT GROUP_CONCAT(n, IF(_archive_id, '-', '') ORDER BY n, _archive_id) FROM {db}.bare", bare)
			f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.t WHERE (_archive_id=0) <> (_deleted_at IS NULL)", "0")
		}
		holds("1a-,2b-,2x-,2y,4a,5c", "1,1-,2")
		f.Expect(f.Target, fmt.Sprintf("SELECT COUNT(*) FROM {db}.t WHERE _deleted_at BETWEEN '%s' AND '%s'", before, after), "3")
		f.Verify(0)

		for _, verb := range [][]string{{"refresh", "--all"}, {"refresh", "--all", "--in-place"}, {"verify", "--repair"}} {
			f.Verb(0, verb[0], verb[1:]...)
			f.CatchUp()
			holds("1a-,2b-,2x-,2y,4a,5c", "1,1-,2")
		}
		f.Unlogged("DELETE FROM t WHERE id=4; DELETE FROM bare WHERE n=2")
		f.Verify(3)
		f.Verify(0, "--repair")
		f.CatchUp()
		holds("1a-,2b-,2x-,2y,4a-,5c", "1,1-,2-")

		f.Write("TRUNCATE t; INSERT INTO t VALUES (5,'d'); ALTER TABLE t ADD w INT; DROP TABLE bare; CREATE TABLE bare (n INT); INSERT INTO bare VALUES (3)")
		f.CatchUp()
		holds("1a-,2b-,2x-,2y-,4a-,5c-,5d", "1-,1-,2-,3")

		f.Verb(0, "reset", "--yes")
		f.Edit("on_existing: replace\ntables: [{from: t, deletes: mark}, {from: bare, deletes: ignore}]")
		f.CatchUp()
		holds("1a-,2b-,2x-,2y-,4a-,5c-,5d", "1-,1-,2-,3")
		f.Edit("on_existing: replace\ntables: [t]")
		f.Refused("mapping_refused", "is an archive")
	})
}

func TestADroppedPartitionIsArchived(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [{from: t, deletes: mark}]")
	f.Write(`CREATE TABLE t (id INT PRIMARY KEY, v CHAR(1)) PARTITION BY RANGE (id) (PARTITION old VALUES LESS THAN (10), PARTITION new VALUES LESS THAN (20));
		INSERT INTO t VALUES (1,'a'),(2,'b'),(11,'c')`)
	f.CatchUp()
	f.Write("ALTER TABLE t DROP PARTITION old; INSERT INTO t VALUES (1,'d'),(12,'e'); DELETE FROM t WHERE id=12")
	f.CatchUp()
	f.Expect(f.Target, archived, "1a-,1d,2b-,11c,12e-")
	f.Verify(0)
}

func TestAMirrorBecomesAnArchive(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [t]")
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v CHAR(1)); INSERT INTO t VALUES (1,'a'),(2,'b'),(3,'c')")
	f.CatchUp()
	for i, deletes := range []string{"ignore", "mark"} {
		f.Edit("tables: [{from: t, deletes: " + deletes + "}]")
		f.CatchUp()
		f.Write(fmt.Sprint("DELETE FROM t WHERE id=", i+1))
		f.CatchUp()
	}
	f.Expect(f.Target, archived, "1a-,2b-,3c")
	f.Expect(f.Target, "SELECT COUNT(_deleted_at) FROM {db}.t", "2")
}

func TestFiltersMasksAndArchivesCombineInShards(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure(maskKey + `tables: [{from: 's*', to: t, merge: true, deletes: mark, where: "v <> 'x'", mask: {mail: email}, rename: {mail: contact}, metadata: true}]`)
	f.Write(`CREATE TABLE s1 (id INT PRIMARY KEY, v CHAR(1), mail VARCHAR(9)); CREATE TABLE s2 LIKE s1;
		INSERT INTO s1 VALUES (1,'a','secret'),(2,'x','secret'); INSERT INTO s2 VALUES (1,'b','SECRET'),(2,'c','secret')`)
	f.CatchUp()
	f.Write("DELETE FROM s1 WHERE id=1; UPDATE s1 SET v='d'; UPDATE s2 SET v='x' WHERE id=2; CREATE TABLE s3 LIKE s1; INSERT INTO s3 VALUES (3,'e','secret'); DROP TABLE s3")
	f.CatchUp()
	f.Verb(0, "refresh", "--all")
	f.CatchUp()
	f.Expect(f.Target, archived, "1a-,1b,2c-,2d,3e-")
	f.Expect(f.Target, "SELECT CONCAT(COUNT(DISTINCT contact), MIN(LENGTH(contact))) FROM {db}.t", "148")
	f.Verify(0)
}

func TestAnArchiveKeepsWhatAnUnknownCascadeHasDeleted(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [{from: t, deletes: mark}]")
	f.Write(harness.Shop + "CREATE TABLE t (id INT PRIMARY KEY, v CHAR(1), up INT, FOREIGN KEY (up) REFERENCES b (id) ON DELETE CASCADE); INSERT INTO t VALUES (1,'a',1),(2,'b',1)")
	f.CatchUp()
	f.Write("DELETE FROM a; INSERT INTO t VALUES (1,'c',NULL)")
	f.CatchUp()
	f.Expect(f.Target, archived, "1a-,1c,2b-")
	f.Meddle("UPDATE t SET v='x' WHERE _archive_id=0")
	f.Verify(0, "--repair")
	f.Expect(f.Target, archived, "1a-,1c,2b-")
}

func TestAnArchiveUnderChangesOfItsKey(t *testing.T) {
	t.Parallel()
	for change, follows := range map[string]bool{
		"MODIFY id BIGINT": true, "MODIFY id BIGINT UNSIGNED": true, "DROP PRIMARY KEY, ADD PRIMARY KEY (id, v)": true, "CHANGE id n INT": true, "DROP PRIMARY KEY": true,
		"MODIFY id VARCHAR(9)": false, "DROP PRIMARY KEY, ADD PRIMARY KEY (v)": false, "DROP PRIMARY KEY, ADD PRIMARY KEY (id, w)": false, "DROP PRIMARY KEY, ADD n INT AUTO_INCREMENT PRIMARY KEY": false,
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Configure("tables: [{from: t, deletes: mark}]")
			f.Write("CREATE TABLE t (id INT PRIMARY KEY, v CHAR(1) NOT NULL, w INT); INSERT INTO t VALUES (1,'a',NULL),(2,'b',2),(3,'c',3)")
			f.CatchUp()
			f.Write("DELETE FROM t WHERE v='a'; ALTER TABLE t " + change + "; DELETE FROM t WHERE v='b'")
			const rows = "SELECT GROUP_CONCAT(v, IF(_archive_id, '-', '') ORDER BY v) FROM {db}."
			if follows {
				f.CatchUp()
				f.Expect(f.Target, rows+"t", "a-,b-,c")
			} else {
				f.Refused("mapping_refused", "rename the archive on the target")
				f.Meddle("RENAME TABLE t TO former")
				f.Verb(0, "refresh", "t")
				f.CatchUp()
				f.Expect(f.Target, rows+"former", "a-,b,c")
				f.Expect(f.Target, rows+"t", "c")
			}
			f.Verify(0)
		})
	}
}

func TestArchivedKeysAreConvertedOnlyIfTheyFit(t *testing.T) {
	t.Parallel()
	const swap = "CREATE TABLE n LIKE t; ALTER TABLE n %s; INSERT INTO n SELECT * FROM t; RENAME TABLE t TO o, n TO t"
	for name, c := range map[string]struct{ key, archivedKey, settings, change, refusal string }{
		"a swap":                 {key: "INT", archivedKey: "1", change: fmt.Sprintf(swap, "MODIFY id BIGINT UNSIGNED")},
		"another character set":  {key: "VARCHAR(9) CHARSET latin1", archivedKey: "1", change: "ALTER TABLE t CONVERT TO CHARSET utf8mb4"},
		"a negative key":         {key: "INT", archivedKey: "-1", change: "SET sql_mode=''; ALTER TABLE t MODIFY id INT UNSIGNED", refusal: "1264"},
		"a swap, a negative key": {key: "INT", archivedKey: "-1", change: fmt.Sprintf(swap, "MODIFY id INT UNSIGNED"), refusal: "1264"},
		"other hashes":           {key: "VARCHAR(9)", archivedKey: "1", settings: ", mask: {id: hash}", change: "ALTER TABLE t CONVERT TO CHARSET utf8mb4 COLLATE utf8mb4_bin", refusal: "another key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			f.Configure(maskKey + "tables: [{from: t, deletes: mark" + c.settings + "}]")
			f.Write(fmt.Sprintf("CREATE TABLE t (id %s PRIMARY KEY, v CHAR(1)); INSERT INTO t VALUES (%s,'a'),(2,'b'),(3,'c')", c.key, c.archivedKey))
			f.CatchUp()
			f.Write("DELETE FROM t WHERE v='a'")
			f.CatchUp()
			before := f.Value(f.Target, archived)
			if f.Write(c.change); c.refusal == "" {
				f.CatchUp()
				f.Verify(0)
			} else {
				harness.Contains(t, f.Verb(1, "run", "--until", "caught-up").Stderr.String(), c.refusal)
			}
			f.Expect(f.Target, archived, before)
		})
	}
}

func TestAnArchiveThatADBAMade(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Configure("tables: [{from: t, deletes: ignore}]")
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, v CHAR(1)); INSERT INTO t VALUES (1,'a')")
	f.Meddle("CREATE TABLE t (id INT PRIMARY KEY, v CHAR(1), own INT DEFAULT 5)")
	f.Refused("target_mismatch", "unique index PRIMARY lacks the column _archive_id")
	f.Meddle("ALTER TABLE t ADD _archive_id BIGINT UNSIGNED NOT NULL DEFAULT 0, DROP PRIMARY KEY, ADD PRIMARY KEY (id, _archive_id)")
	f.CatchUp()
	f.Write("DELETE FROM t; INSERT INTO t VALUES (1,'b')")
	f.CatchUp()
	f.Expect(f.Target, archived, "1a-,1b")
}

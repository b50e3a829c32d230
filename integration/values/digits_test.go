package values

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// These keys lie between two that the column declares, and so do the bounds of the chunks.
func TestCopyByKeysBeyondTheirDigits(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Env = []string{"REPLICATORD_CHUNK_BYTES=512"}
	f.Write(`CREATE TABLE t (k DOUBLE PRIMARY KEY, single FLOAT); INSERT INTO t SELECT 1+n/3001e0, n/7e0 FROM ` + harness.Numbers(300) + `;
		CREATE TABLE copied (k DOUBLE(5,2) PRIMARY KEY, single FLOAT(3,1)); INSERT INTO copied SELECT * FROM t`)
	f.Expect(f.Source, "SELECT COUNT(DISTINCT k*1e0) FROM {db}.copied", "300")
	f.CatchUp()
	f.Equal()
	f.Verify(0)
	f.Meddle("UPDATE copied SET single=single*1 WHERE single<10")
	f.Verify(3)
	f.Verb(0, "verify", "--repair")
	f.Equal()
}

func TestFloatsThatTheTargetWouldRound(t *testing.T) {
	t.Parallel()
	f := harness.On(t, servers.MariaDB)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, d DOUBLE, n INT); INSERT INTO t VALUES (1, 1.23456, 0)")
	f.CatchUp()
	f.Write("ALTER TABLE t MODIFY d DOUBLE(5,2); UPDATE t SET n=1")
	f.Refused("unsupported", "column d", "would round it")
	f.Write("UPDATE t SET d=d*1")
	f.Verb(0, "refresh", f.Database+".t")
	f.CatchUp()
	f.Equal()
}

func TestJSONFromSmallBinaryColumns(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(`CREATE TABLE u (id INT PRIMARY KEY, a TINYBLOB, b BINARY(3), c BINARY(0), d BIT(1), e BIT(64), v VARBINARY(9), j JSON);
		INSERT INTO u VALUES (1, 0xFF00, 0x01, '', 1, ~0, 0xFE, NULL); UPDATE u SET j=JSON_ARRAY(a, b, c, d, e, v)`)
	f.CatchUp()
	f.Equal()
	f.Write("UPDATE u SET id=2")
	f.CatchUp()
	f.Equal()
}

// A SELECT prints both 1901 and 2001 as 01.
func TestYearOfTwoDigitsIsRefused(t *testing.T) {
	t.Parallel()
	f := harness.On(t, servers.MariaDB)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, born YEAR(2)); INSERT INTO t VALUES (1, 1901)")
	f.Refused("unsupported", "column born", "YEAR(2)")
}

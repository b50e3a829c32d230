package connections

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// One server is source and target, with defaults that a session must override.
func TestDefaultsOfMariaDBAreOverridden(t *testing.T) {
	t.Parallel()
	s := harness.Private(t, servers.Spec{Version: servers.MariaDB, Flags: []string{"--lc-messages=de_DE", "--innodb-snapshot-isolation=ON"}})
	harness.Must(t, s.Script(t.Context(), "", "CREATE USER plain IDENTIFIED BY 'pw';"+harness.BothGrants+"plain"))
	// with sets a global variable for one test.
	with := func(t *testing.T, variable, value string) *harness.Fixture {
		f := bothWays(t, s, "plain:pw", s.Address(), "")
		f.Exec(s, "SET GLOBAL "+variable+"="+value)
		t.Cleanup(func() {
			_, err := s.Root.Exec("SET GLOBAL " + variable + "=DEFAULT")
			harness.Must(t, err)
		})
		return f
	}

	// MariaDB 11.6 made this the default.
	t.Run("snapshot isolation", func(t *testing.T) {
		f := bothWays(t, s, "plain:pw", s.Address(), "")
		f.Configure("chunk_bytes: 2KiB\ncopy_workers: 4")
		f.Write("INSERT INTO t SELECT n+2 FROM " + harness.Numbers(3000))
		if output := f.CatchUp().Stderr.String(); strings.Contains(output, "retrying") {
			t.Errorf("the chunks got in each other's way:\n%s", output)
		}
		f.Expect(s, "SELECT COUNT(*) FROM {db}_copy.t", "3001")
	})
	t.Run("a moment in the past", func(t *testing.T) {
		f := with(t, "system_versioning_asof", "'2001-01-01 00:00:00'")
		f.Write("ALTER TABLE t ADD SYSTEM VERSIONING")
		f.CatchUp()
		f.Expect(s, "SELECT COUNT(*) FROM {db}_copy.t", "1")
	})
	t.Run("dirty reads", func(t *testing.T) {
		f := with(t, "tx_isolation", "'READ-UNCOMMITTED'")
		f.CatchUp()
		tx, err := f.Open(s).BeginTx(t.Context(), nil)
		harness.Must(t, err)
		_, err = tx.ExecContext(t.Context(), "INSERT INTO t VALUES (2)")
		harness.Must(t, err)
		f.Verify(0)
		harness.Must(t, tx.Rollback())
	})
	// Beside a generated column, only its text tells that a warning is about a written value.
	t.Run("messages in German", func(t *testing.T) {
		f := bothWays(t, s, "plain:pw", s.Address(), "")
		f.Write(fmt.Sprintf("ALTER TABLE t ADD s VARCHAR(9), ADD g INT AS (id*2) STORED; CREATE DATABASE %s_copy; CREATE TABLE %[1]s_copy.t LIKE t;"+
			"ALTER TABLE %[1]s_copy.t MODIFY s VARCHAR(2)", f.Database))
		f.CatchUp()
		f.Write("INSERT INTO t (id, s) VALUES (2, 'too long')")
		f.Refused("write_rejected", "column s")
	})
}

// The writer has asked once, and has sent its rows by LOAD DATA since.
func TestLocalInfileIsTurnedOff(t *testing.T) {
	t.Parallel()
	for _, version := range harness.SampleOfServers() {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			f := harness.NewFixture(t, harness.GTIDSource(t, version), harness.Private(t, servers.Spec{Version: version, Flags: []string{"--local-infile=ON"}}))
			f.Configure("on_table_error: quarantine")
			f.Write(harness.TwoTables)
			f.Start()
			f.Wait()
			f.Exec(f.Target, "SET GLOBAL local_infile=OFF")
			f.Write("INSERT INTO a SELECT n+2, n FROM " + harness.Numbers(100))
			f.Wait()
			f.Equal()
			f.NoRecopies()
		})
	}
}

// Oracle's builds of MySQL 5.7 offer no other key exchange that Go has.
func TestTLSWithRSAKeyExchange(t *testing.T) {
	t.Parallel()
	s := harness.Private(t, servers.Spec{Version: servers.MySQL80, Flags: []string{"--tls-version=TLSv1.2", "--ssl-cipher=AES256-GCM-SHA384"}})
	harness.Must(t, s.Script(t.Context(), "", "CREATE USER secure IDENTIFIED BY 'pw' REQUIRE SSL;"+harness.BothGrants+"secure"))
	connects(bothWays(t, s, "secure:pw", s.Address(), "ssl-mode=required"))
}

func TestAccountsThatCannotLogIn(t *testing.T) {
	t.Parallel()
	for clause, remedy := range map[string]string{"PASSWORD EXPIRE": "a new password", "ACCOUNT LOCK": "unlocked"} {
		for _, version := range []servers.Version{servers.MySQL84, servers.MariaDB} {
			f := harness.On(t, version)
			user := f.Account(f.Target, "ALL ON *.*")
			f.Exec(f.Target, "ALTER USER "+user+" "+clause)
			f.TargetURL = f.Target.URL(user, "")
			f.Refused("access_denied", remedy)
		}
	}
}

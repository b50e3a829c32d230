package relayed

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// The source dies after a leader has taken up a new table, and before replay has reached the moment at which that is admitted.
func TestUntilMissesNoNewlyChosenTable(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Configure(`tables: [a]`)
	f.Write(harness.TwoTables)
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.CatchUp()
	write := func(script string) (after string) {
		f.Write(script)
		return f.Value(f.Source, "SELECT @@gtid_binlog_pos")
	}
	first := write("INSERT INTO a VALUES (2, 2)")
	beforeCreate := write("INSERT INTO a VALUES (3, 3); INSERT INTO b VALUES (2, 2)")
	afterCreate := write("CREATE TABLE IF NOT EXISTS b (id INT PRIMARY KEY, v INT); INSERT INTO a VALUES (4, 4)")
	write("INSERT INTO a VALUES (5, 5)")
	r.Reach(f.Source)

	f.Configure(`tables: [a, b]`)
	refused := func(point string) {
		t.Helper()
		harness.Contains(t, f.Verb(1, "run", "--until", point).Stderr.String(), "b is not copied yet")
	}
	refused(first)
	kill(f, f.Source)
	refused(beforeCreate)
	refused(afterCreate)
	f.Expect(f.Target, "SELECT MAX(id) FROM {db}.a", "4")

	revive(f, f.Source)
	f.CatchUp()
	f.Equal()
}

func TestTablesThatNeedTheSourceWaitAlone(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Configure(`tables: ["*", {from: "mapped*", metadata: true}]`)
	f.Write(harness.TwoTables + "CREATE SEQUENCE unused; CREATE SEQUENCE ids; CREATE TABLE mapped (id INT PRIMARY KEY DEFAULT NEXTVAL(ids))")
	r := harness.StartRelay(f)
	useRelays(f, r.Address())
	f.CatchUp()
	write := func(script string) (after string) {
		f.Write(script)
		return f.Value(f.Source, "SELECT @@gtid_binlog_pos")
	}
	sequences := write("CREATE SEQUENCE later; INSERT INTO a VALUES (10+NEXTVAL(unused), NEXTVAL(later))")
	unlogged := write(`SET sql_log_bin=0; CREATE TABLE unseen (id INT PRIMARY KEY); SET sql_log_bin=1;
		INSERT INTO unseen VALUES (1); INSERT INTO b VALUES (2, 2)`)
	end := write("CREATE TABLE mapped_too LIKE mapped; INSERT INTO b VALUES (3, 3)")
	r.Reach(f.Source)
	kill(f, f.Source)

	f.Verb(0, "run", "--until", sequences)
	harness.Contains(t, f.Verb(1, "run", "--until", unlogged).Stderr.String(), "unseen is not copied yet")
	harness.Contains(t, f.Verb(1, "run", "--until", end).Stderr.String(), "a new table is copied", "a relay cannot answer")
	f.Expect(f.Target, "SELECT MAX(id) FROM {db}.b", "3")
}

// The relay's account has only the grants for replication, and so sees no database.
func TestNewTablesStayEncryptedWithoutTheSource(t *testing.T) {
	t.Parallel()
	withKeys := harness.CrashSafe(servers.MySQL80, "--early-plugin-load=keyring_file.so", "--keyring-file-data={dir}/keyring")
	f := harness.NewFixture(t, harness.Private(t, withKeys), harness.Private(t, withKeys))
	f.Flags = []string{"--tables", f.Database + "*.*"}
	f.Write(harness.TwoTables + "CREATE DATABASE " + f.Database + "_listed ENCRYPTION 'Y'")
	user := f.Account(f.Source, "REPLICATION SLAVE, REPLICATION CLIENT ON *.*")
	r := harness.NewRelay(f)
	r.SourceURL = f.Source.URL(user, "")
	r.LogInAs(user)
	f.Env = append(f.Env, "REPLICATORD_RELAY="+servers.URLThrough(r.Start().Address(), user, ""))
	f.CatchUp()

	create := func(script, suffix, table string) {
		name := f.Database + suffix + "." + table
		f.Write(script + "; CREATE TABLE " + name + " (id INT PRIMARY KEY); INSERT INTO " + name + " VALUES (1)")
	}
	create("DO 0", "", "plain")
	create("DO 0", "_listed", "listed")
	create("CREATE DATABASE "+f.Database+"_stated DEFAULT ENCRYPTION='Y'", "_stated", "stated")
	create("SET default_table_encryption=ON; CREATE DATABASE "+f.Database+"_session; SET default_table_encryption=OFF", "_session", "session")
	create("ALTER DATABASE DEFAULT ENCRYPTION 'Y'; ALTER DATABASE CHARACTER SET latin1", "", "altered")
	create("ALTER DATABASE DEFAULT ENCRYPTION='N'", "", "plain_again")
	const encrypted = `SELECT GROUP_CONCAT(SUBSTRING_INDEX(name, '/', -1) ORDER BY name) FROM information_schema.innodb_tablespaces
		WHERE encryption='Y' AND name LIKE '{db}%'`
	const want = "altered,listed,session,stated"
	f.Expect(f.Source, encrypted, want)
	end := f.Value(f.Source, "SELECT @@gtid_executed")
	r.Reach(f.Source)
	kill(f, f.Source)

	f.Verb(0, "run", "--until", end)
	f.Expect(f.Target, encrypted, want)
	f.Expect(f.Target, "SELECT COUNT(*) FROM {db}.plain JOIN {db}.plain_again JOIN {db}_listed.listed", "1")
}

package copying

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// family is a workload over tables that cannot take their changes twice: a chain
// of cascades with a cycle in it, and a ledger without a key.
const family = `SET foreign_key_checks=0;
	CREATE TABLE top (id INT PRIMARY KEY, favourite INT, FOREIGN KEY (favourite) REFERENCES leaf (id) ON DELETE SET NULL);
	CREATE TABLE middle (id INT PRIMARY KEY, top INT, boss INT, FOREIGN KEY (top) REFERENCES top (id) ON DELETE CASCADE ON UPDATE CASCADE,
		FOREIGN KEY (boss) REFERENCES middle (id) ON DELETE SET NULL);
	CREATE TABLE leaf (id INT PRIMARY KEY, middle INT, FOREIGN KEY (middle) REFERENCES middle (id) ON DELETE CASCADE ON UPDATE SET NULL);
	CREATE TABLE bare (middle INT, FOREIGN KEY (middle) REFERENCES middle (id) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE ledger (word VARCHAR(9) COLLATE utf8mb4_general_ci, n INT) CHARSET utf8mb4;`

func familyStatement(r *rand.Rand) string {
	a, b := r.IntN(400), r.IntN(400)
	return fmt.Sprintf([]string{
		"INSERT IGNORE INTO top VALUES (%d, NULLIF(%d,0))", "INSERT IGNORE INTO middle VALUES (%d, %d, NULL)", "INSERT IGNORE INTO leaf VALUES (%d, %d)",
		"INSERT IGNORE INTO bare VALUES (%d), (%d)", "UPDATE IGNORE middle SET boss=%d WHERE id=%d", "UPDATE IGNORE top SET id=%d WHERE id=%d",
		"UPDATE IGNORE middle SET id=%d WHERE id=%d", "DELETE FROM top WHERE id=%d AND %d<200", "DELETE FROM middle WHERE id=%d AND %d<100",
		"INSERT INTO ledger VALUES ('a', %d%%9), ('A', %d%%9)", "DELETE FROM ledger WHERE n=%d%%9 LIMIT 2 /* %d */", "UPDATE ledger SET word='á' WHERE n=%d%%9 LIMIT 1 /* %d */",
		"SET foreign_key_checks=0; DELETE FROM top WHERE id=%d; INSERT INTO top SELECT %[1]d, NULL /* %d */; SET foreign_key_checks=1",
	}[r.IntN(13)], a, b)
}

func TestCascadesAndKeylessTablesDuringTheCopy(t *testing.T) {
	t.Parallel()
	variants := map[string]func(*testing.T) *harness.Fixture{
		"GTIDs": harness.Usual, "MariaDB": func(t *testing.T) *harness.Fixture { return harness.On(t, servers.MariaDB) },
		"logged cascades": func(t *testing.T) *harness.Fixture { return harness.On(t, servers.MySQL96) },
		"files": func(t *testing.T) *harness.Fixture {
			return harness.NewFixture(t, harness.StockSource(t), harness.StockTarget(t, servers.MySQL84))
		},
	}
	for name, fixture := range harness.LeaveToMatrix(t, variants, "files", "MariaDB") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fixture(t)
			f.Write(family + "INSERT INTO top SELECT n, NULL FROM " + harness.Numbers(300) + "; INSERT INTO middle SELECT id, id DIV 2, NULLIF(id DIV 3, 0) FROM top;" +
				"INSERT INTO leaf SELECT id, id FROM top; INSERT INTO bare SELECT id DIV 2 FROM top; INSERT INTO ledger SELECT 'a', id%9 FROM top")
			f.Env = []string{"REPLICATORD_CHUNK_BYTES=512", "REPLICATORD_BATCH_BYTES=4KiB"}
			var written atomic.Int64
			stop := harness.Repeat(f, f.Source, 1, func(int) func(*sql.Conn) error {
				r := rand.New(rand.NewPCG(*harness.FirstSeed, 0))
				return func(conn *sql.Conn) error {
					_, err := conn.ExecContext(f.Context(), familyStatement(r)+"; DO SLEEP(0.004)")
					written.Add(1)
					return err
				}
			})
			more := func() {
				goal := written.Load() + 60
				f.Eventually("more writes", func() bool { return written.Load() >= goal })
			}
			f.Exits(f.Hooked("after-chunk-commit", 5, "kill"), -1)
			p := f.Hooked("chunk-read", 3, "hold", "--lease-timeout", "5m")
			f.Await(p, "hook chunk-read")
			more()
			fmt.Fprintln(p.Stdin)
			f.Wait()
			more()
			f.Exits(f.Launch(nil, "refresh", "leaf", "ledger"), 0)
			more()
			stop()
			f.Wait()
			f.Equal()
		})
	}
}

// An engine without read views has no moment whose position is known while its writers never rest.
func TestBusyKeylessMyISAMTableIsLockedForAMoment(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84}), harness.LoadingTarget(t, servers.MySQL84))
	f.Write("CREATE TABLE t (n INT) ENGINE=MyISAM")
	f.SourceURL = f.Source.URL(f.Account(f.Source, "REPLICATION SLAVE, REPLICATION CLIENT ON *.*", "SELECT, LOCK TABLES ON {db}.*"), f.Database)
	stop := harness.Repeat(f, f.Source, 4, func(int) func(*sql.Conn) error {
		return func(conn *sql.Conn) error {
			_, err := conn.ExecContext(f.Context(), "INSERT INTO t VALUES (1)")
			return err
		}
	})
	f.Await(f.Start(), "table is live")
	stop()
	f.Wait()
	f.EqualRows()
}

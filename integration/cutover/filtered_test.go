package cutover

import (
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestOnlyFilteredRowsAreFencedAndBroughtBack(t *testing.T) {
	t.Parallel()
	s := harness.NewSwitchable(t, servers.MariaDB, servers.MariaDB)
	s.Exec(s.Target, "SET GLOBAL read_only=OFF")
	s.Write("CREATE TABLE t (id INT PRIMARY KEY, region VARCHAR(9), v INT); INSERT INTO t VALUES (1,'süd',0),(2,'nord',0)")
	s.Configure(`tables: [{from: t, where: "region = 'süd'"}]` + "\ncutover: {fence_command: 'true', unfence_command: 'true', quiet: 100ms}")
	s.GrantAsPrinted()
	s.Start()
	s.Wait()
	s.Cutover(0, "--fence", "command")
	s.Write("INSERT INTO t VALUES (3,'ost',0),(4,'nördlich',0); DELETE FROM t WHERE id=3")
	s.Meddle("UPDATE t SET v=1")
	s.Wait()
	s.Meddle("INSERT INTO t VALUES (9,NULL,0)")
	if blockers := s.Cutover(1, "--back").Plan.Blockers; harness.Find(blockers, "cutover_blocked", "has rows outside its filter") == nil {
		t.Fatalf("got %+v", blockers)
	}
	s.Meddle("DELETE FROM t WHERE id=9")
	s.Cutover(0, "--back")
	s.Wait()
	s.Cutover(0)

	s.Meddle("INSERT INTO t VALUES (2,'süd',9)")
	s.Blocked("key_collision")
	s.Expect(s.Source, "SELECT GROUP_CONCAT(id, ':', v ORDER BY id) FROM {db}.t", "1:1,2:0,4:0")
	if s.Status().Cutover.FenceBreached {
		t.Fatal("a write outside the filter counts as a breach")
	}
	s.Write("UPDATE t SET region='SÜD' WHERE id=4")
	s.Eventually("a write into the filter is a breach", func() bool { return s.Status().Cutover.FenceBreached })
}

package cutover

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
	"github.com/replicatord/replicatord/internal/encoding/lineage"
	"github.com/replicatord/replicatord/pkg/schema"
)

func TestTheCommandLeadsThereAndBack(t *testing.T) {
	t.Parallel()
	p := newPair(t, harness.CrashSafe(servers.MariaDB))
	p.CatchUp()
	app := p.startApplication()
	for range 2 {
		p.switchOver()
		app.WritesTo(p.primary)
	}
	p.Start()
	p.audit(app)
}

func TestAFrozenCommandDoesNotKeepTheNextOut(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always[servers.Version]().AndInMatrix(servers.MariaDB) { // It idles for a minute.
		p := newPair(t, harness.CrashSafe(version))
		p.Start()
		p.Wait()
		frozen := p.Launch([]string{"REPLICATORD_HOOK=cutover-staged 1 stop"}, "cutover", "--yes", "--timeout", "10s")
		p.Await(frozen, "hook cutover-staged")
		harness.Contains(t, p.Verb(1, "cutover", "--yes").Stderr.String(), "another `replicatord cutover` is at work")
		sessions := "SELECT COUNT(*) FROM information_schema.processlist WHERE user='apply' AND command='Sleep' AND time>30"
		p.Eventually("its session has long been idle", func() bool { return p.Value(p.Target, sessions) != "0" })
		p.Eventually("its session has ended", func() bool { return p.Value(p.Target, sessions) == "0" })
		p.switchOver()
		frozen.Signal(syscall.SIGCONT)
		p.Exits(frozen, 1)
		p.ExpectPrimary(p.Target)
	}
}

// An application that the fence sends to the other server finds that open, if it has restarted and forgotten its read_only.
func TestAWriteToARestartedTargetIsReported(t *testing.T) {
	t.Parallel()
	p := newPair(t, harness.CrashSafe(servers.MariaDB))
	daemon := p.Hooked("cutover-drained", 1, "hold")
	p.Wait()
	command := p.Launch(nil, "cutover", "--yes", "--timeout", "1m")
	p.Await(daemon, "hook cutover-drained")
	command.Signal(syscall.SIGSTOP) // It would put the fence up again.
	harness.Must(t, p.Target.Crash(t.Context()))
	harness.Must(t, p.Target.Revive(t.Context()))
	_, err := p.OpenAsApplication(p.Target).ExecContext(t.Context(), "INSERT INTO notes VALUES ()")
	harness.Must(t, err)
	fmt.Fprintln(daemon.Stdin)
	command.Signal(syscall.SIGCONT)
	harness.Contains(t, p.Exits(command, 1).Stderr.String(), "cutover_undone", "fence_breached")
	p.ExpectPrimary(p.Source)
	harness.Contains(t, p.Blocked("fence_breached").Message, "has lost its read_only")
	p.Verb(0, "refresh", "--all", "--in-place")
	p.Wait()
	p.Expect(p.Target, "SELECT COUNT(*) FROM {db}.notes", "0")
	p.switchOver()
}

func TestAReaderOfTheTargetStopsNoWrite(t *testing.T) {
	t.Parallel()
	s := running(t, servers.MariaDB, servers.MariaDB, "CREATE TABLE a (id INT PRIMARY KEY); CREATE TRIGGER doubled BEFORE INSERT ON a FOR EACH ROW SET NEW.id=2*NEW.id", "objects: [triggers]")
	reader, err := s.Open(s.Target).BeginTx(t.Context(), nil)
	harness.Must(t, err)
	_, err = reader.ExecContext(t.Context(), "SELECT * FROM "+s.Database+".a")
	harness.Must(t, err)
	harness.Contains(t, s.Verb(1, "cutover", "--yes", "--timeout", "1m").Stderr.String(), "cutover_undone", "an open transaction on the new primary")
	harness.Must(t, reader.Rollback())
	s.Cutover(0)
}

func TestAnotherPipelinesWritesAreABreach(t *testing.T) {
	t.Parallel()
	s := running(t, servers.MariaDB, servers.MariaDB, "CREATE TABLE a (id INT PRIMARY KEY)", "")
	s.Cutover(0)
	marker := lineage.Marker{Written: lineage.Set{lineage.Table(schema.Name{Database: s.Database, Table: "a"}): true, lineage.Writer("_replicatord", "upstream"): true}}
	s.Write("BEGIN; INSERT INTO a VALUES (1); SAVEPOINT " + marker.String() + "; COMMIT")
	s.Blocked("fence_breached")
}

func TestASequenceThatTheLeaderDoesNotFollowIsCarried(t *testing.T) {
	t.Parallel()
	s := running(t, servers.MariaDB, servers.MariaDB, "", "")
	s.Write("CREATE SEQUENCE late NOCACHE; DO NEXTVAL(late), NEXTVAL(late)")
	s.Meddle("CREATE OR REPLACE SEQUENCE late NOCACHE")
	s.Wait()
	s.Cutover(0)
	s.Expect(s.Target, "SELECT NEXTVAL({db}.late)>2", "1")
}

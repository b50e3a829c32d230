package cutover

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// A switch takes far less than a second, so the new primary's scheduler would repeat the run of that second.
func TestNoRunOfAnEventIsMadeOnBothServers(t *testing.T) {
	t.Parallel()
	p := newPair(t, harness.CrashSafe(servers.MariaDB))
	p.Start()
	p.Wait()
	const ownTicks = "SELECT COUNT(*) FROM {db}.ticks WHERE server=@@server_id"
	for range 3 {
		before := p.Value(p.replica, ownTicks)
		p.switchOver()
		p.Eventually("the event runs on the new primary", func() bool { return p.Value(p.primary, ownTicks) != before })
	}
	p.Expect(p.primary, "SELECT COUNT(*) FROM (SELECT 1 FROM {db}.ticks GROUP BY LEFT(at, 19) HAVING COUNT(DISTINCT server)>1) seconds", "0")
}

// The server disables a preserved event after its run, and logs nothing of that.
func TestAOneTimeEventThatRunsAfterThePlanDoesNotRunAgain(t *testing.T) {
	t.Parallel()
	p := newPair(t, harness.CrashSafe(servers.MariaDB))
	p.Start()
	p.Wait()
	p.Write("SET time_zone='+05:00'; CREATE EVENT once ON SCHEDULE AT NOW() + INTERVAL 8 SECOND ON COMPLETION PRESERVE DO INSERT INTO notes VALUES (); SET time_zone=DEFAULT")
	p.Wait()
	command := p.Launch([]string{"REPLICATORD_HOOK=cutover-staged 1 stop"}, "cutover", "--yes", "--timeout", "1m")
	p.Await(command, "hook cutover-staged")
	planned := strings.Contains(command.Stdout.String(), "`once` ENABLE") // On a slow machine it may have run before the plan.
	p.Eventually("the event has run", func() bool { return p.Value(p.Source, "SELECT COUNT(*) FROM {db}.notes") == "1" })
	command.Signal(syscall.SIGCONT)
	if planned {
		harness.Contains(t, p.Exits(command, 1).Stderr.String(), "cutover_undone", "a one-time event has come due")
		p.switchOver()
	} else {
		p.Exits(command, 0)
		p.swap()
	}
	p.audit(p.startApplication())
	p.Expect(p.primary, "SELECT COUNT(*) FROM {db}.notes", "1")
}

// MySQL 5.7 has its scheduler off by default, and 8.4 has it on.
func TestEventsThatHaveNotRunDoNotStartWithTheSwitch(t *testing.T) {
	t.Parallel()
	p := newPair(t, harness.CrashSafe(servers.MariaDB))
	p.Exec(p.Source, "SET GLOBAL event_scheduler=OFF")
	p.Start()
	p.Wait()
	harness.Contains(t, fmt.Sprint(p.Cutover(1).Plan.Blockers), "since its event scheduler is off, but they would run on the target")
	p.Exec(p.Target, "SET GLOBAL event_scheduler=OFF")
	p.switchOver()
	p.Expect(p.Target, "SELECT status FROM information_schema.events", "ENABLED")
}

// The scheduler stores the status that it has read as it starts a run, and that may come after the ALTER EVENT. The UPDATE stands for it.
func TestTheSchedulerCannotEnableAnEventAgain(t *testing.T) {
	t.Parallel()
	p := newPair(t, harness.CrashSafe(servers.MariaDB))
	p.Write("ALTER EVENT tick ON SCHEDULE EVERY 1 DAY STARTS NOW() + INTERVAL 1 DAY")
	daemon := p.Launch([]string{"REPLICATORD_HOOK=cutover-events-stopped 1 hold"}, "run")
	p.Wait()
	command := p.Launch(nil, "cutover", "--yes", "--no-reverse", "--timeout", "1m")
	p.Await(daemon, "hook cutover-events-stopped")
	p.Unlogged("UPDATE mysql.event SET status='ENABLED'")
	fmt.Fprintln(daemon.Stdin)
	p.Exits(command, 0)
	p.Expect(p.Source, "SELECT status FROM information_schema.events", "DISABLED")
}

func TestAnEventThatIsDroppedInMidSwitchHoldsNothingUp(t *testing.T) {
	t.Parallel()
	p := newPair(t, harness.CrashSafe(servers.MariaDB))
	daemon := p.Launch([]string{"REPLICATORD_HOOK=cutover-closed 1 hold,cutover-opened 1 hold"}, "run")
	p.Write("CREATE EVENT other ON SCHEDULE EVERY 1 DAY DO DO 1")
	p.Wait()
	command := p.Launch(nil, "cutover", "--yes", "--timeout", "1m")
	p.Await(daemon, "hook cutover-closed")
	p.Write("DROP EVENT other")
	fmt.Fprintln(daemon.Stdin)
	harness.Contains(t, p.Exits(command, 1).Stderr.String(), "cutover_undone")
	p.audit(p.startApplication())

	command = p.Launch(nil, "cutover", "--yes", "--timeout", "1m")
	p.Await(daemon, "hook cutover-opened")
	p.Meddle("DROP EVENT tick")
	fmt.Fprintln(daemon.Stdin)
	p.Exits(command, 0)
	p.ExpectPrimary(p.Target)
}

package cutover

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// pair is a pipeline whose database has a trigger and an event. It goes there and back many times, since starting servers takes longest.
type pair struct {
	harness.Switchable
	primary, replica *servers.Server
}

// The event's definer is root, whom read_only does not stop. So only its being disabled keeps it from acting on the replica.
const storedPrograms = harness.EffectTrigger + `;
	CREATE TABLE notes (id INT AUTO_INCREMENT PRIMARY KEY);
	CREATE TABLE ticks (server BIGINT, at DATETIME(6), PRIMARY KEY (server, at));
	CREATE EVENT tick ON SCHEDULE EVERY 1 SECOND DO INSERT INTO ticks VALUES (@@server_id, SYSDATE(6))`

// newPair starts two servers of one kind, and no daemon.
func newPair(t *testing.T, spec servers.Spec) *pair {
	t.Helper()
	// `check` asks for both, and SET GLOBAL would not outlast a restart.
	spec.Flags = slices.Concat(spec.Flags, []string{"--event-scheduler=ON", "--log-bin-trust-function-creators=ON"})
	s := harness.NewSwitchableOf(t, spec, spec)
	s.Exec(s.Source, "SET GLOBAL read_only=OFF")
	if !spec.Version.IsMariaDB() && spec.Version != servers.MySQL57 {
		s.Exec(s.Target, "SET PERSIST read_only=ON")
	}
	s.Write(storedPrograms)
	s.Configure("objects: [triggers, events]")
	s.GrantAsPrinted()
	return &pair{Switchable: s, primary: s.Source, replica: s.Target}
}

func (p *pair) goesBack() bool { return p.primary == p.Target }

func (p *pair) swap() { p.primary, p.replica = p.replica, p.primary }

// switchOver makes a switch, in whichever direction is next, that must succeed. If no daemon runs, the command leads.
func (p *pair) switchOver() {
	p.Helper()
	p.Cutover(0, fmt.Sprint("--back=", p.goesBack()), "--timeout", "1m")
	p.swap()
	p.ExpectPrimary(p.primary)
}

func (p *pair) startApplication() *harness.Application {
	return p.StartApplicationAt(100 * time.Millisecond)
}

// audit demands that only the primary takes writes and runs the stored programs, and that both servers have each write and each effect once.
func (p *pair) audit(app *harness.Application) {
	p.Helper()
	p.ExpectPrimary(p.primary)
	const ticks = "SELECT * FROM {db}.ticks"
	const ownTicks = "SELECT COUNT(*) FROM {db}.ticks WHERE server=@@server_id"
	onPrimary := p.Value(p.primary, ownTicks)
	app.WritesTo(p.primary)
	p.Eventually("the event acts on the primary", func() bool { return p.Value(p.primary, ownTicks) != onPrimary })
	earlier := p.Lines(p.primary, ticks)
	app.Audit("writes", "effects")
	if replicated := p.Lines(p.replica, ticks); !within(earlier, replicated) || !within(replicated, p.Lines(p.primary, ticks)) {
		p.Fatal("the event's rows differ between the servers")
	}
	p.Same("SELECT * FROM {db}.writes", "SELECT * FROM {db}.writes")
	p.Same("SELECT * FROM {db}.notes", "SELECT * FROM {db}.notes")
	const active = `SELECT CONCAT((SELECT COUNT(*) FROM information_schema.triggers WHERE trigger_schema='{db}'), ' triggers, ',
		(SELECT COUNT(*) FROM information_schema.events WHERE event_schema='{db}' AND status='ENABLED'), ' events')`
	p.Expect(p.primary, active, "1 triggers, 1 events")
	p.Expect(p.replica, active, "0 triggers, 0 events")

	status, direction := p.Status(), "forward"
	if p.goesBack() {
		direction = "reverse"
	}
	if status.Direction != direction || status.Cutover != nil && (status.Cutover.Phase != "done" || status.Cutover.FenceBreached) {
		p.Fatalf("the direction is %s, want %s; the cutover is %+v", status.Direction, direction, status.Cutover)
	}
	for _, table := range status.Tables {
		if table.State != "live" || table.Recopies > 0 || table.RowsRepaired > 0 && !strings.HasSuffix(table.Source, ".notes") { // A test repairs notes on purpose.
			p.Fatalf("a table is %+v", table)
		}
	}
	p.ExpectPrimary(p.primary)
}

// within reports whether each of some lines is among others, which are sorted.
func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(line string) bool {
		_, found := slices.BinarySearch(all, line)
		return !found
	})
}

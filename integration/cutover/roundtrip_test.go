package cutover

import (
	"fmt"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

type path struct{ from, to servers.Version }

func (p path) String() string { return fmt.Sprintf("%s-%s", p.from, p.to) }

func TestThereAndBack(t *testing.T) {
	t.Parallel()
	paths := harness.Always(path{servers.MySQL57, servers.MySQL84}, path{servers.MariaDB, servers.MySQL84}).AndInMatrix(
		path{servers.MySQL84, servers.MySQL96}, path{servers.MySQL80, servers.MariaDB}, path{servers.MariaDB, servers.MariaDB118}, path{servers.MariaDB118, servers.MySQL84})
	for _, p := range paths {
		t.Run(p.String(), func(t *testing.T) {
			t.Parallel()
			s := harness.NewSwitchable(t, p.from, p.to)
			s.Write("CREATE TABLE notes (id INT PRIMARY KEY, body VARCHAR(50) DEFAULT 'none') CHARSET=utf8mb4; INSERT INTO notes VALUES (1, 'é')")
			s.Write(harness.EffectTrigger + "; CREATE VIEW bodies AS SELECT body FROM notes")
			s.Configure("objects: [views, triggers]")
			s.GrantAsPrinted()
			s.Start()
			s.Start()
			app := s.StartApplication()
			s.Wait()
			for n, step := range []struct {
				arguments []string
				primary   *servers.Server
				direction string
			}{{nil, s.Target, "reverse"}, {[]string{"--back"}, s.Source, "forward"}, {nil, s.Target, "reverse"}} {
				switched := s.Cutover(0, step.arguments...).Switched
				t.Log("writes were stopped for", switched.WritesStoppedSeconds)
				if switched.Primary != step.primary.Address() || !switched.Replicating || switched.WritesStoppedSeconds <= 0 {
					t.Fatalf("switch %d gives %+v", n+1, switched)
				}
				s.ExpectPrimary(step.primary)
				app.WritesTo(step.primary)
				s.Exec(step.primary, fmt.Sprintf("ALTER TABLE %s.notes ADD c%d INT DEFAULT 7; UPDATE %[1]s.notes SET body=CONCAT(body, 'x')", s.Database, n))
				s.Verb(0, "verify")
				if status := s.Status(); status.Direction != step.direction || status.State != "following" {
					t.Fatalf("after switch %d, the pipeline is %s, %s", n+1, status.State, status.Direction)
				}
				s.NoRecopies()
			}
			app.Audit("writes", "effects")
			s.EqualRows()

			s.Cutover(0, "--finish")
			s.ExpectPrimary(s.Target)
			if state := s.Status().State; state != "finished" {
				t.Fatalf("the pipeline is %s", state)
			}
			harness.Contains(t, s.Verb(1, "cutover", "--back", "--yes").Stderr.String(), "cut_over")
		})
	}
}

package relayed

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// A relay of another source takes the place of one that was down at the start.
func TestAStrayRelayStopsNothingAfterAReload(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Configure(`tables: [a]`)
	f.Write(harness.TwoTables)
	r, stray := harness.StartRelay(f), harness.StartRelay(harness.NewFixture(t, harness.GTIDSource(t, servers.MariaDB), f.Target), "--start", "latest")
	useRelays(f, r.Address())
	p := f.Start()
	f.Wait()
	f.Reload(p, `{tables: [a], throttle: {rows_per_second: 100000}}`) // The next session takes these settings up.

	r.Kill()
	stray.Kill()
	stray.Port = r.Port
	stray.Start()
	kill(f, f.Source)
	revive(f, f.Source)
	f.Write("INSERT INTO a VALUES (2, 2)")
	f.Wait()
	f.Expect(f.Target, "SELECT MAX(id) FROM {db}.a", "2")
	f.Eventually("the new session logs where it reads", func() bool {
		_, since, _ := strings.Cut(p.Stderr.String(), "configuration reloaded")
		return strings.Contains(since[strings.LastIndex(since, `"leading"`)+1:], "reading the binlog")
	})
}

func TestCommandsAfterAPurge(t *testing.T) {
	t.Parallel()
	f := onMariaDB(t)
	f.Write(harness.TwoTables)
	r := harness.StartRelay(f)
	without := f.Env
	useRelays(f, r.Address())
	f.CatchUp()
	f.Write("INSERT INTO a VALUES (2, 2)")
	purgeBehind(f, r)

	with := f.Env
	f.Env = without
	for _, command := range [][]string{{"verify"}, {"verify"}, {"refresh", "a"}} { // The first must not make the others forget.
		harness.Contains(t, f.Verb(1, command[0], command[1:]...).Stderr.String(), "binlog_unavailable", "the same --relay")
	}
	f.Env = with

	r.Kill()
	f.Write("FLUSH BINARY LOGS; INSERT INTO a VALUES (3, 3); FLUSH BINARY LOGS; INSERT INTO a VALUES (4, 4); FLUSH BINARY LOGS")
	f.PurgeBinlog()
	r.Launch().Reach(f.Source)
	if found := f.Check(); harness.Find(found.Errors, "binlog_unavailable", "the relays have the binlog only up to") == nil {
		t.Errorf("across a gap, check finds %+v", found)
	}
	f.Refused("binlog_unavailable")
}

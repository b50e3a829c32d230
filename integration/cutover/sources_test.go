package cutover

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// thereAndBack makes two switches under the application's writes, and calls check after each.
func (p *pair) thereAndBack(check func()) {
	p.Helper()
	app := p.startApplication()
	p.Wait()
	for range 2 {
		app.WritesTo(p.primary)
		p.switchOver()
		app.WritesTo(p.primary)
		p.Wait()
		check()
	}
	p.audit(app)
}

func (p *pair) awaitReading(from, address string) {
	p.Helper()
	p.Eventually("the leader reads the "+from+" at "+address, func() bool {
		reading := p.Status().Reading
		return reading != nil && reading.From == from && strings.HasSuffix(reading.Address, "@"+address)
	})
}

func TestOnlyTheForwardDirectionReadsARelay(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB).AndInMatrix(servers.MySQL84) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			p := newPair(t, harness.CrashSafe(version))
			relay := harness.StartRelay(p.Fixture)
			p.Env = append(p.Env, "REPLICATORD_RELAY="+relay.URL())
			p.Start()
			p.Wait()
			p.awaitReading("relay", relay.Address())
			p.thereAndBack(func() {
				if !p.goesBack() {
					p.awaitReading("relay", relay.Address())
				} else if reading := p.Status().Reading; reading != nil && reading.From != "source" {
					t.Fatalf("the way back reads %+v", reading)
				}
			})

			p.switchOver()
			relay.Kill()
			p.Meddle("INSERT INTO notes VALUES ()")
			p.switchOver()
			p.Expect(p.Source, "SELECT COUNT(*) FROM {db}.notes", "1")
			p.awaitReading("source", p.Source.Address())
		})
	}
}

func TestASourceWithTwoHosts(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MariaDB).AndInMatrix(servers.MySQL84) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			p := newPair(t, harness.CrashSafe(version))
			native := harness.ReplicaOf(t, p.Source, append(servers.GTIDFlags(), "--log-slave-updates=ON", "--event-scheduler=ON")...)
			p.SourceURL = strings.Replace(p.SourceURL, p.Source.Address(), native.Address()+","+p.Source.Address(), 1)
			p.Start()
			p.thereAndBack(func() {
				if p.Writable(native) {
					t.Fatal("the source's replica is writable")
				}
			})
			const rows = "SELECT CONCAT((SELECT COUNT(*) FROM {db}.writes), ' ', (SELECT COUNT(*) FROM {db}.effects))"
			p.Write("INSERT INTO notes VALUES ()")
			p.Eventually("the source's replica has followed", func() bool { return p.Value(native, "SELECT COUNT(*) FROM {db}.notes") == "1" })
			p.Expect(native, rows, p.Value(p.Source, rows))
		})
	}
}

func TestServersWithoutGTIDs(t *testing.T) {
	t.Parallel()
	for _, version := range harness.Always(servers.MySQL57).AndInMatrix(servers.MySQL84) {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			p := newPair(t, servers.Spec{Version: version})
			p.Start()
			p.thereAndBack(func() { p.Expect(p.primary, "SELECT @@gtid_mode", "OFF") })
		})
	}
}

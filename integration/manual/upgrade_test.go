package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// shopOn57 has an object of each kind. Its accounts have 5.7's default plugin.
const shopOn57 = `CREATE DATABASE shop; USE shop;
	CREATE USER app IDENTIFIED BY '` + servers.Password + `', owner@localhost IDENTIFIED BY 'another';
	GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON shop.* TO app; GRANT SELECT, INSERT, UPDATE, TRIGGER, EVENT, EXECUTE ON shop.* TO owner@localhost;
	CREATE TABLE writes (id BIGINT AUTO_INCREMENT PRIMARY KEY, serial BIGINT NOT NULL, KEY (serial));
	CREATE TABLE effects (serial BIGINT NOT NULL, KEY (serial));
	CREATE TABLE ticks (id BIGINT AUTO_INCREMENT PRIMARY KEY, version CHAR(3));
	CREATE DEFINER=owner@localhost TRIGGER effect AFTER INSERT ON writes FOR EACH ROW INSERT INTO effects VALUES (NEW.serial);
	CREATE DEFINER=owner@localhost FUNCTION series() RETURNS CHAR(3) NO SQL RETURN LEFT(VERSION(), 3);
	CREATE DEFINER=owner@localhost VIEW summary AS SELECT series() series, COUNT(*) writes FROM writes;
	CREATE DEFINER=owner@localhost EVENT tick ON SCHEDULE EVERY 1 SECOND DO INSERT INTO ticks (version) VALUES (series())`

// upgrade is docs/upgrade.md under way.
type upgrade struct {
	// Switchable has the two servers, and proxied has HAProxy in the place of both.
	harness.Switchable
	proxied harness.Switchable
	// root stands for the top of the file system.
	root  string
	shell *terminal
	app   *harness.Application
}

func TestUpgradeGuide(t *testing.T) {
	t.Parallel()
	page := harness.Read(t, "../../docs/upgrade.md")
	u := newUpgrade(t, harness.Captures(`(?s)## 1\..*?\[mysqld\]\n(.*?)`+"```", page)[0])
	local := u.localize(t)
	for _, name := range []string{"haproxy.cfg", "move-haproxy", "replicatord.yaml"} {
		text := harness.Read(t, "../../examples/upgrade/"+name)
		harness.Contains(t, page, "\n"+text+"```\n")
		info, err := os.Stat("../../examples/upgrade/" + name)
		harness.Must(t, err)
		harness.Must(t, os.WriteFile(filepath.Join(u.root, name), []byte(local(text)), info.Mode()))
	}
	var switches []servers.Version
	for _, block := range manualBlock.FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; language {
		case "sql":
			onSource, onTarget, _ := strings.Cut(text, "-- On the target\n")
			harness.Must(t, u.Source.Script(t.Context(), "", onSource))
			harness.Must(t, u.Target.Script(t.Context(), "", onTarget))
		case "console":
			for _, session := range regexp.MustCompile(`(?m)^\$ `).Split(local(text), -1)[1:] {
				if primary := u.step(session); primary != nil {
					switches = append(switches, primary.Version)
				}
			}
		}
	}
	if fmt.Sprint(switches) != "[my84 my57 my84]" {
		t.Fatalf("the guide switches to %v", switches)
	}
	u.expectTrafficAt(u.Target, u.Source)
	u.app.Stop()
	u.app.AuditOn([]*servers.Server{u.Target}, "writes", "effects")
}

// newUpgrade starts the servers, 8.4 with the lines of a my.cnf, and an HAProxy that serves nothing yet.
func newUpgrade(t *testing.T, settings string) *upgrade {
	var flags []string
	for _, line := range strings.Fields(settings) {
		flags = append(flags, "--"+line)
	}
	var old *servers.Server
	var starting sync.WaitGroup
	starting.Go(func() {
		old = harness.Private(t, servers.Spec{Version: servers.MySQL57, Flags: []string{"--event-scheduler=ON"}})
	})
	next := harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: flags})
	if starting.Wait(); t.Failed() {
		t.FailNow()
	}
	port, err := servers.FreePort(t.Context())
	harness.Must(t, err)
	proxy := &servers.Server{Host: "127.0.0.1", Port: port}
	u := &upgrade{root: t.TempDir()}
	u.Fixture = &harness.Fixture{T: t, Source: old, Target: next, Database: "shop"}
	u.proxied.Fixture = &harness.Fixture{T: t, Source: proxy, Target: proxy, Database: "shop"}
	u.Exec(old, "DROP USER repl, apply")
	u.Exec(next, "DROP USER repl, apply")
	harness.Must(t, old.Script(t.Context(), "", shopOn57))
	u.shell = openTerminal(t, u.root, "PATH="+filepath.Dir(string(harness.Binary))+":"+os.Getenv("PATH"), "HOME="+u.root)
	t.Cleanup(func() {
		if log, _ := os.ReadFile(filepath.Join(u.root, "replicatord.log")); t.Failed() {
			t.Logf("replicatord wrote:\n%s", log)
		}
	})
	u.startHAProxy()
	return u
}

// startHAProxy does what Debian's service does, and gives the shell a systemctl that can only reload it.
func (u *upgrade) startHAProxy() {
	harness.Debian(u.T, "socat", "socat")
	harness.Debian(u.T, "openssl", "openssl")
	program, run := harness.Debian(u.T, "haproxy", "haproxy"), filepath.Join(u.root, "run")
	harness.Must(u.T, os.Mkdir(run, 0o755))
	config := filepath.Join(u.root, "etc", "haproxy", "haproxy.cfg")
	harness.Must(u.T, os.MkdirAll(filepath.Dir(config), 0o755))
	harness.Must(u.T, os.WriteFile(config, []byte("global\n    maxconn 100\n    stats socket "+run+"/admin.sock level admin\n"), 0o644))
	master, gone := exec.Command(program, "-W", "-f", config, "-S", run+"/haproxy-master.sock"), make(chan struct{})
	harness.Must(u.T, daemon.Spawn(master, func(error) { close(gone) }))
	u.Cleanup(func() {
		_ = master.Process.Signal(syscall.SIGTERM) // It may have exited already.
		<-gone
	})
	u.shell.run(fmt.Sprintf(`workers() { echo "show proc" | socat -t 5 - UNIX-CONNECT:%s/haproxy-master.sock 2>/dev/null | awk '$2 == "worker" { print $1; exit }'; }
		replaced() { until now=$(workers); [ -n "$now" ] && [ "$now" != "$1" ]; do sleep 0.02; done; }
		systemctl() { [ "$*" = "reload haproxy" ] && %s -c -q -f %s && before=$(workers) && kill -USR2 %d && replaced "$before"; }
		replaced ""`, run, program, config, master.Process.Pid))
}

// localize returns a function that puts this test's addresses and directories in the place of the page's.
func (u *upgrade) localize(t *testing.T) func(string) string {
	client, err := servers.Client.Path(t.Context(), servers.MySQL84)
	harness.Must(t, err)
	login := func(s *servers.Server) string {
		return fmt.Sprintf("%s --no-defaults --host %s --port %d --user root", client, s.Host, s.Port)
	}
	return strings.NewReplacer("mysql --host db1", login(u.Source), "mysql --host db2", login(u.Target), "db1:3306", u.Source.Address(), "db2:3306", u.Target.Address(),
		"127.0.0.1:3306", u.proxied.Source.Address(), "/etc/", u.root+"/etc/", "/run/", u.root+"/run/").Replace
}

// step follows one command, and does around it what the application and the proxy's other users do. It returns the new primary after a switch.
func (u *upgrade) step(session string) (primary *servers.Server) {
	switch command, _, _ := strings.Cut(session, "\n"); command {
	case "systemctl reload haproxy":
		u.shell.follow(session)
		u.app = u.proxied.StartApplication()
		u.app.WritesTo(u.proxied.Source)
	case "replicatord check":
		if u.shell.follow(session); strings.Contains(u.shell.run(command), "GRANT") {
			u.Fatal("check asks for grants that the guide lacks")
		}
	case "replicatord cutover --yes":
		u.switchOver(session, u.Target, u.Source)
		return u.Target
	case "replicatord cutover --back --yes":
		u.switchOver(session, u.Source, u.Target)
		return u.Source
	case "replicatord cutover --finish --yes":
		u.expectWritesOnBoth()
		u.shell.follow(session)
	default:
		u.shell.follow(session)
	}
	return nil
}

// switchOver reloads HAProxy first, so that an old worker has connections too, and afterwards, since a reload must not move the traffic back.
func (u *upgrade) switchOver(session string, primary, old *servers.Server) {
	harness.Must(u.T, u.proxied.OpenAsApplication(u.proxied.Source).PingContext(u.Context()))
	u.shell.run("systemctl reload haproxy")
	harness.Must(u.T, u.proxied.OpenAsApplication(u.proxied.Source).PingContext(u.Context()))
	u.shell.follow(session)
	u.expectTrafficAt(primary, old)
	u.shell.run("systemctl reload haproxy")
	u.expectTrafficAt(primary, old)
	tick := u.Value(primary, "SELECT MAX(id) FROM shop.ticks")
	u.Eventually("the event runs on the new primary", func() bool {
		return u.Value(primary, "SELECT COUNT(*) FROM shop.ticks WHERE version=shop.series() AND id>0"+tick) != "0"
	})
}

func (u *upgrade) expectTrafficAt(primary, old *servers.Server) {
	u.ExpectPrimary(primary)
	u.Eventually("no connection of the application is left on the old primary", func() bool {
		return u.Value(old, "SELECT COUNT(*) FROM information_schema.processlist WHERE user='app'") == "0"
	})
	var series string
	harness.Must(u.T, u.proxied.OpenAsApplication(u.proxied.Source).QueryRowContext(u.Context(), "SELECT series FROM summary").Scan(&series))
	u.Expect(primary, "SELECT LEFT(VERSION(), 3)", series)
	u.app.WritesTo(u.proxied.Source)
}

// expectWritesOnBoth demands that 5.7 gets the writes so far, and their effects, as 8.4 has them. The audit of 8.4 then speaks for both.
func (u *upgrade) expectWritesOnBoth() {
	last := u.Value(u.Target, "SELECT MAX(serial) FROM shop.writes")
	for _, table := range []string{"writes", "effects"} {
		query := "SELECT CONCAT_WS(' ', COUNT(*), SUM(CRC32(serial))) FROM shop." + table + " WHERE serial<=" + last
		u.Eventually("both servers have the same "+table, func() bool { return u.Value(u.Source, query) == u.Value(u.Target, query) })
	}
}

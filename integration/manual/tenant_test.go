package manual

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

const saas = `CREATE DATABASE saas; USE saas; CREATE TABLE tenants (id INT PRIMARY KEY, name TEXT); INSERT INTO tenants VALUES (7,'seven'),(8,'eight');
	CREATE TABLE orders (id INT AUTO_INCREMENT PRIMARY KEY, tenant_id INT, serial INT, FOREIGN KEY (tenant_id) REFERENCES tenants (id));
	CREATE TABLE items (id INT AUTO_INCREMENT PRIMARY KEY, tenant_id INT, ord INT, FOREIGN KEY (ord) REFERENCES orders (id) ON DELETE CASCADE);
	CREATE TABLE notes (tenant_id INT, note TEXT); INSERT INTO notes VALUES (7,'a'),(8,'a')`

// tenantMove is docs/tenant.md under way.
type tenantMove struct {
	harness.Switchable
	serial int
}

// writes has the tenant's account write to a server, which must be the only one that lets it in.
func (m *tenantMove) writes(on, locked *servers.Server) {
	client, err := servers.Client.Path(m.Context(), on.Version)
	harness.Must(m.T, err)
	m.serial++
	script := fmt.Sprintf(`INSERT INTO orders (tenant_id, serial) VALUES (7, %d); INSERT INTO items (tenant_id, ord) VALUES (7, LAST_INSERT_ID());
		DELETE FROM orders WHERE tenant_id=7 AND serial=%[1]d-2; UPDATE notes SET note=%[1]d WHERE tenant_id=7`, m.serial)
	for _, s := range []*servers.Server{on, locked} {
		output, err := exec.CommandContext(m.Context(), client, "--no-defaults", "-utenant7", "-h"+s.Host, fmt.Sprint("-P", s.Port), "saas", "-e", script).CombinedOutput()
		if (err == nil) != (s == on) {
			m.Fatalf("the tenant's write to %s: %v %s", s.Address(), err, output)
		}
	}
}

// agrees demands the tenant's rows on both servers, and no others on the target.
func (m *tenantMove) agrees(shell *terminal) {
	shell.run("replicatord wait")
	for _, table := range []string{"orders", "items", "notes"} {
		m.Same("SELECT * FROM saas."+table+" WHERE tenant_id=7", "SELECT * FROM saas."+table)
	}
	m.Expect(m.Target, "SELECT GROUP_CONCAT(name) FROM saas.tenants", "seven")
}

func TestTenantGuide(t *testing.T) {
	t.Parallel()
	page, spec := harness.Read(t, "../../docs/tenant.md"), servers.Spec{Version: servers.MariaDB}
	m := &tenantMove{}
	m.Fixture = &harness.Fixture{T: t, Source: harness.Private(t, spec), Target: harness.Private(t, spec), Database: "saas"}
	harness.Must(t, m.Source.Script(t.Context(), "", saas))
	for _, s := range []*servers.Server{m.Source, m.Target} {
		m.Exec(s, "CREATE USER tenant7; GRANT SELECT, INSERT, UPDATE, DELETE ON saas.* TO tenant7")
	}
	client, err := servers.Client.Path(t.Context(), spec.Version)
	harness.Must(t, err)
	root := t.TempDir()
	local := strings.NewReplacer("mysql://repl@db1:3306/saas", m.Source.URL("repl", "saas"), "mysql://apply@db2:3306", m.Target.URL("apply", ""),
		"--host db1", fmt.Sprint("--host ", m.Source.Host, " --port ", m.Source.Port), "--host db2", fmt.Sprint("--host ", m.Target.Host, " --port ", m.Target.Port)).Replace
	for _, name := range []string{"replicatord.yaml", "tenant-account"} {
		text := harness.Read(t, "../../examples/tenant/"+name)
		harness.Contains(t, page, "\n"+text+"```\n")
		harness.Must(t, os.WriteFile(filepath.Join(root, name), []byte(local(text)), 0o700))
	}
	harness.Must(t, os.WriteFile(filepath.Join(root, "mysql"), []byte("#!/bin/sh\nexec "+client+` --no-defaults --user root "$@"`), 0o700))
	shell := openTerminal(t, root, "PATH="+root+":"+filepath.Dir(string(harness.Binary))+":"+os.Getenv("PATH"), "HOME="+root)
	t.Cleanup(func() {
		if log, _ := os.ReadFile(filepath.Join(root, "replicatord.log")); t.Failed() {
			t.Logf("replicatord wrote:\n%s", log)
		}
	})

	var stopOthers func()
	var othersWritten atomic.Int64
	for _, block := range manualBlock.FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[2]) {
			command, isCommand := strings.CutPrefix(strings.TrimSpace(line), "$ ")
			if !isCommand {
				continue
			}
			output := shell.run(local(command))
			switch command {
			case "replicatord check":
				var found harness.Findings
				harness.Must(t, json.Unmarshal([]byte(shell.run("replicatord check --json 2>/dev/null")), &found))
				for _, fix := range found.CutoverGrants {
					m.Apply(fix)
				}
				m.writes(m.Source, m.Target)
				stopOthers = harness.Repeat(m.Fixture, m.Source, 1, func(int) func(*sql.Conn) error {
					return func(conn *sql.Conn) error {
						othersWritten.Add(1)
						_, err := conn.ExecContext(t.Context(), "INSERT INTO saas.orders (tenant_id) VALUES (8); DO SLEEP(0.01)")
						return err
					}
				})
			case "replicatord cutover --fence command --dry-run":
				harness.Contains(t, output, "AUTO_INCREMENT")
			case "replicatord cutover --fence command --yes", "replicatord cutover --yes":
				m.writes(m.Target, m.Source)
				m.agrees(shell)
				m.keepsToTheTenant(shell)
			case "replicatord cutover --back --yes":
				m.writes(m.Source, m.Target)
				m.agrees(shell)
			}
		}
	}
	stopOthers()
	m.Expect(m.Source, "SELECT COUNT(*) FROM saas.orders WHERE tenant_id=8", fmt.Sprint(othersWritten.Load()))
	m.Expect(m.Source, "SELECT GROUP_CONCAT(note) FROM saas.notes WHERE tenant_id=8", "a")
}

// keepsToTheTenant does on the new primary what would harm the other tenants, if the way back repeated it on all rows.
func (m *tenantMove) keepsToTheTenant(shell *terminal) {
	m.Meddle("TRUNCATE notes; INSERT INTO notes VALUES (7,'b'),(8,'a'); DELETE FROM notes WHERE tenant_id=8")
	m.agrees(shell)
	shell.run("replicatord refresh --all && replicatord wait && replicatord refresh --all --in-place && replicatord wait && replicatord verify")
	m.agrees(shell)
}

package manual

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/daemon"
	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func TestExamples(t *testing.T) {
	t.Parallel()
	east, west, target := harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.Private(t, servers.Spec{Version: servers.MariaDB}), harness.Private(t, servers.Spec{Version: servers.MariaDB})
	f := harness.NewFixture(t, east, target)
	for _, s := range []*servers.Server{east, west} {
		harness.Must(t, s.Script(t.Context(), "", `CREATE DATABASE shop; USE shop; CREATE TABLE people (id INT PRIMARY KEY, name TEXT, password_hash TEXT, email TEXT, phone TEXT);
			INSERT INTO people VALUES (1,'a','b','a@b','555');
			CREATE TABLE orders (id INT PRIMARY KEY, person INT, amount INT, updated_at TIMESTAMP DEFAULT NOW()); INSERT INTO orders (id, person, amount) VALUES (1,1,5),(2,1,6)`))
	}
	env := []string{"SOURCE_URL=" + east.URL("repl", ""), "OTHER_SOURCE_URL=" + west.URL("repl", ""), "TARGET_URL=" + target.URL("apply", ""), "MASK_KEY=" + strings.Repeat("k", 32)}
	start := func(name string, arguments ...string) *daemon.Process {
		return f.Command(env, append(arguments, "--config", "../../examples/"+name+".yaml")...)
	}
	results := map[string][2]string{
		"reporting": {"SELECT CONCAT(full_name, (SELECT COUNT(*) FROM reports.orders)) FROM reports.customers", "a2"},
		"audit":     {"SELECT GROUP_CONCAT(_op) FROM audit.orders JOIN shop.orders USING (id)", "copy,copy"},
		"shards":    {"SELECT GROUP_CONCAT(_pipeline, id ORDER BY _pipeline, id) FROM warehouse.orders", "east1,east2,west1,west2"},
		"masked":    {"SELECT CONCAT(name, SUBSTRING(email, 33), phone) FROM masked.people", "REDACTED@example.invalid*55"},
		"archive":   {"SELECT CONCAT(COUNT(*), COUNT(_deleted_at)) FROM archive.orders", "20"},
		"nightly":   {"SELECT CONCAT(name, total, (SELECT COUNT(*) FROM nightly.orders)) FROM nightly.people, nightly.totals", "a112"},
	}
	files, err := filepath.Glob("../../examples/*.yaml")
	harness.Must(t, err)
	manual := ""
	for _, page := range []string{"mapping", "modes", "masks", "archives"} {
		manual += harness.Read(t, "../../docs/"+page+".md")
	}
	for _, file := range files {
		name, verb := strings.TrimSuffix(filepath.Base(file), ".yaml"), []string{"run", "--until", "caught-up"}
		if name == "nightly" {
			verb = []string{"load"}
		}
		f.Exits(start(name, verb...), 0)
		f.Expect(target, results[name][0], results[name][1])
		harness.Contains(t, manual, "../examples/"+name+".yaml")
	}

	// One pipeline that is blocked holds up no other.
	s := f.Serving(start("shards", "run", "--listen", "127.0.0.1:0"))
	harness.Must(t, west.Script(t.Context(), "shop", "ALTER TABLE orders DROP person, ADD person DATE"))
	s.Reaches(1, "state", `"west"`, `"blocked"`)
	harness.Must(t, east.Script(t.Context(), "shop", "DELETE FROM orders"))
	f.Exits(start("shards", "wait", "--name", "east"), 0)
	f.Exits(start("archive", "run", "--until", "caught-up"), 0)
	f.Expect(target, results["archive"][0], "22")
	s.Reaches(2, "rows_total", `"east"`, `"delete"`)
	s.Answers("/readyz", http.StatusOK)
	harness.Contains(t, f.Exits(start("shards", "status"), 2).Stderr.String(), "--name: east, west")
}

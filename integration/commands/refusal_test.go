package commands

import (
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

func lacking(privilege string) func(*harness.Fixture) {
	return func(f *harness.Fixture) {
		f.Env = []string{"REPLICATORD_CHUNK_BYTES=256"} // so that an index waits for the rows
		f.Write("ALTER TABLE b ADD KEY (v), ADD FOREIGN KEY (id) REFERENCES a (id); SET foreign_key_checks=0; INSERT INTO b VALUES (2,2),(3,3)")
		f.TargetURL = f.Target.URL(f.Account(f.Target, harness.TargetGrants+", INDEX, REFERENCES ON _replicatord.*",
			strings.Trim(strings.Replace(harness.TargetGrants+", REFERENCES, INDEX, ", privilege+", ", "", 1), ", ")+" ON {db}.*"), "")
	}
}

// TestRefusals runs on a target of its own, whose binlog shows any write at all.
func TestRefusals(t *testing.T) {
	t.Parallel()
	source, target := harness.Private(t, servers.Spec{Version: servers.MySQL84}), harness.Private(t, servers.Spec{Version: servers.MySQL84})
	global := func(setting string) func(*harness.Fixture) {
		return func(f *harness.Fixture) {
			f.Exec(source, "SET GLOBAL "+setting)
			f.Cleanup(func() {
				_, err := source.Root.Exec("SET GLOBAL binlog_format=ROW, GLOBAL binlog_row_image=FULL")
				harness.Must(f.T, err)
			})
		}
	}
	sourceGrants := func(grants ...string) func(*harness.Fixture) {
		return func(f *harness.Fixture) { f.SourceURL = source.URL(f.Account(source, grants...), f.Database) }
	}
	other := func(flag string) func(*harness.Fixture) {
		return func(f *harness.Fixture) {
			s := harness.Private(f.T, servers.Spec{Version: servers.MySQL84, Flags: []string{strings.ReplaceAll(flag, "{db}", f.Database)}})
			harness.Must(f.T, s.Script(f.Context(), "", "CREATE DATABASE "+f.Database+"; USE "+f.Database+";"+harness.TwoTables))
			f.SourceURL = s.URL("repl", f.Database)
		}
	}
	for _, c := range []struct {
		name       string
		arrange    func(*harness.Fixture)
		code, text string
	}{
		{"wrong source password", func(f *harness.Fixture) { f.SourceURL = strings.Replace(f.SourceURL, "@", "x@", 1) }, "access_denied", "source: repl@"},
		{"wrong target password", func(f *harness.Fixture) { f.TargetURL = strings.Replace(f.TargetURL, "@", "x@", 1) }, "access_denied", "target: apply@"},
		{"no REPLICATION SLAVE", sourceGrants("SELECT, REPLICATION CLIENT ON *.*"), "grant_missing", "REPLICATION SLAVE"},
		{"no REPLICATION CLIENT", sourceGrants("SELECT, REPLICATION SLAVE ON *.*"), "grant_missing", "REPLICATION CLIENT"},
		{"no SELECT at all", sourceGrants("REPLICATION CLIENT, REPLICATION SLAVE ON *.*"), "table_not_found", "SELECT"},
		{"no SELECT on a column", sourceGrants("REPLICATION CLIENT, REPLICATION SLAVE ON *.*", "SELECT (id) ON {db}.a"), "grant_missing", "SELECT"},
		{"no target SELECT", lacking("SELECT"), "grant_missing", "lacks SELECT"},
		{"no INSERT", lacking("INSERT"), "grant_missing", "lacks INSERT"},
		{"no DELETE", lacking("DELETE"), "grant_missing", "lacks DELETE"},
		{"no CREATE", lacking("CREATE"), "grant_missing", "lacks CREATE"},
		{"no ALTER", lacking("ALTER"), "grant_missing", "lacks ALTER"},
		{"no REFERENCES", lacking("REFERENCES"), "grant_missing", "lacks REFERENCES"},
		{"no grant on the state", func(f *harness.Fixture) {
			f.TargetURL = target.URL(f.Account(target, harness.TargetGrants+" ON {db}.*"), "")
		}, "grant_missing", "_replicatord"},
		{"binlog off", other("--skip-log-bin"), "binlog_disabled", "log_bin"},
		{"binlog filter", other("--binlog-ignore-db={db}"), "binlog_incomplete", "binlog-ignore-db"},
		{"MIXED format", global("binlog_format=MIXED"), "binlog_format", "SET GLOBAL binlog_format=ROW"},
		{"MINIMAL image", global("binlog_row_image=MINIMAL"), "binlog_row_image", "SET GLOBAL binlog_row_image=FULL"},
		{"misspelt table", func(f *harness.Fixture) { f.Flags = []string{"--tables", f.Database + ".a," + f.Database + ".bb"} }, "table_not_found", ".bb"},
		{"misspelt database", func(f *harness.Fixture) { f.SourceURL += "x" }, "table_not_found", "x.*"},
		{"the same tables", func(f *harness.Fixture) {
			f.Meddle(harness.TwoTables)
			f.SourceURL = strings.Replace(target.URL("repl", f.Database), "127.0.0.1", "localhost", 1)
		}, "same_tables", "one server"},
		{"rows that are not ours", func(f *harness.Fixture) {
			f.Meddle("CREATE TABLE b (id INT PRIMARY KEY, v INT); INSERT INTO b VALUES (7,7)")
		}, "target_not_empty", ".b on the target"},
		{"a table of another shape", func(f *harness.Fixture) { f.Meddle("CREATE TABLE b (id INT PRIMARY KEY, v FLOAT, w INT NOT NULL)") }, "target_mismatch", "column v is float, not int; its own column w has no default"},
		{"a MyISAM table", func(f *harness.Fixture) { f.Meddle("CREATE TABLE b (id INT PRIMARY KEY, v INT) ENGINE=MyISAM") }, "target_mismatch", "not InnoDB"},
		{"a view in the way", func(f *harness.Fixture) { f.Meddle("CREATE VIEW b AS SELECT 1 id") }, "", "b"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := harness.NewFixture(t, source, target)
			f.Write(harness.TwoTables)
			c.arrange(f)
			before := binlogEnd(f, target)
			// Without --until too, a pipeline that has not begun exits.
			output := f.Exits(f.Start(), 1).Stderr.String()
			harness.Contains(t, output, "replicatord: "+c.code, c.text, "remedy: ")
			if strings.Count(output, "\n") != 2+strings.Count(output, "\n  fix: ") {
				t.Errorf("want one error, got:\n%s", output)
			}
			if binlogEnd(f, target) != before {
				t.Error("the target was written to")
			}
		})
	}
}

func binlogEnd(f *harness.Fixture, s *servers.Server) string {
	source, _ := f.Sides()
	source.DB = s.Root
	lines, err := source.Lines(f.Context(), "SHOW BINARY LOG STATUS")
	harness.Must(f.T, err)
	return lines[0]
}

func TestLeastGrants(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.StockSource(t), harness.StockTarget(t, servers.MySQL84))
	f.Write(harness.TwoTables + "ALTER TABLE a ADD KEY (v); INSERT INTO a SELECT n+2, n FROM " + harness.Numbers(100))
	f.Env = []string{"REPLICATORD_CHUNK_BYTES=1KiB"}
	f.SourceURL = f.Source.URL(f.Account(f.Source, "REPLICATION SLAVE, REPLICATION CLIENT ON *.*", "SELECT ON {db}.*"), f.Database)
	f.TargetURL = f.Target.URL(f.Account(f.Target, harness.TargetGrants+" ON _replicatord.*", harness.TargetGrants+" ON {db}.*"), "")
	f.CatchUp()
	f.Write("UPDATE a SET v=v+1; DELETE FROM b")
	f.CatchUp()
	f.Equal()
}

func TestOtherPipelinesAndSources(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.Flags = []string{"--tables", f.Database + ".a"}
	f.CatchUp()

	f.Flags = []string{"--name", f.Database + "-second"}
	f.Refused("table_claimed", `pipeline "`+f.Database+`"`)
	f.Flags = append(f.Flags, "--exclude", f.Database+".a")
	f.CatchUp()
	f.Equal()

	f.Flags = nil
	other := harness.StockSource(t)
	harness.Must(t, other.Script(t.Context(), "", "CREATE DATABASE "+f.Database+"; USE "+f.Database+";"+harness.TwoTables+"UPDATE a SET v=9"))
	f.SourceURL = other.URL("repl", f.Database)
	f.Refused("source_changed")
	f.Equal()
}

// The insert is logged, and the table stays empty.
func TestEngineWithoutRowsIsRefused(t *testing.T) {
	t.Parallel()
	f := harness.Usual(t)
	f.Write(harness.TwoTables)
	f.CatchUp()
	f.Write("CREATE TABLE void (id INT PRIMARY KEY) ENGINE=BLACKHOLE")
	f.Refused("unsupported", "BLACKHOLE")
}

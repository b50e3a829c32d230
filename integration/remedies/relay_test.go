package remedies

import (
	"path/filepath"
	"strings"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// relayProcessTrials are of the errors of `replicatord relay` itself.
func relayProcessTrials() []trial {
	return []trial{
		{"relay_directory", "in use", func(o *operator) {
			first, second := harness.StartRelay(o.Fixture, "--start", "latest"), harness.NewRelay(o.Fixture, "--start", "latest")
			own := second.Dir
			second.Dir = first.Dir
			o.printed(second.Launch().Process)
			o.told("a --dir of its own")
			second.Dir = own
			second.Start()
		}},
		{"relay_full", "a file above the limit", func(o *operator) {
			o.ownSource()
			o.Write("CREATE TABLE large (id INT PRIMARY KEY, v LONGBLOB); INSERT INTO large VALUES (1, REPEAT('x', 1200000))")
			r := harness.NewRelay(o.Fixture, "--max-size", "1MiB").Launch()
			o.daemon = r.Process
			o.logs()
			o.told("raise --max-size")
			o.Stop(r.Process)
			o.daemon, r.Flags = nil, []string{"--max-size", "10MiB"}
			r.Start().Reach(o.Source)
		}},
		{"binlog_encrypted", "MariaDB", func(o *operator) {
			o.Source = harness.Private(o.T, servers.Spec{
				Version: servers.MariaDB118, Files: map[string][]byte{"keys": []byte("1;" + strings.Repeat("a1", 32) + "\n")},
				Flags: []string{"--plugin-load-add=file_key_management", "--file-key-management-filename={dir}/keys", "--encrypt-binlog=ON"},
			})
			o.SourceURL = o.Source.URL("repl", o.Database)
			o.Exec(o.Source, "CREATE DATABASE "+o.Database)
			o.Write(harness.TwoTables)
			r := harness.NewRelay(o.Fixture)
			o.printed(r.Launch().Process)
			o.told("--accept-plain-files")
			r.Flags = []string{"--accept-plain-files"}
			r.Start().Reach(o.Source)
			o.Stop(r.Process)
			o.Write("INSERT INTO a (id, v) VALUES (778, 1); FLUSH BINARY LOGS")
			r.Start().Reach(o.Source)
			harness.Contains(o.T, harness.Read(o.T, filepath.Join(r.Dir, "0001", "binlog.000001")), "CREATE DATABASE "+o.Database)
			o.Flags = []string{"--relay", r.URL()}
			o.CatchUp()
		}},
	}
}

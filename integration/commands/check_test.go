package commands

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/replicatord/replicatord/integration/harness"
	"github.com/replicatord/replicatord/integration/servers"
)

// applyFix does what a finding prints, and nothing else.
func applyFix(f *harness.Fixture, found harness.Finding) {
	f.Helper()
	if found.Fix == nil || found.Fix.SQL == "" {
		f.Fatalf("there is no fix in %+v", found)
	}
	f.Exec(map[string]*servers.Server{"source": f.Source, "target": f.Target}[found.Fix.Server], found.Fix.SQL)
}

// problem is one way for `check` to find something.
type problem struct {
	name       string
	arrange    func(*harness.Fixture)
	code, text string
	advice     bool
	// fix follows the remedy where that is no statement or setting.
	fix func(*harness.Fixture)
	// boot takes the place of arrange for a setting that needs a new start. It runs again with the fix.
	boot func(f *harness.Fixture, more ...string)
}

func (c problem) run(f *harness.Fixture) {
	f.Write(harness.TwoTables)
	if c.boot != nil {
		c.boot(f)
	} else {
		c.arrange(f)
	}
	found := f.Check()
	list := found.Errors
	if c.advice {
		list = found.Advice
	}
	first := harness.Find(list, c.code, c.text)
	if first == nil || c.advice && len(found.Errors) > 0 || first.Remedy == "" {
		f.Fatalf("check found %+v", found)
	}
	switch {
	case c.fix != nil:
		c.fix(f)
	case c.boot != nil:
		c.boot(f, "--"+first.Fix.Setting)
	default:
		applyFix(f, *first)
	}
	if found = f.Check(); len(found.Errors) > 0 || harness.Find(found.Advice, c.code, c.text) != nil {
		f.Fatalf("after the fix, check found %+v", found)
	}
}

func onSource(script string) func(*harness.Fixture) {
	return func(f *harness.Fixture) { f.Write(script) }
}

func onTarget(script string) func(*harness.Fixture) {
	return func(f *harness.Fixture) { f.Meddle(script) }
}

func sourceAccount(script string, grants ...string) func(*harness.Fixture) {
	return func(f *harness.Fixture) {
		f.Write(script)
		f.SourceURL = f.Source.URL(f.Account(f.Source, grants...), f.Database)
	}
}

func grantProblems() []problem {
	const reader = "SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.*"
	const replicator = "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"
	list := []problem{
		{name: "REPLICATION SLAVE", arrange: sourceAccount("", "SELECT, REPLICATION CLIENT ON *.*"), code: "grant_missing", text: "REPLICATION SLAVE"},
		{name: "REPLICATION CLIENT", arrange: sourceAccount("", "SELECT, REPLICATION SLAVE ON *.*"), code: "grant_missing", text: "REPLICATION CLIENT"},
		{name: "source SELECT", arrange: sourceAccount("", replicator), code: "table_not_found"},
		{name: "SELECT on a column", arrange: sourceAccount("", replicator, "SELECT (id) ON {db}.a"), code: "grant_missing", text: "SELECT"},
		{name: "SELECT on some tables", arrange: sourceAccount("", replicator, "SELECT ON {db}.a"), code: "grant_missing", text: "not copied", advice: true},
		{name: "state", code: "grant_missing", text: "_replicatord", arrange: func(f *harness.Fixture) {
			f.TargetURL = f.Target.URL(f.Account(f.Target, harness.TargetGrants+" ON {db}.*"), "")
		}},
		{name: "TRIGGER", arrange: func(f *harness.Fixture) {
			f.Meddle("CREATE TABLE a (id INT PRIMARY KEY, v INT)")
			f.TargetURL = f.Target.URL(f.Account(f.Target, harness.TargetGrants+", INDEX, REFERENCES ON *.*"), "")
		}, code: "grant_missing", text: "TRIGGER", advice: true},
		{name: "LOCK TABLES", arrange: sourceAccount("CREATE TABLE bare (n INT) ENGINE=MyISAM", reader), code: "grant_missing", text: "LOCK TABLES", advice: true},
	}
	for _, privilege := range strings.Split(harness.TargetGrants+", REFERENCES, INDEX", ", ") {
		list = append(list, problem{name: privilege, arrange: lacking(privilege), code: "grant_missing", text: "lacks " + privilege, advice: privilege == "DROP" || privilege == "INDEX"})
	}
	return list
}

func settingProblems() []problem {
	setting := func(side func(*harness.Fixture) *servers.Server, setting string) func(*harness.Fixture) {
		return func(f *harness.Fixture) { f.Exec(side(f), "SET GLOBAL "+setting) }
	}
	source, target := func(f *harness.Fixture) *servers.Server { return f.Source }, func(f *harness.Fixture) *servers.Server { return f.Target }
	return []problem{
		{name: "format", arrange: setting(source, "binlog_format=MIXED"), code: "binlog_format"},
		{name: "image", arrange: setting(source, "binlog_row_image=NOBLOB"), code: "binlog_row_image"},
		{name: "retention", code: "retention_short", text: "for 72 hours", advice: true, arrange: func(f *harness.Fixture) {
			if f.Source.Version == servers.MySQL57 {
				f.Exec(f.Source, "SET GLOBAL expire_logs_days=3")
			} else {
				f.Exec(f.Source, "SET GLOBAL binlog_expire_logs_seconds=259200")
			}
		}},
		{name: "read-only", arrange: setting(target, "read_only=ON"), code: "server_busy", text: "read-only"},
		{name: "packet", arrange: setting(target, "max_allowed_packet=1048576"), code: "packet_smaller", advice: true},
		{name: "local_infile", arrange: setting(target, "local_infile=OFF"), code: "local_infile_off", advice: true},
	}
}

func TestCheckFixesGrantsAndSettings(t *testing.T) {
	t.Parallel()
	versions := harness.Always(servers.MySQL84, servers.MariaDB).AndInMatrix(servers.MySQL57, servers.MySQL80, servers.MySQL96)
	without := map[servers.Version][]string{servers.MariaDB: {"TRIGGER", "REFERENCES"}}
	for _, version := range versions {
		t.Run(string(version), func(t *testing.T) {
			t.Parallel()
			source, target := harness.Private(t, servers.Spec{Version: version}), harness.Private(t, servers.Spec{Version: version})
			for _, c := range append(grantProblems(), settingProblems()...) {
				if !slices.Contains(without[version], c.name) {
					t.Run(c.name, func(t *testing.T) { c.run(harness.NewFixture(t, source, target)) })
				}
			}
		})
	}
}

func TestCheckFixesTheRest(t *testing.T) {
	t.Parallel()
	own := func(flags ...string) func(*harness.Fixture, ...string) {
		return func(f *harness.Fixture, more ...string) {
			f.Source = harness.Private(f.T, servers.Spec{Version: servers.MariaDB, Flags: slices.Concat(flags, more)})
			f.SourceURL = f.Source.URL("repl", f.Database)
			f.Exec(f.Source, "CREATE DATABASE "+f.Database)
			f.Write(harness.TwoTables)
		}
	}
	replace := func(old, now string) func(*harness.Fixture) {
		return func(f *harness.Fixture) { f.TargetURL = strings.Replace(f.TargetURL, old, now, 1) }
	}
	direct := func(f *harness.Fixture) { f.TargetURL = f.Target.URL("apply", "") }
	for _, c := range []problem{
		{name: "unreachable", code: "connection_failed", fix: direct, arrange: func(f *harness.Fixture) {
			link := f.Network().Target
			link.Close()
			f.TargetURL = servers.URLThrough(link.Address, "apply", "")
		}},
		{name: "TLS", arrange: func(f *harness.Fixture) { f.TargetURL += "?ssl-mode=verify_identity" }, code: "tls_failed", fix: replace("verify_identity", "required")},
		{name: "password", arrange: replace("@", "x@"), code: "access_denied", fix: direct},
		{name: "version", boot: own("--version=10.3.9-MariaDB"), code: "unsupported", text: "10.3.9", fix: func(f *harness.Fixture) { own()(f) }},
		{name: "binlog off", boot: own("--skip-log-bin"), code: "binlog_disabled"},
		{name: "filter", boot: own("--binlog-do-db=other"), code: "binlog_incomplete", text: "filters"},
		{name: "a filter on another database", boot: own("--binlog-ignore-db=other"), code: "binlog_incomplete", text: "TRUNCATE", advice: true, fix: func(f *harness.Fixture) { own()(f) }},
		{name: "silent Galera node", boot: own("--wsrep-on=ON"), code: "binlog_incomplete", text: "Galera"},
		{name: "silent replica", code: "binlog_incomplete", text: "replica", boot: func(f *harness.Fixture, more ...string) {
			own()(f)
			primary := f.Source
			f.Source = harness.ReplicaOf(f.T, primary, more...)
			f.SourceURL = f.Source.URL("repl", f.Database)
			f.Eventually("the replica is level", func() bool {
				return f.Value(f.Source, "SELECT @@gtid_slave_pos") == f.Value(primary, "SELECT @@gtid_binlog_pos")
			})
		}},
		{name: "managed", boot: own("--version=10.11.0-MariaDB-google"), code: "managed_service", text: "Cloud SQL", advice: true, fix: func(f *harness.Fixture) { own()(f) }},
		{name: "key", arrange: onSource("CREATE TABLE c (n INT)"), code: "key_missing", advice: true, fix: onSource("ALTER TABLE c ADD PRIMARY KEY (n)")},
		{name: "prefix", arrange: onSource("CREATE TABLE c (s CHAR(9), PRIMARY KEY (s(3)))"), code: "key_slow", advice: true, fix: onSource("ALTER TABLE c DROP PRIMARY KEY, ADD PRIMARY KEY (s)")},
		{name: "mapping", arrange: onSource("ALTER TABLE b ENGINE=MyISAM"), code: "type_mapped", text: "InnoDB for MyISAM", advice: true, fix: onSource("ALTER TABLE b ENGINE=InnoDB")},
		{name: "no mapping", code: "unsupported", text: "hanzi", fix: onSource("ALTER TABLE b MODIFY hanzi CHAR(2) CHARSET utf8mb4"), arrange: func(f *harness.Fixture) {
			f.Write("ALTER TABLE b ADD hanzi CHAR(2) CHARSET gb18030")
			f.Target = harness.LoadingTarget(f.T, servers.MariaDB)
			direct(f)
		}},
		{name: "cascade", code: "parent_not_chosen", fix: func(f *harness.Fixture) { f.Edit("tables: [b]") }, arrange: func(f *harness.Fixture) {
			f.Write("ALTER TABLE b ADD FOREIGN KEY (v) REFERENCES a (id) ON DELETE CASCADE")
			f.Configure("tables: [{from: b, exclude_columns: [v]}]")
		}},
		{name: "trigger", code: "target_mismatch", text: "trigger", arrange: func(f *harness.Fixture) {
			f.Meddle("CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TRIGGER `a b` BEFORE INSERT ON a FOR EACH ROW SET NEW.v=0")
			f.TargetURL = f.Target.URL(f.Account(f.Target, "ALL ON *.*"), "")
		}},
		{name: "name clash", code: "table_claimed", text: "both go to", fix: func(f *harness.Fixture) { f.Flags = []string{"--exclude", "A"} }, arrange: func(f *harness.Fixture) {
			f.Write("CREATE TABLE A LIKE a")
			f.Target = harness.Private(f.T, servers.Spec{Version: servers.MariaDB, Flags: []string{"--lower-case-table-names=1"}})
			direct(f)
		}},
		{name: "start", arrange: func(f *harness.Fixture) { f.Configure("start: binlog.999999:4") }, code: "start_refused", fix: func(f *harness.Fixture) { f.Configure("start: latest") }},
		{name: "a key's name", code: "table_claimed", text: "foreign key up", fix: onTarget("DROP TABLE theirs"), arrange: func(f *harness.Fixture) {
			f.Write("ALTER TABLE b ADD CONSTRAINT up FOREIGN KEY (v) REFERENCES a (id)")
			f.Meddle("CREATE TABLE theirs (id INT PRIMARY KEY, v INT, CONSTRAINT up FOREIGN KEY (v) REFERENCES theirs (id))")
		}},
		{name: "foreign rows", arrange: onTarget("CREATE TABLE a (id INT PRIMARY KEY, v INT) SELECT 1 id"), code: "target_not_empty", fix: onTarget("DELETE FROM a")},
		{name: "an altered copy", code: "target_mismatch", fix: onTarget("ALTER TABLE a MODIFY v INT"), arrange: func(f *harness.Fixture) {
			f.CatchUp()
			f.Meddle("ALTER TABLE a MODIFY v FLOAT")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			f := harness.Usual(t)
			c.run(f)
			f.CatchUp()
		})
	}
}

func TestCheckListsAllAtOnceAndChangesNothing(t *testing.T) {
	t.Parallel()
	f := harness.NewFixture(t, harness.Private(t, servers.Spec{Version: servers.MySQL84, Flags: []string{"--binlog-row-image=MINIMAL", "--binlog-format=MIXED"}}), harness.Private(t, servers.Spec{Version: servers.MySQL84}))
	f.Write(harness.TwoTables)
	f.SourceURL = f.Source.URL(f.Account(f.Source, "SELECT ON *.*"), f.Database)
	f.TargetURL = f.Target.URL(f.Account(f.Target), "")
	before := binlogEnd(f, f.Source) + binlogEnd(f, f.Target)
	found := f.Check()
	if len(found.Errors) != 6 || harness.Find(found.Errors, "grant_missing", "and 1 more") == nil {
		t.Fatalf("check found %+v", found)
	}
	if output := f.Exits(f.Start(), 1).Stderr.String(); strings.Count(output, "\n  fix: on the ") != len(found.Errors) {
		t.Fatalf("run lists other errors than check:\n%s", output)
	}
	if binlogEnd(f, f.Source)+binlogEnd(f, f.Target) != before {
		t.Fatal("a server was written to")
	}
	for _, each := range append(found.Errors, found.Advice...) {
		applyFix(f, each)
	}
	before = binlogEnd(f, f.Source) + binlogEnd(f, f.Target)
	if found = f.Check(); len(found.Errors)+len(found.Advice) > 0 || binlogEnd(f, f.Source)+binlogEnd(f, f.Target) != before {
		t.Fatalf("check wrote, or found %+v", found)
	}

	// A role and a wildcard count like any grant, and run waits for what can pass.
	f.Exec(f.Target, "CREATE ROLE writer; GRANT "+harness.TargetGrants+", INDEX, REFERENCES ON `db%`.* TO writer; GRANT ALL ON `%repl%`.* TO writer;"+
		"CREATE USER member IDENTIFIED BY '"+servers.Password+"' DEFAULT ROLE writer")
	f.TargetURL = f.Target.URL("member", "")
	if found = f.Check(); len(found.Errors)+len(found.Advice) > 0 {
		t.Fatalf("check found %+v", found)
	}
	f.Exec(f.Target, "SET GLOBAL super_read_only=ON")
	f.Await(f.Start(), "the target is read-only")
	f.Exec(f.Target, "SET GLOBAL read_only=OFF")
	f.Wait()
	f.Equal()
}

// A leader may follow DDL between the check's reading of the state and its look at the target's tables.
func TestCheckBesideALeaderThatFollowsDDL(t *testing.T) {
	t.Parallel()
	f := harness.On(t, servers.MariaDB)
	f.Write("CREATE TABLE t (id INT PRIMARY KEY, note INT); CREATE TABLE gone (id INT PRIMARY KEY)")
	f.Start()
	f.Wait()
	check := f.Launch([]string{"REPLICATORD_HOOK=check-read-state 1 hold"}, "check")
	f.Await(check, "hook check-read-state")
	f.Write("ALTER TABLE t DROP note; RENAME TABLE gone TO renamed; CREATE TABLE fresh (id INT PRIMARY KEY); INSERT INTO fresh VALUES (1)")
	f.Wait()
	fmt.Fprintln(check.Stdin)
	f.Exits(check, 0)
}

package remedies

import (
	"bytes"
	"slices"

	"github.com/replicatord/replicatord/integration/harness"
)

// binlogTrials are those of a source whose binlog lacks something.
func binlogTrials() []trial {
	setting := func(code, flag string) trial {
		return trial{code, flag, func(o *operator) {
			o.ownSource(flag)
			o.stops()
			o.appliesFix()
		}}
	}
	// logged has the source log something, which a running daemon then meets.
	logged := func(code, name, script string, arguments ...string) trial {
		return trial{code, name, func(o *operator) {
			o.ownSource()
			o.CatchUp()
			o.Write(script)
			o.blocks()
			o.runs("refresh", arguments...)
		}}
	}
	anotherServer := ways("source_changed", "another server", func(o *operator) {
		o.CatchUp()
		own := o.Source
		o.ownSource()
		o.stops()
		o.other, o.Source = o.Source, own
	}, follow{
		"point the pipeline at its own source": func(o *operator) { o.SourceURL = o.Source.URL("repl", o.Database) },
		"replicatord refresh": func(o *operator) {
			o.Source = o.other
			o.runs("refresh")
		},
	})
	return slices.Concat(anotherServer, []trial{
		{"binlog_disabled", "at the first start", func(o *operator) {
			o.ownSource("--skip-log-bin")
			o.stops()
			o.restartsSource("--skip-log-bin")
		}},
		{"binlog_incomplete", "a filter", func(o *operator) {
			o.ownSource("--binlog-do-db=other")
			o.stops()
			o.restartsSource("--binlog-do-db=other")
		}},
		{"binlog_incomplete", "an incident", func(o *operator) {
			o.ownSource("--max-binlog-stmt-cache-size=4096", "--binlog-stmt-cache-size=4096")
			o.Write("CREATE TABLE t (id INT PRIMARY KEY, pad CHAR(100)) ENGINE=MyISAM")
			o.CatchUp()
			// The rows stay, since the engine cannot roll back.
			if o.Source.Script(o.Context(), o.Database, "INSERT INTO t SELECT n, REPEAT('x', 100) FROM "+harness.Numbers(1000)) == nil {
				o.Fatal("the statement was logged whole")
			}
			o.blocks()
			o.runs("refresh")
		}},
		{"binlog_format", "one session, and a history", func(o *operator) {
			o.ownSource()
			configures("tables: [b, {from: a, mode: cdc_append}]", "a", "beat")(o)
			o.Write("CREATE TABLE beat (n INT)")
			o.CatchUp()
			o.Write("SET binlog_format=STATEMENT; INSERT INTO beat VALUES (1)")
			o.stops()
			o.Unlogged(harness.Captures(`run (GRANT .* TO) the source account`, o.remedy)[0] + " repl")
		}},
		setting("binlog_format", "--binlog-format=MIXED"),
		setting("binlog_row_image", "--binlog-row-image=MINIMAL"),
		logged("binlog_row_image", "one session", "SET binlog_row_image=MINIMAL; UPDATE a SET v=2", "a"),
		logged("source_changed", "a reset binlog", "UPDATE a SET v=2; RESET MASTER; UPDATE a SET v=3"),
		logged("definition_mismatch", "an unlogged ALTER", "SET sql_log_bin=0; ALTER TABLE a ADD w INT; SET sql_log_bin=1; UPDATE a SET w=2; SET sql_log_bin=0; ALTER TABLE a DROP w", "a"),
		{"binlog_unavailable", "purged", func(o *operator) {
			o.ownSource()
			o.CatchUp()
			o.Write("UPDATE a SET v=2; FLUSH BINARY LOGS")
			o.PurgeBinlog()
			o.blocks()
			o.runs("refresh")
		}},
		{"binlog_unreadable", "a damaged file", func(o *operator) {
			o.ownSource()
			o.Write("ALTER TABLE a ADD note TEXT")
			o.CatchUp()
			o.Write("SET binlog_annotate_row_events=OFF; UPDATE a SET note='sound'; FLUSH BINARY LOGS")
			const name = "binlog.000001"
			file, err := o.Source.DataFile(o.Context(), name)
			harness.Must(o.T, err)
			harness.Must(o.T, o.Source.ReplaceDataFile(o.Context(), name, bytes.Replace(file, []byte("sound"), []byte("wound"), 1)))
			o.blocks()
			o.told("if it is damaged")
			o.runs("refresh")
		}},
		{"source_needed", "other tables while the source is down", func(o *operator) {
			o.ownSource("--innodb-flush-log-at-trx-commit=2")
			o.Env = append(o.Env, "REPLICATORD_RELAY="+harness.StartRelay(o.Fixture).URL())
			o.Flags = []string{"--tables", "b"}
			o.CatchUp()
			harness.Must(o.T, o.Source.Crash(o.Context()))
			o.Flags = nil
			o.daemon = o.Start()
			o.logs()
			o.told("it goes on by itself once the source")
			o.told("put the earlier settings back")
			harness.Must(o.T, o.Source.Revive(o.Context()))
		}},
		{"start_refused", "a file that is not there", func(o *operator) {
			o.Configure("start: binlog.999999:4")
			o.stops()
			o.told("leave it out")
			o.Configure("")
		}},
		{"replication_loop", "two pipelines", func(o *operator) {
			o.ownSource()
			o.ownTarget()
			o.Write("DELETE FROM a; DELETE FROM b")
			o.Meddle("CREATE TABLE a (id INT PRIMARY KEY, v INT); CREATE TABLE b LIKE a")
			back := func() {
				o.Verb(0, "run", "--until=caught-up", "--name=back", "--source="+o.Target.URL("repl", o.Database), "--target="+o.Source.URL("apply", ""))
			}
			o.Configure("start: latest") // A copy would come back at once.
			o.CatchUp()
			back()
			o.Meddle("INSERT INTO a VALUES (5,5)")
			back()
			o.stops()
			o.told("stop the other")
			o.runs("refresh")
		}},
	})
}

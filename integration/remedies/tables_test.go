package remedies

import (
	"slices"
	"strings"

	"github.com/replicatord/replicatord/integration/harness"
)

// after returns the steps in which a pipeline with this configuration catches up, the target and then the source run a script, and it stops.
func after(yaml, onTarget, onSource string) func(*operator) {
	return func(o *operator) {
		o.Configure(yaml)
		o.CatchUp()
		o.Meddle(onTarget)
		o.Write(onSource)
		o.stops()
	}
}

// atFirst is after for a pipeline that stops at its first start.
func atFirst(yaml, onTarget, onSource string) func(*operator) {
	return func(o *operator) {
		o.Configure(yaml)
		o.Meddle(onTarget)
		o.Write(onSource)
		o.stops()
	}
}

// tableTrials are those of the tables on either server, and of their settings.
func tableTrials() []trial {
	const (
		cascade    = "ALTER TABLE b ADD FOREIGN KEY (v) REFERENCES a (id) ON DELETE CASCADE"
		foreign    = "CREATE TABLE a (id INT PRIMARY KEY, v INT); INSERT INTO a VALUES (1,9)"
		trigger    = "CREATE TRIGGER noted AFTER UPDATE ON a FOR EACH ROW SET @noted=1"
		withoutKey = "tables: [a, {from: b, exclude_columns: [v]}]"
	)
	keyRemedies := follow{"keep v": configures("tables: [a, b]"), "orphans: accept": configures("tables: [a, {from: b, exclude_columns: [v], orphans: accept}]", "b")}
	return slices.Concat(withholdingTrials(), generatedTrials(), quarantineTrials(),
		ways("table_not_found", "a misspelt name", atFirst("tables: [A, b]", "", ""), follow{"correct the name": configures("tables: [a, b]")}),
		ways("table_not_found", "a rule for a later table", atFirst("exclude: [later]", "", ""), follow{
			`{from: "later", optional: true}`: configures(`exclude: [{from: "later", optional: true}]`),
		}),
		ways("mapping_refused", "a column that is not there", atFirst("tables: [b, {from: a, exclude_columns: [w]}]", "", ""), follow{
			"correct the name": configures("tables: [b, {from: a, exclude_columns: [v]}]", "a"),
			"optional: true":   configures("tables: [b, {from: a, exclude_columns: [w], optional: true}]"),
		}),
		ways("table_claimed", "two tables, one name", atFirst("tables: [b, {from: a, to: b}]", "", ""), follow{"exclude or rename": configures("tables: [b, {from: a, to: c}]", "a")}),
		ways("table_claimed", "another pipeline", func(o *operator) {
			o.Verb(0, "run", "--until=caught-up", "--tables=a", "--name="+o.Database+"-other")
			o.stops()
		}, follow{"exclude the table": configures("exclude: [a]")}),
		ways("table_missing", "no tables yet", atFirst("create_tables: false", "", ""), follow{"replicatord prepare": runs("prepare")}),
		ways("table_missing", "a new table", func(o *operator) {
			o.Verb(0, "prepare")
			after("create_tables: false", "", "CREATE TABLE c LIKE a; INSERT INTO c VALUES (1,1)")(o)
		}, follow{"replicatord prepare": runs("prepare")}),
		ways("target_not_empty", "at the first start", atFirst("", foreign, ""), follow{
			"empty": onTarget("DELETE FROM a"), "drop": onTarget("DROP TABLE a"), "exclude": configures("exclude: [a]", "a"),
			"sync": configures("on_existing: sync"), "replace": configures("on_existing: replace"), "upsert": configures("on_existing: upsert"),
		}),
		ways("target_not_empty", "a rename", after("", "CREATE TABLE c (x INT) SELECT 1 x", "RENAME TABLE a TO c"), follow{"rename or drop": onTarget("RENAME TABLE c TO mine")}),
		ways("target_mismatch", "altered", after("", "ALTER TABLE a MODIFY v TINYINT", "UPDATE a SET v=1000"), follow{
			"alter it to match": onTarget("ALTER TABLE a MODIFY v INT"), "replicatord refresh": runs("refresh", "a"),
		}),
		ways("target_mismatch", "dropped", after("", "DROP TABLE a", "UPDATE a SET v=2"), follow{"replicatord refresh": runs("refresh", "a")}),
		ways("target_mismatch", "a trigger", after("", trigger, "UPDATE a SET v=2"), follow{
			"drop the trigger": onTarget("DROP TRIGGER noted"), "target_triggers: allow": configures("target_triggers: allow"),
		}),
		ways("key_collision", "an index of the target's", func(o *operator) {
			o.Meddle("CREATE TABLE a (id INT PRIMARY KEY, v INT, UNIQUE KEY mine (v))")
			after("", "", "INSERT INTO a VALUES (2,1)")(o)
		}, follow{
			"drop that index": onTarget("ALTER TABLE a DROP KEY mine"),
			"differ": func(o *operator) {
				o.Write("UPDATE a SET v=id")
				o.runs("refresh", "a")
			},
		}),
		ways("schema_change_refused", "strict", after("schema_changes: strict", "", "ALTER TABLE a ADD w INT"), follow{
			"follow": configures("schema_changes: follow"), "keep": configures("schema_changes: keep"),
			"exclude it": configures("schema_changes: strict\nexclude: [a]", "a"), "replicatord refresh": runs("refresh", "a"),
		}),
		ways("parent_not_chosen", "at the first start", atFirst(withoutKey, "", cascade), keyRemedies),
		ways("parent_not_chosen", "a later key", after(withoutKey, "", cascade), follow{"orphans: accept": keyRemedies["orphans: accept"]}),
		ways("target_drift", "a missing row", after("", "DELETE FROM a", "DELETE FROM a; INSERT INTO a VALUES (2,2)"), follow{"replicatord verify --repair": runs("verify", "a")}),
		ways("target_drift", "an outdated backup", atFirst("start: latest", foreign+"; CREATE TABLE b LIKE a; INSERT INTO b VALUES (1,1)", ""), follow{
			"replicatord verify --repair": runs("verify"),
		}),
		ways("unsupported", "an engine", after("", "", "CREATE TABLE part (n INT) ENGINE=MyISAM; CREATE TABLE whole (n INT) ENGINE=MERGE UNION=(part)"), follow{
			"exclude it": configures("exclude: [whole]", "whole"),
		}),
		ways("object_refused", "a view that is not ours", func(o *operator) {
			o.Configure("objects: [views]")
			o.SourceURL, o.TargetURL = o.Source.URL(o.Account(o.Source, "ALL ON *.*"), o.Database), o.Target.URL(o.Account(o.Target, "ALL ON *.*"), "")
			o.Write("CREATE VIEW v AS SELECT 1")
			o.Meddle("CREATE VIEW v AS SELECT 2")
			o.daemon = o.Start()
			o.logs()
		}, follow{"drop it there": func(o *operator) {
			o.Meddle("DROP VIEW v")
			o.Verify(0)
			o.Expect(o.Target, "SELECT * FROM {db}.v", "1")
		}}),
		[]trial{
			advice("cascades", cascade),
			advice("source_triggers", trigger),
		},
	)
}

// advice is a trial of a finding that needs nothing done for the pipeline to go on.
func advice(code, script string) trial {
	return trial{code, "stops nothing", func(o *operator) {
		o.Write(script)
		o.SourceURL = o.Source.URL(o.Account(o.Source, "TRIGGER, "+sourceGrants), o.Database)
		found := harness.Find(o.Check().Advice, code, "")
		if found == nil {
			o.Fatal("check gives no such advice")
		}
		o.remedy = found.Remedy
	}}
}

func withholdingTrials() []trial {
	const rule = "tables: ['*', {from: a, exclude_columns: [ssn]}"
	withholds := func(o *operator) {
		o.Write("ALTER TABLE a ADD ssn INT")
		o.Configure(rule + "]")
		o.unequal = []string{"a"}
		o.CatchUp()
	}
	return slices.Concat(
		ways("table_held_back", "a backup", func(o *operator) {
			withholds(o)
			o.Write("CREATE TABLE backup SELECT * FROM a")
			o.stops()
		}, follow{
			"exclude_columns: [ssn]": configures(rule+", {from: backup, exclude_columns: [ssn]}]", "a", "backup"),
			"add it to exclude":      configures(rule+"]\nexclude: [backup]", "a", "backup"),
			"replicatord disclose":   runs("disclose", "--yes"),
		}),
		ways("withholds_less", "an outdated file", func(o *operator) {
			withholds(o)
			configures("")(o)
			o.stops()
		}, follow{"the current configuration": configures(rule+"]", "a"), "replicatord disclose": runs("disclose", "--yes")}),
		ways("mask_key_differs", "a new key", func(o *operator) {
			configures(hashedWith("1"), "a")(o)
			o.CatchUp()
			configures(hashedWith("2"), "a")(o)
			o.stops()
		}, follow{"the pipeline's key": configures(hashedWith("1"), "a"), "replicatord rekey": runs("rekey", "--yes")}),
	)
}

func hashedWith(digit string) string {
	return "tables: [b, {from: a, mask: {v: hash}}]\nmask_key: k" + strings.Repeat(digit, 32)
}

// generatedTrials have a row whose stored generated column a writer in another time zone has computed.
func generatedTrials() (trials []trial) {
	const insert = "SET time_zone='+09:00'; INSERT INTO t (id, at) VALUES (1, '2020-01-02 03:00:00')"
	for name, key := range map[string]string{"a key": "PRIMARY KEY", "no key": ""} {
		create := "CREATE TABLE t (id INT " + key + ", at TIMESTAMP NULL, day DATE AS (DATE(at)) STORED, twice INT AS (id*2) STORED);"
		makesPlain := func(o *operator) {
			o.told("plain column", "MODIFY")
			o.Meddle("ALTER TABLE t MODIFY day DATE, MODIFY twice INT")
			if o.Table("t").State != "live" {
				o.told("is not live")
				o.runs("refresh", "t")
			}
		}
		trials = append(trials,
			trial{"write_rejected", "replay, " + name, func(o *operator) {
				o.Write(create)
				after("", "", insert)(o)
				makesPlain(o)
				o.Verb(0, "refresh", "t") // The column must stay plain.
			}},
			trial{"write_rejected", "the first copy, " + name, func(o *operator) {
				atFirst("", "", create+insert)(o)
				makesPlain(o)
			}},
			trial{"write_rejected", "a refresh, " + name, func(o *operator) {
				o.Write(create)
				o.CatchUp()
				o.Unlogged(insert)
				o.fails("refresh", "t")
				makesPlain(o)
			}})
	}
	return trials
}

// quarantineTrials have a table that a refresh alone would only take back to its quarantine.
func quarantineTrials() []trial {
	const quarantine = "on_table_error: quarantine\ntables: [a, b]\n"
	return []trial{
		{"refresh_needed", "drift", func(o *operator) {
			after(quarantine, "DELETE FROM a", "DELETE FROM a")(o)
			if strings.Contains(o.remedy, "verify") {
				o.Errorf("no verification ends a quarantine, and the remedy is: %s", o.remedy)
			}
			o.runs("refresh", "a")
		}},
		{"refresh_needed", "a skipped schema change", func(o *operator) {
			o.Configure("schema_changes: strict")
			o.CatchUp()
			o.Write("ALTER TABLE a ADD w INT")
			o.Refused("schema_change_refused")
			o.Verb(0, "skip", "--yes")
			o.stops()
			o.runs("refresh", "a")
		}},
		{"refresh_needed", "a cascade by a key that is left out", func(o *operator) {
			const entries = "on_table_error: quarantine\ntables: [a, b, {from: c, exclude_columns: [up], optional: true}]"
			after(entries, "", "CREATE TABLE c (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES a (id) ON DELETE CASCADE)")(o)
			o.told("orphans: accept")
			configures(entries+"\norphans: accept", "c")(o)
			o.runs("refresh", "c")
		}},
		{"refresh_needed", "altered on the target", func(o *operator) {
			after(quarantine, "ALTER TABLE a MODIFY v TINYINT", "UPDATE a SET v=1000")(o)
			o.runs("refresh", "a")
		}},
		{"refresh_needed", "altered on the target, and then swapped", func(o *operator) {
			after(quarantine, "ALTER TABLE a MODIFY v TINYINT", "UPDATE a SET v=1000")(o)
			o.Write("CREATE TABLE next LIKE a; INSERT INTO next VALUES (3,3); RENAME TABLE a TO old, next TO a; DROP TABLE old")
			o.stops()
			o.told("drop")
			o.Meddle("DROP TABLE a")
			o.runs("refresh", "a")
		}},
	}
}

package schedule

import (
	"strings"
	"testing"
	"time"

	"github.com/replicatord/replicatord/internal/support/texttest"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

var now = time.Unix(1_000_000, 0)

func offset(n int) position.Position {
	return position.Position{Mode: position.File, File: "binlog.000007", Offset: uint64(n)}
}

// parseTable reads "NAME STATE OPTIONS".
func parseTable(t *testing.T, words []string) (Table, texttest.Options) {
	o := texttest.ParseOptions(t, words[2:], "mark view in-view shadow merged next-window unbuilt missed-xa group of parent repair")
	stored := tablestate.Stored{Source: schema.Name{Table: words[0]}, Phase: tablestate.Phase(words[1]), Plan: tablestate.StoredPlan{
		Repairing: o.Has("repair"), ByReadView: o.Has("view") || o.Has("in-view"), HasHelper: o.Has("shadow"), StageIsMerged: o.Has("merged"), NextWindow: o["next-window"], LacksForeignKeys: o.Has("parent"),
	}}
	switch words[1] {
	case "planned":
		stored.Phase = tablestate.PhasePending
	case "catching_up":
		stored.Phase, stored.Copied = tablestate.PhaseCopying, true
	}
	if words[1] != "pending" && words[1] != "awaiting_refresh" {
		stored.Definition = &schema.Table{}
	}
	if o.Has("unbuilt") {
		stored.Plan.Unbuilt = []tablestate.Index{{}}
	}
	if o.Has("missed-xa") {
		stored.Plan.MissedXA = []string{"x"}
	}
	record, err := stored.Table()
	if err == nil && o.Has("mark") {
		*record, err = record.Apply(tablestate.MarkSet{At: offset(o.Int("mark"))})
	}
	if err != nil {
		t.Fatal(err)
	}
	return Table{Table: record, Group: o.Int("group"), GroupSize: o.Int("of"), InView: o.Has("in-view")}, o
}

// parseFacts starts from a session in which nothing is due. Times are in milliseconds before now.
func parseFacts(t *testing.T, words []string) Facts {
	o := texttest.ParseOptions(t, words,
		"at file-unknown opened new-tables throttled workers building built planned view-retry polled replica-checked filtered audit doubt verifying verification-waits unsaved relay-alone round")
	ago := func(name string) time.Time { return now.Add(-time.Duration(o.Int(name)) * time.Millisecond) }
	f := Facts{
		Position: offset(o.Int("at")), FileKnown: !o.Has("file-unknown"), StreamOpened: offset(o.Int("opened")),
		Throttled: o.Has("throttled"), HasWorkers: o.Has("workers"), PlannedAt: ago("planned"), NextViewTry: ago("view-retry"), PolledAt: ago("polled"),
		SourceFiltered: o.Has("filtered"), AuditPending: o.Has("audit"), InDoubt: o.Has("doubt"),
		Verifying: o.Has("verifying"), VerificationWaits: o.Has("verification-waits"), Unsaved: o.Has("unsaved"), OnRelayAlone: o.Has("relay-alone"),
	}
	if o.Has("new-tables") {
		f.NewTablesMark = new(offset(o.Int("new-tables")))
	}
	if o.Has("replica-checked") {
		f.ReplicaCheckedAt = new(ago("replica-checked"))
	}
	f.ChunkRound = map[string]ChunkRound{"runs": RoundRuns, "ends": RoundEnds, "waits": RoundWaits}[o["round"]]
	if o.Has("building") {
		f.IndexBuild = Building
	} else if o.Has("built") {
		f.IndexBuild = Built
	}
	return f
}

// A case lists its tables, and then one or more lines of facts. Each of those gives one line of output: the pace, and the actions.
func TestNext(t *testing.T) {
	texttest.Run(t, "testdata/*.txt", func(t *testing.T, input []string) (output []string) {
		var tables []Table
		for _, line := range input {
			words := strings.Fields(line)
			if words[0] == "facts" {
				output = append(output, describe(tables, parseFacts(t, words[1:])))
				continue
			}
			table, o := parseTable(t, words[1:])
			for _, parent := range tables {
				if parent.Source.Table == o["parent"] {
					table.Parents = append(table.Parents, parent.Table)
				}
			}
			tables = append(tables, table)
		}
		return output
	})
}

func describe(tables []Table, facts Facts) string {
	text := [...]string{Idle: "idle", Waiting: "waiting", Busy: "busy"}[PaceOf(tables, facts, now)]
	for _, action := range Next(tables, facts, now) {
		text += "; " + action.Kind.String()
		for _, i := range action.Tables {
			text += " " + tables[i].Source.Table
		}
	}
	return text
}

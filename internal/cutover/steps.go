package cutover

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/cutoverstate"
	"github.com/replicatord/replicatord/internal/fence"
)

// Step is one line of a plan. Its JSON names are a compatibility promise.
type Step struct {
	// Server is the address of the one that it changes.
	Server string `json:"server"`
	What   string `json:"what"`
	// SQL has a word in capitals and angle brackets where a value is known only at the time.
	SQL     []string `json:"sql"`
	Command string   `json:"command"`
}

// Steps lists what a switch does, in order. StateSQL creates the state tables on the old primary, if it lacks them.
func Steps(s cutoverstate.Switch, commands config.Cutover, stateSQL []string) []Step {
	var steps []Step
	add := func(on cutoverstate.Server, what string, sql ...string) {
		steps = append(steps, Step{Server: on.Address, What: what, SQL: append([]string{}, sql...)})
	}
	run := func(on cutoverstate.Server, what, command string) {
		steps = append(steps, Step{Server: on.Address, What: what, SQL: []string{}, Command: command})
	}
	move := func(on cutoverstate.Server, what string, statements []cutoverstate.Statement) {
		if len(statements) > 0 {
			add(on, what, shown(statements)...)
		}
	}
	handover := s.Plan.Handover
	add(s.Old, "Record the switch in the state database", stateSQL...)
	if s.Fence == cutoverstate.ReadOnly {
		add(s.New, "Keep the new primary read-only until the commit point", fence.SQL(s.New.Persists))
	}
	move(s.Old, "Disable the events", handover.StopEvents)
	if s.Fence == cutoverstate.ReadOnly {
		add(s.Old, "Fence the old primary, and end its open writers", fence.SQL(s.Old.Persists), "KILL <SESSION>")
	} else {
		run(s.Old, "Fence the old primary, and wait for its open writers", commands.Fence)
	}
	add(s.New, "Apply the rest of the old primary's binlog")
	add(s.New, "Raise each AUTO_INCREMENT counter and sequence that is behind", "BEGIN", "REPLACE INTO <TABLE> (<COLUMN>) VALUES (<LAST VALUE>)", "ROLLBACK")
	move(s.New, "Create the triggers", handover.CreateTriggers)
	proof := "Prove that the old primary is read-only, and that its binlog has no write since the drain"
	if s.Fence == cutoverstate.ByCommand {
		proof = fmt.Sprintf("Prove that the old primary's binlog has no write in the %s after the drain", commands.Quiet)
	}
	add(s.Old, proof)
	add(s.New, "Commit point: record that this server is the primary")
	if s.Fence == cutoverstate.ReadOnly || s.New.WasReadOnly {
		add(s.New, "Open the new primary", fence.OpenSQL(s.New.Persists))
	}
	if s.Plan.Unfences {
		run(s.New, "Let the application in", commands.Unfence)
	}
	if s.Plan.HasHook {
		run(s.New, "Move the traffic", commands.Hook)
	}
	move(s.New, "Enable the events", handover.StartEvents)
	move(s.Old, "Disable the events once more, in case the scheduler has stored one as enabled", handover.StopEvents)
	move(s.Old, "Drop the triggers, which must not fire on the way back", handover.DropTriggers)
	if s.WayBack {
		add(s.Old, "Replicate from the new primary, with no copy")
	}
	return steps
}

func shown(statements []cutoverstate.Statement) (sql []string) {
	for _, s := range statements {
		sql = slices.Concat(sql, s.Setup, []string{cmp.Or(s.Shown, string(s.SQL))})
	}
	return sql
}

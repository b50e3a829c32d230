package target

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Writes tells which tables a transaction has written.
type Writes struct {
	Tables []schema.Name
	// Source is set where all the rows come from one source table.
	Source *schema.Name
	// Marker is the name of a savepoint by which other pipelines recognise the transaction, or "". See package lineage.
	Marker string
	// AllowTriggers is set if the configuration expects triggers on one of the tables.
	AllowTriggers bool
}

// triggerWatch notices that a trigger has fired in a session, before its transaction commits. An account without
// the TRIGGER privilege cannot list triggers, and one that is created later changes no table's definition.
//
// MariaDB counts the triggers of a session. MySQL does not, but its profiler leaves out each statement that
// has run a stored program, and numbers all others, those inside the program too. So there the count is the sum of
// the session's Com_ counters, less the number of its last profile.
type triggerWatch struct {
	target server.Info
	// count is nil until the session has been asked, and after a rollback, whose triggers do not matter.
	count *int64
}

// begin adds what a transaction must ask before its first write.
func (w *triggerWatch) begin(script *server.Script, target server.Info) {
	if w.target = target; w.count != nil {
		return
	}
	if !target.MariaDB && target.Profiles {
		script.Exec("SET profiling=1, profiling_history_size=1")
	}
	w.ask(script, func(int64) error { return nil })
}

// beforeCommit adds a transaction's marker, and a check that fails if a trigger has fired.
// The marker goes last, because a server logs a savepoint only after a write.
func (w *triggerWatch) beforeCommit(script *server.Script, writes Writes) {
	if writes.Marker != "" {
		script.Exec("SAVEPOINT " + server.Ident(writes.Marker))
	}
	w.ask(script, func(fired int64) error {
		if fired <= 0 || writes.AllowTriggers {
			return nil
		}
		return errTriggerFired(writes)
	})
}

// ask calls check with the growth of the count since the last time.
func (w *triggerWatch) ask(script *server.Script, check func(fired int64) error) {
	note := func(count int64) error {
		before := w.count
		if w.count = &count; before == nil {
			return nil
		}
		if !w.target.MariaDB {
			return check(count - *before - 1) // the last SHOW PROFILES was not profiled either
		}
		return check(count - *before)
	}
	if w.target.MariaDB {
		script.Ask("SHOW SESSION STATUS LIKE 'Executed_triggers'", func(r server.Result) error { return note(r.Int(1)) })
		return
	}
	if !w.target.Profiles {
		return
	}
	var statements int64
	script.Ask(`SHOW SESSION STATUS WHERE LEFT(Variable_name, 4)='Com_' AND Value<>'0'`, func(r server.Result) error {
		for name, count := range r.Pairs() {
			if n, _ := strconv.ParseInt(count, 10, 64); name != "Com_admin_commands" && !strings.HasPrefix(name, "Com_stmt_") { // these count no SQL
				statements += n
			}
		}
		return nil
	})
	script.Ask("SHOW PROFILES", func(r server.Result) error {
		if len(r.Rows) == 0 { // a proxy has not passed the setting on
			return nil
		}
		return note(statements - r.Int(0))
	})
}

func errTriggerFired(writes Writes) error {
	const listed = 10
	where := server.List(writes.Tables[:min(listed, len(writes.Tables))], schema.Name.String)
	if len(writes.Tables) != 1 {
		where = fmt.Sprintf("one of %d tables (%s)", len(writes.Tables), where)
	}
	f := fault.New(fault.TargetMismatch, fmt.Sprintf("a trigger on %s has fired, and nothing was committed", where),
		"drop the trigger, which SHOW TRIGGERS lists for an administrator, or set target_triggers: allow")
	if writes.Source != nil {
		return fault.About(writes.Source, f)
	}
	return f
}

package target

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/pkg/schema"
)

// triggerWatch notices that a trigger has fired in a session, before its transaction commits. An account without
// the TRIGGER privilege cannot list triggers, and one that is created later changes no table's definition.
type triggerWatch struct {
	sensor triggerSensor
	// fired is set once a trigger has been noticed in the open transaction.
	fired bool
	// asked is set if nothing has been written since the sensor was last asked.
	asked bool
}

// triggerSensor is one way to ask a server whether a trigger has fired.
type triggerSensor interface {
	// begin adds what a transaction must run before its first write.
	begin(script *server.Script)
	// ask adds queries that call fired if one has since the last call of either method.
	ask(script *server.Script, fired func())
	// reset follows a rollback, whose triggers do not matter.
	reset()
}

// start adds the query that chooses the sensor for a new session.
func (w *triggerWatch) start(script *server.Script, target server.Info) {
	*w = triggerWatch{sensor: &counterSensor{target: target}}
	if target.MariaDB {
		return
	}
	script.Exec(separateCollationsSQL)
	script.Ask("SELECT DATABASE() IS NULL AND NOT "+collationsEqualSQL, func(r server.Result) error {
		if r.Int(0) == 1 {
			w.sensor = &collationSensor{separated: true}
		}
		return nil
	})
}

func (w *triggerWatch) begin(script *server.Script) {
	w.fired, w.asked = false, false
	w.sensor.begin(script)
}

// ask must follow the transaction's last write of rows.
func (w *triggerWatch) ask(script *server.Script) {
	if w.asked {
		return
	}
	w.sensor.ask(script, func() { w.fired = true })
	script.Then(func() error {
		w.asked = true
		return nil
	})
}

// check fails if a trigger has fired that the configuration does not expect.
func (w *triggerWatch) check(writes Writes) error {
	const listed = 10
	if !w.fired || writes.AllowTriggers {
		return nil
	}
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

// collationSensor is the sensor for a MySQL session without a default database, and costs next to nothing. MySQL runs a trigger in
// the trigger's database. When it then returns to none, it sets collation_database to the session's collation_server. So the
// two are kept different, and are found equal once a trigger has fired.
type collationSensor struct{ separated bool }

const (
	separateCollationsSQL = "SET collation_server=IF(@@collation_database='utf8mb4_bin', 'utf8mb4_general_ci', 'utf8mb4_bin')"
	collationsEqualSQL    = "(@@collation_database=@@collation_server)"
)

func (s *collationSensor) begin(script *server.Script) {
	if !s.separated {
		script.Exec(separateCollationsSQL)
		s.separated = true
	}
}

func (s *collationSensor) ask(script *server.Script, fired func()) {
	script.Ask("SELECT "+collationsEqualSQL, func(r server.Result) error {
		if r.Int(0) == 1 {
			s.separated = false
			fired()
		}
		return nil
	})
}

func (s *collationSensor) reset() { s.separated = false }

// counterSensor is the sensor for MariaDB, and for a MySQL session that a proxy or init_connect has given a default database.
//
// MariaDB counts the triggers of a session. MySQL does not, but its profiler leaves out each statement that
// has run a stored program, and numbers all others, those inside the program too. So there the count is the sum of
// the session's Com_ counters, less the number of its last profile.
type counterSensor struct {
	target server.Info
	// count is nil until the session has been asked.
	count *int64
}

func (c *counterSensor) begin(script *server.Script) {
	if c.count != nil {
		return
	}
	if !c.target.MariaDB && c.target.Profiles {
		script.Exec("SET profiling=1, profiling_history_size=1")
	}
	c.ask(script, func() {})
}

func (c *counterSensor) ask(script *server.Script, fired func()) {
	note := func(count, harmless int64) {
		if c.count != nil && count-*c.count > harmless {
			fired()
		}
		c.count = &count
	}
	if c.target.MariaDB {
		script.Ask("SHOW SESSION STATUS LIKE 'Executed_triggers'", func(r server.Result) error {
			note(r.Int(1), 0)
			return nil
		})
		return
	}
	if !c.target.Profiles {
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
		if len(r.Rows) > 0 { // or a proxy has not passed the setting on
			note(statements-r.Int(0), 1) // the last SHOW PROFILES was not profiled either
		}
		return nil
	})
}

func (c *counterSensor) reset() { c.count = nil }

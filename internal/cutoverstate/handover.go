package cutoverstate

import (
	"time"

	"github.com/replicatord/replicatord/pkg/schema"
)

// Handover holds the statements that move triggers and events from the old primary to the new one. They are written before the
// switch and stored with it, so that any instance can undo or finish it. None holds a password or a hash.
//
// Each may be run again after a crash, and each that undoes another may be run although that other never was.
type Handover struct {
	// StopEvents run on the old primary before the drain, and RestartEvents undo them.
	StopEvents    []Statement `json:"stop_events,omitempty"`
	RestartEvents []Statement `json:"restart_events,omitempty"`
	// CreateTriggers run on the new primary after the drain, and DropCreatedTriggers undo them. CreateTriggers run only once.
	CreateTriggers      []Statement `json:"create_triggers,omitempty"`
	DropCreatedTriggers []Statement `json:"drop_created_triggers,omitempty"`
	// TriggerTables are the new primary's tables that CreateTriggers must lock.
	TriggerTables []schema.Name `json:"trigger_tables,omitempty"`
	// StartEvents run on the new primary after the commit point.
	StartEvents []Statement `json:"start_events,omitempty"`
	// DropTriggers run on the old primary after the commit point, before the way back writes to it.
	DropTriggers []Statement `json:"drop_triggers,omitempty"`
	// FirstDue is when the first of the one-time events is to run, or zero. After that, StartEvents would run it a second time.
	FirstDue time.Time `json:"first_due,omitzero"`
}

// Statement is one statement, and the session that it needs.
type Statement struct {
	// Setup holds SET and USE statements, which run first. The session is put back to the settings of server.Info.SessionSQL afterwards.
	Setup []string `json:"setup,omitempty"`
	// SQL is in the character set that Setup gives the session, or else in UTF-8.
	SQL []byte `json:"sql"`
	// Unless is a query, or "". If it gives a row, the statement is left out.
	Unless string `json:"unless,omitempty"`
	// Shown is the statement in UTF-8 for the plan, where that differs from SQL.
	Shown string `json:"-"`
}

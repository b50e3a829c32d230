package harness

import (
	"encoding/json"
)

// Status is the JSON of `replicatord status`, as a user's program would declare it.
type Status struct {
	Direction string
	Cutover   *struct {
		Phase         string
		FenceRestores int  `json:"fence_restores"`
		FenceBreached bool `json:"fence_breached"`
	}
	Name, State, Leader, Position string
	LagSeconds                    float64 `json:"lag_seconds"`
	ReplayLagSeconds              float64 `json:"replay_lag_seconds"`
	Headroom                      *int    `json:"binlog_headroom_bytes"`
	Standbys                      []struct {
		Name  string
		Error *FaultStatus
	}
	Reading *struct {
		From, Address string
		WithoutSource string `json:"without_source"`
	}
	Error  *FaultStatus
	Tables []TableStatus
}

// FaultStatus is an error in Status.
type FaultStatus struct{ Code, Message, Remedy, Table, Position string }

// TableStatus is a table in Status.
type TableStatus struct {
	Error                 *FaultStatus
	Source, Target, State string
	RowsCopied            int `json:"rows_copied"`
	IndexesPending        int `json:"indexes_pending"`
	Recopies, Repairs     int
	RowsRepaired          int      `json:"rows_repaired"`
	InactiveColumns       []string `json:"inactive_columns"`
	Doubt                 *struct{ Reason, Why string }
	ChangesOnly           bool `json:"changes_only"`
}

// Status runs `status`.
func (f *Fixture) Status() (s Status) {
	f.Helper()
	Must(f.T, json.Unmarshal([]byte(f.Exits(f.Launch(nil, "status", "--json"), 0).Stdout.String()), &s))
	return s
}

// Table returns the status of a table in the fixture's database.
func (f *Fixture) Table(name string) TableStatus {
	f.Helper()
	for _, t := range f.Status().Tables {
		if t.Source == f.Database+"."+name {
			return t
		}
	}
	f.Fatalf("status lacks table %s", name)
	return TableStatus{}
}

// NoRecopies fails if any table was copied a second time.
func (f *Fixture) NoRecopies() {
	f.Helper()
	for _, t := range f.Status().Tables {
		if t.Recopies != 0 {
			f.Errorf("%s was copied again %d times", t.Source, t.Recopies)
		}
	}
}

// Blocked waits for the pipeline to be blocked with this code.
func (f *Fixture) Blocked(code string) (cause FaultStatus) {
	f.Helper()
	f.Eventually("blocked by "+code, func() bool {
		s := f.Status()
		if s.State == "blocked" {
			cause = *s.Error
		}
		return cause.Code == code
	})
	return cause
}

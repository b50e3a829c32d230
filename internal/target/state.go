// Package target keeps a pipeline's state on the target, and is the only way
// that anything is written there.
//
// Invariants:
//  1. Rows commit in one transaction with the position or progress that they lead to.
//  2. Every such transaction first reads the lease's token under a share lock.
//     A new leader must overwrite that row, so a deposed one commits nothing.
//  3. DDL commits by itself and so escapes that row. It runs only under a named
//     lock that a new leader must get first, and after a check of the token.
package target

import (
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Phase is how far a table is.
type Phase string

// The phases of a table.
const (
	// Pending has no rows yet, so its changes are dropped.
	Pending Phase = "pending"
	// Copying gets chunks and changes, and matches no moment of the source.
	Copying Phase = "copying"
	// Live is the source's table as of the position.
	Live Phase = "live"
	// Detached is left as it was when it stopped being chosen.
	Detached Phase = "detached"
)

// Table is the record of one target table.
type Table struct {
	Source schema.Name `json:"source"`
	Target schema.Name `json:"target"`
	Phase  Phase       `json:"phase"`
	// Definition is the source's, at the position. It is nil until the copy is planned.
	Definition *schema.Table `json:"definition,omitempty"`
	Progress
	Plan Plan `json:"plan"`
}

// Progress is how far a copy is.
type Progress struct {
	// Cursor is the key up to which every chunk has committed.
	Cursor change.Row `json:"cursor,omitempty"`
	Rows   int64      `json:"rows,omitempty"`
	// Copied is set once the last chunk has committed.
	Copied bool `json:"copied,omitempty"`
}

// Plan is what else a table's record holds.
type Plan struct {
	// Owned is set once the target table is this pipeline's to write.
	Owned bool `json:"owned,omitempty"`
	// Disposable is set while a table that we created has never been live.
	Disposable bool `json:"disposable,omitempty"`
	// Shadow is set while the copy goes to a table that will replace the target table.
	Shadow bool `json:"shadow,omitempty"`
	// Unbuilt are the indexes that wait for the rows.
	Unbuilt  []Index `json:"unbuilt,omitempty"`
	Recopies int     `json:"recopies,omitempty"`
}

// Index is an index as CREATE TABLE lists it.
type Index struct {
	Name string `json:"name"`
	SQL  string `json:"sql"`
}

// Settled reports whether nothing remains to be done for a table but to follow it.
func (t *Table) Settled() bool {
	return t.Phase == Detached || t.Phase == Live && len(t.Plan.Unbuilt) == 0
}

// State is all that the target holds about a pipeline.
type State struct {
	Position position.Position
	// Lag is how far the target was behind when it was last measured, Age ago.
	Lag, Age time.Duration
	// Leader names the instance that holds the lease, if any does.
	Leader string
	// Error is what stopped the last leader, until one makes progress.
	Error  *fault.Error
	Intent *Intent
	Tables []*Table
}

// Reached reports whether every table is settled and holds all before goal.
func (s *State) Reached(goal position.Position) bool {
	for _, t := range s.Tables {
		if !t.Settled() {
			return false
		}
	}
	return s.Intent == nil && s.Position.Covers(goal)
}

// Update is a change of state that commits at once.
type Update struct {
	// Position is nil when it stays.
	Position *position.Position `json:"position,omitempty"`
	Lag      time.Duration      `json:"lag,omitempty"`
	// Forget goes before Tables.
	Forget []schema.Name `json:"forget,omitempty"`
	Tables []*Table      `json:"tables,omitempty"`
}

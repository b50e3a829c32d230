package simulator

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Violation is a promise that was broken.
type Violation struct{ Promise, Detail string }

func (v *Violation) String() string { return v.Promise + ": " + v.Detail }

func (w *world) violate(promise, format string, arguments ...any) {
	if w.outcome.Violation == nil {
		w.outcome.Violation = &Violation{Promise: promise, Detail: fmt.Sprintf(format, arguments...)}
		w.tracef("VIOLATION %s", w.outcome.Violation)
	}
	w.end()
}

// foreignTable is on the target before the pipeline starts, and must stay as it is.
var foreignTable = schema.Name{Database: sourceDatabase, Table: "reports"}

func foreignRows() table {
	return table{layout: &layout{columns: []column{{name: "id", notNull: true}}, keyed: true}, rows: []row{{1}}}
}

// checkNotSecret sees every row that is sent to the target, whether or not it commits.
func (w *world) checkNotSecret(table schema.Name, rows ...change.Row) {
	for _, r := range rows {
		if slices.ContainsFunc(decodeRow(r), func(value int) bool { return value >= secretValues }) {
			w.violate("withheld data stays withheld", "%s is sent %v", table, decodeRow(r))
		}
	}
}

// checkPromises looks at the target after each change of it.
func (w *world) checkPromises() {
	t := w.target
	if len(t.tables[foreignTable].rows) != 1 {
		w.violate("a guest on the target", "%s has been changed", foreignTable)
	}
	if t.serial == 0 {
		return
	}
	replayed := w.source.known[key(t.position)]
	if replayed == nil {
		w.violate("exactly once", "the stored position %s is none of the source's", t.position)
		return
	}
	// While an intent is stored, its tables may be ahead of the position. No command takes that state for caught up.
	if t.intent != nil || t.isMeddledWith() {
		return
	}
	for i := range t.records {
		if r := &t.records[i]; r.Phase == tablestate.PhaseLive && !r.Plan.Doubt.CoversRows() {
			if difference := differenceOf(t.tables, r.Target, replayed.tables, r.Source); difference != "" {
				w.violate("exactly once", "%s is live at transaction %d, but %s", r.Target, replayed.number, difference)
			}
		}
	}
	if replayed == w.source.last() {
		w.checkGreen()
	}
}

// checkGreen is for a target whose position is the source's. If `wait` would end now, every chosen table must be right.
func (w *world) checkGreen() {
	state, err := w.target.load(false)
	if err != nil {
		w.violate("the state opens", "%v", err)
		return
	}
	reached, err := state.Reached(w.source.after(len(w.source.log)), nil)
	// Holding a table back is the right answer to a suspicion. That is the end for this pipeline, though it is not green.
	heldBack := fault.Is(err, fault.TableHeldBack)
	if !reached && !heldBack {
		return
	}
	present := w.source.last().tables
	for _, name := range present.names() {
		at := slices.IndexFunc(state.Tables, func(t *tablestate.Table) bool { return t.Source == name && t.State() != tablestate.Detached })
		switch {
		case at < 0 && (name.Table == "vault" || name.Table == "archive_2020" || strings.HasPrefix(name.Table, "_")):
		case at < 0:
			w.violate("green means right", "the pipeline has caught up without %s", name)
		case state.Tables[at].HeldBack():
		default:
			if difference := differenceOf(w.target.tables, name, present, name); difference != "" {
				w.violate("green means right", "the pipeline has caught up, but of %s %s", name, difference)
			}
		}
	}
	if len(w.events) == 0 {
		w.end()
	}
}

// heartbeat is a reader's word that it has nothing after a position.
type heartbeat struct {
	end position.Position
	at  time.Time
}

// checkFresh sees each commit. A lag of 0 must not rest on the heartbeat of a place that the source had long left behind.
func (w *world) checkFresh(u target.Update, heard *heartbeat) {
	if heard == nil || u.Position == nil || u.Lag > 0 || key(*u.Position) != key(heard.end) {
		return
	}
	if n, err := w.source.locate(heard.end); err == nil && n < len(w.source.log) && heard.at.Sub(w.source.log[n].loggedAt) > source.RelayKeepsUp {
		w.violate("green means fresh", "the lag is 0 without transaction %d, which is %s old", n+1, time.Since(w.source.log[n].loggedAt))
	}
}

// checkNotGoneBack sees each reader that is opened. Once a position of one server is stored, no reader may take what a server
// before it has and the source lacks.
func (w *world) checkNotGoneBack(s *sourceServer, from position.Position) {
	if _, err := w.source.locate(s.after(len(s.log))); err != nil && s.hasGTIDs && uuid(s.generation) < from.Server {
		w.violate("exactly once", "replay goes back from %s to %s, whose last transactions were abandoned", from.Server, uuid(s.generation))
	}
}

// differenceOf says how a target table differs from a source table, or returns "". It may lack columns only where some are withheld.
func differenceOf(targetTables database, targetName schema.Name, sourceTables database, sourceName schema.Name) string {
	theirs, onTarget := targetTables[targetName]
	ours, onSource := sourceTables[sourceName]
	switch {
	case !onTarget:
		return "the target has no such table"
	case !onSource:
		return "the source has no such table"
	case len(theirs.columns) != len(ours.columns) && !ours.hasSecret():
		return fmt.Sprintf("the target has the columns %v, and the source %v", theirs.columns, ours.columns)
	}
	wanted, err := ours.selectRows(theirs.describe(targetName).Columns)
	if err != nil {
		return fmt.Sprintf("the target has the columns %v, and the source %v", theirs.columns, ours.columns)
	}
	slices.SortFunc(wanted, slices.Compare)
	if !slices.EqualFunc(theirs.rows, wanted, slices.Equal) {
		return fmt.Sprintf("the target has the rows %v, and the source %v", theirs.rows, wanted)
	}
	return ""
}

func (w *world) describeState() string {
	state, err := w.target.load(true)
	if state == nil || err != nil {
		return fmt.Sprintf("it has no state (%v)", err)
	}
	return fmt.Sprintf("it is at %s of %s, with the error %v and the tables %s", state.Position, w.source.head(), state.Error,
		server.List(state.Tables, func(t *tablestate.Table) string {
			return fmt.Sprintf("%s (%s, %s)", t.Source, t.State(), t.Condition())
		}))
}

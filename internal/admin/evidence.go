package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
)

// evidence is what `wait` needs beyond a position and live tables.
type evidence struct {
	source  session.Source
	store   *target.Store
	wanted  wanted
	audited *bool
	// missing is the last answer, which holds until next. That spares the source a question with every poll.
	missing string
	next    time.Time
}

// lacking says why a state that has reached the goal is not enough, or returns "" if it is.
func (e *evidence) lacking(ctx context.Context, state *target.State) (_ string, err error) {
	if time.Now().After(e.next) {
		e.missing, err = e.ask(ctx, state)
		e.next = time.Now().Add(schedule.RequestPoll)
	}
	return e.missing, err
}

func (e *evidence) ask(ctx context.Context, state *target.State) (string, error) {
	if e.source.Profile().SnapshotOnly {
		return "", nil
	}
	if matters, err := e.restartMatters(ctx, state); err != nil || matters {
		return "the source has restarted, and no instance has looked at what that did to its tables", err
	}
	unrecorded, err := e.unrecorded(ctx, state)
	if err != nil {
		return "", err
	}
	filtered, err := e.source.Filtered(ctx)
	if err != nil {
		return "", err
	}
	missing := ""
	if unrecorded != "" {
		missing = unrecorded + adviceOnConfiguration
	}
	if !*e.audited && (filtered || unrecorded != "" && state.Leader != "") {
		err := e.store.Submit(ctx, target.Request{Audit: true})
		*e.audited = err == nil
		return cmp.Or(missing, "the source has a binlog filter, and no instance has looked for DDL that it left out"), err
	}
	return missing, nil
}

// restartMatters reports whether replay has yet to reach a restart of the source that will put a table in doubt.
// A restart adds no GTID, so a position from before it may cover the goal.
func (e *evidence) restartMatters(ctx context.Context, state *target.State) (bool, error) {
	restarts, err := e.source.Restarts(ctx, state.Position)
	if err != nil || len(restarts) == 0 {
		return false, err
	}
	if state, err = e.store.Load(ctx, true); state == nil {
		return true, err
	}
	return slices.ContainsFunc(restarts, func(restart check.Restart) bool {
		return slices.ContainsFunc(state.Tables, func(t *tablestate.Table) bool { return restart.Doubt(t.Definition) != nil })
	}), nil
}

// unrecorded says what the command's own configuration asks for and the pipeline lacks, or returns "".
func (e *evidence) unrecorded(ctx context.Context, state *target.State) (string, error) {
	listed, err := e.source.Catalog(ctx, e.wanted.CoversDatabase)
	return e.wanted.unmet(listed.Tables, state.Tables), err
}

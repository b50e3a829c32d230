package verify

import (
	"context"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// auditPause is the least time between two looks at the source's DDL counters.
const auditPause = 2 * time.Second

// Auditor looks for what has happened to the chosen tables without an event in the binlog.
//
// An audit always compares the list of tables. On a source with a binlog filter, one follows any DDL on the server. The server does not
// tell which table a statement was about, so each table keeps a stamp of the DDL that may have changed it, and is in doubt when that moves.
//
// The main reader may also miss a restart of the source, because with GTIDs it may begin in a later file. So each session looks
// at the files after its position, and the Auditor raises each restart's doubts when replay passes it.
type Auditor struct {
	Source      Source
	Tables      *tableset.Set
	Transaction *replay.Transaction
	Reader      *replay.Reader
	Definitions *DefinitionComparer
	// Filtered is set if the source has a binlog filter.
	Filtered bool
	// Restarts are those of the source that replay has yet to reach, oldest first.
	Restarts []check.Restart

	// counters are the source's DDL counters before the last audit, and nextLook is when to read them again.
	counters string
	nextLook time.Time
	due      bool
	// requests are those that wait for an audit which has yet to begin.
	requests []int64
	current  *audit
}

// audit is one that is under way.
type audit struct {
	requests []int64
	catalog  catalogCheck
}

// Pending reports whether an audit is due or under way.
func (a *Auditor) Pending() bool { return a.due || a.current != nil }

// TakeRequests notes the requests for an audit, and returns the others.
func (a *Auditor) TakeRequests(requests []target.Request) (others []target.Request) {
	for _, r := range requests {
		switch {
		case !r.Audit:
			others = append(others, r)
		case !slices.Contains(a.requests, r.ID) && (a.current == nil || !slices.Contains(a.current.requests, r.ID)):
			a.requests, a.due = append(a.requests, r.ID), true
		}
	}
	return others
}

// Step does one step of an audit, if one is due.
func (a *Auditor) Step(ctx context.Context) error {
	if a.Filtered && a.current == nil && time.Now().After(a.nextLook) {
		counters, err := a.Source.DDLCounters(ctx)
		if err != nil {
			return err
		}
		a.due = a.due || counters != a.counters
		a.counters, a.nextLook = counters, time.Now().Add(auditPause)
	}
	switch {
	case a.Reader.Ended() || !a.Tables.New.Admitted:
		return nil
	case a.current != nil:
		return a.continueAudit(ctx, a.current)
	case !a.due:
		return nil
	}
	a.current = &audit{requests: a.requests}
	a.due, a.requests = false, nil
	if a.Filtered {
		if err := a.compareStamps(ctx); err != nil {
			return err
		}
	}
	return a.Definitions.listUnrecorded(ctx, &a.current.catalog)
}

func (a *Auditor) continueAudit(ctx context.Context, run *audit) error {
	if run.catalog.done() {
		a.current = nil
		return a.Transaction.Commit(ctx, target.Update{Served: run.requests})
	}
	differences, err := a.Definitions.continueCheck(ctx, &run.catalog)
	for i := 0; i < len(differences) && err == nil; i++ {
		err = a.Definitions.followUp(ctx, differences[i])
	}
	return err
}

// compareStamps puts the tables in doubt whose stamps have moved. Each new stamp commits with its doubt.
func (a *Auditor) compareStamps(ctx context.Context) error {
	var names []schema.Name
	for t := range a.Tables.Each {
		names = append(names, t.Source)
	}
	stamps, err := a.Source.DDLStamps(ctx, names)
	if err != nil {
		return err
	}
	for t := range a.Tables.Each {
		if stamp := stamps[t.Source]; stamp != t.Plan.DDLStamp {
			t.Plan.DDLStamp = stamp
			a.Tables.SaveSoon(t)
			a.Tables.Doubts.Raise(t, doubt.Doubt{Reason: doubt.UnloggedChange, Scope: doubt.Rows, Precaution: true, Why: "the source has run DDL, which its binlog filter may have left out"})
		}
	}
	return nil
}

// PassRestarts raises the doubts of the restarts that lie before replay's next position. Call it before the rows that lead there are written.
func (a *Auditor) PassRestarts(next position.Position) {
	for ; len(a.Restarts) > 0 && next.Passed(a.Restarts[0].At); a.Restarts = a.Restarts[1:] {
		for t := range a.Tables.Each {
			if cause := a.Restarts[0].Doubt(t.Definition); cause != nil {
				a.Tables.Doubts.Raise(t, *cause)
			}
			if a.Filtered { // The server's counters have started over.
				t.Plan.DDLStamp, a.due = "", true
				a.Tables.SaveSoon(t)
			}
		}
	}
}

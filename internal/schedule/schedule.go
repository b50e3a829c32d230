package schedule

import (
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/pkg/position"
)

// Next returns the actions that are due, in the order of their kinds. Tables are those that are not settled, oldest first.
func Next(tables []Table, facts Facts, now time.Time) []Action {
	p := pass{tables: tables, Facts: facts, now: now}
	p.addIf(PollRequests, now.Sub(facts.PolledAt) >= RequestPoll)
	p.addIf(AdmitNewTables, facts.NewTablesMark != nil && facts.Position.Covers(*facts.NewTablesMark))
	p.plan()
	p.addIf(ServeRound, facts.ChunkRound == RoundWaits)
	p.copyRows()
	p.catchUpReadView()
	p.finishCopies()
	p.addIf(CheckTargetReplica, facts.ReplicaCheckedAt != nil && now.Sub(*facts.ReplicaCheckedAt) >= ReplicaPoll)
	p.addIf(Audit, facts.SourceFiltered || facts.AuditPending)
	p.addIf(ResolveDoubts, facts.InDoubt)
	p.addIf(Verify, facts.Verifying)
	p.addIf(KeepObjects, facts.Objects == ObjectsDue)
	p.addIf(SaveRecords, facts.Unsaved)
	if facts.OnRelayAlone {
		p.actions = slices.DeleteFunc(p.actions, func(a Action) bool { return a.Kind.needsSource() })
	}
	if invariant.Enabled {
		p.assertInvariants()
	}
	return p.actions
}

// pass collects the actions of one call of Next.
type pass struct {
	Facts
	tables  []Table
	now     time.Time
	actions []Action
}

func (p *pass) addIf(kind Kind, due bool) {
	if due {
		p.actions = append(p.actions, Action{Kind: kind})
	}
}

// addFor adds an action for some tables, unless there are none.
func (p *pass) addFor(kind Kind, tables []int) {
	if len(tables) > 0 {
		p.actions = append(p.actions, Action{Kind: kind, Tables: tables})
	}
}

func (p *pass) where(holds func(t *Table) bool) (indexes []int) {
	for i := range p.tables {
		if holds(&p.tables[i]) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// plan has a table's definition read only after replay has reached the table's mark. The definition may still be newer than the
// checkpoint, and the DDL in between then restarts the copy. The mark ensures that replay advances between two restarts.
func (p *pass) plan() {
	p.addFor(MarkPending, p.where(func(t *Table) bool { return t.State() == tablestate.Pending && t.Mark() == nil }))

	// Many tables have the same mark, and comparing GTID sets is slow.
	var last *position.Position
	var reached bool
	present := map[int]int{}
	due := p.where(func(t *Table) bool {
		if t.State() != tablestate.Pending || t.Mark() == nil {
			return false
		}
		if last == nil || *last != *t.Mark() {
			last, reached = t.Mark(), p.Position.Covers(*t.Mark())
		}
		if reached {
			present[t.Group]++
		}
		return reached
	})
	p.addFor(PlanCopies, slices.DeleteFunc(due, func(i int) bool { return present[p.tables[i].Group] < p.tables[i].GroupSize }))
}

// mayRead reports whether a table has chunks to read. It first gives the XA transactions
// whose rows the table has missed a moment to end, since each commit would restart the copy.
func (p *pass) mayRead(t *Table) bool {
	return t.AwaitsChunks() && (len(t.Plan.MissedXA) == 0 || p.now.Sub(p.PlannedAt) > xaPatience)
}

// readable returns the tables whose next chunk can be read now. A read view is read one table at a time.
func (p *pass) readable() []int {
	viewIsRead := false
	return p.where(func(t *Table) bool {
		if t.InView && t.AwaitsChunks() && !viewIsRead {
			viewIsRead = true
			return true
		}
		return t.Plan.Method == tablestate.ByChunks && p.mayRead(t)
	})
}

func (p *pass) viewIsOpen() bool {
	return slices.ContainsFunc(p.tables, func(t Table) bool { return t.InView })
}

func (p *pass) copyRows() {
	switch {
	case len(p.where(p.mayRead)) == 0:
		p.addIf(ReleaseWorkers, p.HasWorkers && p.ChunkRound == NoRound)
		return
	// Until replay has passed StreamOpened, its file and offset may lie behind what an earlier stream has applied.
	case p.Throttled || !p.hasPassed(&p.StreamOpened):
		return
	case !p.viewIsOpen() && !p.now.Before(p.NextViewTry):
		// Tables are repaired one at a time, and a view must not be held while it waits for its turn.
		repairsByChunks := slices.ContainsFunc(p.tables, func(t Table) bool { return t.Repairing() && t.Plan.Method == tablestate.ByChunks && p.mayRead(&t) })
		p.addFor(OpenReadView, p.where(func(t *Table) bool {
			return t.Plan.Method == tablestate.ByReadView && p.mayRead(t) && (!t.Repairing() || !repairsByChunks)
		}))
	}
	repairs := func(i int) bool { return p.tables[i].Repairing() }
	if p.ChunkRound == NoRound {
		p.addFor(CopyChunks, slices.DeleteFunc(p.readable(), repairs))
	}
	p.addFor(RepairRows, slices.DeleteFunc(p.readable(), func(i int) bool { return !repairs(i) }))
}

// catchUpReadView sets the marks only after the view's last read. DDL may have replaced a table before that read, and replay
// must meet such a statement before the tables go live.
func (p *pass) catchUpReadView() {
	inView := p.where(func(t *Table) bool { return t.InView })
	if slices.ContainsFunc(inView, func(i int) bool { return !p.tables[i].Copied() }) {
		return
	}
	p.addFor(MarkReadView, p.where(func(t *Table) bool { return t.InView && len(t.Plan.Unbuilt) == 0 && t.Mark() == nil }))
	if !slices.ContainsFunc(inView, func(i int) bool { return !p.hasPassed(p.tables[i].Mark()) }) {
		p.addFor(CatchUpReadView, inView)
	}
}

func (p *pass) finishCopies() {
	p.addFor(AddForeignKeys, p.where(func(t *Table) bool {
		return t.Live() && t.Plan.LacksForeignKeys && !slices.ContainsFunc(t.Parents, isOnItsWay)
	}))

	p.addIf(CollectIndexBuild, p.IndexBuild == Built)
	if unbuilt := p.where(func(t *Table) bool { return t.Copied() && len(t.Plan.Unbuilt) > 0 }); len(unbuilt) > 0 && p.IndexBuild == NoBuild {
		p.addFor(BuildIndexes, unbuilt)
	}

	catchingUp := func(t *Table) bool { return t.State() == tablestate.CatchingUp && t.Plan.Method == tablestate.ByChunks }
	caughtUp := func(t *Table) bool { return catchingUp(t) && p.FileKnown && t.MayGoLive(p.Position) == nil }
	p.addFor(MarkCopied, p.where(func(t *Table) bool { return catchingUp(t) && t.Mark() == nil }))
	p.addFor(ReplaceTables, p.where(func(t *Table) bool { return t.Plan.Into.Helper() && caughtUp(t) }))
	p.addFor(GoLive, p.where(func(t *Table) bool { return !t.Plan.Into.Helper() && caughtUp(t) }))
	p.addFor(FinishMerges, p.where(func(t *Table) bool {
		return t.Live() && (t.Plan.Into == tablestate.MergedStage || t.Plan.Load.NextWindow != "")
	}))
}

// isOnItsWay reports whether a parent is not yet live with all its indexes, but will be without a person's help. A foreign key
// waits for such a parent.
func isOnItsWay(parent *tablestate.Table) bool {
	return !parent.Stopped() && (!parent.Live() || len(parent.Plan.Unbuilt) > 0)
}

func (p *pass) assertInvariants() {
	for _, action := range p.actions {
		switch action.Kind {
		case PlanCopies:
			for _, i := range action.Tables {
				t := p.tables[i]
				members := slices.DeleteFunc(slices.Clone(action.Tables), func(j int) bool { return t.Group == 0 || p.tables[j].Group != t.Group })
				reached := t.Mark() != nil && p.Position.Covers(*t.Mark())
				invariant.Assert(reached && len(members) == t.GroupSize, "schedule 1: a copy is planned only once replay has reached its mark, and for a whole group")
			}
		case OpenReadView, CopyChunks, RepairRows:
			invariant.Assert(p.hasPassed(&p.StreamOpened), "schedule 2: no chunk is read before replay has passed the stream's opening")
		case CatchUpReadView:
			invariant.Assert(len(action.Tables) == len(p.where(func(t *Table) bool { return t.InView })), "schedule 3: the tables of one read view go live together")
		default:
		}
	}
}

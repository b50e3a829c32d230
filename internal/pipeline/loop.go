package pipeline

import (
	"context"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/session"
	"github.com/replicatord/replicatord/internal/startup"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/verify"
)

// loop is a leader's work: a step of replay, then the actions that are due, and so on.
type loop struct {
	session  *session.Session
	parts    *session.Leader
	pipeline *Pipeline
	// polledAt is when requests were last read. It is zero when they must be read again at once.
	polledAt time.Time
}

func newLoop(a *Attempt) *loop {
	l := &loop{session: a.Session, parts: a.Leader, pipeline: a.pipeline}
	l.parts.Verifier.Finished = func() { l.polledAt = time.Time{} }
	return l
}

// run returns nil once the goal is reached.
func (l *loop) run(ctx context.Context) error {
	for !l.reachedGoal() {
		if err := l.replay(ctx); err != nil {
			return err
		}
		if l.parts.Replayer.InsideTransaction() {
			continue
		}
		if err := l.runDueWork(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *loop) replay(ctx context.Context) error {
	if !l.parts.Reader.Ended() {
		return l.parts.Replayer.Step(ctx, schedule.PaceOf(l.describe(l.session.Tables.Unsettled()), l.facts(), time.Now()))
	}
	// The reader has stopped at --until. Work that needs no more of the binlog goes on.
	if err := l.session.Until.CheckCopiesCanEnd(); err != nil {
		return err
	}
	return clock.Sleep(ctx, schedule.Waiting.Patience())
}

// runDueWork makes one pass over the kinds of action. Each action changes what is due, so the schedule is asked again after it.
func (l *loop) runDueWork(ctx context.Context) error {
	for from := schedule.PollRequests; ; {
		unsettled := l.session.Tables.Unsettled()
		due := schedule.Next(l.describe(unsettled), l.facts(), time.Now())
		at := slices.IndexFunc(due, func(a schedule.Action) bool { return a.Kind >= from })
		if at < 0 {
			break
		}
		tables := make([]*tableset.Table, len(due[at].Tables))
		for i, index := range due[at].Tables {
			tables[i] = unsettled[index]
		}
		invariant.Assert(!l.parts.Replayer.InsideTransaction(), "pipeline 2: actions run only between two source transactions")
		if err := l.perform(ctx, due[at].Kind, tables); err != nil {
			return err
		}
		from = due[at].Kind + 1
	}
	l.parts.Reader.UpdateDelay()
	l.session.Until.EndOnRelay(l.parts.Reader)
	return l.session.Until.Aim(ctx)
}

func (l *loop) perform(ctx context.Context, kind schedule.Kind, tables []*tableset.Table) error {
	switch parts := l.parts; kind {
	case schedule.PollRequests:
		return l.pollRequests(ctx)
	case schedule.AdmitNewTables:
		return parts.Follower.AdmitNewTables(ctx)
	case schedule.MarkPending, schedule.MarkReadView, schedule.MarkCopied:
		return l.mark(ctx, tables)
	case schedule.PlanCopies:
		return parts.Preparer.Prepare(ctx, tables)
	case schedule.ServeRound:
		return parts.Copier.ServeRound(ctx)
	case schedule.ReleaseWorkers:
		parts.Repairer.Stop()
		parts.Copier.ReleaseWorkers()
	case schedule.OpenReadView:
		return parts.Views.Open(ctx, tables)
	case schedule.CopyChunks:
		return parts.Copier.BeginRound(ctx, tables)
	case schedule.RepairRows:
		return parts.Repairer.Step(ctx, tables)
	case schedule.CatchUpReadView:
		return parts.Views.CatchUp(ctx)
	case schedule.AddForeignKeys:
		return parts.Follower.AddForeignKeys(ctx, tables)
	case schedule.CollectIndexBuild:
		return parts.Indexes.Collect(ctx)
	case schedule.BuildIndexes:
		parts.Indexes.Start(ctx, tables)
	case schedule.ReplaceTables:
		for one := range slices.Chunk(tables, 1) {
			if !parts.Finisher.MayGoLive(ctx, one) {
				continue
			}
			if err := parts.Finisher.GoLive(ctx, one); err != nil {
				return err
			}
		}
	case schedule.GoLive:
		return parts.Finisher.GoLive(ctx, tables)
	case schedule.FinishMerges:
		return parts.Finisher.FinishMerges(ctx, tables)
	case schedule.CheckTargetReplica:
		return parts.Replica.Check(ctx)
	case schedule.Audit:
		return parts.Auditor.Step(ctx)
	case schedule.ResolveDoubts:
		return parts.Resolver.Step(ctx)
	case schedule.Verify:
		return parts.Verifier.Step(ctx)
	case schedule.KeepObjects:
		return parts.Objects.Step(ctx)
	case schedule.SaveRecords:
		return parts.Transaction.Commit(ctx, target.Update{})
	}
	return nil
}

func (l *loop) pollRequests(ctx context.Context) error {
	work, err := l.session.Store.Work(ctx)
	if err == nil {
		err = l.serveCutover(ctx, work)
	}
	if err == nil {
		err = l.parts.Verifier.TakeRequests(ctx, work)
	}
	if err != nil {
		return err
	}
	l.polledAt = time.Now()
	if err := l.parts.Objects.TakeRequests(ctx, work.Requests); err != nil {
		return err
	}
	if restarted, err := startup.Serve(ctx, l.session, work.Requests); err != nil || !restarted {
		return err
	}
	return l.parts.Reader.Open(ctx)
}

// mark notes the present end of the binlog as the position that replay must reach before the tables' next step.
func (l *loop) mark(ctx context.Context, tables []*tableset.Table) error {
	head, err := l.session.Source.Head(ctx)
	if err != nil {
		return err
	}
	for _, t := range tables {
		t.Do(tablestate.MarkSet{At: head})
	}
	return nil
}

// reachedGoal reports whether nothing more can be done towards the goal.
func (l *loop) reachedGoal() bool {
	tables, reader := l.session.Tables, l.parts.Reader
	switch {
	case l.parts.Replayer.InsideTransaction(), (l.pipeline.Awaited == nil || l.pipeline.Role == Verifying) && l.parts.Objects.Busy(l.session.Goal.Position()):
		return false
	case l.pipeline.Role == Verifying:
		return !l.polledAt.IsZero() && !verify.Awaits(l.parts.Verifier.Waiting(), l.pipeline.Verification)
	}
	return tables.Idle() && (reader.Ended() || tables.New.Admitted && l.session.Until.Reached(reader) && !l.awaitsEvidence())
}

// awaitsEvidence reports whether a table may be wrong in a way that the session has yet to look into.
func (l *loop) awaitsEvidence() bool {
	return len(l.parts.Auditor.Restarts) > 0 || l.parts.Auditor.Pending() ||
		slices.ContainsFunc(l.session.Tables.Doubts.Live(), func(t *tableset.Table) bool { return t.AwaitsComparison(l.pipeline.Awaited, l.parts.Reader.Delaying()) })
}

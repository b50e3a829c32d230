package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/clock"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// SchemaFollower keeps the target's tables and their records in step with the source's. Package schemachange has the real one.
type SchemaFollower interface {
	// Follow works out what a statement does to the target, and changes no table there. With
	// filled set, the statement is a CREATE TABLE whose rows follow in the same transaction.
	Follow(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, filled bool) error
	// FollowCreateSelect is Follow for a CREATE TABLE … SELECT that was logged as a statement, and so without columns or rows.
	FollowCreateSelect(ctx context.Context, c *tableset.SchemaChange, table schema.Name, end position.Position) error
	// Admit has a chosen table copied to the destinations that have no record.
	Admit(ctx context.Context, c *tableset.SchemaChange, table schema.Name) error
	// AdmitNewTables admits the tables that had no record when the session began, and commits.
	AdmitNewTables(ctx context.Context) error
	// Commit runs a change's DDL, and commits its records with the checkpoint.
	Commit(ctx context.Context, c *tableset.SchemaChange) error
}

// Guard sees each of the main reader's batches before it is written. Its error keeps that from happening.
type Guard func(ctx context.Context, b *change.Batch) error

// Replayer applies the main reader's batches.
type Replayer struct {
	Reader      *Reader
	Transaction *Transaction
	Rows        *RowWriter
	Parallel    *Parallel
	XA          *XA
	Schema      SchemaFollower
	Tables      *tableset.Set
	Recovery    *Recovery
	Guards      []Guard
	// AfterCheckpoint runs between two source transactions, right after a sign of life from the source.
	AfterCheckpoint func(ctx context.Context) error
	Log             *zap.Logger

	main Feed
	// inside is set between two batches of one source transaction.
	inside bool
	// unfinished counts the whole transactions that came in the batches of one that has not ended.
	unfinished int
	// statementApplied is set if a statement of the present source transaction has changed the target or its state.
	statementApplied bool
	statementWrites  statementWrites
}

// InsideTransaction reports whether replay is in the middle of a source transaction. No other work may be done then.
func (r *Replayer) InsideTransaction() bool { return r.inside }

// Step applies the next batch, if one is ready soon enough for the pace. While bulk work is
// due, it keeps on for as long as it is behind, but no longer than a round of that work lasts.
// It also goes on while later batches have begun early, so that no other work ever meets those.
func (r *Replayer) Step(ctx context.Context, pace schedule.Pace) error {
	if r.Tables.SnapshotOnly {
		return clock.Sleep(ctx, min(pace.Patience(), schedule.Waiting.Patience()))
	}
	defer r.Parallel.abandon()
	for start := time.Now(); ; {
		r.Parallel.prepare()
		b, err := r.Reader.stream.NextWithin(pace.Patience())
		if b == nil {
			r.Parallel.abandon()
		}
		switch held := r.Reader.held.Load(); {
		case errors.Is(err, binlog.ErrUntil):
			r.Reader.ended = true
			return nil
		case err != nil:
			return r.handleReadError(ctx, err)
		case b == nil && held != nil && !r.inside:
			r.Transaction.Checkpoint.Lag = r.Reader.Source.Age(*held)
			return r.checkpoint(ctx)
		case b == nil:
			return nil
		}
		err = r.Parallel.replay(ctx, b, r.inside, start.Add(r.overlapTime(pace)), func(early *earlyWrite) error {
			r.Rows.early = early
			defer func() { r.Rows.early = nil }()
			return r.apply(ctx, b)
		})
		if err != nil {
			return err
		}
		if !r.inside {
			r.Tables.Chunks().Serve()
		}
		if r.Parallel.hasBegunMore() {
			continue
		}
		if !r.inside && r.Reader.canAdoptGTIDs() {
			return r.Reader.Open(ctx)
		}
		if pace != schedule.Busy || !r.seemsBehind(b) || time.Since(start) > schedule.Round {
			return nil
		}
	}
}

// overlapTime is for how long a step may keep beginning batches before their turn. Other work waits until all those have committed,
// and some writers are idle meanwhile.
func (r *Replayer) overlapTime(pace schedule.Pace) time.Duration {
	if pace == schedule.Busy || slices.ContainsFunc(r.Tables.Unsettled(), (*tableset.Table).AwaitsChunks) {
		return schedule.Round
	}
	return 4 * schedule.Round
}

// seemsBehind reports whether more batches are likely to be ready. A small batch does not
// show that none is, since each statement and each XA transaction ends one.
func (r *Replayer) seemsBehind(last *change.Batch) bool {
	return last.Statement != nil || last.XA != "" || last.Size() >= r.Rows.BatchBytes/2 ||
		r.Reader.Delay == 0 && r.Transaction.Checkpoint.Lag > 2*schedule.Round
}

func (r *Replayer) apply(ctx context.Context, b *change.Batch) error {
	if b.End.Server != r.Tables.Servers.Source.Identity {
		return server.ErrMoved()
	}
	c := r.Tables.NewChange()
	err := r.guard(ctx, b)
	if err == nil {
		err = r.write(ctx, &r.main, b)
	}
	if err == nil && b.Statement != nil {
		err = r.followStatement(ctx, c, b)
	}
	if err == nil && !b.Open {
		err = r.finishWrites(ctx, c, b)
	}
	r.statementApplied = r.statementApplied || !c.Empty()
	r.unfinished += b.Transactions
	r.inside = b.Open
	switch {
	case err != nil && b.Open:
		return r.bisect(err, 1)
	case err != nil:
		return r.bisect(err, 0)
	case !b.Open:
		r.advance(b)
	}
	if !c.Empty() {
		err = r.Schema.Commit(ctx, c)
	}
	if err != nil || b.Open {
		return err
	}
	stored, unstored := r.Transaction.Checkpoint.stored, r.Transaction.Checkpoint.unstored
	return r.splitLargeCommit(r.checkpoint(ctx), stored, unstored)
}

// guard raises the doubts that a batch calls for, and fails if it must not be written.
func (r *Replayer) guard(ctx context.Context, b *change.Batch) error {
	hints := r.Reader.stream.Hints()
	r.XA.Reach.NoteBatch(b, hints.XATables)
	for _, name := range hints.MergeParts {
		r.Tables.Doubts.RaiseAll(name, tableset.RowsInDoubt(doubt.MergeWrite, "it may have been written through a MERGE table"))
	}
	if err := r.Transaction.loops.follow(r.Tables, hints.Markers); err != nil {
		return err
	}
	if err := guardGuessedValues(r.Tables, hints.Guessed); err != nil {
		return err
	}
	for _, guard := range r.Guards {
		if err := guard(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

// write puts a batch's rows into the open transaction, or stores them if they wait for an XA COMMIT.
func (r *Replayer) write(ctx context.Context, f *Feed, b *change.Batch) (err error) {
	if f.holdsBack(b) {
		err = r.XA.store(ctx, f, b)
	} else {
		err = r.Rows.write(ctx, f, b)
	}
	if err == nil && !b.Open {
		r.Transaction.noteEnd()
	}
	return err
}

func (r *Replayer) followStatement(ctx context.Context, c *tableset.SchemaChange, b *change.Batch) error {
	d, err := r.Reader.Binlog.Parse(ctx, b.Statement)
	for _, ref := range d.Changed() {
		for _, t := range r.Tables.Of(d.Table(ref)) {
			r.Tables.Chunks().Withdraw(t.Slot())
		}
	}
	switch {
	case err != nil || b.Statement.Session.Provisional:
		return err
	case b.Statement.Writes:
		return r.passWrite(ctx, d, b)
	case isXAOutcome(d):
		r.statementApplied = r.XA.hasRows(d.Name)
		return r.XA.followOutcome(ctx, c, &r.main, d, b.End)
	}
	r.Reader.Statements.Forget()
	r.XA.Reach.NoteDDL(d)
	r.restartViewBelow(c, d)
	r.Reader.forgetAncestors(d)
	r.noteSequence(d)
	r.statementApplied = len(d.Changed()) > 0 && !r.Tables.Ledger.Empty() // The ledger follows tables that are not chosen too.
	switch {
	case d.Kind == ddl.Passive:
		return nil
	case r.Transaction.HasWrites() && slices.ContainsFunc(d.Changed(), func(ref ddl.Ref) bool { return r.Tables.Rules.Chooses(d.Table(ref)) }):
		return fault.New(fault.Unsupported, fmt.Sprintf("the %s at %s follows rows in one transaction", d.Verb, d.Logged.At), "run `replicatord refresh --all --in-place`")
	}
	c.Commit = b.Statement.Commit
	return r.Schema.Follow(ctx, c, d, b.Open)
}

// advance moves the checkpoint past a batch that ends a transaction.
func (r *Replayer) advance(b *change.Batch) {
	checkpoint, bisect := r.Transaction.Checkpoint, &r.Recovery.bisect
	// A new server's position must be stored before a chunk of that server's is. And a bisection commits each of its batches.
	if b.End.Server != checkpoint.Position.Server || bisect.Transactions > 0 && r.unfinished > 0 {
		r.Transaction.noteWrite(false)
	}
	end := b.End
	end.Provenance = r.provenanceAfter(end)
	checkpoint.advance(end, r.unfinished, b.Time, r.Reader.Source.Age(b.Time))
	checkpoint.Lag = max(checkpoint.Lag, r.staleness())
	bisect.Transactions = max(0, bisect.Transactions-r.unfinished)
	r.unfinished = 0
}

// staleness is for how long the source may have had commits beyond the end of what is read. A relay can tell that only of the
// server which it follows. On a relay alone, nothing shows that this server is still the source, or still replicates from it.
func (r *Replayer) staleness() time.Duration {
	staleness := r.Reader.stream.Hints().Staleness
	if r.Tables.OnRelayAlone() {
		return max(staleness, time.Since(r.Transaction.Checkpoint.completeAt))
	}
	return staleness
}

// checkpoint commits, if that is due.
func (r *Replayer) checkpoint(ctx context.Context) error {
	tx, newTables := r.Transaction, &r.Tables.New
	switch {
	case !tx.checkpointDue():
	case !newTables.Admitted && len(newTables.Names) > 0 && !r.Tables.OnRelayAlone() && tx.Checkpoint.Position.Covers(newTables.Mark):
		return r.Schema.AdmitNewTables(ctx) // in this commit, so that `wait` cannot miss those tables
	default:
		tx.progressed = true
		if err := tx.Commit(ctx, target.Update{}); err != nil {
			return err
		}
	}
	invariant.Assert(!tx.HasWrites(), "replay 4: the stored position lags behind only by transactions that wrote nothing")
	return r.AfterCheckpoint(ctx)
}

// ApplyToView writes a batch of the second reader that catches a read view up, and commits at the end of a transaction.
func (r *Replayer) ApplyToView(ctx context.Context, f *Feed, b *change.Batch) error {
	if b.End.Server != r.Tables.Servers.Source.Identity {
		return server.ErrMoved()
	}
	if err := r.write(ctx, f, b); err != nil {
		return err
	}
	if b.Statement != nil {
		d, err := r.Reader.Binlog.Parse(ctx, b.Statement)
		if err == nil && isXAOutcome(d) {
			err = r.XA.end(ctx, f, d.Name, d.Kind, b.Statement.Commit)
		}
		if err != nil {
			return err
		}
	}
	if b.Open || !r.Transaction.HasWrites() {
		return nil
	}
	return r.Transaction.Commit(ctx, target.Update{})
}

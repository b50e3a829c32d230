package replay

import (
	"cmp"
	"context"
	"time"

	"github.com/replicatord/replicatord/internal/cascade"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/monitoring/metrics"
	"github.com/replicatord/replicatord/internal/objectstate"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/schema"
)

// checkpointInterval is how often a position is saved that no row has moved.
const checkpointInterval = 500 * time.Millisecond

// Transaction is the leader's open transaction on the target, and the one place that commits.
type Transaction struct {
	Target     Target
	Tables     *tableset.Set
	Checkpoint *Checkpoint
	Binder     *Binder
	Meter      *metrics.Meter
	// BeforeCommit, unless it is nil, is shown the tables whose rows are about to commit.
	BeforeCommit func(written []*tableset.Table)
	// BeforeCheckpoint, unless it is nil, may add writes to each transaction that stores the checkpoint.
	BeforeCheckpoint func(ctx context.Context) error
	// ChangedObjects, unless it is nil, returns the ledger of objects if that must be stored with the next checkpoint.
	ChangedObjects func() *objectstate.Ledger

	contents contents
	written  writtenTables
	// counts holds the changes that the tables have taken.
	counts map[*schema.Table]*metrics.Changes
	loops  loopDetector

	committedAt, replayedRowsAt time.Time
	storedIntent                *target.Intent
	progressed                  bool
	// broken is the error of a commit that should have stored records. They count as stored in memory, so the session must end.
	broken error
	// scans is what explicit cascades have read of the target, which a rollback may make untrue.
	scans cascade.ScanCache
}

// contents is what the open transaction holds.
type contents uint8

const (
	empty contents = iota
	// wholeTransactions must be committed before replay waits again.
	wholeTransactions
	// partOfTransaction cannot be committed until the rest of that source transaction has come.
	partOfTransaction
)

// Begin starts the clock for the first checkpoint. Call it once the lease is held.
func (t *Transaction) Begin() { t.committedAt = time.Now() }

// HasWrites reports whether the open transaction holds anything.
func (t *Transaction) HasWrites() bool { return t.contents != empty }

// ReplayedRowsAt returns when replay has last committed rows.
func (t *Transaction) ReplayedRowsAt() time.Time { return t.replayedRowsAt }

// Progressed reports whether replay has committed a checkpoint or a schema change.
func (t *Transaction) Progressed() bool { return t.progressed }

// NeedsCommit reports whether a run must commit before it ends: it has uncommitted writes or a newer checkpoint, or replay has
// not committed yet in this session.
func (t *Transaction) NeedsCommit() bool {
	return t.HasWrites() || t.Checkpoint.changed || !t.progressed
}

// noteWrite is for a write on behalf of a source transaction, which may not have ended.
func (t *Transaction) noteWrite(unfinished bool) {
	t.contents = max(t.contents, wholeTransactions)
	if unfinished {
		t.contents = partOfTransaction
	}
}

// noteEnd says that the source transaction which was being written has ended.
func (t *Transaction) noteEnd() { t.contents = min(t.contents, wholeTransactions) }

// Write runs statements that move rows between tables of the target.
func (t *Transaction) Write(ctx context.Context, moves ...transform.RowStatement) error {
	t.noteWrite(false)
	return t.Target.Write(ctx, moves...)
}

// NoteWritten says that rows have been written to a table, through its present binding. The next commit checks that the table is unchanged.
func (t *Transaction) NoteWritten(table *tableset.Table) {
	table.Writes++
	t.written.add(table, table.Binding)
}

// checkpointDue reports whether to commit now: if rows were written, and now and then if none were.
// That renews the lease by writing, which unlike a ping fails on a server that has turned read-only.
func (t *Transaction) checkpointDue() bool {
	if t.HasWrites() || t.Tables.HasUnsaved() {
		return true
	}
	since := time.Since(t.committedAt)
	return since >= checkpointInterval && (t.Checkpoint.changed || since >= t.Tables.Names.Silence()/3)
}

// Commit stores an update together with the checkpoint, and with the rows that have led there.
func (t *Transaction) Commit(ctx context.Context, u target.Update) error {
	point, err := t.checkpointPoint(ctx)
	if err != nil {
		return err
	}
	t.stamp(&u, nil)
	start := time.Now()
	if err := point.commit(ctx, u, nil, t.takeSchemaCheck(ctx)); err != nil {
		return err
	}
	t.Meter.Commit(time.Since(start))
	return nil
}

// Stamp puts the checkpoint into an update that commits only after some DDL has run on the altered tables.
// The rows so far commit before that DDL, so their tables are checked now.
func (t *Transaction) Stamp(ctx context.Context, u *target.Update, altered []*tableset.Table) (CommitPoint, error) {
	point, err := t.checkpointPoint(ctx)
	if err != nil {
		return point, err
	}
	t.stamp(u, altered)
	point.stamped = true
	if check := t.takeSchemaCheck(ctx); check != nil {
		fingerprints, err := t.Binder.Catalog.Fingerprints(ctx, check.Tables...)
		if err != nil {
			return point, err
		}
		return point, check.Approve(fingerprints)
	}
	return point, nil
}

// checkpointPoint is CommitPoint for a commit that stores the checkpoint.
func (t *Transaction) checkpointPoint(ctx context.Context) (CommitPoint, error) {
	point, err := t.CommitPoint()
	if err == nil && t.BeforeCheckpoint != nil {
		err = t.BeforeCheckpoint(ctx)
	}
	return point, err
}

func (t *Transaction) stamp(u *target.Update, altered []*tableset.Table) {
	if t.BeforeCommit != nil {
		t.BeforeCommit(t.written.tables)
	}
	u.Writes = t.takeWrites(altered)
	t.Checkpoint.stamp(u)
	u.Tables = t.Tables.WithUnsaved(u.Tables)
	if len(u.Tables) > 0 && !t.Tables.Ledger.Empty() {
		t.Tables.ShowLedger(u.Tables)
	}
	u.Withheld = t.Tables.Ledger.TakeChanged()
	if t.ChangedObjects != nil {
		u.Objects = cmp.Or(u.Objects, t.ChangedObjects())
	}
	t.Tables.StampListing(u)
	for _, n := range t.counts {
		u.Rows += int64(n.Inserts + n.Updates + n.Deletes)
	}
}

// CommitPoint is the permission to commit. It exists only between two source transactions, and lasts until replay goes on.
type CommitPoint struct {
	of *Transaction
	// stamped is set if the update that follows the DDL holds the checkpoint. Only its commit counts as progress.
	stamped bool
}

// CommitPoint fails inside a source transaction. It also fails for good once a commit of records has failed or a record has
// refused an event, because the records in memory can then no longer be trusted.
func (t *Transaction) CommitPoint() (CommitPoint, error) {
	if t.contents == partOfTransaction {
		invariant.Assert(false, "replay 2: nothing commits inside a source transaction")
		return CommitPoint{}, fault.New(fault.Internal, "a commit was asked for inside a source transaction", "report this as a bug")
	}
	return CommitPoint{of: t}, cmp.Or(t.broken, t.Tables.Err())
}

// StoreIntent commits all that has been written, together with the DDL that is about to run.
func (p CommitPoint) StoreIntent(ctx context.Context, intent *target.Intent) error {
	return p.commit(ctx, target.Update{Writes: intent.Done.Writes}, intent, nil)
}

// HasStored reports whether the last commit has left this intent on the target.
func (p CommitPoint) HasStored(intent *target.Intent) bool { return p.of.storedIntent == intent }

// Commit commits an update as it is, and clears the stored intent.
func (p CommitPoint) Commit(ctx context.Context, u target.Update) error {
	if err := p.commit(ctx, u, nil, nil); err != nil {
		return err
	}
	p.of.progressed = p.of.progressed || p.stamped
	return nil
}

func (p CommitPoint) commit(ctx context.Context, u target.Update, intent *target.Intent, check *target.SchemaCheck) error {
	t := p.of
	if _, err := t.CommitPoint(); err != nil {
		return err
	}
	invariant.Assert(len(t.counts) == 0 || u.Position != nil || intent != nil && intent.Done.Position != nil, "replay 1: rows commit with their position")
	t.contents = empty
	t.withdrawStored(u, intent)
	err := t.Target.Commit(ctx, u, intent, check)
	t.Tables.Chunks().EndWrites(err == nil)
	if err != nil {
		if len(u.Tables) > 0 || u.Withheld != nil || u.Objects != nil { // A verification gets over any other failed commit.
			t.broken = err
		}
		return err
	}
	t.committedAt, t.storedIntent = time.Now(), intent
	if u.Rows > 0 {
		t.replayedRowsAt = t.committedAt
	}
	if u.Position != nil {
		t.Meter.Transactions(u.Transactions)
		for definition, n := range t.counts {
			t.Meter.Rows(definition.Name.String(), *n)
		}
		clear(t.counts)
	}
	return nil
}

// withdrawStored keeps chunks from writing their progress into records that a commit replaces.
func (t *Transaction) withdrawStored(u target.Update, intent *target.Intent) {
	if intent != nil {
		t.withdrawStored(intent.Done, nil)
	}
	for _, record := range u.Tables {
		t.Tables.Chunks().Withdraw(record.Slot())
	}
	for _, slot := range u.Forget {
		t.Tables.Chunks().Withdraw(slot)
	}
}

// Rollback undoes the open transaction.
func (t *Transaction) Rollback(ctx context.Context) error {
	t.contents, t.written = empty, writtenTables{}
	clear(t.counts)
	t.scans.Forget()
	t.Tables.Chunks().EndWrites(false)
	return cmp.Or(t.broken, t.Target.Rollback(ctx))
}

// ChunkWriter returns the nth of the connections on which a copy writes.
func (t *Transaction) ChunkWriter(n int) ChunkWriter { return t.Target.ChunkWriter(n) }

// BeginRound has replay tell a round of chunks of its writes, until the set's Round is nil again.
func (t *Transaction) BeginRound(round tableset.ChunkRound) error {
	err := t.checkEmpty()
	if err == nil {
		t.Tables.Round = round
	}
	return err
}

// WhileResting runs a round of a repair, during which nothing is replayed or committed here.
func (t *Transaction) WhileResting(round func()) error {
	err := t.checkEmpty()
	if err == nil {
		round()
	}
	return err
}

func (t *Transaction) checkEmpty() error {
	_, err := t.CommitPoint()
	invariant.Assert(err != nil || t.contents == empty, "replay 3: a round of a copy or a repair begins only while the open transaction is empty")
	return err
}

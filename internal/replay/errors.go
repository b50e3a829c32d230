package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// bisect finds the source transaction that a permanent error came from. The candidates are the transactions since the stored
// position, plus more of them that replay has not counted yet. If there are several, it returns ErrReload, and the next attempt
// replays them in smaller batches. If there is one, it returns the error with the position before that transaction.
func (r *Replayer) bisect(err error, more int) error {
	f := *fault.From(err)
	if f.Code.Transient() || f.Code == fault.Paused || errors.Is(err, ErrReload) {
		return err
	}
	checkpoint := r.Transaction.Checkpoint
	if candidates := checkpoint.unstored + r.unfinished + more; candidates > 1 {
		r.Recovery.bisect = binlog.BatchLimit{Transactions: candidates, MaxPerBatch: max(1, candidates/8)}
		r.Log.Warn("looking for the transaction at fault", zap.Int("among", candidates), zap.String("code", string(f.Code)), zap.String("cause", f.Message))
		return ErrReload
	}
	f.Position = checkpoint.stored.String()
	return &f
}

// splitLargeCommit is for the error of a commit that held some transactions. If together they exceed a limit of the
// target's, it returns ErrReload, and the next attempt commits fewer at a time. Before is the position that is still stored.
func (r *Replayer) splitLargeCommit(err error, before position.Position, transactions int) error {
	// The backlog after those transactions is likely to be like them, and each refusal wastes a whole batch.
	const smallerBatchesFor = 16
	if !fault.Is(err, fault.ServerLimit) || transactions == 0 {
		return err
	}
	f := *fault.From(err)
	if transactions > 1 {
		r.Recovery.bisect = binlog.BatchLimit{Transactions: smallerBatchesFor * transactions, MaxPerBatch: max(1, transactions/4)}
		r.Log.Warn("committing fewer transactions at a time", zap.Int("refused", transactions), zap.String("cause", f.Message))
		return ErrReload
	}
	f.Position = before.String()
	return &f
}

// handleReadError gets past an error of the reader if another connection, or a new copy of one table, fixes it.
func (r *Replayer) handleReadError(ctx context.Context, err error) error {
	if errors.Is(err, stream.ErrReopen) {
		return r.reopen(ctx)
	}
	if fault.IsTransient(err) || errors.Is(err, ErrReload) {
		return cmp.Or(r.storePosition(ctx), err)
	}
	if cascade, ok := errors.AsType[*unloggedCascade](err); ok {
		return r.handleUnloggedCascade(ctx, cascade)
	}
	failure, ok := errors.AsType[*binlog.TableError](err)
	if !ok && fault.Is(err, fault.BinlogFormat) {
		return r.bisect(err, 1)
	}
	if !ok {
		return err
	}
	name := r.Tables.Rules.SourceName(failure.Table.Database, failure.Table.Table)
	if r.Rows.Sequences.giveUp(name, err) {
		return r.reopen(ctx)
	}
	if r.Reader.decodesAncestor(name) {
		f := *fault.From(err)
		f.Remedy = "its rows are read for the cascades that they set off; pass this change with `replicatord skip` and run `replicatord verify --repair`, or set orphans: accept"
		return r.bisect(&f, 1)
	}
	if !r.copyFixes(name, err) {
		return r.bisect(fault.About(name, err), 1)
	}
	if err := r.abandonTransaction(ctx); err != nil {
		return err
	}
	c := r.Tables.NewChange()
	if r.Tables.Has(name) {
		c.RecopyAll(name, fault.From(err).Message)
	} else if err := r.Schema.Admit(ctx, c, name); err != nil {
		return err
	}
	return r.commitAndReopen(ctx, c)
}

// copyFixes reports whether a new copy of a table fixes an error about its rows.
func (r *Replayer) copyFixes(name schema.Name, err error) bool {
	records := r.Tables.Of(name)
	if fault.Is(err, fault.BinlogRowImage) {
		return len(records) > 0 && tableset.All(records, func(t *tableset.Table) bool { return t.Definition == nil })
	}
	return errors.Is(err, binlog.ErrUnknownMember) || errors.Is(err, errUntrackedTable) || !slices.ContainsFunc(records, (*tableset.Table).Live)
}

// reopen reads on from the last whole transaction.
func (r *Replayer) reopen(ctx context.Context) error {
	if r.inside {
		if err := r.abandonTransaction(ctx); err != nil {
			return err
		}
	}
	if err := r.storePosition(ctx); err != nil {
		return err
	}
	return r.Reader.Open(ctx)
}

// storePosition is for a session that may end at the end of a relay's files. The next one chooses where to read by the stored
// position, and must not come back for transactions that wrote nothing.
func (r *Replayer) storePosition(ctx context.Context) error {
	_, hasRelays := r.Reader.Binlog.Server.(stream.Mover)
	if !hasRelays || r.inside || r.Transaction.Checkpoint.unstored == 0 {
		return nil
	}
	return r.Transaction.Commit(ctx, target.Update{})
}

// abandonTransaction rolls back the source transaction that is open. Its rows come again once the reader is reopened.
func (r *Replayer) abandonTransaction(ctx context.Context) error {
	r.inside, r.unfinished, r.main = false, 0, Feed{}
	r.XA.forgetUnfinished()
	return r.Transaction.Rollback(ctx)
}

func (r *Replayer) commitAndReopen(ctx context.Context, c *tableset.SchemaChange) error {
	if err := r.Schema.Commit(ctx, c); err != nil {
		return err
	}
	return r.Reader.Open(ctx)
}

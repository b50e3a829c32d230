package visibility

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// Source is what a Prover asks the source. *source.Source documents the methods.
type Source interface {
	Head(ctx context.Context) (position.Position, error)
	Visible(ctx context.Context, p position.Position) (source.Visibility, error)
	HeadVisible(ctx context.Context, head position.Position) (source.Visibility, error)
	Committing(ctx context.Context) (source.Committing, error)
	PreparedXA(ctx context.Context) (xids []string, permitted bool, err error)
	// OpenView connects a view that has not begun, and that may be held for long. It shows the rows that meet a condition, or with "" all.
	OpenView(ctx context.Context, where string) (View, error)
}

// View is a read view on the source.
type View interface {
	// Begin opens the view without asking for its position. First is the table that will be read first.
	Begin(first *schema.Table) error
	// BeginBetweenMarks opens the view anew, and returns what the server said right before and after that.
	BeginBetweenMarks(listXA bool) (source.Bracket, error)
	// Probe looks up the rows of some transactions in this view and in a reference view, which may be nil.
	Probe(p *snapshot.Prober, reference View, transactions []snapshot.Uncertain) (snapshot.Evidence, error)
	// Read replaces a chunk's rows with the table's next ones. Each table must be read to its end before the next.
	Read(t *schema.Table, bytes int, chunk *change.Chunk) error
	// End ends the view and keeps its connections. Show gives it another condition for its next use.
	End() error
	Show(where string)
	Close()
}

// Prover makes the proofs of this package.
type Prover struct {
	Tables     *tableset.Set
	Source     Source
	Profile    source.Profile
	Binlog     *stream.Binlog
	Checkpoint *replay.Checkpoint
	XA         *replay.XA
	Log        *zap.Logger
	Hook       testhook.Hook

	// provedXA is set after the session's first proof about XA transactions.
	provedXA bool
}

// Replayed tells whether the source's readers see all that has been replayed or skipped.
func (p *Prover) Replayed(ctx context.Context) (source.Visibility, error) {
	seen, err := p.Source.Visible(ctx, p.Checkpoint.Position)
	if seen == source.AskRows && err == nil {
		seen, err = p.visibleByCount(ctx, p.Checkpoint.Position)
	}
	if seen == source.NotYet || err != nil || p.Profile.SnapshotOnly || !p.Profile.XACommitsLate() {
		return seen, err
	}
	if ended, err := p.xaCommitsEnded(ctx); !ended {
		return source.NotYet, err
	}
	return seen, nil
}

// visibleByCount is the proof for a file position on a MySQL source that is never idle: more
// transactions have been logged since than are committing. It needs commits to be in order.
func (p *Prover) visibleByCount(ctx context.Context, at position.Position) (source.Visibility, error) {
	head, err := p.Source.Head(ctx)
	if err != nil {
		return source.NotYet, err
	}
	committing, err := p.Source.Committing(ctx)
	switch {
	case err != nil:
		return source.NotYet, err
	case committing.Count == 0:
		return source.Visible, nil
	case !committing.Ordered:
		return source.AskRows, nil
	case at.Passed(head):
		return source.NotYet, nil
	}
	c, logged := p.Binlog.Range(at, head, stream.NoTables), 0
	err = p.Binlog.Scan(ctx, c, func(b *change.Batch, _ *translate.DDL) error {
		logged += b.Transactions
		if committing.Excludes(logged) {
			return binlog.ErrUntil
		}
		return nil
	})
	if !committing.Excludes(logged) {
		return source.NotYet, fault.OnlyTransient(err) // Replay will meet the same event, and knows what to do about it.
	}
	return source.Visible, nil
}

// xaCommitsEnded waits a moment for XA RECOVER to stop listing the transactions whose commit has been replayed, and reports
// whether it has. The first call also waits for listed transactions that this session does not know, since an earlier session
// may have replayed their commits. They may also have been prepared before the pipeline began, so they do not make it return
// false.
func (p *Prover) xaCommitsEnded(ctx context.Context) (bool, error) {
	replayed := &p.XA.Commits
	if p.provedXA && replayed.Empty() {
		return true, nil
	}
	listed, _, err := p.Source.PreparedXA(ctx)
	if err != nil {
		return false, err
	}
	// A name that has been prepared again was free in between.
	waiting, err := p.awaitXA(ctx, slices.DeleteFunc(listed, func(xid string) bool { return p.XA.IsPrepared(xid) || p.provedXA && !replayed.Has(xid) }))
	if err != nil || slices.ContainsFunc(waiting, replayed.Has) {
		return false, err
	}
	*replayed, p.provedXA = replay.RecentCommits{}, true
	return true, nil
}

// awaitXA waits a moment for XA transactions to end, and returns those that have been listed throughout.
func (p *Prover) awaitXA(ctx context.Context, xids []string) ([]string, error) {
	const tries, pause = 10, 2 * time.Millisecond
	for try := 1; try < tries && len(xids) > 0; try++ {
		time.Sleep(time.Duration(try) * pause)
		listed, _, err := p.Source.PreparedXA(ctx)
		if err != nil {
			return nil, err
		}
		xids = slices.DeleteFunc(xids, func(xid string) bool { return !slices.Contains(listed, xid) })
	}
	return xids, nil
}

package copier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/support/invariant"
	"github.com/replicatord/replicatord/internal/support/testhook"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/visibility"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

const (
	// After this many tries it is another table's turn. On the last of them, a table whose engine has no read views is locked for
	// a moment.
	triesPerTurn = 10
	// After this long, a search logs that it is still going on. If it needs a table lock and lacks the grant, it fails.
	searchPatience = 30 * time.Second
)

// ViewSource is what a ViewCopier asks the source.
type ViewSource interface {
	Head(ctx context.Context) (position.Position, error)
	OpenView(ctx context.Context, where string) (visibility.View, error)
	// Freeze calls open while it holds a read lock on a table, and returns the position of that moment.
	Freeze(ctx context.Context, table schema.Name, open func() error) (position.Position, error)
}

// ViewCopier is for tables whose changes cannot be replayed over newer rows: a table without a key, a cascade group, or a
// table whose keys may collide. It has them read as of one known position, one such copy at a time. A second reader
// then takes them from there to the checkpoint, and they go live.
type ViewCopier struct {
	Source   ViewSource
	Tables   *tableset.Set
	Binlog   *stream.Binlog
	Prover   *visibility.Prover
	Replayer *replay.Replayer
	Finisher *Finisher
	Failures *ReadFailures
	Log      *zap.Logger
	Hook     testhook.Hook

	open *viewCopy
	// spare is connected and holds nothing. It saves each further table that needs a view several logins.
	spare  visibility.View
	search viewSearch
}

// viewCopy is one copy under a read view.
type viewCopy struct {
	// view is nil once all rows have been read.
	view visibility.View
	feed *replay.Feed
	// reader is the second reader. It has written all before at, and ends at until.
	reader    stream.Reader
	at, until position.Position
}

// viewSearch is the search for a view whose position is known.
type viewSearch struct {
	tries int
	// since is when the first try began, next when another is due, and reported when the log last told of the search.
	since, next, reported time.Time
}

// NextTry returns when another view may be looked for.
func (v *ViewCopier) NextTry() time.Time { return v.search.next }

// Open makes one try to begin the copy of one of some waiting tables, with its group.
func (v *ViewCopier) Open(ctx context.Context, waiting []*tableset.Table) error {
	if seen, err := v.Prover.Replayed(ctx); seen != source.Visible || err != nil {
		v.Hook.At("not-visible")
		return err
	}
	// Tables take turns, so that one whose position is hard to find does not hold up the others.
	tables := slices.Clone(v.Tables.Groups.Of(waiting[v.search.tries/triesPerTurn%len(waiting)]))
	start := time.Now()
	projection, err := tables[0].Project(tables[0].Definition) // A table with a filter is in no group.
	if err != nil {
		return err
	}
	view, err := v.connect(ctx, cmp.Or(tables[0].Copy.Window.Where, projection.SourceCondition()))
	if err != nil {
		return err
	}
	v.search.tries++
	if v.search.tries == 1 {
		v.search.since, v.search.reported = start, start
	}
	found, err := v.begin(ctx, view, tables)
	if found == nil || err != nil {
		view.Close()
		v.search.next = time.Now().Add(time.Since(start)) // Replay gets as much time as the try took.
		return v.handleFailedTry(ctx, tables, err)
	}
	v.Tables.View = &tableset.ReadView{Tables: tables, Position: *found, Close: v.close}
	v.Tables.View.Position.Mode, v.Tables.View.Position.GTIDs = position.File, ""
	v.open = &viewCopy{view: view, feed: replay.ViewFeed(v.Tables.View), at: v.Tables.View.Position}
	v.search = viewSearch{}
	v.Hook.At("view-opened")
	if err := v.Replayer.XA.DiscardOfViews(ctx); err != nil {
		return err
	}
	return v.Replayer.Transaction.Commit(ctx, target.Update{})
}

// connect returns a view that has not begun, of the rows that meet a condition.
func (v *ViewCopier) connect(ctx context.Context, where string) (visibility.View, error) {
	if v.spare == nil {
		return v.Source.OpenView(ctx, where)
	}
	view := v.spare
	v.spare = nil
	view.Show(where)
	return view, nil
}

// begin returns the view's position, or nil if that is not known.
func (v *ViewCopier) begin(ctx context.Context, view visibility.View, tables []*tableset.Table) (*position.Position, error) {
	first := tables[0]
	open := func() error { return view.Begin(first.Definition) }
	switch {
	case v.Tables.SnapshotOnly:
		return &position.Position{}, open()
	case first.Definition.Engine == "InnoDB":
		return v.Prover.Locate(ctx, view, tables, v.search.tries-1)
	case v.search.tries%triesPerTurn == 0:
		frozen, err := v.Source.Freeze(ctx, first.Source, open)
		return &frozen, err
	}
	// An engine without transactions changes its rows before it logs them, so all before the first mark is visible.
	before, err := v.Source.Head(ctx)
	if err == nil {
		err = open()
	}
	if err != nil {
		return nil, err
	}
	after, err := v.Source.Head(ctx)
	if err != nil {
		return nil, err
	}
	if untouched, err := v.isUntouched(ctx, first.Source, before, after); !untouched {
		return nil, err
	}
	return &after, nil
}

var errTouched = errors.New("the table has changed")

// isUntouched reports whether nothing between two positions has changed a table that has no transactions.
func (v *ViewCopier) isUntouched(ctx context.Context, table schema.Name, from, until position.Position) (bool, error) {
	if from.Passed(until) {
		return true, nil
	}
	c := v.Binlog.Range(from, until, func(name schema.Name) (*schema.Table, error) {
		if v.Tables.Rules.SourceName(name.Database, name.Table) == table {
			return nil, errTouched
		}
		return nil, nil
	})
	err := v.Binlog.Scan(ctx, c, func(*change.Batch, *translate.DDL) error { return nil })
	if errors.Is(err, errTouched) {
		return false, nil
	}
	return err == nil, err
}

// handleFailedTry returns nil if the search can go on. Err is nil for a try that has only found no position.
func (v *ViewCopier) handleFailedTry(ctx context.Context, tables []*tableset.Table, err error) error {
	switch t := tables[0]; {
	case err == nil, server.Contended(err):
		if time.Since(v.search.reported) > searchPatience {
			v.search.reported = time.Now()
			v.Log.Info("still looking for a read view whose binlog position can be proven", t.LogField(), zap.Int("tries", v.search.tries))
		}
		return nil
	case !fault.Is(err, fault.GrantMissing) || t.Definition.Engine == "InnoDB":
		return v.Failures.RecopyIfRedefined(ctx, err, tables...)
	case time.Since(v.search.since) < searchPatience:
		return nil
	default:
		return fault.New(fault.GrantMissing, fmt.Sprintf("%s must be copied as of one known position, but the engine %s has no read views and the table's writers never pause", t.Source, t.Definition.Engine),
			fmt.Sprintf("convert the table to InnoDB, or run GRANT LOCK TABLES ON %s.* TO the source account", server.Ident(t.Source.Database)))
	}
}

// View returns the open read view, while some of its tables have rows left to read.
func (v *ViewCopier) View() visibility.View { return v.open.view }

// EndIfRead lets the source forget old rows once all of the view's tables have been read. It keeps the connections for the next view.
func (v *ViewCopier) EndIfRead() {
	if v.open == nil || v.open.view == nil || !tableset.All(v.Tables.View.Tables, (*tableset.Table).Copied) {
		return
	}
	if v.spare == nil && v.open.view.End() == nil {
		v.spare = v.open.view
	} else {
		v.open.view.Close()
	}
	v.open.view = nil
}

func (v *ViewCopier) closeSpare() {
	if v.spare != nil {
		v.spare.Close()
		v.spare = nil
	}
}

func (v *ViewCopier) close() {
	if v.open.view != nil {
		v.open.view.Close()
	}
	if v.open.reader != nil {
		v.open.reader.Close()
	}
	v.open = nil
}

// CatchUp brings the view's tables towards the checkpoint for about a round, and makes them live if they reach it.
//
// The second reader never passes the main one. So DDL on these tables has ended the
// copy before that reader could meet it, and its definitions hold throughout.
func (v *ViewCopier) CatchUp(ctx context.Context) error {
	tables, checkpoint := v.Tables.View.Tables, v.Replayer.Transaction.Checkpoint.Position
	invariant.Assert(checkpoint.Passed(v.open.at), "copier 3: the second reader never passes the main one")
	for deadline, inside := time.Now().Add(schedule.Round), false; !v.open.at.Passed(checkpoint); {
		if !inside && time.Now().After(deadline) {
			return nil
		}
		b, err := v.nextBatch(ctx, checkpoint)
		if err == nil && b != nil {
			inside, err = b.Open, v.Replayer.ApplyToView(ctx, v.open.feed, b)
		}
		if err != nil {
			return err
		}
	}
	if !v.Finisher.MayGoLive(ctx, tables) {
		return nil
	}
	v.Hook.At("view-caught-up")
	v.Tables.CloseView()
	if err := v.Replayer.XA.DiscardOfViews(ctx); err != nil {
		return err
	}
	return v.Finisher.GoLive(ctx, tables)
}

// nextBatch returns nil if none is ready, or if the reader has reached its end. A new reader ends at the checkpoint.
func (v *ViewCopier) nextBatch(ctx context.Context, checkpoint position.Position) (b *change.Batch, err error) {
	open := v.open
	if open.reader == nil {
		open.until = checkpoint
		if open.reader, err = v.Binlog.Open(ctx, v.Binlog.Range(open.at, open.until, v.Binlog.Only(v.Tables.Cascades.WithAncestors(v.Tables.View.Tables)))); err != nil {
			return nil, err
		}
	}
	if b, err = open.reader.NextWithin(schedule.Round); errors.Is(err, binlog.ErrUntil) {
		open.reader.Close()
		open.reader, open.at, err = nil, open.until, nil
	}
	return b, err
}

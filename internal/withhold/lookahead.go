package withhold

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// ErrOvertaken says that rows which were read under a table's name may be another table's.
var ErrOvertaken = errors.New("DDL that replay has yet to reach may have changed the table")

// LookaheadSource is what a Lookahead asks the source.
type LookaheadSource interface {
	Head(ctx context.Context) (position.Position, error)
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
}

// Lookahead is a second reader of the binlog that notes only which tables DDL names. The workers of a repair share it.
//
// A copy reads the source by name, ahead of replay, so DDL may have given those names to withheld data. DDL is in
// the binlog before it releases its metadata lock. So a chunk is safe to write if no statement names its table
// between the checkpoint and the end of the binlog after the read.
type Lookahead struct {
	source LookaheadSource
	binlog *stream.Binlog
	tables *tableset.Set

	// turn lets one worker at a time use the source's connection and the rest. It is a channel, since it is held while waiting for the source.
	turn chan struct{}
	// reader is open during one round at most, and scanned is how far the binlog has been read.
	reader  stream.Reader
	scanned position.Position
	// lastDDL holds the end of the last statement that was found for each chosen table.
	lastDDL map[schema.Name]position.Position
}

// NewLookahead returns one that connects when it is first needed.
func NewLookahead(src LookaheadSource, log *stream.Binlog, tables *tableset.Set) *Lookahead {
	return &Lookahead{source: src, binlog: log, tables: tables, turn: make(chan struct{}, 1)}
}

// Pause disconnects, at the end of a round.
func (a *Lookahead) Pause() {
	if a.reader != nil {
		a.reader.Close()
		a.reader = nil
	}
}

// MustConfirm reports whether Confirm can fail for a table. A pipeline that withholds nothing needs no look ahead, since replay
// restarts such a copy anyway. That comes too late only for a repair, which would have overwritten the rows that the table's
// policy keeps after a DROP.
func (a *Lookahead) MustConfirm(t *tableset.Table) bool {
	return !a.tables.Ledger.Empty() || t.Repairing() && a.tables.Rules.Policy(t.Source) != filter.Follow
}

// Confirm returns ErrOvertaken unless what was just read under a table's name is the table that replay knows at its position.
// Replay must rest meanwhile, and must not have passed a statement on the table since the read began.
func (a *Lookahead) Confirm(ctx context.Context, t *tableset.Table, replayed position.Position) error {
	if !a.MustConfirm(t) {
		return nil
	}
	a.turn <- struct{}{}
	defer func() { <-a.turn }()
	if a.tables.SnapshotOnly {
		return a.confirmColumns(ctx, t)
	}
	head, err := a.source.Head(ctx)
	if err != nil {
		return err
	}
	if err := a.scan(ctx, replayed, head); err != nil {
		a.Pause()
		if fault.IsTransient(err) || ctx.Err() != nil {
			return err
		}
		// Replay will meet the same event, at a position where a person can act on it.
		a.tables.Log.Warn("the binlog cannot be read ahead of replay", t.LogField(), zap.Error(err))
		return ErrOvertaken
	}
	if end, found := a.lastDDL[t.Source]; found && !replayed.Passed(end) {
		return ErrOvertaken
	}
	return nil
}

// confirmColumns is Confirm for a load, which has no binlog and can only look at the definition again.
func (a *Lookahead) confirmColumns(ctx context.Context, t *tableset.Table) error {
	if !t.Plan.Mapping.HidesColumns() || t.Definition.Query != "" {
		return nil
	}
	now, err := a.source.Definition(ctx, t.Source)
	if err == nil && len(withheld.ReplacementColumns(t.Definition, now, t.Plan.Mapping.Withholds)) > 0 {
		return ErrOvertaken
	}
	return err
}

func (a *Lookahead) scan(ctx context.Context, replayed, head position.Position) (err error) {
	if a.reader == nil && (a.lastDDL == nil || replayed.Passed(a.scanned)) {
		a.scanned, a.lastDDL = replayed, map[schema.Name]position.Position{}
	}
	if a.reader == nil && !a.scanned.Passed(head) {
		c := a.binlog.Range(a.scanned, head, stream.NoTables)
		c.Until = nil // Later chunks go on with the same connection.
		if a.reader, err = a.binlog.Open(ctx, c); err != nil {
			return err
		}
	}
	for !a.scanned.Passed(head) {
		b, err := a.binlog.Next(a.reader)
		if err == nil && b.Statement != nil {
			err = a.noteStatement(ctx, b, head)
		}
		if err != nil {
			return err
		}
		if !b.Open {
			a.scanned = b.End
		}
	}
	return nil
}

func (a *Lookahead) noteStatement(ctx context.Context, b *change.Batch, head position.Position) error {
	d, err := a.binlog.Parse(ctx, b.Statement)
	if err != nil {
		return err
	}
	end := b.End
	if b.Open { // as for CREATE TABLE … SELECT, whose end is yet to come
		end = head
	}
	for _, ref := range d.Changed() {
		if name := d.Table(ref); a.tables.Rules.Chooses(name) {
			a.lastDDL[name] = end
		}
	}
	return nil
}

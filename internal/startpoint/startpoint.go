// Package startpoint finds the position that the `start` setting names, for a pipeline that starts without a copy.
// It also finds the definitions that the chosen tables had at that position.
package startpoint

import (
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/encoding/logevent"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
)

const copyInstead = "name a later start, or leave it out to copy the tables"

func refused(why, remedy string) error { return fault.New(fault.StartRefused, why, remedy) }

// Source is what a Locator asks the source.
type Source interface {
	Head(ctx context.Context) (position.Position, error)
	// Holds reports whether the source has executed all of a position's GTIDs.
	Holds(ctx context.Context, p position.Position) (bool, error)
	Files(ctx context.Context) ([]source.File, error)
	// FileStart returns the position at the start of a file, with its GTIDs.
	FileStart(ctx context.Context, file string) (position.Position, error)
	// Probe proves the grant for reading the binlog, and returns a position with its file's fingerprint.
	Probe(ctx context.Context, at position.Position) (position.Position, error)
	Now() time.Time
}

// Locator moves a checkpoint from the end of the binlog back to a point.
type Locator struct {
	Source Source
	Binlog *stream.Binlog
	// Checkpoint is at the end of the binlog to begin with.
	Checkpoint *replay.Checkpoint
	Log        *zap.Logger
}

// Locate moves the checkpoint, and returns what the binlog after the point does to the chosen tables.
func (l *Locator) Locate(ctx context.Context, point source.Point) (changes Changes, err error) {
	switch p, head := point.Position, l.Checkpoint.Position; {
	case point.End():
	case p.Mode == position.File:
		err = l.locateOffset(ctx, p)
	case p.Mode == "":
		err = l.locateTime(ctx, point.Time, head)
	case p.Mode != head.Mode:
		err = refused(fmt.Sprintf("start is of the kind %s, and this source's positions of the kind %s", p.Mode, head.Mode), "give a time, or file:offset")
	default:
		err = l.locateGTIDs(ctx, p, head)
	}
	if err != nil {
		return changes, err
	}
	changes, err = l.changesSince(ctx)
	if fault.Is(err, fault.BinlogUnavailable) || fault.Is(err, fault.SourceChanged) || fault.Is(err, fault.BinlogUnreadable) {
		err = refused(fmt.Sprintf("the binlog does not cover all since %s: %s", point, fault.From(err).Message), copyInstead)
	}
	return changes, err
}

func (l *Locator) locateGTIDs(ctx context.Context, p, head position.Position) error {
	held, err := l.Source.Holds(ctx, p)
	if err != nil {
		return err
	}
	if !held {
		return refused(fmt.Sprintf("the source has only %s, and not all of %s", head, p), "give the set that the dump of this source names")
	}
	l.Checkpoint.Position, l.Checkpoint.Time = p, time.Time{}
	return nil
}

// walk moves the checkpoint from the start of a file up to an end, and so sums up the GTIDs.
func (l *Locator) walk(ctx context.Context, file string, until position.Position, before time.Time) error {
	start, err := l.Source.FileStart(ctx, file)
	if err != nil {
		return err
	}
	l.Checkpoint.Position, l.Checkpoint.Time = start, time.Time{}
	c := l.Binlog.Statements(start, until)
	c.UntilTime = before
	return l.Binlog.Scan(ctx, c, func(b *change.Batch, _ *translate.DDL) error {
		if !b.Open && b.Transactions > 0 {
			l.Checkpoint.Position, l.Checkpoint.Time = b.End, b.Time
		}
		return nil
	})
}

func (l *Locator) locateOffset(ctx context.Context, p position.Position) error {
	files, err := l.Source.Files(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(files, func(f source.File) bool { return f.Name == p.File })
	if at < 0 || p.Offset > files[at].Size {
		last := files[len(files)-1]
		return refused(fmt.Sprintf("the binlog does not cover %s: it runs from %s to %s:%d", p, files[0].Name, last.Name, last.Size), copyInstead)
	}
	p.Server, p.Offset = l.Binlog.Servers.Source.Identity, max(p.Offset, logevent.FileStart)
	if err := l.walk(ctx, p.File, p, time.Time{}); err != nil || p.Passed(l.Checkpoint.Position) {
		return err
	}
	return refused(fmt.Sprintf("%s lies inside the transaction that ends at offset %d", p, l.Checkpoint.Position.Offset), "give the end of a transaction, as a dump or SHOW BINARY LOG STATUS does")
}

// locateTime finds the first transaction that committed at or after a time.
func (l *Locator) locateTime(ctx context.Context, t time.Time, head position.Position) error {
	info := l.Binlog.Servers.Source
	if now := l.Source.Now(); t.After(now) {
		return refused(fmt.Sprintf("start lies in the future: the source's clock shows %s", now.UTC().Format(time.RFC3339)), "check the time zone; without one, it is UTC")
	}
	if !info.MySQL(80000) { // It logs whole seconds, and replaying too much is the lesser harm.
		t = t.Truncate(time.Second)
		l.Log.Warn("this source logs when a statement began, so one that was running at the start time is left out; run `replicatord verify` afterwards")
	}
	files, err := l.Source.Files(ctx)
	for i := len(files) - 1; err == nil; i-- {
		var p position.Position
		p, err = l.Source.Probe(ctx, position.Position{Server: info.Identity, File: files[i].Name, Offset: logevent.FileStart})
		switch created := time.Unix(int64(p.Fingerprint.Created), 0); {
		case err != nil:
		case t.Sub(created) >= time.Second, i == 0 && !t.Before(created):
			return l.walk(ctx, files[i].Name, head, t.Add(-time.Nanosecond))
		case i == 0:
			return refused(fmt.Sprintf("the binlog does not cover %s: it begins at %s", t.UTC().Format(time.RFC3339), created.UTC().Format(time.RFC3339)), copyInstead)
		}
	}
	return err
}

// changesSince reads the binlog from the checkpoint to its end.
func (l *Locator) changesSince(ctx context.Context) (Changes, error) {
	changes := newChanges()
	head, err := l.Source.Head(ctx) // The definitions have been read before this.
	if err != nil {
		return changes, err
	}
	return changes, l.Binlog.Scan(ctx, l.Binlog.Statements(l.Checkpoint.Position, head), func(_ *change.Batch, d *translate.DDL) error {
		if d != nil {
			changes.note(d)
		}
		return nil
	})
}

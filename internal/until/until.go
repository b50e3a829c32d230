// Package until tells when a pipeline has reached the point of --until, and refuses a point that it cannot stop at.
package until

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/stream"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/binlog"
	"github.com/replicatord/replicatord/pkg/change"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Refused returns the error for a point that cannot be reached exactly.
func Refused(why, remedy string) error { return fault.New(fault.UntilRefused, why, remedy) }

// Goal is where a run ends. It outlives the run's attempts, so that caught-up means the end of the binlog at the first of them.
type Goal struct {
	// Point is nil for a run without an end.
	Point *source.Point
	// position is nil until it is known. A reader that meets a transaction past
	// the point ends by itself; this is for a source that writes none.
	position *position.Position
}

// IsExact reports whether the run must stop at a given point, and not just catch up.
func (g *Goal) IsExact() bool { return g.Point != nil && !g.Point.End() }

// Position returns the position that the target must cover, or nil if there is none yet.
func (g *Goal) Position() *position.Position { return g.position }

// Source is what a Tracker asks the source.
type Source interface {
	Head(ctx context.Context) (position.Position, error)
	// End is Head, and on a relay alone the end of that relay's files.
	End(ctx context.Context) (position.Position, error)
	// Holds reports whether the source has executed all of a position's GTIDs.
	Holds(ctx context.Context, p position.Position) (bool, error)
	Age(t time.Time) time.Duration
}

// Tracker follows one session's way to the goal.
type Tracker struct {
	Goal       *Goal
	Source     Source
	Binlog     *stream.Binlog
	Checkpoint *replay.Checkpoint
	Tables     *tableset.Set

	// gtids is the set at which the main reader stops.
	gtids string
}

// Aim fixes the goal's position as soon as that is known.
func (t *Tracker) Aim(ctx context.Context) error {
	switch point := t.Goal.Point; {
	case point == nil || t.Goal.position != nil:
	case point.Position.GTIDs != "":
		t.Goal.position = &point.Position
	case t.Tables.OnRelayAlone(): // A relay's end need not be the source's.
	case point.End(), !point.Time.IsZero() && t.Source.Age(point.Time) > time.Second: // Some servers log whole seconds.
		head, err := t.Source.Head(ctx)
		if err != nil {
			return err
		}
		t.Goal.position = &head
	}
	return nil
}

// CheckReachable fails if the checkpoint is not on the way to the point.
func (t *Tracker) CheckReachable(ctx context.Context) error {
	if t.Goal.Point == nil {
		return nil
	}
	switch wanted, at := t.Goal.Point.Position, t.Checkpoint.Position; {
	case wanted.GTIDs != "" && wanted.Mode != at.Mode:
		return Refused(fmt.Sprintf("--until is of the kind %s, and the pipeline's position of the kind %s", wanted.Mode, at.Mode), "give a time, or file:offset")
	case wanted.Mode == position.File && at.File != "" && !source.NamedAlike(wanted.File, at.File):
		return Refused(fmt.Sprintf("--until names the file %s, and this source's are named like %s", wanted.File, at.File), "name a file that SHOW BINARY LOGS lists")
	}
	_, past, err := t.remainingGTIDs(ctx)
	if err != nil || !past {
		return err
	}
	return Refused(fmt.Sprintf("the pipeline would go on from %s, which lies past %s", t.Checkpoint.Position, t.Goal.Point),
		"name a later point; to stop in the past, restore the target from a backup and give --start")
}

// Limit has the main reader end at the point.
func (t *Tracker) Limit(ctx context.Context, c *binlog.Config) (err error) {
	point := t.Goal.Point
	if point == nil {
		return nil
	}
	if t.gtids, _, err = t.remainingGTIDs(ctx); err != nil {
		return err
	}
	c.UntilGTIDs, c.UntilTime = t.gtids, point.Time
	if point.Position.Mode == position.File {
		c.Until = &position.Position{Server: t.Tables.Servers.Source.Identity, File: point.Position.File, Offset: point.Position.Offset}
	}
	return nil
}

// Reached reports whether replay has reached the goal's position. MariaDB's sequence numbers alone cannot tell: see position.Position.Covers.
func (t *Tracker) Reached(main *replay.Reader) bool {
	switch goal := t.Goal.position; {
	case goal == nil:
		return false
	case goal.Mode != position.MariaDBGTID:
		return t.Checkpoint.Position.Covers(*goal)
	case goal.File == "": // These are the GTIDs of --until.
		return main.Delivered(t.gtids)
	default:
		return t.Checkpoint.FileKnown && t.Checkpoint.Position.Covers(*goal)
	}
}

// EndOnRelay ends the main reader of a session on a relay alone once it is at the GTIDs of --until. The comparisons and the
// list of tables, which a run otherwise waits for, are not to be had.
func (t *Tracker) EndOnRelay(main *replay.Reader) {
	if t.Tables.OnRelayAlone() && t.gtids != "" && t.Reached(main) {
		main.End()
	}
}

// CheckCopiesCanEnd is for when the main reader has ended. It fails for a table that would need more of the binlog to become live.
func (t *Tracker) CheckCopiesCanEnd() error {
	for _, table := range t.Tables.Unsettled() {
		if table.BeingCopied() && (!table.Copied() || table.Mark() == nil || !t.Checkpoint.HasPassed(*table.Mark())) {
			return t.errNotCopied(table.Source)
		}
	}
	return nil
}

// CheckComplete is for a run that has stopped at its point. It fails if a chosen table is missing or in doubt there.
// Awaited names the source tables whose doubts count; nil stands for all.
func (t *Tracker) CheckComplete(ctx context.Context, awaited []schema.Name) error {
	if err := t.checkNoneUnadmitted(ctx); err != nil {
		return err
	}
	if t.Tables.OnRelayAlone() {
		return t.checkConfirmedAlone(awaited)
	}
	for _, table := range t.Tables.Doubts.Live() {
		if table.AwaitsComparison(awaited, true) {
			return fault.About(table.Source, fault.New(fault.RefreshNeeded,
				fmt.Sprintf("the target is at %s, but %s is in doubt, and cannot be compared with a source that has gone on: %s", t.Goal.Point, table.Source, table.Plan.Doubt.Why),
				"check the table by other means, or run without --until to have it compared and repaired"))
		}
	}
	return nil
}

// checkNoneUnadmitted fails for a chosen table that has no record at the point, although the source had it then.
func (t *Tracker) checkNoneUnadmitted(ctx context.Context) error {
	newTables := t.Tables.New
	missing := slices.DeleteFunc(slices.Clone(newTables.Names), t.Tables.Recorded)
	if newTables.Admitted || len(missing) == 0 {
		return nil
	}
	end, err := newTables.Mark, error(nil)
	if t.Tables.OnRelayAlone() {
		if end, err = t.Source.End(ctx); err != nil {
			return err
		}
	}
	// A table that the settings have newly chosen may be of any age, so only a statement that needs its name free shows it to be new.
	mayBeOld := !t.Tables.Listing.Complete
	err = t.Binlog.Scan(ctx, t.Binlog.Statements(t.Checkpoint.Position, end), func(_ *change.Batch, d *translate.DDL) error {
		switch {
		case d == nil:
		case d.Kind == ddl.RenameTable, d.RenameTo != nil, d.Kind == ddl.CreateTable && (!mayBeOld || !d.Conditional && !d.Replace):
			missing = slices.DeleteFunc(missing, d.Changes)
		case mayBeOld && d.Kind == ddl.DropTable:
			if at := slices.IndexFunc(missing, d.Changes); at >= 0 {
				return t.errNotCopied(missing[at])
			}
		}
		return nil
	})
	if err != nil || len(missing) == 0 {
		return err
	}
	return t.errNotCopied(missing[0])
}

func (t *Tracker) errNotCopied(name schema.Name) error {
	return Refused(fmt.Sprintf("the target is at %s, but %s is not copied yet, and its copy would show a later moment", t.Goal.Point, name),
		"name a later point, or exclude the table")
}

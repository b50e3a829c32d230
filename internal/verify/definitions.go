package verify

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/discovery"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schedule"
	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/support/logfield"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// DefinitionComparer compares the definitions of live tables, and the list of tables, with the source's present ones.
type DefinitionComparer struct {
	Source     Source
	Tables     *tableset.Set
	Checkpoint *replay.Checkpoint
	Lister     *discovery.Lister
	Roster     *schemachange.Roster
	Executor   *schemachange.Executor
	Log        *zap.Logger

	// unconfirmed holds the differences that wait for a second look.
	unconfirmed map[*tableset.Table]unconfirmedDifference
}

type unconfirmedDifference struct {
	// followed is our definition at the first look, and mark the end of the binlog right after that.
	followed   *schema.Table
	difference string
	mark       position.Position
}

// comparison is the result of one look at a table's definition. The zero value is undecided.
type comparison struct {
	finding    doubt.Finding
	difference string
	// shown is the source's definition. EngineDiffers is set if that is equal but for its
	// engine: a statement that names none gets its session's default, which is not logged.
	shown         *schema.Table
	engineDiffers bool
	// busy is set if the source's table is being altered just now.
	busy bool
}

func (d *DefinitionComparer) compare(ctx context.Context, t *tableset.Table) (found comparison, err error) {
	last, looked := d.unconfirmed[t]
	looked = looked && last.followed == t.Definition
	if looked && !d.Checkpoint.HasPassed(last.mark) {
		return comparison{}, nil
	}
	found.shown, err = d.Source.Definition(ctx, t.Source)
	switch {
	case err == nil:
		found.finding, found.difference = doubt.DefinitionDiffers, d.difference(t, found.shown)
	case server.Absent(err) || errors.Is(err, schema.ErrNotTable):
		found.finding, found.difference = doubt.Absent, "the source has no such table"
	case fault.Is(err, fault.Unsupported):
		found.finding, found.difference = doubt.DefinitionDiffers, fault.From(err).Message
	case fault.Is(err, fault.ServerBusy):
		return comparison{busy: true}, nil
	case fault.Is(err, fault.GrantMissing): // The binlog is all that this account can know of the table.
		d.Log.Warn("a table's definition cannot be compared with the source's", append(logfield.Fault(fault.From(err)), zap.Stringer("of", t.Source))...)
		return comparison{finding: doubt.Equal}, nil
	default:
		return found, err
	}
	switch {
	case found.difference == "":
		delete(d.unconfirmed, t)
		return comparison{finding: doubt.Equal, shown: found.shown, engineDiffers: found.shown.Engine != t.Definition.Engine}, nil
	case looked && last.difference == found.difference:
		return found, nil
	}
	return comparison{}, d.lookAgainLater(ctx, t, found.difference)
}

func (d *DefinitionComparer) lookAgainLater(ctx context.Context, t *tableset.Table, difference string) error {
	mark, err := d.Source.Head(ctx)
	if err != nil {
		return err
	}
	if d.unconfirmed == nil {
		d.unconfirmed = map[*tableset.Table]unconfirmedDifference{}
	}
	maps.DeleteFunc(d.unconfirmed, func(other *tableset.Table, _ unconfirmedDifference) bool { return !d.Tables.Tracks(other) })
	d.unconfirmed[t] = unconfirmedDifference{followed: t.Definition, difference: difference, mark: mark}
	return nil
}

// difference describes how a definition that the source shows differs from a table's, or returns "".
func (d *DefinitionComparer) difference(t *tableset.Table, shown *schema.Table) string {
	if difference := d.Tables.Servers.DefinitionDifference(t.Definition, shown); difference != "" {
		return difference
	}
	if d.Tables.HidesColumnsOf(t.Source) {
		return "" // The defaults of withheld columns are not kept.
	}
	return d.Tables.Servers.DefaultDifference(t.Definition, shown)
}

// catalogCheck is a comparison of the list of chosen tables, and of some tables' definitions.
type catalogCheck struct {
	// tables have yet to be compared.
	tables []*tableset.Table
	// unrecorded are chosen tables that had no record before mark.
	unrecorded []schema.Name
	mark       position.Position
}

func (c *catalogCheck) done() bool { return len(c.tables)+len(c.unrecorded) == 0 }

// catalogDifference is a table whose definition differs, or that only one side has. Table is nil if that side is the source.
type catalogDifference struct {
	name  schema.Name
	table *tableset.Table
	comparison
}

// listUnrecorded notes the chosen tables that have no record, for a second look once replay has reached the present.
func (d *DefinitionComparer) listUnrecorded(ctx context.Context, c *catalogCheck) (err error) {
	if c.unrecorded, err = d.Lister.Unrecorded(ctx); err != nil || len(c.unrecorded) == 0 {
		return err
	}
	c.mark, err = d.Source.Head(ctx)
	return err
}

// continueCheck goes on with a check for a short while, and returns the differences that are certain by now.
func (d *DefinitionComparer) continueCheck(ctx context.Context, c *catalogCheck) (differences []catalogDifference, _ error) {
	var later []*tableset.Table
	for deadline := time.Now().Add(schedule.Round / 4); len(c.tables) > 0 && time.Now().Before(deadline); c.tables = c.tables[1:] {
		t := c.tables[0]
		if !t.Live() || !d.Tables.Tracks(t) || t.Definition.Query != "" { // A copy reads the definition anew.
			continue
		}
		switch found, err := d.compare(ctx, t); {
		case err != nil:
			return nil, err
		case found.finding == doubt.Undecided:
			later = append(later, t)
		case found.finding != doubt.Equal:
			differences = append(differences, catalogDifference{name: t.Source, table: t, comparison: found})
		}
	}
	c.tables = append(c.tables, later...)
	if len(c.unrecorded) == 0 || !d.Checkpoint.HasPassed(c.mark) {
		return differences, nil
	}
	still, err := d.Lister.Unrecorded(ctx)
	for _, name := range c.unrecorded {
		if slices.Contains(still, name) {
			differences = append(differences, catalogDifference{name: name, comparison: comparison{difference: "only the source has this table"}})
		}
	}
	c.unrecorded = nil
	return differences, err
}

// followUp acts on a difference. A table that only the source has is copied, and any other is put in doubt.
func (d *DefinitionComparer) followUp(ctx context.Context, found catalogDifference) error {
	switch {
	case d.Tables.SnapshotOnly: // The next load sees to it.
		return nil
	case found.table != nil:
		d.Tables.Doubts.Raise(found.table, doubt.Doubt{Reason: doubt.UnloggedChange, Scope: doubt.Definition, Why: "it has changed on the source without an event in the binlog"})
		return nil
	}
	c := d.Tables.NewChange()
	if err := d.Roster.Admit(ctx, c, found.name); err != nil {
		return err
	}
	return d.Executor.Commit(ctx, c)
}

// repair acts on a difference at once: a table that is gone is detached, and any other is copied.
func (d *DefinitionComparer) repair(ctx context.Context, found catalogDifference) error {
	c := d.Tables.NewChange()
	switch {
	case found.table == nil:
		return d.followUp(ctx, found)
	case found.finding == doubt.Absent:
		if err := d.Roster.Detach(ctx, c, found.table, found.difference); err != nil {
			return err
		}
	default:
		c.RecopyAll(found.name, found.difference)
	}
	return d.Executor.CommitIfAny(ctx, c)
}

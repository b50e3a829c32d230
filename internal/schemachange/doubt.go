package schemachange

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// doubtTemporaryTable reports whether a statement must not be replayed, because it most likely ran on a temporary table with
// the name of a chosen one. The event does not say which of the two it was, so the chosen table is put in doubt.
func (f *Follower) doubtTemporaryTable(d translate.DDL) bool {
	if !d.Logged.Session.UsedTemporaryTable || d.Kind != ddl.Truncate && d.Kind != ddl.AlterTable {
		return false
	}
	for _, ref := range d.Changed() {
		f.Tables.Doubts.RaiseAll(d.Table(ref), tableset.RowsInDoubt(doubt.TemporaryTable, fmt.Sprintf("the %s at %s may have met a temporary table of its name", d.Verb, d.Logged.At)))
	}
	if d.Kind == ddl.Truncate {
		f.doubtTruncatedParts(d)
	}
	return true
}

// doubtReplayed puts the tables in doubt on which a change replays a statement, since the target may interpret it otherwise.
// For an ALTER TABLE, before is the table's earlier definition.
func (f *Follower) doubtReplayed(c *tableset.SchemaChange, d translate.DDL, before *schema.Table) {
	named := slices.DeleteFunc(slices.Clone(c.Saved), func(t *tableset.Table) bool { return t.Definition == nil || !d.Changes(t.Source) })
	for _, t := range named {
		f.Tables.Doubts.Raise(t, replayDoubt(d, before, t.Definition))
	}
	// Tables that exchange a partition also exchange what is wrong with their rows.
	if at := slices.IndexFunc(named, func(t *tableset.Table) bool { return t.Plan.Doubt.CoversRows() }); at >= 0 && d.Other != nil {
		for _, t := range named {
			f.Tables.Doubts.Raise(t, *named[at].Plan.Doubt)
		}
	}
}

// doubtUnseenTable follows a CREATE TABLE IF NOT EXISTS that was replayed without a look at the source. The doubt is no
// precaution: a history, which cannot be compared, must get the rows that the table may have had.
func (f *Follower) doubtUnseenTable(t *tableset.Table, d translate.DDL) {
	f.Tables.Doubts.Raise(t, tableset.RowsInDoubt(doubt.UnloggedChange,
		fmt.Sprintf("the %s at %s was replayed from a relay alone, and the table may have existed before", d.Verb, d.Logged.At)))
}

// doubtFiltered gives a table that is created on a relay alone the doubt which the others got when the session began.
func (f *Follower) doubtFiltered(d translate.DDL) {
	if f.Filtered && f.Tables.OnRelayAlone() {
		f.Tables.Doubts.RaiseAll(d.Subject(), tableset.UnauditedFilter())
	}
}

// replayDoubt says how much of a table must be compared after a statement has been replayed on it.
func replayDoubt(d translate.DDL, before, after *schema.Table) doubt.Doubt {
	cause := doubt.Doubt{Reason: doubt.SchemaChange, Scope: doubt.Definition, Why: fmt.Sprintf("the %s at %s was replayed", d.Verb, d.Logged.At)}
	// IF NOT EXISTS is logged even if a view has the name.
	cause.MayNotExist = d.Kind == ddl.CreateTable && d.Conditional || mayRenameTemporaryTables(d)
	if before == nil || d.Other != nil {
		return cause
	}
	if work := d.ComputesValues(before, after); work != "" {
		cause.Scope, cause.Why = doubt.Rows, cause.Why+", and "+work
		if d.KeepsKeys(before, after) {
			cause.Scope = doubt.Values
		}
	}
	return cause
}

// mayRenameTemporaryTables allows for MariaDB's RENAME, which does not tell which of its tables were temporary.
func mayRenameTemporaryTables(d translate.DDL) bool {
	return d.Kind == ddl.RenameTable && d.Servers.Source.MariaDB && (len(d.Tables) > 2 || d.Logged.Session.UsedTemporaryTable)
}

// doubtValues returns the doubt, if any, that the target's clock, time zone or flavor casts on the values after an ALTER TABLE.
// It returns an obstacle instead if they would be wrong, or may well be and could not be repaired.
func (f *Follower) doubtValues(d translate.DDL, before *schema.Table, tried trial) (_ *doubt.Doubt, obstacle string) {
	cause := doubt.Doubt{Reason: doubt.ConvertedValues, Scope: doubt.Rows}
	if d.KeepsKeys(before, tried.after) {
		cause.Scope = doubt.Values
	}
	var work string
	switch readsClock := d.ReadsClock(before, tried.after); {
	case readsClock && tried.settings.Time.IsZero():
		return nil, "the statement writes its time into the rows, and the target's secure_timestamp forbids setting the clock"
	case tried.zone.Misconverts(d, before, tried.after):
		work = "has converted values by a time zone whose rules the target lacks"
	case d.ConvertsAcrossFlavors(before, tried.after):
		work = "has converted values by the rules of the other flavor"
	case readsClock && d.Logged.Session.TimeZone == systemZone && !f.Defaults.UTC: // The host may have had another zone then.
		cause.Reason, work = doubt.SchemaChange, "has filled a column with the local time of the source's host"
	default:
		return nil, ""
	}
	cause.Why = fmt.Sprintf("the %s at %s %s", d.Verb, d.Logged.At, work)
	isRepairable := func(t *tableset.Table) bool { return t.Comparable() && t.RowOwnership() == doubt.Ours }
	if !cause.Routine() && !tableset.All(f.Tables.Of(d.Subject()), isRepairable) {
		return nil, cause.Why
	}
	return &cause, ""
}

// doubtMergeParts follows the TRUNCATE of a table that is not ours. If that is a MERGE table, it has emptied its parts.
func (f *Follower) doubtMergeParts(ctx context.Context, d translate.DDL) error {
	if f.Tables.Has(d.Subject()) || len(f.Tables.PossibleMergeParts()) == 0 {
		return nil
	}
	engine, err := f.Source.EngineOf(ctx, d.Subject())
	if err == nil && (engine == "" || source.Merges(engine)) { // A table that is gone by now may have been a MERGE table.
		f.doubtTruncatedParts(d)
	}
	return err
}

// doubtTruncatedParts follows a TRUNCATE that may have been of a MERGE table. That table's UNION list at the time is not known.
func (f *Follower) doubtTruncatedParts(d translate.DDL) {
	for _, t := range f.Tables.PossibleMergeParts() {
		f.Tables.Doubts.Raise(t, tableset.RowsInDoubt(doubt.MergeWrite, fmt.Sprintf("the TRUNCATE at %s may have emptied it through a MERGE table", d.Logged.At)))
	}
}

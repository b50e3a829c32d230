package schemachange

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/doubt"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// alter follows ALTER TABLE, CREATE INDEX and DROP INDEX.
func (f *Follower) alter(ctx context.Context, c *tableset.SchemaChange, d translate.DDL) error {
	if d.Other != nil {
		return f.exchange(ctx, c, d)
	}
	before := f.Tables.DefinitionOf(d.Subject())
	// All of the table's records share one trial, and so one definition after it.
	var cause *doubt.Doubt
	try := sync.OnceValues(func() (tried trial, err error) {
		if d.ChangesOnlyPartitions() && f.Tables.WithheldEverywhere(d.Subject(), nil) != nil { // Its definition is stored without them.
			return trial{after: new(*before), unchanged: true}, nil
		}
		if err := f.buildParentIndexes(ctx, c, d); err != nil {
			return tried, err
		}
		if tried, err = f.Interpreter.try(ctx, d, before, d.Engine(before.Engine), ""); tried.after != nil {
			cause, tried.obstacle = f.doubtValues(d, before, tried)
		}
		return tried, err
	})
	for _, t := range f.Tables.Of(d.Subject()) {
		if err := f.alterOne(ctx, c, d, t, try); err != nil {
			return err
		}
	}
	if cause != nil {
		f.Tables.Doubts.RaiseAll(d.Subject(), *cause)
	}
	if renamed := d.RenamedColumns(); len(renamed) > 0 {
		repointChildren(f.Tables, c, renamedParentColumns(d.Subject(), renamed), d.Subject())
	}
	if d.RenameTo == nil {
		return nil
	}
	return f.rename(ctx, c, d, []ddl.Ref{d.Tables[0], *d.RenameTo})
}

// alterOne follows a statement for one of the table's records.
func (f *Follower) alterOne(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, t *tableset.Table, try func() (trial, error)) error {
	if t.Plan.Mapping.Archives() && d.MayRemoveRows() && t.CapturesDuringCopy() && t.Plan.RowsLostAt.IsZero() && c.Commit != nil {
		t.Plan.RowsLostAt = c.Commit.Time.UTC()
	}
	verbatim, after := t.Verbatim(), t.Plan.Mapping.AfterAlter(d.RenamedColumns(), d.DropsColumn)
	obstacle, err := filterObstacle(d, t, try)
	switch {
	case err != nil:
	case obstacle != "":
		if verbatim && t.Live() {
			t.Plan.Inactive = d.InactiveAfter(t.Definition, t.Plan.Inactive)
		}
		c.RecopyAfterGap(t, obstacle)
	case !t.Live():
		err = f.alterNotLive(ctx, c, d, t, try)
	case verbatim:
		err = f.alterMirror(ctx, c, d, t, try)
	default:
		err = f.alterMapped(ctx, c, d, t, try)
	}
	if verbatim || obstacle != "" { // A filter follows its columns. The other cases work out a mapping of their own.
		t.SetMapping(after)
	}
	return err
}

// alterNotLive follows a statement on a table that is being copied, or waits for that.
func (f *Follower) alterNotLive(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, t *tableset.Table, try func() (trial, error)) error {
	obstacle, err := f.alterDuringCopy(ctx, c, d, t, try)
	switch {
	case obstacle == "" || err != nil:
		return err
	case t.CapturesDuringCopy():
		return f.alterMapped(ctx, c, d, t, try)
	case t.Plan.Previous != nil && t.Verbatim():
		t.Plan.Inactive = d.InactiveAfter(t.Plan.Previous, t.Plan.Inactive)
	}
	c.Recopy(t, obstacle)
	t.SetMapping(t.Plan.Mapping.AfterAlter(d.RenamedColumns(), d.DropsColumn))
	return nil
}

// alterMirror replays the statement itself on a live table that has the source's columns.
func (f *Follower) alterMirror(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, t *tableset.Table, try func() (trial, error)) error {
	if err := f.Binder.Rebind(ctx, t); err != nil {
		return err
	}
	before, existing := t.Definition, t.Binding.Definition
	tried, err := try()
	if err != nil {
		return err
	}
	obstacle := tried.obstacle
	if obstacle == "" {
		if err := f.Tables.Translator().CheckPolicy(t.Source, before, tried.after); err != nil {
			return err
		}
		if err := f.Tables.CheckMaskedKeys(t, tried.after); err != nil && len(d.Parents) > 0 {
			return err
		}
		obstacle = cmp.Or(d.Nondeterministic(before, tried.after), targetObstacle(d, t, existing))
	}
	if obstacle == "" && len(t.Plan.Unbuilt) > 0 && d.NeedsIndexes(before, tried.after) {
		if err := f.makeReady(ctx, c, t); err != nil {
			return err
		}
		existing = t.Binding.Definition
	}
	var edits []ddl.Edit
	var inactive []string
	if obstacle == "" {
		edits, inactive, obstacle = tried.statement.KeepDroppedColumns(before, tried.after, existing, t.Plan.Inactive)
		if tried.settings.Misreads(edits) {
			obstacle = "a column that is kept cannot be defined under the settings of the source's session"
		}
	}
	var statement string
	if obstacle == "" {
		statement, obstacle = tried.statement.WithKey(tried.statement.SQL(t.Target, d.Engine(before.Engine), "", edits...), existing, tried.after)
	}
	if obstacle != "" {
		t.Plan.Inactive = d.InactiveAfter(before, t.Plan.Inactive)
		c.Recopy(t, obstacle)
		return nil
	}
	f.protectDBAObjects(c, d, t, existing, before, tried.after)
	c.AddReplayed(target.Step{
		SQL: statement, Session: tried.settings.SQL(), Watch: new(t.Target),
		Opaque: tried.unchanged && d.RenamesColumns(),
	}, t)
	f.XA.Invalidate(t)
	t.Do(tablestate.Altered{Definition: tried.after})
	t.Plan.Inactive = inactive
	c.Save(t)
	f.Log.Info("altering a table", t.LogField())
	return nil
}

// targetObstacle says why a statement would not do to the target's table what it did to the source's, or returns "".
func targetObstacle(d translate.DDL, t *tableset.Table, existing *schema.Table) string {
	switch {
	case d.Has("PARTITION") && d.Clause("PARTITION", "BY") == nil && !d.Translator().SamePartitioning(t.Definition, existing):
		return "the target's table is partitioned otherwise"
	case t.HasForeignRows() && d.EmptiesPartition():
		return "a partition was emptied, and holds rows of others here"
	case len(existing.ForeignKeys) < len(t.Definition.ForeignKeys) && d.Has("FOREIGN", "REFERENCES", "CONSTRAINT"):
		return "the target's table lacks some of its foreign keys"
	}
	return ""
}

// protectDBAObjects moves a DBA's indexes and constraints out of the way of a statement. Call it before that statement is added to the change.
func (f *Follower) protectDBAObjects(c *tableset.SchemaChange, d translate.DDL, t *tableset.Table, existing, before, after *schema.Table) {
	for _, sql := range d.ProtectUserAdditions(existing, before, after) {
		f.Log.Warn("making way for the source's statement: a DBA's index or constraint has a name that it needs", t.LogField())
		c.AddReplayed(target.Step{SQL: sql, Session: tableset.ChecksOff, Watch: new(t.Target)}, t)
	}
}

// makeReady makes a live table's target what a statement expects: it has all its indexes, and no one else has altered it.
func (f *Follower) makeReady(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table) error {
	if err := f.Executor.Indexes.BuildNow(ctx, c, t); err != nil {
		return err
	}
	return f.Binder.Rebind(ctx, t)
}

// buildParentIndexes builds the indexes that a statement's foreign keys may need.
func (f *Follower) buildParentIndexes(ctx context.Context, c *tableset.SchemaChange, d translate.DDL) error {
	for _, ref := range d.Parents {
		parent := f.Tables.Primary(d.Table(ref.In(d.Subject().Database)))
		if tableset.IsLive(parent) && slices.ContainsFunc(parent.Plan.Unbuilt, func(index tablestate.Index) bool { return d.MayReferToIndex(ref, index.SQL) }) {
			if err := f.Executor.Indexes.BuildNow(ctx, c, parent); err != nil {
				return err
			}
		}
	}
	return nil
}

// exchange follows a statement that moves rows between a partition and a table without logging them.
func (f *Follower) exchange(ctx context.Context, c *tableset.SchemaChange, d translate.DDL) error {
	name := d.Table(*d.Other)
	t, other := f.Tables.Primary(d.Subject()), f.Tables.Primary(name)
	for _, secondary := range slices.Concat(f.Tables.Secondaries(d.Subject()), f.Tables.Secondaries(name)) {
		c.RecopyAfterGap(secondary, "a partition traded rows with a table")
	}
	if d.Clause("EXCHANGE") != nil && canTradeRows(t, other) {
		if err := cmp.Or(f.makeReady(ctx, c, t), f.makeReady(ctx, c, other)); err != nil {
			return err
		}
		if f.Tables.Translator().SamePartitioning(t.Definition, t.Binding.Definition) {
			c.AddReplayed(target.Step{SQL: d.SQL(t.Target, "InnoDB", ""), Session: tableset.ChecksOff, Watch: new(t.Target), Opaque: true}, t, other)
			c.Save(t)
			c.Save(other)
			return nil
		}
	}
	const why = "a partition traded rows with a table that is not live and exact here, or is partitioned otherwise"
	if t != nil {
		c.Recopy(t, why)
	}
	switch {
	case d.Clause("CONVERT", "TABLE") != nil:
		return f.Roster.dropSource(ctx, c, name)
	case other != nil:
		c.Recopy(other, why)
	case f.Tables.Rules.Chooses(name):
		return f.Roster.Admit(ctx, c, name)
	}
	return nil
}

// canTradeRows reports whether the rows of two target tables are equally trustworthy, and all the source's.
func canTradeRows(a, b *tableset.Table) bool {
	plain := func(t *tableset.Table) bool {
		return tableset.IsLive(t) && t.Verbatim() && !t.Withholds() && !t.Plan.Dirty && !t.HasForeignRows()
	}
	return plain(a) && plain(b) && (a.Plan.Contents == tablestate.Exact) == (b.Plan.Contents == tablestate.Exact)
}

package withhold

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/withheld"
	"github.com/replicatord/replicatord/pkg/schema"
)

// EraserTarget is what an Eraser asks the target.
type EraserTarget interface {
	// Definition returns nil if there is no such table.
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	// TablesLike lists a database's tables whose names match a LIKE pattern.
	TablesLike(ctx context.Context, database, pattern string) ([]string, error)
}

// Eraser removes the values that the target already holds, once a configuration withholds them.
type Eraser struct {
	Target EraserTarget
	Tables *tableset.Set
	// SetAsideMayHoldForeignRows is set under `on_existing: upsert`.
	SetAsideMayHoldForeignRows bool
}

// Erase removes from a target table the values that it is no longer to hold. Ours, unless it
// is nil, is a finished copy of the table, and only the rows that it has are changed.
func (e *Eraser) Erase(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table, was *transform.Projection, now transform.ResolvedMapping, ours *schema.Table) error {
	if was == nil {
		return nil
	}
	columns := slices.DeleteFunc(was.NewlyWithheld(now, t.Plan.Inactive), was.CannotErase)
	if len(columns) == 0 {
		return nil
	}
	existing, err := e.Target.Definition(ctx, t.Target)
	if existing == nil {
		return err
	}
	e.Tables.Log.Info("removing the values of columns that are now withheld", t.LogField(), zap.Strings("columns", columns))
	for _, sql := range was.EraseColumnsSQL(existing, columns, ours) {
		c.Steps = append(c.Steps, target.Step{SQL: sql, Erases: true})
	}
	return nil
}

// eraseWhereKept is for the tables that no new copy will replace: a history,
// a merged table, a DBA's, one that stays behind as detached, and those that were set aside.
func (e *Eraser) eraseWhereKept(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table, formerNames transform.Withholding) error {
	rules, was := e.Tables.Rules, e.Tables.Past().LastWritten(t)
	if !t.Owned() || t.HasForeignRows() || was == nil {
		return nil
	}
	destinations := rules.Destinations(t.Source)
	at := slices.IndexFunc(destinations, func(d filter.Destination) bool { return d.Target == t.Target })
	configured := rules.Withholding(t.Source)
	now := t.Plan.Mapping.WithMapping(transform.Mapping{Columns: configured.Only, ExcludeColumns: configured.Omitted(), Masks: configured.Masks})
	if at >= 0 {
		now = t.Plan.Mapping.WithMapping(destinations[at].Mapping)
	}
	now = now.WithholdingToo(formerNames)
	now = now.Without(now.DerivedColumns(was.Source, e.Tables.Ledger.Disclosed(t.Source)))
	if !e.isValid(was.Source, now) || was.CheckKeepsArchivedRows(now) != nil {
		return nil
	}
	if columns := was.NewlyWithheld(now, nil); len(columns) > 0 {
		e.Tables.Log.Warn("columns that were copied are now withheld; the target's binlog and backups keep their old values until those are removed",
			t.LogField(), zap.Strings("columns", columns))
	}
	willBeReplaced := at >= 0 && !t.Irreplaceable() && !t.Plan.Dropped
	if err := e.eraseFromSetAside(ctx, c, t, was, now); err != nil || willBeReplaced {
		return err
	}
	return e.Erase(ctx, c, t, was, now, nil)
}

// isValid is false for settings that planning the copy will refuse, such as leaving out a column of the key. No values may be
// erased for those.
func (e *Eraser) isValid(definition *schema.Table, mapping transform.ResolvedMapping) bool {
	mapping.Where = "" // It may name a column that this definition lacks, and has no bearing on the others.
	_, err := transform.Project(definition, mapping, e.Tables.Environment())
	return err == nil
}

// eraseFromSetAside is Erase for the earlier tables of this name. They have no records, and are known by their names.
func (e *Eraser) eraseFromSetAside(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table, was *transform.Projection, now transform.ResolvedMapping) error {
	if !now.HidesColumns() || t.Plan.Mapping.Merge {
		return nil
	}
	candidates, err := e.Target.TablesLike(ctx, t.Target.Database, "%inactive%")
	if err != nil {
		return err
	}
	for _, table := range candidates {
		name := schema.Name{Database: t.Target.Database, Table: table}
		hasRecord := e.Tables.Detached(name) != nil || slices.ContainsFunc(e.Tables.List(), func(other *tableset.Table) bool { return other.Target == name })
		if hasRecord || !transform.IsInactiveName(table, t.Target.Table) {
			continue
		}
		aside, err := e.Target.Definition(ctx, name)
		if err != nil {
			return err
		}
		if aside == nil {
			continue
		}
		switch columns := was.NewlyWithheldInInactive(now, aside); {
		case len(columns) == 0:
		case e.SetAsideMayHoldForeignRows:
			e.Tables.Log.Warn("a table that was set aside holds columns that are now withheld, and may hold rows of others: drop it or those columns",
				zap.Stringer("table", name), zap.Strings("columns", columns))
		default:
			e.Tables.Log.Info("removing the values of columns that are now withheld", zap.Stringer("table", name), zap.Strings("columns", columns))
			for _, sql := range was.EraseColumnsSQL(aside, columns, nil) {
				c.Steps = append(c.Steps, target.Step{SQL: sql, Erases: true})
			}
		}
	}
	return nil
}

// stopBackups restarts the tables whose columns suggest that they are backups of newly withheld data. Planning their next copy
// then holds them back. So no new copy will replace a mirror's values, and they are erased now.
func (e *Eraser) stopBackups(ctx context.Context, c *tableset.SchemaChange) error {
	rules, past := *e.Tables.Rules, e.Tables.Past()
	var newly []withheld.Signature
	for t := range e.Tables.Each {
		if t.Configured() {
			continue
		}
		if was := past.LastWritten(t); was != nil {
			newly = append(newly, withheld.NewlyWithheld(rules, tableset.LedgerRecord(&t.Table), transform.ColumnNames(was.Source))...)
		}
	}
	for _, t := range e.Tables.List() {
		if len(newly) == 0 || !t.Configured() {
			continue
		}
		was, definition := past.LastWritten(t), t.RowDefinition()
		if was != nil {
			definition = was.Source
		}
		if definition == nil {
			continue
		}
		doubtful := e.Tables.Ledger.SuspectBackup(rules, t.Source, transform.ColumnNames(definition), newly)
		if len(doubtful) == 0 {
			continue
		}
		if now := t.Plan.Mapping.Without(doubtful); e.isValid(definition, now) && t.Owned() && !t.HasForeignRows() && !t.Irreplaceable() {
			if err := e.Erase(ctx, c, t, was, now, nil); err != nil {
				return err
			}
		}
		c.Restart(t)
		t.Do(tablestate.GapMarked)
	}
	return nil
}

package copier

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/checksum"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/discovery"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/schemachange"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/throttle"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/schema"
)

// PrepareSource is what a Preparer asks the source.
type PrepareSource interface {
	Size(ctx context.Context, table schema.Name) (source.Size, error)
	Cursor(ctx context.Context, t *schema.Table, column, where string) (*source.Cursor, error)
	// FindMissing has a scanner report the cursor values of the subset's rows that the target lacks.
	FindMissing(ctx context.Context, scanner checksum.Scanner, subset *checksum.Subset, report func(cursor string)) error
}

// Preparer makes the target ready for copies.
type Preparer struct {
	Source   PrepareSource
	Tables   *tableset.Set
	Lister   *discovery.Lister
	Planner  *copyplan.Planner
	Roster   *schemachange.Roster
	Executor *schemachange.Executor
	Reader   *replay.Reader
	XA       *replay.XA
	Counters *Counters
	Throttle *throttle.Throttle
	Config   *config.Config
	Log      *zap.Logger

	plannedAt time.Time
}

// PlannedAt returns when a copy was last planned.
func (p *Preparer) PlannedAt() time.Time { return p.plannedAt }

// Prepare plans the copies of pending tables, and creates their tables.
//
// A definition that is read now may be newer than the checkpoint. That is safe because the table is not live:
// the DDL in between restarts its copy when replay meets it, and so do rows that do not decode.
func (p *Preparer) Prepare(ctx context.Context, tables []*tableset.Table) error {
	if tables = p.withoutLocked(ctx, tables); len(tables) == 0 {
		return nil
	}
	c := p.Tables.NewChange()
	tables, err := p.inspect(ctx, c, tables)
	if err != nil {
		return err
	}
	c.Regroup()
	if !c.Empty() { // The rest is planned once the records have settled.
		return p.Executor.Commit(ctx, c)
	}
	if err := p.Lister.CheckRenames(tables); err != nil {
		return err
	}
	for _, t := range tables {
		withhold.LogInherited(p.Log, t)
	}
	plans, err := p.Planner.Plan(ctx, p.Tables.Groups.Whole(tables), p.XA.Prepared())
	if len(plans) == 0 || p.findLocked(ctx, plans) { // The tables that are not locked are planned again at the next pass.
		return err
	}
	if err := p.Reserve(ctx, plans, tablesOf(plans)); err != nil {
		return err
	}
	if err := p.Create(ctx, plans); err != nil {
		return err
	}
	// The reader is ahead of the checkpoint, and has passed over these tables' rows.
	return p.Reader.Open(ctx)
}

// findLocked notes the tables whose plans would wait for a metadata lock, and reports whether there are any.
func (p *Preparer) findLocked(ctx context.Context, plans []*copyplan.Plan) (found bool) {
	for _, plan := range plans {
		t := plan.Table
		alters := slices.ContainsFunc(plan.Clearing, func(sql string) bool { return strings.Contains(sql, t.Target.SQL()) })
		refers := len(plan.Making) > 0 && !plan.Record.Into.Helper() && slices.ContainsFunc(t.Copy.Seen.ForeignKeys, func(k schema.ForeignKey) bool {
			return tableset.IsLive(p.Tables.Primary(k.Parent))
		})
		group := p.Tables.Groups.Of(t)
		if t.Copy.AwaitsLock || !p.Executor.MeetsBuild(t) && (!alters && !refers || p.Executor.MayLock(ctx, group...)) {
			continue
		}
		for _, member := range group {
			member.Copy.AwaitsLock, found = true, true
		}
	}
	return found
}

// withoutLocked leaves out the groups that findLocked has noted, for as long as they stay locked.
func (p *Preparer) withoutLocked(ctx context.Context, tables []*tableset.Table) []*tableset.Table {
	locked := map[*tableset.Table]bool{}
	return slices.DeleteFunc(slices.Clone(tables), func(t *tableset.Table) bool {
		group := p.Tables.Groups.Of(t)
		if _, asked := locked[group[0]]; !asked {
			locked[group[0]] = t.Copy.AwaitsLock && !p.Executor.MayLock(ctx, group...)
		}
		return locked[group[0]]
	})
}

func tablesOf(plans []*copyplan.Plan) []*tableset.Table {
	tables := make([]*tableset.Table, len(plans))
	for i, plan := range plans {
		tables[i] = plan.Table
	}
	return tables
}

// inspect reads the tables' definitions, and returns those whose copy can be planned with them.
func (p *Preparer) inspect(ctx context.Context, c *tableset.SchemaChange, tables []*tableset.Table) ([]*tableset.Table, error) {
	found, gone, err := p.Lister.Inspect(ctx, tables)
	if err != nil {
		return nil, err
	}
	for _, t := range gone {
		if t.Plan.Mapping.Accumulates() && !p.Tables.SnapshotOnly {
			err = p.Roster.Drop(ctx, c, t)
		} else {
			err = p.Roster.Detach(ctx, c, t, "the source has no such table")
		}
		if err != nil {
			return nil, err
		}
	}
	found = slices.DeleteFunc(found, func(t *tableset.Table) bool { return !p.definitionIsStable(c, t) || withhold.HoldBack(p.Tables, c, t) })
	return found, p.recopyLostShards(ctx, c, found)
}

// definitionIsStable reports whether a table's copy can be planned with the definition that was just read.
//
// Two things can stand in the way. Rows are decoded once for all of a source table's records, so those must share one
// definition. And a column that is left out must not slip in under a name that replay has yet to see it get. In both
// cases: read the definition, wait until replay reaches that moment, and read it again. If it is unchanged, no DDL is still on its way.
func (p *Preparer) definitionIsStable(c *tableset.SchemaChange, t *tableset.Table) bool {
	known, notes := p.Tables.DefinitionOf(t.Source), &t.Copy
	switch {
	case p.Tables.SnapshotOnly, known == nil && p.Tables.Ledger.Empty():
	case known != nil && translate.SameColumns(known, notes.Seen):
		if slices.ContainsFunc(p.Tables.Of(t.Source), func(other *tableset.Table) bool { return other.Definition != nil }) {
			notes.Seen = known
		}
	case notes.SeenBefore == nil || !translate.SameColumns(notes.SeenBefore, notes.Seen):
		t.Do(tablestate.MarkCleared)
		return false
	case known != nil:
		c.RecopyAll(t.Source, "its definition has changed unseen")
	}
	return true
}

// recopyLostShards has all shards of a merged table copied again if that table is gone.
func (p *Preparer) recopyLostShards(ctx context.Context, c *tableset.SchemaChange, tables []*tableset.Table) error {
	asked := map[schema.Name]bool{}
	for _, t := range tables {
		if !t.Plan.Mapping.Merge || asked[t.Target] {
			continue
		}
		asked[t.Target] = true
		existing, err := p.Roster.Target.Definition(ctx, t.Target)
		if err != nil {
			return err
		}
		for _, other := range p.Tables.List() {
			if existing == nil && other.Target == t.Target && other.RowDefinition() != nil {
				c.RecopyAfterGap(other, "the merged table is gone")
			}
		}
	}
	return nil
}

func (p *Preparer) commit(ctx context.Context, tables []*tableset.Table) error {
	return p.Executor.Transaction.Commit(ctx, target.Update{Tables: tableset.Records(tables), Collations: p.Tables.Collations})
}

// Reserve claims the planned tables before they are created, so that after a crash they are known to be ours. It commits the
// records in store, which must include those of the plans.
func (p *Preparer) Reserve(ctx context.Context, plans []*copyplan.Plan, store []*tableset.Table) error {
	for _, plan := range plans {
		plan.Table.Do(tablestate.Reserved{Plan: plan.Record, Creates: len(plan.Making) > 0})
	}
	return p.commit(ctx, store)
}

// Create runs the plans' DDL, and commits their records. It also creates these source databases, even if they have no tables.
func (p *Preparer) Create(ctx context.Context, plans []*copyplan.Plan, databases ...string) error {
	for _, plan := range plans {
		if err := p.addLateRows(ctx, plan); err != nil {
			return fault.About(plan.Table.Source, err)
		}
	}
	if unmade, err := p.runDDL(ctx, plans, databases); err != nil {
		return errors.Join(err, p.unreserve(ctx, unmade, err))
	}
	for _, plan := range plans {
		t := plan.Table
		t.Do(tablestate.CopyPlanned{Definition: t.Copy.Seen, Plan: plan.Record})
		t.Copy.Seen, t.Copy.Absent, t.Copy.AwaitsLock = nil, false, false
		if t.Copy.Skipped {
			if err := p.Counters.Raise(ctx, []*tableset.Table{t}); err != nil {
				return err
			}
			t.Do(tablestate.StartedWithoutCopy{Found: plan.Found(), AtLatest: p.Config.Start.End(), BeforeDDL: t.Copy.Rewound})
		}
		p.Tables.Redefine(t.Source, t.Definition)
		p.Tables.Unbind(t)
	}
	for _, plan := range plans {
		if err := p.takeOverRows(ctx, plan); err != nil {
			return err
		}
	}
	p.plannedAt = time.Now()
	return p.commit(ctx, tablesOf(plans))
}

// runDDL returns the plans that it has not carried out.
func (p *Preparer) runDDL(ctx context.Context, plans []*copyplan.Plan, databases []string) (unmade []*copyplan.Plan, err error) {
	unmade = plans
	err = p.Executor.Target.Define(ctx, func(s schemachange.DDLSession) error {
		if err := p.createDatabases(ctx, s, plans, databases); err != nil {
			return err
		}
		for _, plan := range plans {
			if err := s.Run(ctx, plan.Clearing...); err != nil {
				return err
			}
		}
		for ; len(unmade) > 0; unmade = unmade[1:] {
			t := unmade[0].Table
			if err := s.Run(ctx, unmade[0].Script()...); err != nil {
				return fault.About(t.Source, fault.At("creating "+t.Target.String(), err))
			}
		}
		return nil
	})
	return unmade, err
}

func (p *Preparer) createDatabases(ctx context.Context, s schemachange.DDLSession, plans []*copyplan.Plan, others []string) error {
	// These map databases of the target to the source's whose defaults they get.
	needed, wanted := map[string]string{}, map[string]string{}
	for _, database := range others {
		if !p.Tables.Rules.HasMappings() {
			wanted[p.Tables.Rules.TargetDatabaseOf(database)] = database
		}
	}
	for _, plan := range plans {
		needed[plan.Table.Target.Database] = plan.Table.Source.Database
	}
	maps.Copy(wanted, needed)
	for _, database := range slices.Sorted(maps.Keys(wanted)) {
		found, err := s.HasDatabase(ctx, database)
		if !found && err == nil && p.Config.CreateTables {
			err = s.Run(ctx, p.Tables.CreateDatabaseSQL(database, wanted[database]))
		}
		// A database that no table needs yet is only a courtesy, and needs no grant.
		if err != nil && (needed[database] != "" || !fault.Is(err, fault.GrantMissing)) {
			return err
		}
	}
	return nil
}

// unreserve gives up the names of the tables that the target has refused to create, since a person may now make them.
func (p *Preparer) unreserve(ctx context.Context, unmade []*copyplan.Plan, refusal error) error {
	if !fault.Is(refusal, fault.ServerError) {
		return nil
	}
	var tables []*tableset.Table
	for _, plan := range unmade {
		if t := plan.Table; plan.Existing == nil && t.Plan.Ownership == tablestate.Disposable {
			t.Do(tablestate.Disowned)
			tables = append(tables, t)
		}
	}
	if len(tables) == 0 {
		return nil
	}
	return p.Executor.Transaction.Commit(ctx, target.Update{Tables: tableset.Records(tables)})
}

// takeOverRows makes the rows of a shard's predecessor its own, in the open transaction. The copy then treats them as a refresh does.
func (p *Preparer) takeOverRows(ctx context.Context, plan *copyplan.Plan) error {
	if plan.Predecessor == "" {
		return nil
	}
	t := plan.Table
	p.Log.Info("taking over the rows that another pipeline has merged from this source", t.LogField(), zap.String("from", plan.Predecessor))
	return fault.About(t.Source, p.Executor.Transaction.Write(ctx, transform.RowStatement{SQL: plan.Projection.TakeOverSQL(plan.Existing, plan.Predecessor)}))
}

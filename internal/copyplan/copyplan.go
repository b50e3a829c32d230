// Package copyplan decides how each table is copied, and writes the DDL that makes the target ready for that. It changes neither server.
//
// The leader, `check` and `plan` all use it, so what `check` passes is what `run` does.
//
// A table is read by chunks where replaying a change over a newer row is harmless, which is where rows are upserted
// by key. That leaves out tables without a key, tables that a cascade joins, and keys that may collide on the
// target or that sort unlike they compare. Those are read under one read view. So is a table whose key is masked, since
// a copy by chunks stores a key of the source as its cursor.
//
// A table that the pipeline creates is written in place. One that has been live is copied into a shadow in the state
// database, which takes its place by one RENAME. That costs one pass, and unlike a merge in place it needs no
// transaction the size of the table. A table that holds more than one source table's present rows is copied into a
// stage, which is an ordinary mirror, and one transaction merges that.
//
// Where the target's table can stay as it is defined, a new copy is a repair in place unless a person has asked for a full one.
package copyplan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/config"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// TypicalRowBytes is the size that a row is taken to have until some have been read.
const TypicalRowBytes = 256

// Source is what a Planner asks the source.
type Source interface {
	Size(ctx context.Context, table schema.Name) (source.Size, error)
	// AnyDefinition also reads a table that cannot be replicated.
	AnyDefinition(ctx context.Context, table schema.Name) (*schema.Table, error)
	// Exceeds reports whether a table has more than so many rows.
	Exceeds(ctx context.Context, table schema.Name, rows int) (bool, error)
	// Sequence returns the options of a MariaDB sequence.
	Sequence(ctx context.Context, name schema.Name) (string, error)
	Cursor(ctx context.Context, t *schema.Table, column, where string) (*source.Cursor, error)
	// Origin, CheckHistory and Files tell whether another pipeline has read this source.
	Origin(ctx context.Context) (string, error)
	CheckHistory(ctx context.Context, p position.Position) (offsetChecked bool, err error)
	Files(ctx context.Context) ([]source.File, error)
}

// Target is what a Planner asks the target. The checks are those of package check.
type Target interface {
	// Definition returns nil if there is no such table.
	Definition(ctx context.Context, table schema.Name) (*schema.Table, error)
	Claims(ctx context.Context) (map[schema.Name]target.Claim, error)
	Namesakes(ctx context.Context, slot schema.Name) ([]target.Namesake, error)
	// Values returns the first column of a query's rows.
	Values(ctx context.Context, query string) ([]string, error)
	CheckGrants(ctx context.Context, table schema.Name, privileges ...check.Privilege) error
	CheckUnused(ctx context.Context, table schema.Name, where string) error
	CheckCreatable(ctx context.Context, t *schema.Table, name schema.Name) error
	CheckSyntax(ctx context.Context, statement string) error
	CheckNoTriggers(ctx context.Context, table schema.Name) error
	CheckSeesTriggers(ctx context.Context, database string) error
}

// Plan is how the target gets ready for one table's copy.
type Plan struct {
	Table *tableset.Table
	// Record is what the table's record will hold.
	Record     tablestate.Plan
	Projection *transform.Projection
	// Existing is the target's table as it is now, or nil. HasRows is set if it was found to hold any.
	Existing *schema.Table
	HasRows  bool

	// Clearing removes what is in the way. Every table's runs before any table is made, since old foreign keys may not fit new parents.
	Clearing []string
	// Extending makes or extends a table that is never replaced. Making makes the table that the rows are written to.
	Extending, Making []string
	// Session holds the settings that those statements need, if they need any.
	Session string

	// Predecessor names the pipeline whose rows in a merged table become this shard's.
	Predecessor string
	// shared is set if another pipeline writes shards of the table.
	shared bool
	// adopts is set if the table's rows are someone else's, and are corrected under `on_existing: sync`.
	adopts bool
}

// Statements returns those that make the table ready, after Clearing. A table that gets no copy needs no stage.
func (p *Plan) Statements() []string {
	if p.Table.Copy.Skipped && p.Record.Into == tablestate.Stage {
		return p.Extending
	}
	return slices.Concat(p.Extending, p.Making)
}

// Script is Statements for one session, whose settings it leaves as they were.
func (p *Plan) Script() []string {
	if p.Session == "" {
		return p.Statements()
	}
	return slices.Concat([]string{"SET " + p.Session}, p.Statements(), []string{"SET sql_mode=" + server.String(server.SQLMode)})
}

// Found says what the target has under the table's name.
func (p *Plan) Found() tablestate.Found {
	switch {
	case p.Existing == nil:
		return tablestate.NoTable
	case p.HasRows:
		return tablestate.TableWithRows
	}
	return tablestate.EmptyTable
}

// Purpose is what plans are made for.
type Purpose uint8

// The purposes.
const (
	// ForCopy plans are carried out by this account.
	ForCopy Purpose = iota
	// ForDBA plans only make the tables that are missing, and another account may run them.
	ForDBA
)

// Planner makes plans.
type Planner struct {
	Source  Source
	Target  Target
	Tables  *tableset.Set
	Config  *config.Config
	Purpose Purpose
	// KeepsPast is set if a delay or --until keeps the target behind the source.
	KeepsPast bool
	// Load is nil outside `load`.
	Load *LoadBounds
}

// ErrMissing is the error for something that the pipeline would have created, but may not.
func ErrMissing(what string) error {
	return fault.New(fault.TableMissing, "the target lacks "+what+", and create_tables is false", "run `replicatord prepare`, or hand a DBA what `replicatord plan` prints")
}

// Plan plans the copies of tables whose definitions have just been read. It fails with all that is wrong.
// Prepared names the XA transactions that wait for their outcome; their rows for these tables have not been stored.
func (p *Planner) Plan(ctx context.Context, tables []*tableset.Table, prepared []string) (plans []*Plan, err error) {
	claims, err := p.Target.Claims(ctx)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, t := range tables {
		plan := &Plan{Table: t, Record: t.Plan, shared: claims[t.Target].Shared}
		plan.Record.MissedXA = slices.Concat(t.Plan.MissedXA, prepared)
		err := p.planUnclaimed(ctx, plan, claims)
		if fault.Is(err, fault.ConnectionFailed) {
			return nil, err
		}
		if err == nil {
			plans = append(plans, plan)
		}
		errs = append(errs, fault.About(t.Source, err))
	}
	p.chooseExtents(plans)
	// If one member of a group needs a helper table, all get the same kind, so that they can go live at once.
	groupHelper := map[int]tablestate.Into{}
	for _, plan := range plans {
		if group := p.Tables.Groups.Number(plan.Table); group != 0 && p.Purpose == ForCopy {
			groupHelper[group] = max(groupHelper[group], plan.Record.Into)
		}
	}
	merged := map[schema.Name]*mergedTable{}
	for _, plan := range plans {
		errs = append(errs, fault.About(plan.Table.Source, p.buildDDL(ctx, plan, groupHelper[p.Tables.Groups.Number(plan.Table)], merged)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(plans, func(plan *Plan) bool { return p.Tables.Servers.MustEncrypt(plan.Projection.Source) }); at >= 0 {
		statements, err := p.EncryptStateSQL(ctx)
		if err != nil {
			return nil, err
		}
		plans[at].Extending = append(plans[at].Extending, statements...)
	}
	return plans, nil
}

// planUnclaimed is chooseMethod, and fails for a table that another pipeline writes.
func (p *Planner) planUnclaimed(ctx context.Context, plan *Plan, claims map[schema.Name]target.Claim) error {
	t := plan.Table
	claim, claimed := claims[t.Target]
	if claimed && (!claim.Shared || !t.Plan.Mapping.Merge) {
		return fault.New(fault.TableClaimed, fmt.Sprintf("pipeline %q already writes %s", claim.Pipeline, t.Target),
			"exclude the table from one of the two pipelines, or give it merge: true in both")
	}
	if err := p.chooseMethod(ctx, plan); err != nil {
		return err
	}
	if plan.Existing == nil && claim.Live {
		return fault.New(fault.TargetMismatch, fmt.Sprintf("%s is gone from the target, with the shards of pipeline %q", t.Target, claim.Pipeline), "refresh those too")
	}
	return nil
}

func (p *Planner) checkGrants(ctx context.Context, table schema.Name, privileges ...check.Privilege) error {
	if p.Purpose == ForDBA {
		return nil
	}
	return p.Target.CheckGrants(ctx, table, privileges...)
}

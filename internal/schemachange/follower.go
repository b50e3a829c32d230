package schemachange

import (
	"cmp"
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/ddl"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/filter"
	"github.com/replicatord/replicatord/internal/replay"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/internal/withhold"
	"github.com/replicatord/replicatord/pkg/position"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Follower works out what each of the source's statements does to the target.
type Follower struct {
	Source      Source
	Defaults    source.Defaults
	Target      Catalog
	Tables      *tableset.Set
	Roster      *Roster
	Interpreter *Interpreter
	Executor    *Executor
	Planner     *copyplan.Planner
	Binder      *replay.Binder
	XA          *replay.XA
	Withholding *withhold.Rules
	// Backlog is nil without relays, and if the source has purged what replay reads, so that waiting for it would never end.
	Backlog *Backlog
	// Filtered is set if the source has a binlog filter.
	Filtered bool
	// CreateTables is off where a DBA makes the tables.
	CreateTables bool
	Log          *zap.Logger
}

// Follow adds a statement's steps and records to a change. With filled set,
// the statement is a CREATE TABLE whose rows follow in the same transaction.
func (f *Follower) Follow(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, filled bool) (err error) {
	if err := f.Withholding.ListColumns(ctx, f.Executor.Transaction.Checkpoint.Position); err != nil {
		return err
	}
	withhold.FollowStatement(f.Tables, c, d)
	d = withhold.WithoutDefaults(f.Tables, d)
	if f.doubtTemporaryTable(d) {
		withhold.RecopyIfColumnsMayHaveMoved(f.Tables, c, d)
		return nil
	}
	gaps := f.withGaps()
	switch d.Kind {
	case ddl.CreateTable:
		if err = f.create(ctx, c, d, filled); err == nil {
			err = f.encryptState(ctx, c, d, nil)
		}
		f.doubtFiltered(d)
		f.doubtReplayed(c, d, nil)
	case ddl.AlterTable:
		before := f.Tables.DefinitionOf(d.Subject())
		if err = fault.About(d.Subject(), f.alter(ctx, c, d)); err == nil {
			err = f.encryptState(ctx, c, d, before)
		}
		f.doubtReplayed(c, d, before)
	case ddl.RenameTable:
		err = f.renameKeepingIndexes(ctx, c, d)
		f.doubtReplayed(c, d, nil)
	case ddl.Truncate:
		err = cmp.Or(f.truncate(ctx, c, d), f.doubtMergeParts(ctx, d))
	case ddl.DropTable:
		for i := 0; i < len(d.Tables) && err == nil; i++ {
			err = f.dropLogged(ctx, c, d, d.Table(d.Tables[i]))
		}
	case ddl.CreateDatabase, ddl.AlterDatabase, ddl.DropDatabase:
		err = f.followDatabase(ctx, c, d)
	default:
		if d.EncryptsTablespace() {
			f.doubtEncryption(d)
			return nil
		}
		return checkHarmless(f.Tables.Rules, d)
	}
	if err == nil && f.Backlog != nil && !filled {
		err = f.closeGaps(ctx, c, d, gaps)
	}
	withhold.NoteRedefined(f.Tables, c, d)
	return fault.At(d.Verb+" at "+d.Logged.At, err)
}

// FollowCreateSelect has a chosen table copied. End is the position after the statement.
func (f *Follower) FollowCreateSelect(ctx context.Context, c *tableset.SchemaChange, name schema.Name, end position.Position) error {
	if err := f.Withholding.FollowCreateSelect(ctx, name, end); err != nil || !f.Tables.Rules.Chooses(name) {
		return err
	}
	c.RecopyAll(name, "a CREATE TABLE that fills it was logged as a statement")
	return f.Roster.Admit(ctx, c, name)
}

// Admit calls [Roster.Admit], so that a Follower is a replay.SchemaFollower.
func (f *Follower) Admit(ctx context.Context, c *tableset.SchemaChange, name schema.Name) error {
	return f.Roster.Admit(ctx, c, name)
}

// Commit calls [Executor.Commit], so that a Follower is a replay.SchemaFollower.
func (f *Follower) Commit(ctx context.Context, c *tableset.SchemaChange) error {
	return f.Executor.Commit(ctx, c)
}

// AdmitNewTables admits the chosen tables that had no record when the session began. Replay must have reached that moment.
func (f *Follower) AdmitNewTables(ctx context.Context) error {
	c := f.Tables.NewChange()
	if err := f.Roster.admitNew(ctx, c); err != nil {
		return err
	}
	f.Executor.Publish()
	if c.Empty() && !f.Executor.Transaction.HasWrites() {
		return nil
	}
	return f.Commit(ctx, c)
}

// checkHarmless passes a statement that is not understood only if it names nothing that could be a chosen table or its database.
func checkHarmless(rules *filter.Rules, d translate.DDL) error {
	for _, token := range d.Tokens {
		name := rules.SourceName(d.Logged.Database, token.Text)
		if token.IsName() && (rules.CoversDatabase(name.Table) || rules.Chooses(name)) {
			return fault.New(fault.Unsupported, fmt.Sprintf("a %s statement at %s is not understood, and may change a chosen table", d.Verb, d.Logged.At),
				"report this as a bug, and run `replicatord refresh --all --in-place`")
		}
	}
	return nil
}

func (f *Follower) truncate(ctx context.Context, c *tableset.SchemaChange, d translate.DDL) (err error) {
	for _, t := range f.Tables.Of(d.Subject()) {
		if t.CapturesDuringCopy() || t.Live() && (t.Plan.Mapping.Merge || t.Plan.Mapping.Confined) && !t.HasForeignRows() {
			err = f.Roster.noteEmptied(ctx, c, t, transform.MarkTruncate)
		}
		switch {
		case err != nil:
			return err
		case !t.Live():
			c.Recopy(t, "it was truncated during its copy")
		case checkSeparable(t) != nil:
			return checkSeparable(t)
		case t.HasForeignRows():
			c.Recopy(t, "it was truncated, and holds rows of others here")
		case !t.Plan.Mapping.Accumulates() && !t.Plan.Mapping.Confined:
			if err := f.Binder.Rebind(ctx, t); err != nil {
				return err
			}
			if f.Executor.Indexes.Table() == t { // Its indexes are quicker to build once it is empty.
				if err := f.Executor.Indexes.Stop(ctx); err != nil {
					return err
				}
			}
			c.AddReplayed(target.Step{SQL: "TRUNCATE TABLE " + t.Target.SQL(), Session: tableset.ChecksOff}, t)
			c.Save(t)
		}
	}
	return nil
}

// checkSeparable fails for a table from which the source's rows cannot be removed: it holds rows of others too, and a new copy
// may not replace it.
func checkSeparable(t *tableset.Table) error {
	if !t.HasForeignRows() || !t.Irreplaceable() {
		return nil
	}
	return fault.About(t.Source, fault.New(fault.TargetMismatch, fmt.Sprintf("the source has emptied all or a part of %s, and its rows in %s cannot be told from others'", t.Source, t.Target),
		"delete those rows on the target, and run `replicatord refresh` on the table"))
}

// dropLogged follows a DROP that may have failed part of the way, which MySQL 5.7 logs whole.
func (f *Follower) dropLogged(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, name schema.Name) error {
	if f.Tables.Has(name) && d.Logged.Failed {
		if _, err := f.Source.Definition(ctx, name); !server.Absent(err) {
			c.RecopyAll(name, "a DROP that failed may have spared it")
			return nil
		}
	}
	return f.Roster.dropSource(ctx, c, name)
}

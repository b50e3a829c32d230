package schemachange

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/replicatord/replicatord/internal/copyplan"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// create follows CREATE TABLE. With filled set, its rows follow in the same transaction.
func (f *Follower) create(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, filled bool) error {
	name, rules := d.Subject(), f.Tables.Rules
	if !rules.Chooses(name) {
		return nil
	}
	if d.Replace {
		if err := f.Roster.dropSource(ctx, c, name); err != nil {
			return err
		}
	}
	if f.Tables.Has(name) {
		return f.createAgain(ctx, c, d, filled)
	}
	if f.Tables.Ledger.MayHoldWithheldData(*rules, name, d.DefinedColumns()) {
		return f.Roster.Admit(ctx, c, name)
	}
	if err := f.Tables.CheckNameIsFree(name); err != nil {
		return err
	}
	tables := f.Tables.Unrecorded(name)
	made, obstacle, err := f.interpretCreate(ctx, c, d)
	if obstacle == "" && err == nil {
		obstacle, err = f.freeNames(ctx, c, tables, made.definition)
	}
	var plans []*copyplan.Plan
	if obstacle == "" && err == nil {
		plans, obstacle, err = f.planMapped(ctx, tables, made.definition)
	}
	if err != nil {
		return err
	}
	if obstacle != "" {
		f.Log.Info("a new table is copied, and not created from its statement", zap.Stringer("table", name), zap.String("why", obstacle))
		return f.Roster.Admit(ctx, c, name)
	}
	for _, t := range tables {
		if err := f.addCreation(ctx, c, t, made, plans); err != nil {
			return err
		}
		if d.Conditional && f.Tables.OnRelayAlone() {
			f.doubtUnseenTable(t, d)
		}
	}
	delete(f.Tables.NotTables, name)
	return nil
}

// creation is a new table's definition, and the step that makes its plain mirror.
type creation struct {
	definition *schema.Table
	step       target.Step
}

// addCreation makes one destination of a new table: by its plan if it has one, and otherwise by the source's statement.
func (f *Follower) addCreation(ctx context.Context, c *tableset.SchemaChange, t *tableset.Table, made creation, plans []*copyplan.Plan) error {
	if err := f.needDatabase(ctx, c, t); err != nil {
		return err
	}
	if at := slices.IndexFunc(plans, func(p *copyplan.Plan) bool { return p.Table == t }); at >= 0 {
		session := strings.TrimSuffix(tableset.ChecksOff+", "+plans[at].Session, ", ")
		for _, sql := range plans[at].Statements() {
			c.AddReplayed(target.Step{SQL: sql, Session: session, Watch: new(t.Target)}, t)
		}
		t.Do(tablestate.Created{Definition: made.definition, Plan: plans[at].Record})
	} else {
		t.Do(tablestate.Created{Definition: made.definition, Plan: t.Plan})
		made.step.Watch = new(t.Target)
		c.AddReplayed(made.step, t)
	}
	t.Copy = tableset.CopyNotes{}
	if old := f.Tables.Detached(t.Slot()); old != nil {
		c.Forget(old)
	}
	c.Save(t)
	f.Log.Info("creating a table", t.LogField())
	return nil
}

// createAgain is create for a name that has records.
func (f *Follower) createAgain(ctx context.Context, c *tableset.SchemaChange, d translate.DDL, filled bool) error {
	records := f.Tables.Of(d.Subject())
	switch live := tableset.All(records, (*tableset.Table).Live); {
	case live && filled && len(records) == 1 && records[0].Verbatim(): // An earlier session made it, and ended before its rows were committed.
		c.Discard(records[0])
		return f.create(ctx, c, d, filled)
	case live && (filled || d.Conditional):
	default:
		c.RecopyAll(d.Subject(), "it was created anew")
	}
	return nil
}

// freeNames clears the names of a new table's mirrors on the target, or says why the table must be copied.
func (f *Follower) freeNames(ctx context.Context, c *tableset.SchemaChange, tables []*tableset.Table, definition *schema.Table) (obstacle string, err error) {
	for _, t := range tables {
		_, unfit := t.Plan.Mapping.FilterFor(definition)
		switch old := f.Tables.Detached(t.Slot()); {
		case obstacle != "" || err != nil:
		case unfit != nil || f.Tables.CheckMaskedKeys(t, definition) != nil:
			obstacle = "it does not fit its filter or the masks" // Planning its copy says why.
		case t.Verbatim() && (old == nil || !old.Irreplaceable()):
			obstacle, err = f.Roster.freeName(ctx, c, t.Target)
		case old != nil && (!old.KeepsPast() || !old.Plan.Dropped || old.IsHistory() != t.IsHistory() || !t.KeepsPast()):
			obstacle = "the target holds rows of an earlier table with its name"
		}
	}
	return obstacle, err
}

// planMapped plans the destinations of a new table on which its statement cannot be replayed.
func (f *Follower) planMapped(ctx context.Context, tables []*tableset.Table, definition *schema.Table) (plans []*copyplan.Plan, obstacle string, err error) {
	mapped := slices.DeleteFunc(slices.Clone(tables), (*tableset.Table).Verbatim)
	if len(mapped) == 0 {
		return nil, "", nil
	}
	for _, t := range mapped {
		if old := f.Tables.Detached(t.Slot()); old != nil { // A history or an archive goes on.
			existing, err := f.Target.Definition(ctx, t.Target)
			if err != nil {
				return nil, "", err
			}
			f.Tables.Past().Inherit(t, old, existing)
		}
		t.Copy.Seen, t.Copy.Skipped = definition, true
		t.Do(tablestate.DefinitionAccepted)
		t.InheritWithheld()
	}
	// No XA transaction that is prepared now can have rows of a table that did not exist.
	// On a relay alone, a question that only the source can answer holds up this table, and not the others.
	if plans, err = f.Planner.Plan(ctx, mapped, nil); err != nil && (!fault.IsTransient(err) || fault.Is(err, fault.SourceNeeded)) {
		return nil, fault.From(err).Message, nil
	}
	for _, p := range plans {
		if p.Existing != nil && !p.Table.Plan.Mapping.Accumulates() || p.Record.LacksForeignKeys {
			return nil, "the target has a table with its name, or lacks a parent", nil
		}
	}
	return plans, "", err
}

// interpretCreate works out what a CREATE TABLE makes, or why that cannot be known.
func (f *Follower) interpretCreate(ctx context.Context, c *tableset.SchemaChange, d translate.DDL) (made creation, obstacle string, err error) {
	name, rules := d.Subject(), f.Tables.Rules
	if !f.CreateTables {
		return made, "create_tables is false", nil
	}
	if d.Conditional { // IF NOT EXISTS is logged even when the name was taken.
		if taken, err := f.nameMayBeTaken(ctx, name); taken || err != nil {
			return made, "it may have existed before", err
		}
	}
	// The session's default engine is not logged. On a relay alone, the table's doubt lasts until the source has shown its engine.
	if len(d.Parents) > 0 && d.Engine("") == "" && !f.Tables.OnRelayAlone() {
		if now, err := f.Source.Definition(ctx, name); fault.IsTransient(err) || now != nil && now.Engine != "InnoDB" {
			return made, "its engine may ignore foreign keys", fault.OnlyTransient(err)
		}
	}
	if d.Like != nil {
		return f.interpretLike(d)
	}
	collation := f.Tables.Collations[name.Database]
	if collation == "" || !f.Tables.Servers.HasCollation(collation) {
		return made, "its database's default collation is unknown to the target", nil
	}
	if err := f.buildParentIndexes(ctx, c, d); err != nil {
		return made, "", err
	}
	engine := d.Engine(f.Defaults.Engine)
	if d.EncryptedByDefault, err = f.Source.EncryptsByDefault(ctx, name, engine); err != nil {
		return made, "", err
	}
	// The relay's account need not see the database.
	if f.Tables.OnRelayAlone() && engine == "InnoDB" && slices.Contains(f.Tables.Listing.Encrypting, name.Database) {
		d.EncryptedByDefault = true
	}
	tried, err := f.Interpreter.try(ctx, d, nil, engine, f.Tables.Servers.TargetCollation(collation))
	if tried.after != nil {
		made = creation{tried.after, target.Step{SQL: tried.statement.SQL(rules.TargetName(name), engine, f.Tables.Servers.TargetCollation(collation)), Session: tried.settings.SQL()}}
	}
	return made, tried.obstacle, err
}

// nameMayBeTaken reports whether a CREATE TABLE IF NOT EXISTS must be taken to have created nothing.
//
// On a relay alone the stored listing must do. If the table may be among those that wait to be admitted, it waits on. Otherwise
// only a statement that was not logged can have made it, so this one is replayed, and doubtUnseenTable has the rows compared.
// That will not do where data is withheld, since rows are decoded by the places of their columns.
func (f *Follower) nameMayBeTaken(ctx context.Context, name schema.Name) (bool, error) {
	if f.Tables.OnRelayAlone() {
		return !f.Tables.AllAdmitted() || slices.Contains(f.Tables.New.Names, name) ||
			slices.ContainsFunc(f.Tables.Unrecorded(name), (*tableset.Table).Withholds), nil
	}
	_, err := f.Source.Definition(ctx, name)
	return !f.Tables.New.Admitted || errors.Is(err, schema.ErrNotTable), fault.OnlyTransient(err)
}

func (f *Follower) interpretLike(d translate.DDL) (made creation, obstacle string, err error) {
	rules := f.Tables.Rules
	models := slices.DeleteFunc(f.Tables.Of(d.Table(*d.Like)), func(t *tableset.Table) bool { return !t.Live() })
	if len(models) == 0 || strings.Contains(models[0].Definition.Create, "?") { // That may stand for a character that the server cannot print.
		return made, "the definition of its model is not known exactly", nil
	}
	definition := f.Tables.Servers.CreateLike(models[0].Definition, d.Subject())
	shape, err := f.Tables.Translator().Translate(definition)
	return creation{definition, target.Step{SQL: shape.SQL(rules.TargetName(d.Subject()).SQL()), Session: tableset.ChecksOff}}, "", err
}

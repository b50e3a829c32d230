package schemachange

import (
	"context"

	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/source"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// Interpreter finds out what one of the source's statements means: which settings and collations it ran under, and which definition
// the target makes of it. It changes no table but the scratch table.
type Interpreter struct {
	Source   Source
	Defaults source.Defaults
	Tables   *tableset.Set
	Executor *Executor
}

// trial is a statement as the target has interpreted it on an empty table.
type trial struct {
	// statement is the source's, in the form that the target runs.
	statement translate.DDL
	settings  translate.SessionSettings
	zone      translate.Zone
	// after is the source's definition after the statement. It means nothing if there is an obstacle, which says why the statement
	// cannot be replayed.
	after    *schema.Table
	obstacle string
	// unchanged is set when the definition does not show whether a statement that renames columns ran.
	unchanged bool
}

// try has the target interpret a statement on the scratch table. Before is nil for CREATE TABLE.
func (in *Interpreter) try(ctx context.Context, d translate.DDL, before *schema.Table, engine, collation string) (t trial, err error) {
	if t.obstacle = d.NotPortable(before, engine); t.obstacle != "" {
		return t, nil
	}
	collations, err := in.collations(ctx, d)
	if err != nil {
		return obstructed(err)
	}
	if t.statement, t.obstacle = d.ForTarget(collations); t.obstacle != "" {
		return t, nil
	}
	rules, scratch, create := in.Tables.Rules, in.Tables.Names.Scratch(), ""
	if before != nil {
		shape, err := in.Tables.Translator().Translate(before)
		if err != nil {
			return obstructed(err) // Planning the copy reports it, if it still holds.
		}
		shape.Repoint(rules.TargetName(before.Name), scratch)
		create = shape.SQL(scratch.SQL())
	}
	if err := in.freeParents(ctx, d, before); err != nil {
		return t, err
	}
	var shown translate.Trial
	readsBefore := before != nil && (d.RenamesColumns() || !in.Tables.Servers.SameSeries())
	err = in.Executor.Target.Define(ctx, func(s DDLSession) error {
		if err := in.chooseSettings(ctx, s, &t, before); err != nil || t.obstacle != "" {
			return err
		}
		var err error
		for _, statement := range t.statement.KeyVariants(t.statement.SQL(scratch, engine, collation), scratch, before) {
			if shown, t.obstacle, err = t.run(ctx, s, target.Trial{Create: create, Statement: statement, ReadsBefore: readsBefore}); err != nil || t.obstacle == "" {
				break
			}
		}
		return err
	})
	if err != nil || t.obstacle != "" {
		return t, err
	}
	if t.obstacle = d.UnfitResult(shown.After); t.obstacle != "" {
		return t, nil
	}
	t.unchanged = readsBefore && shown.Before.Create == shown.After.Create
	shown.After = d.FromScratch(shown.After, before, engine)
	if t.after = shown.After; before != nil && !in.Tables.Servers.SameSeries() {
		t.after, t.obstacle = d.InSourceTerms(before, shown, collations)
	}
	return t, nil
}

// freeParents has the build of indexes yield if the scratch table is to refer to its table.
func (in *Interpreter) freeParents(ctx context.Context, d translate.DDL, before *schema.Table) error {
	parents := in.Executor.parentsOf(before)
	for _, ref := range d.Parents {
		parents = append(parents, in.Tables.Rules.TargetName(d.Table(ref.In(d.Subject().Database))))
	}
	if !in.Executor.Indexes.Locks(in.Tables.Names.Scratch(), parents...) {
		return nil
	}
	return in.Executor.Indexes.Yield(ctx)
}

// run tries a statement under the trial's settings.
func (t *trial) run(ctx context.Context, s DDLSession, tried target.Trial) (shown translate.Trial, obstacle string, err error) {
	tried.Settings = t.settings.SQL()
	shown.Before, shown.After, err = s.Try(ctx, tried)
	if err == nil && t.zone.StandIn && !t.zone.FitsLiterals {
		// A default or a partition's bound that is a local time would be wrong for good. Another offset shows whether there is one.
		shifted := t.settings
		shifted.Zone = t.zone.Shifted
		tried.Settings = shifted.SQL()
		var other *schema.Table
		if _, other, err = s.Try(ctx, tried); err == nil && other.Create != shown.After.Create {
			return shown, "its definition depends on a time zone whose rules the target lacks", nil
		}
	}
	refused, err := obstructed(err)
	return shown, refused.obstacle, err
}

// obstructed turns an error that is held against the statement into an obstacle, and returns any other as it is.
func obstructed(err error) (trial, error) {
	if fault.Is(err, fault.ServerError) || fault.Is(err, fault.Unsupported) {
		return trial{obstacle: fault.From(err).Message}, nil
	}
	return trial{}, err
}

package copyplan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/tableset"
	"github.com/replicatord/replicatord/internal/tablestate"
	"github.com/replicatord/replicatord/internal/transform"
	"github.com/replicatord/replicatord/internal/translate"
	"github.com/replicatord/replicatord/pkg/schema"
)

// buildDDL writes a plan's statements. GroupHelper is the kind of helper table that the table's group needs.
func (p *Planner) buildDDL(ctx context.Context, plan *Plan, groupHelper tablestate.Into, merged map[schema.Name]*mergedTable) error {
	record := &plan.Record
	record.Into = max(record.Into, groupHelper)
	if record.Into == tablestate.Stage || record.UserDefined {
		if err := p.extend(ctx, plan, merged); err != nil {
			return err
		}
	}
	adoptsTable := plan.Existing != nil && record.Into == tablestate.InPlace && record.Ownership != tablestate.Disposable
	if adoptsTable || p.Purpose == ForDBA && (plan.Existing != nil || record.Into == tablestate.Stage) {
		return nil
	}
	if err := p.create(ctx, plan); err != nil {
		return err
	}
	return p.checkMayCreate(ctx, plan)
}

// mergedTable is what the shards that are planned together have made of their table so far.
type mergedTable struct {
	definition *schema.Table
	shards     []*transform.Projection
}

// extend writes the statements after which a table that is never replaced can take this one's rows.
func (p *Planner) extend(ctx context.Context, plan *Plan, merged map[schema.Name]*mergedTable) error {
	t, now := plan.Table, plan.Projection
	m := cmp.Or(merged[t.Target], &mergedTable{definition: plan.Existing})
	merged[t.Target] = m
	if plan.Record.Previous == nil && len(m.shards) > 0 {
		if err := translate.CheckShardTypes(m.shards[0], now, t.Target); err != nil {
			return err
		}
	}
	m.shards = append(m.shards, now)
	if m.definition == nil {
		shape, err := p.Tables.Translator().Translate(now.Final())
		if err != nil {
			return err
		}
		sequences, err := p.sequences(ctx, &shape)
		if err = cmp.Or(err, p.checkShape(ctx, shape, t.Target)); err != nil {
			return err
		}
		// Another pipeline's shard may be making it too.
		plan.Extending = slices.Concat(sequences, []string{strings.Replace(shape.SQL(t.Target.SQL()), "CREATE TABLE", "CREATE TABLE IF NOT EXISTS", 1)})
		m.definition = p.Tables.Servers.TargetTable(now.Final(), shape, t.Target)
		return p.checkGrants(ctx, t.Target, check.Create)
	}
	was := p.Tables.Past().Previous(plan.Record)
	needed, err := p.Tables.Translator().Extend(translate.MappedChange{Before: was, After: now, Target: m.definition, Inactive: plan.Record.Inactive, UserDefined: plan.Record.UserDefined})
	plan.Extending, plan.Record.Inactive = needed.Statements, needed.Inactive
	if needed.ConvertsKey {
		plan.Session = translate.StrictSession
	}
	switch {
	case err != nil || len(plan.Extending) == 0:
		return err
	case plan.Existing != nil && was == nil && p.Tables.Translator().CheckMissingColumns(now, m.definition) != nil:
		return p.Tables.Translator().CheckMissingColumns(now, m.definition)
	case !p.Config.CreateTables && p.Purpose == ForCopy:
		return ErrMissing("what " + plan.Extending[0] + " makes")
	}
	m.definition = needed.Table
	return p.checkGrants(ctx, t.Target, check.Alter)
}

// create writes the statements that make a table, or its helper table.
func (p *Planner) create(ctx context.Context, plan *Plan) error {
	t, record := plan.Table, &plan.Record
	group := p.Tables.Groups.Of(t)
	// A helper table gets its keys at the swap. Any other may refer to a parent that is made along with it, or has not been made before.
	shape, lacksKeys, err := p.Tables.Shape(t, t.Copy.Seen, func(parent *tableset.Table) bool {
		return record.Into.Helper() || !parent.Owned() && parent.Plan.Previous == nil || parent.Plan.Ownership == tablestate.Disposable || slices.Contains(group, parent)
	})
	if err != nil {
		return err
	}
	record.LacksForeignKeys = lacksKeys
	p.Tables.Servers.KeepEncryption(&shape, plan.Existing)
	shape.KeepPlainColumns(plan.Existing, p.Tables.Past().PreviousTable(*record))
	plan.Making, err = p.sequences(ctx, &shape)
	if err = cmp.Or(err, p.checkShape(ctx, shape, t.Target)); err != nil {
		return err
	}
	if err := p.deferIndexes(ctx, plan, &shape); err != nil {
		return err
	}
	plan.Clearing = p.clearing(plan)
	if record.Into.Helper() {
		constraints := shape.DeferConstraints()
		shape.Items = append(shape.Items, translate.ShadowForeignKeys(constraints, t.Helper(), func(parent schema.Name) (schema.Name, bool) {
			return p.Tables.Names.Shadow(parent), p.Tables.Groups.Number(t) != 0 && slices.ContainsFunc(group, func(m *tableset.Table) bool { return m.Target == parent })
		})...)
		plan.Making = append(plan.Making, shape.SQL(t.Helper().SQL()))
		return nil
	}
	plan.Making = append(plan.Making, shape.SQL(t.Target.SQL()))
	if drop := p.Tables.Servers.DropImplicitIndexesSQL(plan.Projection.Table, t.Target); drop != "" {
		plan.Making = append(plan.Making, drop)
	}
	return nil
}

// sequences returns the statements that make the sequences which a table's defaults draw from. A table outlives a sequence
// that is dropped, but cannot be created without it, so it loses such a default.
func (p *Planner) sequences(ctx context.Context, shape *translate.Definition) (statements []string, err error) {
	for _, sequence := range shape.Sequences {
		to := p.Tables.Rules.TargetName(sequence)
		switch options, err := p.Source.Sequence(ctx, sequence); {
		case server.Absent(err) || server.Number(err) == errNotSequence:
			shape.OmitSequence(to)
		case err != nil:
			return nil, err
		default:
			statements = append(statements, p.Tables.CreateDatabaseSQL(to.Database, sequence.Database), "CREATE SEQUENCE IF NOT EXISTS "+to.SQL()+options)
		}
	}
	return statements, nil
}

// errNotSequence is MariaDB's error for a name that a table or a view has.
const errNotSequence = 4089

// checkShape fails for a table that the target would not create, or would take no rows for.
func (p *Planner) checkShape(ctx context.Context, shape translate.Definition, name schema.Name) error {
	servers := p.Tables.Servers
	errs := []error{servers.CheckCreatable(shape)}
	if p.Purpose == ForCopy { // A DBA's account may be able to do more.
		errs = append(errs, servers.CheckRowSize(shape))
	}
	if !servers.SameSeries() {
		errs = append(errs, p.Target.CheckSyntax(ctx, shape.SQL(name.SQL())))
	}
	return errors.Join(errs...)
}

// EncryptStateSQL returns the statements that must run before the pipeline takes rows of an encrypted table. They encrypt the
// state tables that can hold its values.
func (p *Planner) EncryptStateSQL(ctx context.Context) (statements []string, err error) {
	for _, name := range p.Tables.Names.TablesWithValues() {
		existing, err := p.Target.Definition(ctx, name)
		if err != nil {
			return nil, fault.OnlyTransient(err) // The check of the state tells of a missing grant.
		}
		// At the first start, the state is made after the plans.
		if existing == nil || !p.Tables.Servers.IsEncrypted(existing) {
			statements = append(statements, p.Tables.Servers.EncryptSQL(name))
		}
	}
	return statements, nil
}

// clearing drops what an earlier copy has left, and frees the names of the constraints of a table that will be replaced.
func (p *Planner) clearing(plan *Plan) (statements []string) {
	t, record := plan.Table, &plan.Record
	if t.Plan.Into.Helper() || record.Into.Helper() {
		statements = append(statements, "DROP TABLE IF EXISTS "+t.Helper().SQL())
	}
	switch {
	case plan.Existing == nil || record.Into == tablestate.Stage:
	case record.Ownership == tablestate.Disposable:
		statements = append(statements, "DROP TABLE "+t.Target.SQL())
	default:
		if release := p.Tables.Servers.DropSourceConstraintsSQL(plan.Existing, p.Tables.Past().PreviousTable(*record)); release != "" {
			statements = append(statements, release)
		}
	}
	return statements
}

func (p *Planner) checkMayCreate(ctx context.Context, plan *Plan) error {
	t, ours := plan.Table, plan.Projection.Table
	if plan.Record.Into == tablestate.Stage {
		return p.checkGrants(ctx, t.Helper(), check.Create)
	}
	if plan.Existing == nil && !p.Tables.Stored { // Later on, an old table of ours may have the names of its keys.
		if err := p.Target.CheckCreatable(ctx, ours, t.Target); err != nil {
			return err
		}
	}
	needs := []check.Privilege{check.Create}
	if len(ours.ForeignKeys) > 0 {
		needs = append(needs, check.References)
	}
	if len(plan.Record.Unbuilt) > 0 {
		needs = append(needs, check.Alter)
	}
	return p.checkGrants(ctx, t.Target, needs...)
}

// deferIndexes leaves off the indexes that a stage does not need. In a table of more than
// one chunk it also leaves off those that are quicker to build after the rows.
func (p *Planner) deferIndexes(ctx context.Context, plan *Plan, shape *translate.Definition) error {
	t, seen, record := plan.Table, plan.Table.Copy.Seen, &plan.Record
	references := p.Tables.Groups.Links.References[t.Source]
	if record.Into == tablestate.Stage && seen.Keyed() {
		shape.DeferIndexes(references)
	}
	// A server builds the index of a table with cascades only while it keeps writers out.
	wouldBlockReplay := record.Method == tablestate.ByChunks && slices.ContainsFunc(seen.ForeignKeys, schema.ForeignKey.Cascades)
	if record.Into == tablestate.Stage || t.Copy.Skipped || p.Purpose == ForDBA || seen.Query != "" || wouldBlockReplay {
		return nil
	}
	large, err := p.Source.Exceeds(ctx, t.Source, p.Config.ChunkBytes/TypicalRowBytes)
	if server.Absent(err) || !large && err == nil {
		return nil
	}
	for _, index := range shape.DeferIndexes(references) {
		record.Unbuilt = append(record.Unbuilt, tablestate.Index{Name: index.Name, SQL: index.SQL})
	}
	return err
}

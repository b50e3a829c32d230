package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/schema"
)

// A table of more than a chunk of rows of about this size builds its indexes afterwards.
const typicalRowBytes = 256

// blueprint is how the target gets ready for one table's copy.
type blueprint struct {
	table      *table
	definition *schema.Table
	plan       target.Plan
	statements []string
}

// plan readies the target for tables that have no definition.
//
// A definition read now may be newer than the position. That is safe because
// the table is not live: the DDL in between restarts its copy when replay meets
// it, and so do rows that do not decode. Waiting for a mark first ensures that
// each restart gets further.
func (s *session) plan(ctx context.Context) error {
	if s.builder.busy() { // it holds the lock for DDL, and replay must not wait for that
		return nil
	}
	due, err := s.due(ctx, func(t *table) bool { return t.Definition == nil }, s.position.Covers)
	if len(due) == 0 {
		return err
	}
	var blueprints []blueprint
	err = s.leader.Use(func(store *target.Store) error {
		blueprints, err = s.survey(ctx, store, due)
		return err
	})
	if err != nil {
		return err
	}
	if err := s.reserve(ctx, blueprints, nil); err != nil {
		return err
	}
	if err := s.build(ctx, blueprints); err != nil || len(blueprints) == 0 {
		return err
	}
	// The reader is ahead of the position, and has passed over these tables' rows.
	return s.openStream(ctx)
}

// survey checks tables on both servers, and changes neither.
func (s *session) survey(ctx context.Context, store *target.Store, tables []*table) ([]blueprint, error) {
	claims, err := store.Claims(ctx)
	if err != nil {
		return nil, err
	}
	var blueprints []blueprint
	for _, t := range tables {
		if other, claimed := claims[t.Target]; claimed {
			return nil, fault.New(fault.TableClaimed, fmt.Sprintf("pipeline %q already writes %s", other, t.Target),
				"exclude the table from one of the two pipelines")
		}
		b := blueprint{table: t, plan: t.Plan}
		b.definition, err = s.source.Definition(ctx, t.Source)
		if n := server.Number(err); n == server.ErrNoSuchTable || n == server.ErrNoSuchDatabase {
			if t.missing {
				return nil, fault.New(fault.TableNotFound, fmt.Sprintf("%s has left the source without a binlog entry", t.Source), "exclude it")
			}
			t.missing, t.mark = true, nil // the binlog will tell what became of it
			continue
		}
		if err == nil {
			err = s.draw(ctx, store, &b)
		}
		if err != nil {
			return nil, err
		}
		blueprints = append(blueprints, b)
	}
	return blueprints, nil
}

func (s *session) draw(ctx context.Context, store *target.Store, b *blueprint) error {
	if err := route.Supported(b.definition); err != nil {
		return err
	}
	name := b.table.Target
	if err := check.Grants(ctx, store.Conn, name, check.Rows()...); err != nil {
		return err
	}
	existing, err := target.Definition(ctx, store.Conn, name)
	if err != nil {
		return err
	}
	if existing != nil && !b.plan.Owned {
		b.plan.Owned = true
		return s.adoptable(ctx, store, b.definition, existing)
	}
	shape, err := s.rules.Shape(b.definition)
	if err != nil {
		return err
	}
	needs := []check.Privilege{check.Create}
	if len(b.definition.ForeignKeys) > 0 {
		needs = append(needs, check.References)
	}
	large, err := s.source.Exceeds(ctx, b.table.Source, s.Config.ChunkBytes/typicalRowBytes)
	if err != nil {
		return err
	}
	if large {
		for _, index := range shape.DeferIndexes() {
			b.plan.Unbuilt = append(b.plan.Unbuilt, target.Index{Name: index.Name, SQL: index.SQL})
		}
	}
	if len(b.plan.Unbuilt) > 0 {
		needs = append(needs, check.Alter)
	}
	shadow := store.Shadow(name)
	if b.plan.Shadow {
		b.statements = append(b.statements, "DROP TABLE IF EXISTS "+shadow.SQL())
	}
	b.plan.Owned, b.plan.Disposable = true, existing == nil || b.plan.Disposable
	switch b.plan.Shadow = !b.plan.Disposable; {
	case b.plan.Shadow:
		shape.DeferConstraints()
		b.statements = append(b.statements, shape.SQL(shadow.SQL()))
	case existing != nil:
		b.statements = append(b.statements, "DROP TABLE "+name.SQL(), shape.SQL(name.SQL()))
	default:
		b.statements = append(b.statements, shape.SQL(name.SQL()))
	}
	return check.Grants(ctx, store.Conn, name, needs...)
}

// adoptable fails unless a table that someone else made can take the copy as it is.
func (s *session) adoptable(ctx context.Context, store *target.Store, definition, existing *schema.Table) error {
	if err := check.Unused(ctx, store.Conn, existing.Name); err != nil {
		return err
	}
	if err := s.rules.Fits(definition, existing); err != nil {
		return err
	}
	return check.NoTriggers(ctx, store.Conn, existing.Name)
}

// reserve records whose the tables are before they are made, so that after a
// crash they are known for ours. It stores the records of others too.
func (s *session) reserve(ctx context.Context, blueprints []blueprint, others []*table) error {
	tables := slices.Clone(others)
	for _, b := range blueprints {
		t := b.table
		if len(b.statements) > 0 {
			t.Plan.Owned, t.Plan.Disposable, t.Plan.Shadow = true, b.plan.Disposable, b.plan.Shadow || t.Plan.Shadow
		}
		if others == nil {
			tables = append(tables, t)
		}
	}
	return s.commit(ctx, target.Update{Tables: records(tables)})
}

// build makes the tables, and these source databases even if they have none.
func (s *session) build(ctx context.Context, blueprints []blueprint, databases ...string) error {
	var tables []*table
	var statements []string
	for _, b := range blueprints {
		if len(b.statements) > 0 && !slices.Contains(databases, b.table.Source.Database) {
			databases = append(databases, b.table.Source.Database)
		}
		tables, statements = append(tables, b.table), append(statements, b.statements...)
	}
	err := s.leader.Define(ctx, func(d *target.Definer) error {
		for _, database := range databases {
			if err := s.createDatabase(ctx, d, database, slices.ContainsFunc(tables, func(t *table) bool { return t.Source.Database == database })); err != nil {
				return err
			}
		}
		return d.Run(ctx, statements...)
	})
	if err != nil {
		return err
	}
	for _, b := range blueprints {
		t := b.table
		t.Definition, t.Plan, t.mark, t.missing = b.definition, b.plan, nil, false
	}
	return s.commit(ctx, target.Update{Tables: records(tables)})
}

// createDatabase makes a source database's counterpart. One that no table needs
// yet is only a courtesy, and needs no grant.
func (s *session) createDatabase(ctx context.Context, d *target.Definer, database string, needed bool) error {
	name := s.rules.Database(database)
	found, err := server.Value[bool](ctx, d.Conn.Conn, "SELECT 1 FROM information_schema.schemata WHERE schema_name="+server.String(name)+
		" AND HEX(schema_name)=HEX("+server.String(name)+")")
	if found || err != nil {
		return fault.At("target", err)
	}
	statement := "CREATE DATABASE IF NOT EXISTS " + server.Ident(name)
	if collation := s.collations[database]; collation != "" {
		statement += " COLLATE " + server.String(collation)
	}
	if err := d.Run(ctx, statement); needed || !fault.Is(err, fault.GrantMissing) {
		return err
	}
	return nil
}

package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/replicatord/replicatord/internal/check"
	"github.com/replicatord/replicatord/internal/fault"
	"github.com/replicatord/replicatord/internal/route"
	"github.com/replicatord/replicatord/internal/server"
	"github.com/replicatord/replicatord/internal/target"
	"github.com/replicatord/replicatord/pkg/apply"
	"github.com/replicatord/replicatord/pkg/schema"
	"github.com/replicatord/replicatord/pkg/snapshot"
)

// A table of more than a chunk of rows of about this size builds its indexes afterwards.
const typicalRowBytes = 256

// blueprint is how the target gets ready for one table's copy.
type blueprint struct {
	table    *table
	existing *schema.Table
	plan     target.Plan
	// Every table's clearing runs before any is made: old foreign keys may not fit new parents.
	clearing, making []string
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
	due, err := s.due(ctx, func(t *table) bool { return t.Definition == nil && t.Phase == target.Pending }, s.position.Covers)
	if due = s.whole(due); len(due) == 0 {
		return err
	}
	e := &edit{}
	if due, err = s.inspect(ctx, e, due); err != nil {
		return err
	}
	if s.regroup(e); !e.empty() {
		return s.carryOut(ctx, e)
	}
	var blueprints []*blueprint
	err = s.leader.Use(func(store *target.Store) error {
		blueprints, err = s.survey(ctx, store, s.whole(due))
		return err
	})
	if len(blueprints) == 0 {
		return err
	}
	if err := s.reserve(ctx, blueprints, nil); err != nil {
		return err
	}
	if err := s.build(ctx, blueprints); err != nil {
		return err
	}
	// The reader is ahead of the position, and has passed over these tables' rows.
	return s.openStream(ctx)
}

// inspect reads the tables' present definitions, and returns those that have one.
func (s *session) inspect(ctx context.Context, e *edit, tables []*table) (found []*table, err error) {
	var errs []error
	for _, t := range tables {
		t.seen, err = s.definition(ctx, t.Source)
		switch other := errors.Is(err, schema.ErrNotTable); {
		case err == nil:
			found = append(found, t)
		case fault.From(err).Code.Transient():
			return nil, err
		case !other && !server.Absent(err):
			errs = append(errs, err)
		case !t.missing:
			t.missing, t.mark = true, nil // the binlog will tell what became of it
		default:
			s.passed[t.Source] = other
			if err := s.detach(ctx, e, t, "the source has no such table"); err != nil {
				return nil, err
			}
		}
	}
	return found, errors.Join(errs...)
}

func (s *session) definition(ctx context.Context, name schema.Name) (*schema.Table, error) {
	t, err := s.source.Definition(ctx, name)
	return t, fault.About(name, check.Denied(ctx, s.source.Conn, err, "SELECT", name.Database))
}

func errMissing(what string) error {
	return fault.New(fault.TableMissing, "the target lacks "+what+", and create_tables is false", "run `replicatord prepare`, or hand a DBA what `replicatord plan` prints")
}

// survey checks inspected tables on both servers, and changes neither. It fails with all that is wrong.
func (s *session) survey(ctx context.Context, store *target.Store, tables []*table) (blueprints []*blueprint, err error) {
	claims, err := store.Claims(ctx)
	if err != nil {
		return nil, err
	}
	var errs []error
	shadowed := map[int]bool{}
	for _, t := range tables {
		b := &blueprint{table: t, plan: t.Plan}
		if other, claimed := claims[t.Target]; claimed {
			err = fault.New(fault.TableClaimed, fmt.Sprintf("pipeline %q already writes %s", other, t.Target), "exclude the table from one of the two pipelines")
		} else if err = s.assess(ctx, store, b); err == nil {
			blueprints = append(blueprints, b)
		}
		if fault.Is(err, fault.ConnectionFailed) {
			return nil, err
		}
		if group := s.links.Group[t.Source]; group != 0 && b.plan.Shadow && !s.drafting {
			shadowed[group] = true
		}
		errs = append(errs, fault.About(t.Source, err))
	}
	for _, b := range blueprints {
		adopted := b.existing != nil && !b.plan.Shadow && !b.plan.Disposable
		if b.plan.Shadow = b.plan.Shadow || shadowed[s.links.Group[b.table.Source]]; adopted && !b.plan.Shadow || s.drafting && b.existing != nil {
			continue
		}
		errs = append(errs, fault.About(b.table.Source, s.draw(ctx, store, b)))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return blueprints, nil
}

// assess decides what kind of copy a table gets.
func (s *session) assess(ctx context.Context, store *target.Store, b *blueprint) (err error) {
	t, p := b.table, &b.plan
	if err := s.rules.Orphans(t.seen); err != nil {
		return err
	}
	if t.guarded() {
		if err := s.rules.Admits(t.Source, p.Previous, t.seen); err != nil {
			return err
		}
	}
	if err := s.granted(ctx, store, t.Target, check.Rows()...); err != nil {
		return err
	}
	if b.existing, err = target.Definition(ctx, store.Conn, t.Target); err != nil {
		return err
	}
	if b.existing == nil && !s.Config.CreateTables && !s.drafting {
		return errMissing(t.Target.String())
	}
	size, err := s.source.Size(ctx, t.Source)
	if p.Estimate = size.Rows; err != nil {
		return err
	}
	p.View = !snapshot.Pageable(t.seen) || s.links.Group[t.Source] != 0 || apply.Collides(t.seen, s.rules.MappedTable(t.seen))
	for xid := range s.prepared {
		p.Missed = append(p.Missed, xid)
	}
	if b.existing != nil && !p.Owned && !s.leftByUs(*p, b.existing) {
		return s.takeOver(ctx, store, b)
	}
	p.Owned, p.Disposable = true, b.existing == nil || p.Disposable
	p.Shadow = !p.Disposable
	return nil
}

// draw writes the statements that make a table, or its shadow.
func (s *session) draw(ctx context.Context, store *target.Store, b *blueprint) error {
	t, name, shadow := b.table, b.table.Target, store.Shadow(b.table.Target)
	// A shadow gets its keys at the swap. A parent is fit that is made with this table, or not before.
	shape, unlinked, err := s.shape(t.seen, func(parent *table) bool {
		return b.plan.Shadow || !parent.Plan.Owned && parent.Plan.Previous == nil || parent.Plan.Disposable || slices.Contains(s.group(t), parent)
	})
	if b.plan.Unlinked = unlinked; err != nil {
		return err
	}
	large, err := s.source.Exceeds(ctx, t.Source, s.Config.ChunkBytes/typicalRowBytes)
	if err != nil && !server.Absent(err) {
		return err
	}
	// A server builds the index of a table with cascades only while it keeps writers out.
	if large && !t.uncopied && !s.drafting && (b.plan.View || !slices.ContainsFunc(t.seen.ForeignKeys, schema.ForeignKey.Cascades)) {
		for _, index := range shape.DeferIndexes(s.links.References[t.Source]) {
			b.plan.Unbuilt = append(b.plan.Unbuilt, target.Index{Name: index.Name, SQL: index.SQL})
		}
	}
	for _, sequence := range shape.Sequences {
		options, err := s.source.Sequence(ctx, sequence)
		if err != nil {
			return err
		}
		b.making = append(b.making, s.createDatabaseSQL(sequence.Database), "CREATE SEQUENCE IF NOT EXISTS "+s.rules.Destination(sequence).SQL()+options)
	}
	if t.Plan.Shadow || b.plan.Shadow {
		b.clearing = append(b.clearing, "DROP TABLE IF EXISTS "+shadow.SQL())
	}
	if b.existing != nil && b.plan.Disposable {
		b.clearing = append(b.clearing, "DROP TABLE "+name.SQL())
	} else if b.existing != nil && s.rules.Loosen(b.existing, name) != "" {
		b.clearing = append(b.clearing, s.rules.Loosen(b.existing, name))
	}
	if b.plan.Shadow {
		constraints := shape.DeferConstraints()
		shape.Items = append(shape.Items, route.StandIns(constraints, shadow, func(parent schema.Name) (schema.Name, bool) {
			return store.Shadow(parent), s.links.Group[t.Source] != 0 && slices.ContainsFunc(s.group(t), func(m *table) bool { return m.Target == parent })
		})...)
		b.making = append(b.making, shape.SQL(shadow.SQL()))
	} else {
		b.making = append(b.making, shape.SQL(name.SQL()))
	}
	if b.existing == nil && !s.hasState { // later on, an old table of ours may have the names of its keys
		if err := check.Creatable(ctx, store.Conn, t.seen, name); err != nil {
			return err
		}
	}
	needs := []check.Privilege{check.Create}
	if len(t.seen.ForeignKeys) > 0 {
		needs = append(needs, check.References)
	}
	if len(b.plan.Unbuilt) > 0 {
		needs = append(needs, check.Alter)
	}
	return s.granted(ctx, store, name, needs...)
}

func (s *session) granted(ctx context.Context, store *target.Store, name schema.Name, privileges ...check.Privilege) error {
	if s.drafting { // another account may run the SQL
		return nil
	}
	return check.Grants(ctx, store.Conn, name, privileges...)
}
